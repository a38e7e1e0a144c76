"""Decide what becomes of each hit: an echo, a chain of mirrors to test, or rays that go on."""

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.branches import otherwise, when
from radar_sim_ros.propagation.device.grouping import KeyTable
from radar_sim_ros.propagation.device.kernels import kernel, struct, take, width
from radar_sim_ros.propagation.geometry.caster import Caster
from radar_sim_ros.propagation.legs import SolverContext, offset_from_surface, segment_between
from radar_sim_ros.propagation.sbr.bounce import BLOCKED, UNKNOWN, RayHits, scattering_roulette
from radar_sim_ros.propagation.sbr.image_method import CASTS_PER_CHAIN, may_return
from radar_sim_ros.propagation.settings import SolverSettings
from radar_sim_ros.propagation.transmission import walk


@struct
class Outcomes:
    """Of the hits that share a cell or a chain of mirrors, the first stands for them all."""

    weight: mi.Float
    """The summed weight of the cell, or zero."""
    echoes: mi.UInt32
    """1 if the cell gives an echo."""
    visible: mi.Bool
    passage: mi.UInt32 | None
    """Whether the radar sees the hit directly, and through which slabs."""
    mirror_casts: mi.UInt32
    """`CASTS_PER_CHAIN` if the mirrors would return an echo with nothing in its way, or zero."""
    onward: tuple[mi.UInt32, ...]
    """1 if a reflected ray goes on, and 1 if a scattered one does. Empty at the last bounce."""


def retraces(chain_length: int, max_depth: int) -> bool:
    """Return whether an echo may come back through the chain by which its ray went."""
    return 0 < 2 * chain_length < max_depth


def outcomes_of(
    context: SolverContext,
    caster: Caster,
    hits: RayHits,
    settings: SolverSettings,
    seed: mi.UInt64,
    deferred: bool = False,
) -> Outcomes:
    """For `deferred` hits, `echoes` marks all that stand for others, and none is scattered yet."""
    count, length = width(hits), len(hits.rays.chain)
    groups = KeyTable.blank(count, summed=True), KeyTable.blank(count)
    steps = retraces(length, settings.max_depth), length + 1 < settings.max_depth
    switches = settings.specular, settings.diffuse
    return _outcomes(context, caster, hits, *groups, seed, *steps, *switches, deferred)


@kernel
def _outcomes(
    context: SolverContext,
    caster: Caster,
    hits: RayHits,
    cells: KeyTable,
    chains: KeyTable,
    seed: mi.UInt64,
    retrace: bool,
    goes_on: bool,
    specular: bool,
    diffuse: bool,
    deferred: bool,
) -> Outcomes:
    rough, mirrored = hits.diffuse_weight > 0, _is_new_chain(hits)
    if diffuse:
        cells.claim(hits.cell_key, rough)
    if specular:
        when(mirrored, lambda: chains.claim(hits.patch_key, mirrored))
    dr.eval(mirrored)
    cell = cells.add(hits.cell_key, rough, hits.diffuse_weight) if diffuse else None
    chain = when(mirrored, lambda: chains.add(hits.patch_key, mirrored)) if specular else None
    dr.eval(cell, chain)

    is_cell, is_chain, weight = mi.Bool(False), mi.Bool(False), mi.Float(0)
    if diffuse:
        is_cell = cells.is_first(cell)
        weight = cells.total(cell, hits.diffuse_weight, is_cell)
    if specular:
        is_chain = when(mirrored, lambda: chains.is_first(chain))
        is_chain = when(is_chain, lambda: may_return(context, hits))
    visible, passage, echoes, scatters = mi.Bool(True), None, is_cell, is_cell & (not deferred)
    if deferred:
        echoes = is_cell | is_chain
    elif hits.rays.chain and diffuse:
        visible, passage = _sight(context, caster, hits, is_cell)
        echoes = visible | is_cell & hits.rays.coherent & retrace
    onward: tuple[mi.UInt32, ...] = ()
    if goes_on:
        sample, probability = scattering_roulette(hits, seed)
        onward = mi.UInt32(hits.reflects & specular), mi.UInt32(scatters & (sample < probability))
    casts = dr.select(is_chain, mi.UInt32(CASTS_PER_CHAIN), 0)
    return Outcomes(weight, mi.UInt32(echoes), visible, passage, casts, onward)


def _is_new_chain(hits: RayHits) -> mi.Bool:
    """Return the hits at the end of a chain of mirrors, except those that repeat the lane before.

    That leaves few to be grouped, though most rays may hit the one road.
    """
    lane = dr.arange(mi.UInt32, len(hits.patch_key))
    own = hits.patch_key, hits.mirrors_only, hits.reflected
    key, mirrors_only, share = take(own, dr.maximum(lane, 1) - 1)
    repeated = (lane > 0) & mirrors_only & (share > 0) & (key == hits.patch_key)
    return hits.mirrors_only & (hits.reflected > 0) & ~repeated


def _sight(
    context: SolverContext, caster: Caster, hits: RayHits, active: mi.Bool
) -> tuple[mi.Bool, mi.UInt32 | None]:
    """Cast from the radar to the hit point, since the cell's scatterer may be on an edge."""
    facet, direction = context.scene.facet(hits.location), hits.rays.direction
    end = offset_from_surface(context, facet, mi.Vector3f(facet.point), -direction)
    same_side = dr.dot(facet.facing(direction), end) < 0
    active = active & same_side & context.antenna.sees(dr.normalize(end))
    unknown = hits.sight == UNKNOWN
    passage = hits.sight if context.crossings else None

    def cast() -> tuple[mi.Bool, mi.UInt32 | None]:
        seen = walk(context, caster, segment_between(mi.Vector3f(0), end, active & unknown))
        return seen.clear, seen.passage

    clear, passage = otherwise(active & unknown, cast, (hits.sight != BLOCKED, passage))
    visible = active & clear
    return visible, None if passage is None else dr.select(visible, passage, 0)
