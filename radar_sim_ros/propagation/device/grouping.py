"""Group the lanes that have equal hashes. No result depends on the order in which threads run."""

import numpy as np

from radar_sim_ros.base.arrays import Ints
from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import kernel, upload

EMPTY = 2**32 - 1


def sum_by_key(key: mi.UInt64, weight: mi.Float) -> mi.Float:
    """Sum the positive weights of each key into the first lane that has one. Other lanes get zero.

    This uses a hash table with linear probing, so the rays never have to be copied to the host.
    """
    count = len(key)
    table, first_lane = (dr.full(mi.UInt32, EMPTY, n) for n in (2 * count + 2, count + 1))
    sums, size = dr.zeros(mi.Float64, count + 1), upload(len(table), mi.UInt32)
    dr.make_opaque(table, first_lane, sums)
    return _sum_by_key(key, weight, table, size, first_lane, sums)


@kernel
def _sum_by_key(
    key: mi.UInt64,
    weight: mi.Float,
    table: mi.UInt32,
    size: mi.UInt32,
    first_lane: mi.UInt32,
    sums: mi.Float64,
) -> mi.Float:
    lane, active = dr.arange(mi.UInt32, len(key)), weight > 0
    bucket = dr.mul_hi(mi.UInt32(key >> 32), size)
    # All lanes write to their buckets at once. Only those that lose to another key need slow
    # atomics.
    dr.scatter(table, lane, bucket, active)
    winner = dr.select(active, dr.gather(mi.UInt32, table, bucket), lane)
    dr.eval(winner)

    def collides(holder: mi.UInt32) -> mi.Bool:
        return dr.gather(mi.UInt64, key, holder) != key

    def probe(position: mi.UInt32, *_: object) -> tuple[mi.UInt32, mi.UInt32, mi.Bool]:
        position = dr.select(position + 1 == size, 0, position + 1)
        holder, claimed = dr.scatter_cas(table, EMPTY, lane, position)
        holder = dr.select(claimed, lane, holder)
        return position, holder, collides(holder)

    _, holder, _ = dr.while_loop(
        (bucket, winner, collides(winner)), lambda *state: state[-1], probe
    )
    # Any lane of a key may hold its bucket, so find the first. Summing float32 weights in float64
    # is exact, and thus independent of the order.
    direct = dr.ReduceMode.Direct
    dr.scatter_reduce(dr.ReduceOp.Min, first_lane, lane, holder, lane < holder, direct)
    dr.scatter_add(sums, mi.Float64(weight), holder, active, direct)
    dr.eval(holder)
    is_first = lane == dr.minimum(holder, dr.gather(mi.UInt32, first_lane, holder))
    return mi.Float(dr.gather(mi.Float64, sums, holder, is_first))


def group(keys: Ints, lanes: Ints) -> tuple[Ints, Ints]:
    """Sort `lanes` by their keys on the host. Also return where each run of equal keys starts."""
    if not len(lanes):
        return lanes, lanes
    bits = np.uint64(int(lanes[-1]).bit_length())
    packed = keys[lanes] >> bits << bits | lanes.astype(np.uint64)
    packed.sort()
    hashes = packed >> bits
    starts = np.flatnonzero(np.append(True, hashes[1:] != hashes[:-1]))
    return (packed - (hashes << bits)).astype(np.intp), starts
