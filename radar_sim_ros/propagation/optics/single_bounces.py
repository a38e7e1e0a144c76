"""The echoes of one bounce: glints, panels, point scatterers and edges.

All four choose spots, cast the legs to them, sum those that are lit, and make echoes of the sums.
They share the kernels of these steps, because the host's time goes by the number of calls, and the
time to compile by the number of legs in the code.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.branches import by_case, when
from radar_sim_ros.propagation.device.kernels import choose, kernel, struct, take
from radar_sim_ros.propagation.device.lockstep import Steps
from radar_sim_ros.propagation.device_paths import Echoes
from radar_sim_ros.propagation.geometry.caster import Caster
from radar_sim_ros.propagation.geometry.device_scene import SurfacePoint
from radar_sim_ros.propagation.legs import DIFFRACTION, OPTICS, PathVertex, SolverContext
from radar_sim_ros.propagation.optics import diffraction, glints, panels, points
from radar_sim_ros.propagation.optics.candidates import CandidateFaces, Candidates
from radar_sim_ros.propagation.optics.hash_table import HashTable
from radar_sim_ros.propagation.optics.pieces import Spots, Terms
from radar_sim_ros.propagation.optics.repeats import (
    Parents,
    Repeats,
    Width,
    nth_bit,
    numbered,
    read_totals,
    summed,
)
from radar_sim_ros.propagation.optics.routes import (
    PAIRS,
    Reflectors,
    RoundTripRoute,
    Targets,
    cast_routes,
)

GLINT, PANEL, POINT, EDGE, IDLE = range(5)
_Surfaces = tuple[glints.Plan, Parents, CandidateFaces, Parents]
"""The glints' plan and the faces, each with the counts of its spots."""


@struct
class _Cast:
    """Spots whose legs have been cast."""

    mechanism: mi.UInt32
    spots: Spots
    route: RoundTripRoute


@struct
class _Summed:
    """The final pieces of the lit spots."""

    parent: mi.UInt32
    number: mi.UInt32
    """Each is this piece of its `parent` in `_Cast`."""
    terms: Terms
    kept: mi.UInt32
    """A bit for each of its echoes. A glint may have one at each corner."""


def single_bounces(
    context: SolverContext,
    caster: Caster,
    candidates: Candidates | None,
    reflectors: Reflectors,
    scatterers: points.PointTable,
    switches: mi.UInt32,
) -> Steps[list[Echoes]]:
    """`switches` is as for `find_candidates`. With no faces, only the points' code is compiled."""
    scene, total, surfaces = (context, caster, reflectors), scatterers.length * len(PAIRS), None
    if candidates:
        to_assess, of_faces = yield from read_totals(candidates.glints, candidates.spots)
        if not (total := total + of_faces) and not to_assess:
            return []
        plan, of_glints, count = yield from glints.plan_pieces(*scene, candidates, to_assess)
        surfaces = plan, of_glints, candidates.faces, Parents(candidates.spots, candidates.lanes)
        total += count
    if not total:
        return []
    spots = numbered(total, Width.SPOTS)
    cast, tails = _cast(*scene, surfaces, scatterers.rows, switches, spots)
    if not (lanes := (yield from Repeats.after(spots, tails, Width.LIT))):
        return []
    sums = HashTable.blank(3 * len(lanes), len(glints.WORDS))
    found, tails = _sum(context, reflectors, cast, lanes, sums)
    if not (lanes := (yield from Repeats.after(lanes.totals, tails, Width.ECHOES))):
        return []
    return [_echoes(context, reflectors, scatterers.rows, cast, found, sums, lanes)]


@kernel
def _cast(
    context: SolverContext,
    caster: Caster,
    reflectors: Reflectors,
    surfaces: _Surfaces | None,
    rows: points.PointRows,
    switches: mi.UInt32,
    totals: mi.UInt32,
) -> tuple[_Cast, mi.UInt32]:
    lane, mechanism = dr.arange(mi.UInt32, len(totals)), mi.UInt32(POINT)

    def of_points(number: mi.UInt32) -> tuple[Spots, Targets]:
        return points.spots(context, reflectors, rows, number, switches)

    if surfaces:
        mechanism, spots, targets = _spots(context, reflectors, surfaces, of_points, lane < totals)
    else:
        spots, targets = when(lane < totals, lambda: of_points(lane))
    dr.eval(mechanism, spots, targets)
    route, count = cast_routes(context, caster, reflectors, targets)
    return summed(_Cast(mechanism, spots, route), count)


def _spots(
    context: SolverContext,
    reflectors: Reflectors,
    surfaces: _Surfaces,
    of_points: Callable[[mi.UInt32], tuple[Spots, Targets]],
    used: mi.Bool,
) -> tuple[mi.UInt32, Spots, Targets]:
    """The lanes are the glints' pieces, the faces' other spots, and each point on each route."""
    lane, (plan, of_glints, faces, of_faces) = dr.arange(mi.UInt32, len(used)), surfaces
    first = of_glints.total
    second = first + of_faces.total
    source = dr.select(used, mi.UInt32(lane >= first) + mi.UInt32(lane >= second), IDLE)
    parent, number = by_case(
        source,
        lambda: of_glints.find(lane),
        lambda: of_faces.find(lane - first),
        lambda: (mi.UInt32(0), lane - second),
    )
    mirror = dr.gather(mi.UInt32, faces.specular, parent, source == PANEL) == 0
    mechanism = dr.select((source == PANEL) & mirror, EDGE, source)
    spots, targets = by_case(
        mechanism,
        lambda: glints.spots(take(plan, parent), number),
        lambda: panels.spots(context, reflectors, take(faces, parent), number),
        lambda: of_points(number),
        lambda: diffraction.spots(context, reflectors, take(faces, parent), number),
    )
    return mechanism, spots, targets


@kernel
def _sum(
    context: SolverContext, reflectors: Reflectors, cast: _Cast, lanes: Repeats, sums: HashTable
) -> tuple[_Summed, mi.UInt32]:
    """Add the pieces of glints and panels to their sums, and choose those that stand for them."""
    parent, number, used = lanes.find()
    mechanism = take(cast.mechanism, parent)

    def added(add: glints.Adder) -> Terms:
        own = take(cast, parent)
        pieces = own.spots.cuts.piece(own.spots.pieces, number)
        return add(context, reflectors, pieces, own.route, lanes.lane, sums)

    adders = partial(added, glints.add), partial(added, panels.add)
    terms = when(used, lambda: by_case(mechanism, *adders))
    dr.eval(parent, number, mechanism, terms, used)
    kept = by_case(
        mechanism,
        lambda: glints.kept_corners(terms, lanes.lane, sums),
        lambda: mi.UInt32((terms.level > 0) & (sums.leader(terms.rows.x) == lanes.lane)),
    )
    kept |= mi.UInt32((mechanism == POINT) | (mechanism == EDGE))
    return summed(_Summed(parent, number, terms, kept), dr.popcnt(kept) & used)


@kernel
def _echoes(
    context: SolverContext,
    reflectors: Reflectors,
    rows: points.PointRows,
    cast: _Cast,
    found: _Summed,
    sums: HashTable,
    lanes: Repeats,
) -> Echoes:
    parent, number, used = lanes.find()
    found = take(found, parent)
    cast, terms, corner = take(cast, found.parent), found.terms, nth_bit(found.kept, number, 3)
    pieces, route = cast.spots.cuts.piece(cast.spots.pieces, found.number), cast.route
    a, b, c = pieces.corners
    uv, row = choose(
        corner == 0,
        (dr.select(cast.mechanism == PANEL, terms.nearest, a), terms.rows.x),
        choose(corner == 1, (b, terms.rows.y), (c, terms.rows.z)),
    )
    location, is_glint = SurfacePoint(pieces.slot, pieces.face, *uv), cast.mechanism == GLINT
    facet, planned = context.scene.facet(location), reflectors.route(pieces.pair)
    facet.point += mi.Vector3d(dr.select(is_glint, context.scene.bulge(location).at(uv), 0))
    out, back = route.legs(context, facet.point)
    # A glint uses the reflector's own plane, as its phases did. Tiles may lie slightly off that.
    for leg, source in zip((out, back), planned.sources(context), strict=True):
        leg.length = dr.select(is_glint, dr.norm(facet.point - source), leg.length)
        leg.valid = leg.valid | is_glint
    own = cast.spots.number
    coupling = by_case(
        cast.mechanism,
        lambda: glints.weight(sums, row) / mi.Float(out.length * back.length),
        lambda: panels.coupling(context, location, facet, out, back, sums.fine_total(row, 0)),
        lambda: points.coupling(context, rows, own, out, back),
        lambda: diffraction.coupling(context, planned, location, own, out, back),
    )
    kind, added_rate = rows.interaction(own, cast.mechanism == POINT)
    kind = dr.select(cast.mechanism == POINT, kind, OPTICS)
    kind = dr.select(cast.mechanism == EDGE, DIFFRACTION, kind)
    vertex = PathVertex(kind, facet.owner, mi.Vector3f(facet.point))
    echoes = Echoes.at(context, out, vertex, facet.velocity_at(facet.point), back, coupling)
    return replace(echoes, rate=echoes.rate + 2 * added_rate).kept(used, route.asymmetric).summed()
