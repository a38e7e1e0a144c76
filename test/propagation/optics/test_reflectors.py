import numpy as np
import pytest

from radar_sim_ros import Interaction
from validation.ranges import plate, simulator


@pytest.mark.parametrize("side", [-1, 1])
def test_a_rail_has_its_ghost_in_a_wall_beside_which_a_small_strip_is_probed(side):
    def in_wall(width, height, z):
        return plate(width, height, material="metal", position=[10, 4, z], rpy_deg=[0, 0, 90])

    rail = plate(8, 1, material="metal", position=[12, -2, 0], rpy_deg=[0, 0, 40])
    sim = simulator(rail, in_wall(20, 4, 0), in_wall(20, 0.35, side * 2.3), diffuse=False)
    paths = sim.paths(0)
    radiates = ((paths.objects == 0) & (paths.kinds == Interaction.OPTICS)).any(axis=1)
    assert np.count_nonzero(radiates & paths.touches(1))
