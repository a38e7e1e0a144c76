"""Fit the radar's channel errors to the sidelobes of each image's strongest echo, with no labels.

python -m validation.indoor.channels PATH_TO_RADARHD
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

from radar_sim_ros.base.arrays import Complexes, Floats
from validation.checks import MissingData
from validation.indoor.radarhd import (
    BEAM_AZIMUTHS,
    CHANNELS,
    RADAR_AZIMUTHS,
    RADAR_MAX_AZIMUTH,
    THRESHOLD,
    TUNING_RUNS,
    beams,
    measured_views,
)


def channel_gains(errors: Floats) -> Complexes:
    """Turn the gains in dB, followed by the phases in degrees, into factors."""
    gain_db, phase_deg = errors.reshape(2, CHANNELS)
    return np.asarray(10 ** (gain_db / 20) * np.exp(1j * np.radians(phase_deg)))


def fit_channels(images: Sequence[Floats]) -> tuple[Floats, Floats]:
    """Return each channel's gain in dB and phase in degrees.

    Amplitudes cannot show a mean or a slope in phase, nor tell these errors from their mirror image
    with opposite phases, which has the same beam.
    """
    seen = np.flatnonzero(np.abs(BEAM_AZIMUTHS) <= RADAR_MAX_AZIMUTH)
    shown = dict(zip(RADAR_AZIMUTHS.searchsorted(BEAM_AZIMUTHS[seen]), seen, strict=True))
    rows = np.full((len(images), len(BEAM_AZIMUTHS)), np.nan)
    for row, image in zip(rows, images, strict=True):
        level = image[image.max(axis=1).argmax(), list(shown)]
        row[list(shown.values())] = THRESHOLD ** (1 - level)
    middle = len(BEAM_AZIMUTHS) // 2
    centred = [np.roll(row, middle - np.nanargmax(row)) for row in rows]
    measured = np.ma.median(np.ma.masked_invalid(centred), axis=0)

    def misfit(errors: Floats) -> Floats:
        beam = beams(channel_gains(errors)) / CHANNELS
        # The second part prefers the smallest of the errors that give one beam.
        return np.r_[(np.maximum(beam, THRESHOLD) - measured).compressed(), 1e-3 * errors]

    gain_db, phase_deg = least_squares(misfit, np.zeros(2 * CHANNELS)).x.reshape(2, CHANNELS)
    index = np.arange(CHANNELS)
    return gain_db - gain_db.mean(), phase_deg - np.polyval(np.polyfit(index, phase_deg, 1), index)


if __name__ == "__main__":
    try:
        views = measured_views(Path(sys.argv[1]), TUNING_RUNS, 500)
    except MissingData as error:
        raise SystemExit(str(error)) from None
    gains, phases = fit_channels([view.radar for view in views])
    print(f"channel_gain_db: {gains.round(1).tolist()}")
    print(f"channel_phase_deg: {phases.round().tolist()}")
