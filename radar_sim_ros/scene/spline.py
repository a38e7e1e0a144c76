"""A smooth curve through points of the ground plane, given as complex numbers x + iy.

The pieces are cubic Hermite curves. Their tangents follow Akima's method (J. ACM 17, 1970) with
curvatures in place of slopes, so a straight stays straight up to a bend, a circle stays a circle,
and the result does not depend on the axes.
"""

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats

STRAIGHT_RATIO = 1.4
"""A piece more than this many times as long as its neighbour is treated as a straight."""
HAIRPIN_FRACTION = 0.1
HAIRPIN_LENGTH = 1.0
"""Tangent length at a hairpin: the lesser of this fraction of a chord and this many metres."""


def turns(points: Complexes) -> Floats:
    """Return the (points - 2,) angles from each chord to the next, in radians, positive left."""
    chords = np.diff(points)
    return np.angle(chords[1:] / chords[:-1])


def spline(points: Complexes) -> Complexes:
    """Return the pieces' (4, points - 1) coefficients, in rising powers of t from 0 to 1.

    Neighbouring points must differ.
    """
    chords, turn = np.diff(points), turns(points)
    lengths = np.abs(chords)
    before, after = lengths[:-1], lengths[1:]
    bend = turn / (before + after)
    first, last = _end_bend(bend, lengths), _end_bend(bend[::-1], lengths[::-1])

    # Split each turn between the two adjacent pieces. The more curved side gets more of it.
    beyond = np.abs([first, *bend, last]) + 1e-12
    share = before * beyond[:-2] / (before * beyond[:-2] + after * beyond[2:])
    # Limit the split: a long piece would bulge, and one that started backwards would loop.
    low, high = 1 - (STRAIGHT_RATIO * before / after) ** 4, (STRAIGHT_RATIO * after / before) ** 4
    share = np.clip(share, low, high)
    max_share = np.pi / 2 / np.maximum(np.abs(turn), np.pi / 2)
    share = np.clip(share, 1 - max_share, max_share)
    leaving, arriving = np.append(0.0, (1 - share) * turn), np.append(share * turn, 0.0)
    leaving[0] = _minmod(arriving[0], first * lengths[0])
    arriving[-1] = _minmod(leaving[-1], last * lengths[-1])

    # 1 / cos^2 is the tangent's length on a circle. A turn of over 60 degrees is taken tightly.
    lesser = [leaving[0], *(np.minimum(share, 1 - share) * turn), arriving[-1]]
    tangent_scale = 1 / np.cos(np.array(lesser) / 2) ** 2
    tightest = np.minimum(HAIRPIN_FRACTION, HAIRPIN_LENGTH / np.maximum(before, after))
    tangent_scale[1:-1] *= np.clip(0.5 + np.cos(turn), tightest, 1)
    start = chords * tangent_scale[:-1] * np.exp(-1j * leaving)
    end = chords * tangent_scale[1:] * np.exp(1j * arriving)
    return np.array([points[:-1], start, 3 * chords - 2 * start - end, start + end - 2 * chords])


def _end_bend(bend: Floats, lengths: Floats) -> float:
    """Return an end piece's curvature: that of the next two points if they agree, or zero."""
    return _minmod(*bend[:2]) if len(bend) > 1 and lengths[0] < STRAIGHT_RATIO * lengths[1] else 0.0


def _minmod(a: float, b: float) -> float:
    """Return the value nearer to zero if both have the same sign, and otherwise zero."""
    return min(a, b, key=abs) if a * b > 0 else 0.0
