"""The range and Doppler FFTs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats
from radar_sim_ros.base.blocks import padded_width
from radar_sim_ros.base.compiler.ops import Array, Value
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.errors import UserError
from radar_sim_ros.processing.bands import DdmBands
from radar_sim_ros.processing.settings import ProcessingSettings
from radar_sim_ros.processing.windows import Window
from radar_sim_ros.sensor import Sensor


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A cube after both FFTs, and what the maps and the detector all need of it.

    Doppler is taken over the rounds of the MIMO code, so each chirp of a round has its own
    channels, in DDM too. They are not yet MIMO-decoded.
    """

    cells: Complexes
    """(range, rounds, round length x rx) complex64 in sqrt(W), with zero speed at `rounds // 2`."""
    power: Floats
    """(range, rounds) W, the mean over channels."""
    noise: Any
    """W in one cell and channel, in the passband. It is one number, on the cells' device."""
    bands: DdmBands | None
    """None unless the MIMO code is DDM."""


class RangeDopplerFft:
    """Both windowed FFTs, for one sensor. A tone in the middle of a cell keeps its amplitude."""

    def __init__(self, sensor: Sensor, settings: ProcessingSettings, device: Device = HOST) -> None:
        waveform, rounds = sensor.waveform, sensor.rounds
        self._sensor, self._remove_static = sensor, settings.remove_static_clutter
        self._device, put = device, device.put
        self.windows = (
            Window(settings.range_window, waveform.samples),
            Window(settings.doppler_window, rounds),
        )
        self.noise_gain = self.windows[0].noise_gain * self.windows[1].noise_gain
        """Noise in one cell over that in one sample."""
        # In DDM the window runs over all the chirps, or each band would leak into the others.
        slow_time = Window(settings.doppler_window, waveform.chirps).weights.reshape(rounds, -1)
        self._slow_time_weights = put(
            (slow_time / slow_time.sum(axis=0)).astype(np.float32)[..., None]
        )
        # A phase ramp over the rounds centres zero speed, and saves shifting the cube afterwards.
        centring = np.exp(2j * np.pi * (rounds // 2) * np.arange(rounds) / rounds)[:, None]
        taper = np.broadcast_to(
            slow_time * slow_time.shape[1] * centring, (rounds, sensor.round_length)
        )
        self._in_doppler = put(
            taper.repeat(len(sensor.antennas.rx), axis=1).astype(np.complex64).ravel()
        )
        # Half of a real tone's power is in its mirror image.
        fast_time = self.windows[0].weights * sensor.adc_scale * (1 + waveform.real) ** 0.5
        self._in_range = put(fast_time.astype(np.float32))

    def __call__(self, adc: Complexes) -> Complexes:
        """The cells of a `Spectrum`."""
        shape, device = self._sensor.cube_shape, self._device
        if adc.shape != shape:
            raise UserError(
                f"the cube has shape {adc.shape}, and this sensor's (samples, chirps, channels) "
                f"are {shape}"
            )
        cube = device.put(adc).astype(np.complex64, order="C", copy=False)
        cube = cube.reshape(shape[0], *self._slow_time_weights.shape[:2], -1)
        if self._remove_static:
            # The weighted mean leaves a notch no wider than the window's main lobe.
            cube = cube - (cube * self._slow_time_weights).sum(axis=1, keepdims=True)
        columns = shape[1] * shape[2]
        ranges = device.empty((shape[0], padded_width(columns)), np.complex64)[:, :columns]
        windows = self._in_range, self._in_doppler
        device.run(_taper, ranges.shape, cube.reshape(ranges.shape), *windows, ranges)
        kept = device.dft(ranges, 0)[: self._sensor.waveform.range_bins]
        return device.dft(kept.reshape(len(kept), cube.shape[1], -1), 1)


def _taper(
    sample: Value, column: Value, cube: Array, in_range: Array, in_doppler: Array, tapered: Array
) -> None:
    tapered[sample, column] = cube[sample, column] * in_doppler[column] * in_range[sample]
