"""Endless planes, such as an unsized ground. Rays meet them by formula, and not in a tree.

A plane's one face is moved to the radar for each trace, so that float32 is as exact at any place.
It moves by whole scatterer cells, which keep their numbers, so the speckle stays on the surface.

A link's `rows` are (6, 3): its axes, position, velocity and angular velocity in the radar's frame.
"""

from collections.abc import Mapping

import numpy as np

from radar_sim_ros.arrays import Floats, Ints
from radar_sim_ros.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import table
from radar_sim_ros.propagation.geometry.mesh import FINEST_CELL
from radar_sim_ros.scene.motion import State

STEP = 8.0
"""Metres by which the face moves at a time."""


class Plane:
    """One plane in the radar's frame. `frame` is its `Link.plane`."""

    def __init__(self, frame: State, rows: Floats, slot: int, face: int, clearance: float) -> None:
        axes, origin = _placed(frame, rows)
        # A float32 dot product with one of these rows gives u, v or the height over the plane.
        values = table([*np.column_stack([axes, -axes @ origin]), [clearance / 2] * 4], mi.Float)
        *self._along, self._normal, depth = (
            dr.gather(mi.Vector4f, values, mi.UInt32(row)) for row in range(4)
        )
        self._depth = depth.x
        self.name = dr.gather(mi.Vector2u, table([slot, face], mi.UInt32), mi.UInt32(0))
        dr.eval(self._along, self._normal, self._depth, self.name)

    def distances(self, origin: mi.Vector3f, direction: mi.Vector3f) -> tuple[mi.Float, mi.Float]:
        """Along each ray: to the plane, which is not positive if it is behind, and to just past it.

        A face that a ray meets before the second lies on the plane and covers it, as a rug does.
        """
        slope = dr.dot(direction, self._normal.xyz)
        ahead = -(dr.dot(origin, self._normal.xyz) + self._normal.w) / slope
        return ahead, ahead + self._depth / dr.abs(slope)

    def place(self, point: mi.Vector3f) -> mi.Point2f:
        """The u and v of a `SurfacePoint`."""
        return mi.Point2f(*(dr.dot(point, axis.xyz) + axis.w for axis in self._along))


def distinct(frames: Mapping[int, State], rows: Floats, reach: float, within: float) -> list[int]:
    """The slots of the planes in reach. Of those that coincide, that placed nearest the radar."""
    placed = {slot: _placed(frame, rows[slot]) for slot, frame in frames.items()}
    feet: dict[int, Floats] = {}
    for slot in sorted(placed, key=lambda slot: float(np.linalg.norm(placed[slot][1]))):
        (*_, normal), origin = placed[slot]
        foot = normal * (normal @ origin)
        repeated = any(np.linalg.norm(foot - other) < within for other in feet.values())
        if np.linalg.norm(foot) < 2 * reach and not repeated:
            feet[slot] = foot
    return list(feet)


def beside_radar(frame: State, rows: Floats) -> tuple[Floats, Ints]:
    """`rows`, moved along the plane to bring its face to the radar, and `LinkTable.first_cell`."""
    axes, origin = _placed(frame, rows)
    metres = STEP * np.rint(-axes[:2] @ origin / STEP)
    moved, shift = rows.copy(), metres @ axes[:2]
    moved[3] += shift
    moved[4] += np.cross(rows[5], shift)
    return moved, (metres / FINEST_CELL).astype(np.int64) % 2**32


def _placed(frame: State, rows: Floats) -> tuple[Floats, Floats]:
    """The axes, as rows, and the origin of a link's `frame` in that of the radar."""
    return frame.rotation.T @ rows[:3], frame.position @ rows[:3] + rows[3]
