"""Each path's place and expected strength in the maps. Labels, points and masks all share them."""

from dataclasses import dataclass, replace

import numpy as np

from radar_sim_ros.base.arrays import Bools, Complexes, Floats, Ints, phasor
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.base.serial_blas import serial_matmul
from radar_sim_ros.labels.causes import Causes
from radar_sim_ros.labels.grouping import groups, sums
from radar_sim_ros.processing.angles import steering, unit_vectors
from radar_sim_ros.processing.cloud import aliased, doppler_range_shift
from radar_sim_ros.processing.maps import azimuth_axis
from radar_sim_ros.processing.range_azimuth import array_weights
from radar_sim_ros.processing.settings import ProcessingSettings
from radar_sim_ros.processing.windows import Window
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.sensor import Sensor
from radar_sim_ros.sensor.waveform import SPEED_OF_LIGHT

RESPONSE_STEPS = 2**15
"""The number of frequencies across the ADC's band at which the IF filters' gain is tabulated."""
MIN_NOISE_SHAPE = 1e-3
PROBES = np.array([[0.1, -0.17, 0.05], [0.4, 0.05, 0.17], [0.6, -0.05, -0.17], [0.9, 0.17, -0.05]])
"""Where in the cube interfering paths are added up. Each row has a place among the channels, from
0 to 1, and in the frame and the sweep, from -0.5 to 0.5. They have the spread of a Hann window."""


@dataclass(frozen=True, eq=False)
class Echoes:
    """One frame's paths as the maps show them. Arrays are (paths,), on the model's device,
    except the last two."""

    paths: Paths
    owner: Ints
    """The index of the object that each belongs to, or -1."""
    in_place: Bools
    """Whether it appears where its object is. If not, it is a ghost."""
    snr: Floats
    """Its expected power over the noise in one range-Doppler cell."""
    row: Floats
    """Its range in bins, with the shift that its Doppler frequency adds."""
    column: Floats
    """Its range rate in bins from zero, not aliased."""
    folded: Ints
    """The nearest column of the range-Doppler map."""
    object_snr: Floats
    """(objects,) the sum of `snr` over each object's paths that are in place."""
    visible: Bools
    """(objects,) whether that is at least the standard deviation of the noise in a cell."""

    def fetched(self, device: Device) -> "Echoes":
        """Return the echoes, and their paths' directions, on the host."""
        ends = {name: device.get(getattr(self.paths, name)) for name in ("departure", "arrival")}
        arrays = {name: device.get(own) for name, own in vars(self).items() if name != "paths"}
        return Echoes(replace(self.paths, **ends), **arrays)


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
        self._snr = device.put(snr.astype(np.float32))
        """Of a path of unit gain, by beat frequency. Both end entries are out of band."""

        self.azimuth = azimuth_axis(sensor)
        self.weights = array_weights(sensor, settings.azimuth_window)
        self.direction_bins = 2 * len(self.azimuth) + 1
        """How many values `direction_bin` has."""

        antennas = sensor.antennas
        tx, rx = np.asarray(antennas.tx), np.asarray(antennas.rx)
        channel = (PROBES[:, 0] * len(tx) * len(rx)).astype(int)
        probes = np.column_stack(
            [
                -tx[channel // len(rx)] / waveform.wavelength,
                -rx[channel % len(rx)] / waveform.wavelength,
                PROBES[:, 1] * 2 * sensor.frame_duration / waveform.wavelength,
                PROBES[:, 2],
            ]
        )
        self._probes = device.put(probes.astype(np.float32))
        """(probes, 8) cycles of phase per unit of departure, arrival, range rate and range bin."""

    def folded(self, column: Floats) -> Ints:
        """Return the nearest column of the range-Doppler map to range rates in bins."""
        chirps = self.sensor.waveform.chirps
        return (aliased(np.rint(column), chirps / 2) + chirps // 2).astype(np.intp)

    def direction_bin(self, directions: Floats) -> Ints:
        """Return the bin of each unit vector. The bins are evenly spaced in the cosine along y."""
        half = self.direction_bins // 2
        return (directions[:, 1] * half + (half + 0.5)).astype(np.intp)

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

    def __call__(self, paths: Paths, causes: Causes, objects: int) -> Echoes:
        sensor, waveform = self.sensor, self.sensor.waveform
        rate = paths.range_rate.astype(np.float32, copy=False)
        row = paths.delay.astype(np.float32) * np.float32(SPEED_OF_LIGHT / 2)
        row += doppler_range_shift(sensor, rate)
        step = row * (waveform.beat_per_metre * RESPONSE_STEPS / waveform.band) + 1
        row /= waveform.range_resolution
        snr = paths.power * self._snr.take(step.clip(0, len(self._snr) - 1).astype(np.intp))
        owner, in_place = causes.owner.astype(np.intp), causes.at_true_position(paths, sensor)

        smooth = np.flatnonzero(in_place & ~causes.diffuse(paths))
        snr[smooth] *= self._interference(paths, smooth, owner.take(smooth), row.take(smooth))
        total = self.device.get(sums(owner + 1, snr * in_place, objects + 1))[1:]
        column = rate / np.float32(sensor.velocity_resolution)
        visible = total >= self.noise_deviation
        return Echoes(paths, owner, in_place, snr, row, column, self.folded(column), total, visible)

    def _interference(self, paths: Paths, which: Ints, owner: Ints, row: Floats) -> Floats:
        """Return the gain in power of paths that add coherently within an object's range bin.

        So a smooth surface gives a specular peak, or almost nothing.
        """
        cell = groups(owner << 32 | row.astype(np.int64) & 0xFFFFFFF)
        if paths.span is not None:
            # Paths of different instants do not interfere.
            instant = groups(
                self.device.put(paths.span[:, 0].astype(float)).take(which).view(np.int64)
            )
            cell = groups(cell << 32 | instant)
        ends = (directions.T.take(which, axis=1) for directions in (paths.departure, paths.arrival))
        terms = np.concatenate(
            [*ends, paths.range_rate.take(which)[None], row[None]], dtype=np.float32
        )
        cycles = self.sensor.waveform.centre_frequency * paths.delay.take(which)
        cycles = (cycles - np.rint(cycles)).astype(np.float32)
        amplitude = paths.amplitude.take(which)
        waves = amplitude * phasor(cycles + serial_matmul(self._probes, terms))
        power = abs(amplitude[None]).astype(float) ** 2
        totals = sums(cell, np.concatenate([power, waves.real, waves.imag]), len(cell))
        coherent, incoherent = np.square(totals[1:]).sum(axis=0), totals[0] * len(waves)
        return (coherent / np.maximum(incoherent, np.finfo(float).tiny)).take(cell)
