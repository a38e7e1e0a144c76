"""One radar's hardware, from the echoes at its antennas to the numbers that its ADC gives."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from radar_sim_ros.base.arrays import Complexes, phasor
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Complex, Value
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.base.seeds import stream
from radar_sim_ros.base.thread_pool import Map, thread_pool
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.sensor import Frontend, Sensor
from radar_sim_ros.sensor.frontend import Interferer
from radar_sim_ros.synthesis.echoes import EchoSum
from radar_sim_ros.synthesis.interference import add_interference
from radar_sim_ros.synthesis.noise import Noise, NoiseSource


class _Adc(NamedTuple):
    gain: Any
    real: bool
    full_scale: Any
    """None if it does not round."""

    def __call__(self, sample: Complex) -> Complex:
        """Within a kernel, apply the gain, keep the real part if `real`, then round and clip."""
        parts = [sample.real * self.gain, ops.single(0) if self.real else sample.imag * self.gain]
        return Complex(*(parts if self.full_scale is None else map(self._counts, parts)))

    def _counts(self, value: Value) -> Any:
        """NaN stays so, and does not pass for a clipped sample."""
        low, high, whole = -self.full_scale, self.full_scale - 1, ops.rint(value)
        # Rounding leaves negative zeros, which int16 would not carry.
        return ops.where(whole < low, low, ops.where(whole > high, high, whole)) + 0


class Receiver:
    """One radar unit. `seed` and `name` fix its channel errors, its leakage and its noise.

    Its cubes are on the `device`.
    """

    def __init__(
        self,
        sensor: Sensor,
        seed: int = 0,
        name: str = "radar",
        device: Device = HOST,
        parallel: Map = map,
    ) -> None:
        self._sensor, self._key, self._device = sensor, (seed, name), device
        self._parallel, self._sums = parallel, dict[tuple[int, bool], EchoSum]()
        frontend, rng = sensor.frontend or Frontend(), stream(seed, name, "unit")
        errors = frontend.gain_error_db * np.log(10) / 20, 1j * np.radians(frontend.phase_error_deg)
        sides = sensor.antennas.tx, sensor.antennas.rx
        tx, rx = (rng.standard_normal((len(side), 2)) @ np.array(errors) for side in sides)
        self._gains = (np.exp(tx[:, None] + rx) * sensor.channel_gains).astype(np.complex64)
        leakage = _leakage(sensor, rng)
        self._leakage = None if leakage is None else device.put(leakage)
        self._interferers, self._noise = frontend.interferers, NoiseSource(sensor, device)
        real, bits = sensor.waveform.real, frontend.adc_bits
        self._adc = _Adc((1 + real) ** 0.5 / sensor.adc_scale, real, bits and 2.0 ** (bits - 1))

    def echoes(
        self, paths: Paths, chirps: range | None = None, explicit: bool = False
    ) -> Complexes:
        """Sum the `paths` over a frame, or over its block `chirps`. See `EchoSum`."""
        chirps = chirps or range(self._sensor.waveform.chirps)
        if (key := (len(chirps), explicit)) not in self._sums:
            self._sums[key] = EchoSum(self._sensor, *key, self._gains, self._device)
        return self._sums[key](paths, chirps.start, self._parallel)

    def noise(self, index: int) -> Noise | None:
        """Draw the noise of frame `index`, unless the front end adds none."""
        return self._noise.draw(*self._key, index) if self._sensor.frontend else None

    def digitise(
        self,
        echoes: Complexes,
        noise: Noise | None,
        stamp: int,
        others: Sequence[Interferer] = (),
    ) -> Complexes:
        """Turn a frame's `echoes`, in place, into the ADC's cube. `stamp` is in nanoseconds."""
        sensor, device, receivers = self._sensor, self._device, len(self._sensor.antennas.rx)
        assert echoes.shape == sensor.cube_shape
        shape = len(echoes), sensor.rounds, sensor.round_length, receivers
        thermal = phase_noise = None
        if noise:
            thermal = noise.thermal.reshape(shape)
            if parts := self._noise.phase_noise(echoes, noise):
                phase_noise = parts[0].reshape(shape[:3]), parts[1].reshape(shape[1:])
        for number, other in enumerate((*self._interferers, *others)):
            cube = echoes.reshape(*echoes.shape[:2], sensor.slots, receivers)
            add_interference(cube, sensor, other, stamp, stream(*self._key, stamp, number), device)
        cube = echoes.reshape(shape)
        arguments = cube, thermal, phase_noise, self._leakage, self._adc
        device.run(_digitise, shape[:3], *arguments, receivers=receivers)
        return cube.reshape(echoes.shape)


def _digitise(
    sample: Value,
    round_: Value,
    step: Value,
    cube: Array,
    thermal: Array | None,
    phase_noise: tuple[Array, Array] | None,
    leakage: Array | None,
    adc: _Adc,
    *,
    receivers: int,
) -> None:
    chirp = sample, round_, step
    for rx in ops.loop(receivers):
        value = cube[chirp][rx]
        if phase_noise:
            jitter, directions = phase_noise
            value += jitter[chirp] * directions[round_, step, rx]
        if thermal:
            value += thermal[chirp][rx]
        if leakage:
            value += leakage[sample, step, rx]
        cube[chirp][rx] = adc(value)


def synthesise(
    paths: Paths, sensor: Sensor, explicit: bool = False, seed: int = 0, index: int = 0
) -> Complexes:
    """The cube (samples, chirps, channels) that the sensor's ADC gives for paths traced mid-frame.

    An `explicit` array sees curved wavefronts. `seed` and the frame's `index` fix the noise.
    To put paths back into a scenario's own frame, use `Simulator.synthesise`.
    """
    with thread_pool() as pool:
        receiver = Receiver(sensor, seed, parallel=pool.map)
        noise, echoes = pool.submit(receiver.noise, index), receiver.echoes(paths, None, explicit)
    stamp = round(1e9 * index / sensor.waveform.frame_rate)
    return receiver.digitise(echoes, noise.result(), stamp)


def _leakage(sensor: Sensor, rng: np.random.Generator) -> Complexes | None:
    """(samples, round length, rx) sqrt(W): a static echo with a random phase per tx-rx pair."""
    if not (sensor.frontend and sensor.frontend.leakage):
        return None
    waveform, leakage = sensor.waveform, sensor.frontend.leakage
    beat = np.array([leakage.range * waveform.beat_per_metre])
    amplitude = sensor.response(beat) * sensor.tx_power**0.5 * 10 ** (-leakage.isolation_db / 20)
    tone = amplitude * phasor(beat * np.arange(waveform.samples) / waveform.sample_rate)
    coupling = sensor.code @ phasor(rng.random((len(sensor.antennas.tx), len(sensor.antennas.rx))))
    return np.asarray(tone[:, None, None] * coupling, np.complex64)
