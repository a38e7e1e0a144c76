"""Motions in closed form, and their samples."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from radar_sim_ros.inputs.updates import Sample
from radar_sim_ros.scene.motion import State

MS = 1_000_000


@dataclass(frozen=True)
class Circling:
    """A body that drives round a circle, nose first, and speeds up."""

    radius: float = 20.0
    speed: float = 10.0
    acceleration: float = 2.0
    centre: tuple = (0.0, 0.0, 0.0)

    def __call__(self, time):
        t = time / 1e9
        distance = self.speed * t + self.acceleration * t**2 / 2
        speed = self.speed + self.acceleration * t
        rotation = Rotation.from_rotvec([0, 0, distance / self.radius]).as_matrix()
        return State(
            position=self.centre - self.radius * rotation[:, 1],
            rotation=rotation,
            velocity=speed * rotation[:, 0],
            angular_velocity=np.array([0, 0, speed / self.radius]),
            travel=np.array([distance, 0, 0]),
        )


def steady(rng, spin=2.0):
    """A random motion of the kind that a scenario scripts."""
    start = State(
        rng.normal(0, 50, 3),
        Rotation.from_rotvec(rng.normal(0, 2, 3)).as_matrix(),
        rng.normal(0, 10, 3),
        rng.normal(0, spin, 3),
    )
    return lambda time: start.advanced(time / 1e9)


def sample(state, time, twist=False):
    pose = (*state.position, *Rotation.from_matrix(state.rotation).as_quat())
    return Sample(int(time), pose, (*state.velocity, *state.angular_velocity) if twist else None)


def error(found, truth, fields=("position", "rotation", "velocity", "angular_velocity", "travel")):
    return max(np.abs(getattr(found, name) - getattr(truth, name)).max() for name in fields)
