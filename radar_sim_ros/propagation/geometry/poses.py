"""Poses as (6, 3) arrays: the three axes, the position, the velocity and the angular velocity."""

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Value
from radar_sim_ros.scene.assets.wheels import roll
from radar_sim_ros.scene.model import Progress
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.states import AXES, POSITION, SPIN, VELOCITY, composed


def wheel_poses(bodies: Floats, wheels: Floats, progress: Progress) -> Floats:
    """Return the states' rows of many wheels, given those of their vehicles.

    `wheels` is (4, wheels), the fields of `Rolling`.
    """
    x, y, radius, lead = wheels
    hub, rotation, spin = roll(
        x, y, radius, lead, progress.distance, progress.speed, progress.curvature
    )
    own = np.zeros(bodies.shape)
    own[:, AXES], own[:, POSITION], own[:, SPIN] = rotation.T, hub.T, spin.T
    return composed(bodies, own)


def in_radar_frame(radar: State, poses: Floats) -> Floats:
    """Express poses relative to the radar.

    The radar's angular velocity is left out, as it changes the length of no path from its origin.
    """
    shift = np.zeros(poses.shape[-2:])
    shift[POSITION], shift[VELOCITY] = radar.position, radar.velocity
    return ((poses - shift).reshape(-1, 3) @ radar.rotation).reshape(poses.shape)


def radar_position(pose: Array) -> list[Value]:
    """Within a kernel, return the radar's position in the frame of a pose relative to the radar."""
    origin = pose[POSITION].first(3)
    return [-ops.dot(pose[axis].first(3), origin) for axis in range(3)]
