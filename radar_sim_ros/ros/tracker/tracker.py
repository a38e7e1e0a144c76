"""radar_tracker: tracks, ego motion and obstacles from simulated or real clouds."""

import time
from functools import partial
from pathlib import Path
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from radar_sim_ros.base.settings import S, validate
from radar_sim_ros.base.signals import Interrupts
from radar_sim_ros.base.throttle import Throttle
from radar_sim_ros.clouds.columns import parse_columns
from radar_sim_ros.errors import UserError
from radar_sim_ros.ros import middleware
from radar_sim_ros.ros.tracker.channel import Channel, Options
from radar_sim_ros.ros.tracker.odometry import OdometryInput
from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.tracking.settings import ObstacleSettings, TrackerSettings

POLL_SECONDS, PATIENCE_SECONDS, FINISH_SECONDS = 0.1, 20.0, 2.0


def main(interrupts: Interrupts) -> int:
    return middleware.run("radar_tracker", partial(_track, interrupts))


def _track(interrupts: Interrupts, node: Node) -> None:
    parameter = partial(middleware.parameter, node)
    radar = parameter("radar", "", "Its topics are under radar/<this>; `front` if empty.")
    scenario = parameter("scenario", "", "Without `radar`, track each radar of this scenario.")
    options = Options(
        parameter("topic", "", "A PointCloud2 or RadarScan; radar/<radar>/points if empty."),
        parse_columns(parameter("columns", "", "The cloud's fields, as in velocity=-doppler.")),
        parameter("autoware_classes", True, "false gives radar_msgs' STATIC and DYNAMIC."),
        _settings(node, "tracking", TrackerSettings),
        _settings(node, "obstacles", ObstacleSettings),
    )
    names = [radar or "front"]
    if scenario and not radar:
        names = [item.name for item in load_scenario(Path(scenario).expanduser()).radars]
    if options.topic and len(names) > 1:
        raise UserError(f"topic: is of one radar; choose it from {', '.join(names)} with `radar`")
    report = Throttle(node.get_logger().warning)
    topic = parameter("odometry", "", "A nav_msgs/Odometry topic, in place of the estimate.")
    odometry = OdometryInput(node, topic, report) if topic else None
    channels = [Channel(node, name, options, odometry, report) for name in names]
    executor, start = SingleThreadedExecutor(), time.monotonic()
    executor.add_node(node)
    while not interrupts.stop:
        for channel in channels:
            if not channel.connect() and time.monotonic() > start + PATIENCE_SECONDS:
                report(channel.topic, f"nothing publishes {channel.topic}; set `radar` or `topic`")
        executor.spin_once(POLL_SECONDS)
    # A launch stops this node as soon as the radar has sent its last cloud.
    deadline = time.monotonic() + FINISH_SECONDS
    while time.monotonic() < deadline and not interrupts.abort:
        before = [channel.received for channel in channels]
        executor.spin_once(0.0)
        if before == [channel.received for channel in channels]:
            break
    for channel in channels:
        channel.wait_for_delivery()


def _settings(node: Node, block: str, model: type[S]) -> S:
    """Declare a parameter for each key. Those that were given are checked, misspelt ones too."""
    given: dict[str, Any] = {
        name.removeprefix(f"{block}."): parameter.value
        for name, parameter in node._parameter_overrides.items()
        if name.startswith(f"{block}.")
    }
    settings = validate(model, given, block, Path())
    for key, value in settings.model_dump(mode="json").items():
        descriptor = ParameterDescriptor(read_only=True, dynamic_typing=True)
        node.declare_parameter(f"{block}.{key}", value, descriptor)
    return settings
