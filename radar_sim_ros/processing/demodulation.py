"""Demodulate the chirps of a MIMO round into virtual channels, for TDM, BPM and DDM alike.

A target in Doppler bin d of M rounds advances by d / (M S) cycles from one of a round's S chirps to
the next. The spectrum gives d only modulo M, so a cell has S possible speeds. Its Doppler
`ambiguity`, from 0 to S - 1, says which is the true one.
"""

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats, Ints, phasor
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Value
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.processing.bands import DdmBandPower, DdmBands
from radar_sim_ros.sensor import Sensor


class Demodulator:
    def __init__(self, sensor: Sensor, device: Device = HOST) -> None:
        self._device = device
        self._rounds, self._n_rx = sensor.rounds, len(sensor.antennas.rx)
        self._length, n_tx = sensor.code.shape
        self._steps = sensor.round_steps
        self._band_power = (
            DdmBandPower(self._length, n_tx, device) if sensor.waveform.mimo == "ddm" else None
        )
        energy = float(np.sum(abs(sensor.code) ** 2))
        self.code_gain = energy / self._length
        """A target's power in a chirp over that in a virtual channel: the transmitters on."""
        self.averaging = self._length / n_tx
        """SNR in a virtual channel over that in a chirp."""
        self.decoder = np.kron(sensor.code.conj(), np.eye(self._n_rx)) * (n_tx / energy)
        """(channels, virtual channels) for compensated cells."""
        steps = np.outer(
            np.arange(self._rounds * self._length) - self._rounds // 2, range(self._length)
        )
        phases = phasor(-steps / (self._rounds * self._steps)).repeat(self._n_rx, axis=1)
        self.compensation = device.put(phases.reshape(self._length, self._rounds, -1))
        """(ambiguities, rounds, channels) the factors that remove the motion phase from a cell."""

    def at_peaks(self, cells: Complexes, rows: Ints, columns: Ints, doppler: Floats) -> Complexes:
        """Return (peaks, channels) on the device: some `cells`, without the motion phase of
        unaliased targets in signed `doppler` bins. The other arguments are on the host."""
        # DDM's window follows the chirps' true times, which leaves only the whole bin's phase.
        cycles = (np.rint(doppler) if self._band_power else doppler) / -(self._rounds * self._steps)
        device, shape = self._device, (len(rows), self._length, self._n_rx)
        snapshots = device.empty(shape, np.complex64)
        peaks = device.put(np.array([rows, columns, cycles]))
        device.run(_gather, shape[:2], cells, peaks, snapshots)
        return snapshots.reshape(len(rows), cells.shape[2])

    def bands(self, cells: Complexes) -> DdmBands | None:
        """Measure the DDM bands of a spectrum's cells. Return None for other MIMO codes."""
        if not self._band_power:
            return None
        runs = (cells[rows] for rows in self._device.blocks(len(cells), cells[0].size))
        compensated = (run * self.compensation[0] for run in runs)
        means = np.concatenate(
            [self._band_power(run.reshape(-1, cells.shape[2])) for run in compensated], 2
        )
        full, empty = means.reshape(2, self._length, *cells.shape[:2])
        return DdmBands(empty.argmin(axis=0), full.max(axis=0), empty.min(axis=0))


def _gather(peak: Value, chirp: Value, cells: Array, peaks: Array, snapshots: Array) -> None:
    (row, column, cycles), receivers = peaks.column(peak, 3), snapshots.shape[2]
    own, turn = cells[ops.integer(row), ops.integer(column)], ops.phasor(cycles * chirp)
    for rx in ops.loop(receivers):
        snapshots[peak, chirp, rx] = own[chirp * receivers + rx] * turn
