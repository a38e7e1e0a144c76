"""The built package, launched on real ROS 2 and observed from a second process."""

import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import time

import pytest
from recording.bags import read_bag, xyz
from ros.live import ADC, EGO, FRONT, LABELS, OTHERS, POLE, STREET, assert_same, indices, offline

from benchmarks.workload import lone_pole
from radar_sim_ros.base.signals import DUPLICATE_SECONDS
from radar_sim_ros.frame import POINT
from radar_sim_ros.inputs.adapters import time_of
from radar_sim_ros.messages.topics import CLOCK, OBJECTS, TF
from radar_sim_ros.scenario.scenario import load_scenario


@pytest.mark.parametrize("rmw", ["rmw_fastrtps_cpp", "rmw_cyclonedds_cpp"])
def test_a_node_slower_than_the_player_publishes_and_records_the_offline_frames(ros, tmp_path, rmw):
    from sensor_msgs_py.point_cloud2 import read_points

    corner = {"name": "corner", "sensor": "awr1843", "time_offset": 0.41, "outputs": ["points"]}
    scenario = STREET | {"radars": [FRONT, corner | {"position": [3, 4, 1]}]}
    ros.listen(scenario)
    ros.launch(scenario, rate=1000, record="live")
    assert ros.finish() == 0
    expected = offline(scenario, tmp_path / "offline", live=tmp_path / "live")
    recorded = read_bag(tmp_path / "live")
    assert indices(expected[ADC]) == list(range(6))
    assert expected.keys() == ros.heard.keys()
    for name, messages in expected.items():
        assert_same(ros.heard[name], messages)
        assert_same(recorded[name], messages)
    for cloud in ros.heard["/radar/front/points"]:
        points = read_points(cloud)
        assert points.dtype == POINT
        assert 1 in points["object_id"]


def test_ros2_bag_reads_and_plays_an_offline_bag(ros, tmp_path):
    expected = offline(STREET | {"duration": 0.3}, tmp_path / "bag")
    info = subprocess.check_output(["ros2", "bag", "info", tmp_path / "bag"], text=True)
    assert f"{ADC} | Type: radar_sim_ros/msg/RadarCube | Count: 3" in info
    ros.listen(STREET)
    ros.start("ros2", "bag", "play", "bag", "--start-paused", "--wait-for-all-acked", "0")
    ros.resume_playback()
    assert ros.finish() == 0
    for name, messages in expected.items():
        assert_same(ros.heard[name], messages)


def test_tf_alone_gives_the_offline_frames_across_a_pause_and_a_restart(ros, tmp_path):
    runs = [STREET, STREET | {"objects": [EGO | {"position": [-1, 1, 0]}, *OTHERS]}]
    first, second = map(load_scenario, runs)
    followers = [
        {"name": o["name"], "asset": o["asset"], "frame": o["name"]} for o in (EGO, *OTHERS[:2])
    ]
    ros.listen(STREET)
    ros.launch(STREET | {"objects": [*followers, OTHERS[2]]}, player="false")
    ros.connect()

    ros.play(first, range(0, 600, 10), [TF])
    ros.while_running(lambda: ros.play(first, [250], [CLOCK]) or len(ros.heard[ADC]) >= 3)
    # The poses reach frame 5, and the clock stands at 0.25 s.
    ros.play(first, [250] * 200, [CLOCK])
    assert indices(ros.heard[ADC]) == [0, 1, 2]

    ros.play(first, range(260, 600, 10), [CLOCK])
    ros.play(second, range(0, 600, 10))
    ros.while_running(lambda: len(ros.heard[ADC]) >= 8)
    ros.press_ctrl_c()
    assert ros.finish() == 0
    assert "jumped back" in ros.errors
    before, after = (offline(run, tmp_path / str(i)) for i, run in enumerate(runs))
    for name in (ADC, LABELS, "/radar/front/points"):
        assert_same(ros.heard[name], before[name] + after[name])


def queue_frames(ros, count, **arguments):
    """Launch, and move the clock on by `count` frames at once."""
    ros.listen(POLE)
    ros.launch(POLE, player="false", record="live", **arguments)
    ros.connect()
    script = load_scenario(POLE)
    ros.while_running(lambda: ros.play(script, [100 * count], [CLOCK]) or ros.heard[LABELS])


def test_ctrl_c_finishes_the_backlog(ros, tmp_path):
    queue_frames(ros, 40)
    ros.press_ctrl_c()
    assert ros.finish() == 0
    assert indices(ros.heard[ADC]) == indices(read_bag(tmp_path / "live")[ADC]) == list(range(40))


def test_a_growing_lag_is_reported_and_a_second_ctrl_c_says_what_was_left(ros, tmp_path):
    reports = ros.hear_diagnostics()
    queue_frames(ros, 2500)
    ros.while_running(lambda: reports and int(reports[-1]["frames_made"]))
    script = load_scenario(POLE)

    def is_queued():
        ros.play(script, [500_000], [CLOCK])
        return int(reports[-1]["backlog"]) > 2500

    ros.while_running(is_queued)
    assert "behind the clock and the lag is growing" in ros.errors
    ros.press_ctrl_c()
    ros.while_running(lambda: "Ctrl-C again" in ros.errors)
    time.sleep(1.1 * DUPLICATE_SECONDS)
    ros.press_ctrl_c()
    assert ros.finish() != 0
    made, left = map(int, re.search(r"after (\d+) frames with (\d+) left", ros.errors).groups())
    assert made + left == 5000
    assert indices(read_bag(tmp_path / "live")[ADC]) == list(range(made))


def test_a_full_backlog_is_an_error_and_what_it_holds_is_still_made(ros, tmp_path):
    queue_frames(ros, 40, max_backlog=3)
    assert ros.finish() != 0
    assert "max_backlog = 3 frames, so frame 3 of 'front'" in ros.errors
    assert "cannot be held" in ros.errors
    assert indices(read_bag(tmp_path / "live")[ADC]) == [0, 1, 2]


def test_the_death_of_the_simulation_process_ends_the_launch_with_a_readable_bag(ros, tmp_path):
    queue_frames(ros, 5000, workers=1)
    os.kill(ros.pid_of("workers.serve"), signal.SIGKILL)
    assert ros.finish() != 0
    assert "the simulation process died of SIGKILL" in ros.errors
    assert indices(read_bag(tmp_path / "live")[ADC])[0] == 0


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"duraton": 1}, "scene.yaml: unknown key 'duraton'"),
        ({"objects": [OTHERS[2] | {"material": "cheese"}]}, "'cheese'"),
        ({"objects": [OTHERS[2] | {"frame": "base_link"}]}, "player:=false"),
    ],
    ids=["key", "material", "frame"],
)
def test_a_bad_scenario_ends_the_launch_with_a_message(ros, tmp_path, change, words):
    ros.launch(POLE | change, record="live")
    assert ros.finish() != 0
    assert words in ros.errors
    assert not list(tmp_path.glob("live/*"))


def test_a_full_backlog_holds_the_player_and_no_frame_is_lost(ros, tmp_path):
    scenario = POLE | {"duration": 6.0}
    cubes, reports = ros.count_cubes(), ros.hear_diagnostics()
    ros.launch(scenario, rate=1000, max_backlog=4, record="live")
    assert ros.finish() == 0
    assert cubes == indices(read_bag(tmp_path / "live")[ADC]) == list(range(60))
    assert max(int(report["backlog"]) for report in reports) < 30


def test_in_lockstep_the_players_clock_waits_for_each_frame(ros, tmp_path):
    ros.launch(POLE | {"duration": 1.0}, rate=1000, pacing="lockstep", record="live")
    sent = []
    for name, kind in (ADC, "radar_sim_ros/msg/RadarCube"), (CLOCK.name, CLOCK.type):
        ros.note_sending(name, kind, sent)
    assert ros.finish() == 0
    assert indices(read_bag(tmp_path / "live")[ADC]) == list(range(10))
    clock, lags = 0, []
    for _, message in sorted(sent, key=lambda entry: entry[0]):
        if hasattr(message, "clock"):
            clock = time_of(message.clock)
        else:
            lags.append(clock - time_of(message.header.stamp))
    assert len(lags) == 10
    assert max(lags) < 100_000_000


def test_latest_makes_only_the_newest_frame_and_counts_the_others(ros, tmp_path):
    reports = ros.hear_diagnostics()
    queue_frames(ros, 40, pacing="latest")
    ros.while_running(lambda: reports and reports[-1]["frames_skipped"] == "39")
    ros.press_ctrl_c()
    assert ros.finish() == 0
    assert indices(ros.heard[ADC]) == [39]
    assert "made 1 frames, and skipped 39 to keep up" in ros.errors


def test_a_missing_clock_and_a_missing_frame_are_named_and_best_effort_poses_are_heard(ros):
    from rclpy.qos import qos_profile_sensor_data

    followed = STREET | {"objects": [{"name": "ego", "asset": "car", "frame": "ego"}, OTHERS[2]]}
    labels, reports = ros.hear(LABELS, "radar_sim_ros/msg/RadarLabels"), ros.hear_diagnostics()
    ros.launch(followed, player="false")
    ros.while_running(lambda: "nothing has come on /clock" in ros.errors)
    ros.connect(qos=qos_profile_sensor_data)
    ros.while_running(lambda: reports and reports[-1]["missing_frames"] == "ego")
    ros.while_running(lambda: "no pose of 'ego'" in reports[-1]["message"])
    script, ticks = load_scenario(STREET), itertools.count(0, 10)
    ros.while_running(lambda: ros.play(script, [next(ticks)]) or len(labels) >= 3)
    truth = script.scripted_poses(time_of(labels[2].header.stamp))
    assert xyz(labels[2].radar_pose.position) == pytest.approx(
        script.locate("front", truth).position, abs=1e-4
    )
    ros.while_running(lambda: reports[-1]["missing_frames"] == "")


def test_it_takes_a_namespace_and_qos_overrides_and_serves_other_software(ros, tmp_path):
    pytest.importorskip("radar_msgs")
    from sensor_msgs_py.point_cloud2 import read_points

    topic = "/car/radar/front"
    overrides = {f"qos_overrides.{topic}/labels.publisher.reliability": "best_effort"}
    (tmp_path / "qos.yaml").write_text(json.dumps({"/**": {"ros__parameters": overrides}}))
    clouds = ros.hear(f"{topic}/points", "sensor_msgs/msg/PointCloud2")
    scans = ros.hear(f"{topic}/scan", "radar_msgs/msg/RadarScan")
    markers = ros.hear(f"{topic}/markers", "visualization_msgs/msg/MarkerArray")
    ros.launch(STREET | {"duration": None}, namespace="car", params_file="qos.yaml", rate=0.5)
    ros.while_running(lambda: clouds and scans and markers)

    (offer,) = ros.node.get_publishers_info_by_topic(f"{topic}/labels")
    assert offer.qos_profile.reliability.name == "BEST_EFFORT"
    assert "every_frame, latest or lockstep" in ros.describe("/car/radar", "pacing")
    points = read_points(clouds[0])
    assert len(points)
    assert [r.range for r in scans[0].returns] == pytest.approx(points["range"])
    assert [r.doppler_velocity for r in scans[0].returns] == pytest.approx(points["velocity"])
    assert {m.text for m in markers[0].markers if m.text} >= {"lead", "walker", "pole"}
    lead = next(m for m in markers[0].markers if m.ns == "objects" and m.id == 1)
    assert xyz(lead.pose.position)[:2] == pytest.approx((9.7, 1), abs=0.1)

    command = ["ros2", "run", "radar_sim_ros", "nearest_target", "--ros-args", "-r", "__ns:=/car"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as example:
        line = next(line for line in example.stderr if b"[INFO]" in line)
        os.killpg(example.pid, signal.SIGKILL)
    assert re.search(rb"nearest: \d+\.\d+ m", line)


@pytest.mark.parametrize("rmw", ["rmw_fastrtps_cpp", "rmw_cyclonedds_cpp"])
def test_every_large_cube_reaches_a_default_subscriber_and_the_bag(ros, tmp_path, rmw):
    cubes = ros.count_cubes()
    ros.launch(lone_pole(mebibytes=8, frames=25), rate=1000, record="live")
    assert ros.finish() == 0
    recorded = read_bag(tmp_path / "live")[ADC]
    shutil.rmtree(tmp_path / "live")
    assert recorded[0].data.nbytes == 8 * 2**20
    assert cubes == indices(recorded) == list(range(25))


def test_frames_from_before_dds_has_found_a_subscriber_still_reach_it(ros):
    """The simulator does not wait for /radar/ready, and never uses its publisher of objects."""
    from radar_sim_ros.ros.middleware import publisher

    ros.senders = {topic: publisher(ros.node, topic, 10) for topic in (CLOCK, OBJECTS)}
    ros.launch(POLE, player="false")
    script = load_scenario(POLE)
    while not ros.senders[CLOCK].get_subscription_count():
        ros.play(script, [0], [CLOCK])
    ros.play(script, [0] * 50 + [250] * 50, [CLOCK])
    cubes = ros.count_cubes()
    ros.while_running(lambda: ros.play(script, [250], [CLOCK]) or len(cubes) >= 3)
    assert cubes == [0, 1, 2]
