"""No frame gets a second parent, and points land where the scenario puts their radar."""

import numpy as np
import pytest
from recording.bags import read_bag
from scipy.spatial.transform import Rotation

from radar_sim_ros.frame import POINT, Frame
from radar_sim_ros.inputs.updates import Sample
from radar_sim_ros.messages.tf_plan import TfTree, plan_tf
from radar_sim_ros.recording.bag_writer import BagWriter
from radar_sim_ros.scenario.scenario import load_scenario

EGO = {"name": "ego", "asset": "car", "velocity": [3, 0, 0]}
MAST = {"name": "mast", "asset": "pole", "position": [5, 5, 0]}
ON_ROBOT = {"frame": "base_link", "position": [2, 0, 0.5], "rpy_deg": [0, 0, 90]}


def scenario(**radar):
    radars = [{"name": "front", "sensor": "awr1843"} | radar]
    return load_scenario({"objects": [EGO, MAST], "radars": radars})


def robot(*more):
    """As robot_state_publisher and an odometry node would give it."""
    tree, turn = TfTree(), Rotation.from_euler("z", 1.57).as_quat().tolist()
    tree.note("map", "base_link", Sample(0, (0, 0, 0, 0, 0, 0, 1)), static=False)
    tree.note("base_link", "bumper", Sample(0, (2, 0, 0, 0, 0, 0, 1)), static=True)
    tree.note("bumper", "radar_link", Sample(0, (0, 0, 0.5, *turn)), static=True)
    for frame in more:
        tree.note("odom", frame, Sample(0, (0, 0, 0, 0, 0, 0, 1)), static=False)
    return tree


def summary(plan):
    static = {frame: parent for frame, (parent, _) in plan.static.items()}
    return plan.scenario.radar().frame_id, static, plan.moving, len(plan.warnings)


@pytest.mark.parametrize(
    ("radar", "expected"),
    [
        (ON_ROBOT, ("front", {"front": "base_link"}, {}, 0)),
        (ON_ROBOT | {"frame_id": "radar_link"}, ("radar_link", {}, {}, 0)),
        (ON_ROBOT | {"name": "radar_link"}, ("radar_link", {}, {}, 0)),
        ({"frame": "radar_link", "frame_id": "radar_link"}, ("radar_link", {}, {}, 0)),
        ({"name": "radar_link"}, ("r1/radar_link", {"r1/radar_link": "map"}, {}, 1)),
        ({"frame_id": "radar_link"}, ("radar_link", {}, {}, 1)),
        # The robot is there now, but will drive off.
        ({"name": "base_link"}, ("r1/base_link", {"r1/base_link": "map"}, {}, 1)),
        ({"velocity": [1, 0, 0], "frame_id": "drone"}, ("drone", {}, {"front": "drone"}, 0)),
        ({"parent": "mast"}, ("front", {"front": "mast"}, {"mast": "mast"}, 0)),
    ],
)
def test_a_frame_that_a_robot_publishes_is_used_if_it_fits_and_never_published(radar, expected):
    assert summary(plan_tf(scenario(**radar), robot(), "r1")) == expected


def test_a_mounting_never_closes_a_loop():
    tree = robot("wheel")
    assert not plan_tf(scenario(frame="wheel", frame_id="odom"), tree, "r1").static


def test_a_like_named_frame_is_followed_unless_the_player_moves_the_object():
    riding = scenario(parent="ego")
    assert summary(plan_tf(riding, robot("ego"), "r1")) == ("front", {"front": "ego"}, {}, 0)
    played = plan_tf(riding, robot("ego", "r1/ego"), "r1", played=True)
    assert summary(played) == ("front", {"front": "r1_2/ego"}, {"ego": "r1_2/ego"}, 0)


def test_frames_that_another_radar_node_wants_are_left_to_it():
    plan = plan_tf(scenario(parent="ego"), TfTree(), "r2", claimed={"ego", "front"}, played=True)
    assert summary(plan) == ("r2/front", {"r2/front": "r2/ego"}, {"ego": "r2/ego"}, 1)


@pytest.mark.parametrize("place", [{"parent": "ego"}, {"velocity": [1, 0, 0]}, {}])
def test_a_bag_has_the_frame_id_on_its_messages_and_on_tf(tmp_path, place):
    scene = scenario(frame_id="r1/radar_link", outputs=["points", "detections"], **place)
    pose = scene.locate("front", scene.scripted_poses(0))
    empty = dict.fromkeys(("adc", "range_doppler", "range_azimuth", "labels"))
    with BagWriter(tmp_path, scene) as bag:
        bag.write(Frame("front", 0, 0, pose, points=np.zeros(1, POINT), **empty))
    topics = read_bag(tmp_path)
    for leaf in ("info", "points", "detections"):
        assert topics[f"/radar/front/{leaf}"][0].header.frame_id == "r1/radar_link"
    trees = topics["/tf"] + topics.get("/tf_static", [])
    frames = {item.child_frame_id for tree in trees for item in tree.transforms}
    assert frames == {"ego", "r1/radar_link"}
