"""The processing chain of one radar."""

import math
from functools import cached_property

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats, Records
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Value
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.base.power import mean_power
from radar_sim_ros.errors import UserError
from radar_sim_ros.processing.demodulation import Demodulator
from radar_sim_ros.processing.detector import Detector
from radar_sim_ros.processing.floor import NoiseFloor
from radar_sim_ros.processing.maps import (
    MIN_POWER,
    PowerCube,
    PowerMap,
    RangeProfile,
    azimuth_axis,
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
        self._shape = sensor.waveform.range_bins, sensor.rounds, sensor.round_channels
        self._ranges, self._range_rates = range_axis(sensor), range_rate_axis(sensor)
        self._azimuths = azimuth_axis(sensor)

    def spectrum(self, adc: Complexes) -> Spectrum:
        """The windowed FFTs of `adc` (samples, chirps, channels), which the other steps share."""
        cells = self._fft(adc)
        power = mean_power(cells, self._device)
        return Spectrum(cells, power, self._floor.level(power), self._demodulator.bands(cells))

    def range_profile(self, spectrum: Spectrum) -> RangeProfile:
        """The mean power of the channels, summed over Doppler."""
        power, gain = spectrum.power.sum(axis=1), self._spread * self._demodulator.code_gain
        return RangeProfile(self._decibels(power, gain), self._ranges.copy())

    def range_doppler(self, spectrum: Spectrum) -> PowerMap:
        """The mean power of the channels."""
        power, gain = spectrum.power, self._demodulator.code_gain
        if bands := spectrum.bands:
            power, gain = bands.unfold(bands.full, bands.empty, self.sensor.waveform.chirps), 1.0
        return PowerMap(self._decibels(power, gain), self._ranges.copy(), self._range_rates.copy())

    def range_azimuth(self, spectrum: Spectrum) -> PowerMap:
        """Beam power at zero elevation, summed over Doppler."""
        power = self._scan.summed(self._checked(spectrum))
        return PowerMap(
            self._decibels(power, self._spread), self._ranges.copy(), self._azimuths.copy()
        )

    def range_doppler_azimuth(self, spectrum: Spectrum) -> PowerCube:
        """Beam power at zero elevation."""
        sensor, power = self.sensor, self._scan.by_cell(self._checked(spectrum))
        if bands := spectrum.bands:
            noise = np.broadcast_to(bands.empty[..., None] / sensor.virtual_channels, power.shape)
            power = bands.unfold(power, noise, sensor.waveform.chirps)
        axes = self._ranges.copy(), self._range_rates.copy(), self._azimuths.copy()
        return PowerCube(self._decibels(power), *axes)

    def detect(self, spectrum: Spectrum) -> Records:
        """Return (detections,) of `DETECTION` by falling SNR, measured at the frame's middle."""
        return self._detector(self._checked(spectrum))

    def _checked(self, spectrum: Spectrum) -> Spectrum:
        """A subclass may have changed the spectrum, and kernels check no index."""
        cells, power = self._device.put(spectrum.cells), self._device.put(spectrum.power)
        if cells.shape != self._shape or power.shape != self._shape[:2]:
            raise UserError(
                f"the spectrum has cells of shape {cells.shape} and a power of {power.shape}, and "
                f"this sensor's (range, rounds, channels) are {self._shape}"
            )
        if spectrum.bands and spectrum.bands.ambiguity.shape != power.shape:
            raise UserError(
                f"the spectrum's bands have shape {spectrum.bands.ambiguity.shape}, and should "
                f"have that of its power, {power.shape}"
            )
        cells, power = cells.astype(np.complex64, copy=False), power.astype(np.float32, copy=False)
        noise = self._device.put(spectrum.noise).astype(float, copy=False).reshape(1)
        return Spectrum(cells, power, noise, spectrum.bands)

    def _decibels(self, power: Floats, divisor: float = 1.0) -> Floats:
        device = self._device
        flat = device.put(power).astype(np.float32, copy=False).reshape(-1)
        power_db = device.empty(len(flat), np.float32)
        device.run(_to_decibels, len(flat), flat, 1 / divisor, power_db)
        return np.asarray(device.get(power_db).reshape(power.shape))

    @cached_property
    def _scan(self) -> AzimuthScan:
        return AzimuthScan(
            self.sensor, self._demodulator, self._settings.azimuth_window, self._device
        )


def _to_decibels(index: Value, power: Array, factor: Value, power_db: Array) -> None:
    """A power that is NaN or infinite stays so, to show that the cube is at fault."""
    own = power[index] * factor
    level = ops.log(ops.maximum(own, MIN_POWER)) * (10 / math.log(10))
    power_db[index] = ops.where(own < math.inf, level, own)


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
