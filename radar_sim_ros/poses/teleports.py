"""Tests that distinguish a teleport between two poses from real motion."""

import math

import numpy as np

from radar_sim_ros.base.arrays import Bools, Floats
from radar_sim_ros.inputs.tables import TWIST
from radar_sim_ros.inputs.updates import Sample
from radar_sim_ros.poses.interpolation import norms, turns_between

MAX_SPEED = 1000.0
"""m/s. A faster step between poses without twists is a teleport."""
SPEED_NOISE = 0.5
"""m/s by which one step's mean velocity may differ from what is expected, at no acceleration."""
MAX_ACCELERATION = 30.0
"""m/s^2. No vehicle or pedestrian accelerates harder."""

MeanTwist = tuple[float, ...]
"""The mean velocity over a step in m/s, then the mean angular velocity in rad/s times 1 m."""


def mean_twist(before: Sample, after: Sample) -> MeanTwist:
    rate = 1e9 / (after.time - before.time)
    (x, y, z, a, b, c, d), (u, v, w, e, f, g, h) = before.pose, after.pose
    # The turn is the quaternion of `after` times the conjugate of that of `before`.
    i, j = d * e - h * a - f * c + g * b, d * f - h * b - g * a + e * c
    k, real = d * g - h * c - e * b + f * a, a * e + b * f + c * g + d * h
    sine = math.hypot(i, j, k)
    turn = sine and math.copysign(2 * rate * math.atan2(sine, abs(real)) / sine, real)
    return (u - x) * rate, (v - y) * rate, (w - z) * rate, i * turn, j * turn, k * turn


def exceeds_acceleration_limit(step: MeanTwist, usual: MeanTwist, nanoseconds: float) -> bool:
    """Whether the change from the `usual` twist to `step` is too large for the time it took."""
    change = math.dist(step, usual)
    return (
        change > SPEED_NOISE
        and change > SPEED_NOISE + MAX_ACCELERATION * nanoseconds / 1e9 + math.hypot(*usual) / 4
    )


def persists(step: MeanTwist, usual: MeanTwist, following: MeanTwist) -> bool:
    """Whether the `following` step continues an abrupt `step`, as after a start or a crash."""
    kept = sum((s - u) * (f - u) for s, u, f in zip(step, usual, following, strict=True))
    return kept > math.dist(step, usual) ** 2 / 4


def starts_with_jump(first: MeanTwist, second: MeanTwist, nanoseconds: int) -> bool:
    """Whether the first step is a teleport, judged by the second as it has none before it."""
    size, next_size = math.hypot(*first), math.hypot(*second)
    undone = sum(a * b for a, b in zip(first, second, strict=True)) < -size * next_size / 2
    return exceeds_acceleration_limit(first, second, nanoseconds) and size > next_size * (
        0.5 if undone else 2
    )


def contradicts_twist(
    step: MeanTwist, before: tuple[float, ...], after: tuple[float, ...], span: int
) -> bool:
    """Whether `step` disagrees with the twists that were published at its two ends."""
    x, y, z = (before[0] + after[0]) / 2, (before[1] + after[1]) / 2, (before[2] + after[2]) / 2
    turn, spin = math.hypot(*step[3:]), max(math.hypot(*before[3:]), math.hypot(*after[3:]))
    # Two poses understate a rotation of more than half a turn.
    seen, expected = (*step[:3], turn), (x, y, z, min(turn, spin))
    leeway = math.dist(before[:3], after[:3]) / 2 / MAX_ACCELERATION
    return exceeds_acceleration_limit(seen, expected, span + leeway * 1e9)


def mean_twists(before: Floats, after: Floats, nanoseconds: int) -> Floats:
    """Return (6, bodies): `mean_twist` for the `numbers` of two `SampleTable`s."""
    steps = np.vstack([after[:3] - before[:3], turns_between(before[3:7], after[3:7])])
    return steps * (1e9 / nanoseconds)


def are_steady(steps: Floats, usual: Floats, before: Floats, after: Floats, span: int) -> Bools:
    """Whether each body's step passes the tests above, by itself. One that fails may be real."""
    allowed = SPEED_NOISE + MAX_ACCELERATION * span / 1e9
    steady = norms(steps - usual) <= allowed + norms(usual) / 4
    steady &= norms(steps[:3]) <= MAX_SPEED
    both = ~np.isnan(before[TWIST.start] + after[TWIST.start])
    if not both.any():
        return steady
    before, after, turn = before[TWIST], after[TWIST], norms(steps[3:])
    spin = np.minimum(turn, np.maximum(norms(before[3:]), norms(after[3:])))
    velocity = (before[:3] + after[:3]) / 2
    change = np.hypot(norms(steps[:3] - velocity), turn - spin)
    return np.where(both, change <= allowed + np.hypot(norms(velocity), spin) / 4, steady)
