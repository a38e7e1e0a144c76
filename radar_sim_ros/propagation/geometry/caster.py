"""Cast rays against the endless planes, the static trees and the tree of moving objects."""

from collections.abc import Sequence

import numpy as np

from radar_sim_ros.base.backend import ON_GPU, dr, mi
from radar_sim_ros.propagation.device.kernels import struct, table
from radar_sim_ros.propagation.geometry.device_scene import SurfacePoint
from radar_sim_ros.propagation.geometry.planes import Plane
from radar_sim_ros.propagation.geometry.trees import MovingTree, StaticTree
from radar_sim_ros.scene.motion import State

EDGE_OFFSET = np.array([0.043, 0.101, 0.067])
"""A shift of every ray, in units of the clearance. A ray that meets an edge exactly, as at the
centre of a square wall, can slip between its two triangles. The shift is cheaper than a watertight
test."""
AXIS_COSINE = 1 - 1e-4
"""Rays nearer than this to an axis of a tree are never cast in bundles. Their components along it
are equal to within rounding, and Embree's test for a bundle can then miss a wall across that axis.
"""


@struct
class Segment:
    """A ray of length `reach` in the radar's frame. It hits nothing unless `reach` is positive."""

    origin: mi.Vector3f
    direction: mi.Vector3f
    reach: mi.Float


@struct
class Hit:
    location: SurfacePoint
    """Arbitrary, but safe to look up, where nothing was hit."""
    distance: mi.Float
    """Infinite where nothing was hit."""


class Caster:
    """Casts rays through the scene at one instant."""

    kernel_per_tree = ON_GPU
    """On CUDA, Dr.Jit ignores a kernel's second tree."""

    def __init__(
        self,
        planes: Sequence[Plane],
        static: Sequence[StaticTree],
        radar: State,
        moving: MovingTree | None,
        clearance: float,
    ) -> None:
        self.planes, self._moving = planes, moving
        self._offset = dr.gather(
            mi.Vector3f, table(EDGE_OFFSET * clearance, mi.Float), mi.UInt32(0)
        )
        self._static = []
        for tree in static:
            rows = table(np.vstack([radar.rotation.T, radar.position - tree.centre]), mi.Float)
            pose = [dr.gather(mi.Vector3f, rows, mi.UInt32(i)) for i in range(4)]
            self._static.append((tree, pose))

    def towards(self, location: SurfacePoint) -> "Caster":
        """Return the caster for legs to `location`. Only a rotor's copies need their own."""
        return self

    def first_hit(
        self,
        segment: Segment,
        bundled: bool = False,
        exact: bool = False,
        shadow_only: mi.Bool | None = None,
    ) -> Hit:
        """Return each segment's nearest hit.

        Set `bundled` if all lanes are in use and neighbouring rays form narrow cones, and `exact`
        to omit `EDGE_OFFSET`. A `shadow_only` lane reports no hit if a moving object blocks it,
        which needs only a shadow test.
        """
        hit = self.nearest(segment, bundled, exact, shadow_only)
        dr.eval(hit)
        return hit

    def nearest(
        self,
        segment: Segment,
        bundled: bool = False,
        exact: bool = False,
        shadow_only: mi.Bool | None = None,
    ) -> Hit:
        """Return `first_hit` without evaluating it, for use within a loop."""
        segment = segment if exact else self._shifted(segment)
        active = segment.reach > 0
        zeros = dr.zeros(mi.UInt32, len(segment.direction.x))
        slot, face, uv, distance = zeros, zeros, mi.Point2f(0), mi.Float(dr.inf)
        reach = segment.reach
        for plane in self.planes:
            to_plane, past_plane = plane.distances(segment.origin, segment.direction)
            found = (to_plane > 0) & (to_plane < dr.minimum(reach, distance))
            slot, face = dr.select(found, plane.face_id, mi.Vector2u(slot, face))
            plane_uv = plane.uv_at(segment.origin + to_plane * segment.direction)
            uv, distance = dr.select(found, plane_uv, uv), dr.select(found, to_plane, distance)
            reach = dr.select(found, dr.minimum(reach, past_plane), reach)
        for tree, pose in self._static:
            ray = _transformed_ray(pose, segment, reach)
            hit = _intersect(tree.scene, ray, active, bundled)
            found = active & hit.is_valid()
            face_id = dr.gather(mi.Vector2u, tree.face_ids, hit.prim_index, found)
            slot, face = dr.select(found, face_id, mi.Vector2u(slot, face))
            uv, distance = dr.select(found, hit.prim_uv, uv), dr.select(found, hit.t, distance)
            reach = dr.select(found, hit.t, reach)
            if self.kernel_per_tree:
                dr.eval(slot, face, uv, distance, reach)
        if self._moving:
            ray = _ray(segment.origin, segment.direction, reach)
            if shadow_only is not None:
                needs_test, active = shadow_only & dr.isfinite(distance), active & ~shadow_only
                blocked = needs_test & self._moving.scene.ray_test(ray, False, needs_test)
                distance = dr.select(blocked, dr.inf, distance)
            hit = self._moving.scene.ray_intersect_preliminary(ray, coherent=False, active=active)
            found = active & hit.is_valid()
            slot, face = dr.select(found, self._moving.face_id(hit, found), mi.Vector2u(slot, face))
            uv, distance = dr.select(found, hit.prim_uv, uv), dr.select(found, hit.t, distance)
        return Hit(SurfacePoint(slot, face, uv.x, uv.y), distance)

    def is_clear(self, segment: Segment) -> mi.Bool:
        segment = self._shifted(segment)
        clear, active = mi.Bool(True), segment.reach > 0
        for plane in self.planes:
            to_plane, _ = plane.distances(segment.origin, segment.direction)
            clear &= ~((to_plane > 0) & (to_plane < segment.reach))
        if self._moving:
            active &= clear
            ray = _ray(segment.origin, segment.direction, segment.reach)
            clear &= ~(active & self._moving.scene.ray_test(ray, False, active))
            dr.eval(clear)
        for tree, pose in self._static:
            active &= clear
            ray = _transformed_ray(pose, segment, segment.reach)
            clear &= ~(active & tree.scene.ray_test(ray, False, active))
            dr.eval(clear)
        return clear

    def _shifted(self, segment: Segment) -> Segment:
        return Segment(segment.origin + self._offset, segment.direction, segment.reach)


def _intersect(
    scene: mi.Scene, ray: mi.Ray3f, active: mi.Bool, bundled: bool
) -> mi.PreliminaryIntersection3f:
    if not bundled:
        return scene.ray_intersect_preliminary(ray, coherent=False, active=active)
    alone = dr.max(dr.abs(ray.d)) > AXIS_COSINE
    hit = scene.ray_intersect_preliminary(ray, coherent=True, active=active)
    own = scene.ray_intersect_preliminary(ray, coherent=False, active=active & alone)
    return dr.select(alone, own, hit)


def _transformed_ray(pose: Sequence[mi.Vector3f], segment: Segment, reach: mi.Float) -> mi.Ray3f:
    """Transform the ray to a tree's frame, in which `pose` gives the radar's axes and position."""
    x, y, z, radar = pose
    origin, direction = (
        x * vector.x + y * vector.y + z * vector.z for vector in (segment.origin, segment.direction)
    )
    return _ray(radar + origin, direction, reach)


def _ray(origin: mi.Vector3f, direction: mi.Vector3f, reach: mi.Float) -> mi.Ray3f:
    return mi.Ray3f(mi.Ray3f(mi.Point3f(origin), direction), reach)
