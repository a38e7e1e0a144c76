"""Endless planes, such as a ground without a size. Rays intersect them analytically.

A plane's single face is moved to the radar for each trace, so that float32 is equally precise
everywhere. It moves by whole scatterer cells, which keep their indices, so the speckle stays fixed
to the surface. A link's `pose` is the (6, 3) array described in `poses`, in the radar's frame.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.geometry.mesh import FINEST_CELL
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.states import cross

STEP = 8.0
"""Metres by which the face moves at a time."""


@dataclass
class Plane:
    """One plane in the radar's frame, within a kernel."""

    along: Sequence[mi.Vector4f]
    normal: mi.Vector4f
    """A dot product with one of these three gives u, v or the height above the plane."""
    face_id: mi.Vector2u
    depth: mi.Float
    """Half the clearance."""

    def distances(self, origin: mi.Vector3f, direction: mi.Vector3f) -> tuple[mi.Float, mi.Float]:
        """Return each ray's distance to the plane (not positive if behind), and to just past it.

        A face that is hit before the second distance lies on the plane and covers it, as a rug
        does.
        """
        slope = dr.dot(direction, self.normal.xyz)
        to_plane = -(dr.dot(origin, self.normal.xyz) + self.normal.w) / slope
        return to_plane, to_plane + self.depth / dr.abs(slope)

    def uv_at(self, point: mi.Vector3f) -> mi.Point2f:
        """Return the u and v of the `SurfacePoint` at `point`."""
        return mi.Point2f(*(dr.dot(point, axis.xyz) + axis.w for axis in self.along))


def plane_rows(frame: State, pose: Floats) -> Floats:
    """Return `Plane.along` and `Plane.normal` as (3, 4). `frame` is the link's `plane`."""
    axes, origin = _axes_and_origin(frame, pose)
    return np.column_stack([axes, -axes @ origin])


def distinct_planes(
    frames: Mapping[int, State], poses: Floats, max_range: float, tolerance: float
) -> list[int]:
    """Return the slots of the planes in range. Of coincident ones, keep that with the nearest
    origin."""
    placed = {slot: _axes_and_origin(frame, poses[slot]) for slot, frame in frames.items()}
    feet: dict[int, Floats] = {}
    for slot in sorted(placed, key=lambda slot: float(np.linalg.norm(placed[slot][1]))):
        (*_, normal), origin = placed[slot]
        foot = normal * (normal @ origin)
        repeated = any(np.linalg.norm(foot - other) < tolerance for other in feet.values())
        if np.linalg.norm(foot) < 2 * max_range and not repeated:
            feet[slot] = foot
    return list(feet)


def move_to_radar(frame: State, pose: Floats) -> tuple[Floats, Ints]:
    """Shift `pose` along the plane to the radar. Return it, and the new `LinkTable.first_cell`."""
    axes, origin = _axes_and_origin(frame, pose)
    metres = STEP * np.rint(-axes[:2] @ origin / STEP)
    moved, shift = pose.copy(), metres @ axes[:2]
    moved[3] += shift
    moved[4] += cross(pose[5], shift)
    return moved, (metres / FINEST_CELL).astype(np.int64) % 2**32


def _axes_and_origin(frame: State, pose: Floats) -> tuple[Floats, Floats]:
    """Return the axes, as rows, and the origin of a link's `frame` in the radar's frame."""
    return frame.rotation.T @ pose[:3], frame.position @ pose[:3] + pose[3]
