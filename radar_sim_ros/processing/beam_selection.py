"""Choose the few beams that together explain most of a snapshot.

`weights` are (elements, beams), and each beam's have unit length.
"""

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats, Ints
from radar_sim_ros.base.blocks import blocks
from radar_sim_ros.base.serial_blas import serial_matmul

FIRST_BEAMS = 8
"""The search for a pair takes one of them from this many of the strongest beams."""
MIN_NEW_SHARE = 1e-3
"""Keeps rounding errors small where a beam is almost a sum of those already chosen."""


def beams_of_receivers(snapshots: Complexes, weights: Complexes, count: int) -> Ints:
    """Return (cells, count) for `snapshots` (cells, chirps, receivers).

    The first two are searched together, since the strongest single beam of a sparse or small array
    often lies between two arrivals.
    """
    found = []
    for run in blocks(len(snapshots), snapshots.shape[1] * weights.shape[1]):
        beams = serial_matmul(snapshots[run], weights)
        chosen = _best_pair(beams, weights)
        while chosen.shape[1] < count:
            explained = _explained_with_each(snapshots[run], beams, weights, chosen)
            chosen = np.column_stack([chosen, explained.argmax(axis=1)])
        found.append(chosen)
    return np.concatenate(found)


def beams_of_both_sides(
    chirps: Complexes, rx: Complexes, chirp_weights: Complexes, rx_weights: Complexes, count: int
) -> Ints:
    """Return (cells, count) beams that explain both `rx` (cells, receivers) and `chirps`.

    `chirps` are (cells, ambiguities, chirps), and the best ambiguity counts. Beams are added one at
    a time, and then each is chosen again, given the others.
    """
    found = []
    for run in blocks(len(chirps), 2 * chirps.shape[1] * rx_weights.shape[1]):
        vectors = chirps[run, :, None], rx[run, None, None]
        sides = [
            (vector, serial_matmul(vector.reshape(-1, len(weights)), weights), weights)
            for vector, weights in zip(vectors, (chirp_weights, rx_weights), strict=True)
        ]
        sides = [(v, beams.reshape(*v.shape[:3], -1), weights) for v, beams, weights in sides]
        explained = squared(sides[0][1][:, :, 0]) * squared(sides[1][1][:, :, 0])
        chosen = explained.argmax(axis=2)[..., None]
        for _ in range(2 * count - 1):
            kept = chosen[..., 1 - count :]
            explained = np.multiply(*(_explained_with_each(*side, kept) for side in sides))
            chosen = np.concatenate([kept, explained.argmax(axis=2)[..., None]], axis=2)
        found.append(chosen[np.arange(len(chosen)), explained.max(axis=2).argmax(axis=1)])
    return np.concatenate(found)


def adjoint(matrices: Complexes) -> Complexes:
    return matrices.conj().swapaxes(-1, -2)


def orthonormal(columns: Complexes) -> Complexes:
    return np.asarray(np.linalg.qr(columns)[0])


def squared(values: Complexes) -> Floats:
    """The squares of the magnitudes."""
    return np.asarray(values.real**2 + values.imag**2)


def _best_pair(beams: Complexes, weights: Complexes) -> Ints:
    power, cells = squared(beams).sum(axis=1), np.arange(len(beams))[:, None]
    first = np.argsort(-power, axis=1, kind="stable")[:, :FIRST_BEAMS]
    overlap = serial_matmul(adjoint(weights)[first], weights)
    shared = serial_matmul(beams[cells, :, first].conj(), beams) * overlap.conj()
    both = power[cells, first, None] + power[:, None] - 2 * shared.real
    both /= np.maximum(1 - squared(overlap), MIN_NEW_SHARE)
    row, second = np.divmod(both.reshape(len(cells), -1).argmax(axis=1), power.shape[1])
    return np.column_stack([first[cells[:, 0], row], second])


def _explained_with_each(
    snapshots: Complexes, beams: Complexes, weights: Complexes, chosen: Ints
) -> Floats:
    """Return (..., beams): the energy that each beam and the `chosen` ones explain together."""
    basis = orthonormal(weights.T[chosen].swapaxes(-1, -2))
    rows, known = adjoint(basis), snapshots @ basis
    overlap = serial_matmul(rows.reshape(-1, len(weights)), weights).reshape(*rows.shape[:-1], -1)
    gained = squared(beams - serial_matmul(known, overlap)).sum(axis=-2)
    gained /= np.maximum(1 - squared(overlap).sum(axis=-2), MIN_NEW_SHARE)
    return np.asarray(gained + squared(known).sum(axis=(-2, -1))[..., None])
