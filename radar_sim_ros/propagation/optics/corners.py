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
    kernel,
    lanes_of,
    mix,
    on_host,
    pick,
    struct,
    take,
    upload,
)
from radar_sim_ros.propagation.device_paths import Echoes
from radar_sim_ros.propagation.geometry.caster import Caster, Hit, Segment
from radar_sim_ros.propagation.geometry.device_scene import Site
from radar_sim_ros.propagation.legs import (
    OPTICS,
    SPECULAR,
    Chain,
    Setting,
    Stop,
    Touch,
    follow,
    images,
    is_room_corner,
    lifted,
)
from radar_sim_ros.propagation.optics.candidates import ROUGH, Survey, set_bits, taper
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
    site: Site
    footprint: tuple[mi.Vector3d, ...]
    patch_keys: tuple[mi.UInt64, ...]
    """Of each face so far and this one."""


@struct
class _Verdict:
    returns: mi.Bool
    retraces: mi.Bool
    """It returns so exactly that its faces form a corner reflector."""


def corner_echoes(
    setting: Setting, caster: Caster, faces: Survey, reflectors: Reflectors, through: bool
) -> list[Echoes]:
    lanes = lanes_of(faces.cornerstone)
    if not len(lanes):
        return []
    pilots = _pilots(faces, pick(lanes.repeat(PROBES)))
    returning = [np.zeros(0, np.uint64)]
    for tubes, verdict in _bounce(setting, caster, reflectors, pilots, through):
        returning += [key.numpy()[verdict.retraces.numpy()] for key in tubes.patch_keys]
    lanes = lanes[np.isin(faces.patch_key.numpy()[lanes], np.concatenate(returning))]
    if not len(lanes):
        return []
    lane, pair = set_bits(faces.routes.numpy()[lanes])
    whole = Pieces.whole(*take((faces.slot, faces.face), pick(lanes[lane])), pick(pair))
    cuts = on_host(_cuts(setting, whole)).astype(np.intp)
    pieces, _ = subdivide(whole, np.arange(len(pair)), *cuts)

    found = []
    for tubes, verdict in _bounce(setting, caster, reflectors, pieces, through):
        if not len(lanes := lanes_of(verdict.returns)):
            continue
        tubes = take(tubes, pick(lanes))
        back = reflectors.route(tubes.pair).back
        back, is_open = open_way(setting, caster, back, tubes.site, through)
        echoes, key = _radiate(setting, tubes, back)
        found += _summed(setting, echoes, key, lanes_of(echoes.valid & is_open))
    return found


@kernel
def _pilots(faces: Survey, lanes: mi.UInt32) -> Pieces:
    """Tubes of no width."""
    whole = Pieces.whole(*take((faces.slot, faces.face), lanes), mi.UInt32(0))
    site = whole.probe(dr.arange(mi.UInt32, len(lanes)))
    return replace(whole, corners=(mi.Vector2f(site.u, site.v),) * 3)


@kernel
def _cuts(setting: Setting, faces: Pieces) -> mi.Vector2u:
    facet = setting.stage.facet(faces.centre)
    patch = setting.stage.patch(faces.centre, facet)
    smooth = setting.slabs.scattering(facet.material) < ROUGH
    spacing = dr.minimum(
        2 * patch.radius / dr.select(smooth, *map(mi.Float, TUBES_ACROSS)),
        dr.select(smooth, *ZONE_SHARE) * patch.zone,
    )
    base, _, across = setting.stage.outline(faces.face)
    return mi.Vector2u(dr.ceil(mi.Vector2f(base, across) / spacing))


def _bounce(
    setting: Setting, caster: Caster, reflectors: Reflectors, pieces: Pieces, through: bool
) -> Iterator[tuple[_Tubes, _Verdict]]:
    """The tubes at their second and each later face."""
    out, going = open_way(
        setting, caster, reflectors.route(pieces.pair).out, pieces.centre, through
    )
    if not len(lanes := lanes_of(going)):
        return
    tubes, segment = _start(setting, pieces, out, pick(lanes))
    for _ in range(BOUNCES - 1):
        hit = caster.first_hit(segment)
        if not len(lanes := lanes_of(dr.isfinite(hit.distance))):
            return
        tubes, segment, verdict = _land(setting, reflectors, tubes, hit, pick(lanes))
        yield tubes, verdict


def _patch_key(setting: Setting, site: Site) -> mi.UInt64:
    return mix(0, site.slot, dr.gather(mi.UInt32, setting.stage.faces.patch, site.face))


@kernel
def _start(
    setting: Setting, pieces: Pieces, out: Touch, lanes: mi.UInt32
) -> tuple[_Tubes, Segment]:
    pieces, out = take((pieces, out), lanes)
    footprint = tuple(setting.stage.facet(site).point for site in pieces.sites)
    keys = (_patch_key(setting, pieces.centre),)
    tubes = _Tubes(pieces.pair, (out,), pieces.centre, footprint, keys)
    return tubes, _leave(setting, tubes, mi.Bool(True))


def _reflected(setting: Setting, tubes: _Tubes) -> tuple[Chain, mi.Vector3d, mi.Vector3f]:
    """The chain with this face on it, the radar's image in that, and the direction onward."""
    chain = (*tubes.chain, Touch(tubes.site, mi.UInt32(SPECULAR)))
    image = images(setting, chain, mi.Vector3d(0))[-1]
    return chain, image, dr.normalize(mi.Vector3f(setting.stage.facet(tubes.site).point - image))


def _leave(setting: Setting, tubes: _Tubes, going: mi.Bool) -> Segment:
    facet, way = setting.stage.facet(tubes.site), _reflected(setting, tubes)[2]
    reach = dr.select(going, REACH * setting.stage.patch(tubes.site, facet).radius, 0)
    return Segment(lifted(setting, facet, mi.Vector3f(facet.point), way), way, reach)


@kernel
def _land(
    setting: Setting, reflectors: Reflectors, tubes: _Tubes, hit: Hit, lanes: mi.UInt32
) -> tuple[_Tubes, Segment, _Verdict]:
    tubes, site = take((tubes, hit.site), lanes)
    chain, image, _ = _reflected(setting, tubes)
    facet = setting.stage.facet(site)
    above = facet.height(image)
    footprint = [dr.lerp(image, p, above / (above - facet.height(p))) for p in tubes.footprint]
    keys = (*tubes.patch_keys, _patch_key(setting, site))
    tubes = _Tubes(tubes.pair, chain, site, tuple(footprint), keys)

    patch = setting.stage.patch(site, facet)
    # A way by a reflector is a route, and a patch smaller than the tube is no mirror for it.
    going = ~patch.reflector & (area_of(footprint) < patch.area)
    image, home = facet.image(image), reflectors.route(tubes.pair).sources(setting)[1]
    # Up close, a corner sends a ray back beside the radar. Only that by its crease comes home.
    axis = dr.normalize(home - image)
    best = patch.nearest(image + dr.dot(mi.Vector3d(patch.centre) - image, axis) * axis)
    materials = [facet.material, *(setting.stage.facet(t.site).material for t in chain[1:])]
    matt = reduce(dr.maximum, map(setting.slabs.scattering, materials)) > MATT
    best = dr.select(matt, facet.point, mi.Vector3d(best))
    beam = dr.minimum(ASKEW + 2 * setting.stage.wavelength / patch.radius, RETURNING)
    verdict = _Verdict(
        returns=going & (_miss(image, facet.point, home) < RETURNING),
        retraces=going & (_miss(image, best, home) < beam),
    )
    verdict.retraces &= facet.height(image) * facet.height(home) < 0
    if len(chain) == 2:
        imaged = is_room_corner(setting, (*chain, Touch(site, mi.UInt32(SPECULAR))))
        verdict.returns &= ~(imaged & (tubes.pair & 1 == 1))
    return tubes, _leave(setting, tubes, going), verdict


def _miss(image: mi.Vector3d, point: mi.Vector3d, home: mi.Vector3d) -> mi.Float:
    """The angle between the ray from `image` through `point`, and the way from there home."""
    return dr.unit_angle(*(dr.normalize(mi.Vector3f(way)) for way in (point - image, home - point)))


@kernel
def _radiate(setting: Setting, tubes: _Tubes, back_by: Touch) -> tuple[Echoes, mi.UInt64]:
    facet = setting.stage.facet(tubes.site)
    out, back = (follow(setting, chain, facet.point) for chain in (tubes.chain, (back_by,)))
    sources = [images(setting, chain, mi.Vector3d(0))[-1] for chain in (tubes.chain, (back_by,))]
    wavenumber = dr.two_pi / setting.exact_wavelength
    phases = [
        wavenumber * (out.length + back.length - sum(dr.norm(p - source) for source in sources))
        for p in tubes.footprint
    ]
    mean = sum(
        weight * dr.exp(mi.Complex2f(0, mi.Float(phase)))
        for weight, phase in zip(corner_weights(phases), phases, strict=True)
    )
    spread = area_of(list(tubes.footprint)) / mi.Float(out.length * back.length)
    for stop in out.stops[1:]:
        stop.kind = mi.UInt32(OPTICS)
    turn = Stop(mi.UInt32(OPTICS), facet.owner, mi.Vector3f(facet.point))
    miss = _miss(facet.image(sources[0]), facet.point, sources[1])
    coupling = radiation(setting, facet, out, back) * mean * spread
    coupling *= taper(2 - 2 * miss / RETURNING)
    echoes = Echoes.at(setting, out, turn, facet.velocity_at(facet.point), back, coupling)
    return echoes, mix(0, tubes.pair, tubes.chain[0].kind, back_by.kind, *tubes.patch_keys)


def _summed(setting: Setting, echoes: Echoes, key: mi.UInt64, lanes: np.ndarray) -> list[Echoes]:
    """One path for each key: that of its shortest tube, where the phase is stationary."""
    order, starts = group(key.numpy(), lanes)
    if not len(order):
        return []
    length = echoes.length.numpy()[order]
    run = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(order)))
    shortest = np.lexsort((length, run))[starts]
    lag = (length - length[shortest][run]) / setting.exact_wavelength.numpy()
    amplitude = np.zeros(len(key), np.complex64)
    shifted = on_host(echoes.amplitude)[order] * np.exp(-2j * np.pi * lag)
    amplitude[order[shortest]] = np.add.reduceat(shifted, starts)
    echoes.amplitude = mi.Complex2f(
        upload(amplitude.real, mi.Float), upload(amplitude.imag, mi.Float)
    )
    return by_route(echoes, order[shortest])
