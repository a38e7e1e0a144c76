"""The processing chain of one radar."""

from functools import cached_property

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats, Records
from radar_sim_ros.base.blocks import mean_power
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.errors import UserError
from radar_sim_ros.processing.demodulation import Demodulator
from radar_sim_ros.processing.detector import Detector
from radar_sim_ros.processing.floor import NoiseFloor
from radar_sim_ros.processing.maps import (
    PowerCube,
    PowerMap,
    RangeProfile,
    azimuth_axis,
    decibels,
    range_axis,
    range_rate_axis,
)
from radar_sim_ros.processing.range_azimuth import AzimuthScan
from radar_sim_ros.processing.settings import ProcessingSettings
from radar_sim_ros.processing.spectrum import RangeDopplerFft, Spectrum
from radar_sim_ros.sensor import Sensor


class Processor:
    """Turns a sensor's cubes, simulated or measured, into maps and detections.

    In every map, a lone target in the middle of a cell shows its power in one virtual channel.
    A `Spectrum` is on the `device`. All other results are NumPy's arrays.
    """

    def __init__(
        self, sensor: Sensor, settings: ProcessingSettings | None = None, *, device: Device = HOST
    ) -> None:
        settings = self._settings = settings or ProcessingSettings()
        self.sensor, self._device = sensor, device
        self._fft = RangeDopplerFft(sensor, settings, device)
        self._demodulator = Demodulator(sensor, device)
        self._floor = NoiseFloor(sensor, self._fft, settings.cfar.false_alarm_rate, device)
        self._detector = Detector(
            sensor, settings, self._fft, self._demodulator, self._floor, device
        )
        self._spread = sensor.rounds * self._fft.windows[1].noise_gain
        """The Doppler window's equivalent noise bandwidth, in bins."""

    def spectrum(self, adc: Complexes) -> Spectrum:
        """The windowed FFTs of `adc` (samples, chirps, channels), which the other steps share."""
        cells = self._fft(adc)
        power = mean_power(cells)
        return Spectrum(cells, power, self._floor.level(power), self._demodulator.bands(cells))

    def range_profile(self, spectrum: Spectrum) -> RangeProfile:
        """The mean power of the channels, summed over Doppler."""
        power = spectrum.power.sum(axis=1) / (self._spread * self._demodulator.code_gain)
        return RangeProfile(self._decibels(power), range_axis(self.sensor))

    def range_doppler(self, spectrum: Spectrum) -> PowerMap:
        """The mean power of the channels."""
        if bands := spectrum.bands:
            power = bands.unfold(bands.full, bands.empty, self.sensor.waveform.chirps)
        else:
            power = spectrum.power / self._demodulator.code_gain
        return PowerMap(
            self._decibels(power), range_axis(self.sensor), range_rate_axis(self.sensor)
        )

    def range_azimuth(self, spectrum: Spectrum) -> PowerMap:
        """Beam power at zero elevation, summed over Doppler."""
        power = self._scan.summed(spectrum) / self._spread
        return PowerMap(self._decibels(power), range_axis(self.sensor), azimuth_axis(self.sensor))

    def range_doppler_azimuth(self, spectrum: Spectrum) -> PowerCube:
        """Beam power at zero elevation."""
        sensor, power = self.sensor, self._scan.by_cell(spectrum)
        if bands := spectrum.bands:
            noise = np.broadcast_to(bands.empty[..., None] / sensor.virtual_channels, power.shape)
            power = bands.unfold(power, noise, sensor.waveform.chirps)
        axes = range_axis(sensor), range_rate_axis(sensor), azimuth_axis(sensor)
        return PowerCube(self._decibels(power), *axes)

    def detect(self, spectrum: Spectrum) -> Records:
        """Return (detections,) of `DETECTION` by falling SNR, measured at the frame's middle."""
        return self._detector(spectrum)

    def _decibels(self, power: Floats) -> Floats:
        return self._device.get(decibels(power))

    @cached_property
    def _scan(self) -> AzimuthScan:
        return AzimuthScan(
            self.sensor, self._demodulator, self._settings.azimuth_window, self._device
        )


def make_processor(
    sensor: Sensor, settings: ProcessingSettings, device: Device = HOST
) -> Processor:
    """Make the `processor` that the settings name, or else the built-in one on the `device`."""
    if settings.processor is None:
        return Processor(sensor, settings, device=device)
    processor = settings.processor.load(positional=2)(sensor, settings)
    if not isinstance(processor, Processor):
        raise UserError(
            f"{settings.processor.code}: {settings.processor.name} is not a processor; derive it "
            "from radar_sim_ros.Processor"
        )
    return processor
