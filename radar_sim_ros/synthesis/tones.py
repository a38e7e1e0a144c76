"""What one path adds to one channel's grid. The CPU's and the GPU's kernels both call this."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Complex

TAPS = 6
"""A tone is spread over this many cells along each axis."""
BEFORE = TAPS // 2 - 1
"""How many of those come before the cell that the tone is in."""
BAND = 0.4025
"""The cycles a cell up to which the grid's spectrum is used."""
STILL = 0.25
"""The column of zero Doppler. Here a still tone's aliases from spreading and folding cancel."""
WINDOW = (0.01045403, -0.04551707, 0.59160581, -1.11859275, 2.30247763, -1.5480588, 0.80763114)
"""The taps, as powers 1 to 7 of 1 - (distance / 3)^2. These terms minimise the power that aliases
into the `BAND`, to -74 dB."""
CURVED_FIELDS = 11


class Tone(NamedTuple):
    """A path as seen at the radar's origin. It is a row of a table of float32."""

    column: Any
    column_rest: Any
    """The Doppler frequency, as a whole number of cells and the rest."""
    real: Any
    imag: Any
    """If both are zero, the other fields may be undefined."""
    row: Any
    row_rest: Any
    """The same of the beat frequency."""
    cycles_per_metre: Any
    range_rate: Any
    out: Any
    back: Any
    """The three components of the departure and of the arrival."""
    curved: Any = ()
    """Empty if all waves are plane, and otherwise the `CURVED_FIELDS` of `wavefront`."""

    @staticmethod
    def fields(curved: bool) -> int:
        return 14 + CURVED_FIELDS * curved

    @classmethod
    def read(cls, row: Array, curved: bool) -> "Tone":
        own = row.first(cls.fields(curved))
        return cls._make([*own[:8], own[8:11], own[11:14], own[14:]])

    def write(self, row: Array) -> None:
        row[()] = [*self[:8], *self.out, *self.back, *self.curved]

    @property
    def is_silent(self) -> Any:
        return (self.real == 0) & (self.imag == 0)


class Tones(NamedTuple):
    table: Any
    """(tones, fields) on the device."""
    curved: bool
    first_column: int
    columns: int
    """Every tone's column is among these."""


class Channels(NamedTuple):
    """Each pair of a transmitter and a receiver, in float32."""

    tx_x: Any
    tx_y: Any
    tx_z: Any
    lag: Any
    """Seconds by which the transmitter's chirps lag the sampling."""
    rx_x: Any
    rx_y: Any
    rx_z: Any
    real: Any
    imag: Any
    """The channel's gain."""
    rows_per_metre: Any


def in_channel(tone: Tone, channel: Channels) -> tuple[Any, Complex]:
    """Return the tone's distance in cells from its `row`, and its strength.

    Each channel has its own delay, not only a phase, so wide sweeps show beam squint.
    """
    tx, rx = (channel.tx_x, channel.tx_y, channel.tx_z), (channel.rx_x, channel.rx_y, channel.rx_z)
    out_curvature, back_curvature, *coupling = tone.curved or (None, None)
    metres = channel.lag * (2 * tone.range_rate)
    metres -= _nearer(tx, tone.out, out_curvature)
    metres -= _nearer(rx, tone.back, back_curvature)
    if coupling:
        metres += ops.dot(rx, [ops.dot(tx, coupling[start : start + 3]) for start in (0, 3, 6)])
    turned = ops.phasor(metres * tone.cycles_per_metre) * Complex(tone.real, tone.imag)
    position = metres * channel.rows_per_metre + tone.row_rest
    return position, turned * Complex(channel.real, channel.imag)


def tap(distance: Any) -> Any:
    """Return the share of a tone that goes to a cell at this distance, in NumPy or in a kernel."""
    inside = 1 - distance * distance * (2 / TAPS) ** 2
    inside = (inside + abs(inside)) * 0.5
    return ops.polynomial(inside, WINDOW) * inside


def taps(rest: Any) -> list[Any]:
    """Return `tap` for all the cells of a tone that is `rest`, from 0 to 1, past its own.

    Each is a short polynomial, within -100 dB. Mirrored taps share its even and odd parts, so this
    takes a third of the operations.
    """
    offset = rest - 0.5
    square = offset * offset
    fourth = square * square
    sixth, before, after = fourth * square, [], []
    for terms in _tap_pieces():
        even = square * terms[2] + terms[0] + fourth * terms[4] + sixth * terms[6]
        odd = square * terms[3] + terms[1] + fourth * terms[5]
        before.append(even + odd * offset)
        after.append(even - odd * offset)
    return before + after[::-1]


@cache
def _tap_pieces() -> list[list[float]]:
    offset = np.polynomial.chebyshev.chebpts1(32) / 2
    values = tap(offset[:, None] + 0.5 + BEFORE - np.arange(TAPS // 2))
    return list(np.polynomial.polynomial.polyfit(offset, values, 6).T.tolist())


def tap_spectrum(frequency: Floats) -> Floats:
    """Return the Fourier transform of `tap`, at cycles a cell."""
    return np.interp(np.abs(frequency), *_spectrum_table())


@cache
def _spectrum_table() -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.legendre.leggauss(32)
    distance, frequency = nodes * (TAPS / 2), np.linspace(0, 0.5, 2001)
    terms = np.cos(2 * np.pi * np.outer(frequency, distance)) * tap(distance) * weights
    return frequency, terms.sum(axis=1) * (TAPS / 2)


def _nearer(element: Sequence[Any], direction: Sequence[Any], curvature: Any) -> Any:
    """Return the metres by which an element is nearer to the wave's source than the origin is."""
    plane = ops.dot(element, direction)
    if curvature is None:
        return plane
    change = 2 * plane - curvature * ops.dot(element, element)
    return change / (1 + ops.sqrt(ops.maximum(1 - curvature * change, 0.0)))
