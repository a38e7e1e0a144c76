"""Tell a road's speckle from targets.

A road's echo is weak, and extends in range or, close to the radar, in Doppler. A guard rail also
extends in range and a pedestrian in Doppler, but their echoes are stronger.
"""

import numpy as np

from radar_sim_ros.base.arrays import Bools, Floats
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Value
from radar_sim_ros.processing.cfar import median
from radar_sim_ros.processing.settings import ClutterSettings

NEIGHBOURS = 16
"""A peak is compared with so many bins along each axis: every other one, from 3 to 17 each way."""
NOISE_MARGIN = 0.7
"""Their median counts as clutter only above the noise times 1 + this / sqrt(channels)."""
DOPPLER_RCS_MARGIN_DB = 10.0
"""The RCS limit for clutter is this much lower along Doppler than along range."""


def surroundings(power: Array, row: Value, column: Value) -> list[Value]:
    """Within a kernel, return the median power of a peak's neighbours in range and in Doppler."""
    last, neighbours = power.shape[0] - 1, ops.local(np.float32, 2, NEIGHBOURS)
    for number in ops.loop(NEIGHBOURS):
        offset = 2 * number - NEIGHBOURS + ops.where(number < NEIGHBOURS // 2, -1, 3)
        # The range axis is mirrored at its ends, and Doppler is periodic.
        neighbours[0, number] = power[ops.maximum(last - abs(last - abs(row + offset)), 0), column]
        neighbours[1, number] = power[row, (column + offset) % power.shape[1]]
    return [median(own, NEIGHBOURS) for own in neighbours.first(2)]


def is_clutter(
    power: Floats,
    around: Floats,
    rcs_dbsm: Floats,
    noise: Floats,
    channels: int,
    settings: ClutterSettings,
) -> Bools:
    """Return which peaks are clutter, given their `surroundings` and their rows' noise."""
    level = around - noise * (1 + NOISE_MARGIN / channels**0.5)
    buried = power < level * 10 ** (settings.margin_db / 10)
    in_range, in_doppler = (
        rcs_dbsm < settings.max_rcs_dbsm - n for n in (0, DOPPLER_RCS_MARGIN_DB)
    )
    return np.asarray(buried[0] & in_range | buried[1] & in_doppler)
