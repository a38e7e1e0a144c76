"""Repeat or drop lanes between two kernels, with no kernel that lists them.

Each new lane finds its own parent by a binary search, at the start of the kernel that uses it.
"""

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import blank, struct
from radar_sim_ros.propagation.device.lockstep import Steps, totals

PADDING = 4
"""The entries that `blank` adds."""


@struct
class Repeats:
    """The lanes of a kernel, each of which continues a lane of an earlier one: its parent."""

    tails: mi.UInt32
    """For each parent, the number of new lanes that it and all later parents have."""
    parents: mi.UInt32
    """The number of parents, in every new lane."""

    @classmethod
    def of(cls, tails: mi.UInt32, total: int) -> "Repeats":
        return cls(tails, blank(mi.UInt32, total, len(tails)))

    def __len__(self) -> int:
        return len(self.parents)

    @property
    def total(self) -> int:
        """The number of lanes in use."""
        return len(self) - PADDING

    @property
    def lane(self) -> mi.UInt32:
        return dr.arange(mi.UInt32, len(self))

    def find(self) -> tuple[mi.UInt32, mi.UInt32, mi.Bool]:
        """Return each lane's parent, which of its repeats it is, and whether it is in use.

        The last few lanes are not. With them no kernel has one lane, which would compile anew.
        """
        total = dr.gather(mi.UInt32, self.tails, mi.UInt32(0))
        remaining = total - dr.minimum(self.lane, total - 1)

        def bisect(low: mi.UInt32, high: mi.UInt32) -> tuple[mi.UInt32, mi.UInt32]:
            middle = (low + high) >> 1
            later = dr.gather(mi.UInt32, self.tails, middle) >= remaining
            return dr.select(later, middle, low), dr.select(later, high, middle)

        start = mi.UInt32(0), mi.UInt32(self.parents)
        parent, _ = dr.while_loop(start, lambda low, high: high > low + 1, bisect)
        return parent, dr.gather(mi.UInt32, self.tails, parent) - remaining, self.lane < total


def repeated(counts: mi.UInt32) -> Steps[Repeats | None]:
    """Repeat lane `i` `counts[i]` times. Return None if no lane is left."""
    (tails,), (total,) = yield from totals(counts)
    return Repeats.of(tails, total) if total else None


def nth_bit(bits: mi.UInt32, number: mi.UInt32, most: int) -> mi.UInt32:
    """Return the position of set bit `number`, counted from 0, of `most` bits at most."""
    for skipped in range(most - 1):
        bits = dr.select(skipped < number, bits & (bits - 1), bits)
    return dr.minimum(dr.tzcnt(bits), most - 1)
