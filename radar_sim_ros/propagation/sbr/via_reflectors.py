"""Aim rays at bodies by way of the flat reflectors, such as the road and a guard rail.

A body's fixed points (see `body_samples`) are each lit via every one of the `Reflectors`, and a
distant body's also via every two in turn. Its scatterers thus take these routes at any distance and
ray count. Other rays that reach such a body by these routes are dropped (see `casts`).

A route that interferes with the direct one needs the same scatterers, or the body would not fade as
it should. Any other route is lit at fewer samples, which each stand for more of the surface.
"""

from itertools import permutations

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.branches import when
from radar_sim_ros.propagation.device.kernels import hash_combine, struct, take
from radar_sim_ros.propagation.device.lanes import Lanes
from radar_sim_ros.propagation.geometry.caster import Caster, Hit, Segment
from radar_sim_ros.propagation.legs import (
    Chain,
    SolverContext,
    SurfaceInteraction,
    course_of,
    offset_from_surface,
    segment_between,
)
from radar_sim_ros.propagation.optics.routes import (
    MAX_REFLECTORS,
    PLANE_TOLERANCE,
    Reflectors,
    reflection_at,
)
from radar_sim_ros.propagation.optics.terrain import TERRAIN_TOLERANCE, under_leg
from radar_sim_ros.propagation.sbr.body_samples import BodySamples, is_distant
from radar_sim_ros.propagation.sbr.bounce import (
    BLOCKED,
    UNKNOWN,
    Arrival,
    from_radar,
    hits_of,
    reflection_of,
)
from radar_sim_ros.propagation.transmission import walk

ROUTES = {n: tuple(permutations(range(1, MAX_REFLECTORS + 1), n)) for n in (1, 2)}
"""For each number of reflections, the sequences of rows of `Reflectors`."""
RESOLVED_BINS = 4
"""A leg that is longer than the direct one by this many range bins does not interfere with it."""
THINNED_BIT = 16


@struct
class RoutedSamples:
    """The samples, and the routes with one number of reflections by which they are lit."""

    samples: BodySamples
    routes: mi.UInt32
    """For every sample, a bit for each of the `ROUTES` that it is lit by. From `THINNED_BIT` up,
    the same bits say whether the route takes only a few samples."""
    sight: mi.UInt32


@struct
class RoutedCast:
    """The `Arrivals` of such rays."""

    samples: BodySamples
    sight: mi.UInt32
    sample: mi.UInt32
    route: mi.UInt32
    thinned: mi.Bool
    chain: Chain
    """The faces and slabs that were met."""
    contacts: mi.UInt32

    def at(
        self, context: SolverContext, _: Reflectors | None, lane: mi.UInt32, __: mi.UInt32
    ) -> Arrival:
        own = self.sample, self.route, self.thinned, self.chain
        index, route, thinned, chain = take(own, lane)
        sample, sight = take((self.samples, self.sight), index)
        course = course_of(context, chain, mi.Vector3d(sample.point))
        length = mi.Float(course.length)
        area = sample.area * dr.select(thinned, sample.thinning, 1)
        solid_angle = dr.abs(dr.dot(area, course.directions[-1])) / dr.square(length)
        rays = from_radar(course.directions[0], solid_angle, sample.roulette_sample)
        # No ray is thinned at a reflector. Its loss counts when the rays go on from the body.
        power, start = mi.Float(1), mi.Vector3d(0)
        for mirror, point in zip(chain, course.points, strict=False):
            hit = Hit(mirror.location, mi.Float(dr.norm(point - start)))
            hits = hits_of(context, Arrival(rays, hit, mirror.before, power, rays.key, UNKNOWN))
            rays, power, start = reflection_of(context, hits, mi.Float(1)), hits.reflected, point
        # A scatterer has one echo by a route, even if its rays meet several tiles of a reflector.
        hit = Hit(sample.location, length - rays.travelled)
        return Arrival(rays, hit, chain[-1].after, power, hash_combine(0, route + 1), sight)


def plan_routes(
    context: SolverContext,
    reflectors: Reflectors,
    samples: BodySamples,
    sight: mi.UInt32,
    most_reflections: int,
) -> tuple[tuple[RoutedSamples, tuple[mi.UInt32, ...]], ...]:
    """Return the samples and their counts of rays, for one reflection and then for two.

    With one reflection, each route has its own counts, so that neighbouring rays are alike. With
    two, a sample's repeats take its routes in turn. `sight` is that of each sample.
    """
    point, spared = samples.point, samples.thinning > 0

    def routes_of(reflections: int) -> mi.UInt32:
        """Mark the routes that leave within the field of view, for an outer face within range."""
        marks = mi.UInt32(0)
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
                if reflections == 1:
                    # Terrain may fall away below the plane that stands for it.
                    after = dr.select(dr.isinf(plane.w), dr.maximum(after, before / 4), after)
                useful &= (plane.w > 0) & (before > 0) & (after > PLANE_TOLERANCE)
                end = dr.lerp(image, end, before / (before + after))
            arriving = point - images[-1]
            length, direct = dr.norm(arriving), dr.norm(point)
            useful &= length + direct < context.max_length
            useful &= context.antenna.sees(dr.normalize(end))
            useful &= dr.abs(dr.dot(samples.area, arriving)) > 0
            useful &= ~context.scene.is_inner(samples.location, samples.area, arriving)
            thinned = (sight == BLOCKED) | (length - direct > RESOLVED_BINS * context.range_bin)
            bits = mi.UInt32(useful & (spared | ~thinned)) | mi.UInt32(thinned) << THINNED_BIT
            marks |= bits << number
        return marks

    used = (spared | (sight != BLOCKED)) & dr.any(samples.area != 0)
    once = when(used, lambda: routes_of(1))
    found = [(once, tuple(once >> number & 1 for number in range(len(ROUTES[1]))))]
    if most_reflections > 1:
        twice = when(used & is_distant(context, samples.location), lambda: routes_of(2))
        found.append((twice, (dr.popcnt(twice & (1 << THINNED_BIT) - 1),)))
    return tuple((RoutedSamples(samples, routes, sight), counts) for routes, counts in found)


def _height(plane: mi.Vector4f, point: mi.Vector3f) -> mi.Float:
    """Return the distance from a row of `Reflectors.plane`, positive on the radar's side."""
    return dr.dot(plane.xyz / 2 - point, dr.normalize(plane.xyz))


def cast_via(
    context: SolverContext,
    caster: Caster,
    reflectors: Reflectors,
    routed: RoutedSamples,
    lanes: Lanes,
    reflections: int,
) -> RoutedCast:
    """Cast along each segment of the rays' legs in turn, for as long as the leg is open."""
    location, bits = take((routed.samples.location, routed.routes), lanes.parent)
    route, rows = mi.UInt32(0), [mi.UInt32(0)] * reflections
    for number, own in enumerate(ROUTES[reflections]):
        reached = lanes.source >= number
        if reflections > 1:
            reached = dr.popcnt(bits & (1 << number) - 1) <= lanes.repeat
        route = dr.select(reached, number, route)
        rows = [dr.select(reached, *pair) for pair in zip(own, rows, strict=True)]
    mirrors = tuple(take(reflectors.interaction, row) for row in rows)

    target = context.scene.facet(location)
    if reflections == 1:
        mirrors = (under_leg(context, caster, mirrors[0], target.point),)
    course = course_of(context, mirrors, target.point)
    origin, chain, is_open = mi.Vector3f(0), [], course.valid & lanes.used
    for mirror, point in zip(mirrors, map(mi.Vector3f, course.points), strict=False):
        plane, segment = context.scene.facet(mirror.location), segment_between(origin, point, True)
        normal = plane.facing(segment.direction)
        tolerance = dr.select(plane.terrain, TERRAIN_TOLERANCE, PLANE_TOLERANCE)
        margin = tolerance / -dr.dot(normal, segment.direction)
        reach = dr.select(is_open, segment.reach + 2 * margin, 0)
        longer, alike = Segment(origin, segment.direction, reach), reflections == 1
        end = walk(context, caster, longer, segment.reach - margin, bundled=alike)
        met = context.scene.facet(end.hit.location)
        reflects, face = reflection_at(context, mirror.location, end.hit.location)
        is_open &= ~end.clear & reflects
        chain.append(SurfaceInteraction(face, mirror.kind, end.passage))
        origin = offset_from_surface(context, met, mi.Vector3f(met.point), normal)
    last = offset_from_surface(context, target, mi.Vector3f(target.point), -course.directions[-1])
    end = walk(context, caster, segment_between(origin, last, is_open))
    chain[-1].after, is_open = end.passage, is_open & end.reaches(context, location)
    thinned = bits >> THINNED_BIT + route & 1 == 1
    return RoutedCast(
        routed.samples, routed.sight, lanes.parent, route, thinned, tuple(chain), mi.UInt32(is_open)
    )
