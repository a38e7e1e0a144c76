"""Corner reflectors: find them, cover them with ray tubes, and sum the tubes into paths.

Ray tubes do not converge on a whole car, so they are used only for corners. A few probe rays from
each face find the patches that reflect a ray back the way it came. Only those patches are covered
with tubes. All tubes that hit the same patches in the same order are summed into one path.

Most probes and tubes hit no second face, and that cast is short. So the long legs to the radar are
cast last, and only for those that return. The two routes that come by one reflector share their
tubes.
"""

from dataclasses import replace
from functools import reduce

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.branches import when
from radar_sim_ros.propagation.device.kernels import choose, hash_combine, kernel, struct, take
from radar_sim_ros.propagation.device.lockstep import Steps
from radar_sim_ros.propagation.device_paths import Echoes
from radar_sim_ros.propagation.geometry.caster import Caster
from radar_sim_ros.propagation.geometry.device_scene import SurfacePoint
from radar_sim_ros.propagation.legs import SolverContext, SurfaceInteraction
from radar_sim_ros.propagation.optics.candidates import ROUGH_SCATTERING, CandidateFaces, Candidates
from radar_sim_ros.propagation.optics.hash_table import HashTable
from radar_sim_ros.propagation.optics.pieces import Cuts, Pieces
from radar_sim_ros.propagation.optics.repeats import Repeats, Width, nth_bit, summed
from radar_sim_ros.propagation.optics.routes import (
    PAIRS,
    Reflectors,
    RoundTripRoute,
    cast_direct,
    cast_leg,
    direct_interaction,
    none_lit,
)
from radar_sim_ros.propagation.optics.tubes import (
    DIRECTLY,
    SAME_WAY,
    Bounces,
    Tubes,
    bounce,
    patch_key,
    radiate,
    roughest,
)

PARALLEL_LIMIT = 0.35
"""Tubes run parallel if the patch's radius is under this share of its distance."""
TUBES_ACROSS = 20, 8
"""The least number of tubes across a smooth and a rough patch."""
RIM_TUBES, MAX_RIM_TUBES = 12.0, 100.0
"""Across a smooth patch with parallel tubes: this many times the square of its radius in Fresnel
zones, up to the limit. They resolve the phase at the rim."""
ZONE_SHARE = 0.3, 0.6
"""The greatest width of a tube, in Fresnel zones, on a smooth and a rough patch."""
TUBES_ACROSS_NARROWEST = 4.0
"""A smooth patch whose corner has a rough one, as a pane in a brick wall, is covered as if it were
rough, but finely enough for this many tubes across the corner's narrowest patch."""
BLOCK = 4
"""Tubes are planned in blocks of this many columns and rows. A smooth patch has many. One that is
within a Fresnel zone is dropped there if the tubes at its corners are all in shadow."""
APEX_TOLERANCE = 0.01
"""Metres within which two apexes are the same."""
APEX_STEP, APEX_BITS = 2.0**-20, 40
"""The table of corner patches holds a coordinate of an apex in these many steps of a metre."""
FINENESS, PATCH_WORDS = 6, 7
"""A corner patch's first words are the greatest x, -x, y, -y, z and -z of its apexes. The last is
the greatest inverse width of a narrowest patch, which is infinite if all patches are smooth."""


@struct
class _Cover:
    """How each candidate face is covered with tubes, on each of its `_ways_in`."""

    aim: mi.Vector3f
    """As in `Tubes.on`."""
    cuts: Cuts
    tested: mi.Bool
    """Whether its blocks are tested for shadow before their tubes are traced."""

    @property
    def blocks(self) -> mi.Vector2u:
        """The columns and rows of blocks."""
        return (mi.Vector2u(self.cuts.columns, self.cuts.rows) + (BLOCK - 1)) // BLOCK


@struct
class _Blocks:
    parent: mi.UInt32
    """The face's lane in `CandidateFaces`."""
    first: mi.UInt32
    """The number of the block's first tube among the face's."""
    width: mi.UInt32


@struct
class _Traced:
    """Probes or tubes that have bounced."""

    parent: mi.UInt32
    number: mi.UInt32
    """Each is this one of its `parent` in `CandidateFaces`."""
    bounces: Bounces


@struct
class _Returning:
    """Tubes that return from one of their faces, with their actual legs."""

    tube: mi.UInt32
    """The lane in `_Traced`."""
    three: mi.Bool
    """Whether that face is the third."""
    route: RoundTripRoute
    """For the way back by which it came."""
    passage: mi.UInt32 | None
    """The slabs on the direct way back."""
    ways: mi.UInt32
    """Those that are open."""


def corner_echoes(
    context: SolverContext, caster: Caster, candidates: Candidates, reflectors: Reflectors
) -> Steps[list[Echoes]]:
    """Return the echoes of two and three bounces within corner reflectors."""
    shared = context, caster, candidates.faces, reflectors
    if not (lanes := (yield from Repeats.after(candidates.lanes, candidates.probes, Width.PROBES))):
        return []
    probes, tails = _bounce_probes(*shared, lanes)
    if not (lanes := (yield from Repeats.after(lanes.totals, tails, Width.CORNERS))):
        return []
    cover, tails = _cover(*shared, probes, lanes, HashTable.blank(3 * len(lanes), PATCH_WORDS))
    if not (lanes := (yield from Repeats.after(candidates.lanes, tails, Width.BLOCKS))):
        return []
    blocks, tails = _lit_blocks(*shared, cover, lanes)
    if not (lanes := (yield from Repeats.after(lanes.totals, tails, Width.TUBES))):
        return []
    traced, tails = _bounce_tubes(*shared, cover, blocks, lanes)
    if not (lanes := (yield from Repeats.after(lanes.totals, tails, Width.RETURNING))):
        return []
    returning, tails = _cast(*shared, cover, traced, lanes)
    if not (lanes := (yield from Repeats.after(lanes.totals, tails, Width.SEEN))):
        return []
    sums = HashTable.blank(len(lanes), 4)
    return [_radiate(context, candidates.faces, reflectors, cover, traced, returning, lanes, sums)]


def _ways_in(routes: mi.UInt32) -> mi.UInt32:
    """Return a bit for the symmetric route of each outbound leg that these routes have."""
    return (routes | routes << 1) & sum(1 << pair for pair in range(0, len(PAIRS), 2))


def _probe(
    context: SolverContext,
    faces: CandidateFaces,
    route: RoundTripRoute,
    parent: mi.UInt32,
    number: mi.UInt32,
) -> Tubes:
    """Return a probe ray, as a tube of zero width."""
    whole = Pieces.whole(*take((faces.slot, faces.face), parent), route.pair)
    location = whole.probe(number)
    point = replace(whole, corners=(mi.Vector2f(location.u, location.v),) * 3)
    return Tubes.on(context, point, route.out, mi.Vector3f(dr.nan))


@kernel
def _bounce_probes(
    context: SolverContext,
    caster: Caster,
    faces: CandidateFaces,
    reflectors: Reflectors,
    lanes: Repeats,
) -> tuple[_Traced, mi.UInt32]:
    """Return the probes, and the number of corners that each has found."""
    (parent, number, used), route = lanes.find(), reflectors.route(mi.UInt32(0))
    probes = _probe(context, faces, route, parent, number)
    bounces = bounce(context, caster, probes, SAME_WAY * mi.UInt32(used), probing=True)
    return summed(_Traced(parent, number, bounces), bounces.count)


@kernel
def _cover(
    context: SolverContext,
    caster: Caster,
    faces: CandidateFaces,
    reflectors: Reflectors,
    probes: _Traced,
    lanes: Repeats,
    patches: HashTable,
) -> tuple[_Cover, mi.UInt32]:
    _enter_patches(context, caster, faces, reflectors, probes, lanes, patches)
    dr.eval()
    return summed(*_plan_tubes(context, faces, patches))


def _enter_patches(
    context: SolverContext,
    caster: Caster,
    faces: CandidateFaces,
    reflectors: Reflectors,
    probes: _Traced,
    lanes: Repeats,
    patches: HashTable,
) -> None:
    """Enter the patches of each corner whose probe the radar sees.

    A corner of three faces counts before one of two, and one with no apex before one that has it.
    """
    parent, number, used = lanes.find()
    probes = take(probes, parent)
    three, _ = probes.bounces.face(number)
    start = _probe(context, faces, reflectors.route(mi.UInt32(0)), probes.parent, probes.number)
    used &= cast_direct(context, caster, start.location)[0]
    tubes = start.after(context, probes.bounces, three)
    apex = tubes.apex(context, mi.Vector3d(0))
    steps = [
        sign * value / APEX_STEP + 2.0 ** (APEX_BITS - 1) for value in apex for sign in (1, -1)
    ]
    top = 2.0**APEX_BITS - 1
    words = [
        mi.UInt64(three) << APEX_BITS
        | mi.UInt64(dr.select(dr.isfinite(own), dr.clip(own, 0, top), top))
        for own in steps
    ]
    widths = (context.scene.patch(at, context.scene.facet(at)).width for at in tubes.locations)
    rough = roughest(context, tubes) >= ROUGH_SCATTERING
    fineness = dr.select(rough, dr.rcp(reduce(dr.minimum, widths)), dr.inf)
    # Positive floats are in the same order as their bits.
    words.append(mi.UInt64(dr.reinterpret_array(mi.UInt32, fineness)))
    for location in tubes.locations:
        row, _ = patches.enter(patch_key(context, location), used)
        for word, value in enumerate(words):
            patches.raise_to(row, word, value, used)


def _apex_of(patches: HashTable, row: mi.UInt32) -> mi.Vector3f:
    """Return a corner patch's apex, or NaN if it has none or several."""
    steps = (patches.greatest(row, word) & (2**APEX_BITS - 1) for word in range(FINENESS))
    ends = [(mi.Float64(own) - 2.0 ** (APEX_BITS - 1)) * APEX_STEP for own in steps]
    high, low = mi.Vector3d(*ends[::2]), -mi.Vector3d(*ends[1::2])
    return dr.select(dr.norm(high - low) > APEX_TOLERANCE, dr.nan, mi.Vector3f((high + low) / 2))


def _plan_tubes(
    context: SolverContext, faces: CandidateFaces, patches: HashTable
) -> tuple[_Cover, mi.UInt32]:
    """Return each face's cover, and its number of blocks on all routes."""
    location = SurfacePoint(faces.slot, faces.face, mi.Float(1 / 3), mi.Float(1 / 3))
    row, found = patches.find(patch_key(context, location), faces.in_corner)

    def plan() -> tuple[_Cover, mi.UInt32]:
        facet, apex = context.scene.facet(location), _apex_of(patches, row)
        patch, distance = context.scene.patch(location, facet), dr.norm(apex)
        parallel = patch.radius < PARALLEL_LIMIT * distance
        zones = dr.square(patch.radius) / (context.scene.wavelength * distance)
        for_rim = dr.select(parallel, dr.minimum(RIM_TUBES * zones, MAX_RIM_TUBES), 0)
        across = dr.maximum(TUBES_ACROSS[0], for_rim), TUBES_ACROSS[1]
        fine, coarse = (
            dr.minimum(2 * patch.radius / count, share * patch.zone)
            for count, share in zip(across, ZONE_SHARE, strict=True)
        )
        fineness = dr.reinterpret_array(mi.Float, mi.UInt32(patches.greatest(row, FINENESS)))
        spacing = dr.clip(1 / (TUBES_ACROSS_NARROWEST * fineness), fine, coarse)
        smooth = context.slabs.scattering(facet.material) < ROUGH_SCATTERING
        cuts = Cuts.of_face(context.scene, faces.face, dr.select(smooth, spacing, coarse))
        tested = smooth & ((BLOCK - 1) * spacing < patch.zone)
        cover = _Cover(dr.select(parallel, apex, dr.nan), cuts, tested)
        return cover, dr.popcnt(_ways_in(faces.routes)) * dr.prod(cover.blocks)

    return when(found, plan)


@kernel
def _lit_blocks(
    context: SolverContext,
    caster: Caster,
    faces: CandidateFaces,
    reflectors: Reflectors,
    cover: _Cover,
    lanes: Repeats,
) -> tuple[_Blocks, mi.UInt32]:
    """Return the blocks, and the number of tubes in each: none if it is in shadow."""
    parent, number, used = lanes.find()
    faces, cover = take((faces, cover), parent)
    cuts, (across, up) = cover.cuts, dr.maximum(cover.blocks, 1)
    route, row = number // across // up, number // across % up
    # A row of cuts has two rows of tubes: its lower and its upper triangles.
    start = BLOCK * mi.Vector2u(number % across, 2 * row)
    size = dr.minimum(mi.Vector2u(cuts.columns, 2 * cuts.rows - 1) - start, (BLOCK, 2 * BLOCK))
    whole = Pieces.whole(faces.slot, faces.face, nth_bit(_ways_in(faces.routes), route, len(PAIRS)))

    def tube(offset: mi.Vector2u) -> mi.UInt32:
        return (start.y + offset.y) * cuts.columns + start.x + offset.x

    def corner(which: mi.UInt32) -> SurfacePoint:
        return cuts.piece(whole, tube((size - 1) * mi.Vector2u(which & 1, which >> 1))).centre

    used &= ~none_lit(
        context, caster, reflectors.route(whole.pair).out, corner, used & cover.tested
    )
    blocks = _Blocks(parent, route * cuts.count + tube(mi.Vector2u(0)), size.x)
    return summed(blocks, dr.prod(size) & used)


def _tubes(
    context: SolverContext,
    faces: CandidateFaces,
    reflectors: Reflectors,
    cover: _Cover,
    parent: mi.UInt32,
    number: mi.UInt32,
) -> tuple[Tubes, RoundTripRoute]:
    """Return tube `number` of each `parent` face, and its symmetric route."""
    faces, cover = take((faces, cover), parent)
    pieces = cover.cuts.of_each_route(faces.slot, faces.face, _ways_in(faces.routes), number)
    route = reflectors.route(pieces.pair)
    return Tubes.on(context, pieces, route.out, cover.aim), route


@kernel
def _bounce_tubes(
    context: SolverContext,
    caster: Caster,
    faces: CandidateFaces,
    reflectors: Reflectors,
    cover: _Cover,
    blocks: _Blocks,
    lanes: Repeats,
) -> tuple[_Traced, mi.UInt32]:
    """Return the tubes, and the number of faces from which each returns."""
    parent, number, used = lanes.find()
    block = take(blocks, parent)
    parent, width = block.parent, dr.maximum(block.width, 1)
    number = block.first + number // width * take(cover.cuts.columns, parent) + number % width
    tubes, route = _tubes(context, faces, reflectors, cover, parent, number)
    # A reflector's asymmetric route comes just before its symmetric one.
    allowed = take(faces.routes, parent) << 1 >> route.pair
    ways = SAME_WAY * (allowed >> 1 & 1) | DIRECTLY * (allowed & 1)
    bounces = bounce(context, caster, tubes, ways & used, probing=False)
    return summed(_Traced(parent, number, bounces), bounces.count)


@kernel
def _cast(
    context: SolverContext,
    caster: Caster,
    faces: CandidateFaces,
    reflectors: Reflectors,
    cover: _Cover,
    traced: _Traced,
    lanes: Repeats,
) -> tuple[_Returning, mi.UInt32]:
    """Cast the legs to each tube's first and last face. Count the ways back that are open."""
    parent, number, used = lanes.find()
    traced = take(traced, parent)
    tubes, route = _tubes(context, faces, reflectors, cover, traced.parent, traced.number)
    three, ways = traced.bounces.face(number)
    last = choose(three, traced.bounces.third, traced.bounces.second)

    def cast(
        step: mi.UInt32, _: mi.UInt32, legs: tuple[SurfaceInteraction, ...]
    ) -> tuple[mi.UInt32, mi.UInt32, tuple[SurfaceInteraction, ...]]:
        """Cast to the first face, and then to the last. One loop takes half as long to compile."""
        met, is_open = cast_leg(context, caster, route.out, choose(step == 0, tubes.location, last))
        following = dr.select(is_open & (ways & SAME_WAY > 0), step + 1, 2)
        return following, step + mi.UInt32(is_open), (choose(step == 0, met, legs[0]), met)

    unknown = direct_interaction(mi.UInt32(0) if context.crossings else None)
    start = dr.select(used, mi.UInt32(0), 2), mi.UInt32(0), (dr.copy(unknown), dr.copy(unknown))
    with dr.scoped_set_flag(dr.JitFlag.OptimizeLoops, False):  # That would trace the casts twice.
        _, open_legs, legs = dr.while_loop(start, lambda step, *_: step < 2, cast)
    seen, passage = when(
        (open_legs > 0) & (ways & DIRECTLY > 0), lambda: cast_direct(context, caster, last)
    )
    ways = SAME_WAY * mi.UInt32(open_legs == 2) | DIRECTLY * mi.UInt32(seen)
    returning = _Returning(parent, three, RoundTripRoute(route.pair, *legs), passage, ways)
    return summed(returning, dr.popcnt(ways))


@kernel
def _radiate(
    context: SolverContext,
    faces: CandidateFaces,
    reflectors: Reflectors,
    cover: _Cover,
    traced: _Traced,
    returning: _Returning,
    lanes: Repeats,
    sums: HashTable,
) -> Echoes:
    """Sum the tubes' echoes by route and patches.

    Each sum goes to its shortest tube, where the phase is stationary, and the others are dropped.
    """
    parent, number, used = lanes.find()
    returning = take(returning, parent)
    traced, route = take(traced, returning.tube), returning.route
    directly = (number > 0) | (returning.ways == DIRECTLY)
    back = choose(directly, direct_interaction(returning.passage), route.back)
    route = RoundTripRoute(route.pair - mi.UInt32(directly), route.out, back)
    tubes, _ = _tubes(context, faces, reflectors, cover, traced.parent, traced.number)
    tubes = replace(tubes, chain=(route.out,)).after(context, traced.bounces, returning.three)
    echoes = radiate(context, tubes, route.back).kept(used, route.asymmetric)

    patches = (patch_key(context, location) for location in tubes.locations)
    key = hash_combine(0, route.pair, route.out.key, route.back.key, returning.three, *patches)
    row, _ = sums.enter(key, echoes.valid)
    wave = echoes.amplitude * _phase_of(context, echoes.length)
    sums.add_finely(row, 0, wave.real, echoes.valid)
    sums.add_finely(row, 2, wave.imag, echoes.valid)
    sums.compete(row, lanes.lane, echoes.valid, echoes.length)
    dr.eval(echoes, row)

    total = mi.Complex2f(sums.fine_total(row, 0), sums.fine_total(row, 2))
    copies = dr.select(sums.leader(row) == lanes.lane, echoes.copies, 0)
    amplitude = total * _phase_of(context, -echoes.length)
    return replace(echoes, amplitude=amplitude, copies=copies).summed()


def _phase_of(context: SolverContext, length: mi.Float64) -> mi.Complex2f:
    turns = length / context.exact_wavelength
    return dr.exp(mi.Complex2f(0, -dr.two_pi * mi.Float(turns - dr.round(turns))))
