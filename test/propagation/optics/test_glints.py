import numpy as np
import pytest

from validation.ranges import SENSOR, db, rcs, simulator


def test_a_large_sphere_has_facets_fine_enough_for_its_rcs():
    radius, distance = 1.5, 15
    ball = {"asset": "sphere", "size": [2 * radius] * 3, "position": [distance + radius, 0, 0]}
    sim = simulator(ball, radar={"sensor": SENSOR | {"waveform": {"start_frequency": 60e9}}})
    expected = np.pi * (radius * distance / (distance + radius)) ** 2
    assert db(rcs(sim, distance)) == pytest.approx(db(expected), abs=1.5)
