"""Find the links that spin too fast for one trace, and pose them at other instants.

Poses are the (6, 3) arrays described in `poses`, in the radar's frame. A rotor keeps its twist
relative to its mount, which keeps its velocity. That is exact for a steady turn about a fixed axis.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.propagation.geometry.caster import Caster
from radar_sim_ros.propagation.geometry.mesh import PreparedMesh

MIN_TIP_SPEED, MOUNT_SPEED_FACTOR = 2.0, 2.0
"""A rotor's tip is faster, relative to its mount, than the first in m/s plus the second times the
mount's own speed. A wheel's rim has just the speed of its vehicle."""
BLADE_SPREAD = 0.5
"""The velocities of a blade's points differ by more than this share of its tip's speed."""
MAX_PER_MOUNT = 8
"""The most rotors that shadow each other. Each adds a cast to every leg."""
ROUND_SHARE = 0.05
"""No face of a round solid moves along its normal at this share of the solid's greatest speed."""
CORNERS = np.array(list(product((0, 1), repeat=3)))


@dataclass(frozen=True, eq=False)
class Rotors:
    """The rotors of one mount, or of several alike, such as the drones of a swarm."""

    faces: list[range]
    """For each rotor of one mount."""
    casters: list[Caster]
    """Each casts against one rotor's mesh alone, in its link's frame, and counts faces from 0."""
    slots: Ints
    """(rotors,) mount by mount."""
    poses: Floats
    mount_velocities: Floats
    """(rotors, 3) relative to the radar."""
    tip_speed: float
    """The greatest of any rotor, in m/s."""

    def poses_at(self, times: Floats) -> Floats:
        """Return the (times, rotors, 6, 3) poses at these seconds from the trace."""
        spin, time = self.poses[:, 5], times[:, None, None]
        velocity, square = self.poses[:, 4] - self.mount_velocities, np.sum(spin**2, 1)[:, None]
        from_axis = np.cross(velocity, spin) / square
        along_axis = spin * np.sum(spin * velocity, 1)[:, None] / square
        turns = Rotation.from_rotvec((spin * time).reshape(-1, 3)).as_matrix()
        vectors = np.hstack([self.poses[:, :3], np.stack([from_axis, velocity, spin], axis=1)])
        poses = vectors @ turns.reshape(len(times), -1, 3, 3).swapaxes(2, 3)
        poses[:, :, 3] += self.poses[:, 3] - from_axis + (self.mount_velocities + along_axis) * time
        poses[:, :, 4] += self.mount_velocities
        return np.asarray(poses)


def rotor_tip_speeds(
    poses: Floats, bounds: Floats, mount_velocities: Floats, least: float
) -> Floats:
    """Return each link's tip speed if it is a rotor, and zero otherwise.

    The arguments are in the world's frame, except for `bounds`, which are in each link's own.
    `least` is the wavelength over the square of a trace's duration. A tip that accelerates by less
    stays within two Doppler bins, so one trace serves a link that is far from its axis, such as a
    pendulum's bob. It does not serve a blade, whose flash may begin or end within the trace.
    """
    corners = bounds[:, CORNERS, np.arange(3)] @ poses[:, :3]
    turning = np.cross(poses[:, None, 5], corners)
    relative = turning + (poses[:, 4] - mount_velocities)[:, None]
    tip = np.linalg.norm(relative, axis=2).max(axis=1)
    needed = MIN_TIP_SPEED + MOUNT_SPEED_FACTOR * np.linalg.norm(mount_velocities, axis=1)
    spread = 2 * np.linalg.norm(turning - turning.mean(axis=1, keepdims=True), axis=2).max(axis=1)
    # A link that mostly slides, such as a fast piston, is no rotor.
    smears = (spread > tip / 100) & (tip * np.linalg.norm(poses[:, 5], axis=1) > least)
    return np.where((tip > needed) & (smears | (spread > BLADE_SPREAD * tip)), tip, 0.0)


def keeps_its_shape(mesh: PreparedMesh, pose: Floats, mount_velocity: Floats) -> bool:
    """Return whether the link is a solid of revolution about its axis, which cannot flash."""
    if not mesh.outward.all():
        return False
    a, b, c = mesh.vertices[mesh.faces.T]
    velocity, spin = pose[:3] @ (pose[4] - mount_velocity), pose[:3] @ pose[5]
    normals, velocities = np.cross(b - a, c - a), velocity + np.cross(spin, (a + b + c) / 3)
    across = np.abs(np.sum(normals * velocities, axis=1)) / np.linalg.norm(normals, axis=1)
    return bool(across.max() < ROUND_SHARE * np.linalg.norm(velocities, axis=1).max())


def alike_mounts(mounts: Sequence[Hashable], meshes: Sequence[int]) -> list[Ints]:
    """Group rotors by mount, and mounts by their meshes. Return (mounts, rotors) indices."""
    by_mount, alike = defaultdict(list), defaultdict(list)
    for index, mount in enumerate(mounts):
        by_mount[mount].append(index)
    for own in by_mount.values():
        for start in range(0, len(own), MAX_PER_MOUNT):
            members = own[start : start + MAX_PER_MOUNT]
            alike[tuple(meshes[index] for index in members)].append(members)
    return [np.array(rows) for rows in alike.values()]
