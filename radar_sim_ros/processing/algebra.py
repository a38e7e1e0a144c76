"""Linear algebra on the few short vectors of one cell, within a kernel and in float64."""

from typing import Any

from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Complex, Value

DIAGONAL_LOADING = 1e-5
"""Keeps the systems solvable when two waves start from the same direction."""
DEPENDENT = 1e-10
"""A vector with no more of its energy left lies in the span of those before it."""


def inner(a: Array, b: Array) -> Complex:
    """Return a^H b, over the length of `a`."""
    total = ops.complex_sum()
    for index in ops.loop(a.shape[0]):
        own = a[index]
        total += Complex(ops.double(own.real), -ops.double(own.imag)) * b[index]
    return total


def add_to(target: Array, vector: Array, factor: Any) -> None:
    for index in ops.loop(target.shape[0]):
        target[index] += vector[index] * factor


def scale(vector: Array, factor: Any) -> None:
    for index in ops.loop(vector.shape[0]):
        vector[index] *= factor


def orthonormalise(vectors: Array) -> None:
    """Gram-Schmidt on the rows, in place. A dependent one becomes zero."""
    for row in ops.loop(vectors.shape[0]):
        own = vectors[row]
        before = inner(own, own).real.get()
        for other in ops.loop(row):
            add_to(own, vectors[other], inner(vectors[other], own) * -1)
        left = inner(own, own).real
        scale(own, ops.where(left > DEPENDENT * before, 1 / ops.sqrt(left), 0))


def gauss_jordan(system: Array, first: Any, end: Value, rows: Value, columns: Value) -> None:
    """Eliminate the unknowns from `first` to `end` of a Hermitian system, in the rows from `first`.

    In the later columns, their rows then hold the solutions, and the other rows their Schur
    complement.
    """
    for unknown in ops.loop(first, end):
        pivot = system[unknown].between(unknown + 1, columns)
        scale(pivot, 1 / system[unknown, unknown].real)
        for row in ops.loop(first, rows):
            ops.skip_if(row == unknown)
            add_to(system[row].between(unknown + 1, columns), pivot, system[row, unknown] * -1)
