"""The radar's own velocity, found from one cloud, and each point's speed over the ground."""

from collections.abc import Sequence

import numpy as np

from radar_sim_ros.base.arrays import Floats, Records
from radar_sim_ros.processing.cloud import aliased

MOVING = 0.5
"""A point moves if its range rate is this many m/s from that of a still point in its direction."""
MAX_SPEED = 45.0
MAX_FOLDS = 4
PAIRS, VOTERS = 48, 128
LEAST_POINTS = 8
LEAST_SPREAD = 0.1
"""The sine of the least angle between two points that fix a velocity."""
ALIASING_FRAMES = 60
ALIASING_GAIN = 0.25
"""Range rates are aliased if folding them leaves this share fewer moving points."""


def ground_speeds(points: Records, limit: float | None) -> Floats:
    """Return each point's range rate, less that of a still point; NaN if there are too few.

    A still point in the direction u has the range rate -u . v, folded into +-`limit` if given.
    Pairs of points propose the radar's level velocity v, and the one that most points agree with is
    refined by least squares.
    """
    rate, known = points["velocity"], np.flatnonzero(np.isfinite(points["velocity"]))
    if len(known) < LEAST_POINTS:
        return np.full(len(points), np.nan)
    towards = -np.column_stack([np.cos(points["azimuth"]), np.sin(points["azimuth"])])
    towards *= np.cos(points["elevation"])[:, None]

    def residuals(velocities: Floats, which: np.ndarray | slice) -> Floats:
        differences = rate[which] - velocities @ towards[which].T
        return differences if limit is None else aliased(differences, limit)

    rng, width = np.random.default_rng(0), min(MOVING, (limit or np.inf) / 4)
    voters = rng.permutation(known)[:VOTERS]
    proposals = velocity_proposals(towards, rate, rng.choice(known, (PAIRS, 2)), limit)
    votes = np.maximum(1 - (residuals(proposals, voters) / width) ** 2, 0).sum(axis=1)
    # Of equal proposals, the slowest wins.
    velocity = proposals[np.argmax(votes - 1e-3 * np.hypot(*proposals.T))]
    for _ in range(2):
        left = residuals(velocity, known)
        still = abs(left) < width
        velocity = velocity + np.linalg.lstsq(towards[known[still]], left[still], rcond=0.02)[0]
    return residuals(velocity, slice(None))


def velocity_proposals(
    towards: Floats, rate: Floats, pairs: np.ndarray, limit: float | None
) -> Floats:
    """(proposals, 2) the velocities that pairs of still points imply, for each way to unfold."""
    pairs = pairs[abs(np.linalg.det(towards[pairs])) > LEAST_SPREAD]
    folds = min(int(MAX_SPEED / (2 * limit) + 0.5), MAX_FOLDS) if limit else 0
    unfolded = [(k, k + step) for k in range(-folds, folds + 1) for step in (-1, 0, 1)]
    rates = rate[pairs][..., None] + 2 * (limit or 0) * np.array(unfolded if limit else [(0, 0)]).T
    found = np.linalg.solve(towards[pairs], rates).swapaxes(1, 2).reshape(-1, 2)
    return np.concatenate([np.zeros((1, 2)), found[np.hypot(*found.T) < MAX_SPEED]])


def aliasing_limit(frames: Sequence[Records]) -> float | None:
    """Return the range rate at which these clouds fold, or None if they show no folding."""
    rates = np.concatenate([points["velocity"] for points in frames])
    rates = np.unique(rates[np.isfinite(rates)])
    if len(rates) < LEAST_POINTS:
        return None
    limit = float(np.ptp(rates) + np.median(np.diff(rates))) / 2
    # Folded range rates fill an interval about zero.
    if abs(rates[0] + rates[-1]) > 0.2 * limit:
        return None
    some = frames[:: len(frames) // ALIASING_FRAMES + 1]
    width = min(MOVING, limit / 4)
    plain, folded = (
        sum(np.mean(abs(ground_speeds(p, own)) > width) for p in some if len(p))
        for own in (None, limit)
    )
    return limit if folded < (1 - ALIASING_GAIN) * plain else None
