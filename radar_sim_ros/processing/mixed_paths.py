"""The kernels that fit the paths between a few directions to a cell. See multipath.py.

A snapshot is (chirps, receivers), and a cell's `cosines` are (directions, 2).
"""

from typing import Any, NamedTuple

import numpy as np

from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Complex, Value, Variable
from radar_sim_ros.processing.algebra import (
    DIAGONAL_LOADING,
    add_to,
    gauss_jordan,
    inner,
    orthonormalise,
    scale,
)
from radar_sim_ros.processing.responses import DERIVATIVE_STEP, Responses

MAX_DIRECTIONS = 3
"""A target and its images in two walls."""
MAX_STEPS = 2 * MAX_DIRECTIONS
REFINEMENTS = 2
POWER_ITERATIONS = 12
"""Where the first singular value holds 70% of the energy, its vectors are then within 1e-4."""


class Cells(NamedTuple):
    model: Responses
    snapshots: Any
    """(cells, chirps, receivers)."""
    curvature: Any
    """(cells,) see `Responses.write`."""
    responses: Any
    """(items, directions, ...) scratch."""


def focus(cell: Value, cells: Cells, focused: Array) -> None:
    """Remove the curvature that a wave from the boresight has across the receivers."""
    model, own = cells.model, cells.responses[cell, 0]
    model.write(own, [0.0, 0.0], 0, cells.curvature[cell])
    for chirp in ops.loop(model.length):
        for rx in ops.loop(model.receivers):
            focused[cell, chirp, rx] = cells.snapshots[cell, chirp, rx] * model.rx(own)[rx].conj()


def first_singular_vectors(
    cell: Value, model: Responses, focused: Array, chirps: Array, rx: Array, energy: Array
) -> None:
    """Write the best matrix of rank one: its `chirps` without each ambiguity's phase, its `rx`, and
    its `energy`."""
    matrix, left, right = focused[cell], chirps[cell, 0], rx[cell]
    strongest, most = Variable(0), Variable(ops.double(0))
    for chirp in ops.loop(model.length):
        with ops.when((own := inner(matrix[chirp], matrix[chirp]).real) > most):
            strongest.set(chirp)
            most.set(own)
    for chirp in ops.loop(model.length):
        left[chirp] = Complex(chirp == strongest, 0)
    for _ in ops.loop(POWER_ITERATIONS):
        for receiver in ops.loop(model.receivers):
            right[receiver] = inner(left, matrix.transposed[receiver])
        scale(right, 1 / ops.sqrt(inner(right, right).real))
        for chirp in ops.loop(model.length):
            left[chirp] = inner(right, matrix[chirp])
        energy[cell] = own = inner(left, left).real
        scale(left, 1 / ops.sqrt(own))
    for ambiguity in ops.loop(1, chirps.shape[1]):
        for chirp in ops.loop(model.length):
            chirps[cell, ambiguity, chirp] = left[chirp] * model.phases[ambiguity, chirp].conj()


def separate_arrivals(cell: Value, cells: Cells, cosines: Array, by_arrival: Array) -> None:
    """Write (directions, chirps): the snapshot in an orthonormal basis of the arrivals."""
    model, own = cells.model, cells.responses[cell]
    for number in ops.loop(own.shape[0]):
        model.write(own[number], cosines[cell, number].first(2), 0, cells.curvature[cell])
    orthonormalise(rx := model.rx(own))
    for number in ops.loop(own.shape[0]):
        for chirp in ops.loop(model.length):
            by_arrival[cell, number, chirp] = inner(rx[number], cells.snapshots[cell, chirp])


def match_departures(
    cell: Value,
    rise: Value,
    cells: Cells,
    cosines: Array,
    rises: Array,
    by_arrival: Array,
    explained: Array,
) -> None:
    """Write the energy that departures at the `cosines` and a rise explain, for each ambiguity.

    After its directions, `by_arrival` has a row of scratch for each rise.
    """
    model, own = cells.model, cells.responses[cell * rises.shape[0] + rise]
    for number in ops.loop(count := own.shape[0]):
        raised = [cosines[cell, number, axis] + rises[rise, axis] for axis in range(2)]
        model.write(own[number], raised, 0, cells.curvature[cell], rx=False)
    orthonormalise(chirps := model.chirps(own))
    products = by_arrival[cell, count + rise]
    for ambiguity in ops.loop(explained.shape[2]):
        explained[cell, rise, ambiguity] = 0
    for out in ops.loop(count):
        for back in ops.loop(count):
            for chirp in ops.loop(model.length):
                products[chirp] = chirps[out, chirp].conj() * by_arrival[cell, back, chirp]
            for ambiguity in ops.loop(explained.shape[2]):
                explained[cell, rise, ambiguity] += inner(model.phases[ambiguity], products).power


def refine(cell: Value, cells: Cells, cosines: Array, ambiguity: Array, scratch: Array) -> None:
    """Move a cell's directions by Gauss-Newton steps. `scratch` holds a residual for each step."""
    model, own, residuals = cells.model, cells.responses[cell], scratch[cell]
    count, normal = own.shape[0], ops.local(np.complex128, MAX_STEPS, MAX_STEPS + 1)
    steps, energy = count * model.steps.shape[0], Variable(ops.double(0))
    for chirp in ops.loop(model.length):
        energy += inner(cells.snapshots[cell, chirp], cells.snapshots[cell, chirp]).real
    for _ in ops.loop(REFINEMENTS):
        # The last residual is that of the directions as they are.
        for step in ops.loop(steps + 1):
            for number in ops.loop(count):
                size = ops.where((step < steps) & (step % count == number), DERIVATIVE_STEP, 0)
                moved = model.moved(cosines[cell, number].first(2), step % steps // count, size)
                model.write(own[number], moved, ambiguity[cell], cells.curvature[cell])
            _solve(model, cells.snapshots[cell], own, residuals[step])
        for step in ops.loop(steps):
            add_to(residuals[step], residuals[steps], -1)
            scale(residuals[step], -1 / DERIVATIVE_STEP)
        for row in ops.loop(steps):
            for column in ops.loop(steps + 1):
                product = inner(residuals[row], residuals[column]).real / energy
                normal[row, column] = Complex(product + DIAGONAL_LOADING * (row == column), 0)
        gauss_jordan(normal, 0, steps, steps, steps + 1)
        for step in ops.loop(steps):
            model.move(cosines[cell, step % count], step // count, normal[step, steps].real)


def separate(
    copy: Value,
    cell: Value,
    cells: Cells,
    cosines: Array,
    ambiguity: Array,
    scratch: Array,
    found: Array,
) -> None:
    """Fit the paths to one of a cell's snapshots, which are (copies x cells, chirps, receivers).

    `found` gets the paths' powers (departures, arrivals), and then a row each of the departures'
    and the arrivals' noise gain, and one that begins with the residual's energy.
    """
    item, model = copy * cosines.shape[0] + cell, cells.model
    own, result, count = cells.responses[item], found[copy, cell], cosines.shape[1]
    for number in ops.loop(count):
        model.write(
            own[number], cosines[cell, number].first(2), ambiguity[cell], cells.curvature[cell]
        )
    amplitudes, inverses = _solve(model, cells.snapshots[item], own, residual := scratch[item])
    for row in ops.loop(count):
        for column in ops.loop(count):
            result[row, column] = amplitudes[row, column].power
        for side, inverse in enumerate(inverses):
            result[count + side, row] = inverse[row, count + row].real
        result[count + 2, row] = inner(residual, residual).real


def _solve(
    model: Responses, snapshot: Array, responses: Array, residual: Array
) -> tuple[Array, list[Array]]:
    """Write the flat `residual`. Return the amplitudes (out, back), and each side's `_inverse`."""
    count, chirps, rx = responses.shape[0], model.chirps(responses), model.rx(responses)
    inverses = [_inverse(chirps), _inverse(rx)]
    matched, amplitudes = (
        ops.local(np.complex128, MAX_DIRECTIONS, MAX_DIRECTIONS) for _ in range(2)
    )
    for own in (matched, amplitudes):
        own[()] = [[Complex(0, 0)] * MAX_DIRECTIONS] * MAX_DIRECTIONS
    for chirp in ops.loop(model.length):
        for back in ops.loop(count):
            heard = inner(rx[back], snapshot[chirp])
            for out in ops.loop(count):
                matched[out, back] += chirps[out, chirp].conj() * heard
    for out in ops.loop(count):
        for back in ops.loop(count):
            for i in ops.loop(count):
                for j in ops.loop(count):
                    factor = inverses[0][out, count + i] * inverses[1][back, count + j]
                    amplitudes[out, back] += factor * matched[i, j]
    for chirp in ops.loop(model.length):
        row = residual.between(chirp * model.receivers, (chirp + 1) * model.receivers)
        for receiver in ops.loop(model.receivers):
            row[receiver] = snapshot[chirp, receiver]
        for back in ops.loop(count):
            sent = ops.complex_sum()
            for out in ops.loop(count):
                sent += chirps[out, chirp] * amplitudes[out, back]
            add_to(row, rx[back], sent * -1)
    return amplitudes, inverses


def _inverse(vectors: Array) -> Array:
    """Return a matrix whose right half is the inverse of the vectors' inner products."""
    count, system = vectors.shape[0], ops.local(np.complex128, MAX_DIRECTIONS, 2 * MAX_DIRECTIONS)
    for row in ops.loop(count):
        for column in ops.loop(count):
            loading = 1 + DIAGONAL_LOADING * (row == column)
            system[row, column] = inner(vectors[row], vectors[column]) * loading
            system[row, count + column] = Complex(row == column, 0)
    gauss_jordan(system, 0, count, count, 2 * count)
    return system
