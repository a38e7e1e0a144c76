"""The pose of a body on a map's lane, with the road's height, grade and bank."""

import math

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.scene.importers.opendrive.routes import SPACING, Route
from radar_sim_ros.scene.motion import State

SPLINE = np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]]) / 2
"""The Catmull-Rom cubic between the middle two of four samples, by rising powers."""


class MapLane:
    """A route in the world, where the map has the state `placed`."""

    def __init__(self, route: Route, placed: State) -> None:
        self._route, self._placed = route, placed

    def state(self, distance: float, speed: float = 0.0) -> State:
        """Return the state of a body at a distance. Past each end the route goes straight on."""
        self._route.extend(max(distance, 0) + 3 * SPACING)
        samples = self._route.samples
        steps = min(max(distance / SPACING, 0), len(samples) - 1)
        beyond, step = distance - SPACING * steps, min(math.floor(steps), len(samples) - 2)
        x, cubic = steps - step, SPLINE @ _around(samples, step)
        powers = [[1, x, x * x, x**3], [0, 1, 2 * x, 3 * x * x], [0, 0, 2, 6 * x]]
        value, slope, bend = powers @ cubic / SPACING ** np.arange(3)[:, None]

        # Gram-Schmidt gives the axes, and its derivative their rates along the route.
        stretch = max(float(np.linalg.norm(slope[:3])), 1e-9)
        forward = slope[:3] / stretch
        skew = value[3:] @ forward
        breadth = max(float(np.linalg.norm(value[3:] - skew * forward)), 1e-9)
        left = (value[3:] - skew * forward) / breadth
        up = np.cross(forward, left)
        yaw, pitch = bend[:3] @ left / stretch, -bend[:3] @ up / stretch
        roll = (slope[3:] @ up + skew * pitch) / breadth
        axes = np.column_stack([forward, left, up])
        return self._placed @ State(
            position=value[:3] + beyond * slope[:3],
            rotation=axes,
            velocity=speed * slope[:3],
            angular_velocity=speed * (abs(beyond) < 1e-9) * (axes @ (roll, pitch, yaw)),
            travel=np.array([distance, 0.0, 0.0]),
        )


def _around(samples: Floats, step: int) -> Floats:
    """Return the four samples around a step. At an end, the missing one continues their curve."""
    rows = list(samples[max(step - 1, 0) : step + 3])
    weights = (2, -1) if len(rows) == 2 else (3, -3, 1)
    if step == 0:
        rows.insert(0, np.dot(weights, rows[: len(weights)]))
    if len(rows) < 4:
        rows.append(np.dot(weights, rows[: -len(weights) - 1 : -1]))
    return np.array(rows)
