"""Objects that are not in the scenario, and that an object list spawns and despawns."""

from dataclasses import dataclass
from functools import lru_cache

from radar_sim_ros.base.settings import Vector
from radar_sim_ros.scene.assets import ASSETS
from radar_sim_ros.scene.classes import labelled_class
from radar_sim_ros.scene.model import Model
from radar_sim_ros.scene.motion import State

NO_ASSET = "none"
"""An asset name that means: leave the object out."""
WALL = "wall"
"""An asset that only static boxes have: a concrete box."""
CLASS_ASSETS = {
    "unknown": "box",
    "scenery": "building",
    "barrier": "guard_rail",
    "vegetation": "tree",
    "reflector": "corner_reflector",
    "drone": "quadcopter",
}
"""The asset for each class that has no asset of the same name."""
CENTRED = frozenset({"box", "plate", "sphere", "cylinder", "corner_reflector"})
"""Assets whose origin is at their centre. The others have it on the ground."""
MAX_SIDE = 1000.0
MIN_SIDE = 0.01
"""Metres. A shorter side counts as not given."""
MIN_RIDER_HEIGHT = 1.4
"""Metres. A two-wheeler's box that is lower than this does not include the rider."""


@dataclass(frozen=True)
class DynamicObject:
    id: int
    """The id in labels and point clouds. It is never reused."""
    asset: str
    size: Vector
    carries: frozenset[str] = frozenset()
    """The radars that are mounted on this object, and so see out of it."""

    @property
    def class_name(self) -> str:
        """The class name that selects the same asset when an object list sends it."""
        category = ASSETS[self.asset].category
        return category if named_asset(category) == self.asset else self.asset


@dataclass(frozen=True, eq=False, kw_only=True)
class DynamicObjectState(State):
    """A dynamic object's world state, as it appears in a request's poses."""

    dynamic_object: DynamicObject


def named_asset(name: str) -> str | None:
    """Return the asset for an asset's name, a class or a detector's label, or None."""
    name = name.strip().lower()
    if name in ASSETS:
        return name
    category = labelled_class(name)
    return category and CLASS_ASSETS.get(category, category)


def guess_road_user(size: Vector) -> str:
    """Return the most likely asset for a moving box of this size."""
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
    """Fill in the missing sides of `size` from the asset's default size.

    A ground without a size stays without one, which makes it an infinite plane.
    """
    if ASSETS[asset].endless and max(size) < MIN_SIDE:
        return 0.0, 0.0, 0.0
    default = ASSETS[asset].size
    x, y, z = (side if side >= MIN_SIDE else own for side, own in zip(size, default, strict=True))
    return x, y, default[2] if asset in ("cyclist", "motorcycle") and z < MIN_RIDER_HEIGHT else z


@lru_cache(maxsize=128)
def dynamic_model(asset: str, size: Vector) -> Model:
    return ASSETS[asset].build(size if any(size) else None)
