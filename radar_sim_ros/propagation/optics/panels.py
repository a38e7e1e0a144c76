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
    kernel,
    struct,
    take,
)
from radar_sim_ros.propagation.device.lockstep import Steps
from radar_sim_ros.propagation.device_paths import Echoes
from radar_sim_ros.propagation.geometry.caster import Caster
from radar_sim_ros.propagation.geometry.device_scene import Facet, Panel, SurfacePoint
from radar_sim_ros.propagation.legs import OPTICS, Leg, PathVertex, SolverContext
from radar_sim_ros.propagation.optics.candidates import GLINT_NONE, CandidateFaces
from radar_sim_ros.propagation.optics.hash_table import HashTable, leaders
from radar_sim_ros.propagation.optics.pieces import Pieces, area_of, radiation
from radar_sim_ros.propagation.optics.repeats import Repeats, repeated
from radar_sim_ros.propagation.optics.routes import (
    Reflectors,
    RoundTripRoute,
    Targets,
    cast_routes,
)

NORMAL_SPREAD = np.radians(10.0).item()
"""The RMS angle between the normals of a real panel and that of the facet which stands for it."""


@struct
class _Shares:
    """The lit pieces, whose powers have been added to those of their panels."""

    route: RoundTripRoute
    nearest: SurfacePoint
    row: mi.UInt32
    """That of its panel and route in the `HashTable`."""
    counted: mi.Bool


def panel_echoes(
    context: SolverContext, caster: Caster, faces: CandidateFaces, reflectors: Reflectors
) -> Steps[list[Echoes]]:
    """Return one echo for each panel and route."""
    if not (lanes := (yield from repeated(faces.panel_pieces))):
        return []
    pieces, targets = _pieces(context, faces, reflectors, lanes)
    route, lit = cast_routes(context, caster, reflectors, targets)
    if not (lanes := (yield from repeated(lit))):
        return []
    panels = HashTable.blank(len(lanes), 2)
    shares = _shares(context, pieces, route, lanes, panels)
    if not (lanes := (yield from repeated(leaders(panels, shares.row, shares.counted)))):
        return []
    return [_echoes(context, shares, panels, lanes)]


@kernel
def _pieces(
    context: SolverContext, faces: CandidateFaces, reflectors: Reflectors, lanes: Repeats
) -> tuple[Pieces, Targets]:
    """Return the pieces on each route. Only those that could reflect along it are to be cast."""
    parent, number, used = lanes.find()
    own = take(faces, parent)
    pieces = own.panel_cuts.of_each_route(own.slot, own.face, own.specular, number)
    route, facet = reflectors.route(pieces.pair), context.scene.facet(pieces.centre)
    out, back = (dr.normalize(mi.Vector3f(facet.point - s)) for s in route.sources(context))
    panel = context.scene.panel(pieces.centre, facet, out)
    used &= (_density(facet, panel, out, back) > 0) & (dr.dot(back, facet.facing(out)) < 0)
    return pieces, Targets.of(pieces.pair, pieces.centre, used)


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
    coupling = radiation(context, replace(facet, normal=mi.Vector3d(normal)), out, back)
    return coupling * (context.scene.wavelength / dr.abs(dr.dot(normal, out.direction)))


@kernel
def _shares(
    context: SolverContext, pieces: Pieces, route: RoundTripRoute, lanes: Repeats, panels: HashTable
) -> _Shares:
    parent, _, used = lanes.find()
    pieces, route = take((pieces, route), parent)
    facet = context.scene.facet(pieces.centre)
    out, back = route.legs(context, facet.point)
    coupling = _reflection(context, facet, out, back)
    panel = context.scene.panel(pieces.centre, facet, out.direction)
    points = [context.scene.facet(location).point for location in pieces.corner_points]

    density = _density(facet, panel, out.direction, back.direction)
    # The RCS is pi x area x density, and a coupling of 1 is an RCS of 4 pi.
    spreading = dr.square(mi.Float(out.length * back.length))
    power = dr.square(dr.abs(coupling)) * area_of(points) * density / (4 * spreading)

    first, second = route.sources(context)
    between = dr.lerp(first, second, out.length / (out.length + back.length))
    nearest = SurfacePoint(pieces.slot, pieces.face, *_nearest(pieces, points, between))
    point = context.scene.facet(nearest).point
    counted = used & (power > 0)
    row, _ = panels.enter(hash_combine(0, pieces.slot, pieces.pair, panel.number), counted)
    panels.add_finely(row, 0, power, counted)
    panels.compete(row, lanes.lane, counted, dr.norm(point - first) + dr.norm(point - second))
    return _Shares(route, nearest, row, counted)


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


@kernel
def _echoes(context: SolverContext, shares: _Shares, panels: HashTable, lanes: Repeats) -> Echoes:
    parent, _, used = lanes.find()
    route, location, row = take((shares.route, shares.nearest, shares.row), parent)
    power = panels.fine_total(row, 0)
    facet = context.scene.facet(location)
    out, back = route.legs(context, facet.point)
    coupling = _reflection(context, facet, out, back)
    # A convex surface lags its flat piece by a quarter of a cycle. Panels that meet at a corner of
    # the body may share their nearest point. A quarter of a cycle between them adds their powers.
    turns = 1 + context.scene.panel(location, facet, out.direction).axis_number
    coupling *= dr.exp(mi.Complex2f(0, -dr.pi / 2 * turns)) * (dr.sqrt(power) / dr.abs(coupling))
    vertex = PathVertex(mi.UInt32(OPTICS), facet.owner, mi.Vector3f(facet.point))
    echoes = Echoes.at(context, out, vertex, facet.velocity_at(facet.point), back, coupling)
    return echoes.kept(used, route.asymmetric)
