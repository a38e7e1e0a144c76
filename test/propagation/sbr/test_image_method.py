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
