"""The scene at one instant as flat tables on the device, and the look-ups that kernels use.

Everything is in the radar's frame, with the radar at rest at the origin. Positions are float64,
because the wavelength is millimetres and a scene may be kilometres wide. Vectors are `padded`.
"""

from dataclasses import dataclass

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import struct

BODY_CELL_ANGLE = 0.016
"""Radians that a body's scatterer cell spans. It is fixed, so the echo ignores the ray count."""
MIRROR_ZONES = 16.0
"""A flat patch wider than this many times sqrt(wavelength * distance) acts as an endless mirror."""
BROAD_ZONES = 2.0
"""A patch wider than this many Fresnel zones reflects about as much as an endless mirror."""
REFLECTOR_LENGTH = 4.0
"""Metres. A strip this long gives multipath to bodies, if it also spans enough Fresnel zones."""
NO_FACE = 2**32 - 1


@struct
class Faces:
    """The faces of all distinct meshes, concatenated. `PreparedMesh` describes most fields."""

    corners: mi.UInt32
    """Three vertex indices, then the material index."""
    outline: mi.Float
    area_before: mi.Float64
    """The total area of all earlier faces, at rest."""
    guide: mi.UInt32
    """A guide table for area sampling: entry k of a mesh's n is the face at k / n of its area."""
    representative: mi.UInt32
    neighbour: mi.UInt32
    outward: mi.Float
    homogeneous: mi.Bool
    terrain: mi.Bool
    patch: mi.UInt32
    patch_centre: mi.Float
    patch_size: mi.Float
    """Per patch: radius, area, width, and fraction of the link's area."""
    panel: mi.UInt32
    """Two per face, as in `Panels.of_face`, with `NO_FACE` for none."""
    panel_axis: mi.Float
    square_share: mi.Float
    bulge: mi.UInt32
    """Per face, as in `Bulges.of_face`, with `NO_FACE` for none."""
    bulge_offsets: mi.Float


@struct
class LinkTable:
    """One row, called a slot, for each link of each object."""

    pose: mi.Float64
    """Four vectors per row: the link's axes, then its origin."""
    twist: mi.Float
    """Two vectors per row: the velocity of the origin, and the angular velocity."""
    owner: mi.UInt32
    """The object's index."""
    first_vertex: mi.UInt32
    cell: mi.Float
    """The maximum width of a scatterer cell in metres if the object is a body, otherwise zero."""
    aimed_at: mi.Bool
    endless: mi.Bool
    first_cell: mi.UInt32
    """Two per row: the column and row of the finest scatterer cell at the first corner of an
    endless plane's face, which moves with the radar. Zero for any other link."""


@struct
class SurfacePoint:
    """A point fixed to a face: corner 0 + u (corner 1 - corner 0) + v (corner 2 - corner 0)."""

    slot: mi.UInt32
    face: mi.UInt32
    u: mi.Float
    v: mi.Float


@dataclass
class Facet:
    """A `SurfacePoint`, placed in the scene. Dr.Jit drops the arithmetic for unread fields."""

    point: mi.Vector3d
    normal: mi.Vector3d
    """It may point to either side, as surfaces are two-sided."""
    corners: tuple[mi.Vector3d, ...]
    origin_velocity: mi.Vector3f
    """The link's rigid velocity field at the radar's origin."""
    angular_velocity: mi.Vector3f
    deformation_rate: mi.Vector3f
    material: mi.UInt32
    owner: mi.UInt32
    terrain: mi.Bool
    """Whether it is of a smooth ground, which is a mirror with no edges however small its faces."""

    def velocity_at(self, point: mi.Vector3d) -> mi.Vector3f:
        """Return v + w x r for a point on the facet's plane."""
        turning = dr.cross(self.angular_velocity, mi.Vector3f(point))
        return self.origin_velocity + self.deformation_rate + turning

    def height(self, point: mi.Vector3d) -> mi.Float64:
        return dr.dot(point - self.point, self.normal)

    def image(self, point: mi.Vector3d) -> mi.Vector3d:
        return point - 2 * self.height(point) * self.normal

    def facing(self, direction: mi.Vector3f) -> mi.Vector3f:
        """Return the normal on the side that a wave travelling along `direction` meets."""
        normal = mi.Vector3f(self.normal)
        return dr.mulsign(normal, -dr.dot(normal, direction))


@dataclass
class Patch:
    """The flat region that a facet is part of."""

    number: mi.UInt32
    zone: mi.Float
    """sqrt(wavelength * distance): the size of a Fresnel zone at the patch's nearest point."""
    centre: mi.Vector3f
    radius: mi.Float
    area: mi.Float
    width: mi.Float
    share: mi.Float
    """Its fraction of the link's area."""
    broad: mi.Bool
    mirror: mi.Bool
    reflector: mi.Bool
    """Whether it gives multipath to bodies: a mirror, or a long strip such as a guard rail."""

    def nearest(self, point: mi.Vector3d) -> mi.Vector3f:
        """Return the point nearest to `point` within the patch's bounding sphere."""
        offset = mi.Vector3f(point) - self.centre
        return self.centre + offset * dr.minimum(self.radius * dr.rsqrt(dr.squared_norm(offset)), 1)


@dataclass
class Panel:
    """The part of a vehicle's body, if any, that one side of a facet belongs to."""

    exists: mi.Bool
    number: mi.UInt32
    axis: mi.Vector3f
    """The axis of the body along which it faces."""
    axis_number: mi.Float
    square_share: mi.Float


@dataclass
class Bulge:
    """How a round surface departs from the flat face that stands for it."""

    exists: mi.Bool
    offsets: list[mi.Vector3f]
    skews: list[mi.Float]
    """For each edge, as in `Bulges.offsets`. They are zero on a flat face."""

    def at(self, uv: mi.Vector2f) -> mi.Vector3f:
        """Return the offset from the face's point at `uv` to the surface."""
        weights = 1 - uv.x - uv.y, uv.x, uv.y
        total = mi.Vector3f(0)
        for edge, (offset, skew) in enumerate(zip(self.offsets, self.skews, strict=True)):
            a, b = weights[edge], weights[edge - 2]
            total += offset * (4 * a * b * (1 + skew * (a - b)))
        return total

    def change(self, uv: mi.Vector2f, step: mi.Vector2f) -> mi.Vector3f:
        """Return the derivative of `at` along `step`."""
        weights, steps = (1 - uv.x - uv.y, uv.x, uv.y), (-step.x - step.y, step.x, step.y)
        total = mi.Vector3f(0)
        for edge, (offset, skew) in enumerate(zip(self.offsets, self.skews, strict=True)):
            a, b, da, db = weights[edge], weights[edge - 2], steps[edge], steps[edge - 2]
            rate = (da * b + a * db) * (1 + skew * (a - b)) + a * b * skew * (da - db)
            total += offset * (4 * rate)
        return total


@struct
class DeviceScene:
    faces: Faces
    links: LinkTable
    vertices: mi.Float64
    """In each link's own frame."""
    vertex_velocities: mi.Float
    """In each link's own frame; zero unless the link deforms."""
    wavelength: mi.Float
    clearance: mi.Float
    """Metres off a surface that a ray must start, so that float32 casting does not hit it again."""
    has_terrain: bool

    def facet(self, location: SurfacePoint) -> Facet:
        links = self.links
        corners = dr.gather(mi.Vector4u, self.faces.corners, location.face)
        index = corners.xyz + dr.gather(mi.UInt32, links.first_vertex, location.slot)
        *axes, origin = self._pose(location.slot)
        local = [dr.gather(mi.Vector4d, self.vertices, i).xyz for i in index]
        base, side = (_rotate(axes, corner - local[0]) for corner in local[1:])
        first = origin + _rotate(axes, local[0])

        velocity, angular_velocity = (_vector(links.twist, 2 * location.slot + i) for i in (0, 1))
        a, b, c = (_vector(self.vertex_velocities, i) for i in index)
        deformation = _rotate(
            [mi.Vector3f(axis) for axis in axes], a + location.u * (b - a) + location.v * (c - a)
        )
        return Facet(
            point=first + mi.Float64(location.u) * base + mi.Float64(location.v) * side,
            normal=dr.normalize(dr.cross(base, side)),
            corners=(first, first + base, first + side),
            origin_velocity=velocity - dr.cross(angular_velocity, mi.Vector3f(origin)),
            angular_velocity=angular_velocity,
            deformation_rate=deformation,
            material=corners.w,
            owner=dr.gather(mi.UInt32, links.owner, location.slot),
            terrain=self.is_terrain(location.face),
        )

    def patch(self, location: SurfacePoint, facet: Facet) -> Patch:
        number = dr.gather(mi.UInt32, self.faces.patch, location.face)
        radius, area, width, share = dr.gather(mi.Vector4f, self.faces.patch_size, number)
        *axes, origin = (mi.Vector3f(vector) for vector in self._pose(location.slot))
        centre = origin + _rotate(axes, _vector(self.faces.patch_centre, number))
        height = dr.abs(dr.dot(centre, mi.Vector3f(facet.normal)))
        lateral = dr.safe_sqrt(dr.squared_norm(centre) - dr.square(height))
        distance = dr.hypot(height, dr.maximum(lateral - radius, 0))
        zone = dr.sqrt(self.wavelength * dr.maximum(distance, 1))
        broad, mirror = (facet.terrain | (width > n * zone) for n in (BROAD_ZONES, MIRROR_ZONES))
        strip = (radius > dr.maximum(MIRROR_ZONES * zone, REFLECTOR_LENGTH / 2)) & (width > zone)
        kinds = broad, mirror, mirror | strip
        return Patch(number, zone, centre, radius, area, width, share, *kinds)

    def patch_id(self, location: SurfacePoint) -> mi.UInt64:
        """Return a number that only the points of this patch of this link have."""
        patch = dr.gather(mi.UInt32, self.faces.patch, location.face)
        return mi.UInt64(location.slot) << 32 | mi.UInt64(patch)

    def panel(self, location: SurfacePoint, facet: Facet, direction: mi.Vector3f) -> Panel:
        """Return the panel of the side that a wave travelling along `direction` meets."""
        behind = dr.dot(mi.Vector3f(facet.normal), direction) > 0
        number = dr.gather(mi.UInt32, self.faces.panel, 2 * location.face + mi.UInt32(behind))
        exists = number != NO_FACE
        row = dr.gather(mi.Vector4f, self.faces.panel_axis, number, exists)
        share = dr.gather(mi.Float, self.faces.square_share, number, exists)
        axes = [mi.Vector3f(axis) for axis in self._pose(location.slot)[:3]]
        return Panel(exists, number, _rotate(axes, row.xyz), row.w, share)

    def is_terrain(self, face: mi.UInt32) -> mi.Bool:
        return dr.gather(mi.Bool, self.faces.terrain, face) if self.has_terrain else mi.Bool(False)

    def is_round(self, face: mi.UInt32) -> mi.Bool:
        return dr.gather(mi.UInt32, self.faces.bulge, face) != NO_FACE

    def bulge(self, location: SurfacePoint) -> Bulge:
        row = dr.gather(mi.UInt32, self.faces.bulge, location.face)
        axes = [mi.Vector3f(axis) for axis in self._pose(location.slot)[:3]]
        exists = row != NO_FACE
        edges = [
            dr.gather(mi.Vector4f, self.faces.bulge_offsets, 3 * row + n, exists) for n in range(3)
        ]
        return Bulge(exists, [_rotate(axes, e.xyz) for e in edges], [e.w for e in edges])

    def placed(self, slot: mi.UInt32, point: mi.Vector3d) -> mi.Vector3d:
        """Transform a point from the link's frame to the radar's."""
        *axes, origin = self._pose(slot)
        return origin + _rotate(axes, point)

    def outline(self, face: mi.UInt32) -> mi.Vector3f:
        return _vector(self.faces.outline, face)

    def is_inner(
        self, location: SurfacePoint, normal: mi.Vector3f, direction: mi.Vector3f
    ) -> mi.Bool:
        """Return whether a wave along `direction` meets the face from inside a closed body."""
        body = dr.gather(mi.Float, self.links.cell, location.slot) > 0
        return (
            dr.gather(mi.Float, self.faces.outward, location.face, body) * dr.dot(normal, direction)
            > 0
        )

    def _pose(self, slot: mi.UInt32) -> list[mi.Vector3d]:
        return [dr.gather(mi.Vector4d, self.links.pose, 4 * slot + i).xyz for i in range(4)]


def _vector(table: mi.Float, row: mi.UInt32) -> mi.Vector3f:
    return dr.gather(mi.Vector4f, table, row).xyz


def _rotate(axes: list[mi.Vector3d], vector: mi.Vector3d) -> mi.Vector3d:
    return dr.fma(axes[0], vector.x, dr.fma(axes[1], vector.y, axes[2] * vector.z))
