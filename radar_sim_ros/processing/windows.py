"""FFT windows, and what each does to a tone and to noise."""

from functools import cached_property

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.processing.settings import WindowName

COSINE_TERMS: dict[WindowName, tuple[float, ...]] = {
    "rectangular": (1.0,),
    "hann": (0.5, 0.5),
    "hamming": (0.54, 0.46),
    "blackman": (0.42, 0.5, 0.08),
    "blackman_harris": (0.35875, 0.48829, 0.14128, 0.01168),
}
OVERSAMPLING = 32
"""Points per bin at which a window's response is tabulated."""
MAX_CORRELATION = 0.05
"""Cells whose noise powers correlate by less than this count as independent."""


def taper(name: WindowName, position: Floats) -> Floats:
    """Evaluate the window at positions from -0.5 to 0.5."""
    terms = [a * np.cos(2 * np.pi * k * position) for k, a in enumerate(COSINE_TERMS[name])]
    return np.asarray(np.sum(terms, axis=0))


class Window:
    """w[n] = sum_k a_k cos(2 pi k (n - (N - 1) / 2) / N), scaled to a sum of one.

    So a tone in the middle of a bin keeps its amplitude, and no sample is thrown away.
    """

    def __init__(self, name: WindowName, size: int) -> None:
        weights = taper(name, (np.arange(size) - (size - 1) / 2) / size)
        self.size = size
        self.weights: Floats = weights / weights.sum()
        self._response = np.abs(np.fft.fft(self.weights, OVERSAMPLING * size))

    @property
    def noise_gain(self) -> float:
        """White noise power in one bin over that in one sample."""
        return float(np.sum(self.weights**2))

    @cached_property
    def correlation(self) -> Floats:
        """(size,) the correlation between the noise powers of two cells k bins apart."""
        return np.abs(np.fft.fft(self.weights**2) / self.noise_gain) ** 2

    @cached_property
    def independent_lag(self) -> int:
        """How many bins apart two cells must be for their noise to be independent."""
        return int(np.argmax(np.append(self.correlation, 0) < MAX_CORRELATION))

    @cached_property
    def leakage(self) -> Floats:
        """(size,) the largest amplitude of a tone k bins from its peak, relative to the peak."""
        offsets = np.arange(-OVERSAMPLING // 2, OVERSAMPLING // 2 + 1)
        away = self._response.take(
            OVERSAMPLING * np.arange(self.size)[:, None] + offsets, mode="wrap"
        )
        return (away / self._response[offsets]).max(axis=1)

    def spread(self, reach: int) -> Floats:
        """The share of a tone's power in the bins within `reach` of its own, on average."""
        offsets = OVERSAMPLING * np.arange(-reach, reach + 1)[:, None] + np.arange(
            -OVERSAMPLING // 2, OVERSAMPLING // 2
        )
        power = np.mean(self._response.take(offsets, mode="wrap") ** 2, axis=1)
        return np.asarray(power / power.sum())

    def interpolate(self, below: Floats, peak: Floats, above: Floats) -> tuple[Floats, Floats]:
        """A tone's offset in bins from its peak, and the share of its amplitude that the peak has.

        Inverts (|W(1 - x)| - |W(1 + x)|) / |W(x)|, which is exact for a lone tone in any window.
        """
        if self.size < 3:
            return np.zeros_like(peak), np.ones_like(peak)
        (tilts, offsets, shares), tilt = self._tilts, (above - below) / peak
        return np.interp(tilt, tilts, offsets), np.interp(tilt, tilts, shares)

    @cached_property
    def _tilts(self) -> tuple[Floats, Floats, Floats]:
        steps, response = np.arange(-OVERSAMPLING // 2, OVERSAMPLING // 2 + 1), self._response
        tilts = (response[OVERSAMPLING - steps] - response[OVERSAMPLING + steps]) / response[steps]
        return tilts, steps / OVERSAMPLING, response[steps]
