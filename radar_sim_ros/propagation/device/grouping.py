"""Group the lanes that have equal hashes. No result depends on the order in which threads run."""

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.branches import condition
from radar_sim_ros.propagation.device.kernels import blank, in_place, struct, write

EMPTY = 2**32 - 1


@struct
class KeyTable:
    """A hash table. Lanes `claim` their buckets in one kernel, are `add`ed in the next, and may be
    asked about in a third.

    Any lane of a key may come to hold its bucket. That holder's row of `first` and `sums` then
    stands for the key.
    """

    buckets: mi.UInt32
    spill: mi.UInt32
    """For the keys that lost their bucket. Only these need slow atomics, with linear probing."""
    size: mi.UInt32
    """The number of entries in `spill`. There are twice as many buckets."""
    first: mi.UInt32
    sums: mi.Float64 | None
    """The weights of all lanes but the holder."""

    @classmethod
    def blank(cls, lanes: int, summed: bool = False) -> "KeyTable":
        spill, first = (blank(mi.UInt32, lanes, EMPTY) for _ in range(2))
        sums = blank(mi.Float64, lanes, 0) if summed else None
        return cls(blank(mi.UInt32, 2 * lanes), spill, blank(mi.UInt32, 2, lanes), first, sums)

    def claim(self, key: mi.UInt64, active: mi.Bool) -> None:
        write(self.buckets, dr.arange(mi.UInt32, len(key)), self._bucket(key), active)

    def add(self, key: mi.UInt64, active: mi.Bool, weight: mi.Float | None = None) -> mi.UInt32:
        """Return the holder of each active lane's key, and otherwise `EMPTY`."""
        lane, size = dr.arange(mi.UInt32, len(key)), dr.gather(mi.UInt32, self.size, mi.UInt32(0))

        def probe(position: mi.UInt32, *_: object) -> tuple[mi.UInt32, mi.UInt32, mi.Bool]:
            holder, claimed = dr.scatter_cas(in_place(self.spill), EMPTY, lane, position)
            holder = dr.select(claimed, lane, holder)
            following = dr.select(position + 1 == size, 0, position + 1)
            return following, holder, dr.gather(mi.UInt64, key, holder) != key

        holder = dr.gather(mi.UInt32, self.buckets, self._bucket(key), active)
        lost = active & (dr.gather(mi.UInt64, key, holder) != key)
        start = dr.mul_hi(mi.UInt32(key >> 16), size), dr.select(active, holder, EMPTY), lost
        with dr.scoped_set_flag(dr.JitFlag.OptimizeLoops, False):
            _, holder, _ = dr.while_loop(start, lambda *state: condition(state[-1]), probe)
        direct, earlier = dr.ReduceMode.Direct, active & (lane < holder)
        dr.scatter_reduce(dr.ReduceOp.Min, in_place(self.first), lane, holder, earlier, direct)
        if weight is not None:
            # Summing float32 weights in float64 is exact, and thus independent of the order.
            others = active & (lane != holder)
            dr.scatter_add(in_place(self.sums), mi.Float64(weight), holder, others, direct)
        return holder

    def is_first(self, holder: mi.UInt32) -> mi.Bool:
        """Return whether each lane is the first that was added with its key."""
        first = dr.minimum(holder, dr.gather(mi.UInt32, self.first, holder, holder != EMPTY))
        return (holder != EMPTY) & (dr.arange(mi.UInt32, len(holder)) == first)

    def total(self, holder: mi.UInt32, weight: mi.Float, active: mi.Bool) -> mi.Float:
        own = mi.Float64(dr.gather(mi.Float, weight, holder, active))
        return mi.Float(own + dr.gather(mi.Float64, self.sums, holder, active))

    def _bucket(self, key: mi.UInt64) -> mi.UInt32:
        return dr.mul_hi(mi.UInt32(key >> 32), 2 * dr.gather(mi.UInt32, self.size, mi.UInt32(0)))
