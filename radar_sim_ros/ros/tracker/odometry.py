"""A radar's motion from its vehicle's odometry, and its mounting on /tf_static."""

from collections import deque

import numpy as np
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from scipy.spatial.transform import Rotation
from tf2_py import BufferCore, TransformException

from radar_sim_ros.base.throttle import Throttle
from radar_sim_ros.inputs.adapters import time_of
from radar_sim_ros.messages.factory import Message
from radar_sim_ros.messages.topics import TF_STATIC
from radar_sim_ros.ros import middleware
from radar_sim_ros.tracking.ego_motion import EgoMotion

MAX_AGE = 200_000_000
"""Nanoseconds between a cloud and the odometry that may stand for it."""
SPEED_STD, YAW_RATE_STD = 0.05, 0.005


class OdometryInput:
    def __init__(self, node: Node, topic: str, report: Throttle) -> None:
        self._topic, self._report, self._tf = topic, report, BufferCore()
        self._recent: deque[tuple[int, str, Message]] = deque(maxlen=middleware.INPUT_DEPTH)
        with middleware.reporting_topic_errors(topic):
            node.create_subscription(Odometry, topic, self._note, qos_profile_sensor_data)
        kind, qos = middleware.message_class(TF_STATIC.type), middleware.qos(TF_STATIC, 100)
        node.create_subscription(kind, TF_STATIC.name, self._note_mountings, qos)

    def _note(self, message: Message) -> None:
        stamp = time_of(message.header.stamp)
        if self._recent and stamp < self._recent[-1][0]:
            self._recent.clear()
        self._recent.append((stamp, message.child_frame_id, message.twist.twist))

    def _note_mountings(self, message: Message) -> None:
        for transform in message.transforms:
            self._tf.set_transform_static(transform, "")

    def motion(self, stamp: int, frame: str) -> EgoMotion | None:
        """The motion of a radar's frame, or None with a warning."""
        nearest = min(self._recent, key=lambda entry: abs(entry[0] - stamp), default=None)
        if nearest is None or abs(nearest[0] - stamp) > MAX_AGE:
            self._warn(f"{self._topic} has nothing within {MAX_AGE / 1e9:g} s of a cloud's stamp")
            return None
        _, body, twist = nearest
        try:
            mounting = self._tf.lookup_transform_core(body, frame, Time()).transform
        except TransformException:
            self._warn(f"{TF_STATIC.name} does not join '{body}' to '{frame}'")
            return None
        linear, angular, offset = (
            np.array([v.x, v.y, v.z]) for v in (twist.linear, twist.angular, mounting.translation)
        )
        if not np.isfinite([linear, angular]).all():
            self._warn(f"{self._topic} has a twist that is not finite")
            return None
        axes = Rotation.from_quat([getattr(mounting.rotation, name) for name in "xyzw"]).as_matrix()
        velocity, spin = (linear + np.cross(angular, offset)) @ axes, angular @ axes
        return EgoMotion(complex(*velocity[:2]), spin[2], SPEED_STD**2 * np.eye(2), YAW_RATE_STD**2)

    def _warn(self, cause: str) -> None:
        self._report(cause, f"{cause}, so the radar's motion is estimated from its points")
