"""Echoes that meet only mirrors and slabs, made exact by the image method."""

import numpy as np

from radar_sim_ros.arrays import Ints
from radar_sim_ros.backend import dr, mi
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

PARTING = (0.0007, 0.0023, 0.0017)
"""Metres from the radar's origin to where a path is taken to start, and from where it ends.

From one point, a right-angled corner's echo would run exactly through the crease, and both orders
of its faces, or neither, would be found. Parted so, just one is, and no length moves by 5 um.
"""
SECOND_TRY = (-0.29, -0.19, 0.31)
"""Of the clearance: how far aside each ray is cast again. One can slip between two triangles of a
wall, as where the mirror point is on its diagonal."""


def mirror_echoes(
    context: SolverContext, caster: Caster, hits: RayHits, specular: bool, transmission: bool
) -> list[Echoes]:
    """The echo, if there is one, of each distinct chain of mirrors that ends at these landings."""
    found = []
    for kind, lanes in distinct_chains(hits, specular, transmission).items():
        # The odd lanes are the second tries.
        echoes, chain, segments = _unfold(context, hits, upload_indices(lanes.repeat(2)), kind)
        if not len(where_on_host(echoes.valid)):
            continue
        onward = zip(chain, segments[1:], strict=True)
        *ways, home = segments[0], *(skip_thin_solid(context, caster, *pair) for pair in onward)
        first_hits = tuple(caster.first_hit(way) for way in ways)
        real = where_on_host(
            echoes.valid & _meets(context, chain, first_hits) & caster.is_clear(home)
        )
        found += echoes.only(upload_indices(real[real % 2 == 0]))
    return found


def distinct_chains(hits: RayHits, specular: bool, transmission: bool) -> dict[int, Ints]:
    """For each way that a chain of mirrors can end here, one lane of each such chain."""
    endings = {SPECULAR: (hits.mirrored, hits.reflected)} if specular else {}
    if specular and transmission and len(hits.rays.chain) > 1:
        endings[TRANSMISSION] = hits.rays.mirrored, hits.passed
    chains, key = {}, hits.patch_key
    for kind, ending in endings.items():
        if len(lanes := where(_unlike_the_last(key, *ending))):
            order, starts = group(take_frozen(key, lanes).numpy(), np.arange(len(lanes)))
            chains[kind] = lanes.numpy()[order[starts]]
    return chains


@kernel
def _unlike_the_last(key: mi.UInt64, mirrored: mi.Bool, share: mi.Float) -> mi.Bool:
    """Neighbouring rays mostly went the same way, and need no sorting to tell."""
    lane = dr.arange(mi.UInt32, len(key))
    last_key, last_mirrored, last_share = take((key, mirrored, share), dr.maximum(lane, 1) - 1)
    repeated = (lane > 0) & last_mirrored & (last_share > 0) & (last_key == key)
    return mirrored & (share > 0) & ~repeated


@kernel
def _unfold(
    context: SolverContext, hits: RayHits, leaders: mi.UInt32, kind: int
) -> tuple[Echoes, Chain, tuple[Segment, ...]]:
    hits = take(hits, leaders)
    chain = (*hits.rays.chain, SurfaceInteraction(hits.location, mi.UInt32(kind)))
    start, end = mi.Vector3d(PARTING), -mi.Vector3d(PARTING)
    leg = trace_leg(context, chain, end, start)
    antenna, in_view = context.antenna.radiate(-leg.direction)
    # Friis: a chain of endless mirrors is free space to the radar's image.
    amplitude = (
        leg.field.dot(antenna) * context.scene.wavelength / (4 * dr.pi * mi.Float(leg.length))
    )
    valid = leg.valid & in_view & (mi.Float(leg.length) <= context.max_length)
    echoes = Echoes(
        amplitude, leg.length, leg.rate, leg.departure, -leg.direction, leg.vertices, valid
    )

    points = [stop.point for stop in leg.vertices] + [mi.Vector3f(end)]
    segments = [segment_between(mi.Vector3f(start), points[0], valid)]
    for interaction, point, ahead in zip(chain, points, points[1:], strict=False):
        origin = offset_from_surface(
            context, context.scene.facet(interaction.location), point, ahead - point
        )
        segments.append(segment_between(origin, ahead, valid))
    second = mi.Float(dr.arange(mi.UInt32, len(leaders)) & 1)
    for segment in segments[:-1]:
        segment.origin += second * context.scene.clearance * mi.Vector3f(SECOND_TRY)
        segment.reach *= 2
    return echoes, chain, tuple(segments)


@kernel
def _meets(context: SolverContext, chain: Chain, hits: tuple[Hit, ...]) -> mi.Bool:
    """Whether each segment's first hit is the patch that the chain expects there."""
    met = mi.Bool(True)
    for interaction, hit in zip(chain, hits, strict=True):
        second = take(hit, dr.arange(mi.UInt32, len(hit.distance)) | 1)
        slipped = hit.distance > second.distance + 4 * context.scene.clearance
        met &= _is_on(context, interaction, hit) | slipped & _is_on(context, interaction, second)
    return met


def _is_on(context: SolverContext, interaction: SurfaceInteraction, hit: Hit) -> mi.Bool:
    wanted, found = (
        dr.gather(mi.UInt32, context.scene.faces.patch, location.face)
        for location in (interaction.location, hit.location)
    )
    return (
        dr.isfinite(hit.distance)
        & (hit.location.slot == interaction.location.slot)
        & (found == wanted)
    )
