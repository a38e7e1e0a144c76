"""The echoes in a cube, as a coherent sum over paths.

With F = f0 + S t_fast the transmitted frequency and t the time from the trace, a path of delay
tau + tau' t has the phase F (tau + tau' t) - S (tau + tau' t)^2 / 2, in cycles. For paths whose
rates are tau' = r + d, near one reference r, that is its phase F r t - S (r t)^2 / 2 plus

    (F tau - S tau^2 / 2)  +  (d - S tau tau' / Fc) F t  -  S (r d + d^2 / 2) t^2

The first two terms are what `Transform` sums. The last is kept small, and enters by its mean.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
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
from radar_sim_ros.synthesis.transform import Sampling, transform_for

BAND_BINS = 2000
"""The most Doppler bins in one transform, which bounds its memory."""
BAND_CURVATURE = 3e-3
"""The most cycles for S tau' (band's width) (block's length)^2, which bounds the dropped term."""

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

    def add(band: _DopplerBand, slot: int, rx: int) -> None:
        for sender, (tx, sender_slot) in enumerate(senders):
            if sender_slot == slot:
                adc[:, slot, rx] += band.sample(sender, rx) * weights[tx, rx, slot::stride]

    lags = [(tx, (slot - (stride - 1) / 2) * waveform.chirp_interval) for tx, slot in senders]
    slots, receivers = zip(*np.ndindex(stride, n_rx), strict=True)
    for indices in _bands(paths, sensor, sampling.chirps * period):
        band = _DopplerBand(paths, indices, sensor, sampling, lags, explicit, engine, parallel)
        list(parallel(partial(add, band), slots, receivers))
    cube = engine.get(adc.transpose(0, 3, 1, 2).copy(order="C"))
    return cube.reshape(waveform.samples, len(chirps), -1)


def _bands(paths: Paths, sensor: Sensor, duration: float) -> Iterator[Ints]:
    """Yield the indices of the paths within the IF band, in groups of similar range rate."""
    waveform, rate = sensor.waveform, _delay_rate(paths.range_rate)
    beat = _beat(waveform, paths.delay, rate)
    passed = np.flatnonzero((beat >= 0) & (beat < waveform.band))
    if not len(passed):
        return
    rate = rate.take(passed)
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


class _DopplerBand:
    """Sums a group of paths of similar range rate.

    Each channel has its own delay, not only a phase, so wide sweeps show beam squint. That delay is
    the sum of a tx and an rx part, so the parts are computed once for each element.
    """

    def __init__(
        self,
        paths: Paths,
        indices: Ints,
        sensor: Sensor,
        sampling: Sampling,
        lags: list[tuple[int, float]],
        explicit: bool,
        engine: Engine,
        parallel: Map,
    ) -> None:
        """`lags` has each sender's transmitter, and the seconds by which it lags the sampling."""
        waveform, antennas = sensor.waveform, sensor.antennas
        carrier, slope, time = waveform.centre_frequency, waveform.slope, sampling.time
        own = paths.delay, paths.range_rate, paths.amplitude
        delay, range_rate, amplitude = (engine.put(values.take(indices)) for values in own)
        rate = _delay_rate(range_rate)
        reference = float(rate.min() + rate.max()) / 2
        doppler = ((rate - reference) * carrier - slope * delay * rate) * sampling.period
        self._transform = transform = transform_for(sampling, float(abs(doppler).max()), engine)
        self._sum = transform.at(doppler)

        origin = waveform.start_frequency + slope * (waveform.samples // 2) / waveform.sample_rate
        self._cycles_per_metre = ((origin - slope * delay) / SPEED_OF_LIGHT).astype(np.float32)
        self._beat_per_metre = slope / waveform.sample_rate / SPEED_OF_LIGHT
        self._antennas, self._offsets = (
            antennas,
            ElementPathOffsets(paths, indices, explicit, engine),
        )

        def at_origin() -> _Part:
            curvature = (rate**2 - reference**2) * float(np.mean(time**2) * sampling.period**2)
            strength = phasor(origin * delay - slope * (delay**2 + curvature) / 2)
            return transform.row(delay * (slope / waveform.sample_rate)), strength

        def filtered() -> Complexes:
            beat = _beat(waveform, delay, rate)
            return amplitude * sensor.response(beat) if sensor.frontend else amplitude

        def drift() -> Complexes:
            walk = reference * sampling.period * time
            own = phasor((carrier * sampling.stretch - slope * walk / 2) * walk)
            return engine.put(own) * transform.after * sensor.tx_power**0.5

        def element(end: int, position: Position, lag: float) -> _Part:
            return self._part(self._offsets.at(end, position) + range_rate * (2 * lag))

        jobs: list[Callable[[], Any]] = [at_origin, filtered, drift]
        self._tx_positions = [antennas.tx[tx] for tx, _ in lags]
        jobs += [partial(element, 0, antennas.tx[tx], lag) for tx, lag in lags]
        jobs += [partial(element, 1, position, 0.0) for position in antennas.rx]
        (row, strength), size, self._after, *parts = parallel(lambda job: job(), jobs)
        strength *= size
        self._tx = [(row + row_term, strength * factor) for row_term, factor in parts[: len(lags)]]
        self._rx = parts[len(lags) :]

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


def _beat(waveform: Waveform, delay: Floats, rate: Floats) -> Floats:
    return waveform.slope * delay + waveform.centre_frequency * rate


def _delay_rate(range_rate: Floats) -> Floats:
    return range_rate.astype(float) * (2 / SPEED_OF_LIGHT)
