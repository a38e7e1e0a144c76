"""A rough body's fading over a road, against the sum of four paths for each of its scatterers."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.propagation.paths import Interaction, Paths
from validation.checks import Check, Curve, Reference
from validation.clutter import HEIGHT, mirror, radar_over_road
from validation.ranges import RADAR, WAVELENGTH, Keys, db, echo, simulator

ROAD = {"asset": "ground"}
FREQUENCY = RADAR.waveform.centre_frequency


def over_asphalt(free: Paths, polarization: str) -> complex:
    """The echo of the scatterers in `free`, each times (1 + bounced field / direct field)^2."""
    points = free.points[free.objects == 0].astype(float)
    direct, bounced = (np.linalg.norm(points - [0, 0, z], axis=1) for z in (0, -2 * HEIGHT))
    reflection = mirror("asphalt", np.arcsin((points[:, 2] + 2 * HEIGHT) / bounced), polarization)
    lag = np.exp(2j * np.pi * (bounced - direct) / WAVELENGTH) * direct / bounced
    fields = free.amplitude * np.exp(2j * np.pi * FREQUENCY * free.delay)
    return complex(np.sum(fields * (1 + reflection.conj() * lag) ** 2))


def body_echoes(
    body: Keys, *others: Keys, radar: Keys, frames: Iterable[int] = (0,), **solver: Any
) -> list[Paths]:
    """For each frame, the paths that meet the body once, and are scattered there alone."""
    sim, found = simulator(body, *others, radar=radar, max_range=170, **solver), []
    for paths in map(sim.paths, frames):
        own, scattered = paths.objects == 0, paths.kinds == Interaction.DIFFUSE
        found.append(paths[(own == scattered).all(axis=1) & (own.sum(axis=1) == 1)])
    return found


def _dbsm(fields: ArrayLike, distances: Floats) -> Floats:
    return np.asarray(db(np.abs(fields) ** 2 * (4 * np.pi) ** 3 * distances**4 / WAVELENGTH**2))


def four_paths() -> list[Check]:
    """The radar comes 10 m nearer in each frame."""
    body, frames, curves = {"asset": "pedestrian", "position": [160, 0, 0]}, range(14), []
    distances = 160 - 10.0 * np.array(frames)
    for polarization in "VH":
        keys: Keys = {
            "radar": radar_over_road(polarization, velocity=[100, 0, 0]),
            "frames": frames,
        }
        ours = [echo(paths, FREQUENCY) for paths in body_echoes(body, ROAD, **keys)]
        exact = [over_asphalt(paths, polarization) for paths in body_echoes(body, **keys)]
        curves.append(Curve(polarization, distances, *(_dbsm(f, distances) for f in (ours, exact))))
    return [Check("A pedestrian over a road: four paths", "range, m", "RCS", "dBsm", 1, curves)]


def ray_count() -> list[Check]:
    """Every path by which a pedestrian at 100 m echoes, in steps of 5 cm."""
    body, frames = {"asset": "pedestrian", "position": [100, 0, 0]}, range(5)
    radar, distances = radar_over_road("V", velocity=[0.5, 0, 0]), 100 - 0.05 * np.array(frames)
    levels = []
    for rays in (100_000, 2_000_000):
        sim = simulator(body, ROAD, radar=radar, max_range=110, rays=rays)
        fields = [echo(paths[paths.touches(0)], FREQUENCY) for paths in map(sim.paths, frames)]
        levels.append(_dbsm(fields, distances))
    title, curves = "A pedestrian at 100 m: 20 times the rays", [Curve("V", distances, *levels)]
    return [Check(title, "range, m", "RCS", "dBsm", 1, curves, Reference.ITSELF)]
