"""The ways to a body and back: straight, by a large flat reflector, or through a slab."""

from dataclasses import replace

import numpy as np

from radar_sim_ros.arrays import Ints
from radar_sim_ros.backend import dr, mi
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
from radar_sim_ros.propagation.geometry.caster import Caster, Hit, Segment
from radar_sim_ros.propagation.geometry.device_scene import SurfacePoint
from radar_sim_ros.propagation.legs import (
    NONE,
    SPECULAR,
    TRANSMISSION,
    Leg,
    SolverContext,
    SurfaceInteraction,
    images,
    offset_from_surface,
    segment_between,
    trace_leg,
)
from radar_sim_ros.propagation.sbr.launch import PrimaryRays
from radar_sim_ros.propagation.transmission import any_enters_solid, is_far_face, skip_thin_solid

REFLECTOR_PROBES = 2000
"""Rays that look for reflectors. A fixed number, so that echoes do not follow the ray count."""
MOST_REFLECTORS = 4
PAIRS = ((0, 0), *((n, back) for n in range(1, MOST_REFLECTORS + 1) for back in (0, n)))
"""The reflector out and the one back, zero being none. An uneven pair is also run backwards."""
IN_PLANE = 2e-3
"""Metres. Patches this near one plane are one reflector, as the tiles of a road are."""


@struct
class Reflectors:
    """The planes that turn most of the radar's power, as tables whose row zero is none."""

    interaction: SurfaceInteraction
    plane: mi.Float
    """Four a row: the radar's image in it, and the area of its patch, which is zero if unused."""

    def route(self, pair: mi.UInt32) -> "Route":
        out = (pair + 1) >> 1
        back = dr.select(pair & 1 == 0, out, 0)
        return Route(pair, take(self.interaction, out), take(self.interaction, back))


@struct
class Route:
    pair: mi.UInt32
    """Its place in `PAIRS`."""
    out: SurfaceInteraction
    back: SurfaceInteraction

    def sources(self, context: SolverContext) -> tuple[mi.Vector3d, mi.Vector3d]:
        """Where the radar seems to be, on the way out and on the way back."""
        out, back = (images(context, (t,), mi.Vector3d(0))[-1] for t in (self.out, self.back))
        return out, back

    def legs(self, context: SolverContext, point: mi.Vector3d) -> tuple[Leg, Leg]:
        return trace_leg(context, (self.out,), point), trace_leg(context, (self.back,), point)


def find_reflectors(
    context: SolverContext, caster: Caster, reflector_probes: PrimaryRays
) -> Reflectors:
    hit = caster.first_hit(
        Segment(mi.Vector3f(0), reflector_probes.direction, context.max_length / 2)
    )
    share, image, area, key = _reflection(context, reflector_probes.direction, hit)
    lanes = where_on_host(share > 0)
    share, image, area = share.numpy()[lanes], on_host(image).T[lanes], area.numpy()[lanes]
    rows = np.zeros((MOST_REFLECTORS + 1, 4))
    chosen = np.zeros(MOST_REFLECTORS + 1, int)
    _, first, patch = np.unique(key.numpy()[lanes], True, True)
    turned = np.bincount(patch, share)
    for row in range(1, MOST_REFLECTORS + 1):
        if not turned.any():
            break
        best = first[turned.argmax()]
        rows[row], chosen[row] = (*image[best], area[best]), lanes[best]
        turned[np.linalg.norm(image[first] - image[best], axis=1) < 4 * IN_PLANE] = 0
    slot, face = (
        table(a.numpy()[chosen], mi.UInt32) for a in (hit.location.slot, hit.location.face)
    )
    corner, kind = table(chosen * 0, mi.Float), table((rows[:, 3] > 0) * SPECULAR, mi.UInt32)
    return Reflectors(
        SurfaceInteraction(SurfacePoint(slot, face, corner, corner), kind), table(rows, mi.Float)
    )


@kernel
def _reflection(
    context: SolverContext, direction: mi.Vector3f, hit: Hit
) -> tuple[mi.Float, mi.Vector3d, mi.Float, mi.UInt64]:
    facet = context.scene.facet(hit.location)
    patch = context.scene.patch(hit.location, facet)
    polarisation, normal = context.antenna.polarisation(direction), mi.Vector3f(facet.normal)
    share = context.slabs.power_shares(facet.material, polarisation, direction, normal)[0]
    share *= dr.square(context.slabs.specular_factor(facet.material))
    useful = dr.isfinite(hit.distance) & patch.reflector
    image = facet.image(mi.Vector3d(0))
    key = hash_combine(0, *mi.Vector3i(dr.round(image / IN_PLANE)))
    return dr.select(useful, share, 0), image, patch.area, key


def open_way(
    context: SolverContext,
    caster: Caster,
    interaction: SurfaceInteraction,
    location: SurfacePoint,
    through: bool,
) -> tuple[SurfaceInteraction, mi.Bool]:
    """Cast the way to `location`: the surface really met on it, if any, and whether it is open.

    A way meant to be straight may pass `through` one slab.
    """
    segment, end = _set_out(context, interaction, location)
    hit = caster.first_hit(segment, bundled=True)
    met, rest, possible = _go_on(context, interaction, segment, end, hit, through)
    if any_enters_solid(context, met):
        # A slab's far face has no echo of its own.
        possible &= ~is_far_face(context, met, location)
        rest = skip_thin_solid(context, caster, met, rest)
    return met, possible & caster.is_clear(rest)


def open_route(
    context: SolverContext, caster: Caster, route: Route, location: SurfacePoint, through: bool
) -> tuple[Route, Ints]:
    """As `open_way`, for both ways to one site: the lanes that are open, and their routes."""
    dr.eval(route, location)
    uneven = route.pair.numpy() & 1 == 1
    out, is_open = open_way(context, caster, route.out, location, through)
    back, lanes = out, where_on_host(is_open)
    place = np.zeros(len(uneven), np.intp)
    if len(twice := lanes[uneven[lanes]]):
        back, is_open = open_way(
            context, caster, *take_frozen((route.back, location), upload_indices(twice)), through
        )
        place[twice] = np.where(is_open.numpy(), np.arange(len(twice)), -1)
        lanes = lanes[place[lanes] >= 0]
    if not len(lanes):
        return route, lanes
    return _opened(
        route.pair, out, back, upload_indices(lanes), upload_indices(place[lanes])
    ), lanes


@kernel
def _opened(
    pair: mi.UInt32,
    out: SurfaceInteraction,
    back: SurfaceInteraction,
    lanes: mi.UInt32,
    place: mi.UInt32,
) -> Route:
    pair, out = take((pair, out), lanes)
    return Route(pair, out, choose(pair & 1 == 1, take(back, place), out))


@kernel
def _set_out(
    context: SolverContext, interaction: SurfaceInteraction, location: SurfacePoint
) -> tuple[Segment, mi.Vector3f]:
    facet = context.scene.facet(location)
    leg = trace_leg(context, (interaction,), facet.point)
    end = offset_from_surface(context, facet, mi.Vector3f(facet.point), -leg.direction)
    bounced = Segment(mi.Vector3f(0), leg.departure, dr.select(leg.valid, mi.Float(leg.length), 0))
    return choose(
        interaction.kind == NONE, segment_between(mi.Vector3f(0), end, leg.valid), bounced
    ), end


@kernel
def _go_on(
    context: SolverContext,
    interaction: SurfaceInteraction,
    segment: Segment,
    end: mi.Vector3f,
    hit: Hit,
    through: bool,
) -> tuple[SurfaceInteraction, Segment, mi.Bool]:
    stopped, straight, way = dr.isfinite(hit.distance), interaction.kind == NONE, segment.direction
    obstacle, plane = context.scene.facet(hit.location), context.scene.facet(interaction.location)
    in_plane = dr.abs(plane.height(obstacle.point)) < IN_PLANE
    in_plane &= dr.abs(dr.dot(plane.normal, obstacle.normal)) > 1 - 1e-5
    polarisation, normal = context.antenna.polarisation(way), mi.Vector3f(obstacle.normal)
    passed = context.slabs.power_shares(obstacle.material, polarisation, way, normal)[1]
    onward = stopped & dr.select(straight, (passed > 0) & through, in_plane)
    point = mi.Vector3f(obstacle.point)
    rest = segment_between(offset_from_surface(context, obstacle, point, end - point), end, onward)
    kind = dr.select(straight & onward, mi.UInt32(TRANSMISSION), interaction.kind)
    possible = onward | straight & ~stopped & (segment.reach > 0)
    return (
        SurfaceInteraction(choose(onward, hit.location, interaction.location), kind),
        rest,
        possible,
    )


def by_route(echoes: Echoes, lanes: Ints) -> list[Echoes]:
    """Echoes whose first and last stops are a `Route`'s, less those that are none."""
    if not len(lanes):
        return []
    out, back = (echoes.vertices[end].kind.numpy()[lanes] for end in (0, -1))
    found = []
    for first, last in ((0, 0), (0, 1), (1, 0), (1, 1)):
        own = ((out != NONE) == first) & ((back != NONE) == last)
        if own.any():
            vertices = echoes.vertices[1 - first : len(echoes.vertices) - 1 + last]
            kept = replace(echoes, vertices=vertices)
            uneven = (out == SPECULAR) & (back != SPECULAR)
            found += kept.only(upload_indices(lanes[own])) + kept.reciprocal().only(
                upload_indices(lanes[own & uneven])
            )
    return found
