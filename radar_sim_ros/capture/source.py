"""The options for reading a capture, and the opened capture."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from radar_sim_ros.base.arrays import Complexes


@dataclass(frozen=True)
class ReadOptions:
    """The options of `radar-sim process` that say how to read a file."""

    axes: str | None = None
    variable: str | None = None
    lanes: int | None = None
    swap_iq: bool | None = None
    """Whether Q comes before I. By default a `.bin` file has the order of its sensor."""
    frames: int | None = None
    """At most this many are read."""


@dataclass(frozen=True, eq=False)
class Capture:
    """A file or a folder of frames."""

    path: Path
    layout: str
    """A description of how the file is read, for the user."""
    frames: int
    cube: Callable[[int], Complexes]
    """Reads one frame: (samples, chirps, channels) in the file's own units."""
