import gc
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest

from radar_sim_ros import Simulator
from radar_sim_ros.backend import dr
from radar_sim_ros.errors import UserError
from radar_sim_ros.overlap import awaited, behind, overlapped

SCENARIO = {
    "objects": [
        {"name": "road", "asset": "ground"},
        {"name": "car", "asset": "car", "position": [9, 1, 0], "velocity": [4, 0, 0]},
        {"name": "walker", "asset": "pedestrian", "position": [6, -2, 0], "appear": 0.1},
    ],
    "radars": [
        {"name": "front", "sensor": "awr1843", "position": [0, 0, 0.5], "solver": {"traces": 2}},
        {"name": "high", "sensor": "iwr6843", "position": [0, 0, 1.5]},
    ],
    "solver": {"rays": 3000},
}


def test_a_run_gives_the_frames_that_are_made_one_by_one():
    simulator, threads = Simulator(SCENARIO), dr.thread_count()
    run = list(simulator.frames(2))
    assert dr.thread_count() == threads
    assert [len(frame.labels) for frame in run] == [2, 2, 3, 3]
    for frame in run:
        alone = simulator.frame(frame.index, frame.radar)
        assert np.array_equal(frame.adc, alone.adc)
        assert frame.points.tobytes() == alone.points.tobytes()
        assert frame.labels.tobytes() == alone.labels.tobytes()
    assert dr.thread_count() == threads


def test_a_run_that_is_left_early_gives_dr_jit_its_threads_back():
    threads, run = dr.thread_count(), Simulator(SCENARIO).frames(3)
    next(run)
    run.close()
    assert dr.thread_count() == threads


def test_what_was_begun_before_a_failure_is_still_given():
    def begin(number):
        if number == 3:
            raise UserError("no more")
        return behind(str, number)

    given = []
    with pytest.raises(UserError, match="no more"):
        for result in overlapped(map(begin, range(5))):
            given.append(result)
    assert given == ["0", "1", "2"]


def test_a_run_may_be_collected_by_the_thread_that_it_waits_for():
    dropped = Event()

    def collect():
        dropped.wait()
        return gc.collect()

    last = []

    def begin(work):
        last[:] = [behind(work)]
        return last[0]

    cycle = [overlapped(map(begin, [int, collect]))]
    next(cycle[0])
    cycle.append(cycle)
    del cycle
    dropped.set()
    assert last[0].result(timeout=20) > 0
    awaited(last[0])


def test_simulators_in_two_threads_give_what_one_does():
    def cubes(_):
        return [frame.adc.tobytes() for frame in Simulator(SCENARIO).frames(2)]

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(cubes, range(2))) == [cubes(0)] * 2


def test_a_frames_pose_is_its_own():
    simulator = Simulator(SCENARIO)
    simulator.frame(0).pose.rotation[:] = 0
    assert np.array_equal(simulator.frame(1).pose.rotation, np.eye(3))
