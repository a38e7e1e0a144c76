"""One radar's subscriptions, tracker and publishers."""

from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from radar_sim_ros.base.arrays import Records
from radar_sim_ros.base.throttle import Throttle
from radar_sim_ros.clouds.bags import POINT_CLOUD, message_points
from radar_sim_ros.clouds.columns import Choice
from radar_sim_ros.errors import UserError
from radar_sim_ros.inputs.adapters import time_of
from radar_sim_ros.messages.encode_frame import cloud_fields
from radar_sim_ros.messages.encode_standard import SCAN
from radar_sim_ros.messages.factory import Message
from radar_sim_ros.messages.topics import Topic
from radar_sim_ros.messages.typestore import BagFactory, encode
from radar_sim_ros.ros import middleware
from radar_sim_ros.ros.tracker.odometry import OdometryInput
from radar_sim_ros.tracking.messages import TRACKS, TWIST, tracks_message, twist_message
from radar_sim_ros.tracking.obstacles import obstacles, view_rim
from radar_sim_ros.tracking.settings import ObstacleSettings, TrackerSettings
from radar_sim_ros.tracking.tracker import Tracker

DEPTH = 1000
CLOUDS = "obstacles", "obstacles/still", "view"


@dataclass(frozen=True)
class Options:
    topic: str
    columns: dict[str, Choice]
    autoware_classes: bool
    tracker: TrackerSettings
    obstacles: ObstacleSettings


class Channel:
    def __init__(
        self,
        node: Node,
        radar: str,
        options: Options,
        odometry: OdometryInput | None,
        report: Throttle,
    ) -> None:
        self._node, self._options, self._odometry, self._report = node, options, odometry, report
        self._tracker, self._source = Tracker(options.tracker), uuid4()
        self._rim, self._make = view_rim(options.obstacles), BagFactory()
        self._subscription: Any = None
        self._stamp: int | None = None
        self.received = 0
        self._publishers: dict[str, Any] = {}
        kinds = {"tracks": TRACKS, "ego_velocity": TWIST} | dict.fromkeys(CLOUDS, POINT_CLOUD)
        for leaf, kind in kinds.items():
            topic = Topic(f"/radar/{radar}/{leaf}", kind)
            try:
                self._publishers[leaf] = middleware.publisher(node, topic, DEPTH)
            except middleware.MissingPackage as error:
                report(leaf, f"no {leaf} are published: {error}")
        name = options.topic or f"radar/{radar}/points"
        with middleware.reporting_topic_errors(name):
            self._name, self.topic = name, node.resolve_topic_name(name)
        if options.tracker.max_velocity is None:
            info = Topic(f"/radar/{radar}/info", "radar_sim_ros/msg/RadarInfo", latched=True)
            kind, qos = middleware.message_class(info.type), middleware.qos(info, 1)
            node.create_subscription(kind, middleware.ros_name(info), self._note_info, qos)

    def connect(self) -> bool:
        """Subscribe once the topic has a publisher, which tells its type and its reliability."""
        if self._subscription:
            return True
        offers = self._node.get_publishers_info_by_topic(self.topic)
        if not offers:
            return False
        if (kind := offers[0].topic_type) not in (POINT_CLOUD, SCAN):
            raise UserError(
                f"{self.topic}: is a {kind}; give the topic of a {POINT_CLOUD} or {SCAN}"
            )
        qos = QoSProfile(depth=DEPTH)
        if any(offer.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT for offer in offers):
            qos.reliability = ReliabilityPolicy.BEST_EFFORT
        self._subscription = self._node.create_subscription(
            middleware.message_class(kind), self._name, self._on_cloud, qos
        )
        self._node.get_logger().info(f"tracking the points of {self.topic}")
        return True

    def wait_for_delivery(self) -> None:
        for publisher in self._publishers.values():
            publisher.wait_for_all_acked(Duration(seconds=0.3))

    def _note_info(self, info: Message) -> None:
        limit = {"max_velocity": info.max_velocity}
        self._tracker.settings = self._options.tracker.model_copy(update=limit)

    def _on_cloud(self, message: Message) -> None:
        self.received += 1
        try:
            points, layout = message_points(message, self.topic, self._options.columns)
        except UserError as error:
            self._report(self.topic, str(error).replace("--columns ", "columns:="))
            return
        if "no velocity" in layout:
            self._report(
                self.topic,
                f"{self.topic}: has no range rates, so nothing is tracked; name their field, as in "
                "columns:=velocity=speed",
            )
        stamp, frame = time_of(message.header.stamp), message.header.frame_id
        if stamp == self._stamp:
            self._report(
                "stamps",
                f"{self.topic}: repeats a stamp, which starts tracking again; stamp each cloud",
            )
        self._stamp = stamp
        ego = self._odometry.motion(stamp, frame) if self._odometry else None
        tracks, make = self._tracker.update(stamp, points, ego), self._make
        header = make.header(stamp, frame)
        if self._wanted("tracks"):
            classes, settings = self._options.autoware_classes, self._tracker.settings
            self._send(
                "tracks", tracks_message(make, header, tracks, settings, self._source, classes)
            )
        if tracks.ego.known and self._wanted("ego_velocity"):
            self._send("ego_velocity", twist_message(make, header, tracks.ego))
        if any(map(self._wanted, CLOUDS)):
            found = obstacles(points, tracks.still, self._options.obstacles)
            clouds: list[Records] = [found, found[found["still"] > 0], self._rim]
            for leaf, cloud in zip(CLOUDS, clouds, strict=True):
                self._send(leaf, make(POINT_CLOUD, header=header, **cloud_fields(make, cloud)))

    def _wanted(self, leaf: str) -> bool:
        return leaf in self._publishers and self._publishers[leaf].get_subscription_count() > 0

    def _send(self, leaf: str, message: Message) -> None:
        self._publishers[leaf].publish(bytes(encode(message)))
