import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event

import numpy as np
import pytest

from radar_sim_ros import Simulator
from radar_sim_ros.base.backend import dr
from radar_sim_ros.errors import UserError
from radar_sim_ros.pipeline.executor import Executor
from radar_sim_ros.propagation.device.threads import jit_lock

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
    threads, simulator = dr.thread_count(), Simulator(SCENARIO)
    run = simulator.frames(3)
    next(run)
    run.close()
    simulator.executor.drain()
    assert dr.thread_count() == threads


def test_frames_begun_before_a_failure_are_still_returned():
    executor = Executor()

    def begin(number):
        if number == 3:
            raise UserError("no more")
        return executor.submit(str, number)

    given = []
    with pytest.raises(UserError, match="no more"):
        for result in executor.prefetch(map(begin, range(5))):
            given.append(result)
    assert given == ["0", "1", "2"]


def test_a_run_may_be_collected_by_the_thread_that_it_waits_for():
    executor, dropped = Executor(), Event()

    def collect():
        dropped.wait()
        return gc.collect()

    last = []

    def begin(work):
        last[:] = [executor.submit(work)]
        return last[0]

    cycle = [executor.prefetch(map(begin, [int, collect]))]
    next(cycle[0])
    cycle.append(cycle)
    del cycle
    dropped.set()
    assert last[0].result(timeout=20) > 0


def test_simulators_in_two_threads_give_what_one_does():
    def cubes(_):
        return [frame.adc.tobytes() for frame in Simulator(SCENARIO).frames(2)]

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(cubes, range(2))) == [cubes(0)] * 2


def test_a_frames_pose_is_a_copy():
    simulator = Simulator(SCENARIO)
    simulator.frame(0).pose.rotation[:] = 0
    assert np.array_equal(simulator.frame(1).pose.rotation, np.eye(3))


def test_ctrl_c_cancels_the_work_that_waits_and_later_work_is_done():
    executor, go, threads = Executor(), Event(), dr.thread_count()
    tasks = [executor.start(go.wait) for _ in range(20)]
    jobs = [executor.submit(go.wait) for _ in range(2)]
    with pytest.raises(KeyboardInterrupt), executor.cancelled_by_interrupt():
        raise KeyboardInterrupt
    go.set()
    assert tasks[-1].cancelled() and jobs[-1].cancelled()
    assert list(executor.map(abs, [-3])) == [3]
    wait(job for job in jobs if not job.cancelled())
    assert dr.thread_count() == threads


def test_a_simulators_threads_end_with_it():
    before, simulator = set(threading.enumerate()), Simulator(SCENARIO)
    simulator.frame(0)
    own = set(threading.enumerate()) - before
    del simulator
    gc.collect()
    for thread in own:
        thread.join(20)
    assert own and not any(thread.is_alive() for thread in own)


def test_a_simulator_is_not_freed_while_another_thread_traces():
    kept = [Simulator(SCENARIO)]
    kept[0].paths(0)
    world = weakref.ref(kept[0].tracer._world)
    freeing = threading.Thread(target=kept.clear)
    with jit_lock():
        freeing.start()
        freeing.join(0.3)
        assert world() is not None
    freeing.join()
    assert world() is None
