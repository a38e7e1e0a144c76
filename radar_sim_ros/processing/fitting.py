"""Least squares of a few plane waves on each of many snapshots."""

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats, Ints
from radar_sim_ros.processing.beamformer import Beamformer

LOADING = 1e-5
"""Added to the diagonals, as two waves may start from one place."""
NUDGE = 0.01
"""Of a beam's spacing: the step over which a signature's slope is taken."""


def fit_amplitudes(signatures: Complexes, snapshots: Complexes) -> tuple[Floats, Complexes, Floats]:
    """For `signatures` (cells, waves, channels) and `snapshots` (cells, channels).

    Gives the waves' powers (cells, waves), what is left of the snapshots, and the largest product
    of two of a cell's signatures.
    """
    waves = signatures.shape[1]
    gram = _gram(np.concatenate([signatures, snapshots[:, None]], axis=1), waves)
    overlap = np.zeros(len(snapshots))
    for wave in range(1, waves):
        overlap = np.maximum(overlap, abs(gram[wave, :wave]).max(axis=0))
    amplitude = _eliminated(gram[:waves], waves)[:, 0].T.astype(np.complex64)
    return abs(amplitude) ** 2, snapshots - (amplitude[:, None] @ signatures)[:, 0], overlap


def refined(beams: Beamformer, snapshots: Complexes, cosines: Floats, wraps: Ints) -> Floats:
    """`cosines` (cells, waves, 2) after a Gauss-Newton step of at most a beam's spacing.

    The amplitudes are projected out.
    """
    (cells, waves), steps = wraps.shape, np.diag(beams.steps)[beams.steps > 0]
    nudges = NUDGE * np.concatenate([np.zeros((1, 2)), steps])
    signatures = beams.signatures(cosines[:, None] + nudges[:, None], wraps[:, None])
    signatures[:, 1:] -= signatures[:, :1]
    vectors = signatures.reshape(cells, -1, snapshots.shape[1])
    gram = _gram(np.concatenate([vectors, snapshots[:, None]], axis=1), waves)
    solved = _eliminated(gram, waves)
    amplitude, rest = solved[:waves], solved[waves:]
    # The loading counts the amplitudes as misfit, which is taken out again.
    overcount = np.sum(amplitude[:, :, None].conj() * amplitude[:, None], axis=0)
    rest -= LOADING * beams.signature_energy * overcount
    # Each slope is scaled by its wave's amplitude, and all by the snapshot's size.
    scale = np.concatenate([*[amplitude[:, -1] / NUDGE] * len(steps), np.ones((1, cells))])
    scale /= np.sqrt(gram[-1, -1].real)
    normal = (rest[:-1] * scale * scale[:-1, None].conj()).real
    normal[:, :-1] += LOADING * np.eye(len(normal))[..., None]
    move = _eliminated(normal, len(normal)).clip(-1, 1).reshape(len(steps), waves, cells)
    return np.asarray((cosines + move.T @ steps).clip(-beams.limits, beams.limits))


def _gram(vectors: Complexes, waves: int) -> Complexes:
    """(vectors, vectors, cells) complex128, with the diagonal of the first `waves` loaded."""
    products = vectors.conj() @ vectors.swapaxes(1, 2)
    gram = np.array(products.transpose(1, 2, 0), complex, order="C")
    for wave in range(waves):
        gram[wave, wave] *= 1 + LOADING
    return gram


def _eliminated(system: Complexes | Floats, unknowns: int) -> Complexes | Floats:
    """Gauss-Jordan on (rows, columns, cells), which gives the columns after the unknowns' own.

    The unknowns' rows then hold the solutions, and the others their Schur complement. On matrices
    this small, that takes a third of the time of LAPACK's call for each cell.
    """
    for unknown in range(unknowns):
        row = system[unknown, 1:] * (1 / system[unknown, 0].real)
        system = system[:, 1:] - system[:, :1] * row
        system[unknown] = row
    return system
