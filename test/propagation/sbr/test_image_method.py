import numpy as np
import pytest

from validation.ranges import db, plate, rcs, simulator


@pytest.mark.parametrize("distance", [1.5, 3, 5])
@pytest.mark.parametrize("offset", [0, 1])
def test_a_wall_echoes_from_the_diagonal_between_its_triangles(distance, offset):
    sim = simulator(plate(100, position=[distance, offset, offset]), diffraction=False)
    assert db(rcs(sim, distance)) == pytest.approx(db(np.pi * distance**2), abs=0.1)


def test_a_wall_of_two_plates_echoes_once_from_their_seam():
    sim = simulator(*(plate(40, position=[5, y, 0]) for y in (-20, 20)), diffraction=False)
    assert db(rcs(sim, 5)) == pytest.approx(db(np.pi * 5**2), abs=0.1)


@pytest.mark.parametrize("rays", [10_000, 20_000, 50_000])
def test_the_corner_of_a_wall_and_the_road_echoes_once_through_a_narrow_gap(rays):
    road = {"asset": "ground", "position": [0, 0, -0.6], "material": "smooth"}
    wall = {
        "asset": "box",
        "size": [0.3, 40, 10],
        "position": [25, 0, -0.6],
        "material": "concrete",
    }
    screen = {"asset": "box", "size": [0.1, 20, 8], "material": "lambert"}
    two_degrees = [{**screen, "position": [5, y, -0.6]} for y in (-10.087, 10.087)]
    paths = simulator(road, wall, *two_degrees, rays=rays, diffraction=False).paths(0)
    corner = paths[(paths.bounces == 2) & ~paths.scatters.any(axis=1)]
    assert corner.range == pytest.approx([np.hypot(24.85, 0.6)], abs=1e-3)
