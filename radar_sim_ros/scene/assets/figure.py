"""The mesh of a clothed human: tubes whose cross-sections are attached to a skeleton's joints."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.scene.assets.skeleton import BodyJoint, SidePose, pose_side
from radar_sim_ros.scene.assets.solids import Solid, joined, loft, rings_about_z
from radar_sim_ros.scene.model import Surface

Ring = tuple[BodyJoint, float, float, float, float, float]
"""An elliptical cross-section: its joint; x and z relative to the joint; y from the body's centre
line; its half-depth and half-width."""

TORSO: tuple[Ring, ...] = (
    (BodyJoint.TRUNK, 0, -0.08, 0, 0.07, 0.12),
    (BodyJoint.TRUNK, 0, 0.02, 0, 0.12, 0.18),
    (BodyJoint.TRUNK, 0, 0.18, 0, 0.11, 0.155),
    (BodyJoint.TRUNK, 0, 0.38, 0, 0.13, 0.18),
    (BodyJoint.TRUNK, 0, 0.52, 0, 0.09, 0.2),
    (BodyJoint.TRUNK, 0, 0.58, 0, 0.055, 0.07),
)
HEAD: tuple[Ring, ...] = (
    (BodyJoint.TRUNK, 0, 0.56, 0, 0.048, 0.048),
    (BodyJoint.TRUNK, 0.005, 0.61, 0, 0.05, 0.05),
    (BodyJoint.TRUNK, 0.02, 0.65, 0, 0.082, 0.066),
    (BodyJoint.TRUNK, 0.015, 0.73, 0, 0.098, 0.078),
    (BodyJoint.TRUNK, 0.01, 0.795, 0, 0.08, 0.065),
    (BodyJoint.TRUNK, 0.01, 0.83, 0, 0.035, 0.03),
)
LEG: tuple[Ring, ...] = (
    (BodyJoint.HIP, 0, 0.02, 0.088, 0.08, 0.075),
    (BodyJoint.HIP, 0, -0.16, 0.092, 0.088, 0.08),
    (BodyJoint.KNEE, 0, 0, 0.095, 0.06, 0.058),
    (BodyJoint.ANKLE, -0.008, 0.27, 0.095, 0.06, 0.056),
    (BodyJoint.ANKLE, 0, -0.01, 0.095, 0.04, 0.038),
)
SHOE: tuple[Ring, ...] = (
    (BodyJoint.TOE, -0.12, 0, 0.095, 0.12, 0.05),
    (BodyJoint.TOE, -0.12, 0.04, 0.095, 0.118, 0.05),
    (BodyJoint.TOE, -0.17, 0.1, 0.095, 0.055, 0.042),
)
ARM: tuple[Ring, ...] = (
    (BodyJoint.SHOULDER, 0, 0.03, 0.2, 0.035, 0.03),
    (BodyJoint.SHOULDER, 0, -0.06, 0.218, 0.055, 0.048),
    (BodyJoint.ELBOW, 0, 0, 0.228, 0.045, 0.042),
    (BodyJoint.FOREARM, 0, -0.25, 0.232, 0.032, 0.03),
)
HAND: tuple[Ring, ...] = (
    (BodyJoint.FOREARM, 0, -0.24, 0.232, 0.024, 0.02),
    (BodyJoint.FOREARM, 0, -0.32, 0.232, 0.044, 0.022),
    (BodyJoint.FOREARM, 0, -0.41, 0.228, 0.022, 0.012),
)


class BodyPart(NamedTuple):
    name: str
    material: str
    rings: tuple[Ring, ...]
    points: int
    """The number of vertices on each ring."""


UPPER_BODY = (
    BodyPart("torso", "clothing", TORSO, 12),
    BodyPart("head", "skin", HEAD, 12),
    BodyPart("arms", "clothing", ARM, 8),
    BodyPart("hands", "skin", HAND, 6),
)
LOWER_BODY = BodyPart("legs", "clothing", LEG, 12), BodyPart("shoes", "clothing", SHOE, 8)


@dataclass(frozen=True, eq=False)
class Skin:
    """For each vertex: its joint, left ones first; its x + jz relative to that; and its y."""

    joints: Any
    offsets: Any
    lateral: Any

    def write(self, left: SidePose, right: SidePose, vertices: ops.Array) -> None:
        """Do within a kernel what `HumanMesh.posed` does."""
        positions, rotations = (ops.local(complex, 2 * len(BodyJoint)) for _ in range(2))
        positions[()] = left.positions + right.positions
        rotations[()] = left.rotations + right.rotations
        for vertex in ops.loop(self.joints.shape[0]):
            joint = self.joints[vertex]
            side_view = positions[joint] + rotations[joint] * self.offsets[vertex]
            vertices[vertex] = side_view.real, self.lateral[vertex], side_view.imag


class HumanMesh:
    """A mesh of the given body parts that can be posed. `girth` scales the torso's depth."""

    def __init__(self, parts: Sequence[BodyPart], girth: float = 1.0) -> None:
        self._parts, self._solids, joints = parts, [], []
        for _, _, rings, points in parts:
            sides = (1,) if rings[0][0] is BodyJoint.TRUNK else (1, -1)
            tubes = joined([_tube(rings, points, side) for side in sides])
            self._solids.append(tubes.placed((girth if rings is TORSO else 1, 1, 1)))
            vertex_joints = np.array([ring[0] for ring in rings])
            vertex_joints = np.concatenate([vertex_joints.repeat(points), vertex_joints[[0, -1]]])
            joints += [vertex_joints + (side < 0) * len(BodyJoint) for side in sides]
        x, y, z = joined(self._solids).vertices.T
        self.skin = Skin(np.concatenate(joints), x + 1j * z, y.copy())

    def posed(self, left: SidePose, right: SidePose) -> Floats:
        """Return the (vertices, 3) positions in this pose, part after part."""
        positions = np.array(left.positions + right.positions, complex)[self.skin.joints]
        rotations = np.array(left.rotations + right.rotations, complex)[self.skin.joints]
        side_view = positions + rotations * self.skin.offsets
        return np.column_stack([side_view.real, self.skin.lateral, side_view.imag])

    def surfaces(self, vertices: Floats) -> tuple[Surface, ...]:
        """Return a surface for each part, given `vertices` in the order that `posed` returns."""
        ends = np.cumsum([len(solid.vertices) for solid in self._solids])
        by_part = np.split(vertices, ends[:-1])
        return tuple(
            Surface(part.name, part.material, own, solid.triangles)
            for part, solid, own in zip(self._parts, self._solids, by_part, strict=True)
        )


def _tube(rings: tuple[Ring, ...], points: int, side: int) -> Solid:
    """Return a tube through `rings`, with each ring's vertices relative to its own joint.

    The triangles come from the rings as placed on a standing body, so that they face outward.
    """
    joints = [ring[0] for ring in rings]
    heights = np.array(pose_side().positions).imag[joints]
    x, z, y, half_depth, half_width = np.array([ring[1:] for ring in rings]).T
    circle = rings_about_z([(1, 0)], points)
    radii = np.column_stack([half_depth, half_width, 0 * z])[:, None]
    local = circle * radii + np.column_stack([x, side * y, z])[:, None]
    stacked = local + heights[:, None, None] * np.array([0, 0, 1])
    return Solid(loft(local).vertices, loft(stacked).triangles)
