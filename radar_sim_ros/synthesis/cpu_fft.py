"""The FFT down the columns of the CPU's grid, with a channel in each lane.

SciPy would first copy the channels into lanes, and then back, and takes a third longer. This is
Stockham's algorithm: each pass joins a few transforms into a longer one, in a second buffer.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from radar_sim_ros.base.arrays import Complexes, phasor
from radar_sim_ros.base.simd import Code, Memory, Value
from radar_sim_ros.synthesis.tones import product


class _Parts(NamedTuple):
    real: Value
    imag: Value

    def plus(self, other: "_Parts", factor: float = 1) -> "_Parts":
        return _Parts(self.real + other.real * factor, self.imag + other.imag * factor)

    def plus_j(self, other: "_Parts", sign: int) -> "_Parts":
        return _Parts(self.real - other.imag * sign, self.imag + other.real * sign)


@lru_cache(maxsize=8)
def roots_of_unity(rows: int) -> Complexes:
    return phasor(np.arange(rows) / rows)


def transform_columns(
    code: Code,
    block: Memory,
    done: Memory,
    spare: Memory,
    roots: Memory,
    count: Value,
    *,
    rows: int,
    lanes: int,
) -> None:
    """Write the unscaled inverse FFTs of `count` columns of `block` to `done`, and clear them.

    Both are (columns, rows, real or imaginary, lanes), and `spare` is one such column.
    """
    radices, cell, zeros = _radices(rows), 2 * lanes, code.constant([0] * 2 * lanes)
    with code.loop(0, count) as column:
        source, length = block.after(column * (rows * cell)), 1
        targets = done.after(column * (rows * cell)), spare
        for number, radix in enumerate(radices):
            target, rest = targets[(len(radices) - 1 - number) % 2], rows // (length * radix)
            with code.loop(0, length) as mode:
                places = (mode * (2 * rest * n) for n in range(1, radix))
                turns = [(roots[place], roots[place + 1]) for place in places]
                with code.loop(0, rest) as index:
                    read = source.after((mode * (radix * rest) + index) * cell)
                    starts = range(0, radix * rest * cell, rest * cell)
                    terms = [
                        _Parts(*(read.vector(s + p, lanes) for p in (0, lanes))) for s in starts
                    ]
                    if number:
                        terms[1:] = (_Parts(*own) for own in map(product, terms[1:], turns))
                    for start in () if number else starts:
                        read.store(start, zeros)
                    write = target.after((mode * rest + index) * cell)
                    for n, total in enumerate(_short_transform(terms)):
                        write.store(n * length * rest * cell, total.real)
                        write.store(n * length * rest * cell + lanes, total.imag)
            source, length = target, length * radix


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
