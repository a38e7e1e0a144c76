"""The scenario's `solver` block."""

from typing import Annotated, Literal

from pydantic import Field

from radar_sim_ros.base.settings import Settings
from radar_sim_ros.sensor import Sensor

MAX_RAYS = 10_000_000
MAX_DEPTH = 8


class SolverSettings(Settings):
    """The settings of the path search."""

    rays: int = Field(100_000, ge=1, le=MAX_RAYS)
    """The number of rays launched over the field of view."""
    max_depth: int = Field(3, ge=1, le=MAX_DEPTH)
    """The maximum number of interactions on one path."""
    fov_deg: (
        tuple[Annotated[float, Field(ge=0.1, le=360)], Annotated[float, Field(ge=0.1, le=180)]]
        | None
    ) = None
    """Full widths in azimuth and elevation; by default they cover the antenna pattern."""
    max_range: float | None = Field(None, gt=0, le=1e6)
    """Half the longest path, in metres; by default the waveform's."""
    method: Literal["rays", "facets"] = "rays"
    specular: bool = True
    diffuse: bool = True
    transmission: bool = True
    diffraction: bool = True
    physical_optics: bool = True
    array: Literal["auto", "synthetic", "explicit"] = "auto"
    """Plane or curved wavefronts across the array; `auto` is explicit for a large array."""
    traces: Annotated[int, Field(ge=1)] | Literal["chirp"] = 1
    """How often a frame is traced; `chirp` is once for each round of the transmitters."""

    def trace_count(self, chirps: int) -> int:
        return chirps if self.traces == "chirp" else min(self.traces, chirps)

    def is_explicit(self, sensor: Sensor) -> bool:
        return sensor.large_array if self.array == "auto" else self.array == "explicit"
