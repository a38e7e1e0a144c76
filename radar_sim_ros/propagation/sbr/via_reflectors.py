"""Aim rays at bodies by way of the flat reflectors, such as the road and a guard rail.

A body's fixed sample points (see `launch`) are each lit via every one of the `Reflectors`. Its
scatterers thus get the same routes as physical optics, at any distance and ray count. Other rays
that reach such a body via one of these reflectors are dropped (see `bounce.next_hits`).

Ray number `n * count + i` goes to sample `i` of `count`, via row `n + 1` of the reflectors.
"""

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import (
    hash_combine,
    kernel,
    take,
    upload,
    where,
    width,
)
from radar_sim_ros.propagation.geometry.caster import Caster, Hit
from radar_sim_ros.propagation.geometry.device_scene import SurfacePoint
from radar_sim_ros.propagation.legs import SolverContext, SurfaceInteraction
from radar_sim_ros.propagation.optics.routes import (
    MAX_REFLECTORS,
    PLANE_TOLERANCE,
    Reflectors,
    cast_leg,
)
from radar_sim_ros.propagation.sbr.bounce import RayHits, from_radar, hits_of, reflection_of
from radar_sim_ros.propagation.sbr.launch import BodySamples


def hits_via_reflectors(
    context: SolverContext, caster: Caster, reflectors: Reflectors, samples: BodySamples
) -> RayHits | None:
    """Return the second hits of the rays that reach their sample point via a reflector."""
    wanted = dr.empty(mi.Bool, MAX_REFLECTORS * width(samples))
    count = upload(width(samples), mi.UInt32)
    _mark_wanted(context, reflectors, samples, count, wanted)
    if not len(rays := where(wanted)):
        return None
    mirror, is_open = cast_leg(context, caster, *_leg_ends(reflectors, samples, count, rays))
    if not len(lanes := where(is_open)):
        return None
    return _hits(context, reflectors, samples, count, rays, mirror, lanes)


def _row_and_sample(
    samples: BodySamples, count: mi.UInt32, ray: mi.UInt32
) -> tuple[mi.UInt32, BodySamples]:
    number = mi.UInt32(sum(mi.UInt32(ray >= n * count) for n in range(1, MAX_REFLECTORS)))
    return number + 1, take(samples, ray - number * count)


def _departure(image: mi.Vector3f, arriving: mi.Vector3f) -> mi.Vector3f:
    """Return the direction in which a ray leaves the radar, given that after its reflection."""
    return arriving - image * (2 * dr.dot(arriving, image) / dr.squared_norm(image))


@kernel
def _mark_wanted(
    context: SolverContext,
    reflectors: Reflectors,
    samples: BodySamples,
    count: mi.UInt32,
    wanted: mi.Bool,
) -> None:
    """Mark the rays that leave within the field of view, for an outer face within range."""
    lane, point = dr.arange(mi.UInt32, dr.width(samples.point)), samples.point
    for number in range(MAX_REFLECTORS):
        plane = dr.gather(mi.Vector4f, reflectors.plane, mi.UInt32(number + 1))
        image, length = plane.xyz, dr.norm(point - plane.xyz)
        direction = (point - image) / length
        height = dr.dot(image / 2 - point, dr.normalize(image))
        useful = (plane.w > 0) & (height > PLANE_TOLERANCE)
        useful &= length + dr.norm(point) < context.max_length
        useful &= context.antenna.sees(_departure(image, direction))
        useful &= dr.abs(dr.dot(samples.area, direction)) > 0
        useful &= ~context.scene.is_inner(samples.location, samples.area, direction)
        dr.scatter(wanted, useful, number * count + lane)


@kernel
def _leg_ends(
    reflectors: Reflectors, samples: BodySamples, count: mi.UInt32, rays: mi.UInt32
) -> tuple[SurfaceInteraction, SurfacePoint]:
    row, sample = _row_and_sample(samples, count, rays)
    return take(reflectors.interaction, row), sample.location


@kernel
def _hits(
    context: SolverContext,
    reflectors: Reflectors,
    samples: BodySamples,
    count: mi.UInt32,
    rays: mi.UInt32,
    mirror: SurfaceInteraction,
    lanes: mi.UInt32,
) -> RayHits:
    ray, mirror = take((rays, mirror), lanes)
    row, sample = _row_and_sample(samples, count, ray)
    image = dr.gather(mi.Vector4f, reflectors.plane, row).xyz
    length = dr.norm(sample.point - image)
    direction = (sample.point - image) / length
    solid_angle = dr.abs(dr.dot(sample.area, direction)) / dr.square(length)
    departure = _departure(image, direction)
    launched = from_radar(context, departure, solid_angle, sample.roulette_sample)
    to_mirror = mi.Float(dr.norm(context.scene.facet(mirror.location).point))
    first = hits_of(context, launched, Hit(mirror.location, to_mirror), mirror.before)
    # No ray is thinned at the reflector. Its loss counts when the rays go on from the body.
    reflected = reflection_of(context, first, survival_probability=mi.Float(1))
    hit = Hit(sample.location, length - to_mirror)
    hits = hits_of(context, reflected, hit, mirror.after, power=first.reflected)
    # A scatterer has one echo via a reflector, even if its rays meet several tiles of that.
    hits.cell_key = hash_combine(0, row, hits.cell.key(sample.location.slot))
    return hits
