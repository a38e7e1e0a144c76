"""Gaussian random numbers, each a function of a key and of its place, so the same on any device.

One takes 16 bits of a hash and a table of the inverse distribution function, which rounds it by at
most 0.0023. False alarms come from the tails, so there the position within a level is drawn too.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.special import ndtri

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Value, Variable
from radar_sim_ros.base.device import HOST, Device

LEVELS = 2**16
TAILS = 128
"""The number of levels beyond 3.1 standard deviations, which are too wide for one value each."""
TAIL_STEPS = 64
"""The tails are tabulated at so many points for each unit of sqrt(-2 ln p), in which they are
almost straight."""
INCREMENT = 0x9E3779B97F4A7C15
"""SplitMix64's, from one number to the next."""


def fill_normal(key: int, out: Floats, deviation: Floats, device: Device = HOST) -> None:
    """Fill `out` (rows, a multiple of four) float32, with a standard `deviation` for each row."""
    device.run(_fill, (len(out), out.shape[1] // 4), key, _quantiles(device), deviation, out)


@dataclass(frozen=True, eq=False)
class _Quantiles:
    middles: Any
    """Of the levels, which start in the upper tail and wrap round, so one test finds both tails."""
    tail: Any

    def __call__(self, level: Value, key: Value) -> Value:
        value = Variable(self.middles[level])
        with ops.when(level < TAILS):
            uniform = (ops.double(ops.mixed(key) >> 11) + 0.5) * 2.0**-53
            upper = level < TAILS // 2
            share = (ops.where(upper, level, level - TAILS // 2) + uniform) / LEVELS
            place = ops.sqrt(-2 * ops.log(share)) * TAIL_STEPS
            low, high = (self.tail[ops.integer(place) + step] for step in (0, 1))
            value.set((low + (high - low) * (place - ops.floor(place))) * ops.where(upper, 1, -1))
        return value


@cache
def _quantiles(device: Device) -> _Quantiles:
    middles = ndtri((np.arange(LEVELS) + 0.5 - TAILS / 2) / LEVELS % 1)
    tail = -ndtri(np.exp(-((np.arange(10 * TAIL_STEPS) / TAIL_STEPS) ** 2) / 2))
    return _Quantiles(*(device.put(own.astype(np.float32)) for own in (middles, tail)))


def _fill(
    row: Value, word: Value, key: Value, quantiles: _Quantiles, deviation: Array, out: Array
) -> None:
    bits = ops.mixed(key + (row * out.shape[1] // 4 + word) * INCREMENT)
    for part in range(4):
        level = (bits >> (16 * part)) % LEVELS
        out[row, 4 * word + part] = quantiles(level, bits + part) * deviation[row]
