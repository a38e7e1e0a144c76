"""Routes from the radar to a body and back: direct or via a large reflector, through any slabs."""

from dataclasses import replace

import numpy as np

from radar_sim_ros.base.arrays import Ints
from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import (
    choose,
    hash_combine,
    kernel,
    on_host,
    struct,
    table,
    take,
    take_frozen,
    upload_indices,
    where_on_host,
)
from radar_sim_ros.propagation.device_paths import Echoes
from radar_sim_ros.propagation.geometry.caster import Caster, Segment
from radar_sim_ros.propagation.geometry.device_scene import Facet, SurfacePoint
from radar_sim_ros.propagation.legs import (
    NONE,
    SPECULAR,
    Leg,
    SolverContext,
    SurfaceInteraction,
    images,
    offset_from_surface,
    segment_between,
    trace_leg,
)
from radar_sim_ros.propagation.sbr.launch import PrimaryRays
from radar_sim_ros.propagation.transmission import Contacts, Walk, walk

REFLECTOR_PROBES = 2000
"""The number of rays that look for reflectors. It is fixed, so that coherent echoes do not depend
on the solver's ray count."""
MAX_REFLECTORS = 4
PAIRS = ((0, 0), *((n, back) for n in range(1, MAX_REFLECTORS + 1) for back in (0, n)))
"""Each route's outbound and return reflector, where 0 is none. A pair of two different values is
asymmetric: it has an odd index, and also gives its reciprocal path."""
PLANE_TOLERANCE = 2e-3
"""Metres. Patches this close to one plane, such as the tiles of a road, are one reflector."""
COVER_DISTANCE = 1.0
"""Metres. A slab whose plane is nearer to the radar ranks lower as a reflector, in proportion. It
fills the view, but reflects towards the radar's own mounting."""


@struct
class Reflectors:
    """The planes that reflect most of the radar's power, as tables. Row 0 means no reflector."""

    interaction: SurfaceInteraction
    plane: mi.Float
    """Four values per row: the radar's image in the plane, and its patch's area (0 if unused)."""

    def include(self, facet: Facet) -> mi.Bool:
        """Return whether the facet lies in one of the planes, at its point."""
        included = mi.Bool(False)
        for row in range(1, MAX_REFLECTORS + 1):
            plane = dr.gather(mi.Vector4f, self.plane, mi.UInt32(row))
            image = mi.Vector3d(plane.xyz)
            included |= (plane.w > 0) & lies_in(facet, image / 2, dr.normalize(image))
        return included

    def route(self, pair: mi.UInt32) -> "RoundTripRoute":
        out = (pair + 1) >> 1
        back = dr.select(pair & 1 == 0, out, 0)
        return RoundTripRoute(pair, take(self.interaction, out), take(self.interaction, back))


@struct
class RoundTripRoute:
    """The interaction, if any, on the outbound leg to a body and on the return leg."""

    pair: mi.UInt32
    """The route's index in `PAIRS`."""
    out: SurfaceInteraction
    back: SurfaceInteraction

    def sources(self, context: SolverContext) -> tuple[mi.Vector3d, mi.Vector3d]:
        """Return the position of the radar, or its image, for the outbound and return legs."""
        out, back = (images(context, (t,), mi.Vector3d(0))[-1] for t in (self.out, self.back))
        return out, back

    def legs(self, context: SolverContext, point: mi.Vector3d) -> tuple[Leg, Leg]:
        return trace_leg(context, (self.out,), point), trace_leg(context, (self.back,), point)


def lies_in(facet: Facet, point: mi.Vector3d, normal: mi.Vector3d) -> mi.Bool:
    """Return whether the facet lies in the plane through `point`."""
    near = dr.abs(dr.dot(facet.point - point, normal)) < PLANE_TOLERANCE
    return near & (dr.abs(dr.dot(facet.normal, normal)) > 1 - 1e-5)


def find_reflectors(
    context: SolverContext, caster: Caster, reflector_probes: PrimaryRays
) -> Reflectors:
    """Return the `MAX_REFLECTORS` planes that reflect most of the probe rays' power."""
    direction = reflector_probes.direction
    end = walk(context, caster, Segment(mi.Vector3f(0), direction, context.max_length / 2))
    location, share, image, area, key = _reflection(context, direction, Contacts.of(context, end))
    lanes = where_on_host(share > 0)
    share, image, area = share.numpy()[lanes], on_host(image).T[lanes], area.numpy()[lanes]
    rows = np.zeros((MAX_REFLECTORS + 1, 4))
    chosen = np.zeros(MAX_REFLECTORS + 1, int)
    _, first, patch = np.unique(key.numpy()[lanes], True, True)
    power = np.bincount(patch, share)
    for row in range(1, MAX_REFLECTORS + 1):
        if not power.any():
            break
        best = first[power.argmax()]
        rows[row], chosen[row] = (*image[best], area[best]), lanes[best]
        power[np.linalg.norm(image[first] - image[best], axis=1) < 4 * PLANE_TOLERANCE] = 0
    slot, face = (table(a.numpy()[chosen], mi.UInt32) for a in (location.slot, location.face))
    corner, kind = table(chosen * 0, mi.Float), table((rows[:, 3] > 0) * SPECULAR, mi.UInt32)
    return Reflectors(
        SurfaceInteraction(SurfacePoint(slot, face, corner, corner), kind), table(rows, mi.Float)
    )


@kernel
def _reflection(
    context: SolverContext, direction: mi.Vector3f, contacts: Contacts
) -> tuple[SurfacePoint, mi.Float, mi.Vector3d, mi.Float, mi.UInt64]:
    """Return each contact's location, specular power share, radar image, patch area and a key for
    its plane. Of the slabs that a probe passes through, only the first counts."""
    lane, hit, passage = contacts.at(context, contacts.numbers)
    direction = take(direction, lane)
    facet = context.scene.facet(hit.location)
    patch = context.scene.patch(hit.location, facet)
    polarisation, normal = context.antenna.polarisation(direction), mi.Vector3f(facet.normal)
    share = context.slabs.power_shares(facet.material, polarisation, direction, normal)[0]
    share *= dr.square(context.slabs.specular_factor(facet.material, dr.dot(direction, normal)))
    useful = dr.isfinite(hit.distance) & patch.reflector
    image = facet.image(mi.Vector3d(0))
    key = hash_combine(0, *mi.Vector3i(dr.round(image / PLANE_TOLERANCE)))
    if passage is not None:
        nearness = dr.minimum(mi.Float(dr.norm(image)) / (2 * COVER_DISTANCE), 1)
        slab = contacts.numbers >= contacts.segments
        share *= dr.select(slab, dr.select(passage == 0, nearness, 0), 1)
    return hit.location, dr.select(useful, share, 0), image, patch.area, key


def cast_leg(
    context: SolverContext, caster: Caster, interaction: SurfaceInteraction, location: SurfacePoint
) -> tuple[SurfaceInteraction, mi.Bool]:
    """Cast rays along the leg to `location`.

    Return its actual interaction, with the slabs before and after it, and whether the leg is open.
    """
    caster = caster.towards(location)
    segment, stop, end = _first_segment(context, interaction, location)
    first = walk(context, caster, segment, stop)
    actual, rest, possible = _second_segment(context, interaction, location, segment, end, first)
    if not context.crossings:
        return actual, possible & caster.is_clear(rest)
    return _with_passages(context, actual, location, possible, first, walk(context, caster, rest))


def visible_routes(
    context: SolverContext,
    caster: Caster,
    route: RoundTripRoute,
    location: SurfacePoint,
) -> tuple[RoundTripRoute, Ints]:
    """Cast both legs to `location`. Return the routes with both legs clear, and their lanes."""
    dr.eval(route, location)
    asymmetric = route.pair.numpy() & 1 == 1
    out, is_open = cast_leg(context, caster, route.out, location)
    back, lanes = out, where_on_host(is_open)
    back_index = np.zeros(len(asymmetric), np.intp)
    if len(retest := lanes[asymmetric[lanes]]):
        back, is_open = cast_leg(
            context, caster, *take_frozen((route.back, location), upload_indices(retest))
        )
        back_index[retest] = np.where(is_open.numpy(), np.arange(len(retest)), -1)
        lanes = lanes[back_index[lanes] >= 0]
    if not len(lanes):
        return route, lanes
    indices = upload_indices(lanes), upload_indices(back_index[lanes])
    return _select_routes(route.pair, out, back, *indices), lanes


@kernel
def _select_routes(
    pair: mi.UInt32,
    out: SurfaceInteraction,
    back: SurfaceInteraction,
    lanes: mi.UInt32,
    back_index: mi.UInt32,
) -> RoundTripRoute:
    pair, out = take((pair, out), lanes)
    return RoundTripRoute(pair, out, choose(pair & 1 == 1, take(back, back_index), out))


@kernel
def _first_segment(
    context: SolverContext, interaction: SurfaceInteraction, location: SurfacePoint
) -> tuple[Segment, mi.Float, mi.Vector3f]:
    """Return the segment that leaves the radar, the distance from which a face on it may be the
    reflector, and the leg's end just off the surface."""
    facet = context.scene.facet(location)
    leg = trace_leg(context, (interaction,), facet.point)
    end = offset_from_surface(context, facet, mi.Vector3f(facet.point), -leg.direction)
    bounced = Segment(mi.Vector3f(0), leg.departure, dr.select(leg.valid, mi.Float(leg.length), 0))
    straight = segment_between(mi.Vector3f(0), end, leg.valid)
    plane = context.scene.facet(interaction.location)
    cosine = -dr.dot(plane.facing(leg.departure), leg.departure)
    stop = dr.norm(leg.vertices[0].point) - PLANE_TOLERANCE / cosine
    direct = interaction.kind == NONE
    return choose(direct, straight, bounced), dr.select(direct, dr.inf, stop), end


@kernel
def _second_segment(
    context: SolverContext,
    interaction: SurfaceInteraction,
    location: SurfacePoint,
    segment: Segment,
    end: mi.Vector3f,
    first: Walk,
) -> tuple[SurfaceInteraction, Segment, mi.Bool]:
    """Return the interaction where the first segment stops, the segment from there to `end`, and
    whether the leg is possible."""
    hit, direct = first.hit, interaction.kind == NONE
    obstacle, plane = context.scene.facet(hit.location), context.scene.facet(interaction.location)
    reflects = ~direct & ~first.clear & lies_in(obstacle, plane.point, plane.normal)
    point = mi.Vector3f(obstacle.point)
    origin = offset_from_surface(context, obstacle, point, end - point)
    possible = reflects | direct & first.reaches(context, location) & (segment.reach > 0)
    actual = SurfaceInteraction(
        choose(reflects, hit.location, interaction.location), interaction.kind
    )
    return actual, segment_between(origin, end, reflects), possible


@kernel
def _with_passages(
    context: SolverContext,
    interaction: SurfaceInteraction,
    location: SurfacePoint,
    possible: mi.Bool,
    first: Walk,
    second: Walk,
) -> tuple[SurfaceInteraction, mi.Bool]:
    """Add the slabs to a leg's interaction. Those of a direct leg all come after it."""
    direct = interaction.kind == NONE
    before, after = (
        dr.select(direct, 0, first.passage),
        dr.select(direct, first.passage, second.passage),
    )
    passed = SurfaceInteraction(interaction.location, interaction.kind, before, after)
    return passed, possible & second.reaches(context, location)


def split_by_route(echoes: Echoes, lanes: Ints) -> list[Echoes]:
    """Group the echoes at `lanes` by whether their route has an outbound and a return interaction.

    A leg with no interaction loses its empty vertex. An asymmetric route also gives its reciprocal.
    """
    if not len(lanes):
        return []
    out, back = (echoes.vertices[end].kind.numpy()[lanes] for end in (0, -1))
    found = []
    for first, last in ((0, 0), (0, 1), (1, 0), (1, 1)):
        own = ((out != NONE) == first) & ((back != NONE) == last)
        if own.any():
            vertices = echoes.vertices[1 - first : len(echoes.vertices) - 1 + last]
            passages = echoes.passages and echoes.passages[1 - first : len(echoes.vertices) + last]
            kept = replace(echoes, vertices=vertices, passages=passages)
            asymmetric = (out == SPECULAR) & (back != SPECULAR)
            found += kept.only(upload_indices(lanes[own]))
            found += kept.reciprocal().only(upload_indices(lanes[own & asymmetric]))
    return found
