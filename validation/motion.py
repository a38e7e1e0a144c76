"""Doppler and phase."""

import numpy as np

from benchmarks.stock import Stock
from validation.checks import Check, Curve, Reference
from validation.ranges import WAVELENGTH, coherence, plate, simulator


def spinning() -> list[Check]:
    """The stock solver gives an object one velocity, and so shows no spread at all."""
    tips = np.array([1.0, 2.0, 4.0, 6.0])
    blades, wheels, stock_blades = [], [], []
    for tip in tips:
        blade = plate(1.0, 0.08, material="lambert", position=[8, 0, 0])
        sim = simulator(blade | {"angular_velocity": [0, 0, 2 * tip]})
        blades.append(np.abs(sim.paths(0).range_rate).max() / tip)
        stock = Stock(sim, deterministic=True)
        stock.update(0)
        stock_blades.append(np.abs(stock.trace().range_rate).max() / tip)

        car = {"asset": "car", "position": [8, 2.5, -0.4], "velocity": [tip, 0, 0]}
        paths = simulator(car).paths(0)
        direct = paths[paths.bounces == 1]
        wheels.append(np.abs(direct.range_rate / (tip * direct.arrival[:, 0]) - 1).max())
    one = np.ones(len(tips))
    curves = [
        Curve("blade", tips, blades, one),
        Curve("rolling wheel", tips, wheels, one),
        Curve("blade, object-level Doppler", tips, stock_blades, 0 * one),
    ]
    return [Check("Spinning parts", "tip speed, m/s", "spread", "of tip speed", 0.1, curves)]


def eighth_of_a_wavelength() -> list[Check]:
    bodies = {
        "plate": plate(1.5, material="lambert"),
        "sphere": {"asset": "sphere", "material": "lambert"},
        "car": {"asset": "car"},
        "pedestrian": {"asset": "pedestrian"},
    }
    matches = []
    for body in bodies.values():
        before = simulator(body | {"position": [12, 0, -0.5]})
        moved = body | {"position": [12 + WAVELENGTH / 8, 0, -0.5]}
        after = simulator(moved, radar={"rpy_deg": [0.3, 0.2, 1.0]})
        # The first channel is at the radar's origin, which turning does not move.
        matches.append(coherence(*(sim.frame(0).adc[..., 0] for sim in (before, after))))
    names, one = list(bodies), np.ones(len(bodies))
    phase = Curve("radar turned by 1 degree", names, np.angle(matches, deg=True), 90 * one)
    alike = Curve(phase.label, names, np.abs(matches), one)
    return [
        Check("An eighth of a wavelength: phase", "", "phase", "degrees", 5, [phase]),
        Check(
            "An eighth of a wavelength: coherence",
            "",
            "coherence",
            "",
            0.05,
            [alike],
            Reference.ITSELF,
        ),
    ]
