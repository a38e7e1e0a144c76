"""Poses and twists, in float64, and simulation time, in whole nanoseconds."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from radar_sim_ros.base.arrays import Floats

MAX_COORDINATE = 1e8
MAX_SPEED = 1e3
MAX_TIME = 2**31


def nanoseconds(seconds: float) -> int:
    return round(seconds * 1e9)


def cross_matrix(vector: Floats) -> Floats:
    """Return the matrix W for which W @ r is the cross product of `vector` and r."""
    x, y, z = vector
    return np.array([[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]])


@dataclass(frozen=True, eq=False)
class State:
    """The pose and twist of a frame at one instant, all in the axes of its parent frame."""

    position: Floats = field(default_factory=lambda: np.zeros(3))
    """(3,) m."""
    rotation: Floats = field(default_factory=lambda: np.eye(3))
    """(3, 3); its columns are the frame's axes."""
    velocity: Floats = field(default_factory=lambda: np.zeros(3))
    """(3,) m/s, of the frame's origin."""
    angular_velocity: Floats = field(default_factory=lambda: np.zeros(3))
    """(3,) rad/s."""
    travel: Floats = field(default_factory=lambda: np.zeros(3))
    """(3,) m: the integral of the velocity in the frame's own axes since it was first seen.

    Its x component is the odometer reading, which drives the animation of wheels and legs.
    """

    def __matmul__(self, child: "State") -> "State":
        """Transform `child`, a state given in this frame, to this frame's parent."""
        offset = self.rotation @ child.position
        tangential = cross_matrix(self.angular_velocity) @ offset
        return State(
            position=self.position + offset,
            rotation=self.rotation @ child.rotation,
            velocity=self.velocity + tangential + self.rotation @ child.velocity,
            angular_velocity=self.angular_velocity + self.rotation @ child.angular_velocity,
            travel=self.travel @ child.rotation + child.travel,
        )

    def inverse(self) -> "State":
        """Return the parent's state in this frame."""
        transposed = self.rotation.T
        return State(
            position=-transposed @ self.position,
            rotation=transposed,
            velocity=-transposed @ self.velocity_at(0 * self.position),
            angular_velocity=-transposed @ self.angular_velocity,
        )

    def scaled(self, factor: float) -> "State":
        """Return the same motion within a model that is scaled by `factor`."""
        return replace(self, position=self.position * factor, velocity=self.velocity * factor)

    def to_parent(self, points: Floats) -> Floats:
        """Transform points (..., 3) from this frame to its parent."""
        return points @ self.rotation.T + self.position

    def velocity_at(self, points: Floats) -> Floats:
        """Return v + w x r for points (..., 3) fixed to this frame and given in its parent."""
        return self.velocity + (points - self.position) @ cross_matrix(self.angular_velocity).T

    def advanced(self, seconds: float) -> "State":
        """Return the state after `seconds` at constant velocity and angular velocity."""
        step = self.velocity * seconds
        rate = math.hypot(*self.angular_velocity.tolist())
        rotation, mean_step = self.rotation, step
        if angle := rate * seconds:
            # Rodrigues' formula. Its mean over the rotation gives the step in the frame's own axes.
            axis = cross_matrix(self.angular_velocity / rate)
            square, sine, versine = axis @ axis, math.sin(angle), 2 * math.sin(angle / 2) ** 2
            rotation = rotation + (sine * axis + versine * square) @ rotation
            mean_step = step + step @ (versine / angle * axis + (1 - sine / angle) * square)
        travel = self.travel + mean_step @ self.rotation
        return replace(self, position=self.position + step, rotation=rotation, travel=travel)
