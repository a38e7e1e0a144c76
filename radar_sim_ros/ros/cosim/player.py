"""A stand-in for a simulator: publishes the clock, and the poses that a scenario scripts."""

import math
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from radar_sim_ros.base.signals import Interrupts
from radar_sim_ros.base.throttle import Throttle
from radar_sim_ros.errors import UserError
from radar_sim_ros.inputs.adapters import time_of
from radar_sim_ros.messages.encode_scene import pose_messages
from radar_sim_ros.messages.factory import Message
from radar_sim_ros.messages.topics import CLOCK, OBJECTS, PLAYER_CLOCK, READY, RUN_UNTIL
from radar_sim_ros.messages.typestore import BagFactory, encode
from radar_sim_ros.poses.buffer import FOREVER
from radar_sim_ros.ros import middleware
from radar_sim_ros.ros.cosim.driving import DrivenObject
from radar_sim_ros.ros.cosim.pose_times import instants
from radar_sim_ros.ros.cosim.shared_clock import SharedClock
from radar_sim_ros.ros.node.parameters import DISCOVERY_SECONDS, asks_for_wall_time, runs_the_demo
from radar_sim_ros.scenario.scenario import Scenario
from radar_sim_ros.scene.motion import nanoseconds

HOLD_SECONDS = 0.1
"""Wall time between repeats of the clock's reading while it is paused."""


def main(interrupts: Interrupts) -> int:
    return middleware.run("player", partial(_play, interrupts))


def _play(interrupts: Interrupts, node: Node) -> None:
    scenario = middleware.scenario_parameter(node)
    rate = middleware.parameter(node, "rate", 1.0, "Simulated seconds to one of wall time.")
    if not 0 < rate < math.inf:
        raise UserError(f"rate: must be above zero, got {rate:g}")
    if asks_for_wall_time(node):
        if rate != 1:
            raise UserError("rate: wall time has one speed; leave out rate or use_sim_time:=false")
        return  # The radar node then follows the script itself.
    _refuse_followed_frames(scenario)
    driven = _driven_objects(node, scenario)
    make, shared = BagFactory(), SharedClock(node, DISCOVERY_SECONDS)
    repeats = runs_the_demo(node)
    period = nanoseconds(scenario.duration or 0) if repeats else FOREVER
    # The list comes first, so that the node knows of it by the time it hears the clock.
    senders = {
        t: middleware.publisher(node, t, middleware.INPUT_DEPTH) for t in (OBJECTS, PLAYER_CLOCK)
    }
    ready: list[object] = []
    limit = deque([math.inf], maxlen=1)
    for topic, note in (READY, ready.append), (RUN_UNTIL, lambda m: limit.append(time_of(m.clock))):
        kind, qos = middleware.message_class(topic.type), middleware.qos(topic, 1)
        node.create_subscription(kind, middleware.ros_name(topic), note, qos)
    executor = SingleThreadedExecutor()
    executor.add_node(node)

    def publish_clock(now: int) -> None:
        reading = bytes(encode(make(CLOCK.type, clock=make.time(now))))
        senders[PLAYER_CLOCK].publish(reading)
        shared.publish(reading)

    def publish(now: int) -> None:
        poses = scenario.scripted_poses(now % period) | {item.name: item.at(now) for item in driven}
        senders[OBJECTS].publish(bytes(encode(pose_messages(make, scenario, now, poses)[OBJECTS])))
        publish_clock(now)

    def hold_clock(until: Callable[[], object], repeat: Callable[[], None]) -> None:
        """Pause until a condition holds, repeating the reading because /clock is best effort."""
        again = middleware.WallTimer(HOLD_SECONDS)
        while not (until() or interrupts.stop):
            if again.due():
                repeat()
            executor.spin_once(HOLD_SECONDS)

    hold_clock(lambda: ready and shared.decided, partial(publish, 0))
    end, before, due = math.inf if repeats else _last_instant(scenario), 0, time.monotonic()
    for now in instants(scenario):
        due += (now - before) / 1e9 / rate
        executor.spin_once(0.0)
        while (left := due - time.monotonic()) > 0 and not interrupts.stop:
            executor.spin_once(min(left, HOLD_SECONDS))
        if before >= limit[0]:
            hold_clock(partial(lambda at: at < limit[0], before), partial(publish_clock, before))
            due = time.monotonic()
        if interrupts.stop:
            return
        publish(now)
        before = now
        if now >= end:
            break
    hold_clock(lambda: False, partial(publish_clock, before))


def _driven_objects(node: Node, scenario: Scenario) -> list[DrivenObject]:
    name = middleware.parameter(node, "drive", "", "The object that follows cmd_vel, if any.")
    if not name:
        return []
    driven, report = DrivenObject(scenario, name), Throttle(node.get_logger().warning)

    def obey(twist: Message) -> None:
        if not driven.command(twist):
            report(name, "leaving out commands on cmd_vel that are NaN or too fast")

    node.create_subscription(
        middleware.message_class("geometry_msgs/msg/Twist"), "cmd_vel", obey, 1
    )
    return [driven]


def _last_instant(scenario: Scenario) -> float:
    """The latest time at which one of the scenario's frames needs poses."""
    if scenario.duration is None:
        return math.inf
    return max(r.pose_times(scenario.frame_count(r) - 1)[-1] for r in scenario.radars)


def _refuse_followed_frames(scenario: Scenario) -> None:
    if followed := scenario.required_frames - scenario.scripted_poses(0).keys():
        frame = min(followed)
        raise UserError(
            f"{scenario.source}: the TF frame '{frame}' is followed, and the player only knows "
            "scripted motion; launch with player:=false beside the simulator that publishes it"
        )
