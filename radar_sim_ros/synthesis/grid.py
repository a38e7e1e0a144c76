"""The geometry of the non-uniform Fourier transform that sums echoes.

For tones (beat, doppler), in cycles a sample and cycles a chirp, the transform sums

    s[n, m] = sum of strength exp(j 2 pi (beat (n - n0) + doppler stretch[n] (m + lag[n])))

`stretch` is each sample's frequency over the carrier, which gives range walk, and `lag` holds its
time within the chirp, which gives in-chirp Doppler. It has four steps:

1. Spread the tones onto a grid, whose columns cover every speed without aliasing.
2. Take an FFT down each column, from beat to sample.
3. Fold: for each sample, spread the columns at their stretched frequencies onto one Doppler period.
4. Take an FFT over that period, from Doppler to chirp, and divide out the taps' spectra.

The error is near -69 dB. A `Sum` does the first three steps.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy.fft

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.synthesis.tones import BAND, TAPS, tap_spectrum


@dataclass(frozen=True)
class Sampling:
    samples: int
    chirps: int
    sweep: float
    """The change of frequency from one sample to the next, over the carrier."""
    tick: float
    """The time from one sample to the next, in chirp periods."""
    period: float
    """Seconds."""

    @property
    def stretch(self) -> Floats:
        """(samples, 1)."""
        return 1 + self.sweep * self._from_middle

    @property
    def time(self) -> Floats:
        """(samples, chirps) m + lag[n]: chirp periods from the middle of the block."""
        return self.tick * self._from_middle + np.arange(self.chirps) - (self.chirps - 1) / 2

    @property
    def _from_middle(self) -> Floats:
        return np.arange(self.samples)[:, None] - (self.samples - 1) / 2


class Grid:
    """The sizes and tables for one sampling. n0 is `samples // 2`."""

    def __init__(self, sampling: Sampling) -> None:
        self.samples, self.chirps = samples, chirps = sampling.samples, sampling.chirps
        stretch, time = sampling.stretch, sampling.time
        self.rows = _cells(samples)
        self.period = _cells(chirps * stretch[-1, 0])
        """The columns in one cycle a chirp."""
        mode = np.arange(samples)[:, None] - samples // 2
        middle = time[:, chirps // 2, None]
        per_sample = mode % self.rows, stretch - 1, stretch * middle / self.period
        self.per_sample = np.hstack(per_sample).T.astype(np.float32, order="C")
        """(3, samples) each sample's row after step 2; and per column, the cells by which step 3
        moves it and the cycles by which it turns it."""
        spectra = tap_spectrum(mode / self.rows) * tap_spectrum(stretch * time / self.period)
        spectra *= tap_spectrum((np.arange(chirps) - chirps // 2) / self.period)
        self.correction = (1 / spectra).astype(np.float32)
        """(samples, chirps) the factor of step 4."""
        self.mean_square_time = float(np.mean(time**2) * sampling.period**2)


grid_for = lru_cache(maxsize=8)(Grid)


def _cells(outputs: float) -> int:
    return int(scipy.fft.next_fast_len(max(int(np.ceil(outputs / 2 / BAND)), 2 * TAPS), real=True))
