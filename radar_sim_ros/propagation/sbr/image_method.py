"""Compute exact paths, by the image method, for rays that were reflected only by mirrors."""

from dataclasses import replace

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.branches import when
from radar_sim_ros.propagation.device.kernels import choose, hash_combine, kernel, take
from radar_sim_ros.propagation.device.lanes import Lanes, Room, listed
from radar_sim_ros.propagation.device_paths import Echoes
from radar_sim_ros.propagation.geometry.caster import Caster, Hit, Segment
from radar_sim_ros.propagation.legs import (
    SPECULAR,
    Chain,
    SolverContext,
    SurfaceInteraction,
    course_of,
    offset_from_surface,
    segment_between,
    trace_leg,
)
from radar_sim_ros.propagation.sbr.bounce import RayHits
from radar_sim_ros.propagation.transmission import Walk, walk

TX_RX_OFFSET = (0.0007, 0.0023, 0.0017)
"""Metres. A path starts at this offset from the radar's origin, and ends at the opposite offset.

With both ends at one point, the echo of a right-angled corner would run exactly through the crease,
and both orders of its faces, or neither, would be found. With the offset exactly one is found, and
no path length changes by as much as 5 um.
"""
CASTS_PER_ORDER = 2
RETRY_OFFSET = (-0.29, -0.19, 0.31)
"""The offset of each ray's second cast, in units of the clearance. A ray can slip between two
triangles of a wall, for example when the specular point lies on their shared edge."""


def chain_key(context: SolverContext, hits: RayHits) -> mi.UInt64:
    """Return a hash of the mirrors up to each hit, which is the same for their reverse order.

    Rays may take only one of the two orders, as from a road to a wall. Both are tested.
    """
    if not hits.rays.chain:
        return hits.patch_key
    return when(hits.mirrors_only, lambda: dr.minimum(*_keys(context, _mirrors(hits))))


def casts_for(context: SolverContext, hits: RayHits) -> mi.UInt32:
    """Return the lanes for each hit's chain: none if neither order has an echo, obstacles aside."""
    mirrors = _mirrors(hits)
    forward, backward = _keys(context, mirrors)
    returns = _may_return(context, mirrors) | _may_return(context, mirrors[::-1])
    return dr.select(forward == backward, CASTS_PER_ORDER, mi.UInt32(2 * CASTS_PER_ORDER)) & returns


@kernel
def mirror_echoes(context: SolverContext, caster: Caster, hits: RayHits, room: Room) -> Echoes:
    """Return the echoes of the chains. Each order has two lanes, so `room` is even."""
    (lanes,) = listed(room)
    assert lanes
    dr.eval(casts := _cast(context, caster, hits, lanes))
    return _echoes(context, *casts, lanes.used & (lanes.repeat % CASTS_PER_ORDER == 0)).summed()


def _keys(context: SolverContext, mirrors: Chain) -> tuple[mi.UInt64, mi.UInt64]:
    patches = [context.scene.patch_id(mirror.location) for mirror in mirrors]
    return hash_combine(0, *patches), hash_combine(0, *patches[::-1])


def _may_return(context: SolverContext, mirrors: Chain) -> mi.Bool:
    course = course_of(context, mirrors, *_ends())
    sees = context.antenna.sees(course.directions[0]) & context.antenna.sees(-course.directions[-1])
    return course.valid & sees & (mi.Float(course.length) <= context.max_length)


def _ends() -> tuple[mi.Vector3d, mi.Vector3d]:
    """Return the end of a path, and its start."""
    return -mi.Vector3d(TX_RX_OFFSET), mi.Vector3d(TX_RX_OFFSET)


def _mirrors(hits: RayHits) -> Chain:
    locations = (*(interaction.location for interaction in hits.rays.chain), hits.location)
    return tuple(SurfaceInteraction(location, mi.UInt32(SPECULAR)) for location in locations)


def _cast(
    context: SolverContext, caster: Caster, hits: RayHits, lanes: Lanes
) -> tuple[Chain, tuple[Hit, ...], Walk]:
    """Return the chains, what each segment hits, and the walk from the radar to the last mirror."""
    mirrors, clearance = _mirrors(take(hits, lanes.parent)), context.scene.clearance
    mirrors = choose(lanes.repeat < CASTS_PER_ORDER, mirrors, mirrors[::-1])
    retry = mi.Float(lanes.repeat % CASTS_PER_ORDER) * clearance * mi.Vector3f(RETRY_OFFSET)
    points = [mi.Vector3f(point) for point in course_of(context, mirrors, *_ends()).points]
    origin, chain, found = mi.Vector3f(TX_RX_OFFSET), [], []
    for mirror, point, next_point in zip(mirrors, points, points[1:], strict=False):
        facet = context.scene.facet(mirror.location)
        segment = segment_between(origin, point, mi.Bool(True))
        cosine = -dr.dot(facet.facing(segment.direction), segment.direction)
        longer = Segment(origin + retry, segment.direction, 2 * segment.reach)
        end = walk(context, caster, longer, segment.reach - 2 * clearance / cosine)
        chain.append(replace(mirror, before=end.passage))
        found.append(end.hit)
        origin = offset_from_surface(context, facet, point, next_point - point)
    sight = segment_between(points[-1], origin, mi.Bool(True))
    return tuple(chain), tuple(found), walk(context, caster, sight)


def _echoes(
    context: SolverContext, chain: Chain, hits: tuple[Hit, ...], back: Walk, wanted: mi.Bool
) -> Echoes:
    leg = trace_leg(context, chain, *_ends())
    antenna, _ = context.antenna.radiate(-leg.direction)
    antenna, delay = context.transmit(back.passage, antenna, -leg.direction)
    # Friis equation: with infinite mirrors, the path is free space to the radar's image.
    amplitude = (
        leg.field.dot(antenna) * context.scene.wavelength / (4 * dr.pi * mi.Float(leg.length))
    )
    valid = wanted & _may_return(context, chain) & back.clear & _matches_chain(context, chain, hits)
    ends, passages = (leg.departure, -leg.direction), (*leg.passages[:-1], back.passage)
    echoes = Echoes(amplitude, leg.length, leg.rate, *ends, leg.vertices, valid, passages)
    return echoes.delayed(context, leg.delay + delay).off_carriers(context).kept()


def _matches_chain(context: SolverContext, chain: Chain, hits: tuple[Hit, ...]) -> mi.Bool:
    """Return whether each segment first hits the patch that the chain expects there."""
    matches = mi.Bool(True)
    for interaction, hit in zip(chain, hits, strict=True):
        retry = take(hit, dr.arange(mi.UInt32, len(hit.distance)) | 1)
        slipped = hit.distance > retry.distance + 4 * context.scene.clearance
        matches_on_retry = slipped & _is_on_patch(context, interaction, retry)
        matches &= _is_on_patch(context, interaction, hit) | matches_on_retry
    return matches


def _is_on_patch(context: SolverContext, interaction: SurfaceInteraction, hit: Hit) -> mi.Bool:
    wanted, found = (context.scene.patch_id(own.location) for own in (interaction, hit))
    return dr.isfinite(hit.distance) & (found == wanted)
