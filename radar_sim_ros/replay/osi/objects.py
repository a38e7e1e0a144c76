"""OSI's objects as assets, sizes and states. OSI's axes are those of ROS."""

import cmath
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from osi3.osi_object_pb2 import MovingObject, StationaryObject
from osi3.osi_trafficlight_pb2 import TrafficLight
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.settings import Vector
from radar_sim_ros.scene.dynamic_objects import CENTRED, MIN_SIDE, guess_road_user
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.static_boxes import Box


def _by_number(enum: Any, **names: str) -> dict[int, str]:
    pairs = ((name, key) for key, listed in names.items() for name in listed.split())
    return {enum.Value(f"TYPE_{name}"): key for name, key in pairs}


VEHICLE_ASSETS = _by_number(
    MovingObject.VehicleClassification.Type,
    hatchback="SMALL_CAR COMPACT_CAR",
    car="CAR LUXURY_CAR",
    van="VAN",
    truck="HEAVY_TRUCK SEMITRACTOR SEMITRAILER TRAILER WORK_MACHINE",
    bus="BUS TRAM TRAIN",
    motorcycle="MOTORCYCLE",
    cyclist="BICYCLE STANDUP_SCOOTER MICROMOBILITY_DEVICE",
    seated_person="WHEELCHAIR",
)
NAMESPACES = _by_number(
    StationaryObject.Classification.Type,
    Buildings="BUILDING",
    Poles="POLE DELINEATOR",
    Vegetation="TREE VEGETATION",
    GuardRail="BARRIER",
    Walls="WALL CURBSTONE SPEED_BUMP",
    Bridge="BRIDGE",
)
"""The marker namespace that gives each type its asset. Other types are metal boxes."""
MASONRY = (
    StationaryObject.Classification.MATERIAL_CONCRETE,
    StationaryObject.Classification.MATERIAL_STONE,
)
STATIC_FIELDS = ("stationary_object", "traffic_sign", "traffic_light")
FROM_MAP = "net.asam.opendrive"
EDGE_THICKNESS = 0.1
"""Metres. An object with a polygon is built as a wall along each edge."""


def asset_of(item: Any) -> str:
    if item.type == MovingObject.TYPE_PEDESTRIAN:
        return "pedestrian"
    if item.type in (MovingObject.TYPE_VEHICLE, MovingObject.TYPE_UNKNOWN):
        size = size_of(item.base)
        guessed = guess_road_user(size) if size[0] else "car"
        return VEHICLE_ASSETS.get(item.vehicle_classification.type, guessed)
    return "box"


def size_of(base: Any) -> Vector:
    return base.dimension.length, base.dimension.width, base.dimension.height


def centre_state(item: Any, of_rear_axle: bool) -> State:
    """Return the state of the box's centre. `of_rear_axle` says whose velocity the trace gives."""
    state = _moving(item.base)
    if not of_rear_axle:
        return state
    swing = np.cross(state.angular_velocity, state.rotation @ base_link_in(item).position)
    return replace(state, velocity=state.velocity - swing)


def origin_in(item: Any, asset: str) -> State:
    """Return the asset's origin, from the box's centre."""
    return State(np.array([0, 0, 0 if asset in CENTRED else -item.base.dimension.height / 2]))


def base_link_in(item: Any) -> State:
    """Return the ground under the rear axle, if there is one, from the box's centre."""
    rear = item.vehicle_attributes.bbcenter_to_rear
    return State(np.array([rear.x, rear.y, -item.base.dimension.height / 2]))


def without_state(item: Any) -> Any:
    """Clear a traffic light's colour, whose changes are no change of scenery."""
    if isinstance(item, TrafficLight):
        item.ClearField("classification")
    return item


def stationary_boxes(static: Mapping[str, Sequence[Any]], without_maps_own: bool) -> Iterator[Box]:
    """Yield the stationary objects, the plates of signs and the lamps of traffic lights."""

    def wanted(items: Any) -> Iterator[Any]:
        for item in items:
            if not (without_maps_own and any(s.type == FROM_MAP for s in item.source_reference)):
                yield item

    bases = [("Plates", light.base) for light in wanted(static["traffic_light"])]
    for sign in wanted(static["traffic_sign"]):
        bases += [("Plates", plate.base) for plate in (sign.main_sign, *sign.supplementary_sign)]
    for item in wanted(static["stationary_object"]):
        namespace = NAMESPACES.get(item.classification.type, "Other")
        solid = namespace in ("GuardRail", "Other") and item.classification.material in MASONRY
        bases.append(("Walls" if solid else namespace, item.base))
    for namespace, base in bases:
        yield from _boxes(namespace, base)


def _boxes(namespace: str, base: Any) -> Iterator[Box]:
    centre, (length, width, height) = _placed(base), size_of(base)
    corners = [complex(own.x, own.y) for own in base.base_polygon]
    if height < MIN_SIDE and (corners or min(length, width) >= MIN_SIDE):
        return  # It is paint.
    ring = pairwise(corners + corners[:1])
    edges = {frozenset((a, b)): (a, b) for a, b in ring if 0 < abs(b - a) < math.inf}
    if not edges or (length and width and namespace in ("Poles", "Vegetation")):
        x, y, z = (max(side, MIN_SIDE) for side in (length, width, height))
        yield Box(namespace, centre, (x, y, z))
        return
    for start, end in edges.values():
        middle, turn = (start + end) / 2, Rotation.from_euler("z", cmath.phase(end - start))
        edge = State(np.array([middle.real, middle.imag, 0]), turn.as_matrix())
        yield Box(namespace, centre @ edge, (abs(end - start), EDGE_THICKNESS, height))


def _placed(base: Any) -> State:
    at, turn = base.position, base.orientation
    if not math.isfinite(turn.yaw + turn.pitch + turn.roll):
        return State(np.full(3, np.nan))  # Playback ignores such a pose, with a warning.
    rotation = Rotation.from_euler("ZYX", [turn.yaw, turn.pitch, turn.roll]).as_matrix()
    return State(np.array([at.x, at.y, at.z]), rotation)


def _moving(base: Any) -> State:
    """`orientation_rate` holds the rates of the three angles, each about its own axis."""
    placed, rate, yaw = _placed(base), base.orientation_rate, base.orientation.yaw
    pitch_axis = np.array([-math.sin(yaw), math.cos(yaw), 0])
    spin = rate.roll * placed.rotation[:, 0] + rate.pitch * pitch_axis + [0, 0, rate.yaw]
    velocity = np.array([base.velocity.x, base.velocity.y, base.velocity.z])
    return State(placed.position, placed.rotation, velocity, spin)
