"""SDF and URDF models and their links follow TF, and are reported if it does not come."""

import numpy as np
import pytest
from poses.motions import MS, error
from poses.test_scheduler import FRONT, Listener
from scene.sdf_files import joint, link, model, robot, urdf_joint, urdf_link, world, write

from radar_sim_ros.messages.topics import CLOCK, TF
from radar_sim_ros.messages.typestore import BagFactory
from radar_sim_ros.poses import buffer as buffer_module
from radar_sim_ros.scenario.request import scripted_requests
from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.scene.motion import State
from radar_sim_ros.simulator import Simulator

STATIC = "<static>true</static>"
PADDLE = "<box><size>0.02 0.3 0.3</size></box>"


def moving(position=(0, 0, 0), velocity=(0, 0, 0), spin=(0, 0, 0)):
    return State(np.array(position, float), np.eye(3), np.array(velocity), np.array(spin))


def played(edges, start=0, end=1500, clock_from=0):
    """The clock, and each (parent, child) of `edges` moving on from its state at time zero."""
    make, events = BagFactory(), []
    for time in range(clock_from * MS, 2501 * MS, 20 * MS):
        events.append((CLOCK, time))
        if start * MS <= time <= end * MS:
            sent = [make.transform(time, *e, s.advanced(time / 1e9)) for e, s in edges.items()]
            events.append((TF, make(TF.type, transforms=sent)))
    return events


def scenario_of(*objects, **radar):
    return load_scenario({"duration": 0.5, "objects": objects, "radars": [FRONT | radar]})


def centres(simulator, request, name):
    """The middle of each link of an object, in the world, at the request's stamp."""
    scenario = simulator.scenario
    loaded = simulator.models[[item.name for item in scenario.objects].index(name)]
    posed = loaded.posed(scenario.locate(name, request.poses[0]), 0)
    return np.array([vertices.mean(axis=0) for vertices in posed])


@pytest.fixture
def park(tmp_path):
    arm = model("arm", "<pose>0 2 0 0 0 0</pose>" + link("paddle", shape=PADDLE))
    rover = "<pose>8 0 0 0 0 0</pose>" + link("body") + arm + joint("body", "arm::paddle")
    wall = model("wall", STATIC + "<pose>20 0 0 0 0 0</pose>" + link())
    path = write(tmp_path / "park.sdf", world(wall, model("rover", rover)))
    return {"name": "gazebo", "mesh": str(path)}


ROVER = {
    ("park", "rover"): moving((6, 0, 0), (1, 0, 0)),
    ("rover", "rover/body"): moving(),
    ("rover", "rover/arm"): moving((0, 2, 0), (-3, 0, 0)),
    ("rover/arm", "rover/arm/paddle"): moving(),
}


def test_a_model_and_its_links_follow_pose_publishers_frames_and_make_doppler(park, monkeypatch):
    monkeypatch.setattr(buffer_module, "PRUNE_EVERY", 7)
    scenario = scenario_of(park | {"position": [0, 0, 0.25]}, position=[0, 0, 0.25])
    listener = Listener(scenario).hear(played(ROVER, start=20, end=2500))
    assert listener.indices == list(range(25)) and not listener.warnings
    simulator = Simulator(scenario)
    for index in (0, 10):
        expected = [[6 + index / 10, 0, 0.25], [6 - index / 5, 2, 0.25]]
        assert centres(simulator, listener.requests[index], "rover") == pytest.approx(
            np.array(expected)
        )
    points = simulator.simulate(listener.requests[10]).points
    rover = points[points["object_id"] == 1]
    paddle, body = rover[rover["range"] < 5], rover[rover["range"] > 6]
    assert paddle["velocity"][paddle["intensity"].argmax()] == pytest.approx(-2 * 0.894, abs=0.1)
    assert body["velocity"][body["intensity"].argmax()] == pytest.approx(1, abs=0.1)


def test_a_link_waits_for_a_joint_that_is_published_less_often_than_the_others(park, monkeypatch):
    monkeypatch.setattr(buffer_module, "PRUNE_EVERY", 3)
    events = played(ROVER, end=2500)
    others = {edge: state for edge, state in ROVER.items() if edge[1] != "rover/arm"}
    for number, event in enumerate(played(others, end=2500)):
        if number % 8 != 1 and number > 8:
            events[number] = event
    listener = Listener(scenario_of(park)).hear(events)
    assert listener.indices == list(range(25)) and not listener.warnings


def test_a_model_without_poses_is_reported_and_no_frame_is_lost(park):
    listener = Listener(scenario_of(park)).hear(played({}))
    assert listener.indices == list(range(25))
    (warning,) = listener.warnings
    assert "'rover' is not static" in warning and "no pose of 'rover' has come" in warning
    assert set(listener.scheduler.missing) == {"rover", "rover/arm/paddle"}
    assert not Listener(scenario_of(park | {"static": True})).hear(played({})).warnings


def test_a_link_without_poses_rides_on_its_model_and_is_reported(park):
    scenario = scenario_of(park)
    listener = Listener(scenario).hear(played(dict([*ROVER.items()][:1]), end=2500))
    assert (
        "a link of 'rover'" in listener.warnings[0] and "rover/arm/paddle" in listener.warnings[0]
    )
    assert centres(Simulator(scenario), listener.requests[10], "rover")[1] == pytest.approx(
        [7, 2, 0]
    )


def test_a_model_whose_poses_stop_rests_at_the_last_with_no_velocity(park):
    listener = Listener(scenario_of(park)).hear(played(ROVER, end=500))
    assert listener.indices == list(range(25))
    assert error(listener.requests[-1].poses[0]["rover"], moving((6.5, 0, 0))) < 1e-9
    assert "end at 0.500 s" in listener.warnings[0]


def test_a_node_that_joins_late_never_shows_a_model_where_its_file_put_it(park):
    listener = Listener(scenario_of(park)).hear(played(ROVER, 1300, 2500, clock_from=1000))
    assert listener.indices[0] == 10 and not listener.warnings
    assert listener.requests[0].poses[0]["rover"].position == pytest.approx([7, 0, 0])


@pytest.mark.parametrize(
    "mounting", [{"frame": "rover/body"}, {"frame": "rover/arm/paddle"}, {"parent": "rover"}]
)
def test_a_radar_on_a_robot_is_not_blinded_by_it(park, mounting):
    scenario = scenario_of(park, **mounting)
    request = Listener(scenario).hear(played(ROVER)).requests[2]
    frame = Simulator(scenario).simulate(request)
    assert frame.labels["id"].tolist() == [0]
    assert 0 in frame.points["object_id"] and 1 not in frame.points["object_id"]


@pytest.fixture
def arm(tmp_path):
    content = robot(
        urdf_link("base_link"),
        urdf_link("upper", ""),
        urdf_link("hand", origin="xyz='1 0 0'"),
        urdf_joint("base_link", "upper", origin="xyz='0 0 1'"),
        urdf_joint("upper", "hand", "fixed", "xyz='1 0 0'"),
    )
    return {"name": "arm", "mesh": str(write(tmp_path / "arm.urdf", content))}


@pytest.mark.parametrize(
    ("keys", "prefix", "parent"),
    [
        ({}, "", "map"),
        ({"frame": "base_link"}, "", "map"),
        ({"frame": "r1/base_link"}, "r1/", "map"),
        ({"frame": "r1/upper"}, "r1/", "map"),
        ({"frame": "map", "position": [5, 0, 0]}, "", "unrelated"),
    ],
)
def test_a_urdfs_links_follow_robot_state_publishers_frames(arm, keys, prefix, parent):
    edges = {
        (parent, f"{prefix}base_link"): moving((5, 0, 0)),
        (f"{prefix}base_link", f"{prefix}upper"): moving((0, 0, 1), spin=(0, 0, np.pi / 2)),
    }
    scenario = scenario_of(arm | keys)
    listener = Listener(scenario).hear(played(edges, end=2500))
    assert not listener.warnings
    found = centres(Simulator(scenario), listener.requests[10], "arm")
    assert found == pytest.approx(np.array([[5, 0, 0], [5, 2, 1]]))


def test_a_second_copy_of_a_urdf_does_not_jump_onto_the_first(arm):
    spare = arm | {"name": "spare", "position": [0, 9, 0]}
    scenario = scenario_of(spare, arm | {"frame": "base_link"}, frame="hand")
    edges = {("map", "base_link"): moving((5, 0, 0)), ("base_link", "upper"): moving((0, 0, 1))}
    listener = Listener(scenario).hear(played(edges | {("upper", "hand"): moving()}, end=2500))
    assert listener.requests[3].poses[0].keys() == {"base_link", "hand", "arm::upper"}
    assert Simulator(scenario).simulate(listener.requests[3], ["labels"]).labels["id"] == [0]
    assert "'spare' is left at rest, as 'arm' follows 'base_link'" in listener.warnings[0]


def test_an_actor_follows_its_script_in_the_node_with_nothing_but_the_clock(tmp_path):
    point = "<waypoint><time>{0}</time><pose>{0} 0 1 0 0 {0}</pose></waypoint>"
    script = f"<script><trajectory>{point.format(0)}{point.format(2)}</trajectory></script>"
    path = write(tmp_path / "a.sdf", world(f"<actor name='a'>{link()}{script}</actor>"))
    scenario = scenario_of({"name": "gazebo", "mesh": str(path)})
    listener = Listener(scenario, bounded=True).hear(played({}))
    assert not listener.warnings and listener.requests[4].poses[0]["a"].velocity[0] > 0.5
    for live, offline in zip(listener.requests, scripted_requests(scenario), strict=True):
        assert error(live.poses[1]["a"], offline.poses[1]["a"]) == 0
