"""Cubes of point targets, straight from the signal model in float64."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import hadamard

from radar_sim_ros.processing.processor import Processor
from radar_sim_ros.processing.settings import ProcessingSettings
from radar_sim_ros.sensor import load_sensor

C = 299_792_458.0
HALF_WAVE = 0.00194


@dataclass
class Target:
    range: float
    range_rate: float = 0.0
    azimuth_deg: float = 0.0
    elevation_deg: float = 0.0
    rcs_dbsm: float = 0.0
    departure_deg: tuple[float, float] | None = None
    """Azimuth and elevation, for a path that does not leave in the direction of its arrival."""

    @property
    def angles(self):
        """The azimuth and elevation of the departure and of the arrival, in radians."""
        arrival = self.azimuth_deg, self.elevation_deg
        return np.radians([self.departure_deg or arrival, arrival])

    def power(self, sensor):
        """Watts received, by the radar equation."""
        out, back = (sensor.antennas.pattern.gain(*angles) for angles in self.angles)
        sent = sensor.tx_power * out * back * sensor.waveform.wavelength**2
        return sent * 10 ** (self.rcs_dbsm / 10) / ((4 * np.pi) ** 3 * self.range**4)


def plain(preset, frontend=None, **overrides):
    """A preset whose front end only adds thermal noise, unless another is given."""
    sensor = load_sensor({"preset": preset, **overrides}).model_dump()
    return load_sensor(sensor | {"frontend": frontend or {"noise_figure_db": 15}})


def awr1843(**overrides):
    return plain("awr1843", **overrides)


def array(tx, rx):
    """Antennas from (y, z) positions in half wavelengths."""
    ends = {"tx": tx, "rx": rx}
    return {k: [[0, y * HALF_WAVE, z * HALF_WAVE] for y, z in v] for k, v in ends.items()}


def noise(sensor, seed=0):
    parts = np.random.default_rng(seed).standard_normal((*sensor.cube_shape, 2), np.float32)
    white = parts.view(np.complex64)[..., 0] * np.float32(np.sqrt(sensor.noise_power / 2))
    return white.real if sensor.waveform.real else white


def weights(sensor, chirp, tx):
    """The MIMO codes, from their definitions."""
    n_tx, mimo = len(sensor.antennas.tx), sensor.waveform.mimo
    if mimo == "ddm":
        return np.exp(2j * np.pi * chirp * tx / sensor.round_length)
    return (hadamard(n_tx) if mimo == "bpm" else np.eye(n_tx))[chirp % n_tx, tx]


def cube(sensor, targets, seed=0):
    """With thermal noise unless the front end is ideal."""
    wave, antennas = sensor.waveform, sensor.antennas
    fast = np.arange(wave.samples)[:, None, None] / wave.sample_rate
    chirp = np.arange(wave.chirps * sensor.slots)[:, None]
    since_middle = chirp * wave.chirp_interval + fast - sensor.frame_duration / 2
    adc = np.zeros((wave.samples, len(chirp), len(antennas.rx)), complex)
    for target in targets:
        az, el = target.angles.T
        ways = np.column_stack([np.cos(el) * np.cos(az), np.cos(el) * np.sin(az), np.sin(el)])
        out, back = (
            np.linalg.norm(target.range * toward - end, axis=1)
            if sensor.large_array
            else target.range - end @ toward
            for end, toward in zip(
                (np.array(antennas.tx), np.array(antennas.rx)), ways, strict=True
            )
        )
        for tx, length in enumerate(out):
            weight = weights(sensor, chirp, tx)
            on = np.flatnonzero(weight)
            tau = (length + back + 2 * target.range_rate * since_middle[:, on]) / C
            turns = (wave.start_frequency + wave.slope * fast) * tau - wave.slope * tau**2 / 2
            adc[:, on] += np.sqrt(target.power(sensor)) * weight[on] * np.exp(2j * np.pi * turns)
    adc = (np.sqrt(2) * adc.real if wave.real else adc).reshape(sensor.cube_shape)
    return (adc + noise(sensor, seed) if sensor.frontend else adc).astype(np.complex64)


def process(sensor, adc, **settings):
    processor = Processor(sensor, ProcessingSettings(**settings))
    return processor, processor.spectrum(adc)


def detect(sensor, targets, **settings):
    processor, spectrum = process(sensor, cube(sensor, targets), **settings)
    return processor.detect(spectrum)
