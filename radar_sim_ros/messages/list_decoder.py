"""Decodes only the stamp and the motion of an object list that is otherwise the same as before.

Most lists name the same objects each time, and decoding one whole takes 30 µs an object.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from struct import unpack_from
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys.store import Typestore

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.inputs import tables
from radar_sim_ros.inputs.adapters import ADAPTERS, object_array, scene_objects, time_of
from radar_sim_ros.inputs.tables import TRAVEL, TWIST, MovedObjects, SampleTable, are_usable
from radar_sim_ros.inputs.updates import ObjectList
from radar_sim_ros.messages.factory import Message
from radar_sim_ros.messages.typestore import BagFactory

UNREAD_FIELDS = (
    *("header.stamp", "accel", "polygon.points", "detection_level", "object_classified"),
    *("classification_certainty", "classification_age"),
)
"""Fields of a derived_object_msgs/Object that change, and that its adapter does not read."""
MAX_LAYOUTS = 16
_SIZES = {"16": 2, "32": 4, "64": 8}
"""Bytes, by the end of a primitive type's name. Any other has one."""


def motion_fields(message_type: str) -> tuple[str, ...]:
    """Return the fields of a listed object that its `Sample` is made of, if they are known."""
    read = ADAPTERS[message_type].read if message_type in ADAPTERS else None
    if read is scene_objects:
        return "pose", "twist", "travel"
    return ("pose", "twist") if read is object_array else ()


class ListLayout:
    """Where a message holds its objects' motion, and which other bytes a like one must repeat."""

    def __init__(self, data: bytes, message: Message, store: Typestore, fields: tuple[str, ...]):
        self._message = message
        self._first: ObjectList | None = None
        walk = _Walk(data, store)
        walk.message(message.__msgtype__, "")
        varying = tuple(f".objects.{name}." for name in (*fields, *UNREAD_FIELDS))
        fixed = [0, 1, *walk.structure]
        for path, starts in walk.numbers.items():
            if not path.startswith((".header.stamp.", *varying)):
                fixed += [start + byte for start in starts for byte in range(walk.sizes[path])]
        self._fixed = np.array(fixed)
        self._bytes = np.frombuffer(data, np.uint8)[self._fixed]
        paths = [p for name in fields for p in walk.numbers if p.startswith(f".objects.{name}.")]
        self._words = np.array([walk.numbers[path] for path in paths]) // 8
        self._has_twist = np.array([getattr(item, "has_twist", False) for item in message.objects])

    def read(self, data: bytes) -> "RepeatedList | None":
        """Decode a message of the same length, unless more has changed, or a pose is faulty."""
        if not np.array_equal(np.frombuffer(data, np.uint8)[self._fixed], self._bytes):
            return None
        order = "><"[data[1] & 1]
        found = np.frombuffer(data, order + "f8", (len(data) - 4) // 8, 4)[self._words]
        if not are_usable(found):
            return None
        numbers = np.zeros((16, found.shape[1]))
        numbers[: len(found)] = found
        numbers[TWIST, ~(numbers[TWIST].any(axis=0) | self._has_twist)] = np.nan
        numbers[TRAVEL, ~numbers[TRAVEL].any(axis=0)] = np.nan
        sec, nanosec = unpack_from(order + "4xiI", data)
        header = BagFactory().header(sec * 10**9 + nanosec, self._message.header.frame_id)
        return RepeatedList(header, self, numbers)

    def moved(self, read: Callable[[Message], Any], time: int, numbers: Floats) -> ObjectList:
        """Return what the adapter `read` makes of the first message, with these samples."""
        first = self._first = self._first or read(self._message)
        parents, names = [i.parent for i in first.items], [i.name for i in first.items]
        items = MovedObjects(first.items, SampleTable(parents, names, time, numbers))
        return first._replace(items=items if tables.are_distinct(names) else [*items], stamp=time)


@dataclass(frozen=True)
class RepeatedList:
    """Stands for a decoded message that differs from its layout's first only in motion."""

    header: Message
    layout: ListLayout
    numbers: Floats

    def update(self, read: Callable[[Message], Any]) -> ObjectList:
        return self.layout.moved(read, time_of(self.header.stamp), self.numbers)


class ListLayouts:
    """The layouts of one topic, by the length of their messages."""

    def __init__(self, fields: tuple[str, ...]) -> None:
        self._fields = fields
        self._layouts: dict[int, ListLayout] = {}
        self._misses = 0

    def read(self, data: bytes) -> RepeatedList | None:
        layout = self._layouts.get(len(data))
        repeated = layout.read(data) if layout else None
        self._misses = 0 if repeated else self._misses + 1
        return repeated

    def learn(self, data: bytes, message: Message, store: Typestore) -> None:
        """Note a message that was decoded whole; ever more rarely, if the list keeps changing."""
        due = self._misses in (2, 4, 8, 16) or self._misses % 32 == 0
        if due and len(message.objects) >= tables.MIN_BODIES:
            if len(self._layouts) >= MAX_LAYOUTS:
                self._layouts.clear()
            self._layouts[len(data)] = ListLayout(data, message, store, self._fields)


class _Walk:
    """Finds the offset of everything in a message that is valid CDR."""

    def __init__(self, data: bytes, store: Typestore) -> None:
        self._data, self._types, self._at = data, store.fielddefs, 4
        self.numbers: dict[str, list[int]] = defaultdict(list)
        """By path, such as `.objects.pose.position.x.`, where its values start."""
        self.sizes: dict[str, int] = {}
        self.structure: list[int] = []
        """The bytes of strings, and of the lengths of sequences."""

    def message(self, kind: str, path: str) -> None:
        for name, field in self._types[kind][1]:
            self._field(field, f"{path}.{name}")

    def _field(self, field: Any, path: str) -> None:
        node, detail = field
        if node == Nodetype.NAME:
            self.message(detail, path)
        elif node != Nodetype.BASE:
            for _ in range(detail[1] if node == Nodetype.ARRAY else self._count()):
                self._field(detail[0], path)
        elif detail[0] == "string":
            length = self._count()
            self.structure += range(self._at, self._at + length)
            self._at += length
        else:
            size = self.sizes[f"{path}."] = _SIZES.get(detail[0][-2:], 1)
            self.numbers[f"{path}."].append(self._take(size))

    def _count(self) -> int:
        start = self._take(4)
        self.structure += range(start, start + 4)
        return int(unpack_from("><"[self._data[1] & 1] + "I", self._data, start)[0])

    def _take(self, size: int) -> int:
        # Alignment is counted from the end of the four-byte encapsulation header.
        start = self._at + (4 - self._at) % size
        self._at = start + size
        return start
