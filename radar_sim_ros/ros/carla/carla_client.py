"""The node that sends a CARLA world to the radar node, and ticks it as far as that allows."""

import math
import time
from dataclasses import asdict
from functools import partial
from importlib import import_module

import numpy as np
from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from radar_sim_ros.base.signals import Interrupts
from radar_sim_ros.errors import UserError
from radar_sim_ros.inputs.adapters import MARKERS, ODOMETRY, SCENE_OBJECTS, TEXT, time_of
from radar_sim_ros.messages.encode_standard import static_boxes_message
from radar_sim_ros.messages.factory import Message
from radar_sim_ros.messages.topics import CLOCK, READY, RUN_UNTIL, TF, Topic
from radar_sim_ros.messages.typestore import BagFactory, encode
from radar_sim_ros.ros import middleware
from radar_sim_ros.ros.carla.session import Options, Session, Tick, Town
from radar_sim_ros.ros.cosim.controls import NO_LIMIT
from radar_sim_ros.ros.dds import large_message_settings
from radar_sim_ros.scene.motion import State

WORLD, EGO = "map", "ego_vehicle"
MAP = Topic("/carla/map", TEXT, latched=True)
BOXES = Topic("/carla/markers/static", MARKERS, latched=True)
ACTORS = Topic("/carla/actors", SCENE_OBJECTS)
EGO_ODOMETRY = Topic(f"/carla/{EGO}/odometry", ODOMETRY)
HOLD_SECONDS = 0.1
"""Wall time between repeats of the latest tick while the world is held."""
POLL_SECONDS = 0.002
DELIVERY_SECONDS = 30
"""The longest wait for subscribers to receive a town."""


def main(interrupts: Interrupts) -> int:
    with large_message_settings():
        return middleware.run("carla_client", partial(_serve, interrupts))


def _serve(interrupts: Interrupts, node: Node) -> None:
    declare = partial(middleware.parameter, node, description="As in carla_client.launch.py.")
    options = Options(**{name: declare(name, value) for name, value in asdict(Options()).items()})
    for name in ("timeout", "step"):
        if not 0 < getattr(options, name) < math.inf:
            raise UserError(f"{name}: must be above zero, got {getattr(options, name):g}")
    for name, port in ("port", options.port), ("traffic_port", options.manager_port):
        if not 0 < port < 2**16:
            raise UserError(f"{name}: must be from 1 to 65535, got {port}")
    try:
        carla = import_module("carla")
    except ImportError as error:
        raise UserError(
            f"{error}; install the client of your server's version into this environment, as "
            "with `pip install carla==0.9.16`"
        ) from None
    node.get_logger().info(f"connecting to CARLA at {options.host}:{options.port}")
    with Session(carla, options, lambda text: node.get_logger().warning(text)) as session:
        CarlaClient(node, session, options).run(interrupts)


class CarlaClient:
    """Like the player, it waits for /radar/ready and pauses at the time on /radar/run_until."""

    def __init__(self, node: Node, session: Session, options: Options) -> None:
        self._node, self._session, self._options = node, session, options
        self._make = BagFactory()
        self._publishers = {
            topic: middleware.publisher(node, topic, middleware.INPUT_DEPTH)
            for topic in (MAP, BOXES, ACTORS, EGO_ODOMETRY, TF, CLOCK)
        }
        self._ready, self._limit = False, NO_LIMIT
        self._latest: Tick | None = None
        # With no subscriber on run_until, the radar node knows that the world cannot be held.
        for topic in (READY, RUN_UNTIL) if options.tick else ():
            kind, qos = middleware.message_class(topic.type), middleware.qos(topic, 1)
            node.create_subscription(kind, middleware.ros_name(topic), self._obey, qos)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)

    def run(self, interrupts: Interrupts) -> None:
        repeat, due = middleware.WallTimer(HOLD_SECONDS), 0.0
        while not interrupts.stop:
            self._executor.spin_once(0.0)
            if self._latest and self._is_held(self._latest) and not self._session.town_is_new:
                if repeat.due():  # /clock is read best effort, and subscribers may be new.
                    self._send_tick(self._latest)
                self._executor.spin_once(HOLD_SECONDS)
            elif (early := due - time.monotonic()) > 0:
                self._executor.spin_once(early)
            else:
                if self._options.tick and self._limit == NO_LIMIT:  # No faster than real time.
                    due = time.monotonic() + self._options.step
                self._advance()

    def _obey(self, message: Message) -> None:
        if hasattr(message, "clock"):
            self._limit = time_of(message.clock)
        else:
            self._ready = True

    def _is_held(self, tick: Tick) -> bool:
        return self._options.tick and (not self._ready or tick.time >= self._limit)

    def _advance(self) -> None:
        news = self._session.poll()
        if isinstance(news, Town):
            self._send_town(news)
            self._executor.spin_once(0.0)
            if self._latest and self._limit != NO_LIMIT:
                self._limit = 0  # It was a time of the old town's clock.
            self._latest = None
        elif news:
            self._send_tick(news)
            self._latest = news
        else:
            time.sleep(POLL_SECONDS)

    def _send_town(self, town: Town) -> None:
        """Deliver a town before its first poses, so that no frame has those in the old town."""
        self._send(MAP, self._make(TEXT, data=town.opendrive))
        self._send(BOXES, static_boxes_message(self._make, self._make.header(0, WORLD), town.boxes))
        for topic in (MAP, BOXES):
            self._publishers[topic].wait_for_all_acked(Duration(seconds=DELIVERY_SECONDS))
        self._node.get_logger().info(f"sent {town.name}: its roads and {len(town.boxes)} boxes")

    def _send_tick(self, tick: Tick) -> None:
        make, header = self._make, self._make.header(tick.time, WORLD)
        poses = make.poses(state for _, state in tick.actors.values())
        # A twist of zero counts as none, as an actor that is moved without physics reports that.
        objects = [
            make.scene_object(f"carla/actors/{n}", state, pose, body.asset, body.size, False)
            for (n, (body, state)), pose in zip(tick.actors.items(), poses, strict=True)
        ]
        self._send(ACTORS, make(SCENE_OBJECTS, header=header, objects=objects))
        if ego := tick.ego:
            self._send(EGO_ODOMETRY, self._odometry(header, ego))
            self._send(TF, make(TF.type, transforms=[make.transform(tick.time, WORLD, EGO, ego)]))
        # CARLA's own ROS 2 interface sends the same times, and two publishers would interleave.
        if self._node.count_publishers(self._publishers[CLOCK].topic_name) <= 1:
            self._send(CLOCK, make(CLOCK.type, clock=header.stamp))

    def _odometry(self, header: Message, ego: State) -> Message:
        make, exact = self._make, np.zeros(36)
        own = State(
            velocity=ego.velocity @ ego.rotation,
            angular_velocity=ego.angular_velocity @ ego.rotation,
        )
        pose = make("geometry_msgs/msg/PoseWithCovariance", pose=make.pose(ego), covariance=exact)
        twist = make(
            "geometry_msgs/msg/TwistWithCovariance", twist=make.twist(own), covariance=exact
        )
        return make(ODOMETRY, header=header, child_frame_id=EGO, pose=pose, twist=twist)

    def _send(self, topic: Topic, message: Message) -> None:
        self._publishers[topic].publish(bytes(encode(message)))
