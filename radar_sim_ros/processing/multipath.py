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
from radar_sim_ros.base.blocks import blocks
from radar_sim_ros.base.serial_blas import serial_matmul
from radar_sim_ros.processing.angle_estimation import (
    MIN_FOCUS_RANGE,
    MIN_WAVE_SHARE,
    SPURIOUS_RATE,
    AngleEstimator,
)
from radar_sim_ros.processing.angles import from_cosines, steering
from radar_sim_ros.processing.beamformer import TINY
from radar_sim_ros.processing.fitting import DERIVATIVE_STEP, DIAGONAL_LOADING
from radar_sim_ros.sensor import Sensor
from radar_sim_ros.sensor.antennas import LEAST_APERTURE

MAX_DIRECTIONS = 3
"""A target and its images in two walls."""
FIRST_BEAMS = 16
"""The search for a pair of arrivals takes one of them from this many of the strongest beams."""
REFINEMENTS = 3
MAX_IMBALANCE = 4.0
"""By reciprocity, a mixed path and its reverse are equally strong. This is the largest accepted
ratio of their powers. Their phases are not compared: they depend on the offset between the
transmitters and the receivers, which descriptions of real boards leave out."""
MODEL_ERROR = 10 ** (-25 / 10)
"""Plane waves that leave less than this share of a cell's energy need no other explanation."""
MAX_UNEXPLAINED = 0.2
"""A fit may leave this share of the energy that a cell has over the noise."""
MIN_UNREFINED_SHARE = 0.85
"""A fit is refined only if it already explains this share of the energy that it must."""
MIN_SEPARATION = 0.8
"""Beam widths. Between closer directions, mixed paths look like one wide target."""
MIN_NEW_SHARE = 1e-3
"""Keeps rounding errors small where a beam is almost a sum of those already chosen."""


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
        """Fit the paths to `snapshots` (..., cells, chirps, receivers).

        Return their powers (..., cells, departures, arrivals), and the residuals' energies.
        """
        amplitudes, residual = _solve(self.chirps, self.rx, snapshots)
        return _power(amplitudes), _energy(residual)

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
        self._aperture = (np.ptp(tx, axis=0) + np.ptp(rx, axis=0))[1:]
        self._arrivals, self._rises = self._beams.searched, np.zeros((1, 2))
        if np.ptp(rx[:, 2]) < LEAST_APERTURE:
            # Only the transmitters measure elevation.
            left, up = (np.unique(axis) for axis in self._arrivals.T)
            self._arrivals, self._rises = np.outer(left, [1, 0]), np.outer(up, [0, 1])
        self._steering = steering(rx, from_cosines(self._arrivals)).T / np.float32(len(rx) ** 0.5)
        ambiguities = np.arange(1 if sensor.pause else length)
        self._ambiguity_phases = phasor(np.outer(ambiguities, np.arange(length)) / length)

    def __call__(
        self, snapshots: Complexes, distance: Floats, noise: Floats, plane_cost: Floats
    ) -> list[MultipathFit]:
        """Return fits of the cells that mixed paths explain better than plane waves do.

        The arguments are those of `AngleEstimator`, and the cost of its fits.
        """
        channels = snapshots.shape[1]
        snapshots = snapshots.reshape(len(snapshots), len(self._code), len(self._steering))
        energy = _energy(snapshots)
        signal = np.maximum(energy - noise * channels, 0)
        least = noise * (channels - 2 * channels**0.5) + MODEL_ERROR * energy
        most = noise * (channels + 2 * channels**0.5) + MAX_UNEXPLAINED * signal
        cost, fits = plane_cost.copy(), list[MultipathFit]()
        arrivals = None
        for directions, penalty in self._penalties.items():
            allowed = np.minimum(np.exp(cost - penalty), most)
            cell = np.flatnonzero(allowed > least)
            if not len(cell):
                break
            if arrivals is None:
                arrivals = np.zeros((len(snapshots), max(self._penalties), 2))
                arrivals[cell] = self._find_arrivals(snapshots[cell], distance[cell])
            cosines, ambiguity, explained = self._match_departures(
                snapshots[cell], arrivals[cell, :directions], distance[cell]
            )
            hopeful = explained > MIN_UNREFINED_SHARE * (energy - allowed)[cell]
            hopeful &= self._separations(cosines).max(axis=(1, 2)) > MIN_SEPARATION / 2
            if not hopeful.any():
                continue
            cell = cell[hopeful]
            fit = self._fit(cell, snapshots[cell], cosines[hopeful], ambiguity[hopeful], distance)
            power, residual = fit.separate(snapshots[cell])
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

    def _find_arrivals(self, snapshots: Complexes, distance: Floats) -> Floats:
        """Return (cells, directions, 2) from the receivers alone, which no ambiguity affects."""
        on_boresight = self._responses(np.zeros((len(distance), 1, 2)), distance)[1]
        focused = snapshots * _adjoint(on_boresight)
        runs = blocks(len(focused), max(focused.shape[1:]) * len(self._arrivals))
        found = [_best_beams(focused[run], self._steering, max(self._penalties)) for run in runs]
        return np.asarray(self._arrivals[np.concatenate(found)])

    def _match_departures(
        self, snapshots: Complexes, arrivals: Floats, distance: Floats
    ) -> tuple[Floats, Ints, Floats]:
        """Find the ambiguity, and any unknown elevation, at which the departures are `arrivals`.

        Return the directions, the ambiguities, and the energy that they explain.
        """
        cosines, cells = arrivals + self._rises[:, None, None], np.arange(len(snapshots))
        chirps, rx = self._responses(cosines, distance)
        by_arrival = snapshots @ _orthonormal(rx[len(rx) // 2]).conj()
        products = _orthonormal(chirps).conj()[..., None] * by_arrival[:, :, None]
        matched = self._ambiguity_phases.conj() @ products.reshape(*chirps.shape[:3], -1)
        explained = _power(matched).sum(axis=-1).swapaxes(0, 1).reshape(len(cells), -1)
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
        return self._code @ tx, rx


def _best_beams(snapshots: Complexes, weights: Complexes, count: int) -> Ints:
    """Return (cells, count): the pair of beams that explains most energy, and then the next best.

    `weights` (receivers, beams) have unit length. The pair is searched jointly, since the strongest
    single beam of a sparse or small array often lies between the two arrivals.
    """
    beams, cells = serial_matmul(snapshots, weights), np.arange(len(snapshots))[:, None]
    power = _power(beams).sum(axis=1)
    first = np.argsort(-power, axis=1, kind="stable")[:, :FIRST_BEAMS]
    overlap = serial_matmul(_adjoint(weights)[first], weights)
    shared = serial_matmul(beams[cells, :, first].conj(), beams) * overlap.conj()
    both = power[cells, first, None] + power[:, None] - 2 * shared.real
    both /= np.maximum(1 - _power(overlap), MIN_NEW_SHARE)
    row, second = np.divmod(both.reshape(len(cells), -1).argmax(axis=1), power.shape[1])
    found = np.column_stack([first[cells[:, 0], row], second])
    while found.shape[1] < count:
        known = _orthonormal(weights.T[found].swapaxes(1, 2))
        overlap = serial_matmul(_adjoint(known), weights)
        gained = _power(beams - serial_matmul(snapshots @ known, overlap)).sum(axis=1)
        gained /= np.maximum(1 - _power(overlap).sum(axis=1), MIN_NEW_SHARE)
        found = np.column_stack([found, gained.argmax(axis=1)])
    return found


def _solve(chirps: Complexes, rx: Complexes, snapshots: Complexes) -> tuple[Complexes, Complexes]:
    """Return the least-squares amplitudes (..., departures, arrivals), and the residuals."""
    amplitudes = _inverse(chirps) @ snapshots @ _inverse(rx).swapaxes(-1, -2)
    return amplitudes, snapshots - chirps @ amplitudes @ rx.swapaxes(-1, -2)


def _inverse(columns: Complexes) -> Complexes:
    """The pseudo-inverses of tall matrices."""
    adjoint = _adjoint(columns)
    loading = 1 + DIAGONAL_LOADING * np.eye(columns.shape[-1], dtype=np.float32)
    return np.asarray(np.linalg.inv(adjoint @ columns * loading) @ adjoint)


def _adjoint(matrices: Complexes) -> Complexes:
    return matrices.conj().swapaxes(-1, -2)


def _orthonormal(columns: Complexes) -> Complexes:
    return np.asarray(np.linalg.qr(columns)[0])


def _power(values: Complexes) -> Floats:
    return np.asarray(values.real**2 + values.imag**2)


def _energy(matrices: Complexes) -> Floats:
    return np.asarray(_power(matrices).sum(axis=(-2, -1)))
