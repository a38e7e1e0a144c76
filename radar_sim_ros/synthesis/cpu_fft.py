"""The FFT down the columns of the CPU's grid, with a channel in each lane.

SciPy would first copy the channels into lanes, and then back, and takes a third longer. Each pass
splits a transform into a few shorter ones, in place, which leaves the modes out of order.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Ints, phasor
from radar_sim_ros.base.simd import Code, Memory, Value
from radar_sim_ros.synthesis.tones import product


class _Parts(NamedTuple):
    real: Value
    imag: Value

    @classmethod
    def load(cls, cell: Memory, lanes: int) -> "_Parts":
        return cls(cell.vector(0, lanes), cell.vector(lanes, lanes))

    def store(self, cell: Memory) -> None:
        cell.store(0, self.real)
        cell.store(self.real.lanes, self.imag)

    def plus(self, other: "_Parts", factor: float = 1) -> "_Parts":
        return _Parts(_plus(self.real, other.real, factor), _plus(self.imag, other.imag, factor))

    def plus_j(self, other: "_Parts", sign: int) -> "_Parts":
        return _Parts(_plus(self.real, other.imag, -sign), _plus(self.imag, other.real, sign))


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
    code: Code, block: Memory, done: Memory, roots: Memory, count: Value, *, rows: int, lanes: int
) -> None:
    """Write the unscaled inverse FFTs of `count` columns of `block` to `done`, and clear them.

    Both are (columns, rows, real or imaginary, lanes).
    """
    cell, zeros = 2 * lanes, code.constant([0] * 2 * lanes)
    with code.loop(0, count) as column:
        source, target = (own.after(column * (rows * cell)) for own in (block, done))
        length = rows
        for radix in _radices(rows):
            rest = length // radix
            with code.loop(0, rest) as index:
                places = (index * (2 * rows // length * n) for n in range(1, radix))
                turns = [(roots[place], roots[place + 1]) for place in places]
                with code.loop(index, rows, length) as first:
                    starts = [(first + n * rest) * cell for n in range(radix)]
                    terms = [_Parts.load(source.after(start), lanes) for start in starts]
                    totals = _short_transform(terms)
                    if rest > 1:
                        totals[1:] = (_Parts(*own) for own in map(product, totals[1:], turns))
                    for start, total in zip(starts, totals, strict=True):
                        total.store(target.after(start))
                        if source is not target:
                            source.store(start, zeros)
            source, length = target, rest


def _radices(rows: int) -> list[int]:
    radices = []
    for radix in (5, 3, 4, 2):
        while rows % radix == 0:
            radices.append(radix)
            rows //= radix
    assert rows == 1
    return radices


def _short_transform(terms: list[_Parts]) -> list[_Parts]:
    """The inverse DFT of 2, 4 or an odd number of terms."""
    size = len(terms)
    if size == 2:
        return [terms[0].plus(terms[1], sign) for sign in (1, -1)]
    if size == 4:
        even, odd = _short_transform(terms[::2]), _short_transform(terms[1::2])
        return [
            own for s in (1, -1) for own in (even[0].plus(odd[0], s), even[1].plus_j(odd[1], s))
        ]
    pairs = [_short_transform([terms[n], terms[-n]]) for n in range(1, size // 2 + 1)]
    results = [terms[0]] * size
    for mode in range(size // 2 + 1):
        angles = [2 * math.pi * mode * n / size for n in range(1, len(pairs) + 1)]
        for (total, _), angle in zip(pairs, angles, strict=True):
            results[mode] = results[mode].plus(total, math.cos(angle))
        if mode:
            sines = _Parts(*(part * math.sin(angles[0]) for part in pairs[0][1]))
            for (_, difference), angle in zip(pairs[1:], angles[1:], strict=True):
                sines = sines.plus(difference, math.sin(angle))
            results[mode], results[-mode] = (results[mode].plus_j(sines, s) for s in (1, -1))
    return results
