"""The plane waves in a range-Doppler cell: how many there are, their directions and their wraps.

Waves are added one at a time where the beamformer finds most of what is left, and after each all
are refined together by least squares, which parts waves that share a beam's flank.
"""

from dataclasses import dataclass

import numpy as np

from radar_sim_ros.base.arrays import Bools, Complexes, Floats, Ints, phasor
from radar_sim_ros.base.blocks import mean_power
from radar_sim_ros.base.serial_blas import serial_matmul
from radar_sim_ros.processing.angles import from_cosines
from radar_sim_ros.processing.beamformer import BEAMS_PER_WIDTH, Beamformer
from radar_sim_ros.processing.fitting import fit_amplitudes, refined
from radar_sim_ros.sensor import Sensor

WEAKEST_SHARE = 10 ** (-15 / 10)
"""Of a cell's strongest wave. Less could be an error of the array's calibration."""
SPURIOUS_RATE = 1e-3
"""How often noise may pass for a further wave."""
MOST_ALIKE = 0.75
"""The highest correlation of two waves' signatures that still makes them two."""
RIVAL_MARGIN = 0.5
"""A fit with less likely wraps must leave no more than this share of what the likeliest does."""
FEW_WRAPS = 8
"""With more, a wrong wrap scatters a wave too widely to be taken for right."""
REFINEMENTS = 3
LEAST_FOCUS = 0.2
"""Metres."""


@dataclass(frozen=True, eq=False)
class Waves:
    """One or more for each cell, in the order of the cells. All arrays are (waves,)."""

    cell: Ints
    azimuth: Floats
    elevation: Floats
    power: Floats
    """W in one virtual channel."""
    wraps: Ints


@dataclass(frozen=True, eq=False)
class _Fit:
    """The same number of waves in each of some cells."""

    cell: Ints
    cosines: Floats
    """(cells, waves, 2)."""
    wraps: Ints
    power: Floats
    rest: Complexes
    """(cells, channels) what the waves do not explain."""
    misfit: Floats
    """Its energy."""
    distinct: Bools

    def __getitem__(self, which: Bools | Ints) -> "_Fit":
        return _Fit(*(values[which] for values in vars(self).values()))


class AngleEstimator:
    def __init__(self, sensor: Sensor, most: int) -> None:
        self._sensor, self._beams = sensor, Beamformer(sensor)
        self._channels = sensor.round_channels
        self._signature_energy = self._beams.signature_energy
        self._most_overlap = MOST_ALIKE * self._signature_energy
        places = len(np.unique(sensor.antennas.virtual.round(5), axis=0))
        axes = np.count_nonzero(self._beams.steps)
        self._most = max(min(most, places // 2), 1) if axes else 1
        looks = self._beams.outputs_per_cell / (BEAMS_PER_WIDTH / 2) ** axes
        self._evidence = np.log(looks / SPURIOUS_RATE)

    def __call__(self, snapshots: Complexes, distance: Floats, noise: Floats) -> Waves:
        """`snapshots` (cells, channels) are compensated as if unwrapped; `noise` is W in each."""
        in_beam = noise / self._signature_energy
        if self._sensor.large_array and self._sensor.waveform.mimo == "tdm":
            snapshots = self._focused(snapshots, distance, in_beam)
        cells = np.arange(len(snapshots))
        cosines, likelihood = self._beams(snapshots, in_beam)
        order = np.argsort(-likelihood, axis=0, kind="stable")
        best = self._fit(snapshots, cells, cosines[order[0], cells, None], order[0, :, None])
        # Go on only where enough is left, over both the noise and the array's own errors.
        least = np.maximum(WEAKEST_SHARE * best.power[:, 0], self._evidence * in_beam)
        enough = least * self._signature_energy
        settled = best.misfit <= enough
        # Several waves can pass for one of a wrong wrap, so the runner-up is followed too.
        unsettled = np.flatnonzero(~settled)
        rivals = len(order) <= FEW_WRAPS and not self._sensor.pause
        followed = order[: 2 if rivals else 1, unsettled]
        cell, wraps = np.tile(unsettled, len(followed)), followed.ravel()
        fit = self._fit(snapshots, cell, cosines[wraps, cell, None], wraps[:, None])
        fits, scores, price = [best], [_log(best.misfit)], 0.0
        for waves in range(2, self._most + 1):
            # The best of so many looks at white noise explains this share of it at that rate.
            price += self._evidence / (self._channels - waves)
            # A fit could win only by leaving less than this, and it is sure to leave the noise.
            allowed = best.misfit * np.exp(-price)
            fit = fit[(~settled & (allowed > noise * (self._channels - waves) / 2))[fit.cell]]
            if not len(fit.cell):
                break
            fit = self._extended(snapshots, fit, in_beam)
            floor = np.maximum(
                WEAKEST_SHARE * fit.power.max(axis=1), self._evidence * in_beam[fit.cell]
            )
            sound = fit[fit.distinct & (fit.power.min(axis=1) > floor)]
            rival = sound.wraps[:, 0] != order[0, sound.cell]
            fits.append(sound)
            scores.append(_log(sound.misfit) + price - rival * np.log(RIVAL_MARGIN))
            settled[sound.cell[sound.misfit <= enough[sound.cell]]] = True
        winners = _least(np.concatenate(scores), np.concatenate([fit.cell for fit in fits]))
        won = np.bincount(winners, minlength=sum(map(len, scores))) > 0
        parts = np.split(won, np.cumsum([len(own) for own in scores[:-1]], dtype=int))
        return self._waves([fit[part] for fit, part in zip(fits, parts, strict=True)])

    def _focused(self, snapshots: Complexes, distance: Floats, in_beam: Floats) -> Complexes:
        """Less the strongest wavefront's curve: (|p|^2 - (p . u)^2) / 2 R at each end."""
        scale = 2 * np.maximum(distance, LEAST_FOCUS)[:, None] * self._sensor.waveform.wavelength
        antennas = self._sensor.antennas
        ends, n_tx = np.array(antennas.tx + antennas.rx), len(antennas.tx)
        squares = np.sum(ends**2, axis=1)

        def focus(cosines: Floats) -> Complexes:
            turns = phasor((serial_matmul(from_cosines(cosines), ends.T) ** 2 - squares) / scale)
            pairs = turns[:, :n_tx, None] * turns[:, None, n_tx:]
            return snapshots * pairs.reshape(snapshots.shape)

        # Further off, u matters by under a sixteenth of a cycle, and is taken as the boresight.
        near = np.flatnonzero(scale[:, 0] < 16 * squares.max())
        toward = np.zeros((len(snapshots), 2))
        cosines, likelihood = self._beams(focus(toward)[near], in_beam[near])
        toward[near] = cosines[likelihood.argmax(axis=0), np.arange(len(near))]
        return focus(toward)

    def _extended(self, snapshots: Complexes, start: _Fit, in_beam: Floats) -> _Fit:
        """With one wave more: of the first one's wrap, or of another if that fits much better."""
        found, likelihood = self._beams(start.rest, in_beam[start.cell])
        likeliest = likelihood.argmax(axis=0)
        other = np.flatnonzero(likeliest != start.wraps[:, 0])
        tried = np.concatenate([np.arange(len(start.cell)), other])
        new = np.concatenate([start.wraps[:, 0], likeliest[other]])
        cosines = np.concatenate([start.cosines[tried], found[new, tried, None]], axis=1)
        cell, wraps = start.cell[tried], np.column_stack([start.wraps[tried], new])
        for _ in range(REFINEMENTS):
            cosines = refined(self._beams, snapshots[cell], cosines, wraps)
        fit = self._fit(snapshots, cell, cosines, wraps)
        handicap = np.where(fit.distinct, -np.log(RIVAL_MARGIN), np.inf)
        handicap[: len(start.cell)] = 0
        return fit[_least(_log(fit.misfit) + handicap, tried)]

    def _fit(self, snapshots: Complexes, cell: Ints, cosines: Floats, wraps: Ints) -> _Fit:
        signatures = self._beams.signatures(cosines, wraps)
        power, rest, overlap = fit_amplitudes(signatures, snapshots[cell])
        misfit = mean_power(rest).astype(float) * self._channels
        return _Fit(cell, cosines, wraps, power, rest, misfit, overlap < self._most_overlap)

    def _waves(self, fits: list[_Fit]) -> Waves:
        cell = np.concatenate([np.repeat(fit.cell, fit.wraps.shape[1]) for fit in fits])
        left, up = np.concatenate([fit.cosines.reshape(-1, 2) for fit in fits]).T
        power, wraps = (
            np.concatenate([getattr(fit, name).ravel() for fit in fits])
            for name in ("power", "wraps")
        )
        wide, tall = self._beams.limits
        elevation = np.arcsin(up.clip(-tall, tall))
        azimuth = np.arcsin(np.clip(left / np.cos(elevation), -wide, wide))
        order = np.lexsort([-power, cell])
        return Waves(*(values[order] for values in (cell, azimuth, elevation, power, wraps)))


def _least(scores: Floats, groups: Ints) -> Ints:
    """The index of each group's lowest score."""
    order = np.lexsort([scores, groups])
    return np.asarray(order[np.unique(groups[order], return_index=True)[1]])


def _log(misfit: Floats) -> Floats:
    return np.log(misfit + np.finfo(float).tiny)
