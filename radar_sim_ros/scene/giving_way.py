"""Find the generated vehicles and furniture that are in the way of the scenario's own objects."""

import cmath
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.scene.assets import ASSETS
from radar_sim_ros.scene.model import Model
from radar_sim_ros.scene.objects import GeneratedObject, SceneObject
from radar_sim_ros.scene.scenery.footprints import Rectangle

OPEN_ENDED = 60.0
"""Seconds that are planned for in a scenario with no duration."""
CLEARANCE = 0.3
"""Metres that a generated object stays from the scenario's own."""
LOW = 0.2
"""Metres. A still object that is no taller than this, such as a rug, is in nothing's way."""


def gives_way(item: SceneObject) -> bool:
    return isinstance(item, GeneratedObject) and item.gives_way


def takes_room(item: SceneObject) -> bool:
    """Return whether an object is the scenario's own, and the scenario says where it is."""
    return not (isinstance(item, GeneratedObject) or item.is_ground or item.frame or item.parent)


def is_hollow(item: SceneObject, model: Model) -> bool:
    """Return whether a still object's box is mostly empty, as for a town, a room or a tree."""
    if isinstance(item, GeneratedObject) and item.shape:
        return model.category == "scenery"
    from_file = item.mesh is not None and model.category in ("unknown", "scenery", "barrier")
    return from_file or model.category == "vegetation"


def in_the_way(
    objects: Iterable[SceneObject], own: Iterable[tuple[SceneObject, Model]], duration: float | None
) -> set[str]:
    """Return the names of those `objects` that give way, and would touch one of the `own`."""
    seconds, blocked = duration or OPEN_ENDED, set()
    bodies = [
        _Track(item, model.bounds, seconds)
        for item, model in own
        if item.scripted or not (is_hollow(item, model) or np.ptp(model.bounds[:, 2]) <= LOW)
    ]
    margin = np.outer((-1, 1), (CLEARANCE, CLEARANCE, 0))
    for item in objects if bodies else ():
        if isinstance(item, GeneratedObject) and item.gives_way:
            if item.shape:
                bounds = item.shape.bounds
            else:
                bounds = np.array([(-0.5, -0.5, 0), (0.5, 0.5, 1)]) * ASSETS[str(item.asset)].size
            if any(map(_Track(item, bounds + margin, seconds).meets, bodies)):
                blocked.add(item.name)
    return blocked


class _Box(NamedTuple):
    outline: Rectangle
    middle: float
    height: float


class _Track:
    """The upright box around an object, over time."""

    def __init__(self, item: SceneObject, bounds: Floats, seconds: float) -> None:
        self._item, self._middle, self._size = item, bounds.mean(axis=0), np.ptp(bounds, axis=0)
        self._radius, self._moves = float(np.linalg.norm(self._size)) / 2, item.scripted
        self._life = item.appear or 0, min(item.vanish or seconds, seconds)
        self._boxes: dict[float, _Box] = {}
        self._speed = item.waypoints.top_speed if item.waypoints else math.hypot(*item.velocity)
        if self._moves and not self._speed:
            # It spins, or its file moves it.
            times = np.linspace(0, seconds, 50)
            self._speed = max(math.hypot(*item.scripted_state(t).velocity) for t in times) + 1

    def _box(self, time: float) -> _Box:
        if (time := time * self._moves) not in self._boxes:
            state = self._item.scripted_state(time) if self._moves else self._item.start
            x, y, z = (state.position + state.rotation @ self._middle).tolist()
            axis = cmath.rect(1, math.atan2(state.rotation[1, 0], state.rotation[0, 0]))
            level = np.array([[axis.real, axis.imag, 0], [-axis.imag, axis.real, 0], [0, 0, 1]])
            length, width, height = (np.abs(level @ state.rotation) @ self._size).tolist()
            self._boxes[time] = _Box(Rectangle(complex(x, y), axis, length, width), z, height)
        return self._boxes[time]

    def meets(self, other: "_Track") -> bool:
        time, end = max(self._life[0], other._life[0]), min(self._life[1], other._life[1])
        # After its last waypoint, an object rests.
        moving = [track._item for track in (self, other) if track._moves]
        rest = max((item.span[-1] if item.span else end for item in moving), default=0)
        while time <= end:
            one, two = self._box(time), other._box(time)
            above = abs(one.middle - two.middle) - (one.height + two.height) / 2
            if above < 0 and one.outline.overlaps(two.outline):
                return True
            if time >= min(end, rest):
                break
            # They cannot meet before they have covered the distance between them.
            apart = abs(one.outline.centre - two.outline.centre) - self._radius - other._radius
            closing = 1.5 * (self._speed + other._speed)
            time = min(time + max(apart, above, 2 * CLEARANCE) / closing, end)
        return False
