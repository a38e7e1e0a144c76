"""What one path adds to one channel's grid. The CPU's and the GPU's kernels both call this.

`math` is Dr.Jit or a `simd.Code`, and the values are its symbols.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from radar_sim_ros.base.arrays import Floats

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
COSINE = (0.99999921, -19.73898, 64.928657, -85.271622, 58.790492, -21.071106)
SINE = (6.2831828, -41.341419, 81.596139, -76.579688, 41.203744, -12.26886)
"""cos(2 pi x) and sin(2 pi x) / x as powers of x^2, within 1e-6 for half a cycle either way."""


class Tones(NamedTuple):
    """Each path as seen at the radar's origin, in float32."""

    row: Any
    row_rest: Any
    """The beat frequency, as a whole number of cells and the rest."""
    column: Any
    column_rest: Any
    """The same of the Doppler frequency."""
    real: Any
    imag: Any
    cycles_per_metre: Any
    range_rate: Any
    out_x: Any
    out_y: Any
    out_z: Any
    back_x: Any
    back_y: Any
    back_z: Any
    out_curvature: Any = None
    back_curvature: Any = None
    """One over the distance to the point that the wave spreads from. None if all are plane."""
    coupling: Any = None
    """The path's row in the table of `Wavefronts.couplings`."""


class Channels(NamedTuple):
    """Each pair of a transmitter and a receiver, in float32."""

    tx_x: Any
    tx_y: Any
    tx_z: Any
    rx_x: Any
    rx_y: Any
    rx_z: Any
    lag: Any
    """Seconds by which the transmitter's chirps lag the sampling."""
    real: Any
    imag: Any
    """The channel's gain."""
    rows_per_metre: Any


def in_channel(
    math: Any, tone: Tones, channel: Channels, coupling: Sequence[Any]
) -> tuple[Any, Any, Any]:
    """Return the tone's distance in cells from its `row`, and its real and imaginary strength.

    Each channel has its own delay, not only a phase, so wide sweeps show beam squint. `coupling`
    is the tone's 3 x 3 matrix, row by row, and is empty for plane waves.
    """
    tx, rx = (channel.tx_x, channel.tx_y, channel.tx_z), (channel.rx_x, channel.rx_y, channel.rx_z)
    metres = channel.lag * (2 * tone.range_rate)
    metres -= _nearer(math, tx, (tone.out_x, tone.out_y, tone.out_z), tone.out_curvature)
    metres -= _nearer(math, rx, (tone.back_x, tone.back_y, tone.back_z), tone.back_curvature)
    if coupling:
        metres += _dot(rx, [_dot(tx, coupling[start : start + 3]) for start in (0, 3, 6)])
    turned = product(turn(math, metres * tone.cycles_per_metre), (tone.real, tone.imag))
    real, imag = product(turned, (channel.real, channel.imag))
    return metres * channel.rows_per_metre + tone.row_rest, real, imag


def tap(math: Any, distance: Any) -> Any:
    """Return the share of a tone that goes to a cell at this distance."""
    inside = math.maximum(1 - distance * distance * (2 / TAPS) ** 2, 0.0)
    return _polynomial(inside, WINDOW) * inside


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
    values = tap(np, offset[:, None] + 0.5 + BEFORE - np.arange(TAPS // 2))
    return list(np.polynomial.polynomial.polyfit(offset, values, 6).T.tolist())


def turn(math: Any, cycles: Any) -> tuple[Any, Any]:
    """Return the cosine and the sine."""
    rest = cycles - math.round(cycles)
    square = rest * rest
    return _polynomial(square, COSINE), _polynomial(square, SINE) * rest


def tap_spectrum(frequency: Floats) -> Floats:
    """Return the Fourier transform of `tap`, at cycles a cell."""
    return np.interp(np.abs(frequency), *_spectrum_table())


@cache
def _spectrum_table() -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.legendre.leggauss(32)
    distance, frequency = nodes * (TAPS / 2), np.linspace(0, 0.5, 2001)
    terms = np.cos(2 * np.pi * np.outer(frequency, distance)) * tap(np, distance) * weights
    return frequency, terms.sum(axis=1) * (TAPS / 2)


def _nearer(math: Any, element: Sequence[Any], direction: Sequence[Any], curvature: Any) -> Any:
    """Return the metres by which an element is nearer to the wave's source than the origin is."""
    plane = _dot(element, direction)
    if curvature is None:
        return plane
    change = 2 * plane - curvature * _dot(element, element)
    return change / (1 + math.sqrt(math.maximum(1 - curvature * change, 0.0)))


def _dot(a: Sequence[Any], b: Sequence[Any]) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def product(a: tuple[Any, Any], b: tuple[Any, Any]) -> tuple[Any, Any]:
    """Multiply complex numbers that are given by their parts."""
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


def _polynomial(x: Any, terms: Sequence[float]) -> Any:
    total = terms[-1]
    for term in terms[-2::-1]:
        total = total * x + term
    return total
