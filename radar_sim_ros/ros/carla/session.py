"""A connection to a CARLA server, which ticks or follows its world from town to town."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from radar_sim_ros.errors import UserError
from radar_sim_ros.ros.carla.bodies import Body, body_of, state_of, town_boxes, with_spin
from radar_sim_ros.scene.motion import State, nanoseconds
from radar_sim_ros.scene.static_boxes import Box

MAX_OTHERS_TICKS = 50
"""A client that only spawns actors or applies settings ticks the world fewer times than this."""


@dataclass(frozen=True)
class Options:
    """The node's parameters."""

    host: str = "localhost"
    port: int = 2000
    timeout: float = 60.0
    town: str = ""
    tick: bool = True
    step: float = 0.05
    ego: str = "hero"
    spawn: bool = True
    vehicle: str = "vehicle.lincoln.mkz*"
    autopilot: bool = True
    traffic_port: int = 0

    @property
    def manager_port(self) -> int:
        """A traffic manager is ticked only by the process that opened its port. So when another
        client ticks the world, CARLA's usual port is left to that one."""
        return self.traffic_port or (8000 if self.tick else 8100)


class Town(NamedTuple):
    name: str
    opendrive: str
    boxes: list[Box]


class Tick(NamedTuple):
    time: int
    actors: dict[int, tuple[Body, State]]
    """By id, each with the state of its asset's origin."""
    ego: State | None
    """The state of the ego vehicle's own origin."""


class Session:
    """A context manager, which leaves the server as it found it."""

    def __init__(self, carla: Any, options: Options, warn: Callable[[str], object]) -> None:
        """`carla` is the client's module."""
        self._carla, self._options, self._warn = carla, options, warn
        self._client: Any = None
        self._world: Any = None
        self._traffic: Any = None
        self._spawned: Any = None
        self._found: tuple[bool, float | None] | None = None
        """The synchronous mode and the step that the server had."""
        self._callback: int | None = None
        self._snapshots: deque[Any] = deque()
        self._bodies: dict[int, Body | None] = {}
        self._egos: set[int] = set()
        self._states: dict[int, State] = {}
        self._last: Any = None
        """The timestamp of this town's latest tick."""
        self._lacks_ego, self._others_ticks = False, 0

    def __enter__(self) -> "Session":
        options = self._options
        with self._reporting():
            self._client = self._carla.Client(options.host, options.port)
            self._client.set_timeout(options.timeout)
            world = self._client.get_world()
            if options.tick:
                settings = world.get_settings()
                self._check(settings)
                self._found = settings.synchronous_mode, settings.fixed_delta_seconds
            if options.town and _short(world.get_map().name) != _short(options.town):
                towns = sorted({_short(name) for name in self._client.get_available_maps()})
                if _short(options.town) not in towns:
                    raise UserError(f"town: CARLA has no '{options.town}', only {', '.join(towns)}")
                self._client.load_world(options.town, False)  # The settings are kept.
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self._world is None:
            return
        if failure:  # The server may be gone, and each call would wait for it.
            self._client.set_timeout(min(self._options.timeout, 2.0))
        try:
            self._leave()
        except RuntimeError as error:
            self._warn(f"CARLA may be left in synchronous mode, with our vehicle: {error}")

    def poll(self) -> Town | Tick | None:
        """Return a town that is new, or else the next tick. If following, None until it comes."""
        with self._reporting():
            try:
                return self._enter_town() if self.town_is_new else self._next_tick()
            except RuntimeError:
                if self._world is None or not self.town_is_new:
                    raise
                return None  # Another client has loaded a town during the call.

    @property
    def town_is_new(self) -> bool:
        with self._reporting():
            return self._world is None or self._client.get_world().id != self._world.id

    def _check(self, settings: Any) -> None:
        longest = settings.max_substep_delta_time * settings.max_substeps
        if settings.substepping and self._options.step > longest + 1e-9:
            raise UserError(f"step: CARLA's physics allows at most {longest:g} s")
        if settings.synchronous_mode:
            self._warn(
                "CARLA is in synchronous mode already; if another client ticks it, pass tick:=false"
            )

    def _enter_town(self) -> Town:
        self._stop_following()
        world = self._world = self._client.get_world()
        self._spawned, self._bodies, self._egos = None, {}, set()
        self._states, self._last, self._lacks_ego = {}, None, False
        if self._options.tick:
            self._set_mode(world, True, self._options.step)
            self._traffic = self._client.get_trafficmanager(self._options.manager_port)
            self._traffic.set_synchronous_mode(True)
        else:
            self._snapshots = deque()
            self._callback = world.on_tick(self._snapshots.append)
        roads = world.get_map()
        objects = world.get_environment_objects(self._carla.CityObjectLabel.Any)
        return Town(_short(roads.name), roads.to_opendrive(), town_boxes(objects))

    def _next_tick(self) -> Tick | None:
        if self._options.tick:
            self._world.tick(self._options.timeout)
            snapshot = self._world.get_snapshot()
        elif self._snapshots:
            snapshot = self._snapshots.popleft()
        else:
            return None
        now, last = snapshot.timestamp, self._last
        # The client also passes on a snapshot that comes twice, or late.
        if snapshot.id != self._world.id or (last and now.elapsed_seconds <= last.elapsed_seconds):
            return None
        if last and self._options.tick:
            self._count_others_ticks(now.frame - last.frame - 1)
        tick, self._last = self._read(snapshot), now
        if tick.ego is None and not self._lacks_ego:
            if self._options.spawn:
                self._spawn_ego()
            else:
                self._warn(f"waiting for a vehicle whose role_name is '{self._options.ego}'")
        self._lacks_ego = tick.ego is None
        return tick

    def _count_others_ticks(self, count: int) -> None:
        if self._others_ticks < MAX_OTHERS_TICKS <= self._others_ticks + count:
            self._warn(
                "another client ticks CARLA or has ended its synchronous mode, so it cannot be "
                "held and its ticks are missed; stop that client, or pass tick:=false"
            )
        self._others_ticks += count

    def _read(self, snapshot: Any) -> Tick:
        present = {actor.id: actor for actor in snapshot}
        bodies = {number: body for number, body in self._bodies.items() if number in present}
        if new := [number for number in present if number not in bodies]:
            for actor in self._world.get_actors(new):
                bodies[actor.id] = body_of(actor)
                if bodies[actor.id] and actor.attributes.get("role_name") == self._options.ego:
                    self._egos.add(actor.id)
        self._bodies = bodies
        if self._spawned is not None and self._spawned.id in self._egos - present.keys():
            self._spawned = None  # Another client has destroyed it.
        self._egos &= present.keys()
        if self._spawned is not None and self._egos - {self._spawned.id}:
            # A user's script has spawned the ego since, and ours gives way to it.
            self._egos.discard(self._spawned.id)
            bodies[self._spawned.id] = None  # It may be in a few more snapshots.
            self._remove_spawned()
        actors, ego, before, self._states = {}, None, self._states, {}
        time = snapshot.timestamp.elapsed_seconds
        for number, body in sorted(bodies.items()):
            if body:
                state = self._states[number] = state_of(present[number])
                if number in before:
                    state = with_spin(state, before[number], time - self._last.elapsed_seconds)
                actors[number] = body, state @ body.origin
                if number == min(self._egos, default=None):
                    ego = state
        return Tick(nanoseconds(time), actors, ego)

    def _spawn_ego(self) -> None:
        options, world = self._options, self._world
        if not (blueprints := list(world.get_blueprint_library().filter(options.vehicle))):
            raise UserError(f"vehicle: CARLA has no blueprint that matches '{options.vehicle}'")
        blueprint = min(blueprints, key=lambda own: own.id)
        blueprint.set_attribute("role_name", options.ego)
        tries = (world.try_spawn_actor(blueprint, at) for at in world.get_map().get_spawn_points())
        self._spawned = next((actor for actor in tries if actor is not None), None)
        if self._spawned is None:
            raise UserError(
                f"the town has no free spawn point; spawn a vehicle whose role_name is "
                f"'{options.ego}' yourself, and pass spawn:=false"
            )
        if options.autopilot:
            self._spawned.set_autopilot(True, options.manager_port)

    def _remove_spawned(self) -> None:
        spawned, self._spawned = self._spawned, None
        if self._options.autopilot:  # The traffic manager must not drive a destroyed vehicle.
            spawned.set_autopilot(False, self._options.manager_port)
        spawned.destroy()

    def _leave(self) -> None:
        self._stop_following()
        world = self._client.get_world()
        try:
            if self._spawned is not None and world.id == self._world.id:
                self._remove_spawned()
        finally:
            if self._found:
                self._set_mode(world, *self._found)
                if self._traffic is not None:
                    self._traffic.set_synchronous_mode(self._found[0])

    def _stop_following(self) -> None:
        if self._callback is not None:
            with suppress(RuntimeError):  # The world of an earlier town may refuse any call.
                self._world.remove_on_tick(self._callback)
            self._callback = None

    @staticmethod
    def _set_mode(world: Any, synchronous: bool, step: float | None) -> None:
        settings = world.get_settings()
        settings.synchronous_mode, settings.fixed_delta_seconds = synchronous, step
        world.apply_settings(settings)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """The client raises RuntimeError for every failure."""
        try:
            yield
        except RuntimeError as error:
            where = f"{self._options.host}:{self._options.port}"
            raise UserError(f"CARLA at {where}: {error}") from None


def _short(town: str) -> str:
    return town.rpartition("/")[2]
