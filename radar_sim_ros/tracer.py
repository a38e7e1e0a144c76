"""From a scenario's poses at one instant to a radar's paths, on a scene that is kept."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, count

import numpy as np

from radar_sim_ros.cores import alone
from radar_sim_ros.guests import GuestState
from radar_sim_ros.propagation.geometry.world import Snapshot, World
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.propagation.solver import Solver
from radar_sim_ros.scenario import Radar, Scenario
from radar_sim_ros.scene.model import Model
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.worlds import BodyObject

VEHICLES = frozenset({"car", "van", "truck", "bus", "motorcycle"})
SKIN = 0.02
"""A radar this many metres outside its vehicle's box is still in it."""


@dataclass(frozen=True, eq=False)
class Layout:
    """Where everything is in the world at one instant."""

    radar: State
    objects: list[State]
    hidden: frozenset[int]
    """The objects that it does not see: those that are absent, and those that it is built into,
    which would blind it."""
    driven: frozenset[int]
    """The objects whose poses come from outside the scenario's fixed placements."""


class Tracer:
    def __init__(
        self,
        scenario: Scenario,
        models: Sequence[Model],
        scenery: Sequence[tuple[Model, State]] = (),
    ) -> None:
        """`scenery` stands still, and is indexed after the scenario's objects."""
        self._scenario, self._models = scenario, [*models, *(model for model, _ in scenery)]
        self._carriers = [scenario.carrier(item.name) for item in scenario.objects]
        bodies = {
            i: item for i, item in enumerate(scenario.objects) if isinstance(item, BodyObject)
        }
        self._drivers = [*enumerate(self._carriers)]
        self._drivers += [(i, key) for i, item in bodies.items() for key in item.link_keys.values()]
        self._robots = {radar.name: _robots(scenario, radar, bodies) for radar in scenario.radars}
        at_rest = dict.fromkeys(scenario.anchors, State())
        self._rest = [scenario.locate(item.name, at_rest) for item in scenario.objects]
        self._rest += [place for _, place in scenery]
        self._guests: dict[str, tuple[int, Model]] = {}
        self.build_world: Callable[[Sequence[Model], Sequence[State], Collection[int]], World]
        self.build_world = World
        """May be replaced by something that keeps a scene from one scenario to the next."""
        self._world: World | None = None
        self._solvers: dict[str, Solver] = {}

    @alone()
    def admit(self, name: str, model: Model) -> int:
        """Take in an object that the scenario lacks, to be seen whenever poses include `name`.

        Its index in paths and layouts is returned. After a `drop` another may be given that index.
        """
        if name in self._guests or name in self._scenario.placements:
            raise ValueError(f"'{name}' is in the scene already")
        used = {index for index, _ in self._guests.values()}
        index = next(n for n in count(len(self._models)) if n not in used)
        self._guests[name] = index, model
        if self._world:
            known = len(self._world.materials)
            self._world.admit(index, model)
            if len(self._world.materials) > known:
                self._solvers = {}
        return index

    @alone()
    def drop(self, name: str) -> None:
        index, _ = self._guests.pop(name)
        if self._world:
            self._world.drop(index)

    def lay_out(self, radar: Radar, stamp: int, poses: Mapping[str, State]) -> Layout:
        """What is there is so as of the frame's `stamp`, so that labels and all traces agree."""
        scenario = self._scenario
        own, carrier = scenario.locate(radar.name, poses), scenario.carrier(radar.name)
        driven = frozenset(index for index, name in self._drivers if name in poses)
        length = max((index + 1 for index, _ in self._guests.values()), default=0)
        states = self._rest + [State()] * (length - len(self._rest))
        for index in driven:
            states[index] = scenario.locate(scenario.objects[index].name, poses)
        hosts = {
            index: model
            for index, model in enumerate(self._models[: len(self._carriers)])
            if model.category in VEHICLES
            or (self._carriers[index] == carrier and model.category != "scenery")
        }
        hidden = scenario.absent(stamp)
        carrying, possibly = self._robots[radar.name]
        hidden |= carrying
        hosts |= {index: self._models[index] for index in possibly}
        for name, (index, model) in self._guests.items():
            state = poses.get(name)
            if not state or (isinstance(state, GuestState) and radar.name in state.guest.carries):
                hidden.add(index)
                continue
            states[index] = state
            if model.category in VEHICLES:
                hosts[index] = model
        hidden.update(_holding(hosts, states, own))
        return Layout(own, states, frozenset(hidden), driven)

    @alone()
    def snapshot(
        self, radar: Radar, time: int, poses: Mapping[str, State], stamp: int | None = None
    ) -> Snapshot:
        """Pose the scene. It is built on first use, and again if a static object starts to move.

        `stamp` is that of the frame, if it is not the last on the radar's grid.
        """
        stamp = radar.stamp(radar.first_frame_from(time + 1) - 1) if stamp is None else stamp
        layout, scenario = self.lay_out(radar, stamp, poses), self._scenario
        listed = len(self._models)
        movable = {i for i in layout.driven | layout.hidden if i < listed}
        if self._world is None or not movable <= self._world.movable:
            movable.update(scenario.lifetimes, self._world.movable if self._world else ())
            self._world = self.build_world(self._models, layout.objects[:listed], movable)
            self._solvers = {}
            for index, model in self._guests.values():
                self._world.admit(index, model)
        if radar.name not in self._solvers:
            self._solvers[radar.name] = Solver(
                self._world, radar.sensor, radar.solver, scenario.materials, scenario.seed
            )
        solver = self._solvers[radar.name]
        return solver.snapshot(layout.objects, time / 1e9, layout.radar, layout.hidden)

    @alone()
    def solve(self, radar: Radar, snapshot: Snapshot) -> Paths:
        return self._solvers[radar.name].solve(snapshot)

    @alone()
    def trace(
        self, radar: Radar, time: int, poses: Mapping[str, State], stamp: int | None = None
    ) -> Paths:
        return self.solve(radar, self.snapshot(radar, time, poses, stamp))


def _robots(
    scenario: Scenario, radar: Radar, bodies: Mapping[int, BodyObject]
) -> tuple[set[int], set[int]]:
    """The robots that TF puts a radar on, wherever their joints take it, and those that it may be
    on: a frame that a URDF lacks is often added by a static transform."""
    frame = scenario.carrier(radar.name)
    if frame in scenario.placements and not radar.frame:
        return set(), set()
    robots = {i: item for i, item in bodies.items() if item.roams or item.link_keys or item.frame}
    owners = [i for i, item in robots.items() if item.owns(frame) and item.category != "scenery"]
    # Copies of a URDF have the same frames. They go to one that asks by name, or the first.
    owners.sort(key=lambda index: robots[index].frame is None)
    return set(owners[:1]), {i for i, item in robots.items() if item.body.urdf}


def _holding(models: Mapping[int, Model], states: Sequence[State], radar: State) -> list[int]:
    """Those of `models` whose boxes the radar is in."""
    if not models:
        return []
    arms = radar.position - np.array([states[index].position for index in models])
    inside = np.einsum("ni,nij->nj", arms, [states[index].rotation for index in models])
    low, high = np.array([model.bounds for model in models.values()]).swapaxes(0, 1)
    return list(compress(models, np.all((low - SKIN <= inside) & (inside <= high + SKIN), axis=1)))
