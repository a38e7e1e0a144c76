"""Group equal keys, and sum by group. No result depends on the order of a GPU's threads."""

from collections.abc import Iterable

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def groups(keys: Ints) -> Ints:
    """Return a number below `len(keys)` for each int64 key, which only equal keys share."""
    if isinstance(keys, np.ndarray):
        return representatives(keys)
    return np.unique(keys, return_inverse=True)[1]


def sums(group: Ints, values: Floats, size: int) -> Floats:
    """Return (..., size) in float64: the sum of `values` (..., items) in each item's `group`.

    A GPU adds integers, in units of the group's largest value, as float sums would not repeat.
    """
    if isinstance(values, np.ndarray):
        rows = [np.bincount(group, row, size) for row in np.atleast_2d(values)]
        return np.asarray(rows if values.ndim > 1 else rows[0], float)
    values = values.T.astype(float, order="C")
    largest, totals = np.zeros((2, size, *values.shape[1:]), np.uint64, like=values)
    # Positive floats are in the order of their bits.
    np.maximum.at(largest, group, abs(values).view(np.uint64))
    unit = np.maximum(largest.view(float) * (len(group) / 2**62), np.finfo(float).tiny)
    np.add.at(totals, group, (values / unit.take(group, axis=0)).astype(np.int64).view(np.uint64))
    return (totals.view(np.int64) * unit).T


def histogram(bins: Iterable[Ints], values: Floats, size: int) -> Floats:
    """Return (size,) the `sums` of `values` (items,), where each counts in all of its `bins`."""
    if isinstance(values, np.ndarray):
        return np.asarray(sum(sums(own, values, size) for own in bins))
    every = list(bins)
    return sums(np.concatenate(every), np.concatenate([values] * len(every)), size)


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
