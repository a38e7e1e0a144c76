"""Recognise cells with mixed paths, which leave in one direction and return from another.

A target beside a wall is seen in two directions, its own and its mirror image's, and a path can use
either on each way. The two mixed paths are not plane waves across the virtual array, so a fit of
plane waves puts them at false angles and speeds.

As a matrix of chirps by receivers, such a snapshot is T A R'. The columns of T and R are the
responses of the chirps and the receivers to the same few directions. A holds the paths' amplitudes:
plane waves on its diagonal, and mixed paths off it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from radar_sim_ros.base.arrays import Bools, Complexes, Floats, Ints, phasor
from radar_sim_ros.base.serial_blas import serial_matmul
from radar_sim_ros.processing.angle_estimation import (
    MIN_WAVE_SHARE,
    SPURIOUS_RATE,
    AngleEstimator,
)
from radar_sim_ros.processing.angles import from_cosines, steering
from radar_sim_ros.processing.beam_selection import (
    adjoint,
    beams_of_both_sides,
    beams_of_receivers,
    orthonormal,
    squared,
)
from radar_sim_ros.processing.beamformer import TINY
from radar_sim_ros.processing.fitting import DERIVATIVE_STEP, DIAGONAL_LOADING
from radar_sim_ros.processing.focusing import MIN_FOCUS_RANGE
from radar_sim_ros.sensor import Sensor
from radar_sim_ros.sensor.antennas import LEAST_APERTURE

MAX_DIRECTIONS = 3
"""A target and its images in two walls."""
REFINEMENTS = 2
MAX_IMBALANCE = 4.0
"""By reciprocity, a mixed path and its reverse are equally strong. This is the largest accepted
ratio of their powers. Their phases are not compared: they depend on the offset between the
transmitters and the receivers, which descriptions of real boards leave out."""
MODEL_ERROR = 10 ** (-25 / 10)
"""Plane waves that leave less than this share of a cell's energy need no other explanation."""
MAX_UNEXPLAINED = 0.6
"""A fit may leave this share of a cell's energy over the noise, since a car is many beams wide."""
MIN_UNREFINED_SHARE = 0.85
"""A fit is refined only if it already explains this share of the energy that it must."""
MIN_PARTIAL_SHARE = 0.65
"""A further direction is tried only if the others explain this share of it."""
MIN_SEPARATION = 0.8
"""Beam widths. Between closer directions, mixed paths look like one wide target."""
MIN_COHERENT_SHARE = 0.7
"""A cell's paths are coherent if a matrix of rank one holds this share of their energy."""
WELL_EXPLAINED = 0.9
"""Directions that explain this share of a cell's energy over the noise end the search."""


@dataclass(frozen=True, eq=False)
class MultipathFit:
    """The paths between the same number of directions, in each of some cells."""

    cell: Ints
    cosines: Floats
    """(cells, directions, 2)."""
    ambiguity: Ints
    chirps: Complexes
    """(cells, chirps of a round, directions) the response to each departure."""
    rx: Complexes
    """(cells, receivers, directions) the response to each arrival."""

    def __getitem__(self, which: Bools | Ints) -> "MultipathFit":
        return MultipathFit(*(values[which] for values in vars(self).values()))

    def separate(self, snapshots: Complexes) -> tuple[Floats, Floats]:
        """Fit the paths to `snapshots` (..., cells, channels).

        Return their powers (..., cells, departures, arrivals), and the residuals' energies.
        """
        matrices = snapshots.reshape(*snapshots.shape[:-1], self.chirps.shape[1], self.rx.shape[1])
        amplitudes, residual = _solve(self.chirps, self.rx, matrices)
        return squared(amplitudes), _energy(residual)

    @property
    def noise_gain(self) -> Floats:
        """(cells, departures, arrivals) the noise in each path's power, over that in a channel."""
        out, back = (np.sum(abs(_inverse(side)) ** 2, axis=-1) for side in (self.chirps, self.rx))
        return np.asarray(out[:, :, None] * back[:, None])


class MultipathEstimator:
    def __init__(self, sensor: Sensor, planes: AngleEstimator) -> None:
        self._sensor, self._planes, self._beams = sensor, planes, planes.beams
        antennas, length = sensor.antennas, sensor.round_length
        tx, rx = (np.array(s) / sensor.waveform.wavelength for s in (antennas.tx, antennas.rx))
        self._elements, self._code = np.concatenate([tx, rx]), sensor.code
        # With fewer than 2 n - 1 elements on a side, n directions fit almost any snapshot.
        most = min(MAX_DIRECTIONS, planes.max_waves, (min(len(tx), len(rx)) + 1) // 2)
        if min(np.ptp(tx[:, 1]), np.ptp(rx[:, 1])) < LEAST_APERTURE:
            most = 1
        self._penalties = {count: self._penalty(count) for count in range(2, most + 1)}
        self.is_possible = most > 1
        self._aperture = (np.ptp(tx, axis=0) + np.ptp(rx, axis=0))[1:]
        self._grid, self._rises = self._beams.searched, np.zeros((1, 2))
        if np.ptp(rx[:, 2]) < LEAST_APERTURE:
            # Only the transmitters measure elevation.
            left, up = (np.unique(axis) for axis in self._grid.T)
            self._grid, self._rises = np.outer(left, [1, 0]), np.outer(up, [0, 1])
        toward = from_cosines(self._grid)
        weights = serial_matmul(steering(tx, toward), adjoint(self._code)), steering(rx, toward)
        self._chirp_weights, self._rx_weights = (w.T / np.linalg.norm(w, axis=1) for w in weights)
        ambiguities = np.arange(1 if sensor.pause else length)
        self._ambiguity_phases = phasor(np.outer(ambiguities, np.arange(length)) / length)

    def __call__(
        self, snapshots: Complexes, distance: Floats, noise: Floats, plane_cost: Floats
    ) -> list[MultipathFit]:
        """Return fits of the cells that mixed paths explain better than plane waves do.

        The arguments are those of `AngleEstimator`, and the cost of its fits.
        """
        channels = snapshots.shape[1]
        snapshots = snapshots.reshape(len(snapshots), len(self._code), len(self._rx_weights))
        energy = _energy(snapshots)
        signal = np.maximum(energy - noise * channels, 0)
        least = noise * (channels - 2 * channels**0.5) + MODEL_ERROR * energy
        most = noise * (channels + 2 * channels**0.5) + MAX_UNEXPLAINED * signal
        cost, fits = plane_cost.copy(), list[MultipathFit]()
        promising = np.ones(len(snapshots), bool)
        for directions, penalty in self._penalties.items():
            allowed = np.minimum(np.exp(cost - penalty), most)
            cell = np.flatnonzero(promising & (allowed > least))
            if not len(cell):
                break
            cosines, ambiguity, explained = self._search(
                snapshots[cell], distance[cell], signal[cell], directions
            )
            share = explained / np.maximum(energy - allowed, noise)[cell]
            promising[cell] = share > MIN_PARTIAL_SHARE
            hopeful = share > MIN_UNREFINED_SHARE
            hopeful &= self._separations(cosines).max(axis=(1, 2)) > MIN_SEPARATION / 2
            if not hopeful.any():
                continue
            cell = cell[hopeful]
            fit = self._fit(cell, snapshots[cell], cosines[hopeful], ambiguity[hopeful], distance)
            power, residual = fit.separate(snapshots[cell].reshape(len(cell), channels))
            uncertainty = np.maximum(noise[cell], residual / channels)
            won = (residual < allowed[cell]) & self._has_mixed_paths(fit, power, uncertainty)
            cost[cell[won]] = np.log(residual[won] + TINY) + penalty
            fits = [other[~np.isin(other.cell, cell[won])] for other in fits] + [fit[won]]
        return [fit for fit in fits if len(fit.cell)]

    def _penalty(self, directions: int) -> float:
        """That of as many plane waves, and what the mixed paths take from noise by chance."""
        mixed = directions * (directions - 1)
        freedom = self._sensor.round_channels - mixed - 2 * directions
        left_by_chance = betaincinv(freedom, mixed, SPURIOUS_RATE)
        return self._planes.penalty(directions) - float(np.log(left_by_chance))

    def _has_mixed_paths(self, fit: MultipathFit, power: Floats, noise: Floats) -> Bools:
        """Whether a cell has a mixed path and its reverse, over noise and calibration errors."""
        floor = self._planes.evidence * noise[:, None, None] * fit.noise_gain
        reverse, strongest = power.swapaxes(1, 2), power.max(axis=(1, 2), keepdims=True)
        mixed = power + reverse > np.maximum(
            floor + floor.swapaxes(1, 2), MIN_WAVE_SHARE * strongest
        )
        mixed &= np.maximum(power, reverse) < MAX_IMBALANCE * np.minimum(power, reverse)
        separations = self._separations(fit.cosines)
        resolved = (separations > 0.5) | np.eye(power.shape[1], dtype=bool)
        return np.asarray(
            (mixed & (separations > MIN_SEPARATION)).any(axis=(1, 2)) & resolved.all(axis=(1, 2))
        )

    def _separations(self, cosines: Floats) -> Floats:
        """Return (cells, directions, directions), in beam widths of the virtual array."""
        in_beams = cosines * self._aperture
        return np.asarray(np.linalg.norm(in_beams[:, None] - in_beams[:, :, None], axis=-1))

    def _fit(
        self, cell: Ints, snapshots: Complexes, cosines: Floats, ambiguity: Ints, distance: Floats
    ) -> MultipathFit:
        phases = self._ambiguity_phases[ambiguity, :, None]
        for _ in range(REFINEMENTS):
            cosines = self._refine(snapshots * phases.conj(), cosines, distance[cell])
        chirps, rx = self._responses(cosines, distance[cell])
        return MultipathFit(cell, cosines, ambiguity, chirps * phases, rx)

    def _search(
        self, snapshots: Complexes, distance: Floats, signal: Floats, directions: int
    ) -> tuple[Floats, Ints, Floats]:
        """Return directions on the grid of beams, the ambiguities, and the energy explained.

        The receivers alone give the arrivals, whatever the ambiguity. A sparse array confuses
        coherent arrivals, so for those the transmitters are used as well.
        """
        on_boresight = self._responses(np.zeros((len(distance), 1, 2)), distance)[1]
        focused = snapshots * adjoint(on_boresight)
        arrivals = self._grid[beams_of_receivers(focused, self._rx_weights, directions)]
        cosines, ambiguity, explained = self._match_departures(snapshots, arrivals, distance)
        cell = np.flatnonzero(explained < WELL_EXPLAINED * signal)
        chirps, values, rx = np.linalg.svd(focused[cell], full_matrices=False)
        coherent = values[:, 0] ** 2 > np.maximum(
            MIN_COHERENT_SHARE * np.sum(values**2, axis=1), explained[cell]
        )
        if coherent.any():
            cell = cell[coherent]
            sides = chirps[coherent, None, :, 0] * self._ambiguity_phases.conj(), rx[coherent, 0]
            beams = beams_of_both_sides(*sides, self._chirp_weights, self._rx_weights, directions)
            other = self._match_departures(snapshots[cell], self._grid[beams], distance[cell])
            better = other[2] > explained[cell]
            for kept, new in zip((cosines, ambiguity, explained), other, strict=True):
                kept[cell[better]] = new[better]
        return cosines, ambiguity, explained

    def _match_departures(
        self, snapshots: Complexes, arrivals: Floats, distance: Floats
    ) -> tuple[Floats, Ints, Floats]:
        """Find the ambiguity, and any unknown elevation, at which the departures are `arrivals`.

        Return the directions, the ambiguities, and the energy that they explain.
        """
        cosines, cells = arrivals + self._rises[:, None, None], np.arange(len(snapshots))
        chirps, rx = self._responses(cosines, distance)
        by_arrival = snapshots @ orthonormal(rx[len(rx) // 2]).conj()
        products = orthonormal(chirps).conj()[..., None] * by_arrival[:, :, None]
        matched = serial_matmul(
            self._ambiguity_phases.conj(), products.reshape(*chirps.shape[:3], -1)
        )
        explained = squared(matched).sum(axis=-1).swapaxes(0, 1).reshape(len(cells), -1)
        rise, ambiguity = np.divmod(explained.argmax(axis=1), len(self._ambiguity_phases))
        return cosines[rise, cells], ambiguity, explained.max(axis=1)

    def _refine(self, snapshots: Complexes, cosines: Floats, distance: Floats) -> Floats:
        """Return `cosines` after a Gauss-Newton step of at most a beam's spacing."""
        size = cosines[0].size
        steps = np.eye(size).reshape(size, -1, 2) * self._beams.steps
        steps = steps[steps.any(axis=(1, 2))]
        offsets = DERIVATIVE_STEP * np.concatenate([np.zeros_like(steps[:1]), steps])
        _, residuals = _solve(*self._responses(cosines + offsets[:, None], distance), snapshots)
        residuals /= np.sqrt(_energy(snapshots))[:, None, None]
        vectors = residuals.reshape(len(offsets), len(cosines), -1).view(np.float32).swapaxes(0, 1)
        slopes = (vectors[:, :1] - vectors[:, 1:]) / DERIVATIVE_STEP
        normal = slopes @ slopes.swapaxes(1, 2) + DIAGONAL_LOADING * np.eye(len(steps))
        move = np.linalg.solve(normal, slopes @ vectors[:, 0, :, None])[..., 0].clip(-1, 1)
        moved = cosines + np.einsum("cs,sda->cda", move, steps)
        return np.asarray(moved.clip(-self._beams.limits, self._beams.limits))

    def _responses(self, cosines: Floats, distance: Floats) -> tuple[Complexes, Complexes]:
        """Return the chirps' and the receivers' responses to (..., cells, directions, 2)."""
        along = self._elements @ from_cosines(cosines).swapaxes(-1, -2)
        cycles = -along
        if self._sensor.large_array:
            focus = np.maximum(distance, MIN_FOCUS_RANGE) / self._sensor.waveform.wavelength
            squares = np.sum(self._elements**2, axis=1, keepdims=True)
            cycles += (squares - along**2) / (2 * focus[:, None, None])
        tx, rx = np.split(phasor(cycles), [self._code.shape[1]], axis=-2)
        return serial_matmul(self._code, tx), rx


def _solve(chirps: Complexes, rx: Complexes, snapshots: Complexes) -> tuple[Complexes, Complexes]:
    """Return the least-squares amplitudes (..., departures, arrivals), and the residuals."""
    amplitudes = _inverse(chirps) @ snapshots @ _inverse(rx).swapaxes(-1, -2)
    return amplitudes, snapshots - chirps @ amplitudes @ rx.swapaxes(-1, -2)


def _inverse(columns: Complexes) -> Complexes:
    """The pseudo-inverses of tall matrices."""
    rows = adjoint(columns)
    loading = 1 + DIAGONAL_LOADING * np.eye(columns.shape[-1], dtype=np.float32)
    return np.asarray(np.linalg.inv(rows @ columns * loading) @ rows)


def _energy(matrices: Complexes) -> Floats:
    return np.asarray(squared(matrices).sum(axis=(-2, -1)))
