"""Beam power at zero elevation: over range and azimuth, with or without Doppler."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse

from radar_sim_ros.base.arrays import Complexes, Floats
from radar_sim_ros.base.blocks import blocks
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.base.serial_blas import serial_matmul
from radar_sim_ros.processing.angles import steering, unit_vectors
from radar_sim_ros.processing.demodulation import Demodulator
from radar_sim_ros.processing.doppler_ambiguity import AmbiguityResolver
from radar_sim_ros.processing.maps import azimuth_axis
from radar_sim_ros.processing.settings import WindowName
from radar_sim_ros.processing.spectrum import Spectrum
from radar_sim_ros.processing.windows import taper
from radar_sim_ros.sensor import Sensor

ROUNDING_FLOOR = 1e-6
"""Below this share of a row's peak, a float32 quadratic form holds only rounding error."""
STRIP = 32
"""Rows of a covariance, as a real matrix, that are formed at a time."""
TERMS = 128
"""The baselines' real and imaginary parts that are summed at a time."""
POSITION_TOLERANCE, BASELINE_TOLERANCE = 2e-3, 1e-4
"""Wavelengths. A baseline's error enters the power, but a position's only the amplitude."""


def array_weights(sensor: Sensor, window: WindowName) -> Floats:
    """Return (virtual channels,) weights that sum to one. Channels at one y share a weight."""
    along = np.round(sensor.antennas.virtual[:, 1] / sensor.waveform.wavelength, 2)
    positions, position, counts = np.unique(along, return_inverse=True, return_counts=True)
    length = np.ptp(positions) * len(positions) / max(len(positions) - 1, 1) or 1.0
    weights = (taper(window, (positions - (positions[0] + positions[-1]) / 2) / length) / counts)[
        position
    ]
    return np.asarray(weights / weights.sum(), np.float32)


class AzimuthScan:
    """The Bartlett spectrum a^H R a, R being the covariance of a range bin's virtual channels.

    Channels at the same (x, y) are added first, and then entries of R with the same baseline.
    For a uniform array of C channels, that leaves C terms. A GPU forms every cell's beams instead,
    since the order of the sums in its sparse products is not fixed.
    """

    def __init__(
        self, sensor: Sensor, demodulator: Demodulator, window: WindowName, device: Device = HOST
    ) -> None:
        self._device = device
        positions: Floats = sensor.antennas.virtual * [1, 1, 0] / sensor.waveform.wavelength
        weights, self._combine = array_weights(sensor, window), None
        add_channels, *merged = _merge_coincident(positions, weights, POSITION_TOLERANCE)
        if sensor.waveform.mimo != "tdm" or len(merged[0]) < len(positions):
            combine = add_channels @ demodulator.decoder.T
            combine = combine.astype(np.complex64)
            self._combine = scipy.sparse.csr_array(combine if combine.imag.any() else combine.real)
            if device is not HOST:
                self._combine = device.put(self._combine.toarray())
            positions, weights = merged
        # R is Hermitian, so one of each mirrored pair of entries stands for both.
        order = np.lexsort(positions.T)
        first, second = order[np.array(np.triu_indices(len(positions)))]
        self._pairs = 2 * first * len(positions) + second
        # With the positions in order, every pair is in the upper triangle.
        self._strip = STRIP if (first <= second).all() else 2 * len(positions)
        baselines = positions[first] - positions[second]
        products = weights[first] * weights[second] * (1 + (first != second))
        add_baselines, baselines, shares = _merge_coincident(
            baselines, products, BASELINE_TOLERANCE
        )
        self._add_baselines = add_baselines.astype(np.float32)
        azimuth = azimuth_axis(sensor)
        directions = unit_vectors(azimuth, np.zeros_like(azimuth))
        self._by_position = device.put(
            (steering(positions, directions) * weights.astype(np.float32)).T
        )
        # The real part of a product is the dot product of one factor and the other's conjugate.
        vectors = steering(baselines, directions) * shares.astype(np.float32)
        self._by_baseline = vectors.view(np.float32).T
        self._demodulator, self._resolve_ambiguity = (
            demodulator,
            AmbiguityResolver(sensor, demodulator, device),
        )

    def summed(self, spectrum: Spectrum) -> Floats:
        """(range, azimuth) W, the sum over Doppler."""
        if self._device is HOST:
            power = self._from_covariance(spectrum)
        else:
            power = np.concatenate([block.sum(axis=1) for block in self._beam_powers(spectrum)])
        return np.maximum(power, ROUNDING_FLOOR * power.max(axis=1, keepdims=True))

    def by_cell(self, spectrum: Spectrum) -> Floats:
        """(range, rounds, azimuth) W."""
        shape = *spectrum.power.shape, self._by_position.shape[1]
        power, done = self._device.empty(shape, np.float32), 0
        for block in self._beam_powers(spectrum):
            power[done : done + len(block)] = block
            done += len(block)
        return power

    def _beam_powers(self, spectrum: Spectrum) -> Iterator[Floats]:
        values_each = spectrum.power.shape[1] * self._by_position.shape[1]
        for cells in self._element_cells(spectrum, values_each):
            beams = serial_matmul(cells, self._by_position)
            yield beams.real**2 + beams.imag**2

    def _from_covariance(self, spectrum: Spectrum) -> Floats:
        sums = []
        for cells in self._element_cells(spectrum, len(self._by_position) ** 2):
            # As real matrices, nothing needs conjugating.
            parts = np.ascontiguousarray(cells).view(np.float32)
            products = np.empty((len(parts), parts.shape[2], parts.shape[2]), np.float32)
            for start in range(0, parts.shape[2], self._strip):
                rows = slice(start, start + self._strip)
                left = parts[:, :, rows].swapaxes(1, 2)
                serial_matmul(left, parts[:, :, start:], products[:, rows, start:])
            flat = products.view(np.complex64).reshape(len(cells), -1)
            real, imag = (flat.take(self._pairs + n, axis=1) for n in (0, cells.shape[2]))
            by_pair = (real - 1j * imag).T.copy().view(np.float32)
            sums.append((self._add_baselines @ by_pair).view(np.complex64).T)
        by_row = np.ascontiguousarray(np.concatenate(sums)).view(np.float32)
        # With fewer terms in a product, its tiles are larger, and quicker.
        runs = blocks(by_row.shape[1], 1, TERMS)
        return np.asarray(
            sum(serial_matmul(by_row[:, run], self._by_baseline[run]) for run in runs)
        )

    def _element_cells(self, spectrum: Spectrum, values_each: int) -> Iterator[Complexes]:
        """Yield blocks (range, rounds, positions) of motion-compensated, MIMO-decoded cells."""
        ambiguity, (count, rounds, channels) = (
            self._resolve_ambiguity(spectrum),
            spectrum.cells.shape,
        )
        columns = np.arange(rounds, like=ambiguity)
        for rows in self._device.blocks(count, max(values_each, rounds * channels)):
            cells = self._demodulator.compensate(spectrum.cells[rows], columns, ambiguity[rows])
            if self._combine is not None:
                by_channel = cells.reshape(-1, channels).T.copy().view(self._combine.dtype)
                by_position = (self._combine @ by_channel).view(np.complex64)
                cells = by_position.T.reshape(len(cells), rounds, -1)
            yield cells


def _merge_coincident(
    points: Floats, weights: Floats, step: float
) -> tuple[scipy.sparse.csr_array, Floats, Floats]:
    """Group coincident points. Return the averaging matrix, mean positions and summed weights.

    At its mean position, a group gives a plane wave's power exactly to first order in its spread.
    """
    keys = np.rint(points / step).astype(int)
    group = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    totals = np.asarray(np.bincount(group, weights), float)
    means = scipy.sparse.csr_array((weights / totals[group], (group, np.arange(len(group)))))
    return means, means @ points, totals
