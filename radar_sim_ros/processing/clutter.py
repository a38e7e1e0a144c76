"""Telling a road's speckle from targets.

A road is faint, and goes on in range or, close to the radar, in Doppler. A guard rail goes on in
range and a pedestrian in Doppler, but they are not so faint.
"""

import numpy as np

from radar_sim_ros.base.arrays import Bools, Floats, Ints
from radar_sim_ros.processing.settings import ClutterSettings

STEPS = np.concatenate([np.arange(-17, -2, 2), np.arange(3, 18, 2)])
"""The bins round a peak that it is held against."""
ONSET = 0.7
"""Over the root of the channels, how far their median may top the noise and be no clutter."""
DOPPLER_DEPTH_DB = 10.0
"""What goes on in Doppler must be this much fainter than what goes on in range."""


def is_clutter(
    power: Floats,
    cells: tuple[Ints, Ints],
    rcs_dbsm: Floats,
    noise: Floats,
    channels: int,
    settings: ClutterSettings,
) -> Bools:
    """(cells,) for peaks of the map `power`, given each one's RCS and the noise in its row."""
    (rows, columns), last = cells, len(power) - 1
    # The range axis is mirrored at its ends, and Doppler is periodic.
    ranges = (last - abs(last - abs(rows[:, None] + STEPS))).clip(0, last)
    speeds = (columns[:, None] + STEPS) % power.shape[1]
    clutter = np.zeros(len(rows), bool)
    for around, depth_db in (
        (power[ranges, columns[:, None]], 0.0),
        (power[rows[:, None], speeds], DOPPLER_DEPTH_DB),
    ):
        level = np.sort(around)[:, len(STEPS) // 2] - noise * (1 + ONSET / channels**0.5)
        buried = power[cells] < level * 10 ** (settings.margin_db / 10)
        clutter |= buried & (rcs_dbsm < settings.max_rcs_dbsm - depth_db)
    return clutter
