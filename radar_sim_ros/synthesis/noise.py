"""Thermal noise and the oscillator's phase noise. Arrays are (samples, chirps, slots, rx)."""

import hashlib
from dataclasses import dataclass

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats
from radar_sim_ros.base.blocks import mean_power, padded_width
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.sensor import Sensor
from radar_sim_ros.synthesis.gaussian import fill_normal

PROFILE_CHIRPS, PROFILE_CHANNELS = 24, 8
"""Roughly how many chirps, from the frame's middle, and channels give the range profile."""


def stream(*key: object) -> np.random.Generator:
    """Random numbers that depend on the key alone, whatever order frames are made in."""
    digest = hashlib.sha256("/".join(map(str, key)).encode()).digest()
    return np.random.Generator(np.random.SFC64(int.from_bytes(digest, "little")))


@dataclass(frozen=True, eq=False)
class Noise:
    """One frame's random numbers, which can be drawn before its echoes are known."""

    thermal: Complexes
    """sqrt(W): circular Gaussian noise of density k T F, shaped by the filters."""
    oscillator: Complexes | None
    """(samples, chirps x slots) white spectra, the same in all receivers."""
    device: Device

    @classmethod
    def draw(cls, sensor: Sensor, rng: np.random.Generator, device: Device = HOST) -> "Noise":
        waveform, (samples, chirps, channels) = sensor.waveform, sensor.cube_shape
        density = sensor.noise_power / waveform.sample_rate * sensor.noise_shape
        thermal = _coloured(_white(rng, sensor, chirps * channels, device), density, sensor, device)
        has_phase_noise = sensor.frontend and sensor.frontend.phase_noise
        oscillator = _white(rng, sensor, chirps * sensor.slots, device) if has_phase_noise else None
        return cls(thermal.reshape(samples, chirps, sensor.slots, -1), oscillator, device)

    def add_to(self, echoes: Complexes, sensor: Sensor) -> None:
        """Add the noise to `echoes` in place. This overwrites `oscillator`, so call it only
        once."""
        if self.oscillator is not None:
            _add_phase_noise(echoes, self.oscillator, sensor, self.device)
        echoes += self.thermal


def _add_phase_noise(
    echoes: Complexes, oscillator: Complexes, sensor: Sensor, device: Device
) -> None:
    """Add noise with the spectrum of `Sensor.phase_noise`, from the directions of the echoes."""
    samples, chirps, slots, receivers = echoes.shape
    profile = _range_profile(echoes.reshape(samples, chirps, -1), device)
    if not profile.any():
        return
    # Taking a different sample from each chirp mixes the echoes with varying phases.
    chirp = np.arange(chirps, like=echoes)
    signature = echoes[chirp % samples, chirp] / np.float32(profile.sum() ** 0.5)
    density = sensor.phase_noise(profile[: sensor.waveform.range_bins])
    jitter = _coloured(oscillator, density, sensor, device).reshape(samples, chirps, slots, 1)
    for rows in device.blocks(samples, signature.size):
        # NumPy is slow to broadcast along so short an axis.
        noise = jitter[rows].repeat(receivers, axis=3)
        noise *= signature
        echoes[rows] += noise


def _range_profile(echoes: Complexes, device: Device) -> Floats:
    """(samples,) W in each range bin of a cube (samples, chirps, channels)."""
    samples, chirps, channels = echoes.shape
    first, step = max((chirps - PROFILE_CHIRPS) // 2, 0), max(channels // PROFILE_CHANNELS, 1)
    window = np.blackman(samples + 2)[1:-1].astype(np.float32)
    tapered = echoes[:, first : first + PROFILE_CHIRPS, ::step] * device.put(window)[:, None, None]
    spectra = device.fft(tapered.reshape(samples, -1), axis=0, overwrite_x=True)
    return device.get(mean_power(spectra)).astype(float) / (samples * (window @ window))


def _white(rng: np.random.Generator, sensor: Sensor, columns: int, device: Device) -> Complexes:
    """(samples, columns) spectra of power two in each range bin, and none beyond them."""
    waveform = sensor.waveform
    spectra = device.empty((waveform.samples, padded_width(columns)), np.complex64)
    fill_normal(rng, spectra[: waveform.range_bins].view(np.float32).ravel(), device)
    spectra[waveform.range_bins :] = 0
    return spectra[:, :columns]


def _coloured(white: Complexes, density: Floats, sensor: Sensor, device: Device) -> Complexes:
    """Turn `white` spectra, in place, into samples with `density` W/Hz in each range bin."""
    parts = white[: len(density)].view(np.float32)
    parts *= device.put(np.sqrt(density / sensor.waveform.sampling_time / 2).astype(np.float32))[
        :, None
    ]
    return device.ifft(white, axis=0, norm="forward", overwrite_x=True)
