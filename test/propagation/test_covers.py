import numpy as np
import pytest

from radar_sim_ros import UserError
from radar_sim_ros.frame import Origin
from validation.covers import ABSORBING_FACE, MATERIALS, target_echoes
from validation.ranges import SENSOR, db, simulator

BUMPER = {"material": "bumper", "thickness": 0.003, "distance": 0.05}


def as_box(tilt_deg):
    centre = 0.0515 / np.cos(np.radians(tilt_deg))
    box = {"asset": "box", "size": [0.003, 3, 3], "position": [centre, 0, 0]}
    return box | {"rpy_deg": [0, tilt_deg, 0], "material": "bumper"}


@pytest.mark.parametrize(("polarization", "tilt_deg"), [("V", 0), ("H", 25), ("RHCP", -40)])
def test_a_cover_transmits_as_the_same_layer_placed_as_a_box(polarization, tilt_deg):
    bare = {"sensor": SENSOR | {"antennas": {"pattern": "iso", "polarization": polarization}}}
    covered = bare | ABSORBING_FACE | {"covers": [BUMPER | {"tilt_deg": tilt_deg}]}
    azimuths = np.array([-60.0, 0, 30])
    ratio = target_echoes(covered, azimuths) / target_echoes(bare, azimuths, as_box(tilt_deg))
    assert ratio == pytest.approx(1, abs=0.01)


def test_a_covers_own_echo_is_that_of_the_box():
    covered = simulator(radar={"covers": [BUMPER | {"tilt_deg": 10}]}, materials=MATERIALS).paths(0)
    sheet = {"bumper": MATERIALS["bumper"] | {"thickness": 0.003}}
    boxed = simulator(as_box(10), materials=sheet).paths(0)
    assert covered.range == pytest.approx([0.05])
    assert covered.arrival[0] == pytest.approx((boxed.arrival + boxed.departure)[0] / 2, abs=3e-3)
    assert covered.amplitude / boxed.amplitude == pytest.approx([1], abs=0.03)


def test_a_target_is_found_behind_a_painted_bumper():
    paint = {"material": "bumper_paint", "thickness": 0.0001}
    layers = [BUMPER | {"material": "plastic", "tilt_deg": 10}, paint]
    target = {"rcs_dbsm": 10, "position": [15, 3, 0]}
    points = simulator(target, radar={"sensor": "awr1843", "covers": layers}).frame(0).points
    assert points[["object_id", "origin"]].tolist() == [(0, Origin.DIRECT)]
    assert 5 < points["rcs"][0] < 10


def test_a_metal_cover_blinds():
    foil = BUMPER | {"material": "metal", "thickness": 1e-4}
    paths = simulator({"rcs_dbsm": 10, "position": [15, 0, 0]}, radar={"covers": [foil]}).paths(0)
    assert db(paths.power[paths.touches(0)].sum() + 1e-30) < -250


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ([{"material": "plastic", "thickness": 0.003}], "needs a distance"),
        ([BUMPER, BUMPER], "starts before layer 1 ends"),
        ([BUMPER | {"thickness": 3}], r"covers\[0\].thickness"),
        ([BUMPER | {"material": "plastik"}], "did you mean 'plastic'"),
        ([BUMPER | {"material": "car_paint"}], "use bumper_paint"),
    ],
)
def test_wrong_covers_are_refused(layers, message):
    with pytest.raises(UserError, match=message):
        simulator(radar={"covers": layers}, materials=MATERIALS)
