"""Give each lane of one kernel any number of lanes in a later one.

The first kernel returns `Counts`. The host waits for their totals, and makes `room_for` that many
lanes, which the later kernel then has `listed`. Unlike `dr.compress`, this lets one wait serve many
lists. The lanes keep their order, whatever the order of threads.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.branches import by_case
from radar_sim_ros.propagation.device.kernels import struct, write
from radar_sim_ros.propagation.device.lockstep import Steps, first_place, tails_of

T = TypeVar("T")
SOURCE_SHIFT = 28
WIDTH_STEP = 16
"""A list is as wide as a multiple of this, plus a remainder that its caller chooses. Dr.Jit would
record a kernel again for a list of one lane, and whenever two lists were equally wide."""


@struct
class Counts:
    """How many later lanes each lane gives."""

    each: mi.UInt32
    tails: mi.UInt32

    @classmethod
    def of(cls, each: mi.UInt32) -> "Counts | None":
        """Return None for a constant zero. Evaluate the kernel's other results first."""
        if each.state == dr.VarState.Literal and not each[0]:
            return None
        return cls(each, tails_of(each))


Sources = tuple[Counts | None, ...]
"""The lanes of one list come from each of these in turn."""
Room = tuple[Sources, mi.UInt64]
"""The sources of a list, and an empty array with an entry for each of its lanes."""


@dataclass
class Lanes:
    """Within a kernel, the lanes of a list. The last few are not `used`, and repeat the first."""

    parent: mi.UInt32
    source: mi.UInt32
    repeat: mi.UInt32
    """Which of its parent's lanes this one is."""
    used: mi.Bool
    total: mi.UInt32
    """The number of lanes that are used."""

    def read(self, *readers: Callable[[mi.UInt32, mi.UInt32], T]) -> T:
        """Call the reader of each lane's source with its parent and repeat."""
        return by_case(self.source, *(partial(own, self.parent, self.repeat) for own in readers))


def room_for(*lists: tuple[Sources, int]) -> Steps[list[Room | None]]:
    """Take each list's sources, and the remainder of its width. An empty list gives None."""
    yield
    totals = [sum([own.tails[0] for own in sources if own]) for sources, _ in lists]
    yield
    return [
        (sources, dr.empty(mi.UInt64, -(-total // WIDTH_STEP) * WIDTH_STEP + remainder))
        if total
        else None
        for (sources, remainder), total in zip(lists, totals, strict=True)
    ]


def listed(*rooms: Room | None) -> list[Lanes | None]:
    """Within a kernel, list the lanes. One launch serves all sources that are equally wide."""
    totals = [room and _write_entries(*room) for room in rooms]
    dr.eval()
    return [room and _lanes(room[1], total) for room, total in zip(rooms, totals, strict=True)]


def _write_entries(sources: Sources, entries: mi.UInt64) -> mi.UInt32:
    def write_source(source: int, counts: Counts, first: mi.UInt32) -> None:
        lane = dr.arange(mi.UInt32, len(counts.each))

        def store(repeat: mi.UInt32) -> tuple[mi.UInt32]:
            code = mi.UInt64(repeat | source << SOURCE_SHIFT)
            write(entries, code << 32 | mi.UInt64(lane), first + repeat)
            return (repeat + 1,)

        dr.while_loop((0 * lane,), lambda repeat: repeat < counts.each, store, mode="symbolic")

    total = mi.UInt32(0)
    for source, counts in enumerate(sources):
        if counts:
            write_source(source, counts, total + first_place(counts.tails))
            total = total + dr.gather(mi.UInt32, counts.tails, mi.UInt32(0))
    return total


def _lanes(entries: mi.UInt64, total: mi.UInt32) -> Lanes:
    used = dr.arange(mi.UInt32, len(entries)) < total
    entry = dr.select(used, entries, dr.gather(mi.UInt64, entries, mi.UInt32(0)))
    code = mi.UInt32(entry >> 32)
    return Lanes(
        mi.UInt32(entry), code >> SOURCE_SHIFT, code & (1 << SOURCE_SHIFT) - 1, used, total
    )
