"""What a range-Doppler map holds where there is no target: noise, phase noise and leakage."""

from typing import Any

import numpy as np
from scipy.special import gammaincinv

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.compiler.ops import Array, Value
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
        self._sensor, self._device = sensor, device
        self.shape = np.maximum(sensor.noise_shape, MIN_SHAPE).astype(np.float32)
        """(range,) the noise level relative to that in the passband."""
        self._row_shape = device.put(self.shape[:, None])
        # A capture may have any gain, so only its quantisation noise is known.
        certain = sensor.adc_scale**2 / 6 if sensor.quantised else sensor.noise_power
        self.least = certain * fft.noise_gain * (MIN_NOISE_SHARE if sensor.frontend else 1)
        channels = sensor.round_channels
        self._median_over_mean = np.float64(gammaincinv(channels, 0.5)) / channels
        # The receivers share their phase noise, so averaging them does not reduce its variance.
        margin, self._sidebands = -np.log(false_alarm_rate), Sidebands.of(sensor, device)
        waveform, leakage = sensor.waveform, sensor.frontend and sensor.frontend.leakage
        self._margin_factor = margin * waveform.sample_rate / (waveform.samples * sensor.rounds)
        filter_gain = abs(sensor.response(waveform.beats))
        blind = np.maximum.accumulate(filter_gain[::-1])[::-1] < STOPBAND_GAIN * filter_gain.max()
        blind[: 1 + round(leakage.range / waveform.range_resolution if leakage else 0)] = True
        self._blind = device.put(np.where(blind, np.inf, 0))
        """Infinite in range bins past the filters, or with the receiver's DC offset and leakage."""

    def level(self, power: Floats) -> Any:
        """Return `Spectrum.noise`, from the map's median; thermal for an ideal front end."""
        if self._sensor.frontend is None:
            return self.least
        flat = (power / self._row_shape).ravel()
        flat.partition(len(flat) // 2)
        return np.maximum(flat[len(flat) // 2] / self._median_over_mean, self.least)

    def by_row(self, level: Floats, totals: Floats) -> Floats:
        """Return (2, range): the noise, and W to add to a threshold so that phase noise and leakage
        stay below it.

        `level` (1,) is the passband's noise, and `totals` are the sums of the map's rows.
        """
        found: Floats = self._device.empty((2, len(totals)), float)
        own = self._row_shape, self._blind, self._sidebands, self._margin_factor
        self._device.run(_write_row, len(totals), level, totals, *own, found)
        return found


def _write_row(
    row: Value,
    level: Array,
    totals: Array,
    shape: Array,
    blind: Array,
    sidebands: Sidebands | None,
    margin_factor: Value,
    found: Array,
) -> None:
    found[0, row] = level[0] * shape[row, 0]
    found[1, row] = blind[row] + (sidebands.at(row, totals) * margin_factor if sidebands else 0)
