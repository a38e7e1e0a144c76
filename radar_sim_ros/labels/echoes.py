"""Each path's place and expected strength in the maps. Labels, points and masks all share them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from radar_sim_ros.base.arrays import Bools, Complexes, Floats, Ints
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Value
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.base.serial_blas import serial_matmul
from radar_sim_ros.base.sums import Sums
from radar_sim_ros.labels.causes import Causes
from radar_sim_ros.labels.interference import Interference
from radar_sim_ros.processing.angles import steering, unit_vectors
from radar_sim_ros.processing.cloud import doppler_range_shift
from radar_sim_ros.processing.maps import azimuth_axis
from radar_sim_ros.processing.range_azimuth import array_weights
from radar_sim_ros.processing.settings import ProcessingSettings
from radar_sim_ros.processing.windows import Window
from radar_sim_ros.propagation.path_arrays import Waves
from radar_sim_ros.sensor import Sensor
from radar_sim_ros.sensor.waveform import SPEED_OF_LIGHT

RESPONSE_STEPS = 2**15
"""The number of frequencies across the ADC's band at which the IF filters' gain is tabulated."""
MIN_NOISE_SHAPE = 1e-3


@dataclass(frozen=True, eq=False)
class Places:
    """The paths as the maps show them. The last axis of every array is the paths."""

    owner: Any
    in_place: Any
    """See `Causes`."""
    departure: Any
    arrival: Any
    snr: Any
    """Its expected power over the noise in one range-Doppler cell."""
    row: Any
    """Its range in bins, with the shift that its Doppler frequency adds."""
    column: Any
    """Its range rate in bins from zero, not aliased."""

    def fetched(self, device: Device) -> "Places":
        return Places(*map(device.get, vars(self).values()))


@dataclass(frozen=True, eq=False)
class Echoes:
    """One frame's echoes."""

    model: "EchoModel"
    places: Places
    totals: Sums
    """Both are on the model's device."""

    @cached_property
    def object_snr(self) -> Floats:
        """(objects,) the sum of `snr` over each object's paths that are in place."""
        return self.totals.fetched(self.model.device)[1:]

    @property
    def visible(self) -> Bools:
        """(objects,) whether that is at least the standard deviation of the noise in a cell."""
        return self.object_snr >= self.model.noise_deviation


@dataclass(frozen=True, eq=False)
class _Axes:
    rows_per_second: Any
    """Of delay."""
    rows_per_rate: Any
    columns_per_rate: Any
    steps_per_row: Any
    snr: Any
    """Of a path of unit gain, in steps of beat frequency. Both end entries are out of band."""


class EchoModel:
    """What one radar's filters, windows and array do to a path."""

    def __init__(self, sensor: Sensor, settings: ProcessingSettings, device: Device = HOST) -> None:
        self.sensor, self.device, waveform = sensor, device, sensor.waveform
        self.range_window = Window(settings.range_window, waveform.samples)
        self.doppler_window = Window(settings.doppler_window, waveform.chirps)
        self.noise_deviation: float = sensor.channels**-0.5
        """The standard deviation of the noise in a range-Doppler cell, over its mean."""
        self.migration = (
            sensor.velocity_resolution * sensor.frame_duration / 3 / waveform.range_resolution
        )
        """Range bins that a path walks either way for each bin of range rate. The Doppler window
        hides what lies beyond about a third of the frame."""

        tx_duty = np.count_nonzero(sensor.code[:, 0]) * sensor.rounds / waveform.chirps
        beats = (np.arange(-1, RESPONSE_STEPS + 1) + 0.5) * (waveform.band / RESPONSE_STEPS)
        shape = np.interp(beats, waveform.beats, sensor.noise_shape).clip(MIN_NOISE_SHAPE)
        windows = self.range_window.noise_gain * self.doppler_window.noise_gain
        noise = shape * (sensor.noise_power * windows / tx_duty)
        snr = abs(sensor.response(beats)) ** 2 * sensor.tx_power / noise
        self.rows_per_rate = (
            doppler_range_shift(sensor, np.ones(1)).item() / waveform.range_resolution
        )
        """The range bins that Doppler adds for each m/s."""
        self._axes = _Axes(
            SPEED_OF_LIGHT / 2 / waveform.range_resolution,
            self.rows_per_rate,
            1 / sensor.velocity_resolution,
            waveform.range_resolution * waveform.beat_per_metre * RESPONSE_STEPS / waveform.band,
            device.put(snr.astype(np.float32)),
        )
        self._probes = Interference.probes_of(sensor, device)

        self.azimuth = azimuth_axis(sensor)
        self.weights = array_weights(sensor, settings.azimuth_window)
        self.direction_bins = 2 * len(self.azimuth) + 1
        """Of `direction_place`."""

    def beams(self, departure: Ints, arrival: Ints) -> Floats:
        """Return (paths, map azimuth): the power in the map for unit paths in these bins."""
        antennas, wavelength = self.sensor.antennas, self.sensor.waveform.wavelength
        centres = np.arcsin(np.linspace(-1, 1, self.direction_bins))

        def towards(azimuth: Floats, positions: Floats) -> Complexes:
            level = np.multiply(positions, [1, 1, 0]) / wavelength
            return steering(level, unit_vectors(azimuth, np.zeros_like(azimuth)))

        sent = towards(centres, np.asarray(antennas.tx))[departure, :, None]
        waves = sent * towards(centres, np.asarray(antennas.rx))[arrival, None]
        steered = towards(self.azimuth, antennas.virtual) * self.weights
        return (
            abs(serial_matmul(waves.reshape(len(waves), len(self.weights)).conj(), steered.T)) ** 2
        )

    def __call__(self, waves: Waves, causes: Causes, objects: int) -> Echoes:
        device = self.device
        snr, row, column = (device.empty(len(waves), np.float32) for _ in range(3))
        ends = waves.departure, waves.arrival
        places = Places(causes.owner, causes.in_place, *ends, snr, row, column)
        groups = (objects + 1) * (self.sensor.waveform.range_bins + 1)
        interference = Interference.blank(self._probes, waves, groups, device)
        device.run(_place, len(waves), waves, causes.diffuse, self._axes, places, interference)
        totals = Sums.zeros(device, objects + 1)
        device.run(_add_up, len(waves), places, interference, totals)
        return Echoes(self, places, totals)


def direction_place(left: Any, bins: Any) -> Any:
    """Return a number whose whole part is the bin of a direction cosine along y."""
    return left * (bins // 2) + (bins // 2 + 0.5)


def folded(column: Value, chirps: Value) -> Any:
    """Within a kernel, return the range-Doppler map's nearest column to a range rate in bins."""
    place = ops.rint(column) + chirps // 2
    periods = ops.floor((place + 0.5) * (1 / chirps))
    return ops.clip(ops.integer(place - chirps * periods), 0, chirps - 1)


def _place(
    path: Value, waves: Waves, diffuse: Any, axes: _Axes, places: Places, interference: Interference
) -> None:
    rate, amplitude = waves.range_rate[path], waves.amplitude[path]
    row = ops.single(waves.delay[path] * axes.rows_per_second + rate * axes.rows_per_rate)
    gain = axes.snr[ops.clip(ops.integer(row * axes.steps_per_row + 1), 0, axes.snr.shape[0] - 1)]
    places.snr[path], places.row[path] = (snr := amplitude.power * gain), row
    places.column[path] = rate * axes.columns_per_rate
    interference.exclude(path)
    ops.skip_if(diffuse[path] | ~places.in_place[path] | ~(snr > 0))
    interference.add(path, waves, places.owner[path], row, amplitude * ops.sqrt(gain))


def _add_up(path: Value, places: Places, interference: Interference, totals: Sums) -> None:
    places.snr[path] = snr = places.snr[path] * interference.gain(path)
    ops.skip_if(~places.in_place[path])
    totals.add(places.owner[path] + 1, snr)
