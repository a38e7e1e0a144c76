"""Objects that the scenario does not name, but an object list brings and takes away."""

from dataclasses import dataclass
from functools import lru_cache

from radar_sim_ros.base.settings import Vector
from radar_sim_ros.scene.assets import ASSETS
from radar_sim_ros.scene.classes import labelled_class
from radar_sim_ros.scene.model import Model
from radar_sim_ros.scene.motion import State

NO_ASSET = "none"
"""In place of an asset: the object is left out."""
WALL = "wall"
"""An asset that only static boxes have: a concrete box."""
CLASS_ASSETS = {
    "unknown": "box",
    "scenery": "building",
    "barrier": "guard_rail",
    "vegetation": "tree",
    "reflector": "corner_reflector",
}
"""The asset of each class that has none of its own name."""
CENTRED = frozenset({"box", "plate", "sphere", "cylinder", "corner_reflector"})
"""Assets that are built round their origin. The rest stand on it."""
MAX_SIDE = 1000.0
MIN_SIDE = 0.01
"""Metres. A side under this is taken as not given."""
LOWEST_RIDER = 1.4
"""A two-wheeler's box that is lower than this leaves its rider out."""


@dataclass(frozen=True)
class DynamicObject:
    id: int
    """In labels and points. No other object has it, before or after."""
    asset: str
    size: Vector
    carries: frozenset[str] = frozenset()
    """The radars that ride on it, and so do not see it."""

    @property
    def class_name(self) -> str:
        """What an object list calls it, to be given the same asset."""
        category = ASSETS[self.asset].category
        return category if named_asset(category) == self.asset else self.asset


@dataclass(frozen=True, eq=False, kw_only=True)
class DynamicObjectState(State):
    """The world state of a guest's asset, among a request's poses."""

    dynamic_object: DynamicObject


def named_asset(name: str) -> str | None:
    """The asset for the name of an asset or a class, or for a detector's label."""
    name = name.strip().lower()
    if name in ASSETS:
        return name
    category = labelled_class(name)
    return category and CLASS_ASSETS.get(category, category)


def guess_road_user(size: Vector) -> str:
    """The likeliest asset for a moving box."""
    length, width, height = size
    if length < 1.0 and width < 1.0:
        return "pedestrian" if height > 0.8 else "box"
    if length < 3.0 and width < 1.15:
        return "cyclist" if length < 2.0 else "motorcycle"
    if length > 9.0:
        return "bus"
    if length > 6.2:
        return "truck"
    return "van" if height > 2.0 else "car"


def fitted_size(asset: str, size: Vector) -> Vector:
    """A listed size, with the asset's own for the sides that it leaves out.

    A ground with no size keeps none, and so has no edge.
    """
    if ASSETS[asset].endless and max(size) < MIN_SIDE:
        return 0.0, 0.0, 0.0
    usual = ASSETS[asset].size
    x, y, z = (side if side >= MIN_SIDE else own for side, own in zip(size, usual, strict=True))
    return x, y, usual[2] if asset in ("cyclist", "motorcycle") and z < LOWEST_RIDER else z


@lru_cache(maxsize=128)
def dynamic_model(asset: str, size: Vector) -> Model:
    return ASSETS[asset].build(size if any(size) else None)
