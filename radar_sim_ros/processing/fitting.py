"""Least-squares fits of a few plane waves to each of many snapshots."""

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats, Ints
from radar_sim_ros.processing.beamformer import Beamformer

DIAGONAL_LOADING = 1e-5
"""Keeps the systems solvable when two waves start from the same direction."""
DERIVATIVE_STEP = 0.01
"""The finite-difference step for a signature's derivative, in beam spacings."""


def fit_amplitudes(signatures: Complexes, snapshots: Complexes) -> tuple[Floats, Complexes, Floats]:
    """Fit `signatures` (cells, waves, channels) to `snapshots` (cells, channels).

    Return the waves' powers (cells, waves), the residuals, and the largest inner product of two of
    a cell's signatures.
    """
    waves = signatures.shape[1]
    gram = _gram(np.concatenate([signatures, snapshots[:, None]], axis=1), waves)
    overlap = np.zeros(len(snapshots))
    for wave in range(1, waves):
        overlap = np.maximum(overlap, abs(gram[wave, :wave]).max(axis=0))
    amplitude = _gauss_jordan(gram[:waves], waves)[:, 0].T.astype(np.complex64)
    return abs(amplitude) ** 2, snapshots - (amplitude[:, None] @ signatures)[:, 0], overlap


def refine_directions(
    beams: Beamformer, snapshots: Complexes, cosines: Floats, ambiguity: Ints
) -> Floats:
    """Return `cosines` (cells, waves, 2) after a Gauss-Newton step of at most a beam's spacing.

    The amplitudes are projected out.
    """
    (cells, waves), steps = ambiguity.shape, np.diag(beams.steps)[beams.steps > 0]
    offsets = DERIVATIVE_STEP * np.concatenate([np.zeros((1, 2)), steps])
    signatures = beams.signatures(cosines[:, None] + offsets[:, None], ambiguity[:, None])
    signatures[:, 1:] -= signatures[:, :1]
    vectors = signatures.reshape(cells, -1, snapshots.shape[1])
    gram = _gram(np.concatenate([vectors, snapshots[:, None]], axis=1), waves)
    solved = _gauss_jordan(gram, waves)
    amplitude, residual = solved[:waves], solved[waves:]
    # Diagonal loading adds the amplitudes to the residual, so subtract them again.
    overcount = np.sum(amplitude[:, :, None].conj() * amplitude[:, None], axis=0)
    residual -= DIAGONAL_LOADING * beams.signature_energy * overcount
    # Each slope is scaled by its wave's amplitude, and all by the snapshot's size.
    scale = np.concatenate(
        [*[amplitude[:, -1] / DERIVATIVE_STEP] * len(steps), np.ones((1, cells))]
    )
    scale /= np.sqrt(gram[-1, -1].real)
    normal = (residual[:-1] * scale * scale[:-1, None].conj()).real
    normal[:, :-1] += DIAGONAL_LOADING * np.eye(len(normal))[..., None]
    move = _gauss_jordan(normal, len(normal)).clip(-1, 1).reshape(len(steps), waves, cells)
    return np.asarray((cosines + move.T @ steps).clip(-beams.limits, beams.limits))


def _gram(vectors: Complexes, waves: int) -> Complexes:
    """(vectors, vectors, cells) complex128, with the diagonal of the first `waves` loaded."""
    products = vectors.conj() @ vectors.swapaxes(1, 2)
    gram = np.array(products.transpose(1, 2, 0), complex, order="C")
    for wave in range(waves):
        gram[wave, wave] *= 1 + DIAGONAL_LOADING
    return gram


def _gauss_jordan(system: Complexes | Floats, unknowns: int) -> Complexes | Floats:
    """Eliminate the first `unknowns` columns of (rows, columns, cells), and return the others.

    The unknowns' rows then hold the solutions, and the others their Schur complement. On matrices
    this small, that takes a third of the time of LAPACK's call for each cell.
    """
    for unknown in range(unknowns):
        row = system[unknown, 1:] * (1 / system[unknown, 0].real)
        system = system[:, 1:] - system[:, :1] * row
        system[unknown] = row
    return system
