"""The echoes in a cube, as a coherent sum over paths.

With F = f0 + S t_fast the transmitted frequency and t the time from the trace, a path of delay
tau + tau' t has the phase F (tau + tau' t) - S (tau + tau' t)^2 / 2, in cycles. For paths whose
rates are tau' = r + d, near one reference r, that is its phase F r t - S (r t)^2 / 2 plus

    (F tau - S tau^2 / 2)  +  (d - S tau tau' / Fc) F t  -  S (r d + d^2 / 2) t^2

The first two terms are what the transform of grid.py sums. The last is kept small, and enters by
its mean.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats, Ints, phasor
from radar_sim_ros.base.device import Device
from radar_sim_ros.base.serial_blas import serial_matmul
from radar_sim_ros.base.simd import aligned_zeros
from radar_sim_ros.base.thread_pool import Map
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.sensor import Sensor, Waveform
from radar_sim_ros.sensor.waveform import SPEED_OF_LIGHT
from radar_sim_ros.synthesis.array import Wavefronts
from radar_sim_ros.synthesis.engine import CPU, Engine, Sum
from radar_sim_ros.synthesis.grid import Grid, Sampling, grid_for
from radar_sim_ros.synthesis.tones import STILL, Tones

BAND_BINS = 4000
"""The most Doppler bins in one transform, which bounds its memory."""
BAND_CURVATURE = 3e-3
"""The most cycles for S tau' (band's width) (block's length)^2, which bounds the dropped term."""
MAX_TONES = 2**19
"""The most tones of brief paths in one transform, which bounds its memory."""


def sum_echoes(
    paths: Paths,
    sensor: Sensor,
    chirps: range | None = None,
    explicit: bool = False,
    gains: Complexes | None = None,
    engine: Engine = CPU,
    parallel: Map = map,
) -> Complexes:
    """Return the echoes (samples, chirps, channels) in sqrt(W), after the IF filters.

    The cube covers a whole frame, or the block `chirps`, and `paths` are traced at its middle. An
    `explicit` array sees curved wavefronts. `gains` (tx, rx) are the channels' errors. `parallel`
    maps over runs of channels. The cube is on the engine's device.
    """
    waveform, n_rx, put = sensor.waveform, len(sensor.antennas.rx), engine.device.put
    chirps, parallel = chirps or range(waveform.chirps), parallel if engine is CPU else map
    sent = np.arange(chirps.start * sensor.slots, chirps.stop * sensor.slots)
    # A transmitter that is off in most chirps is sampled only in its own. With a pause after each
    # round, only the chirps of one slot are evenly spaced, so each slot is sampled alone.
    stride = sensor.slots if waveform.mimo == "tdm" or sensor.pause else 1
    period = stride * waveform.chirp_interval + sensor.pause
    sampling = Sampling(
        samples=waveform.samples,
        chirps=len(sent) // stride,
        sweep=waveform.slope / waveform.sample_rate / waveform.centre_frequency,
        tick=1 / (waveform.sample_rate * period),
        period=period,
    )
    code = sensor.code[sent % sensor.round_length].reshape(sampling.chirps, stride, -1)
    slot, tx = (sender.repeat(n_rx) for sender in np.nonzero(code.any(axis=0)))
    rx = np.arange(len(tx)) % n_rx
    channels = _channels(sensor, sampling, tx, rx, slot - (stride - 1) / 2, gains)
    paths = engine.paths(paths, explicit)
    shape = waveform.samples, sampling.chirps, stride * n_rx
    zeros: Any = aligned_zeros if engine is CPU else partial(np.zeros, like=paths.delay)
    adc: Complexes = zeros(shape, np.complex64)
    for number, group in enumerate(_Groups(sensor, sampling, engine, paths, explicit)):
        step = group.sum.channels_at_once
        runs = [slice(start, start + step) for start in range(0, len(tx), step)]
        tables = [channels[:, run] for run in runs]
        if waveform.mimo == "tdm" and not (number or group.brief):
            # Most cubes have one group, and it is quicker to scale them whole.
            list(parallel(group.fill, tables, [adc[:, :, run] for run in runs]))
            adc *= group.factor[:, :, None]
            continue
        for run, block in zip(runs, parallel(group.echoes, tables), strict=True):
            if waveform.mimo == "tdm":
                adc[:, :, run] += block
                continue
            place = slot[run] * n_rx + rx[run]
            places = np.arange(place.min(), place.max() + 1)
            weights = code[:, slot[run], tx[run], None] * (place[:, None] == places)
            coded = serial_matmul(block.swapaxes(0, 1), put(weights)).swapaxes(0, 1)
            adc[:, :, places[0] : places[-1] + 1] += coded
    return adc.reshape(waveform.samples, len(chirps), -1)


def _channels(
    sensor: Sensor, sampling: Sampling, tx: Ints, rx: Ints, lag: Floats, gains: Complexes | None
) -> Floats:
    """Return a table with a row for each field of `Channels`. `lag` is in chirp intervals."""
    waveform, antennas = sensor.waveform, sensor.antennas
    gain = np.ones(len(tx)) if gains is None else gains[tx, rx]
    beat_per_metre = waveform.slope / waveform.sample_rate / SPEED_OF_LIGHT
    rows = [*np.array(antennas.tx)[tx].T, *np.array(antennas.rx)[rx].T]
    rows += [lag * waveform.chirp_interval, gain.real, gain.imag]
    rows += [np.full(len(tx), beat_per_metre * grid_for(sampling).rows)]
    return np.array(rows, np.float32)


@dataclass(frozen=True, eq=False)
class _Group:
    """Paths that take one transform for each channel."""

    device: Device
    sum: Sum
    factor: Complexes
    """(samples, chirps) what the transform's result is multiplied by."""
    brief: bool = False

    def fill(self, channels: Floats, block: Complexes) -> None:
        """Write the transform's result to `block` (samples, chirps, channels)."""
        cells = self.device.ifft(self.sum(channels), axis=1, norm="forward", overwrite_x=True)
        chirps, early = block.shape[1], block.shape[1] // 2
        block[:, :early] = cells[:, cells.shape[1] - early :]
        block[:, early:] = cells[:, : chirps - early]

    def echoes(self, channels: Floats) -> Complexes:
        """Return (samples, chirps, channels)."""
        block = self.device.empty((*self.factor.shape, channels.shape[1]), np.complex64)
        self.fill(channels, block)
        block *= self.factor[:, :, None]
        if self.brief:
            return self.device.fft(block, axis=1, norm="forward", overwrite_x=True)
        return block


class _Groups:
    """The paths that are within the IF band, in groups."""

    def __init__(
        self, sensor: Sensor, sampling: Sampling, engine: Engine, paths: Paths, explicit: bool
    ) -> None:
        self._sensor, self._waveform, self._sampling = sensor, sensor.waveform, sampling
        self._engine, self._paths, self._couplings = engine, paths, None
        self._device = engine.device
        self._amplitude, self._delay = paths.amplitude, paths.delay
        self._motion = [paths.range_rate, *paths.departure.T, *paths.arrival.T]
        if explicit and len(paths):
            fronts = Wavefronts.of(paths, engine.device)
            self._motion += fronts.fields
            self._couplings = fronts.couplings
        self._rate = self._motion[0].astype(float) * (2 / SPEED_OF_LIGHT)
        waveform = self._waveform
        self._frequency = (
            waveform.start_frequency
            + waveform.slope * (waveform.samples // 2) / waveform.sample_rate
        )

    def __iter__(self) -> Iterator[_Group]:
        sampling, span, device = self._sampling, self._paths.span, self._device
        beat = _beat(self._waveform, self._delay, self._rate)
        passed = (beat >= 0) & (beat < self._waveform.band)
        if span is None:
            yield from self._bands(np.flatnonzero(passed))
            return
        brief = self._paths.brief
        yield from self._bands(np.flatnonzero(passed & device.put(~brief)))
        indices = np.flatnonzero(device.get(passed) & brief)
        times = (np.arange(sampling.chirps) - (sampling.chirps - 1) / 2) * sampling.period
        first, end = np.searchsorted(times, span[indices].T)
        counts = np.maximum(end - first, 0)
        chirp = (first - np.cumsum(counts) + counts).repeat(counts) + np.arange(counts.sum())
        indices = indices.repeat(counts)
        for start in range(0, len(indices), MAX_TONES):
            own = slice(start, start + MAX_TONES)
            yield self._brief(indices[own], chirp[own], span[indices[own]].mean(axis=1))

    def _bands(self, indices: Ints) -> Iterator[_Group]:
        """Yield the paths at `indices`, which last for all chirps, in groups of similar rate."""
        if not len(indices):
            return
        waveform, duration = self._waveform, self._sampling.chirps * self._sampling.period
        rate = self._rate.take(indices)
        low, high = self._device.get(np.stack([rate.min(), rate.max()])).tolist()
        fastest = max(-low, high)
        curvature = waveform.slope * fastest * duration**2 / BAND_CURVATURE
        per_band = max(waveform.centre_frequency * duration / BAND_BINS, curvature)
        if max(high - low, fastest) * per_band < 1:
            yield self._band(indices, rate, 0.0)
            return
        band = ((rate - low) * per_band).astype(int)
        for number in self._device.get(np.unique(band)).tolist():
            own = np.flatnonzero(band == number)
            middle = (low + number / per_band + min(low + (number + 1) / per_band, high)) / 2
            yield self._band(indices.take(own), rate.take(own), middle)

    def _band(self, indices: Ints, rate: Floats, reference: float) -> _Group:
        sampling, waveform, grid = self._sampling, self._waveform, grid_for(self._sampling)
        delay, slope, carrier = self._delay.take(indices), waveform.slope, waveform.centre_frequency
        doppler = ((rate - reference) * carrier - slope * delay * rate) * sampling.period
        curvature = (rate**2 - reference**2) * grid.mean_square_time
        cycles = self._frequency * delay - slope / 2 * (delay**2 + curvature)
        beat = delay * (slope / waveform.sample_rate)
        factor = grid.correction.astype(np.complex64)
        if reference:
            walk = reference * sampling.period * sampling.time
            factor *= phasor((carrier * sampling.stretch - slope * walk / 2) * walk)
        summed = self._sum(grid, indices, delay, rate, beat, doppler, cycles)
        return _Group(self._device, summed, self._device.put(factor))

    def _brief(self, indices: Ints, chirp: Ints, instant: Floats) -> _Group:
        """Sum a tone for each path at `indices`, in its `chirp` alone. It was traced at `instant`.

        The transform is given a tone's chirp in place of its Doppler, so an FFT of the result
        returns each tone to its own chirp. A tone's frequency is taken as constant in the chirp.
        """
        sampling, waveform, put = self._sampling, self._waveform, self._device.put
        grid, chirps = grid_for(replace(sampling, sweep=0.0, tick=0.0)), sampling.chirps
        time = sampling.time[waveform.samples // 2].take(chirp) * sampling.period - instant
        indices, column, slope = put(indices), put((chirp - chirps // 2) / chirps), waveform.slope
        rate = self._rate.take(indices)
        delay = self._delay.take(indices) + rate * put(time)
        mean_square = (waveform.samples / waveform.sample_rate) ** 2 / 12
        cycles = self._frequency * delay - slope * (delay**2 / 2 - rate * mean_square)
        cycles += column * ((chirps - 1) / 2)
        beat = (slope * delay + (self._frequency - slope * delay) * rate) / waveform.sample_rate
        factor = grid.correction * phasor(np.arange(chirps) * (chirps // 2) / chirps)
        summed = self._sum(grid, indices, delay, rate, beat, column, cycles)
        return _Group(self._device, summed, put(factor), brief=True)

    def _sum(
        self,
        grid: Grid,
        indices: Ints,
        delay: Floats,
        rate: Floats,
        beat: Floats,
        doppler: Floats,
        cycles: Floats,
    ) -> Sum:
        """`beat`, `doppler` and the phase `cycles` are the transform's, at the radar's origin."""
        sensor, waveform = self._sensor, self._waveform
        motion = [field.take(indices) for field in self._motion]
        strength = self._amplitude.take(indices) * phasor(cycles) * sensor.tx_power**0.5
        if sensor.frontend:
            strength *= sensor.response(_beat(waveform, delay, rate))
        if sensor.antennas.tx_elements:
            strength *= sensor.array_factor(np.stack(motion[1:4], axis=-1))
        fields = [*_split(beat * grid.rows), *_split(doppler * grid.period + STILL)]
        fields += [strength.real, strength.imag]
        fields += [(self._frequency - waveform.slope * delay) / SPEED_OF_LIGHT, *motion]
        tones = Tones(*(field.astype(np.float32, copy=False) for field in fields))
        return self._engine.sum(grid, tones, self._couplings)


def _split(cells: Floats) -> tuple[Floats, Floats]:
    whole = np.floor(cells)
    return whole, cells - whole


def _beat(waveform: Waveform, delay: Floats, rate: Floats) -> Floats:
    return waveform.slope * delay + waveform.centre_frequency * rate
