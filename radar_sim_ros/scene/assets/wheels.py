"""Wheels, centred on their hubs with the axle along y, and the joint that rolls and steers them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.scene.assets.solids import closed_loft, joined, loft, rings_about_z, rod
from radar_sim_ros.scene.model import Progress, Surface
from radar_sim_ros.scene.motion import State

SIDES = 16
FULL_LOCK = math.radians(35)
"""The largest steering angle, for a wheel on the vehicle's centre line."""


@dataclass(frozen=True)
class Rolling:
    """A wheel's joint: it rotates with the distance travelled and has Ackermann steering."""

    x: float
    y: float
    radius: float
    lead: float = 0.0
    """The wheel's distance ahead of the fixed axle. At zero it does not steer."""

    def __call__(self, progress: Progress) -> State:
        wheel = self.x, self.y, self.radius, self.lead
        position, rotation, spin = roll(
            *wheel, progress.distance, progress.speed, progress.curvature
        )
        return State(position, rotation, angular_velocity=spin)


def roll(
    x: Any, y: Any, radius: Any, lead: Any, distance: Any, speed: Any, curvature: Any
) -> tuple[Floats, Floats, Floats]:
    """Return a wheel's position, rotation and angular velocity.

    The arguments are the fields of `Rolling` and `Progress`. If they are arrays, the last axis of
    each result runs over the wheels.
    """
    # The axle points at the turn's centre, which is 1 / curvature left of the fixed axle.
    lock = math.tan(FULL_LOCK)
    curvature = curvature * lock / np.maximum(abs(curvature * lead), lock)
    steer = np.arctan2(curvature * lead, 1 - curvature * y) * (lead != 0)
    cos_steer, sin_steer, zero = np.cos(steer), np.sin(steer), 0 * steer
    cos, sin = np.cos(distance / radius), np.sin(distance / radius)
    rotation = np.array(
        [
            [cos_steer * cos, -sin_steer, cos_steer * sin],
            [sin_steer * cos, cos_steer, sin_steer * sin],
            [-sin, zero, cos],
        ]
    )
    return np.array([x, y, radius]), rotation, rotation[:, 1] * (speed / radius)


def wheel_rotation(angle: float) -> Floats:
    """Return the (3, 3) rotation about y of a wheel that has rolled forward by `angle`."""
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])


def disc_wheel(radius: float, width: float) -> tuple[Surface, ...]:
    """Return a tyre on a dished rim. It is symmetric, so left and right wheels share one mesh."""
    side = np.array([(0.68, 0.42), (0.9, 0.5), (1.0, 0.33)]) * (radius, width)
    rings = rings_about_z(np.concatenate([side * (1, -1), side[::-1]]), SIDES)
    wheel = loft(rings[..., [0, 2, 1]], tips=[(0, -0.2 * width, 0), (0, 0.2 * width, 0)])
    rim = np.arange(len(wheel.triangles)) >= len(wheel.triangles) - 2 * SIDES
    return wheel.surface("tyres", "turning_wheel", ~rim), wheel.surface(
        "rims", "turning_wheel", rim
    )


def spoked_wheel(radius: float, width: float, spokes: int) -> tuple[Surface, ...]:
    """Return a wheel with a few thick spokes, because rays would miss realistically thin ones."""
    inner = radius - min(1.4 * width, radius / 2)
    shoulder = (radius + inner) / 2
    profile = [(radius, 0), (shoulder, width / 2), (inner, 0), (shoulder, -width / 2)]
    band = closed_loft(rings_about_z(profile, SIDES)[..., [0, 2, 1]])
    rim = np.isin(np.arange(len(band.triangles)) // (2 * SIDES), (1, 2))
    directions = rings_about_z([(1, 0)], spokes)[0][:, [0, 2, 1]]
    rods = joined([rod(0.05 * inner * d, inner * d, width / 8, sides=3) for d in directions])
    return (
        band.surface("tyres", "turning_wheel", ~rim),
        band.surface("rims", "turning_wheel", rim),
        rods.surface("spokes", "turning_wheel"),
    )
