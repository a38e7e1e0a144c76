"""Bounce rays through the scene. Rays only find chains of surfaces; `legs` computes exact paths."""

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.crossings import is_stack
from radar_sim_ros.propagation.device.kernels import (
    hash_combine,
    kernel,
    struct,
    take,
    where,
)
from radar_sim_ros.propagation.geometry.caster import Caster, Hit, Segment
from radar_sim_ros.propagation.geometry.device_scene import NO_FACE, Facet, SurfacePoint
from radar_sim_ros.propagation.geometry.world import Snapshot
from radar_sim_ros.propagation.legs import (
    SPECULAR,
    Chain,
    SolverContext,
    SurfaceInteraction,
    is_room_corner,
    offset_from_surface,
)
from radar_sim_ros.propagation.optics.routes import Reflectors
from radar_sim_ros.propagation.sbr.launch import PrimaryRays, is_distant
from radar_sim_ros.propagation.sbr.scatterers import Cell, find_cell
from radar_sim_ros.propagation.transmission import Contacts, walk

OVERSHOOT = 1.05
"""Rays run this far past the longest path, to fill the cells that straddle its end."""
MIN_SURVIVAL = 1 / 16
"""The lowest survival probability in Russian roulette."""


@struct
class Rays:
    segment: Segment
    weight: mi.Float
    """The solid angle at launch, times that of each diffuse bounce, over `survival_probability`."""
    survival_probability: mi.Float
    """Russian roulette keeps the rays whose `roulette_sample` is below this."""
    roulette_sample: mi.Float
    travelled: mi.Float
    key: mi.UInt64
    """A hash of the patches and scatterers that the ray has met, in order."""
    coherent: mi.Bool
    """Whether the ray has had no diffuse scattering so far."""
    mirrors_only: mi.Bool
    """Whether the ray is coherent, and was reflected only by mirrors or by the corner of a room."""
    chain: Chain
    passage: mi.UInt32 | None = None
    """The slabs between the end of the chain and the hit, once the ray has one."""


@struct
class RayHits:
    """Rays that hit a surface. `rays.travelled` includes the distance to the hit."""

    rays: Rays
    location: SurfacePoint
    cell: Cell
    cell_key: mi.UInt64
    """Equal for rays that reached the same cell through the same chain."""
    patch_key: mi.UInt64
    """Equal for rays that reached the same patch through the same chain."""
    mirrors_only: mi.Bool
    """The value of `Rays.mirrors_only` after a reflection here."""
    reflected: mi.Float
    scattered: mi.Float
    """These two estimate the fractions of the power. Each is zero only if the true one is."""
    diffuse_weight: mi.Float
    """The ray's weight if the surface scatters diffusely, otherwise zero."""
    reflects: mi.Bool
    """Whether the reflected ray survives Russian roulette."""


def survival_rate(power: mi.Float) -> mi.Float:
    """Return the Russian roulette survival probability. A survivor's weight is divided by it."""
    return dr.clip(power, MIN_SURVIVAL, 1)


def outgoing_segment(
    context: SolverContext, facet: Facet, direction: mi.Vector3f, travelled: mi.Float
) -> Segment:
    """Return the ray leaving a facet, cut at the ellipsoid beyond which no echo is within range."""
    origin = offset_from_surface(context, facet, mi.Vector3f(facet.point), direction)
    remaining = OVERSHOOT * context.max_length - travelled
    denominator = 2 * (remaining + dr.dot(origin, direction))
    reach = (dr.square(remaining) - dr.squared_norm(origin)) / denominator
    return Segment(origin, direction, dr.select(remaining > dr.norm(origin), reach, 0))


def from_radar(
    context: SolverContext, direction: mi.Vector3f, solid_angle: mi.Float, roulette_sample: mi.Float
) -> Rays:
    return Rays(
        segment=Segment(mi.Vector3f(0), direction, OVERSHOOT / 2 * context.max_length),
        weight=solid_angle,
        survival_probability=mi.Float(1),
        roulette_sample=roulette_sample,
        travelled=mi.Float(0),
        key=mi.UInt64(0),
        coherent=mi.Bool(True),
        mirrors_only=mi.Bool(True),
        chain=(),
    )


def first_hits(context: SolverContext, snapshot: Snapshot, launch: PrimaryRays) -> RayHits | None:
    rays = from_radar(context, launch.direction, launch.solid_angle, launch.roulette_sample)
    shadow_only = launch.face == NO_FACE if snapshot.all_moving_aimed_at else None
    end = walk(
        context, snapshot.caster, rays.segment, bundled=True, exact=True, shadow_only=shadow_only
    )
    contacts = Contacts.of(context, end)
    lanes = where(_accepted(context, launch, contacts))
    return _record_hits(context, rays, contacts, lanes) if len(lanes) else None


@kernel
def _accepted(context: SolverContext, launch: PrimaryRays, contacts: Contacts) -> mi.Bool:
    """Return the contacts that the primary rays keep, so that no surface is sampled twice.

    A face at which rays are aimed belongs to those rays. Any other face belongs to the rays aimed
    at the last such face in front of it, or if there is none, to the lattice.
    """
    lane, hit, passage = contacts.at(context, contacts.numbers)
    direction, slot, face = take((launch.direction, launch.slot, launch.face), lane)
    found, target = dr.isfinite(hit.distance), mi.Vector2u(slot, face)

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

    own = mi.Vector2u(hit.location.slot, hit.location.face)
    aimed_at = dr.gather(mi.Bool, context.scene.links.aimed_at, own.x)
    owner = dr.select(aimed_at, own, NO_FACE)
    if passage is not None:

        def look_back(row: mi.UInt32, owner: mi.Vector2u) -> mi.Vector2u:
            aimed_at = is_aimed_at(hit.location)
            start = dr.select(aimed_at, 0, row), dr.select(aimed_at, own, NO_FACE)
            return dr.while_loop(start, lambda row, _: row > 0, step_back)[1]

        owner = dr.if_stmt((passage, owner), found & (passage > 0), look_back, lambda _, own: own)
    return found & (owner.y == target.y) & ((owner.x == target.x) | (face == NO_FACE))


def next_hits(
    context: SolverContext, caster: Caster, rays: Rays, reflectors: Reflectors | None
) -> RayHits | None:
    """Return the rays' hits, except those on a body at which rays are aimed via `reflectors`."""
    contacts = Contacts.of(context, walk(context, caster, rays.segment))
    if reflectors and len(rays.chain) <= 2:
        lanes = where(_not_aimed_at(context, contacts, rays, reflectors))
    else:
        lanes = where(_found(context, contacts))
    return _record_hits(context, rays, contacts, lanes) if len(lanes) else None


@kernel
def _found(context: SolverContext, contacts: Contacts) -> mi.Bool:
    return dr.isfinite(contacts.at(context, contacts.numbers)[1].distance)


@kernel
def _not_aimed_at(
    context: SolverContext, contacts: Contacts, rays: Rays, reflectors: Reflectors
) -> mi.Bool:
    lane, hit, _ = contacts.at(context, contacts.numbers)
    chain, direction = take((rays.chain, rays.segment.direction), lane)
    found = dr.isfinite(hit.distance)
    aimed_at = dr.gather(mi.Bool, context.scene.links.aimed_at, hit.location.slot, found)

    def has_own_rays() -> mi.Bool:
        target = context.scene.facet(hit.location)
        own = ~context.scene.is_inner(hit.location, mi.Vector3f(target.normal), direction)
        for interaction in chain:
            own &= reflectors.include(context.scene.facet(interaction.location))
        last = context.scene.facet(chain[-1].location)
        return own & (last.height(mi.Vector3d(0)) * last.height(target.point) > 0)

    for interaction in chain:
        aimed_at &= interaction.kind == SPECULAR
    if len(chain) == 2:
        aimed_at &= is_distant(context, hit.location)
    return found & ~dr.if_stmt((), aimed_at, has_own_rays, lambda: mi.Bool(False))


@kernel
def _record_hits(
    context: SolverContext, rays: Rays, contacts: Contacts, numbers: mi.UInt32
) -> RayHits:
    lanes, hit, passage = contacts.at(context, numbers)
    return hits_of(context, take(rays, lanes), hit, passage)


def hits_of(
    context: SolverContext, rays: Rays, hit: Hit, passage: mi.UInt32 | None, power: mi.Float = 1.0
) -> RayHits:
    """Move the rays on to `hit`, which they reach through `passage`.

    `power` is the fraction that they keep after any loss that Russian roulette has not yet counted.
    """
    rays.passage = passage
    rays.travelled += hit.distance
    location, facet = hit.location, context.scene.facet(hit.location)
    # A diffusely scattered ray shares its cell with no other ray, so it uses the finest cell.
    solid_angle = dr.select(rays.coherent, rays.weight, 0)
    cell = find_cell(context.scene, location, facet, solid_angle, context.range_bin)
    patch = context.scene.patch(location, facet)
    direction, normal = rays.segment.direction, mi.Vector3f(facet.normal)
    rough = 1 - dr.square(context.slabs.specular_factor(facet.material, dr.dot(direction, normal)))
    e_field = context.antenna.polarisation(direction)
    reflected = context.slabs.power_shares(facet.material, e_field, direction, normal)[0] * power
    if context.crossings:
        reflected *= context.crossings.power(passage)
    mirrors_only = rays.mirrors_only & patch.mirror
    if len(rays.chain) == 2:
        third = SurfaceInteraction(location, mi.UInt32(SPECULAR))
        mirrors_only |= is_room_corner(context, (*rays.chain, third))
    reflected, scattered = reflected * (1 - rough), reflected * rough
    if context.crossings and rays.chain:
        reflected = dr.select(_is_within_stack(context, rays.chain[-1], location), 0, reflected)
    probability = survival_rate(rays.survival_probability * reflected)
    return RayHits(
        rays=rays,
        location=location,
        cell=cell,
        cell_key=hash_combine(rays.key, cell.key(location.slot)),
        patch_key=hash_combine(rays.key, location.slot, patch.number),
        mirrors_only=mirrors_only,
        reflected=reflected,
        scattered=scattered,
        diffuse_weight=dr.select(scattered > 0, rays.weight, 0),
        reflects=(reflected > 0) & (rays.roulette_sample < probability),
    )


def _is_within_stack(
    context: SolverContext, last: SurfaceInteraction, location: SurfacePoint
) -> mi.Bool:
    """Return whether a ray would bounce between two layers of a multilayer that it has entered.

    `Crossings.transmit` already includes such bounces.
    """
    assert context.crossings
    assert last.before is not None
    first, second = (context.scene.facet(point) for point in (last.location, location))
    layers = [context.crossings.may_transmit(context.scene, p) for p in (last.location, location)]
    gap = mi.Float(first.height(second.point))
    close = is_stack(mi.Vector3f(first.normal), mi.Vector3f(second.normal), gap, context.range_bin)
    return close & layers[0] & layers[1] & (last.kind == SPECULAR) & (last.before > 0)


def reflected_rays(context: SolverContext, hits: RayHits) -> Rays | None:
    return _reflect(context, hits, lanes) if len(lanes := where(hits.reflects)) else None


@kernel
def _reflect(context: SolverContext, hits: RayHits, lanes: mi.UInt32) -> Rays:
    hits = take(hits, lanes)
    return reflection_of(
        context, hits, survival_rate(hits.rays.survival_probability * hits.reflected)
    )


def reflection_of(context: SolverContext, hits: RayHits, survival_probability: mi.Float) -> Rays:
    rays, facet = hits.rays, context.scene.facet(hits.location)
    direction, normal = rays.segment.direction, mi.Vector3f(facet.normal)
    direction -= 2 * dr.dot(direction, normal) * normal
    return Rays(
        segment=outgoing_segment(context, facet, direction, rays.travelled),
        weight=rays.weight * rays.survival_probability / survival_probability,
        survival_probability=survival_probability,
        roulette_sample=rays.roulette_sample,
        travelled=rays.travelled,
        key=hash_combine(hits.patch_key, SPECULAR),
        coherent=rays.coherent,
        mirrors_only=hits.mirrors_only,
        chain=(*rays.chain, SurfaceInteraction(hits.location, mi.UInt32(SPECULAR), rays.passage)),
    )
