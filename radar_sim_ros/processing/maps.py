"""Power over range, range rate and azimuth, and those axes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from radar_sim_ros.base.arrays import Floats

if TYPE_CHECKING:  # A `Dataset` imports this file, and needs only NumPy.
    from radar_sim_ros.sensor import Sensor

MIN_POWER = 1e-30


@dataclass(frozen=True, eq=False)
class PowerMap:
    """Power over range and one other axis."""

    power_db: Floats
    """(range, columns) float32, dB over 1 W at the antenna port."""
    range: Floats
    """(range,) m."""
    columns: Floats
    """(columns,) range rate in m/s, or azimuth in radians; ascending."""


@dataclass(frozen=True, eq=False)
class RangeProfile:
    """Power over range."""

    power_db: Floats
    """(range,) float32, dB over 1 W at the antenna port."""
    range: Floats


@dataclass(frozen=True, eq=False)
class PowerCube:
    """Power over range, range rate and azimuth."""

    power_db: Floats
    """(range, range_rate, azimuth) float32, dB over 1 W at the antenna port."""
    range: Floats
    range_rate: Floats
    azimuth: Floats


def range_axis(sensor: Sensor) -> Floats:
    """Metres at each range bin."""
    return np.arange(sensor.waveform.range_bins) * sensor.waveform.range_resolution


def range_rate_axis(sensor: Sensor) -> Floats:
    """m/s at each Doppler bin."""
    chirps = sensor.waveform.chirps
    return (np.arange(chirps) - chirps // 2) * sensor.velocity_resolution


def azimuth_axis(sensor: Sensor) -> Floats:
    """Radians over the front half-plane: two columns per beam width, at least one per degree."""
    aperture = np.ptp(sensor.antennas.virtual[:, 1]) / sensor.waveform.wavelength
    return np.linspace(-np.pi / 2, np.pi / 2, 2 * max(90, math.ceil(np.pi * aperture)) + 1)


def decibels(ratio: Floats) -> Floats:
    """10 log10 in float32, and finite even for an empty scene."""
    # The natural logarithm is twice as fast.
    return np.log(np.maximum(ratio, MIN_POWER), dtype=np.float32) * np.float32(10 / math.log(10))
