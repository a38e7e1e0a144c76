"""Group the lanes that have equal hashes. No result depends on the order in which threads run."""

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.branches import condition
from radar_sim_ros.propagation.device.kernels import blank, in_place, struct, write

SPILL, LAST = range(2)


@struct
class KeyTable:
    """A hash table. Lanes `claim` their buckets in one kernel, are `add`ed in the next, and may be
    asked about in a third. Only the first `size` lanes may be active.

    Any lane of a key may come to hold it. That holder's row then stands for the key.
    """

    rows: mi.UInt32
    """Two columns. `SPILL` has 1 plus the holder of each key that got no bucket. Only these keys
    need slow atomics, with linear probing. `LAST` has the last lane, if that is not the holder."""
    buckets: mi.UInt32 | None
    sums: mi.Float64 | None
    """The weights of all lanes but the holder. Few lanes with no weights need neither array."""

    @classmethod
    def blank(cls, lanes: int, summed: bool = False) -> "KeyTable":
        rows = blank(mi.UInt32, 2 * lanes, 0)
        if not summed:
            return cls(rows, None, None)
        return cls(rows, blank(mi.UInt32, 2 * lanes), blank(mi.Float64, lanes, 0))

    def claim(self, key: mi.UInt64, size: mi.UInt32, active: mi.Bool) -> None:
        write(self.buckets, dr.arange(mi.UInt32, len(key)), _bucket(key, size), active)

    def add(
        self, key: mi.UInt64, size: mi.UInt32, active: mi.Bool, weight: mi.Float | None = None
    ) -> mi.UInt32:
        """Return the holder of each active lane's key."""
        lane = dr.arange(mi.UInt32, len(key))

        def probe(row: mi.UInt32, *_: object) -> tuple[mi.UInt32, mi.UInt32, mi.Bool]:
            held, claimed = dr.scatter_cas(in_place(self.rows), 0, lane + 1, 2 * row + SPILL)
            holder, following = dr.select(claimed, lane, held - 1), row + 1
            lost = dr.gather(mi.UInt64, key, holder) != key
            return dr.select(following == size, 0, following), holder, lost

        holder, lost = mi.UInt32(0), mi.Bool(active)
        if self.buckets is not None:
            holder = dr.gather(mi.UInt32, self.buckets, _bucket(key, size), active)
            lost = active & (dr.gather(mi.UInt64, key, holder) != key)
        start = dr.mul_hi(mi.UInt32(key >> 16), size), holder, lost
        with dr.scoped_set_flag(dr.JitFlag.OptimizeLoops, False):
            _, holder, _ = dr.while_loop(start, lambda *state: condition(state[-1]), probe)
        # A bucket mostly keeps the last lane that claimed it, so few lanes are later.
        direct, later, last = dr.ReduceMode.Direct, active & (lane > holder), 2 * holder + LAST
        dr.scatter_reduce(dr.ReduceOp.Max, in_place(self.rows), lane, last, later, direct)
        if weight is not None:
            # Summing float32 weights in float64 is exact, and thus independent of the order.
            others = active & (lane != holder)
            dr.scatter_add(in_place(self.sums), mi.Float64(weight), holder, others, direct)
        return holder

    def is_last(self, holder: mi.UInt32, active: mi.Bool) -> mi.Bool:
        """Return whether each lane is the last that was added with its key."""
        last = dr.maximum(holder, dr.gather(mi.UInt32, self.rows, 2 * holder + LAST, active))
        return active & (dr.arange(mi.UInt32, len(holder)) == last)

    def total(self, holder: mi.UInt32, weight: mi.Float, active: mi.Bool) -> mi.Float:
        own = mi.Float64(dr.gather(mi.Float, weight, holder, active))
        return mi.Float(own + dr.gather(mi.Float64, self.sums, holder, active))


def _bucket(key: mi.UInt64, size: mi.UInt32) -> mi.UInt32:
    return dr.mul_hi(mi.UInt32(key >> 32), 2 * size)
