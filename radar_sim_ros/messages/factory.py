"""Builds messages through one interface, for both rclpy and `rosbags`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

from scipy.spatial.transform import Rotation

from radar_sim_ros.scene.motion import State

Message = Any


class Factory(ABC):
    """Makes one library's messages, and the standard ones that ours are built from."""

    @abstractmethod
    def __call__(self, kind: str, /, **fields: Any) -> Message:
        """Make a message of a type such as `std_msgs/msg/Header`. Every field must be given."""

    def time(self, stamp: int) -> Message:
        sec, nanosec = divmod(stamp, 10**9)
        return self("builtin_interfaces/msg/Time", sec=sec, nanosec=nanosec)

    def header(self, stamp: int, frame: str) -> Message:
        return self("std_msgs/msg/Header", stamp=self.time(stamp), frame_id=frame)

    def point(self, xyz: Iterable[float]) -> Message:
        x, y, z = map(float, xyz)
        return self("geometry_msgs/msg/Point", x=x, y=y, z=z)

    def vector(self, xyz: Iterable[float]) -> Message:
        x, y, z = map(float, xyz)
        return self("geometry_msgs/msg/Vector3", x=x, y=y, z=z)

    def pose(self, state: State) -> Message:
        return self.poses([state])[0]

    def poses(self, states: Iterable[State]) -> list[Message]:
        """Make Poses in one batch: SciPy takes as long for one rotation as for a hundred."""
        if not (states := list(states)):
            return []
        turns = Rotation.from_matrix([state.rotation for state in states]).as_quat().tolist()
        return [
            self(
                "geometry_msgs/msg/Pose",
                position=self.point(state.position.tolist()),
                orientation=self("geometry_msgs/msg/Quaternion", x=x, y=y, z=z, w=w),
            )
            for state, (x, y, z, w) in zip(states, turns, strict=True)
        ]

    def twist(self, state: State) -> Message:
        linear, angular = state.velocity.tolist(), state.angular_velocity.tolist()
        return self(
            "geometry_msgs/msg/Twist", linear=self.vector(linear), angular=self.vector(angular)
        )

    def marker(self, header: Message, **fields: Any) -> Message:
        """Make a Marker. Only the fields that it uses need be given."""
        return self("visualization_msgs/msg/Marker", header=header, **fields)

    def scene_object(
        self,
        name: str,
        state: State,
        pose: Message,
        class_name: str,
        size: Iterable[float],
        has_twist: bool = True,
    ) -> Message:
        """Make a SceneObject. `pose` is that of `state`, as from `poses`."""
        return self(
            "radar_sim_ros/msg/SceneObject",
            id=name,
            class_name=class_name,
            pose=pose,
            size=self.vector(size),
            twist=self.twist(state),
            has_twist=has_twist,
            travel=self.vector(state.travel.tolist()),
        )

    def transform(self, stamp: int, parent: str, child: str, state: State) -> Message:
        return self.transform_from_pose(self.header(stamp, parent), child, self.pose(state))

    def transform_from_pose(self, header: Message, child: str, pose: Message) -> Message:
        """Make the TransformStamped that puts `child` at a Pose."""
        shift = self.vector((pose.position.x, pose.position.y, pose.position.z))
        transform = self(
            "geometry_msgs/msg/Transform", translation=shift, rotation=pose.orientation
        )
        return self(
            "geometry_msgs/msg/TransformStamped",
            header=header,
            child_frame_id=child,
            transform=transform,
        )
