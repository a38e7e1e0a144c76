"""Choose the few beams that together explain most of a snapshot. All arrays are on the device.

`weights` are (elements, beams), and each beam's have unit length. Given an orthonormal basis q of
some chosen beams, a further beam w explains this much more of the vectors X:

    |X (w - sum of q o)|^2 / (1 - sum of |o|^2),    o = q^H w

Its numerator is |X w|^2 - 2 Re sum of o* (t w), for rows t that do not depend on w. So one matrix
product of the rows q^H and t with the weights tries every beam.
"""

from typing import Any, NamedTuple

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats, Ints
from radar_sim_ros.base.blocks import blocks
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Value, Variable
from radar_sim_ros.base.device import Device
from radar_sim_ros.base.serial_blas import serial_matmul
from radar_sim_ros.processing.algebra import add_to, inner, orthonormalise

FIRST_BEAMS = 8
"""The search for a pair takes one of them from this many of the strongest beams."""
MIN_NEW_SHARE = 1e-3
"""Keeps rounding errors small where a beam is almost a sum of those already chosen."""
LEAST_BLOCK = 2**20
"""Values at a time. With fewer, the launches would take longer than the work."""


class _Side(NamedTuple):
    """The transmitters or the receivers."""

    vectors: Any
    """(items, vectors, elements)."""
    weights: Any
    power: Any
    """(items, beams) the energy that each beam alone explains."""

    @classmethod
    def of(cls, vectors: Complexes, weights: Complexes, device: Device) -> "_Side":
        beams = serial_matmul(vectors.reshape(-1, len(weights)), weights)
        power = device.empty((len(vectors), weights.shape[1]), np.float32)
        beams, count = beams.reshape(*vectors.shape[:2], -1), vectors.shape[1]
        device.run(_sum_power, power.shape, beams, power, count=count)
        return cls(vectors, weights, power)


class _Tried(NamedTuple):
    side: _Side
    searches: Any
    """How many adjacent searches share each of its items."""
    known: Any
    """(searches,) the energy that the chosen beams explain."""
    products: Any
    """(searches, chosen, q or t, beams)."""


def beams_of_receivers(
    snapshots: Complexes, weights: Complexes, count: int, device: Device
) -> Ints:
    """Return (cells, count) beams for `snapshots` (cells, chirps, receivers).

    The first two are searched together, since the strongest single beam of a sparse or small array
    often lies between two arrivals.
    """
    found, tries = [], min(FIRST_BEAMS, weights.shape[1])
    for run in _blocks(len(snapshots), max(snapshots.shape[1], 2 * tries), weights, device):
        sides = [_Side.of(snapshots[run], weights, device)]
        chosen = device.zeros((len(sides[0].power), tries, count), np.int64)
        chosen[..., 0] = np.argsort(-sides[0].power, axis=1, kind="stable")[:, :tries]
        chosen = _best(chosen, _choose(sides, chosen.reshape(-1, count), 1, device))
        for step in range(2, count):
            _choose(sides, chosen, step, device)
        found.append(chosen)
    return np.concatenate(found)


def beams_of_both_sides(
    chirps: Complexes,
    rx: Complexes,
    weights: tuple[Complexes, Complexes],
    count: int,
    device: Device,
) -> Ints:
    """Return (cells, count) beams that explain `chirps` and `rx` (cells, receivers).

    `chirps` are (cells, ambiguities, chirps), and the best ambiguity counts. Beams are added one at
    a time, and then each is chosen again, given the others.
    """
    found = []
    for run in _blocks(len(rx), 4 * count * chirps.shape[1], weights[0], device):
        ends = zip((chirps[run], rx[run]), weights, strict=True)
        sides = [_Side.of(own.reshape(-1, 1, len(table)), table, device) for own, table in ends]
        chosen = device.zeros((*chirps[run].shape[:2], count), np.int64)
        for step in range(2 * count):
            explained = _choose(sides, chosen.reshape(-1, count), step, device)
        found.append(_best(chosen, explained))
    return np.concatenate(found)


def _blocks(cells: int, rows_each: int, weights: Complexes, device: Device) -> list[slice]:
    return blocks(cells, rows_each * weights.shape[1], max(device.block_values, LEAST_BLOCK))


def _choose(sides: list[_Side], chosen: Ints, step: int, device: Device) -> Floats:
    """Choose each search's beam of this `step`, given those of the steps before it.

    `chosen` (searches, count) holds the latest, in a ring. Return (searches, beams): the product
    over the sides of the energy that is explained with each beam.
    """
    searches, kept, tried = len(chosen), min(step, chosen.shape[1] - 1), []
    for side in sides:
        own = _Tried(side, searches // len(side.power), None, None)
        if kept:
            shape = searches, kept, 2, len(side.weights)
            rows, known = device.empty(shape, np.complex64), device.empty(searches, np.float32)
            device.run(_prepare, searches, own._replace(known=known), chosen, step, rows)
            products = serial_matmul(rows.reshape(-1, shape[3]), side.weights)
            own = own._replace(known=known, products=products.reshape(*shape[:3], -1))
        tried.append(own)
    explained: Floats = device.empty((searches, sides[0].power.shape[1]), np.float32)
    device.run(_explain, explained.shape, tuple(tried), explained, kept=kept)
    chosen[:, step % chosen.shape[1]] = explained.argmax(axis=1)
    return explained


def _best(chosen: Ints, explained: Floats) -> Ints:
    """Return the beams of each cell's best search, from `chosen` (cells, searches, count)."""
    best = explained.reshape(len(chosen), -1).argmax(axis=1) // explained.shape[1]
    return chosen[np.arange(len(chosen), like=best), best]


def _sum_power(item: Value, beam: Value, beams: Array, power: Array, *, count: int) -> None:
    total = Variable(ops.single(0))
    for vector in ops.loop(count):
        total += beams[item, vector, beam].power
    power[item, beam] = total


def _prepare(search: Value, tried: _Tried, chosen: Array, step: Value, rows: Array) -> None:
    """Write q^H and t for each chosen beam, and the energy that those explain."""
    vectors, weights = tried.side.vectors[search // tried.searches], tried.side.weights
    basis, others = (rows[search].transposed[part] for part in range(2))
    for number in ops.loop(kept := basis.shape[0]):
        beam = chosen[search, (step - 1 - number) % chosen.shape[1]]
        for element in ops.loop(weights.shape[0]):
            basis[number, element] = weights[element, beam].conj()
            others[number, element] = ops.Complex(0, 0)
    orthonormalise(basis)
    known = Variable(ops.double(0))
    for number in ops.loop(kept):
        for vector in ops.loop(vectors.shape[0]):
            along = inner(basis[number], vectors[vector])
            known += along.power
            add_to(others[number], vectors[vector], along.conj())
        # Its part within the basis counts half.
        for other in ops.loop(kept):
            add_to(others[number], basis[other], inner(basis[other], others[number]) * -0.5)
    tried.known[search] = known


def _explain(
    search: Value, beam: Value, sides: tuple[_Tried, ...], explained: Array, *, kept: int
) -> None:
    product: Any = 1
    for side, searches, known, products in sides:
        energy, left = side.power[search // searches, beam], 1
        for number in range(kept):
            overlap, other = products[search, number].column(beam, 2)
            energy, left = energy - 2 * (overlap.conj() * other).real, left - overlap.power
        product *= energy / ops.maximum(left, MIN_NEW_SHARE) + known[search] if kept else energy
    explained[search, beam] = product
