import numpy as np
import pytest

from validation.ranges import SENSOR, db, rcs, simulator


def test_a_large_sphere_has_facets_fine_enough_for_its_rcs():
    radius, distance = 1.5, 15
    ball = {"asset": "sphere", "size": [2 * radius] * 3, "position": [distance + radius, 0, 0]}
    sim = simulator(ball, radar={"sensor": SENSOR | {"waveform": {"start_frequency": 60e9}}})
    expected = np.pi * (radius * distance / (distance + radius)) ** 2
    assert db(rcs(sim, distance)) == pytest.approx(db(expected), abs=1.5)


@pytest.mark.parametrize("diameter", [0.2, 0.3])
def test_a_sphere_has_the_same_rcs_however_its_facets_are_turned(diameter):
    radius, distance = diameter / 2, 45
    ball = {"asset": "sphere", "size": [diameter] * 3, "position": [distance + radius, 0, 0]}
    turned = [simulator(ball | {"rpy_deg": [0, pitch, 0]}, max_range=60) for pitch in (0, 1.2, 2)]
    measured = db([rcs(sim, distance) for sim in turned])
    assert measured == pytest.approx(db(np.pi * radius**2), abs=0.15)
