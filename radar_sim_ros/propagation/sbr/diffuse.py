"""Diffuse echoes of rough surfaces: the scatterers of the cells that rays have hit."""

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import choose, take, uniform
from radar_sim_ros.propagation.device.lanes import Lanes
from radar_sim_ros.propagation.device_paths import Echoes
from radar_sim_ros.propagation.legs import DIFFUSE, Leg, PathVertex, SolverContext, trace_leg
from radar_sim_ros.propagation.sbr.bounce import RayHits
from radar_sim_ros.propagation.sbr.outcomes import Outcomes, Rules
from radar_sim_ros.propagation.sbr.scatterers import QUARTERS, scatterer, share_in_view


def diffuse_echoes(
    context: SolverContext, hits: RayHits, outcomes: Outcomes, cells: Lanes, rules: Rules
) -> tuple[Echoes, ...]:
    """Return the cells' echoes straight to the radar, and those back the way they came."""
    hits, outcomes = take((hits, outcomes), cells.parent)
    rays = hits.rays
    cell = choose(hits.quartered, hits.cell.quarter(cells.repeat), hits.cell)
    location, key = scatterer(context.scene, hits.location.slot, cell, rules.seed)
    facet = context.scene.facet(location)
    out = trace_leg(context, rays.chain, facet.point, scattering=True, passage=rays.passage)
    normal = facet.facing(out.direction)
    weight = dr.select(hits.quartered, outcomes.weight / QUARTERS, outcomes.weight)
    if not rays.chain:
        # A scatterer stands for its whole cell, and is dropped if it is itself out of view.
        weight /= share_in_view(context, location.slot, hits.cell, facet)
    response = context.slabs.interact(facet.material, out.field, out.direction, normal)
    vertex = PathVertex(mi.UInt32(DIFFUSE), facet.owner, mi.Vector3f(facet.point))
    phase = dr.exp(mi.Complex2f(0, dr.two_pi * uniform(key)))

    def echo(back: Leg) -> Echoes:
        # The rays' solid angle already includes the spreading loss of the outgoing leg.
        strength = phase * dr.sqrt(weight) / mi.Float(back.length)
        coupling = strength * response.diffuse(-back.direction).dot(back.field)
        return Echoes.at(context, out, vertex, facet.velocity_at(facet.point), back, coupling)

    if not rays.chain:
        return (echo(out).kept(cells.used),)
    # Rays already find a path with two scatterers in both directions.
    direct = echo(trace_leg(context, (), facet.point, passage=outcomes.passage))
    direct = direct.kept(cells.used & outcomes.visible, reciprocal=rays.coherent)
    return (
        (direct, echo(out).kept(cells.used & rays.coherent)) if rules.retraces(hits) else (direct,)
    )
