"""Trace a radar's paths from a scenario's poses, reusing the ray-tracing scene between frames."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from zlib import crc32

from radar_sim_ros.pipeline.carriers import Carriers
from radar_sim_ros.propagation.covers import Covers
from radar_sim_ros.propagation.device.threads import jit_lock
from radar_sim_ros.propagation.geometry.world import Instant, Roles, Snapshot, World
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.propagation.solver import Solver
from radar_sim_ros.scenario.scenario import Radar, Scenario
from radar_sim_ros.scene.dynamic_objects import DynamicObjectState
from radar_sim_ros.scene.model import Model
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.worlds import BodyObject

WorldBuilder = Callable[[Sequence[Model], Sequence[State], Collection[int]], World]
"""Builds the ray-tracing scene from the models, their states and the indices of those that move."""


@dataclass(frozen=True, eq=False)
class WorldStates:
    """Where everything is in the world at one instant."""

    radar: State
    objects: list[State]
    hidden: frozenset[int]
    """The objects that are absent."""
    carriers: frozenset[int]
    """The objects that the radar is built into, and sees out of."""
    own: frozenset[int]
    """The `carriers`, and any other vehicle that the radar is mounted on."""
    driven: frozenset[int]
    """The objects that are posed by the request, rather than fixed by the scenario."""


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
        bodies = {
            i: item for i, item in enumerate(scenario.objects) if isinstance(item, BodyObject)
        }
        self._drivers = [
            (i, scenario.carrier(item.name)) for i, item in enumerate(scenario.objects)
        ]
        self._mounts = [(i, name) for i, name in self._drivers if name != scenario.objects[i].name]
        self._drivers += [(i, key) for i, item in bodies.items() for key in item.link_keys.values()]
        self._carriers = {
            radar.name: Carriers(scenario, radar, models) for radar in scenario.radars
        }
        at_rest = dict.fromkeys(scenario.required_frames, State())
        self._rest_states = [scenario.locate(item.name, at_rest) for item in scenario.objects]
        self._rest_states += [state for _, state in scenery]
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
        if self._world:
            known = len(self._world.materials)
            self._world.spawn(index, model)
            if len(self._world.materials) > known:
                self._solvers = {}
        return index

    @jit_lock()
    def despawn(self, name: str) -> None:
        index, _ = self._dynamic_objects.pop(name)
        if self._world:
            self._world.despawn(index)

    def world_states(self, radar: Radar, stamp: int, poses: Mapping[str, State]) -> WorldStates:
        """Return the world state of the radar and of every object.

        Which objects exist is decided at the frame's `stamp`, so that its labels and all of its
        traces contain the same ones.
        """
        scenario = self._scenario
        radar_state = scenario.locate(radar.name, poses)
        driven = frozenset(index for index, name in self._drivers if name in poses)
        length = max((index + 1 for index, _ in self._dynamic_objects.values()), default=0)
        states = self._rest_states + [State()] * (length - len(self._rest_states))
        for index in driven:
            states[index] = scenario.locate(scenario.objects[index].name, poses)
        hidden = set(scenario.absent(stamp))
        carriers = self._carriers[radar.name].built_into(poses, states, radar_state) - hidden
        for name, (index, _) in self._dynamic_objects.items():
            if not (state := poses.get(name)):
                hidden.add(index)
                continue
            states[index] = state
            if isinstance(state, DynamicObjectState) and radar.name in state.dynamic_object.carries:
                carriers.add(index)
        own = carriers | self._carriers[radar.name].vehicles(poses)
        sets = frozenset(hidden), frozenset(carriers), frozenset(own)
        return WorldStates(radar_state, states, *sets, driven)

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
        permanent = len(self._models)
        movable = {i for i in posed.driven | posed.hidden | posed.carriers if i < permanent}
        if self._world is None or not movable <= self._world.movable:
            movable.update(scenario.lifetimes, self._world.movable if self._world else ())
            self._world = self._build_world(self._models, posed.objects[:permanent], movable)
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
        mounts = {index: poses[name] for index, name in self._mounts if name in poses}
        roles = Roles(posed.hidden, posed.carriers, mounts)
        snapshot = solver.snapshot(posed.objects, time / 1e9, posed.radar, roles)
        instant = Instant(crc32(radar.name.encode()), stamp, time - epoch - stamp)
        return replace(snapshot, instant=instant)

    @jit_lock()
    def solve(self, radar: Radar, snapshot: Snapshot) -> Paths:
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
