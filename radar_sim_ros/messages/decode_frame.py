"""Decodes a frame's messages back into arrays and poses."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.arrays import Complexes, Floats, Records, from_iq
from radar_sim_ros.frame import EXTENTS, LABEL, POINT, UNKNOWN, blank_records
from radar_sim_ros.inputs.adapters import time_of
from radar_sim_ros.messages.factory import Message
from radar_sim_ros.messages.topics import LAYOUT_TYPES, VISIBILITY, VISIBILITY_FIELDS
from radar_sim_ros.processing.maps import PowerMap
from radar_sim_ros.scene.motion import State

ENCODINGS = {0: ("<f4", 2), 1: ("<i2", 2), 2: ("<i2", 1)}
"""For each `RadarCube.encoding`, the type of a number and how many make a sample."""

UNKNOWN_POSE = State(np.full(3, np.nan), np.full((3, 3), np.nan), *np.full((2, 3), np.nan))


def cube(message: Message) -> Complexes:
    kind, parts = ENCODINGS[message.encoding]
    shape = message.samples, message.chirps, message.channels, parts
    return from_iq(message.data.view(kind).reshape(shape))


def power_map(message: Message) -> PowerMap:
    power_db = message.power_db.reshape(len(message.ranges), len(message.columns))
    return PowerMap(power_db.copy(), message.ranges.copy(), message.columns.copy())


def array(message: Message) -> np.ndarray:
    return np.frombuffer(message.data, message.dtype).reshape(message.shape).copy()


def cloud(message: Message) -> Records:
    points = blank_records(message.width, POINT)
    for field in message.fields if len(points) else ():
        kind, stride = POINT[field.name], message.point_step
        points[field.name] = np.ndarray(len(points), kind, message.data, field.offset, stride)
    return points


def detections(message: Message) -> Records:
    found = message.detections
    points = blank_records(len(found), POINT)
    renamed = {"intensity": "snr_db", "rcs": "rcs_dbsm"}
    for name in set(POINT.names or ()) - UNKNOWN.keys():
        holders = [item.position for item in found] if name in ("x", "y", "z") else found
        points[name] = [getattr(holder, renamed.get(name, name)) for holder in holders]
    return points


def labels(message: Message) -> Records:
    rows = [
        (
            item.id,
            item.class_id,
            _xyz(item.center),
            _xyz(item.size),
            item.heading,
            _xyz(item.velocity),
            *(getattr(item, name) for name in ("visible", "snr_db", *EXTENTS)),
            *(UNKNOWN[name] for name in VISIBILITY_FIELDS[1:]),
        )
        for item in message.labels
    ]
    return np.array(rows, LABEL)


def supplement(records: Records, message: Message) -> None:
    """Fill in the fields of labels or detections from a message of `SUPPLEMENTS`."""
    if message.__msgtype__ == VISIBILITY:
        for name in VISIBILITY_FIELDS:
            records[name] = getattr(message, name).reshape(records.shape)
    else:
        records["compensated_velocity"] = array(message).reshape(records.shape)


DECODERS: dict[str, Callable[[Message], Any]] = {
    LAYOUT_TYPES["cube"]: cube,
    LAYOUT_TYPES["map"]: power_map,
    LAYOUT_TYPES["points"]: cloud,
    LAYOUT_TYPES["detections"]: detections,
    LAYOUT_TYPES["labels"]: labels,
    LAYOUT_TYPES["array"]: array,
}
"""By message type. Of two topics that hold one product, the earlier type here is read."""


def state(pose: Message, twist: Message) -> State:
    rotation = _matrix(pose.orientation)
    return State(_xyz(pose.position), rotation, _xyz(twist.linear), _xyz(twist.angular))


def mounted_pose(radar: str, stamp: int, objects: Message, transforms: Sequence[Message]) -> State:
    """Find a radar's world state from an object list near `stamp` and its mounting transforms."""
    elapsed = (stamp - time_of(objects.header.stamp)) / 1e9
    moving = {item.id: item for item in objects.objects}
    held = {item.child_frame_id: item for item in transforms}
    frame, offset = radar, State()
    while frame in held and frame not in moving:
        link = held.pop(frame)
        step = State(_xyz(link.transform.translation), _matrix(link.transform.rotation))
        frame, offset = link.header.frame_id, step @ offset
    if frame in moving:
        return state(moving[frame].pose, moving[frame].twist).advanced(elapsed) @ offset
    return offset if frame == objects.header.frame_id else UNKNOWN_POSE


def _xyz(vector: Message) -> Floats:
    return np.array([vector.x, vector.y, vector.z])


def _matrix(quaternion: Message) -> Floats:
    return np.asarray(Rotation.from_quat([*_xyz(quaternion), quaternion.w]).as_matrix())
