"""The extent of each object's direct echo in range, range rate and azimuth."""

import numpy as np
from scipy.ndimage import convolve1d

from radar_sim_ros.base.arrays import Floats, Ints, Records, phasor
from radar_sim_ros.base.serial_blas import serial_matmul
from radar_sim_ros.frame import EXTENTS, LABEL
from radar_sim_ros.labels.causes import Causes
from radar_sim_ros.processing.angles import steering, unit_vectors
from radar_sim_ros.processing.cloud import aliased, doppler_range_shift
from radar_sim_ros.processing.maps import azimuth_axis, decibels
from radar_sim_ros.processing.range_azimuth import array_weights
from radar_sim_ros.processing.settings import ProcessingSettings
from radar_sim_ros.processing.windows import Window
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.sensor import Sensor

ECHO_FIELDS = ["visible", "snr_db", *EXTENTS]
POWER_SHARE = 0.99
"""The share of the expected power that an extent contains. Speckle varies it from frame to frame.
"""
WINDOW_SPREAD_BINS = 8
RESPONSE_STEPS = 2**15
"""The number of frequencies across the ADC's band at which the IF filters' gain is tabulated."""


class Extents:
    """Finds extents from the paths' power on each map axis, spread by the windows and the array."""

    def __init__(self, sensor: Sensor, settings: ProcessingSettings) -> None:
        self._sensor, waveform = sensor, sensor.waveform
        range_window = Window(settings.range_window, waveform.samples)
        doppler_window = Window(settings.doppler_window, waveform.chirps)
        self._spreads = (
            range_window.spread(WINDOW_SPREAD_BINS),
            doppler_window.spread(WINDOW_SPREAD_BINS),
        )
        tx_duty = np.count_nonzero(sensor.code[:, 0]) * sensor.rounds / waveform.chirps
        self._noise = (
            sensor.noise_power * range_window.noise_gain * doppler_window.noise_gain / tx_duty
        )
        beats = (np.arange(-1, RESPONSE_STEPS + 1) + 0.5) * (waveform.band / RESPONSE_STEPS)
        self._response = sensor.response(beats) * sensor.tx_power**0.5
        """The amplitude in sqrt(W) of a path of unit gain. Both end entries are out of band."""
        self._azimuth = azimuth_axis(sensor)
        directions = unit_vectors(self._azimuth, np.zeros_like(self._azimuth))
        vectors = steering(sensor.antennas.virtual * [1, 1, 0] / waveform.wavelength, directions)
        weighted = vectors * array_weights(sensor, settings.azimuth_window)
        self._beams = abs(serial_matmul(vectors.conj(), weighted.T)) ** 2
        """(arrival azimuth, map azimuth): the power in the map for a unit plane wave."""

    def __call__(self, paths: Paths, causes: Causes, count: int) -> Records:
        """Return `count` `LABEL` records, by object index, with only `ECHO_FIELDS` filled in."""
        sensor, waveform = self._sensor, self._sensor.waveform
        owner, power, distance, rate, sine = self._echoes(paths, causes)
        labels = np.zeros(count, LABEL)
        for name in ECHO_FIELDS[1:]:
            labels[name] = np.nan
        total = np.bincount(owner, power, count)
        with_echo = np.flatnonzero(total)
        labels["snr_db"][with_echo] = decibels(total[with_echo] / self._noise)
        labels["visible"] = total >= self._noise
        visible = np.flatnonzero(labels["visible"])
        if not len(visible):
            return labels
        row = np.where(labels["visible"], np.cumsum(labels["visible"]) - 1, len(visible)).take(
            owner
        )

        def profile(bins: Floats, size: int) -> Floats:
            cells = row * size + np.rint(bins).clip(0, size - 1).astype(np.intp)
            sums = np.bincount(cells, power, (len(visible) + 1) * size)
            return np.asarray(sums, float).reshape(-1, size)[:-1]

        # The Doppler window hides range migration beyond about a third of the frame either way.
        range_bin = distance / waveform.range_resolution
        migration = rate * (sensor.frame_duration / 3 / waveform.range_resolution)
        ranges = sum(
            profile(range_bin + side * migration, waveform.range_bins) for side in (-1, 0, 1)
        )
        first, last = _span(convolve1d(ranges, self._spreads[0], mode="constant"))
        labels["range_extent"][visible] = np.column_stack([first - 0.5, last + 0.5]).clip(0)
        labels["range_extent"] *= waveform.range_resolution

        chirps = waveform.chirps
        column = aliased(np.rint(rate / sensor.velocity_resolution), chirps / 2) + chirps // 2
        first, last = _periodic_span(
            convolve1d(profile(column, chirps), self._spreads[1], mode="wrap")
        )
        labels["range_rate_extent"][visible] = (
            np.column_stack([first - 0.5, last + 0.5]) - chirps // 2
        )
        labels["range_rate_extent"] *= sensor.velocity_resolution

        step = self._azimuth[1] - self._azimuth[0]
        arrivals = profile((np.arcsin(sine) - self._azimuth[0]) / step, len(self._azimuth))
        first, last = _span(serial_matmul(arrivals.astype(np.float32), self._beams))
        labels["azimuth_extent"][visible] = np.column_stack([first - 0.5, last + 0.5]) * step
        labels["azimuth_extent"] += self._azimuth[0]
        return labels

    def _echoes(self, paths: Paths, causes: Causes) -> tuple[Ints, Floats, Floats, Floats, Floats]:
        """Return each direct path's object, power in W, apparent range, range rate and direction
        cosine along y."""
        sensor, waveform = self._sensor, self._sensor.waveform
        direct = np.flatnonzero(causes.direct & (causes.owner >= 0))
        owner, rate = causes.owner.take(direct).astype(np.intp), paths.range_rate.take(direct)
        delay, amplitude = paths.delay.take(direct), paths.amplitude.take(direct)
        distance = (delay * (waveform.slope / waveform.beat_per_metre)).astype(np.float32)
        distance += doppler_range_shift(sensor, rate)
        step = distance * (waveform.beat_per_metre * RESPONSE_STEPS / waveform.band) + 1
        field = amplitude * self._response.take(step.astype(np.intp), mode="clip")
        power = (field.real**2 + field.imag**2).astype(float)

        # Echoes of a smooth surface add coherently, to a specular peak or to almost nothing.
        coherent = np.flatnonzero(~causes.diffuse(paths, direct))
        bins = (distance[coherent] / waveform.range_resolution).astype(np.int64)
        _, cell = np.unique(owner[coherent] << 32 | bins & 0xFFFFFFF, return_inverse=True)
        if paths.span is not None:
            # Paths of different instants do not interfere.
            starts, instant = np.unique(paths.span[direct[coherent], 0], return_inverse=True)
            _, cell = np.unique(cell * len(starts) + instant, return_inverse=True)
        waves = field[coherent] * phasor(waveform.centre_frequency * delay[coherent])
        coherent_sum = sum(np.bincount(cell, part) ** 2 for part in (waves.real, waves.imag))
        incoherent_sum = np.maximum(np.bincount(cell, power[coherent]), np.finfo(float).tiny)
        power[coherent] *= (coherent_sum / incoherent_sum)[cell]
        return owner, power, distance, rate, paths.arrival[:, 1].take(direct).clip(-1, 1)


def _span(profiles: Floats) -> tuple[Ints, Ints]:
    """Return the first and last bin of each row's central `POWER_SHARE` of power."""
    cumulative = np.cumsum(profiles, axis=1) / profiles.sum(axis=1, keepdims=True)
    return np.argmax(cumulative > (1 - POWER_SHARE) / 2, axis=1), np.argmax(
        cumulative >= (1 + POWER_SHARE) / 2, axis=1
    )


def _periodic_span(profiles: Floats) -> tuple[Ints, Ints]:
    """Return `_span` on a periodic axis, which is cut opposite each row's circular mean.

    The last bin may lie beyond the end of the axis.
    """
    size = profiles.shape[1]
    mean = np.angle(np.sum(profiles * phasor(np.arange(size) / size), axis=1)) / (2 * np.pi)
    cut = np.rint((mean + 0.5) * size).astype(int)
    rolled = np.take_along_axis(profiles, (np.arange(size) + cut[:, None]) % size, axis=1)
    first, last = _span(rolled)
    return (first + cut) % size, (first + cut) % size + last - first
