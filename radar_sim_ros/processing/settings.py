"""The scenario's `processing` block."""

from itertools import pairwise
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from radar_sim_ros.base.settings import Settings
from radar_sim_ros.base.user_code import UserCode

WindowName = Literal["rectangular", "hann", "hamming", "blackman", "blackman_harris"]
MAX_TRAINING_CELLS = 256
MAX_TARGETS_PER_CELL = 4


def _as_table(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [(0, value)]


def _ranges_rise(table: "ByRange") -> "ByRange":
    if any(far[0] <= near[0] for near, far in pairwise(table)):
        raise ValueError("give a number, or pairs of [range in m, dB] with rising ranges")
    return table


def _ordered(interval: "Interval") -> "Interval":
    if interval[0] >= interval[1]:
        raise ValueError("give [lowest, highest], with the lower value first")
    return interval


ByRange = Annotated[
    tuple[tuple[float, Annotated[float, Field(ge=-1000, le=1000)]], ...],
    Field(min_length=1, max_length=4096),
    BeforeValidator(_as_table),
    AfterValidator(_ranges_rise),
]
"""Decibels against range, as (metres, dB) pairs. A single number holds at every range."""
Interval = Annotated[tuple[float, float], AfterValidator(_ordered)]
Step = Annotated[float, Field(ge=0, le=100)]


class CfarSettings(Settings):
    """A detector of constant false-alarm rate."""

    method: Literal["os", "ca", "fixed"] = "os"
    """The noise is the training cells' median or mean; or, if fixed, the whole map's median."""
    false_alarm_rate: float = Field(default=1e-6, ge=1e-15, le=1e-2)
    """Per range-Doppler cell of noise."""
    training_cells: int = Field(default=32, ge=4, le=MAX_TRAINING_CELLS)
    """The total on both sides of the cell under test."""
    guard_cells: int = Field(default=3, ge=0, le=64)
    """Bins left out on each side of the cell under test."""


class ClutterSettings(Settings):
    """A peak is clutter if its RCS is low and it barely exceeds the cells around it."""

    margin_db: float = Field(default=16.0, ge=0, le=100)
    max_rcs_dbsm: float = Field(default=-20.0, ge=-200, le=200)


class Steps(Settings):
    """The steps to which a detection's values are rounded. Zero leaves a value as it is."""

    range: Step = 0.0
    velocity: Step = 0.0
    azimuth_deg: Step = 0.0
    elevation_deg: Step = 0.0
    position: Step = 0.0
    """Of x, y and z."""
    level_db: Step = 0.0
    rcs_db: Step = 0.0


class FieldOfView(Settings):
    """Detections outside these intervals are dropped."""

    range: Interval | None = None
    velocity: Interval | None = None
    azimuth_deg: Interval | None = None
    elevation_deg: Interval | None = None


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
    targets_per_cell: int = Field(default=3, ge=1, le=MAX_TARGETS_PER_CELL)
    """The most directions that one range-Doppler peak can give."""
    dynamic_range_db: float = Field(default=100.0, gt=0, le=200)
    """Peaks further than this under the strongest cell are dropped."""
    peak_grouping: bool = True
    """Whether only peaks are reported, or else every cell over the threshold."""
    unfold_velocity: bool = False
    """Whether to report the speed that the MIMO code resolves, beyond `max_velocity`."""
    level_offset_db: ByRange = ((0.0, 0.0),)
    """Added to the SNR to give the reported `intensity`."""
    min_level_db: ByRange | None = None
    """The least `intensity` that is reported."""
    field_of_view: FieldOfView = FieldOfView()
    steps: Steps = Steps()
    max_detections: int = Field(default=2048, ge=1)
    keep: Literal["strongest", "nearest"] = "strongest"
    """Which detections are kept when there are more than `max_detections`."""
    processor: UserCode | None = Field(default=None, exclude=True)
    """A user's subclass of `Processor`. It is never stored, so opening a recording runs no code."""
