"""The phase noise that echoes bring with them."""

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.sensor.frontend import Frontend, PhaseNoise
from radar_sim_ros.sensor.sensor import Sensor

MIN_HIGHPASS_GAIN = 1e-3
"""An echo is taken to have kept at least this share of its power in the high-pass filter."""
WRAPPED_BINS = 3


class Sidebands:
    """An echo's noise mostly cancels against the oscillator's in the mixer.

    At an offset v from its beat frequency b, 4 sin^2(pi v tau) L(v) is left, where tau = b / slope.
    As 2 v b = (b + v)^2 - b^2 - v^2, the sum over echoes is two convolutions.
    """

    @classmethod
    def of(cls, sensor: Sensor) -> "Sidebands | None":
        frontend = sensor.frontend
        return (
            cls(sensor, frontend, frontend.phase_noise)
            if frontend and frontend.phase_noise
            else None
        )

    def __init__(self, sensor: Sensor, frontend: Frontend, oscillator: PhaseNoise) -> None:
        waveform, bins = sensor.waveform, sensor.waveform.range_bins
        highpass = abs(frontend.highpass_response(waveform.beats)) ** 2
        self._before_filters = 1 / np.maximum(highpass, MIN_HIGHPASS_GAIN)
        # The last bins hold only window leakage that has wrapped around from the first.
        self._before_filters[-WRAPPED_BINS:] = 0
        self._after_filters = abs(sensor.response(waveform.beats)) ** 2
        offset = np.arange(1 - bins, bins) / waveform.sampling_time
        skew = np.exp(1j * np.pi * offset**2 / waveform.slope)
        self._density = oscillator.density(offset)
        self._skewed, self._skew = self._density * skew, skew[bins - 1 :]

    def __call__(self, echoes: Floats) -> Floats:
        """Return (range bins,) W/Hz, given `echoes` in W in each. Both are after the filters."""
        arrived = echoes * self._before_filters
        kept = np.convolve(arrived * self._skew, self._skewed, "valid") * self._skew.conj()
        left = np.convolve(arrived, self._density, "valid") - kept.real
        return np.asarray(np.maximum(2 * left, 0) * self._after_filters)
