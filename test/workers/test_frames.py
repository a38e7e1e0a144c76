import pickle

import numpy as np
import psutil
import pytest

from radar_sim_ros import Simulator, UserError
from radar_sim_ros.base import thread_pool
from radar_sim_ros.base.backend import ON_GPU, dr
from radar_sim_ros.scenario.request import FrameRequest
from radar_sim_ros.scene.dynamic_objects import DynamicObject, DynamicObjectState
from radar_sim_ros.scene.motion import State
from radar_sim_ros.workers import handover
from radar_sim_ros.workers.pool import WorkerPool

SENSOR = {"preset": "awr1843", "waveform": {"chirps": 16, "samples": 128}}
SCENARIO = {
    "objects": [
        {"name": "road", "asset": "ground"},
        {"name": "crate", "asset": "box", "position": [7, -2, 0.5], "material": "brick"},
    ],
    "radars": [
        {"name": "front", "sensor": SENSOR, "position": [0, 0, 0.5]},
        {"name": "high", "sensor": SENSOR, "position": [0, 0, 1.5]},
    ],
    "solver": {"rays": 2000, "max_depth": 1, "fov_deg": [60, 20]},
}
LIVES = {"car": range(2), "pedestrian": range(1, 9), "cyclist": range(3, 6), "van": range(5, 9)}


def requests(count=9):
    """Listed objects come and go, and the crate starts to move."""
    for index in range(count):
        poses = {
            asset: DynamicObjectState(
                np.array([6 + 0.1 * index + number, number - 1.0, 0]),
                dynamic_object=DynamicObject(10 + number, asset, (0.0, 0.0, 0.0)),
            )
            for number, (asset, life) in enumerate(LIVES.items())
            if index in life
        }
        if index in (6, 7):
            poses["crate"] = State(np.array([7 + 0.01 * index, -2, 0.5]))
        for radar in ("front", "high"):
            yield FrameRequest(radar, index, (poses, poses), index * 10**8)


def contents(frames):
    return [
        (frame.radar, frame.index, {k: v.tobytes() for k, v in frame.product_arrays.items()})
        for frame in frames
    ]


@pytest.fixture(scope="module")
def alone():
    return contents(Simulator(SCENARIO).simulate_all(requests()))


@pytest.mark.skipif(ON_GPU, reason="a GPU gets one worker")
def test_two_workers_give_the_bytes_of_one_process_while_the_scene_changes(alone):
    frames = Simulator(SCENARIO).simulate_all(requests(), workers=2)
    first = next(frames)
    children = psutil.Process().children()
    assert contents([first, *frames]) == alone
    assert sum(not child.is_running() for child in children) == 2
    assert pickle.loads(pickle.dumps(first)).adc.flags.c_contiguous


def test_a_worker_that_takes_over_a_run_continues_its_bytes(alone, monkeypatch):
    monkeypatch.setattr(handover, "suitable_workers", lambda *_: 2)
    grow, simulator, here = WorkerPool.grow, Simulator(SCENARIO), []

    def grow_and_wait(pool, _, *arguments, **options):
        grow(pool, 1, *arguments, **options)
        pool.submit("describe")[1].result()

    monkeypatch.setattr(WorkerPool, "grow", grow_and_wait)
    submit = simulator.submit
    simulator.submit = lambda request: here.append(request.index) or submit(request)
    assert contents(simulator.simulate_all(requests(), "auto")) == alone
    assert max(here) == 2


def test_a_short_run_starts_no_worker(monkeypatch):
    monkeypatch.setattr(WorkerPool, "grow", None)
    assert len(list(Simulator(SCENARIO).frames(3, "auto"))) == 6


def test_a_share_of_one_core_makes_the_same_frame_on_the_callers_thread(alone, monkeypatch):
    simulator, threads = Simulator(SCENARIO), dr.thread_count()
    try:
        monkeypatch.setattr(thread_pool.share, "cores", 1)
        future = simulator.submit(next(requests()))
        assert future.done() and dr.thread_count() == 1
        assert contents([future.result()]) == alone[:1]
    finally:
        dr.set_thread_count(threads)


def test_workers_are_refused_where_they_would_load_another_scene():
    own = Simulator(SCENARIO, Simulator(SCENARIO).models)
    with pytest.raises(UserError, match="without your own `models`"):
        own.frames(1, workers=2)
    with pytest.raises(UserError, match="a number from 1, got 0"):
        own.frames(1, workers=0)
