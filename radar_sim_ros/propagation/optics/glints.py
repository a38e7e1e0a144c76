"""Single-bounce physical optics, as an exact integral over faces.

A coefficient frozen at the traced frequency and pose cancels its neighbours only there. So each
piece's integral is shared among its corners, and shared corners are summed before they become
paths. What is left are waves from flashes, edges and corners, each with its own delay and Doppler.
A face is cut up only along edges that are near a flash.
"""

from functools import reduce

import numpy as np

from radar_sim_ros.arrays import Ints
from radar_sim_ros.backend import dr, mi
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
    ROUGH,
    Approach,
    CandidateFaces,
    glint_share,
    set_bits,
)
from radar_sim_ros.propagation.optics.pieces import (
    PROBES,
    Pieces,
    area_of,
    corner_weights,
    radiation,
    subdivide,
)
from radar_sim_ros.propagation.optics.routes import (
    Reflectors,
    Route,
    by_route,
    open_route,
    open_way,
)

SAG = 0.04, 0.4
"""Radians by which the phase along a piece's edge may bow, on a smooth and on a rough surface."""
DRIFT = 0.7
"""Radians by which a piece's corners may slip against each other over the sweep and the frame."""
MOST_FOR_DRIFT = 32, 2
"""Cuts of one edge for that reason alone, on a smooth and on a rough surface."""
SMOOTHNESS = 6.0
"""Away from a flash, the slope of the phase changes by one part in this many along a piece."""
FINAL_CUTS, FIRST_CUTS = 16, 8
"""A piece that needs more than the first is cut by at most the second, and judged again."""
FAINT = 10**-6.5, 10**-3.0
CANCELLED = 0.02
"""A corner wave is dropped below this RCS in m^2, smooth and rough, if it is also under this share
of what its area could send. Waves that still cancel each other are far above that share."""
SAME_CORNER = 1.0472e-4
"""Metres. Not round, or corners at round places would lie on its steps and be split by noise."""


@struct
class _Shares:
    keys: tuple[mi.UInt64, ...]
    weights: tuple[mi.Complex2f, ...]
    """Of each piece's three corners."""
    faint: mi.Float
    cancelled: mi.Float
    """The two bounds below which a corner's summed weight is dropped."""


def glints(
    context: SolverContext,
    caster: Caster,
    faces: CandidateFaces,
    reflectors: Reflectors,
    through: bool,
) -> list[Echoes]:
    lanes, pair = set_bits(faces.glints.numpy())
    if not len(lanes):
        return []
    whole = Pieces.whole(
        *take((faces.slot, faces.face), upload_indices(lanes)), upload_indices(pair)
    )
    if not (judged := _judged(context, reflectors, whole)):
        return []
    if not (lit := _lit(context, caster, reflectors, *judged, through)):
        return []
    shares = _share_out(context, reflectors, *lit)

    keys = np.concatenate([key.numpy() for key in shares.keys])
    order, starts = group(keys, np.arange(len(keys)))
    real, imag = (
        np.add.reduceat(np.concatenate([part.numpy() for part in parts]).take(order), starts)
        for parts in zip(*shares.weights, strict=True)
    )
    cancelled = np.add.reduceat(shares.cancelled.numpy().take(order, mode="wrap"), starts)
    corner, piece = np.divmod(order[starts], len(shares.faint))
    kept = np.flatnonzero(np.hypot(real, imag) > np.minimum(shares.faint.numpy()[piece], cancelled))
    if not len(kept):
        return []
    weight = mi.Complex2f(upload(real[kept], mi.Float), upload(imag[kept], mi.Float))
    echoes = _echoes(
        context, reflectors, *lit, upload_indices(piece[kept]), upload_indices(corner[kept]), weight
    )
    return by_route(echoes, where_on_host(echoes.valid))


def _judged(
    context: SolverContext, reflectors: Reflectors, pieces: Pieces
) -> tuple[Pieces, Ints] | None:
    """Pieces that need few more cuts, and (3, pieces) what `_judge` says of them."""
    done: list[Pieces] = []
    verdicts: list[Ints] = []
    while True:
        pieces, verdict = _judge(context, reflectors, pieces)
        columns, rows, _ = verdict = on_host(verdict).astype(np.intp)
        if len(final := np.flatnonzero((rows > 0) & (rows <= FINAL_CUTS))):
            done.append(take_frozen(pieces, upload_indices(final)))
            verdicts.append(verdict.take(final, axis=1))
        if not len(again := np.flatnonzero(rows > FINAL_CUTS)):
            return (join(*done), np.hstack(verdicts)) if done else None
        first = (np.minimum(-(-n[again] // FIRST_CUTS), FIRST_CUTS) for n in (columns, rows))
        pieces = subdivide(pieces, again, *first)[0]


def _lit(
    context: SolverContext,
    caster: Caster,
    reflectors: Reflectors,
    pieces: Pieces,
    verdicts: Ints,
    through: bool,
) -> tuple[Pieces, Route] | None:
    """The pieces to integrate over, cut up and with their ways open.

    One that would be cut into many must first show a probe. A rough one that is cut into few is
    about a Fresnel zone wide, within which a shadow has no edge, so it is lit or not as a whole.
    """
    cuts, rough = verdicts[:2], verdicts[2] == 1
    wanted = cuts.prod(axis=0) <= PROBES
    now, later = np.where(wanted & rough, 1, cuts), np.where(wanted & rough, cuts, 1)
    if len(costly := np.flatnonzero(~wanted)):
        interaction, location = _probes(reflectors, pieces, upload_indices(costly.repeat(PROBES)))
        seen = open_way(context, caster, interaction, location, through)[1].numpy()
        wanted[costly] = seen.reshape(-1, PROBES).any(axis=1)
    if not len(lanes := np.flatnonzero(wanted)):
        return None
    pieces, parent = subdivide(pieces, lanes, *now.take(lanes, axis=1))
    route, lit = open_route(context, caster, *_ways_to(reflectors, pieces), through)
    if not len(lit):
        return None
    pieces, parent = subdivide(pieces, lit, *later.take(lanes[parent[lit]], axis=1))
    return pieces, take_frozen(route, upload_indices(parent))


@kernel
def _ways_to(reflectors: Reflectors, pieces: Pieces) -> tuple[Route, SurfacePoint]:
    return reflectors.route(pieces.pair), pieces.centre


@kernel
def _probes(
    reflectors: Reflectors, pieces: Pieces, lanes: mi.UInt32
) -> tuple[SurfaceInteraction, SurfacePoint]:
    pieces = take(pieces, lanes)
    return reflectors.route(pieces.pair).out, pieces.probe(dr.arange(mi.UInt32, len(lanes)))


@kernel
def _judge(
    context: SolverContext, reflectors: Reflectors, pieces: Pieces
) -> tuple[Pieces, mi.Vector3u]:
    """Each piece with its least needy edge first; and its columns, rows (zero to drop it) and
    whether it is rough."""
    route = reflectors.route(pieces.pair)
    facets = [context.scene.facet(location) for location in pieces.sites]
    wavenumber = dr.two_pi / context.scene.wavelength
    gradients, slips = [], []
    for facet in facets:
        out, back = route.legs(context, facet.point)
        velocity = facet.velocity_at(facet.point)
        gradients.append((out.direction + back.direction) * wavenumber)
        rate = out.rate_to(velocity) + back.rate_to(velocity)
        slips.append(wavenumber * rate * context.half_span)
    scattering = context.slabs.scattering(facets[0].material)
    rough = scattering >= ROUGH

    needs, quiet = [], mi.Bool(True)
    for start, end in ((0, 1), (1, 2), (2, 0)):
        edge = mi.Vector3f(facets[end].point - facets[start].point)
        first, last = (dr.dot(gradients[corner], edge) for corner in (start, end))
        bend = dr.abs(last - first)
        slope = dr.select(first * last > 0, dr.minimum(dr.abs(first), dr.abs(last)), 0)
        slip = dr.abs(slips[end] - slips[start])
        for_drift = dr.minimum(slip / DRIFT, dr.select(rough, *MOST_FOR_DRIFT[::-1]))
        at_flash = dr.maximum(dr.sqrt(bend / (8 * dr.select(rough, *SAG[::-1]))), for_drift)
        off_flash = SMOOTHNESS * (bend + slip) / dr.maximum(slope, 1e-6)
        needs.append(dr.maximum(dr.ceil(dr.minimum(at_flash, off_flash)), 1))
        # With no edge near a flash, a piece sends only corner waves, which are near -70 dBsm.
        quiet &= slope > 8 * dr.pi + 12 * dr.sqrt(bend) + slip

    points = [mi.Vector3f(facet.point) for facet in facets]
    centre = sum(points) / 3
    radius = reduce(dr.maximum, (dr.norm(point - centre) for point in points))
    there, home = (
        Approach.of(context, mi.Vector3f(s), centre, radius) for s in route.sources(context)
    )
    wanted = there.joins(home, context) & there.may_glint(
        home, mi.Vector3f(facets[0].normal), scattering
    )

    a, b, c = pieces.corners
    columns, rows = reduce(dr.minimum, needs), reduce(dr.maximum, needs)
    turned = choose(needs[1] == columns, (b, c, a), (c, a, b))
    turned = choose(needs[0] == columns, (a, b, c), turned)
    rows = dr.select(wanted & ~quiet & dr.isfinite(rows), rows, 0)
    verdict = mi.Vector3u(columns, rows, mi.UInt32(rough))
    return Pieces(pieces.slot, pieces.face, pieces.pair, turned), verdict


@kernel
def _share_out(
    context: SolverContext, reflectors: Reflectors, pieces: Pieces, route: Route
) -> _Shares:
    facet = context.scene.facet(pieces.centre)
    out, back = route.legs(context, facet.point)
    points = [context.scene.facet(location).point for location in pieces.sites]
    scattering = context.slabs.scattering(facet.material)
    tilt = dr.abs(dr.dot(dr.normalize(out.direction + back.direction), mi.Vector3f(facet.normal)))
    strength = radiation(context, facet, out, back) * area_of(points)
    strength *= glint_share(scattering, tilt)

    sources = reflectors.route(pieces.pair).sources(context)
    wavenumber = dr.two_pi / context.exact_wavelength
    phases = [-wavenumber * sum(dr.norm(p - source) for source in sources) for p in points]
    gain = dr.sqrt(out.field.power() * back.field.power())
    faint = gain * dr.sqrt(dr.select(scattering < ROUGH, *FAINT) / (4 * dr.pi))
    way = hash_combine(0, pieces.slot, pieces.pair, route.out.kind, route.back.kind)
    keys = tuple(hash_combine(way, *mi.Vector3i(dr.round(point / SAME_CORNER))) for point in points)
    weights = tuple(strength * weight for weight in corner_weights(phases))
    return _Shares(keys, weights, faint, CANCELLED / 3 * dr.abs(strength))


@kernel
def _echoes(
    context: SolverContext,
    reflectors: Reflectors,
    pieces: Pieces,
    route: Route,
    piece: mi.UInt32,
    corner: mi.UInt32,
    weight: mi.Complex2f,
) -> Echoes:
    pieces, route = take((pieces, route), piece)
    first, second, third = pieces.sites
    location: SurfacePoint = choose(corner == 0, first, choose(corner == 1, second, third))
    facet = context.scene.facet(location)
    out, back = route.legs(context, facet.point)
    # The phases were taken to the reflector's own plane, which its tiles may miss by a hair.
    sources = reflectors.route(pieces.pair).sources(context)
    for leg, source in zip((out, back), sources, strict=True):
        leg.length, leg.valid = dr.norm(facet.point - source), mi.Bool(True)
    turn = PathVertex(mi.UInt32(OPTICS), facet.owner, mi.Vector3f(facet.point))
    coupling = weight / mi.Float(out.length * back.length)
    return Echoes.at(context, out, turn, facet.velocity_at(facet.point), back, coupling)
