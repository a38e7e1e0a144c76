"""Direction vectors, and an array's steering vectors."""

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats, phasor
from radar_sim_ros.base.serial_blas import serial_matmul


def unit_vectors(azimuth: Floats, elevation: Floats) -> Floats:
    """Return (..., 3) unit vectors in the radar's frame, for angles in radians."""
    horizontal = np.cos(elevation)
    ahead = horizontal * np.cos(azimuth)
    vectors = np.empty((*np.shape(ahead), 3), ahead.dtype)
    vectors[..., 0], vectors[..., 1] = ahead, horizontal * np.sin(azimuth)
    vectors[..., 2] = np.sin(elevation)
    return vectors


def from_cosines(cosines: Floats) -> Floats:
    """(..., 3) forward unit vectors, from (..., 2) direction cosines to the left and up."""
    forward = np.sqrt(np.maximum(1 - cosines[..., :1] ** 2 - cosines[..., 1:] ** 2, 0))
    return np.concatenate([forward, cosines], axis=-1)


def steering(positions: Floats, directions: Floats) -> Complexes:
    """Return (directions, positions) steering vectors exp(+j 2 pi p . u), with p in wavelengths.

    They cancel the phases of a plane wave from direction u.
    """
    return phasor(serial_matmul(directions, positions.T))
