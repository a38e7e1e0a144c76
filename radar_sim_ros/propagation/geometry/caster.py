"""Ray casting, over endless planes, a tree for what stands still and one for all that moves."""

from collections.abc import Sequence

import numpy as np

from radar_sim_ros.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import struct, table
from radar_sim_ros.propagation.geometry.device_scene import SurfacePoint
from radar_sim_ros.propagation.geometry.planes import Plane
from radar_sim_ros.propagation.geometry.trees import MovingTree, StaticTree
from radar_sim_ros.scene.motion import State

SKEW = np.array([0.043, 0.101, 0.067])
"""Of the clearance. A ray that meets an edge exactly, as at the centre of a square wall, can slip
between its two triangles. Moving rays aside by this much costs less than a watertight test."""


@struct
class Segment:
    """A ray in the radar's frame. One whose `reach` is not positive hits nothing."""

    origin: mi.Vector3f
    direction: mi.Vector3f
    reach: mi.Float


@struct
class Hit:
    location: SurfacePoint
    """Some real site where nothing was hit."""
    distance: mi.Float
    """Infinite where nothing was hit."""


class Caster:
    """Casts rays through the scene at one instant.

    Each tree has a kernel to itself. On CUDA, Dr.Jit drops the second tree of a kernel with two.
    """

    def __init__(
        self,
        planes: Sequence[Plane],
        static: Sequence[StaticTree],
        radar: State,
        moving: MovingTree | None,
        clearance: float,
    ) -> None:
        self.planes, self._moving = planes, moving
        self._skew = dr.gather(mi.Vector3f, table(SKEW * clearance, mi.Float), mi.UInt32(0))
        self._static = []
        for tree in static:
            rows = table(np.vstack([radar.rotation.T, radar.position - tree.centre]), mi.Float)
            pose = [dr.gather(mi.Vector3f, rows, mi.UInt32(i)) for i in range(4)]
            self._static.append((tree, pose))

    def first_hit(
        self,
        segment: Segment,
        bundled: bool = False,
        exact: bool = False,
        shaded: mi.Bool | None = None,
    ) -> Hit:
        """Say `bundled` if neighbouring rays run side by side, and `exact` to keep their aim.

        Lanes that are `shaded` hit nothing if they meet a moving body, which is quicker to tell.
        """
        segment = segment if exact else self._skewed(segment)
        active = segment.reach > 0
        nowhere = dr.zeros(mi.UInt32, len(segment.direction.x))
        slot, face, uv, distance = nowhere, nowhere, mi.Point2f(0), mi.Float(dr.inf)
        reach = segment.reach
        for plane in self.planes:
            ahead, beneath = plane.distances(segment.origin, segment.direction)
            found = (ahead > 0) & (ahead < dr.minimum(reach, distance))
            slot, face = dr.select(found, plane.name, mi.Vector2u(slot, face))
            place = plane.place(segment.origin + ahead * segment.direction)
            uv, distance = dr.select(found, place, uv), dr.select(found, ahead, distance)
            reach = dr.select(found, dr.minimum(reach, beneath), reach)
        for tree, pose in self._static:
            ray = _moved_ray(pose, segment, reach)
            hit = tree.scene.ray_intersect_preliminary(ray, coherent=bundled, active=active)
            found = active & hit.is_valid()
            name = dr.gather(mi.Vector2u, tree.names, hit.prim_index, found)
            slot, face = dr.select(found, name, mi.Vector2u(slot, face))
            uv, distance = dr.select(found, hit.prim_uv, uv), dr.select(found, hit.t, distance)
            reach = dr.select(found, hit.t, reach)
            dr.eval(slot, face, uv, distance, reach)
        if self._moving:
            ray = _ray(segment.origin, segment.direction, reach)
            if shaded is not None:
                doubtful, active = shaded & dr.isfinite(distance), active & ~shaded
                blocked = doubtful & self._moving.scene.ray_test(ray, False, doubtful)
                distance = dr.select(blocked, dr.inf, distance)
            hit = self._moving.scene.ray_intersect_preliminary(ray, coherent=False, active=active)
            found = active & hit.is_valid()
            slot, face = dr.select(found, self._moving.name(hit, found), mi.Vector2u(slot, face))
            uv, distance = dr.select(found, hit.prim_uv, uv), dr.select(found, hit.t, distance)
        result = Hit(SurfacePoint(slot, face, uv.x, uv.y), distance)
        dr.eval(result)
        return result

    def is_clear(self, segment: Segment) -> mi.Bool:
        segment = self._skewed(segment)
        clear, active = mi.Bool(True), segment.reach > 0
        for plane in self.planes:
            ahead, _ = plane.distances(segment.origin, segment.direction)
            clear &= ~((ahead > 0) & (ahead < segment.reach))
        if self._moving:
            active &= clear
            ray = _ray(segment.origin, segment.direction, segment.reach)
            clear &= ~(active & self._moving.scene.ray_test(ray, False, active))
            dr.eval(clear)
        for tree, pose in self._static:
            active &= clear
            ray = _moved_ray(pose, segment, segment.reach)
            clear &= ~(active & tree.scene.ray_test(ray, False, active))
            dr.eval(clear)
        return clear

    def _skewed(self, segment: Segment) -> Segment:
        return Segment(segment.origin + self._skew, segment.direction, segment.reach)


def _moved_ray(pose: Sequence[mi.Vector3f], segment: Segment, reach: mi.Float) -> mi.Ray3f:
    """The ray in the frame in which `pose` gives the radar's axes and position."""
    x, y, z, radar = pose
    origin, direction = (
        x * vector.x + y * vector.y + z * vector.z for vector in (segment.origin, segment.direction)
    )
    return _ray(radar + origin, direction, reach)


def _ray(origin: mi.Vector3f, direction: mi.Vector3f, reach: mi.Float) -> mi.Ray3f:
    return mi.Ray3f(mi.Ray3f(mi.Point3f(origin), direction), reach)
