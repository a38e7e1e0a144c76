"""A smooth curve through points of the ground plane, which are written x + iy.

The pieces are cubic Hermite ones. Their directions follow Akima's idea (J. ACM 17, 1970) with
curvatures in place of slopes, so a straight stays straight up to a bend, a circle stays a circle,
and nothing depends on the axes.
"""

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats

UNEVEN = 1.4
"""A piece over this many times as long as its neighbour is meant as a straight."""
HAIRPIN_PACE = 0.1
HAIRPIN_LENGTH = 1.0
"""Where the curve doubles back, its tangents are this share of a chord, or this many metres."""


def turns(points: Complexes) -> Floats:
    """(points - 2,) radians to the left, from each chord to the next."""
    chords = np.diff(points)
    return np.angle(chords[1:] / chords[:-1])


def spline(points: Complexes) -> Complexes:
    """(4, points - 1) each piece's coefficients, by rising power of a parameter from 0 to 1.

    Neighbouring points must differ.
    """
    chords, turn = np.diff(points), turns(points)
    lengths = np.abs(chords)
    before, after = lengths[:-1], lengths[1:]
    bend = turn / (before + after)
    first, last = _end_bend(bend, lengths), _end_bend(bend[::-1], lengths[::-1])

    # Each turn is shared between the pieces on its two sides: most goes where the curve bends more.
    beyond = np.abs([first, *bend, last]) + 1e-12
    share = before * beyond[:-2] / (before * beyond[:-2] + after * beyond[2:])
    # A long piece would bulge far, and one that set out backwards would loop.
    share = np.clip(share, 1 - (UNEVEN * before / after) ** 4, (UNEVEN * after / before) ** 4)
    most = np.pi / 2 / np.maximum(np.abs(turn), np.pi / 2)
    share = np.clip(share, 1 - most, most)
    leaving, arriving = np.append(0.0, (1 - share) * turn), np.append(share * turn, 0.0)
    leaving[0] = _agreed(arriving[0], first * lengths[0])
    arriving[-1] = _agreed(leaving[-1], last * lengths[-1])

    # 1 / cos^2 is the tangent's length on a circle. A turn of over 60 degrees is taken tightly.
    lesser = [leaving[0], *(np.minimum(share, 1 - share) * turn), arriving[-1]]
    pace = 1 / np.cos(np.array(lesser) / 2) ** 2
    tightest = np.minimum(HAIRPIN_PACE, HAIRPIN_LENGTH / np.maximum(before, after))
    pace[1:-1] *= np.clip(0.5 + np.cos(turn), tightest, 1)
    start = chords * pace[:-1] * np.exp(-1j * leaving)
    end = chords * pace[1:] * np.exp(1j * arriving)
    return np.array([points[:-1], start, 3 * chords - 2 * start - end, start + end - 2 * chords])


def _end_bend(bend: Floats, lengths: Floats) -> float:
    """The first piece goes on round a bend that the next two points show; else it is straight."""
    return _agreed(*bend[:2]) if len(bend) > 1 and lengths[0] < UNEVEN * lengths[1] else 0.0


def _agreed(a: float, b: float) -> float:
    """The smaller of the two if they have one sign, and else zero."""
    return min(a, b, key=abs) if a * b > 0 else 0.0
