"""Gaussian random numbers from 16 random bits each.

On one CPU core, 2^20 float32 values take 2.3 ms, against 4.7 ms for NumPy 2.4's
`Generator.standard_normal` with the same SFC64 generator. Another method would also change the
noise of every seeded frame.
"""

from functools import cache

import numpy as np
from scipy.special import ndtri

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.device import HOST, Device

LEVELS = 2**16
TAILS = 128
"""The number of levels beyond 3.1 standard deviations, which are too wide for one value each."""


def fill_normal(rng: np.random.Generator, out: Floats, device: Device = HOST) -> None:
    """Fill a float32 vector by the inverse distribution function, rounded by at most 0.0023.

    False alarms come from the tails, so there the position within a level is drawn too. The
    bits are drawn on the host, so every device gets the same numbers.
    """
    levels = rng.bit_generator.random_raw(-(-len(out) // 4)).view(np.uint16)[: len(out)]
    middles = _middles(device)
    for run in device.blocks(len(out), 4):
        out[run] = middles.take(device.put(levels[run]))
    rare = np.flatnonzero(levels < TAILS)
    out[device.put(rare)] = device.put(_quantile(levels[rare] + rng.random(len(rare))))


def _quantile(levels: Floats) -> Floats:
    """The levels start in the upper tail and wrap round, so that one comparison finds both."""
    share = (levels - TAILS / 2) / LEVELS
    return np.asarray(np.copysign(1, share) * ndtri(np.maximum(abs(share), 1e-20)), np.float32)


@cache
def _middles(device: Device) -> Floats:
    return device.put(_quantile(np.arange(LEVELS) + 0.5))
