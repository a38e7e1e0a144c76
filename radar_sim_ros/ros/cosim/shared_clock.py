"""The player's use of /clock, which must never have two publishers."""

import math
import time
from typing import Any

from rclpy.node import Node

from radar_sim_ros.messages.topics import CLOCK
from radar_sim_ros.ros import middleware

TRIAL_SECONDS = 0.5
"""The time allowed for players that start together to discover each other."""
CONFLICT_SECONDS = 2.0
"""Another publisher that stays this long is not a player that is about to withdraw."""


class SharedClock:
    """Publishes on /clock unless a simulator or another player does."""

    def __init__(self, node: Node, discovery_seconds: float) -> None:
        self._node = node
        self._publisher: Any = None
        self._begin_at = time.monotonic() + discovery_seconds
        self._alone_at = self._made_at = -math.inf
        self._graph_check = middleware.WallTimer(0.1)
        self.decided = False

    def publish(self, reading: bytes) -> None:
        if (self._publisher or not self.decided) and self._graph_check.due():
            self._look_for_others(time.monotonic())
        if self._publisher and self.decided:
            self._publisher.publish(reading)

    def _look_for_others(self, now: float) -> None:
        if now < self._begin_at:
            return
        node = self._node
        offers = node.get_publishers_info_by_topic(CLOCK.name)
        names = sorted((offer.node_namespace, offer.node_name) for offer in offers)
        if self._publisher is None and not names:
            self._publisher = middleware.publisher(node, CLOCK, middleware.INPUT_DEPTH)
            self._alone_at = self._made_at = now
        elif self._publisher and len(names) <= 1:
            self._alone_at = now
            self.decided = now > self._made_at + TRIAL_SECONDS
        elif now > self._alone_at + CONFLICT_SECONDS or (
            not self.decided and names[0] != (node.get_namespace(), node.get_name())
        ):
            self._stop_publishing()

    def _stop_publishing(self) -> None:
        if self._publisher:
            self._node.destroy_publisher(self._publisher)
        self._publisher, self.decided = None, True
        self._node.get_logger().warning(
            f"{self._node.resolve_topic_name(CLOCK.name)} has another publisher, so this player "
            "leaves it alone and its frames are stamped in a time of their own; to follow that "
            "clock, launch with player:=false"
        )
