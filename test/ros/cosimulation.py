"""What the frames of a run beside a simulator, real or not, are held against."""

import math
from xml.etree import ElementTree

import numpy as np
import pytest
from recording.bags import stamp_of, xyz
from ros.live import ADC, LABELS, assert_same, indices
from scipy.spatial.transform import Rotation

from radar_sim_ros.frame import POINT
from radar_sim_ros.ros.dds import CONFIG
from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.scene.motion import State

LABELS_TYPE = "radar_sim_ros/msg/RadarLabels"
YARD = ElementTree.parse(CONFIG / "gazebo_world.sdf").find("world")


def driving(position, yaw_deg, speed):
    rotation = Rotation.from_euler("z", yaw_deg, degrees=True).as_matrix()
    return State(np.array(position, float), rotation, speed * rotation[:, 0])


def circling(name, seconds):
    """Where a model of the example's world is after driving in its circle for so long."""
    model = YARD.find(f"model[@name='{name}']")
    x, y, z, _, _, yaw = map(float, model.findtext("pose").split())
    speed = float(model.findtext("plugin/initial_linear").split()[0])
    rate = float(model.findtext("plugin/initial_angular").split()[2])
    heading, radius = yaw + rate * seconds, speed / rate
    x += radius * (math.sin(heading) - math.sin(yaw))
    y -= radius * (math.cos(heading) - math.cos(yaw))
    state = driving([x, y, z], math.degrees(heading), speed)
    return State(state.position, state.rotation, state.velocity, np.array([0, 0, rate]))


def strongest_on(cloud, label):
    points = cloud.data.view(POINT)
    points = points[(points["object_id"] == label.id) & (points["origin"] == 1)]
    return points[np.argmax(points["intensity"])]


def range_rate(point, radar, body):
    """Of the point of `body` that was detected."""
    sight = radar.rotation @ [point["x"], point["y"], point["z"]]
    arm = radar.position + sight - body.position
    velocity = body.velocity + np.cross(body.angular_velocity, arm) - radar.velocity
    return velocity @ sight / np.linalg.norm(sight)


def assert_replay_agrees(live, again, names):
    for name in names:
        by_stamp = {stamp_of(message): message for message in again[name]}
        for message in live[name]:
            twin = by_stamp[stamp_of(message)]
            assert_same(twin, message)
            assert bytes(getattr(twin, "data", b"")) == bytes(getattr(message, "data", b""))


def assert_two_whole_runs(live):
    steps = np.diff(indices(live[ADC]))
    assert (np.count_nonzero(steps < 0), np.count_nonzero(steps == 1)) == (1, len(steps) - 1)


def assert_right_frames(live, metres=1e-3):
    mounting = load_scenario(CONFIG / "gazebo.yaml").radar().start
    for labels, cloud in zip(live[LABELS], live["/radar/front/points"], strict=True):
        seconds = stamp_of(labels) / 1e9
        radar, cart = circling("rover", seconds) @ mounting, circling("cart", seconds)
        assert xyz(labels.radar_pose.position) == pytest.approx(radar.position, abs=metres)
        assert xyz(labels.radar_twist.linear) == pytest.approx(radar.velocity, abs=0.01)
        (label,) = (label for label in labels.labels if label.name == "cart")
        seen = (cart.position - radar.position) @ radar.rotation
        assert xyz(label.center)[:2] == pytest.approx(seen[:2], abs=metres)
        point = strongest_on(cloud, label)
        assert point["velocity"] == pytest.approx(range_rate(point, radar, cart), abs=0.15)
