"""Decide what becomes of each hit: an echo, a chain of mirrors to test, or rays that go on."""

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.branches import otherwise, when
from radar_sim_ros.propagation.device.grouping import KeyTable
from radar_sim_ros.propagation.device.kernels import Unchanging, struct, take
from radar_sim_ros.propagation.device.lanes import Counts, Sources
from radar_sim_ros.propagation.geometry.caster import Caster
from radar_sim_ros.propagation.legs import SolverContext, offset_from_surface, segment_between
from radar_sim_ros.propagation.sbr.bounce import BLOCKED, UNKNOWN, RayHits, scattering_roulette
from radar_sim_ros.propagation.sbr.image_method import casts_for, chain_key
from radar_sim_ros.propagation.sbr.scatterers import QUARTERS
from radar_sim_ros.propagation.transmission import walk


@struct
class Rules(Unchanging):
    """The solver's settings for its rays."""

    seed: mi.UInt64
    specular: bool
    diffuse: bool
    max_depth: int

    def retraces(self, hits: RayHits) -> bool:
        """Return whether an echo may come back through the chain by which its ray went."""
        return 0 < 2 * len(hits.rays.chain) < self.max_depth


@struct
class Outcomes:
    """Of the hits that share a cell or a chain of mirrors, the last stands for them all."""

    weight: mi.Float
    """The summed weight of the cell, or zero."""
    visible: mi.Bool
    passage: mi.UInt32 | None
    """Whether the radar sees the hit directly, and through which slabs."""


Tables = tuple[KeyTable, KeyTable]


def tables_for(hits: int) -> Tables:
    """Return those in which the cells and the chains of mirrors are grouped."""
    return KeyTable.blank(hits, summed=True), KeyTable.blank(hits)


def outcomes_of(
    context: SolverContext,
    caster: Caster,
    hits: RayHits,
    size: mi.UInt32,
    tables: Tables,
    rules: Rules,
    deferred: bool,
) -> tuple[Outcomes, tuple[Sources, Sources, Sources]]:
    """Judge the first `size` hits.

    Also count the scatterers that echo, the casts for chains of mirrors that would give one with
    nothing in its way, and the reflected and scattered rays that go on. For `deferred` hits, the
    first count is of all that stand for others, and none is scattered yet.
    """
    cells, chains = tables
    if rules.diffuse:
        cells.claim(hits.cell_key, size, hits.diffuse_weight > 0)
    dr.schedule(hits, key := chain_key(context, hits))
    dr.eval()  # Given arrays that are all evaluated, it would not launch the claims.
    mirrored, cell, chain = _is_new_chain(hits, size), None, None
    if rules.diffuse:
        cell = cells.add(hits.cell_key, size, hits.diffuse_weight > 0, hits.diffuse_weight)
    if rules.specular:
        chain = when(mirrored, lambda: chains.add(key, size, mirrored))
    dr.eval(mirrored, cell, chain)

    is_cell, casts, weight = mi.Bool(False), mi.UInt32(0), mi.Float(0)
    if rules.diffuse:
        is_cell = cells.is_last(cell, hits.diffuse_weight > 0)
        weight = cells.total(cell, hits.diffuse_weight, is_cell)
    if rules.specular:
        is_chain = when(mirrored, lambda: chains.is_last(chain, mirrored))
        casts = when(is_chain, lambda: casts_for(context, hits))
    visible, passage, echoes, scatters = mi.Bool(True), None, is_cell, is_cell & (not deferred)
    if deferred:
        echoes, casts = is_cell | (casts > 0), mi.UInt32(0)
    elif hits.rays.chain and rules.diffuse:
        visible, passage = _sight(context, caster, hits, is_cell)
        echoes = visible | is_cell & hits.rays.coherent & rules.retraces(hits)
    onward: tuple[mi.Bool, ...] = ()
    if len(hits.rays.chain) + 1 < rules.max_depth:
        sample, probability = scattering_roulette(hits, rules.seed)
        onward = hits.reflects & rules.specular, scatters & (sample < probability)
    scatterers = dr.select(hits.quartered & (not deferred), QUARTERS, mi.UInt32(1)) & echoes
    counts = [scatterers, casts, *map(mi.UInt32, onward)]
    dr.eval(outcomes := Outcomes(weight, visible, passage), counts)
    of_cells, of_chains, *of_rays = map(Counts.of, counts)
    return outcomes, ((of_cells,), (of_chains,), tuple(of_rays))


def _is_new_chain(hits: RayHits, size: mi.UInt32) -> mi.Bool:
    """Return the hits at the end of a chain of mirrors, except those that the next lane repeats.

    That leaves few to be grouped, though most rays may hit the one road.
    """
    following = dr.arange(mi.UInt32, len(hits.patch_key)) + 1
    own = hits.patch_key, hits.mirrors_only, hits.reflected
    key, mirrors_only, share = take(own, dr.minimum(following, size - 1))
    repeated = (following < size) & mirrors_only & (share > 0) & (key == hits.patch_key)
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
