"""What raw cubes show of a receiver, in the units of their samples."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from radar_sim_ros.base.arrays import Complexes, Floats
from radar_sim_ros.base.power import mean_power
from radar_sim_ros.processing.demodulation import Demodulator
from radar_sim_ros.processing.settings import ProcessingSettings, WindowName
from radar_sim_ros.processing.spectrum import RangeDopplerFft
from radar_sim_ros.processing.windows import Window
from radar_sim_ros.sensor import Sensor

WINDOW: WindowName = "hann"
STATIC_BINS = 2
"""Doppler bins each side of zero that are left out of the noise."""
NOISY_CELL = 1e-3
"""A cell holds a target if noise would be as strong this rarely."""
SEARCH_STEP = 0.25
"""In range bins."""


@dataclass(frozen=True, eq=False)
class Tone:
    """An echo that does not move."""

    range: float
    channels: Complexes
    """(virtual channels,) its amplitudes. Their common phase has no meaning."""
    snr: float
    """In one channel and frame."""

    @property
    def power(self) -> float:
        return float(np.mean(abs(self.channels) ** 2))


class RawMeasurement:
    """The means over a capture's frames."""

    def __init__(self, cubes: Iterable[Complexes], sensor: Sensor) -> None:
        self.sensor = sensor = sensor.model_copy(update={"frontend": None})
        settings = ProcessingSettings(range_window=WINDOW, doppler_window=WINDOW)
        fft, decoder = RangeDopplerFft(sensor, settings), Demodulator(sensor).decoder
        self._window = Window(WINDOW, sensor.waveform.samples)
        noise, echoes, still = [], [], []
        self.whole_numbers = True
        for cube in cubes:
            self.whole_numbers &= bool((cube == np.rint(cube)).all())
            power = mean_power(fft(cube)).astype(float)
            noise.append(_noise(power, sensor.round_channels))
            echoes.append(power.sum(axis=1))
            rounds = cube.reshape(len(cube), sensor.rounds, -1)
            still.append(rounds.mean(axis=1, dtype=complex) @ decoder)
        self.noise: Floats = np.mean(noise, axis=0) / fft.noise_gain
        """(range bins,) the noise density times the sample rate, smoothed by the window."""
        spread = sensor.waveform.samples * sensor.rounds * fft.noise_gain
        self.echoes: Floats = np.mean(echoes, axis=0) / spread
        """(range bins,) the power in each."""
        self._still = np.array(still) * (1 + sensor.waveform.real) ** 0.5
        """(frames, samples, virtual channels) the mean over each frame's chirps."""

    @property
    def still(self) -> Floats:
        """(range bins,) the power that does not move."""
        spectra = np.fft.fft(self._still * self._window.weights[:, None], axis=1)
        return np.asarray(np.mean(abs(spectra) ** 2, axis=(0, 2))[: len(self.noise)])

    def tone(self, near: float, far: float) -> Tone:
        """Find the strongest still echo between two ranges."""
        waveform = self.sensor.waveform
        step = SEARCH_STEP * waveform.range_resolution

        def weakness(distance: float) -> float:
            return -self._fit_tone(distance)[1]

        best = min(np.linspace(near, far, int((far - near) / step) + 2), key=weakness)
        bounds = max(best - step, near), min(best + step, far)
        distance = float(optimize.minimize_scalar(weakness, bounds=bounds).x)
        frames = self._fit_tone(distance)[0]
        # The phase may drift from frame to frame, alike in all channels.
        _, strengths, directions = np.linalg.svd(frames, full_matrices=False)
        channels = directions[0] * strengths[0] / len(frames) ** 0.5
        row = min(round(distance / waveform.range_resolution), len(self.noise) - 1)
        looks = self.sensor.rounds * self.sensor.round_length / len(self.sensor.antennas.tx)
        noise = max(self.noise[row] * self._window.noise_gain / looks, np.finfo(float).tiny ** 0.5)
        return Tone(distance, channels, float(np.mean(abs(channels) ** 2) / noise))

    def _fit_tone(self, distance: float) -> tuple[Complexes, float]:
        """Fit a tone by windowed least squares, with its mirror image if the ADC is real.

        Return its amplitudes (frames, virtual channels) at the chirp's middle, and the power that
        it explains.
        """
        waveform, root = self.sensor.waveform, self._window.weights[:, None] ** 0.5
        time = (np.arange(waveform.samples) - (waveform.samples - 1) / 2) / waveform.sample_rate
        beats = distance * waveform.beat_per_metre * np.array([1, -1][: 1 + waveform.real])
        tones = root * np.exp(2j * np.pi * np.outer(time, beats))
        amplitudes = (np.linalg.pinv(tones) * root.T) @ self._still
        explained = np.vdot(amplitudes, tones.conj().T @ tones @ amplitudes).real
        return amplitudes[:, 0], float(explained)


def _noise(power: Floats, channels: int) -> Floats:
    """(range,) the mean of a map's cells that hold no target, by their median."""
    columns = np.arange(power.shape[1]) - power.shape[1] // 2
    moving = power[:, abs(columns) > STATIC_BINS]
    median, limit = special.gammainccinv(channels, [0.5, NOISY_CELL]) / channels
    level = np.median(moving, axis=1, keepdims=True) / median
    return np.asarray(
        np.nanmedian(np.where(moving <= limit * level, moving, np.nan), axis=1) / median
    )
