"""Matching an array's axes to a sensor's cube."""

import math
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from radar_sim_ros.base.arrays import Complexes, from_iq
from radar_sim_ros.base.settings import unknown
from radar_sim_ros.errors import UserError
from radar_sim_ros.sensor import Sensor

CUBE_ORDER = ("frames", "samples", "chirps", "tx", "rx", "iq")
USUAL_AXES = (
    ("samples", "chirps", "tx", "rx"),
    ("samples", "chirps", "channels"),
    ("samples", "chirps+tx", "rx"),
)
"""The sets of axes that are tried, in every order, when the user names none."""


@dataclass(frozen=True, eq=False)
class FrameArray:
    """A view of an array as frames. Nothing is copied until a frame is read."""

    axes: str
    """The axis names, as `--axes` takes them."""
    values: np.ndarray
    """With the axes of `CUBE_ORDER`; `iq` has length 2 only if I and Q are stored apart."""

    def cube(self, index: int) -> Complexes:
        """(samples, chirps, channels)."""
        samples = from_iq(self.values[index])
        return samples.reshape(*samples.shape[:2], -1)


def match_axes(array: np.ndarray, sensor: Sensor, axes: str | None) -> FrameArray:
    """Read `array` along the named `axes`, or else in the only way that fits the sensor."""
    sizes = {
        "samples": sensor.waveform.samples,
        "chirps": sensor.waveform.chirps,
        "tx": sensor.slots,
        "rx": len(sensor.antennas.rx),
        "iq": 1 if np.iscomplexobj(array) or sensor.waveform.real else 2,
    }
    sizes["frames"] = max(array.size // math.prod(sizes.values()), 1)
    tried = [_parse(axes)] if axes is not None else _usual_layouts(sizes)
    fitting = {_order(names, sizes): names for names in tried if _fits(names, sizes, array.shape)}
    if len(fitting) != 1:
        raise UserError(_mismatch(array.shape, sizes, axes, list(fitting.values())))
    [(order, names)] = fitting.items()
    order += tuple(part for part in CUBE_ORDER if part not in order)
    split = array.reshape([sizes[part] for part in order])
    return FrameArray(",".join(names), split.transpose([order.index(part) for part in CUBE_ORDER]))


def _parse(axes: str) -> tuple[str, ...]:
    names = tuple(axes.lower().replace(" ", "").split(","))
    parts = [part for name in names for part in _parts(name)]
    for part in parts:
        if part not in CUBE_ORDER:
            raise UserError(f"--axes: {unknown('axis', part, [*CUBE_ORDER, 'channels'])}")
        if parts.count(part) > 1:
            raise UserError(f"--axes {axes}: names {part} more than once")
    return names


def _parts(name: str) -> list[str]:
    """The dimensions that one axis runs through, the slowest first."""
    return name.replace("channels", "tx+rx").split("+")


def _length(name: str, sizes: dict[str, int]) -> int:
    return math.prod(sizes[part] for part in _parts(name))


def _order(names: tuple[str, ...], sizes: dict[str, int]) -> tuple[str, ...]:
    """Return the order of the dimensions. Layouts with the same order read the same data."""
    return tuple(part for name in names for part in _parts(name) if sizes[part] > 1)


def _usual_layouts(sizes: dict[str, int]) -> list[tuple[str, ...]]:
    """List the layouts to try, simplest last. Frames come first or last, and then I/Q."""
    return [
        tuple(name for name in (*framed, "iq") if _length(name, sizes) > 1)
        for names in reversed(USUAL_AXES)
        for cube in permutations(names)
        for framed in (("frames", *cube), (*cube, "frames"))
    ]


def _fits(names: tuple[str, ...], sizes: dict[str, int], shape: tuple[int, ...]) -> bool:
    """Return whether the axes fit `shape`. Axes of length 1 are ignored, as MATLAB drops some."""
    lengths = [_length(name, sizes) for name in names]
    whole = math.prod(lengths) == math.prod(sizes.values())
    return whole and [n for n in lengths if n != 1] == [n for n in shape if n != 1]


def _mismatch(
    shape: tuple[int, ...], sizes: dict[str, int], axes: str | None, fitting: list[tuple[str, ...]]
) -> str:
    cube = ", ".join(f"{sizes[part]} {part}" for part in ("samples", "chirps", "tx", "rx"))
    if fitting:
        choices = " or ".join(sorted(f"--axes {','.join(names)}" for names in fitting))
        return f"shape {shape} fits the sensor's {cube} in more than one way; give {choices}"
    read_as = f", read as --axes {axes}," if axes is not None else ""
    needs_iq = sizes["iq"] == 2
    real = "; its values are real, so it also needs an axis iq of length 2" if needs_iq else ""
    return (
        f"shape {shape}{read_as} does not fit the sensor's {cube}{real}; give the --sensor that "
        "recorded it, or name its axes in order, as in --axes frames,chirps+tx,rx,samples"
    )
