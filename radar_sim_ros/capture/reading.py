"""Opening a capture of any format."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from radar_sim_ros.arrays import Complexes
from radar_sim_ros.capture.array_files import open_mat, open_npy
from radar_sim_ros.capture.dca1000 import check_swap, open_dca1000, swapped
from radar_sim_ros.capture.source import Capture, ReadOptions
from radar_sim_ros.errors import UserError
from radar_sim_ros.sensor import Sensor
from radar_sim_ros.settings import unknown

READERS = {".mat": open_mat, ".npy": open_npy, ".bin": open_dca1000}
OPTION_FORMATS = {"axes": (".mat", ".npy"), "variable": (".mat",), "lanes": (".bin",)}


def open_capture(path: Path, sensor: Sensor, options: ReadOptions) -> Capture:
    """The frames that `sensor` recorded in a `.mat`, `.npy` or DCA1000 `.bin` file."""
    # A missing file or a folder is the first thing to report.
    path.open("rb").close()
    suffix = path.suffix.lower()
    with _naming(str(path)):
        if suffix not in READERS:
            raise UserError(unknown("capture format", suffix, READERS))
        for option, formats in OPTION_FORMATS.items():
            if getattr(options, option) is not None and suffix not in formats:
                raise UserError(f"--{option} is only for {' and '.join(formats)} files")
        check_swap(sensor, options.swap_iq)
        stored = READERS[suffix](path, sensor, options)

    def cube(index: int) -> Complexes:
        with _naming(f"{path}: frame {index}"):
            adc = stored.cube(index)
            if not np.isfinite(adc).all():
                raise UserError("holds NaN or infinity")
        return swapped(adc) if options.swap_iq else adc

    return replace(
        stored,
        layout=stored.layout + ", I and Q swapped" * options.swap_iq,
        frames=min(stored.frames, options.frames or stored.frames),
        cube=cube,
    )


def fitting(options: ReadOptions, path: Path) -> ReadOptions:
    """Those of `options` that apply to the format of `path`."""
    suffix = path.suffix.lower()
    unfit: dict[str, Any] = {o: None for o, kinds in OPTION_FORMATS.items() if suffix not in kinds}
    return replace(options, **unfit)


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{place}: {error}") from None
