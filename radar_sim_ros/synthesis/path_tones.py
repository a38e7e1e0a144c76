"""The kernels that turn paths into the tones of the transform.

With F = f0 + S t_fast the transmitted frequency and t the time from the trace, a path of delay
tau + tau' t has the phase F (tau + tau' t) - S (tau + tau' t)^2 / 2, in cycles. For paths whose
rates are tau' = r + d, near one reference r, that is its phase F r t - S (r t)^2 / 2 plus

    (F tau - S tau^2 / 2)  +  (d - S tau tau' / Fc) F t  -  S (r d + d^2 / 2) t^2

The first two terms are what the transform of grid.py sums. The last is kept small, and enters by
its mean.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Value
from radar_sim_ros.base.device import Device
from radar_sim_ros.propagation.path_arrays import Bounces, Waves
from radar_sim_ros.sensor import Frontend, Sensor
from radar_sim_ros.sensor.waveform import SPEED_OF_LIGHT
from radar_sim_ros.synthesis.array import wavefront
from radar_sim_ros.synthesis.tones import STILL, Tone, Tones

OUT_OF_BAND, LASTING, BRIEF = range(3)
RATE_UNIT = 2.0**-50
"""The extremes of the paths' rates are found as integers, in this unit."""
RESPONSE_STEPS = 2**14
"""The filters' gain is interpolated between so many beat frequencies. They rise as squares, since
it changes fastest near zero."""


@dataclass(frozen=True, eq=False)
class Sweep:
    """What the kernels need of a sensor, in SI units."""

    slope: Any
    carrier: Any
    frequency: Any
    """At the sample to which the transform refers its phases."""
    sample_rate: Any
    sampling_time: Any
    edge: Any
    """The beat frequency from which nothing passes."""
    gains: Any
    """sqrt(W): the filters' response times the transmitted amplitude."""

    @classmethod
    def of(cls, sensor: Sensor, device: Device) -> "Sweep":
        waveform, edge = sensor.waveform, (sensor.frontend or Frontend()).edge(sensor.waveform.band)
        # The last two are just below the edge, which may be sharp.
        beats = edge * np.minimum(np.arange(RESPONSE_STEPS + 2) / RESPONSE_STEPS, 1 - 1e-9) ** 2
        gains = (sensor.response(beats) * sensor.tx_power**0.5).astype(np.complex64)
        middle = waveform.slope * (waveform.samples // 2) / waveform.sample_rate
        return cls(
            slope=waveform.slope,
            carrier=waveform.centre_frequency,
            frequency=waveform.start_frequency + middle,
            sample_rate=waveform.sample_rate,
            sampling_time=waveform.sampling_time,
            edge=edge,
            gains=device.put(gains),
        )

    def beat(self, delay: Any, rate: Any) -> Any:
        return self.slope * delay + self.carrier * rate

    def gain(self, beat: Value) -> Any:
        place = ops.sqrt(ops.clip(ops.single(beat * (1 / self.edge)), 0, 1)) * RESPONSE_STEPS
        low, high = (self.gains[ops.integer(place) + step] for step in (0, 1))
        return low + (high - low) * (place - ops.floor(place))


class Output(NamedTuple):
    """Where a kernel writes its tones, and the cells of their grid in one cycle."""

    tones: Tones
    rows: Any
    period: Any


def survey(path: Value, waves: Waves, sweep: Sweep, kinds: Array, extremes: Array) -> None:
    """Write whether each path is `LASTING`, and raise `extremes` to -rate and rate if it is."""
    rate = _rate(waves, path)
    beat = sweep.beat(waves.delay[path], rate)
    kind = ops.where((beat >= 0) & (beat < sweep.edge), LASTING, OUT_OF_BAND)
    if waves.span is not None:
        start, end = waves.span.column(path, 2)
        kind *= ops.where((abs(start) < np.inf) & (abs(end) < np.inf), BRIEF, 1)
    kinds[path] = kind
    ops.skip_if(kind != LASTING)
    for side, value in enumerate((-rate, rate)):
        extremes.raise_at(side, ops.integer(ops.ceil(value * (1 / RATE_UNIT))))


def lasting_tones(
    item: Value,
    paths: tuple[Waves, Bounces | None],
    sweep: Sweep,
    output: Output,
    kinds: Array,
    indices: Array | None,
    reference: Value,
    chirp_period: Value,
    mean_square_time: Value,
) -> None:
    """Write a tone for each path, or for each at `indices`. It is silent unless `LASTING`."""
    path, waves = item if indices is None else indices[item], paths[0]
    output.tones.table[item] = 0, 0, 0, 0
    ops.skip_if(kinds[path] != LASTING)
    delay, rate, slope = waves.delay[path], _rate(waves, path), sweep.slope
    doppler = ((rate - reference) * sweep.carrier - slope * delay * rate) * chirp_period
    curvature = (rate * rate - reference * reference) * mean_square_time
    cycles = sweep.frequency * delay - slope / 2 * (delay * delay + curvature)
    beat = delay * (slope / sweep.sample_rate)
    _write(item, path, paths, sweep, output, delay, beat, doppler, cycles)


def brief_tones(
    item: Value,
    paths: tuple[Waves, Bounces | None],
    sweep: Sweep,
    output: Output,
    chosen: Array,
    times: Array,
) -> None:
    """Write a tone for each of the `chosen` (path or chirp, tones), in that chirp alone.

    The transform is given a tone's chirp in place of its Doppler, so an FFT of the result returns
    each tone to its own chirp. A tone's frequency is taken as constant in the chirp, whose middle
    is at `times`.
    """
    (path, chirp), waves, chirps = chosen.column(item, 2), paths[0], times.shape[0]
    (start, end), rate, slope = waves.span.column(path, 2), _rate(waves, path), sweep.slope
    delay = waves.delay[path] + rate * (times[chirp] - (start + end) / 2)
    column = (chirp - chirps // 2) / chirps
    mean_square = sweep.sampling_time * sweep.sampling_time / 12
    cycles = sweep.frequency * delay - slope * (delay * delay / 2 - rate * mean_square)
    cycles += column * ((chirps - 1) / 2)
    beat = (slope * delay + (sweep.frequency - slope * delay) * rate) / sweep.sample_rate
    _write(item, path, paths, sweep, output, delay, beat, column, cycles)


def _write(
    item: Value,
    path: Value,
    paths: tuple[Waves, Bounces | None],
    sweep: Sweep,
    output: Output,
    delay: Value,
    beat: Value,
    doppler: Value,
    cycles: Value,
) -> None:
    """`beat`, `doppler` and the phase `cycles` are the transform's, at the radar's origin."""
    (waves, bounces), tones = paths, output.tones
    gain = sweep.gain(sweep.beat(delay, _rate(waves, path)))
    strength = waves.amplitude[path] * ops.phasor(cycles) * gain
    row, column = beat * output.rows, doppler * output.period + STILL
    whole = ops.clip(ops.floor(column), tones.first_column, tones.first_column + tones.columns - 1)
    Tone(
        column=whole,
        column_rest=column - whole,
        real=strength.real,
        imag=strength.imag,
        row=ops.floor(row),
        row_rest=row - ops.floor(row),
        cycles_per_metre=(sweep.frequency - sweep.slope * delay) * (1 / SPEED_OF_LIGHT),
        range_rate=waves.range_rate[path],
        out=waves.departure.column(path, 3),
        back=waves.arrival.column(path, 3),
        curved=() if bounces is None else wavefront(path, waves, bounces),
    ).write(tones.table[item])


def _rate(waves: Waves, path: Value) -> Any:
    """The change of a path's delay in a second."""
    return ops.double(waves.range_rate[path]) * (2 / SPEED_OF_LIGHT)
