"""Find the plane waves beside a peak of mixed paths.

The two mixed paths lie halfway between a target and its mirror image, in range and in Doppler.
Together they are stronger than either, so the target is often only a shoulder of their peak. Once
the paths are separated by direction, each plane wave has a peak of its own.
"""

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.processing.angle_estimation import MIN_WAVE_SHARE
from radar_sim_ros.processing.multipath import Separated

REACH = 3
"""Bins from the peak. A plane wave that is further away has its own peak in the map."""
OFFSETS = np.arange(-REACH - 1, REACH + 2)
"""The rows and columns around a peak that are needed."""
MIN_RESIDUAL_SHARE = 0.25
"""A wave with less energy, relative to the residual, could be a sidelobe of another target."""


def hidden_peaks(
    around: Separated, noise: Floats, evidence: float, channels: int, energy: float
) -> tuple[Ints, Ints, Ints, Ints, Floats]:
    """Find each direction's nearest peak, from the paths in the cells at `OFFSETS` x `OFFSETS`.

    Return the peaks' cell, their direction, their offsets in rows and in columns, and the
    amplitudes (3, 3, peaks) around them. `noise` is W in each of the `channels`, and `energy` is
    that of a signature.
    """
    paths, residual = (
        own.reshape(len(OFFSETS), len(OFFSETS), *own.shape[1:]) for own in around[:2]
    )
    power, unexplained = np.diagonal(paths, axis1=-2, axis2=-1), residual - noise * channels
    least = np.maximum(
        np.maximum(
            evidence * noise[:, None] * np.diagonal(around.noise_gain, axis1=1, axis2=2),
            MIN_RESIDUAL_SHARE * unexplained[..., None] / energy,
        ),
        MIN_WAVE_SHARE * np.maximum(paths.max(axis=(-2, -1))[..., None], power.max(axis=(0, 1))),
    )
    patches = np.lib.stride_tricks.sliding_window_view(power, (3, 3), axis=(0, 1))
    is_peak = (power > least)[1:-1, 1:-1] & (power[1:-1, 1:-1] >= patches.max(axis=(-2, -1)))
    inner = OFFSETS[1:-1]
    remoteness = np.where(is_peak, np.add.outer(inner**2, inner**2)[..., None, None], np.inf)
    cell, direction = np.nonzero(is_peak.any(axis=(0, 1)))
    nearest = remoteness.reshape(-1, *power.shape[2:]).argmin(axis=0)[cell, direction]
    row, column = np.divmod(nearest, len(inner))
    amplitudes = np.sqrt(patches[row, column, cell, direction]).transpose(1, 2, 0)
    return cell, direction, inner[row], inner[column], amplitudes
