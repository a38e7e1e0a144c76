"""The FFT down the columns of the CPU's grid, with a channel in each lane.

SciPy would first copy the channels into lanes, and then back, and takes a third longer. Each pass
splits a transform into a few shorter ones, in place, which leaves the modes out of order.
"""

import math
from functools import lru_cache
from operator import mul

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Ints, phasor
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Complex, Value


def _sum(a: Complex, b: Complex, factor: float = 1) -> Complex:
    return Complex(_plus(a.real, b.real, factor), _plus(a.imag, b.imag, factor))


def _sum_j(a: Complex, b: Complex, sign: int) -> Complex:
    return Complex(_plus(a.real, b.imag, -sign), _plus(a.imag, b.real, sign))


def _plus(a: Value, b: Value, factor: float) -> Value:
    """LLVM would keep a factor of one, and copy `a` to multiply and add."""
    return a + b if factor == 1 else a - b if factor == -1 else a + b * factor


@lru_cache(maxsize=8)
def roots_of_unity(rows: int) -> Complexes:
    return phasor(np.arange(rows) / rows)


def places_of_modes(rows: int) -> Ints:
    """Return the row in which `transform_columns` leaves each mode."""
    return np.arange(rows).reshape(_radices(rows)).T.ravel()


def transform_columns(
    block: Array, done: Array, roots: Array, count: Value, *, rows: int, lanes: int
) -> None:
    """Write the unscaled inverse FFTs of `count` columns of `block` to `done`, and clear them.

    Both are flat, and laid out as (columns, rows, real or imaginary, lanes).
    """
    cell = 2 * lanes
    for column in ops.loop(count):
        source, target = (own.after(column * (rows * cell)) for own in (block, done))
        length = rows
        for radix in _radices(rows):
            rest = length // radix
            for index in ops.loop(rest):
                turns = [roots[index * (rows // length * n)] for n in range(1, radix)]
                for first in ops.loop(index, rows, length):
                    starts = [(first + n * rest) * cell for n in range(radix)]
                    halves = ([source.vector(at + n, lanes) for n in (0, lanes)] for at in starts)
                    totals = _short_transform([Complex(*own) for own in halves])
                    if rest > 1:
                        totals[1:] = map(mul, totals[1:], turns)
                    for start, total in zip(starts, totals, strict=True):
                        target.store(start, total.real)
                        target.store(start + lanes, total.imag)
                        if source is not target:
                            source.store(start, ops.zeros(cell))
            source, length = target, rest


def _radices(rows: int) -> list[int]:
    radices = []
    for radix in (5, 3, 4, 2):
        while rows % radix == 0:
            radices.append(radix)
            rows //= radix
    assert rows == 1
    return radices


def _short_transform(terms: list[Complex]) -> list[Complex]:
    """The inverse DFT of 2, 4 or an odd number of terms."""
    size = len(terms)
    if size == 2:
        return [_sum(terms[0], terms[1], sign) for sign in (1, -1)]
    if size == 4:
        even, odd = _short_transform(terms[::2]), _short_transform(terms[1::2])
        return [
            own for s in (1, -1) for own in (_sum(even[0], odd[0], s), _sum_j(even[1], odd[1], s))
        ]
    pairs = [_short_transform([terms[n], terms[-n]]) for n in range(1, size // 2 + 1)]
    results = [terms[0]] * size
    for mode in range(size // 2 + 1):
        angles = [2 * math.pi * mode * n / size for n in range(1, len(pairs) + 1)]
        for (total, _), angle in zip(pairs, angles, strict=True):
            results[mode] = _sum(results[mode], total, math.cos(angle))
        if mode:
            sines = pairs[0][1] * math.sin(angles[0])
            for (_, difference), angle in zip(pairs[1:], angles[1:], strict=True):
                sines = _sum(sines, difference, math.sin(angle))
            results[mode], results[-mode] = (_sum_j(results[mode], sines, s) for s in (1, -1))
    return results
