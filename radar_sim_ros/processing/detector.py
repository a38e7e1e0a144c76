"""From a spectrum to detections."""

import numpy as np

from radar_sim_ros.base.arrays import Bools, Floats, Ints, Records
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.processing.angle_estimation import MIN_WAVE_SHARE, AngleEstimator
from radar_sim_ros.processing.angles import unit_vectors
from radar_sim_ros.processing.beamformer import BEAMS_PER_WIDTH
from radar_sim_ros.processing.cfar import Cfar
from radar_sim_ros.processing.cloud import (
    DETECTION,
    aliased,
    doppler_range_shift,
    radar_cross_section,
)
from radar_sim_ros.processing.clutter import is_clutter
from radar_sim_ros.processing.demodulation import Demodulator
from radar_sim_ros.processing.floor import NoiseFloor
from radar_sim_ros.processing.hidden_peaks import OFFSETS, hidden_peaks
from radar_sim_ros.processing.maps import decibels
from radar_sim_ros.processing.multipath import MultipathEstimator, MultipathFit
from radar_sim_ros.processing.peaks import Levels, PeakFinder, Peaks
from radar_sim_ros.processing.reporting import candidates, reported
from radar_sim_ros.processing.settings import ProcessingSettings
from radar_sim_ros.processing.spectrum import RangeDopplerFft, Spectrum
from radar_sim_ros.sensor import Sensor


class Detector:
    def __init__(
        self,
        sensor: Sensor,
        settings: ProcessingSettings,
        fft: RangeDopplerFft,
        demodulator: Demodulator,
        floor: NoiseFloor,
        device: Device = HOST,
    ) -> None:
        self._sensor, self._settings = sensor, settings
        self._demodulator = demodulator
        cfar = Cfar.of(
            settings.cfar,
            fft.windows,
            sensor.round_channels,
            floor.least,
            settings.peak_grouping,
            device,
        )
        self._find_peaks = PeakFinder(
            settings, fft.windows, cfar, floor, sensor.waveform.real, device
        )
        self._estimate_angles = AngleEstimator(sensor, settings.targets_per_cell, device)
        self._estimate_multipath = MultipathEstimator(sensor, self._estimate_angles, device)

    def __call__(self, spectrum: Spectrum) -> Records:
        sensor, settings = self._sensor, self._settings
        peaks, levels = self._find_peaks(spectrum)
        snr = levels.power / peaks.straddle / levels.noise * self._demodulator.averaging
        apparent = peaks.row * sensor.waveform.range_resolution
        wanted = np.arange(len(snr))
        if settings.peak_grouping:
            wanted = wanted[~self._is_clutter(apparent, levels)]
        wanted = wanted[candidates(decibels(snr[wanted]), apparent[wanted], settings)]
        peaks, noise = peaks[wanted], levels.noise[wanted]
        snr, apparent = snr[wanted], apparent[wanted]
        doppler = peaks.column - sensor.rounds // 2
        snapshots = self._demodulator.at_peaks(spectrum.cells, *peaks.cell, doppler)
        waves, cost = self._estimate_angles(snapshots, apparent, noise)

        cell = waves.cell
        share = waves.power / np.bincount(cell, waves.power)[cell]
        found = self._detections(
            peaks.row[cell],
            doppler[cell] + sensor.rounds * waves.ambiguity,
            (waves.azimuth, waves.elevation),
            waves.power / peaks.straddle[cell],
            snr[cell] * share,
        )
        if settings.peak_grouping and (
            fits := self._estimate_multipath(snapshots, apparent, noise, cost)
        ):
            found = found[~np.isin(cell, np.concatenate([fit.cell for fit in fits]))]
            hidden = [self._beside(fit, peaks[fit.cell], spectrum, noise[fit.cell]) for fit in fits]
            found = self._with_new(found, np.concatenate(hidden))
            # Mixed paths are ghosts of a target. Without that target, they are all that shows it.
            lone = [self._at_arrivals(fit, peaks[fit.cell], noise[fit.cell], found) for fit in fits]
            found = np.concatenate([found, *lone])
        return reported(found, settings)

    def _detections(
        self,
        row: Floats,
        doppler: Floats,
        angles: tuple[Floats, Floats],
        power: Floats,
        snr: Floats,
    ) -> Records:
        """`doppler` is in signed bins, with the ambiguity resolved. `reported` adds positions."""
        sensor = self._sensor
        unwrapped = aliased(
            doppler * sensor.velocity_resolution, sensor.slots * sensor.max_velocity
        )
        apparent = row * sensor.waveform.range_resolution
        distance = np.maximum(apparent - doppler_range_shift(sensor, unwrapped), 0)
        found = np.zeros(len(row), DETECTION)
        found["intensity"] = decibels(snr)
        unfolds = self._settings.unfold_velocity
        found["velocity"] = unwrapped if unfolds else aliased(unwrapped, sensor.max_velocity)
        found["range"] = distance
        found["azimuth"], found["elevation"] = angles
        found["rcs"] = decibels(radar_cross_section(sensor, power, distance, *angles))
        return found

    def _beside(
        self, fit: MultipathFit, peaks: Peaks, spectrum: Spectrum, noise: Floats
    ) -> Records:
        """Detect the plane waves in and around `peaks`, which hold the mixed paths of `fit`."""
        rounds, (rows, columns) = self._sensor.rounds, peaks.cell
        places = np.broadcast_arrays(
            (rows + OFFSETS[:, None, None]) % len(spectrum.cells),
            (columns + OFFSETS[:, None]) % rounds,
            peaks.column - rounds // 2,
        )
        around = self._demodulator.at_peaks(spectrum.cells, *map(np.ravel, places))
        paths = self._estimate_multipath.separate(around, fit.cosines, fit.ambiguity, fit.distance)
        planes = self._estimate_angles
        cell, direction, down, across, amplitudes = hidden_peaks(
            paths, noise, planes.evidence, around.shape[1], planes.beams.signature_energy
        )
        own = self._find_peaks.interpolate(
            (rows[cell] + down, columns[cell] + across), amplitudes[:, 1], amplitudes[1]
        )
        power = amplitudes[1, 1] ** 2 / own.straddle
        return self._of_fit(fit[cell], direction, own, power, noise[cell])

    def _at_arrivals(
        self, fit: MultipathFit, peaks: Peaks, noise: Floats, found: Records
    ) -> Records:
        """Detect the arrivals of those cells that have no target `found` in their directions."""
        beams, resolution = self._estimate_angles.beams, self._sensor.waveform.range_resolution
        offsets = abs(fit.cosines[:, :, None] - _cosines(found))
        in_line = offsets <= beams.steps * BEAMS_PER_WIDTH
        nearer = found["range"] < (peaks.row[:, None, None] + 1) * resolution
        targets = np.sum(in_line[..., 0] & in_line[..., 1] & nearer, axis=(1, 2))
        power = fit.power.sum(axis=1) / peaks.straddle[:, None]
        strong = power > MIN_WAVE_SHARE * power.max(axis=1, keepdims=True)
        cell, direction = np.nonzero(strong & (targets == 0)[:, None])
        return self._of_fit(fit[cell], direction, peaks[cell], power[cell, direction], noise[cell])

    def _of_fit(
        self, fit: MultipathFit, direction: Ints, peaks: Peaks, power: Floats, noise: Floats
    ) -> Records:
        """A detection for each cell of `fit`, in one of its directions."""
        rounds, demodulator = self._sensor.rounds, self._demodulator
        return self._detections(
            peaks.row,
            peaks.column - rounds // 2 + rounds * fit.ambiguity,
            self._estimate_angles.beams.angles(fit.cosines[np.arange(len(direction)), direction]),
            power,
            power * demodulator.code_gain * demodulator.averaging / noise,
        )

    def _with_new(self, found: Records, more: Records) -> Records:
        """Add those of `more` that are not within a bin and half a beam of an earlier detection."""
        sensor, steps = self._sensor, self._estimate_angles.beams.steps
        every = np.concatenate([found, more])
        cosines = _cosines(every)
        is_new = np.ones(len(every), bool)
        for index in range(len(found), len(every)):
            speed = aliased(every["velocity"] - every["velocity"][index], sensor.max_velocity)
            same = abs(speed) < sensor.velocity_resolution
            same &= abs(every["range"] - every["range"][index]) < sensor.waveform.range_resolution
            same &= (abs(cosines - cosines[index]) <= steps * BEAMS_PER_WIDTH / 2).all(axis=1)
            is_new[index] = not (same & is_new)[:index].any()
        return every[is_new]

    def _is_clutter(self, distance: Floats, levels: Levels) -> Bools:
        """Angles are not yet known, so RCS is taken as on the boresight."""
        sensor, boresight = self._sensor, np.zeros(1)
        echo, settings = levels.power / self._demodulator.code_gain, self._settings.clutter
        rcs = decibels(radar_cross_section(sensor, echo, distance, boresight, boresight))
        return is_clutter(
            levels.power, levels.surroundings, rcs, levels.noise, sensor.round_channels, settings
        )


def _cosines(detections: Records) -> Floats:
    """(detections, 2) direction cosines to the left and up."""
    return unit_vectors(detections["azimuth"], detections["elevation"])[:, 1:]
