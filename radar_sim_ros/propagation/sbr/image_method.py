"""Compute exact paths, by the image method, for rays that were reflected only by mirrors."""

from dataclasses import replace

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import kernel, take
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
CASTS_PER_CHAIN = 2
RETRY_OFFSET = (-0.29, -0.19, 0.31)
"""The offset of each ray's second cast, in units of the clearance. A ray can slip between two
triangles of a wall, for example when the specular point lies on their shared edge."""


def may_return(context: SolverContext, hits: RayHits) -> mi.Bool:
    """Return whether the chain of mirrors that ends at each hit has an echo, obstacles aside."""
    course = course_of(context, _mirrors(hits), *_ends())
    sees = context.antenna.sees(course.directions[0]) & context.antenna.sees(-course.directions[-1])
    return course.valid & sees & (mi.Float(course.length) <= context.max_length)


@kernel
def mirror_echoes(context: SolverContext, caster: Caster, hits: RayHits, room: Room) -> Echoes:
    """Return the echoes of the chains. Each has `CASTS_PER_CHAIN` lanes, so `room` is even."""
    (lanes,) = listed(room)
    assert lanes
    dr.eval(casts := _cast(context, caster, hits, lanes))
    return _echoes(context, *casts, lanes.used & (lanes.repeat == 0)).summed()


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
    points = [mi.Vector3f(point) for point in course_of(context, mirrors, *_ends()).points]
    origin, chain, found = mi.Vector3f(TX_RX_OFFSET), [], []
    for mirror, point, next_point in zip(mirrors, points, points[1:], strict=False):
        facet = context.scene.facet(mirror.location)
        segment = segment_between(origin, point, mi.Bool(True))
        cosine = -dr.dot(facet.facing(segment.direction), segment.direction)
        shifted = origin + mi.Float(lanes.repeat) * clearance * mi.Vector3f(RETRY_OFFSET)
        longer = Segment(shifted, segment.direction, 2 * segment.reach)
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
    valid = wanted & back.clear & _matches_chain(context, chain, hits)
    ends, passages = (leg.departure, -leg.direction), (*leg.passages[:-1], back.passage)
    echoes = Echoes(amplitude, leg.length, leg.rate, *ends, leg.vertices, valid, passages)
    return echoes.delayed(context, leg.delay + delay).kept()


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
    wanted, found = (
        dr.gather(mi.UInt32, context.scene.faces.patch, location.face)
        for location in (interaction.location, hit.location)
    )
    same_link = hit.location.slot == interaction.location.slot
    return dr.isfinite(hit.distance) & same_link & (found == wanted)
