"""Beam power at zero elevation: over range and azimuth, with or without Doppler."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse

from radar_sim_ros.base.arrays import Complexes, Floats
from radar_sim_ros.base.blocks import blocks
from radar_sim_ros.base.serial_blas import serial_matmul
from radar_sim_ros.processing.angles import steering, unit_vectors
from radar_sim_ros.processing.demodulation import Demodulator
from radar_sim_ros.processing.doppler_ambiguity import AmbiguityResolver
from radar_sim_ros.processing.maps import azimuth_axis
from radar_sim_ros.processing.settings import WindowName
from radar_sim_ros.processing.spectrum import Spectrum
from radar_sim_ros.processing.windows import taper
from radar_sim_ros.sensor import Sensor

DEPTH = 1e-6
"""Of a row's peak: below this, a float32 quadratic form holds only rounding."""
SAME_PLACE, SAME_BASELINE = 2e-3, 1e-4
"""Wavelengths. A baseline's error enters the power, and a place's only the amplitude."""


def array_weights(sensor: Sensor, window: WindowName) -> Floats:
    """(virtual channels,) summing to one. Channels at one place along y share its weight."""
    along = np.round(sensor.antennas.virtual[:, 1] / sensor.waveform.wavelength, 2)
    places, place, counts = np.unique(along, return_inverse=True, return_counts=True)
    length = np.ptp(places) * len(places) / max(len(places) - 1, 1) or 1.0
    weights = (taper(window, (places - (places[0] + places[-1]) / 2) / length) / counts)[place]
    return np.asarray(weights / weights.sum(), np.float32)


class AzimuthScan:
    """The Bartlett spectrum a^H R a, R being the covariance of a range bin's virtual channels.

    Channels at one place in the plane are added first, and then entries of R with the same
    baseline, which leaves C for a uniform array.
    """

    def __init__(self, sensor: Sensor, demodulator: Demodulator, window: WindowName) -> None:
        places: Floats = sensor.antennas.virtual * [1, 1, 0] / sensor.waveform.wavelength
        weights, self._combine = array_weights(sensor, window), None
        add_channels, *merged = _merged(places, weights, SAME_PLACE)
        if sensor.waveform.mimo != "tdm" or len(merged[0]) < len(places):
            combine = add_channels @ demodulator.decoder.T
            self._combine = scipy.sparse.csr_array(combine, dtype=np.complex64)
            places, weights = merged
        # R is Hermitian, so one of each mirrored pair of entries stands for both.
        order = np.lexsort(places.T)
        first, second = order[np.array(np.triu_indices(len(places)))]
        self._pairs = first * len(places) + second
        baselines = places[first] - places[second]
        products = weights[first] * weights[second] * (1 + (first != second))
        add_baselines, baselines, shares = _merged(baselines, products, SAME_BASELINE)
        self._add_baselines = add_baselines.astype(np.float32)
        azimuth = azimuth_axis(sensor)
        directions = unit_vectors(azimuth, np.zeros_like(azimuth))
        self._by_place = (steering(places, directions) * weights.astype(np.float32)).T
        # The real part of a product is the dot product of one factor and the other's conjugate.
        looks = steering(baselines, directions) * shares.astype(np.float32)
        self._by_baseline = looks.view(np.float32).T
        self._demodulator, self._find_wraps = demodulator, AmbiguityResolver(sensor, demodulator)

    def summed(self, spectrum: Spectrum) -> Floats:
        """(range, azimuth) W, the sum over Doppler."""
        sums = []
        for cells in self._at_places(spectrum, len(self._by_place) ** 2):
            # As real matrices, BLAS sees the symmetry and nothing needs conjugating.
            parts = np.ascontiguousarray(cells).view(np.float32)
            products = serial_matmul(parts.swapaxes(1, 2), parts).view(np.complex64)
            covariance = (products[:, ::2] - 1j * products[:, 1::2]).reshape(len(cells), -1)
            by_pair = covariance.T.take(self._pairs, axis=0).view(np.float32)
            sums.append((self._add_baselines @ by_pair).view(np.complex64).T)
        by_row = np.ascontiguousarray(np.concatenate(sums)).view(np.float32)
        power = serial_matmul(by_row, self._by_baseline)
        return np.maximum(power, DEPTH * power.max(axis=1, keepdims=True))

    def by_cell(self, spectrum: Spectrum) -> Floats:
        """(range, rounds, azimuth) W."""
        power, done = np.empty((*spectrum.power.shape, self._by_place.shape[1]), np.float32), 0
        for cells in self._at_places(spectrum, power[0].size):
            beams = serial_matmul(cells, self._by_place)
            power[done : done + len(cells)] = beams.real**2 + beams.imag**2
            done += len(cells)
        return power

    def _at_places(self, spectrum: Spectrum, values_each: int) -> Iterator[Complexes]:
        """Blocks (range, rounds, places) of cells, rid of their motion and of the code."""
        wraps, (count, rounds, channels) = self._find_wraps(spectrum), spectrum.cells.shape
        columns = np.arange(rounds)
        for rows in blocks(count, max(values_each, rounds * channels)):
            cells = self._demodulator.compensate(spectrum.cells[rows], columns, wraps[rows])
            if self._combine is not None:
                by_place = self._combine @ cells.reshape(-1, channels).T
                cells = by_place.T.reshape(len(cells), rounds, -1)
            yield cells


def _merged(
    points: Floats, weights: Floats, step: float
) -> tuple[scipy.sparse.csr_array, Floats, Floats]:
    """The matrix of weighted means over points that coincide, their places, and their weights.

    At its mean place, a group gives a plane wave's power exactly to first order in its spread.
    """
    keys = np.rint(points / step).astype(int)
    group = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    totals = np.asarray(np.bincount(group, weights), float)
    means = scipy.sparse.csr_array((weights / totals[group], (group, np.arange(len(group)))))
    return means, means @ points, totals
