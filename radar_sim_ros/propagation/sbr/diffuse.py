"""Echoes of rough surfaces: one scatterer for each cell that rays have lit."""

from radar_sim_ros.backend import dr, mi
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
from radar_sim_ros.propagation.sbr.bounce import RayHits, Rays, onward, survival
from radar_sim_ros.propagation.sbr.scatterers import scatterer


@struct
class _Lit:
    direct: Echoes
    """Straight back to the radar."""
    retraced: Echoes | None
    """Back by the way it came."""
    coherent: mi.Bool
    scattered: Rays | None


def diffuse_echoes(
    context: SolverContext, caster: Caster, hits: RayHits, seed: mi.UInt64, max_depth: int
) -> tuple[list[Echoes], Rays | None]:
    """The echoes of the cells that `hits` lit, and rays onward from some if depth allows."""
    weight = sum_by_key(hits.cell_key, hits.lights)
    if not len(leaders := where(weight > 0)):
        return [], None
    touches = len(hits.rays.chain)
    retrace, scatter = 0 < 2 * touches < max_depth, touches + 1 < max_depth
    seen = mi.Bool(True)
    if touches:
        sight = _sight(context, hits, leaders)
        seen = (sight.reach > 0) & caster.is_clear(sight)
        if not (retrace or scatter):
            if not len(lanes := where(seen)):
                return [], None
            leaders, seen = take_frozen(leaders, lanes), mi.Bool(True)
    lit = _light(context, hits, leaders, weight, seed, retrace, scatter)
    seen &= lit.direct.valid
    found = lit.direct.only(where(seen))
    if touches:
        # These can also be run backwards. One with two scatterers is found both ways by rays.
        found += lit.direct.reciprocal().only(where(seen & lit.coherent))
    if lit.retraced:
        found += lit.retraced.only(where(lit.retraced.valid))
    if lit.scattered and len(
        lucky := where(lit.scattered.roulette_sample < lit.scattered.survival_probability)
    ):
        return found, take_frozen(lit.scattered, lucky)
    return found, None


@kernel
def _sight(context: SolverContext, hits: RayHits, leaders: mi.UInt32) -> Segment:
    """The way home from where a ray really landed, as a scatterer may lie on its face's rim."""
    location, way = take((hits.location, hits.rays.segment.direction), leaders)
    facet = context.scene.facet(location)
    eye = offset_from_surface(context, facet, mi.Vector3f(facet.point), -way)
    same_side = dr.dot(facet.facing(way), eye) < 0
    return segment_between(eye, mi.Vector3f(0), same_side & context.antenna.sees(dr.normalize(eye)))


@kernel
def _light(
    context: SolverContext,
    hits: RayHits,
    leaders: mi.UInt32,
    weight: mi.Float,
    seed: mi.UInt64,
    retrace: bool,
    scatter: bool,
) -> _Lit:
    hits, weight = take((hits, weight), leaders)
    rays = hits.rays
    location, key = scatterer(context.scene, hits.location.slot, hits.cell, seed)
    facet = context.scene.facet(location)
    out = trace_leg(context, rays.chain, facet.point, scattering=True)
    normal = facet.facing(out.direction)
    met = context.slabs.interact(facet.material, out.field, out.direction, normal)
    turn = PathVertex(mi.UInt32(DIFFUSE), facet.owner, mi.Vector3f(facet.point))
    phase = dr.exp(mi.Complex2f(0, dr.two_pi * uniform(key)))

    def echo(back: Leg) -> Echoes:
        # The rays' solid angle already holds the spreading on the way out.
        strength = phase * dr.sqrt(weight) / mi.Float(back.length)
        coupling = strength * met.diffuse(-back.direction).dot(back.field)
        return Echoes.at(context, out, turn, facet.velocity_at(facet.point), back, coupling)

    direct, retraced, scattered = echo(trace_leg(context, (), facet.point)), None, None
    if retrace:
        retraced = echo(out)
        retraced.valid &= rays.coherent
    if scatter:
        sample = mi.Point2f(uniform(hash_combine(key, 3)), uniform(hash_combine(key, 4)))
        local = mi.warp.square_to_cosine_hemisphere(sample)
        # Along the face's own edge, so that the ray turns with the surface, not with the radar.
        tangent = dr.normalize(mi.Vector3f(facet.corners[1] - facet.corners[0]))
        direction = mi.Frame3f(tangent, dr.cross(normal, tangent), normal).to_world(local)
        survival_probability = survival(rays.survival_probability * hits.scattered)
        scattered = Rays(
            segment=onward(context, facet, direction, mi.Float(out.length)),
            weight=weight
            * dr.pi
            / dr.maximum(local.z, 1e-3)
            * rays.survival_probability
            / survival_probability,
            survival_probability=survival_probability,
            roulette_sample=uniform(hash_combine(key, 5)) * rays.survival_probability,
            travelled=mi.Float(out.length),
            key=hash_combine(hits.cell_key, DIFFUSE),
            coherent=mi.Bool(False),
            mirrored=mi.Bool(False),
            chain=(*rays.chain, SurfaceInteraction(location, mi.UInt32(DIFFUSE))),
        )
    return _Lit(direct, retraced, rays.coherent, scattered)
