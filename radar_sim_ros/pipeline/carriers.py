"""Find the objects that carry a radar, and hide those that would block its whole view.

An object carries a radar if it is the radar's `parent`, directly or through others, or if it
follows a TF frame that is fixed to the radar's. An object that only moves with the radar is hidden
only if it encloses the radar. No other object is ever hidden.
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

BOX_MARGIN = 0.02
"""A radar up to this many metres outside an object's bounding box counts as inside it."""
WIDEST_VEHICLE = 4.0
"""Metres. An object both longer and wider than this has an interior that a radar may observe."""
BLOCKING_DISTANCE = 0.75
"""Metres. A radar is blocked if most of its central directions hit a surface this near."""
CENTRAL_DIRECTIONS = unit_vectors(*np.radians(list(product((-21, -7, 7, 21), (-9, 1, 9)))).T)
ALL_DIRECTIONS = unit_vectors(2.4 * np.arange(32), np.arcsin(np.linspace(-31, 31, 32) / 32))
ENCLOSED_SHARE = 0.75
"""An object encloses a radar if it covers this share of all directions. It may lack a floor."""


class Carriers:
    """The objects of a scenario that carry one radar."""

    def __init__(self, scenario: Scenario, radar: Radar, models: Sequence[Model]) -> None:
        self._scenario, self._radar, self._models = scenario, radar, models
        self._root = scenario.carrier(radar.name)
        self._roots = [scenario.carrier(item.name) for item in scenario.objects]
        self._related = cache(self._find_related)

    def hidden(self, poses: Mapping[str, State], states: Sequence[State], radar: State) -> set[int]:
        """Return the indices of the objects to hide from the radar. `states` has every object."""
        root = poses.get(self._root)
        mounts = root.mounts if isinstance(root, MountedState) else Mounts(frozenset([self._root]))
        robots, carrying, accompanying = self._related(mounts, root is not None)
        hidden = set(robots)
        for index in carrying | accompanying:
            model, inside = self._models[index], states[index].inverse() @ radar
            if model.category == "scenery" or not box_contains(model.bounds, inside.position):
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

    def _find_related(self, mounts: Mounts, moves: bool) -> tuple[set[int], set[int], set[int]]:
        """Return indices: the radar's robot, all its carriers, and the objects moving with it."""
        scenario, objects = self._scenario, self._scenario.objects
        chain: list[Placement] = [self._radar]
        while chain[-1].parent:
            chain.append(scenario.placements[chain[-1].parent])
        names, top = {item.name for item in chain}, chain[-1]
        fixed = (mounts.fixed | {top.frame}) if top.frame else frozenset[str]()
        carrying = {
            i for i, item in enumerate(objects) if item.name in names or item.frame in fixed
        }
        robots = self._robot_with(fixed - {scenario.world_frame})
        together = (mounts.fixed | mounts.above) if moves else frozenset()
        accompanying = {i for i, root in enumerate(self._roots) if root in together}
        accompanying |= self._robot_with(mounts.above) | self._scripted_with(top)
        # A robot's joints can move the radar out of the robot's bounding box at rest.
        return {i for i in robots if _is_narrow(self._models[i])}, carrying | robots, accompanying

    def _robot_with(self, frames: frozenset[str]) -> set[int]:
        """Return the index of the robot that owns any of these TF frames, if there is one.

        Copies of a URDF share frame names, so prefer a copy with a `frame` key, then the first.
        """
        owners = [
            (item.frame is None, index)
            for index, item in enumerate(self._scenario.objects)
            if isinstance(item, BodyObject)
            and (item.simulator_driven or item.link_keys or item.frame)
            and item.category != "scenery"
            and any(map(item.owns, frames))
        ]
        return {min(owners)[1]} if owners else set()

    def _scripted_with(self, top: Placement) -> set[int]:
        """Return the objects whose scripted motion keeps them fixed relative to `top`."""
        if not top.scripted:
            return set()
        start, end = top.span or (0.0, 1.0)
        times = np.linspace(start, end, 7).tolist()
        trajectory, placements = [top.scripted_state(t) for t in times], self._scenario.placements

        def moves_rigidly_with_top(item: Placement) -> bool:
            pairs = zip(map(item.scripted_state, times), trajectory, strict=True)
            offsets = ((own.inverse() @ other).position for own, other in pairs)
            first = next(offsets)
            return all(np.abs(offset - first).max() < BOX_MARGIN for offset in offsets)

        roots = (placements[root] for root in set(self._roots) if root in placements)
        rigid = {item.name for item in roots if item.scripted and moves_rigidly_with_top(item)}
        return {index for index, root in enumerate(self._roots) if root in rigid}


def box_contains(bounds: Floats, point: Floats) -> bool:
    return bool(np.all((bounds[0] - BOX_MARGIN <= point) & (point <= bounds[1] + BOX_MARGIN)))


def encloses(model: Model, radar: State) -> bool:
    """Return whether the model surrounds the radar, whose state is in the model's frame."""
    return (
        _blocked_share(model, _cache_key(radar.position), _cache_key(ALL_DIRECTIONS), np.inf)
        >= ENCLOSED_SHARE
    )


def _blocks(model: Model, radar: State) -> bool:
    return (
        _blocked_share(
            model,
            _cache_key(radar.position),
            _cache_key(CENTRAL_DIRECTIONS @ radar.rotation.T),
            BLOCKING_DISTANCE,
        )
        > 0.5
    )


def _is_narrow(model: Model) -> bool:
    return bool(np.ptp(model.bounds, axis=0)[:2].min() <= WIDEST_VEHICLE)


def _cache_key(values: Floats) -> tuple[float, ...]:
    """Round the values, so that an unchanged mounting is probed only once."""
    return tuple(values.round(4).ravel().tolist())


@lru_cache(maxsize=256)
def _blocked_share(
    model: Model, origin: tuple[float, ...], directions: tuple[float, ...], max_distance: float
) -> float:
    rays = np.reshape(directions, (-1, 3))
    return blocked_fraction(model, np.array(origin), rays, max_distance)
