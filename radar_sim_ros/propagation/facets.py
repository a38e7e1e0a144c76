"""The facet model: a teaching solver in which each visible triangle is one point scatterer.

Its field is reflectivity x area x cos(incidence) / wavelength, which is physical optics for a facet
much smaller than the wavelength. On a coarser mesh the echo shows the body's shape but not its RCS.
"""

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import kernel, upload_indices, where
from radar_sim_ros.propagation.device_paths import Echoes
from radar_sim_ros.propagation.geometry.caster import Segment
from radar_sim_ros.propagation.geometry.device_scene import SurfacePoint
from radar_sim_ros.propagation.geometry.world import Snapshot
from radar_sim_ros.propagation.legs import (
    OPTICS,
    PathVertex,
    SolverContext,
    offset_from_surface,
    segment_between,
    trace_leg,
)
from radar_sim_ros.propagation.optics.pieces import area_of


def facet_echoes(context: SolverContext, snapshot: Snapshot) -> list[Echoes]:
    echoes, sight = _scatter(context, *map(upload_indices, snapshot.faces_in_reach.items()))
    return echoes.only(where(echoes.valid & snapshot.caster.is_clear(sight)))


@kernel
def _scatter(context: SolverContext, slot: mi.UInt32, face: mi.UInt32) -> tuple[Echoes, Segment]:
    facet = context.scene.facet(SurfacePoint(slot, face, mi.Float(1 / 3), mi.Float(1 / 3)))
    leg, centre = trace_leg(context, (), facet.point), mi.Vector3f(facet.point)
    normal = facet.facing(leg.direction)
    reflectivity = context.slabs.coefficients(facet.material, mi.Float(1))[0]
    seen_area = area_of(list(facet.corners)) * -dr.dot(leg.direction, normal)
    strength = seen_area * leg.field.power() / (context.scene.wavelength * dr.squared_norm(centre))
    vertex = PathVertex(mi.UInt32(OPTICS), facet.owner, centre)
    coupling = mi.Complex2f(0, strength) * reflectivity
    echoes = Echoes.at(context, leg, vertex, facet.velocity_at(facet.point), leg, coupling)
    return echoes, segment_between(
        offset_from_surface(context, facet, centre, normal), mi.Vector3f(0), echoes.valid
    )
