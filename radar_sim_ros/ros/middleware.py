"""What the node and the player share: rclpy's messages, QoS, parameters and start-up."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.exceptions import NameValidationException, ParameterException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.qos_overriding_options import QoSOverridingOptions
from rclpy.signals import SignalHandlerOptions
from rosidl_runtime_py.utilities import get_message

from radar_sim_ros.errors import UserError
from radar_sim_ros.messages.factory import Factory, Message
from radar_sim_ros.messages.topics import Topic
from radar_sim_ros.ros.dds import CONFIG
from radar_sim_ros.scenario.scenario import Scenario, load_scenario

INPUT_DEPTH = 10_000
"""Messages that wait on each pose topic while the node is busy."""
OVERRIDES = QoSOverridingOptions.with_default_policies()


class MissingPackage(UserError):
    """A message package that only some users need is not installed."""


@cache
def message_class(kind: str) -> Any:
    try:
        return get_message(kind)
    except (ImportError, AttributeError, ValueError):
        raise MissingPackage(
            f"the message type {kind} is not installed; install the package "
            f"{kind.partition('/')[0]}, and source its workspace"
        ) from None


class WallTimer:
    """Tells a polling loop when a periodic task is due, by wall time."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._last = seconds, -math.inf

    def due(self) -> bool:
        now = time.monotonic()
        if now - self._last < self._seconds:
            return False
        self._last = now
        return True


class RosFactory(Factory):
    """Makes rclpy's messages, for types that differ between releases or that `rosbags` lacks."""

    def __call__(self, kind: str, /, **fields: Any) -> Message:
        return message_class(kind)(**fields)


def qos(topic: Topic, depth: int) -> QoSProfile:
    """Return a reliable QoS profile, which is transient local if the topic is latched."""
    durability = DurabilityPolicy.TRANSIENT_LOCAL if topic.latched else DurabilityPolicy.VOLATILE
    return QoSProfile(depth=depth, durability=durability)


def ros_name(topic: Topic) -> str:
    """Return the name to give ROS. Only topics under /radar take the node's namespace."""
    return topic.name[1:] if topic.name.startswith("/radar/") else topic.name


@contextmanager
def reporting_topic_errors(topic: str) -> Iterator[None]:
    """Raise a `UserError` if ROS refuses a topic's name or an override of its QoS."""
    try:
        yield
    except (NameValidationException, ParameterException, RuntimeError) as error:
        raise UserError(f"the topic '{topic}': {error}") from None


def publisher(node: Node, topic: Topic, depth: int) -> Any:
    name, profile = ros_name(topic), qos(topic, 1 if topic.latched else depth)
    with reporting_topic_errors(name):
        kind = message_class(topic.type)
        return node.create_publisher(kind, name, profile, qos_overriding_options=OVERRIDES)


def parameter(node: Node, name: str, default: Any, description: str) -> Any:
    """Declare a parameter that is read once, and give its value. An integer serves as a float."""
    descriptor = ParameterDescriptor(description=description, read_only=True, dynamic_typing=True)
    value, kind = node.declare_parameter(name, default, descriptor).value, type(default)
    if type(value) is not kind and (type(value), kind) != (int, float):
        raise UserError(f"{name}: expected a value of type {kind.__name__}, got {value!r}")
    return kind(value)


def scenario_parameter(node: Node) -> Scenario:
    path = parameter(node, "scenario", "", "The scenario file; the demo if empty.")
    return load_scenario(Path(path).expanduser() if path else CONFIG / "demo.yaml")


def run(name: str, body: Callable[[Node], None]) -> int:
    """Call `body` with a new node and return the exit status. The caller handles signals."""
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = Node(name)
    try:
        body(node)
    except UserError as error:
        node.get_logger().error(str(error))
        return 1
    finally:
        node.destroy_node()
        rclpy.shutdown()
    return 0
