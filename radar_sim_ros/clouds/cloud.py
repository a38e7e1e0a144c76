"""A cloud from any radar, and the options for reading one."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from radar_sim_ros.base.arrays import Bools, Floats, Records
from radar_sim_ros.base.text import pluralise
from radar_sim_ros.processing.angles import unit_vectors

CLOUD_POINT = np.dtype(
    [
        (name, "<f8")
        for name in ("x", "y", "z", "range", "azimuth", "elevation", "velocity", "level")
    ]
)
"""In the radar's frame and SI units. `velocity` is the range rate, and `level` is in dB over any
reference. Either is NaN if the source lacks it."""

BOX = np.dtype(
    [("class", "<U32"), *((name, "<f8") for name in ("x", "y", "length", "width", "heading"))]
)
"""An object's footprint in the radar's frame. Many radars measure height too poorly to use it."""


@dataclass(frozen=True)
class CloudOptions:
    """The options of `radar-sim compare` and `calibrate` that say how to read clouds."""

    columns: str | None = None
    topic: str | None = None
    radar: str | None = None
    boxes: Path | None = None
    frames: int | None = None
    """At most this many are read."""


@dataclass(frozen=True, eq=False)
class Cloud:
    number: float
    """The frame's number in its source, by which a table of boxes names it."""
    points: Records
    """(points,) of `CLOUD_POINT`."""
    boxes: Records | None = None
    """(objects,) of `BOX`, or None if the frame is not labelled."""
    stamp: int | None = None
    """In nanoseconds, if the source has stamps."""


@dataclass(frozen=True, eq=False)
class Clouds:
    """The frames of one radar."""

    frames: list[Cloud]
    layout: str
    """A description of how they were read, for the user."""

    @property
    def points(self) -> Records:
        """The points of all frames."""
        return np.concatenate([frame.points for frame in self.frames])

    def __str__(self) -> str:
        points = sum(len(frame.points) for frame in self.frames)
        return f"{pluralise(len(self.frames), 'frame')}, {points:,} points; {self.layout}"


def from_cartesian(x: Floats, y: Floats, z: Floats, velocity: Floats, level: Floats) -> Records:
    flat = np.hypot(x, y)
    polar = np.hypot(flat, z), np.arctan2(y, x), np.arctan2(z, flat)
    return _points(x, y, z, *polar, velocity, level)


def from_polar(
    distance: Floats, azimuth: Floats, elevation: Floats, velocity: Floats, level: Floats
) -> Records:
    x, y, z = distance * unit_vectors(azimuth, elevation).T
    return _points(x, y, z, distance, azimuth, elevation, velocity, level)


def from_detections(found: Records) -> Records:
    """Convert the simulator's own detections."""
    names = "range", "azimuth", "elevation", "velocity", "intensity"
    return from_polar(*(found[name].astype(float) for name in names))


def _points(*columns: Floats) -> Records:
    return np.asarray(np.rec.fromarrays(columns, CLOUD_POINT)).view(CLOUD_POINT)


def inside(points: Records, box: np.void, margin: float) -> Bools:
    """Which points lie within `margin` metres of a box's footprint."""
    offset = points["x"] - box["x"] + 1j * (points["y"] - box["y"])
    local = offset * np.exp(-1j * box["heading"])
    along, across = box["length"] / 2 + margin, box["width"] / 2 + margin
    return np.asarray((abs(local.real) < along) & (abs(local.imag) < across))
