"""Captures that were saved as one array, by NumPy or MATLAB."""

import math
import mmap
import zlib
from pathlib import Path

import numpy as np
import scipy.io

from radar_sim_ros.base.arrays import Complexes
from radar_sim_ros.base.settings import unknown
from radar_sim_ros.capture.axes import match_axes
from radar_sim_ros.capture.source import Capture, ReadOptions
from radar_sim_ros.errors import UserError
from radar_sim_ros.sensor import Sensor

MAX_MAT_VALUES = 2**29
"""The limit on a MATLAB array, which is loaded whole."""
MAT_DAMAGE = (scipy.io.matlab.MatReadError, OSError, IndexError, TypeError, ValueError, zlib.error)


def open_npy(path: Path, sensor: Sensor, options: ReadOptions) -> Capture:
    """Memory-map the file, so that only the current frame has to fit in memory."""
    return _capture(path, _mapped(path), "array", sensor, options)


def load_npy(path: Path) -> np.ndarray:
    """Memory-map any array. An error names the file."""
    try:
        return _mapped(path)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def _mapped(path: Path) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (EOFError, ValueError):
        raise UserError("is truncated, or is not a NumPy array of numbers") from None


def open_mat(path: Path, sensor: Sensor, options: ReadOptions) -> Capture:
    with path.open("rb") as file:
        try:
            shapes = {name: shape for name, shape, _ in scipy.io.whosmat(file)}
            name = _choose_variable(shapes, sensor, options.variable)
            if (count := math.prod(shapes[name])) > MAX_MAT_VALUES:
                raise UserError(
                    f"{name} has {count:,} values, and the limit is {MAX_MAT_VALUES:,}; save it "
                    "as .npy, which is read a frame at a time"
                )
            array = np.asarray(scipy.io.loadmat(file, variable_names=[name])[name])
        except NotImplementedError:
            raise UserError("is a MATLAB 7.3 file; save it again with -v7") from None
        except MAT_DAMAGE:
            raise UserError("is truncated, or is not a MATLAB file") from None
    return _capture(path, array, name, sensor, options)


def _choose_variable(shapes: dict[str, tuple[int, ...]], sensor: Sensor, asked: str | None) -> str:
    if not shapes:
        raise UserError("holds no variables")
    if asked is not None:
        if asked not in shapes:
            raise UserError(f"--variable: {unknown('variable', asked, shapes)}")
        return asked
    sizes = {name: math.prod(shape) for name, shape in shapes.items()}
    large = [name for name in shapes if sizes[name] >= math.prod(sensor.cube_shape)]
    if len(large) > 1:
        listed = ", ".join(f"{name} {shapes[name]}" for name in large)
        raise UserError(f"holds {listed}; choose one with --variable")
    return max(sizes, key=sizes.__getitem__)


def _capture(
    path: Path, array: np.ndarray, name: str, sensor: Sensor, options: ReadOptions
) -> Capture:
    if array.dtype.kind not in "iufc":
        raise UserError(f"{name} should hold plain numbers, and has the type {array.dtype}")
    frames = match_axes(array, sensor, options.axes)
    layout = f"{name} {array.shape} as {frames.axes}"
    frames_contiguous = frames.values.strides[0] * len(frames.values) == array.nbytes

    def cube(index: int) -> Complexes:
        values = frames.cube(index)
        # Pages that were read count as this process's memory until they are given back.
        if frames_contiguous and isinstance(array.base, mmap.mmap):
            array.base.madvise(mmap.MADV_DONTNEED)
        return values

    return Capture(path, layout, len(frames.values), cube)
