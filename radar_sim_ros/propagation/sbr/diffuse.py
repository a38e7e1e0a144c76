"""Diffuse echoes of rough surfaces: one scatterer for each cell that rays have hit."""

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import kernel, take, uniform
from radar_sim_ros.propagation.device_paths import Echoes
from radar_sim_ros.propagation.legs import DIFFUSE, Leg, PathVertex, SolverContext, trace_leg
from radar_sim_ros.propagation.sbr.bounce import RayHits
from radar_sim_ros.propagation.sbr.outcomes import Outcomes, retraces
from radar_sim_ros.propagation.sbr.scatterers import scatterer
from radar_sim_ros.propagation.settings import SolverSettings


def diffuse_echoes(
    context: SolverContext,
    hits: RayHits,
    outcomes: Outcomes,
    cells: mi.UInt32,
    seed: mi.UInt64,
    settings: SolverSettings,
) -> list[Echoes]:
    """Return the cells' echoes straight to the radar, and those back the way they came."""
    retrace = retraces(len(hits.rays.chain), settings.max_depth)
    sight = outcomes.weight, outcomes.visible, outcomes.passage
    return list(_scatter(context, hits, *sight, cells, seed, retrace))


@kernel
def _scatter(
    context: SolverContext,
    hits: RayHits,
    weight: mi.Float,
    visible: mi.Bool,
    return_passage: mi.UInt32 | None,
    cells: mi.UInt32,
    seed: mi.UInt64,
    retrace: bool,
) -> tuple[Echoes, ...]:
    hits, weight, visible, return_passage = take((hits, weight, visible, return_passage), cells)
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

    if not rays.chain:
        return (echo(out).kept(),)
    # Rays already find a path with two scatterers in both directions.
    direct = echo(trace_leg(context, (), facet.point, passage=return_passage))
    direct = direct.kept(visible, reciprocal=rays.coherent)
    return (direct, echo(out).kept(rays.coherent)) if retrace else (direct,)
