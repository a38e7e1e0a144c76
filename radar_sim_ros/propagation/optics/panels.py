"""The specular echoes of vehicles, by geometrical optics.

A real panel is curved, so it does not flash as a flat facet of its mesh would. Here each facet
stands for a surface whose normals are spread about its own, and the powers of the facets add. On a
convex surface the sum is pi r1 r2, however it is tessellated. A share of each facet is taken to be
square to the vehicle's axes instead, as its structure is. Each panel returns its sum as one echo
from its nearest visible point. There the path length is stationary, so the echo's phase agrees with
its Doppler shift.
"""

from dataclasses import replace

import numpy as np

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import (
    choose,
    hash_combine,
)
from radar_sim_ros.propagation.geometry.device_scene import Facet, Panel, SurfacePoint
from radar_sim_ros.propagation.legs import Leg, SolverContext
from radar_sim_ros.propagation.optics.candidates import GLINT_NONE, CandidateFaces
from radar_sim_ros.propagation.optics.hash_table import HashTable
from radar_sim_ros.propagation.optics.pieces import Cuts, Pieces, Spots, Terms, area_of, radiation
from radar_sim_ros.propagation.optics.routes import (
    Reflectors,
    RoundTripRoute,
    Targets,
)

NORMAL_SPREAD = np.radians(10.0).item()
"""The RMS angle between the normals of a real panel and that of the facet which stands for it."""


def spots(
    context: SolverContext, reflectors: Reflectors, faces: CandidateFaces, number: mi.UInt32
) -> tuple[Spots, Targets]:
    """Return the pieces on each route. Only those that could reflect along it are to be cast."""
    pieces = faces.panel_cuts.of_each_route(faces.slot, faces.face, faces.specular, number)
    route, facet = reflectors.route(pieces.pair), context.scene.facet(pieces.centre)
    out, back = (dr.normalize(mi.Vector3f(facet.point - s)) for s in route.sources(context))
    panel = context.scene.panel(pieces.centre, facet, out)
    wanted = (_density(facet, panel, out, back) > 0) & (dr.dot(back, facet.facing(out)) < 0)
    return Spots(pieces, Cuts.none(), mi.UInt32(0)), Targets.of(pieces.pair, pieces.centre, wanted)


def _density(facet: Facet, panel: Panel, out: mi.Vector3f, back: mi.Vector3f) -> mi.Float:
    """Return the normals per steradian that would reflect one direction back along the other."""
    specular = -dr.normalize(out + back)
    tilt = dr.dot(facet.facing(out), specular)
    square = dr.maximum(tilt, 0) * _normal_density(dr.dot(panel.axis, specular))
    return dr.lerp(_normal_density(tilt), square, panel.square_share)


def _normal_density(cosine: mi.Float) -> mi.Float:
    """Return the normals per steradian at an angle from their mean. It ends at `GLINT_NONE`."""
    sharpness = 2 / NORMAL_SPREAD**2
    reach = sharpness * (1 - GLINT_NONE)
    floor = np.exp(-reach).item()
    total = dr.two_pi / sharpness * (1 - floor * (1 + reach))
    return dr.maximum(dr.exp(sharpness * (cosine - 1)) - floor, 0) / total


def _reflection(context: SolverContext, facet: Facet, out: Leg, back: Leg) -> mi.Complex2f:
    """Return the coupling by a mirror that turns one leg into the other."""
    normal = -dr.normalize(out.direction + back.direction)
    mirrored = radiation(context, replace(facet, normal=mi.Vector3d(normal)), out, back)
    return mirrored * (context.scene.wavelength / dr.abs(dr.dot(normal, out.direction)))


def add(
    context: SolverContext,
    reflectors: Reflectors,
    pieces: Pieces,
    route: RoundTripRoute,
    lane: mi.UInt32,
    panels: HashTable,
) -> Terms:
    """Add each lit piece's power to that of its panel and route."""
    facet = context.scene.facet(pieces.centre)
    out, back = route.legs(context, facet.point)
    reflection = _reflection(context, facet, out, back)
    panel = context.scene.panel(pieces.centre, facet, out.direction)
    points = [context.scene.facet(location).point for location in pieces.corner_points]

    density = _density(facet, panel, out.direction, back.direction)
    # The RCS is pi x area x density, and a coupling of 1 is an RCS of 4 pi.
    spreading = dr.square(mi.Float(out.length * back.length))
    power = dr.square(dr.abs(reflection)) * area_of(points) * density / (4 * spreading)

    first, second = route.sources(context)
    between = dr.lerp(first, second, out.length / (out.length + back.length))
    nearest = SurfacePoint(pieces.slot, pieces.face, *_nearest(pieces, points, between))
    point = context.scene.facet(nearest).point
    counted = power > 0
    row, _ = panels.enter(hash_combine(0, pieces.slot, pieces.pair, panel.number), counted)
    panels.add_finely(row, 0, power, counted)
    panels.compete(row, lane, counted, dr.norm(point - first) + dr.norm(point - second))
    return Terms(mi.Vector3u(row, 0, 0), power, mi.Vector2f(nearest.u, nearest.v))


def _nearest(pieces: Pieces, points: list[mi.Vector3d], source: mi.Vector3d) -> mi.Vector2f:
    """Return the (u, v) of the point nearest to `source` in each piece, given its corners."""
    normal = dr.cross(points[1] - points[0], points[2] - points[0])
    foot, inside, best = mi.Vector2f(0), mi.Bool(True), (mi.Float64(dr.inf), mi.Vector2f(0))
    for start, end, opposite in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        edge, offset = points[end] - points[start], source - points[start]
        weight = dr.dot(dr.cross(edge, offset), normal) / dr.squared_norm(normal)
        foot += mi.Float(weight) * pieces.corners[opposite]
        inside &= weight >= 0
        along = dr.clip(dr.dot(offset, edge) / dr.squared_norm(edge), 0, 1)
        distance = dr.squared_norm(offset - along * edge)
        on_edge = dr.lerp(pieces.corners[start], pieces.corners[end], mi.Float(along))
        best = choose(distance < best[0], (distance, on_edge), best)
    return dr.select(inside, foot, best[1])


def coupling(
    context: SolverContext,
    location: SurfacePoint,
    facet: Facet,
    out: Leg,
    back: Leg,
    power: mi.Float,
) -> mi.Complex2f:
    """Return that of a whole panel's `power`, at its nearest point."""
    reflection = _reflection(context, facet, out, back)
    # A convex surface lags its flat piece by a quarter of a cycle. Panels that meet at a corner of
    # the body may share their nearest point. A quarter of a cycle between them adds their powers.
    turns = 1 + context.scene.panel(location, facet, out.direction).axis_number
    phase = dr.exp(mi.Complex2f(0, -dr.pi / 2 * turns))
    return reflection * phase * (dr.sqrt(power) / dr.abs(reflection))
