"""The power in a grid of beams, for any array and MIMO code, and for every Doppler ambiguity."""

import numpy as np
import scipy.linalg

from radar_sim_ros.base.arrays import Bools, Complexes, Floats, Ints
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.base.serial_blas import serial_matmul
from radar_sim_ros.processing.angles import from_cosines, steering
from radar_sim_ros.sensor import Sensor

MAX_INDEPENDENT_ROWS = 16
"""With more independent rows than this, forming every row is cheaper than combining them."""
RANK_TOLERANCE = 1e-6
FEW_CHANNELS, FEW_BEAMS = 24, 2**11
"""Up to these sizes, one matrix product is faster than summing receivers and then chirps."""
SECTOR, SECTORS = 8, 8
"""A wide grid is searched only in this many sectors, each of this many columns."""
RIVAL_GAIN = 0.5
"""The receivers could take a lobe of this gain for their main lobe."""


def _response(elements: Floats, code: Complexes, cosines: Floats) -> tuple[Complexes, Complexes]:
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

    def __init__(
        self, sensor: Sensor, grid: Floats, device: Device = HOST, searched: Bools | None = None
    ) -> None:
        """`grid` is (rows, columns, 2) direction cosines to the left and up. Only the columns
        that are `searched` make a sector likely."""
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
        factors = _response(elements, code, grid.reshape(-1, 2))
        chirps, self._rx = (part.conj().T.copy() for part in factors)
        # Receivers on one line along y give every row the same sums.
        if not rx[:, ::2].any():
            self._rx = self._rx[:, : self._shape[1]].copy()
        self._chirps = chirps.reshape(-1, *grid.shape[:2]) / self.energy
        self._dft = scipy.linalg.dft(len(code)).astype(np.complex64)
        if sensor.round_channels <= FEW_CHANNELS and self._chirps.size <= FEW_BEAMS:
            basis = np.eye(2 * sensor.round_channels, dtype=np.float32)
            self._direct = self._form_beams(basis.view(np.complex64)).reshape(len(basis), -1)
        self._sectors = self._scouts = None
        if self._direct is None and not rx[:, ::2].any() and len(sectors := _sectors(self._rx)):
            scouts = self._rx if searched is None else self._rx * searched
            self._sectors = device.put(sectors)
            scouts = scouts.T[sectors[:, 1:-1:2].T.ravel()]
            self._scouts = device.put(_as_real(scouts[:, :, None].conj() * scouts[:, None]).T)
        self._rx, self._chirps, self._dft = map(device.put, (self._rx, self._chirps, self._dft))
        optional = self._mix, self._direct
        self._mix, self._direct = (None if own is None else device.put(own) for own in optional)

    @property
    def searched_per_cell(self) -> int:
        """How many powers a call gives for one cell, with its `likely_columns`."""
        rows, columns = self._shape
        return (
            len(self._dft) * rows * (columns if self._sectors is None else SECTORS * (SECTOR + 2))
        )

    def likely_columns(self, snapshots: Complexes) -> Ints | None:
        """Return (cells, columns) of the sectors that are worth a search, or None if all are.

        The power that the receivers alone find in a column bounds that of its beams. Each sector
        includes a neighbour at both ends.
        """
        if self._sectors is None or self._scouts is None:
            return None
        by_chirp = snapshots.reshape(len(snapshots), len(self._dft), len(self._rx))
        covariance = _as_real(serial_matmul(by_chirp.swapaxes(1, 2), by_chirp.conj()))
        bounds = serial_matmul(covariance, self._scouts)
        bounds = bounds.reshape(len(bounds), SECTOR // 2, len(self._sectors)).max(axis=1)
        return self._sectors[np.argsort(-bounds, kind="stable")[:, :SECTORS]].reshape(
            len(bounds), -1
        )

    def __call__(self, snapshots: Complexes, columns: Ints | None = None) -> Floats:
        """Return (cells, ambiguities, real or imaginary, rows, columns) in sqrt(W).

        `snapshots` are (cells, channels). `columns` are (cells, some columns), and by default all.
        """
        rows, width = self._shape[0], self._shape[1] if columns is None else columns.shape[1]
        if self._direct is None:
            parts = self._form_beams(snapshots, columns)
        else:
            parts = serial_matmul(snapshots.view(np.float32), self._direct)
        if self._mix is not None:
            parts = serial_matmul(self._mix, parts.reshape(-1, self._mix.shape[1], width))
        return parts.reshape(-1, len(self._dft), 2, rows, width)

    def _form_beams(self, snapshots: Complexes, chosen: Ints | None = None) -> Floats:
        """Return (cells, ambiguities, 2, formed beams): the real and imaginary parts."""
        (n_rx, count), (length, rows, columns) = self._rx.shape, self._chirps.shape
        if chosen is None:
            partial = serial_matmul(snapshots.reshape(-1, n_rx), self._rx)
            partial = partial.reshape(-1, length, count // columns, columns) * self._chirps
        else:
            columns, rx = chosen.shape[1], self._rx.take(chosen, axis=1).swapaxes(0, 1)
            partial = serial_matmul(snapshots.reshape(-1, length, n_rx), rx)[:, :, None]
            partial = partial * self._chirps.take(chosen, axis=2).transpose(2, 0, 1, 3)
        beams = serial_matmul(self._dft, partial.reshape(-1, length, rows * columns))
        return beams[..., None].view(np.float32).swapaxes(2, 3)


def _as_real(matrices: Complexes) -> Floats:
    """Flatten Hermitian matrices (count, n, n) to real rows that have the same inner products."""
    return (matrices.real + matrices.imag).reshape(len(matrices), matrices.shape[1] ** 2)


def _sectors(rx: Complexes) -> Ints:
    """Return the columns (sectors, SECTOR + 2) of each sector, given the receivers' weights.

    There are none if they would save little, or if the receivers alone cannot narrow a wave's
    direction down to `SECTORS` of them.
    """
    columns = rx.shape[1]
    starts = np.minimum(np.arange(0, columns - 2, SECTOR), columns - SECTOR - 2)
    sectors = starts[:, None] + np.arange(SECTOR + 2)
    if len(sectors) < 3 * SECTORS:
        return sectors[:0]
    gain = abs(serial_matmul(rx[:, :: SECTOR - 1].T.conj(), rx) / len(rx)) ** 2
    rivals = np.count_nonzero(gain[:, sectors[:, 1:-1]].max(axis=2) > RIVAL_GAIN, axis=1)
    return sectors if rivals.max() <= SECTORS else sectors[:0]


def _independent_rows(up: Floats, heights: Floats) -> tuple[Ints, Complexes]:
    """Return independent rows of beams, and the weights (rows, independent) that give all rows.

    `heights` are in wavelengths.
    """
    phases = np.exp(2j * np.pi * np.outer(np.unique(heights), up))
    triangle, order = scipy.linalg.qr(phases, mode="r", pivoting=True)
    sizes = abs(np.diag(triangle))
    formed = order[: np.count_nonzero(sizes > RANK_TOLERANCE * sizes[0])]
    return formed, np.linalg.lstsq(phases[:, formed], phases, None)[0].T.astype(np.complex64)
