from types import SimpleNamespace

import pytest

from radar_sim_ros.errors import UserError
from radar_sim_ros.poses.frame_timing import PeriodicTiming
from radar_sim_ros.ros.cosim.pacing import (
    OVERRUN,
    POSE_SECONDS,
    REPEAT_SECONDS,
    STEP_SECONDS,
    Pacer,
)
from radar_sim_ros.ros.node.diagnostics import LagGrowth, RealTimeFactor
from radar_sim_ros.ros.node.frame_queue import Backlog, Job
from radar_sim_ros.ros.node.parameters import read_options
from radar_sim_ros.scenario.scenario import load_scenario

SCENARIO = load_scenario({"objects": [], "radars": [{"name": "front", "sensor": "awr1843"}]})
NEEDS = [SCENARIO.radar().pose_times(index)[-1] for index in range(3)]


class Buttons:
    hint, connected = "plug it in", True

    def __init__(self, lockstep, paused=False):
        self.pressed, self.wall = [], 0.0
        self.pacer = Pacer(self.next_step, self, lockstep, 10, paused, wall=lambda: self.wall)

    def next_step(self):
        if self.lacks_poses:
            return self.pacer.clock + 1, True
        return PeriodicTiming(SCENARIO.radar(), None).next_need(self.pacer.clock), False

    def pause(self, clock):
        self.pressed.append("pause")

    def resume(self):
        self.pressed.append("resume")

    def step(self, clock, target, tick):
        self.pressed.append(target)
        return target

    def after(self, seconds=0.01, clock=None, left=0, lacks_poses=False, ready=True):
        self.wall, self.pressed = self.wall + seconds, []
        if clock is not None:
            self.pacer.observe(clock)
        self.lacks_poses = lacks_poses
        self.pacer.update(left, ready)
        return self.pressed


def test_a_full_backlog_holds_the_simulator_until_it_has_halved():
    buttons = Buttons(lockstep=False)
    pressed = [buttons.after(left=left) for left in (9, 10, 11, 6, 5, 9)]
    assert pressed == [[], ["pause"], [], [], ["resume"], []]


def test_a_hold_is_sent_again_only_if_the_clock_goes_on():
    buttons = Buttons(lockstep=False)
    assert buttons.after(clock=5, left=10) == ["pause"]
    assert buttons.after(60, clock=5, left=10) == []
    assert buttons.after(clock=1, left=10) == ["pause"]


def test_a_simulator_that_starts_paused_is_resumed_once_the_node_is_ready_and_until_it_runs():
    buttons = Buttons(lockstep=False, paused=True)
    buttons.connected = False
    assert "start it by hand, or plug it in" in buttons.pacer.blocked_reason
    buttons.connected = True
    assert buttons.after(60, clock=0, ready=False) == []
    assert [buttons.after(), buttons.after()] == [["resume"], []]
    assert buttons.after(REPEAT_SECONDS, clock=0) == ["resume"]
    assert buttons.pacer.blocked_reason is None
    for _ in range(round(STEP_SECONDS / REPEAT_SECONDS)):
        buttons.after(1.1 * REPEAT_SECONDS)
    assert "cannot be started" in buttons.pacer.blocked_reason
    assert buttons.after(60, clock=1) == buttons.after(60) == []
    assert buttons.pacer.blocked_reason is None
    assert buttons.after(left=10) == ["pause"]


def test_the_backlog_overflows_only_if_the_simulator_is_out_of_reach_or_takes_no_notice():
    buttons = Buttons(lockstep=False)
    assert buttons.pacer.overflow(10) is None
    assert "went on" in buttons.pacer.overflow(10 + OVERRUN)
    buttons.connected = False
    assert buttons.pacer.overflow(9) is None
    assert "plug it in" in buttons.pacer.overflow(10)


def test_lockstep_steps_to_each_frame_once_the_one_before_is_out():
    buttons = Buttons(lockstep=True)
    assert buttons.after(clock=0) == ["pause"]
    assert buttons.after() == [NEEDS[0]]
    assert buttons.after() == []
    assert buttons.after(clock=NEEDS[0], left=1) == []
    assert buttons.after(60, left=1) == []
    assert buttons.after() == [NEEDS[1]]


def test_lockstep_waits_for_a_steps_poses_but_not_for_ever():
    buttons = Buttons(lockstep=True)
    buttons.after(clock=0), buttons.after()
    assert buttons.after(clock=NEEDS[0], lacks_poses=True) == []
    assert buttons.after(POSE_SECONDS * 1.1, lacks_poses=True) == [NEEDS[0] + 1]


def test_a_step_that_does_nothing_is_sent_again_and_reported():
    buttons = Buttons(lockstep=True)
    buttons.after(clock=0), buttons.after()
    assert buttons.pacer.blocked_reason is None
    assert buttons.after(STEP_SECONDS * 1.1) == [NEEDS[0]]
    assert "does not move" in buttons.pacer.blocked_reason


def test_latest_keeps_one_frame_of_each_radar_in_its_turn():
    backlog = Backlog()
    for radar, index in ("fast", 0), ("slow", 0), ("fast", 1), ("fast", 2):
        backlog.add(Job(SimpleNamespace(radar=radar, index=index), SCENARIO, latest=True))
    assert [(j.request.radar, j.request.index) for j in backlog.jobs] == [("fast", 2), ("slow", 0)]
    assert backlog.skipped == 2


def test_a_change_to_latest_skips_no_frame_that_was_requested_before():
    backlog = Backlog()
    for index in range(5):
        backlog.add(Job(SimpleNamespace(radar="front", index=index), SCENARIO, latest=index > 1))
    assert [job.request.index for job in backlog.jobs] == [0, 1, 4]


def test_the_real_time_factor_starts_afresh_with_the_clock():
    speed = RealTimeFactor()
    readings = [(0, None), (1, 10**9), (3, 2 * 10**9), (4, 0), (5, 2 * 10**9)]
    assert [speed.update(*reading) for reading in readings] == [0, 0, 0.5, 0, 2]


def options(pacing="", **given):
    return read_options(lambda name, default, _: given.get(name, default), SCENARIO, pacing)


@pytest.mark.parametrize(
    "text", ["/a,/b/c", "a, b/c", "['/a', '/b/c']", "/a /b/c /radar/front/adc"]
)
def test_topics_to_record_are_read_as_people_type_them(text):
    assert options(record="bag", record_topics=text).record_topics == ("/a", "/b/c")


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"pacing": "lockstp"}, "lockstep"),
        ({"max_backlog": 0}, "at least 1"),
        ({"workers": -1}, "from 0"),
        ({"record_topics": "/a"}, "record:="),
    ],
)
def test_a_bad_parameter_is_named(given, words):
    with pytest.raises(UserError, match=words):
        options(**given)


def test_a_lag_is_reported_as_it_grows_and_not_while_it_stands_or_shrinks():
    growth, lags = LagGrowth(), [4, 3, 0.2, 0.7, 1.3, 1.4, 1.3, 2.0, 2.4]
    assert [lag for lag in lags if growth.update(lag)] == [1.3, 2.4]


def test_a_recording_takes_both_of_tfs_topics_or_neither():
    assert options(record="bag", record_topics="/tf_static").record_topics == ("/tf_static", "/tf")


@pytest.mark.parametrize(("record", "demo"), [("", True), ("bag", True), ("", False)])
def test_only_the_demo_goes_on_past_its_duration_and_only_unrecorded(record, demo):
    given = {"player": True, "stop_at_duration": True, "record": record}
    scenario = SCENARIO.model_copy(update={"duration": 1.0})
    read = read_options(lambda name, default, _: given.get(name, default), scenario, demo=demo)
    assert read.stop_at_duration == bool(record or not demo)
