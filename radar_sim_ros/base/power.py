"""The mean power of complex samples."""

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Value, Variable
from radar_sim_ros.base.device import HOST, Device


def mean_power(values: Complexes, device: Device = HOST) -> Floats:
    """Return (rows, columns): the mean of |values|^2 along the last of three axes."""
    assert values.dtype == np.complex64 and values.ndim == 3
    power: Floats = device.empty(values.shape[:2], np.float32)
    device.run(_mean_power, power.shape, values.view(np.float32), power, count=values.shape[2])
    return power


def _mean_power(row: Value, column: Value, parts: Array, power: Array, *, count: int) -> None:
    own, total = parts[row, column], Variable(ops.single(0))
    for index in ops.loop(2 * count):
        total += own[index] * own[index]
    power[row, column] = total * (1 / count)
