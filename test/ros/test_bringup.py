"""The node on real ROS 2, among the other nodes of a robot."""

import itertools
import json
import os
import re
import signal
import subprocess
import sys
import time
from collections import defaultdict

import numpy as np
import pytest
from recording.bags import read_bag, stamp_of, xyz
from ros.live import ADC, EGO, FRONT, LABELS, OTHERS, POLE, STREET, indices

from radar_sim_ros.inputs.adapters import time_of
from radar_sim_ros.messages.topics import CLOCK, TF, TF_STATIC
from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.scene.motion import State

LABELS_TYPE = "radar_sim_ros/msg/RadarLabels"
VIEWER = """
import rclpy
from radar_sim_ros.ros.middleware import message_class
rclpy.init()
node = rclpy.create_node("viewer")
kind = message_class("radar_sim_ros/msg/RadarCube")
node.create_subscription(kind, "/radar/front/adc", lambda _: open("viewed", "w").close(), 10)
rclpy.spin(node)
"""


def hear_tf(ros):
    """A function that gives each frame's transforms so far."""
    heard = [ros.hear(topic.name, topic.type, topic.latched) for topic in (TF, TF_STATIC)]

    def by_frame():
        found = defaultdict(list)
        for item in (t for messages in heard for m in messages for t in m.transforms):
            found[item.child_frame_id].append(item)
        return found

    return by_frame


def parents(tree):
    return {frame: {item.header.frame_id for item in items} for frame, items in tree.items()}


def test_the_demo_repeats_its_street_for_a_late_subscriber_until_it_is_stopped(ros):
    clocks, tree = ros.hear(CLOCK.name, CLOCK.type), hear_tf(ros)
    ros.launch(None, rate=10)
    ros.while_running(lambda: clocks and clocks[-1].clock.sec >= 16)
    labels = ros.hear(LABELS, LABELS_TYPE)
    ros.while_running(lambda: len(labels) >= 3)
    ros.press_ctrl_c()
    assert ros.finish() == 0

    assert set(np.diff(indices(labels))) == {1}
    for message in labels:
        seconds = stamp_of(message) % (5 * 10**9) / 1e9
        assert message.radar_pose.position.x == pytest.approx(2.3 + 3 * seconds)
        assert any(label.name == "lead" and label.visible for label in message.labels)
    assert min(np.diff([time_of(message.clock) for message in clocks])) >= 0
    assert parents(tree())["ego"] == {"map"}
    assert max(item.transform.translation.x for item in tree()["ego"]) < 15
    made, unread = map(int, re.search(r"stopped: made (\d+) .* (\d+) that", ros.errors).groups())
    assert (made, unread) == (len(labels), labels[0].frame_index)
    assert "jumped" not in ros.errors


def test_two_robots_with_like_named_frames_keep_apart_on_tf_and_share_one_clock(ros, tmp_path):
    groups, sides = "", {"r1": 0.0, "r2": 18.0}
    for robot, y in sides.items():
        ego = EGO | {"position": [0, y, 0], "velocity": [3, 0, 0], "angular_velocity": [0, 0, 0]}
        scenario = STREET | {"objects": [ego, OTHERS[2]], "duration": 0.3}
        (tmp_path / f"{robot}.yaml").write_text(json.dumps(scenario))
        groups += f"""<group><push-ros-namespace namespace="{robot}"/>
            <include file="$(find-pkg-share radar_sim_ros)/launch/sim.launch.py">
            <arg name="scenario" value="{robot}.yaml"/><arg name="record" value="{robot}"/>
            </include></group>"""
    (tmp_path / "fleet.launch.xml").write_text(f"<launch>{groups}</launch>")
    heard = {robot: ros.hear(f"/{robot}{LABELS}", LABELS_TYPE) for robot in sides}
    tree = hear_tf(ros)
    ros.start("ros2", "launch", "fleet.launch.xml")
    assert ros.finish() == 0

    assert all(len(found) == 1 for found in parents(tree()).values())
    for robot, y in sides.items():
        assert indices(heard[robot]) == [0, 1, 2]
        (frame,) = {labels.header.frame_id for labels in heard[robot]}
        assert read_bag(tmp_path / robot)[LABELS][0].header.frame_id == frame
        (carrier,) = parents(tree())[frame]
        assert {item.transform.translation.y for item in tree()[carrier]} == {y}
    assert "give the radar a `frame_id`" in ros.errors
    assert ros.errors.count("the scenario has ended: made 3 frames") == 2
    assert "jumped" not in ros.errors
    assert "exception" not in ros.output


def test_on_wall_time_frames_come_and_leave_a_robots_own_frames_alone(ros):
    from radar_sim_ros.ros.middleware import RosFactory, publisher

    make, tree = RosFactory(), hear_tf(ros)
    description = publisher(ros.node, TF_STATIC, 1)

    def describe(*frames):
        links = [make.transform(1, "base_link", name, State(np.ones(3))) for name in frames]
        description.publish(make(TF.type, transforms=links))

    describe("radar_link")
    linked = {"name": "top", "sensor": "awr1843", "frame_id": "radar_link", "frame": "base_link"}
    radars = [FRONT, linked | {"position": [1, 1, 1]}]
    scenario = STREET | {"duration": None, "objects": [EGO, OTHERS[2]], "radars": radars}
    labels = ros.hear(f"/car{LABELS}", LABELS_TYPE)
    clouds = ros.hear("/car/radar/top/points", "sensor_msgs/msg/PointCloud2")
    started = time.time_ns()
    ros.launch(scenario, use_sim_time="false", namespace="car", pacing="latest")
    ros.while_running(lambda: "publish it on /tf or /car/radar/objects" in ros.errors)
    odometry = publisher(ros.node, TF, 100)

    def drive():
        link = make.transform(time.time_ns(), "map", "base_link", State())
        odometry.publish(make(TF.type, transforms=[link]))

    ros.node.create_timer(0.02, drive)
    ros.while_running(lambda: labels and clouds and "ego" in tree())
    assert started < stamp_of(labels[0]) < time.time_ns()
    assert (labels[0].header.frame_id, clouds[0].header.frame_id) == ("front", "radar_link")
    assert np.linalg.norm(xyz(labels[0].radar_twist.linear)) > 2
    assert (len(tree()["radar_link"]), parents(tree())["front"]) == (1, {"ego"})
    assert not ros.node.count_publishers(CLOCK.name)

    describe("radar_link", "front")
    ros.while_running(lambda: labels[-1].header.frame_id == "car/front")
    latecomer = ros.hear(TF_STATIC.name, TF.type, latched=True, fresh=True)
    ros.while_running(lambda: len(latecomer) == 2)
    frames = [item.child_frame_id for message in latecomer for item in message.transforms]
    assert sorted(frames) == ["car/front", "front", "radar_link"]


@pytest.mark.parametrize("rmw", ["rmw_fastrtps_cpp", "rmw_cyclonedds_cpp"])
def test_with_latest_a_stopped_viewer_holds_up_nobody(ros, tmp_path, rmw):
    """Frames come while DDS still counts the viewer, which it does for 10 s or more."""
    scenario, cubes = POLE | {"solver": {"rays": 2000}}, ros.count_cubes()
    viewer = subprocess.Popen([sys.executable, "-c", VIEWER], cwd=tmp_path)
    ros.launch(scenario, player="false", pacing="latest")
    ros.connect()
    script, ticks = load_scenario(POLE), itertools.count(100, 100)

    def one_frame():
        now, before = next(ticks), len(cubes)
        ros.while_running(lambda: ros.play(script, [now], [CLOCK]) or len(cubes) > before)

    while not (tmp_path / "viewed").exists():
        one_frame()
    os.kill(viewer.pid, signal.SIGSTOP)
    for _ in range(12):
        one_frame()
    assert ros.node.count_subscribers(ADC) == 2
    assert set(np.diff(cubes)) == {1}
    viewer.kill()
