"""CARLA's actors and environment objects, in ROS's axes and units and as our assets.

CARLA's axes are left-handed, with y to the right, and its angles are in degrees.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.settings import Vector
from radar_sim_ros.scene.assets import ASSETS
from radar_sim_ros.scene.dynamic_objects import CENTRED, guess_road_user, named_asset
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.static_boxes import Box

VEHICLES = {
    "Car": "car",
    "Truck": "truck",
    "Bus": "bus",
    "Train": "bus",
    "Motorcycle": "motorcycle",
    "Bicycle": "parked_bicycle",
}
"""The asset of a parked vehicle, by its CityObjectLabel."""
STRUCTURES = (
    *("Roads", "Buildings", "Walls", "Fences", "GuardRail"),
    *("Poles", "TrafficLight", "TrafficSigns", "Vegetation"),
)
NAMESPACES = {label: label for label in STRUCTURES} | dict.fromkeys(
    ("Static", "Dynamic"), "CarlaProps"
)
"""The marker namespace of each other label that is sent. A box says nothing of terrain or water."""
MESH_NAME = re.compile(r"_(SM|SKM|Inst_\d+)_\d+$")
"""CARLA ends the names of a map's meshes so. An actor that it lists among them has no ending."""
PART_MARGIN = 0.1
"""Metres outside a vehicle's box within which the centre of a wheel or a mirror may lie."""


class Body(NamedTuple):
    """What stays the same of an actor."""

    asset: str
    size: Vector
    origin: State
    """The asset's origin in the actor's frame."""


def pose_of(placed: Any) -> State:
    """Convert a Transform, or the location and rotation of a BoundingBox."""
    turn = placed.rotation
    rotation = Rotation.from_euler("xyz", [turn.roll, -turn.pitch, -turn.yaw], degrees=True)
    return State(_mirrored(placed.location), rotation.as_matrix())


def state_of(snapshot: Any) -> State:
    """Convert an ActorSnapshot. Its angular velocity is in deg/s, although its manual says rad/s.

    That is an axial vector in the world's axes, so the mirror reverses x and z instead of y.
    """
    pose, spin = pose_of(snapshot.get_transform()), _mirrored(snapshot.get_angular_velocity())
    velocity = _mirrored(snapshot.get_velocity())
    return State(pose.position, pose.rotation, velocity, -np.radians(spin))


def with_spin(state: State, before: State, seconds: float) -> State:
    """Give a moving actor that reports no angular velocity that of its last step.

    CARLA takes it from the physics engine, which does not turn walkers.
    """
    if state.angular_velocity.any() or not state.velocity.any():
        return state
    turn = Rotation.from_matrix(state.rotation @ before.rotation.T)
    return replace(state, angular_velocity=turn.as_rotvec() / seconds)


def body_of(actor: Any) -> Body | None:
    """Describe a vehicle, a walker or a prop. Lights and signs come with the town's boxes."""
    kind = actor.type_id
    if not kind.startswith(("vehicle.", "walker.", "static.prop.")):
        return None
    size = _size(actor.bounding_box)
    if kind.startswith("vehicle."):
        guessed = guess_road_user(size) if size[0] else "car"
        asset = named_asset(actor.attributes.get("base_type", "")) or guessed
    elif kind.startswith("walker."):
        # Its box is that of a round capsule, which gives only the height.
        asset, (x, y, z) = "pedestrian", ASSETS["pedestrian"].size
        size = x * size[2] / z, y * size[2] / z, size[2]
    elif any(size):
        asset = named_asset(kind) or "box"
    else:
        return None
    # The box has the actor's axes. A prop's box repeats the rotation that it was spawned with.
    drop = 0, 0, 0 if asset in CENTRED else size[2] / 2
    return Body(asset, size, State(_mirrored(actor.bounding_box.location) - drop))


def town_boxes(objects: Iterable[Any]) -> list[Box]:
    """Convert EnvironmentObjects, whose boxes are in the world's frame."""
    boxes, vehicles = [], []
    for item in objects:
        label, box = str(item.type), item.bounding_box
        if label in NAMESPACES:
            boxes.append(Box(NAMESPACES[label], pose_of(box), _size(box)))
        elif label in VEHICLES and MESH_NAME.search(item.name):
            vehicles.append(_lengthwise(Box(VEHICLES[label], pose_of(box), _size(box))))
    return boxes + _without_parts(vehicles)


def _lengthwise(box: Box) -> Box:
    """Turn a vehicle's x axis along its length, whichever way its mesh was drawn."""
    x, y, z = box.size
    if x >= y:
        return box
    quarter = State(rotation=Rotation.from_euler("z", 90, degrees=True).as_matrix())
    return Box(box.namespace, box.centre @ quarter, (y, x, z))


def _without_parts(vehicles: list[Box]) -> list[Box]:
    """Leave out the boxes of doors, glass and wheels, whose centres are in a larger one."""
    if not vehicles:
        return []
    vehicles = sorted(vehicles, key=lambda box: -np.prod(box.size))
    centres = np.array([box.centre.position for box in vehicles])
    tree, is_part = KDTree(centres), np.zeros(len(vehicles), bool)
    for index, box in enumerate(vehicles):
        if not is_part[index]:
            half = np.divide(box.size, 2) + PART_MARGIN
            near = np.array(tree.query_ball_point(centres[index], np.linalg.norm(half)))
            inside = np.abs((centres[near] - centres[index]) @ box.centre.rotation) <= half
            is_part[near[inside.all(axis=1) & (near > index)]] = True
    return [box for box, part in zip(vehicles, is_part, strict=True) if not part]


def _mirrored(vector: Any) -> Floats:
    return np.array([vector.x, -vector.y, vector.z], float)


def _size(box: Any) -> Vector:
    """A mirrored mesh has a negative extent."""
    return 2 * abs(box.extent.x), 2 * abs(box.extent.y), 2 * abs(box.extent.z)
