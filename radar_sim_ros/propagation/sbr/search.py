"""The main loop of shooting and bouncing rays."""

from collections.abc import Callable
from dataclasses import replace

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.grouping import sum_by_key
from radar_sim_ros.propagation.device.kernels import join, take_frozen, upload_indices, where
from radar_sim_ros.propagation.device_paths import Echoes
from radar_sim_ros.propagation.geometry.world import Snapshot
from radar_sim_ros.propagation.legs import SolverContext
from radar_sim_ros.propagation.optics.routes import Reflectors
from radar_sim_ros.propagation.sbr.bounce import RayHits, first_hits, next_hits, reflected_rays
from radar_sim_ros.propagation.sbr.diffuse import diffuse_echoes
from radar_sim_ros.propagation.sbr.image_method import distinct_chains, mirror_echoes
from radar_sim_ros.propagation.sbr.launch import Lattice, body_samples, with_aimed_rays
from radar_sim_ros.propagation.sbr.via_reflectors import ROUTES, hits_via_reflectors
from radar_sim_ros.propagation.settings import SolverSettings


def ray_echoes(
    context: SolverContext,
    snapshot: Snapshot,
    lattice: Lattice,
    get_reflectors: Callable[[], Reflectors],
    settings: SolverSettings,
    seed: mi.UInt64,
) -> list[Echoes]:
    """Bounce rays up to `max_depth` times, and return the specular and diffuse echoes found.

    Rays of different batches may find the same echo. The hits of the earlier batches are therefore
    kept, and the echoes are computed once, with the last batch.
    """
    caster, depth, specular = snapshot.caster, settings.max_depth, settings.specular
    samples = body_samples(context, snapshot)
    reflectors = get_reflectors() if samples and specular and settings.diffuse else None

    deferred: list[list[RayHits]] = [[] for _ in range(depth)]
    for launch in lattice.earlier_batches():
        hits = first_hits(context, snapshot, launch)
        for bounce, kept in enumerate(deferred, start=1):
            if not hits:
                break
            kept += _merge_duplicates(hits, specular)
            rays = reflected_rays(context, hits) if specular and bounce < depth else None
            hits = next_hits(context, caster, rays, reflectors) if rays else None

    # The last batch, which at each bounce is joined by the deferred hits.
    found: list[Echoes] = []
    launch = (
        with_aimed_rays(lattice.last_batch, context, samples) if samples else lattice.last_batch
    )
    hits = first_hits(context, snapshot, launch)
    for bounce in range(1, depth + 1):
        if bounce - 1 in ROUTES and reflectors and samples:
            aimed = hits_via_reflectors(context, caster, reflectors, samples, bounce - 1)
            hits = join(aimed, hits) if aimed and hits else aimed or hits
        parts, rays, scattered = deferred.pop(0), None, None
        if hits:
            parts.append(hits)
            rays = reflected_rays(context, hits) if specular and bounce < depth else None
        if parts:
            hits, parts = join(*parts), []
            if specular:
                found += mirror_echoes(context, caster, hits)
            if settings.diffuse:
                echoes, scattered = diffuse_echoes(context, caster, hits, seed, depth)
                found += echoes
        outgoing = [part for part in (scattered, rays) if part]
        hits = next_hits(context, caster, join(*outgoing), reflectors) if outgoing else None
    return found


def _merge_duplicates(hits: RayHits, specular: bool) -> list[RayHits]:
    """Keep one hit per scatterer cell, with the summed weight, and one per chain of mirrors."""
    diffuse_weight = sum_by_key(hits.cell_key, hits.diffuse_weight)
    needed = diffuse_weight > 0
    if specular and len(lanes := distinct_chains(hits)):
        dr.scatter(needed, True, upload_indices(lanes))
    lanes = where(needed)
    return [take_frozen(replace(hits, diffuse_weight=diffuse_weight), lanes)] if len(lanes) else []
