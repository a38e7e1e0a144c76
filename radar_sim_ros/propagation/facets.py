"""The facet model: a teaching solver in which each visible triangle is one point scatterer.

Its field is reflectivity x area x cos(incidence) / wavelength, which is physical optics for a facet
much smaller than the wavelength. On a coarser mesh the echo shows the body's shape but not its RCS.
"""

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import kernel, upload_indices, where
from radar_sim_ros.propagation.device_paths import Echoes
from radar_sim_ros.propagation.geometry.caster import Segment
from radar_sim_ros.propagation.geometry.device_scene import Facet, SurfacePoint
from radar_sim_ros.propagation.geometry.world import Snapshot
from radar_sim_ros.propagation.legs import (
    OPTICS,
    Leg,
    PathVertex,
    SolverContext,
    offset_from_surface,
    segment_between,
    trace_leg,
)
from radar_sim_ros.propagation.optics.pieces import area_of


def facet_echoes(context: SolverContext, snapshot: Snapshot) -> list[Echoes]:
    caster, faces = snapshot.caster, snapshot.faces_in_reach
    parts = [_scatter(context, *map(upload_indices, faces.items()))] if len(faces.slot) else []
    parts += [_reflect(context, *plane.face_id) for plane in caster.planes]
    return [
        seen
        for echoes, sight in parts
        for seen in echoes.only(where(echoes.valid & caster.is_clear(sight)))
    ]


@kernel
def _scatter(context: SolverContext, slot: mi.UInt32, face: mi.UInt32) -> tuple[Echoes, Segment]:
    facet = context.scene.facet(SurfacePoint(slot, face, mi.Float(1 / 3), mi.Float(1 / 3)))
    leg, centre = trace_leg(context, (), facet.point), mi.Vector3f(facet.point)
    seen_area = area_of(list(facet.corners)) * -dr.dot(leg.direction, facet.facing(leg.direction))
    strength = seen_area / (context.scene.wavelength * dr.squared_norm(centre))
    return _echo(context, facet, leg, mi.Complex2f(0, strength))


@kernel
def _reflect(context: SolverContext, slot: mi.UInt32, face: mi.UInt32) -> tuple[Echoes, Segment]:
    """Return an endless plane's echo. Its facets add up to that of the radar's image in it."""
    facet = context.scene.facet(SurfacePoint(slot, face, mi.Float(0), mi.Float(0)))
    facet.point = facet.image(mi.Vector3d(0)) / 2
    leg = trace_leg(context, (), facet.point)
    return _echo(context, facet, leg, mi.Complex2f(0.5 / mi.Float(leg.length), 0))


def _echo(
    context: SolverContext, facet: Facet, leg: Leg, strength: mi.Complex2f
) -> tuple[Echoes, Segment]:
    """Return the echo from the facet's point, and the segment that must be clear for it."""
    centre, normal = mi.Vector3f(facet.point), facet.facing(leg.direction)
    reflectivity = context.slabs.coefficients(facet.material, mi.Float(1))[0]
    vertex = PathVertex(mi.UInt32(OPTICS), facet.owner, centre)
    coupling = strength * reflectivity * leg.field.power()
    echoes = Echoes.at(context, leg, vertex, facet.velocity_at(facet.point), leg, coupling)
    return echoes, segment_between(
        offset_from_surface(context, facet, centre, normal), mi.Vector3f(0), echoes.valid
    )
