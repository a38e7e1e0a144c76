"""Tell a road's speckle from targets.

A road's echo is weak, and extends in range or, close to the radar, in Doppler. A guard rail also
extends in range and a pedestrian in Doppler, but their echoes are stronger.
"""

import numpy as np

from radar_sim_ros.base.arrays import Bools, Floats, Ints
from radar_sim_ros.processing.settings import ClutterSettings

NEIGHBOUR_OFFSETS = np.concatenate([np.arange(-17, -2, 2), np.arange(3, 18, 2)])
"""The offsets of the bins that a peak is compared with."""
NOISE_MARGIN = 0.7
"""Their median counts as clutter only above the noise times 1 + this / sqrt(channels)."""
DOPPLER_RCS_MARGIN_DB = 10.0
"""The RCS limit for clutter is this much lower along Doppler than along range."""


def is_clutter(
    power: Floats,
    cells: tuple[Ints, Ints],
    rcs_dbsm: Floats,
    noise: Floats,
    channels: int,
    settings: ClutterSettings,
) -> Bools:
    """Return which peaks of the map `power` are clutter, given their RCS and their rows' noise."""
    (rows, columns), last = cells, len(power) - 1
    # The range axis is mirrored at its ends, and Doppler is periodic.
    ranges = (last - abs(last - abs(rows[:, None] + NEIGHBOUR_OFFSETS))).clip(0, last)
    speeds = (columns[:, None] + NEIGHBOUR_OFFSETS) % power.shape[1]
    clutter = np.zeros(len(rows), bool)
    for neighbours, rcs_margin_db in (
        (power[ranges, columns[:, None]], 0.0),
        (power[rows[:, None], speeds], DOPPLER_RCS_MARGIN_DB),
    ):
        level = np.sort(neighbours)[:, len(NEIGHBOUR_OFFSETS) // 2] - noise * (
            1 + NOISE_MARGIN / channels**0.5
        )
        buried = power[cells] < level * 10 ** (settings.margin_db / 10)
        clutter |= buried & (rcs_dbsm < settings.max_rcs_dbsm - rcs_margin_db)
    return clutter
