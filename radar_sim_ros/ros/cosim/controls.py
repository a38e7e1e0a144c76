"""How each kind of simulator is paused, resumed and stepped."""

import time
from collections import deque
from contextlib import suppress
from typing import Any

from rclpy.node import Node
from rosidl_runtime_py.utilities import get_service

from radar_sim_ros.base.settings import unknown
from radar_sim_ros.errors import UserError
from radar_sim_ros.messages.topics import RUN_UNTIL, Topic
from radar_sim_ros.ros import middleware
from radar_sim_ros.ros.cosim.pacing import STEP_SECONDS, Control

NO_LIMIT = (2**31 - 1) * 10**9
"""The last second that a ROS time can hold."""
POSE_PERIOD = 20_000_000
"""Nanoseconds stepped past a target, since poses come at their own rate and not each tick."""


class RunUntil:
    """Controls our player, or any simulator that pauses at the time on /radar/run_until."""

    hint = (
        "use its own launch file, or simulator:=simulation_interfaces, or have it obey "
        f"{RUN_UNTIL.name}"
    )

    def __init__(self, node: Node) -> None:
        self._publisher = middleware.publisher(node, RUN_UNTIL, 1)

    @property
    def connected(self) -> bool:
        return bool(self._publisher.get_subscription_count())

    def pause(self, clock: int) -> None:
        make = middleware.RosFactory()
        self._publisher.publish(make(RUN_UNTIL.type, clock=make.time(clock)))

    def resume(self) -> None:
        self.pause(NO_LIMIT)

    def step(self, clock: int, target: int, tick: int | None) -> int:
        self.pause(target)
        return target


class Carla:
    """Controls carla_ros_bridge. It keeps only the latest command, so steps are sent singly."""

    TOPIC = Topic("/carla/control", "carla_msgs/msg/CarlaControl")
    hint = (
        f"carla_ros_bridge obeys {TOPIC.name} only with synchronous_mode:=True and "
        "passive:=False, and carla_msgs must be installed"
    )

    def __init__(self, node: Node) -> None:
        self._publisher: Any = None
        with suppress(middleware.MissingPackage):
            self._publisher = middleware.publisher(node, self.TOPIC, 10)

    @property
    def connected(self) -> bool:
        return bool(self._publisher and self._publisher.get_subscription_count())

    def pause(self, clock: int) -> None:
        self._send("PAUSE")

    def resume(self) -> None:
        self._send("PLAY")

    def step(self, clock: int, target: int, tick: int | None) -> int:
        self._send("STEP_ONCE")
        return clock + 1

    def _send(self, command: str) -> None:
        kind = self._publisher.msg_type
        self._publisher.publish(kind(command=getattr(kind, command)))


class Gazebo:
    """Controls Gazebo through its world's control service, which replies before it has stepped."""

    TYPE = "ros_gz_interfaces/srv/ControlWorld"
    hint = f"bridge /world/<name>/control@{TYPE} with ros_gz_bridge, for the world that is running"

    def __init__(self, node: Node) -> None:
        self._node = node
        self._client: Any = None
        self._search = middleware.WallTimer(0.5)

    @property
    def connected(self) -> bool:
        if self._client is None and self._search.due():
            services = self._node.get_service_names_and_types()
            if names := [name for name, kinds in services if self.TYPE in kinds]:
                with suppress(ImportError):
                    self._client = self._node.create_client(get_service(self.TYPE), min(names))
        return bool(self._client and self._client.service_is_ready())

    def pause(self, clock: int) -> None:
        self._send(pause=True)

    def resume(self) -> None:
        self._send(pause=False)

    def step(self, clock: int, target: int, tick: int | None) -> int:
        count = _steps_to(target, clock, tick)
        self._send(pause=True, steps=count)
        return clock + count * (tick or 1)

    def _send(self, pause: bool, steps: int = 0) -> None:
        request = self._client.srv_type.Request()
        request.world_control.pause, request.world_control.multi_step = pause, steps
        # Ignore the reply: only /clock shows that the step is done.
        self._client.remove_pending_request(self._client.call_async(request))


class SimulationInterfaces:
    """Controls any simulator with the standard services, whatever their names.

    Requests go one at a time, because Isaac Sim serves them in parallel and steps only if paused.
    """

    STEP, SET, GET = "StepSimulation", "SetSimulationState", "GetSimulationState"
    STOPPED, PLAYING, PAUSED = 0, 1, 2
    SUCCESS = (1, 101)
    """RESULT_OK, and SetSimulationState's ALREADY_IN_TARGET_STATE."""
    MIN_STEPS = 2
    """Isaac Sim does not support a single step."""
    REPLY_SECONDS = 30.0
    """Wall time after which a reply is taken as lost."""

    def __init__(self, node: Node) -> None:
        self._node = node
        try:
            self._types = {
                kind: get_service(f"simulation_interfaces/srv/{kind}")
                for kind in (self.STEP, self.SET, self.GET)
            }
        except ImportError:
            raise UserError(
                "simulator: the package simulation_interfaces is not installed; install it, and "
                "source its workspace"
            ) from None
        self._clients: dict[str, Any] = {}
        self._search = middleware.WallTimer(0.5)
        self._waiting: deque[tuple[str, Any]] = deque()
        self._sent: tuple[str, Any, float] | None = None
        """The kind, future and wall time of the request that awaits its reply."""
        self._refusal = ""

    @property
    def hint(self) -> str:
        return self._refusal or (
            f"it must offer {self.SET} and {self.STEP} of simulation_interfaces: enable "
            "isaacsim.ros2.sim_control in Isaac Sim, or start Gazebo as ros_gz_sim's gzserver"
        )

    @property
    def connected(self) -> bool:
        """The pacer asks before each update, so replies are also read here."""
        if len(self._clients) < len(self._types) and self._search.due():
            self._find_services()
        self._advance()
        return self._offers(self.SET) and self._offers(self.STEP)

    def pause(self, clock: int) -> None:
        self._waiting.clear()
        self._set(self.PAUSED)
        self._advance()

    def resume(self) -> None:
        """Wait for the reply, since this may be the node's last act."""
        self._waiting.clear()
        self._set(self.PLAYING)
        deadline = time.monotonic() + STEP_SECONDS
        while (self._waiting or self._sent) and time.monotonic() < deadline:
            self._advance(0.01)

    def step(self, clock: int, target: int, tick: int | None) -> int:
        count = max(_steps_to(target, clock, tick), self.MIN_STEPS)
        if all(kind != self.STEP for kind, _ in self._waiting):
            self._waiting.append((self.STEP, self._types[self.STEP].Request(steps=count)))
        self._advance()
        # Isaac Sim counts the updates of its application, of which the first may take no time.
        return clock + (count - 1) * (tick or 1)

    def _find_services(self) -> None:
        for name, offered in sorted(self._node.get_service_names_and_types()):
            for kind in self._types.keys() - self._clients.keys():
                if f"simulation_interfaces/srv/{kind}" in offered:
                    self._clients[kind] = self._node.create_client(self._types[kind], name)

    def _offers(self, kind: str) -> bool:
        return kind in self._clients and self._clients[kind].service_is_ready()

    def _set(self, state: int) -> None:
        request = self._types[self.SET].Request()
        request.state.state = state
        self._waiting.append((self.SET, request))

    def _advance(self, seconds: float = 0.0) -> None:
        """Wait so long for a reply, and send the next request once it has come."""
        if self._sent:
            kind, future, sent_at = self._sent
            self._node.executor.spin_once(seconds)
            if future.done():
                self._read(kind, future.result())
            elif self._offers(kind) and time.monotonic() < sent_at + self.REPLY_SECONDS:
                return
            else:
                self._clients[kind].remove_pending_request(future)
            self._sent = None
        if self._waiting:
            kind, request = self._waiting.popleft()
            if self._offers(kind):
                self._sent = kind, self._clients[kind].call_async(request), time.monotonic()

    def _read(self, kind: str, reply: Any) -> None:
        result = reply.result
        if result.result not in self.SUCCESS:
            cause = f"{result.error_message or 'no reason given'} (result {result.result})"
            self._refusal = f"{self._clients[kind].srv_name} answers: {cause}"
            if kind == self.STEP and not self._waiting:
                self._waiting.append((self.GET, self._types[self.GET].Request()))
        elif kind == self.STEP:
            self._refusal = ""
        elif kind == self.GET and not self._waiting:
            # It was resumed by hand, or is stopped and cannot be paused before it has played.
            if reply.state.state == self.STOPPED:
                self._set(self.PLAYING)
            if reply.state.state in (self.STOPPED, self.PLAYING):
                self._set(self.PAUSED)


def _steps_to(target: int, clock: int, tick: int | None) -> int:
    return -((clock - target - POSE_PERIOD) // tick) if tick else 1


CONTROLS: dict[str, Any] = {
    "other": RunUntil,
    "carla": Carla,
    "gazebo": Gazebo,
    "simulation_interfaces": SimulationInterfaces,
}


def control_for(node: Node, simulator: str) -> Control:
    if simulator not in CONTROLS:
        raise UserError(unknown("simulator", simulator, CONTROLS))
    return CONTROLS[simulator](node)
