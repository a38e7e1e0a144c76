"""Put objects on the lanes of roads, and add traffic that keeps clear of the scenario's objects."""

import cmath
import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.settings import unknown
from radar_sim_ros.scene.assets import ASSETS
from radar_sim_ros.scene.model import Model
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.objects import GeneratedObject, SceneObject, pose_keys
from radar_sim_ros.scene.road.lanes import Lane, LaneMotion
from radar_sim_ros.scene.road.line import Line
from radar_sim_ros.scene.scenery.footprints import Rectangle

OPEN_ENDED = 60.0
"""Seconds for which traffic is planned in a scenario with no duration."""
MAX_VEHICLES = 5000
CLEARANCE = 0.3
"""Metres that a generated vehicle stays from the scenario's own objects."""
LOW = 0.2
"""Metres. A vehicle drives over what is lower than this."""


def on_lane(item: SceneObject, roads: Mapping[str, SceneObject]) -> SceneObject:
    """Return the object with its `lane` and `speed` replaced by a pose or a motion."""
    if not (place := item.lane):
        return item
    if place.road not in roads:
        cause = unknown("road", place.road, roads) if roads else "the scenario has no road"
        raise ValueError(f"'{item.name}': lane: {cause}")
    entry = roads[place.road]
    assert entry.road
    try:
        line = entry.road.lane_line(place.lane)
    except ValueError as error:
        raise ValueError(f"'{item.name}': lane: '{place.road}' {error}") from None
    if place.s > (end := line.stations.max()) + 1e-3:
        raise ValueError(
            f"'{item.name}': lane: s is {place.s:g} m, but '{place.road}' ends at {end:.1f} m"
        )
    lane = _in_world(line.offset(place.offset), entry)
    keys = {key: getattr(item, key) for key in item.model_fields_set - {"lane", "speed"}}
    keys |= _motion(lane, lane.distance_at(place.s), item.speed or 0, item.start)
    return SceneObject.model_construct(**keys)


def _in_world(line: Line, road: SceneObject) -> Lane:
    (x, y, z), turn = road.position, cmath.rect(1, math.radians(road.rpy_deg[2]))
    return Lane(Line(complex(x, y) + turn * line.points, line.stations, z + line.heights))


def _motion(lane: Lane, distance: float, speed: float, offset: State) -> dict[str, Any]:
    if speed:
        return pose_keys(offset) | {"waypoints": LaneMotion(lane, distance, speed)}
    return pose_keys(lane.state(distance) @ offset)


def traffic_of(entry: SceneObject, duration: float | None) -> list[SceneObject]:
    """Return the vehicles of a road's `traffic`. Each exists only while it is on its lane."""
    if not (entry.road and entry.road.traffic):
        return []
    found: list[SceneObject] = []
    blank = GeneratedObject.model_construct(name="", gives_way=True)
    for line, vehicles in entry.road.vehicles(entry.name, duration or OPEN_ENDED):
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
            if len(found) > MAX_VEHICLES:
                raise ValueError(
                    f"'{entry.name}': its traffic is over the limit of {MAX_VEHICLES:,} vehicles; "
                    "lower its density, the road's length or the duration"
                )
    return found


def gives_way(item: SceneObject) -> bool:
    return isinstance(item, GeneratedObject) and item.gives_way


def takes_room(item: SceneObject) -> bool:
    """Return whether generated vehicles must keep clear of an object, whose motion is known."""
    return not (isinstance(item, GeneratedObject) or item.is_ground or item.frame or item.parent)


def in_the_way(
    generated: Sequence[SceneObject],
    own: Sequence[tuple[SceneObject, Model]],
    duration: float | None,
) -> set[str]:
    """Return the names of the `generated` vehicles that would touch one of the `own` objects."""
    seconds = duration or OPEN_ENDED
    # Scenery's box is mostly empty, so it says nothing of where a vehicle can be.
    bodies = [
        _Track(item, model.bounds, seconds) for item, model in own if model.category != "scenery"
    ]
    blocked = set()
    for item in generated if bodies else ():
        length, width, height = ASSETS[str(item.asset)].size
        half = np.array([length / 2 + CLEARANCE, width / 2 + CLEARANCE])
        track = _Track(item, np.array([[*-half, LOW], [*half, height]]), seconds)
        if any(track.meets(body) for body in bodies):
            blocked.add(item.name)
    return blocked


class _Track:
    """An object's box over time."""

    def __init__(self, item: SceneObject, bounds: Floats, seconds: float) -> None:
        self._item, self._middle = item, bounds.mean(axis=0)
        self._size = np.ptp(bounds, axis=0)
        self.radius = float(np.linalg.norm(self._size)) / 2
        self.life = item.appear or 0, min(item.vanish or seconds, seconds)
        self.moves = item.scripted
        self._box = lru_cache(4096)(self._box_at)

    def _box_at(self, time: float) -> tuple[Rectangle, float, float, float]:
        """Return the outline, the middle's height, the whole height and the speed."""
        state = self._item.scripted_state(time) if self.moves else self._item.start
        x, y, z = (state.position + state.rotation @ self._middle).tolist()
        yaw = math.atan2(state.rotation[1, 0], state.rotation[0, 0])
        axis = cmath.rect(1, yaw)
        level = np.array([[axis.real, axis.imag, 0], [-axis.imag, axis.real, 0], [0, 0, 1]])
        length, width, height = (np.abs(level @ state.rotation) @ self._size).tolist()
        speed = math.hypot(*state.velocity)
        speed = max(speed, self._item.waypoints.top_speed) if self._item.waypoints else speed
        return Rectangle(complex(x, y), axis, length, width), z, height, speed

    def meets(self, other: "_Track") -> bool:
        time, end = max(self.life[0], other.life[0]), min(self.life[1], other.life[1])
        while time <= end:
            (one, z, height, speed), (two, other_z, other_height, other_speed) = (
                track._box(time * track.moves) for track in (self, other)
            )
            if 2 * abs(z - other_z) < height + other_height and one.overlaps(two):
                return True
            if time == end or not (self.moves or other.moves):
                break
            # They cannot meet before they have covered the distance between them.
            apart = abs(one.centre - two.centre) - self.radius - other.radius
            closing = max(speed + other_speed, 1.0)
            time = min(time + max(apart, 2 * CLEARANCE) / closing, end)
        return False
