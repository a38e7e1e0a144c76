"""Taking from serialised TF messages only the transforms that a frame can depend upon.

Most of a robot's TF tree has no bearing on its radar, and rclpy spends about 40 µs on making
each transform into objects. Stepping over one in its serialised form takes 2 µs. A publisher
sends the same names each time, so even that is needed only for its first messages.
"""

from collections.abc import Iterable, Iterator
from struct import Struct

from radar_sim_ros.inputs.updates import Sample, Transform

MAX_FRAMES = 20_000
"""Parents remembered, since frames that come and go would otherwise add up."""
MAX_LAYOUTS = 1_000
_FORMS = [tuple(Struct(order + f).unpack_from for f in ("I", "iI", "7d")) for order in "><"]

_Place = tuple[str, str, int, int]
"""The parent, the child, and where in a message their stamp and their pose start."""


class TfDecoder:
    """Lets through the transforms on the way from each wanted frame to the root of its tree."""

    def __init__(self, frames: Iterable[str]) -> None:
        self._parents: dict[bytes, bytes] = {}
        # A nameless transform is let through, to be complained of.
        self._wanted = {b""}
        self._masks: dict[int, Struct] = {}
        """By a message's length, what picked out all but the stamps and poses of the last."""
        self._layouts: dict[tuple[bytes, ...], list[_Place]] = {}
        """By what that picked out, the transforms to let through."""
        self.want(frames)

    def want(self, frames: Iterable[str]) -> None:
        for frame in frames:
            self._want(frame.encode().removeprefix(b"/"))

    def read(self, data: bytes, everything: bool = False) -> list[Transform]:
        """From a tf2_msgs/TFMessage in CDR."""
        mask = None if everything else self._masks.get(len(data))
        places = self._layouts.get(mask.unpack_from(data)) if mask else None
        if places is None:
            places = self._survey(data, everything)
        _, stamp, pose = _FORMS[data[1] & 1]
        transforms = []
        for parent, child, start, at in places:
            sec, nanosec = stamp(data, start)
            transforms.append((parent, child, Sample(sec * 10**9 + nanosec, pose(data, at))))
        return transforms

    def _survey(self, data: bytes, everything: bool) -> list[_Place]:
        items, wanted = list(_transforms(data)), self._wanted
        if len(self._parents) > MAX_FRAMES or len(self._layouts) > MAX_LAYOUTS:
            self._parents = {c: p for c, p in self._parents.items() if c in wanted}
            self._masks, self._layouts = {}, {}
        # The first of each is let through too, so that a misspelt frame can be matched with it.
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
        if not (new or everything):
            names = "".join(f"8x{at - start - 8}s56x" for _, _, start, at in items)
            mask = self._masks[len(data)] = Struct("8s" + names)
            self._layouts[mask.unpack_from(data)] = places
        return places

    def _want(self, frame: bytes) -> None:
        while frame not in self._wanted:
            self._wanted.add(frame)
            self._layouts.clear()
            frame = self._parents.get(frame, b"")


def _transforms(data: bytes) -> Iterator[tuple[bytes, bytes, int, int]]:
    """Each one's `_Place`, with the names as they are sent."""
    number, start = _FORMS[data[1] & 1][0], 8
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
