"""Casters that add a few links, which only some rays can hit, to the rest of the scene."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import choose, padded, table, upload
from radar_sim_ros.propagation.geometry.caster import Caster, Hit, Segment
from radar_sim_ros.propagation.geometry.device_scene import LinkTable, SurfacePoint
from radar_sim_ros.propagation.geometry.rotors import Rotors
from radar_sim_ros.scene.probing import BOX_MARGIN


class ExtendedCaster(Caster, ABC):
    """The scene of the caster `rest`, and whatever `_extra_hit` adds to it."""

    def __init__(self, rest: Caster) -> None:
        self._rest, self.planes = rest, rest.planes

    @abstractmethod
    def _extra_hit(self, segment: Segment, exact: bool) -> Hit: ...

    def nearest(
        self,
        segment: Segment,
        bundled: bool = False,
        exact: bool = False,
        shadow_only: mi.Bool | None = None,
    ) -> Hit:
        hit = self._rest.nearest(segment, bundled, exact, shadow_only)
        if self.kernel_per_tree:
            dr.eval(hit)
        shorter = replace(segment, reach=dr.minimum(segment.reach, hit.distance))
        extra = self._extra_hit(shorter, exact)
        return choose(dr.isfinite(extra.distance), extra, hit)

    def is_clear(self, segment: Segment) -> mi.Bool:
        clear = self._rest.is_clear(segment)
        extra = self._extra_hit(replace(segment, reach=segment.reach & clear), exact=False)
        clear &= ~dr.isfinite(extra.distance)
        dr.eval(clear)
        return clear


class CarrierCaster(ExtendedCaster):
    """Adds an object that the radar is built into. Only rays from outside its box can hit it."""

    def __init__(self, rest: Caster, carrier: Caster, pose: Floats, bounds: Floats) -> None:
        """`pose` has the object's axes and origin in the radar's frame, as rows."""
        super().__init__(rest)
        axes, origin = pose[:3], pose[3]
        # A robot's joints can move the radar out of the robot's bounding box at rest.
        corners = np.vstack([bounds + axes @ origin, np.zeros(3)])
        low, high = corners.min(axis=0) - BOX_MARGIN, corners.max(axis=0) + BOX_MARGIN
        rows = table(padded(np.vstack([axes, low, high])), mi.Float)
        *self._axes, self._low, self._high = (
            dr.gather(mi.Vector4f, rows, mi.UInt32(row)).xyz for row in range(5)
        )
        dr.eval(self._axes, self._low, self._high)
        self._carrier = carrier

    def _extra_hit(self, segment: Segment, exact: bool) -> Hit:
        start = _along(self._axes, segment.origin)
        outside = dr.any((start < self._low) | (start > self._high))
        return self._carrier.nearest(replace(segment, reach=segment.reach & outside), exact=exact)


class RotorCaster(Caster):
    """Casts legs to the copies of `Rotors`. A copy is shadowed by `rest`, and by the rotors on its
    own mount, itself included, as they are at its instant."""

    def __init__(self, rest: Caster, rotors: Rotors, links: LinkTable, first_copy: int) -> None:
        self._rest, self._links = rest, links
        first_faces = (upload(faces.start, mi.UInt32) for faces in rotors.faces)
        self._members = list(zip(rotors.casters, first_faces, strict=True))
        slots = np.arange(len(links.owner))
        first_members = slots - np.maximum(slots - first_copy, 0) % len(self._members)
        self._first_member = table(first_members, mi.UInt32)

    def towards(self, location: SurfacePoint) -> Caster:
        caster, first = self._rest, dr.gather(mi.UInt32, self._first_member, location.slot)
        for number, (mesh, first_face) in enumerate(self._members):
            caster = _PosedMeshCaster(caster, mesh, self._links, first + number, first_face)
        return caster


class _PosedMeshCaster(ExtendedCaster):
    """Adds a mesh, which each lane sees at the pose of its own `slot`."""

    def __init__(
        self, rest: Caster, mesh: Caster, links: LinkTable, slot: mi.UInt32, first_face: mi.UInt32
    ) -> None:
        super().__init__(rest)
        self._mesh, self._links, self._slot, self._first_face = mesh, links, slot, first_face

    def _extra_hit(self, segment: Segment, exact: bool) -> Hit:
        *axes, origin = (
            mi.Vector3f(dr.gather(mi.Vector4d, self._links.pose, 4 * self._slot + row).xyz)
            for row in range(4)
        )
        start, direction = _along(axes, segment.origin - origin), _along(axes, segment.direction)
        hit = self._mesh.nearest(Segment(start, direction, segment.reach), exact=exact)
        face = self._first_face + hit.location.face
        return Hit(replace(hit.location, slot=self._slot, face=face), hit.distance)


def _along(axes: Sequence[mi.Vector3f], vector: mi.Vector3f) -> mi.Vector3f:
    return mi.Vector3f(*(dr.dot(axis, vector) for axis in axes))
