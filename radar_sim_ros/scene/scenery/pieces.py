"""The result of a layout: objects in the frame of the scenario's entry."""

from dataclasses import dataclass

from radar_sim_ros.base.settings import Vector
from radar_sim_ros.scene.model import Model


@dataclass(frozen=True)
class Piece:
    """A placed asset, given by name, or a generated model."""

    asset: str | Model
    place: complex = 0j
    yaw: float = 0.0
    size: Vector | None = None
    height: float = 0.0
    """The z of its origin."""
    material: str | None = None
    category: str | None = None
    gives_way: bool = False
    """Whether it is left out if one of the scenario's own objects needs its place."""
