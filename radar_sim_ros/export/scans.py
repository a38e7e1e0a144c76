"""A frame's points and upright boxes, at the one instant that the points were measured."""

import math
from dataclasses import dataclass

import numpy as np

from radar_sim_ros.base.arrays import Floats, Records
from radar_sim_ros.errors import UserError
from radar_sim_ros.frame import Frame, Origin
from radar_sim_ros.processing.cloud import aliased
from radar_sim_ros.recording.source import RecordedRadar
from radar_sim_ros.scene.motion import State, nanoseconds

BACKGROUND = ("scenery", "vegetation")
"""The classes that get no box."""
MIN_SIZE = 0.01
"""Metres. The evaluations divide by a box's volume, and a point target has none."""
MAX_TILT_DEG = 89.0
"""A label's heading is measured in the radar's xy plane. If that is vertical, the yaw is lost."""


@dataclass(frozen=True, eq=False)
class Box:
    """An object in the world frame."""

    id: int
    name: str
    category: str
    center: Floats
    size: Floats
    """Length, width and height."""
    yaw: float
    velocity: Floats
    point_count: int
    seen: bool
    """Whether it has a point, or an echo above the noise."""
    occlusion: float
    occlusion_level: int


@dataclass(frozen=True, eq=False)
class Scan:
    frame: Frame
    time: int
    """The middle of the frame, in nanoseconds."""
    pose: State
    positions: Floats
    """(points, 3) in the radar's frame."""
    directions: Floats
    """(points, 3) unit vectors."""
    rcs: Floats
    range_rate: Floats
    compensated_range_rate: Floats
    boxes: list[Box]


def scan_of(frame: Frame, radar: RecordedRadar) -> Scan:
    """Advance the pose and the labels, which hold for the first sample, to the frame's middle."""
    points, delay = frame.points, radar.sensor.frame_duration / 2
    assert points is not None
    pose = frame.pose.advanced(delay)
    positions = np.column_stack([points[axis] for axis in "xyz"]).astype(float)
    directions = positions / np.linalg.norm(positions, axis=1, keepdims=True).clip(1e-9)
    # Recordings up to 0.3.0 store no compensated velocity.
    own_speed = directions @ (pose.velocity @ pose.rotation)
    derived = aliased(points["velocity"] + own_speed, radar.sensor.max_velocity)
    stored = points["compensated_velocity"]
    return Scan(
        frame=frame,
        time=frame.stamp + nanoseconds(delay),
        pose=pose,
        positions=positions,
        directions=directions,
        rcs=points["rcs"],
        range_rate=points["velocity"],
        compensated_range_rate=np.where(np.isnan(stored), derived, stored),
        boxes=_boxes(frame, points, radar, delay),
    )


def _boxes(frame: Frame, points: Records, radar: RecordedRadar, delay: float) -> list[Box]:
    labels, pose = frame.labels, frame.pose
    assert labels is not None
    up = pose.rotation[2]
    if abs(up[2]) < math.cos(math.radians(MAX_TILT_DEG)):
        raise UserError(
            f"in frame {frame.index}, the z axis of '{radar.name}' is horizontal, so its labels do "
            "not give the objects' yaw; choose another radar with --radar, or use --format coco"
        )
    # An object's x axis is the horizontal direction that has its heading in the radar's frame.
    cosine, sine = np.cos(labels["heading"], dtype=float), np.sin(labels["heading"], dtype=float)
    forward = np.column_stack([cosine, sine, -(up[0] * cosine + up[1] * sine) / up[2]])
    forward = forward @ pose.rotation.T
    yaws = np.arctan2(forward[:, 1], forward[:, 0])
    velocities = labels["velocity"] @ pose.rotation.T + pose.velocity
    centers = pose.to_parent(labels["center"]) + velocities * delay
    owners = points["object_id"][points["origin"] != Origin.MULTIPATH]
    boxes = []
    for label, center, yaw, velocity in zip(labels, centers, yaws, velocities, strict=True):
        number, count = int(label["id"]), int(label["point_count"])
        if (category := radar.classes[label["class_id"]]) in BACKGROUND:
            continue
        if count < 0:
            count = int(np.count_nonzero(owners == number))
        boxes.append(
            Box(
                id=number,
                name=frame.names.get(number, ""),
                category=category,
                center=center,
                size=np.maximum(label["size"], MIN_SIZE, dtype=float),
                yaw=float(yaw),
                velocity=velocity,
                point_count=count,
                seen=bool(label["visible"] or count),
                occlusion=float(label["occlusion"]),
                occlusion_level=int(label["occlusion_level"]),
            )
        )
    return boxes


def yaw_rotation(yaw: float) -> Floats:
    cosine, sine = math.cos(yaw), math.sin(yaw)
    return np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])


def yaw_of(pose: State) -> float:
    return math.atan2(pose.rotation[1, 0], pose.rotation[0, 0])


def levelled(pose: State) -> State:
    """Return the frame at the same place and yaw whose z axis points up."""
    return State(pose.position, yaw_rotation(yaw_of(pose)))
