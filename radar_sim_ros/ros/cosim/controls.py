"""How each kind of simulator is paused, resumed and stepped."""

from contextlib import suppress
from typing import Any

from rclpy.node import Node
from rosidl_runtime_py.utilities import get_service

from radar_sim_ros.base.settings import unknown
from radar_sim_ros.errors import UserError
from radar_sim_ros.messages.topics import RUN_UNTIL, Topic
from radar_sim_ros.ros import middleware
from radar_sim_ros.ros.cosim.pacing import Control

NO_LIMIT = (2**31 - 1) * 10**9
"""The last second that a ROS time can hold."""


class RunUntil:
    """Controls our player, or any simulator that pauses at the time on /radar/run_until."""

    hint = f"launch with gazebo.launch.py or carla.launch.py, or have it obey {RUN_UNTIL.name}"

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
    POSE_PERIOD = 20_000_000
    """Nanoseconds stepped past a target, since poses come at their own rate and not each tick."""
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
        count = -((clock - target - self.POSE_PERIOD) // tick) if tick else 1
        self._send(pause=True, steps=count)
        return clock + count * (tick or 1)

    def _send(self, pause: bool, steps: int = 0) -> None:
        request = self._client.srv_type.Request()
        request.world_control.pause, request.world_control.multi_step = pause, steps
        # Ignore the reply: only /clock shows that the step is done.
        self._client.remove_pending_request(self._client.call_async(request))


CONTROLS: dict[str, Any] = {"other": RunUntil, "carla": Carla, "gazebo": Gazebo}


def control_for(node: Node, simulator: str) -> Control:
    if simulator not in CONTROLS:
        raise UserError(unknown("simulator", simulator, CONTROLS))
    return CONTROLS[simulator](node)
