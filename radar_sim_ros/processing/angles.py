"""Directions, and the phases that a plane wave from one has across an array."""

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats, phasor
from radar_sim_ros.base.serial_blas import serial_matmul


def unit_vectors(azimuth: Floats, elevation: Floats) -> Floats:
    """(..., 3) in the radar's frame."""
    level = np.cos(elevation)
    return np.stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)], axis=-1)


def from_cosines(cosines: Floats) -> Floats:
    """(..., 3) forward unit vectors, from (..., 2) direction cosines to the left and up."""
    ahead = np.sqrt(np.maximum(1 - cosines[..., :1] ** 2 - cosines[..., 1:] ** 2, 0))
    return np.concatenate([ahead, cosines], axis=-1)


def steering(positions: Floats, directions: Floats) -> Complexes:
    """(directions, positions) exp(+j 2 pi p . u), for p in wavelengths. It undoes a wave from u."""
    return phasor(serial_matmul(directions, positions.T))
