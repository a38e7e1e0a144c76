"""Find the strongest plane wave in a snapshot, for each Doppler ambiguity of its cell."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Complex, Value, Variable
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.processing.angles import from_cosines
from radar_sim_ros.processing.bands import DdmBandPower
from radar_sim_ros.processing.beams import SECTOR, Beams
from radar_sim_ros.sensor import Sensor
from radar_sim_ros.sensor.antennas import LEAST_APERTURE
from radar_sim_ros.sensor.pattern import COVERED_DB, angles_of

BEAMS_PER_WIDTH = 4
BORESIGHT_PREFERENCE = 0.1
"""The power penalty at 90 degrees, so that of equal grating lobes the most central wins."""
ALIAS_MARGIN = 1.01
ALIAS_EVIDENCE = 2.0
"""An aliased speed must beat the unaliased one by `ALIAS_MARGIN` in power and by this
log-likelihood, since some arrays cannot tell the two apart."""
BAND_EVIDENCE = 4.0
"""In DDM, the weight of band power relative to beam power, which multipath can blur."""
MAX_STRADDLE_LOSS = 1.15
"""The largest ratio of a plane wave's power to its power in the nearest beam."""
TINY = float(np.finfo(np.float32).tiny)
SCORE = 2
"""The field of a search's result after its two direction cosines."""


@dataclass(frozen=True, eq=False)
class _Grid:
    beams: Any
    """(rows, columns, 4) each beam's cosines, its weight, and the logarithm of its prior."""
    steps: Any
    energy: Any
    """Of a signature."""
    ambiguities: Any
    """How many can be told apart."""
    tall: bool
    """Whether it has several rows."""


class _Formed(NamedTuple):
    """The beams of some cells."""

    parts: Any
    """See `Beams.__call__`."""
    columns: Any
    """(cells, columns) of the grid, in sectors; or None if all were formed."""
    row_peaks: Any
    """(cells, ambiguities, rows) the most power in each row."""

    def power(self, cell: Value, ambiguity: Value, row: Any, column: Any) -> Any:
        return Complex(*self.parts[cell, ambiguity].column((row, column), 2)).power


class Beamformer:
    """Finds the direction whose plane wave, under the MIMO code, best matches a snapshot."""

    def __init__(self, sensor: Sensor, elevation: bool = True, device: Device = HOST) -> None:
        """Without `elevation`, only the horizontal plane is searched."""
        self._device = device
        antennas, length = sensor.antennas, sensor.round_length
        _, wide, tall = np.ptp(antennas.virtual, axis=0) / sensor.waveform.wavelength
        self.limits = np.sin(np.radians(antennas.pattern.coverage_deg) / 2)
        """The largest direction cosines searched, to the left and up."""
        axes = (
            _beam_cosines(wide, self.limits[0]),
            _beam_cosines(tall if elevation else 0.0, self.limits[1]),
        )
        self.steps = np.array([np.ptp(axis[:2]) for axis in axes])
        """The beam spacing along those axes; zero if the array cannot measure that angle."""
        grid = np.stack(np.meshgrid(*axes), axis=-1)
        cosines, self._length = grid.reshape(-1, 2), length
        self.outputs_per_cell = length * len(cosines)
        # The grid's outermost beams are used only for interpolation.
        off_axis = np.sum(cosines**2, axis=1)
        gain = antennas.pattern.gain(*angles_of(from_cosines(cosines)))
        gain = np.maximum(gain / gain.max(), 1e-20)
        searched = (abs(cosines) <= self.limits).all(axis=1) & (off_axis <= 1)
        searched &= gain >= 10 ** (-COVERED_DB / 10)
        self.searched = cosines[searched]
        """(beams, 2) the directions in which a wave can be found."""
        self._beams = Beams(sensor, grid, device, searched.reshape(grid.shape[:2]).any(axis=0))
        self.signature_energy = self._beams.energy
        log_prior = np.where(searched, 2 * np.log(gain), -np.inf)
        beams = np.column_stack([cosines, 1 - BORESIGHT_PREFERENCE * off_axis, log_prior])
        self._grid = _Grid(
            device.put(beams.reshape(*grid.shape[:2], 4).astype(np.float32)),
            tuple(self.steps.tolist()),
            self.signature_energy,
            # The other ambiguities' beams assume evenly spaced chirps, which bursts lack.
            1 if sensor.pause else length,
            len(grid) > 1,
        )
        ddm = sensor.waveform.mimo == "ddm"
        self._bands = DdmBandPower(length, len(antennas.tx), device) if ddm else None

    def __call__(self, snapshots: Complexes, noise: Floats) -> Floats:
        """Return (cells, ambiguities, 3): each ambiguity's strongest direction, and its `SCORE`.

        The score rises with likelihood. `snapshots` (cells, channels) are motion-compensated for an
        ambiguity of zero, and `noise` is W in each one's beams. Directions of low antenna gain are
        penalised, in proportion to the noise plus the power that no plane wave explains, such as
        multipath. All arrays are on the device.
        """
        device = self._device
        found: Floats = device.empty((len(snapshots), self._length, 3), np.float32)
        if not len(found):
            return found
        for run in device.blocks(len(snapshots), self._beams.searched_per_cell):
            own = snapshots[run]
            parts = self._beams(own, columns := self._beams.likely_columns(own))
            row_peaks = device.empty((len(own), self._length, parts.shape[3]), np.float32)
            formed, bands = _Formed(parts, columns, row_peaks), self._bands and self._bands(own)[0]
            device.run(_find_row_peak, row_peaks.shape, formed)
            arguments = formed, self._grid, own, noise[run], bands, found[run]
            device.run(_find_best_beam, row_peaks.shape[:2], *arguments)
        return found

    def angles(self, cosines: Floats) -> tuple[Floats, Floats]:
        """Return the azimuths and elevations of `cosines` (waves, 2), within the coverage."""
        (left, up), (wide, tall) = cosines.T, self.limits
        elevation = np.arcsin(up.clip(-tall, tall))
        return np.arcsin((left / np.cos(elevation)).clip(-wide, wide)), elevation


def likeliest(found: Array, other_than: Any = -1) -> Value:
    """Within a kernel, return the first ambiguity of the highest score in a cell's result."""
    best = Variable(ops.integer((other_than == 0) & (found.shape[0] > 1)))
    for ambiguity in ops.loop(found.shape[0]):
        better = (found[ambiguity, SCORE] > found[best, SCORE]) & (ambiguity != other_than)
        best.set(ops.where(better, ambiguity, best))
    return best.get()


def _find_row_peak(cell: Value, ambiguity: Value, row: Value, formed: _Formed) -> None:
    peak = Variable(ops.single(0))
    for column in ops.loop(formed.parts.shape[4]):
        peak.raise_to(formed.power(cell, ambiguity, row, column))
    formed.row_peaks[cell, ambiguity, row] = peak


def _find_best_beam(
    cell: Value,
    ambiguity: Value,
    formed: _Formed,
    grid: _Grid,
    snapshots: Array,
    noise: Array,
    bands: Array | None,
    found: Array,
) -> None:
    (rows, width), channels = formed.parts.shape[3:], snapshots.shape[1]
    energy, strongest = Variable(ops.single(0)), Variable(ops.single(0))
    for channel in ops.loop(channels):
        energy += snapshots[cell, channel].power
    for other in ops.loop(formed.parts.shape[1]):
        for row in ops.loop(rows):
            strongest.raise_to(formed.row_peaks[cell, other, row])
    unexplained = ops.maximum(energy / grid.energy - MAX_STRADDLE_LOSS * strongest, 0)
    # Keep this above zero, so that an empty cell also avoids the outermost beams.
    uncertainty = ops.single(noise[cell] + unexplained / ops.maximum(channels - 1, 1)) + TINY

    def beam(row: Value, column: Value) -> list[Any]:
        own = column if formed.columns is None else formed.columns[cell, column]
        return list(grid.beams[row, own].first(4))

    best, best_row, best_column = Variable(ops.single(-np.inf)), Variable(0), Variable(0)
    for row in ops.loop(rows):
        # A beam's posterior is at most its power.
        ops.skip_if(formed.row_peaks[cell, ambiguity, row] <= best)
        for column in ops.loop(width):
            ops.skip_if((power := formed.power(cell, ambiguity, row, column)) <= best)
            if formed.columns is not None:
                # A sector's outermost beams, too, are used only for interpolation.
                ops.skip_if((column + 1) % (SECTOR + 2) < 2)
            *_, weight, log_prior = beam(row, column)
            with ops.when((posterior := power * weight + uncertainty * log_prior) > best):
                best.set(posterior)
                best_row.set(row)
                best_column.set(column)
    # An axis with one beam has no neighbours, and so no slope and no step.
    around_row, around_column = (
        [ops.clip(own + step, 0, size - 1) for step in (-1, 0, 1)]
        for own, size in ((best_row, rows), (best_column, width))
    )
    around_row = around_row if grid.tall else [0] * 3
    patch = [[formed.power(cell, ambiguity, r, c) for c in around_column] for r in around_row]
    down, across, power = _interpolate_peak(patch)
    left, up, _, log_prior = beam(best_row, best_column)
    score = power + uncertainty * log_prior
    if bands is not None:
        score += BAND_EVIDENCE * bands[ambiguity, cell]
    score += ops.where(ambiguity == 0, (ALIAS_MARGIN - 1) * power + ALIAS_EVIDENCE * noise[cell], 0)
    score = ops.where(ambiguity < grid.ambiguities, score, -np.inf)
    found[cell, ambiguity] = left + across * grid.steps[0], up + down * grid.steps[1], score


def _beam_cosines(aperture: float, limit: float) -> Floats:
    """Direction cosines of beams from -limit to limit, and one more at each end."""
    if aperture < LEAST_APERTURE:
        return np.zeros(1)
    count = max(math.ceil(BEAMS_PER_WIDTH * aperture * limit), 4)
    return limit * (np.arange(-count - 1, count + 2) / count)


def _interpolate_peak(power: list[list[Any]]) -> tuple[Any, Any, Any]:
    """Return the offsets, down and across, and the power of the peak in a patch of 3 x 3 beams.

    This takes one Newton step on power^(1/5), in which the main lobe of a sinc is a parabola to
    sixth order.
    """
    centre = ops.maximum(power[1][1], TINY)
    z = {
        (row, column): ops.exp(ops.log(power[row][column] / centre) * 0.2)
        for row in range(3)
        for column in range(3)
    }
    down, across = (z[2, 1] - z[0, 1]) / 2, (z[1, 2] - z[1, 0]) / 2
    # Bounded so that a flat axis, a ridge or a saddle gives a short step uphill.
    dd = ops.maximum(2 * z[1, 1] - z[2, 1] - z[0, 1], ops.maximum(abs(down) / 2, 1e-6))
    aa = ops.maximum(2 * z[1, 1] - z[1, 2] - z[1, 0], ops.maximum(abs(across) / 2, 1e-6))
    max_cross_term = 0.9 * ops.sqrt(dd * aa)
    da = ops.clip((z[0, 2] + z[2, 0] - z[0, 0] - z[2, 2]) / 4, -max_cross_term, max_cross_term)
    determinant = dd * aa - da * da
    step_down = ops.clip((aa * down - da * across) / determinant, -1, 1)
    step_across = ops.clip((dd * across - da * down) / determinant, -1, 1)
    rise = 1 + (down * step_down + across * step_across) / 2
    return step_down, step_across, centre * rise * (rise * rise) * (rise * rise)
