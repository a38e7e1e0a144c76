"""radar_tracker on real ROS 2, and the closed loop that it is a part of."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from recording.bags import stamp_of, xyz
from ros.installation import ROOT, ros_environment
from ros.live import LABELS, POLE
from tracking.made_clouds import CAR, POSTS, STEP, Mover, cloud

from radar_sim_ros.base.settings import read_yaml
from radar_sim_ros.messages.encode_standard import SCAN
from radar_sim_ros.messages.outside_types import LAYOUTS
from radar_sim_ros.messages.topics import BOXES
from radar_sim_ros.messages.typestore import typestore
from radar_sim_ros.ros.cosim.driving import DrivenObject
from radar_sim_ros.ros.dds import CONFIG
from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.scene.motion import State
from radar_sim_ros.tracking.messages import TRACKS, TWIST

PREFIXES = (ros_environment() or {}).get("AMENT_PREFIX_PATH", "").split(":")


def needs(*packages):
    found = all(any(Path(p, "share", name).is_dir() for p in PREFIXES) for name in packages)
    return pytest.mark.skipif(not found, reason=f"needs {' and '.join(packages)}")


@pytest.mark.parametrize("kind", [TRACKS, BOXES])
def test_our_layouts_hash_as_the_installed_messages_do(kind):
    assert kind in LAYOUTS
    files = [file for p in PREFIXES if (file := Path(p, "share", f"{kind}.json")).is_file()]
    if not files:
        pytest.skip(f"needs {kind} in ROS 2 Iron or later")
    hashes = {
        h["type_name"]: h["hash_string"] for h in json.loads(files[0].read_text())["type_hashes"]
    }
    assert typestore().hash_rihs01(kind) == hashes[kind]


@needs("radar_msgs")
def test_a_drivers_scans_and_odometry_give_tracks_and_obstacles(ros):
    from rclpy.qos import qos_profile_sensor_data
    from sensor_msgs_py.point_cloud2 import read_points

    from radar_sim_ros.messages.topics import TF_STATIC
    from radar_sim_ros.ros.middleware import RosFactory, message_class, publisher

    make, kind = RosFactory(), "nav_msgs/msg/Odometry"
    scans = ros.node.create_publisher(message_class(SCAN), "/scan", qos_profile_sensor_data)
    odometry = ros.node.create_publisher(message_class(kind), "/odom", 10)
    # The radar looks to the vehicle's left, and the vehicle moves that way.
    mounting = State(rotation=np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]]))
    static = publisher(ros.node, TF_STATIC, 1)
    static.publish(make(TF_STATIC.type, transforms=[make.transform(0, "base", "side", mounting)]))
    kinds = {"tracks": TRACKS, "ego_velocity": TWIST, "obstacles": "sensor_msgs/msg/PointCloud2"}
    tracks, twists, clouds = (ros.hear(f"/radar/side/{leaf}", t) for leaf, t in kinds.items())
    given = ["radar:=side", "topic:=/scan", "odometry:=/odom", "tracking.confirm_frames:=2"]
    words = [word for entry in given for word in ("-p", entry)]
    ros.start("ros2", "run", "radar_sim_ros", "radar_tracker", "--ros-args", *words)

    def send(index):
        header = make.header(index * STEP, "side")
        motion = make(kind, header=header, child_frame_id="base")
        motion.twist.twist.linear.y = 10.0
        odometry.publish(motion)
        points = cloud(index, Mover(0, 10), [Mover(25, 14, CAR)], POSTS[:0])
        names = "range", "azimuth", "doppler_velocity"
        rows = (
            dict(zip(names, p, strict=True))
            for p in points[["range", "azimuth", "velocity"]].tolist()
        )
        returns = [make("radar_msgs/msg/RadarReturn", **row) for row in rows]
        scans.publish(make(SCAN, header=header, returns=returns))

    ros.while_running(lambda: send(0) or (tracks and twists and clouds))
    for index in range(1, 8):
        send(index)
        ros.while_running(lambda k=index: stamp_of(tracks[-1]) == stamp_of(clouds[-1]) == k * STEP)
    (track,), (earlier,) = tracks[-1].tracks, tracks[-6].tracks
    assert tracks[-1].header.frame_id == "side"
    assert (bytes(track.uuid.uuid), track.classification) == (bytes(earlier.uuid.uuid), 32001)
    assert xyz(track.position) == pytest.approx((27.8, 0, 0), abs=0.3)
    assert xyz(track.velocity) == pytest.approx((4, 0, 0), abs=0.3)
    assert track.position_covariance[[0, 3, 5]].min() > 0
    assert xyz(twists[-1].twist.twist.linear) == pytest.approx((10, 0, 0), abs=1e-6)
    assert read_points(clouds[-1])["x"].min() == pytest.approx(25.55, abs=0.2)


def braking_scenario():
    """The example, with the walker 2 s later, so that the car first has an empty lane."""
    values = read_yaml(CONFIG / "braking.yaml") | {"duration": 5.3}
    street, car, walker = values["objects"]
    street["mesh"] = str(CONFIG / "gazebo_braking.sdf")
    later = 2 * np.subtract(car["velocity"], walker["velocity"])
    walker["position"] = (walker["position"] + later).tolist()
    values["solver"]["rays"] = 20000
    return values


def gaps(heard):
    """Metres from the car's front to the walker, while the walker is in its way."""
    walkers = (label for labels in heard for label in labels.labels if label.name == "walker")
    return [label.center.x - 0.25 for label in walkers if abs(label.center.y) < 1.2]


@needs("radar_msgs")
def test_the_car_keeps_its_speed_in_an_empty_lane_and_stops_for_the_walker(ros):
    heard = ros.hear(LABELS, "radar_sim_ros/msg/RadarLabels")
    commands = ros.hear("/cmd_vel", "geometry_msgs/msg/Twist")
    ros.launch(braking_scenario(), "braking", gazebo="false", workers=1)
    assert ros.finish() == 0
    speeds = [labels.radar_twist.linear.x for labels in heard]
    assert len(heard) == 53 and len(commands) > 45
    assert speeds[:28] == pytest.approx([6] * 28)
    assert min(gaps(heard)) > 2
    assert speeds[-1] == pytest.approx(0, abs=0.01)


@needs("radar_msgs")
def test_the_controller_argument_leaves_out_only_the_controller(ros):
    from launch.launch_description_sources import get_launch_description_from_python_launch_file
    from launch_ros.actions import Node

    from launch import LaunchContext

    def executables(controller):
        context = LaunchContext()
        context.launch_configurations.update(gazebo="false", controller=controller)
        file = str(ROOT / "launch" / "braking.launch.py")
        *arguments, build = get_launch_description_from_python_launch_file(file).entities
        for argument in arguments:
            argument.execute(context)
        return {node.node_executable for node in build.execute(context) if isinstance(node, Node)}

    assert executables("true") ^ executables("false") == {"emergency_brake"}
    assert "emergency_brake" not in executables("false")


def test_a_car_that_gets_no_command_hits_the_walker():
    scenario = load_scenario(braking_scenario())
    now = 5_200_000_000
    walker, car = scenario.scripted_poses(now)["walker"], DrivenObject(scenario, "car").at(now)
    assert (abs(walker.position - car.position)[:2] < [2.25, 0.9]).all()


@needs("vision_msgs")
def test_the_launch_argument_starts_the_tracker_and_the_node_publishes_true_boxes(ros):
    boxes = ros.hear("/radar/rear/labels/boxes", BOXES)
    clouds = ros.hear("/radar/rear/obstacles", "sensor_msgs/msg/PointCloud2")
    radars = [{"name": "rear", "sensor": "awr1843", "position": [0, 0, 1]}]
    ros.launch(POLE | {"duration": 0.3, "radars": radars}, tracker="true")
    assert ros.finish() == 0
    assert [cloud.width > 0 for cloud in clouds] == [True] * 3
    (box,) = boxes[-1].detections
    assert (box.id, xyz(box.bbox.center.position)[:2]) == ("pole", pytest.approx((14, 5)))


@needs("radar_msgs", "ros_gz_sim", "ros_gz_bridge")
def test_the_car_stops_for_the_walker_in_gazebo(ros, monkeypatch):
    monkeypatch.setenv("GZ_IP", "127.0.0.1")
    heard = ros.hear(LABELS, "radar_sim_ros/msg/RadarLabels")
    ros.launch(None, "braking", gui="false")
    ros.while_running(lambda: len(heard) >= 35)
    assert min(gaps(heard)) > 2
    assert heard[34].radar_twist.linear.x == pytest.approx(0, abs=0.05)


def test_the_two_braking_scenarios_start_alike():
    from xml.etree import ElementTree

    world = ElementTree.parse(CONFIG / "gazebo_braking.sdf")
    assert load_scenario(CONFIG / "gazebo_braking.yaml").required_frames == {"car", "walker"}
    for name, state in load_scenario(CONFIG / "braking.yaml").scripted_poses(0).items():
        model = world.find(f".//model[@name='{name}']")
        pose, speed = (
            np.array(model.findtext(k).split(), float) for k in ("pose", ".//initial_linear")
        )
        assert state.position == pytest.approx(pose[:3])
        assert complex(*state.velocity[:2]) == pytest.approx(speed[0] * np.exp(1j * pose[5]), 1e-4)


def test_a_driven_object_follows_a_steady_command_round_a_circle():
    def twist(speed, yaw_rate):
        linear, angular = SimpleNamespace(x=speed, y=0, z=0), SimpleNamespace(x=0, y=0, z=yaw_rate)
        return SimpleNamespace(linear=linear, angular=angular)

    car = DrivenObject(load_scenario(braking_scenario()), "car")
    assert car.at(10**9).position == pytest.approx([6, 0, 0])
    assert car.command(twist(6, np.pi / 2)) and not car.command(twist(np.nan, 0))
    for step in range(1, 101):
        state = car.at(10**9 + step * 20_000_000)
    assert state.position == pytest.approx([6, 24 / np.pi, 0], abs=0.15)
    assert state.velocity == pytest.approx([-6, 0, 0], abs=0.1)
