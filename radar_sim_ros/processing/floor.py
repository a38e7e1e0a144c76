"""What a range-Doppler map holds where there is no target: noise, phase noise and leakage."""

import numpy as np
from scipy.special import gammaincinv

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.processing.spectrum import RangeDopplerFft
from radar_sim_ros.sensor import Sensor
from radar_sim_ros.sensor.sidebands import Sidebands

MIN_NOISE_SHARE = 0.1
"""The noise measured from a cube is at least this share of the theoretical minimum."""
MIN_SHAPE = 1e-3
STOPBAND_GAIN = 0.1
"""The low-pass filter's gain under which a range bin gives no detections."""


class NoiseFloor:
    """A map's noise floor. All powers are W in one cell and channel."""

    def __init__(
        self, sensor: Sensor, fft: RangeDopplerFft, false_alarm_rate: float, device: Device = HOST
    ) -> None:
        self._sensor = sensor
        self.shape = np.maximum(sensor.noise_shape, MIN_SHAPE).astype(np.float32)
        """(range,) the noise level relative to that in the passband."""
        self._row_shape = device.put(self.shape[:, None])
        # A capture may have any gain, so only its quantisation noise is known.
        certain = sensor.adc_scale**2 / 6 if sensor.quantised else sensor.noise_power
        self.least = certain * fft.noise_gain * (MIN_NOISE_SHARE if sensor.frontend else 1)
        channels = sensor.round_channels
        self._median_over_mean = float(gammaincinv(channels, 0.5)) / channels
        # The receivers share their phase noise, so averaging them does not reduce its variance.
        margin, self._sidebands = -np.log(false_alarm_rate), Sidebands.of(sensor)
        waveform, leakage = sensor.waveform, sensor.frontend and sensor.frontend.leakage
        self._margin_factor = margin * waveform.sample_rate / (waveform.samples * sensor.rounds)
        filter_gain = abs(sensor.response(waveform.beats))
        self._blind = (
            np.maximum.accumulate(filter_gain[::-1])[::-1] < STOPBAND_GAIN * filter_gain.max()
        )
        """Range bins past the filters, or with the receiver's DC offset and leakage."""
        self._blind[: 1 + round(leakage.range / waveform.range_resolution if leakage else 0)] = True

    def level(self, power: Floats) -> float:
        """Return the passband's noise from the map's median; thermal for an ideal front end."""
        if self._sensor.frontend is None:
            return self.least
        flat = (power / self._row_shape).ravel()
        flat.partition(len(flat) // 2)
        return max(float(flat[len(flat) // 2]) / self._median_over_mean, self.least)

    def threshold_margin(self, totals: Floats) -> Floats:
        """Return (range,) W to add to a threshold, so that phase noise and leakage stay below it.

        `totals` are the sums of the map's rows.
        """
        margin = self._sidebands(totals) * self._margin_factor if self._sidebands else 0.0
        return np.where(self._blind, np.inf, margin)
