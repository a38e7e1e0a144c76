"""The interface that every recording format provides for each of its radars."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.base.packages import needed_for
from radar_sim_ros.errors import UserError
from radar_sim_ros.frame import Frame

if TYPE_CHECKING:
    from radar_sim_ros.processing.settings import ProcessingSettings
    from radar_sim_ros.sensor import Sensor


PERIOD = "__"
"""Between the name of a radar that was tuned and the number of its settings. No name has it."""


@dataclass(frozen=True, eq=False)
class Axes:
    """The rows and columns of a radar's maps, in m, m/s and radians."""

    range: Floats
    range_rate: Floats
    azimuth: Floats


@dataclass(frozen=True, eq=False)
class RecordedRadar:
    """What all the frames of one radar share."""

    name: str
    frame_id: str
    """The TF frame of its messages."""
    axes: Axes
    products: tuple[str, ...]
    """The names of the stored products."""
    array_axes: dict[str, tuple[str, ...]]
    """For each stored product in a frame's `arrays`, the names of its axes."""
    classes: tuple[str, ...]
    """The names that a `class_id` indexes."""
    indices: Ints
    """(frames,) each frame's `index`, in the order recorded."""
    path: Path
    """The file that describes it."""
    sensor_values: dict[str, Any] = field(repr=False)
    processing_values: dict[str, Any] = field(repr=False, default_factory=dict)
    weather: tuple[dict[str, Any], ...] = field(repr=False, default=())
    """For each frame, the scenario's `weather` block, if that is stored."""

    @cached_property
    def sensor(self) -> Sensor:
        return stored_sensor(self.sensor_values, self.path)

    @cached_property
    def processing(self) -> ProcessingSettings:
        """As stored, or the defaults for a bag that stores none."""
        with needed_for("a radar's `processing`"):
            from radar_sim_ros.base.settings import validate
            from radar_sim_ros.processing.settings import ProcessingSettings
        return validate(ProcessingSettings, self.processing_values, self.path, self.path.parent)


class Source(Protocol):
    """One radar's frames on disk. It keeps no file open, so it can be pickled or forked."""

    radar: RecordedRadar

    def read(self, position: int, products: Collection[str]) -> Frame: ...


def stored_sensor(values: dict[str, Any], path: Path) -> Sensor:
    with needed_for("a radar's `sensor`"):
        from radar_sim_ros.sensor import load_sensor
    try:
        return load_sensor(dict(values))
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
