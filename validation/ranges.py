"""Small scenes, and the measurements that a radar engineer would make on them."""

from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from numpy.typing import ArrayLike

from radar_sim_ros.base.arrays import Complexes
from radar_sim_ros.propagation.paths import Interaction, Paths
from radar_sim_ros.sensor import Waveform, load_sensor
from radar_sim_ros.simulator import Simulator

Keys = dict[str, Any]

SENSOR = {"preset": "awr1843", "antennas": {"pattern": "isotropic"}, "frontend": "ideal"}
MATERIALS = {
    "lambert": {"conductivity": 1e7, "scattering": 1.0},
    "rough": {"permittivity": 5.24, "conductivity": 1.4, "scattering": 0.4},
    "smooth": {"permittivity": 5.24, "conductivity": 1.4},
}
RADAR = load_sensor(SENSOR)
WAVELENGTH = RADAR.waveform.wavelength


def simulator(
    *objects: Keys,
    radar: Keys | None = None,
    materials: Keys | None = None,
    seed: int = 0,
    weather: Keys | None = None,
    **solver: Any,
) -> Simulator:
    named = [{"name": f"object{i}", **item} for i, item in enumerate(objects)]
    return Simulator(
        {
            "seed": seed,
            "materials": MATERIALS | (materials or {}),
            "objects": named,
            # Closed forms are for a vacuum.
            "weather": {"air_loss": False} if weather is None else weather,
            "radars": [{"name": "radar", "sensor": SENSOR, **(radar or {})}],
            "solver": {"fov_deg": [120, 40], **solver},
        }
    )


def waveform(sim: Simulator) -> Waveform:
    return sim.scenario.radar().sensor.waveform


def db(power: ArrayLike) -> Any:
    return 10 * np.log10(power)


def at(distance: float, azimuth_deg: float = 0.0, elevation_deg: float = 0.0) -> Keys:
    """The placement of a target that faces the radar from this distance and bearing."""
    azimuth, elevation = np.radians([azimuth_deg, elevation_deg])
    level = np.cos(elevation)
    way = np.array([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])
    return {"position": list(distance * way), "rpy_deg": [0, -elevation_deg, azimuth_deg]}


def plate(width: float, height: float | None = None, **keys: Any) -> Keys:
    return {"asset": "plate", "size": [0, width, height or width], **keys}


def echo(paths: Paths, frequency: float) -> complex:
    """The coherent sum of the paths at one frequency."""
    return np.sum(paths.amplitude * np.exp(2j * np.pi * frequency * paths.delay))


def to_rcs(sim: Simulator, power: float, distance: float) -> float:
    """The radar equation with isotropic antennas, solved for the cross-section."""
    return power * (4 * np.pi) ** 3 * distance**4 / waveform(sim).wavelength ** 2


def rcs(sim: Simulator, distance: float, frame: int = 0) -> float:
    return to_rcs(sim, abs(echo(sim.paths(frame), waveform(sim).centre_frequency)) ** 2, distance)


def ending_diffusely(paths: Paths) -> Paths:
    """The paths that the stock solver looks for: it finds none that return by a mirror."""
    last = paths.kinds[np.arange(len(paths)), np.count_nonzero(paths.kinds, axis=1) - 1]
    return paths[last == Interaction.DIFFUSE]


def coherence(first: Complexes, second: Complexes) -> complex:
    """The complex correlation of two cubes."""
    first, second = first.astype(complex), second.astype(complex)
    return np.vdot(first, second) / np.linalg.norm(first) / np.linalg.norm(second)


def save_mesh(path: Path, vertices: ArrayLike, faces: ArrayLike) -> str:
    trimesh.Trimesh(vertices, faces, process=False).export(path, digits=12)
    return str(path)
