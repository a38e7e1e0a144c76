"""Thermal noise and the oscillator's phase noise."""

from dataclasses import dataclass

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats
from radar_sim_ros.base.blocks import padded_width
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
        self._density = sensor.noise_power / sensor.waveform.sample_rate * sensor.noise_shape
        self._sidebands = Sidebands.of(sensor)
        window = np.blackman(samples + 2)[1:-1]
        window /= np.sqrt(samples * (window @ window))
        self._window = device.put(window.astype(np.float32)[:, None, None])
        self._diagonal = device.put(np.arange(chirps) % samples * chirps + np.arange(chirps))

    def draw(self, *key: object) -> Noise:
        thermal, oscillator = np.frombuffer(digest(*key), "<i8", 2).tolist()
        _, chirps, channels = self._shape
        noise = self._coloured(thermal, chirps * channels, self._density)
        return Noise(noise.reshape(self._shape), oscillator)

    def phase_noise(self, echoes: Complexes, noise: Noise) -> tuple[Complexes, Complexes] | None:
        """Return (samples, chirps x slots) and (chirps, channels), whose product is the noise.

        The first has the spectrum of the `Sidebands`. The second has the directions of the echoes.
        """
        if self._sidebands is None or not (total := (profile := self._profile(echoes)).sum()) > 0:
            return None
        density = self._sidebands(profile[: len(self._density)]) / total
        jitter = self._coloured(noise.oscillator, self._shape[1] * self._sensor.slots, density)
        # Taking a different sample from each chirp mixes the echoes with varying phases.
        return jitter, echoes.reshape(-1, self._shape[2]).take(self._diagonal, axis=0)

    def _profile(self, echoes: Complexes) -> Floats:
        """(samples,) W in each range bin."""
        (samples, chirps, channels), device = self._shape, self._device
        first, step = max((chirps - PROFILE_CHIRPS) // 2, 0), max(channels // PROFILE_CHANNELS, 1)
        tapered = echoes[:, first : first + PROFILE_CHIRPS, ::step] * self._window
        spectra = device.fft(tapered.reshape(samples, 1, -1), axis=0, overwrite_x=True)
        return device.get(mean_power(spectra, device))[:, 0].astype(float)

    def _coloured(self, key: int, columns: int, density: Floats) -> Complexes:
        """Return (samples, columns) with `density` W/Hz in each range bin, and none beyond them."""
        device = self._device
        spectra = device.empty((self._shape[0], padded_width(columns)), np.complex64)
        deviation = np.sqrt(density / (2 * self._sensor.waveform.sampling_time))
        fill_normal(key, spectra[: len(density)].view(np.float32), deviation, device)
        if len(density) < len(spectra):
            spectra[len(density) :] = 0
        return device.ifft(spectra[:, :columns], axis=0, norm="forward", overwrite_x=True)
