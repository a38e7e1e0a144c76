"""What a radar measures of each detection."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.processing.angles import unit_vectors

if TYPE_CHECKING:  # A `Dataset` imports this file, and needs only NumPy.
    from radar_sim_ros.sensor import Sensor

MEASURED_FIELDS = ("x", "y", "z", "intensity", "velocity", "range", "azimuth", "elevation", "rcs")
DETECTION = np.dtype([(name, "<f4") for name in MEASURED_FIELDS])
MIN_FILTER_GAIN = 1e-3
MAX_PATTERN_LOSS_DB = 15.0
"""RCS is corrected for at most this one-way pattern loss. Beyond it, a wrong angle is likelier."""


def aliased(range_rate: Floats, limit: float) -> Floats:
    """Range rates folded into -limit to limit."""
    return range_rate - 2 * limit * np.floor(range_rate / (2 * limit) + 0.5)


def doppler_range_shift(sensor: Sensor, range_rate: Floats) -> Floats:
    """Metres that Doppler adds to a target's beat frequency: v f / S."""
    return range_rate * (sensor.waveform.centre_frequency / sensor.waveform.slope)


def radar_cross_section(
    sensor: Sensor, power: Floats, distance: Floats, azimuth: Floats, elevation: Floats
) -> Floats:
    """Square metres, by the radar equation: sigma = P (4 pi)^3 R^4 / (Pt G^2 wavelength^2).

    `power` is taken to have passed the IF filters, and is corrected for them.
    """
    waveform, pattern = sensor.waveform, sensor.antennas.pattern
    min_gain = 10 ** ((pattern.boresight_gain_dbi - MAX_PATTERN_LOSS_DB) / 10)
    gain = np.maximum(pattern.gain(azimuth, elevation), min_gain)
    filter_gain = np.maximum(
        abs(sensor.response(distance * waveform.beat_per_metre)), MIN_FILTER_GAIN
    )
    sent = sensor.tx_power * (gain * waveform.wavelength * filter_gain) ** 2
    if elements := sensor.antennas.tx_elements:
        array_gain = abs(sensor.array_factor(unit_vectors(azimuth, elevation))) ** 2
        sent = sent * np.maximum(array_gain, len(elements) ** 2 * 10 ** (-MAX_PATTERN_LOSS_DB / 10))
    return power * (4 * np.pi) ** 3 * distance**4 / sent
