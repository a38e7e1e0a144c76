"""Estimate the plane waves in a range-Doppler cell: their number, directions and ambiguities.

Waves are added one at a time, at the beamformer's peak in the residual. After each, all are refined
together by least squares, which separates waves whose beams overlap.

Several waves can look like one with a wrong ambiguity. So a cell has two fits, which begin with its
likeliest ambiguity and with the runner-up. Those of cell `c` are the rows `2 c` and `2 c + 1`.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats, Ints
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Value, Variable
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.processing.beamformer import BEAMS_PER_WIDTH, Beamformer, likeliest
from radar_sim_ros.processing.fitting import AMBIGUITY, MAX_SIGNATURES, POWER, fit_waves
from radar_sim_ros.processing.focusing import Focuser
from radar_sim_ros.processing.responses import Responses
from radar_sim_ros.sensor import Sensor

MIN_WAVE_SHARE = 10 ** (-15 / 10)
"""The least power, relative to a cell's strongest wave. Less could be a calibration error."""
SPURIOUS_RATE = 1e-3
"""The probability that noise is taken for another wave."""
MAX_CORRELATION = 0.75
"""Two waves whose signatures correlate more than this count as one."""
RUNNER_UP_MARGIN = 0.5
"""A fit with a less likely ambiguity wins only below this share of the likeliest's residual."""
FEW_AMBIGUITIES = 8
"""With more ambiguities, a wrong one spreads a wave too widely to be mistaken for the right one."""
REFINEMENTS = 3
COST, COUNT, ACCEPTABLE, FIRST_ENERGY = range(4)
"""A cell's best fit's penalised residual energy, and its number of waves; the residual that ends
the cell's search, and that of its first wave."""


@dataclass(frozen=True, eq=False)
class Waves:
    """One or more waves for each cell, in the order of the cells. All arrays are (waves,)."""

    cell: Ints
    azimuth: Floats
    elevation: Floats
    power: Floats
    """W in one virtual channel."""
    ambiguity: Ints


class _Fits(NamedTuple):
    """Two rows for each cell, or for each attempt to add a wave to one of its fits."""

    waves: Any
    """(rows, waves, 4) two direction cosines, the `AMBIGUITY` and the `POWER`."""
    residual: Any
    """(rows, channels) what the waves do not explain."""
    quality: Any
    """(rows, 2) the residual's energy, and whether the waves are distinct."""


@dataclass(frozen=True, eq=False)
class _Cells:
    snapshots: Any
    in_beam: Any
    """(cells,) W of noise in a beam."""
    fits: _Fits
    open: Any
    """(2 cells,) whether a fit is to get another wave."""
    best: Any
    """(cells, 1 + waves, 4) the fields from `COST` on, and then the waves of the best fit."""


class AngleEstimator:
    def __init__(self, sensor: Sensor, max_waves: int, device: Device = HOST) -> None:
        self._device, self._channels = device, sensor.round_channels
        self.beams = beams = Beamformer(sensor, device=device)
        self.responses = Responses.of(sensor, beams, device)
        near = sensor.large_array and sensor.waveform.mimo == "tdm"
        self._focus = Focuser(sensor, beams, device) if near else None
        self._fits = 2 if 1 < sensor.round_length <= FEW_AMBIGUITIES and not sensor.pause else 1
        positions = len(np.unique(sensor.antennas.virtual.round(5), axis=0))
        axes = np.count_nonzero(beams.steps)
        self.max_waves = max(min(max_waves, positions // 2), 1) if axes else 1
        looks = beams.outputs_per_cell / (BEAMS_PER_WIDTH / 2) ** axes
        self.evidence = math.log(looks / SPURIOUS_RATE)
        """The SNR in a beam that noise reaches at `SPURIOUS_RATE`."""

    def penalty(self, waves: int) -> float:
        """What a fit of this many waves adds to its cost, the logarithm of its residual energy.

        For each further wave, it is the share of white noise that the best of all beams explains
        at `SPURIOUS_RATE`.
        """
        return float(sum(self.evidence / (self._channels - n) for n in range(2, waves + 1)))

    def __call__(
        self, snapshots: Complexes, distance: Floats, noise: Floats
    ) -> tuple[Waves, Floats]:
        """Return the waves, and the cost of each cell's fit: -inf if one wave explains the cell.

        `snapshots` (cells, channels) are on the device, and compensated for zero ambiguity. `noise`
        is W in each.
        """
        device, count, model = self._device, len(snapshots), self.responses
        in_beam = device.put((noise / model.energy).astype(np.float32))
        if self._focus:
            snapshots, found = self._focus(snapshots, distance, in_beam)
        else:
            found = self.beams(snapshots, in_beam)
        best, evidence = device.zeros((count, 1 + self.max_waves, 4), float), self.evidence
        cells = _Cells(snapshots, in_beam, self._blank(count), device.zeros(2 * count, bool), best)
        scratch, gain = model.scratch(count, MAX_SIGNATURES, device), self._least_gain(2)
        device.run(_fit_first_wave, count, cells, found, model, scratch, evidence, self._fits, gain)
        for waves in range(2, self.max_waves + 1):
            if not len(rows := device.candidates(cells.open)):
                break
            found = self.beams(cells.fits.residual.take(rows, axis=0), in_beam.take(rows // 2))
            attempts, items = self._blank(len(rows)), (len(rows), 2)
            scratch = model.scratch(2 * len(rows), MAX_SIGNATURES, device)
            device.run(_add_wave, items, cells, rows, found, model, scratch, waves, attempts)
            device.run(_keep_attempt, len(rows), cells, rows, waves, attempts)
            penalty, gain = math.exp(self.penalty(waves)), self._least_gain(waves + 1)
            device.run(_judge, count, cells, waves, evidence, penalty, gain)
        return self._waves(device.get(best))

    def _least_gain(self, waves: int) -> float:
        """A fit of so many waves can win only if one wave leaves this times the noise in a beam.

        Its own residual includes the noise.
        """
        if waves > self.max_waves:
            return math.inf
        noise = (self._channels - waves) / 2 * self.beams.signature_energy
        return math.exp(self.penalty(waves)) * noise

    def _blank(self, pairs: int) -> _Fits:
        empty, rows = self._device.empty, 2 * pairs
        waves = empty((rows, self.max_waves, 4), float)
        return _Fits(waves, empty((rows, self._channels), np.complex64), empty((rows, 2), float))

    def _waves(self, best: Floats) -> tuple[Waves, Floats]:
        cell, number = np.nonzero(np.arange(self.max_waves) < best[:, 0, COUNT, None])
        waves = best[cell, 1 + number]
        waves = waves.take(np.lexsort([-waves[:, POWER], cell]), axis=0)
        azimuth, elevation = self.beams.angles(waves[:, :2])
        with np.errstate(divide="ignore"):
            cost = np.log(best[:, 0, COST])
        power, ambiguity = waves[:, POWER], waves[:, AMBIGUITY].astype(int)
        return Waves(cell, azimuth, elevation, power, ambiguity), cost


def _fit_first_wave(
    cell: Value,
    cells: _Cells,
    found: Array,
    model: Responses,
    scratch: Array,
    evidence: Value,
    fits: Value,
    least_gain: Value,
) -> None:
    best, in_beam, first = cells.best[cell], cells.in_beam[cell], likeliest(found[cell])
    for row in ops.loop(2 * cell, 2 * cell + fits):
        ambiguity = ops.where(row == 2 * cell, first, likeliest(found[cell], first))
        waves, residual = cells.fits.waves[row], cells.fits.residual[row]
        waves[0] = [*found[cell, ambiguity].first(2), ambiguity]
        energy, _ = fit_waves(
            model, cells.snapshots[cell], waves.between(0, 1), 0, residual, scratch[cell]
        )
        with ops.when(row == 2 * cell):
            # Add waves only where the residual exceeds both the noise and the calibration errors.
            least = ops.maximum(MIN_WAVE_SHARE * waves[0, POWER], evidence * in_beam) * model.energy
            best[0], best[1] = [energy * (energy > least), 1, least, energy], waves[0].first(4)
        ops.break_if(~(best[0, COST] > least_gain * in_beam))
        cells.open[row] = True


def _add_wave(
    item: Value,
    attempt: Value,
    cells: _Cells,
    rows: Array,
    found: Array,
    model: Responses,
    scratch: Array,
    count: Value,
    attempts: _Fits,
) -> None:
    """Try the new wave with the first wave's ambiguity, and with the likeliest if that differs."""
    ops.skip_if(~cells.open[rows[item]])
    start, own, other = cells.fits.waves[rows[item]], 2 * item + attempt, likeliest(found[item])
    attempts.quality[own] = np.inf, 0
    ops.skip_if((attempt == 1) & (other == start[0, AMBIGUITY]))
    ambiguity = ops.where(attempt == 1, other, ops.integer(start[0, AMBIGUITY]))
    waves = attempts.waves[own]
    _copy_waves(start, waves, count - 1)
    waves[count - 1] = [*found[item, ambiguity].first(2), ambiguity]
    snapshot, residual = cells.snapshots[rows[item] // 2], attempts.residual[own]
    energy, overlap = fit_waves(
        model, snapshot, waves.between(0, count), REFINEMENTS, residual, scratch[own]
    )
    attempts.quality[own] = energy, overlap < MAX_CORRELATION * model.energy


def _keep_attempt(item: Value, cells: _Cells, rows: Array, count: Value, attempts: _Fits) -> None:
    """Keep the first wave's ambiguity, unless another fits much better."""
    ops.skip_if(~cells.open[rows[item]])
    (energy, _), (other, distinct) = (attempts.quality[2 * item + n].first(2) for n in (0, 1))
    own, row = 2 * item + ((distinct > 0) & (other < RUNNER_UP_MARGIN * energy)), rows[item]
    _copy_waves(attempts.waves[own], cells.fits.waves[row], count)
    cells.fits.quality[row] = attempts.quality[own].first(2)
    for channel in ops.loop(attempts.residual.shape[1]):
        cells.fits.residual[row, channel] = attempts.residual[own, channel]


def _judge(
    cell: Value, cells: _Cells, count: Value, evidence: Value, penalty: Value, least_gain: Value
) -> None:
    """Keep a cell's valid fit of the least cost, and close its fits if it needs no more waves."""
    best, in_beam, settled = cells.best[cell], cells.in_beam[cell], Variable(False)
    for row in ops.loop(2 * cell, 2 * cell + 2):
        ops.skip_if(~cells.open[row])
        waves, (energy, distinct) = cells.fits.waves[row], cells.fits.quality[row].first(2)
        weakest, strongest = Variable(ops.double(np.inf)), Variable(ops.double(0))
        for wave in ops.loop(count):
            weakest.set(ops.minimum(weakest, waves[wave, POWER]))
            strongest.set(ops.maximum(strongest, waves[wave, POWER]))
        floor = ops.maximum(MIN_WAVE_SHARE * strongest, evidence * in_beam)
        ops.skip_if(~((distinct > 0) & (weakest > floor)))
        settled.set(settled | (energy <= best[0, ACCEPTABLE]))
        cost = energy * penalty / ops.where(row == 2 * cell, 1, RUNNER_UP_MARGIN)
        with ops.when(cost < best[0, COST]):
            best[0] = cost, count
            _copy_waves(waves, best.after(1), count)
    with ops.when(settled | ~(best[0, FIRST_ENERGY] > least_gain * in_beam)):
        cells.open.after(2 * cell)[()] = False, False


def _copy_waves(source: Array, target: Array, count: Value) -> None:
    for wave in ops.loop(count):
        target[wave] = source[wave].first(4)
