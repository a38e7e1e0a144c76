"""Corner reflectors: ray tubes that bounce within a body, then radiate by physical optics.

Ray tubes do not converge on a whole car, so they are used only for corners. A few probe rays from
each face find the patches that reflect a ray back the way it came. Only those patches are covered
with tubes. All tubes that hit the same patches in the same order are summed into one path.

Seen from its apex, a corner is two apertures: its mouth, and as far behind the apex, the mouth's
image. Rays that diverge from a near radar would be cut off by the second alone, and would give the
waves from the two rims different phases, which by reciprocity are equal. So the tubes run parallel,
and each radiates from where it crosses the plane of the apex.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.base.backend import dr, mi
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
from radar_sim_ros.propagation.geometry.device_scene import Facet, SurfacePoint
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
from radar_sim_ros.propagation.optics.candidates import (
    MATT_SCATTERING,
    ROUGH_SCATTERING,
    CandidateFaces,
    set_bits,
    taper,
)
from radar_sim_ros.propagation.optics.pieces import (
    PROBES_PER_PIECE,
    Pieces,
    area_of,
    corner_weights,
    radiation,
    subdivide,
)
from radar_sim_ros.propagation.optics.routes import Reflectors, cast_leg, split_by_route

MAX_BOUNCES = 3
"""Within one body. Together they count as one bounce against the maximum depth."""
RETURN_ANGLE = np.radians(15.0).item()
"""A tube radiates if it leaves within this angle of the receiver, and fully within half of it."""
PARALLEL_RETURN_ANGLE = np.radians(60.0).item()
"""The same for parallel tubes, so that the rim of a near corner counts in full."""
PARALLEL_LIMIT = 0.35
"""Tubes run parallel if the patch's radius is under this share of its distance."""
PARALLEL_DISTANCE = 1e4
"""Parallel tubes come from this many times the radar's distance."""
RETROREFLECTION_ANGLE = np.radians(1.0).item()
"""The faces that a probe hits form a corner reflector if some ray via them returns within this
angle plus a few beam widths of the last patch."""
TUBES_ACROSS = 20, 8
"""The least number of tubes across a smooth and a rough patch."""
RIM_TUBES, MAX_RIM_TUBES = 12.0, 100.0
"""Across a smooth patch with parallel tubes: this many times the square of its radius in Fresnel
zones, up to the limit. They resolve the phase at the rim."""
ZONE_SHARE = 0.3, 0.6
"""The greatest width of a tube, in Fresnel zones, on a smooth and a rough patch."""
APEX_TOLERANCE = 0.01
"""Metres within which two apexes are the same."""
TUBE_REACH = 8.0
"""How far a tube is traced, in radii of the patch that it leaves."""


@struct
class _Tubes:
    """Ray tubes that have just hit a face."""

    pair: mi.UInt32
    source: mi.Vector3d
    """The point from which they come to the first face."""
    parallel: mi.Bool
    chain: Chain
    """The route's outbound interaction, then the earlier faces."""
    location: SurfacePoint
    footprint: tuple[mi.Vector3d, ...]
    patch_keys: tuple[mi.UInt64, ...]
    """The patch of each earlier face and of this one."""


@struct
class _ReturnTest:
    returns: mi.Bool
    """The tube leaves within `RETURN_ANGLE` of the receiver."""
    retroreflects: mi.Bool
    """It returns so exactly that its faces form a corner reflector."""
    apex: mi.Vector3f
    """As from `_apex`, for the radar's position."""


def corner_echoes(
    context: SolverContext,
    caster: Caster,
    faces: CandidateFaces,
    reflectors: Reflectors,
) -> list[Echoes]:
    """Return the echoes of two and three bounces within corner reflectors."""
    lanes = where_on_host(faces.corner_candidate)
    if not len(lanes):
        return []
    corner_probes = _corner_probes(faces, upload_indices(lanes.repeat(PROBES_PER_PIECE)))
    keys, apexes = _corner_patches(_bounce(context, caster, reflectors, corner_probes, None))
    lanes = lanes[np.isin(faces.patch_key.numpy()[lanes], keys)]
    if not len(lanes):
        return []
    lane, pair = set_bits(faces.routes.numpy()[lanes])
    whole = Pieces.whole(
        *take((faces.slot, faces.face), upload_indices(lanes[lane])), upload_indices(pair)
    )
    apex = apexes[np.searchsorted(keys, faces.patch_key.numpy()[lanes[lane]])]
    aim, cuts = _plan_tubes(context, whole, mi.Vector3f(*(upload(x, mi.Float) for x in apex.T)))
    pieces, parent = subdivide(whole, np.arange(len(pair)), *on_host(cuts).astype(np.intp))
    aim = take(aim, upload_indices(parent))

    found = []
    for tubes, outcome in _bounce(context, caster, reflectors, pieces, aim):
        if not len(lanes := where_on_host(outcome.returns)):
            continue
        tubes = take(tubes, upload_indices(lanes))
        back = reflectors.route(tubes.pair).back
        back, is_open = cast_leg(context, caster, back, tubes.location)
        echoes, key = _radiate(context, tubes, back)
        found += _sum_tubes(context, echoes, key, where_on_host(echoes.valid & is_open))
    return found


def _corner_patches(probes: Iterator[tuple[_Tubes, _ReturnTest]]) -> tuple[Ints, Floats]:
    """Return the sorted keys of the patches that form corners, and the (patches, 3) apex of each.

    A corner of three faces counts before one of two. A patch with several apexes gets NaN.
    """
    keys, apexes = np.zeros(0, np.uint64), np.zeros((0, 3))
    for tubes, outcome in probes:
        if not len(lanes := where_on_host(outcome.retroreflects)):
            continue
        found = np.concatenate([key.numpy()[lanes] for key in tubes.patch_keys])
        points = np.tile(on_host(outcome.apex).T[lanes], (len(tubes.patch_keys), 1))
        found, first, patch = np.unique(found, return_index=True, return_inverse=True)
        apart = np.linalg.norm(points - points[first[patch]], axis=1) > APEX_TOLERANCE
        points = np.where(np.bincount(patch, apart)[:, None] > 0, np.nan, points[first])
        keys, first = np.unique(np.concatenate([found, keys]), return_index=True)
        apexes = np.concatenate([points, apexes])[first]
    return keys, apexes


def _apex(facets: list[Facet], near: mi.Vector3d) -> mi.Vector3d:
    """Return where three planes meet, or the point nearest to `near` where two do.

    It is NaN unless they are roughly perpendicular.
    """
    normals = [facet.normal for facet in facets]
    heights = [facet.height(near) for facet in facets]
    if len(facets) == 2:
        normals.append(dr.cross(*normals))
    volume = dr.dot(normals[0], dr.cross(normals[1], normals[2]))
    offset = sum(h * dr.cross(normals[i - 2], normals[i - 1]) for i, h in enumerate(heights))
    return near - offset / dr.select(dr.abs(volume) > 0.9, volume, dr.nan)


@kernel
def _corner_probes(faces: CandidateFaces, lanes: mi.UInt32) -> Pieces:
    """Return probe rays, as tubes of zero width."""
    whole = Pieces.whole(*take((faces.slot, faces.face), lanes), mi.UInt32(0))
    location = whole.probe(dr.arange(mi.UInt32, len(lanes)))
    return replace(whole, corners=(mi.Vector2f(location.u, location.v),) * 3)


@kernel
def _plan_tubes(
    context: SolverContext, faces: Pieces, apex: mi.Vector3f
) -> tuple[mi.Vector3f, mi.Vector2u]:
    """Return each face's aim for `_bounce`, and the columns and rows of tubes to divide it into."""
    facet = context.scene.facet(faces.centre)
    patch = context.scene.patch(faces.centre, facet)
    smooth = context.slabs.scattering(facet.material) < ROUGH_SCATTERING
    distance = dr.norm(apex)
    parallel = patch.radius < PARALLEL_LIMIT * distance
    zones = dr.square(patch.radius) / (context.scene.wavelength * distance)
    for_rim = dr.select(parallel & smooth, dr.minimum(RIM_TUBES * zones, MAX_RIM_TUBES), 0)
    spacing = dr.minimum(
        2 * patch.radius / dr.maximum(dr.select(smooth, *map(mi.Float, TUBES_ACROSS)), for_rim),
        dr.select(smooth, *ZONE_SHARE) * patch.zone,
    )
    base, _, across = context.scene.outline(faces.face)
    cuts = mi.Vector2u(dr.ceil(mi.Vector2f(base, across) / spacing))
    return dr.select(parallel, apex, dr.nan), cuts


def _bounce(
    context: SolverContext,
    caster: Caster,
    reflectors: Reflectors,
    pieces: Pieces,
    aim: mi.Vector3f | None,
) -> Iterator[tuple[_Tubes, _ReturnTest]]:
    """Trace tubes from `pieces`, and yield them at their second and each later face.

    They run parallel to the ray that goes to `aim`. Where it is None or NaN, they diverge.
    """
    out, active = cast_leg(context, caster, reflectors.route(pieces.pair).out, pieces.centre)
    if not len(lanes := where_on_host(active)):
        return
    tubes, segment = _start(context, pieces, out, aim, upload_indices(lanes))
    for _ in range(MAX_BOUNCES - 1):
        hit = caster.first_hit(segment)
        if not len(lanes := where_on_host(dr.isfinite(hit.distance))):
            return
        tubes, segment, outcome = _advance(context, reflectors, tubes, hit, upload_indices(lanes))
        yield tubes, outcome


def _patch_key(context: SolverContext, location: SurfacePoint) -> mi.UInt64:
    return hash_combine(
        0, location.slot, dr.gather(mi.UInt32, context.scene.faces.patch, location.face)
    )


@kernel
def _start(
    context: SolverContext,
    pieces: Pieces,
    out: SurfaceInteraction,
    aim: mi.Vector3f | None,
    lanes: mi.UInt32,
) -> tuple[_Tubes, Segment]:
    pieces, out = take((pieces, out), lanes)
    footprint = tuple(context.scene.facet(location).point for location in pieces.corner_points)
    keys = (_patch_key(context, pieces.centre),)
    source, parallel = images(context, (out,), mi.Vector3d(0))[-1], mi.Bool(False)
    if aim is not None:
        target = mi.Vector3d(take(aim, lanes))
        parallel = dr.isfinite(target.x)
        source += dr.select(parallel, PARALLEL_DISTANCE * (source - target), 0)
    tubes = _Tubes(pieces.pair, source, parallel, (out,), pieces.centre, footprint, keys)
    return tubes, _next_segment(context, tubes, mi.Bool(True))


def _reflected(context: SolverContext, tubes: _Tubes) -> tuple[Chain, mi.Vector3d, mi.Vector3f]:
    """Return the chain extended by this face, the source's image in it, and the next direction."""
    chain = (*tubes.chain, SurfaceInteraction(tubes.location, mi.UInt32(SPECULAR)))
    image = images(context, chain[1:], tubes.source)[-1]
    point = context.scene.facet(tubes.location).point
    return chain, image, dr.normalize(mi.Vector3f(point - image))


def _next_segment(context: SolverContext, tubes: _Tubes, active: mi.Bool) -> Segment:
    facet, direction = context.scene.facet(tubes.location), _reflected(context, tubes)[2]
    reach = dr.select(active, TUBE_REACH * context.scene.patch(tubes.location, facet).radius, 0)
    return Segment(
        offset_from_surface(context, facet, mi.Vector3f(facet.point), direction), direction, reach
    )


@kernel
def _advance(
    context: SolverContext, reflectors: Reflectors, tubes: _Tubes, hit: Hit, lanes: mi.UInt32
) -> tuple[_Tubes, Segment, _ReturnTest]:
    """Move the tubes to the faces that they hit, and test whether they return from there."""
    tubes, location = take((tubes, hit.location), lanes)
    chain, image, _ = _reflected(context, tubes)
    facet = context.scene.facet(location)
    above = facet.height(image)
    footprint = [dr.lerp(image, p, above / (above - facet.height(p))) for p in tubes.footprint]
    keys = (*tubes.patch_keys, _patch_key(context, location))
    tubes = _Tubes(
        tubes.pair, tubes.source, tubes.parallel, chain, location, tuple(footprint), keys
    )

    patch = context.scene.patch(location, facet)
    # Stop at a large reflector, which routes cover, and at a patch too small to mirror the tube.
    active = ~patch.reflector & (area_of(footprint) < patch.area)
    image = facet.image(images(context, chain, mi.Vector3d(0))[-1])
    receiver = reflectors.route(tubes.pair).sources(context)[1]
    # At short range, only rays near the crease of a corner return to the radar. Others pass it.
    axis = dr.normalize(receiver - image)
    best = patch.nearest(image + dr.dot(mi.Vector3d(patch.centre) - image, axis) * axis)
    facets = _facets(context, tubes)
    scattering = reduce(dr.maximum, (context.slabs.scattering(own.material) for own in facets))
    # A matt corner is faint, and counts only if the probe ray itself returns.
    matt = scattering > MATT_SCATTERING
    best = dr.select(matt, facet.point, mi.Vector3d(best))
    beam = dr.minimum(
        RETROREFLECTION_ANGLE + 2 * context.scene.wavelength / patch.radius, RETURN_ANGLE
    )
    outcome = _ReturnTest(
        returns=active & (_miss_angle(image, facet.point, receiver) < _return_angle(tubes)),
        retroreflects=active & (_miss_angle(image, best, receiver) < beam),
        apex=mi.Vector3f(_apex(facets, mi.Vector3d(0))),
    )
    outcome.retroreflects &= facet.height(image) * facet.height(receiver) < 0
    if len(chain) == 2:
        room_corner = is_room_corner(
            context, (*chain, SurfaceInteraction(location, mi.UInt32(SPECULAR)))
        )
        outcome.returns &= ~(room_corner & (tubes.pair & 1 == 1))
    return tubes, _next_segment(context, tubes, active), outcome


def _facets(context: SolverContext, tubes: _Tubes) -> list[Facet]:
    """Return the faces of the body that the tubes have hit, in order."""
    locations = [*(earlier.location for earlier in tubes.chain[1:]), tubes.location]
    return [context.scene.facet(location) for location in locations]


def _return_angle(tubes: _Tubes) -> mi.Float:
    return dr.select(tubes.parallel, mi.Float(PARALLEL_RETURN_ANGLE), mi.Float(RETURN_ANGLE))


def _miss_angle(image: mi.Vector3d, point: mi.Vector3d, receiver: mi.Vector3d) -> mi.Float:
    """Return the angle at `point` between the ray from `image` and the direction to `receiver`."""
    return dr.unit_angle(*(dr.normalize(mi.Vector3f(v)) for v in (point - image, receiver - point)))


def _aperture(context: SolverContext, tubes: _Tubes) -> list[mi.Vector3d]:
    """Return the footprint's corners. Those of parallel tubes move on to the plane of the apex."""
    facets, source = _facets(context, tubes), images(context, tubes.chain[1:], tubes.source)[-1]
    direction = dr.normalize(facets[-1].point - source)
    steps = [dr.dot(_apex(facets, point) - point, direction) for point in tubes.footprint]
    return [
        point + dr.select(tubes.parallel & dr.isfinite(step), step, 0) * direction
        for point, step in zip(tubes.footprint, steps, strict=True)
    ]


@kernel
def _radiate(
    context: SolverContext, tubes: _Tubes, via_back: SurfaceInteraction
) -> tuple[Echoes, mi.UInt64]:
    """Return the physical-optics echo of each tube's footprint, and a key for its patches."""
    facet = context.scene.facet(tubes.location)
    out, back = (trace_leg(context, chain, facet.point) for chain in (tubes.chain, (via_back,)))
    sources = [images(context, chain, mi.Vector3d(0))[-1] for chain in (tubes.chain, (via_back,))]
    wavenumber = dr.two_pi / context.exact_wavelength
    aperture = _aperture(context, tubes)
    # Unfold the last bounce as well, as the aperture lies off that face.
    ends = sources[0], facet.image(sources[1])
    lengths = [[dr.norm(point - end) for end in ends] for point in aperture]
    phases = [wavenumber * (out.length + back.length - sum(pair)) for pair in lengths]
    mean = sum(
        weight * dr.exp(mi.Complex2f(0, mi.Float(phase)))
        for weight, phase in zip(corner_weights(phases), phases, strict=True)
    )
    spread = area_of(list(tubes.footprint)) / mi.Float(sum(a * b for a, b in lengths) / 3)
    for earlier in out.vertices[1:]:
        earlier.kind = mi.UInt32(OPTICS)
    vertex = PathVertex(mi.UInt32(OPTICS), facet.owner, mi.Vector3f(facet.point))
    miss = _miss_angle(facet.image(sources[0]), facet.point, sources[1])
    coupling = radiation(context, facet, out, back) * mean * spread
    coupling *= taper(2 - 2 * miss / _return_angle(tubes))
    echoes = Echoes.at(context, out, vertex, facet.velocity_at(facet.point), back, coupling)
    return echoes, hash_combine(0, tubes.pair, tubes.chain[0].key, via_back.key, *tubes.patch_keys)


def _sum_tubes(
    context: SolverContext, echoes: Echoes, key: mi.UInt64, lanes: np.ndarray
) -> list[Echoes]:
    """Sum the tubes of each key coherently into the shortest one, where the phase is stationary."""
    order, starts = group(key.numpy(), lanes)
    if not len(order):
        return []
    length = echoes.length.numpy()[order]
    key_index = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(order)))
    shortest = np.lexsort((length, key_index))[starts]
    lag = (length - length[shortest][key_index]) / context.exact_wavelength.numpy()
    amplitude = np.zeros(len(key), np.complex64)
    shifted = on_host(echoes.amplitude)[order] * np.exp(-2j * np.pi * lag)
    amplitude[order[shortest]] = np.add.reduceat(shifted, starts)
    echoes.amplitude = mi.Complex2f(
        upload(amplitude.real, mi.Float), upload(amplitude.imag, mi.Float)
    )
    return split_by_route(echoes, order[shortest])
