"""Where in the maps each object's direct echo lies."""

import numpy as np
from scipy.ndimage import convolve1d

from radar_sim_ros.arrays import Floats, Ints, Records, phasor
from radar_sim_ros.frame import EXTENTS, LABEL
from radar_sim_ros.labels.causes import Causes
from radar_sim_ros.processing.angles import steering, unit_vectors
from radar_sim_ros.processing.cloud import aliased, doppler_range_shift
from radar_sim_ros.processing.maps import azimuth_axis, decibels
from radar_sim_ros.processing.products import serial_matmul
from radar_sim_ros.processing.range_azimuth import array_weights
from radar_sim_ros.processing.settings import ProcessingSettings
from radar_sim_ros.processing.windows import Window
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.sensor import Sensor

ECHO_FIELDS = ["visible", "snr_db", *EXTENTS]
HELD = 0.99
"""Of the power to be expected along each axis. Speckle moves what a frame really holds."""
WINDOW_REACH = 8
RESPONSE_STEPS = 2**15
"""Over the ADC's band, at which the IF filters' gain is tabulated."""


class Extents:
    """The paths' power along each axis of the maps, spread as the windows and the array do."""

    def __init__(self, sensor: Sensor, settings: ProcessingSettings) -> None:
        self._sensor, waveform = sensor, sensor.waveform
        in_range = Window(settings.range_window, waveform.samples)
        in_doppler = Window(settings.doppler_window, waveform.chirps)
        self._spreads = in_range.spread(WINDOW_REACH), in_doppler.spread(WINDOW_REACH)
        turns = np.count_nonzero(sensor.code[:, 0]) * sensor.rounds / waveform.chirps
        self._noise = sensor.noise_power * in_range.noise_gain * in_doppler.noise_gain / turns
        beats = (np.arange(-1, RESPONSE_STEPS + 1) + 0.5) * (waveform.band / RESPONSE_STEPS)
        self._response = sensor.response(beats) * sensor.tx_power**0.5
        """sqrt(W) for a path of unit gain, with a step outside the band at each end."""
        self._azimuth = azimuth_axis(sensor)
        looks = unit_vectors(self._azimuth, np.zeros_like(self._azimuth))
        waves = steering(sensor.antennas.virtual * [1, 1, 0] / waveform.wavelength, looks)
        weighted = waves * array_weights(sensor, settings.azimuth_window)
        self._beams = abs(serial_matmul(waves.conj(), weighted.T)) ** 2
        """(from, look) the map's power for a wave from each azimuth."""

    def __call__(self, paths: Paths, causes: Causes, count: int) -> Records:
        """(count,) of `LABEL` by the objects' indices in `paths`, with `ECHO_FIELDS` filled in."""
        sensor, waveform = self._sensor, self._sensor.waveform
        owner, power, distance, rate, sine = self._echoes(paths, causes)
        labels = np.zeros(count, LABEL)
        for name in ECHO_FIELDS[1:]:
            labels[name] = np.nan
        total = np.bincount(owner, power, count)
        heard = np.flatnonzero(total)
        labels["snr_db"][heard] = decibels(total[heard] / self._noise)
        labels["visible"] = total >= self._noise
        seen = np.flatnonzero(labels["visible"])
        if not len(seen):
            return labels
        row = np.where(labels["visible"], np.cumsum(labels["visible"]) - 1, len(seen)).take(owner)

        def profile(bins: Floats, size: int) -> Floats:
            cells = row * size + np.rint(bins).clip(0, size - 1).astype(np.intp)
            sums = np.bincount(cells, power, (len(seen) + 1) * size)
            return np.asarray(sums, float).reshape(-1, size)[:-1]

        # A third of the way out each side is about as far as the Doppler window lets a target walk.
        middle = distance / waveform.range_resolution
        walk = rate * (sensor.frame_duration / 3 / waveform.range_resolution)
        ranges = sum(profile(middle + side * walk, waveform.range_bins) for side in (-1, 0, 1))
        first, last = _span(convolve1d(ranges, self._spreads[0], mode="constant"))
        labels["range_extent"][seen] = np.column_stack([first - 0.5, last + 0.5]).clip(0)
        labels["range_extent"] *= waveform.range_resolution

        chirps = waveform.chirps
        column = aliased(np.rint(rate / sensor.velocity_resolution), chirps / 2) + chirps // 2
        first, last = _arc(convolve1d(profile(column, chirps), self._spreads[1], mode="wrap"))
        labels["range_rate_extent"][seen] = np.column_stack([first - 0.5, last + 0.5]) - chirps // 2
        labels["range_rate_extent"] *= sensor.velocity_resolution

        step = self._azimuth[1] - self._azimuth[0]
        arrivals = profile((np.arcsin(sine) - self._azimuth[0]) / step, len(self._azimuth))
        first, last = _span(serial_matmul(arrivals.astype(np.float32), self._beams))
        labels["azimuth_extent"][seen] = np.column_stack([first - 0.5, last + 0.5]) * step
        labels["azimuth_extent"] += self._azimuth[0]
        return labels

    def _echoes(self, paths: Paths, causes: Causes) -> tuple[Ints, Floats, Floats, Floats, Floats]:
        """Each direct path's object, W, apparent range, range rate and direction cosine along y."""
        sensor, waveform = self._sensor, self._sensor.waveform
        direct = np.flatnonzero(causes.direct)
        owner, rate = causes.owner.take(direct).astype(np.intp), paths.range_rate.take(direct)
        delay, amplitude = paths.delay.take(direct), paths.amplitude.take(direct)
        distance = (delay * (waveform.slope / waveform.beat_per_metre)).astype(np.float32)
        distance += doppler_range_shift(sensor, rate)
        step = distance * (waveform.beat_per_metre * RESPONSE_STEPS / waveform.band) + 1
        field = amplitude * self._response.take(step.astype(np.intp), mode="clip")
        power = (field.real**2 + field.imag**2).astype(float)

        # The pieces of a smooth surface add as fields, to a flash or to nearly nothing.
        smooth = np.flatnonzero(~causes.diffuse(paths, direct))
        bins = (distance[smooth] / waveform.range_resolution).astype(np.int64)
        _, cell = np.unique(owner[smooth] << 32 | bins & 0xFFFFFFF, return_inverse=True)
        waves = field[smooth] * phasor(waveform.centre_frequency * delay[smooth])
        in_phase = sum(np.bincount(cell, part) ** 2 for part in (waves.real, waves.imag))
        apart = np.maximum(np.bincount(cell, power[smooth]), np.finfo(float).tiny)
        power[smooth] *= (in_phase / apart)[cell]
        return owner, power, distance, rate, paths.arrival[:, 1].take(direct).clip(-1, 1)


def _span(profiles: Floats) -> tuple[Ints, Ints]:
    """Each row's first and last bins, leaving out like shares of its power at both ends."""
    held = np.cumsum(profiles, axis=1) / profiles.sum(axis=1, keepdims=True)
    return np.argmax(held > (1 - HELD) / 2, axis=1), np.argmax(held >= (1 + HELD) / 2, axis=1)


def _arc(profiles: Floats) -> tuple[Ints, Ints]:
    """Likewise on a periodic axis, cut opposite its mean. The last bin may be past its end."""
    size = profiles.shape[1]
    mean = np.angle(np.sum(profiles * phasor(np.arange(size) / size), axis=1)) / (2 * np.pi)
    cut = np.rint((mean + 0.5) * size).astype(int)
    turned = np.take_along_axis(profiles, (np.arange(size) + cut[:, None]) % size, axis=1)
    first, last = _span(turned)
    return (first + cut) % size, (first + cut) % size + last - first
