"""Repeat or drop lanes between two kernels, with no kernel that lists them.

Each new lane finds its own parent by a binary search, at the start of the kernel that uses it.
"""

from enum import IntEnum
from typing import Any

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import struct
from radar_sim_ros.propagation.device.lockstep import Steps, tails_of

WIDTH_STEP = 16


class Width(IntEnum):
    """A kernel's lanes are a multiple of `WIDTH_STEP`, and one of these more.

    Dr.Jit would record it again for a single lane, and whenever two of its arguments were equally
    wide. Lists that never meet may have the same value.
    """

    FACES = 1
    RUNS = PLAN = PROBES = TUBES = 5
    NEXT_PLAN = CORNERS = RETURNING = 6
    SPOTS = BLOCKS = SEEN = 7
    LIT = 9
    ECHOES = 10


def numbered(total: int, width: int) -> mi.UInt32:
    """Return `total` lanes and some idle ones, which all hold `total`."""
    return dr.opaque(mi.UInt32, total, (total // WIDTH_STEP + 1) * WIDTH_STEP + width)


@struct
class Parents:
    """The lanes of an earlier kernel, each of which has any number of lanes in a later one."""

    tails: mi.UInt32
    """For each parent, the number of new lanes that it and all later parents have."""
    count: mi.UInt32
    """Its first entry is the number of parents that are in use."""

    @property
    def total(self) -> mi.UInt32:
        return dr.gather(mi.UInt32, self.tails, mi.UInt32(0))

    def find(self, lane: mi.UInt32) -> tuple[mi.UInt32, mi.UInt32]:
        """Return each new lane's parent, and which of its repeats it is."""
        remaining = self.total - lane

        def bisect(low: mi.UInt32, high: mi.UInt32) -> tuple[mi.UInt32, mi.UInt32]:
            middle = (low + high) >> 1
            later = dr.gather(mi.UInt32, self.tails, middle) >= remaining
            return dr.select(later, middle, low), dr.select(later, high, middle)

        start = lane & 0, dr.gather(mi.UInt32, self.count, mi.UInt32(0))
        parent, _ = dr.while_loop(start, lambda low, high: high > low + 1, bisect, mode="symbolic")
        return parent, dr.gather(mi.UInt32, self.tails, parent) - remaining


@struct
class Repeats:
    """The lanes of a kernel, each of which continues a lane of an earlier one."""

    parents: Parents
    totals: mi.UInt32
    """The `numbered` lanes."""

    @classmethod
    def of(cls, earlier: mi.UInt32, tails: mi.UInt32, total: int, width: int) -> "Repeats":
        """`earlier` are the `numbered` lanes of the kernel that has `summed` the `tails`."""
        return cls(Parents(tails, earlier), numbered(total, width))

    @classmethod
    def after(cls, earlier: mi.UInt32, tails: mi.UInt32, width: int) -> Steps["Repeats | None"]:
        """Wait for the total. Return None if no lane is left."""
        (total,) = yield from read_totals(tails)
        return cls.of(earlier, tails, total, width) if total else None

    def __len__(self) -> int:
        return len(self.totals)

    @property
    def lane(self) -> mi.UInt32:
        return dr.arange(mi.UInt32, len(self))

    def find(self) -> tuple[mi.UInt32, mi.UInt32, mi.Bool]:
        """Return each lane's parent, which of its repeats it is, and whether it is in use."""
        return *self.parents.find(dr.minimum(self.lane, self.totals - 1)), self.lane < self.totals


def summed(results: Any, *counts: mi.UInt32) -> Any:
    """End a kernel. Return its `results`, and the `Parents.tails` of each of `counts`."""
    dr.eval(results, counts)
    return results, *map(tails_of, counts)


def read_totals(*tails: mi.UInt32) -> Steps[list[int]]:
    yield
    totals = [own[0] for own in tails]
    yield
    return totals


def repeated(counts: mi.UInt32, width: int = Width.LIT) -> Steps[Repeats | None]:
    """Repeat lane `i` `counts[i]` times. Return None if no lane is left."""
    return Repeats.after(dr.opaque(mi.UInt32, len(counts), 2), tails_of(counts), width)


def nth_bit(bits: mi.UInt32, number: mi.UInt32, most: int) -> mi.UInt32:
    """Return the position of set bit `number`, counted from 0, of `most` bits at most."""
    for skipped in range(most - 1):
        bits = dr.select(skipped < number, bits & (bits - 1), bits)
    return dr.minimum(dr.tzcnt(bits), most - 1)
