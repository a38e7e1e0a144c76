"""Aim rays at bodies by way of the flat reflectors, such as the road and a guard rail.

A body's fixed sample points (see `launch`) are each lit via every one of the `Reflectors`, and a
distant body's also via every two in turn. Its scatterers thus take these routes at any distance and
ray count. Other rays that reach such a body by these routes are dropped (see `bounce.next_hits`).

Ray number `n * count + i` goes to sample `i` of `count`, by route `n` of `ROUTES`.
"""

from itertools import permutations

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import (
    hash_combine,
    kernel,
    take,
    upload,
    where,
    width,
)
from radar_sim_ros.propagation.geometry.caster import Caster, Hit, Segment
from radar_sim_ros.propagation.geometry.device_scene import SurfacePoint
from radar_sim_ros.propagation.legs import (
    Chain,
    SolverContext,
    SurfaceInteraction,
    offset_from_surface,
    segment_between,
    trace_leg,
)
from radar_sim_ros.propagation.optics.routes import (
    MAX_REFLECTORS,
    PLANE_TOLERANCE,
    Reflectors,
    cast_leg,
    lies_in,
)
from radar_sim_ros.propagation.sbr.bounce import RayHits, from_radar, hits_of, reflection_of
from radar_sim_ros.propagation.sbr.launch import BodySamples, is_distant
from radar_sim_ros.propagation.transmission import Walk, walk

ROUTES = {n: tuple(permutations(range(1, MAX_REFLECTORS + 1), n)) for n in (1, 2)}
"""For each number of reflections, the sequences of rows of `Reflectors`."""


def hits_via_reflectors(
    context: SolverContext,
    caster: Caster,
    reflectors: Reflectors,
    samples: BodySamples,
    reflections: int,
) -> RayHits | None:
    """Return the hits of the rays that reach their sample point after so many reflections."""
    wanted = dr.zeros(mi.Bool, len(ROUTES[reflections]) * width(samples))
    dr.make_opaque(wanted)
    count = upload(width(samples), mi.UInt32)
    _mark_wanted(context, reflectors, samples, count, wanted, reflections)
    if not len(rays := where(wanted)):
        return None
    chain, location = _leg_ends(reflectors, samples, count, rays, reflections)
    if reflections == 1:
        mirror, is_open = cast_leg(context, caster, chain[0], location)
        chain = (mirror,)
    else:
        walks = tuple(walk(context, caster, *s) for s in _segments(context, chain, location))
        chain, is_open = _actual_chain(context, chain, location, walks)
    lanes = where(is_open)
    return _hits(context, samples, count, rays, chain, lanes) if len(lanes) else None


@kernel
def _mark_wanted(
    context: SolverContext,
    reflectors: Reflectors,
    samples: BodySamples,
    count: mi.UInt32,
    wanted: mi.Bool,
    reflections: int,
) -> None:
    """Mark the rays that leave within the field of view, for an outer face within range."""
    lane, point = dr.arange(mi.UInt32, dr.width(samples.point)), samples.point

    def mark() -> None:
        for number, rows in enumerate(ROUTES[reflections]):
            planes = [dr.gather(mi.Vector4f, reflectors.plane, mi.UInt32(row)) for row in rows]
            images, useful, end = [mi.Vector3f(0)], mi.Bool(True), point
            for plane in planes:
                images.append(images[-1] + 2 * _height(plane, images[-1]) * dr.normalize(plane.xyz))
            # Work back from the sample. Each part of the leg is on the radar's side of its plane.
            for plane, source, image in zip(
                planes[::-1], images[-2::-1], images[:0:-1], strict=True
            ):
                before, after = _height(plane, source), _height(plane, end)
                useful &= (plane.w > 0) & (before > 0) & (after > PLANE_TOLERANCE)
                end = dr.lerp(image, end, before / (before + after))
            arriving = point - images[-1]
            useful &= dr.norm(arriving) + dr.norm(point) < context.max_length
            useful &= context.antenna.sees(dr.normalize(end))
            useful &= dr.abs(dr.dot(samples.area, arriving)) > 0
            useful &= ~context.scene.is_inner(samples.location, samples.area, arriving)
            dr.scatter(wanted, useful, number * count + lane)

    if reflections == 1:
        mark()
    else:
        dr.if_stmt((), is_distant(context, samples.location), mark, lambda: None)


def _height(plane: mi.Vector4f, point: mi.Vector3f) -> mi.Float:
    """Return the distance from a row of `Reflectors.plane`, positive on the radar's side."""
    return dr.dot(plane.xyz / 2 - point, dr.normalize(plane.xyz))


@kernel
def _leg_ends(
    reflectors: Reflectors,
    samples: BodySamples,
    count: mi.UInt32,
    rays: mi.UInt32,
    reflections: int,
) -> tuple[Chain, SurfacePoint]:
    route, rows = rays // dr.maximum(count, 1), [mi.UInt32(0)] * reflections
    for number, own in enumerate(ROUTES[reflections]):
        rows = [dr.select(route == number, *pair) for pair in zip(own, rows, strict=True)]
    chain = tuple(take(reflectors.interaction, row) for row in rows)
    return chain, take(samples.location, rays - route * count)


@kernel
def _segments(
    context: SolverContext, chain: Chain, location: SurfacePoint
) -> tuple[tuple[Segment, mi.Float | None], ...]:
    """Return each segment of the leg, and the distance from which it may meet its reflector."""
    target = context.scene.facet(location)
    leg, origin = trace_leg(context, chain, target.point), mi.Vector3f(0)
    segments: list[tuple[Segment, mi.Float | None]] = []
    for interaction, vertex in zip(chain, leg.vertices, strict=True):
        segment = segment_between(origin, vertex.point, leg.valid)
        normal = context.scene.facet(interaction.location).facing(segment.direction)
        margin = PLANE_TOLERANCE / -dr.dot(normal, segment.direction)
        reach = dr.select(leg.valid, segment.reach + 2 * margin, 0)
        segments.append((Segment(origin, segment.direction, reach), segment.reach - margin))
        origin = vertex.point + PLANE_TOLERANCE * normal
    end = offset_from_surface(context, target, mi.Vector3f(target.point), -leg.direction)
    return (*segments, (segment_between(origin, end, leg.valid), None))


@kernel
def _actual_chain(
    context: SolverContext, chain: Chain, location: SurfacePoint, walks: tuple[Walk, ...]
) -> tuple[Chain, mi.Bool]:
    """Return the faces and slabs that the segments met, and whether the leg is open."""
    actual, is_open = [], walks[-1].reaches(context, location)
    for interaction, own in zip(chain, walks, strict=False):
        plane, met = (context.scene.facet(p) for p in (interaction.location, own.hit.location))
        is_open &= ~own.clear & lies_in(met, plane.point, plane.normal)
        actual.append(SurfaceInteraction(own.hit.location, interaction.kind, own.passage))
    actual[-1].after = walks[-1].passage
    return tuple(actual), is_open


@kernel
def _hits(
    context: SolverContext,
    samples: BodySamples,
    count: mi.UInt32,
    rays: mi.UInt32,
    chain: Chain,
    lanes: mi.UInt32,
) -> RayHits:
    ray, chain = take((rays, chain), lanes)
    route = ray // dr.maximum(count, 1)
    sample = take(samples, ray - route * count)
    planes = tuple(SurfaceInteraction(mirror.location, mirror.kind) for mirror in chain)
    leg = trace_leg(context, planes, mi.Vector3d(sample.point))
    solid_angle = dr.abs(dr.dot(sample.area, leg.direction)) / dr.square(mi.Float(leg.length))
    onward = from_radar(context, leg.departure, solid_angle, sample.roulette_sample)
    # No ray is thinned at a reflector. Its loss counts when the rays go on from the body.
    power = mi.Float(1)
    for mirror, vertex in zip(chain, leg.vertices, strict=True):
        hit = Hit(mirror.location, dr.norm(vertex.point - onward.segment.origin))
        hits = hits_of(context, onward, hit, mirror.before, power)
        onward, power = reflection_of(context, hits, mi.Float(1)), hits.reflected
    hit = Hit(sample.location, mi.Float(leg.length) - onward.travelled)
    hits = hits_of(context, onward, hit, chain[-1].after, power)
    # A scatterer has one echo by a route, even if its rays meet several tiles of a reflector.
    hits.cell_key = hash_combine(0, route + 1, hits.cell.key(sample.location.slot))
    return hits
