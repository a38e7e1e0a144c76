"""Finding the lanes whose hashes are equal. No result depends on the order that threads run in."""

import numpy as np

from radar_sim_ros.arrays import Ints
from radar_sim_ros.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import kernel, upload

VACANT = 2**32 - 1


def sum_by_key(key: mi.UInt64, weight: mi.Float) -> mi.Float:
    """The positive weights of each key, all moved to the first lane that has one.

    This is a hash table with linear probing, so the many lanes of rays never leave the device.
    """
    count = len(key)
    table, earlier = (dr.full(mi.UInt32, VACANT, n) for n in (2 * count + 2, count + 1))
    sums, size = dr.zeros(mi.Float64, count + 1), upload(len(table), mi.UInt32)
    dr.make_opaque(table, earlier, sums)
    return _summed(key, weight, table, size, earlier, sums)


@kernel
def _summed(
    key: mi.UInt64,
    weight: mi.Float,
    table: mi.UInt32,
    size: mi.UInt32,
    earlier: mi.UInt32,
    sums: mi.Float64,
) -> mi.Float:
    lane, active = dr.arange(mi.UInt32, len(key)), weight > 0
    home = dr.mul_hi(mi.UInt32(key >> 32), size)
    # Lanes race for their keys' homes. Only those that another key beats need slow atomics.
    dr.scatter(table, lane, home, active)
    winner = dr.select(active, dr.gather(mi.UInt32, table, home), lane)
    dr.eval(winner)

    def clashes(holder: mi.UInt32) -> mi.Bool:
        return dr.gather(mi.UInt64, key, holder) != key

    def probe(place: mi.UInt32, *_: object) -> tuple[mi.UInt32, mi.UInt32, mi.Bool]:
        place = dr.select(place + 1 == size, 0, place + 1)
        holder, claimed = dr.scatter_cas(table, VACANT, lane, place)
        holder = dr.select(claimed, lane, holder)
        return place, holder, clashes(holder)

    _, holder, _ = dr.while_loop((home, winner, clashes(winner)), lambda *state: state[-1], probe)
    # Any lane of a key may have come to hold it. Float64 sums float32 exactly, in any order.
    direct = dr.ReduceMode.Direct
    dr.scatter_reduce(dr.ReduceOp.Min, earlier, lane, holder, lane < holder, direct)
    dr.scatter_add(sums, mi.Float64(weight), holder, active, direct)
    dr.eval(holder)
    leads = lane == dr.minimum(holder, dr.gather(mi.UInt32, earlier, holder))
    return mi.Float(dr.gather(mi.Float64, sums, holder, leads))


def group(keys: Ints, lanes: Ints) -> tuple[Ints, Ints]:
    """On the host: `lanes` sorted by their hashes, and where each run of equal hashes starts."""
    if not len(lanes):
        return lanes, lanes
    bits = np.uint64(int(lanes[-1]).bit_length())
    packed = keys[lanes] >> bits << bits | lanes.astype(np.uint64)
    packed.sort()
    hashes = packed >> bits
    starts = np.flatnonzero(np.append(True, hashes[1:] != hashes[:-1]))
    return (packed - (hashes << bits)).astype(np.intp), starts
