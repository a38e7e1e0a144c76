"""Which frames are asked for, and with what poses, whatever order the messages come in."""

from itertools import takewhile

import numpy as np
import pytest
from messages.senders import received
from poses.motions import MS, error

from radar_sim_ros.base.throttle import Throttle
from radar_sim_ros.messages.encode_scene import pose_messages
from radar_sim_ros.messages.topics import CLOCK, OBJECTS, TF
from radar_sim_ros.messages.typestore import BagFactory
from radar_sim_ros.poses import buffer as buffer_module
from radar_sim_ros.poses import time_cache
from radar_sim_ros.poses.scheduler import FrameScheduler
from radar_sim_ros.ros.cosim.pose_times import instants
from radar_sim_ros.scenario.request import scripted_requests
from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.scene.motion import State

FRONT = {"name": "front", "sensor": "awr1843"}
REAR = {
    "name": "rear",
    "sensor": {"preset": "awr1843", "waveform": {"frame_rate": 13}},
    "time_offset": 0.013,
}
BOX = {"name": "box", "asset": "car"}


def scenario_of(*objects, radars=(FRONT,)):
    return load_scenario({"duration": 1.0, "objects": objects, "radars": radars})


def traffic(y=0.0):
    ego = {"name": "ego", "asset": "car", "position": [0, y, 0], "velocity": [5, 0, 0]}
    van = {"name": "van", "asset": "van", "velocity": [1, y, 0], "angular_velocity": [0, 0.2, 1]}
    return scenario_of(ego, van, radars=[FRONT | {"parent": "ego"}, REAR])


def stream(topic, scenario, start=0, end=1100, step=20, poses=None):
    """One topic's messages from `start` to `end` milliseconds."""
    times = range(start * MS, end * MS + 1, step * MS)
    if topic == CLOCK:
        return [(CLOCK, time) for time in times]
    poses = poses or scenario.scripted_poses
    return [(topic, pose_messages(BagFactory(), scenario, t, poses(t))[topic]) for t in times]


def shuffled(rng, *streams):
    """A random merge that keeps the order within each stream."""
    turns = rng.permutation([i for i, messages in enumerate(streams) for _ in messages])
    sources = list(map(iter, streams))
    return [next(sources[turn]) for turn in turns]


class Listener:
    """Does with messages what the node does."""

    def __init__(self, scenario, bounded=False):
        self.warnings, self.requests = [], []
        self.report = Throttle(self.warnings.append)
        self.scheduler = FrameScheduler(scenario, self.report, bounded)

    def hear(self, *streams):
        for topic, message in (event for messages in streams for event in messages):
            if topic == CLOCK:
                message = BagFactory()(CLOCK.type, clock=BagFactory().time(message))
            self.requests += received(self.scheduler, topic, message)
        return self

    @property
    def indices(self):
        return [request.index for request in self.requests]


def assert_same(requests, expected):
    assert [(r.radar, r.index) for r in requests] == [(r.radar, r.index) for r in expected]
    for request, truth in zip(requests, expected, strict=True):
        for poses, true_poses in zip(request.poses, truth.poses, strict=True):
            assert poses.keys() == true_poses.keys()
            assert max(error(poses[name], true_poses[name]) for name in poses) < 1e-9


@pytest.mark.parametrize("topics", [[TF], [OBJECTS], [TF, OBJECTS]])
@pytest.mark.parametrize("seed", range(4))
def test_live_requests_are_the_offline_ones_in_any_order_of_arrival(seed, topics, monkeypatch):
    monkeypatch.setattr(buffer_module, "PRUNE_EVERY", 7)
    rng, scenario = np.random.default_rng(seed), traffic()
    streams = [stream(t, scenario, step=int(rng.integers(5, 50))) for t in (CLOCK, *topics)]
    listener = Listener(scenario, bounded=True).hear(shuffled(rng, *streams))
    assert_same(listener.requests, list(scripted_requests(scenario)))
    assert listener.scheduler.finished
    assert listener.warnings == []


@pytest.mark.parametrize("late", [CLOCK, TF])
def test_a_frame_waits_for_both_the_clock_and_the_poses_of_its_middle(late):
    scenario = scenario_of(BOX | {"velocity": [1, 0, 0]})
    assert 115 * MS < scenario.radar().pose_times(1)[-1] < 116 * MS
    listener = Listener(scenario).hear(stream(TF if late == CLOCK else CLOCK, scenario))
    assert listener.hear(stream(late, scenario, end=115, step=1)).indices == [0]
    assert listener.hear(stream(late, scenario, 116, 116)).indices == [0, 1]


def test_a_paused_clock_gives_no_more_frames():
    listener = Listener(scenario_of(BOX)).hear([(CLOCK, 0)], [(CLOCK, 250 * MS)] * 50)
    assert listener.indices == [0, 1, 2]
    assert listener.scheduler.blocked_reason is None
    assert listener.hear([(CLOCK, 350 * MS)]).indices == [0, 1, 2, 3]


@pytest.mark.parametrize("box", [BOX, BOX | {"velocity": [1, 0, 0]}])
def test_a_node_that_joins_late_starts_at_the_next_frame_of_the_grid(box):
    scenario = scenario_of(box)
    streams = [stream(topic, scenario, 70_030, 70_350) for topic in (CLOCK, TF)]
    assert Listener(scenario).hear(*streams).indices == [701, 702, 703]


def test_a_bounded_run_that_misses_its_start_says_so():
    scenario = scenario_of(BOX)
    listener = Listener(scenario, bounded=True).hear(stream(CLOCK, scenario, 740))
    assert listener.indices == [8, 9]
    assert "frames 0 to 7 of 'front' are lost" in listener.warnings[0]


@pytest.mark.parametrize("seed", range(50))
def test_runs_never_mix_when_the_simulator_restarts(seed):
    rng = np.random.default_rng(seed)
    runs = [traffic(y) for y in (0.0, 7.0, -3.0)]
    ends = [*(20 * rng.integers(15, 50, 2)).tolist(), 1100]
    topics = [CLOCK, *[[TF], [OBJECTS], [TF, OBJECTS]][seed % 3]]
    streams = [
        [m for run, end in zip(runs, ends, strict=True) for m in stream(topic, run, end=end)]
        for topic in topics
    ]
    # Each topic lags by its own amount, which is less than the shortest run.
    lags = rng.permutation([0, *rng.integers(1, 12, len(topics) - 1)])
    events = [
        (position + lag + rng.uniform(), event)
        for messages, lag in zip(streams, lags, strict=True)
        for position, event in enumerate(messages)
    ]
    listener = Listener(runs[0]).hear([event for _, event in sorted(events, key=lambda e: e[0])])
    starts = [i for i, r in enumerate(listener.requests) if (r.radar, r.index) == ("front", 0)]
    assert len(starts) == 3
    for run, start, end in zip(runs, starts, [*starts[1:], None], strict=True):
        requests = listener.requests[start:end][:23]
        assert_same(requests, list(scripted_requests(run))[: len(requests)])
    assert len(requests) == 23
    assert "jumped back" in listener.warnings[0]


def test_the_new_runs_poses_may_all_come_before_the_clock_jumps():
    old, new = traffic(), traffic(7.0)
    listener = Listener(old).hear(stream(TF, old, end=500), stream(TF, new))
    listener.hear(stream(CLOCK, old, end=600), stream(CLOCK, new))
    assert_same(listener.requests[:12], list(scripted_requests(old))[:12])
    assert_same(listener.requests[12:35], list(scripted_requests(new)))


def test_poses_that_do_not_step_back_with_the_clock_are_trusted_in_the_end():
    scenario = scenario_of(BOX | {"velocity": [1, 0, 0]})
    listener = Listener(scenario).hear(stream(TF, scenario, end=100), stream(CLOCK, scenario))
    listener.hear(stream(CLOCK, scenario, 500, 1600), stream(TF, scenario, 500, 720))
    assert listener.indices == [0, 5, 6, 7]


def test_an_object_moves_while_it_is_listed_and_then_rests():
    scenario = scenario_of(BOX)

    def poses(time):
        return {"box": State(velocity=np.array([2.0, 0, 0])).advanced(time / 1e9)}

    listener = Listener(scenario).hear(stream(CLOCK, scenario, end=140))
    listener.hear(stream(OBJECTS, scenario, 160, 440, poses=poses), stream(CLOCK, scenario, 160))
    assert listener.indices == [0, 1, 2, 3, 4]
    listener.hear(stream(CLOCK, scenario, 1500, 1500))
    boxes = [request.poses[0].get("box") for request in listener.requests]
    assert boxes[:2] == [None, None]
    assert [box.position[0] for box in boxes[2:7]] == pytest.approx([0.4, 0.6, 0.8, 0.88, 0.88])
    assert [box.velocity[0] for box in boxes[2:7]] == pytest.approx([2, 2, 2, 0, 0])
    (warning,) = listener.warnings
    assert "'box' is left at rest" in warning


def test_what_frames_wait_for_is_named():
    scenario = scenario_of(BOX | {"frame": "base_link"})
    listener = Listener(scenario)
    assert "/clock" in listener.scheduler.blocked_reason
    listener.hear(stream(CLOCK, scenario))
    assert "no pose of 'base_link'" in listener.scheduler.blocked_reason
    poses = stream(TF, scenario, end=240, poses=lambda _: {"base_link": State()})
    assert "too few" in listener.hear(poses[:2]).scheduler.blocked_reason
    assert "end at 0.240 s" in listener.hear(poses[2:]).scheduler.blocked_reason
    assert listener.indices == [0, 1, 2]


def test_poses_on_another_clock_are_reported():
    scenario = traffic()
    listener = Listener(scenario).hear(stream(TF, scenario, 10**12, 10**12 + 100), [(CLOCK, 0)])
    assert "use_sim_time" in listener.warnings[0]


def test_frames_lost_to_the_limit_on_buffered_poses_are_reported(monkeypatch):
    monkeypatch.setattr(buffer_module, "PRUNE_EVERY", 10)
    monkeypatch.setattr(buffer_module, "MAX_SAMPLES", 10)
    monkeypatch.setattr(time_cache, "ODOMETER_BATCH", 0)
    scenario = scenario_of(BOX | {"velocity": [1, 0, 0]})
    listener = Listener(scenario).hear([(CLOCK, 0)], stream(TF, scenario), [(CLOCK, 1100 * MS)])
    assert listener.indices == [8, 9, 10]
    assert "frames 0 to 7 of 'front' are lost" in listener.warnings[0]


@pytest.mark.parametrize(
    ("topic", "part", "field", "value", "words"),
    [
        (TF, "transforms.transform.translation", "x", np.nan, "NaN"),
        (TF, "transforms.transform.rotation", "w", 0.0, "unit length"),
        (TF, "transforms", "child_frame_id", "", "PosePublisher"),
        (OBJECTS, "objects.twist.linear", "x", np.inf, "infinity"),
    ],
)
def test_bad_poses_are_left_out_with_one_warning(topic, part, field, value, words):
    scenario = scenario_of(BOX | {"velocity": [1, 0, 0]})
    messages = stream(topic, scenario)
    for _, message in messages[5:20:3]:
        entries, *path = part.split(".")
        target = getattr(message, entries)[0]
        for name in path:
            target = getattr(target, name)
        setattr(target, field, value)
    listener = Listener(scenario, bounded=True).hear(messages, stream(CLOCK, scenario))
    assert_same(listener.requests, list(scripted_requests(scenario)))
    (warning,) = listener.warnings
    assert words in warning


def test_played_waypoints_come_back_even_where_they_start_and_end_within_a_frame():
    rows = [[0.21, 0, 0], [0.433, 2, 0.1], [0.607, 3.5, 0.4], [0.813, 5, 1]]
    scenario = scenario_of(BOX | {"waypoints": rows})
    listener = Listener(scenario, bounded=True)
    for time in [0, *takewhile(lambda time: time < 1100 * MS, instants(scenario))]:
        messages = pose_messages(BagFactory(), scenario, time, scenario.scripted_poses(time))
        listener.hear([*messages.items(), (CLOCK, time)])
    for live, offline in zip(listener.requests, scripted_requests(scenario), strict=True):
        for poses, truth in zip(live.poses, offline.poses, strict=True):
            assert poses["box"].position == pytest.approx(truth["box"].position, abs=1e-4)
            assert poses["box"].travel == pytest.approx(truth["box"].travel, abs=1e-4)
            assert poses["box"].velocity == pytest.approx(truth["box"].velocity, abs=0.01)


def test_on_wall_time_the_script_and_its_duration_start_with_the_first_reading():
    scheduler = FrameScheduler(traffic(), print, bounded=True, own_script=True)
    scheduler.start_at(start := 1_700_000_000 * 10**9 + 30 * MS)
    requests = []
    for time in range(start, start + 2000 * MS, 10 * MS):
        requests += [*scheduler.tick(time), *scheduler.due()]
    front = [request for request in requests if request.radar == "front"]
    assert scheduler.finished
    assert [request.stamp - start for request in front] == list(range(70 * MS, 1000 * MS, 100 * MS))
    assert front[0].poses[0]["ego"].position[0] == pytest.approx(5 * 0.07)


def test_a_script_that_repeats_never_jumps_within_a_frame():
    scheduler = FrameScheduler(traffic(), print, own_script=True, repeats=True)
    scheduler.tick(0)
    scheduler.tick(30_000 * MS)
    requests = list(scheduler.due())
    assert len(requests) > 600
    for request in requests:
        first, *_, last = (poses["ego"].position[0] for poses in request.poses)
        assert first == pytest.approx(5 * (request.stamp % 10**9) / 1e9)
        assert 0 < last - first < 0.5
