"""Diffuse echoes of rough surfaces: one scatterer for each cell that rays have hit."""

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.grouping import sum_by_key
from radar_sim_ros.propagation.device.kernels import (
    hash_combine,
    kernel,
    struct,
    take,
    take_frozen,
    uniform,
    where,
)
from radar_sim_ros.propagation.device_paths import Echoes
from radar_sim_ros.propagation.geometry.caster import Caster, Segment
from radar_sim_ros.propagation.legs import (
    DIFFUSE,
    Leg,
    PathVertex,
    SolverContext,
    SurfaceInteraction,
    offset_from_surface,
    segment_between,
    trace_leg,
)
from radar_sim_ros.propagation.sbr.bounce import RayHits, Rays, outgoing_segment, survival_rate
from radar_sim_ros.propagation.sbr.scatterers import scatterer
from radar_sim_ros.propagation.transmission import walk


@struct
class _Scattering:
    direct: Echoes
    """The echoes that return straight to the radar."""
    retraced: Echoes | None
    """The echoes that return through the chain by which the ray came."""
    coherent: mi.Bool
    scattered: Rays | None


def diffuse_echoes(
    context: SolverContext, caster: Caster, hits: RayHits, seed: mi.UInt64, max_depth: int
) -> tuple[list[Echoes], Rays | None]:
    """Return the echoes of the cells that were hit, and the scattered rays if the depth allows."""
    weight = sum_by_key(hits.cell_key, hits.diffuse_weight)
    if not len(cell_lanes := where(weight > 0)):
        return [], None
    depth = len(hits.rays.chain)
    retrace, scatter = 0 < 2 * depth < max_depth, depth + 1 < max_depth
    visible, passage = mi.Bool(True), None
    if depth:
        sight = _line_of_sight(context, hits, cell_lanes)
        seen = walk(context, caster, sight)
        visible, passage = (sight.reach > 0) & seen.clear, seen.passage
        if not (retrace or scatter):
            if not len(lanes := where(visible)):
                return [], None
            (cell_lanes, passage), visible = (
                take_frozen((cell_lanes, passage), lanes),
                mi.Bool(True),
            )
    result = _scatter(context, hits, cell_lanes, passage, weight, seed, retrace, scatter)
    visible &= result.direct.valid
    found = result.direct.only(where(visible))
    if depth:
        # Add the reciprocal paths. Rays already find a path with two scatterers in both directions.
        found += result.direct.reciprocal().only(where(visible & result.coherent))
    if result.retraced:
        found += result.retraced.only(where(result.retraced.valid))
    rays = result.scattered
    if rays and len(survivors := where(rays.roulette_sample < rays.survival_probability)):
        return found, take_frozen(rays, survivors)
    return found, None


@kernel
def _line_of_sight(context: SolverContext, hits: RayHits, cell_lanes: mi.UInt32) -> Segment:
    """Return the segment from the radar to the hit point, since a scatterer may be on an edge."""
    location, direction = take((hits.location, hits.rays.segment.direction), cell_lanes)
    facet = context.scene.facet(location)
    origin = offset_from_surface(context, facet, mi.Vector3f(facet.point), -direction)
    same_side = dr.dot(facet.facing(direction), origin) < 0
    in_view = context.antenna.sees(dr.normalize(origin))
    return segment_between(mi.Vector3f(0), origin, same_side & in_view)


@kernel
def _scatter(
    context: SolverContext,
    hits: RayHits,
    cell_lanes: mi.UInt32,
    return_passage: mi.UInt32 | None,
    weight: mi.Float,
    seed: mi.UInt64,
    retrace: bool,
    scatter: bool,
) -> _Scattering:
    hits, weight = take((hits, weight), cell_lanes)
    rays = hits.rays
    location, key = scatterer(context.scene, hits.location.slot, hits.cell, seed)
    facet = context.scene.facet(location)
    out = trace_leg(context, rays.chain, facet.point, scattering=True, passage=rays.passage)
    normal = facet.facing(out.direction)
    response = context.slabs.interact(facet.material, out.field, out.direction, normal)
    vertex = PathVertex(mi.UInt32(DIFFUSE), facet.owner, mi.Vector3f(facet.point))
    phase = dr.exp(mi.Complex2f(0, dr.two_pi * uniform(key)))

    def echo(back: Leg) -> Echoes:
        # The rays' solid angle already includes the spreading loss of the outgoing leg.
        strength = phase * dr.sqrt(weight) / mi.Float(back.length)
        coupling = strength * response.diffuse(-back.direction).dot(back.field)
        return Echoes.at(context, out, vertex, facet.velocity_at(facet.point), back, coupling)

    back = trace_leg(context, (), facet.point, passage=return_passage) if rays.chain else out
    direct, retraced, scattered = echo(back), None, None
    if retrace:
        retraced = echo(out)
        retraced.valid &= rays.coherent
    if scatter:
        sample = mi.Point2f(uniform(hash_combine(key, 3)), uniform(hash_combine(key, 4)))
        local = mi.warp.square_to_cosine_hemisphere(sample)
        # Use the face's edge as tangent, so that the ray turns with the surface, not the radar.
        tangent = dr.normalize(mi.Vector3f(facet.corners[1] - facet.corners[0]))
        direction = mi.Frame3f(tangent, dr.cross(normal, tangent), normal).to_world(local)
        survival_probability = survival_rate(rays.survival_probability * hits.scattered)
        scattered_weight = weight * dr.pi / dr.maximum(local.z, 1e-3)
        scattered = Rays(
            segment=outgoing_segment(context, facet, direction, mi.Float(out.length)),
            weight=scattered_weight * rays.survival_probability / survival_probability,
            survival_probability=survival_probability,
            roulette_sample=uniform(hash_combine(key, 5)) * rays.survival_probability,
            travelled=mi.Float(out.length),
            key=hash_combine(hits.cell_key, DIFFUSE),
            coherent=mi.Bool(False),
            mirrors_only=mi.Bool(False),
            chain=(*rays.chain, SurfaceInteraction(location, mi.UInt32(DIFFUSE), rays.passage)),
        )
    return _Scattering(direct, retraced, rays.coherent, scattered)
