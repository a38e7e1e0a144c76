"""Within a kernel, fit a few plane waves to a snapshot by least squares."""

from typing import Any

import numpy as np

from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Complex, Value, Variable
from radar_sim_ros.processing.algebra import DIAGONAL_LOADING, add_to, gauss_jordan, inner
from radar_sim_ros.processing.responses import DERIVATIVE_STEP, Responses
from radar_sim_ros.processing.settings import MAX_TARGETS_PER_CELL

MAX_SIGNATURES = 3 * MAX_TARGETS_PER_CELL
"""Each wave has its own, and one a small step away along each axis."""
AMBIGUITY, POWER = 2, 3
"""A wave's fields after its direction cosines: its ambiguity, and W in a virtual channel."""


def fit_waves(
    model: Responses,
    snapshot: Array,
    waves: Array,
    refinements: int,
    residual: Array,
    scratch: Array,
) -> tuple[Value, Value]:
    """Refine the `waves` by Gauss-Newton steps, and write their power.

    Return the energy of the `residual`, and the largest inner product of two signatures.
    """
    gram = ops.local(np.complex128, MAX_SIGNATURES + 1, MAX_SIGNATURES + 1)
    count, overlap = waves.shape[0], Variable(ops.double(0))
    for step in ops.loop(refinements + 1):
        axes = ops.where(step < refinements, model.steps.shape[0], 0)
        for axis in ops.loop(1 + axes):
            for wave in ops.loop(count):
                cosines = [Variable(own) for own in waves[wave].first(2)]
                with ops.when(axis > 0):
                    moved = model.moved(cosines, axis - 1, DERIVATIVE_STEP)
                    for own, new in zip(cosines, moved, strict=True):
                        own.set(new)
                model.write(scratch[axis * count + wave], cosines, waves[wave, AMBIGUITY])
        _inner_products(model, snapshot, scratch.between(0, size := count * (1 + axes)), gram)
        _take_differences(gram, count, axes)
        overlap.set(0)
        for wave in ops.loop(count):
            gram[wave, wave] *= 1 + DIAGONAL_LOADING
            for other in ops.loop(wave):
                overlap.set(ops.maximum(overlap, gram[wave, other].power))
        unit = 1 / ops.sqrt(gram[size, size].real)
        gauss_jordan(gram, 0, count, size, size + 1)
        if refinements:
            with ops.when(axes > 0):
                _step(model, gram, waves, unit)
    for channel in ops.loop(snapshot.shape[0]):
        residual[channel] = snapshot[channel]
    for wave in ops.loop(count):
        waves[wave, POWER] = (amplitude := gram[wave, count]).power
        for chirp in ops.loop(model.length):
            row = residual.between(chirp * model.receivers, (chirp + 1) * model.receivers)
            add_to(row, model.rx(scratch[wave]), amplitude * scratch[wave, chirp] * -1)
    return inner(residual, residual).real, ops.sqrt(overlap)


def _inner_products(model: Responses, snapshot: Array, signatures: Array, gram: Array) -> None:
    """Write those of the `signatures` and, last, the snapshot."""
    size, chirps, rx = signatures.shape[0], model.chirps(signatures), model.rx(signatures)
    for row in ops.loop(size):
        for column in ops.loop(row + 1):
            product = inner(chirps[row], chirps[column]) * inner(rx[row], rx[column])
            gram[row, column], gram[column, row] = product, product.conj()
        total = ops.complex_sum()
        for chirp in ops.loop(model.length):
            heard = inner(rx[row], snapshot.after(chirp * model.receivers))
            total += chirps[row, chirp].conj() * heard
        gram[row, size], gram[size, row] = total, total.conj()
    gram[size, size] = inner(snapshot, snapshot)


def _take_differences(gram: Array, count: Value, axes: Value) -> None:
    """Subtract each wave's signature from those that are a step away, in the rows and columns."""
    size = count * (1 + axes) + 1
    for matrix in (gram, gram.transposed):
        for axis in ops.loop(1, 1 + axes):
            for wave in ops.loop(count):
                add_to(matrix[axis * count + wave].between(0, size), matrix[wave], -1)


def _step(model: Responses, gram: Array, waves: Array, unit: Any) -> None:
    """Move the waves, once their amplitudes have been eliminated from `gram`."""
    count, axes = waves.shape[0], model.steps.shape[0]
    size, slopes = count * (1 + axes), ops.local(np.complex128, MAX_SIGNATURES + 1)
    # Each slope is scaled by its wave's amplitude, and all by the snapshot's size.
    for row in ops.loop(count, size):
        slopes[row] = gram[row % count, size] * (unit / DERIVATIVE_STEP)
    slopes[size] = Complex(unit, 0)
    for row in ops.loop(count, size):
        for column in ops.loop(count, size + 1):
            # Diagonal loading adds the amplitudes to the residual, so subtract them again.
            overcount = inner(gram.transposed[row].between(0, count), gram.transposed[column])
            left = gram[row, column] - overcount * (DIAGONAL_LOADING * model.energy)
            normal = (left * slopes[column] * slopes[row].conj()).real
            gram[row, column] = Complex(normal + DIAGONAL_LOADING * (row == column), 0)
    gauss_jordan(gram, count, size, size, size + 1)
    for row in ops.loop(count, size):
        model.move(waves[row % count], row // count - 1, gram[row, size].real)
