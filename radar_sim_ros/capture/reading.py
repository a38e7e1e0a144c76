"""Opening a capture of any format."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from radar_sim_ros.base.arrays import Complexes
from radar_sim_ros.base.settings import first_few, unknown
from radar_sim_ros.base.text import pluralise
from radar_sim_ros.capture.array_files import open_mat, open_npy
from radar_sim_ros.capture.coding import coding_of
from radar_sim_ros.capture.dca1000 import SWAPPED, check_swap, open_dca1000
from radar_sim_ros.capture.signs import inverted_antennas, with_signs_applied
from radar_sim_ros.capture.source import Capture, ReadOptions
from radar_sim_ros.capture.stream import PART, parts_of
from radar_sim_ros.errors import UserError
from radar_sim_ros.sensor import Sensor

READERS = {".mat": open_mat, ".npy": open_npy, ".bin": open_dca1000}
OPTION_FORMATS = {"axes": (".mat", ".npy"), "variable": (".mat",), "lanes": (".bin",)}
MAX_BLANK_FRAMES = 16
"""The number of frames searched for a non-zero one, from which the coding is detected."""


def open_capture(path: Path, sensor: Sensor, options: ReadOptions) -> Capture:
    """The frames that `sensor` recorded in a `.mat`, `.npy` or DCA1000 `.bin`, or their folder."""
    files = capture_files(path)
    if len(files) == 1:
        return _open_file(files[0], sensor, options)
    return _open_folder(path, files, sensor, options)


def capture_files(path: Path) -> list[Path]:
    """A file itself, or a folder's captures with the numbers in their names rising.

    A DCA1000 recording that is split into parts counts as its first part.
    """
    if not path.is_dir():
        return [path]
    files = files_in(path, READERS)
    suffixes = sorted({file.suffix.lower() for file in files})
    with _error_prefix(str(path)):
        if not suffixes:
            raise UserError("holds no .mat, .npy or .bin file")
        if len(suffixes) > 1:
            raise UserError(
                f"holds {' and '.join(suffixes)} files; keep each kind in its own folder"
            )
        if not (parts := [file for file in files if PART.fullmatch(file.name)]):
            return files
        if others := [file.name for file in files if file not in parts_of(parts[0])]:
            raise UserError(
                f"holds {first_few(others, 3)} beside the DCA1000 recording {parts[0].name}; name "
                "the file to read"
            )
    return parts[:1]


def files_in(path: Path, suffixes: Collection[str]) -> list[Path]:
    """A folder's files of those kinds, with the numbers in their names rising; or a file itself."""
    visible = (f for f in path.iterdir() if not f.name.startswith(".")) if path.is_dir() else [path]
    return sorted((file for file in visible if file.suffix.lower() in suffixes), key=_natural_order)


def _natural_order(file: Path) -> tuple[list[Any], str]:
    pieces = re.split(r"(\d+)", file.stem.lower())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], file.name


def _open_folder(folder: Path, files: list[Path], sensor: Sensor, options: ReadOptions) -> Capture:
    """Join the files into one capture. All are checked first, but only one is open at a time."""
    starts = [0]
    layouts: dict[str, str] = {}

    @lru_cache(maxsize=1)
    def opened(index: int) -> Capture:
        left = options.frames and options.frames - starts[index]
        return _open_file(files[index], sensor, replace(options, frames=left))

    for index, file in enumerate(files):
        if starts[-1] == options.frames:
            break
        layouts.setdefault(opened(index).layout, file.name)
        starts.append(starts[-1] + opened(index).frames)

    def cube(frame: int) -> Complexes:
        index = bisect_right(starts, frame) - 1
        return opened(index).cube(frame - starts[index])

    count, (first, *others) = len(starts) - 1, layouts
    span = f"{pluralise(count, 'file')} from {files[0].name} to {files[count - 1].name}: {first}"
    notes = [f"{layouts[layout]}: {layout}" for layout in others]
    return Capture(folder, first_few([span, *notes], 10, "; "), starts[-1], cube)


def _open_file(path: Path, sensor: Sensor, options: ReadOptions) -> Capture:
    # A missing file is the first thing to report.
    path.open("rb").close()
    suffix = path.suffix.lower()
    with _error_prefix(str(path)):
        if suffix not in READERS:
            raise UserError(unknown("capture format", suffix, READERS))
        for option, formats in OPTION_FORMATS.items():
            if getattr(options, option) is not None and suffix not in formats:
                raise UserError(f"--{option} is only for {' and '.join(formats)} files")
        check_swap(sensor, options.swap_iq)
        inverted = inverted_antennas(sensor)
        stored = READERS[suffix](path, sensor, options)
    frames = min(stored.frames, options.frames or stored.frames)
    # An array is already decoded, so the sensor's I/Q order on the lanes does not apply to it.
    swap = bool(options.swap_iq) and suffix != ".bin"

    def as_stored(index: int) -> Complexes:
        with _error_prefix(f"{path}: frame {index}"):
            adc = stored.cube(index)
            if not np.isfinite(adc).all():
                raise UserError("holds NaN or infinity")
        return adc

    first = next(filter(np.any, map(as_stored, range(min(frames, MAX_BLANK_FRAMES)))), None)
    with _error_prefix(str(path)):
        coding = None if first is None else coding_of(first, sensor)

    def cube(index: int) -> Complexes:
        adc = coding.signed(as_stored(index)) if coding else as_stored(index)
        return with_signs_applied(adc.imag + 1j * adc.real if swap else adc, sensor)

    signs = inverted and f"{inverted} inverted"
    notes = filter(None, [stored.layout, SWAPPED if swap else None, coding, signs])
    return Capture(path, ", ".join(map(str, notes)), frames, cube)


def applicable_options(options: ReadOptions, path: Path) -> ReadOptions:
    """Return `options` without those that do not apply to the format of `path`."""
    suffix = capture_files(path)[0].suffix.lower()
    unfit: dict[str, Any] = {o: None for o, kinds in OPTION_FORMATS.items() if suffix not in kinds}
    return replace(options, **unfit)


@contextmanager
def _error_prefix(place: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{place}: {error}") from None
