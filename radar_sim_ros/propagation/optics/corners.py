"""Corner reflectors: ray tubes that bounce within a body, then radiate by physical optics.

Tubes do not converge on a whole car, so they are kept for what they are good at. A few pilots from
each face find the patches that send a ray back the way it came. Only those are covered with tubes,
and all the tubes that meet the same patches in the same order are summed into one path.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np

from radar_sim_ros.backend import dr, mi
from radar_sim_ros.propagation.device.grouping import group
from radar_sim_ros.propagation.device.kernels import (
    hash_combine,
    kernel,
    on_host,
    struct,
    take,
    upload,
    upload_indices,
    where_on_host,
)
from radar_sim_ros.propagation.device_paths import Echoes
from radar_sim_ros.propagation.geometry.caster import Caster, Hit, Segment
from radar_sim_ros.propagation.geometry.device_scene import SurfacePoint
from radar_sim_ros.propagation.legs import (
    OPTICS,
    SPECULAR,
    Chain,
    PathVertex,
    SolverContext,
    SurfaceInteraction,
    images,
    is_room_corner,
    offset_from_surface,
    trace_leg,
)
from radar_sim_ros.propagation.optics.candidates import ROUGH, CandidateFaces, set_bits, taper
from radar_sim_ros.propagation.optics.pieces import (
    PROBES,
    Pieces,
    area_of,
    corner_weights,
    radiation,
    subdivide,
)
from radar_sim_ros.propagation.optics.routes import Reflectors, by_route, open_way

BOUNCES = 3
"""Within one body; together they count as one against the depth."""
RETURNING = np.radians(15.0).item()
"""A tube radiates if it leaves within this angle of the way back, and fully within half of it."""
ASKEW = np.radians(1.0).item()
"""Some ray by a pilot's faces must do so within this, plus a few beam widths of its patch."""
MATT = 0.6
"""Past this scattering coefficient, as on a car, the pilot itself must. Such corners are faint."""
TUBES_ACROSS = 20, 8
ZONE_SHARE = 0.3, 0.6
"""A smooth and a rough patch have that many tubes across, each at most this share of a zone."""
REACH = 8.0
"""A tube goes on for this many times the radius of the patch that it leaves."""


@struct
class _Tubes:
    """Tubes that have just landed on a face."""

    pair: mi.UInt32
    chain: Chain
    """The route's way out, then the faces so far."""
    location: SurfacePoint
    footprint: tuple[mi.Vector3d, ...]
    patch_keys: tuple[mi.UInt64, ...]
    """Of each face so far and this one."""


@struct
class _Verdict:
    returns: mi.Bool
    retraces: mi.Bool
    """It returns so exactly that its faces form a corner reflector."""


def corner_echoes(
    context: SolverContext,
    caster: Caster,
    faces: CandidateFaces,
    reflectors: Reflectors,
    through: bool,
) -> list[Echoes]:
    lanes = where_on_host(faces.cornerstone)
    if not len(lanes):
        return []
    pilots = _pilots(faces, upload_indices(lanes.repeat(PROBES)))
    returning = [np.zeros(0, np.uint64)]
    for tubes, verdict in _bounce(context, caster, reflectors, pilots, through):
        returning += [key.numpy()[verdict.retraces.numpy()] for key in tubes.patch_keys]
    lanes = lanes[np.isin(faces.patch_key.numpy()[lanes], np.concatenate(returning))]
    if not len(lanes):
        return []
    lane, pair = set_bits(faces.routes.numpy()[lanes])
    whole = Pieces.whole(
        *take((faces.slot, faces.face), upload_indices(lanes[lane])), upload_indices(pair)
    )
    cuts = on_host(_cuts(context, whole)).astype(np.intp)
    pieces, _ = subdivide(whole, np.arange(len(pair)), *cuts)

    found = []
    for tubes, verdict in _bounce(context, caster, reflectors, pieces, through):
        if not len(lanes := where_on_host(verdict.returns)):
            continue
        tubes = take(tubes, upload_indices(lanes))
        back = reflectors.route(tubes.pair).back
        back, is_open = open_way(context, caster, back, tubes.location, through)
        echoes, key = _radiate(context, tubes, back)
        found += _summed(context, echoes, key, where_on_host(echoes.valid & is_open))
    return found


@kernel
def _pilots(faces: CandidateFaces, lanes: mi.UInt32) -> Pieces:
    """Tubes of no width."""
    whole = Pieces.whole(*take((faces.slot, faces.face), lanes), mi.UInt32(0))
    location = whole.probe(dr.arange(mi.UInt32, len(lanes)))
    return replace(whole, corners=(mi.Vector2f(location.u, location.v),) * 3)


@kernel
def _cuts(context: SolverContext, faces: Pieces) -> mi.Vector2u:
    facet = context.scene.facet(faces.centre)
    patch = context.scene.patch(faces.centre, facet)
    smooth = context.slabs.scattering(facet.material) < ROUGH
    spacing = dr.minimum(
        2 * patch.radius / dr.select(smooth, *map(mi.Float, TUBES_ACROSS)),
        dr.select(smooth, *ZONE_SHARE) * patch.zone,
    )
    base, _, across = context.scene.outline(faces.face)
    return mi.Vector2u(dr.ceil(mi.Vector2f(base, across) / spacing))


def _bounce(
    context: SolverContext, caster: Caster, reflectors: Reflectors, pieces: Pieces, through: bool
) -> Iterator[tuple[_Tubes, _Verdict]]:
    """The tubes at their second and each later face."""
    out, going = open_way(
        context, caster, reflectors.route(pieces.pair).out, pieces.centre, through
    )
    if not len(lanes := where_on_host(going)):
        return
    tubes, segment = _start(context, pieces, out, upload_indices(lanes))
    for _ in range(BOUNCES - 1):
        hit = caster.first_hit(segment)
        if not len(lanes := where_on_host(dr.isfinite(hit.distance))):
            return
        tubes, segment, verdict = _land(context, reflectors, tubes, hit, upload_indices(lanes))
        yield tubes, verdict


def _patch_key(context: SolverContext, location: SurfacePoint) -> mi.UInt64:
    return hash_combine(
        0, location.slot, dr.gather(mi.UInt32, context.scene.faces.patch, location.face)
    )


@kernel
def _start(
    context: SolverContext, pieces: Pieces, out: SurfaceInteraction, lanes: mi.UInt32
) -> tuple[_Tubes, Segment]:
    pieces, out = take((pieces, out), lanes)
    footprint = tuple(context.scene.facet(location).point for location in pieces.sites)
    keys = (_patch_key(context, pieces.centre),)
    tubes = _Tubes(pieces.pair, (out,), pieces.centre, footprint, keys)
    return tubes, _leave(context, tubes, mi.Bool(True))


def _reflected(context: SolverContext, tubes: _Tubes) -> tuple[Chain, mi.Vector3d, mi.Vector3f]:
    """The chain with this face on it, the radar's image in that, and the direction onward."""
    chain = (*tubes.chain, SurfaceInteraction(tubes.location, mi.UInt32(SPECULAR)))
    image = images(context, chain, mi.Vector3d(0))[-1]
    return (
        chain,
        image,
        dr.normalize(mi.Vector3f(context.scene.facet(tubes.location).point - image)),
    )


def _leave(context: SolverContext, tubes: _Tubes, going: mi.Bool) -> Segment:
    facet, way = context.scene.facet(tubes.location), _reflected(context, tubes)[2]
    reach = dr.select(going, REACH * context.scene.patch(tubes.location, facet).radius, 0)
    return Segment(offset_from_surface(context, facet, mi.Vector3f(facet.point), way), way, reach)


@kernel
def _land(
    context: SolverContext, reflectors: Reflectors, tubes: _Tubes, hit: Hit, lanes: mi.UInt32
) -> tuple[_Tubes, Segment, _Verdict]:
    tubes, location = take((tubes, hit.location), lanes)
    chain, image, _ = _reflected(context, tubes)
    facet = context.scene.facet(location)
    above = facet.height(image)
    footprint = [dr.lerp(image, p, above / (above - facet.height(p))) for p in tubes.footprint]
    keys = (*tubes.patch_keys, _patch_key(context, location))
    tubes = _Tubes(tubes.pair, chain, location, tuple(footprint), keys)

    patch = context.scene.patch(location, facet)
    # A way by a reflector is a route, and a patch smaller than the tube is no mirror for it.
    going = ~patch.reflector & (area_of(footprint) < patch.area)
    image, home = facet.image(image), reflectors.route(tubes.pair).sources(context)[1]
    # Up close, a corner sends a ray back beside the radar. Only that by its crease comes home.
    axis = dr.normalize(home - image)
    best = patch.nearest(image + dr.dot(mi.Vector3d(patch.centre) - image, axis) * axis)
    materials = [facet.material, *(context.scene.facet(t.location).material for t in chain[1:])]
    matt = reduce(dr.maximum, map(context.slabs.scattering, materials)) > MATT
    best = dr.select(matt, facet.point, mi.Vector3d(best))
    beam = dr.minimum(ASKEW + 2 * context.scene.wavelength / patch.radius, RETURNING)
    verdict = _Verdict(
        returns=going & (_miss(image, facet.point, home) < RETURNING),
        retraces=going & (_miss(image, best, home) < beam),
    )
    verdict.retraces &= facet.height(image) * facet.height(home) < 0
    if len(chain) == 2:
        imaged = is_room_corner(
            context, (*chain, SurfaceInteraction(location, mi.UInt32(SPECULAR)))
        )
        verdict.returns &= ~(imaged & (tubes.pair & 1 == 1))
    return tubes, _leave(context, tubes, going), verdict


def _miss(image: mi.Vector3d, point: mi.Vector3d, home: mi.Vector3d) -> mi.Float:
    """The angle between the ray from `image` through `point`, and the way from there home."""
    return dr.unit_angle(*(dr.normalize(mi.Vector3f(way)) for way in (point - image, home - point)))


@kernel
def _radiate(
    context: SolverContext, tubes: _Tubes, back_by: SurfaceInteraction
) -> tuple[Echoes, mi.UInt64]:
    facet = context.scene.facet(tubes.location)
    out, back = (trace_leg(context, chain, facet.point) for chain in (tubes.chain, (back_by,)))
    sources = [images(context, chain, mi.Vector3d(0))[-1] for chain in (tubes.chain, (back_by,))]
    wavenumber = dr.two_pi / context.exact_wavelength
    phases = [
        wavenumber * (out.length + back.length - sum(dr.norm(p - source) for source in sources))
        for p in tubes.footprint
    ]
    mean = sum(
        weight * dr.exp(mi.Complex2f(0, mi.Float(phase)))
        for weight, phase in zip(corner_weights(phases), phases, strict=True)
    )
    spread = area_of(list(tubes.footprint)) / mi.Float(out.length * back.length)
    for stop in out.vertices[1:]:
        stop.kind = mi.UInt32(OPTICS)
    turn = PathVertex(mi.UInt32(OPTICS), facet.owner, mi.Vector3f(facet.point))
    miss = _miss(facet.image(sources[0]), facet.point, sources[1])
    coupling = radiation(context, facet, out, back) * mean * spread
    coupling *= taper(2 - 2 * miss / RETURNING)
    echoes = Echoes.at(context, out, turn, facet.velocity_at(facet.point), back, coupling)
    return echoes, hash_combine(0, tubes.pair, tubes.chain[0].kind, back_by.kind, *tubes.patch_keys)


def _summed(
    context: SolverContext, echoes: Echoes, key: mi.UInt64, lanes: np.ndarray
) -> list[Echoes]:
    """One path for each key: that of its shortest tube, where the phase is stationary."""
    order, starts = group(key.numpy(), lanes)
    if not len(order):
        return []
    length = echoes.length.numpy()[order]
    run = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(order)))
    shortest = np.lexsort((length, run))[starts]
    lag = (length - length[shortest][run]) / context.exact_wavelength.numpy()
    amplitude = np.zeros(len(key), np.complex64)
    shifted = on_host(echoes.amplitude)[order] * np.exp(-2j * np.pi * lag)
    amplitude[order[shortest]] = np.add.reduceat(shifted, starts)
    echoes.amplitude = mi.Complex2f(
        upload(amplitude.real, mi.Float), upload(amplitude.imag, mi.Float)
    )
    return by_route(echoes, order[shortest])
