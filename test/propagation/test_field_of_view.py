import numpy as np
import pytest

from radar_sim_ros.base.backend import mi
from radar_sim_ros.processing.angles import unit_vectors
from radar_sim_ros.propagation.fields import Antenna
from radar_sim_ros.propagation.sbr.lattice import Lattice
from radar_sim_ros.sensor import load_sensor


@pytest.mark.parametrize("fov_deg", [(0.5, 0.5), (120, 40), (180, 180), (300, 10), (360, 180)])
def test_the_field_of_view_is_a_box_in_azimuth_and_elevation(fov_deg):
    antenna = Antenna.of(load_sensor("awr1843").antennas, fov_deg)
    half, rng = np.radians(fov_deg) / 2, np.random.default_rng(0)
    limits = np.array([np.pi, np.pi / 2])
    near = (half * rng.uniform(-1.5, 1.5, (2000, 2))).clip(-limits, limits)
    angles = np.vstack([near, limits * rng.uniform(-1, 1, (2000, 2)), [[np.pi, 0], [0, 0]]])
    # At a pole there is no azimuth.
    angles = angles[abs(angles[:, 1]) < 1.56]
    seen = antenna.sees(mi.Vector3f(unit_vectors(*angles.T).T.astype(np.float32).copy()))
    assert np.array_equal(seen.numpy(), (abs(angles) <= half).all(axis=1))
    assert antenna.sees(Lattice(fov_deg, 50_000).last_batch.direction).numpy().all()
