"""Single-bounce physical optics, as an exact integral over triangular pieces of faces.

The integrals of neighbouring pieces largely cancel, but as separate paths they would do so only at
the traced frequency and pose. So each piece's integral is divided among its three corners, and the
terms at a shared corner are summed before they become a path. What remains are the waves from
specular points, edges and corners, each with its own delay and Doppler shift. A face is subdivided
only along edges that are near a specular point.
"""

from dataclasses import replace
from functools import reduce

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.branches import when
from radar_sim_ros.propagation.device.kernels import (
    choose,
    hash_combine,
    kernel,
    struct,
    take,
)
from radar_sim_ros.propagation.device.lockstep import Steps, totals
from radar_sim_ros.propagation.device_paths import Echoes
from radar_sim_ros.propagation.geometry.caster import Caster
from radar_sim_ros.propagation.geometry.device_scene import SurfacePoint
from radar_sim_ros.propagation.legs import OPTICS, PathVertex, SolverContext
from radar_sim_ros.propagation.optics.candidates import (
    MATT_SCATTERING,
    ROUGH_SCATTERING,
    CandidateFaces,
    LegBounds,
    glint_share,
)
from radar_sim_ros.propagation.optics.hash_table import HashTable
from radar_sim_ros.propagation.optics.pieces import (
    Cuts,
    Pieces,
    area_of,
    bulge_weights,
    corner_weights,
    radiation,
)
from radar_sim_ros.propagation.optics.repeats import Repeats, nth_bit, repeated
from radar_sim_ros.propagation.optics.routes import (
    PAIRS,
    PROBES_PER_PIECE,
    Reflectors,
    RoundTripRoute,
    Targets,
    cast_routes,
    none_lit,
)

MAX_PHASE_ERROR = 0.04, 0.4
"""Radians by which the phase along a piece's edge may depart from linear: (smooth, rough)."""
ROUND_PHASE_ERROR = 0.1
"""The same for a round surface that is rough but not matt. Its errors all have one sign."""
MIN_BULGE_COSINE = 0.75
"""A piece's bulge counts less and less beyond this tilt cosine, towards the edge of the shadow.
There the bulges of lit pieces have no neighbours to cancel their sides."""
MAX_PHASE_DRIFT = 0.7
"""Radians by which the phases of a piece's corners may drift apart over the sweep and frame."""
MAX_DRIFT_CUTS = 32, 2
"""The most cuts of one edge that drift alone may call for: (smooth, rough)."""
SMOOTHNESS = 6.0
"""Away from a specular point, the phase slope may change by 1 / SMOOTHNESS along a piece."""
FINAL_CUTS, COARSE_CUTS = 16, 8
"""A piece that needs more than FINAL_CUTS gets at most COARSE_CUTS, and is then assessed again."""
MAX_CUTS = 2**15
MIN_RCS = 10**-6.5, 10**-3.0
CANCELLED_SHARE = 0.02
"""A corner wave is dropped if its RCS is below MIN_RCS in m^2 (smooth, rough) and it is also below
this share of what its area could return. Waves that have yet to cancel each other are far above
that share."""
ROUND_CANCELLED_SHARE = 0.005
"""The same for a smooth round surface, where thousands of faint corner waves can add in phase."""
CORNER_GRID = 1.0472e-4
"""Metres. Corners that round to the same multiple of this are merged. It is not a round number, so
that corners at round coordinates do not lie on a rounding boundary, where noise would split them.
"""
REAL, IMAG, CANCELLED = WORDS = range(3)
"""A corner's sums. It is dropped if its weight is below both `CANCELLED` and `_Terms.faint`."""


@struct
class _Plan:
    """Pieces, and how each is to be cut."""

    pieces: Pieces
    cuts: Cuts
    final: mi.Bool
    """Whether `cuts` are the last. Otherwise the pieces that they give are assessed again."""
    cast_whole: mi.Bool
    """A rough piece that needs few cuts is about one Fresnel zone wide. A shadow has no sharp edge
    at that scale, so such a piece is tested for visibility before it is cut."""


@struct
class _Lit:
    """Pieces whose legs have been cast, and the cuts that they still need."""

    pieces: Pieces
    route: RoundTripRoute
    cuts: Cuts


@struct
class _Terms:
    """The final pieces, whose integrals have been added to the sums of their corners."""

    parent: mi.UInt32
    number: mi.UInt32
    """Each is this piece of its `parent` in `_Lit`."""
    rows: tuple[mi.UInt32, ...]
    """Those of its three corners in the `HashTable`."""
    faint: mi.Float
    used: mi.Bool


def glints(
    context: SolverContext, caster: Caster, faces: CandidateFaces, reflectors: Reflectors
) -> Steps[list[Echoes]]:
    """Return the single-bounce physical-optics echoes of the candidate faces."""
    if not (lanes := (yield from repeated(faces.glints))):
        return []
    plan, one_each = _whole_faces(faces, lanes)
    lanes = Repeats.of(dr.cumsum(one_each, reverse=True), lanes.total)
    while True:
        plan, *counts = _assess(context, caster, reflectors, plan, lanes)
        tails, (to_assess, to_cast, unfinished) = yield from totals(*counts)
        if not unfinished:
            break
        lanes = Repeats.of(tails[0], to_assess)
    if not to_cast:
        return []
    pieces, cuts, targets = _final_pieces(plan, Repeats.of(tails[1], to_cast))
    route, count = cast_routes(context, caster, reflectors, targets)
    lit = _Lit(pieces, route, cuts)
    if not (lanes := (yield from repeated(count))):
        return []
    sums = HashTable.blank(3 * len(lanes), len(WORDS))
    terms = _integrate(context, reflectors, lit, lanes, sums)
    corners, count = _kept_corners(terms, sums)
    if not (lanes := (yield from repeated(count))):
        return []
    return [_echoes(context, reflectors, lit, terms, sums, corners, lanes)]


@kernel
def _whole_faces(faces: CandidateFaces, lanes: Repeats) -> tuple[_Plan, mi.UInt32]:
    """Return each face on each of its routes, and 1 for the lanes in use."""
    parent, number, used = lanes.find()
    slot, face, routes = take((faces.slot, faces.face, faces.specular), parent)
    whole = Pieces.whole(slot, face, nth_bit(routes, number, len(PAIRS)))
    plan = _Plan(whole, Cuts.none(), mi.Bool(False), mi.Bool(False))
    # As constants, these would give `_assess` a second kernel. So all differ in the idle lanes.
    idle = _Plan(
        replace(whole, corners=(mi.Vector2f(0.25),) * 3),
        Cuts(mi.UInt32(0), mi.UInt32(0)),
        mi.Bool(True),
        mi.Bool(True),
    )
    return choose(used, plan, idle), mi.UInt32(used)


@kernel
def _assess(
    context: SolverContext, caster: Caster, reflectors: Reflectors, earlier: _Plan, lanes: Repeats
) -> tuple[_Plan, mi.UInt32, mi.UInt32, mi.UInt32]:
    """Make the cuts that are not final, and plan those of the new pieces.

    Return the plan, each piece's lanes in another `_assess` and in `_final_pieces`, and 1 if it
    needs the former. A piece that needs many final cuts is dropped unless a probe point is lit.
    """
    parent, number, used = lanes.find()
    earlier = take(earlier, parent)

    def assess() -> _Plan:
        pieces, cuts, rough = _count_cuts(
            context, reflectors, earlier.cuts.piece(earlier.pieces, number)
        )
        final, few = cuts.rows <= FINAL_CUTS, cuts.columns * cuts.rows <= PROBES_PER_PIECE
        coarse = (
            dr.minimum((count + (COARSE_CUTS - 1)) // COARSE_CUTS, COARSE_CUTS)
            for count in (cuts.columns, cuts.rows)
        )
        cuts = choose(final, cuts, Cuts(*coarse))
        hidden = none_lit(
            context, caster, reflectors.route(pieces.pair).out, pieces.probe, final & ~few
        )
        cuts.rows = dr.select(hidden, 0, cuts.rows)
        return _Plan(pieces, cuts, final, final & few & rough)

    plan = choose(earlier.final, earlier, when(used & ~earlier.final, assess))
    used &= plan.cuts.rows > 0
    to_assess = dr.select(plan.final, 1, plan.cuts.count)
    to_cast = dr.select(plan.cast_whole, 1, plan.cuts.count)
    return plan, to_assess & used, to_cast & used, mi.UInt32(used & ~plan.final)


@kernel
def _final_pieces(plan: _Plan, lanes: Repeats) -> tuple[Pieces, Cuts, Targets]:
    """Return the pieces that are lit or shadowed whole, and the cuts that they still need."""
    parent, number, used = lanes.find()
    plan = take(plan, parent)
    now, later = choose(plan.cast_whole, (Cuts.none(), plan.cuts), (plan.cuts, Cuts.none()))
    pieces = now.piece(plan.pieces, number)
    return pieces, later, Targets.of(pieces.pair, pieces.centre, used, later.count)


def _count_cuts(
    context: SolverContext, reflectors: Reflectors, pieces: Pieces
) -> tuple[Pieces, Cuts, mi.Bool]:
    """Return the pieces, reordered so that the edge needing fewest cuts is first, their cuts, and
    whether they are rough. A piece that is to be dropped has no rows."""
    route = reflectors.route(pieces.pair)
    facets, bulge = pieces.on_surface(context.scene)[:3], context.scene.bulge(pieces.centre)
    flat = [context.scene.facet(location).point for location in pieces.corner_points]
    wavenumber = dr.two_pi / context.scene.wavelength
    gradients, drifts = [], []
    for facet in facets:
        out, back = route.legs(context, facet.point)
        velocity = facet.velocity_at(facet.point)
        gradients.append((out.direction + back.direction) * wavenumber)
        rate = out.rate_to(velocity) + back.rate_to(velocity)
        drifts.append(wavenumber * rate * context.half_span)
    scattering = context.slabs.scattering(facets[0].material)
    rough = scattering >= ROUGH_SCATTERING
    phase_error = dr.select(rough, mi.Float(MAX_PHASE_ERROR[1]), MAX_PHASE_ERROR[0])
    glossy = rough & bulge.exists & (scattering <= MATT_SCATTERING)
    phase_error = dr.select(glossy, ROUND_PHASE_ERROR, phase_error)

    cuts_needed, negligible = [], mi.Bool(True)
    for start, end in ((0, 1), (1, 2), (2, 0)):
        edge = mi.Vector3f(flat[end] - flat[start])
        step = pieces.corners[end] - pieces.corners[start]
        first, last = (
            dr.dot(gradients[corner], edge + bulge.change(pieces.corners[corner], step))
            for corner in (start, end)
        )
        bend = dr.abs(last - first)
        slope = dr.select(first * last > 0, dr.minimum(dr.abs(first), dr.abs(last)), 0)
        drift = dr.abs(drifts[end] - drifts[start])
        for_drift = dr.minimum(drift / MAX_PHASE_DRIFT, dr.select(rough, *MAX_DRIFT_CUTS[::-1]))
        near_specular = dr.maximum(dr.sqrt(bend / (8 * phase_error)), for_drift)
        off_specular = SMOOTHNESS * (bend + drift) / dr.maximum(slope, 1e-6)
        cuts_needed.append(dr.maximum(dr.ceil(dr.minimum(near_specular, off_specular)), 1))
        # Far from specular on all edges, a piece returns only corner waves of about -70 dBsm.
        negligible &= slope > 8 * dr.pi + 12 * dr.sqrt(bend) + drift

    points = [mi.Vector3f(facet.point) for facet in facets]
    centre = sum(points) / 3
    radius = reduce(dr.maximum, (dr.norm(point - centre) for point in points))
    outbound, inbound = (
        LegBounds.of(context, mi.Vector3f(s), centre, radius) for s in route.sources(context)
    )
    wanted = outbound.connects(inbound, context)
    wanted &= outbound.may_glint(inbound, mi.Vector3f(facets[0].normal), scattering, bulge.exists)

    a, b, c = pieces.corners
    columns, rows = reduce(dr.minimum, cuts_needed), reduce(dr.maximum, cuts_needed)
    reordered = choose(cuts_needed[1] == columns, (b, c, a), (c, a, b))
    reordered = choose(cuts_needed[0] == columns, (a, b, c), reordered)
    columns, rows = (
        dr.select(wanted & ~negligible & dr.isfinite(rows), n, 0) for n in (columns, rows)
    )
    cuts = Cuts(*(mi.UInt32(dr.minimum(count, MAX_CUTS)) for count in (columns, rows)))
    return replace(pieces, corners=reordered), cuts, rough


@kernel
def _integrate(
    context: SolverContext, reflectors: Reflectors, lit: _Lit, lanes: Repeats, sums: HashTable
) -> _Terms:
    """Divide each piece's physical-optics integral among the sums of its three corners."""
    parent, number, used = lanes.find()
    lit = take(lit, parent)
    pieces, route = lit.cuts.piece(lit.pieces, number), lit.route
    *corners, facet = pieces.on_surface(context.scene)
    out, back = route.legs(context, facet.point)
    points = [corner.point for corner in corners]
    scattering = context.slabs.scattering(facet.material)
    tilt = dr.abs(dr.dot(dr.normalize(out.direction + back.direction), mi.Vector3f(facet.normal)))
    strength = radiation(context, facet, out, back) * area_of(points)
    strength *= glint_share(scattering, tilt)

    sources = reflectors.route(pieces.pair).sources(context)
    wavenumber = dr.two_pi / context.exact_wavelength
    phases = [-wavenumber * sum(dr.norm(p - source) for source in sources) for p in points]
    gain = dr.sqrt(out.field.power() * back.field.power())
    smooth = scattering < ROUGH_SCATTERING
    faint = gain * dr.sqrt(dr.select(smooth, *MIN_RCS) / (4 * dr.pi))
    route_key = hash_combine(0, pieces.slot, pieces.pair, route.out.key, route.back.key)
    keys = tuple(
        hash_combine(route_key, *mi.Vector3i(dr.round(point / CORNER_GRID))) for point in points
    )
    gradient = -mi.Float(wavenumber) * (out.direction + back.direction)

    def bulging() -> list[mi.Complex2f]:
        # By the divergence theorem, a bulge adds its volume times the phase gradient, at any tilt.
        normal = mi.Vector3f(facet.normal)
        per_metre = dr.dot(gradient, normal) / dr.square(dr.maximum(tilt, MIN_BULGE_COSINE))
        bulges = pieces.edge_bulges(context.scene)
        return bulge_weights(phases, [per_metre * dr.dot(bulge, normal) for bulge in bulges])

    is_round = context.scene.is_round(pieces.face)
    added = when(is_round, lambda: tuple(bulging()))
    parts = zip(corner_weights(phases), added, strict=True)
    weights = tuple(strength * (flat + bulge) for flat, bulge in parts)
    share = dr.select(is_round & smooth, ROUND_CANCELLED_SHARE, CANCELLED_SHARE)
    rows = tuple(sums.enter(key, used)[0] for key in keys)
    for corner, (row, weight) in enumerate(zip(rows, weights, strict=True)):
        for word, value in zip(WORDS, (*weight, share / 3 * dr.abs(strength)), strict=True):
            sums.add(row, word, value, used)
        sums.compete(row, 3 * lanes.lane + corner, used)
    return _Terms(parent, number, rows, faint, used)


def _weight(sums: HashTable, row: mi.UInt32) -> mi.Complex2f:
    return mi.Complex2f(sums.total(row, REAL), sums.total(row, IMAG))


@kernel
def _kept_corners(terms: _Terms, sums: HashTable) -> tuple[mi.UInt32, mi.UInt32]:
    """Return a bit for each corner that stands for a sum worth keeping, and the count of those."""
    lane, bits = dr.arange(mi.UInt32, len(terms.faint)), mi.UInt32(0)
    for corner, row in enumerate(terms.rows):
        kept = terms.used & (sums.leader(row) == 3 * lane + corner)
        kept &= dr.abs(_weight(sums, row)) > dr.minimum(terms.faint, sums.total(row, CANCELLED))
        bits |= mi.UInt32(kept) << corner
    return bits, dr.popcnt(bits)


@kernel
def _echoes(
    context: SolverContext,
    reflectors: Reflectors,
    lit: _Lit,
    terms: _Terms,
    sums: HashTable,
    corners: mi.UInt32,
    lanes: Repeats,
) -> Echoes:
    """Return an echo of the summed weight from each of the kept `corners`."""
    parent, number, used = lanes.find()
    terms, corner = take(terms, parent), nth_bit(take(corners, parent), number, 3)
    lit, (a, b, c) = take(lit, terms.parent), terms.rows
    pieces, route = lit.cuts.piece(lit.pieces, terms.number), lit.route
    weight = _weight(sums, dr.select(corner == 0, a, dr.select(corner == 1, b, c)))
    first, second, third = pieces.corner_points
    location: SurfacePoint = choose(corner == 0, first, choose(corner == 1, second, third))
    facet = context.scene.facet(location)
    facet.point += mi.Vector3d(
        context.scene.bulge(location).at(mi.Vector2f(location.u, location.v))
    )
    out, back = route.legs(context, facet.point)
    # Use the reflector's own plane, as the phases did. Its tiles may lie slightly off that plane.
    sources = reflectors.route(pieces.pair).sources(context)
    for leg, source in zip((out, back), sources, strict=True):
        leg.length, leg.valid = dr.norm(facet.point - source), mi.Bool(True)
    vertex = PathVertex(mi.UInt32(OPTICS), facet.owner, mi.Vector3f(facet.point))
    coupling = weight / mi.Float(out.length * back.length)
    echoes = Echoes.at(context, out, vertex, facet.velocity_at(facet.point), back, coupling)
    return echoes.kept(used, route.asymmetric)
