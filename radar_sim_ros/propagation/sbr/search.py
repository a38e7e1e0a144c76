"""The echoes that rays find, one bounce after another."""

from dataclasses import replace

from radar_sim_ros.backend import dr, mi
from radar_sim_ros.propagation.device.grouping import sum_by_key
from radar_sim_ros.propagation.device.kernels import join, take_frozen, upload_indices, where
from radar_sim_ros.propagation.device_paths import Echoes
from radar_sim_ros.propagation.geometry.world import Snapshot
from radar_sim_ros.propagation.legs import SolverContext
from radar_sim_ros.propagation.sbr.bounce import RayHits, carry_on, first_landings, next_landings
from radar_sim_ros.propagation.sbr.diffuse import diffuse_echoes
from radar_sim_ros.propagation.sbr.image_method import distinct_chains, mirror_echoes
from radar_sim_ros.propagation.sbr.launch import Lattice, with_aimed_rays
from radar_sim_ros.propagation.settings import SolverSettings


def ray_echoes(
    context: SolverContext,
    snapshot: Snapshot,
    lattice: Lattice,
    wishes: SolverSettings,
    seed: mi.UInt64,
) -> list[Echoes]:
    """Rays of several batches may find the same echo, so all echoes wait for the last batch."""
    caster, depth = snapshot.caster, wishes.max_depth
    coherent = wishes.specular, wishes.transmission

    waiting: list[list[RayHits]] = [[] for _ in range(depth)]
    for launch in lattice.early():
        hits = first_landings(context, snapshot, launch)
        for bounce, kept in enumerate(waiting, start=1):
            if not hits:
                break
            kept += _thinned(hits, *coherent)
            rays = carry_on(context, caster, hits, *coherent) if bounce < depth else None
            hits = next_landings(context, caster, rays) if rays else None

    found: list[Echoes] = []
    hits = first_landings(context, snapshot, with_aimed_rays(lattice.last, context, snapshot))
    for bounce in range(1, depth + 1):
        parts, rays, scattered = waiting.pop(0), None, None
        if hits:
            parts.append(hits)
            rays = carry_on(context, caster, hits, *coherent) if bounce < depth else None
        if parts:
            hits, parts = join(*parts), []
            found += mirror_echoes(context, caster, hits, *coherent)
            if wishes.diffuse:
                echoes, scattered = diffuse_echoes(context, caster, hits, seed, depth)
                found += echoes
        onward = [own for own in (scattered, rays) if own]
        hits = next_landings(context, caster, join(*onward)) if onward else None
    return found


def _thinned(hits: RayHits, specular: bool, transmission: bool) -> list[RayHits]:
    """One landing for each cell, with the weight of all, and one for each chain of mirrors."""
    lights = sum_by_key(hits.cell_key, hits.lights)
    needed = lights > 0
    for lanes in distinct_chains(hits, specular, transmission).values():
        dr.scatter(needed, True, upload_indices(lanes))
    lanes = where(needed)
    return [take_frozen(replace(hits, lights=lights), lanes)] if len(lanes) else []
