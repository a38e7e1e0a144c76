"""Decodes from serialised TF messages only the transforms that the radars need.

Most of a robot's TF tree is irrelevant to its radar. rclpy takes about 40 µs to decode a transform,
while skipping one takes 2 µs. A publisher sends the same names each time, so the offsets found in
its first messages are cached.
"""

from collections.abc import Iterable, Iterator, Sequence
from struct import Struct

import numpy as np

from radar_sim_ros.inputs import tables
from radar_sim_ros.inputs.tables import POSE, SampleTable, are_distinct, are_usable
from radar_sim_ros.inputs.updates import Sample, Transform

MAX_FRAMES = 20_000
"""How many frames' parents are remembered. Short-lived frames would otherwise accumulate."""
MAX_LAYOUTS = 1_000
_UNPACKERS = [tuple(Struct(order + f).unpack_from for f in ("I", "iI", "7d")) for order in "><"]

_Offsets = tuple[str, str, int, int]
"""The parent, the child, and where in a message their stamp and their pose start."""


class _Layout:
    """Where the messages of one publisher hold the transforms to decode."""

    def __init__(self, places: list[_Offsets]) -> None:
        self._places = places
        self._parents, self._children = [p[0] for p in places], [p[1] for p in places]
        self._tabular = len(places) >= tables.MIN_BODIES and are_distinct(self._children)
        if self._tabular:
            starts, poses = np.array([place[2:] for place in places]).T
            self._stamp_words = starts // 4 + np.arange(2)[:, None]
            self._pose_words = poses // 8 + np.arange(7)[:, None]

    def read(self, data: bytes) -> Sequence[Transform]:
        if self._tabular and (table := self._table(data)):
            return table
        _, stamp, pose = _UNPACKERS[data[1] & 1]
        transforms = []
        for parent, child, start, at in self._places:
            sec, nanosec = stamp(data, start)
            transforms.append((parent, child, Sample(sec * 10**9 + nanosec, pose(data, at))))
        return transforms

    def _table(self, data: bytes) -> SampleTable | None:
        order = "><"[data[1] & 1]
        stamps = np.frombuffer(data, order + "u4", len(data) // 4).take(self._stamp_words)
        # Alignment is counted from the end of the four-byte encapsulation header.
        poses = np.frombuffer(data, order + "f8", (len(data) - 4) // 8, 4)[self._pose_words]
        if (stamps != stamps[:, :1]).any() or not are_usable(poses):
            return None
        sec, nanosec = _UNPACKERS[data[1] & 1][1](data, self._places[0][2])
        numbers = np.full((16, len(self._places)), np.nan)
        numbers[POSE] = poses
        return SampleTable(self._parents, self._children, sec * 10**9 + nanosec, numbers)


class TfDecoder:
    """Decodes the transforms between each wanted frame and the root of its tree."""

    def __init__(self, frames: Iterable[str]) -> None:
        self._parents: dict[bytes, bytes] = {}
        # A nameless transform is decoded too, so that it can be reported.
        self._wanted = {b""}
        self._masks: dict[int, Struct] = {}
        """By message length, a `Struct` that extracts all but the stamps and poses."""
        self._layouts: dict[tuple[bytes, ...], _Layout] = {}
        """By the bytes that a mask extracts, the transforms to decode."""
        self.want(frames)

    def want(self, frames: Iterable[str]) -> None:
        for frame in frames:
            self._want(frame.encode().removeprefix(b"/"))

    def read(self, data: bytes, everything: bool = False) -> Sequence[Transform]:
        """Decode the wanted transforms, or `everything`, from a tf2_msgs/TFMessage in CDR."""
        mask = None if everything else self._masks.get(len(data))
        layout = self._layouts.get(mask.unpack_from(data)) if mask else None
        return (layout or self._parse_layout(data, everything)).read(data)

    def _parse_layout(self, data: bytes, everything: bool) -> _Layout:
        items, wanted = list(_transforms(data)), self._wanted
        if len(self._parents) > MAX_FRAMES or len(self._layouts) > MAX_LAYOUTS:
            self._parents = {c: p for c, p in self._parents.items() if c in wanted}
            self._masks, self._layouts = {}, {}
        # Each frame is decoded once, so that it can be suggested for a misspelt name.
        new = set()
        for parent, child, _, _ in items:
            if (before := self._parents.get(child)) != parent:
                new.add(child)
                self._parents[child] = parent
                if child in wanted:
                    self._want(parent)
                if before is not None:
                    self._layouts.clear()
        places = [
            (parent.decode(errors="replace"), child.decode(errors="replace"), start, at)
            for parent, child, start, at in items
            if everything or child in wanted or child in new
        ]
        layout = _Layout(places)
        if not (new or everything):
            names = "".join(f"8x{at - start - 8}s56x" for _, _, start, at in items)
            mask = self._masks[len(data)] = Struct("8s" + names)
            self._layouts[mask.unpack_from(data)] = layout
        return layout

    def _want(self, frame: bytes) -> None:
        while frame not in self._wanted:
            self._wanted.add(frame)
            self._layouts.clear()
            frame = self._parents.get(frame, b"")


def _transforms(data: bytes) -> Iterator[tuple[bytes, bytes, int, int]]:
    """Yield the `_Offsets` of each transform, with the names as bytes."""
    number, start = _UNPACKERS[data[1] & 1][0], 8
    for _ in range(number(data, 4)[0]):
        (length,) = number(data, start + 8)
        parent = data[start + 12 : start + 11 + length]
        at = (start + 15 + length) & ~3
        (length,) = number(data, at)
        child = data[at + 4 : at + 3 + length]
        # Alignment is counted from the end of the four-byte encapsulation header.
        at = ((at + 7 + length) & ~7) + 4
        yield parent.removeprefix(b"/"), child.removeprefix(b"/"), start, at
        start = at + 56
    if start > len(data):
        raise ValueError("the message is cut short")
