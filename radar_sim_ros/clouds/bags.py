"""Clouds on a `PointCloud2` or `RadarScan` topic of any rosbag2."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from rosbags.interfaces import Connection, MessageDefinition, MessageDefinitionFormat

from radar_sim_ros.base.arrays import Records
from radar_sim_ros.clouds.cloud import CLOUD_POINT, Cloud
from radar_sim_ros.clouds.columns import Choice, Columns, points_in
from radar_sim_ros.errors import UserError
from radar_sim_ros.inputs.adapters import time_of
from radar_sim_ros.messages.encode_standard import SCAN
from radar_sim_ros.messages.factory import Message
from radar_sim_ros.replay.definitions import decoder_for
from radar_sim_ros.replay.source import SourceBag

POINT_CLOUD = "sensor_msgs/msg/PointCloud2"
FIELD_TYPES = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"], start=1))
"""By `PointField.datatype`."""
RETURN_FIELDS = ("range", "azimuth", "elevation", "doppler_velocity", "amplitude")
SCAN_DEFINITION = "\n".join(
    [
        "std_msgs/Header header\nradar_msgs/RadarReturn[] returns",
        f"{'=' * 80}\nMSG: std_msgs/Header\nbuiltin_interfaces/Time stamp\nstring frame_id",
        f"{'=' * 80}\nMSG: builtin_interfaces/Time\nint32 sec\nuint32 nanosec",
        f"{'=' * 80}\nMSG: radar_msgs/RadarReturn",
        *(f"float32 {name}" for name in RETURN_FIELDS),
    ]
)
"""For bags from before ROS 2 Iron, which do not define their types."""


def bag_clouds(
    path: Path, topic: str | None, choices: Mapping[str, Choice]
) -> Iterator[tuple[Cloud, str]]:
    """Yield each message, numbered from 0, with the fields that it was read from."""
    bag = SourceBag(path)
    connection = _connection(bag, topic)
    is_scan = connection.msgtype == SCAN
    if is_scan and not connection.msgdef.data:
        definition = MessageDefinition(MessageDefinitionFormat.MSG, SCAN_DEFINITION)
        connection = connection._replace(msgdef=definition)
    decode = decoder_for(connection)
    for number, (*_, data) in enumerate(bag.messages([connection.topic])):
        source = f"{path}: {connection.topic}: message {number}"
        if (message := decode(data)) is None:
            raise UserError(f"{source}: is damaged")
        points, layout = message_points(message, source, choices)
        cloud = Cloud(number, points, stamp=time_of(message.header.stamp))
        yield cloud, layout and f"{connection.topic} as {layout}"


def message_points(
    message: Message, source: str, choices: Mapping[str, Choice]
) -> tuple[Records, str]:
    """Return the points of a PointCloud2 or a RadarScan, and the fields that gave them."""
    records = _returns(message) if hasattr(message, "returns") else _cloud_points(message, source)
    if not len(records):  # A driver may describe no fields in such a message.
        return np.empty(0, CLOUD_POINT), ""
    points, _, layout = points_in(Columns.of(source, records), choices)
    return points, layout


def _connection(bag: SourceBag, topic: str | None) -> Connection:
    clouds = {name: c for name, c in bag.topics.items() if c.msgtype in (POINT_CLOUD, SCAN)}
    if not clouds:
        raise UserError(f"{bag.path}: has no PointCloud2 or RadarScan messages")
    named = [c for name, c in clouds.items() if not topic or name.strip("/") == topic.strip("/")]
    if len(named) != 1:
        raise UserError(f"{bag.path}: has clouds on {', '.join(clouds)}; choose one with --topic")
    return named[0]


def _returns(scan: Message) -> Records:
    rows = [tuple(getattr(item, name) for name in RETURN_FIELDS) for item in scan.returns]
    return np.array(rows, [(name, float) for name in RETURN_FIELDS])


def _cloud_points(cloud: Message, source: str) -> Records:
    fields = [f for f in cloud.fields if f.count <= 1 and f.datatype in FIELD_TYPES]
    if not cloud.width * cloud.height:
        return np.empty(0, CLOUD_POINT)
    try:
        point = np.dtype(
            {
                "names": [field.name for field in fields],
                "formats": ["<>"[cloud.is_bigendian] + FIELD_TYPES[f.datatype] for f in fields],
                "offsets": [field.offset for field in fields],
                "itemsize": cloud.point_step,
            }
        )
        strides = cloud.row_step, cloud.point_step
        return np.ndarray((cloud.height, cloud.width), point, cloud.data, 0, strides).ravel()
    except (TypeError, ValueError):
        raise UserError(f"{source}: its data does not fit its fields and size") from None
