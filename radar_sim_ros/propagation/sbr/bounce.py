"""Shooting and bouncing. Rays only find the ways; `legs` then works out each one exactly."""

from radar_sim_ros.backend import dr, mi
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
LEAST_CHANCE = 1 / 16


@struct
class Rays:
    segment: Segment
    weight: mi.Float
    """The solid angle at launch, times that of each diffuse scattering, over the survival rate."""
    survival_probability: mi.Float
    """Russian roulette keeps the rays whose `roulette_sample` is below this."""
    roulette_sample: mi.Float
    travelled: mi.Float
    key: mi.UInt64
    """Equal for rays that came the same way: by the same patches and scatterers."""
    coherent: mi.Bool
    """No diffuse scattering so far."""
    mirrored: mi.Bool
    """Coherent, and reflected by mirrors alone or by the corner of a room."""
    chain: Chain


@struct
class RayHits:
    """Rays that hit something. `rays.travelled` is up to the hit."""

    rays: Rays
    location: SurfacePoint
    cell: Cell
    cell_key: mi.UInt64
    """Equal for rays that came the same way to the same cell."""
    patch_key: mi.UInt64
    """Equal for rays that came the same way to the same patch."""
    mirrored: mi.Bool
    """As in `Rays`, if the ray reflects here too."""
    reflected: mi.Float
    passed: mi.Float
    scattered: mi.Float
    """Rough shares of the power, each zero only if none goes that way."""
    lights: mi.Float
    """The ray's weight if any of it is scattered here, or else zero."""
    reflects: mi.Bool
    passes: mi.Bool
    """Whether the ray has the luck to go on in these ways."""


def survival(power: mi.Float) -> mi.Float:
    """Russian roulette: rays are thinned as they fade, and the rest stand for those dropped."""
    return dr.clip(power, LEAST_CHANCE, 1)


def onward(
    context: SolverContext, facet: Facet, direction: mi.Vector3f, travelled: mi.Float
) -> Segment:
    """The ray from a facet, as far as the ellipsoid beyond which no echo returns in range."""
    origin = offset_from_surface(context, facet, mi.Vector3f(facet.point), direction)
    left = OVERSHOOT * context.max_length - travelled
    reach = (dr.square(left) - dr.squared_norm(origin)) / (2 * (left + dr.dot(origin, direction)))
    return Segment(origin, direction, dr.select(left > dr.norm(origin), reach, 0))


def first_landings(
    context: SolverContext, snapshot: Snapshot, launch: PrimaryRays
) -> RayHits | None:
    rays = Rays(
        segment=Segment(mi.Vector3f(0), launch.direction, OVERSHOOT / 2 * context.max_length),
        weight=launch.solid_angle,
        survival_probability=mi.Float(1),
        roulette_sample=launch.roulette_sample,
        travelled=mi.Float(0),
        key=mi.UInt64(0),
        coherent=mi.Bool(True),
        mirrored=mi.Bool(True),
        chain=(),
    )
    shaded = launch.face == NO_FACE if snapshot.all_moving_aimed_at else None
    hit = snapshot.caster.first_hit(rays.segment, bundled=True, exact=True, shaded=shaded)
    lanes = where(launch.counts(context, hit))
    return _land(context, rays, hit, lanes) if len(lanes) else None


def next_landings(context: SolverContext, caster: Caster, rays: Rays) -> RayHits | None:
    hit = caster.first_hit(rays.segment, bundled=len(rays.chain) == 1)
    lanes = where(dr.isfinite(hit.distance))
    return _land(context, rays, hit, lanes) if len(lanes) else None


@kernel
def _land(context: SolverContext, rays: Rays, hit: Hit, lanes: mi.UInt32) -> RayHits:
    rays, hit = take(rays, lanes), take(hit, lanes)
    rays.travelled += hit.distance
    location, facet = hit.location, context.scene.facet(hit.location)
    # A scattered ray shares its cell with no other, so the finest serves.
    solid_angle = dr.select(rays.coherent, rays.weight, 0)
    cell = find_cell(context.scene, location, facet, solid_angle, context.range_bin)
    patch = context.scene.patch(location, facet)
    rough = dr.square(context.slabs.scattering(facet.material))
    way = rays.segment.direction
    reflected, passed = context.slabs.power_shares(
        facet.material, context.antenna.polarisation(way), way, mi.Vector3f(facet.normal)
    )
    mirrored = rays.mirrored & patch.mirror
    if len(rays.chain) == 2:
        mirrored |= is_room_corner(
            context, (*rays.chain, SurfaceInteraction(location, mi.UInt32(SPECULAR)))
        )
    reflected, scattered = reflected * (1 - rough), reflected * rough

    def lucky(share: mi.Float) -> mi.Bool:
        return (share > 0) & (rays.roulette_sample < survival(rays.survival_probability * share))

    return RayHits(
        rays=rays,
        location=location,
        cell=cell,
        cell_key=hash_combine(rays.key, cell.key(location.slot)),
        patch_key=hash_combine(rays.key, location.slot, patch.number),
        mirrored=mirrored,
        reflected=reflected,
        passed=passed,
        scattered=scattered,
        lights=dr.select(scattered > 0, rays.weight, 0),
        reflects=lucky(reflected),
        passes=lucky(passed),
    )


def carry_on(
    context: SolverContext, caster: Caster, hits: RayHits, specular: bool, transmission: bool
) -> Rays | None:
    """The reflections and the ways through. A ray may take both: neither is left to chance."""
    reflected = where(hits.reflects) if specular else mi.UInt32()
    passed = where(hits.passes) if transmission else mi.UInt32()
    if not (ways := [lanes for lanes in (reflected, passed) if len(lanes)]):
        return None
    rays = _carry_on(context, hits, join(*ways), upload(len(reflected), mi.UInt32))
    if len(passed):
        rays.segment = skip_thin_solid(context, caster, rays.chain[-1], rays.segment)
    return rays


@kernel
def _carry_on(context: SolverContext, hits: RayHits, lanes: mi.UInt32, split: mi.UInt32) -> Rays:
    reflects = dr.arange(mi.UInt32, dr.width(lanes)) < split
    hits = take(hits, lanes)
    rays, facet = hits.rays, context.scene.facet(hits.location)
    direction, normal = rays.segment.direction, mi.Vector3f(facet.normal)
    direction -= dr.select(reflects, 2 * dr.dot(direction, normal), 0) * normal
    kind = dr.select(reflects, mi.UInt32(SPECULAR), mi.UInt32(TRANSMISSION))
    survival_probability = survival(
        rays.survival_probability * dr.select(reflects, hits.reflected, hits.passed)
    )
    return Rays(
        segment=onward(context, facet, direction, rays.travelled),
        weight=rays.weight * rays.survival_probability / survival_probability,
        survival_probability=survival_probability,
        roulette_sample=rays.roulette_sample,
        travelled=rays.travelled,
        key=hash_combine(hits.patch_key, kind),
        coherent=rays.coherent,
        mirrored=dr.select(reflects, hits.mirrored, rays.mirrored),
        chain=(*rays.chain, SurfaceInteraction(hits.location, kind)),
    )
