"""Estimate the plane waves in a range-Doppler cell: their number, directions and ambiguities.

Waves are added one at a time, at the beamformer's peak in the residual. After each, all are refined
together by least squares, which separates waves whose beams overlap.
"""

from dataclasses import dataclass

import numpy as np

from radar_sim_ros.base.arrays import Bools, Complexes, Floats, Ints, phasor
from radar_sim_ros.base.blocks import mean_power
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.base.serial_blas import serial_matmul
from radar_sim_ros.processing.angles import from_cosines
from radar_sim_ros.processing.beamformer import BEAMS_PER_WIDTH, Beamformer
from radar_sim_ros.processing.fitting import fit_amplitudes, refine_directions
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
MIN_FOCUS_RANGE = 0.2
"""Metres."""
MAX_FOCUS_ERROR = 1 / 32
"""Cycles, at any element."""


@dataclass(frozen=True, eq=False)
class Waves:
    """One or more waves for each cell, in the order of the cells. All arrays are (waves,)."""

    cell: Ints
    azimuth: Floats
    elevation: Floats
    power: Floats
    """W in one virtual channel."""
    ambiguity: Ints


@dataclass(frozen=True, eq=False)
class _Fit:
    """The same number of waves in each of some cells."""

    cell: Ints
    cosines: Floats
    """(cells, waves, 2)."""
    ambiguity: Ints
    power: Floats
    residual: Complexes
    """(cells, channels) what the waves do not explain."""
    residual_energy: Floats
    distinct: Bools

    def __getitem__(self, which: Bools | Ints) -> "_Fit":
        return _Fit(*(values[which] for values in vars(self).values()))


class AngleEstimator:
    def __init__(self, sensor: Sensor, max_waves: int, device: Device = HOST) -> None:
        self._sensor, self.beams = sensor, Beamformer(sensor, device=device)
        self._channels = sensor.round_channels
        self._signature_energy = self.beams.signature_energy
        self._max_overlap = MAX_CORRELATION * self._signature_energy
        positions = len(np.unique(sensor.antennas.virtual.round(5), axis=0))
        axes = np.count_nonzero(self.beams.steps)
        self.max_waves = max(min(max_waves, positions // 2), 1) if axes else 1
        looks = self.beams.outputs_per_cell / (BEAMS_PER_WIDTH / 2) ** axes
        self.evidence = np.log(looks / SPURIOUS_RATE)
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

        `snapshots` (cells, channels) are compensated for zero ambiguity; `noise` is W in each.
        """
        in_beam = noise / self._signature_energy
        if self._sensor.large_array and self._sensor.waveform.mimo == "tdm":
            snapshots, cosines, likelihood = self._focus_near_field(snapshots, distance, in_beam)
        else:
            cosines, likelihood = self.beams(snapshots, in_beam)
        cells = np.arange(len(snapshots))
        order = np.argsort(-likelihood, axis=0, kind="stable")
        best = self._fit(snapshots, cells, cosines[order[0], cells, None], order[0, :, None])
        # Add waves only where the residual exceeds both the noise and the calibration errors.
        min_power = np.maximum(MIN_WAVE_SHARE * best.power[:, 0], self.evidence * in_beam)
        acceptable = min_power * self._signature_energy
        settled = best.residual_energy <= acceptable
        # Several waves can look like one with a wrong ambiguity, so try the runner-up too.
        unsettled = np.flatnonzero(~settled)
        try_runner_up = len(order) <= FEW_AMBIGUITIES and not self._sensor.pause
        followed = order[: 2 if try_runner_up else 1, unsettled]
        cell, ambiguity = np.tile(unsettled, len(followed)), followed.ravel()
        fit = self._fit(snapshots, cell, cosines[ambiguity, cell, None], ambiguity[:, None])
        fits, scores = [best], [np.where(settled, -np.inf, _log(best.residual_energy))]
        for waves in range(2, self.max_waves + 1):
            penalty = self.penalty(waves)
            # A fit wins only with a residual below this, and its residual includes the noise.
            allowed = best.residual_energy * np.exp(-penalty)
            fit = fit[(~settled & (allowed > noise * (self._channels - waves) / 2))[fit.cell]]
            if not len(fit.cell):
                break
            fit = self._add_wave(snapshots, fit, in_beam)
            floor = np.maximum(
                MIN_WAVE_SHARE * fit.power.max(axis=1), self.evidence * in_beam[fit.cell]
            )
            valid = fit[fit.distinct & (fit.power.min(axis=1) > floor)]
            is_runner_up = valid.ambiguity[:, 0] != order[0, valid.cell]
            fits.append(valid)
            scores.append(
                _log(valid.residual_energy) + penalty - is_runner_up * np.log(RUNNER_UP_MARGIN)
            )
            settled[valid.cell[valid.residual_energy <= acceptable[valid.cell]]] = True
        winners = _argmin_by_group(
            np.concatenate(scores), np.concatenate([fit.cell for fit in fits])
        )
        won = np.bincount(winners, minlength=sum(map(len, scores))) > 0
        parts = np.split(won, np.cumsum([len(own) for own in scores[:-1]], dtype=int))
        chosen = [fit[part] for fit, part in zip(fits, parts, strict=True)]
        return self._waves(chosen), np.concatenate(scores)[winners]

    def _focus_near_field(
        self, snapshots: Complexes, distance: Floats, in_beam: Floats
    ) -> tuple[Complexes, Floats, Floats]:
        """Remove the strongest wave's curvature: (|p|^2 - (p . u)^2) / 2 R at each element p.

        Return the focused snapshots, and what the beamformer finds in them.
        """
        scale = (
            2 * np.maximum(distance, MIN_FOCUS_RANGE)[:, None] * self._sensor.waveform.wavelength
        )
        antennas = self._sensor.antennas
        elements, n_tx = np.array(antennas.tx + antennas.rx), len(antennas.tx)
        squares = np.sum(elements**2, axis=1)

        def focus(cosines: Floats) -> Complexes:
            phases = phasor(
                (serial_matmul(from_cosines(cosines), elements.T) ** 2 - squares) / scale
            )
            pairs = phases[:, :n_tx, None] * phases[:, None, n_tx:]
            return snapshots * pairs.reshape(snapshots.shape)

        # Take u as the boresight first, and search again only where that is too coarse.
        focused = focus(np.zeros((len(snapshots), 2)))
        cosines, likelihood = self.beams(focused, in_beam)
        toward = cosines[likelihood.argmax(axis=0), np.arange(len(snapshots))]
        error = np.square(serial_matmul(from_cosines(toward), elements.T)) - elements[:, 0] ** 2
        again = np.flatnonzero(abs(error).max(axis=1) > MAX_FOCUS_ERROR * scale[:, 0])
        focused[again] = focus(toward)[again]
        cosines[:, again], likelihood[:, again] = self.beams(focused[again], in_beam[again])
        return focused, cosines, likelihood

    def _add_wave(self, snapshots: Complexes, start: _Fit, in_beam: Floats) -> _Fit:
        """Add one wave, with the first wave's ambiguity unless another fits much better."""
        found, likelihood = self.beams(start.residual, in_beam[start.cell])
        likeliest = likelihood.argmax(axis=0)
        other = np.flatnonzero(likeliest != start.ambiguity[:, 0])
        tried = np.concatenate([np.arange(len(start.cell)), other])
        new = np.concatenate([start.ambiguity[:, 0], likeliest[other]])
        cosines = np.concatenate([start.cosines[tried], found[new, tried, None]], axis=1)
        cell, ambiguity = start.cell[tried], np.column_stack([start.ambiguity[tried], new])
        for _ in range(REFINEMENTS):
            cosines = refine_directions(self.beams, snapshots[cell], cosines, ambiguity)
        fit = self._fit(snapshots, cell, cosines, ambiguity)
        penalty = np.where(fit.distinct, -np.log(RUNNER_UP_MARGIN), np.inf)
        penalty[: len(start.cell)] = 0
        return fit[_argmin_by_group(_log(fit.residual_energy) + penalty, tried)]

    def _fit(self, snapshots: Complexes, cell: Ints, cosines: Floats, ambiguity: Ints) -> _Fit:
        signatures = self.beams.signatures(cosines, ambiguity)
        power, residual, overlap = fit_amplitudes(signatures, snapshots[cell])
        residual_energy = mean_power(residual).astype(float) * self._channels
        return _Fit(
            cell, cosines, ambiguity, power, residual, residual_energy, overlap < self._max_overlap
        )

    def _waves(self, fits: list[_Fit]) -> Waves:
        cell = np.concatenate([np.repeat(fit.cell, fit.ambiguity.shape[1]) for fit in fits])
        cosines = np.concatenate([fit.cosines.reshape(-1, 2) for fit in fits])
        power, ambiguity = (
            np.concatenate([getattr(fit, name).ravel() for fit in fits])
            for name in ("power", "ambiguity")
        )
        azimuth, elevation = self.beams.angles(cosines)
        order = np.lexsort([-power, cell])
        return Waves(cell[order], azimuth[order], elevation[order], power[order], ambiguity[order])


def _argmin_by_group(scores: Floats, groups: Ints) -> Ints:
    """The index of each group's lowest score."""
    order = np.lexsort([scores, groups])
    return np.asarray(order[np.unique(groups[order], return_index=True)[1]])


def _log(residual_energy: Floats) -> Floats:
    return np.log(residual_energy + np.finfo(float).tiny)
