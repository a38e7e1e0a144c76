"""The facet model: a teaching solver in which each visible triangle is one point scatterer.

Its field is reflectivity x area x cos(incidence) / wavelength, which is physical optics for a facet
much smaller than the wavelength. On a coarser mesh the echo shows the body's shape but not its RCS.
"""

import numpy as np

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import kernel, upload_indices
from radar_sim_ros.propagation.device_paths import Echoes
from radar_sim_ros.propagation.geometry.caster import Caster, Segment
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
    parts = []
    if len(faces.slot):
        parts.append(_scatter(context, caster, *map(upload_indices, faces.items())))
    if len(planes := np.flatnonzero(context.scene.links.endless.numpy())):
        indices = map(upload_indices, (planes, snapshot.face_spans[planes, 0]))
        parts.append(_reflect(context, caster, *indices))
    return parts


@kernel
def _scatter(context: SolverContext, caster: Caster, slot: mi.UInt32, face: mi.UInt32) -> Echoes:
    facet = context.scene.facet(SurfacePoint(slot, face, mi.Float(1 / 3), mi.Float(1 / 3)))
    leg, centre = trace_leg(context, (), facet.point), mi.Vector3f(facet.point)
    seen_area = area_of(list(facet.corners)) * -dr.dot(leg.direction, facet.facing(leg.direction))
    strength = seen_area / (context.scene.wavelength * dr.squared_norm(centre))
    echoes = _echo(context, facet, leg, mi.Complex2f(0, strength))
    start = offset_from_surface(context, facet, centre, -leg.direction)
    return echoes.kept(caster.is_clear(segment_between(start, mi.Vector3f(0), echoes.valid)))


@kernel
def _reflect(context: SolverContext, caster: Caster, slot: mi.UInt32, face: mi.UInt32) -> Echoes:
    """Return an endless plane's echo. Its facets add up to that of the radar's image in it."""
    facet = context.scene.facet(SurfacePoint(slot, face, mi.Float(0), mi.Float(0)))
    facet.point = facet.image(mi.Vector3d(0)) / 2
    leg = trace_leg(context, (), facet.point)
    hit = caster.nearest(Segment(mi.Vector3f(0), leg.direction, 2 * mi.Float(leg.length)))
    echoes = _echo(context, facet, leg, mi.Complex2f(0.5 / mi.Float(leg.length), 0))
    return echoes.kept(dr.isfinite(hit.distance) & (hit.location.slot == slot))


def _echo(context: SolverContext, facet: Facet, leg: Leg, strength: mi.Complex2f) -> Echoes:
    reflectivity = context.slabs.coefficients(facet.material, mi.Float(1))[0]
    vertex = PathVertex(mi.UInt32(OPTICS), facet.owner, mi.Vector3f(facet.point))
    coupling = strength * reflectivity * leg.field.power()
    return Echoes.at(context, leg, vertex, facet.velocity_at(facet.point), leg, coupling)
