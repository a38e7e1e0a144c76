from dataclasses import replace

import numpy as np
import pytest
from synthesis.echoes import make_paths
from synthesis.test_cube import WIDE, sensor_with

from radar_sim_ros.base.device import HOST
from radar_sim_ros.propagation.path_arrays import Bounces, Waves
from radar_sim_ros.propagation.paths import Interaction, Paths
from radar_sim_ros.sensor.waveform import SPEED_OF_LIGHT
from radar_sim_ros.synthesis.array import wavefront
from radar_sim_ros.synthesis.echoes import sum_echoes


def test_a_wave_spreads_from_its_scatterer_wherever_the_slabs_before_it_are_listed():
    paths = Paths.blank(1, 3)
    paths.delay[:] = 2 * 48 / SPEED_OF_LIGHT
    paths.kinds[0] = Interaction.TRANSMISSION, Interaction.TRANSMISSION, Interaction.DIFFUSE
    paths.points[0, :, 0] = 47, 15, 48

    def curvatures(path, waves, bounces, out):
        out[()] = wavefront(path, waves, bounces)[:2]

    HOST.run(curvatures, 1, Waves.of(paths), Bounces.of(paths), found := np.empty(2))
    np.testing.assert_allclose(1 / found, 48)


@pytest.mark.parametrize("kind", [Interaction.DIFFUSE, Interaction.SPECULAR])
def test_a_large_array_sees_each_pairs_own_distance_to_a_near_point_or_mirror(kind):
    sensor = sensor_with({"antennas": WIDE["antennas"], "waveform": {"chirps": 1}})
    place = np.array([0.8, 0.5, 0.2])
    way = place / (distance := np.linalg.norm(place))
    paths = make_paths([distance], [0], 1, way, way)
    paths = replace(paths, kinds=np.array([[kind]]), points=place[None, None])
    tx, rx = np.array(sensor.antennas.tx)[:, None], np.array(sensor.antennas.rx)
    length = np.linalg.norm(tx - place, axis=2) + np.linalg.norm(rx - place, axis=1)
    if kind == Interaction.SPECULAR:
        length = np.linalg.norm(tx + 2 * (distance - tx @ way)[..., None] * way - rx, axis=2)
    wave, delay = sensor.waveform, length.ravel() / SPEED_OF_LIGHT
    sent = wave.start_frequency + wave.slope * np.arange(wave.samples)[:, None] / wave.sample_rate
    exact = sensor.tx_power**0.5 * np.exp(2j * np.pi * (sent - wave.slope * delay / 2) * delay)
    curved, plane = (sum_echoes(paths, sensor, explicit=own)[:, 0] for own in (True, False))
    assert abs(curved / exact - 1).max() < 0.01 and abs(plane / exact - 1).max() > 0.5


def test_two_reflections_at_one_point_leave_the_cube_finite():
    paths = make_paths([2], [0], 1, [1, 0, 0], [1, 0, 0])
    kinds, points = np.full((1, 2), Interaction.SPECULAR), np.full((1, 2, 3), [2.0, 0, 0])
    paths = replace(paths, kinds=kinds, objects=np.zeros((1, 2), int), points=points)
    sensor = sensor_with({"antennas": WIDE["antennas"], "waveform": {"chirps": 1}})
    np.testing.assert_allclose(
        abs(sum_echoes(paths, sensor, explicit=True)), sensor.tx_power**0.5, 0.01
    )
