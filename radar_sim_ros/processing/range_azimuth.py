"""Beam power at zero elevation: over range and azimuth, with or without Doppler."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import scipy.sparse

from radar_sim_ros.base.arrays import Complexes, Floats, Ints
from radar_sim_ros.base.blocks import blocks
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Complex, Value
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


@dataclass(frozen=True, eq=False)
class _Sparse:
    """A sparse matrix in compressed rows."""

    starts: Any
    columns: Any
    weights: Any

    @classmethod
    def of(cls, matrix: Any, device: Device, columns: Ints | None = None) -> "_Sparse":
        """`columns` gives each column another number."""
        own = scipy.sparse.csr_array(matrix)
        indices = own.indices if columns is None else columns[own.indices]
        is_complex = own.data.imag.any()
        weights = own.data.astype(np.complex64) if is_complex else own.data.real.astype(np.float32)
        tables = own.indptr.astype(np.int32), indices.astype(np.int32), weights
        return cls(*map(device.put, tables))

    def times(self, row: Value, vector: Callable[[Value], Complex]) -> Complex:
        """Within a kernel, return an entry of its product with a vector."""
        total = ops.complex_sum(ops.SINGLE)
        for entry in ops.loop(self.starts[row], self.starts[row + 1]):
            total += vector(self.columns[entry]) * self.weights[entry]
        return total


class AzimuthScan:
    """The Bartlett spectrum a^H R a, R being the covariance of a range bin's virtual channels.

    Channels at the same (x, y) are added first, and then entries of R with the same baseline.
    For a uniform array of C channels, that leaves C terms.
    """

    def __init__(
        self, sensor: Sensor, demodulator: Demodulator, window: WindowName, device: Device = HOST
    ) -> None:
        self._device = device
        positions: Floats = sensor.antennas.virtual * [1, 1, 0] / sensor.waveform.wavelength
        weights, self._combine = array_weights(sensor, window), None
        add_channels, *merged = _merge_coincident(positions, weights, POSITION_TOLERANCE)
        if sensor.waveform.mimo != "tdm" or len(merged[0]) < len(positions):
            self._combine = _Sparse.of(add_channels @ demodulator.decoder.T, device)
            positions, weights = merged
        # R is Hermitian, so one of each mirrored pair of entries stands for both.
        order = np.lexsort(positions.T)
        first, second = order[np.array(np.triu_indices(len(positions)))]
        # With the positions in order, every pair is in the upper triangle.
        in_strips = (first <= second).all() and not device.is_gpu
        self._strip = STRIP if in_strips else 2 * len(positions)
        baselines = positions[first] - positions[second]
        products = weights[first] * weights[second] * (1 + (first != second))
        add_baselines, baselines, shares = _merge_coincident(
            baselines, products, BASELINE_TOLERANCE
        )
        self._add_baselines = _Sparse.of(add_baselines, device, 2 * first * len(positions) + second)
        azimuth = azimuth_axis(sensor)
        directions = unit_vectors(azimuth, np.zeros_like(azimuth))
        self._by_position = device.put(
            (steering(positions, directions) * weights.astype(np.float32)).T
        )
        # The real part of a product is the dot product of one factor and the other's conjugate.
        vectors = steering(baselines, directions) * shares.astype(np.float32)
        self._by_baseline = device.put(vectors.view(np.float32).T)
        self._compensation = demodulator.compensation
        self._resolve_ambiguity = AmbiguityResolver(sensor, demodulator, device)

    def summed(self, spectrum: Spectrum) -> Floats:
        """(range, azimuth) W, the sum over Doppler."""
        device, size = self._device, 2 * len(self._by_position)
        sums = device.empty((len(spectrum.power), len(self._by_baseline) // 2), np.complex64)
        for rows, cells in self._element_cells(spectrum, size**2 // 4):
            # As real matrices, nothing needs conjugating.
            parts = cells.view(np.float32)
            products = device.empty((len(cells), size, size), np.float32)
            for start in range(0, size, self._strip):
                strip = slice(start, start + self._strip)
                left = parts[:, :, strip].swapaxes(1, 2)
                serial_matmul(left, parts[:, :, start:], products[:, strip, start:])
            pairs, own = products.view(np.complex64).reshape(len(cells), -1), sums[rows]
            device.run(_add_pairs, own.shape, pairs, size // 2, self._add_baselines, own)
        # With fewer terms in a product, its tiles are larger, and quicker.
        runs, terms = blocks(len(self._by_baseline), 1, TERMS), sums.view(np.float32)
        power = reduce(add, (serial_matmul(terms[:, run], self._by_baseline[run]) for run in runs))
        return np.maximum(power, ROUNDING_FLOOR * power.max(axis=1, keepdims=True))

    def by_cell(self, spectrum: Spectrum) -> Floats:
        """(range, rounds, azimuth) W."""
        shape = *spectrum.power.shape, self._by_position.shape[1]
        power: Floats = self._device.empty(shape, np.float32)
        for rows, cells in self._element_cells(spectrum, shape[1] * shape[2]):
            beams = serial_matmul(cells, self._by_position)
            power[rows] = beams.real**2 + beams.imag**2
        return power

    def _element_cells(
        self, spectrum: Spectrum, values_each: int
    ) -> Iterator[tuple[slice, Complexes]]:
        """Yield some rows, and (rows, rounds, positions): their cells, compensated and decoded."""
        device, ambiguity = self._device, self._resolve_ambiguity(spectrum)
        count, rounds, channels = spectrum.cells.shape
        for rows in device.blocks(count, max(values_each, rounds * channels)):
            own = ambiguity[rows]
            cells = device.empty((*own.shape, len(self._by_position)), np.complex64)
            arguments = spectrum.cells[rows], own, self._compensation, self._combine, cells
            device.run(_decode, own.shape, *arguments)
            yield rows, cells


def _decode(
    row: Value,
    column: Value,
    cells: Array,
    ambiguity: Array,
    compensation: Array,
    combine: _Sparse | None,
    decoded: Array,
) -> None:
    own = cells[row, column]
    factors = compensation[ops.clip(ambiguity[row, column], 0, compensation.shape[0] - 1), column]

    def compensated(channel: Value) -> Any:
        return own[channel] * factors[channel]

    for position in ops.loop(decoded.shape[2]):
        value = combine.times(position, compensated) if combine else compensated(position)
        decoded[row, column, position] = value


def _add_pairs(
    row: Value, baseline: Value, pairs: Array, positions: Value, adder: _Sparse, sums: Array
) -> None:
    """`pairs` has the products with a position's real part, and then with its imaginary part."""

    def covariance(pair: Value) -> Complex:
        real, imag = pairs[row, pair], pairs[row, pair + positions]
        return Complex(real.real + imag.imag, real.imag - imag.real)

    sums[row, baseline] = adder.times(baseline, covariance)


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
