"""Casters that add a few links, which only some rays can hit, to the rest of the scene."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import choose, padded, struct, table
from radar_sim_ros.propagation.geometry.caster import Caster, Hit, Segment
from radar_sim_ros.propagation.geometry.device_scene import LinkTable, SurfacePoint
from radar_sim_ros.propagation.geometry.rotors import Rotors
from radar_sim_ros.propagation.geometry.tables import named_table
from radar_sim_ros.scene.probing import BOX_MARGIN


class ExtendedCaster(Caster):
    """The scene of the caster `rest`, and whatever `_extra_hit` adds to it."""

    rest: Caster

    @abstractmethod
    def _extra_hit(self, segment: Segment, exact: bool) -> Hit: ...

    def nearest(
        self,
        segment: Segment,
        bundled: bool = False,
        exact: bool = False,
        shadow_only: mi.Bool | None = None,
    ) -> Hit:
        hit = self.rest.nearest(segment, bundled, exact, shadow_only)
        shorter = replace(segment, reach=dr.minimum(segment.reach, hit.distance))
        extra = self._extra_hit(shorter, exact)
        return choose(dr.isfinite(extra.distance), extra, hit)

    def is_clear(self, segment: Segment) -> mi.Bool:
        clear = self.rest.is_clear(segment)
        extra = self._extra_hit(replace(segment, reach=segment.reach & clear), exact=False)
        return clear & ~dr.isfinite(extra.distance)


@struct
class CarrierCaster(ExtendedCaster):
    """Adds an object that the radar is built into. Only rays from outside its box can hit it."""

    rest: Caster
    carrier: Caster
    box: mi.Float
    """`padded` rows: the object's axes, and the box's low and high corners along them."""

    @classmethod
    def of(cls, rest: Caster, carrier: Caster, pose: Floats, bounds: Floats) -> "CarrierCaster":
        """`pose` has the object's axes and origin in the radar's frame, as rows."""
        axes, origin = pose[:3], pose[3]
        # A robot's joints can move the radar out of the robot's bounding box at rest.
        corners = np.vstack([bounds + axes @ origin, np.zeros(3)])
        low, high = corners.min(axis=0) - BOX_MARGIN, corners.max(axis=0) + BOX_MARGIN
        return cls(
            rest, carrier, named_table("box", mi.Float, padded(np.vstack([axes, low, high])))
        )

    def _extra_hit(self, segment: Segment, exact: bool) -> Hit:
        *axes, low, high = (dr.gather(mi.Vector4f, self.box, mi.UInt32(n)).xyz for n in range(5))
        start = _along(axes, segment.origin)
        outside = dr.any((start < low) | (start > high))
        return self.carrier.nearest(replace(segment, reach=segment.reach & outside), exact=exact)


@struct
class RotorCaster(Caster):
    """Casts legs to the copies of `Rotors`. A copy is shadowed by `rest`, and by the rotors on its
    own mount, itself included, as they are at its instant."""

    rest: Caster
    members: tuple[Caster, ...]
    first_faces: mi.UInt32
    """One per member."""
    first_member: mi.UInt32
    """For each slot, that of the first rotor on the same mount at the same instant."""
    poses: mi.Float64
    """`LinkTable.pose`."""

    @classmethod
    def of(cls, rest: Caster, rotors: Rotors, links: LinkTable, first_copy: int) -> "RotorCaster":
        slots = np.arange(len(links.owner))
        first_members = slots - np.maximum(slots - first_copy, 0) % len(rotors.casters)
        first_faces = table([faces.start for faces in rotors.faces], mi.UInt32)
        members = tuple(rotors.casters)
        return cls(rest, members, first_faces, table(first_members, mi.UInt32), links.pose)

    def towards(self, location: SurfacePoint) -> Caster:
        caster, first = self.rest, dr.gather(mi.UInt32, self.first_member, location.slot)
        for number, mesh in enumerate(self.members):
            first_face = dr.gather(mi.UInt32, self.first_faces, mi.UInt32(number))
            caster = _PosedMeshCaster(caster, mesh, self.poses, first + number, first_face)
        return caster

    def nearest(
        self,
        segment: Segment,
        bundled: bool = False,
        exact: bool = False,
        shadow_only: mi.Bool | None = None,
    ) -> Hit:
        return self.rest.nearest(segment, bundled, exact, shadow_only)

    def is_clear(self, segment: Segment) -> mi.Bool:
        return self.rest.is_clear(segment)


@dataclass
class _PosedMeshCaster(ExtendedCaster):
    """Adds a mesh, which each lane sees at the pose of its own `slot`."""

    rest: Caster
    mesh: Caster
    poses: mi.Float64
    slot: mi.UInt32
    first_face: mi.UInt32

    def _extra_hit(self, segment: Segment, exact: bool) -> Hit:
        *axes, origin = (
            mi.Vector3f(dr.gather(mi.Vector4d, self.poses, 4 * self.slot + row).xyz)
            for row in range(4)
        )
        start, direction = _along(axes, segment.origin - origin), _along(axes, segment.direction)
        hit = self.mesh.nearest(Segment(start, direction, segment.reach), exact=exact)
        face = self.first_face + hit.location.face
        return Hit(replace(hit.location, slot=self.slot, face=face), hit.distance)


def _along(axes: Sequence[mi.Vector3f], vector: mi.Vector3f) -> mi.Vector3f:
    return mi.Vector3f(*(dr.dot(axis, vector) for axis in axes))
