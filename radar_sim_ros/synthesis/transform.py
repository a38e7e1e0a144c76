"""The non-uniform Fourier transform that sums echoes.

For points (beat, doppler), in cycles a sample and cycles a chirp, it sums

    s[n, m] = sum of strength exp(j 2 pi (beat (n - n0) + doppler stretch[n] (m + lag[n])))

`stretch` is each sample's frequency over the carrier, which gives range walk, and `lag` holds its
time within the chirp, which gives in-chirp Doppler. FINUFFT spreads the points onto a grid, an FFT
takes the beat axis, and a chirp-z transform with a ratio for each sample takes the other. That is
a type-3 transform in one dimension only, and takes under half the time of FINUFFT's in both.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from threading import get_ident
from typing import Any

import numpy as np
import scipy.fft

from radar_sim_ros.base.arrays import Complexes, Floats, phasor
from radar_sim_ros.synthesis.engine import Engine

TOLERANCE = 3e-4
UPSAMPLING = 1.25
"""Together these give an error near -69 dB."""
MARGIN = 16
"""Cells: more than the width of FINUFFT's kernel."""
WIDTHS_PER_OCTAVE = 6
MAX_FLOAT32_CELLS = 3000
"""Past this many cells a side, float32 cannot place a point well enough."""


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
    def cell(self) -> float:
        """The grid's step in Doppler."""
        return 1 / (UPSAMPLING * self.chirps * float(self.stretch[-1, 0]))

    @property
    def _from_middle(self) -> Floats:
        return np.arange(self.samples)[:, None] - (self.samples - 1) / 2


class Transform:
    """The transform for one sampling and Doppler width. Several threads may call it at once."""

    def __init__(self, sampling: Sampling, columns: int, engine: Engine) -> None:
        samples, chirps = sampling.samples, sampling.chirps
        rows = 2 * scipy.fft.next_fast_len(max(int(np.ceil(UPSAMPLING * samples / 2)), MARGIN))
        self._engine, self._shape, self._chirps = engine, (rows, columns), chirps
        self._doppler_scale = 2 * np.pi / (sampling.cell * columns)
        self._real: type = np.float32 if max(self._shape) <= MAX_FLOAT32_CELLS else np.float64
        mode = np.arange(samples)[:, None] - samples // 2

        # Bluestein: 2 l m = l^2 + m^2 - (m - l)^2 turns each row's sum into a convolution.
        ratio, time = sampling.cell * sampling.stretch, sampling.time
        column, chirp = np.arange(columns), np.arange(chirps)
        length = scipy.fft.next_fast_len(columns + chirps - 1, real=True)
        step = np.arange(length)
        step[chirps:] -= length
        self._before = engine.put(phasor(ratio * column * (column / 2 + time[:, :1])))
        self._filter = engine.put(scipy.fft.fft(phasor(-ratio * step**2 / 2), norm="forward"))
        # The grid's origins are at its middle; and the kernel's own spectrum is divided out.
        after = phasor(ratio * (chirp**2 / 2 - columns / 2 * time) - mode / 2)
        kernel = _kernel(mode / rows, engine) * _kernel(ratio * time, engine)
        self.after = engine.put(after / kernel.astype(np.float32))
        """(samples, chirps) the factor that `at` leaves out, for the caller to merge with
        others."""

    def row(self, beat: Floats) -> Floats:
        """Convert beat frequencies to grid rows for `at`. The rows of a beat's terms may be
        added."""
        return ((beat - np.rint(beat)) * (2 * np.pi)).astype(self._real, copy=False)

    def at(self, doppler: Floats) -> Callable[[Floats, Complexes], Complexes]:
        """Return a function from the points' rows and strengths to s / `after`; n0 = samples //
        2."""
        column: Floats = (doppler * self._doppler_scale).astype(self._real)
        plans = cache(lambda _thread: _spreader(self._shape, self._real, self._engine))
        return lambda row, strength: self._sum(plans(get_ident()), row, column, strength)

    def _sum(self, plan: Any, row: Floats, column: Floats, strength: Complexes) -> Complexes:
        fft = self._engine.fft
        plan.setpts(row, column)
        grid = plan.execute(strength.astype(plan.dtype, copy=False))
        grid = fft.ifft(grid.astype(np.complex64, copy=False), None, 0, "forward", overwrite_x=True)

        samples, columns = self._before.shape
        padded, middle = np.empty_like(self._filter), samples // 2
        np.multiply(grid[len(grid) - middle :], self._before[:middle], padded[:middle, :columns])
        np.multiply(grid[: samples - middle], self._before[middle:], padded[middle:, :columns])
        padded[:, columns:] = 0
        spectrum = fft.fft(padded, overwrite_x=True)
        spectrum *= self._filter
        return fft.ifft(spectrum, norm="forward", overwrite_x=True)[:, : self._chirps]


def transform_for(sampling: Sampling, doppler_reach: float, engine: Engine) -> Transform:
    """The transform for Doppler within this many cycles a chirp of zero."""
    cells = max(2 * doppler_reach / sampling.cell + MARGIN, 2 * MARGIN)
    # Round the width up to one of a few per octave, so that frames share cached transforms.
    octaves = np.ceil(WIDTHS_PER_OCTAVE * np.log2(cells)) / WIDTHS_PER_OCTAVE
    return _transform(sampling, 2 * int(np.ceil(2**octaves / 2)), engine)


_transform = lru_cache(maxsize=16)(Transform)


def _spreader(shape: tuple[int, ...], real: type, engine: Engine) -> Any:
    dtype = np.result_type(real, np.complex64)
    return engine.spreader(1, shape, eps=TOLERANCE, dtype=dtype, upsampfac=UPSAMPLING)


def _kernel(frequency: Floats, engine: Engine) -> Floats:
    """The spectrum of the spreading kernel, at cycles a cell."""
    return np.interp(np.abs(frequency), *_kernel_table(engine))


@cache
def _kernel_table(engine: Engine) -> tuple[Floats, Floats]:
    """Measure the kernel's spectrum from four points 1/4 cell apart, which cancels its aliases."""
    cells, shifts = 2 * MARGIN, np.arange(4) / 4
    plan, frequency = _spreader((cells, cells), np.float64, engine), np.linspace(0, 0.5, 2001)
    spectrum = np.zeros_like(frequency)
    for shift in shifts:
        position = engine.put(np.array([2 * np.pi * shift / cells]))
        plan.setpts(position, position)
        taps = engine.get(plan.execute(engine.put(np.ones(1, complex)))).real.sum(axis=0)
        taps /= np.sqrt(taps.sum())
        spectrum += (
            np.cos(2 * np.pi * np.outer(frequency, np.arange(cells) - MARGIN - shift)) @ taps
        )
    return frequency, spectrum / len(shifts)
