"""From a spectrum to detections."""

import numpy as np

from radar_sim_ros.base.arrays import Floats, Records
from radar_sim_ros.processing.angle_estimation import AngleEstimator
from radar_sim_ros.processing.angles import unit_vectors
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
from radar_sim_ros.processing.maps import decibels
from radar_sim_ros.processing.peaks import PeakFinder, Peaks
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
    ) -> None:
        self._sensor, self._settings = sensor, settings
        self._demodulator, self._floor = demodulator, floor
        cfar = Cfar(settings.cfar, fft.windows, sensor.round_channels, floor.least)
        self._find_peaks = PeakFinder(settings, fft.windows, cfar)
        self._estimate_angles = AngleEstimator(sensor, settings.targets_per_cell)

    def __call__(self, spectrum: Spectrum) -> Records:
        sensor, max_detections = self._sensor, self._settings.max_detections
        noise = spectrum.noise * self._floor.shape
        peaks = self._find_peaks(spectrum.power, self._floor.threshold_margin(spectrum.power))
        peaks = self._without_clutter(peaks, spectrum, noise)[:max_detections]
        noise = noise[peaks.cell[0]]
        apparent = peaks.row * sensor.waveform.range_resolution
        doppler = peaks.column - sensor.rounds // 2
        snapshots = self._demodulator.at_peaks(spectrum.cells[peaks.cell], doppler)
        waves = self._estimate_angles(snapshots, apparent, noise)

        cell, angles = waves.cell, (waves.azimuth, waves.elevation)
        unwrapped = (doppler[cell] + sensor.rounds * waves.ambiguity) * sensor.velocity_resolution
        unwrapped = aliased(unwrapped, sensor.slots * sensor.max_velocity)
        distance = np.maximum(apparent[cell] - doppler_range_shift(sensor, unwrapped), 0)
        rcs = radar_cross_section(sensor, waves.power / peaks.straddle[cell], distance, *angles)
        snr = spectrum.power[peaks.cell] / peaks.straddle / noise * self._demodulator.averaging
        share = waves.power / np.bincount(cell, waves.power)[cell]

        found = np.empty(len(cell), DETECTION)
        found["x"], found["y"], found["z"] = distance * unit_vectors(*angles).T
        found["intensity"] = decibels(snr[cell] * share)
        found["velocity"] = aliased(unwrapped, sensor.max_velocity)
        found["range"] = distance
        found["azimuth"], found["elevation"] = angles
        found["rcs"] = decibels(rcs)
        return found[np.argsort(-found["intensity"], kind="stable")[:max_detections]]

    def _without_clutter(self, peaks: Peaks, spectrum: Spectrum, noise: Floats) -> Peaks:
        """Drop clutter peaks. Angles are not yet known, so RCS is taken as on the boresight."""
        distance, boresight = peaks.row * self._sensor.waveform.range_resolution, np.zeros(1)
        power = spectrum.power[peaks.cell] / self._demodulator.code_gain
        rcs = decibels(radar_cross_section(self._sensor, power, distance, boresight, boresight))
        arguments = rcs, noise[peaks.cell[0]], spectrum.cells.shape[2], self._settings.clutter
        return peaks[~is_clutter(spectrum.power, peaks.cell, *arguments)]
