"""The GPU's way through synthesis, as far as a CPU can tell: no array is on the wrong side."""

import multiprocessing

import pytest
from synthesis.test_cube import random_paths, sensor_with

from radar_sim_ros.synthesis.receiver import synthesise


def some_cube():
    sensor = sensor_with({})
    return synthesise(random_paths(sensor, 20), sensor).tobytes()


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_forked_process_can_synthesise():
    cube = some_cube()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(some_cube).get(60) == cube
