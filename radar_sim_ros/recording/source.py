"""The interface that every recording format provides for each of its radars."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.errors import UserError
from radar_sim_ros.frame import Frame
from radar_sim_ros.processing.settings import ProcessingSettings
from radar_sim_ros.sensor import Sensor, load_sensor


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
    sensor: Sensor
    axes: Axes
    processing: ProcessingSettings
    """As stored, or the defaults for a bag, which stores none."""
    products: tuple[str, ...]
    """The names of the stored products."""
    classes: tuple[str, ...]
    """The names that a `class_id` indexes."""
    indices: Ints
    """(frames,) each frame's `index`, in the order recorded."""


class Source(Protocol):
    """One radar's frames on disk. It keeps no file open, so it can be pickled or forked."""

    radar: RecordedRadar

    def read(self, position: int, products: Collection[str]) -> Frame: ...


def stored_sensor(values: dict[str, Any], path: Path) -> Sensor:
    try:
        return load_sensor(dict(values))
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
