"""The Doppler bands of DDM: one occupied by each transmitter, followed by some empty ones."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.linalg

from radar_sim_ros.base.arrays import Complexes, Floats, Ints
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.base.serial_blas import serial_matmul


@dataclass(frozen=True, eq=False)
class DdmBands:
    """The DDM bands of each cell of a spectrum. All arrays are (range, rounds)."""

    ambiguity: Ints
    """The first transmitter's band, which starts the strongest run of occupied bands."""
    full: Floats
    """Mean W in an occupied band."""
    empty: Floats
    """Mean W in an empty band."""

    def unfold(self, values: Floats, background: Floats, chirps: int) -> Floats:
        """Return (range, chirps, ...): `values` at their true Doppler bins, else `background`."""
        rows, rounds = self.ambiguity.shape
        arange = partial(np.arange, like=self.ambiguity)
        unfolded = background[:, (arange(chirps) - chirps // 2 + rounds // 2) % rounds]
        columns = (arange(rounds) - rounds // 2 + rounds * self.ambiguity + chirps // 2) % chirps
        unfolded[arange(rows)[:, None], columns] = values
        return unfolded


class DdmBandPower:
    def __init__(self, length: int, transmitters: int, device: Device = HOST) -> None:
        self._dft = device.put((scipy.linalg.dft(length) / length).astype(np.complex64))
        full = scipy.linalg.circulant(np.arange(length) < transmitters).T
        means = np.stack([full / transmitters, ~full / (length - transmitters)])
        self._means = device.put(means.astype(np.float32))

    def __call__(self, snapshots: Complexes) -> Floats:
        """Return (2, ambiguities, cells): the mean W in an occupied band and in an empty one.

        `snapshots` (cells, channels) are motion-compensated for an ambiguity of zero.
        """
        (cells, channels), length = snapshots.shape, len(self._dft)
        bands = serial_matmul(self._dft, snapshots.T.reshape(length, -1))
        power = (bands.real**2 + bands.imag**2).reshape(length, channels // length, cells)
        return serial_matmul(self._means, power.mean(axis=1))
