"""Warnings about scenes that can be simulated, but are probably not what was meant.

Nothing is ever moved or rescaled on their account.
"""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from radar_sim_ros.errors import SceneWarning
from radar_sim_ros.pipeline.carriers import Carriers, encloses, holds
from radar_sim_ros.scenario.scenario import Radar, Scenario
from radar_sim_ros.scene.model import ROAD_USERS, Model
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.objects import SceneObject
from radar_sim_ros.scene.placement import Placement
from radar_sim_ros.scene.probing import line_intersections

LONGEST_ROAD_USER = 40.0
TALL, FLAT = 50.0, 12.0
"""A mesh over this many metres high is doubted, unless it is this many times as wide, as a town."""
WIDEST = 3000.0
"""Metres across from which a flat one is too. Neither holds for scenery."""
THICKEST = 1000.0
"""Metres. A mesh with no side shorter than this is doubted, whatever its class."""
CRAWL = 0.1
"""m/s. With milliseconds read as seconds, anything slower than 100 m/s is slower than this."""
LONG_COURSE = 100.0
"""Seconds."""
TIME_UNITS = {"milliseconds": "ms", "microseconds": "us", "nanoseconds": "ns"}
TOUCHING = 1e-3
"""Metres over a surface within which a radar is in it."""
WIDE_GROUND = 10.0
"""Metres that a mesh of no class must be across to be taken for ground."""
UP = np.array([0.0, 0.0, 1.0])

Scene = Sequence[tuple[SceneObject, Model, State]]


class SceneChecker:
    """Warns of each doubt once: on being made, or when poses first give cause."""

    def __init__(self, scenario: Scenario, models: Sequence[Model]) -> None:
        self._scenario, self._models = scenario, models
        self.grounds: Scene = []
        """Those that come from a topic, and are not among the scenario's objects."""
        self._planes = [
            (item.name, link.plane)
            for item, model in zip(scenario.objects, models, strict=True)
            for link in model.links
            if link.endless
        ]
        self._checked: set[tuple[str, bool]] = set()
        self._said: set[str] = set()
        pairs = zip(scenario.objects, models, strict=True)
        for doubt in {item.mesh: text for item, m in pairs for text in _of_size(item, m)}.values():
            self._warn(doubt)
        courses = {item.waypoints: item for item in scenario.placements.values() if item.waypoints}
        for item in courses.values():
            for doubt in _of_times(item, scenario.duration):
                self._warn(doubt)
        poses = scenario.scripted_poses(0)
        if scenario.required_frames <= poses.keys() and not scenario.inputs:
            for radar in scenario.radars:
                self.check(radar, 0, poses)

    def check(self, radar: Radar, time: int, poses: Mapping[str, State]) -> None:
        """Look at a radar's first place, and at the first that is not over an endless ground."""
        scenario = self._scenario
        own = scenario.locate(radar.name, poses)
        planes = [scenario.locate(name, poses) @ plane for name, plane in self._planes]
        planes += [state for _, _, state in self.grounds]
        low = all((own.position - p.position) @ p.rotation[:, 2] < TOUCHING for p in planes)
        if (radar.name, low) in self._checked or radar.name in self._said:
            return
        self._checked.add((radar.name, low))
        states = [scenario.locate(item.name, poses) for item in scenario.objects]
        unseen = Carriers(scenario, radar, self._models).hidden(poses, states, own)
        unseen |= scenario.absent(time)
        seen = zip(scenario.objects, self._models, states, strict=True)
        scene = [row for index, row in enumerate(seen) if index not in unseen] + [*self.grounds]
        for doubt in (*_of_height(radar, own, scene), *_of_enclosure(radar, own, scene)):
            self._said.add(radar.name)
            self._warn(doubt)

    def _warn(self, text: str) -> None:
        warnings.warn(f"{self._scenario.source}: {text}", SceneWarning, stacklevel=2)


def _of_size(item: SceneObject, model: Model) -> Iterator[str]:
    if not item.mesh or item.mesh.suffix.lower() == ".xml":
        return
    size = np.ptp(model.bounds, axis=0)
    longest = LONGEST_ROAD_USER if model.category in ROAD_USERS else WIDEST
    large = size.max() > longest or size[2] > max(TALL, size.max() / FLAT)
    if size.min() > THICKEST or (large and model.category != "scenery"):
        sides = " x ".join(f"{side:.4g}" for side in size)
        cure = "add `scale: 0.001`" if item.scale == 1 else f"give `scale: {item.scale / 1000:g}`"
        if item.describes_bodies:
            cure = "give its <mesh> a scale of 0.001"
        if size.min() <= THICKEST:
            cure += ", and if it really is that large, give it `class: scenery`"
        yield f"'{item.name}' ({item.mesh.name}) is {sides} m; if it is in millimetres, {cure}"


def _of_times(item: Placement, duration: float | None) -> Iterator[str]:
    assert item.waypoints
    start, end = item.waypoints.span
    if end - start < max(LONG_COURSE, 10 * (duration or 0)):
        return
    speed = item.waypoints.top_speed
    if 0 < speed < CRAWL:
        powers = np.ceil(np.log10(CRAWL / speed) / 3)
        unit = list(TIME_UNITS)[min(int(powers), len(TIME_UNITS)) - 1]
        yield (
            f"the waypoints of '{item.name}' last {end - start:,.0f} s, at {speed:.2g} m/s at the "
            f"most; if their times are in {unit}, give seconds, or name a file's column "
            f"'time ({TIME_UNITS[unit]})'"
        )


def _of_height(radar: Radar, own: State, scene: Scene) -> Iterator[str]:
    """Whether there is ground at or over the radar, and none under it."""
    # For each surface on the vertical through the radar: its height over that, and if it is a top.
    found: list[tuple[float, bool, str]] = []
    for item, model, state in scene:
        if not (item.mesh or item.asset == "ground" or model.category == "scenery"):
            continue
        sides = np.ptp(model.bounds, axis=0)
        planes = [link.plane for link in model.links if link.endless]
        narrow = item.mesh and sides[:2].min() < WIDE_GROUND
        if narrow and not (planes or model.category == "scenery"):
            continue
        origin, up = (own.position - state.position) @ state.rotation, UP @ state.rotation
        for plane in planes:
            if abs(slope := plane.rotation[:, 2] @ up) > 0.1:
                height = (plane.position - origin) @ plane.rotation[:, 2] / slope
                found.append((height, True, item.name))
        aside = np.cross(model.bounds.mean(axis=0) - origin, up)
        if np.linalg.norm(aside) <= np.linalg.norm(sides) / 2:
            heights, facing = line_intersections(model, origin, up)
            tops = (facing > 0) | (item.asset == "ground")
            found += [(h, top, item.name) for h, top in zip(heights, tops, strict=True)]
    over = [row for row in found if row[0] > -TOUCHING]
    if not over:
        return
    height, top, name = min(over, key=lambda row: (round(row[0] / TOUCHING), not row[1]))
    floored = any(row[1] and row[0] <= -TOUCHING and row[2] != name for row in found)
    if top and (height < TOUCHING or not floored):
        where = "in the surface of" if height < TOUCHING else f"{height:.3g} m under the surface of"
        yield (
            f"the radar '{radar.name}' is {where} the ground '{name}', so its echoes will be "
            "wrong; raise it with the z of its `position`"
        )


def _of_enclosure(radar: Radar, own: State, scene: Scene) -> Iterator[str]:
    for item, model, state in scene:
        if (
            model.category in ROAD_USERS
            and math.dist(own.position, state.position) < LONGEST_ROAD_USER
        ):
            inside = state.inverse() @ own
            if holds(model.bounds, inside.position) and encloses(model, inside):
                yield (
                    f"the radar '{radar.name}' is inside '{item.name}' and cannot see out; if that "
                    f"is its vehicle, give the radar `parent: {item.name}`"
                )
