"""FFTs down the columns of a matrix on the CPU, with a column in each lane of its vectors.

A cube's transforms all have that form, for which SciPy takes half as long again. Each pass
splits a transform into a few shorter ones, in place, which leaves the modes out of order.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from operator import mul
from typing import Any

import numpy as np
import scipy.fft

from radar_sim_ros.base.arrays import Complexes, Ints
from radar_sim_ros.base.blocks import aligned_zeros
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.cpu import CPU
from radar_sim_ros.base.compiler.ops import Array, Complex, Value

RADICES = (5, 3, 8, 4, 2)
"""One kernel serves every length that has only these factors."""
RARE_RADICES = (7, 11, 13, 17)


@dataclass(frozen=True, eq=False)
class _Plan:
    radices: Any
    roots: Any
    modes: Any
    """The mode that each row holds after the last pass."""


def dft(array: Complexes, axis: int, inverse: bool = False) -> Complexes:
    """See `Device.dft`."""
    rows, columns = array.shape[-2:]
    plan, radices = _plan(rows, inverse)
    in_lanes = axis == array.ndim - 2 and columns % 4 == 0 and array.strides[-1] == 8
    if not (plan and in_lanes and array.dtype == np.complex64):
        transform = partial(scipy.fft.ifft, norm="forward") if inverse else scipy.fft.fft
        return np.asarray(transform(array, axis=axis, overwrite_x=True))
    stack, lanes = (array if axis else array[None]).view(np.float32), math.gcd(columns, 16)
    arguments = stack, plan, aligned_zeros((2 * lanes * rows,), np.float32)
    CPU.run(_transform, (len(stack), columns // lanes), *arguments, lanes=lanes, radices=radices)
    return array


@lru_cache(maxsize=32)
def _plan(rows: int, inverse: bool) -> tuple[_Plan | None, tuple[int, ...]]:
    """Return the radices that its kernel needs, too. A large prime factor gives no plan."""
    if math.prod(radices := _radices(rows)) != rows:
        return None, ()
    # The passes are those of the inverse transform, whose mode -k is the forward one's mode k.
    modes = places_of_modes(rows).argsort() * (1 if inverse else -1) % rows
    plan = _Plan(np.array(radices, int), roots_of_unity(rows), modes)
    return plan, tuple(sorted({*RADICES, *radices}))


@lru_cache(maxsize=8)
def roots_of_unity(rows: int) -> Complexes:
    return np.exp(2j * np.pi * np.arange(rows) / rows).astype(np.complex64)


def places_of_modes(rows: int) -> Ints:
    """Return the row in which `transform_columns` leaves each mode."""
    return np.arange(rows).reshape(_radices(rows)).T.ravel()


def transform_columns(
    block: Array, done: Array, roots: Array, count: Value, *, rows: int, lanes: int
) -> None:
    """Write the unscaled inverse FFTs of `count` columns of `block` to `done`, and clear them.

    Both are flat, and laid out as (columns, rows, real or imaginary, lanes).
    """
    for column in ops.loop(count):
        source, target = (own.after(column * (rows * 2 * lanes)) for own in (block, done))
        rest = rows
        for radix in _radices(rows):
            rest //= radix
            write = partial(_store if source is target else partial(_move, source), target, lanes)
            _pass(source, write, roots if rest > 1 else None, radix, rest, rows, lanes)
            source = target


def _transform(
    matrix: Value,
    strip: Value,
    stack: Array,
    plan: _Plan,
    scratch: Array,
    *,
    lanes: int,
    radices: tuple[int, ...],
) -> None:
    """Transform one `strip` of columns. `stack` has real and imaginary parts side by side."""
    own, start, rows = stack[matrix], strip * (2 * lanes), stack.shape[1]
    keep = partial(_store, scratch, lanes)
    for row in ops.loop(rows):
        keep(row, 0, ops.deinterleaved(own[row].vector(start, 2 * lanes)))

    def finish(row: Value, lane: Value, value: Complex) -> None:
        own[plan.modes[row]].store(start + 2 * lane, ops.interleaved(value))

    rest = ops.Variable(rows)
    for step in ops.loop(plan.radices.shape[0]):
        rest.set(rest // plan.radices[step])
        for radix in radices:
            with ops.when(plan.radices[step] == radix):
                with ops.when(rest > 1):
                    _pass(scratch, keep, plan.roots, radix, rest, rows, lanes)
                with ops.when(rest == 1):
                    _pass(scratch, finish, None, radix, 1, rows, lanes)


def _pass(
    source: Array,
    write: Callable[[Value, Value, Complex], None],
    roots: Array | None,
    radix: int,
    rest: Any,
    rows: Any,
    lanes: int,
) -> None:
    """Split each transform into `radix` of length `rest`. The last pass needs no `roots`."""
    length, width = radix * rest, math.gcd(lanes, 8)
    for index in ops.loop(rest):
        turns = roots and [roots[index * (rows // length * n)] for n in range(1, radix)]
        for first in ops.loop(index, rows, length):
            places = [first + n * rest for n in range(radix)]
            # With more lanes at a time, the terms would not fit in the registers.
            for lane in ops.loop(0, lanes, width):
                cells = (source.after(place * (2 * lanes) + lane) for place in places)
                terms = [Complex(own.vector(0, width), own.vector(lanes, width)) for own in cells]
                totals = _short_transform(terms)
                if turns:
                    totals[1:] = map(mul, totals[1:], turns)
                for place, total in zip(places, totals, strict=True):
                    write(place, lane, total)


def _store(column: Array, lanes: int, row: Value, lane: Any, value: Complex) -> None:
    for number, part in enumerate((value.real, value.imag)):
        column.store((2 * row + number) * lanes + lane, part)


def _move(
    source: Array, target: Array, lanes: int, row: Value, lane: Value, value: Complex
) -> None:
    _store(target, lanes, row, lane, value)
    _store(source, lanes, row, lane, Complex(*[ops.zeros(value.real.lanes)] * 2))


def _radices(rows: int) -> list[int]:
    radices = []
    for radix in RADICES + RARE_RADICES:
        while rows % radix == 0:
            radices.append(radix)
            rows //= radix
    return radices


def _short_transform(terms: list[Complex]) -> list[Complex]:
    """The inverse DFT of a few terms."""
    if (size := len(terms)) % 2 == 0:
        halves = enumerate(zip(*(_short_transform(terms[n::2]) for n in (0, 1)), strict=True))
        both = [_both_ways(even, odd, mode / size) for mode, (even, odd) in halves]
        return [own[side] for side in (0, 1) for own in both]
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


def _both_ways(a: Complex, b: Complex, cycles: float) -> list[Complex]:
    """Return `a` plus and minus `b` turned by some eighths of a cycle, as cos (1 + j tan)."""
    if cycles == 1 / 4:
        return [_sum_j(a, b, sign) for sign in (1, -1)]
    if cycles:
        b = _sum_j(b, b, round(math.tan(2 * math.pi * cycles)))
    return [_sum(a, b, sign * math.cos(2 * math.pi * cycles)) for sign in (1, -1)]


def _sum(a: Complex, b: Complex, factor: float = 1) -> Complex:
    return Complex(_plus(a.real, b.real, factor), _plus(a.imag, b.imag, factor))


def _sum_j(a: Complex, b: Complex, sign: int) -> Complex:
    return Complex(_plus(a.real, b.imag, -sign), _plus(a.imag, b.real, sign))


def _plus(a: Value, b: Value, factor: float) -> Value:
    """LLVM would keep a factor of one, and copy `a` to multiply and add."""
    return a + b if factor == 1 else a - b if factor == -1 else a + b * factor
