"""What a range-Doppler map holds where there is no target: noise, phase noise and leakage."""

import numpy as np
from scipy.special import gammaincinv

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.processing.spectrum import RangeDopplerFft
from radar_sim_ros.sensor import Sensor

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
        self._sensor, self._fft = sensor, fft
        self.shape = np.maximum(sensor.noise_shape, MIN_SHAPE).astype(np.float32)
        """(range,) the noise level relative to that in the passband."""
        self._row_shape = device.put(self.shape[:, None])
        # A capture may have any gain, so only its quantisation noise is known.
        certain = sensor.adc_scale**2 / 6 if sensor.quantised else sensor.noise_power
        self.least = certain * fft.noise_gain * (MIN_NOISE_SHARE if sensor.frontend else 1)
        channels = sensor.round_channels
        self._median_over_mean = float(gammaincinv(channels, 0.5)) / channels
        # The receivers share their phase noise, so averaging them does not reduce its variance.
        self._phase_noise_margin = -np.log(false_alarm_rate)
        waveform, leakage = sensor.waveform, sensor.frontend and sensor.frontend.leakage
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

    def threshold_margin(self, power: Floats) -> Floats:
        """Return (range,) W to add to a threshold, so that phase noise and leakage stay below
        it."""
        in_range, in_doppler = self._fft.windows
        spread = in_range.size * in_range.noise_gain * in_doppler.size * in_doppler.noise_gain
        density = self._sensor.phase_noise(power.sum(axis=1).astype(float) / spread)
        in_cell = density * self._sensor.waveform.sample_rate * self._fft.noise_gain
        threshold_margin = np.asarray(self._phase_noise_margin * in_cell)
        threshold_margin[self._blind] = np.inf
        return threshold_margin
