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
from radar_sim_ros.propagation.device.grouping import group
from radar_sim_ros.propagation.device.kernels import (
    choose,
    hash_combine,
    kernel,
    on_host,
    struct,
    take,
    take_frozen,
    upload,
    upload_indices,
    where_on_host,
)
from radar_sim_ros.propagation.device_paths import Echoes
from radar_sim_ros.propagation.geometry.caster import Caster
from radar_sim_ros.propagation.geometry.device_scene import Facet, SurfacePoint
from radar_sim_ros.propagation.legs import OPTICS, Leg, PathVertex, SolverContext
from radar_sim_ros.propagation.optics.candidates import GLINT_NONE, CandidateFaces, set_bits
from radar_sim_ros.propagation.optics.glints import routes_to
from radar_sim_ros.propagation.optics.pieces import Pieces, area_of, radiation, subdivide
from radar_sim_ros.propagation.optics.routes import (
    Reflectors,
    RoundTripRoute,
    split_by_route,
    visible_routes,
)

NORMAL_SPREAD = np.radians(10.0).item()
"""The RMS angle between the normals of a real panel and that of the facet which stands for it."""
PIECE_SIZE, PIECE_ANGLE = 0.35, 0.12
"""The greatest width of a piece, which is lit or shadowed whole: in metres, and in radians."""


@struct
class _Shares:
    """What each piece adds to the echo of its panel."""

    key: mi.UInt64
    power: mi.Float
    nearest: SurfacePoint
    length: mi.Float64
    """Of the path via `nearest`."""


def panel_echoes(
    context: SolverContext,
    caster: Caster,
    faces: CandidateFaces,
    reflectors: Reflectors,
) -> list[Echoes]:
    """Return one echo for each panel and route."""
    lanes, pair = set_bits(faces.panels.numpy())
    if not len(lanes):
        return []
    whole, cuts = _whole_faces(context, faces, upload_indices(lanes), upload_indices(pair))
    pieces, _ = subdivide(whole, np.arange(len(pair)), *on_host(cuts).astype(np.intp))
    route, lit = visible_routes(context, caster, *routes_to(reflectors, pieces))
    if not len(lit):
        return []
    shares = _shares(context, take_frozen(pieces, upload_indices(lit)), route)

    power = shares.power.numpy()
    order, starts = group(shares.key.numpy(), np.flatnonzero(power > 0))
    if not len(order):
        return []
    panel = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(order)))
    nearest = order[np.lexsort((shares.length.numpy()[order], panel))[starts]]
    total = upload(np.add.reduceat(power[order], starts), mi.Float)
    echoes = _echoes(context, *take_frozen((shares.nearest, route), upload_indices(nearest)), total)
    return split_by_route(echoes, where_on_host(echoes.valid))


@kernel
def _whole_faces(
    context: SolverContext, faces: CandidateFaces, lanes: mi.UInt32, pair: mi.UInt32
) -> tuple[Pieces, mi.Vector2u]:
    """Return the faces at `lanes`, and the columns and rows into which to cut each."""
    whole = Pieces.whole(*take((faces.slot, faces.face), lanes), pair)
    base, _, across = context.scene.outline(whole.face)
    distance = dr.norm(mi.Vector3f(context.scene.facet(whole.centre).point)) - base / 2
    width = dr.clip(PIECE_ANGLE * distance, PIECE_SIZE / 8, PIECE_SIZE)
    return whole, mi.Vector2u(dr.ceil(mi.Vector2f(base, across) / width))


def _normal_density(cosine: mi.Float) -> mi.Float:
    """Return the normals per steradian at an angle from their mean. It ends at `GLINT_NONE`."""
    sharpness = 2 / NORMAL_SPREAD**2
    reach = sharpness * (1 - GLINT_NONE)
    floor = np.exp(-reach).item()
    total = dr.two_pi / sharpness * (1 - floor * (1 + reach))
    return dr.maximum(dr.exp(sharpness * (cosine - 1)) - floor, 0) / total


def _reflection(
    context: SolverContext, facet: Facet, out: Leg, back: Leg
) -> tuple[mi.Complex2f, mi.Vector3f]:
    """Return the coupling by a mirror that turns one leg into the other, and its normal."""
    normal = -dr.normalize(out.direction + back.direction)
    coupling = radiation(context, replace(facet, normal=mi.Vector3d(normal)), out, back)
    return coupling * (context.scene.wavelength / dr.abs(dr.dot(normal, out.direction))), normal


@kernel
def _shares(context: SolverContext, pieces: Pieces, route: RoundTripRoute) -> _Shares:
    facet = context.scene.facet(pieces.centre)
    out, back = route.legs(context, facet.point)
    coupling, specular = _reflection(context, facet, out, back)
    panel = context.scene.panel(pieces.centre, facet, out.direction)
    points = [context.scene.facet(location).point for location in pieces.corner_points]

    tilt = dr.dot(facet.facing(out.direction), specular)
    square = dr.maximum(tilt, 0) * _normal_density(dr.dot(panel.axis, specular))
    density = dr.lerp(_normal_density(tilt), square, panel.square_share)
    # The RCS is pi x area x density, and a coupling of 1 is an RCS of 4 pi.
    spreading = dr.square(mi.Float(out.length * back.length))
    power = dr.square(dr.abs(coupling)) * area_of(points) * density / (4 * spreading)

    first, second = route.sources(context)
    between = dr.lerp(first, second, out.length / (out.length + back.length))
    nearest = SurfacePoint(pieces.slot, pieces.face, *_nearest(pieces, points, between))
    point = context.scene.facet(nearest).point
    key = hash_combine(0, pieces.slot, pieces.pair, panel.number)
    return _Shares(key, power, nearest, dr.norm(point - first) + dr.norm(point - second))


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
def _echoes(
    context: SolverContext, location: SurfacePoint, route: RoundTripRoute, power: mi.Float
) -> Echoes:
    facet = context.scene.facet(location)
    out, back = route.legs(context, facet.point)
    coupling = _reflection(context, facet, out, back)[0]
    # A convex surface lags its flat piece by a quarter of a cycle. Panels that meet at a corner of
    # the body may share their nearest point. A quarter of a cycle between them adds their powers.
    turns = 1 + context.scene.panel(location, facet, out.direction).axis_number
    coupling *= dr.exp(mi.Complex2f(0, -dr.pi / 2 * turns)) * (dr.sqrt(power) / dr.abs(coupling))
    vertex = PathVertex(mi.UInt32(OPTICS), facet.owner, mi.Vector3f(facet.point))
    return Echoes.at(context, out, vertex, facet.velocity_at(facet.point), back, coupling)
