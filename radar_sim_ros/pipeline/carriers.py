"""Find the objects that a radar is built into. It sees out of them, and they still reflect.

An object carries a radar if it is the radar's `parent`, directly or through others, or if it
follows a TF frame that is fixed to the radar's. A radar within a carrier's bounding box is built
into it, unless the radar watches its interior. An object that only moves with the radar counts as
a carrier if it encloses the radar. No other object is treated specially.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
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
from radar_sim_ros.scene.probing import BOX_MARGIN, blocked_fraction, line_intersections
from radar_sim_ros.scene.worlds import BodyObject

WIDEST_VEHICLE = 4.0
"""Metres. An object both longer and wider than this has an interior that a radar may observe."""
SKIN_DEPTH = 0.75
"""Metres. A radar with no more of an object than this in front of it is in that object's skin."""
FLUSH = 1e-3
FORWARD = float(np.cos(np.radians(15)))
"""A radar within this cosine of its vehicle's heading watches the road, wherever it is mounted."""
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

    def built_into(
        self, poses: Mapping[str, State], states: Sequence[State], radar: State
    ) -> set[int]:
        """Return the objects, by index, that the radar sees out of. `states` has every object."""
        robots, carrying, accompanying = self._related_by(poses)
        found = set(robots)
        for index in carrying | accompanying:
            model, inside = self._models[index], states[index].inverse() @ radar
            if model.category == "scenery" or not box_contains(model.bounds, inside.position):
                continue
            item, narrow = self._scenario.objects[index], _is_narrow(model)
            vehicle = model.category in ROAD_USERS or self._roots[index] in poses
            vehicle |= narrow and isinstance(item, BodyObject) and item.simulator_driven
            if not (vehicle or narrow):
                continue
            view = view_of(model, inside)
            if (index in carrying or (narrow and view.enclosed)) and view.sees_out(vehicle, narrow):
                found.add(index)
        return found

    def vehicles(self, poses: Mapping[str, State]) -> set[int]:
        """Return the road users, by index, that carry the radar, wherever it is mounted."""
        return {i for i in self._related_by(poses)[1] if self._models[i].category in ROAD_USERS}

    def _related_by(self, poses: Mapping[str, State]) -> tuple[set[int], set[int], set[int]]:
        root = poses.get(self._root)
        mounts = root.mounts if isinstance(root, MountedState) else Mounts(frozenset([self._root]))
        return self._related(mounts, root is not None)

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


@dataclass(frozen=True)
class View:
    """What a radar in an object's bounding box sees of it, in its central directions."""

    ahead: float
    """Metres to the last surface in front of the radar, or zero if there is none."""
    behind: float
    """Metres to the last surface behind the radar, or zero."""
    enclosed: bool
    in_cavity: bool
    """Whether the radar is enclosed, but faces the outer side of a surface across open air."""
    faces_forward: bool

    @property
    def watches_cabin(self) -> bool:
        return self.in_cavity and self.ahead > SKIN_DEPTH and not self.faces_forward

    def sees_out(self, vehicle: bool, narrow: bool) -> bool:
        """Return whether the radar looks out of the object, and does not watch its inside."""
        if vehicle:
            return not self.watches_cabin if narrow else 0 < self.ahead <= SKIN_DEPTH
        # A housing or a block is told from a room by a radar that is at a room's wall, facing in.
        farthest = SKIN_DEPTH + (0 if self.in_cavity else self.behind)
        return narrow and 0 < self.ahead <= farthest


def view_of(model: Model, radar: State) -> View:
    """Probe the model from the radar, whose state is in the model's frame."""
    # The values are rounded, so that an unchanged mounting is probed only once.
    return _probe(model, tuple(np.vstack([radar.position, radar.rotation]).round(4).flat))


@lru_cache(maxsize=256)
def _probe(model: Model, pose: tuple[float, ...]) -> View:
    position, rotation = np.array(pose[:3]), np.reshape(pose[3:], (3, 3))
    rows = []
    for direction in CENTRAL_DIRECTIONS @ rotation.T:
        distances, facing = line_intersections(model, position, direction)
        # A radar that is flush with a surface has that surface in front of it.
        distances += FLUSH
        in_front = distances > 0
        outer_side = in_front.any() and facing[in_front][distances[in_front].argmin()] < 0
        rows.append((distances.max(initial=0), -distances.min(initial=0), outer_side))
    # Most rays from a room's corner meet the near walls, so the distances are upper quartiles.
    ahead, behind, _ = np.quantile(rows, 0.75, axis=0).tolist()
    outer_side = bool(np.mean(rows, axis=0)[2] >= 0.5)
    enclosed = blocked_fraction(model, position, ALL_DIRECTIONS, np.inf) >= ENCLOSED_SHARE
    return View(ahead, behind, enclosed, enclosed and outer_side, bool(rotation[0, 0] > FORWARD))


def _is_narrow(model: Model) -> bool:
    return bool(np.ptp(model.bounds, axis=0)[:2].min() <= WIDEST_VEHICLE)
