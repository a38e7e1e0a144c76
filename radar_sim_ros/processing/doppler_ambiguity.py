"""Resolve the Doppler ambiguity of each cell of a spectrum, for the maps over azimuth."""

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Value, Variable
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.processing.beamformer import SCORE, Beamformer, likeliest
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
        self._demodulator, self._device = demodulator, device
        self._beamformer = Beamformer(sensor, False, device)

    def __call__(self, spectrum: Spectrum) -> Ints:
        """Return (range, rounds): the ambiguity with the sharpest beam; zero in weak cells."""
        if spectrum.bands:
            return spectrum.bands.ambiguity
        device, power, compensation = self._device, spectrum.power, self._demodulator.compensation
        ambiguity: Ints = device.zeros(power.shape, np.int64)
        if len(compensation) > 1:
            share = device.empty(power.shape, np.float32)
            device.run(_find_strong, len(power), power, spectrum.noise, share)
            strong = self._strongest(share.ravel(), spectrum)
            snapshots = device.empty((len(strong), spectrum.cells.shape[2]), np.complex64)
            noise = device.empty(len(strong), np.float32)
            in_beam = spectrum.noise, self._beamformer.signature_energy
            arguments = strong, spectrum.cells, compensation, *in_beam, snapshots, noise
            device.run(_gather, len(strong), *arguments)
            found = self._beamformer(snapshots, noise)
            least = LONE_WAVE_SHARE / self._demodulator.code_gain
            device.run(_resolve, len(strong), strong, found, share, power, least, ambiguity)
        return ambiguity

    def _strongest(self, share: Floats, spectrum: Spectrum) -> Ints:
        """Return the flat indices of the cells to test, limited in number to bound the cost."""
        strong, outputs = self._device.candidates(share), self._beamformer.outputs_per_cell
        limit = max(spectrum.cells.size // (2 * outputs), 8 * len(spectrum.cells))
        if len(strong) > limit:
            strong = strong.take(np.argpartition(share.take(strong), -limit)[-limit:])
        return strong


def _find_strong(row: Value, power: Array, noise: Array, share: Array) -> None:
    """Write each strong cell's share of its row's peak, and zero for the others."""
    peak, least = Variable(ops.single(noise[0])), ops.single(OVER_NOISE * noise[0])
    for column in ops.loop(power.shape[1]):
        peak.raise_to(power[row, column])
    for column in ops.loop(power.shape[1]):
        own = power[row, column] / peak
        share[row, column] = ops.where((own > ROW_SHARE) & (power[row, column] > least), own, 0)


def _gather(
    item: Value,
    strong: Array,
    cells: Array,
    compensation: Array,
    level: Array,
    signature_energy: Value,
    snapshots: Array,
    noise: Array,
) -> None:
    row, column = strong[item] // cells.shape[1], strong[item] % cells.shape[1]
    for channel in ops.loop(cells.shape[2]):
        snapshots[item, channel] = cells[row, column, channel] * compensation[0, column, channel]
    noise[item] = level[0] / signature_energy


def _resolve(
    item: Value,
    strong: Array,
    found: Array,
    share: Array,
    power: Array,
    least: Value,
    ambiguity: Array,
) -> None:
    row, column = strong[item] // power.shape[1], strong[item] % power.shape[1]
    ops.skip_if(share[row, column] == 0)
    best, still = likeliest(found[item]), abs(column - power.shape[1] // 2) <= STILL_BINS
    ops.skip_if(still & (found[item, best, SCORE] < least * power[row, column]))
    ambiguity[row, column] = best
