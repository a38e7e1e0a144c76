"""Read the radars' frames from a rosbag2."""

import copy
import json
import re
import struct
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from radar_sim_ros.base.arrays import Ints
from radar_sim_ros.base.atomic_files import newer_format_error
from radar_sim_ros.errors import UserError
from radar_sim_ros.frame import Frame
from radar_sim_ros.inputs.adapters import time_of
from radar_sim_ros.messages import decode_frame
from radar_sim_ros.messages.factory import Message
from radar_sim_ros.messages.topics import LAYOUT_TYPES, OBJECTS, SUPPLEMENTS, TF, TF_STATIC
from radar_sim_ros.messages.typestore import typestore
from radar_sim_ros.processing.maps import azimuth_axis, range_axis, range_rate_axis
from radar_sim_ros.products import PRODUCTS
from radar_sim_ros.recording.bag_files import bag_files, report_unclosed
from radar_sim_ros.recording.mcap_reader import McapFile
from radar_sim_ros.recording.source import PERIOD, Axes, RecordedRadar, stored_sensor
from radar_sim_ros.recording.topics import StoredTopic, stored_topics
from radar_sim_ros.recording.tuned import Period, periods
from radar_sim_ros.scene.motion import State
from radar_sim_ros.sensor import Sensor

INFO_TYPE = "radar_sim_ros/msg/RadarInfo"
SUPPLEMENT_LEAVES = {name: f"{name}/{leaf}" for name, (leaf, _) in SUPPLEMENTS.items()}
ZERO_BLOCK = 256
"""Bytes. A zeroed disk sector always contains an aligned block of this size. Noise never does."""
DAMAGE = (
    *(SerdeError, TypesysError, struct.error),
    *(AssertionError, AttributeError, LookupError, OverflowError, TypeError, ValueError),
)


def bag_sources(path: Path) -> list["BagSource"]:
    """The radars in a bag's folder, or in one MCAP file."""
    bag = bag_files(path)
    compressed = str(bag.index.get("compression_mode") or "none").lower() != "none"
    if compressed or any(file.suffix.lower() != ".mcap" for file in bag.paths):
        raise UserError(
            f"{path}: only MCAP is read, plain or in compressed chunks; convert this with "
            "`rosbags-convert --src BAG --dst NEW --dst-storage mcap`"
        )
    files = [McapFile(file, bag.closed) for file in bag.paths]
    if not (closed := all(file.closed for file in files)):
        report_unclosed(path)
    with _as_user_error(path):
        topics = stored_topics(files)
        infos = [name for name, t in topics.items() if t.type == INFO_TYPE and len(t.messages)]
        sources = [BagSource(path, topics, name, closed) for name in infos]
    names = [source.radar.name for source in sources]
    for source, topic in zip(sources, infos, strict=True):
        if names.count(source.radar.name) > 1:  # Two robots, each in its own namespace.
            whole = topic.removesuffix("/info").replace("/radar/", "/").lstrip("/")
            source.radar = replace(source.radar, name=whole)
    if not (sources or closed):
        raise UserError(f"{path}: was never closed, and holds no whole frame")
    if not sources:
        raise UserError(f"{path}: holds no radar, since no topic has the type {INFO_TYPE}")
    with _as_user_error(path):
        return [part for source in sources for part in source.split()]


class BagSource:
    def __init__(
        self, path: Path, topics: Mapping[str, StoredTopic], info_topic: str, closed: bool
    ) -> None:
        prefix = info_topic.rpartition("/")[0]
        self._fields = _product_topics(topics, prefix)
        added = [leaf for leaf in SUPPLEMENT_LEAVES.values() if f"{prefix}/{leaf}" in topics]
        names = {leaf: f"{prefix}/{leaf}" for leaf in ("info", "settings", *self._fields, *added)}
        names |= {topic.name: topic.name for topic in (OBJECTS, TF, TF_STATIC)}
        self._path = path
        defined = {key: topics[name] for key, name in names.items() if name in topics}
        self._topics = {key: topic for key, topic in defined.items() if len(topic.messages)}
        stored = [leaf for leaf in self._fields if leaf in self._topics]
        self._leaves = stored + [leaf for leaf in added if leaf in self._topics]
        for leaf in ("info", *self._leaves):
            _check_fields(path, self._topics[leaf])

        frames = _frames([self._topics[leaf].messages["stamp"].tolist() for leaf in self._leaves])
        for numbers in frames.values():
            # A damaged stamp would split a frame in two, so verify incomplete frames now.
            for leaf, number in zip(self._leaves, numbers, strict=True):
                if number >= 0 and -1 in numbers:
                    self._topics[leaf].read(number)
        if frames and not closed:
            last = list(frames.values())[-1]
            if len(last) - last.count(-1) < len(self._fields) + len(added):
                frames.popitem()
        frames = {
            key: row for key, row in frames.items() if max(row[: len(stored)], default=-1) >= 0
        }
        self._stamps = np.array([stamp for _, stamp in frames], np.int64)
        self._numbers = np.array(list(frames.values()), np.int64).reshape(
            len(frames), len(self._leaves)
        )
        info = self._message("info", 0)
        sensor = stored_sensor(json.loads(info.sensor), path)
        usual = re.fullmatch(r".*/radar/([^/]+)/info", info_topic)
        self._name = usual[1] if usual else info.header.frame_id
        self.radar = RecordedRadar(
            name=self._name,
            frame_id=info.header.frame_id,
            axes=self._axes(sensor),
            path=path,
            sensor_values=json.loads(info.sensor),
            products=tuple(dict.fromkeys(self._fields[leaf] for leaf in stored)),
            array_axes={
                leaf: tuple(self._message(leaf, 0).axes)
                for leaf in stored
                if self._topics[leaf].type == LAYOUT_TYPES["array"]
            },
            classes=tuple(info.class_names),
            indices=self._counted() if info.trigger else self._on_grid(info.frame_rate),
        )

    def split(self) -> list["BagSource"]:
        """Return a source for each period with the same sensor, processing and mounting."""
        if "settings" not in self._topics or not len(self._stamps):
            return [self]
        times = self._topics["settings"].messages["logged"].tolist()
        messages = [(t, json.loads(self._message("settings", n).data)) for n, t in enumerate(times)]
        logged = np.zeros(len(self._stamps), np.int64)
        for leaf, numbers in zip(self._leaves, self._numbers.T, strict=True):
            logged[numbers >= 0] = self._topics[leaf].messages["logged"][numbers[numbers >= 0]]
        found = list(periods(messages, self._stamps, logged))
        return [
            self._within(period, f"{PERIOD}{number}" if len(found) > 1 else "")
            for number, period in enumerate(found, 1)
        ]

    def _within(self, period: Period, suffix: str) -> "BagSource":
        part, own = copy.copy(self), period.positions
        part._stamps, part._numbers = self._stamps[own], self._numbers[own]
        part.radar = replace(
            self.radar, processing_values=period.settings["processing"], weather=period.weather
        )
        if suffix or period.settings["sensor"] != self.radar.sensor_values:
            sensor = stored_sensor(period.settings["sensor"], self._path)
            on_grid = part._on_grid(sensor.waveform.frame_rate)
            part.radar = replace(
                part.radar,
                name=self.radar.name + suffix,
                axes=part._axes(sensor),
                sensor_values=period.settings["sensor"],
                indices=self.radar.indices[own] if self._message("info", 0).trigger else on_grid,
            )
        return part

    def _on_grid(self, frame_rate: float) -> Ints:
        elapsed = (self._stamps - time_of(self._message("info", 0).header.stamp)) / 1e9
        return np.rint(elapsed * frame_rate).astype(np.int64)

    def read(self, position: int, products: Collection[str]) -> Frame:
        stamp = int(self._stamps[position])
        numbers = zip(self._leaves, self._numbers[position].tolist(), strict=True)
        present = {leaf: number for leaf, number in numbers if number >= 0}
        found: dict[str, Any] = {}
        names = {}
        with _as_user_error(self._path):
            for leaf, number in present.items():
                if leaf not in self._fields:
                    continue
                product, decode = self._fields[leaf], decode_frame.DECODERS[self._topics[leaf].type]
                if product in products and product not in found:
                    message = self._message(leaf, number)
                    if leaf == "adc" and message.encoding not in decode_frame.ENCODINGS:
                        raise newer_format_error(
                            self._path, f"a cube has the encoding {message.encoding}"
                        )
                    found[product] = decode(message)
                    if not self._topics[leaf].has_checksum(number):
                        self._check_unverified(leaf, message)
                    if (added := SUPPLEMENT_LEAVES.get(leaf, "")) in present:
                        decode_frame.supplement(
                            found[product], self._message(added, present[added])
                        )
                    if product == "labels":
                        names = {item.id: item.name for item in message.labels}
            pose = self._pose(stamp, present)
        return Frame.of(
            self.radar.name, int(self.radar.indices[position]), stamp, pose, found, names
        )

    def _counted(self) -> Ints:
        """Return the stored indices of triggered frames. A point cloud stores no index."""
        indices = np.arange(len(self._stamps))
        for position, numbers in enumerate(self._numbers.tolist()):
            stored = {
                self._topics[leaf].frame_index(number)
                for leaf, number in zip(self._leaves, numbers, strict=True)
                if leaf != "points" and number >= 0
            }
            if stored:
                (indices[position],) = stored  # Only damage makes them differ.
        return indices

    def _check_unverified(self, leaf: str, message: Message) -> None:
        """Look for zeroed blocks in noisy data. Bags up to 0.2.0 have no checksums."""
        sensor = self.radar.sensor
        if leaf == "adc" and sensor.frontend:
            noisy = not sensor.quantised or sensor.noise_power >= sensor.adc_scale**2
            data = message.data if noisy else message.data[:0]
        elif self._topics[leaf].type == LAYOUT_TYPES["map"]:
            data = message.power_db.view(np.uint8)
        else:
            return
        filled = data[: len(data) - len(data) % ZERO_BLOCK].reshape(-1, ZERO_BLOCK).any(axis=1)
        if filled.any() and not filled.all():
            raise UserError(
                f"{self._path}: is damaged: the {leaf} of frame {message.frame_index} has a block "
                "of zeros"
            )

    def _message(self, key: str, number: int) -> Message:
        topic = self._topics[key]
        store = _types(topic.type, topic.definition)
        return store.deserialize_cdr(memoryview(topic.read(number)), topic.type)

    def _pose(self, stamp: int, present: Mapping[str, int]) -> State:
        if "labels" in present:
            labels = self._message("labels", present["labels"])
            return decode_frame.state(labels.radar_pose, labels.radar_twist)
        if OBJECTS.name not in self._topics:
            return decode_frame.UNKNOWN_POSE
        leaf, number = next(iter(present.items()))
        logged = self._topics[leaf].messages["logged"][number]

        def latest(key: str) -> Message:
            after = int(np.searchsorted(self._topics[key].messages["logged"], logged, "right"))
            return self._message(key, max(after - 1, 0))

        trees = [latest(topic.name) for topic in (TF, TF_STATIC) if topic.name in self._topics]
        transforms = [item for tree in trees for item in tree.transforms]
        objects = latest(OBJECTS.name)
        # A radar that moves by itself is listed by its name.
        listed = any(item.id == self._name for item in objects.objects)
        frame = self._name if listed else self.radar.frame_id
        return decode_frame.mounted_pose(frame, stamp, objects, transforms)

    def _axes(self, sensor: Sensor) -> Axes:
        """Return the axes of the stored maps, or else those that the sensor's maps would have."""
        axes = {
            "range": range_axis(sensor),
            "range_rate": range_rate_axis(sensor),
            "azimuth": azimuth_axis(sensor),
        }
        for leaf, numbers in zip(self._leaves, self._numbers.T, strict=True):
            if self._topics[leaf].type == LAYOUT_TYPES["map"] and (numbers >= 0).any():
                stored = decode_frame.power_map(self._message(leaf, int(numbers[numbers >= 0][0])))
                axes.update(zip(PRODUCTS[leaf].axes, (stored.range, stored.columns), strict=True))
        return Axes(**axes)


def _product_topics(topics: Mapping[str, StoredTopic], prefix: str) -> dict[str, str]:
    """Find a radar's topics of products: the last part of each name, and the product it holds."""
    found = {
        name: product.field for name, product in PRODUCTS.items() if f"{prefix}/{name}" in topics
    }
    for name, topic in topics.items():
        folder, _, leaf = name.rpartition("/")
        if folder == prefix and topic.type == LAYOUT_TYPES["array"]:
            found[leaf] = leaf
    order = list(decode_frame.DECODERS)
    return dict(
        sorted(found.items(), key=lambda item: order.index(topics[f"{prefix}/{item[0]}"].type))
    )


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
    """Load the bag's own message definitions, so that it stays readable when a field is added."""
    if not definition:
        return typestore()
    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg(definition, kind))
    return store


def _check_fields(path: Path, topic: StoredTopic) -> None:
    """Raise if the bag's message definitions have a field that this version does not know."""
    known = typestore().fielddefs
    for kind, (_, fields) in _types(topic.type, topic.definition).fielddefs.items():
        if kind.startswith("radar_sim_ros/"):
            for name, _ in fields:
                if kind not in known or name not in dict(known[kind][1]):
                    raise newer_format_error(path, f"its {kind} has the unknown field '{name}'")


@contextmanager
def _as_user_error(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"{error.filename or path}: {error.strerror}") from None
    except DAMAGE:
        raise UserError(f"{path}: is truncated or damaged") from None
