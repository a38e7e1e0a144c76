"""Compute exact paths, by the image method, for rays that met only mirrors and slabs."""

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
    TRANSMISSION,
    Chain,
    SolverContext,
    SurfaceInteraction,
    offset_from_surface,
    segment_between,
    trace_leg,
)
from radar_sim_ros.propagation.sbr.bounce import RayHits
from radar_sim_ros.propagation.transmission import skip_thin_solid

TX_RX_OFFSET = (0.0007, 0.0023, 0.0017)
"""Metres. A path starts at this offset from the radar's origin, and ends at the opposite offset.

With both ends at one point, the echo of a right-angled corner would run exactly through the crease,
and both orders of its faces, or neither, would be found. With the offset exactly one is found, and
no path length changes by as much as 5 um.
"""
RETRY_OFFSET = (-0.29, -0.19, 0.31)
"""The offset of each ray's second cast, in units of the clearance. A ray can slip between two
triangles of a wall, for example when the specular point lies on their shared edge."""


def mirror_echoes(
    context: SolverContext, caster: Caster, hits: RayHits, specular: bool, transmission: bool
) -> list[Echoes]:
    """Return the echo, where one exists, of each distinct chain of mirrors that ends at `hits`."""
    found = []
    for kind, lanes in distinct_chains(hits, specular, transmission).items():
        # Each chain gets two lanes. The odd one is cast with `RETRY_OFFSET`.
        doubled = upload_indices(lanes.repeat(2))
        echoes, chain, segments = _solve_chains(context, hits, doubled, kind)
        if not len(where_on_host(echoes.valid)):
            continue
        outgoing = zip(chain, segments[1:], strict=True)
        after = [skip_thin_solid(context, caster, *pair) for pair in outgoing]
        *to_surfaces, to_receiver = segments[0], *after
        cast = tuple(caster.first_hit(segment) for segment in to_surfaces)
        matches = _matches_chain(context, chain, cast)
        unblocked = where_on_host(echoes.valid & matches & caster.is_clear(to_receiver))
        found += echoes.only(upload_indices(unblocked[unblocked % 2 == 0]))
    return found


def distinct_chains(hits: RayHits, specular: bool, transmission: bool) -> dict[int, Ints]:
    """Return one lane for each distinct chain of mirrors, by the kind of its last interaction."""
    endings = {SPECULAR: (hits.mirrors_only, hits.reflected)} if specular else {}
    if specular and transmission and len(hits.rays.chain) > 1:
        endings[TRANSMISSION] = hits.rays.mirrors_only, hits.transmitted
    chains, key = {}, hits.patch_key
    for kind, ending in endings.items():
        if len(lanes := where(_differs_from_previous(key, *ending))):
            order, starts = group(take_frozen(key, lanes).numpy(), np.arange(len(lanes)))
            chains[kind] = lanes.numpy()[order[starts]]
    return chains


@kernel
def _differs_from_previous(key: mi.UInt64, mirrors_only: mi.Bool, share: mi.Float) -> mi.Bool:
    """Drop each lane that repeats the previous one. This removes most duplicates before sorting."""
    lane = dr.arange(mi.UInt32, len(key))
    previous = dr.maximum(lane, 1) - 1
    previous_key, was_mirrors_only, previous_share = take((key, mirrors_only, share), previous)
    repeated = (lane > 0) & was_mirrors_only & (previous_share > 0) & (previous_key == key)
    return mirrors_only & (share > 0) & ~repeated


@kernel
def _solve_chains(
    context: SolverContext, hits: RayHits, lanes: mi.UInt32, kind: int
) -> tuple[Echoes, Chain, tuple[Segment, ...]]:
    """Return each chain's echo, the chain, and the segments to test for obstacles."""
    hits = take(hits, lanes)
    chain = (*hits.rays.chain, SurfaceInteraction(hits.location, mi.UInt32(kind)))
    start, end = mi.Vector3d(TX_RX_OFFSET), -mi.Vector3d(TX_RX_OFFSET)
    leg = trace_leg(context, chain, end, start)
    antenna, in_view = context.antenna.radiate(-leg.direction)
    # Friis equation: with infinite mirrors, the path is free space to the radar's image.
    amplitude = (
        leg.field.dot(antenna) * context.scene.wavelength / (4 * dr.pi * mi.Float(leg.length))
    )
    valid = leg.valid & in_view & (mi.Float(leg.length) <= context.max_length)
    echoes = Echoes(
        amplitude, leg.length, leg.rate, leg.departure, -leg.direction, leg.vertices, valid
    )

    points = [vertex.point for vertex in leg.vertices] + [mi.Vector3f(end)]
    segments = [segment_between(mi.Vector3f(start), points[0], valid)]
    for interaction, point, next_point in zip(chain, points, points[1:], strict=False):
        facet = context.scene.facet(interaction.location)
        origin = offset_from_surface(context, facet, point, next_point - point)
        segments.append(segment_between(origin, next_point, valid))
    retry = mi.Float(dr.arange(mi.UInt32, len(lanes)) & 1)
    for segment in segments[:-1]:
        segment.origin += retry * context.scene.clearance * mi.Vector3f(RETRY_OFFSET)
        segment.reach *= 2
    return echoes, chain, tuple(segments)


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
