"""The layers in front of a radar's antennas: its radome, a bumper and its paint."""

import math
from itertools import pairwise

from pydantic import Field, field_validator

from radar_sim_ros.base.settings import Settings, Vector

MAX_COVERS = 16
CONTACT = 1e-6
"""Metres. Parallel layers that are nearer than this touch."""


class Cover(Settings):
    """A flat layer, much wider than the antennas."""

    material: str
    thickness: float = Field(gt=0, le=0.2)
    distance: float | None = Field(None, gt=0, le=1)
    """Metres from the radar's origin to the near face, along its normal. Without it, the layer lies
    on the one before."""
    tilt_deg: float = Field(0.0, ge=-75, le=75)
    """Its pitch, as in `rpy_deg`: the top leans away from the radar."""
    yaw_deg: float = Field(0.0, ge=-75, le=75)

    @field_validator("material")
    @classmethod
    def _refuse_painted_metal(cls, material: str) -> str:
        if material in ("car_paint", "smooth_car_paint"):
            raise ValueError(
                f"{material} is painted sheet metal, which is opaque; use bumper_paint"
            )
        return material

    @property
    def normal(self) -> Vector:
        """The unit normal in the radar's frame, pointing away from the radar."""
        tilt, yaw = math.radians(self.tilt_deg), math.radians(self.yaw_deg)
        return math.cos(tilt) * math.cos(yaw), math.cos(tilt) * math.sin(yaw), -math.sin(tilt)

    @property
    def near(self) -> float:
        """The `distance`, once `placed` has filled it in."""
        assert self.distance is not None
        return self.distance

    def gap_to(self, following: "Cover") -> float:
        """Return the metres of air before a parallel layer."""
        return following.near - self.near - self.thickness


def placed(covers: tuple[Cover, ...]) -> tuple[Cover, ...]:
    """Give every layer a distance, and check that they are in order."""
    layers: list[Cover] = []
    for cover in covers:
        if cover.distance is None:
            if not layers:
                raise ValueError("the first layer needs a distance")
            last = layers[-1]
            if cover.model_fields_set & {"tilt_deg", "yaw_deg"} and cover.normal != last.normal:
                raise ValueError("a layer with a tilt of its own needs a distance")
            own = cover.model_dump(include={"material", "thickness"})
            cover = last.model_copy(update=own | {"distance": last.near + last.thickness})
        layers.append(cover)
    for number, (first, second) in enumerate(pairwise(layers), start=2):
        if first.normal == second.normal and first.gap_to(second) < -CONTACT:
            raise ValueError(
                f"layer {number} starts before layer {number - 1} ends; list them from the antenna "
                "outwards, and give no distance for one that lies on the one before"
            )
    return tuple(layers)
