"""A rough road's backscatter and mirror reflection, against the published formulas."""

import numpy as np
from scipy.constants import epsilon_0

from radar_sim_ros.base.arrays import Complexes, Floats
from radar_sim_ros.propagation.paths import Interaction
from radar_sim_ros.scene.catalogue import resolve_material
from radar_sim_ros.simulator import Simulator
from validation.checks import Check, Curve
from validation.ranges import RADAR, SENSOR, WAVELENGTH, Keys, db, simulator, to_rcs

HEIGHT = 0.5
GRAZING_EDGES = np.geomspace(1.9, 47, 15)


def surface(name: str) -> tuple[complex, float]:
    """A built-in material's complex permittivity, and the wavenumber times its RMS height."""
    frequency = RADAR.waveform.centre_frequency
    material = resolve_material(name, {}, frequency)
    loss = material.conductivity / (2 * np.pi * frequency * epsilon_0)
    return material.permittivity - 1j * loss, 2 * np.pi / WAVELENGTH * material.rms_height


def fresnel(permittivity: complex, grazing: Floats) -> dict[str, Complexes]:
    """A half-space's reflection coefficients."""
    sine, root = np.sin(grazing), np.sqrt(permittivity - np.cos(grazing) ** 2)
    vertical = (permittivity * sine - root) / (permittivity * sine + root)
    return {"V": vertical, "H": (sine - root) / (sine + root)}


def mirror(name: str, grazing: Floats, polarization: str) -> Complexes:
    """Fresnel's coefficient, times Ament's factor for a rough surface."""
    permittivity, ks = surface(name)
    smooth = fresnel(permittivity, grazing)[polarization]
    return np.asarray(smooth * np.exp(-2 * (ks * np.sin(grazing)) ** 2))


def oh(name: str, grazing: Floats, polarization: str) -> Floats:
    """sigma0 by Oh, Sarabandi and Ulaby (1992)."""
    permittivity, ks = surface(name)
    nadir = abs((1 - permittivity**0.5) / (1 + permittivity**0.5)) ** 2
    p = (1 - (1 - 2 * grazing / np.pi) ** (1 / (3 * nadir)) * np.exp(-ks)) ** 2
    g = 0.7 * (1 - np.exp(-0.65 * ks**1.8))
    reflectivities = sum(np.abs(r) ** 2 for r in fresnel(permittivity, grazing).values())
    vv = g * np.sin(grazing) ** 3 * reflectivities / np.sqrt(p)
    return np.asarray(vv if polarization == "V" else p * vv)


def radar_over_road(polarization: str, **keys: object) -> Keys:
    antennas = {"pattern": "isotropic", "polarization": polarization}
    return {"position": [0, 0, HEIGHT], "sensor": SENSOR | {"antennas": antennas}, **keys}


def sigma0(sim: Simulator, azimuth_span: float) -> Floats:
    """The mean RCS of a square metre of road, in the rings between `GRAZING_EDGES`."""
    paths = sim.paths(0)
    paths = paths[paths.has(Interaction.DIFFUSE)]
    grazing = np.degrees(np.arcsin(HEIGHT / paths.range))
    rcs = np.histogram(grazing, GRAZING_EDGES, weights=to_rcs(sim, paths.power, paths.range))[0]
    radii = HEIGHT / np.tan(np.radians(GRAZING_EDGES))
    return np.asarray(rcs / (-np.diff(radii**2) * azimuth_span / 2))


def backscatter() -> list[Check]:
    grazing, checks = np.sqrt(GRAZING_EDGES[1:] * GRAZING_EDGES[:-1]), []
    for name in ("asphalt", "wet_asphalt", "concrete", "soil"):
        curves = []
        for polarization in "VH":
            road, radar = {"asset": "ground", "material": name}, radar_over_road(polarization)
            ours = sigma0(simulator(road, radar=radar, fov_deg=[180, 180]), np.pi)
            exact = oh(name, np.radians(grazing), polarization)
            curves.append(Curve(2 * polarization, grazing, db(ours), db(exact)))
        checks.append(Check(f"Clutter: {name}", "grazing, degrees", "sigma0", "dB", 2, curves))
    return checks


def mirror_loss() -> list[Check]:
    """The echo of a small plate by the road and back by it, over that with a metal road."""
    distance, curves = 4.0, []
    for name in ("asphalt", "soil"):
        grazing, loss = np.array([2.0, 5, 10, 20, 30, 45]), []
        for angle in np.radians(grazing):
            # The plate leans over the road, so that it faces the radar's image.
            centre = [distance * np.cos(angle), 0, distance * np.sin(angle) - 0.05]
            plate = {"asset": "plate", "size": [0, 0.05, 0.05], "position": centre}
            plate["rpy_deg"] = [0, -np.degrees(angle), 0]
            radar, powers = radar_over_road("H", position=[0, 0, 0.05]), []
            for material in (name, "metal"):
                road = {"asset": "ground", "material": material}
                sim = simulator(
                    plate, road, radar=radar, fov_deg=[20, 120], diffuse=False, rays=100
                )
                paths = sim.paths(0)
                powers.append(paths[paths.bounces == 3].power.sum())
            loss.append(db(powers[0] / powers[1]) / 2)
        exact = db(np.abs(mirror(name, np.radians(grazing), "H")) ** 2)
        curves.append(Curve(name, grazing, loss, exact))
    return [Check("A rough road as a mirror", "grazing, degrees", "reflection", "dB", 0.5, curves)]
