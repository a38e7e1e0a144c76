"""Cast rays, and record the faces that they meet. A ray has a contact with each slab that it
enters, and with the face that stops it."""

from dataclasses import replace
from functools import partial
from typing import Protocol

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.branches import otherwise, when
from radar_sim_ros.propagation.device.kernels import kernel, struct, take
from radar_sim_ros.propagation.device.lockstep import Merged
from radar_sim_ros.propagation.geometry.caster import Caster, Hit, Segment
from radar_sim_ros.propagation.geometry.device_scene import NO_FACE, SurfacePoint
from radar_sim_ros.propagation.geometry.world import Snapshot
from radar_sim_ros.propagation.legs import SPECULAR, SolverContext
from radar_sim_ros.propagation.optics.routes import Reflectors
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
from radar_sim_ros.propagation.sbr.launch import BodySamples, PrimaryRays, is_distant
from radar_sim_ros.propagation.transmission import Walk, walk

AIM_TOLERANCE = 0.01
"""The share of its distance by which rounding may put a sample's face nearer or further."""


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
    """The antenna's gain along a lattice ray, relative to its peak. It guides Russian roulette."""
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


def cast_lattice(context: SolverContext, snapshot: Snapshot, launch: PrimaryRays) -> Cast:
    return _cast_lattice(context, snapshot.caster, launch, snapshot.all_moving_aimed_at)


@kernel
def _cast_lattice(
    context: SolverContext, caster: Caster, launch: PrimaryRays, all_moving_aimed_at: bool
) -> Cast:
    rays = from_radar(launch.direction, launch.solid_angle, launch.roulette_sample)
    segment = Segment(mi.Vector3f(0), rays.direction, OVERSHOOT / 2 * context.max_length)
    shadow_only = mi.Bool(True) if all_moving_aimed_at else None
    end = walk(context, caster, segment, bundled=True, exact=True, shadow_only=shadow_only)
    cast = Cast.of(context, None, rays, mi.Vector2u(NO_FACE), end)
    return replace(cast, importance=launch.importance)


@kernel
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


@kernel
def cast_onward(
    context: SolverContext,
    caster: Caster,
    hits: RayHits,
    weight: mi.Float,
    onward: Merged,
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
    end = walk(context, caster, outgoing_segment(context, rays))
    return Cast.of(context, reflectors, rays, mi.Vector2u(NO_FACE), end)


@kernel
def record_hits(
    context: SolverContext,
    casts: tuple[Arrivals, ...],
    contacts: Merged,
    reflectors: Reflectors | None,
) -> RayHits:
    return hits_of(context, contacts.read(*(partial(c.at, context, reflectors) for c in casts)))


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
