"""Put objects on the lanes of roads and maps, and add the roads' traffic."""

import cmath
import math
from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np

from radar_sim_ros.base.settings import unknown
from radar_sim_ros.scene.giving_way import OPEN_ENDED
from radar_sim_ros.scene.importers.opendrive.motion import MapLane
from radar_sim_ros.scene.importers.opendrive.routes import Route
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.objects import GeneratedObject, SceneObject, pose_keys
from radar_sim_ros.scene.road.lanes import Followed, Lane, LaneMotion, LanePlace
from radar_sim_ros.scene.road.line import Line

MAX_VEHICLES = 5000


def on_lane(item: SceneObject, roads: Mapping[str, SceneObject]) -> SceneObject:
    """Return the object with its `lane` and `speed` replaced by a pose or a motion."""
    if not (place := item.lane):
        return item
    if place.road not in roads:
        cause = unknown("road", place.road, roads) if roads else "the scenario has no road"
        raise ValueError(f"'{item.name}': lane: {cause}")
    entry = roads[place.road]
    lane, distance = (_on_road if entry.road else _on_map)(item.name, place, entry)
    keys = {key: getattr(item, key) for key in item.model_fields_set - {"lane", "speed"}}
    keys |= _motion(lane, distance + place.ahead, item.speed or 0, item.start)
    return SceneObject.model_construct(**keys)


def _on_map(name: str, place: LanePlace, entry: SceneObject) -> tuple[Followed, float]:
    if entry.moved or entry.lane or entry.scale != 1:
        raise ValueError(f"'{name}': lane: the map '{place.road}' must be at rest and unscaled")
    network = entry.network()
    try:
        return MapLane(Route(network, place), entry.start), 0.0
    except ValueError as error:
        raise ValueError(f"'{name}': lane: '{place.road}' {error}") from None


def _on_road(name: str, place: LanePlace, entry: SceneObject) -> tuple[Followed, float]:
    assert entry.road
    if extra := place.model_fields_set & {"id", "via", "seed"}:
        raise ValueError(f"'{name}': lane: {min(extra)} is for a lane of an OpenDRIVE map")
    try:
        line = entry.road.lane_line(place.lane)
    except ValueError as error:
        raise ValueError(f"'{name}': lane: '{place.road}' {error}") from None
    if place.s > (end := line.stations.max()) + 1e-3:
        raise ValueError(
            f"'{name}': lane: s is {place.s:g} m, but '{place.road}' ends at {end:.1f} m"
        )
    lane = _in_world(line.offset(place.offset), entry)
    return lane, lane.distance_at(place.s)


def _in_world(line: Line, road: SceneObject) -> Lane:
    (x, y, z), turn = road.position, cmath.rect(1, math.radians(road.rpy_deg[2]))
    return Lane(Line(complex(x, y) + turn * line.points, line.stations, z + line.heights))


def _motion(lane: Followed, distance: float, speed: float, offset: State) -> dict[str, Any]:
    if speed:
        return pose_keys(offset) | {"waypoints": LaneMotion(lane, distance, speed)}
    return pose_keys(lane.state(distance) @ offset)


def traffic_of(entry: SceneObject, duration: float | None) -> list[SceneObject]:
    """Return the vehicles of a road's `traffic`. Each exists only while it is on its lane."""
    if not (entry.road and entry.road.traffic):
        return []
    found: list[SceneObject] = []
    blank = GeneratedObject.model_construct(name="", gives_way=True)
    lanes, room = [], MAX_VEHICLES
    for line, stream in entry.road.vehicles(entry.name, duration or OPEN_ENDED):
        lanes.append((line, vehicles := list(islice(stream, room + 1))))
        if (room := room - len(vehicles)) < 0:
            raise ValueError(
                f"'{entry.name}': its traffic is over the limit of {MAX_VEHICLES:,} vehicles; "
                "lower its density, the road's length or the duration"
            )
    for line, vehicles in lanes:
        lane = _in_world(line, entry)
        for asset, distance, speed, offset in vehicles:
            appear, vanish = entry.appear or 0, entry.vanish or math.inf
            if speed:
                appear = max(appear, -distance / speed)
                vanish = min(vanish, (lane.length - distance) / speed)
            if appear >= vanish:
                continue
            keys = _motion(lane, distance, speed, State(np.array([0, offset, 0])))
            keys |= {"name": f"{entry.name}/traffic_{len(found)}", "asset": asset}
            keys |= {"appear": appear or None, "vanish": vanish if vanish < math.inf else None}
            found.append(blank.model_copy(update=keys))
    return found
