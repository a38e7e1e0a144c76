"""The node's subscriptions: read in batches, in the order sent, with QoS to suit the publishers."""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import replace
from operator import itemgetter
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from radar_sim_ros.base.throttle import Throttle
from radar_sim_ros.messages.topics import CLOCK, Topic
from radar_sim_ros.ros import middleware

GRAPH_CHECK_SECONDS = 0.25

Reader = Callable[[Topic, bytes], None]
"""Takes a topic, with its type filled in, and a message in CDR."""


class _Polled(ReentrantCallbackGroup):
    """Hides subscriptions from the executor, which takes twenty times as long as polling does."""

    def can_execute(self, entity: object) -> bool:
        return False


class Subscriptions:
    def __init__(self, node: Node, report: Throttle) -> None:
        self._node, self._report = node, report
        self._readers: list[_TopicReader] = []
        self._graph_check = middleware.WallTimer(GRAPH_CHECK_SECONDS)

    def add(self, topic: Topic, read: Reader) -> None:
        """Subscribe to `topic`. If it has no type, use that of its publishers."""
        self._readers.append(_TopicReader(self._node, topic, read))
        # With the clock taken first, no batch has a reading without the poses sent before it.
        self._readers.sort(key=lambda reader: reader.topic.type != CLOCK.type)

    def read(self) -> None:
        """Pass every message that has arrived to its reader, in the order sent."""
        batches = [list(reader.take()) for reader in self._readers]
        for _, reader, data in heapq.merge(*filter(None, batches), key=itemgetter(0)):
            reader.read(reader.topic, data)
        if self._graph_check.due():
            for reader in self._readers:
                reader.match_publishers(self._report)

    def close(self) -> None:
        for reader in self._readers:
            for subscription in reader.subscriptions:
                self._node.destroy_subscription(subscription)
        self._readers = []


class _TopicReader:
    def __init__(self, node: Node, topic: Topic, read: Reader) -> None:
        self._node, self.topic, self.read = node, topic, read
        self.name = middleware.ros_name(topic)
        self.subscriptions: list[Any] = []
        with middleware.reporting_topic_errors(self.name):
            node.resolve_topic_name(self.name)
        if topic.type:
            # Many clocks are best effort, and a lost reading is made up for by the next.
            self._subscribe(best_effort=topic.type == CLOCK.type)

    def take(self) -> Iterator[tuple[int, "_TopicReader", bytes]]:
        for subscription in self.subscriptions:
            with subscription.handle:
                for _ in range(middleware.INPUT_DEPTH):
                    taken = subscription.handle.take_message(subscription.msg_type, True)
                    if taken is None:
                        break
                    yield taken[1]["source_timestamp"], self, taken[0]

    def match_publishers(self, report: Throttle) -> None:
        """Lower the QoS to what the publishers offer, or DDS would not connect them."""
        offers = self._node.get_publishers_info_by_topic(self.name)
        if not offers:
            return
        lossy = any(o.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT for o in offers)
        latched = all(o.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for o in offers)
        if not self.subscriptions:
            self.topic = replace(self.topic, type=offers[0].topic_type, latched=latched)
            self._subscribe(best_effort=lossy)
            return
        for kind in {offer.topic_type for offer in offers} - {self.topic.type}:
            name = self.topic.name
            report(name, f"{name} is read as {self.topic.type}, but published as {kind}")
        asked = self.subscriptions[-1].qos_profile
        too_reliable = lossy and asked.reliability == ReliabilityPolicy.RELIABLE
        if not (too_reliable or (asked.durability != DurabilityPolicy.VOLATILE and not latched)):
            return
        # Keep a latched subscription too: receiving its messages twice is harmless.
        if asked.durability == DurabilityPolicy.VOLATILE:
            self._node.destroy_subscription(self.subscriptions.pop())
        profile = QoSProfile(depth=asked.depth or middleware.INPUT_DEPTH)
        if lossy:
            profile.reliability = ReliabilityPolicy.BEST_EFFORT
            name = self._node.resolve_topic_name(self.name)
            self._node.get_logger().info(f"{name} has a best-effort publisher; reading it so")
        self._create(profile)

    def _subscribe(self, best_effort: bool) -> None:
        profile = middleware.qos(self.topic, middleware.INPUT_DEPTH)
        if best_effort:
            profile.reliability = ReliabilityPolicy.BEST_EFFORT
        self._create(profile, qos_overriding_options=middleware.OVERRIDES)

    def _create(self, profile: QoSProfile, **options: Any) -> None:
        with middleware.reporting_topic_errors(self.name):
            self.subscriptions.append(
                self._node.create_subscription(
                    middleware.message_class(self.topic.type),
                    self.name,
                    lambda _: None,
                    profile,
                    callback_group=_Polled(),
                    raw=True,
                    **options,
                )
            )
