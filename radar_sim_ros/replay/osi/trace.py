"""Read the ground truth of an OSI trace, whether single-channel (.osi) or multi-channel (MCAP)."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError
from mcap.exceptions import McapError
from mcap.reader import make_reader
from osi3.osi_groundtruth_pb2 import GroundTruth
from osi3.osi_sensorview_pb2 import SensorView
from osi_utilities import MessageType, ReadStatus, SingleTraceReader

from radar_sim_ros.base.settings import unknown
from radar_sim_ros.errors import UserError
from radar_sim_ros.replay.source import UNREADABLE

SCHEMAS = {"osi3.GroundTruth": GroundTruth, "osi3.SensorView": SensorView}
"""In order of preference."""
PROBED_MESSAGES = 1000


def is_osi(path: Path) -> bool:
    if path.suffix.lower() == ".mcap":
        with suppress(OSError, McapError, *UNREADABLE):  # The reader of bags reports damage.
            return any(name.startswith("osi3.") for name in _schemas(path).values())
    return path.suffix.lower() == ".osi" and not path.is_dir()


def ground_truth(path: Path, topic: str | None) -> Iterator[Any]:
    """Yield a `GroundTruth` for each message. `topic` chooses among the channels of an MCAP."""
    single = path.suffix.lower() == ".osi"
    if single and topic:
        raise UserError(f"{path}: has one channel; leave out --topic")
    try:
        yield from map(_truth, _single(path, _kind(path)) if single else _multi(path, topic))
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except (DecodeError, McapError, *UNREADABLE) as error:
        raise UserError(f"{path}: is cut short, damaged or not an OSI trace: {error}") from None


def _truth(message: Any) -> Any:
    if isinstance(message, GroundTruth):
        return message
    truth = message.global_ground_truth
    for name in ("timestamp", "host_vehicle_id"):
        if message.HasField(name):
            getattr(truth, name).CopyFrom(getattr(message, name))
    return truth


def _kind(path: Path) -> MessageType:
    """A .osi file does not state its message type, so take the one that gives moving objects."""
    damage = None
    for kind in (MessageType.GROUND_TRUTH, MessageType.SENSOR_VIEW):
        try:
            for truth in map(_truth, islice(_single(path, kind), PROBED_MESSAGES)):
                if any(item.base.dimension.length > 0 for item in truth.moving_object):
                    return kind
        except DecodeError as error:
            damage = damage or error
    raise damage or UserError(f"{path}: holds no ground truth or sensor view with a moving object")


def _single(path: Path, kind: MessageType) -> Iterator[Any]:
    path.open("rb").close()  # The library would only log why it cannot open the file.
    with SingleTraceReader() as reader:
        reader.set_message_type(kind)
        reader.open(path)
        while result := reader.read_message():
            if result.status != ReadStatus.OK:
                raise DecodeError(result.error_message)
            yield result.message


def _schemas(path: Path) -> dict[str, str]:
    """Return the name of each topic's schema."""
    with path.open("rb") as file:
        summary = make_reader(file).get_summary()
    channels = summary.channels.values() if summary else ()
    return {c.topic: summary.schemas[c.schema_id].name for c in channels if summary and c.schema_id}


def _multi(path: Path, topic: str | None) -> Iterator[Any]:
    usable = {name: schema for name, schema in _schemas(path).items() if schema in SCHEMAS}
    if not usable:
        raise UserError(f"{path}: has no channel of {' or '.join(SCHEMAS)}")
    if topic is None:
        best = next(schema for schema in SCHEMAS if schema in usable.values())
        topic, *others = (name for name, schema in usable.items() if schema == best)
        if others:
            raise UserError(f"{path}: choose one of {', '.join([topic, *others])} with --topic")
    elif topic not in usable:
        raise UserError(f"{path}: {unknown('topic', topic, usable)}")
    with path.open("rb") as file:
        for _, _, message in make_reader(file, validate_crcs=True).iter_messages([topic]):
            yield SCHEMAS[usable[topic]].FromString(message.data)
