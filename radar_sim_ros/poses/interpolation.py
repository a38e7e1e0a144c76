"""Cubic Hermite interpolation of sampled poses, for many trajectories at once."""

import numpy as np
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.arrays import Bools, Floats, Ints

LOOK_BACK = 4
"""How many earlier samples are used to estimate a missing twist."""
TWIST_TOLERANCE = 0.02
"""m/s by which the velocity between two poses may differ from their twists, at a steady twist."""
KINK_THRESHOLD = 0.005
"""m/s or rad/s. A slope's cubic term above this plus half its square term indicates a kink."""

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(3)


class HermiteSplines:
    """Cubic Hermite pieces in position, and in the rotation vector from each piece's start.

    A missing twist is the slope of the cubic through its sample and the three before, which is of
    third order. Only the first two samples borrow from later ones, so a pose needs no waiting for
    and does not depend on how much has arrived since. Just after a kink, such as a sudden stop,
    that cubic would swing into a velocity that never was, so pieces are straight there.

    Curves are laid end to end. Piece `i` leads from sample `i` to the next.
    """

    def __init__(self, seconds: Floats, samples: Floats, counts: Ints) -> None:
        """`samples` is (n, 13): position, quaternion xyzw, and a twist that is NaN if unknown.

        `counts` holds the number of samples in each curve, which is at least two.
        """
        starts = np.cumsum(counts) - counts
        self._seconds, self._spans = seconds, np.diff(seconds)[:, None]
        self._spans[starts[1:] - 1] = 1.0  # From one curve to the next, and never used.
        self._positions = samples[:, :3]
        self._quaternions = samples[:, 3:7] / np.linalg.norm(samples[:, 3:7], axis=1)[:, None]
        twists, given = samples[:, 7:], ~np.isnan(samples[:, 7])
        back = self._quaternions[:-1] * (-1, -1, -1, 1)
        turns = Rotation.from_quat(_quaternion_product(self._quaternions[1:], back)).as_rotvec()
        turns += _full_revolutions(turns, self._spans * (twists[1:, 3:] + twists[:-1, 3:]) / 2)
        self._steps = np.hstack([np.diff(self._positions, axis=0), turns])
        straight = np.zeros(self._steps.shape, bool)
        if not given.all():
            slopes, kinked = _slopes(self._spans, self._steps, starts, counts)
            twists = np.where(given[:, None], twists, slopes)
            straight = (kinked & ~given[:, None])[1:]
        self._start_rates = np.where(straight, self._steps / self._spans, twists[:-1])
        self._end_rates = twists[1:].copy()
        # The inverse of the Jacobian in `_at`, so that the piece ends on the sample's own twist.
        self._end_rates[:, 3:] = _series(turns, twists[1:, 3:], -1 / 2, 1 / 12)
        # Use the twists where noise in poses or stamps would show as speed.
        mean = (twists[1:, :3] + twists[:-1, :3]) / 2
        excess = np.linalg.norm(self._steps[:, :3] / self._spans - mean, axis=1)
        change = np.linalg.norm(np.diff(twists[:, :3], axis=0), axis=1)
        has_twist = (given[1:] | given[:-1]) & ~straight[:, 0]
        self._noisy: Bools = has_twist & (excess > TWIST_TOLERANCE + change / 4)

    def at(self, piece: Ints, seconds: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Return positions, rotation matrices, velocities and angular velocities."""
        step, rate = (values.T for values in self._at(piece, seconds - self._seconds[piece]))
        turns = Rotation.from_rotvec(step[:, 3:]).as_quat()
        turned = _quaternion_product(turns, self._quaternions[piece])
        rotations = Rotation.from_quat(turned).as_matrix()
        # w = J(phi) phi', with the left Jacobian of the rotation group to second order.
        spin = _series(step[:, 3:], rate[:, 3:], 1 / 2, 1 / 6)
        return self._positions[piece] + step[:, :3], rotations, rate[:, :3], spin

    def travel(self, piece: Ints, seconds: Floats) -> Floats:
        """Integrate the velocity in the body's own axes. Each curve has an arbitrary origin."""
        pieces = np.concatenate([np.arange(len(self._spans)), piece])
        halves = np.concatenate([self._spans[:, 0], seconds - self._seconds[piece]]) / 2
        step, rate = self._at(pieces[None], halves * (_NODES[:, None] + 1))
        # Undo the turn since the piece's start by Rodrigues' formula, and then the start's own.
        turn, velocity = step[3:], rate[:3]
        half = np.maximum(np.sqrt(np.einsum("inp,inp->np", turn, turn)) / 2, 1e-30)
        sinc, once = np.sin(half) / half, _cross(turn, velocity)
        unturned = velocity - sinc * np.cos(half) * once + sinc**2 / 2 * _cross(turn, once)
        moved, start = halves * (_WEIGHTS @ unturned), self._quaternions.T[:, pieces]
        twice = 2 * _cross(moved, start[:3])
        moved += start[3] * twice + _cross(twice, start[:3])
        whole, part = np.split(moved.T, [-len(piece)])
        whole[np.diff(self._seconds) <= 0] = 0
        return (np.cumsum(whole, axis=0) - whole)[piece] + part

    def _at(self, piece: Ints, elapsed: Floats) -> tuple[Floats, Floats]:
        """Return the step from each piece's start and its rate, with their six parts first."""
        span = self._spans[piece, 0]
        start, end, steps = (
            np.take(values.T, piece, axis=1)
            for values in (self._start_rates, self._end_rates, self._steps)
        )
        u, mean = elapsed / span, steps / span
        square, cube = 3 * mean - 2 * start - end, start + end - 2 * mean
        step = elapsed * (start + u * (square + u * cube))
        noisy = self._noisy[piece]
        square[:3] = np.where(noisy, (end[:3] - start[:3]) / 2, square[:3])
        cube[:3] *= ~noisy
        return step, start + u * (2 * square + 3 * u * cube)


def _slopes(spans: Floats, steps: Floats, starts: Ints, counts: Ints) -> tuple[Floats, Bools]:
    """Return each sample's rate, by Newton's divided differences, and whether it follows a kink."""
    first = steps / spans
    two = spans[1:] + spans[:-1]
    second = np.diff(first, axis=0) / two
    third = np.diff(second, axis=0) / (two[1:] + spans[:-2])
    rates, square, cube = np.zeros((3, len(steps) + 1, 6))
    place = np.arange(len(rates)) - np.repeat(starts, counts)
    rates[1:], square[2:], cube[3:] = first, second * spans[1:], third * spans[2:] * two[1:]
    cube[place < 3] = 0
    sizes = np.linalg.norm(np.reshape([square, cube], (2, -1, 2, 3)), axis=3)
    kinked = np.repeat(sizes[1] > KINK_THRESHOLD + sizes[0] / 2, 3, axis=1)
    kinked[1:] |= kinked[:-1] & (place[1:, None] > 0)
    rates += np.where(kinked, 0, square + cube)
    bend = np.zeros((len(starts), 6))
    bend[counts > 2] = second[starts[counts > 2]] * spans[starts[counts > 2]]
    rates[starts], rates[starts + 1] = first[starts] - bend, first[starts] + bend
    return rates, kinked


def _full_revolutions(turns: Floats, expected: Floats) -> Floats:
    """Return the full revolutions between samples, which show only in their twists."""
    expected = np.nan_to_num(expected)
    angle = np.linalg.norm(expected, axis=1, keepdims=True)
    axis = expected / np.maximum(angle, 1e-12)
    missing = angle - np.sum(turns * axis, axis=1, keepdims=True)
    return 2 * np.pi * np.rint(missing / (2 * np.pi)) * axis


def _series(turn: Floats, rate: Floats, first: float, second: float) -> Floats:
    """(I + first W + second W^2) rate, where W is the cross product with `turn`."""
    once = _cross(turn.T, rate.T)
    return rate + (first * once + second * _cross(turn.T, once)).T


def _cross(left: Floats, right: Floats) -> Floats:
    """The cross product along the first axis. NumPy's own is slower."""
    (a, b, c), (x, y, z) = left, right
    return np.array([b * z - c * y, c * x - a * z, a * y - b * x])


def _quaternion_product(left: Floats, right: Floats) -> Floats:
    """Multiply quaternions (n, 4). SciPy's product takes several microseconds for each pair."""
    (a, b, c, d), (x, y, z, w) = left.T, right.T
    return np.column_stack(
        [
            d * x + a * w + b * z - c * y,
            d * y + b * w + c * x - a * z,
            d * z + c * w + a * y - b * x,
            d * w - a * x - b * y - c * z,
        ]
    )
