"""The Doppler bands of DDM: one for each transmitter, and then some that are left empty."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from radar_sim_ros.base.arrays import Complexes, Floats, Ints
from radar_sim_ros.base.serial_blas import serial_matmul


@dataclass(frozen=True, eq=False)
class Bands:
    """For each cell (range, rounds) of a spectrum."""

    wraps: Ints
    """The first transmitter's band: the one that starts the strongest run of full ones."""
    full: Floats
    """W in one of those."""
    empty: Floats
    """W in one of the others."""

    def unfold(self, values: Floats, elsewhere: Floats, chirps: int) -> Floats:
        """(range, chirps, ...) with each cell's `values` in the column of its speed."""
        rows, rounds = self.wraps.shape
        whole = elsewhere[:, (np.arange(chirps) - chirps // 2 + rounds // 2) % rounds]
        columns = (np.arange(rounds) - rounds // 2 + rounds * self.wraps + chirps // 2) % chirps
        whole[np.arange(rows)[:, None], columns] = values
        return whole


class BandMeter:
    def __init__(self, length: int, transmitters: int) -> None:
        self._dft = (scipy.linalg.dft(length) / length).astype(np.complex64)
        full = scipy.linalg.circulant(np.arange(length) < transmitters).T
        means = np.stack([full / transmitters, ~full / (length - transmitters)])
        self._means = means.astype(np.float32)

    def __call__(self, snapshots: Complexes) -> Floats:
        """(2, wraps, cells) the mean W in a full band and in an empty one, whatever its phase.

        `snapshots` (cells, channels) are compensated as if nothing had wrapped.
        """
        (cells, channels), length = snapshots.shape, len(self._dft)
        bands = serial_matmul(self._dft, snapshots.T.reshape(length, -1))
        power = (bands.real**2 + bands.imag**2).reshape(length, channels // length, cells)
        return serial_matmul(self._means, power.mean(axis=1))
