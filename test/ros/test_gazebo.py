"""gazebo.launch.py with Gazebo itself, where that and ros_gz are installed."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from recording.bags import read_bag, stamp_of, xyz
from ros.cosimulation import (
    LABELS_TYPE,
    assert_replay_agrees,
    assert_right_frames,
    assert_two_whole_runs,
    strongest_on,
)
from ros.installation import ros_environment
from ros.live import ADC, LABELS, replayed
from ruamel.yaml import YAML
from scipy.integrate import solve_ivp

from radar_sim_ros.ros.dds import CONFIG
from radar_sim_ros.scenario.scenario import load_scenario

PREFIXES = (ros_environment() or {}).get("AMENT_PREFIX_PATH", "").split(":")
pytestmark = pytest.mark.skipif(
    not all(
        any(Path(p, "share", name).is_dir() for p in PREFIXES)
        for name in ("ros_gz_sim", "ros_gz_bridge")
    ),
    reason="needs Gazebo: ros_gz_sim and ros_gz_bridge are not installed",
)

POINTS = "/radar/front/points"
POSES = """<plugin filename="gz-sim-pose-publisher-system" name="gz::sim::systems::PosePublisher">
  <use_pose_vector_msg>true</use_pose_vector_msg>
  <publish_model_pose>true</publish_model_pose>
  <publish_nested_model_pose>true</publish_nested_model_pose>
  <publish_link_pose>true</publish_link_pose>
  <update_frequency>100</update_frequency>
</plugin>"""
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
  {POSES}
  <plugin filename="gz-sim-odometry-publisher-system" name="gz::sim::systems::OdometryPublisher">
    <odom_publish_frequency>8</odom_publish_frequency>
  </plugin>
</model></world></sdf>"""
"""A pendulum in a nested model, which swings along the world's x."""
MASS = """<inertial><mass value="1"/>
  <inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>"""
ROBOT = f"""<robot name="bot"><link name="base_footprint"/>
<link name="base_link">{MASS}<visual><geometry><box size="0.6 0.4 0.2"/></geometry></visual></link>
<joint name="lift" type="fixed"><parent link="base_footprint"/><child link="base_link"/>
  <origin xyz="0 0 0.3"/></joint>
<link name="mast">{MASS}<visual><geometry><box size="0.1 0.1 0.5"/></geometry></visual></link>
<joint name="pan" type="continuous"><parent link="base_link"/><child link="mast"/>
  <origin xyz="0 0 0.4"/><axis xyz="0 0 1"/></joint>
<gazebo reference="base_link"><gravity>false</gravity></gazebo>
<gazebo reference="mast"><gravity>false</gravity></gazebo>
<gazebo>{POSES}
  <plugin filename="gz-sim-velocity-control-system" name="gz::sim::systems::VelocityControl">
    <initial_linear>1.5 0 0</initial_linear></plugin>
</gazebo></robot>"""


def swung(seconds):
    """The pendulum's angle and its rate, under Gazebo's gravity."""

    def slopes(_, state):
        return state[1], -9.8 / LENGTH * np.sin(state[0])

    return solve_ivp(slopes, (0, seconds), (START, 0), rtol=1e-8).y[:, -1]


@pytest.fixture(autouse=True)
def on_loopback(monkeypatch):
    monkeypatch.setenv("GZ_IP", "127.0.0.1")


def ask_gazebo(service, kind, request):
    types = ["--reqtype", f"gz.msgs.{kind}", "--reptype", "gz.msgs.Boolean", "--timeout", "30000"]
    command = ["gz", "service", "-s", f"/world/yard/{service}", *types, "--req", request]
    assert "data: true" in subprocess.check_output(command, text=True)


def example():
    scenario = YAML(typ="safe").load(CONFIG / "gazebo.yaml")
    scenario["objects"][0]["mesh"] = str(CONFIG / "gazebo_world.sdf")
    return scenario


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
    while "jumped back" not in ros.errors:  # Gazebo forgets a reset that comes with a step.
        ask_gazebo("control", "WorldControl", "reset: {all: true}")
        later = len(heard) + 10
        ros.while_running(lambda later=later: len(heard) > later)
    live = run_until(ros, lambda: [labels.frame_index for labels in heard[15:]].count(10))
    assert live[ADC][0].frame_index == 0
    assert_two_whole_runs(live)
    # The bridge connects to the poses again some 50 ms after a reset, so frame 0 is extrapolated.
    again = [labels.frame_index for labels in live[LABELS]].index(0, 1)
    labels, _ = live[LABELS].pop(again), live[POINTS].pop(again)
    assert xyz(labels.radar_twist.linear) == pytest.approx((1, 0.11, 0), abs=0.05)
    # Gazebo moves a model straight through each step.
    assert_right_frames(live, metres=0.01)


def test_with_pacing_latest_gazebo_runs_on_and_the_frames_that_are_made_are_right(ros):
    heard = ros.hear(LABELS, LABELS_TYPE)
    ros.launch(None, "gazebo", gui="false", record="live", pacing="latest")
    live = run_until(ros, lambda: len(heard) >= 12)
    assert np.diff([labels.frame_index for labels in live[LABELS]]).min() >= 1
    assert_right_frames(live, metres=0.01)


def test_without_its_controller_the_braking_example_hits_the_walker(ros):
    heard = ros.hear(LABELS, LABELS_TYPE)
    ros.launch(None, "braking", gui="false", controller="false")
    ros.while_running(lambda: heard and heard[-1].frame_index == 30)
    (walker,) = (label for label in heard[-1].labels if label.name == "walker")
    assert heard[-2].radar_twist.linear.x == pytest.approx(6, abs=0.01)
    assert xyz(walker.center)[:2] == pytest.approx((20.5 - 2.3 - 6 * 3, 0), abs=0.1)


def test_a_full_backlog_holds_gazebo_and_the_recording_replays_alike(ros, tmp_path):
    heard, reports = ros.hear(LABELS, LABELS_TYPE), ros.hear_diagnostics()
    copies = {"record": "live", "record_topics": "/clock,/ground_truth"}
    scenario = example()
    scenario["radars"][0]["sensor"] = {"preset": "awr1843", "waveform": {"frame_rate": 30}}
    ros.launch(scenario, "gazebo", gui="false", max_backlog=2, **copies)
    live = run_until(ros, lambda: len(heard) >= 50)
    assert set(np.diff([labels.frame_index for labels in live[LABELS]])) == {1}
    # At this frame rate, a Gazebo that ran on would be tens of frames ahead.
    assert max(int(report["backlog"]) for report in reports) < 10
    again = replayed(tmp_path / "live", ["/clock", "/ground_truth"], tmp_path / "scene.yaml")
    assert_replay_agrees(live, again, [ADC, LABELS])


def test_a_triggered_radar_in_lockstep_sees_a_nested_pendulum_swing(ros, tmp_path):
    clock, poses, *_ = YAML(typ="safe").load(CONFIG / "gazebo_bridge.yaml")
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
    half = load_scenario(tmp_path / "scene.yaml").radar().sensor.frame_duration / 2
    for labels, cloud in zip(live[LABELS], live[POINTS], strict=True):
        angle, rate = swung(stamp_of(labels) / 1e9 + half)
        sight = PIVOT + LENGTH * np.array([np.sin(angle), 0, -np.cos(angle)]) - radar["position"]
        velocity = LENGTH * rate * np.array([np.cos(angle), 0, np.sin(angle)])
        point, distance = strongest_on(cloud, *labels.labels), np.linalg.norm(sight)
        assert point["range"] == pytest.approx(distance - RADIUS, abs=0.01)
        assert point["velocity"] == pytest.approx(velocity @ sight / distance, abs=0.01)


def test_a_radar_rides_on_a_urdf_that_is_spawned_while_the_world_runs(ros, tmp_path):
    bridge = YAML(typ="safe").load(CONFIG / "gazebo_bridge.yaml")
    bridge.append(bridge[-1] | {"gz_topic_name": "/model/bot/pose"})
    (tmp_path / "bridge.yaml").write_text(json.dumps(bridge))
    (tmp_path / "bot.urdf").write_text(ROBOT)
    scenario = example()
    scenario["objects"].append({"name": "bot", "mesh": "bot.urdf", "frame": "bot/base_footprint"})
    scenario["radars"] = [{"name": "front", "sensor": "awr1843", "frame": "bot/mast"}]
    heard = ros.hear(LABELS, LABELS_TYPE)
    ros.launch(scenario, "gazebo", gui="false", record="live", bridge_config="bridge.yaml")
    ros.while_running(lambda: "no pose of 'bot/" in ros.errors)
    ask_gazebo(
        "create",
        "EntityFactory",
        f'sdf_filename: "{tmp_path}/bot.urdf" pose {{position {{y: -6}}}}',
    )
    live = run_until(ros, lambda: len(heard) >= 15)
    for labels, cloud in zip(live[LABELS], live[POINTS], strict=True):
        assert xyz(labels.radar_pose.position)[1:] == pytest.approx((-6, 0.7), abs=1e-3)
        (pole,) = (label for label in labels.labels if label.name == "lamp_pole")
        point = strongest_on(cloud, pole)
        assert point["velocity"] == pytest.approx(-1.5 * np.cos(point["azimuth"]), abs=0.05)
