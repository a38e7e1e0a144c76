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
    for by_ambiguity, received in zip(chirps, rx, strict=True):
        vectors = by_ambiguity[:, None], received[None, None]
        sides = [
            (vector, serial_matmul(vector, weights), weights)
            for vector, weights in zip(vectors, (chirp_weights, rx_weights), strict=True)
        ]
        explained = squared(sides[0][1][:, 0]) * squared(sides[1][1][:, 0])
        chosen = explained.argmax(axis=1)[:, None]
        for _ in range(2 * count - 1):
            kept = chosen[:, 1 - count :]
            explained = np.multiply(*(_explained_with_each(*side, kept) for side in sides))
            chosen = np.column_stack([kept, explained.argmax(axis=1)])
        found.append(chosen[explained.max(axis=1).argmax()])
    return np.array(found)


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
    """Return (cells, beams): the energy that each beam and the `chosen` ones explain together."""
    basis = orthonormal(weights.T[chosen].swapaxes(1, 2))
    overlap, known = serial_matmul(adjoint(basis), weights), snapshots @ basis
    gained = squared(beams - serial_matmul(known, overlap)).sum(axis=1)
    gained /= np.maximum(1 - squared(overlap).sum(axis=1), MIN_NEW_SHARE)
    return np.asarray(gained + squared(known).sum(axis=(1, 2))[:, None])
