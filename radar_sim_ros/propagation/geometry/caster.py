"""Cast rays against the endless planes, the static trees and the tree of moving objects."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import Unchanging, struct
from radar_sim_ros.propagation.geometry.device_scene import SurfacePoint
from radar_sim_ros.propagation.geometry.planes import Plane
from radar_sim_ros.propagation.geometry.tables import named_table
from radar_sim_ros.propagation.geometry.trees import StaticTree, Tree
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


class Caster(Unchanging, ABC):
    """Casts rays through the scene at one instant. A kernel can take one as an argument."""

    def towards(self, location: SurfacePoint) -> "Caster":
        """Return the caster for legs to `location`. Only a rotor's copies need their own."""
        return self

    @abstractmethod
    def nearest(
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

    @abstractmethod
    def is_clear(self, segment: Segment) -> mi.Bool: ...


@struct
class SceneCaster(Caster):
    """Most scenes have one static tree, one moving tree and one plane, or less. What is missing is
    given as empty, so that they all share their kernels."""

    static: tuple[Tree, ...]
    moving: Tree | None
    rows: mi.UInt32
    """The bits of rows of four floats. The first has `EDGE_OFFSET` in metres, and half the
    clearance. Each static tree has four, with the radar's axes and position in its frame. Each
    plane then has its `plane_rows`, and one whose integers are its slot and its face."""
    plane_count: int

    @classmethod
    def of(
        cls,
        planes: Sequence[tuple[Floats, int, int]],
        static: Sequence[StaticTree],
        radar: State,
        moving: Tree | None,
        clearance: float,
    ) -> "SceneCaster":
        """`planes` has each one's `plane_rows`, slot and face."""
        count, first = max(len(planes), bool(static and moving)), 1 + 4 * len(static)
        rows = np.zeros((first + 4 * count, 4), np.float32)
        rows[0] = *EDGE_OFFSET * clearance, clearance / 2
        for own, tree in zip(rows[1:first].reshape(-1, 4, 4), static, strict=True):
            own[:3, :3], own[3, :3] = radar.rotation.T, radar.position - tree.centre
        for own, (plane, slot, face) in zip(rows[first:].reshape(-1, 4, 4), planes, strict=False):
            own[:3], own.view(np.uint32)[3, :2] = plane, (slot, face)
        trees = tuple(own.tree for own in static)
        return cls(
            trees, moving, named_table("caster", mi.UInt32, rows.view(np.uint32)), int(count)
        )

    def nearest(
        self,
        segment: Segment,
        bundled: bool = False,
        exact: bool = False,
        shadow_only: mi.Bool | None = None,
    ) -> Hit:
        segment = segment if exact else self._shifted(segment)
        active, reach = segment.reach > 0, segment.reach
        face_id, uv, distance = mi.Vector2u(0), mi.Point2f(0), mi.Float(dr.inf)
        for plane in self._planes():
            to_plane, past_plane = plane.distances(segment.origin, segment.direction)
            found = (to_plane > 0) & (to_plane < dr.minimum(reach, distance))
            face_id = dr.select(found, plane.face_id, face_id)
            plane_uv = plane.uv_at(segment.origin + to_plane * segment.direction)
            uv, distance = dr.select(found, plane_uv, uv), dr.select(found, to_plane, distance)
            reach = dr.select(found, dr.minimum(reach, past_plane), reach)
        for number, tree in enumerate(self.static):
            hit = _intersect(tree.scene, self._static_ray(number, segment, reach), active, bundled)
            found = active & hit.is_valid()
            face_id = dr.select(found, tree.face_id(hit, found), face_id)
            uv, distance = dr.select(found, hit.prim_uv, uv), dr.select(found, hit.t, distance)
            reach = dr.select(found, hit.t, reach)
        if self.moving:
            ray = _ray(segment.origin, segment.direction, reach)
            if shadow_only is not None:
                needs_test, active = shadow_only & dr.isfinite(distance), active & ~shadow_only
                blocked = needs_test & self.moving.scene.ray_test(ray, False, needs_test)
                distance = dr.select(blocked, dr.inf, distance)
            hit = self.moving.scene.ray_intersect_preliminary(ray, coherent=False, active=active)
            found = active & hit.is_valid()
            face_id = dr.select(found, self.moving.face_id(hit, found), face_id)
            uv, distance = dr.select(found, hit.prim_uv, uv), dr.select(found, hit.t, distance)
        return Hit(SurfacePoint(face_id.x, face_id.y, uv.x, uv.y), distance)

    def is_clear(self, segment: Segment) -> mi.Bool:
        segment = self._shifted(segment)
        clear, active = mi.Bool(True), segment.reach > 0
        for plane in self._planes():
            to_plane, _ = plane.distances(segment.origin, segment.direction)
            clear &= ~((to_plane > 0) & (to_plane < segment.reach))
        if self.moving:
            active &= clear
            ray = _ray(segment.origin, segment.direction, segment.reach)
            clear &= ~(active & self.moving.scene.ray_test(ray, False, active))
        for number, tree in enumerate(self.static):
            active &= clear
            ray = self._static_ray(number, segment, segment.reach)
            clear &= ~(active & tree.scene.ray_test(ray, False, active))
        return clear

    def _row(self, number: int) -> mi.Vector4f:
        bits = dr.gather(mi.Vector4u, self.rows, mi.UInt32(number))
        return dr.reinterpret_array(mi.Vector4f, bits)

    def _planes(self) -> Iterator[Plane]:
        first = 1 + 4 * len(self.static)
        for row in range(first, first + 4 * self.plane_count, 4):
            *along, normal = map(self._row, range(row, row + 3))
            face_id = dr.gather(mi.Vector2u, self.rows, mi.UInt32(2 * (row + 3)))
            yield Plane(along, normal, face_id, self._row(0).w)

    def _shifted(self, segment: Segment) -> Segment:
        return Segment(segment.origin + self._row(0).xyz, segment.direction, segment.reach)

    def _static_ray(self, number: int, segment: Segment, reach: mi.Float) -> mi.Ray3f:
        """Transform the ray to the frame of a static tree."""
        x, y, z, radar = (self._row(1 + 4 * number + row).xyz for row in range(4))
        origin, direction = (
            x * vector.x + y * vector.y + z * vector.z
            for vector in (segment.origin, segment.direction)
        )
        return _ray(radar + origin, direction, reach)


def _intersect(
    scene: mi.Scene, ray: mi.Ray3f, active: mi.Bool, bundled: bool
) -> mi.PreliminaryIntersection3f:
    if not bundled:
        return scene.ray_intersect_preliminary(ray, coherent=False, active=active)
    alone = dr.max(dr.abs(ray.d)) > AXIS_COSINE
    hit = scene.ray_intersect_preliminary(ray, coherent=True, active=active)
    own = scene.ray_intersect_preliminary(ray, coherent=False, active=active & alone)
    return dr.select(alone, own, hit)


def _ray(origin: mi.Vector3f, direction: mi.Vector3f, reach: mi.Float) -> mi.Ray3f:
    return mi.Ray3f(mi.Ray3f(mi.Point3f(origin), direction), reach)
