"""Compute exact paths, by the image method, for rays that were reflected only by mirrors."""

from dataclasses import replace

import numpy as np

from radar_sim_ros.base.arrays import Ints
from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.grouping import group
from radar_sim_ros.propagation.device.kernels import (
    kernel,
    take,
    take_frozen,
    upload_indices,
    where,
    where_on_host,
)
from radar_sim_ros.propagation.device_paths import Echoes
from radar_sim_ros.propagation.geometry.caster import Caster, Hit, Segment
from radar_sim_ros.propagation.legs import (
    SPECULAR,
    Chain,
    SolverContext,
    SurfaceInteraction,
    offset_from_surface,
    segment_between,
    trace_leg,
)
from radar_sim_ros.propagation.sbr.bounce import RayHits
from radar_sim_ros.propagation.transmission import walk

TX_RX_OFFSET = (0.0007, 0.0023, 0.0017)
"""Metres. A path starts at this offset from the radar's origin, and ends at the opposite offset.

With both ends at one point, the echo of a right-angled corner would run exactly through the crease,
and both orders of its faces, or neither, would be found. With the offset exactly one is found, and
no path length changes by as much as 5 um.
"""
RETRY_OFFSET = (-0.29, -0.19, 0.31)
"""The offset of each ray's second cast, in units of the clearance. A ray can slip between two
triangles of a wall, for example when the specular point lies on their shared edge."""


def mirror_echoes(context: SolverContext, caster: Caster, hits: RayHits) -> list[Echoes]:
    """Return the echo, where one exists, of each distinct chain of mirrors that ends at `hits`."""
    if not len(lanes := distinct_chains(hits)):
        return []
    # Each chain gets two lanes. The odd one is cast with `RETRY_OFFSET`.
    chain, segments, stops, sight = _chain_segments(context, hits, upload_indices(lanes.repeat(2)))
    if not len(where_on_host(sight.reach > 0)):
        return []
    walks = [walk(context, caster, *pair) for pair in zip(segments, stops, strict=True)]
    back = walk(context, caster, sight)
    matches = _matches_chain(context, chain, tuple(own.hit for own in walks))
    chain = tuple(replace(i, before=own.passage) for i, own in zip(chain, walks, strict=True))
    echoes = _echoes(context, chain, back.passage)
    unblocked = where_on_host(echoes.valid & matches & back.clear)
    return echoes.only(upload_indices(unblocked[unblocked % 2 == 0]))


def distinct_chains(hits: RayHits) -> Ints:
    """Return one lane for each distinct chain of mirrors."""
    lanes = where(_differs_from_previous(hits.patch_key, hits.mirrors_only, hits.reflected))
    if not len(lanes):
        return np.zeros(0, int)
    order, starts = group(take_frozen(hits.patch_key, lanes).numpy(), np.arange(len(lanes)))
    return np.asarray(lanes.numpy()[order[starts]])


@kernel
def _differs_from_previous(key: mi.UInt64, mirrors_only: mi.Bool, share: mi.Float) -> mi.Bool:
    """Drop each lane that repeats the previous one. This removes most duplicates before sorting."""
    lane = dr.arange(mi.UInt32, len(key))
    previous = dr.maximum(lane, 1) - 1
    previous_key, was_mirrors_only, previous_share = take((key, mirrors_only, share), previous)
    repeated = (lane > 0) & was_mirrors_only & (previous_share > 0) & (previous_key == key)
    return mirrors_only & (share > 0) & ~repeated


def _echo(context: SolverContext, chain: Chain, last_passage: mi.UInt32 | None) -> Echoes:
    """Return each chain's echo. `last_passage` was cast from the radar to the last mirror."""
    leg = trace_leg(context, chain, -mi.Vector3d(TX_RX_OFFSET), mi.Vector3d(TX_RX_OFFSET))
    antenna, in_view = context.antenna.radiate(-leg.direction)
    antenna, delay = context.transmit(last_passage, antenna, -leg.direction)
    # Friis equation: with infinite mirrors, the path is free space to the radar's image.
    amplitude = (
        leg.field.dot(antenna) * context.scene.wavelength / (4 * dr.pi * mi.Float(leg.length))
    )
    valid = leg.valid & in_view & (mi.Float(leg.length) <= context.max_length)
    ends, passages = (leg.departure, -leg.direction), (*leg.passages[:-1], last_passage)
    echoes = Echoes(amplitude, leg.length, leg.rate, *ends, leg.vertices, valid, passages)
    return echoes.delayed(context, leg.delay + delay)


_echoes = kernel(_echo)


@kernel
def _chain_segments(
    context: SolverContext, hits: RayHits, lanes: mi.UInt32
) -> tuple[Chain, tuple[Segment, ...], tuple[mi.Float, ...], Segment]:
    """Return the chains, the segment to each mirror and the distance at which it should arrive
    there, and the segment from the radar to the last mirror."""
    hits, clearance = take(hits, lanes), context.scene.clearance
    locations = (*(interaction.location for interaction in hits.rays.chain), hits.location)
    chain = tuple(SurfaceInteraction(location, mi.UInt32(SPECULAR)) for location in locations)
    echoes = _echo(context, chain, None)
    points = [*(vertex.point for vertex in echoes.vertices), -mi.Vector3f(TX_RX_OFFSET)]
    retry = mi.Float(dr.arange(mi.UInt32, len(lanes)) & 1)
    origin, segments, stops = mi.Vector3f(TX_RX_OFFSET), [], []
    for location, point, next_point in zip(locations, points, points[1:], strict=False):
        facet, segment = context.scene.facet(location), segment_between(origin, point, echoes.valid)
        cosine = -dr.dot(facet.facing(segment.direction), segment.direction)
        stops.append(segment.reach - 2 * clearance / cosine)
        shifted = origin + retry * clearance * mi.Vector3f(RETRY_OFFSET)
        segments.append(Segment(shifted, segment.direction, 2 * segment.reach))
        origin = offset_from_surface(context, facet, point, next_point - point)
    return chain, tuple(segments), tuple(stops), segment_between(points[-1], origin, echoes.valid)


@kernel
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
