"""What a range-Doppler map holds where there is no target: noise, phase noise and leakage."""

import numpy as np
from scipy.special import gammaincinv

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.processing.spectrum import RangeDopplerFft
from radar_sim_ros.sensor import Sensor

NOISE_LEEWAY = 0.1
"""Noise is measured from the cube, and believed down to this share of the least there can be."""
LEAST_SHAPE = 1e-3
CLOSED = 0.1
"""The low-pass filter's gain under which a range bin gives no detections."""


class NoiseFloor:
    """All in W in one cell and channel."""

    def __init__(self, sensor: Sensor, fft: RangeDopplerFft, false_alarm_rate: float) -> None:
        self._sensor, self._fft = sensor, fft
        self.shape = np.maximum(sensor.noise_shape, LEAST_SHAPE).astype(np.float32)
        """(range,) over the level in the passband."""
        # A capture may have any gain, so of an ADC's noise only its rounding is certain.
        certain = sensor.adc_scale**2 / 6 if sensor.quantised else sensor.noise_power
        self.least = certain * fft.noise_gain * (NOISE_LEEWAY if sensor.frontend else 1)
        channels = sensor.round_channels
        self._median_over_mean = float(gammaincinv(channels, 0.5)) / channels
        # The receivers share their phase noise, so their mean is no steadier than one is.
        self._phase_noise_margin = -np.log(false_alarm_rate)
        waveform, leakage = sensor.waveform, sensor.frontend and sensor.frontend.leakage
        passed = abs(sensor.response(waveform.beats))
        self._blind = np.maximum.accumulate(passed[::-1])[::-1] < CLOSED * passed.max()
        """Range bins past the filters, or with the receiver's DC offset and leakage."""
        self._blind[: 1 + round(leakage.range / waveform.range_resolution if leakage else 0)] = True

    def level(self, power: Floats) -> float:
        """In the passband: from the map's median, or thermal noise if the front end adds none."""
        if self._sensor.frontend is None:
            return self.least
        flat = (power / self.shape[:, None]).ravel()
        flat.partition(len(flat) // 2)
        return max(float(flat[len(flat) // 2]) / self._median_over_mean, self.least)

    def allowance(self, power: Floats) -> Floats:
        """(range,) what a threshold must add to keep phase noise and leakage from passing."""
        in_range, in_doppler = self._fft.windows
        spread = in_range.size * in_range.noise_gain * in_doppler.size * in_doppler.noise_gain
        density = self._sensor.phase_noise(power.sum(axis=1).astype(float) / spread)
        in_cell = density * self._sensor.waveform.sample_rate * self._fft.noise_gain
        allowance = np.asarray(self._phase_noise_margin * in_cell)
        allowance[self._blind] = np.inf
        return allowance
