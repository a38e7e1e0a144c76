"""Passes over large arrays that suit the processor's caches."""

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats

BLOCK_VALUES = 2**16


def blocks(count: int, values_each: int) -> list[slice]:
    """Runs of `count` items that are small enough to work on at once; never an empty list."""
    step = max(BLOCK_VALUES // values_each, 1)
    return [slice(start, start + step) for start in range(0, max(count, 1), step)]


def padded_width(columns: int) -> int:
    """A width, of at least `columns`, that puts complex64 rows an odd number of cache lines apart.

    With a large power of two between them, an FFT down the columns takes three times as long.
    """
    return columns + (8 - columns) % 16


def mean_power(values: Complexes) -> Floats:
    """The mean of |values|^2 along the last axis, in one pass. They must be complex64."""
    parts = values.view(np.float32)
    return np.asarray(np.einsum("...c,...c->...", parts, parts) / np.float32(values.shape[-1]))
