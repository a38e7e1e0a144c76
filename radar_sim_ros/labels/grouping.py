"""Group equal keys without sorting them."""

import numpy as np

from radar_sim_ros.base.arrays import Ints

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def representatives(keys: Ints) -> Ints:
    """Return for each int64 key the index of an equal key, which is the same for all equal keys.

    It uses a hash table, and is several times as fast as `np.unique`.
    """
    bits = len(keys).bit_length() + 1
    slots = (keys.view(np.uint64) * _MULTIPLIER >> np.uint64(64 - bits)).view(np.int64)
    table = np.empty(1 << bits, np.intp)
    table[slots] = np.arange(len(keys))
    found = table.take(slots)
    if len(collided := np.flatnonzero(keys.take(found) != keys)):
        found[collided] = collided.take(representatives(keys.take(collided)))
    return found
