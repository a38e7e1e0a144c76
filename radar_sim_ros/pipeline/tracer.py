"""Trace a radar's paths from a scenario's poses, reusing the ray-tracing scene between frames."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from zlib import crc32

from radar_sim_ros.pipeline.carriers import Carriers
from radar_sim_ros.pipeline.locator import Locator
from radar_sim_ros.propagation.covers import Covers
from radar_sim_ros.propagation.device.contention import contention
from radar_sim_ros.propagation.device.threads import jit_lock
from radar_sim_ros.propagation.geometry.world import Instant, Roles, Snapshot, World
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.propagation.solver import Solver
from radar_sim_ros.scenario.request import Poses
from radar_sim_ros.scenario.scenario import Radar, Scenario
from radar_sim_ros.scene.model import Model
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.states import States

WorldBuilder = Callable[[Sequence[Model], Sequence[State], Collection[int]], World]
"""Builds the ray-tracing scene from the models, their states and the indices of those that move."""


@dataclass(frozen=True, eq=False)
class WorldStates:
    """Where everything is in the world at one instant."""

    radar: State
    objects: States
    hidden: frozenset[int]
    """The objects that are absent."""
    carriers: frozenset[int]
    """The objects that the radar is built into, and sees out of."""
    own: frozenset[int]
    """The `carriers`, and any other vehicle that the radar is mounted on."""
    driven: frozenset[int]
    """The objects that are posed by the request, rather than fixed by the scenario."""
    mounts: Mapping[int, str]
    """For those of them that are fixed to something else, the name of its pose."""


class Tracer:
    def __init__(
        self,
        scenario: Scenario,
        models: Sequence[Model],
        scenery: Sequence[tuple[Model, State]] = (),
        build_world: WorldBuilder = World,
    ) -> None:
        """`scenery` is static, and is indexed after the scenario's objects."""
        self._scenario, self._models = scenario, [*models, *(model for model, _ in scenery)]
        self._locator = Locator(scenario, [state for _, state in scenery])
        self._carriers = {
            radar.name: Carriers(scenario, radar, models) for radar in scenario.radars
        }
        self._dynamic_objects: dict[str, tuple[int, Model]] = {}
        self._build_world = build_world
        self._world: World | None = None
        self._solvers: dict[str, Solver] = {}

    def __del__(self) -> None:
        """Free the device's arrays under the lock. During another thread's trace, it would hang."""
        with jit_lock():
            vars(self).clear()

    @jit_lock()
    def spawn(self, name: str, model: Model) -> int:
        """Add an object that is not in the scenario. It is visible whenever poses include `name`.

        Return its index in paths and world states. After `despawn`, another may get that index.
        """
        if name in self._dynamic_objects or name in self._scenario.placements:
            raise ValueError(f"'{name}' is in the scene already")
        used = {index for index, _ in self._dynamic_objects.values()}
        index = next(n for n in count(len(self._models)) if n not in used)
        self._dynamic_objects[name] = index, model
        self._locator.spawn(name, index)
        if self._world:
            known = len(self._world.materials)
            self._world.spawn(index, model)
            if len(self._world.materials) > known:
                self._solvers = {}
        return index

    @jit_lock()
    def despawn(self, name: str) -> None:
        index, _ = self._dynamic_objects.pop(name)
        self._locator.despawn(name)
        if self._world:
            self._world.despawn(index)

    def world_states(self, radar: Radar, stamp: int, poses: Mapping[str, State]) -> WorldStates:
        """Return the world state of the radar and of every object.

        Which objects exist is decided at the frame's `stamp`, so that its labels and all of its
        traces contain the same ones.
        """
        poses = Poses.of(poses)
        radar_state = self._scenario.locate(radar.name, poses)
        states, located = self._locator(poses)
        hidden = located.missing | self._scenario.absent(stamp)
        carriers = self._carriers[radar.name].built_into(poses, states, radar_state) - hidden
        for name, listed in poses.dynamic_objects.items():
            if radar.name in listed.carries and name in self._dynamic_objects:
                carriers.add(self._dynamic_objects[name][0])
        own = carriers | self._carriers[radar.name].vehicles(poses)
        sets = hidden, frozenset(carriers), frozenset(own), located.driven
        return WorldStates(radar_state, states, *sets, located.mounts)

    @jit_lock()
    def snapshot(
        self,
        radar: Radar,
        time: int,
        poses: Mapping[str, State],
        stamp: int | None = None,
        epoch: int = 0,
    ) -> Snapshot:
        """Pose the scene. It is built on first use, and again if a static object starts to move.

        `stamp` is the frame's; by default, the radar's last periodic stamp at or before `time`.
        It counts from `epoch`.
        """
        stamp = radar.stamp(radar.first_frame_from(time + 1) - 1) if stamp is None else stamp
        posed, scenario = self.world_states(radar, stamp, poses), self._scenario
        needed = posed.driven, posed.hidden, posed.carriers
        if self._world is None or not all(map(self._world.movable.issuperset, needed)):
            permanent = len(self._models)
            earlier = self._world.movable if self._world else ()
            movable = {i for i in set(earlier).union(scenario.lifetimes, *needed) if i < permanent}
            states = States(posed.objects.rows[:permanent])
            self._world = self._build_world(self._models, states, movable)
            self._solvers = {}
            for index, model in self._dynamic_objects.values():
                self._world.spawn(index, model)
        if radar.name not in self._solvers:
            covers = None
            if layers := radar.covers:
                covers = Covers(layers, radar.face_reflection_db, radar.sensor, scenario.materials)
            self._solvers[radar.name] = Solver(
                self._world,
                radar.sensor,
                radar.solver,
                scenario.materials,
                scenario.seed,
                scenario.weather,
                covers,
            )
        solver = self._solvers[radar.name]
        roles = Roles(posed.hidden, posed.carriers, posed.mounts, poses)
        snapshot = solver.snapshot(posed.objects, time / 1e9, posed.radar, roles)
        instant = Instant(crc32(radar.name.encode()), stamp, time - epoch - stamp)
        return replace(snapshot, instant=instant)

    @jit_lock()
    def solve(self, radar: Radar, snapshot: Snapshot) -> Paths:
        with contention.on_free_cores():
            return self._solvers[radar.name].solve(snapshot)

    @jit_lock()
    def trace(
        self,
        radar: Radar,
        time: int,
        poses: Mapping[str, State],
        stamp: int | None = None,
        epoch: int = 0,
    ) -> Paths:
        return self.solve(radar, self.snapshot(radar, time, poses, stamp, epoch))
