"""Recognise cells with mixed paths, which leave in one direction and return from another.

A target beside a wall is seen in two directions, its own and its mirror image's, and a path can use
either on each way. The two mixed paths are not plane waves across the virtual array, so a fit of
plane waves puts them at false angles and speeds.

As a matrix of chirps by receivers, such a snapshot is T A R'. The columns of T and R are the
responses of the chirps and the receivers to the same few directions. A holds the paths' amplitudes:
plane waves on its diagonal, and mixed paths off it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from radar_sim_ros.base.arrays import Bools, Complexes, Floats, Ints
from radar_sim_ros.base.device import Device
from radar_sim_ros.base.power import mean_power
from radar_sim_ros.base.serial_blas import serial_matmul
from radar_sim_ros.processing import mixed_paths
from radar_sim_ros.processing.angle_estimation import MIN_WAVE_SHARE, SPURIOUS_RATE, AngleEstimator
from radar_sim_ros.processing.angles import from_cosines, steering
from radar_sim_ros.processing.beam_selection import beams_of_both_sides, beams_of_receivers
from radar_sim_ros.processing.beamformer import TINY
from radar_sim_ros.processing.focusing import curvature_at
from radar_sim_ros.processing.mixed_paths import MAX_DIRECTIONS, MAX_STEPS, Cells
from radar_sim_ros.sensor import Sensor
from radar_sim_ros.sensor.antennas import LEAST_APERTURE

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
    distance: Floats
    power: Floats
    """(cells, departures, arrivals) W."""

    def __getitem__(self, which: Bools | Ints) -> "MultipathFit":
        return MultipathFit(*(values[which] for values in vars(self).values()))


class Separated(NamedTuple):
    """The paths that were fitted to (copies, cells) of snapshots."""

    power: Floats
    """(copies, cells, departures, arrivals) W."""
    residual: Floats
    """(copies, cells) the energy that they leave."""
    noise_gain: Floats
    """(cells, departures, arrivals) the noise in each path's power, over that in a channel."""


class MultipathEstimator:
    """Snapshots are on the device, and all other arrays on the host."""

    def __init__(self, sensor: Sensor, planes: AngleEstimator, device: Device) -> None:
        self._sensor, self._planes, self._beams, self._device = sensor, planes, planes.beams, device
        self._model, self._near = planes.responses, sensor.large_array
        antennas, length = sensor.antennas, sensor.round_length
        tx, rx = (np.array(s) / sensor.waveform.wavelength for s in (antennas.tx, antennas.rx))
        self._shape, self._ambiguities = (length, len(rx)), 1 if sensor.pause else length
        # With fewer than 2 n - 1 elements on a side, n directions fit almost any snapshot.
        most = min(MAX_DIRECTIONS, planes.max_waves, (min(len(tx), len(rx)) + 1) // 2)
        if min(np.ptp(tx[:, 1]), np.ptp(rx[:, 1])) < LEAST_APERTURE:
            most = 1
        self._penalties = {count: self._penalty(count) for count in range(2, most + 1)}
        self._aperture = (np.ptp(tx, axis=0) + np.ptp(rx, axis=0))[1:]
        grid, self._rises = self._beams.searched, np.zeros((1, 2))
        if np.ptp(rx[:, 2]) < LEAST_APERTURE:
            # Only the transmitters measure elevation.
            left, up = (np.unique(axis) for axis in grid.T)
            grid, self._rises = np.outer(left, [1, 0]), np.outer(up, [0, 1])
        toward = from_cosines(grid)
        sides = serial_matmul(steering(tx, toward), sensor.code.conj().T), steering(rx, toward)
        chirps, rx = (np.ascontiguousarray(w.T / np.linalg.norm(w, axis=1)) for w in sides)
        self._weights, self._grid = (device.put(chirps), device.put(rx)), device.put(grid)

    def __call__(
        self, snapshots: Complexes, distance: Floats, noise: Floats, plane_cost: Floats
    ) -> list[MultipathFit]:
        """Return fits of the cells that mixed paths explain better than plane waves do.

        The arguments are those of `AngleEstimator`, and the cost of its fits.
        """
        if not (self._penalties and len(snapshots)):
            return []
        device, channels = self._device, snapshots.shape[1]
        energy = device.get(mean_power(snapshots[None], device))[0] * channels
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
            own = snapshots.take(device.put(cell), axis=0)
            cosines, ambiguity, explained = self._search(
                own, distance[cell], energy[cell], signal[cell], directions
            )
            share = explained / np.maximum(energy - allowed, noise)[cell]
            promising[cell] = share > MIN_PARTIAL_SHARE
            hopeful = share > MIN_UNREFINED_SHARE
            hopeful &= self._separations(cosines).max(axis=(1, 2)) > MIN_SEPARATION / 2
            if not hopeful.any():
                continue
            cell, ambiguity = cell[hopeful], ambiguity[hopeful]
            own = snapshots.take(device.put(cell), axis=0)
            cosines = self._refined(own, cosines[hopeful], ambiguity, distance[cell])
            (power,), (residual,), noise_gain = self.separate(
                own, cosines, ambiguity, distance[cell]
            )
            fit = MultipathFit(cell, device.get(cosines), ambiguity, distance[cell], power)
            uncertainty = np.maximum(noise[cell], residual / channels)[:, None, None] * noise_gain
            won = (residual < allowed[cell]) & self._has_mixed_paths(fit, uncertainty)
            cost[cell[won]] = np.log(residual[won] + TINY) + penalty
            fits = [other[~np.isin(other.cell, cell[won])] for other in fits] + [fit[won]]
        return [fit for fit in fits if len(fit.cell)]

    def separate(
        self, snapshots: Complexes, cosines: Floats, ambiguity: Ints, distance: Floats
    ) -> Separated:
        """Fit the paths between each cell's directions to (copies x cells, channels)."""
        device, (count, directions, _), items = self._device, cosines.shape, len(snapshots)
        found = device.empty((items // count, count, directions + 3, directions), float)
        scratch = device.scratch(items, snapshots.shape[1:], np.complex128)
        cells, known = self._cells(snapshots, distance, directions), (cosines, ambiguity)
        arguments = cells, *map(device.put, known), scratch, found
        device.run(mixed_paths.separate, found.shape[:2], *arguments)
        found = device.get(found)
        out, back, residual = found[:, :, directions:].transpose(2, 0, 1, 3)
        noise_gain = out[0, :, :, None] * back[0, :, None]
        return Separated(found[:, :, :directions], residual[..., 0], noise_gain)

    def _penalty(self, directions: int) -> float:
        """That of as many plane waves, and what the mixed paths take from noise by chance."""
        mixed = directions * (directions - 1)
        freedom = self._sensor.round_channels - mixed - 2 * directions
        left_by_chance = betaincinv(freedom, mixed, SPURIOUS_RATE)
        return self._planes.penalty(directions) - float(np.log(left_by_chance))

    def _has_mixed_paths(self, fit: MultipathFit, noise: Floats) -> Bools:
        """Whether a cell has a mixed path and its reverse, over noise and calibration errors."""
        power, floor = fit.power, self._planes.evidence * noise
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

    def _cells(
        self, snapshots: Complexes, distance: Floats, directions: int, items: int = 0
    ) -> Cells:
        """Its scratch is for so many `items`, and by default for the snapshots."""
        device, wavelength = self._device, self._sensor.waveform.wavelength
        curvature = device.put(self._near * curvature_at(distance, wavelength))
        scratch = self._model.scratch(items or len(snapshots), directions, device)
        return Cells(self._model, snapshots.reshape(-1, *self._shape), curvature, scratch)

    def _refined(
        self, snapshots: Complexes, cosines: Floats, ambiguity: Ints, distance: Floats
    ) -> Floats:
        """Return the moved `cosines`, on the device."""
        device, count = self._device, len(snapshots)
        cells = self._cells(snapshots, distance, cosines.shape[1])
        moved: Floats = device.put(cosines.copy())
        scratch = device.scratch(count, (MAX_STEPS + 1, snapshots.shape[1]), np.complex128)
        device.run(mixed_paths.refine, count, cells, moved, device.put(ambiguity), scratch)
        return moved

    def _search(
        self,
        snapshots: Complexes,
        distance: Floats,
        energy: Floats,
        signal: Floats,
        directions: int,
    ) -> tuple[Floats, Ints, Floats]:
        """Return directions on the grid of beams, the ambiguities, and the energy explained.

        The receivers alone give the arrivals, whatever the ambiguity. A sparse array confuses
        coherent arrivals, so for those the transmitters are used as well.
        """
        device, count, (length, receivers) = self._device, len(snapshots), self._shape
        focused = device.empty((count, length, receivers), np.complex64)
        device.run(mixed_paths.focus, count, self._cells(snapshots, distance, 1), focused)
        chirps = device.empty((count, self._ambiguities, length), np.complex64)
        rx, first = device.empty((count, receivers), np.complex64), device.empty(count, float)
        device.run(
            mixed_paths.first_singular_vectors, count, self._model, focused, chirps, rx, first
        )
        beams = beams_of_receivers(focused, self._weights[1], directions, device)
        cosines, ambiguity, explained = self._match_departures(snapshots, beams, distance)
        coherent = device.get(first) > np.maximum(MIN_COHERENT_SHARE * energy, explained)
        if len(cell := np.flatnonzero(coherent & (explained < WELL_EXPLAINED * signal))):
            rows = device.put(cell)
            chirps, rx, snapshots = (own.take(rows, axis=0) for own in (chirps, rx, snapshots))
            beams = beams_of_both_sides(chirps, rx, self._weights, directions, device)
            other = self._match_departures(snapshots, beams, distance[cell])
            better = other[2] > explained[cell]
            for kept, new in zip((cosines, ambiguity, explained), other, strict=True):
                kept[cell[better]] = new[better]
        return cosines, ambiguity, explained

    def _match_departures(
        self, snapshots: Complexes, beams: Ints, distance: Floats
    ) -> tuple[Floats, Ints, Floats]:
        """Find the ambiguity, and any unknown elevation, at which the departures are the arrivals.

        Those are `beams`, on the device. Return the directions, ambiguities and energy explained.
        """
        device, rises, (count, directions) = self._device, self._rises, beams.shape
        cells = self._cells(snapshots, distance, directions, count * len(rises))
        by_arrival = device.empty((count, directions + len(rises), self._shape[0]), np.complex128)
        arrivals = self._grid.take(beams, axis=0)
        level = arrivals + device.put(middle := rises[len(rises) // 2])
        device.run(mixed_paths.separate_arrivals, count, cells, level, by_arrival)
        explained = device.empty((count, len(rises), self._ambiguities), float)
        arguments = cells, level, device.put(rises - middle), by_arrival, explained
        device.run(mixed_paths.match_departures, explained.shape[:2], *arguments)
        explained = device.get(explained).reshape(count, -1)
        rise, ambiguity = np.divmod(explained.argmax(axis=1), self._ambiguities)
        return device.get(arrivals) + rises[rise, None], ambiguity, explained.max(axis=1)
