"""Poses as (6, 3) arrays: the three axes, the position, the velocity and the angular velocity."""

from collections.abc import Sequence

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.scene.assets.wheels import roll
from radar_sim_ros.scene.model import Progress
from radar_sim_ros.scene.motion import State


def poses_of(states: Sequence[State]) -> Floats:
    """Return the states as poses, (states, 6, 3)."""
    poses = np.empty((len(states), 6, 3))
    if states:
        poses[:, :3] = np.array([state.rotation for state in states]).swapaxes(1, 2)
        poses[:, 3:] = [(s.position, s.velocity, s.angular_velocity) for s in states]
    return poses


def wheel_poses(bodies: Floats, wheels: Floats, progress_of_wheels: Sequence[Progress]) -> Floats:
    """Return the poses of many wheels at once, given the poses of their vehicles."""
    distance, speed, curvature = np.array(
        [(p.distance, p.speed, p.curvature) for p in progress_of_wheels]
    ).T
    x, y, radius, lead = wheels.T
    hub, rotation, spin = roll(x, y, radius, lead, distance, speed, curvature)
    own = np.zeros_like(bodies)
    own[:, :3], own[:, 3], own[:, 5] = rotation.T, hub.T, spin.T
    poses = own @ bodies[:, :3]
    poses[:, 4] = np.cross(bodies[:, 5], poses[:, 3])
    poses[:, 3:] += bodies[:, 3:]
    return poses


def in_radar_frame(radar: State, poses: Floats) -> Floats:
    """Express poses relative to the radar.

    The radar's angular velocity is left out, as it changes the length of no path from its origin.
    """
    shift = np.zeros((6, 3))
    shift[3], shift[4] = radar.position, radar.velocity
    return ((poses - shift).reshape(-1, 3) @ radar.rotation).reshape(poses.shape)


def radar_positions(poses: Floats) -> Floats:
    """Return the radar's position in the frame of each pose that `in_radar_frame` gave."""
    return -np.einsum("oai,oi->oa", poses[:, :3], poses[:, 3])
