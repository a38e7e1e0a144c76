"""Faulty streams of poses give right frames or a message, and never an invented velocity."""

from functools import partial

import numpy as np
import pytest
from inputs.test_inputs import KINEMATICS, ON_EGO, Run, scenario_of
from messages import senders as send
from messages.senders import ARRAY, CAMERA, CAR, ODOM, SEDAN, moving
from poses.motions import MS, Circling, error

from radar_sim_ros.poses import buffer, time_cache
from radar_sim_ros.scene.motion import State


def ego_run(twists):
    return Run(scenario_of(*[ODOM] * twists, radars=[ON_EGO]))


def pose(time, state, twists):
    return send.odometry(time, state) if twists else send.transforms(time, {"ego": state})


@pytest.mark.parametrize("twists", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_a_teleport_moves_a_body_and_gives_it_no_speed(seed, twists, monkeypatch):
    monkeypatch.setattr(buffer, "PRUNE_EVERY", 7)
    rng = np.random.default_rng(seed)
    step = int(rng.choice([10, 20, 50]))
    jumps = [int(rng.integers(low, low + 300)) * MS for low in (200, 800)]
    legs = [
        moving(rng.normal(0, 30, 3), rng.normal(0, 6, 3), rng.uniform(0, 360), rng.normal())
        for _ in range(3)
    ]

    def leg(time):
        return legs[np.searchsorted(jumps, time, "right")]

    run = ego_run(twists).play(lambda t: [pose(t, leg(t)(t), twists)], end=1500, step=step)
    assert [request.index for request in run.requests] == list(range(15))
    for request in run.requests:
        last_sent = request.stamp // (step * MS) * step * MS
        times = run.scheduler.scenario.radar().pose_times(request.index)
        for time, poses in zip(times, request.poses, strict=True):
            assert error(poses["ego"], leg(last_sent)(time), KINEMATICS) < 1e-6
    travel = np.array([request.poses[0]["ego"].travel for request in run.requests])
    assert np.abs(np.diff(travel, axis=0)).max() < 3
    assert ["teleport" in warning for warning in run.warnings] == [True, True]


@pytest.mark.parametrize("at", [0, 50, 100, 400])
@pytest.mark.parametrize("stray", [moving([0, 0, 0]), moving([50, 0, 0], yaw_deg=170)])
def test_one_outlying_pose_is_left_out(at, stray):
    ego = moving([50, 0, 0], [3, 0, 0])
    run = ego_run(False).play(lambda t: [pose(t, (stray if t == at * MS else ego)(t), False)])
    assert len(run.requests) >= 8
    assert max(error(r.poses[0]["ego"], ego(r.stamp), KINEMATICS) for r in run.requests) < 1e-9
    assert "teleport" in run.warnings[0]


def test_a_jump_in_localisation_under_smooth_odometry_is_no_speed():
    ego = moving([0, 0, 0], [1, 0, 0])

    def messages(time):
        yield send.transforms(time, {"odom": moving([0.2 * (time >= 500 * MS), 0, 0])(0)})
        yield send.transforms(time, {"ego": ego(time)}, "odom")

    run = ego_run(False).play(messages, step=20)
    assert [r.poses[1]["ego"].velocity[0] for r in run.requests] == pytest.approx([1] * 10)


@pytest.mark.parametrize("twists", [False, True])
@pytest.mark.parametrize("step", [10, 100])
def test_hard_driving_a_sudden_start_and_a_crash_are_no_teleports(twists, step):
    def sudden(time):
        running = 300 * MS <= time < 700 * MS
        place = 15 * np.clip(time / 1e9 - 0.3, 0, 0.4)
        return State(np.array([place, 0, 0]), velocity=np.array([15.0 * running, 0, 0]))

    for motion in (Circling(radius=8, speed=9, acceleration=8), sudden):
        run = ego_run(twists).play(lambda t, m=motion: [pose(t, m(t), twists)], step=step)
        assert (len(run.requests), run.warnings) == (10, [])
    speeds = [poses["ego"].velocity[0] for request in run.requests for poses in request.poses]
    assert min(speeds) >= -1e-6
    assert max(speeds) <= 15.5


@pytest.mark.parametrize("twists", [False, True])
def test_a_body_rests_while_its_poses_pause_and_then_moves_on(twists):
    ego = moving([0, 0, 0], [5, 0, 0])
    run = ego_run(twists).play(
        lambda t: [pose(t, ego(t), twists)] * (not 500 * MS < t < 3000 * MS), end=3500
    )
    speeds = [request.poses[0]["ego"].velocity[0] for request in run.requests]
    assert speeds == pytest.approx([5] * 6 + [0] * 24 + [5] * 5)
    (warning,) = run.warnings
    assert "no poses from 0.500 s to 3.000 s" in warning


@pytest.mark.parametrize("twists", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_poses_that_are_late_doubled_swapped_lost_or_nan_do_no_harm(seed, twists, monkeypatch):
    monkeypatch.setattr(buffer, "PRUNE_EVERY", 11)
    rng, ego = np.random.default_rng(seed), moving([9, 9, 0], [6, -2, 0], 30, 0.4)
    events = []
    for time in range(0, 3500 * MS, 20 * MS):
        events.append((time + 100 * MS * (seed % 3 - 1), send.clock(time)))
        for _ in range(rng.choice([0, 1, 2], p=[0.1, 0.7, 0.2]) if time else 1):
            event = pose(time, ego(time), twists)
            if time and rng.uniform() < 0.05:
                place = event[1].pose.pose.position if twists else None
                (place or event[1].transforms[0].transform.translation).x = np.nan
            events.append((time + rng.exponential(60 * MS) * (rng.uniform() < 0.2 < time), event))
    run = ego_run(twists).hear(*(event for _, event in sorted(events, key=lambda e: e[0])))
    indices = [request.index for request in run.requests]
    assert indices == list(range(indices[0], indices[-1] + 1))
    assert indices[0] <= 1
    assert indices[-1] >= 22
    assert max(error(r.poses[0]["ego"], ego(r.stamp), KINEMATICS) for r in run.requests) < 1e-7
    assert all("NaN" in warning for warning in run.warnings)


@pytest.mark.parametrize("twists", [False, True])
def test_one_pose_stamped_far_ahead_does_not_shut_out_the_rest(twists):
    ego = moving([0, 0, 0], [5, 0, 0])

    def messages(time):
        yield pose(time, ego(time), twists)
        if time == 450 * MS:
            yield pose(17 * 10**17, ego(time), twists)

    run = ego_run(twists).play(messages)
    assert len(run.requests) == 10
    assert max(error(r.poses[1]["ego"], ego(0), ["velocity"]) for r in run.requests) < 1e-9


def test_a_clock_that_is_set_to_the_date_does_not_ask_for_the_frames_between():
    run = Run(scenario_of()).play(lambda _: [], end=200)
    run.play(lambda _: [], start=17 * 10**11, end=17 * 10**11 + 200)
    assert [request.index for request in run.requests] == [0, 1, 17 * 10**9, 17 * 10**9 + 1]
    assert "jumped on" in run.warnings[0]


def test_a_frame_that_never_comes_is_missing_and_a_similar_name_is_suggested():
    run = ego_run(False).play(
        lambda time: [send.transforms(time, {"Ego1": State(), "ego_": State()})]
    )
    assert run.scheduler.missing == ["ego"]
    assert "did you mean 'ego_'" in run.scheduler.blocked_reason


def test_a_frame_with_two_parents_is_reported():
    ego = moving([0, 0, 0], [5, 0, 0])
    run = ego_run(False).play(
        lambda t: [send.transforms(t, {"ego": ego(t)}, parent) for parent in ("map", "odom")]
    )
    assert run.requests == []
    assert "two publishers" in run.warnings[0]


@pytest.mark.parametrize("seed", range(6))
def test_no_mixture_of_faults_crashes_or_gives_a_pose_that_is_not_finite(seed, monkeypatch):
    monkeypatch.setattr(buffer, "PRUNE_EVERY", 5)
    monkeypatch.setattr(time_cache, "ODOMETER_BATCH", 3)
    rng = np.random.default_rng(seed)
    radars = [ON_EGO, ON_EGO | {"name": "cued", "trigger": CAMERA.name}]
    scenario = scenario_of(ARRAY, radars=radars, objects=[{"name": "box", "asset": "box"}])
    run, now, path = Run(scenario), 0, moving([0, 0, 0], [5, 0, 0])

    def rarely(share=0.06):
        return rng.uniform() < share

    for _ in range(150):
        now = 0 if rarely(0.01) else now + (1500 if rarely(0.01) else 40) * MS
        run.hear(send.clock(now))
        for kind in rng.permutation(5):
            time = max(now + int(rng.normal(0, 900 * MS)) * rarely(), 0)
            state = moving(rng.normal(0, 20, 3), yaw_deg=90)(0) if rarely() else path(time)
            there = {n: (CAR, SEDAN, state) for n in range(3) if not rarely(0.2)}
            parent = "lost" if rarely(0.01) else "map"
            event = [
                partial(send.transforms, time, {"ego": state}, "odom"),
                partial(send.transforms, time, {"odom": State()}, parent),
                partial(send.actors, time, there),
                partial(send.own_list, time, {"box": ("", (0, 0, 0), state)}),
                partial(send.camera, time),
            ][kind]
            if not rarely(0.1):
                run.hear(event())
        assert isinstance(run.scheduler.blocked_reason or "", str)
        assert set(run.scheduler.missing) <= {"ego", "box", ARRAY.name, CAMERA.name}
    states = [s for request in run.requests for poses in request.poses for s in poses.values()]
    assert len(run.requests) > 10
    assert np.isfinite([[s.position, s.velocity, s.travel] for s in states]).all()
