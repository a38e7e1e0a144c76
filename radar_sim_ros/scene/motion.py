"""Poses and twists, in float64, and simulation time, in whole nanoseconds."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from radar_sim_ros.arrays import Floats

MAX_COORDINATE = 1e8
MAX_SPEED = 1e3
MAX_TIME = 2**31


def nanoseconds(seconds: float) -> int:
    return round(seconds * 1e9)


def cross_matrix(vector: Floats) -> Floats:
    """The matrix W for which W @ r is vector x r."""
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

    Its x is what an odometer reads, and turns wheels and legs.
    """

    def __matmul__(self, child: "State") -> "State":
        """The state of `child`, which is given in this frame, in this frame's parent."""
        arm = self.rotation @ child.position
        swing = cross_matrix(self.angular_velocity) @ arm
        return State(
            position=self.position + arm,
            rotation=self.rotation @ child.rotation,
            velocity=self.velocity + swing + self.rotation @ child.velocity,
            angular_velocity=self.angular_velocity + self.rotation @ child.angular_velocity,
            travel=self.travel @ child.rotation + child.travel,
        )

    def inverse(self) -> "State":
        """The parent's state in this frame."""
        back = self.rotation.T
        return State(
            position=-back @ self.position,
            rotation=back,
            velocity=-back @ self.velocity_at(0 * self.position),
            angular_velocity=-back @ self.angular_velocity,
        )

    def scaled(self, factor: float) -> "State":
        """The same motion within a model that is `factor` times the size."""
        return replace(self, position=self.position * factor, velocity=self.velocity * factor)

    def to_parent(self, points: Floats) -> Floats:
        """Points (..., 3) of this frame, in its parent."""
        return points @ self.rotation.T + self.position

    def velocity_at(self, points: Floats) -> Floats:
        """v + w x r, for points (..., 3) that move with this frame and are given in its parent."""
        return self.velocity + (points - self.position) @ cross_matrix(self.angular_velocity).T

    def advanced(self, seconds: float) -> "State":
        """The state after `seconds` at this velocity and angular velocity."""
        step = self.velocity * seconds
        rate = math.hypot(*self.angular_velocity.tolist())
        rotation, mean_step = self.rotation, step
        if angle := rate * seconds:
            # Rodrigues' formula, and its mean over the turn for the step as the frame sees it.
            axis = cross_matrix(self.angular_velocity / rate)
            square, sine, versine = axis @ axis, math.sin(angle), 2 * math.sin(angle / 2) ** 2
            rotation = rotation + (sine * axis + versine * square) @ rotation
            mean_step = step + step @ (versine / angle * axis + (1 - sine / angle) * square)
        travel = self.travel + mean_step @ self.rotation
        return replace(self, position=self.position + step, rotation=rotation, travel=travel)
