"""Calibration targets in free space."""

from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from validation import references
from validation.checks import Check, Curve, Reference
from validation.ranges import WAVELENGTH, at, db, plate, rcs, save_mesh, simulator

PLACES = ((5, 0, 0), (10, -50, 5), (20, 31, -12), (40, 58, 18), (80, -17, 3), (150, 44, -7))
"""Range in metres, then azimuth and elevation in degrees."""
RANGES = [place[0] for place in PLACES]


def _over_range(
    label: str, target: dict[str, Any], expected: Callable[[float], float], radius: float = 0
) -> Curve:
    """A round target has a `radius`, and is turned so as to show other facets each time."""
    measured = []
    for distance, *bearing in PLACES:
        placement = at(distance + radius, *bearing)
        if radius:
            turn = Rotation.from_euler("xyz", placement["rpy_deg"], degrees=True)
            turn *= Rotation.from_euler("z", 1.3 * distance, degrees=True)
            placement["rpy_deg"] = list(turn.as_euler("xyz", degrees=True))
        measured.append(rcs(simulator(target | placement, max_range=160), distance))
    return Curve(label, RANGES, db(measured), db([expected(distance) for distance in RANGES]))


def _sizes(
    title: str,
    sizes: Sequence[float],
    target: Callable[[float], dict[str, Any]],
    expected: Callable[[float, float, float], float],
) -> list[Check]:
    curves = [
        _over_range(f"{size} m", target(size), lambda r, size=size: expected(size, r, WAVELENGTH))
        for size in sizes
    ]
    return [Check(title, "range, m", "RCS", "dBsm", 1, curves)]


def plates() -> list[Check]:
    return _sizes("Plate", (0.05, 0.1, 0.3, 1.0), plate, references.plate_rcs)


def trihedrals() -> list[Check]:
    def target(edge: float) -> dict[str, Any]:
        return {"asset": "corner_reflector", "size": [edge] * 3}

    return _sizes("Trihedral", (0.05, 0.1, 0.2, 0.3), target, references.trihedral_rcs)


def dihedrals() -> list[Check]:
    half = 0.5**0.5
    vertices = [(x, y, z) for x, y in ((-half, -half), (0, 0), (-half, half)) for z in (-0.5, 0.5)]
    faces = [(0, 1, 2), (1, 3, 2), (2, 3, 4), (3, 5, 4)]
    with TemporaryDirectory() as folder:
        mesh = {"mesh": save_mesh(Path(folder, "dihedral.obj"), vertices, faces)}
        mesh["material"] = "metal"
        return _sizes(
            "Dihedral", (0.05, 0.1, 0.2), lambda s: mesh | {"scale": s}, references.dihedral_rcs
        )


def round_bodies() -> list[Check]:
    radius = 0.25
    ball = trimesh.creation.icosphere(subdivisions=6, radius=radius)
    curves = []
    with TemporaryDirectory() as folder:
        file = save_mesh(Path(folder, "ball.obj"), ball.vertices, ball.faces)
        curves.append(
            _over_range(
                "sphere, 81,920 faces",
                {"mesh": file, "material": "metal"},
                lambda r: np.pi * (radius * r / (r + radius)) ** 2,
                radius,
            )
        )
    curves.append(
        _over_range(
            "cylinder",
            {"asset": "cylinder", "size": [0.2, 0.2, 0.3]},
            lambda r: references.cylinder_rcs(0.1, 0.3, r, WAVELENGTH),
            0.1,
        )
    )
    errors = [np.subtract(c.simulated, c.reference) for c in curves]
    spreads = [
        Curve(curve.label, RANGES, error - error.min(), 0 * error)
        for curve, error in zip(curves, errors, strict=True)
    ]
    return [
        Check("Sphere and cylinder", "range, m", "RCS", "dBsm", 1.5, curves),
        Check(
            "Sphere and cylinder: spread over bearings",
            "range, m",
            "spread",
            "dB",
            1,
            spreads,
            Reference.ITSELF,
        ),
    ]


def turned_plate() -> list[Check]:
    side, distance = 0.1, 40
    # Lobe widths from the peak: the main lobe and the first sidelobe, less the null between.
    lobes = np.concatenate([np.linspace(0, 0.9, 7), np.linspace(1.1, 1.9, 7)])
    yaws = np.arcsin(lobes * WAVELENGTH / (2 * side))
    targets = (plate(side, position=[distance, 0, 0], rpy_deg=[0, 0, np.degrees(y)]) for y in yaws)
    measured = [rcs(simulator(target, max_range=50), distance) for target in targets]
    expected = 4 * np.pi * (side**2 / WAVELENGTH * np.sinc(lobes) * np.cos(yaws)) ** 2
    curve = Curve("0.1 m at 40 m", np.degrees(yaws), db(measured), db(expected))
    return [Check("Plate turned in azimuth", "yaw, degrees", "RCS", "dBsm", 1, [curve])]


def growing_plate() -> list[Check]:
    distance, sides = 10, np.geomspace(0.03, 12, 40)
    measured = [rcs(simulator(plate(side, **at(distance))), distance) for side in sides]
    expected = [references.plate_rcs(side, distance, WAVELENGTH) for side in sides]
    curve = Curve("at 10 m", np.log10(sides), db(measured), db(expected))
    return [Check("From small plate to wall", "log10 of side in m", "RCS", "dBsm", 1, [curve])]
