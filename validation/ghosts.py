"""The detections of a sphere beside a wall, against the method of images."""

import numpy as np

from validation.checks import Check, Curve
from validation.ranges import db, simulator

RADIUS, SPEED = 0.25, 2.0
SCENES = (10, 3.0), (20, 3.0), (20, -1.0), (40, 3.0)
"""The sphere's distance, and the wall's to the left, in metres."""


def sphere_beside_a_wall() -> list[Check]:
    """The `cascade` must report the sphere and its mirror image, and nothing else."""
    names, found, expected, rcs, counts = [], [], [], [], []
    for distance, side in SCENES:
        sphere = {"asset": "sphere", "size": [2 * RADIUS] * 3, "position": [distance, 0, 0]}
        wall = {"asset": "box", "size": [100, 0.2, 3], "material": "metal"}
        wall["position"] = [40, side + np.copysign(0.1, side), 0]
        radar = {"sensor": "cascade", "outputs": ["points"]}
        sim = simulator(sphere | {"velocity": [SPEED, 0, 0]}, wall, radar=radar)
        points = sim.frame(0).points
        assert points is not None
        travelled = SPEED * sim.scenario.radar().sensor.frame_duration / 2
        centres = np.array([[distance + travelled, y, 0] for y in (0, 2 * side)])
        fronts = centres * (1 - RADIUS / np.linalg.norm(centres, axis=1, keepdims=True))
        places = np.column_stack([points[axis] for axis in "xyz"])
        nearest = np.linalg.norm(places[:, None] - fronts, axis=2).argmin(axis=0)
        names.append(f"{distance}, {side:g}")
        found.append(places[nearest])
        expected.append(fronts)
        rcs.append(points["rcs"][nearest])
        counts.append(len(points))

    def check(title: str, unit: str, bar: float, ours: np.ndarray, exact: np.ndarray) -> Check:
        curves = [
            Curve(label, names, ours[:, column], exact[:, column])
            for column, label in enumerate(("sphere", "mirror image"))
        ]
        return Check(f"Sphere beside a wall: {title}", x_label, title, unit, bar, curves)

    x_label = "distance of the sphere and of the wall, m"
    at, exact_at, level = np.array(found), np.array(expected), db(np.pi * RADIUS**2)
    number = [Curve("all points", names, counts, [2] * len(names))]
    return [
        check("x", "m", 0.1, at[..., 0], exact_at[..., 0]),
        check("y", "m", 0.1, at[..., 1], exact_at[..., 1]),
        check("z", "m", 0.5, at[..., 2], exact_at[..., 2]),
        check("RCS", "dBsm", 1.5, np.array(rcs), np.full((len(names), 2), level)),
        Check("Sphere beside a wall: points", x_label, "points", "", 0.5, number),
    ]
