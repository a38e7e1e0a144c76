"""One radar's hardware, from the echoes at its antennas to the numbers that its ADC gives."""

from collections.abc import Sequence

import numpy as np

from radar_sim_ros.base.arrays import Complexes, phasor
from radar_sim_ros.base.thread_pool import Map, thread_pool
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.sensor import Frontend, Sensor
from radar_sim_ros.sensor.frontend import Interferer
from radar_sim_ros.synthesis.echoes import sum_echoes
from radar_sim_ros.synthesis.engine import CPU, Engine
from radar_sim_ros.synthesis.interference import add_interference
from radar_sim_ros.synthesis.noise import Noise, stream


class Receiver:
    """One radar unit. `seed` and `name` fix its channel errors, its leakage and its noise.

    Its cubes are on the engine's device.
    """

    def __init__(
        self,
        sensor: Sensor,
        seed: int = 0,
        name: str = "radar",
        engine: Engine = CPU,
        parallel: Map = map,
    ) -> None:
        self._sensor, self._key, self._engine = sensor, (seed, name), engine
        self._parallel = parallel
        frontend, rng = sensor.frontend or Frontend(), stream(seed, name, "unit")
        errors = frontend.gain_error_db * np.log(10) / 20, 1j * np.radians(frontend.phase_error_deg)
        sides = sensor.antennas.tx, sensor.antennas.rx
        tx, rx = (rng.standard_normal((len(side), 2)) @ np.array(errors) for side in sides)
        self._gains = (np.exp(tx[:, None] + rx) * sensor.channel_gains).astype(np.complex64)
        leakage = _leakage(sensor, rng)
        self._leakage = None if leakage is None else engine.device.put(leakage)

    def echoes(
        self, paths: Paths, chirps: range | None = None, explicit: bool = False
    ) -> Complexes:
        """See `sum_echoes`."""
        return sum_echoes(
            paths, self._sensor, chirps, explicit, self._gains, self._engine, self._parallel
        )

    def noise(self, index: int) -> Noise | None:
        """Draw the noise of frame `index`, unless the front end adds none."""
        if self._sensor.frontend is None:
            return None
        return Noise.draw(self._sensor, stream(*self._key, index), self._engine.device)

    def digitise(
        self,
        echoes: Complexes,
        noise: Noise | None,
        stamp: int,
        others: Sequence[Interferer] = (),
    ) -> Complexes:
        """Turn a frame's `echoes`, in place, into the ADC's cube. `stamp` is in nanoseconds."""
        sensor, device = self._sensor, self._engine.device
        cube = echoes.reshape(*echoes.shape[:2], sensor.slots, -1)
        if noise:
            noise.add_to(cube, sensor)
        if self._leakage is not None:
            by_round = cube.reshape(len(cube), sensor.rounds, -1)
            by_round += self._leakage
        for number, other in enumerate((*(sensor.frontend or Frontend()).interferers, *others)):
            add_interference(cube, sensor, other, stamp, stream(*self._key, stamp, number), device)
        for rows in device.blocks(len(cube), cube[0].size):
            self._convert(cube[rows])
        return echoes

    def _convert(self, cube: Complexes) -> None:
        """Apply the gain, keep the real part for a real ADC, then round and clip, in place."""
        sensor, parts = self._sensor, cube.view(np.float32)
        gain = (1 + sensor.waveform.real) ** 0.5 / sensor.adc_scale
        if gain != 1:
            parts *= gain
        if sensor.waveform.real:
            cube.imag = 0
        if sensor.frontend and sensor.frontend.adc_bits:
            full_scale = 2 ** (sensor.frontend.adc_bits - 1)
            np.clip(np.rint(parts, out=parts), -full_scale, full_scale - 1, out=parts)
            # Rounding leaves negative zeros, which int16 would not carry.
            parts += 0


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
    """(samples, 1, round length x rx) sqrt(W): a static echo with a random phase per tx-rx pair."""
    if not (sensor.frontend and sensor.frontend.leakage):
        return None
    waveform, leakage = sensor.waveform, sensor.frontend.leakage
    beat = np.array([leakage.range * waveform.beat_per_metre])
    amplitude = sensor.response(beat) * sensor.tx_power**0.5 * 10 ** (-leakage.isolation_db / 20)
    tone = amplitude * phasor(beat * np.arange(waveform.samples) / waveform.sample_rate)
    coupling = sensor.code @ phasor(rng.random((len(sensor.antennas.tx), len(sensor.antennas.rx))))
    return np.asarray(tone[:, None, None] * coupling.ravel(), np.complex64)
