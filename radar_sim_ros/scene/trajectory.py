"""Smooth motion through timed points.

The path and its timing are separate curves. The path is a spline, so it has a direction even
where the body stops. The distance along it, the height and a given yaw are monotone cubics in time
(Fritsch and Butland, SIAM J. Sci. Stat. Comput. 5, 1984), which never overshoot.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.interpolate import CubicHermiteSpline, PchipInterpolator

from radar_sim_ros.base.arrays import Complexes, Floats, Ints
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.spline import spline, turns

JITTER = 0.05
"""Metres. Smaller steps do not set the heading, or noise would spin a stationary body."""
REVERSAL = np.radians(120)
"""With a given yaw, a path that turns by more than this at one point stops and goes back."""

_GAUSS = list(zip(*(part.tolist() for part in np.polynomial.legendre.leggauss(8)), strict=True))


class Trajectory:
    """The motion of a level body, which rests at its end points outside its time span.

    Velocity, angular velocity and travel are derived from the same curve as the position.
    """

    def __init__(self, times: Floats, points: Floats, yaw: Floats | None = None) -> None:
        """`times` increase; `points` is (times, 3). Without `yaw` the body faces along its path."""
        self.span: tuple[float, ...] = float(times[0]), float(times[-1])
        self._times = times
        steps = np.linalg.norm(np.diff(points, axis=0), axis=1)
        self.top_speed = float(np.max(steps / np.diff(times)))
        """m/s, along the straight lines between the points."""
        positions = points[:, 0] + 1j * points[:, 1]
        if yaw is None and np.all(positions == positions[0]):
            yaw = np.zeros(len(times))
        self._path, progress = _path_and_progress(times, positions, facing_along=yaw is None)
        curves = [points[:, 2]] if yaw is None else [points[:, 2], np.unwrap(yaw)]
        self._cubics = np.array([progress, *(PchipInterpolator(times, c).c[::-1] for c in curves)])
        """(2 or 3, 4, times - 1): the path's parameter, the height and any yaw, in each step."""
        self._odometer = np.append(0, np.cumsum(_travel(self._path, self._cubics, np.diff(times))))

    def at(self, time: float, travelled: Floats | float = 0.0) -> State:
        """Return the state at `time`, with `travelled` subtracted from the odometer."""
        clamped = min(max(time, self.span[0]), self.span[1])
        step = min(int(self._times.searchsorted(clamped, "right")), len(self._times) - 1) - 1
        # Python floats are many times faster than one-element arrays.
        path, cubics = self._path[:, step].tolist(), self._cubics[..., step].tolist()
        seconds = clamped - float(self._times[step])
        position, velocity, heading, yaw_rate = _motion(path, cubics, seconds)
        height, climb = _cubic(cubics[1], seconds)
        travel = self._odometer[step] + _travel(path, cubics, seconds)
        if clamped != time:
            velocity = climb = yaw_rate = 0.0
        cos, sin = heading.real, heading.imag
        return State(
            position=np.array([position.real, position.imag, height]),
            rotation=np.array([[cos, -sin, 0.0], [sin, cos, 0.0], [0.0, 0.0, 1.0]]),
            velocity=np.array([velocity.real, velocity.imag, climb]),
            angular_velocity=np.array([0.0, 0.0, yaw_rate]),
            travel=np.array([travel.real, travel.imag, height - self._cubics[1, 0, 0]]) - travelled,
        )


def _path_and_progress(
    times: Floats, positions: Complexes, facing_along: bool
) -> tuple[Complexes, Floats]:
    """Return each step's cubic of the path, and of its parameter in time: both (4, times - 1)."""
    extent = np.abs(positions - positions[0]).max()
    if extent == 0:
        return np.outer([1, 0, 0, 0], positions[1:]), np.zeros((4, len(times) - 1))
    knots = _knots(positions, min(JITTER, extent / 20) if facing_along else 0.0)
    chords = np.diff(positions[knots])
    lengths = np.abs(chords)
    starts = np.append(0, np.cumsum(lengths))
    piece = np.minimum(knots.searchsorted(np.arange(len(times)), "right"), len(chords)) - 1
    along = np.clip(((positions - positions[knots[piece]]) / chords[piece]).real, 0, 1)
    distance = np.maximum.accumulate(starts[piece] + along * lengths[piece])

    # With a given yaw, a body can leave a stop in any direction, so the path has a corner there.
    stops = (np.diff(knots)[1:] > 1) | (np.abs(turns(positions[knots])) > REVERSAL)
    corners = np.flatnonzero(stops & (not facing_along)) + 1
    legs = pairwise([0, *corners, len(chords)])
    path = np.hstack([spline(positions[knots[start : end + 1]]) for start, end in legs])
    rates = PchipInterpolator(times, distance)(times, 1)
    rates[knots[corners]] = 0
    progress = CubicHermiteSpline(times, distance, rates).c[::-1]
    progress[0] -= starts[piece[:-1]]
    return path[:, piece[:-1]], progress / lengths[piece[:-1]]


def _knots(positions: Complexes, spacing: float) -> Ints:
    """Return the indices of the spline's knots: each is over `spacing` from the one before."""
    listed, knots = positions.tolist(), [0]
    for index, position in enumerate(listed):
        if abs(position - listed[knots[-1]]) > spacing:
            knots.append(index)
    before = listed[knots[-2]]
    if abs(listed[-1] - before) > abs(listed[knots[-1]] - before):
        knots[-1] = len(listed) - 1
    return np.array(knots)


# The functions below take the scalars of one step, or arrays with an entry for each step.


def _cubic(c: Sequence[Any] | Floats, x: Any) -> tuple[Any, Any]:
    """Return a cubic's value and slope at `x`."""
    return c[0] + x * (c[1] + x * (c[2] + x * c[3])), c[1] + x * (2 * c[2] + 3 * x * c[3])


def _motion(path: Any, cubics: Any, seconds: Any) -> tuple[Any, Any, Any, Any]:
    """Return the position, velocity and unit heading, all as x + iy, and the yaw rate."""
    parameter, rate = _cubic(cubics[0], seconds)
    position, tangent = _cubic(path, parameter)
    if len(cubics) > 2:
        yaw, yaw_rate = _cubic(cubics[2], seconds)
        return position, tangent * rate, math.e ** (1j * yaw), yaw_rate
    turning = (2 * path[2] + 6 * parameter * path[3]) / tangent
    return position, tangent * rate, tangent / abs(tangent), turning.imag * rate


def _travel(path: Any, cubics: Any, seconds: Any) -> Any:
    """Integrate the body-frame velocity from the step's start, by Gauss-Legendre quadrature."""
    total = 0
    for node, weight in _GAUSS:
        _, velocity, heading, _ = _motion(path, cubics, seconds * (node + 1) / 2)
        total += weight * velocity / heading
    return total * seconds / 2
