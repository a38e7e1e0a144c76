"""Cubic Hermite interpolation of sampled poses, for many trajectories at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.arrays import Bools, Floats, Ints, cross
from radar_sim_ros.scene.states import AXES, POSITION, TRAVEL, VELOCITY, rows_of, state_of

LOOK_BACK = 4
"""How many earlier samples are used to estimate a missing twist."""
TWIST_TOLERANCE = 0.02
"""m/s by which the velocity between two poses may differ from their twists, at a steady twist."""
KINK_THRESHOLD = 0.005
"""m/s or rad/s. A slope's cubic term above this plus half its square term indicates a kink."""

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(3)


class Windows(NamedTuple):
    """For each of some bodies, the samples of a continuous motion, and the times within them."""

    stamps: Ints
    """(n,) of all bodies, end to end."""
    samples: Floats
    """(13, n), as `HermiteSplines` takes them."""
    counts: Ints
    times: Ints
    """(bodies, 1 + states): of the last odometer reading and of each state, clamped to `stamps`."""
    pieces: Ints
    """For each of `times`, which of its body's pieces holds it."""
    readings: Floats
    """(bodies, 3): the odometers at the first of `times`."""
    paused: Bools
    """Whether a body rests outside its samples. Otherwise its motion is extrapolated."""


def interpolate(windows: Windows, times: Sequence[int]) -> tuple[Floats, Floats]:
    """Return the rows (bodies, times, 7, 3), and the odometers at the last of `windows.times`."""
    counts, known = windows.counts, windows.times[:, 1:]
    curves = HermiteSplines((windows.stamps - times[0]) / 1e9, windows.samples, counts)
    pieces = windows.pieces + (np.cumsum(counts) - counts)[:, None]
    seconds = (windows.times - times[0]) / 1e9
    travels = curves.travel(pieces, seconds)
    travels = windows.readings[:, None] + travels[:, 1:] - travels[:, :1]
    position, rotation, *twist = curves.at(pieces[:, 1:].ravel(), seconds[:, 1:].ravel())
    rows = np.empty((*known.shape, 7, 3))
    flat = rows.reshape(-1, 7, 3)
    flat[:, AXES] = rotation.swapaxes(1, 2)
    flat[:, POSITION:TRAVEL] = np.stack([position, *twist], 1)
    rows[:, :, TRAVEL] = travels
    for body, number in np.argwhere(known != times).tolist():
        row = rows[body, number]
        if windows.paused[body]:
            row[VELOCITY:TRAVEL] = 0
        else:
            later = (times[number] - int(known[body, number])) / 1e9
            row[:] = rows_of([state_of(row).advanced(later)])[0]
    return rows, travels[:, -1]


class HermiteSplines:
    """Cubic Hermite pieces in position, and in the rotation vector from each piece's start.

    A missing twist is the slope of the cubic through its sample and the three before, which is of
    third order. Only the first two samples borrow from later ones, so a pose needs no waiting for
    and does not depend on how much has arrived since. Just after a kink, such as a sudden stop,
    that cubic would swing into a velocity that never was, so pieces are straight there.

    Curves are laid end to end. Piece `i` leads from sample `i` to the next.
    """

    def __init__(self, seconds: Floats, samples: Floats, counts: Ints) -> None:
        """`samples` is (13, n): position, quaternion xyzw, and a twist that is NaN if unknown.

        `counts` holds the number of samples in each curve, which is at least two. All arrays have
        their samples last, as NumPy is slow along short rows.
        """
        starts = np.cumsum(counts) - counts
        self._seconds, self._spans = seconds, (spans := np.diff(seconds))
        spans[starts[1:] - 1] = 1.0  # From one curve to the next, and never used.
        self._positions = samples[:3]
        self._quaternions = quaternions = samples[3:7] / norms(samples[3:7])
        twists, given = samples[7:], ~np.isnan(samples[7])
        turns = turns_between(quaternions[:, :-1], quaternions[:, 1:])
        if given.any():
            turns += _full_revolutions(turns, spans * (twists[3:, 1:] + twists[3:, :-1]) / 2)
        self._means = means = np.vstack([np.diff(self._positions), turns]) / spans
        straight = np.zeros(means.shape, bool)
        if not given.all():
            slopes, kinked = _slopes(spans, means, starts, counts)
            twists = np.where(given, twists, slopes) if given.any() else slopes
            straight = (kinked & ~given)[:, 1:]
        self._start_rates = np.where(straight, means, twists[:, :-1])
        self._end_rates = twists[:, 1:].copy()
        # The inverse of the Jacobian in `at`, so that the piece ends on the sample's own twist.
        self._end_rates[3:] = _series(turns, twists[3:, 1:], -1 / 2, 1 / 12)
        # Use the twists where noise in poses or stamps would show as speed.
        self._noisy: Bools = (given[1:] | given[:-1]) & ~straight[0]
        if given.any():
            excess = norms(means[:3] - (twists[:3, 1:] + twists[:3, :-1]) / 2)
            self._noisy &= excess > TWIST_TOLERANCE + norms(np.diff(twists[:3])) / 4

    def at(self, piece: Ints, seconds: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Return positions, rotation matrices, velocities and angular velocities, by rows."""
        elapsed, spans = seconds - self._seconds[piece], self._spans[piece]
        start, square, cube = self._coefficients(piece)
        u = elapsed / spans
        step = elapsed * (start + u * (square + u * cube))
        self._follow_twists(piece, start, square, cube)
        rate = start + u * (2 * square + 3 * u * cube)
        turns = Rotation.from_rotvec(step[3:].T).as_matrix()
        rotations = turns @ Rotation.from_quat(self._quaternions[:, piece].T).as_matrix()
        # w = J(phi) phi', with the left Jacobian of the rotation group to second order.
        spin = _series(step[3:], rate[3:], 1 / 2, 1 / 6)
        return (self._positions[:, piece] + step[:3]).T, rotations, rate[:3].T, spin.T

    def travel(self, pieces: Ints, seconds: Floats) -> Floats:
        """Integrate the velocity in the body's own axes, up to each curve's row of times.

        Return (curves, times, 3). Each curve has an arbitrary origin.
        """
        first = pieces.min(axis=1)
        counts = pieces.max(axis=1) - first
        offsets = np.cumsum(counts) - counts - first
        whole = np.arange(counts.sum()) - offsets.repeat(counts)
        piece = np.concatenate([whole, pieces.ravel()])
        lengths = np.concatenate([self._spans[whole], (seconds - self._seconds[pieces]).ravel()])
        start, square, cube = self._coefficients(piece)
        self._follow_twists(piece, start, square, cube)
        moved, share = np.zeros((3, len(piece))), lengths / self._spans[piece]
        for node, weight in zip((_NODES + 1) / 2, _WEIGHTS / 2, strict=True):
            u = node * share
            velocity = start[:3] + 2 * u * square[:3] + 3 * u * u * cube[:3]
            turn = node * lengths * (start[3:] + u * (square[3:] + u * cube[3:]))
            # Undo the turn since the piece's start by Rodrigues' formula, and then the start's own.
            half, once = np.maximum(norms(turn) / 2, 1e-30), cross(turn, velocity)
            sinc = np.sin(half) / half
            velocity += sinc**2 / 2 * cross(turn, once) - sinc * np.cos(half) * once
            moved += weight * lengths * velocity
        quaternions = self._quaternions.take(piece, axis=1)
        twice = 2 * cross(moved, quaternions[:3])
        moved += quaternions[3] * twice + cross(twice, quaternions[:3])
        sums = np.zeros((3, len(whole) + 1))
        np.cumsum(moved[:, : len(whole)], axis=1, out=sums[:, 1:])
        travels = sums[:, (pieces + offsets[:, None]).ravel()] + moved[:, len(whole) :]
        return np.asarray(travels.T.reshape(*pieces.shape, 3))

    def _coefficients(self, piece: Ints) -> tuple[Floats, Floats, Floats]:
        """Return a, b and c, for a step of t (a + b u + c u^2) at the share u of each piece."""
        start, end, mean = (
            values.take(piece, axis=1)
            for values in (self._start_rates, self._end_rates, self._means)
        )
        cube = start + end - 2 * mean
        return start, mean - start - cube, cube

    def _follow_twists(self, piece: Ints, start: Floats, square: Floats, cube: Floats) -> None:
        """Change the coefficients of noisy pieces, so that their velocity is linear in time."""
        if (noisy := self._noisy[piece]).any():
            square[:3, noisy] = (self._end_rates[:3, piece[noisy]] - start[:3, noisy]) / 2
            cube[:3, noisy] = 0


def norms(columns: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("in,in->n", columns, columns)))


def turns_between(before: Floats, after: Floats) -> Floats:
    """Return the rotation vectors (3, n) that turn quaternions (4, n) into others.

    SciPy takes ten times as long.
    """
    axis = before[3] * after[:3] - after[3] * before[:3] + cross(before[:3], after[:3])
    sine, cosine = np.maximum(norms(axis), 1e-300), np.einsum("in,in->n", before, after)
    return np.asarray(axis * np.copysign(2 * np.arctan2(sine, abs(cosine)) / sine, cosine))


def _slopes(spans: Floats, first: Floats, starts: Ints, counts: Ints) -> tuple[Floats, Bools]:
    """Return each sample's rate, by Newton's divided differences, and whether it follows a kink."""
    two = spans[1:] + spans[:-1]
    second = np.diff(first) / two
    rates, square, cube = (np.zeros((6, len(spans) + 1)) for _ in range(3))
    place = np.arange(len(spans) + 1) - np.repeat(starts, counts)
    rates[:, 1:], square[:, 2:] = first, second * spans[1:]
    scale = spans[2:] * two[1:] / (two[1:] + spans[:-2]) * (place[3:] >= 3)
    cube[:, 3:] = np.diff(second) * scale
    parts = slice(3), slice(3, 6)
    kinked = np.array([norms(cube[p]) > KINK_THRESHOLD + norms(square[p]) / 2 for p in parts])
    kinked[:, 1:] |= kinked[:, :-1] & (place[1:] > 0)
    kinked = kinked.repeat(3, axis=0)
    np.add(rates, square + cube, out=rates, where=~kinked)
    bend, long = np.zeros((6, len(starts))), counts > 2
    bend[:, long] = second[:, starts[long]] * spans[starts[long]]
    rates[:, starts], rates[:, starts + 1] = first[:, starts] - bend, first[:, starts] + bend
    return rates, kinked


def _full_revolutions(turns: Floats, expected: Floats) -> Floats:
    """Return the full revolutions between samples, which show only in their twists."""
    expected = np.where(np.isnan(expected), 0, expected)
    angle = norms(expected)
    axis = expected / np.maximum(angle, 1e-12)
    missing = angle - np.sum(turns * axis, axis=0)
    return 2 * np.pi * np.rint(missing / (2 * np.pi)) * axis


def _series(turn: Floats, rate: Floats, first: float, second: float) -> Floats:
    """(I + first W + second W^2) rate, where W is the cross product with `turn`."""
    once = cross(turn, rate)
    return rate + first * once + second * cross(turn, once)
