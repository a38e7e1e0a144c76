"""Built-in objects, each generated to fill a bounding box: x forward, z up, in metres."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from radar_sim_ros.base.settings import Vector
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.assets import (
    breathing,
    calibration,
    pedestrian,
    quadcopter,
    riders,
    street,
)
from radar_sim_ros.scene.assets import vehicle_shapes as shapes
from radar_sim_ros.scene.model import Link, Model


@dataclass(frozen=True)
class Asset:
    links: Callable[..., tuple[Link, ...]]
    """Builds the geometry for a given size, and for any of `keys` that are given."""
    size: Vector
    """The default size."""
    category: str
    flat_axis: str = ""
    """The axis along which the size may be zero."""
    endless: bool = False
    """Whether the asset is an infinite plane when no size is given."""
    keys: tuple[str, ...] = ()
    """The keys of a scenario's object that only this asset takes."""

    def build(self, size: Vector | None = None, **keys: object) -> Model:
        if self.endless and size is None:
            (link,) = self.build(self.size).links
            return Model((replace(link, endless=True),), self.category)
        size = size or self.size
        for axis, length in zip("xyz", size, strict=True):
            if length == 0 and axis != self.flat_axis:
                raise UserError(f"{list(size)} is empty along {axis}")
        return Model(self.links(np.array(size, dtype=float), **keys), self.category)


ASSETS: Mapping[str, Asset] = {
    "car": Asset(shapes.SALOON.links, shapes.SALOON.size, "car"),
    "saloon": Asset(shapes.SALOON.links, shapes.SALOON.size, "car"),
    "hatchback": Asset(shapes.HATCHBACK.links, shapes.HATCHBACK.size, "car"),
    "estate": Asset(shapes.ESTATE.links, shapes.ESTATE.size, "car"),
    "suv": Asset(shapes.SUV.links, shapes.SUV.size, "car"),
    "pickup": Asset(shapes.PICKUP.links, shapes.PICKUP.size, "truck"),
    "van": Asset(shapes.VAN.links, shapes.VAN.size, "van"),
    "truck": Asset(shapes.TRUCK.links, shapes.TRUCK.size, "truck"),
    "bus": Asset(shapes.BUS.links, shapes.BUS.size, "bus"),
    "motorcycle": Asset(riders.motorcycle, riders.MOTORCYCLE_SIZE, "motorcycle"),
    "cyclist": Asset(riders.cyclist, riders.CYCLIST_SIZE, "cyclist"),
    "parked_bicycle": Asset(riders.bicycle, riders.BICYCLE_SIZE, "parked_bicycle"),
    "pedestrian": Asset(pedestrian.pedestrian, pedestrian.SIZE, "pedestrian"),
    "standing_person": Asset(
        breathing.standing_person, breathing.STANDING_SIZE, "pedestrian", keys=("breathing",)
    ),
    "seated_person": Asset(
        breathing.seated_person, breathing.SEATED_SIZE, "pedestrian", keys=("breathing",)
    ),
    "quadcopter": Asset(quadcopter.quadcopter, quadcopter.SIZE, "drone", keys=("rotor_rpm",)),
    "ground": Asset(street.ground, (200, 200, 0), "scenery", flat_axis="z", endless=True),
    "building": Asset(street.building, (12, 10, 9), "scenery"),
    "pole": Asset(street.pole, (0.16, 0.16, 5), "pole"),
    "sign": Asset(street.sign, (0.08, 0.6, 2.6), "sign"),
    "tree": Asset(street.tree, (4, 4, 6.5), "vegetation"),
    "guard_rail": Asset(street.guard_rail, (12, 0.2, 0.75), "barrier"),
    "box": Asset(calibration.box, (1, 1, 1), "unknown"),
    "plate": Asset(calibration.box, (0, 1, 1), "reflector", flat_axis="x"),
    "sphere": Asset(calibration.sphere, (1, 1, 1), "reflector"),
    "cylinder": Asset(calibration.cylinder, (1, 1, 1), "reflector"),
    "corner_reflector": Asset(calibration.corner_reflector, (0.1, 0.1, 0.1), "reflector"),
}
