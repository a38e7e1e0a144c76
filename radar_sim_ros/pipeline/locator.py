"""Do what `Scenario.locate` does, for all objects at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.scenario.request import Poses
from radar_sim_ros.scenario.scenario import Scenario
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.states import States, composed, rows_of
from radar_sim_ros.scene.worlds import BodyObject

UNMOVED = rows_of([State()])


@dataclass(frozen=True, eq=False)
class Located:
    """Which objects follow which poses. It holds for as long as the same names have poses."""

    names: tuple[str, ...]
    indices: Ints
    sources: Ints
    """The objects that follow a pose, and that pose's place in `names`."""
    shifted: Ints
    offsets: Floats
    """Those of them that are not at the origin of that pose, and their rows relative to it."""
    articulated: Sequence[int]
    """The objects whose links have poses of their own."""
    driven: frozenset[int]
    """The scenario's objects that are among all these."""
    missing: frozenset[int]
    """The spawned objects that have no pose."""
    mounts: Mapping[int, str]
    """For an object that is fixed to something else, the name of that."""
    at_rest: Floats


class Locator:
    def __init__(self, scenario: Scenario, scenery: Sequence[State]) -> None:
        """`scenery` is indexed after the scenario's objects."""
        self._scenario, at_rest = scenario, dict.fromkeys(scenario.required_frames, State())
        states = [scenario.locate(item.name, at_rest) for item in scenario.objects]
        self._at_rest = rows_of([*states, *scenery])
        self._roots = [scenario.carrier(item.name) for item in scenario.objects]
        self._links = {
            index: item.link_keys.values()
            for index, item in enumerate(scenario.objects)
            if isinstance(item, BodyObject) and item.link_keys
        }
        self._offsets: dict[int, State] = {}
        self._spawned: dict[str, int] = {}
        self._known: Located | None = None

    def spawn(self, name: str, index: int) -> None:
        self._spawned[name], self._known = index, None

    def despawn(self, name: str) -> None:
        self._known = None
        del self._spawned[name]

    def __call__(self, poses: Poses) -> tuple[States, Located]:
        """Return every object's world state."""
        if not self._known or self._known.names != poses.names:
            self._known = self._plan(poses)
        plan = self._known
        rows = plan.at_rest.copy()
        rows[plan.indices] = poses.rows.take(plan.sources, axis=0)
        if len(plan.shifted):
            rows[plan.shifted] = composed(rows[plan.shifted], plan.offsets)
        objects = self._scenario.objects
        whole = {i: self._scenario.locate(objects[i].name, poses) for i in plan.articulated}
        return States(rows, whole), plan

    def _plan(self, poses: Poses) -> Located:
        objects = self._scenario.objects
        followed = {index: root for index, root in enumerate(self._roots) if root in poses}
        shifted = [i for i, root in followed.items() if objects[i].frame or objects[i].name != root]
        mounts = {i: followed[i] for i in shifted if objects[i].name != followed[i]}
        articulated = [i for i, keys in self._links.items() if any(key in poses for key in keys)]
        driven = frozenset(followed).union(articulated)
        followed |= {index: name for name, index in self._spawned.items() if name in poses}
        places = poses.places
        added = max(max(self._spawned.values(), default=-1) + 1 - len(self._at_rest), 0)
        return Located(
            names=poses.names,
            indices=np.array(list(followed), int),
            sources=np.array([places[name] for name in followed.values()], int),
            shifted=np.array(shifted, int),
            offsets=rows_of(list(map(self._offset, shifted))),
            articulated=articulated,
            driven=driven,
            missing=frozenset(self._spawned.values()).difference(followed),
            mounts=mounts,
            at_rest=np.vstack([self._at_rest, UNMOVED.repeat(added, axis=0)]),
        )

    def _offset(self, index: int) -> State:
        if index not in self._offsets:
            name, origin = self._scenario.objects[index].name, {self._roots[index]: State()}
            self._offsets[index] = self._scenario.locate(name, origin)
        return self._offsets[index]
