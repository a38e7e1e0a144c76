"""Raw files of TI's DCA1000 capture card: little-endian int16.

Chirps follow each other as they were sent. Within a chirp, either one receiver follows another
(the usual order on two lanes), or the receivers are interleaved sample by sample (on four).
Each lane then takes one sample, and the file has the I of all lanes and then their Q:

- two lanes (xWR16, xWR18, xWR68): I0 I1 Q0 Q1 I2 I3 Q2 Q3...
- four lanes (xWR12, xWR14, xWR22): I0 I1 I2 I3 Q0 Q1 Q2 Q3... When they are interleaved, a lane is
  a receiver, and one that is not in use holds zeros.

A real ADC's file is the same without the Q.
"""

import math
from pathlib import Path

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Ints, from_iq
from radar_sim_ros.capture.source import Capture, ReadOptions
from radar_sim_ros.capture.stream import open_stream
from radar_sim_ros.errors import UserError
from radar_sim_ros.sensor import Sensor
from radar_sim_ros.sensor.raw_format import RawFormat

SWAPPED = "I and Q swapped"
WORD = np.dtype("<i2")
LVDS_HEADER = bytes.fromhex("dc0ada0c") * 2
"""How TI's demos start each chirp if lvdsStreamCfg enables their header."""


def raw_format(sensor: Sensor, lanes: int | None, swap_iq: bool | None) -> RawFormat:
    """Return the sensor's raw format, overridden by the options that are given."""
    if (n_rx := len(sensor.antennas.rx)) > 4:
        raise UserError(f"a DCA1000 records up to 4 receivers, and the sensor has {n_rx}")
    stated = sensor.dca1000 or RawFormat()
    chosen = stated.lanes if lanes is None else lanes
    if chosen not in (2, 4):
        raise UserError(
            "a DCA1000 file does not state its layout; give --lanes 2 for an xWR16, xWR18, "
            "xWR68 or AWR2944, or --lanes 4 for an xWR12, xWR14 or AWR2243. The RDIF files of "
            "the xWRL devices are not read"
        )
    # A different lane count means a different device, so use that device's usual order.
    interleaved = stated.interleaved if stated.lanes in (None, chosen) else None
    changes = {
        "lanes": chosen,
        "swap_iq": (stated.swap_iq and not sensor.waveform.real) if swap_iq is None else swap_iq,
        "interleaved": chosen == 4 if interleaved is None else interleaved,
    }
    return stated.model_copy(update=changes)


class FrameLayout:
    """The byte layout of one of a sensor's frames in a file."""

    def __init__(self, sensor: Sensor, form: RawFormat) -> None:
        assert form.lanes
        samples, chirps, _ = sensor.cube_shape
        self._sensor, self._n_rx = sensor, len(sensor.antennas.rx)
        self._parts, self._lanes = 1 if sensor.waveform.real else 2, form.lanes
        self._order = slice(None, None, -1 if form.swap_iq else 1)
        stored_rx = 4 if form.interleaved and form.lanes == 4 else self._n_rx
        check_swap(sensor, form.swap_iq)
        _check_lanes(form.lanes, samples, stored_rx)
        chirp = (samples, stored_rx) if form.interleaved else (stored_rx, samples)
        self._shape = chirps, sensor.slots, *chirp
        self._axes = (2, 0, 1, 3) if form.interleaved else (3, 0, 1, 2)
        """Transposes `_shape` to a cube's order: samples, chirps, slots, rx."""
        self.size = math.prod(self._shape) * self._parts * WORD.itemsize
        per_sample = stored_rx * self._parts * WORD.itemsize
        self.start = form.samples_before * per_sample
        self.frame_size = self.start + self.size + form.samples_after * per_sample
        """The bytes of a frame with all its sub-frames. This one is `size` bytes from `start`."""

    def __str__(self) -> str:
        samples, chirps, slots, rx = (self._shape[axis] for axis in self._axes)
        return f"{samples} samples x {chirps} chirps x {slots} tx x {rx} rx"

    def decode(self, words: Ints) -> Complexes:
        """(samples, chirps, channels)."""
        parts = words.reshape(-1, self._parts, self._lanes)[:, self._order]
        cube = from_iq(parts.swapaxes(1, 2)).reshape(self._shape).transpose(self._axes)
        if cube.shape[3] > self._n_rx:
            silent = ~cube.any(axis=(0, 1, 2))
            if (live := 4 - int(silent.sum())) > self._n_rx:
                raise UserError(
                    f"{live} of the 4 --lanes hold data, and the --sensor has {self._n_rx} rx"
                )
            cube = cube[..., np.sort(np.argsort(silent, kind="stable")[: self._n_rx])]
        return np.asarray(cube.reshape(self._sensor.cube_shape))

    def encode(self, adc: Complexes) -> Ints:
        """Return the int16 words of a cube of integer ADC counts."""
        values = np.zeros(self._shape, np.complex64)
        values.transpose(self._axes)[..., : self._n_rx] = adc.reshape(
            *adc.shape[:2], -1, self._n_rx
        )
        runs = values.reshape(-1, self._lanes)
        parts = [runs.real, runs.imag][: self._parts][self._order]
        return np.stack(parts, axis=1).clip(-(2**15), 2**15 - 1).astype(WORD).ravel()


def open_dca1000(path: Path, sensor: Sensor, options: ReadOptions) -> Capture:
    """Frames are read one at a time, so the file may be larger than memory."""
    form = raw_format(sensor, options.lanes, options.swap_iq)
    layout = FrameLayout(sensor, form)
    stream = open_stream(path, layout.frame_size)
    if stream.size >= len(LVDS_HEADER) and stream.read(0, len(LVDS_HEADER)) == LVDS_HEADER:
        raise UserError(
            "has an LVDS header before each chirp; record it with lvdsStreamCfg's enableHeader at 0"
        )
    frames, rest = divmod(stream.size, layout.frame_size)
    if not frames or (rest and (options.frames is None or options.frames > frames)):
        salvage = f"; --frames {frames} reads the whole ones" if frames else ""
        others = " and the other sub-frames" if layout.size < layout.frame_size else ""
        raise UserError(
            f"is truncated, or is not from this --sensor: its {stream.size} bytes of samples are "
            f"{frames} frames and {rest} bytes, at {layout.frame_size} bytes for {layout}{others}"
            f"{salvage}"
        )

    def cube(index: int) -> Complexes:
        data = stream.read(index * layout.frame_size + layout.start, layout.size)
        return layout.decode(np.frombuffer(data, WORD))

    notes = [f"DCA1000 with {form.lanes} lanes"]
    if form.interleaved != (form.lanes == 4):
        notes.append("receivers interleaved" if form.interleaved else "receivers not interleaved")
    if form.swap_iq:
        notes.append(SWAPPED)
    return Capture(path, ", ".join([*notes, *stream.notes]), frames, cube)


def check_swap(sensor: Sensor, swap_iq: bool | None) -> None:
    if swap_iq and sensor.waveform.real:
        raise UserError("--swap-iq is not for a real ADC, which has no Q")


def _check_lanes(lanes: int, samples: int, n_rx: int) -> None:
    if samples * n_rx % lanes:
        raise UserError(
            f"--lanes {lanes} carries {lanes} samples at a time, and the sensor has {samples} "
            f"samples x {n_rx} rx in a chirp"
        )
