"""Single-bounce physical optics, as an exact integral over triangular pieces of faces.

The integrals of neighbouring pieces largely cancel, but as separate paths they would do so only at
the traced frequency and pose. So each piece's integral is divided among its three corners, and the
terms at a shared corner are summed before they become a path. What remains are the waves from
specular points, edges and corners, each with its own delay and Doppler shift. A face is subdivided
only along edges that are near a specular point.
"""

from collections.abc import Callable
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
from radar_sim_ros.propagation.device.lockstep import Steps
from radar_sim_ros.propagation.geometry.caster import Caster
from radar_sim_ros.propagation.legs import SolverContext
from radar_sim_ros.propagation.optics.candidates import (
    MATT_SCATTERING,
    ROUGH_SCATTERING,
    CandidateFaces,
    Candidates,
    LegBounds,
    glint_share,
)
from radar_sim_ros.propagation.optics.hash_table import HashTable
from radar_sim_ros.propagation.optics.pieces import (
    Cuts,
    Pieces,
    Spots,
    Terms,
    area_of,
    bulge_weights,
    corner_weights,
    radiation,
)
from radar_sim_ros.propagation.optics.repeats import (
    Parents,
    Repeats,
    Width,
    nth_bit,
    read_totals,
    summed,
)
from radar_sim_ros.propagation.optics.routes import (
    PAIRS,
    PROBES_PER_PIECE,
    Reflectors,
    RoundTripRoute,
    Targets,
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
"""A corner's sums. It is dropped if its weight is below both `CANCELLED` and `Terms.level`."""

Adder = Callable[[SolverContext, Reflectors, Pieces, RoundTripRoute, mi.UInt32, HashTable], Terms]


@struct
class Plan:
    """Pieces, and how each is to be cut."""

    pieces: Pieces
    cuts: Cuts
    final: mi.Bool
    """Whether `cuts` are the last. Otherwise the pieces that they give are assessed again."""
    cast_whole: mi.Bool
    """A rough piece that needs few cuts is about one Fresnel zone wide. A shadow has no sharp edge
    at that scale, so such a piece is tested for visibility before it is cut."""


def plan_pieces(
    context: SolverContext,
    caster: Caster,
    reflectors: Reflectors,
    candidates: Candidates,
    total: int,
) -> Steps[tuple[Plan, Parents, int]]:
    """Refine the `total` candidates. Return the final plan, and its `spots` with their number."""
    lanes, width = Repeats.of(candidates.lanes, candidates.glints, total, Width.PLAN), Width.PLAN
    plan, *tails = _assess_faces(context, caster, reflectors, candidates.faces, lanes)
    while True:
        to_assess, to_cast, unfinished = yield from read_totals(*tails)
        if not unfinished:
            return plan, Parents(tails[1], lanes.totals), to_cast
        width = Width.NEXT_PLAN if width is Width.PLAN else Width.PLAN
        lanes = Repeats.of(lanes.totals, tails[0], to_assess, width)
        plan, *tails = _assess(context, caster, reflectors, plan, lanes)


@kernel
def _assess_faces(
    context: SolverContext,
    caster: Caster,
    reflectors: Reflectors,
    faces: CandidateFaces,
    lanes: Repeats,
) -> tuple[Plan, mi.UInt32, mi.UInt32, mi.UInt32]:
    """`_assess` each face on each of its routes."""
    parent, number, used = lanes.find()
    slot, face, routes = take((faces.slot, faces.face, faces.specular), parent)
    whole = Pieces.whole(slot, face, nth_bit(routes, number, len(PAIRS)))
    plan = Plan(whole, Cuts.none(), mi.Bool(False), mi.Bool(False))
    # As constants, these would compile `_assess` a second time. So all differ in the idle lanes.
    idle = Plan(
        replace(whole, corners=(mi.Vector2f(0.25),) * 3),
        Cuts(mi.UInt32(0), mi.UInt32(0)),
        mi.Bool(True),
        mi.Bool(True),
    )
    plan, tails = summed(choose(used, plan, idle), mi.UInt32(used))
    one_each = Repeats(Parents(tails, lanes.totals), lanes.totals)
    return _assess(context, caster, reflectors, plan, one_each)


@kernel
def _assess(
    context: SolverContext, caster: Caster, reflectors: Reflectors, earlier: Plan, lanes: Repeats
) -> tuple[Plan, mi.UInt32, mi.UInt32, mi.UInt32]:
    """Make the cuts that are not final, and plan those of the new pieces.

    Return the plan, and the `Parents.tails` of another `_assess`, of `spots`, and of the pieces
    that need the former. A piece that needs many final cuts is dropped unless a probe point is lit.
    """
    parent, number, used = lanes.find()
    earlier = take(earlier, parent)

    def assess() -> Plan:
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
        return Plan(pieces, cuts, final, final & few & rough)

    plan = choose(earlier.final, earlier, when(used & ~earlier.final, assess))
    used &= plan.cuts.rows > 0
    to_assess = dr.select(plan.final, 1, plan.cuts.count)
    to_cast = dr.select(plan.cast_whole, 1, plan.cuts.count)
    return summed(plan, to_assess & used, to_cast & used, mi.UInt32(used & ~plan.final))


def spots(plan: Plan, number: mi.UInt32) -> tuple[Spots, Targets]:
    now, later = choose(plan.cast_whole, (Cuts.none(), plan.cuts), (plan.cuts, Cuts.none()))
    pieces = now.piece(plan.pieces, number)
    return Spots(pieces, later, mi.UInt32(0)), Targets(pieces.pair, pieces.centre, later.count)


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


def add(
    context: SolverContext,
    reflectors: Reflectors,
    pieces: Pieces,
    route: RoundTripRoute,
    lane: mi.UInt32,
    sums: HashTable,
) -> Terms:
    """Divide each piece's physical-optics integral among the sums of its three corners."""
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
    used = mi.Bool(True)
    rows = tuple(sums.enter(key, used)[0] for key in keys)
    for corner, (row, own) in enumerate(zip(rows, weights, strict=True)):
        for word, value in zip(WORDS, (*own, share / 3 * dr.abs(strength)), strict=True):
            sums.add(row, word, value, used)
        sums.compete(row, 3 * lane + corner, used)
    return Terms(mi.Vector3u(*rows), faint, mi.Vector2f(0))


def weight(sums: HashTable, row: mi.UInt32) -> mi.Complex2f:
    return mi.Complex2f(sums.total(row, REAL), sums.total(row, IMAG))


def kept_corners(terms: Terms, lane: mi.UInt32, sums: HashTable) -> mi.UInt32:
    """Return a bit for each corner that stands for a sum worth keeping."""
    bits = mi.UInt32(0)
    for corner, row in enumerate(terms.rows):
        kept = sums.leader(row) == 3 * lane + corner
        kept &= dr.abs(weight(sums, row)) > dr.minimum(terms.level, sums.total(row, CANCELLED))
        bits |= mi.UInt32(kept) << corner
    return bits
