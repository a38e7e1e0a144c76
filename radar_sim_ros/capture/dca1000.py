"""Raw files of TI's DCA1000 capture card: little-endian int16, with no headers.

Chirps follow each other as they were sent. Within a chirp:

- two lanes (xWR16, xWR18, xWR68): one receiver after another, each as I0 I1 Q0 Q1 I2 I3 Q2 Q3...
- four lanes (xWR12, xWR14): one sample after another, each as the I of four lanes and then their Q.
  A lane is a receiver, and one that is not in use holds zeros.

A real ADC's file is the same without the Q.
"""

import math
from pathlib import Path

import numpy as np

from radar_sim_ros.arrays import Complexes, Ints
from radar_sim_ros.capture.source import Capture, ReadOptions
from radar_sim_ros.errors import UserError
from radar_sim_ros.sensor import Sensor

WORD = np.dtype("<i2")


class Layout:
    """How one of a sensor's frames lies in a file."""

    def __init__(self, sensor: Sensor, lanes: int | None) -> None:
        samples, chirps, _ = sensor.cube_shape
        self._sensor, self._n_rx = sensor, len(sensor.antennas.rx)
        self._parts = 1 if sensor.waveform.real else 2
        self._width = _check_lanes(lanes, samples, self._n_rx)
        """Values that lie side by side before their Q."""
        self._shape = chirps, sensor.slots, *((samples, 4) if lanes == 4 else (self._n_rx, samples))
        self._axes = (2, 0, 1, 3) if lanes == 4 else (3, 0, 1, 2)
        """Of `_shape`, in a cube's order: samples, chirps, slots, rx."""
        self.words = math.prod(self._shape) * self._parts

    def __str__(self) -> str:
        samples, chirps, slots, rx = (self._shape[axis] for axis in self._axes)
        return f"{samples} samples x {chirps} chirps x {slots} tx x {rx} rx"

    def decode(self, words: Ints) -> Complexes:
        """(samples, chirps, channels)."""
        parts = words.reshape(-1, self._parts, self._width)
        values = np.zeros(parts[:, 0].shape, np.complex64)
        values.real = parts[:, 0]
        if self._parts == 2:
            values.imag = parts[:, 1]
        cube = values.reshape(self._shape).transpose(self._axes)
        if cube.shape[3] > self._n_rx:
            silent = ~cube.any(axis=(0, 1, 2))
            if (live := 4 - int(silent.sum())) > self._n_rx:
                raise UserError(
                    f"{live} of the 4 --lanes hold data, and the --sensor has {self._n_rx} rx"
                )
            cube = cube[..., np.sort(np.argsort(silent, kind="stable")[: self._n_rx])]
        return np.asarray(cube.reshape(self._sensor.cube_shape))

    def encode(self, adc: Complexes) -> Ints:
        """The words of a cube of whole counts."""
        values = np.zeros(self._shape, np.complex64)
        values.transpose(self._axes)[..., : self._n_rx] = adc.reshape(
            *adc.shape[:2], -1, self._n_rx
        )
        runs = values.reshape(-1, self._width)
        return np.stack([runs.real, runs.imag][: self._parts], axis=1).astype(WORD).ravel()


def open_dca1000(path: Path, sensor: Sensor, options: ReadOptions) -> Capture:
    """Frames are read one at a time, so the file may be larger than memory."""
    layout = Layout(sensor, options.lanes)
    size, frame_size = path.stat().st_size, layout.words * WORD.itemsize
    frames, rest = divmod(size, frame_size)
    if not frames or (rest and (options.frames is None or options.frames > frames)):
        salvage = f"; --frames {frames} reads the whole ones" if frames else ""
        raise UserError(
            f"is truncated, or is not from this --sensor: its {size} bytes are {frames} frames and "
            f"{rest} bytes, at {frame_size} bytes for {layout}{salvage}"
        )

    def cube(index: int) -> Complexes:
        words = np.fromfile(path, WORD, layout.words, offset=index * frame_size)
        if len(words) < layout.words:
            raise UserError("was cut short while it was being read")
        return layout.decode(words)

    return Capture(path, f"DCA1000 with {options.lanes} lanes", frames, cube)


def check_swap(sensor: Sensor, swap_iq: bool) -> None:
    if swap_iq and sensor.waveform.real:
        raise UserError("--swap-iq is not for a real ADC, which has no Q")


def swapped(adc: Complexes) -> Complexes:
    """With I and Q exchanged, as a device whose sampleSwap is 1 sends them."""
    return adc.imag + 1j * adc.real


def _check_lanes(lanes: int | None, samples: int, n_rx: int) -> int:
    if lanes not in (2, 4):
        raise UserError(
            "a DCA1000 file does not state its layout; give --lanes 2 for an xWR16, xWR18, "
            "xWR68 or AWR2944, or --lanes 4 for an xWR12 or xWR14"
        )
    if n_rx > 4:
        raise UserError(f"a DCA1000 records up to 4 receivers, and the sensor has {n_rx}")
    if lanes == 2 and samples * n_rx % 2:
        raise UserError(
            f"--lanes 2 carries samples in pairs, and the sensor has {samples} samples x "
            f"{n_rx} rx in a chirp"
        )
    return lanes
