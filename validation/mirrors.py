"""Surfaces that are large enough for ray optics, beside Sionna's stock `PathSolver`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from benchmarks.stock import Stock
from radar_sim_ros.propagation.paths import Interaction, Paths
from radar_sim_ros.sensor.waveform import SPEED_OF_LIGHT
from radar_sim_ros.simulator import Simulator
from validation import references
from validation.checks import Check, Curve, Reference
from validation.ranges import SENSOR, WAVELENGTH, db, echo, plate, simulator, waveform

SPECULAR, THROUGH, EDGE = Interaction.SPECULAR, Interaction.TRANSMISSION, Interaction.DIFFRACTION


def _nearest(paths: Paths, kinds: Sequence[Interaction]) -> Paths:
    padded = [*kinds, *[0] * (paths.kinds.shape[1] - len(kinds))]
    paths = paths[(paths.kinds == padded).all(axis=1)]
    return paths[np.argsort(paths.delay)[:1]]


def _simulator(objects: Sequence[dict[str, Any]], polarization: str) -> Simulator:
    antennas = {"pattern": "isotropic", "polarization": polarization}
    lossy = {"permittivity": 4.0, "conductivity": 0.8, "thickness": 0.02}
    radar = {"sensor": SENSOR | {"antennas": antennas}}
    return simulator(*objects, radar=radar, materials={"lossy": lossy})


def _stock_paths(sim: Simulator) -> Paths:
    stock = Stock(sim, deterministic=True)
    stock.update(0, antenna_offset=(0, 1e-3, 0))
    return stock.trace(samples_per_src=200_000, diffraction=True)


def _wall(yaw: float) -> list[dict[str, Any]]:
    return [plate(30, material="smooth", position=[10, 0.3, 0.2], rpy_deg=[0, 3, yaw])]


def _slab(yaw: float) -> list[dict[str, Any]]:
    sheet = plate(6, material="lossy", position=[5, 0.3, 0.2], rpy_deg=[0, 0, yaw])
    return [sheet, plate(30, position=[12, 0.3, 0.2])]


def _wedge(yaw: float) -> list[dict[str, Any]]:
    """A metal cube with an upright edge 8 m ahead, and a face `yaw` degrees from facing us."""
    turn = np.radians(45 - yaw)
    centre = [8 + 50**0.5 * np.cos(turn), 50**0.5 * np.sin(turn), 0.2]
    return [{"asset": "box", "size": [10, 10, 10], "position": centre, "rpy_deg": [0, 0, -yaw]}]


def against_stock() -> list[Check]:
    """A wedge's field is compared only in power and with the electric field along its edge.

    Sionna RT 2.2 gives that coefficient for both polarisations, and with the opposite sign.
    """
    scenes = {
        "wall": (_wall, [SPECULAR], [0, 20, 40]),
        "slab": (_slab, [THROUGH, SPECULAR, THROUGH], [5, 25, 50]),
        "wedge": (_wedge, [EDGE], [15, 30, 45, 70]),
    }
    lengths, powers, phases = [], [], []
    for name, (objects, kinds, yaws) in scenes.items():
        for polarization in "V" if name == "wedge" else "VH":
            sims = [_simulator(objects(yaw), polarization) for yaw in yaws]
            ours = Paths.concatenate([_nearest(sim.paths(0), kinds) for sim in sims])
            theirs = Paths.concatenate([_nearest(_stock_paths(sim), kinds) for sim in sims])
            label, zero = f"{name}, {polarization}", np.zeros(len(yaws))
            gap = (ours.delay - theirs.delay) * SPEED_OF_LIGHT * 1e3
            lengths.append(Curve(label, yaws, gap, zero))
            powers.append(Curve(label, yaws, db(ours.power), db(theirs.power)))
            turn = np.angle(ours.amplitude / theirs.amplitude, deg=True)
            phases += [Curve(label, yaws, turn, zero)] * (name != "wedge")
    x = "yaw, degrees"
    return [
        Check(
            "Wall, slab and wedge: delay", x, "extra length", "mm", 0.02, lengths, Reference.STOCK
        ),
        Check("Wall, slab and wedge: power", x, "path gain", "dB", 0.5, powers, Reference.STOCK),
        Check("Wall and slab: phase", x, "difference", "degrees", 3, phases, Reference.STOCK),
    ]


def wedge() -> list[Check]:
    """Away from its faces' flashes by Keller's formula, and across a flash by Fresnel's."""
    yaws, offsets = np.array([10, 20, 30, 45, 60, 75]), np.linspace(-0.3, 0.3, 14)
    powers, phases, fringes = [], [], []
    for polarization in "VH":
        edges = [_nearest(_simulator(_wedge(y), polarization).paths(0), [EDGE]) for y in yaws]
        ours = Paths.concatenate(edges).amplitude
        exact = references.wedge_echo(np.radians(90 + yaws), 8, WAVELENGTH, polarization == "V")
        powers.append(Curve(polarization, yaws, db(abs(ours) ** 2), db(abs(exact) ** 2)))
        phases.append(Curve(polarization, yaws, np.angle(ours / exact, deg=True), 0 * yaws))

        walls = (plate(20, position=[10, y, 0.1]) for y in (0, *(10 + offsets)))
        sims = (_simulator([wall], polarization) for wall in walls)
        whole, *cut = (echo(sim.paths(0), waveform(sim).centre_frequency) for sim in sims)
        measured, exact = np.array(cut) / whole, references.knife_edge(offsets, 10, WAVELENGTH)
        fringes.append(Curve(f"{polarization}, real", offsets, measured.real, exact.real))
        fringes.append(Curve(f"{polarization}, imaginary", offsets, measured.imag, exact.imag))
    x = "yaw, degrees"
    return [
        Check("Metal wedge: power against Keller", x, "path gain", "dB", 0.5, powers),
        Check("Metal wedge: phase against Keller", x, "difference", "degrees", 3, phases),
        Check(
            "A wall's edge against Fresnel", "edge, m aside", "field", "of a wall's", 0.02, fringes
        ),
    ]
