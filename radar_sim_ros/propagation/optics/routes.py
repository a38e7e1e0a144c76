"""Routes from the radar to a body and back: direct or via a large reflector, through any slabs."""

from collections.abc import Callable
from dataclasses import replace

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.branches import condition, when
from radar_sim_ros.propagation.device.kernels import (
    choose,
    kernel,
    struct,
    take,
)
from radar_sim_ros.propagation.geometry.caster import Caster, Segment
from radar_sim_ros.propagation.geometry.device_scene import Facet, SurfacePoint
from radar_sim_ros.propagation.legs import (
    NONE,
    Leg,
    PathVertex,
    SolverContext,
    SurfaceInteraction,
    images,
    offset_from_surface,
    segment_between,
    trace_leg,
)
from radar_sim_ros.propagation.optics.terrain import continues, is_ground, under_leg
from radar_sim_ros.propagation.transmission import walk

PROBES_PER_PIECE = 4
MAX_REFLECTORS = 4
PAIRS = ((0, 0), *((n, back) for n in range(1, MAX_REFLECTORS + 1) for back in (0, n)))
"""Each route's outbound and return reflector, where 0 is none. A pair of two different values is
asymmetric: it has an odd index, and also gives its reciprocal path."""
PLANE_TOLERANCE = 2e-3
"""Metres. Patches this close to one plane, such as the tiles of a road, are one reflector."""


@struct
class Reflectors:
    """The planes that reflect most of the radar's power, as tables. Row 0 means no reflector."""

    interaction: SurfaceInteraction
    plane: mi.Float
    """Four values per row: the radar's image in the plane, and its largest patch's area. That is 0
    if the row is unused, and infinite if it stands for all terrain."""

    def include(self, facet: Facet) -> mi.Bool:
        """Return whether the facet lies in one of the planes, at its point."""
        included = mi.Bool(False)
        for row in range(1, MAX_REFLECTORS + 1):
            plane = dr.gather(mi.Vector4f, self.plane, mi.UInt32(row))
            image = mi.Vector3d(plane.xyz)
            included |= (plane.w > 0) & lies_in(facet, image / 2, dr.normalize(image))
            included |= dr.isinf(plane.w) & is_ground(facet)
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

    @property
    def asymmetric(self) -> mi.Bool:
        return self.pair & 1 == 1

    def sources(self, context: SolverContext) -> tuple[mi.Vector3d, mi.Vector3d]:
        """Return the position of the radar, or its image, for the outbound and return legs."""
        out = images(context, (self.out,), mi.Vector3d(0))[-1]
        return out, dr.select(self.asymmetric, 0, out)

    def legs(self, context: SolverContext, point: mi.Vector3d) -> tuple[Leg, Leg]:
        """Return both legs to one point. The return leg is direct, or else the outbound one."""

        def direct_leg() -> Leg:
            passage = self.back.after
            leg = trace_leg(context, (), point, passage=passage)
            vertex = PathVertex(mi.UInt32(NONE), mi.UInt32(0), mi.Vector3f(0))
            before = None if passage is None else mi.UInt32(0)
            return replace(leg, vertices=(vertex,), passages=(before, passage))

        reflects = self.pair > 0
        twice = reflects & ~self.asymmetric
        direct = when(~twice, direct_leg)
        reflected = when(reflects, lambda: trace_leg(context, (self.out,), point))
        return choose(reflects, reflected, direct), choose(twice, reflected, direct)


@struct
class Targets:
    """Points to which both legs of a route are to be cast."""

    pair: mi.UInt32
    location: SurfacePoint
    count: mi.UInt32
    """The lanes that each gives in its stage's next kernel if it is lit. Zero casts nothing."""

    @classmethod
    def of(
        cls, pair: mi.UInt32, location: SurfacePoint, wanted: mi.Bool, count: mi.UInt32 = 1
    ) -> "Targets":
        return cls(pair, location, mi.UInt32(count) & wanted)


def lies_in(facet: Facet, point: mi.Vector3d, normal: mi.Vector3d) -> mi.Bool:
    """Return whether the facet lies in the plane through `point`."""
    near = dr.abs(dr.dot(facet.point - point, normal)) < PLANE_TOLERANCE
    return near & (dr.abs(dr.dot(facet.normal, normal)) > 1 - 1e-5)


def reflection_at(
    context: SolverContext, aimed: SurfacePoint, hit: SurfacePoint
) -> tuple[mi.Bool, SurfacePoint]:
    """Return whether a leg that is aimed at a reflector's plane has hit that reflector, and the
    face that reflects it. On curved terrain, that stays the one that it was aimed at."""
    plane, met = context.scene.facet(aimed), context.scene.facet(hit)
    in_plane = lies_in(met, plane.point, plane.normal)
    return in_plane | continues(plane, met), choose(in_plane, hit, aimed)


def cast_leg(
    context: SolverContext, caster: Caster, interaction: SurfaceInteraction, location: SurfacePoint
) -> tuple[SurfaceInteraction, mi.Bool]:
    """Cast rays along the leg to `location`, within a kernel.

    Return its actual interaction, with the slabs before and after it, and whether the leg is open.
    """
    caster, direct = caster.towards(location), interaction.kind == NONE
    facet = context.scene.facet(location)
    interaction = under_leg(context, caster, interaction, facet.point)
    plane = context.scene.facet(interaction.location)
    leg = trace_leg(context, (interaction,), facet.point)
    end = offset_from_surface(context, facet, mi.Vector3f(facet.point), -leg.direction)
    bounced = Segment(mi.Vector3f(0), leg.departure, dr.select(leg.valid, mi.Float(leg.length), 0))
    segment = choose(direct, segment_between(mi.Vector3f(0), end, leg.valid), bounced)
    # From this distance on, a face may be the reflector.
    cosine = -dr.dot(plane.facing(leg.departure), leg.departure)
    stop = dr.norm(leg.vertices[0].point) - PLANE_TOLERANCE / cosine
    first = walk(context, caster, segment, dr.select(direct, dr.inf, stop))

    def second_segment() -> tuple[mi.Bool, SurfacePoint, mi.UInt32 | None]:
        obstacle = context.scene.facet(first.hit.location)
        point = mi.Vector3f(obstacle.point)
        reflects, face = reflection_at(context, interaction.location, first.hit.location)
        origin = offset_from_surface(context, obstacle, point, end - point)
        is_open, passage = _follow(
            context, caster, segment_between(origin, end, reflects), location
        )
        return is_open & reflects, face, passage

    reflected, face, after = when(~direct & ~first.clear, second_segment)
    actual = SurfaceInteraction(choose(reflected, face, interaction.location), interaction.kind)
    if context.crossings:
        # The slabs of a direct leg all come after its interaction.
        actual.before = dr.select(direct, 0, first.passage)
        actual.after = dr.select(direct, first.passage, after)
    return actual, reflected | direct & first.reaches(context, location) & (segment.reach > 0)


def direct_interaction(passage: mi.UInt32 | None) -> SurfaceInteraction:
    """Return the interaction of a leg that has none, with the slabs that `cast_direct` found."""
    nowhere = SurfacePoint(mi.UInt32(0), mi.UInt32(0), mi.Float(0), mi.Float(0))
    return SurfaceInteraction(
        nowhere, mi.UInt32(NONE), None if passage is None else mi.UInt32(0), passage
    )


def cast_direct(
    context: SolverContext, caster: Caster, location: SurfacePoint
) -> tuple[mi.Bool, mi.UInt32 | None]:
    """Return whether the radar sees `location` directly, and the passage on the way."""
    facet = context.scene.facet(location)
    point, direction = mi.Vector3f(facet.point), mi.Vector3f(dr.normalize(facet.point))
    end, in_view = (
        offset_from_surface(context, facet, point, -direction),
        context.antenna.sees(direction),
    )
    segment = segment_between(mi.Vector3f(0), end, in_view)
    is_open, passage = _follow(context, caster.towards(location), segment, location)
    return is_open & (segment.reach > 0), passage


@kernel
def cast_routes(
    context: SolverContext, caster: Caster, reflectors: Reflectors, targets: Targets
) -> tuple[RoundTripRoute, mi.UInt32]:
    """Cast both legs to each target. Return the actual route, and the count if both are open."""
    pair, location, wanted = targets.pair, targets.location, targets.count > 0
    asymmetric = pair & 1 == 1
    twice = (pair > 0) & ~asymmetric
    seen, passage = when(wanted & ~twice, lambda: cast_direct(context, caster, location))
    reflected, is_open = when(
        wanted & (twice | asymmetric & seen),
        lambda: cast_leg(context, caster, reflectors.route(pair).out, location),
    )
    direct = direct_interaction(passage)
    legs = choose(pair > 0, reflected, direct), choose(twice, reflected, direct)
    return RoundTripRoute(pair, *legs), targets.count & dr.select(pair > 0, is_open, seen)


def none_lit(
    context: SolverContext,
    caster: Caster,
    interaction: SurfaceInteraction,
    probe: Callable[[mi.UInt32], SurfacePoint],
    tested: mi.Bool,
) -> mi.Bool:
    """Return the `tested` lanes in which no leg reaches any of the `PROBES_PER_PIECE` points."""

    def cast(number: mi.UInt32, _: mi.Bool) -> tuple[mi.UInt32, mi.Bool]:
        return number + 1, ~cast_leg(context, caster, interaction, probe(number))[1]

    def goes_on(number: mi.UInt32, hidden: mi.Bool) -> mi.Bool:
        return condition(hidden & (number < PROBES_PER_PIECE))

    with dr.scoped_set_flag(dr.JitFlag.OptimizeLoops, False):  # That would trace the casts twice.
        return dr.while_loop((mi.UInt32(0), mi.Bool(tested)), goes_on, cast)[1]


def _follow(
    context: SolverContext, caster: Caster, segment: Segment, location: SurfacePoint
) -> tuple[mi.Bool, mi.UInt32 | None]:
    """Return whether a segment that ends just off `location` reaches it, and its passage."""
    if not context.crossings:
        return caster.is_clear(segment), None
    end = walk(context, caster, segment)
    return end.reaches(context, location), end.passage
