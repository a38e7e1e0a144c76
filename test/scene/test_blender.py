import json
import os
import pickle
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree

from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.scene.loading import load_models
from radar_sim_ros.scene.model import CLASSES
from radar_sim_ros.scene.motion import State
from radar_sim_ros.simulator import Simulator


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    blender = shutil.which("blender")
    if not blender:
        pytest.skip("Blender is not installed")
    folder, script = (
        tmp_path_factory.mktemp("blender"),
        Path(__file__).with_name("blender_scene.py"),
    )
    # Debian's Blender takes its libraries from the first Python on the path.
    environment = {"PATH": os.defpath, "HOME": str(folder)}
    command = [blender, "--background", "--python-exit-code", "1", "--python", script, "--", folder]
    subprocess.run(command, env=environment, check=True)
    return folder


@pytest.mark.parametrize("name", ["baked.glb", "baked.gltf"])
def test_an_export_moves_as_it_does_in_blender(load, exported, name):
    model = load(mesh=exported / name)
    for time, theirs in json.loads((exported / "truth.json").read_text()).items():
        ours = np.concatenate(model.posed(State(), float(time)))
        assert KDTree(theirs).query(ours)[0].max() < 1e-4
        assert KDTree(ours).query(theirs)[0].max() < 1e-4


def test_an_export_is_split_by_how_its_parts_move(load, exported):
    found = {
        link.surfaces[0].material: (bool(link.joint), bool(link.deformation))
        for link in load(mesh=exported / "baked.glb").links
    }
    assert found == {
        "asphalt": (False, False),
        "car_paint": (True, False),
        "rubber": (True, False),
        "skin": (False, True),
        "rough_metal": (False, True),
    }


def scenario(exported, radar=(), **keys):
    street = {"name": "street", "mesh": exported / "baked.glb", **keys}
    radars = [{"name": "front", "sensor": "awr1843", **dict(radar)}]
    return load_scenario({"objects": [street], "radars": radars})


def test_a_moving_body_of_a_scene_is_a_separate_object_in_the_same_place(exported):
    placing = {"position": [1, 2, 3], "rpy_deg": [0, 0, 180], "scale": 2}
    # The node hands its scenario to a worker process.
    street = pickle.loads(pickle.dumps(scenario(exported, **placing, parts={"Tyre": "wood"})))
    models = load_models(street.objects, {}, "street.yaml")
    assert [item.name for item in street.objects] == ["street", "street/Car"]
    assert [model.category for model in models] == ["unknown", "car"]
    assert [link.surfaces[0].material for link in models[1].links] == ["car_paint", "wood"]
    for time, truth in json.loads((exported / "truth.json").read_text()).items():
        poses = street.scripted_poses(round(float(time) * 1e9))
        ours = np.concatenate(
            [
                vertices
                for item, model in zip(street.objects, models, strict=True)
                for vertices in model.posed(street.locate(item.name, poses), float(time))
            ]
        )
        theirs = np.multiply(truth, [-2, -2, 2]) + placing["position"]
        assert KDTree(theirs).query(ours)[0].max() < 2e-4
        assert KDTree(ours).query(theirs)[0].max() < 2e-4


def test_a_moving_body_is_detected_and_labelled_with_its_own_motion(exported):
    frame = Simulator(scenario(exported, {"position": [0, 0, 1]})).frame(10)
    car = frame.labels[1]
    # Blender eases from key to key, and halfway is at 1.5 times the mean velocity.
    np.testing.assert_allclose(car["velocity"], 1.5 * np.array([8, 5, 0]) * 24 / 47, atol=0.3)
    hits = frame.points[frame.points["object_id"] == 1]
    assert set(hits["class_id"]) == {CLASSES.index("car")}
    assert hits["range"].min() == pytest.approx(car["center"][0] - 1.2, abs=0.5)


def test_a_radar_can_be_mounted_on_a_moving_body(exported):
    street = scenario(exported, {"parent": "street/Car", "position": [1, 0, 0]})
    radar = street.locate("front", street.scripted_poses(2 * 10**9))
    np.testing.assert_allclose(radar.position, [18 + np.cos(0.9), 3 + np.sin(0.9), 1], atol=1e-4)
