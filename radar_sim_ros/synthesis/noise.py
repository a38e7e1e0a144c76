"""Thermal noise and the oscillator's phase noise."""

from dataclasses import dataclass

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats
from radar_sim_ros.base.blocks import padded_width
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Value, Variable
from radar_sim_ros.base.device import Device
from radar_sim_ros.base.power import mean_power
from radar_sim_ros.base.seeds import digest
from radar_sim_ros.sensor import Sensor
from radar_sim_ros.sensor.sidebands import Sidebands
from radar_sim_ros.synthesis.gaussian import fill_normal

PROFILE_CHIRPS, PROFILE_CHANNELS = 24, 8
"""Roughly how many chirps, from the frame's middle, and channels give the range profile."""


@dataclass(frozen=True, eq=False)
class Noise:
    """The part of a frame's noise that can be drawn before its echoes are known."""

    thermal: Complexes
    """(samples, chirps, channels) sqrt(W): circular Gaussian noise of density k T F, filtered."""
    oscillator: int
    """The key of the phase noise."""


class NoiseSource:
    def __init__(self, sensor: Sensor, device: Device) -> None:
        self._sensor, self._device = sensor, device
        samples, chirps, _ = self._shape = sensor.cube_shape
        self._variance = 1 / (2 * sensor.waveform.sampling_time)
        """Of a range bin's real part, for 1 W/Hz."""
        density = sensor.noise_power / sensor.waveform.sample_rate * sensor.noise_shape
        self._thermal = device.put(np.sqrt(density * self._variance).astype(np.float32))
        self._sidebands = Sidebands.of(sensor, device)
        window = np.blackman(samples + 2)[1:-1]
        window /= np.sqrt(samples * (window @ window))
        self._window = device.put(window.astype(np.float32)[:, None, None])
        self._diagonal = device.put(np.arange(chirps) % samples * chirps + np.arange(chirps))

    def draw(self, *key: object) -> Noise:
        thermal, oscillator = np.frombuffer(digest(*key), "<i8", 2).tolist()
        _, chirps, channels = self._shape
        noise = self._coloured(thermal, chirps * channels, self._thermal)
        return Noise(noise.reshape(self._shape), oscillator)

    def phase_noise(self, echoes: Complexes, noise: Noise) -> tuple[Complexes, Complexes] | None:
        """Return (samples, chirps x slots) and (chirps, channels), whose product is the noise.

        The first has the spectrum of the `Sidebands`. The second has the directions of the echoes.
        """
        if self._sidebands is None:
            return None
        deviation = self._device.empty(len(self._thermal), np.float32)
        arguments = self._sidebands, self._profile(echoes), self._variance, deviation
        self._device.run(_jitter_deviation, len(deviation), *arguments)
        jitter = self._coloured(noise.oscillator, self._shape[1] * self._sensor.slots, deviation)
        # Taking a different sample from each chirp mixes the echoes with varying phases.
        return jitter, echoes.reshape(-1, self._shape[2]).take(self._diagonal, axis=0)

    def _profile(self, echoes: Complexes) -> Floats:
        """(samples,) W in each range bin."""
        (samples, chirps, channels), device = self._shape, self._device
        first, step = max((chirps - PROFILE_CHIRPS) // 2, 0), max(channels // PROFILE_CHANNELS, 1)
        tapered = echoes[:, first : first + PROFILE_CHIRPS, ::step] * self._window
        spectra = device.dft(tapered.reshape(samples, -1), 0)[:, None]
        return mean_power(spectra, device)[:, 0]

    def _coloured(self, key: int, columns: int, deviation: Floats) -> Complexes:
        """Return (samples, columns), with a `deviation` in each range bin, and none beyond them."""
        device, bins = self._device, len(deviation)
        spectra = device.empty((self._shape[0], padded_width(columns)), np.complex64)
        fill_normal(key, spectra[:bins].view(np.float32), deviation, device)
        if bins < len(spectra):
            spectra[bins:] = 0
        # A CPU transforms columns in fours.
        return device.dft(spectra[:, : columns + -columns % 4], 0, inverse=True)[:, :columns]


def _jitter_deviation(
    row: Value, sidebands: Sidebands, profile: Array, variance: Value, deviation: Array
) -> None:
    """The jitter multiplies the echoes, so it is relative to their total power."""
    total = Variable(ops.double(0))
    for other in ops.loop(profile.shape[0]):
        total += profile[other]
    density = ops.where(total > 0, sidebands.at(row, profile) / total, 0)
    deviation[row] = ops.sqrt(density * variance)
