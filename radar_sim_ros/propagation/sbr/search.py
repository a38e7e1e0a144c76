"""The echoes that rays find, one bounce after another."""

from dataclasses import replace

from radar_sim_ros.backend import dr, mi
from radar_sim_ros.propagation.device.grouping import summed
from radar_sim_ros.propagation.device.kernels import join, pick, taken, where
from radar_sim_ros.propagation.device_paths import Echoes
from radar_sim_ros.propagation.geometry.world import Snapshot
from radar_sim_ros.propagation.legs import Setting
from radar_sim_ros.propagation.sbr.bounce import Landings, carry_on, first_landings, next_landings
from radar_sim_ros.propagation.sbr.diffuse import diffuse_echoes
from radar_sim_ros.propagation.sbr.image_method import distinct_chains, mirror_echoes
from radar_sim_ros.propagation.sbr.launch import Lattice, with_aimed_rays
from radar_sim_ros.propagation.settings import SolverSettings


def ray_echoes(
    setting: Setting, snapshot: Snapshot, lattice: Lattice, wishes: SolverSettings, seed: mi.UInt64
) -> list[Echoes]:
    """Rays of several batches may find the same echo, so all echoes wait for the last batch."""
    caster, depth = snapshot.caster, wishes.max_depth
    coherent = wishes.specular, wishes.transmission

    waiting: list[list[Landings]] = [[] for _ in range(depth)]
    for launch in lattice.early():
        landings = first_landings(setting, snapshot, launch)
        for bounce, kept in enumerate(waiting, start=1):
            if not landings:
                break
            kept += _thinned(landings, *coherent)
            rays = carry_on(setting, caster, landings, *coherent) if bounce < depth else None
            landings = next_landings(setting, caster, rays) if rays else None

    found: list[Echoes] = []
    landings = first_landings(setting, snapshot, with_aimed_rays(lattice.last, setting, snapshot))
    for bounce in range(1, depth + 1):
        parts, rays, scattered = waiting.pop(0), None, None
        if landings:
            parts.append(landings)
            rays = carry_on(setting, caster, landings, *coherent) if bounce < depth else None
        if parts:
            landings, parts = join(*parts), []
            found += mirror_echoes(setting, caster, landings, *coherent)
            if wishes.diffuse:
                echoes, scattered = diffuse_echoes(setting, caster, landings, seed, depth)
                found += echoes
        onward = [own for own in (scattered, rays) if own]
        landings = next_landings(setting, caster, join(*onward)) if onward else None
    return found


def _thinned(landings: Landings, specular: bool, transmission: bool) -> list[Landings]:
    """One landing for each cell, with the weight of all, and one for each chain of mirrors."""
    lights = summed(landings.cell_key, landings.lights)
    needed = lights > 0
    for lanes in distinct_chains(landings, specular, transmission).values():
        dr.scatter(needed, True, pick(lanes))
    lanes = where(needed)
    return [taken(replace(landings, lights=lights), lanes)] if len(lanes) else []
