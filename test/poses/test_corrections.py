"""A localiser's corrections move a robot and are never its motion (REP 105)."""

import numpy as np
import pytest
from inputs.test_inputs import KINEMATICS, ON_EGO, Run, scenario_of
from messages import senders as send
from messages.senders import moving
from poses.motions import MS, error

from radar_sim_ros.messages.topics import TF_STATIC
from radar_sim_ros.poses import buffer
from radar_sim_ros.poses.corrections import is_corrected_frame


@pytest.mark.parametrize("odom", ["odom", "r1/odom", "r1_odom", "odom_combined"])
@pytest.mark.parametrize("period", [20, 100, 500])
@pytest.mark.parametrize("speed", [0, 1.5])
def test_corrections_of_any_size_and_rate_move_the_pose_and_leave_the_speed(
    odom, period, speed, monkeypatch
):
    monkeypatch.setattr(buffer, "PRUNE_EVERY", 7)
    rng, ego = np.random.default_rng(period), moving([30, 5, 0], [speed, 0, 0])
    steps = np.cumsum(rng.normal(0, [0.05, 0.05, 0.3], (101, 3)), axis=0)

    def correction(time):
        x, y, yaw = steps[time // (period * MS)]
        return moving([x, y, 0], yaw_deg=yaw)(0)

    def messages(time):
        if time % (period * MS) == 0:
            yield send.transforms(time, {odom: correction(time)})
        yield send.transforms(time, {"ego": ego(time)}, odom)

    run = Run(scenario_of(radars=[ON_EGO])).play(messages, end=1600, step=20)
    assert [request.index for request in run.requests[:15]] == list(range(15))
    for request in run.requests:
        times = run.scheduler.scenario.radar().pose_times(request.index)
        for time, poses in zip(times, request.poses, strict=True):
            expected = correction(request.stamp) @ ego(time)
            assert error(poses["ego"], expected, (*KINEMATICS, "travel")) < 1e-9
    assert run.warnings == []


def test_a_robot_that_only_corrections_move_is_reported():
    def messages(time):
        yield send.transforms(time, {"odom": moving([0, 0, 0], [1, 0, 0])(time)})

    mount = send.transforms(0, {"ego": moving([0, 0, 0])(0)}, "odom", TF_STATIC)
    run = Run(scenario_of(radars=[ON_EGO])).hear(mount).play(messages, step=20)
    assert ["REP 105" in warning for warning in run.warnings] == [True]


def test_a_followed_body_is_not_taken_for_odom_by_a_word_in_its_name():
    followed = ["odom_sensor", "odom"]
    frames = ["odom_sensor", "odom", "r2/map", "map_table", "odometer", "odom/base_link"]
    assert [f for f in frames if is_corrected_frame(f, followed)] == ["odom", "r2/map"]


@pytest.mark.parametrize("odometry_starts", [0, 200])
def test_the_frame_of_an_odometry_input_is_corrected_whatever_its_name(odometry_starts):
    def messages(time):
        yield send.transforms(time, {"local": moving([0.05 * (time >= 500 * MS), 0, 0])(0)})
        if time >= odometry_starts * MS:
            yield send.odometry(time, moving([0, 0, 0], [1, 0, 0])(time), parent="local")

    run = Run(scenario_of(send.ODOM, radars=[ON_EGO])).play(messages, step=100)
    speeds = [poses["ego"].velocity[0] for request in run.requests for poses in request.poses]
    assert len(speeds) >= 16 and speeds == pytest.approx([1] * len(speeds))
