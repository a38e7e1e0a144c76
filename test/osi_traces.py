"""OSI traces of known motion."""

import math
import struct

from mcap_protobuf.writer import Writer
from osi3.osi_groundtruth_pb2 import GroundTruth
from osi3.osi_object_pb2 import MovingObject
from osi3.osi_sensorview_pb2 import SensorView

ROAD = """<OpenDRIVE><header revMajor="1" revMinor="5"/><road id="1" length="120" junction="-1">
<planView><geometry s="0" x="0" y="0" hdg="0" length="120"><line/></geometry></planView>
<lanes><laneSection s="0"><center><lane id="0" type="none"/></center>
<left><lane id="1" type="driving"><width sOffset="0" a="3.5" b="0" c="0" d="0"/></lane></left>
<right><lane id="-1" type="driving"><width sOffset="0" a="3.5" b="0" c="0" d="0"/></lane></right>
</laneSection></lanes></road></OpenDRIVE>"""


def vehicle(number, x, y, velocity, yaw=0.0, yaw_rate=0.0, kind="TYPE_CAR", size=(5, 2, 1.5)):
    base = {
        "dimension": dict(zip(("length", "width", "height"), size, strict=True)),
        "position": {"x": x, "y": y, "z": size[2] / 2},
        "orientation": {"yaw": yaw},
        "orientation_rate": {"yaw": yaw_rate},
    }
    if velocity is not None:
        base["velocity"] = {"x": velocity[0], "y": velocity[1]}
    return MovingObject(
        id={"value": number},
        type="TYPE_VEHICLE",
        base=base,
        vehicle_classification={"type": kind},
        vehicle_attributes={"bbcenter_to_rear": {"x": -1.4, "z": -0.35}},
    )


def trace(movers, seconds=0.24, host=7, **static):
    """As esmini does, it names the host and the stationary objects in its first message only."""
    for step in range(round(seconds * 50) + 1):
        time = {"seconds": step // 50, "nanos": step % 50 * 20_000_000}
        first = {**static, "host_vehicle_id": host and {"value": host}} if step == 0 else {}
        yield GroundTruth(timestamp=time, moving_object=movers(step / 50), **first)


def cut_in(time):
    """A car 25 m ahead and 4 m/s slower comes over from the left lane at 1 m/s."""
    other = vehicle(9, 35 + 16 * time, 1.75 - time, (16, -1), yaw=math.atan2(-1, 16))
    return [vehicle(7, 10 + 20 * time, -1.75, (20, 0)), other]


def as_sensor_view(truth):
    view = SensorView(timestamp=truth.timestamp, global_ground_truth=truth)
    if truth.HasField("host_vehicle_id"):
        view.host_vehicle_id.CopyFrom(truth.host_vehicle_id)
    for name in ("timestamp", "host_vehicle_id"):
        view.global_ground_truth.ClearField(name)
    return view


def write_osi(path, messages):
    encoded = (message.SerializeToString() for message in messages)
    path.write_bytes(b"".join(struct.pack("<I", len(data)) + data for data in encoded))
    return path


def write_mcap(path, **channels):
    with path.open("wb") as file, Writer(file) as writer:
        for topic, messages in channels.items():
            for message in messages:
                time = message.timestamp.seconds * 10**9 + message.timestamp.nanos
                writer.write_message(topic, message, time, time)
    return path
