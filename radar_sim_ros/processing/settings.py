"""The scenario's `processing` block."""

from typing import Literal

from pydantic import Field

from radar_sim_ros.base.settings import Settings
from radar_sim_ros.base.user_code import UserCode

WindowName = Literal["rectangular", "hann", "hamming", "blackman", "blackman_harris"]


class CfarSettings(Settings):
    """A detector of constant false-alarm rate."""

    method: Literal["os", "ca"] = "os"
    """Ordered statistic, the training cells' median; or cell averaging, their mean."""
    false_alarm_rate: float = Field(default=1e-6, ge=1e-15, le=1e-2)
    """Per range-Doppler cell of noise."""
    training_cells: int = Field(default=32, ge=4, le=256)
    """The total on both sides of the cell under test."""
    guard_cells: int = Field(default=3, ge=0, le=64)
    """Bins left out on each side of the cell under test."""


class ClutterSettings(Settings):
    """A peak is clutter if its RCS is low and it barely exceeds the cells around it."""

    margin_db: float = Field(default=16.0, ge=0, le=100)
    max_rcs_dbsm: float = Field(default=-20.0, ge=-200, le=200)


class ProcessingSettings(Settings):
    """How a cube becomes maps and detections."""

    range_window: WindowName = "hann"
    doppler_window: WindowName = "hann"
    azimuth_window: WindowName = "hamming"
    """Across the virtual array, for the maps. Detections use none."""
    remove_static_clutter: bool = False
    """Remove echoes whose range is constant during the frame."""
    cfar: CfarSettings = CfarSettings()
    clutter: ClutterSettings = ClutterSettings()
    targets_per_cell: int = Field(default=3, ge=1, le=4)
    """The most directions that one range-Doppler peak can give."""
    dynamic_range_db: float = Field(default=100.0, gt=0, le=200)
    """Peaks further than this under the strongest cell are dropped."""
    max_detections: int = Field(default=2048, ge=1)
    """The strongest are kept."""
    processor: UserCode | None = Field(default=None, exclude=True)
    """A user's subclass of `Processor`. It is never stored, so opening a recording runs no code."""
