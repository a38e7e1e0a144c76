"""Warnings about scenes that can be simulated, but are probably not what the user meant.

These checks never move or rescale anything.
"""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from radar_sim_ros.errors import SceneWarning
from radar_sim_ros.pipeline.carriers import Carriers, box_contains, view_of
from radar_sim_ros.scenario.scenario import Radar, Scenario
from radar_sim_ros.scene.model import ROAD_USERS, Model
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.objects import SceneObject
from radar_sim_ros.scene.placement import Placement
from radar_sim_ros.scene.probing import line_intersections

LONGEST_ROAD_USER = 40.0
TALLEST, FLAT_ASPECT = 50.0, 12.0
"""Warn of a mesh taller than this in metres, unless it is this many times as wide, like a town."""
WIDEST = 3000.0
"""Metres. Warn of a mesh wider than this, even a flat one. Scenery is exempt from both limits."""
THICKEST = 1000.0
"""Metres. Warn of a mesh whose shortest side is longer than this, whatever its class."""
SLOWEST_SPEED = 0.1
"""m/s. With milliseconds read as seconds, anything slower than 100 m/s is slower than this."""
LONG_TRAJECTORY = 100.0
"""Seconds."""
TIME_UNITS = {"milliseconds": "ms", "microseconds": "us", "nanoseconds": "ns"}
SURFACE_TOLERANCE = 1e-3
"""Metres. A radar this close above a surface counts as lying in it."""
WIDE_GROUND = 10.0
"""Metres. A mesh with no class must be this wide to count as ground."""
UP = np.array([0.0, 0.0, 1.0])

Scene = Sequence[tuple[SceneObject, Model, State]]


class SceneChecker:
    """Gives each warning once: at construction, or at the first poses that show the problem."""

    def __init__(self, scenario: Scenario, models: Sequence[Model]) -> None:
        self._scenario, self._models = scenario, models
        self.grounds: Scene = []
        """The grounds that come from a topic, and so are not among the scenario's objects."""
        self._planes = [
            (item.name, link.plane)
            for item, model in zip(scenario.objects, models, strict=True)
            for link in model.links
            if link.endless
        ]
        self._checked: set[tuple[str, bool]] = set()
        self._warned: set[str] = set()
        pairs = zip(scenario.objects, models, strict=True)
        for message in {
            item.mesh: text for item, m in pairs for text in _size_warnings(item, m)
        }.values():
            self._warn(message)
        with_waypoints = {
            item.waypoints: item for item in scenario.placements.values() if item.span
        }
        for item in with_waypoints.values():
            for message in _time_unit_warnings(item, scenario.duration):
                self._warn(message)
        poses = scenario.scripted_poses(0)
        if scenario.required_frames <= poses.keys() and not scenario.inputs:
            for radar in scenario.radars:
                self.check(radar, 0, poses)

    def check(self, radar: Radar, time: int, poses: Mapping[str, State]) -> None:
        """Check a radar's first pose, and its first pose at or below an infinite ground plane."""
        scenario = self._scenario
        radar_state = scenario.locate(radar.name, poses)
        planes = [scenario.locate(name, poses) @ plane for name, plane in self._planes]
        planes += [state for _, _, state in self.grounds]
        below_ground = all(
            (radar_state.position - p.position) @ p.rotation[:, 2] < SURFACE_TOLERANCE
            for p in planes
        )
        if (radar.name, below_ground) in self._checked or radar.name in self._warned:
            return
        self._checked.add((radar.name, below_ground))
        states = [scenario.locate(item.name, poses) for item in scenario.objects]
        hidden = Carriers(scenario, radar, self._models).built_into(poses, states, radar_state)
        hidden |= scenario.absent(time)
        seen = zip(scenario.objects, self._models, states, strict=True)
        scene = [row for index, row in enumerate(seen) if index not in hidden] + [*self.grounds]
        for message in (
            *_height_warnings(radar, radar_state, scene),
            *_enclosure_warnings(radar, radar_state, scene),
        ):
            self._warned.add(radar.name)
            self._warn(message)

    def _warn(self, text: str) -> None:
        warnings.warn(f"{self._scenario.source}: {text}", SceneWarning, stacklevel=2)


def _size_warnings(item: SceneObject, model: Model) -> Iterator[str]:
    if not item.mesh or item.mesh.suffix.lower() == ".xml":
        return
    size = np.ptp(model.bounds, axis=0)
    longest = LONGEST_ROAD_USER if model.category in ROAD_USERS else WIDEST
    large = size.max() > longest or size[2] > max(TALLEST, size.max() / FLAT_ASPECT)
    if size.min() > THICKEST or (large and model.category != "scenery"):
        sides = " x ".join(f"{side:.4g}" for side in size)
        hint = "add `scale: 0.001`" if item.scale == 1 else f"give `scale: {item.scale / 1000:g}`"
        if item.describes_bodies:
            hint = "give its <mesh> a scale of 0.001"
        if size.min() <= THICKEST:
            hint += ", and if it really is that large, give it `class: scenery`"
        yield f"'{item.name}' ({item.mesh.name}) is {sides} m; if it is in millimetres, {hint}"


def _time_unit_warnings(item: Placement, duration: float | None) -> Iterator[str]:
    assert item.waypoints
    start, end = item.waypoints.span
    if end - start < max(LONG_TRAJECTORY, 10 * (duration or 0)):
        return
    speed = item.waypoints.top_speed
    if 0 < speed < SLOWEST_SPEED:
        powers = np.ceil(np.log10(SLOWEST_SPEED / speed) / 3)
        unit = list(TIME_UNITS)[min(int(powers), len(TIME_UNITS)) - 1]
        yield (
            f"the waypoints of '{item.name}' last {end - start:,.0f} s, at {speed:.2g} m/s at the "
            f"most; if their times are in {unit}, give seconds, or name a file's column "
            f"'time ({TIME_UNITS[unit]})'"
        )


def _height_warnings(radar: Radar, radar_state: State, scene: Scene) -> Iterator[str]:
    """Warn if the radar is in a ground's surface, or under one with no floor beneath it."""
    # Each surface on the radar's vertical: its height above the radar, whether it faces up, and its
    # object's name.
    found: list[tuple[float, bool, str]] = []
    for item, model, state in scene:
        if not (item.mesh or item.asset == "ground" or model.category == "scenery"):
            continue
        sides = np.ptp(model.bounds, axis=0)
        planes = [link.plane for link in model.links if link.endless]
        narrow = item.mesh and sides[:2].min() < WIDE_GROUND
        if narrow and not (planes or model.category == "scenery"):
            continue
        origin, up = (radar_state.position - state.position) @ state.rotation, UP @ state.rotation
        for plane in planes:
            if abs(slope := plane.rotation[:, 2] @ up) > 0.1:
                height = (plane.position - origin) @ plane.rotation[:, 2] / slope
                found.append((height, True, item.name))
        aside = np.cross(model.bounds.mean(axis=0) - origin, up)
        if np.linalg.norm(aside) <= np.linalg.norm(sides) / 2:
            heights, facing = line_intersections(model, origin, up)
            tops = (facing > 0) | (item.asset == "ground")
            found += [(h, top, item.name) for h, top in zip(heights, tops, strict=True)]
    over = [row for row in found if row[0] > -SURFACE_TOLERANCE]
    if not over:
        return
    height, top, name = min(over, key=lambda row: (round(row[0] / SURFACE_TOLERANCE), not row[1]))
    floors = {row[2] for row in found if row[1] and row[0] <= -SURFACE_TOLERANCE}
    # A map's roads pass under its bridges and through its tunnels.
    has_floor = floors - {name} or any(item.is_map and item.name in floors for item, _, _ in scene)
    if top and (height < SURFACE_TOLERANCE or not has_floor):
        where = (
            "in the surface of"
            if height < SURFACE_TOLERANCE
            else f"{height:.3g} m under the surface of"
        )
        yield (
            f"the radar '{radar.name}' is {where} the ground '{name}', so its echoes will be "
            "wrong; raise it with the z of its `position`"
        )


def _enclosure_warnings(radar: Radar, radar_state: State, scene: Scene) -> Iterator[str]:
    for item, model, state in scene:
        if (
            model.category in ROAD_USERS
            and math.dist(radar_state.position, state.position) < LONGEST_ROAD_USER
        ):
            inside = state.inverse() @ radar_state
            if not box_contains(model.bounds, inside.position):
                continue
            view = view_of(model, inside)
            if view.enclosed and not view.watches_cabin:
                yield (
                    f"the radar '{radar.name}' is inside '{item.name}' and cannot see out; if that "
                    f"is its vehicle, give the radar `parent: {item.name}`"
                )
