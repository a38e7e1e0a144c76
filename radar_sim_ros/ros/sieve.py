"""Taking from serialised TF messages only the transforms that a frame can depend upon.

Most of a robot's TF tree has no bearing on its radar, and rclpy spends about 40 µs on making
each transform into objects. Stepping over one in its serialised form takes about 1 µs.
"""

from collections.abc import Iterable
from struct import Struct

from radar_sim_ros.ros.sample import Sample

MAX_FRAMES = 20_000
"""Parents remembered, since frames that come and go would otherwise add up."""
_LAYOUTS = [tuple(Struct(order + f).unpack_from for f in ("I", "iII", "7d")) for order in "><"]

Transform = tuple[str, str, Sample]
"""The parent, the child, and the child's pose in the parent."""


class TransformSieve:
    """Lets through the transforms on the way from each wanted frame to the root of its tree."""

    def __init__(self, frames: Iterable[str]) -> None:
        self._parents: dict[bytes, bytes] = {}
        # A nameless transform is let through, to be complained of.
        self._wanted = {b""}
        self.want(frames)

    def want(self, frames: Iterable[str]) -> None:
        for frame in frames:
            self._want(frame.encode().removeprefix(b"/"))

    def read(self, data: bytes, everything: bool = False) -> list[Transform]:
        """From a tf2_msgs/TFMessage in CDR."""
        parents, wanted = self._parents, self._wanted
        if len(parents) > MAX_FRAMES:
            parents = self._parents = {c: p for c, p in parents.items() if c in wanted}
        number, head, pose = _LAYOUTS[data[1] & 1]
        # The first of each is let through too, so that a misspelt frame can be matched with it.
        items, new, at = [], set(), 8
        for _ in range(number(data, 4)[0]):
            sec, nanosec, length = head(data, at)
            parent = data[at + 12 : at + 11 + length].removeprefix(b"/")
            at = (at + 15 + length) & ~3
            (length,) = number(data, at)
            child = data[at + 4 : at + 3 + length].removeprefix(b"/")
            # Alignment is counted from the end of the four-byte encapsulation header.
            at = ((at + 7 + length) & ~7) + 4
            items.append((parent, child, sec, nanosec, at))
            at += 56
            if parents.get(child) != parent:
                new.add(child)
                parents[child] = parent
                if child in wanted:
                    self._want(parent)
        return [
            (
                parent.decode(errors="replace"),
                child.decode(errors="replace"),
                Sample(sec * 10**9 + nanosec, pose(data, at)),
            )
            for parent, child, sec, nanosec, at in items
            if everything or child in wanted or child in new
        ]

    def _want(self, frame: bytes) -> None:
        while frame not in self._wanted:
            self._wanted.add(frame)
            frame = self._parents.get(frame, b"")
