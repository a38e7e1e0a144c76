import numpy as np
import pytest

from validation import clutter
from validation.ranges import SENSOR, at, db, plate, simulator, to_rcs


@pytest.mark.parametrize(
    ("polarization", "roll", "as_on_a_road"), [("V", 0, "H"), ("H", 0, "V"), ("V", 90, "V")]
)
def test_polarisation_counts_relative_to_the_surface(polarization, roll, as_on_a_road):
    wall = plate(0.5, material="concrete", position=[10, 0, 0], rpy_deg=[0, 0, 70])
    radar = clutter.radar_over_road(polarization, position=[0, 0, 0], rpy_deg=[roll, 0, 0])
    sim = simulator(wall, radar=radar, physical_optics=False)
    expected = 0.25 * clutter.oh("concrete", np.radians(20), as_on_a_road)
    assert db(to_rcs(sim, sim.paths(0).power.sum(), 10) / expected) == pytest.approx(0, abs=0.2)


@pytest.mark.parametrize(
    "material",
    [
        {"rms_height": 1e-3},
        {"rms_height": 1e-12, "permittivity": 4},
        {"rms_height": 1, "conductivity": 1e9},
    ],
)
def test_extreme_rough_surfaces_give_finite_echoes(material):
    objects = {"asset": "ground", "material": "own"}, plate(1, **at(10))
    radar = {"position": [0, 0, 0.5], "sensor": SENSOR}
    paths = simulator(*objects, materials={"own": material}, radar=radar).paths(0)
    assert len(paths) and np.isfinite(paths.amplitude).all()
