"""Single-bounce physical optics, as an exact integral over triangular pieces of faces.

The integrals of neighbouring pieces largely cancel, but as separate paths they would do so only at
the traced frequency and pose. So each piece's integral is divided among its three corners, and the
terms at a shared corner are summed before they become a path. What remains are the waves from
specular points, edges and corners, each with its own delay and Doppler shift. A face is subdivided
only along edges that are near a specular point.
"""

from functools import reduce

import numpy as np

from radar_sim_ros.base.arrays import Ints
from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.grouping import group
from radar_sim_ros.propagation.device.kernels import (
    choose,
    hash_combine,
    join,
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
from radar_sim_ros.propagation.geometry.device_scene import SurfacePoint
from radar_sim_ros.propagation.legs import OPTICS, PathVertex, SolverContext, SurfaceInteraction
from radar_sim_ros.propagation.optics.candidates import (
    MATT_SCATTERING,
    ROUGH_SCATTERING,
    CandidateFaces,
    LegBounds,
    glint_share,
    set_bits,
)
from radar_sim_ros.propagation.optics.pieces import (
    PROBES_PER_PIECE,
    Pieces,
    area_of,
    bulge_weights,
    corner_weights,
    radiation,
    subdivide,
)
from radar_sim_ros.propagation.optics.routes import (
    Reflectors,
    RoundTripRoute,
    cast_leg,
    split_by_route,
    visible_routes,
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


@struct
class _CornerWeights:
    keys: tuple[mi.UInt64, ...]
    weights: tuple[mi.Complex2f, ...]
    """One for each of a piece's three corners."""
    faint: mi.Float
    cancelled: mi.Float
    """A corner is dropped if its summed weight is below both `faint` and the sum of `cancelled`."""


def glints(
    context: SolverContext,
    caster: Caster,
    faces: CandidateFaces,
    reflectors: Reflectors,
) -> list[Echoes]:
    """Return the single-bounce physical-optics echoes of the candidate faces."""
    lanes, pair = set_bits(faces.glints.numpy())
    if not len(lanes):
        return []
    whole = Pieces.whole(
        *take((faces.slot, faces.face), upload_indices(lanes)), upload_indices(pair)
    )
    if not (refined := _refine(context, reflectors, whole)):
        return []
    if not (lit := _visible_pieces(context, caster, reflectors, *refined)):
        return []
    corners = _integrate(context, reflectors, *lit)

    keys = np.concatenate([key.numpy() for key in corners.keys])
    order, starts = group(keys, np.arange(len(keys)))
    real, imag = (
        np.add.reduceat(np.concatenate([part.numpy() for part in parts]).take(order), starts)
        for parts in zip(*corners.weights, strict=True)
    )
    cancelled = np.add.reduceat(corners.cancelled.numpy().take(order, mode="wrap"), starts)
    corner, piece = np.divmod(order[starts], len(corners.faint))
    kept = np.flatnonzero(
        np.hypot(real, imag) > np.minimum(corners.faint.numpy()[piece], cancelled)
    )
    if not len(kept):
        return []
    weight = mi.Complex2f(upload(real[kept], mi.Float), upload(imag[kept], mi.Float))
    echoes = _echoes(
        context, reflectors, *lit, upload_indices(piece[kept]), upload_indices(corner[kept]), weight
    )
    return split_by_route(echoes, where_on_host(echoes.valid))


def _refine(
    context: SolverContext, reflectors: Reflectors, pieces: Pieces
) -> tuple[Pieces, Ints] | None:
    """Subdivide until no piece needs more than `FINAL_CUTS` further cuts.

    Return the pieces and their (3, pieces) counts from `_count_cuts`, or None if none is left.
    """
    done: list[Pieces] = []
    counts: list[Ints] = []
    while True:
        pieces, count = _count_cuts(context, reflectors, pieces)
        columns, rows, _ = count = on_host(count).astype(np.intp)
        if len(final := np.flatnonzero((rows > 0) & (rows <= FINAL_CUTS))):
            done.append(take_frozen(pieces, upload_indices(final)))
            counts.append(count.take(final, axis=1))
        if not len(again := np.flatnonzero(rows > FINAL_CUTS)):
            return (join(*done), np.hstack(counts)) if done else None
        first = (np.minimum(-(-n[again] // COARSE_CUTS), COARSE_CUTS) for n in (columns, rows))
        pieces = subdivide(pieces, again, *first)[0]


def _visible_pieces(
    context: SolverContext,
    caster: Caster,
    reflectors: Reflectors,
    pieces: Pieces,
    counts: Ints,
) -> tuple[Pieces, RoundTripRoute] | None:
    """Make the final cuts, and return the unoccluded pieces with their routes, or None.

    A piece that needs many cuts is dropped first unless one of its probe points is visible. A rough
    piece that needs few is about one Fresnel zone wide. A shadow has no sharp edge at that scale,
    so such a piece is tested for visibility as a whole.
    """
    cuts, rough = counts[:2], counts[2] == 1
    wanted = cuts.prod(axis=0) <= PROBES_PER_PIECE
    now, later = np.where(wanted & rough, 1, cuts), np.where(wanted & rough, cuts, 1)
    if len(costly := np.flatnonzero(~wanted)):
        interaction, location = _probes(
            reflectors, pieces, upload_indices(costly.repeat(PROBES_PER_PIECE))
        )
        seen = cast_leg(context, caster, interaction, location)[1].numpy()
        wanted[costly] = seen.reshape(-1, PROBES_PER_PIECE).any(axis=1)
    if not len(lanes := np.flatnonzero(wanted)):
        return None
    pieces, parent = subdivide(pieces, lanes, *now.take(lanes, axis=1))
    route, lit = visible_routes(context, caster, *routes_to(reflectors, pieces))
    if not len(lit):
        return None
    pieces, parent = subdivide(pieces, lit, *later.take(lanes[parent[lit]], axis=1))
    return pieces, take_frozen(route, upload_indices(parent))


@kernel
def routes_to(reflectors: Reflectors, pieces: Pieces) -> tuple[RoundTripRoute, SurfacePoint]:
    return reflectors.route(pieces.pair), pieces.centre


@kernel
def _probes(
    reflectors: Reflectors, pieces: Pieces, lanes: mi.UInt32
) -> tuple[SurfaceInteraction, SurfacePoint]:
    pieces = take(pieces, lanes)
    return reflectors.route(pieces.pair).out, pieces.probe(dr.arange(mi.UInt32, len(lanes)))


@kernel
def _count_cuts(
    context: SolverContext, reflectors: Reflectors, pieces: Pieces
) -> tuple[Pieces, mi.Vector3u]:
    """Return the pieces, reordered so that the edge needing fewest cuts is first, and their counts.

    The counts are the columns, the rows (zero to drop the piece), and 1 if the piece is rough.
    """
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
    rows = dr.select(wanted & ~negligible & dr.isfinite(rows), rows, 0)
    count = mi.Vector3u(columns, rows, mi.UInt32(rough))
    return Pieces(pieces.slot, pieces.face, pieces.pair, reordered), count


@kernel
def _integrate(
    context: SolverContext, reflectors: Reflectors, pieces: Pieces, route: RoundTripRoute
) -> _CornerWeights:
    """Return each piece's physical-optics integral, divided among its three corners."""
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
    added = dr.if_stmt((), is_round, bulging, lambda: [mi.Complex2f(0) for _ in points])
    parts = zip(corner_weights(phases), added, strict=True)
    weights = tuple(strength * (flat + bulge) for flat, bulge in parts)
    share = dr.select(is_round & smooth, ROUND_CANCELLED_SHARE, CANCELLED_SHARE)
    return _CornerWeights(keys, weights, faint, share / 3 * dr.abs(strength))


@kernel
def _echoes(
    context: SolverContext,
    reflectors: Reflectors,
    pieces: Pieces,
    route: RoundTripRoute,
    piece: mi.UInt32,
    corner: mi.UInt32,
    weight: mi.Complex2f,
) -> Echoes:
    """Return an echo of the summed `weight` from the given `corner` of each `piece`."""
    pieces, route = take((pieces, route), piece)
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
    return Echoes.at(context, out, vertex, facet.velocity_at(facet.point), back, coupling)
