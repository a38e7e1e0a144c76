"""The echoes in a cube, as a coherent sum over paths.

With F = f0 + S t_fast the transmitted frequency and t the time from the trace, a path of delay
tau + tau' t has the phase F (tau + tau' t) - S (tau + tau' t)^2 / 2, in cycles. For paths whose
rates are tau' = r + d, near one reference r, that is its phase F r t - S (r t)^2 / 2 plus

    (F tau - S tau^2 / 2)  +  (d - S tau tau' / Fc) F t  -  S (r d + d^2 / 2) t^2

The first two terms are what `Transform` sums. The last is kept small, and enters by its mean.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats, Ints, phasor
from radar_sim_ros.base.thread_pool import Map
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.sensor import Sensor, Waveform
from radar_sim_ros.sensor.waveform import SPEED_OF_LIGHT
from radar_sim_ros.synthesis.array import ElementPathOffsets, Position
from radar_sim_ros.synthesis.engine import CPU, Engine
from radar_sim_ros.synthesis.transform import Sampling, Transform, transform_for

BAND_BINS = 2000
"""The most Doppler bins in one transform, which bounds its memory."""
BAND_CURVATURE = 3e-3
"""The most cycles for S tau' (band's width) (block's length)^2, which bounds the dropped term."""
MAX_TONES = 2**19
"""The most tones of brief paths in one transform, which bounds its memory."""

_Part = tuple[Floats, Complexes]
"""For each path: a term of its row in the transform, and a factor of its strength."""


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
    maps over the channels.
    """
    parallel = parallel if engine.threaded else map
    waveform, antennas = sensor.waveform, sensor.antennas
    chirps, n_tx, n_rx = chirps or range(waveform.chirps), len(antennas.tx), len(antennas.rx)
    gains = np.ones((n_tx, n_rx), np.complex64) if gains is None else gains
    if antennas.tx_elements:
        paths = replace(paths, amplitude=paths.amplitude * sensor.array_factor(paths.departure))
    sent = np.arange(chirps.start * sensor.slots, chirps.stop * sensor.slots)
    # A transmitter that is off in most chirps is sampled only in its own. With a pause after each
    # round, only the chirps of one slot are evenly spaced, so each slot is sampled alone.
    stride = sensor.slots if waveform.mimo == "tdm" or sensor.pause else 1
    period = stride * waveform.chirp_interval + sensor.pause
    senders = [
        (tx, slot) for tx, slot in np.ndindex(n_tx, stride) if sensor.code[slot::stride, tx].any()
    ]
    sampling = Sampling(
        samples=waveform.samples,
        chirps=len(sent) // stride,
        sweep=waveform.slope / waveform.sample_rate / waveform.centre_frequency,
        tick=1 / (waveform.sample_rate * period),
        period=period,
    )
    weights = engine.put(sensor.code[sent % sensor.round_length].T[:, None] * gains[:, :, None])
    # Chirps last for now, so that each task writes whole rows.
    shape = waveform.samples, stride, n_rx, sampling.chirps
    adc = np.zeros_like(weights, np.complex64, order="C", shape=shape)

    def add(group: _Group, slot: int, rx: int) -> None:
        for sender, (tx, sender_slot) in enumerate(senders):
            if sender_slot == slot:
                adc[:, slot, rx] += group.sample(sender, rx) * weights[tx, rx, slot::stride]

    lags = [(tx, (slot - (stride - 1) / 2) * waveform.chirp_interval) for tx, slot in senders]
    slots, receivers = zip(*np.ndindex(stride, n_rx), strict=True)
    for group in _groups(_Setup(sensor, sampling, lags, explicit, engine, parallel), paths):
        list(parallel(partial(add, group), slots, receivers))
    cube = engine.get(adc.transpose(0, 3, 1, 2).copy(order="C"))
    return cube.reshape(waveform.samples, len(chirps), -1)


def _groups(setup: "_Setup", paths: Paths) -> Iterator["_Group"]:
    """Yield the paths that are within the IF band, in groups that each take one transform."""
    waveform, sampling = setup.sensor.waveform, setup.sampling
    rate, brief = _delay_rate(paths.range_rate), paths.brief
    beat = _beat(waveform, paths.delay, rate)
    passed = (beat >= 0) & (beat < waveform.band)
    lasting = np.flatnonzero(passed & ~brief)
    for indices in _bands(lasting, rate.take(lasting), waveform, sampling.chirps * sampling.period):
        yield _DopplerBand(setup, paths, indices)
    if paths.span is None:
        return
    indices = np.flatnonzero(passed & brief)
    times = (np.arange(sampling.chirps) - (sampling.chirps - 1) / 2) * sampling.period
    first, end = np.searchsorted(times, paths.span[indices].T)
    counts = np.maximum(end - first, 0)
    chirp = (first - np.cumsum(counts) + counts).repeat(counts) + np.arange(counts.sum())
    indices = indices.repeat(counts)
    for start in range(0, len(indices), MAX_TONES):
        tones = slice(start, start + MAX_TONES)
        yield _BriefPaths(setup, paths, indices[tones], chirp[tones])


def _bands(passed: Ints, rate: Floats, waveform: Waveform, duration: float) -> Iterator[Ints]:
    """Yield the indices `passed` in groups of similar delay `rate`."""
    if not len(passed):
        return
    low, high = rate.min(), rate.max()
    per_band = max(
        waveform.centre_frequency * duration / BAND_BINS,
        waveform.slope * max(-low, high) * duration**2 / BAND_CURVATURE,
    )
    if (high - low) * per_band < 1:
        yield passed
        return
    band = ((rate - low) * per_band).astype(int)
    for number in np.flatnonzero(np.bincount(band)):
        yield passed[band == number]


@dataclass(frozen=True, eq=False)
class _Setup:
    """What all groups of paths in one cube share."""

    sensor: Sensor
    sampling: Sampling
    lags: list[tuple[int, float]]
    """Each sender's transmitter, and the seconds by which it lags the sampling."""
    explicit: bool
    engine: Engine
    parallel: Map


class _Group(ABC):
    """Sums a group of paths in one transform for each channel.

    Each channel has its own delay, not only a phase, so wide sweeps show beam squint. That delay is
    the sum of a tx and an rx part, so the parts are computed once for each element.
    """

    _transform: Transform
    _sum: Callable[[Floats, Complexes], Complexes]

    def __init__(self, setup: _Setup, paths: Paths, indices: Ints, delay: Floats) -> None:
        """`delay` is that of each path at `indices`, at the instant to which its phase refers."""
        sensor, engine = setup.sensor, setup.engine
        waveform, antennas, slope = sensor.waveform, sensor.antennas, sensor.waveform.slope
        own = delay, paths.range_rate.take(indices), paths.amplitude.take(indices)
        delay, range_rate, amplitude = map(engine.put, own)
        self._setup, self._delay, self._rate = setup, delay, _delay_rate(range_rate)
        self._plan()

        self._frequency = (
            waveform.start_frequency + slope * (waveform.samples // 2) / waveform.sample_rate
        )
        cycles_per_metre = (self._frequency - slope * delay) / SPEED_OF_LIGHT
        self._cycles_per_metre = cycles_per_metre.astype(np.float32)
        self._beat_per_metre = slope / waveform.sample_rate / SPEED_OF_LIGHT
        self._antennas = antennas
        self._offsets = ElementPathOffsets(paths, indices, setup.explicit, engine)

        def filtered() -> Complexes:
            beat = _beat(waveform, delay, self._rate)
            return amplitude * sensor.response(beat) if sensor.frontend else amplitude

        def element(end: int, position: Position, lag: float) -> _Part:
            return self._part(self._offsets.at(end, position) + range_rate * (2 * lag))

        jobs: list[Callable[[], Any]] = [self._at_origin, filtered, self._common_factor]
        lags = setup.lags
        self._tx_positions = [antennas.tx[tx] for tx, _ in lags]
        jobs += [partial(element, 0, antennas.tx[tx], lag) for tx, lag in lags]
        jobs += [partial(element, 1, position, 0.0) for position in antennas.rx]
        (row, strength), size, self._after, *parts = setup.parallel(lambda job: job(), jobs)
        strength *= size
        self._tx = [(row + row_term, strength * factor) for row_term, factor in parts[: len(lags)]]
        self._rx = parts[len(lags) :]

    @abstractmethod
    def _plan(self) -> None:
        """Set `_transform` and `_sum`."""

    @abstractmethod
    def _at_origin(self) -> _Part:
        """Return each path's row and phase for elements at the radar's origin."""

    @abstractmethod
    def _common_factor(self) -> Complexes:
        """Return the (samples, chirps) factor of the transform's result."""

    def _part(self, offset: Floats, which: Ints | slice = slice(None)) -> _Part:
        row = self._transform.row(offset * self._beat_per_metre)
        return row, phasor(offset * self._cycles_per_metre[which])

    def sample(self, sender: int, rx: int) -> Complexes:
        """Return (samples, chirps): the echoes from one sender at one receiver."""
        (row, strength), (row_term, factor) = self._tx[sender], self._rx[rx]
        row, strength = row + row_term, strength * factor
        if len(mirrored := self._offsets.mirrored):
            rest = self._offsets.between(self._tx_positions[sender], self._antennas.rx[rx])
            row_term, factor = self._part(rest, mirrored)
            row[mirrored] += row_term
            strength[mirrored] *= factor
        return self._sum(row, strength) * self._after


class _DopplerBand(_Group):
    """Paths of similar range rate that last for all of the chirps."""

    def __init__(self, setup: _Setup, paths: Paths, indices: Ints) -> None:
        super().__init__(setup, paths, indices, paths.delay.take(indices))

    def _plan(self) -> None:
        setup, rate, waveform = self._setup, self._rate, self._setup.sensor.waveform
        self._reference = float(rate.min() + rate.max()) / 2
        doppler = (rate - self._reference) * waveform.centre_frequency
        doppler = (doppler - waveform.slope * self._delay * rate) * setup.sampling.period
        self._transform = transform_for(setup.sampling, float(abs(doppler).max()), setup.engine)
        self._sum = self._transform.at(doppler)

    def _at_origin(self) -> _Part:
        sampling, waveform, delay = self._setup.sampling, self._setup.sensor.waveform, self._delay
        mean_square = float(np.mean(sampling.time**2) * sampling.period**2)
        curvature = (self._rate**2 - self._reference**2) * mean_square
        strength = phasor(self._frequency * delay - waveform.slope * (delay**2 + curvature) / 2)
        return self._transform.row(delay * (waveform.slope / waveform.sample_rate)), strength

    def _common_factor(self) -> Complexes:
        sampling, sensor = self._setup.sampling, self._setup.sensor
        carrier, slope = sensor.waveform.centre_frequency, sensor.waveform.slope
        walk = self._reference * sampling.period * sampling.time
        drift = phasor((carrier * sampling.stretch - slope * walk / 2) * walk)
        return self._setup.engine.put(drift) * self._transform.after * sensor.tx_power**0.5


class _BriefPaths(_Group):
    """Paths that each last for a few chirps, and add one tone to each of those.

    The transform is given a tone's chirp in place of its Doppler, so an FFT of the result returns
    each tone to its own chirp. A tone's frequency is taken as constant during the chirp.
    """

    def __init__(self, setup: _Setup, paths: Paths, indices: Ints, chirp: Ints) -> None:
        """Each tone is the path at `indices` in its `chirp`."""
        assert paths.span is not None
        sampling, waveform = setup.sampling, setup.sensor.waveform
        time = sampling.time[waveform.samples // 2].take(chirp) * sampling.period
        time -= paths.span[indices].mean(axis=1)
        delay = paths.delay.take(indices) + _delay_rate(paths.range_rate.take(indices)) * time
        self._column = setup.engine.put((chirp - sampling.chirps // 2) / sampling.chirps)
        super().__init__(setup, paths, indices, delay)

    def _plan(self) -> None:
        plain = replace(self._setup.sampling, sweep=0.0, tick=0.0)
        self._transform = transform_for(plain, 0.5, self._setup.engine)
        self._sum = self._transform.at(self._column)

    def _at_origin(self) -> _Part:
        sampling, waveform, delay = self._setup.sampling, self._setup.sensor.waveform, self._delay
        slope, rate = waveform.slope, self._rate
        mean_square = (waveform.samples / waveform.sample_rate) ** 2 / 12
        cycles = self._frequency * delay - slope * (delay**2 / 2 - rate * mean_square)
        beat = slope * delay + (self._frequency - slope * delay) * rate
        row = self._transform.row(beat / waveform.sample_rate)
        return row, phasor(cycles + self._column * ((sampling.chirps - 1) / 2))

    def _common_factor(self) -> Complexes:
        chirps = self._setup.sampling.chirps
        shift = self._setup.engine.put(phasor(np.arange(chirps) * (chirps // 2) / chirps))
        return self._transform.after * shift * self._setup.sensor.tx_power**0.5

    def sample(self, sender: int, rx: int) -> Complexes:
        return self._setup.engine.fft.fft(super().sample(sender, rx), norm="forward")


def _beat(waveform: Waveform, delay: Floats, rate: Floats) -> Floats:
    return waveform.slope * delay + waveform.centre_frequency * rate


def _delay_rate(range_rate: Floats) -> Floats:
    return range_rate.astype(float) * (2 / SPEED_OF_LIGHT)
