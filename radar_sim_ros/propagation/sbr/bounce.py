"""Bounce rays through the scene. Rays only find chains of surfaces; `legs` computes exact paths."""

from dataclasses import dataclass, replace
from functools import partial

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.crossings import is_stack
from radar_sim_ros.propagation.device.branches import otherwise
from radar_sim_ros.propagation.device.kernels import hash_combine, struct, uniform
from radar_sim_ros.propagation.geometry.caster import Hit, Segment
from radar_sim_ros.propagation.geometry.device_scene import SurfacePoint
from radar_sim_ros.propagation.legs import (
    DIFFUSE,
    SPECULAR,
    Chain,
    SolverContext,
    SurfaceInteraction,
    course_of,
    is_room_corner,
    offset_from_surface,
)
from radar_sim_ros.propagation.sbr.scatterers import (
    Cell,
    cell_of,
    direct_cells,
    find_cell,
    scatterer,
)

OVERSHOOT = 1.05
"""Rays run this far past the longest path, to fill the cells that straddle its end."""
MIN_SURVIVAL = 1 / 32, 1 / 64
"""The lowest survival probability in Russian roulette, at the first bounce and at later ones."""
UNKNOWN, BLOCKED = 2**32 - 1, 2**32 - 2
"""Values of `RayHits.sight`."""


@struct
class Rays:
    direction: mi.Vector3f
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


@dataclass
class Arrival:
    """Rays, and a face that they have come to."""

    rays: Rays
    hit: Hit
    passage: mi.UInt32 | None
    power: mi.Float
    """The fraction that they keep after any loss that Russian roulette has not yet counted."""
    route_key: mi.UInt64
    """Equal for rays that share the echo of a cell."""
    sight: mi.UInt32


@struct
class RayHits:
    """Rays that hit a surface. `rays.travelled` includes the distance to the hit."""

    rays: Rays
    location: SurfacePoint
    cell: Cell
    quartered: mi.Bool
    cell_key: mi.UInt64
    """Equal for rays that reached the same cell through the same chain."""
    patch_key: mi.UInt64
    """Equal for rays that reached the same patch through the same chain."""
    mirrors_only: mi.Bool
    """The value of `Rays.mirrors_only` after a reflection here."""
    reflected: mi.Float
    """An estimate of the fraction of the power. It is zero only if the true one is."""
    scattering_survival: mi.Float
    """The `survival_probability` of the ray that the cell would scatter."""
    diffuse_weight: mi.Float
    """The ray's weight if the surface scatters diffusely, otherwise zero."""
    reflects: mi.Bool
    """Whether the reflected ray survives Russian roulette."""
    sight: mi.UInt32
    """The passage straight from the radar, if an aimed ray has found it or that it is `BLOCKED`."""


def survival_rate(rays: Rays, share: mi.Float) -> mi.Float:
    """Return the probability that rays go on with this share of their power, counted from launch.

    A survivor's weight is divided by it.
    """
    so_far = rays.survival_probability
    return dr.minimum(dr.maximum(so_far * share, MIN_SURVIVAL[bool(rays.chain)]), so_far)


def outgoing_segment(context: SolverContext, rays: Rays) -> Segment:
    """Return the rays as they leave the end of their chain, cut at the ellipsoid beyond which no
    echo is within range."""
    facet, direction = context.scene.facet(rays.chain[-1].location), rays.direction
    origin = offset_from_surface(context, facet, mi.Vector3f(facet.point), direction)
    remaining = OVERSHOOT * context.max_length - rays.travelled
    denominator = 2 * (remaining + dr.dot(origin, direction))
    reach = (dr.square(remaining) - dr.squared_norm(origin)) / denominator
    return Segment(origin, direction, dr.select(remaining > dr.norm(origin), reach, 0))


def from_radar(direction: mi.Vector3f, solid_angle: mi.Float, roulette_sample: mi.Float) -> Rays:
    return Rays(
        direction=direction,
        weight=solid_angle,
        survival_probability=mi.Float(1),
        roulette_sample=roulette_sample,
        travelled=mi.Float(0),
        key=mi.UInt64(0),
        coherent=mi.Bool(True),
        mirrors_only=mi.Bool(True),
        chain=(),
    )


def hits_of(context: SolverContext, arrival: Arrival) -> RayHits:
    hit, passage, power = arrival.hit, arrival.passage, arrival.power
    rays = replace(arrival.rays, passage=passage, travelled=arrival.rays.travelled + hit.distance)
    location, facet = hit.location, context.scene.facet(hit.location)
    patch = context.scene.patch(location, facet)
    if rays.chain:
        # A diffusely scattered ray shares its cell with no other ray, so it uses the finest cell.
        solid_angle = dr.select(rays.coherent, rays.weight, 0)
        cell = find_cell(context.scene, location, facet, solid_angle, context.range_bin)
        quartered = mi.Bool(False)
    else:
        lattice = rays.weight * rays.survival_probability, rays.survival_probability
        cells = direct_cells(context, location, facet, patch, *lattice, passage)
        cell, quartered = cell_of(context.scene, location, cells.width, cells.spacing)
    direction, normal = rays.direction, mi.Vector3f(facet.normal)
    rough = 1 - dr.square(context.slabs.specular_factor(facet.material, dr.dot(direction, normal)))
    e_field = context.antenna.polarisation(direction)
    reflected = context.slabs.power_shares(facet.material, e_field, direction, normal)[0] * power
    if context.crossings and passage is not None:
        reflected *= otherwise(passage > 0, partial(context.crossings.power, passage), mi.Float(1))
    mirrors_only = rays.mirrors_only & patch.mirror
    if len(rays.chain) == 2:
        third = SurfaceInteraction(location, mi.UInt32(SPECULAR))
        mirrors_only |= is_room_corner(context, (*rays.chain, third))
    reflected, scattered = reflected * (1 - rough), reflected * rough
    if context.crossings and rays.chain:
        reflected = dr.select(_is_within_stack(context, rays.chain[-1], location), 0, reflected)
    probability, scattering = survival_rate(rays, reflected), survival_rate(rays, scattered)
    if not rays.chain:
        # A cell scatters one ray, so a larger one must do so more often, or that ray would stand
        # out. The cell's summed weight would serve too, but it changes from frame to frame.
        area = dr.square(cell.width_near(cells.width) / cells.finest)
        scattering = dr.minimum(scattering * area, 1) * rays.survival_probability
    return RayHits(
        rays=rays,
        location=location,
        cell=cell,
        quartered=quartered,
        cell_key=arrival.route_key ^ cell.key(location.slot),
        patch_key=hash_combine(rays.key, context.scene.patch_id(location)),
        mirrors_only=mirrors_only,
        reflected=reflected,
        scattering_survival=scattering,
        diffuse_weight=dr.select(scattered > 0, rays.weight, 0),
        reflects=(reflected > 0) & (rays.roulette_sample < probability),
        sight=arrival.sight,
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


def reflection_of(context: SolverContext, hits: RayHits, survival_probability: mi.Float) -> Rays:
    rays, facet = hits.rays, context.scene.facet(hits.location)
    normal = mi.Vector3f(facet.normal)
    return Rays(
        direction=rays.direction - 2 * dr.dot(rays.direction, normal) * normal,
        weight=rays.weight * rays.survival_probability / survival_probability,
        survival_probability=survival_probability,
        roulette_sample=rays.roulette_sample,
        travelled=rays.travelled,
        key=hash_combine(hits.patch_key, SPECULAR),
        coherent=rays.coherent,
        mirrors_only=hits.mirrors_only,
        chain=(*rays.chain, SurfaceInteraction(hits.location, mi.UInt32(SPECULAR), rays.passage)),
    )


def scattering_roulette(hits: RayHits, seed: mi.UInt64) -> tuple[mi.Float, mi.Float]:
    """Return the `roulette_sample` and `survival_probability` of the ray that a cell scatters."""
    sample = uniform(hash_combine(hits.cell_key, seed))
    return sample * hits.rays.survival_probability, hits.scattering_survival


def scattering_of(context: SolverContext, hits: RayHits, weight: mi.Float, seed: mi.UInt64) -> Rays:
    """Return the ray that the scatterer of each cell sends on, given the cell's summed weight."""
    rays = hits.rays
    location, key = scatterer(context.scene, hits.location.slot, hits.cell, seed)
    facet = context.scene.facet(location)
    course = course_of(context, rays.chain, facet.point)
    sample = mi.Point2f(uniform(hash_combine(key, 3)), uniform(hash_combine(key, 4)))
    local = mi.warp.square_to_cosine_hemisphere(sample)
    # Use the face's edge as tangent, so that the ray turns with the surface, not the radar.
    tangent = dr.normalize(mi.Vector3f(facet.corners[1] - facet.corners[0]))
    normal = facet.facing(course.directions[-1])
    roulette_sample, survival_probability = scattering_roulette(hits, seed)
    weight = weight * dr.pi / dr.maximum(local.z, 1e-3)
    return Rays(
        direction=mi.Frame3f(tangent, dr.cross(normal, tangent), normal).to_world(local),
        weight=weight * rays.survival_probability / survival_probability,
        survival_probability=survival_probability,
        roulette_sample=roulette_sample,
        travelled=mi.Float(course.length),
        key=hash_combine(hits.cell_key, DIFFUSE),
        coherent=mi.Bool(False),
        mirrors_only=mi.Bool(False),
        chain=(*rays.chain, SurfaceInteraction(location, mi.UInt32(DIFFUSE), rays.passage)),
    )
