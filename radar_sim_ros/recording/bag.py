"""The radars in a rosbag2."""

import json
import struct
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from radar_sim_ros.arrays import Ints
from radar_sim_ros.errors import UserError
from radar_sim_ros.frame import Frame
from radar_sim_ros.processing.maps import azimuth_axis, range_axis, range_rate_axis
from radar_sim_ros.processing.settings import ProcessingSettings
from radar_sim_ros.recording import messages
from radar_sim_ros.recording.mcap import (
    StoredTopic,
    frame_indices_of,
    not_plain_mcap,
    stamps_of,
    stored_topics,
)
from radar_sim_ros.recording.source import Axes, RecordedRadar, stored_sensor
from radar_sim_ros.ros.factory import Message
from radar_sim_ros.ros.inputs import time_of
from radar_sim_ros.ros.topics import OBJECTS, TF, TF_STATIC
from radar_sim_ros.ros.typestore import typestore
from radar_sim_ros.scene.motion import State
from radar_sim_ros.sensor import Sensor
from radar_sim_ros.settings import read_yaml
from radar_sim_ros.storage import check_version, too_new

INDEX = "metadata.yaml"
ROSBAG2_VERSION = 9
INFO_TYPE = "radar_sim_ros/msg/RadarInfo"
LEAVES: dict[str, tuple[str, Callable[[Message], Any]]] = {
    "adc": ("adc", messages.cube),
    "range_doppler": ("range_doppler", messages.power_map),
    "range_azimuth": ("range_azimuth", messages.power_map),
    "points": ("points", messages.cloud),
    "detections": ("points", messages.detections),
    "labels": ("labels", messages.labels),
}
"""The product that each of a radar's topics holds. The first that has a frame is read."""


def bag_sources(path: Path) -> list["BagSource"]:
    """The radars in a bag's folder, or in one MCAP file."""
    with _blame(path):
        topics = stored_topics(_files(path) if path.is_dir() else [path])
        sources = [
            BagSource(path, topics, name) for name in topics if topics[name].type == INFO_TYPE
        ]
    if not sources:
        raise UserError(f"{path}: holds no radar, since no topic has the type {INFO_TYPE}")
    return sources


class BagSource:
    def __init__(self, path: Path, topics: Mapping[str, StoredTopic], info_topic: str) -> None:
        prefix = info_topic.rpartition("/")[0]
        names = {leaf: f"{prefix}/{leaf}" for leaf in ("info", *LEAVES)}
        names |= {topic.name: topic.name for topic in (OBJECTS, TF, TF_STATIC)}
        self._path = path
        self._topics = {key: topics[name] for key, name in names.items() if name in topics}
        self._leaves = [leaf for leaf in LEAVES if leaf in self._topics]
        for leaf in ("info", *self._leaves):
            _check_fields(path, self._topics[leaf])

        frames = _frames(stamps_of([self._topics[leaf] for leaf in self._leaves]))
        self._stamps = np.array([stamp for _, stamp in frames], np.int64)
        self._numbers = np.array(list(frames.values()), np.int64)
        info = self._message("info", 0)
        sensor = stored_sensor(json.loads(info.sensor), path)
        elapsed = (self._stamps - time_of(info.header.stamp)) / 1e9
        triggered = getattr(info, "trigger", "")  # Older bags have no such field.
        indices = (
            self._counted() if triggered else np.rint(elapsed * info.frame_rate).astype(np.int64)
        )
        self.radar = RecordedRadar(
            name=info.header.frame_id,
            sensor=sensor,
            axes=self._axes(sensor),
            processing=ProcessingSettings(),
            products=tuple(dict.fromkeys(LEAVES[leaf][0] for leaf in self._leaves)),
            classes=tuple(info.class_names),
            indices=indices,
        )

    def read(self, position: int, products: Collection[str]) -> Frame:
        stamp = int(self._stamps[position])
        numbers = zip(self._leaves, self._numbers[position].tolist(), strict=True)
        present = {leaf: number for leaf, number in numbers if number >= 0}
        found: dict[str, Any] = {product: None for product, _ in LEAVES.values()}
        with _blame(self._path):
            for leaf, number in present.items():
                product, decode = LEAVES[leaf]
                if product in products and found[product] is None:
                    message = self._message(leaf, number)
                    if leaf == "adc" and message.encoding not in messages.ENCODINGS:
                        raise too_new(self._path, f"a cube has the encoding {message.encoding}")
                    found[product] = decode(message)
                    if product == "labels":
                        found["names"] = {item.id: item.name for item in message.labels}
            pose = self._pose(stamp, present)
        return Frame(self.radar.name, int(self.radar.indices[position]), stamp, pose, **found)

    def _counted(self) -> Ints:
        """The indices of frames that are on no grid. A cloud has none of its own."""
        indices = np.arange(len(self._stamps))
        columns = [column for column, leaf in enumerate(self._leaves) if leaf != "points"]
        found = frame_indices_of([self._topics[self._leaves[column]] for column in columns])
        for column, stored in zip(columns, found, strict=True):
            numbers = self._numbers[:, column]
            indices[numbers >= 0] = np.array(stored)[numbers[numbers >= 0]]
        return indices

    def _message(self, key: str, number: int) -> Message:
        topic = self._topics[key]
        store = _types(topic.type, topic.definition)
        return store.deserialize_cdr(memoryview(topic.read(number)), topic.type)

    def _pose(self, stamp: int, present: Mapping[str, int]) -> State:
        if "labels" in present:
            labels = self._message("labels", present["labels"])
            return messages.state(labels.radar_pose, labels.radar_twist)
        if OBJECTS.name not in self._topics:
            return messages.UNKNOWN_POSE
        leaf, number = next(iter(present.items()))
        logged = self._topics[leaf].places["logged"][number]

        def latest(key: str) -> Message:
            after = int(np.searchsorted(self._topics[key].places["logged"], logged, "right"))
            return self._message(key, max(after - 1, 0))

        trees = [latest(topic.name) for topic in (TF, TF_STATIC) if topic.name in self._topics]
        transforms = [item for tree in trees for item in tree.transforms]
        return messages.mounted_pose(self.radar.name, stamp, latest(OBJECTS.name), transforms)

    def _axes(self, sensor: Sensor) -> Axes:
        """Those of the stored maps, or else those that the sensor's maps would have."""
        ranges = range_axis(sensor)
        columns = {"range_doppler": range_rate_axis(sensor), "range_azimuth": azimuth_axis(sensor)}
        for leaf in columns.keys() & self._leaves:
            stored = messages.power_map(self._message(leaf, 0))
            ranges, columns[leaf] = stored.range, stored.columns
        return Axes(ranges, *columns.values())


def _files(folder: Path) -> list[Path]:
    index = read_yaml(folder / INDEX)["rosbag2_bagfile_information"]
    check_version(folder, index["version"], ROSBAG2_VERSION, "rosbag2")
    compressed = str(index.get("compression_mode") or "none").lower() != "none"
    if index["storage_identifier"] != "mcap" or compressed:
        raise not_plain_mcap(folder)
    return [folder / Path(name).name for name in index["relative_file_paths"]]


def _frames(stamps: list[list[int]]) -> dict[tuple[int, int], list[int]]:
    """For each run and stamp in turn, the number of its message on each topic, or -1.

    A stamp that does not advance starts a run, as when the node's clock was reset.
    """
    frames: dict[tuple[int, int], list[int]] = {}
    for column, series in enumerate(stamps):
        run = 0
        for number, stamp in enumerate(series):
            run += number > 0 and stamp <= series[number - 1]
            frames.setdefault((run, stamp), [-1] * len(stamps))[column] = number
    return dict(sorted(frames.items()))


@cache
def _types(kind: str, definition: str) -> Typestore:
    """By the bag's own definitions, so that one from before a field was added stays readable."""
    if not definition:
        return typestore()
    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg(definition, kind))
    return store


def _check_fields(path: Path, topic: StoredTopic) -> None:
    """A bag's format is its message definitions."""
    known = typestore().fielddefs
    for kind, (_, fields) in _types(topic.type, topic.definition).fielddefs.items():
        if kind.startswith("radar_sim_ros/"):
            for name, _ in fields:
                if kind not in known or name not in dict(known[kind][1]):
                    raise too_new(path, f"its {kind} has the unknown field '{name}'")


@contextmanager
def _blame(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"{error.filename or path}: {error.strerror}") from None
    except (EOFError, KeyError, SerdeError, TypeError, ValueError, struct.error):
        raise UserError(f"{path}: is truncated or damaged") from None
