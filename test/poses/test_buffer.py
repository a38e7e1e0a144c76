"""Poses and velocities recovered from samples, against motions in closed form."""

import numpy as np
import pytest
from poses.motions import MS, Circling, error, sample, steady

from radar_sim_ros.poses import buffer as buffer_module
from radar_sim_ros.poses.buffer import PRUNE_EVERY, SPARE_SAMPLES, PoseBuffer
from radar_sim_ros.scene.motion import State

KINEMATICS = ("position", "rotation", "velocity", "angular_velocity")


def no_report(subject, text):
    raise AssertionError(text)


def history_of(motion, times, twist=False, epoch=0):
    pose_buffer = PoseBuffer("map", ["body"], no_report)
    add = pose_buffer.add_object if twist else pose_buffer.add_transform
    for time in times:
        add("map", "body", sample(motion(time), time + epoch, twist))
    return pose_buffer


def worst(pose_buffer, motion, times, fields):
    return max(error(pose_buffer.states("body", [t])[0], motion(t), fields) for t in times)


@pytest.mark.parametrize("twist", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_scripted_motion_and_its_odometer_come_back_exactly_on_a_wall_clock(seed, twist):
    rng = np.random.default_rng(seed)
    motion, epoch = steady(rng), 1_800_000_000 * 10**9
    times = np.cumsum([0, *rng.integers(5 * MS, 40 * MS, 100)]).tolist()
    pose_buffer = history_of(motion, times, twist, epoch)
    assert pose_buffer.span("body") == (epoch, epoch + times[-1])
    for time in [0, times[-1], times[7], *rng.integers(0, times[-1], 20).tolist()]:
        assert error(pose_buffer.states("body", [time + epoch])[0], motion(time)) < 1e-8


@pytest.mark.parametrize("twist", [False, True])
def test_a_cornering_car_at_100_hz_is_right_to_a_micrometre(twist):
    motion = Circling(centre=(500_000.0, 5_000_000.0, 0.0))
    pose_buffer = history_of(motion, range(0, 2001 * MS, 10 * MS), twist)
    times = range(0, 2000 * MS, 17 * MS)
    assert worst(pose_buffer, motion, times, ["position"]) < 1e-6
    assert worst(pose_buffer, motion, times, ["travel"]) < 1e-6
    assert worst(pose_buffer, motion, times, ["velocity", "angular_velocity"]) < 5e-4


def test_velocity_from_poses_alone_is_of_third_order():
    motion, times = Circling(), range(500 * MS, 1500 * MS, 7 * MS)
    coarse, fine = (
        worst(history_of(motion, range(0, 2000 * MS, step * MS)), motion, times, ["velocity"])
        for step in (40, 20)
    )
    assert coarse / fine > 7


def test_a_body_whose_axis_swings_has_the_right_angular_velocity():
    rng = np.random.default_rng(0)
    outer, inner = steady(rng), steady(rng)

    def motion(time):
        return outer(time) @ inner(time)

    times = range(0, 900 * MS, 13 * MS)
    for twist, bar in [(True, 1e-5), (False, 2e-3)]:
        pose_buffer = history_of(motion, range(0, 1000 * MS, 10 * MS), twist)
        assert worst(pose_buffer, motion, times, ["rotation", "angular_velocity"]) < bar


def test_twists_tell_how_often_a_rotor_turned_between_samples():
    motion = steady(np.random.default_rng(1), spin=1000)
    pose_buffer = history_of(motion, range(0, 200 * MS, 20 * MS), twist=True)
    assert worst(pose_buffer, motion, range(0, 180 * MS, 7 * MS), KINEMATICS) < 1e-7


def test_a_state_does_not_depend_on_how_much_has_arrived_since():
    times = range(0, 1000 * MS, 50 * MS)
    early, late = (history_of(Circling(), times[:n]).states("body", [420 * MS]) for n in (10, 20))
    assert error(*early, *late) == 0


@pytest.mark.parametrize("seed", range(5))
def test_chains_compose_when_the_world_frame_is_not_the_root(seed):
    rng = np.random.default_rng(seed)
    world, crane, base, mount = steady(rng), steady(rng), steady(rng), steady(rng)(0)
    mount = State(mount.position, mount.rotation)
    pose_buffer = PoseBuffer("deck", ["body"], no_report)
    pose_buffer.add_static("base", "body", mount)
    edges = [("sea", "deck", world, 30), ("sea", "crane", crane, 70), ("crane", "base", base, 10)]
    for parent, child, motion, step in edges:
        assert pose_buffer.span("body") is None
        for time in range(0, 1000 * MS, step * MS):
            pose_buffer.add_transform(parent, child, sample(motion(time), time))
    assert pose_buffer.span("body") == (0, 980 * MS)
    for time in rng.integers(0, 980 * MS, 5).tolist():
        found = world(time) @ pose_buffer.states("body", [time])[0]
        assert error(found, crane(time) @ base(time) @ mount, KINEMATICS) < 1e-8


@pytest.mark.parametrize("seed", range(10))
def test_repeated_and_late_poses_do_no_harm(seed):
    rng = np.random.default_rng(seed)
    motion, pose_buffer = steady(rng), PoseBuffer("map", ["body"], no_report)
    times = list(range(0, 3000 * MS, 20 * MS))
    for at in sorted(rng.integers(5, 80, 8), reverse=True):
        times[at:at] = times[at - rng.integers(1, 5) : at][: rng.integers(1, 4)]
    for time in times:
        pose_buffer.clock = max(time, pose_buffer.clock or 0)
        pose_buffer.add_transform("map", "body", sample(motion(time), time))
    assert pose_buffer.span("body") == (0, times[-1])
    assert worst(pose_buffer, motion, range(0, times[-1], 99 * MS), KINEMATICS) < 1e-8


def test_memory_is_flat_and_the_odometer_survives_forgetting():
    motion, pose_buffer, sizes = (
        Circling(acceleration=0),
        PoseBuffer("map", ["body"], no_report),
        [],
    )
    for time in range(0, 100_000 * MS, 10 * MS):
        pose_buffer.clock = pose_buffer.needed_from = time
        pose = sample(motion(time), time, twist=True)
        pose_buffer.add_transform("map", "body", pose)
        pose_buffer.add_transform("map", f"passer_by_{time // 10**9}", pose)
        if time % (100 * MS) == 0:
            sizes.append(len(pose_buffer))
    assert max(sizes) < PRUNE_EVERY + 12 * SPARE_SAMPLES
    assert error(pose_buffer.states("body", [time])[0], motion(time)) < 1e-6


def test_memory_is_bounded_while_no_frame_can_be_made(monkeypatch):
    monkeypatch.setattr(buffer_module, "MAX_SAMPLES", 500)
    pose_buffer = history_of(lambda _: State(), range(0, 5000 * MS, MS))
    assert len(pose_buffer) < 500 + PRUNE_EVERY


def test_a_loop_in_the_tree_is_explained_rather_than_followed():
    pose_buffer = PoseBuffer("map", ["a"], no_report)
    pose_buffer.add_static("a", "b", State())
    pose_buffer.add_static("b", "a", State())
    assert pose_buffer.span("a") is None
    assert "but not on to 'map'" in pose_buffer.explain("a", 0)
