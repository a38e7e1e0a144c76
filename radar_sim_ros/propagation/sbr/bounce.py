"""Bounce rays through the scene. Rays only find chains of surfaces; `legs` computes exact paths."""

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import (
    hash_combine,
    join,
    kernel,
    struct,
    take,
    upload,
    where,
)
from radar_sim_ros.propagation.geometry.caster import Caster, Hit, Segment
from radar_sim_ros.propagation.geometry.device_scene import NO_FACE, Facet, SurfacePoint
from radar_sim_ros.propagation.geometry.world import Snapshot
from radar_sim_ros.propagation.legs import (
    SPECULAR,
    TRANSMISSION,
    Chain,
    SolverContext,
    SurfaceInteraction,
    is_room_corner,
    offset_from_surface,
)
from radar_sim_ros.propagation.sbr.launch import PrimaryRays
from radar_sim_ros.propagation.sbr.scatterers import Cell, find_cell
from radar_sim_ros.propagation.transmission import skip_thin_solid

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
    transmitted: mi.Float
    scattered: mi.Float
    """These three estimate the fractions of the power. Each is zero only if the true one is."""
    diffuse_weight: mi.Float
    """The ray's weight if the surface scatters diffusely, otherwise zero."""
    reflects: mi.Bool
    transmits: mi.Bool
    """Whether the reflected and the transmitted ray survive Russian roulette."""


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


def first_hits(context: SolverContext, snapshot: Snapshot, launch: PrimaryRays) -> RayHits | None:
    rays = Rays(
        segment=Segment(mi.Vector3f(0), launch.direction, OVERSHOOT / 2 * context.max_length),
        weight=launch.solid_angle,
        survival_probability=mi.Float(1),
        roulette_sample=launch.roulette_sample,
        travelled=mi.Float(0),
        key=mi.UInt64(0),
        coherent=mi.Bool(True),
        mirrors_only=mi.Bool(True),
        chain=(),
    )
    shadow_only = launch.face == NO_FACE if snapshot.all_moving_aimed_at else None
    hit = snapshot.caster.first_hit(rays.segment, bundled=True, exact=True, shadow_only=shadow_only)
    lanes = where(launch.accepts(context, hit))
    return _record_hits(context, rays, hit, lanes) if len(lanes) else None


def next_hits(context: SolverContext, caster: Caster, rays: Rays) -> RayHits | None:
    hit = caster.first_hit(rays.segment, bundled=len(rays.chain) == 1)
    lanes = where(dr.isfinite(hit.distance))
    return _record_hits(context, rays, hit, lanes) if len(lanes) else None


@kernel
def _record_hits(context: SolverContext, rays: Rays, hit: Hit, lanes: mi.UInt32) -> RayHits:
    rays, hit = take(rays, lanes), take(hit, lanes)
    rays.travelled += hit.distance
    location, facet = hit.location, context.scene.facet(hit.location)
    # A diffusely scattered ray shares its cell with no other ray, so it uses the finest cell.
    solid_angle = dr.select(rays.coherent, rays.weight, 0)
    cell = find_cell(context.scene, location, facet, solid_angle, context.range_bin)
    patch = context.scene.patch(location, facet)
    direction, normal = rays.segment.direction, mi.Vector3f(facet.normal)
    rough = 1 - dr.square(context.slabs.specular_factor(facet.material, dr.dot(direction, normal)))
    e_field = context.antenna.polarisation(direction)
    reflected, transmitted = context.slabs.power_shares(facet.material, e_field, direction, normal)
    mirrors_only = rays.mirrors_only & patch.mirror
    if len(rays.chain) == 2:
        third = SurfaceInteraction(location, mi.UInt32(SPECULAR))
        mirrors_only |= is_room_corner(context, (*rays.chain, third))
    reflected, scattered = reflected * (1 - rough), reflected * rough

    def survives(share: mi.Float) -> mi.Bool:
        probability = survival_rate(rays.survival_probability * share)
        return (share > 0) & (rays.roulette_sample < probability)

    return RayHits(
        rays=rays,
        location=location,
        cell=cell,
        cell_key=hash_combine(rays.key, cell.key(location.slot)),
        patch_key=hash_combine(rays.key, location.slot, patch.number),
        mirrors_only=mirrors_only,
        reflected=reflected,
        transmitted=transmitted,
        scattered=scattered,
        diffuse_weight=dr.select(scattered > 0, rays.weight, 0),
        reflects=survives(reflected),
        transmits=survives(transmitted),
    )


def continue_rays(
    context: SolverContext, caster: Caster, hits: RayHits, specular: bool, transmission: bool
) -> Rays | None:
    """Return the reflected and transmitted rays. A hit may give both, rather than one at random."""
    reflected = where(hits.reflects) if specular else mi.UInt32()
    transmitted = where(hits.transmits) if transmission else mi.UInt32()
    if not (groups := [lanes for lanes in (reflected, transmitted) if len(lanes)]):
        return None
    rays = _continue_rays(context, hits, join(*groups), upload(len(reflected), mi.UInt32))
    if len(transmitted):
        rays.segment = skip_thin_solid(context, caster, rays.chain[-1], rays.segment)
    return rays


@kernel
def _continue_rays(
    context: SolverContext, hits: RayHits, lanes: mi.UInt32, reflected_count: mi.UInt32
) -> Rays:
    reflects = dr.arange(mi.UInt32, dr.width(lanes)) < reflected_count
    hits = take(hits, lanes)
    rays, facet = hits.rays, context.scene.facet(hits.location)
    direction, normal = rays.segment.direction, mi.Vector3f(facet.normal)
    direction -= dr.select(reflects, 2 * dr.dot(direction, normal), 0) * normal
    kind = dr.select(reflects, mi.UInt32(SPECULAR), mi.UInt32(TRANSMISSION))
    share = dr.select(reflects, hits.reflected, hits.transmitted)
    survival_probability = survival_rate(rays.survival_probability * share)
    return Rays(
        segment=outgoing_segment(context, facet, direction, rays.travelled),
        weight=rays.weight * rays.survival_probability / survival_probability,
        survival_probability=survival_probability,
        roulette_sample=rays.roulette_sample,
        travelled=rays.travelled,
        key=hash_combine(hits.patch_key, kind),
        coherent=rays.coherent,
        mirrors_only=dr.select(reflects, hits.mirrors_only, rays.mirrors_only),
        chain=(*rays.chain, SurfaceInteraction(hits.location, kind)),
    )
