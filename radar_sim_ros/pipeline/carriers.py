"""What carries a radar, and which of that it must not see because it would be blinded.

An object carries a radar if it is the radar's `parent`, directly or through others, or if it
follows a TF frame that is fixed to the radar's. An object that merely moves with the radar counts
only if it encloses it. Nothing else is ever left out, wherever the radar is.
"""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from itertools import product

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.processing.angles import unit_vectors
from radar_sim_ros.scenario.request import MountedState, Mounts
from radar_sim_ros.scenario.scenario import Radar, Scenario
from radar_sim_ros.scene.model import ROAD_USERS, Model
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.placement import Placement
from radar_sim_ros.scene.probing import blocked_fraction
from radar_sim_ros.scene.worlds import BodyObject

SKIN = 0.02
"""A radar this many metres outside an object's box is still in it."""
WIDEST_VEHICLE = 4.0
"""Metres. What is both longer and wider than this has room inside for a radar to look at."""
BLOCKING = 0.75
"""Metres. A radar is blocked by a surface that is this near over most of the middle of its view."""
AHEAD = unit_vectors(*np.radians(list(product((-21, -7, 7, 21), (-9, 1, 9)))).T)
ALL_ROUND = unit_vectors(2.4 * np.arange(32), np.arcsin(np.linspace(-31, 31, 32) / 32))
ENCLOSING = 0.75
"""An object encloses a radar if it lies in this share of all directions. It may lack a floor."""


class Carriers:
    """Those of one radar, among a scenario's objects."""

    def __init__(self, scenario: Scenario, radar: Radar, models: Sequence[Model]) -> None:
        self._scenario, self._radar, self._models = scenario, radar, models
        self._root = scenario.carrier(radar.name)
        self._roots = [scenario.carrier(item.name) for item in scenario.objects]
        self._related = cache(self._relate)

    def hidden(self, poses: Mapping[str, State], states: Sequence[State], radar: State) -> set[int]:
        """The indices of the objects that the radar does not see. `states` are all objects'."""
        root = poses.get(self._root)
        mounts = root.mounts if isinstance(root, MountedState) else Mounts(frozenset([self._root]))
        robots, carrying, accompanying = self._related(mounts, root is not None)
        hidden = set(robots)
        for index in carrying | accompanying:
            model, inside = self._models[index], states[index].inverse() @ radar
            if model.category == "scenery" or not holds(model.bounds, inside.position):
                continue
            item, narrow = self._scenario.objects[index], _is_narrow(model)
            vehicle = model.category in ROAD_USERS or self._roots[index] in poses
            vehicle |= narrow and isinstance(item, BodyObject) and item.simulator_driven
            if index not in carrying:
                blinds = narrow and encloses(model, inside)
            else:
                blinds = (vehicle and narrow) or ((vehicle or narrow) and _blocks(model, inside))
            if blinds:
                hidden.add(index)
        return hidden

    def _relate(self, mounts: Mounts, moves: bool) -> tuple[set[int], set[int], set[int]]:
        """The robot that TF puts the radar on, all that carries it, and what moves with it."""
        scenario, objects = self._scenario, self._scenario.objects
        line: list[Placement] = [self._radar]
        while line[-1].parent:
            line.append(scenario.placements[line[-1].parent])
        names, top = {item.name for item in line}, line[-1]
        fixed = (mounts.fixed | {top.frame}) if top.frame else frozenset[str]()
        carrying = {
            i for i, item in enumerate(objects) if item.name in names or item.frame in fixed
        }
        robots = self._robot_with(fixed - {scenario.world_frame})
        together = (mounts.fixed | mounts.above) if moves else frozenset()
        accompanying = {i for i, root in enumerate(self._roots) if root in together}
        accompanying |= self._robot_with(mounts.above) | self._scripted_alike(top)
        # A robot's joints can take the radar out of the box that it has at rest.
        return {i for i in robots if _is_narrow(self._models[i])}, carrying | robots, accompanying

    def _robot_with(self, frames: frozenset[str]) -> set[int]:
        """Copies of a URDF have the same frames. They go to one that asks by name, or the first."""
        owners = [
            (item.frame is None, index)
            for index, item in enumerate(self._scenario.objects)
            if isinstance(item, BodyObject)
            and (item.simulator_driven or item.link_keys or item.frame)
            and item.category != "scenery"
            and any(map(item.owns, frames))
        ]
        return {min(owners)[1]} if owners else set()

    def _scripted_alike(self, top: Placement) -> set[int]:
        """The objects that the scenario gives the very motion that it gives `top`."""
        if not top.scripted:
            return set()
        start, end = top.span or (0.0, 1.0)
        times = np.linspace(start, end, 7).tolist()
        course, placements = [top.scripted_state(t) for t in times], self._scenario.placements

        def keeps_its_place(item: Placement) -> bool:
            pairs = zip(map(item.scripted_state, times), course, strict=True)
            places = ((own.inverse() @ other).position for own, other in pairs)
            first = next(places)
            return all(np.abs(place - first).max() < SKIN for place in places)

        roots = (placements[root] for root in set(self._roots) if root in placements)
        alike = {item.name for item in roots if item.scripted and keeps_its_place(item)}
        return {index for index, root in enumerate(self._roots) if root in alike}


def holds(bounds: Floats, point: Floats) -> bool:
    return bool(np.all((bounds[0] - SKIN <= point) & (point <= bounds[1] + SKIN)))


def encloses(model: Model, radar: State) -> bool:
    """`radar` is in the model's frame."""
    return _share(model, _key(radar.position), _key(ALL_ROUND), np.inf) >= ENCLOSING


def _blocks(model: Model, radar: State) -> bool:
    return _share(model, _key(radar.position), _key(AHEAD @ radar.rotation.T), BLOCKING) > 0.5


def _is_narrow(model: Model) -> bool:
    return bool(np.ptp(model.bounds, axis=0)[:2].min() <= WIDEST_VEHICLE)


def _key(values: Floats) -> tuple[float, ...]:
    """Rounded, so that a mounting that does not change is probed only once."""
    return tuple(values.round(4).ravel().tolist())


@lru_cache(maxsize=256)
def _share(
    model: Model, origin: tuple[float, ...], directions: tuple[float, ...], reach: float
) -> float:
    ways = np.reshape(directions, (-1, 3))
    return blocked_fraction(model, np.array(origin), ways, reach)
