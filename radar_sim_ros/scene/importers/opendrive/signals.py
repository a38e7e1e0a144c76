"""Build a map's signs and traffic lights, with a post for each that has none."""

import math
from itertools import product
from xml.etree.ElementTree import Element

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.assets.solids import Solid, cuboid
from radar_sim_ros.scene.importers.opendrive.network import Network, Road
from radar_sim_ros.scene.importers.opendrive.objects import CYLINDER, rotation_of
from radar_sim_ros.scene.importers.opendrive.parts import Parts
from radar_sim_ros.scene.importers.opendrive.paving import in_traffic
from radar_sim_ros.scene.importers.opendrive.records import in_road, number, word

SIGN, LIGHT = (0.0, 0.6, 0.6), (0.25, 0.35, 1.0)
"""The depth, and the default width and height, of a sign and of a traffic light's head."""
MAST_HEIGHT = 3.0
"""The least height of a traffic light that the map stands on the ground."""
POST = 0.07
"""The diameter of a post."""
ON_THE_GROUND = 0.1
"""Metres. A signal whose lower edge is below this is painted on the road if it is in a traffic
lane, or if its upper edge is below this too."""
SHARED_POST = 0.5
"""Metres within which signals hang on one post."""


def add_signals(parts: Parts, network: Network) -> None:
    posts, signals = set(map(_cell, parts.posts)), []
    for road in network.roads.values():
        with in_road(road.id):
            for signal in road.furniture.iterfind("signal"):
                parts.count(1)
                signals.append((road.id, signal, _place(network, road, signal)))
    if not signals:
        return
    crossed = in_traffic(network, np.array([place[0] for _, _, place in signals]))
    for (road_id, signal, (foot, lift, axes, over_own)), over in zip(signals, crossed, strict=True):
        with in_road(road_id):
            _add_signal(parts, signal, foot, lift, axes, over_own or bool(over), posts)


def _cell(point: Floats) -> tuple[int, int]:
    x, y = (point[:2] // (SHARED_POST / 2)).tolist()
    return int(x), int(y)


def _place(network: Network, road: Road, signal: Element) -> tuple[Floats, float, Floats, bool]:
    """Return the ground under a signal, the height of its lower edge, its axes with x pointing to
    its back, and whether it is over a traffic lane of its own road."""
    if (inertial := signal.find("positionInertial")) is not None:
        x, y, z = (number(inertial, name) for name in "xyz")
        ground = road.place(number(signal, "s"), number(signal, "t"))[0][2]
        axes = rotation_of(inertial, number(inertial, "hdg", 0))
        return np.array([x, y, ground]), z - ground, axes, False
    turn = math.pi * (word(signal, "orientation") == "-")
    if (elsewhere := signal.find("positionRoad")) is not None:
        if (road_id := elsewhere.get("roadId", "").strip()) not in network.roads:
            raise UserError(f"a signal stands on the road '{road_id:.40}', which the map lacks")
        road, signal = network.roads[road_id], elsewhere
    s, t = number(signal, "s"), number(signal, "t")
    foot, heading = road.place(s, t)
    axes = rotation_of(signal, heading + turn + number(signal, "hOffset", 0))
    return foot, number(signal, "zOffset", 0), axes, road.is_carriageway(s, t)


def _add_signal(
    parts: Parts,
    signal: Element,
    foot: Floats,
    lift: float,
    axes: Floats,
    over_traffic: bool,
    posts: set[tuple[int, int]],
) -> None:
    is_light = word(signal, "dynamic") == "yes"
    usual = zip(("length", "width", "height"), LIGHT if is_light else SIGN, strict=True)
    depth, width, height = (number(signal, name, 0) or side for name, side in usual)
    if lift < ON_THE_GROUND:
        if over_traffic or (lift + height < ON_THE_GROUND and not is_light):
            parts.left_out["traffic lights on the ground in a traffic lane"] += is_light
            return
        if is_light:
            # Its height is then that of the whole mast.
            lift, height = max(lift + height, MAST_HEIGHT) - LIGHT[2], LIGHT[2]
    part, material = ("lights", "metal_parts") if is_light else ("signs", "rough_metal")
    face = cuboid((depth, width, height)).placed(offset=(-depth / 2 - POST, 0, height / 2))
    parts.add(part, material, Solid(face.vertices @ axes.T + foot + (0, 0, lift), face.triangles))
    x, y = _cell(foot)
    has_post = not posts.isdisjoint(product(range(x - 1, x + 2), range(y - 1, y + 2)))
    if not (over_traffic or has_post):
        posts.add((x, y))
        parts.add("poles", "rough_metal", CYLINDER.placed((POST, POST, lift + height), foot))
