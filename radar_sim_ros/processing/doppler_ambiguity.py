"""Resolve the Doppler ambiguity of each cell of a spectrum, for the maps over azimuth."""

import numpy as np

from radar_sim_ros.base.arrays import Ints
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.processing.beamformer import Beamformer
from radar_sim_ros.processing.demodulation import Demodulator
from radar_sim_ros.processing.spectrum import Spectrum
from radar_sim_ros.sensor import Sensor

OVER_NOISE = 4.0
ROW_SHARE = 1e-2
"""A cell is tested only above `OVER_NOISE` times the noise and this share of its row's peak."""
STILL_BINS = 1
LONE_WAVE_SHARE = 0.9
"""Within `STILL_BINS` of zero speed, a cell is aliased only if one wave has this share of it.

A radar at rest has all its scenery there, and several still waves can resemble one aliased wave.
"""


class AmbiguityResolver:
    def __init__(self, sensor: Sensor, demodulator: Demodulator, device: Device = HOST) -> None:
        self._sensor, self._demodulator = sensor, demodulator
        self._beamformer, self._device = Beamformer(sensor, False, device), device

    def __call__(self, spectrum: Spectrum) -> Ints:
        """Return (range, rounds): the ambiguity with the sharpest beam; zero in weak cells."""
        if spectrum.bands:
            return spectrum.bands.ambiguity
        ambiguity = np.zeros_like(spectrum.power, np.intp)
        if self._sensor.round_length > 1:
            rows, columns = np.divmod(self._strong_cells(spectrum), self._sensor.rounds)
            snapshots = self._demodulator.compensate(spectrum.cells[rows, columns], columns)
            in_beam = spectrum.noise / self._beamformer.signature_energy
            scores = self._beamformer(snapshots, in_beam)[1]
            power = self._device.get(spectrum.power[rows, columns]) / self._demodulator.code_gain
            still = abs(self._device.get(columns) - self._sensor.rounds // 2) <= STILL_BINS
            mixed = scores.max(axis=0) < LONE_WAVE_SHARE * power
            best = np.where(still & mixed, 0, scores.argmax(axis=0))
            ambiguity[rows, columns] = self._device.put(best)
        return ambiguity

    def _strong_cells(self, spectrum: Spectrum) -> Ints:
        """Return the flat indices of each row's strong cells, limited in number to bound the
        cost."""
        power = spectrum.power
        row_peak = np.maximum(power.max(axis=1, keepdims=True), spectrum.noise)
        share = (power / row_peak).ravel()
        strong = np.flatnonzero((share > ROW_SHARE) & (power.ravel() > OVER_NOISE * spectrum.noise))
        limit = max(spectrum.cells.size // (2 * self._beamformer.outputs_per_cell), 8 * len(power))
        if len(strong) > limit:
            strong = strong[np.argpartition(share[strong], -limit)[-limit:]]
        return strong
