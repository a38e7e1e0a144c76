"""Find the flat reflectors that redirect most of the radar's power, without waiting for them."""

from dataclasses import replace

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import (
    blank,
    choose,
    hash_combine,
    in_place,
    kernel,
    struct,
    write,
)
from radar_sim_ros.propagation.geometry.caster import Caster, Hit, Segment
from radar_sim_ros.propagation.geometry.device_scene import SurfacePoint
from radar_sim_ros.propagation.legs import SPECULAR, SolverContext, SurfaceInteraction
from radar_sim_ros.propagation.optics.hash_table import HashTable
from radar_sim_ros.propagation.optics.routes import MAX_REFLECTORS, PLANE_TOLERANCE, Reflectors
from radar_sim_ros.propagation.optics.terrain import is_ground
from radar_sim_ros.propagation.sbr.lattice import PrimaryRays
from radar_sim_ros.propagation.transmission import walk

REFLECTOR_PROBES = 2000
"""The number of rays that look for reflectors. It is fixed, so that coherent echoes do not depend
on the solver's ray count."""
ROWS = 1 + MAX_REFLECTORS
SLAB_CONTACTS = 2**11
"""A probe's contact with the face that stops it has its lane's number, and that with the first slab
that it passes has this much more."""
COVER_DISTANCE = 1.0
"""Metres. A slab whose plane is nearer to the radar ranks lower as a reflector, in proportion. It
fills the view, but reflects towards the radar's own mounting."""


@struct
class _Planes:
    """The planes that the probes met."""

    power: HashTable
    rows: mi.UInt32
    """The number of planes, and then their rows of `power` in any order."""
    faces: mi.UInt32
    """The slot and the face of each contact."""
    images: mi.Float
    """For each contact, a row of `Reflectors.plane`."""


def find_reflectors(context: SolverContext, caster: Caster, probes: PrimaryRays) -> Reflectors:
    """Return the `MAX_REFLECTORS` planes that reflect most of the probe rays' power."""
    return _find(context, caster, probes.direction)


@kernel
def _find(context: SolverContext, caster: Caster, direction: mi.Vector3f) -> Reflectors:
    """The tables' sizes never change, so they can be made within the recording."""
    contacts = 2 * SLAB_CONTACTS
    planes = _Planes(
        HashTable.blank(contacts, 1),
        blank(mi.UInt32, 1 + contacts, 0),
        blank(mi.UInt32, 2 * contacts, 0),
        blank(mi.Float, 4 * contacts, 0),
    )
    plane, rows = blank(mi.Float, 4 * ROWS, 0), blank(mi.UInt32, ROWS, 0)
    _probe(context, caster, direction, planes)
    dr.eval()
    dr.eval(interaction := _strongest(planes, rows, plane))
    return Reflectors(interaction, plane)


def _probe(context: SolverContext, caster: Caster, direction: mi.Vector3f, planes: _Planes) -> None:
    lane = dr.arange(mi.UInt32, dr.width(direction))
    segment = Segment(mi.Vector3f(0), direction, context.max_length / 2)
    end = walk(context, caster, segment)
    _enter(context, planes, direction, end.hit, lane, slab=False)
    if end.slabs is not None:
        first = caster.nearest(replace(segment, reach=dr.select(end.slabs > 0, segment.reach, 0)))
        _enter(context, planes, direction, first, SLAB_CONTACTS + lane, slab=True)


def _enter(
    context: SolverContext,
    planes: _Planes,
    direction: mi.Vector3f,
    hit: Hit,
    contact: mi.UInt32,
    slab: bool,
) -> None:
    """Add the share of each probe's power that the face reflects to that of its plane."""
    facet = context.scene.facet(hit.location)
    patch, image = context.scene.patch(hit.location, facet), facet.image(mi.Vector3d(0))
    polarisation, normal = context.antenna.polarisation(direction), mi.Vector3f(facet.normal)
    share = context.slabs.power_shares(facet.material, polarisation, direction, normal)[0]
    share *= dr.square(context.slabs.specular_factor(facet.material, dr.dot(direction, normal)))
    if slab:
        share *= dr.minimum(mi.Float(dr.norm(image)) / (2 * COVER_DISTANCE), 1)
    useful = dr.isfinite(hit.distance) & patch.reflector & (share > 0)
    key = hash_combine(0, *mi.Vector3i(dr.round(image / PLANE_TOLERANCE)))
    row, new = planes.power.enter(key, useful)
    planes.power.add(row, 0, share, useful)
    # The largest patch stands for its plane, whichever is probed first.
    area = dr.select(is_ground(facet), dr.inf, patch.area)
    planes.power.compete(row, contact, useful, dr.rsqrt(area))
    place = dr.scatter_inc(in_place(planes.rows), mi.UInt32(0), new)
    write(planes.rows, row, 1 + place, new)
    write(planes.faces, mi.Vector2u(hit.location.slot, hit.location.face), contact, useful)
    write(planes.images, mi.Vector4f(*mi.Vector3f(image), area), contact, useful)


def _strongest(planes: _Planes, zeros: mi.UInt32, table: mi.Float) -> SurfaceInteraction:
    """Return `Reflectors.interaction`, and fill the `table` of planes. Each lane takes one row."""
    lane, count = dr.arange(mi.UInt32, len(zeros)), dr.gather(mi.UInt32, planes.rows, zeros)
    chosen: list[mi.Vector4f] = []
    own = mi.Vector4f(0), mi.Vector2u(0)

    def compare(number: mi.UInt32, best: mi.UInt64) -> tuple[mi.UInt32, mi.UInt64]:
        row = dr.gather(mi.UInt32, planes.rows, 1 + number)
        contact = planes.power.leader(row)
        plane = dr.gather(mi.Vector4f, planes.images, contact)
        # The terrain's strongest plane takes the first row, and stands for the rest.
        free = dr.isfinite(plane.w) if chosen else mi.Bool(True)
        for other in chosen:
            free &= dr.norm(plane.xyz - other.xyz) >= 4 * PLANE_TOLERANCE
        # The leading contact settles a tie.
        rank = planes.power.greatest(row, 0) << 16 | mi.UInt64(0xFFFF - contact)
        rank |= mi.UInt64(dr.isinf(plane.w)) << 63
        return number + 1, dr.maximum(best, dr.select(free, rank, 0))

    for row in range(1, ROWS):
        _, best = dr.while_loop((mi.UInt32(zeros), mi.UInt64(0)), lambda n, _: n < count, compare)
        contact, found = 0xFFFF - (mi.UInt32(best) & 0xFFFF), best >> 16 > 0
        chosen.append(dr.gather(mi.Vector4f, planes.images, contact, found))
        face = dr.gather(mi.Vector2u, planes.faces, contact, found)
        own = choose(lane == row, (chosen[-1], face), own)
    plane, (slot, face) = own
    write(table, plane, lane, plane.w > 0)
    kind = dr.select(plane.w > 0, mi.UInt32(SPECULAR), 0)
    return SurfaceInteraction(SurfacePoint(slot, face, mi.Float(0), mi.Float(0)), kind)
