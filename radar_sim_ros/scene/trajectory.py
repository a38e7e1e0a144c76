"""Smooth motion through timed points.

The path and the pace along it are kept apart. The path is a spline, so it has a direction even
where the body stands. The distance along it, the height and a given yaw are monotone cubics in time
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
"""Metres. Smaller steps give no heading, or the noise in a log would spin a body that stands."""
REVERSAL = np.radians(120)
"""With a given yaw, a path that turns by more than this at one point stops and goes back."""

_GAUSS = list(zip(*(part.tolist() for part in np.polynomial.legendre.leggauss(8)), strict=True))


class Trajectory:
    """A level body that stands at its first point until that point's time, and at its last after.

    Its velocity, angular velocity and travel are those of the very curve that it follows.
    """

    def __init__(self, times: Floats, points: Floats, yaw: Floats | None = None) -> None:
        """`times` rise and `points` is (times, 3). Without `yaw` the body faces along its path."""
        self.span = float(times[0]), float(times[-1])
        self._times = times
        steps = np.linalg.norm(np.diff(points, axis=0), axis=1)
        self.top_speed = float(np.max(steps / np.diff(times)))
        """m/s, along the straight lines between the points."""
        places = points[:, 0] + 1j * points[:, 1]
        if yaw is None and np.all(places == places[0]):
            yaw = np.zeros(len(times))
        self._path, progress = _path_and_progress(times, places, facing_along=yaw is None)
        curves = [points[:, 2]] if yaw is None else [points[:, 2], np.unwrap(yaw)]
        self._cubics = np.array([progress, *(PchipInterpolator(times, c).c[::-1] for c in curves)])
        """(2 or 3, 4, times - 1): the path's parameter, the height and any yaw, in each step."""
        self._odometer = np.append(0, np.cumsum(_travel(self._path, self._cubics, np.diff(times))))

    def at(self, time: float, travelled: Floats | float = 0.0) -> State:
        """`travelled` is taken off the odometer."""
        held = min(max(time, self.span[0]), self.span[1])
        step = min(int(self._times.searchsorted(held, "right")), len(self._times) - 1) - 1
        # Python's own numbers are many times quicker than arrays of one.
        path, cubics = self._path[:, step].tolist(), self._cubics[..., step].tolist()
        seconds = held - float(self._times[step])
        place, velocity, facing, yaw_rate = _motion(path, cubics, seconds)
        height, climb = _cubic(cubics[1], seconds)
        travel = self._odometer[step] + _travel(path, cubics, seconds)
        if held != time:
            velocity = climb = yaw_rate = 0.0
        cos, sin = facing.real, facing.imag
        return State(
            position=np.array([place.real, place.imag, height]),
            rotation=np.array([[cos, -sin, 0.0], [sin, cos, 0.0], [0.0, 0.0, 1.0]]),
            velocity=np.array([velocity.real, velocity.imag, climb]),
            angular_velocity=np.array([0.0, 0.0, yaw_rate]),
            travel=np.array([travel.real, travel.imag, height - self._cubics[1, 0, 0]]) - travelled,
        )


def _path_and_progress(
    times: Floats, places: Complexes, facing_along: bool
) -> tuple[Complexes, Floats]:
    """(4, times - 1) each: for every step, its piece of the path and that piece's parameter."""
    extent = np.abs(places - places[0]).max()
    if extent == 0:
        return np.outer([1, 0, 0, 0], places[1:]), np.zeros((4, len(times) - 1))
    knots = _knots(places, min(JITTER, extent / 20) if facing_along else 0.0)
    chords = np.diff(places[knots])
    lengths = np.abs(chords)
    starts = np.append(0, np.cumsum(lengths))
    piece = np.minimum(knots.searchsorted(np.arange(len(times)), "right"), len(chords)) - 1
    along = np.clip(((places - places[knots[piece]]) / chords[piece]).real, 0, 1)
    distance = np.maximum.accumulate(starts[piece] + along * lengths[piece])

    # A body that need not face along its path can set off afresh, in any direction, from a stop.
    stops = (np.diff(knots)[1:] > 1) | (np.abs(turns(places[knots])) > REVERSAL)
    corners = np.flatnonzero(stops & (not facing_along)) + 1
    legs = pairwise([0, *corners, len(chords)])
    path = np.hstack([spline(places[knots[start : end + 1]]) for start, end in legs])
    rates = PchipInterpolator(times, distance)(times, 1)
    rates[knots[corners]] = 0
    progress = CubicHermiteSpline(times, distance, rates).c[::-1]
    progress[0] -= starts[piece[:-1]]
    return path[:, piece[:-1]], progress / lengths[piece[:-1]]


def _knots(places: Complexes, spacing: float) -> Ints:
    """The points that shape the path: each is more than `spacing` from the one before."""
    listed, knots = places.tolist(), [0]
    for index, place in enumerate(listed):
        if abs(place - listed[knots[-1]]) > spacing:
            knots.append(index)
    before = listed[knots[-2]]
    if abs(listed[-1] - before) > abs(listed[knots[-1]] - before):
        knots[-1] = len(listed) - 1
    return np.array(knots)


# These take one step's numbers, or arrays with an entry for each step.


def _cubic(c: Sequence[Any] | Floats, x: Any) -> tuple[Any, Any]:
    """The value and the slope."""
    return c[0] + x * (c[1] + x * (c[2] + x * c[3])), c[1] + x * (2 * c[2] + 3 * x * c[3])


def _motion(path: Any, cubics: Any, seconds: Any) -> tuple[Any, Any, Any, Any]:
    """The place, the velocity and the unit heading, all as x + iy, and the yaw rate."""
    parameter, pace = _cubic(cubics[0], seconds)
    place, tangent = _cubic(path, parameter)
    if len(cubics) > 2:
        yaw, yaw_rate = _cubic(cubics[2], seconds)
        return place, tangent * pace, math.e ** (1j * yaw), yaw_rate
    swerve = (2 * path[2] + 6 * parameter * path[3]) / tangent
    return place, tangent * pace, tangent / abs(tangent), swerve.imag * pace


def _travel(path: Any, cubics: Any, seconds: Any) -> Any:
    """The integral of the velocity in the body's axes from the step's start, by Gauss's rule."""
    total = 0
    for node, weight in _GAUSS:
        _, velocity, facing, _ = _motion(path, cubics, seconds * (node + 1) / 2)
        total += weight * velocity / facing
    return total * seconds / 2
