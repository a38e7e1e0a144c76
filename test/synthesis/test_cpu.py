import numpy as np
import pytest
from synthesis.echoes import make_paths
from synthesis.test_cube import direct_sum, random_paths, sensor_with

from radar_sim_ros.base.device import HOST
from radar_sim_ros.synthesis import echoes
from radar_sim_ros.synthesis.echoes import sum_echoes
from radar_sim_ros.synthesis.tones import BEFORE, tap, taps


@pytest.mark.parametrize("mimo", ["tdm", "bpm"])
def test_the_number_of_threads_changes_no_bit(mimo, monkeypatch):
    sensor = sensor_with({"waveform": {"chirps": 16, "mimo": mimo}})
    paths, cubes, runs = random_paths(sensor, 300), set(), []

    def parallel(task, groups, *others):
        runs.append(len(groups))
        return map(task, groups, *others)

    for threads in (1, 2):
        monkeypatch.setattr(echoes, "pool_size", lambda threads=threads: threads)
        cubes.add(echoes.EchoSum(sensor, 16, False, None, HOST)(paths, 0, parallel).tobytes())
    assert len(cubes) == 1 and runs[-1] == 2 * runs[0]


@pytest.mark.parametrize(
    ("waveform", "receivers"),
    [
        ({"samples": 9, "chirps": 3}, 1),
        ({"samples": 67, "chirps": 17, "mimo": "bpm"}, 5),
        ({"start_frequency": 4e9, "slope": 120e12, "chirps": 16}, 3),
    ],
)
def test_odd_sizes_and_a_sweep_of_an_octave_are_within_60_db(waveform, receivers):
    antennas = {"rx": [[0, 0.002 * n, 0] for n in range(receivers)]}
    sensor = sensor_with({"waveform": waveform, "antennas": antennas})
    exact = direct_sum(paths := random_paths(sensor, 20), sensor)
    assert np.linalg.norm(sum_echoes(paths, sensor) - exact) < 1e-3 * np.linalg.norm(exact)


def test_the_short_polynomials_are_within_100_db_of_the_taps():
    rest = np.linspace(0, 1, 101)
    exact = [tap(rest + BEFORE - step) for step in range(6)]
    np.testing.assert_allclose(taps(rest), exact, atol=1e-5 * tap(0.0), rtol=0)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
def test_a_direction_that_is_no_unit_vector_cannot_hang_or_crash_the_loops(value):
    sensor = sensor_with({"waveform": {"chirps": 4}})
    paths = make_paths([5, 9], [1, 2], arrival=(0, value, 0))
    with np.errstate(all="ignore"):
        assert sum_echoes(paths, sensor).shape == sensor.cube_shape
