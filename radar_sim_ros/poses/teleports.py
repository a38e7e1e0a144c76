"""How to tell a teleport between two poses from motion."""

import math

from radar_sim_ros.inputs.updates import Sample

SKEW = 10**9
"""Nanoseconds of simulation time by which poses may arrive ahead of the clock, or behind it."""
RESTART = SKEW // 2
"""Stamps that step back by more than this, in one stream, are a new run's."""
FASTEST = 1000.0
"""m/s. Poses that imply more, with no twist to bear it out, have jumped."""
NOISE = 0.5
"""m/s by which one step's mean velocity may differ from what is expected, at no acceleration."""
HARDEST = 30.0
"""m/s^2."""

Pace = tuple[float, ...]
"""The mean velocity over a step, then the mean angular velocity as that of a point 1 m out."""


def pace(before: Sample, after: Sample) -> Pace:
    rate = 1e9 / (after.time - before.time)
    (x, y, z, a, b, c, d), (u, v, w, e, f, g, h) = before.pose, after.pose
    # The turn is the quaternion of `after` times the conjugate of that of `before`.
    i, j = d * e - h * a - f * c + g * b, d * f - h * b - g * a + e * c
    k, real = d * g - h * c - e * b + f * a, a * e + b * f + c * g + d * h
    sine = math.hypot(i, j, k)
    turn = sine and math.copysign(2 * rate * math.atan2(sine, abs(real)) / sine, real)
    return (u - x) * rate, (v - y) * rate, (w - z) * rate, i * turn, j * turn, k * turn


def surprising(step: Pace, usual: Pace, nanoseconds: float) -> bool:
    """Whether no vehicle or walker could go from the `usual` pace to `step` in that time."""
    change = math.dist(step, usual)
    return change > NOISE and change > NOISE + HARDEST * nanoseconds / 1e9 + math.hypot(*usual) / 4


def lasts(step: Pace, usual: Pace, following: Pace) -> bool:
    """Whether a surprising `step` began a new motion, as a start or a crash does."""
    kept = sum((s - u) * (f - u) for s, u, f in zip(step, usual, following, strict=True))
    return kept > math.dist(step, usual) ** 2 / 4


def opens_with_jump(first: Pace, second: Pace, nanoseconds: int) -> bool:
    """Whether a track's first step, which has none before it to be judged by, was no motion."""
    size, next_size = math.hypot(*first), math.hypot(*second)
    undone = sum(a * b for a, b in zip(first, second, strict=True)) < -size * next_size / 2
    return surprising(first, second, nanoseconds) and size > next_size * (0.5 if undone else 2)


def belies(step: Pace, before: tuple[float, ...], after: tuple[float, ...], span: int) -> bool:
    """Whether `step` is not what the twists at its ends would have made."""
    x, y, z = (before[0] + after[0]) / 2, (before[1] + after[1]) / 2, (before[2] + after[2]) / 2
    turn, spin = math.hypot(*step[3:]), max(math.hypot(*before[3:]), math.hypot(*after[3:]))
    # Poses show less turning than there is, if there is more than half a turn between them.
    seen, expected = (*step[:3], turn), (x, y, z, min(turn, spin))
    leeway = math.dist(before[:3], after[:3]) / 2 / HARDEST
    return surprising(seen, expected, span + leeway * 1e9)
