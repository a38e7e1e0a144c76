import numpy as np

from radar_sim_ros.propagation.paths import Interaction, Paths
from radar_sim_ros.sensor.waveform import SPEED_OF_LIGHT
from radar_sim_ros.synthesis.array import _focal_lengths


def test_a_wave_spreads_from_its_scatterer_wherever_the_slabs_before_it_are_listed():
    paths = Paths.blank(1, 3)
    paths.delay[:] = 2 * 48 / SPEED_OF_LIGHT
    paths.kinds[0] = Interaction.TRANSMISSION, Interaction.TRANSMISSION, Interaction.DIFFUSE
    paths.points[0, :, 0] = 47, 15, 48
    np.testing.assert_allclose(_focal_lengths(paths.without_transmissions()), 48)
