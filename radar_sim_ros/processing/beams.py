"""The power of a grid of beams, for any array under any MIMO code, and for every wrap."""

import math

import numpy as np
import scipy.linalg

from radar_sim_ros.base.arrays import Complexes, Floats, Ints
from radar_sim_ros.base.serial_blas import serial_matmul
from radar_sim_ros.processing.angles import from_cosines, steering
from radar_sim_ros.sensor import Sensor

MOST_FORMED = 16
"""Rows beyond which it is cheaper to form all than to combine those."""
RANK_TOLERANCE = 1e-6
FEW_CHANNELS, FEW_BEAMS = 24, 2**11
"""Up to which one matrix product is faster than summing the receivers and then the chirps."""


def response(elements: Floats, code: Complexes, cosines: Floats) -> tuple[Complexes, Complexes]:
    """The factors of waves (waves, 2) in each chirp of a round and in each receiver.

    `elements` are the transmitters and then the receivers, in wavelengths.
    """
    phases, n_tx = steering(elements, -from_cosines(cosines)), code.shape[1]
    return serial_matmul(phases[:, :n_tx], code.T), phases[:, n_tx:]


class Beams:
    """Sums the receivers, and then the chirps of a round.

    A speed that has wrapped h times leaves chirp s of a round of S turned by 2 pi h s / S after
    compensation. So a DFT across the chirps' partial beams tries every h at once.

    A flat array with elements at n heights has n independent rows of beams. Only those are formed,
    and the other rows are sums of them.
    """

    def __init__(self, sensor: Sensor, grid: Floats) -> None:
        """`grid` is (rows, columns, 2) direction cosines to the left and up."""
        ends, code = (sensor.antennas.tx, sensor.antennas.rx), sensor.code
        # Moving either end as a whole only turns the beams, and this lets rows share their work.
        tx, rx = (np.subtract(end, end[0]) / sensor.waveform.wavelength for end in ends)
        elements, self._shape = np.concatenate([tx, rx]), grid.shape[:2]
        self.energy = len(rx) * float(np.sum(abs(code) ** 2))
        """Of the snapshot of a wave of 1 sqrt(W) in each virtual channel."""
        self._mix = self._direct = None
        if not elements[:, 0].any():
            formed, mix = _independent_rows(grid[:, 0, 1], np.add.outer(tx[:, 2], rx[:, 2]))
            if len(formed) < min(len(grid), MOST_FORMED + 1):
                self._mix = np.block([[mix.real, -mix.imag], [mix.imag, mix.real]])
                grid = grid[formed]
        factors = response(elements, code, grid.reshape(-1, 2))
        chirps, self._rx = (part.conj().T.copy() for part in factors)
        # Receivers on one line along y give every row the same sums.
        if not rx[:, ::2].any():
            self._rx = self._rx[:, : self._shape[1]].copy()
        self._chirps = chirps.reshape(-1, *grid.shape[:2]) / self.energy
        self._dft = scipy.linalg.dft(len(code)).astype(np.complex64)
        if sensor.round_channels <= FEW_CHANNELS and self._chirps.size <= FEW_BEAMS:
            basis = np.eye(2 * sensor.round_channels, dtype=np.float32)
            self._direct = self._formed(basis.view(np.complex64)).reshape(len(basis), -1)

    def __call__(self, snapshots: Complexes) -> Floats:
        """(cells, wraps, rows x columns) W, from snapshots (cells, channels)."""
        if self._direct is None:
            parts = self._formed(snapshots)
        else:
            parts = serial_matmul(snapshots.view(np.float32), self._direct)
        if self._mix is not None:
            parts = serial_matmul(self._mix, parts.reshape(-1, len(self._mix.T), self._shape[1]))
        parts = np.square(parts, out=parts).reshape(-1, len(self._dft), 2, math.prod(self._shape))
        return np.asarray(parts[:, :, 0] + parts[:, :, 1])

    def _formed(self, snapshots: Complexes) -> Floats:
        """(cells, wraps, 2, formed beams) real and imaginary parts."""
        (n_rx, count), (length, rows, columns) = self._rx.shape, self._chirps.shape
        partial = serial_matmul(snapshots.reshape(-1, n_rx), self._rx)
        partial = partial.reshape(-1, length, count // columns, columns) * self._chirps
        beams = serial_matmul(self._dft, partial.reshape(-1, length, rows * columns))
        return beams[..., None].view(np.float32).swapaxes(2, 3)


def _independent_rows(up: Floats, heights: Floats) -> tuple[Ints, Complexes]:
    """Some rows, and the weights (rows, those) that give all. `heights` are in wavelengths."""
    phases = np.exp(2j * np.pi * np.outer(np.unique(heights), up))
    triangle, order = scipy.linalg.qr(phases, mode="r", pivoting=True)
    sizes = abs(np.diag(triangle))
    formed = order[: np.count_nonzero(sizes > RANK_TOLERANCE * sizes[0])]
    return formed, np.linalg.lstsq(phases[:, formed], phases, None)[0].T.astype(np.complex64)
