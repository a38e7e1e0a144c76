"""gazebo.launch.py with Gazebo itself, where that and ros_gz are installed."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from ros.cosimulation import (
    LABELS_TYPE,
    assert_replay_agrees,
    assert_right_frames,
    assert_two_whole_runs,
    strongest_on,
)
from ros.installation import ros_environment
from ros.live import ADC, LABELS, replayed
from ros.recordings import read_bag, stamp_of
from ruamel.yaml import YAML
from scipy.integrate import solve_ivp

from radar_sim_ros.ros.dds import CONFIG
from radar_sim_ros.scenario import load_scenario

PREFIXES = (ros_environment() or {}).get("AMENT_PREFIX_PATH", "").split(":")
pytestmark = pytest.mark.skipif(
    not all(
        any(Path(p, "share", name).is_dir() for p in PREFIXES)
        for name in ("ros_gz_sim", "ros_gz_bridge")
    ),
    reason="needs Gazebo: ros_gz_sim and ros_gz_bridge are not installed",
)

LENGTH, RADIUS, START = 2.0, 0.3, 0.5
PIVOT = np.array([6.0, 0.0, 3.0])
SWING = f"""<sdf version="1.9"><world name="hall">
<physics name="fine" type="ignored"><max_step_size>0.001</max_step_size></physics>
<plugin filename="gz-sim-physics-system" name="gz::sim::systems::Physics"/>
<model name="crane"><pose>{PIVOT[0]} 1 0 0 0 {-np.pi / 2}</pose>
  <link name="foot"/>
  <joint name="bolts" type="fixed"><parent>world</parent><child>foot</child></joint>
  <joint name="pin" type="revolute"><parent>foot</parent><child>arm::bob</child>
    <pose>0 0 {LENGTH} 0 0 0</pose><axis><xyz>1 0 0</xyz></axis></joint>
  <model name="arm"><pose>1 0 {PIVOT[2]} {START} 0 0</pose>
    <link name="bob"><pose>0 0 {-LENGTH} 0 0 0</pose>
      <inertial><mass>1e4</mass></inertial>
      <visual name="steel"><geometry><sphere><radius>{RADIUS}</radius></sphere></geometry></visual>
    </link>
  </model>
  <plugin filename="gz-sim-pose-publisher-system" name="gz::sim::systems::PosePublisher">
    <use_pose_vector_msg>true</use_pose_vector_msg>
    <publish_model_pose>true</publish_model_pose>
    <publish_nested_model_pose>true</publish_nested_model_pose>
    <publish_link_pose>true</publish_link_pose>
    <update_frequency>100</update_frequency>
  </plugin>
  <plugin filename="gz-sim-odometry-publisher-system" name="gz::sim::systems::OdometryPublisher">
    <odom_publish_frequency>8</odom_publish_frequency>
  </plugin>
</model></world></sdf>"""
"""A pendulum in a nested model, which swings along the world's x."""


@pytest.fixture(autouse=True)
def on_loopback(monkeypatch):
    monkeypatch.setenv("GZ_IP", "127.0.0.1")


def run_until(ros, condition):
    ros.while_running(condition)
    ros.press_ctrl_c()
    assert ros.finish() == 0
    return read_bag(ros.folder / "live")


@pytest.mark.parametrize("pacing", ["every_frame", "lockstep"])
def test_the_example_gives_every_frame_and_right_ones_across_a_reset(ros, pacing):
    heard = ros.hear(LABELS, LABELS_TYPE)
    ros.launch(None, "gazebo", gui="false", record="live", pacing=pacing)
    ros.while_running(lambda: len(heard) >= 15)
    types = ["--reqtype", "gz.msgs.WorldControl", "--reptype", "gz.msgs.Boolean"]
    request = ["--timeout", "30000", "--req", "reset: {all: true}"]
    subprocess.run(["gz", "service", "-s", "/world/yard/control", *types, *request], check=True)
    live = run_until(ros, lambda: [labels.frame_index for labels in heard[15:]].count(10))
    assert live[ADC][0].frame_index <= 1  # Gazebo gives no pose for time zero.
    assert_two_whole_runs(live)
    # Gazebo moves a model straight through each step.
    assert_right_frames(live, metres=0.01)


def test_a_full_backlog_holds_gazebo_and_the_recording_replays_alike(ros, tmp_path):
    heard, reports = ros.hear(LABELS, LABELS_TYPE), ros.hear_diagnostics()
    copies = {"record": "live", "record_topics": "/clock,/ground_truth"}
    scenario = YAML(typ="safe").load(CONFIG / "gazebo.yaml")
    scenario["objects"][0]["mesh"] = str(CONFIG / "gazebo_world.sdf")
    scenario["radars"][0]["sensor"] = {"preset": "awr1843", "waveform": {"frame_rate": 30}}
    ros.launch(scenario, "gazebo", gui="false", max_backlog=2, **copies)
    live = run_until(ros, lambda: len(heard) >= 50)
    assert set(np.diff([labels.frame_index for labels in live[LABELS]])) == {1}
    # At this frame rate, a Gazebo that ran on would be tens of frames ahead.
    assert max(int(report["backlog"]) for report in reports) < 10
    again = replayed(tmp_path / "live", ["/clock", "/ground_truth"], tmp_path / "scene.yaml")
    assert_replay_agrees(live, again, [ADC, LABELS])


def test_a_triggered_radar_in_lockstep_sees_a_nested_pendulum_swing(ros, tmp_path):
    clock, poses, _ = YAML(typ="safe").load(CONFIG / "gazebo_bridge.yaml")
    cue = {"ros_topic_name": "/cue", "gz_topic_name": "/model/crane/odometry"}
    cue |= {"ros_type_name": "nav_msgs/msg/Odometry", "gz_type_name": "gz.msgs.Odometry"}
    bridge = [clock, poses | {"gz_topic_name": "/model/crane/pose"}, poses | cue]
    (tmp_path / "bridge.yaml").write_text(json.dumps(bridge))
    (tmp_path / "hall.sdf").write_text(SWING)
    radar = {"name": "front", "sensor": "awr1843", "position": [0, 0, 1], "trigger": "/cue"}
    scenario = {
        "inputs": [{"topic": "/ground_truth", "type": "tf2_msgs/TFMessage"}],
        "objects": [{"name": "site", "mesh": "hall.sdf", "material": "metal"}],
        "radars": [radar],
    }
    heard = ros.hear(LABELS, LABELS_TYPE)
    files = {"world": "hall.sdf", "bridge_config": "bridge.yaml", "record_topics": "/cue"}
    ros.launch(scenario, "gazebo", gui="false", pacing="lockstep", record="live", **files)
    live = run_until(ros, lambda: len(heard) >= 24)

    stamps, cues = (list(map(stamp_of, live[name])) for name in (LABELS, "/cue"))
    assert stamps == [stamp for stamp in cues if stamp <= stamps[-1]]
    middles = (
        np.divide(stamps, 1e9)
        + load_scenario(tmp_path / "scene.yaml").radar().sensor.frame_duration / 2
    )
    swing = solve_ivp(
        lambda _, y: (y[1], -9.8 / LENGTH * np.sin(y[0])),
        (0, middles[-1]),
        (START, 0),
        t_eval=middles,
        rtol=1e-8,
    )
    assert np.ptp(swing.y[1]) * LENGTH > 4
    for (angle, rate), labels, cloud in zip(
        swing.y.T, live[LABELS], live["/radar/front/points"], strict=True
    ):
        sight = PIVOT + LENGTH * np.array([np.sin(angle), 0, -np.cos(angle)]) - radar["position"]
        velocity = LENGTH * rate * np.array([np.cos(angle), 0, np.sin(angle)])
        point, distance = strongest_on(cloud, *labels.labels), np.linalg.norm(sight)
        assert point["range"] == pytest.approx(distance - RADIUS, abs=0.01)
        assert point["velocity"] == pytest.approx(velocity @ sight / distance, abs=0.01)
