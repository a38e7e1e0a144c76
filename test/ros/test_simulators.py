"""carla.launch.py and gazebo.launch.py with their own examples, on real ROS 2 beside stand-ins."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from recording.bags import read_bag, stamp_of
from ros.cosimulation import (
    LABELS_TYPE,
    assert_replay_agrees,
    assert_right_frames,
    assert_two_whole_runs,
    range_rate,
    strongest_on,
)
from ros.live import ADC, LABELS, indices, replayed

from radar_sim_ros.ros.dds import CONFIG
from radar_sim_ros.scenario.scenario import load_scenario


def install_carla(prefix):
    from ros.standins import carla_bridge_launch, install, noting

    spawner = noting("objects_definition_file")
    for name, text in ("carla_ros_bridge", carla_bridge_launch()), ("carla_spawn_objects", spawner):
        install(prefix, name, {f"share/{name}/{name}.launch.py": text})


def test_the_bridge_is_told_of_the_users_own_vehicles_and_timeout(ros, tmp_path):
    install_carla(tmp_path / "prefix")
    kinds = {"van": "vehicle.ford.ambulance", "markers": "sensor.pseudo.markers", "b": "vehicle.a"}
    objects = [{"type": kind, "id": name} for name, kind in kinds.items()]
    (tmp_path / "own.json").write_text(json.dumps({"objects": objects}))
    ros.launch(None, "carla", objects="own.json", timeout=120)
    ros.while_running((tmp_path / "objects_definition_file").exists)
    passed = json.loads((tmp_path / "bridge.json").read_text())
    assert (passed["timeout"], json.loads(passed["ego_vehicle_role_name"])) == ("120", ["van", "b"])


def test_carla_is_stepped_and_its_yawed_car_has_the_right_range_rate_and_height(ros, tmp_path):
    pytest.importorskip("carla_msgs")
    pytest.importorskip("derived_object_msgs")
    from ros.standins import Carla

    install_carla(tmp_path / "prefix")
    scenario = load_scenario(CONFIG / "carla.yaml")
    topics = ["/clock", *(entry.topic for entry in scenario.inputs)]
    carla, heard = Carla(ros.node), ros.hear("/radar/rear_right/labels", LABELS_TYPE)
    spawning = {"spawn": "true", "objects": CONFIG / "carla_objects.json", "town": "Town03"}
    ros.launch(None, "carla", record="live", record_topics=",".join(topics), **spawning)
    ros.while_running(carla.found)
    carla.start()
    ros.while_running(lambda: len(heard) >= 4)
    # Left to itself, the stand-in would be hundreds of ticks ahead.
    assert Carla.START + carla.ticks * Carla.STEP - stamp_of(heard[-1]) / 1e9 < 0.4
    ros.press_ctrl_c()
    ros.while_running(lambda: carla.state == 0)
    assert ros.finish() == 0

    passed = json.loads((tmp_path / "bridge.json").read_text())
    assert passed == {"town": "Town03", "timeout": "60", "ego_vehicle_role_name": "ego_vehicle"}
    spawned = json.loads(Path((tmp_path / "objects_definition_file").read_text()).read_text())
    owners = [("", spawned["objects"]), ("/ego_vehicle", spawned["objects"][-1]["sensors"])]
    offered = {f"/carla{owner}/{item['id']}" for owner, items in owners for item in items}
    assert {name.removesuffix("/static") for name in topics[1:-1]} <= offered

    live = read_bag(tmp_path / "live")
    for radar in scenario.radars:
        assert set(np.diff(indices(live[f"/radar/{radar.name}/adc"]))) == {1}
    front = "/radar/front_left"
    for labels, cloud in zip(live[f"{front}/labels"], live[f"{front}/points"], strict=True):
        (car,) = (label for label in labels.labels if label.class_name == "car")
        (walker,) = (label for label in labels.labels if label.class_name == "pedestrian")
        scenery = {label.name for label in labels.labels if label.class_name == "scenery"}
        assert scenery == {"carla/world_info"}
        for label in car, walker:
            foot = labels.radar_pose.position.z + label.center.z - label.size.z / 2
            assert foot == pytest.approx(Carla.ROAD, abs=0.05)
        assert np.degrees(car.heading) == pytest.approx(150 - 90 - 45, abs=0.01)
        elapsed = stamp_of(labels) / 1e9 - Carla.START
        radar = scenario.locate("front_left", {"ego_vehicle": Carla.EGO.advanced(elapsed)})
        point = strongest_on(cloud, car)
        expected = range_rate(point, radar, Carla.CAR.advanced(elapsed))
        assert point["velocity"] == pytest.approx(expected, abs=0.15)
    again = replayed(tmp_path / "live", topics, CONFIG / "carla.yaml")
    assert_replay_agrees(live, again, [f"{front}/adc", f"{front}/labels"])


def gazebo_beside(ros):
    pytest.importorskip("ros_gz_interfaces")
    from ros.standins import Gazebo

    return Gazebo(ros.node, CONFIG / "gazebo_world.sdf", CONFIG / "gazebo_bridge.yaml")


def test_gazebo_is_stepped_across_a_restart_and_gives_right_frames(ros, tmp_path):
    gazebo = gazebo_beside(ros)
    from ros.standins import install, noting

    prefix, script = tmp_path / "prefix", '#!/bin/sh\necho "$@" > bridge_arguments\n'
    install(prefix, "ros_gz_sim", {"share/ros_gz_sim/launch/gz_sim.launch.py": noting("gz_args")})
    install(prefix, "ros_gz_bridge", {"lib/ros_gz_bridge/parameter_bridge": script})
    heard = ros.hear(LABELS, LABELS_TYPE)
    files = {"world": CONFIG / "gazebo_world.sdf", "bridge_config": CONFIG / "gazebo_bridge.yaml"}
    ros.launch(None, "gazebo", record="live", pacing="lockstep", gui="false", **files)
    gazebo.paused = True
    gazebo.start()
    ros.while_running(lambda: len(heard) >= 6)
    assert gazebo.time - stamp_of(heard[-1]) < 300_000_000
    gazebo.restart()
    ros.while_running(lambda: len(heard) >= 12)
    assert gazebo.time - stamp_of(heard[-1]) < 300_000_000
    ros.press_ctrl_c()
    assert ros.finish() == 0

    world = str(CONFIG / "gazebo_world.sdf")
    *flags, path = shlex.split((tmp_path / "gz_args").read_text())
    assert (flags, Path(path).read_text()) == (["-s"], Path(world).read_text())
    service = "/world/yard/control@ros_gz_interfaces/srv/ControlWorld"
    assert (tmp_path / "bridge_arguments").read_text().startswith(service)
    live = read_bag(tmp_path / "live")
    assert_two_whole_runs(live)
    assert "jumped back" in ros.errors
    assert_right_frames(live)


def test_a_full_backlog_holds_gazebo_and_the_recording_replays_alike(ros, tmp_path):
    gazebo, reports = gazebo_beside(ros), ros.hear_diagnostics()
    gazebo.until = 1_550_000_000
    heard = ros.hear(LABELS, LABELS_TYPE)
    copies = {"record": "live", "record_topics": "/clock,/ground_truth"}
    ros.launch(None, "gazebo", gazebo="false", bridge="false", max_backlog=2, **copies)
    ros.while_running(lambda: ros.node.count_subscribers("/ground_truth") == 2 and reports)
    gazebo.start()
    ros.while_running(lambda: gazebo.paused)
    ros.while_running(lambda: heard and heard[-1].frame_index == 15)
    ros.press_ctrl_c()
    assert ros.finish() == 0
    live = read_bag(tmp_path / "live")
    assert indices(live[ADC])[-15:] == list(range(1, 16))
    assert_right_frames(live)
    again = replayed(tmp_path / "live", ["/clock", "/ground_truth"], CONFIG / "gazebo.yaml")
    assert_replay_agrees(live, again, [ADC, LABELS])


def test_a_simulator_that_is_not_installed_is_named_with_the_way_round(ros):
    from ament_index_python import get_packages_with_prefixes

    if "carla_ros_bridge" in get_packages_with_prefixes():
        pytest.skip("carla_ros_bridge is installed")
    ros.launch(None, "carla")
    assert ros.finish() != 0
    assert "carla_ros_bridge is not installed" in ros.output
    assert "bridge:=false" in ros.output
