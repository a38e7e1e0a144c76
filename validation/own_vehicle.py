"""The vehicle that a radar is built into."""

import numpy as np

from validation.checks import Check, Curve
from validation.ranges import WAVELENGTH, db, plate, simulator


def ghost() -> list[Check]:
    """A metal box faces a metal wall. Both are mirrors, so each echo is Friis's at its length.

    The radar moves from in front of the box to its centre. The ghost goes to the wall, back to the
    box, to the wall again, and home.
    """
    gap, depths = 3.0, np.array([-0.1, 0.0, 0.05, 0.5, 2.0])
    box = {"asset": "box", "size": [4, 2, 2], "position": [-2, 0, 0], "material": "metal"}
    wall = plate(6, material="metal", position=[gap, 0, 0])
    levels, ranges = np.zeros((2, 2, len(depths)))
    for column, depth in enumerate(depths):
        radar = {"parent": "object0", "position": [2 - depth, 0, 0]}
        paths = simulator(box, wall, radar=radar).paths(0)
        for row, own in enumerate((paths[~paths.touches(0)], paths[paths.touches(0)])):
            strongest = own.power.argmax()
            levels[row, column], ranges[row, column] = (
                db(own.power[strongest]),
                own.range[strongest],
            )
    expected = np.array([gap + depths, 2 * gap + depths])
    friis = db((WAVELENGTH / (8 * np.pi * expected)) ** 2)

    def curves(simulated: np.ndarray, reference: np.ndarray) -> list[Curve]:
        rows = zip(("wall", "ghost"), simulated, reference, strict=True)
        return [Curve(label, depths, *values) for label, *values in rows]

    x_label = "depth in the vehicle, m"
    return [
        Check("Own vehicle: level", x_label, "path gain", "dB", 0.5, curves(levels, friis)),
        Check("Own vehicle: range", x_label, "range", "m", 0.01, curves(ranges, expected)),
    ]
