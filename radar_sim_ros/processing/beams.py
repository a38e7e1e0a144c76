"""The power in a grid of beams, for any array and MIMO code, and for every Doppler ambiguity."""

import math

import numpy as np
import scipy.linalg

from radar_sim_ros.base.arrays import Complexes, Floats, Ints
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.base.serial_blas import serial_matmul
from radar_sim_ros.processing.angles import from_cosines, steering
from radar_sim_ros.sensor import Sensor

MAX_INDEPENDENT_ROWS = 16
"""With more independent rows than this, forming every row is cheaper than combining them."""
RANK_TOLERANCE = 1e-6
FEW_CHANNELS, FEW_BEAMS = 24, 2**11
"""Up to these sizes, one matrix product is faster than summing receivers and then chirps."""


def response(elements: Floats, code: Complexes, cosines: Floats) -> tuple[Complexes, Complexes]:
    """Return the response of each chirp of a round and each receiver to `cosines` (waves, 2).

    `elements` are the transmitters and then the receivers, in wavelengths.
    """
    phases, n_tx = steering(elements, -from_cosines(cosines)), code.shape[1]
    return serial_matmul(phases[:, :n_tx], code.T), phases[:, n_tx:]


class Beams:
    """Forms beams by summing over the receivers, and then over the chirps of a round.

    After motion compensation, a Doppler ambiguity h leaves a phase of 2 pi h s / S on chirp s of a
    round of S. So a DFT across the chirps' partial beams tries every h at once.

    A flat array with elements at n heights has n independent rows of beams. Only those are formed,
    and the other rows are sums of them.
    """

    def __init__(self, sensor: Sensor, grid: Floats, device: Device = HOST) -> None:
        """`grid` is (rows, columns, 2) direction cosines to the left and up."""
        sides, code = (sensor.antennas.tx, sensor.antennas.rx), sensor.code
        # Shifting all tx or all rx changes only the beams' phase, and lets rows share their work.
        tx, rx = (np.subtract(side, side[0]) / sensor.waveform.wavelength for side in sides)
        elements, self._shape = np.concatenate([tx, rx]), grid.shape[:2]
        self.energy = len(rx) * float(np.sum(abs(code) ** 2))
        """The energy in the snapshot of a wave of 1 sqrt(W) in each virtual channel."""
        self._mix = self._direct = None
        if not elements[:, 0].any():
            formed, mix = _independent_rows(grid[:, 0, 1], np.add.outer(tx[:, 2], rx[:, 2]))
            if len(formed) < min(len(grid), MAX_INDEPENDENT_ROWS + 1):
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
            self._direct = self._form_beams(basis.view(np.complex64)).reshape(len(basis), -1)
        tables = self._rx, self._chirps, self._dft, self._mix, self._direct
        on_device = (None if table is None else device.put(table) for table in tables)
        self._rx, self._chirps, self._dft, self._mix, self._direct = on_device

    def __call__(self, snapshots: Complexes) -> Floats:
        """Return (cells, ambiguities, rows x columns) W, from snapshots (cells, channels)."""
        if self._direct is None:
            parts = self._form_beams(snapshots)
        else:
            parts = serial_matmul(snapshots.view(np.float32), self._direct)
        if self._mix is not None:
            parts = serial_matmul(self._mix, parts.reshape(-1, len(self._mix.T), self._shape[1]))
        parts = np.square(parts, out=parts).reshape(-1, len(self._dft), 2, math.prod(self._shape))
        return parts[:, :, 0] + parts[:, :, 1]

    def _form_beams(self, snapshots: Complexes) -> Floats:
        """Return (cells, ambiguities, 2, formed beams): the real and imaginary parts."""
        (n_rx, count), (length, rows, columns) = self._rx.shape, self._chirps.shape
        partial = serial_matmul(snapshots.reshape(-1, n_rx), self._rx)
        partial = partial.reshape(-1, length, count // columns, columns) * self._chirps
        beams = serial_matmul(self._dft, partial.reshape(-1, length, rows * columns))
        return beams[..., None].view(np.float32).swapaxes(2, 3)


def _independent_rows(up: Floats, heights: Floats) -> tuple[Ints, Complexes]:
    """Return independent rows of beams, and the weights (rows, independent) that give all rows.

    `heights` are in wavelengths.
    """
    phases = np.exp(2j * np.pi * np.outer(np.unique(heights), up))
    triangle, order = scipy.linalg.qr(phases, mode="r", pivoting=True)
    sizes = abs(np.diag(triangle))
    formed = order[: np.count_nonzero(sizes > RANK_TOLERANCE * sizes[0])]
    return formed, np.linalg.lstsq(phases[:, formed], phases, None)[0].T.astype(np.complex64)
