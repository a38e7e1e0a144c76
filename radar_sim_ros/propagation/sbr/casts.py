"""Cast rays, and record the faces that they meet. A ray has a contact with each slab that it
enters, and with the face that stops it."""

from dataclasses import replace
from functools import partial, reduce
from typing import Protocol

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.branches import otherwise, when
from radar_sim_ros.propagation.device.kernels import struct, take
from radar_sim_ros.propagation.device.lanes import Lanes
from radar_sim_ros.propagation.geometry.caster import Caster, Hit, Segment
from radar_sim_ros.propagation.geometry.device_scene import NO_FACE, SurfacePoint
from radar_sim_ros.propagation.legs import SPECULAR, SolverContext
from radar_sim_ros.propagation.optics.routes import Reflectors
from radar_sim_ros.propagation.sbr.body_samples import BodySamples, is_distant
from radar_sim_ros.propagation.sbr.bounce import (
    BLOCKED,
    OVERSHOOT,
    UNKNOWN,
    Arrival,
    RayHits,
    Rays,
    from_radar,
    hits_of,
    outgoing_segment,
    reflection_of,
    scattering_of,
    survival_rate,
)
from radar_sim_ros.propagation.sbr.lattice import PrimaryRays, Probes
from radar_sim_ros.propagation.sbr.scatterers import direct_cells
from radar_sim_ros.propagation.transmission import Walk, walk

AIM_TOLERANCE = 0.01
"""The share of its distance by which rounding may put a sample's face nearer or further."""
NEAREST_WINDOW = 1.0
"""Metres. A transparent body that is nearer may be the radar's cover, and gets all the rays."""


class Arrivals(Protocol):
    """Rays that have been cast."""

    contacts: mi.UInt32
    """How many hits each gives."""

    def at(
        self,
        context: SolverContext,
        reflectors: Reflectors | None,
        lane: mi.UInt32,
        number: mi.UInt32,
    ) -> Arrival:
        """Return contact `number` of the ray in `lane`."""


@struct
class Cast:
    rays: Rays
    target: mi.Vector2u
    """The slot and face at which a primary ray is aimed, or `NO_FACE`."""
    importance: mi.Float
    """`Arrival.power`: for a lattice ray, the relative gain over the share that is cast."""
    end: Walk
    contacts: mi.UInt32
    """Those of a ray that passes through slabs are all counted, to be judged when they are read."""

    @classmethod
    def of(
        cls,
        context: SolverContext,
        reflectors: Reflectors | None,
        rays: Rays,
        target: mi.Vector2u,
        end: Walk,
    ) -> "Cast":
        kept = _is_kept(context, reflectors, rays, target, end.hit, None)
        contacts = mi.UInt32(kept)
        if end.slabs is not None:
            contacts = dr.select(end.slabs > 0, end.slabs + mi.UInt32(~end.clear), contacts)
        return cls(rays, target, mi.Float(1), replace(end, within=None), contacts)

    def at(
        self,
        context: SolverContext,
        reflectors: Reflectors | None,
        lane: mi.UInt32,
        number: mi.UInt32,
    ) -> Arrival:
        rays, power, end = take((self.rays, self.importance, self.end), lane)

        def among_slabs() -> tuple[Hit, mi.UInt32, mi.Float]:
            hit, passage = end.contact(context, number)
            kept = _is_kept(context, reflectors, rays, take(self.target, lane), hit, passage)
            return hit, passage, dr.select(kept, power, 0)

        found = end.hit, end.passage, power
        if end.slabs is not None:
            found = otherwise(end.slabs > 0, among_slabs, found)
        return Arrival(rays, *found, rays.key, mi.UInt32(UNKNOWN))


def shares_to_cast(
    context: SolverContext, caster: Caster, probes: Probes, solid_angle: mi.Float
) -> mi.Float:
    """Return the share of each tile's rays that is needed: 1/4, 1/2 or 1.

    It suffices for the cells at all four corners, and for the rays that scenery reflects. A near
    body reflects and transmits as many as its cells get. A corner on a body that has aimed rays
    needs only the least share.
    """
    reach = OVERSHOOT / 2 * context.max_length
    hit = caster.nearest(Segment(mi.Vector3f(0), probes.direction, reach))
    rays, facet = from_radar(probes.direction, solid_angle, 0), context.scene.facet(hit.location)
    patch = context.scene.patch(hit.location, facet)
    cells = direct_cells(context, hit.location, facet, patch, solid_angle, mi.Float(1))
    hits = hits_of(context, Arrival(rays, hit, None, probes.importance, rays.key, UNKNOWN))
    is_body = dr.gather(mi.Float, context.scene.links.cell, hit.location.slot) > 0
    known = dr.isfinite(hit.distance)
    if context.crossings:
        opaque = ~context.crossings.may_transmit(context.scene, hit.location)
        known &= opaque | is_body & (hit.distance > NEAREST_WINDOW)
    needed = dr.select(known, dr.maximum(cells.share_needed, hits.reflected & ~is_body), 1)
    aimed_at = dr.gather(mi.Bool, context.scene.links.aimed_at, hit.location.slot)
    needed &= ~(aimed_at & dr.isfinite(hit.distance))
    share = dr.select(needed <= 0.25, 0.25, dr.select(needed <= 0.5, 0.5, mi.Float(1)))
    dr.eval(share)
    others = (dr.gather(mi.Float, share, corner) for corner in probes.corners)
    dr.eval(share := reduce(dr.maximum, others, share))
    return share


def cast_lattice(
    context: SolverContext,
    caster: Caster,
    launch: PrimaryRays,
    shares: mi.Float,
    all_moving_aimed_at: bool,
) -> Cast:
    """Moving objects only cast shadows if all that are in view have aimed rays."""
    share, target = dr.gather(mi.Float, shares, launch.tile), mi.Vector2u(NO_FACE)
    rays = from_radar(launch.direction, launch.solid_angle / share, launch.roulette_sample)
    rays.survival_probability, wanted = share, launch.roulette_sample < share

    def follow() -> tuple[Walk, mi.UInt32]:
        reach = dr.select(wanted, OVERSHOOT / 2 * context.max_length, 0)
        segment = Segment(mi.Vector3f(0), rays.direction, reach)
        shadow_only = mi.Bool(True) if all_moving_aimed_at else None
        end = walk(context, caster, segment, bundled=True, exact=True, shadow_only=shadow_only)
        cast = Cast.of(context, None, rays, target, end)
        return cast.end, cast.contacts

    return Cast(rays, target, launch.importance / share, *when(wanted, follow))


def cast_aimed(
    context: SolverContext, caster: Caster, samples: BodySamples
) -> tuple[Cast, mi.UInt32]:
    """Cast a ray straight at each sample that is in view. Also return its `RayHits.sight`."""
    location, distance = samples.location, dr.norm(samples.point)
    direction = samples.point / distance
    solid_angle = dr.abs(dr.dot(samples.area, direction)) / dr.square(distance)
    wanted = context.antenna.sees(direction) & (2 * distance < context.max_length)
    wanted &= ~context.scene.is_inner(location, samples.area, direction) & (solid_angle > 0)
    rays = from_radar(direction, solid_angle, samples.roulette_sample)
    target = mi.Vector2u(location.slot, location.face)

    def follow() -> tuple[Walk, mi.UInt32]:
        reach = distance * (1 + AIM_TOLERANCE) + context.scene.clearance
        if context.crossings:
            passes = context.crossings.may_transmit(context.scene, location)
            reach = dr.select(passes, OVERSHOOT / 2 * context.max_length, reach)
        segment = Segment(mi.Vector3f(0), direction, dr.select(wanted, reach, 0))
        end = walk(context, caster, segment, bundled=True, exact=True)
        cast = Cast.of(context, None, rays, target, end)
        return cast.end, cast.contacts

    end, contacts = when(wanted, follow)
    met = end.hit.location
    arrives = ~end.clear & (met.slot == location.slot) & (met.face == location.face)
    blocked = ~wanted | (end.hit.distance < (1 - AIM_TOLERANCE) * distance)
    passage = mi.UInt32(0) if end.passage is None else end.passage
    sight = dr.select(blocked, BLOCKED, dr.select(arrives, passage, UNKNOWN))
    return Cast(rays, target, mi.Float(1), end, contacts), sight


def cast_onward(
    context: SolverContext,
    caster: Caster,
    hits: RayHits,
    weight: mi.Float,
    onward: Lanes,
    reflectors: Reflectors | None,
    seed: mi.UInt64,
) -> Cast:
    """Cast the reflected rays, and then those that the cells of this `weight` scatter."""

    def reflected(lane: mi.UInt32, _: mi.UInt32) -> Rays:
        own = take(hits, lane)
        return reflection_of(context, own, survival_rate(own.rays, own.reflected))

    def scattered(lane: mi.UInt32, _: mi.UInt32) -> Rays:
        return scattering_of(context, *take((hits, weight), lane), seed)

    rays = onward.read(reflected, scattered)
    segment = outgoing_segment(context, rays)
    segment.reach = dr.select(onward.used, segment.reach, 0)
    return Cast.of(context, reflectors, rays, mi.Vector2u(NO_FACE), walk(context, caster, segment))


def record_hits(
    context: SolverContext,
    casts: tuple[Arrivals, ...],
    contacts: Lanes,
    reflectors: Reflectors | None,
) -> RayHits:
    arrival = contacts.read(*(partial(cast.at, context, reflectors) for cast in casts))
    # Nothing comes of a hit that has no power.
    return hits_of(context, replace(arrival, power=dr.select(contacts.used, arrival.power, 0)))


def _is_kept(
    context: SolverContext,
    reflectors: Reflectors | None,
    rays: Rays,
    target: mi.Vector2u,
    hit: Hit,
    passage: mi.UInt32 | None,
) -> mi.Bool:
    """Return whether the contact exists and is this ray's, so that no surface is sampled twice."""
    found = dr.isfinite(hit.distance)
    if not rays.chain:
        owner = _aimed_face(context, hit.location, passage, rays.direction)
        return found & (owner.y == target.y) & ((owner.x == target.x) | (target.y == NO_FACE))
    if reflectors and len(rays.chain) <= 2:
        return found & ~_has_routed_rays(context, reflectors, rays, hit.location, found)
    return found


def _aimed_face(
    context: SolverContext,
    location: SurfacePoint,
    passage: mi.UInt32 | None,
    direction: mi.Vector3f,
) -> mi.Vector2u:
    """Return the slot and face whose aimed rays a primary contact belongs to, or `NO_FACE`.

    A face at which rays are aimed belongs to those rays. Any other face belongs to the rays aimed
    at the last such face in front of it, or if there is none, to the lattice.
    """
    own = mi.Vector2u(location.slot, location.face)
    if passage is None:
        return dr.select(dr.gather(mi.Bool, context.scene.links.aimed_at, own.x), own, NO_FACE)

    def is_aimed_at(location: SurfacePoint) -> mi.Bool:
        aimed_at = dr.gather(mi.Bool, context.scene.links.aimed_at, location.slot)
        normal = mi.Vector3f(context.scene.facet(location).normal)
        return aimed_at & ~context.scene.is_inner(location, normal, direction)

    def step_back(row: mi.UInt32, owner: mi.Vector2u) -> tuple[mi.UInt32, mi.Vector2u]:
        assert context.crossings
        entry = dr.gather(mi.Vector2u, context.crossings.face, 2 * row)
        aimed_at = is_aimed_at(SurfacePoint(entry.x, entry.y, mi.Float(0), mi.Float(0)))
        previous = dr.gather(mi.UInt32, context.crossings.links, 4 * row)
        return dr.select(aimed_at, 0, previous), dr.select(aimed_at, entry, owner)

    first = dr.gather(mi.Bool, context.scene.links.aimed_at, own.x) & (passage == 0)
    aimed_at = first | is_aimed_at(location)
    start = dr.select(aimed_at, 0, passage), dr.select(aimed_at, own, NO_FACE)
    return dr.while_loop(start, lambda row, _: row > 0, step_back)[1]


def _has_routed_rays(
    context: SolverContext,
    reflectors: Reflectors,
    rays: Rays,
    location: SurfacePoint,
    active: mi.Bool,
) -> mi.Bool:
    """Return whether the hit is on a body at which `via_reflectors` aims rays by the same route."""

    def is_on_route() -> mi.Bool:
        target = context.scene.facet(location)
        own = ~context.scene.is_inner(location, mi.Vector3f(target.normal), rays.direction)
        for interaction in rays.chain:
            own &= reflectors.include(context.scene.facet(interaction.location))
        last = context.scene.facet(rays.chain[-1].location)
        return own & (last.height(mi.Vector3d(0)) * last.height(target.point) > 0)

    aimed_at = dr.gather(mi.Bool, context.scene.links.aimed_at, location.slot, active)
    for interaction in rays.chain:
        aimed_at &= interaction.kind == SPECULAR
    if len(rays.chain) == 2:
        aimed_at &= is_distant(context, location)
    return when(aimed_at, is_on_route)
