"""Scenes that are probably not what was meant give a warning, and are not changed."""

import warnings
from pathlib import Path

import numpy as np
import pytest
import trimesh

from radar_sim_ros import SceneWarning, Simulator
from radar_sim_ros.scenario.request import FrameRequest
from radar_sim_ros.scene.motion import State

CONFIG = Path(__file__).parents[2] / "config"
GROUND = {"asset": "ground"}
SLAB = {"asset": "box", "class": "scenery", "size": [20, 20, 0.2]}


def scenario(*objects, duration=1, **radar):
    return {
        "duration": duration,
        "objects": [{"name": f"o{n}", **keys} for n, keys in enumerate(objects)],
        "radars": [{"name": "front", "sensor": "awr1843", **radar}],
        "solver": {"rays": 500, "max_depth": 1},
    }


def scene_warnings(source):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        Simulator(source)
    return [str(w.message) for w in caught if w.category is SceneWarning]


def up(z):
    return {"position": [0, 0, z]}


def box_file(tmp_path, size):
    trimesh.creation.box(size).export(tmp_path / "thing.stl")
    return {"mesh": str(tmp_path / "thing.stl")}


@pytest.mark.parametrize(
    ("ground", "radar", "words"),
    [
        (GROUND, {}, "in the surface of"),
        (GROUND, {"position": [5e5, 5e6, -0.5]}, "0.5 m under"),
        (GROUND | up(519), up(0.5), "518 m under"),
        (GROUND | {"rpy_deg": [0, -45, 0]}, {"position": [3, 0, 1]}, "2 m under"),
        (GROUND | {"size": [9, 9, 1]}, up(-0.3), "0.3 m under"),
        ({"road": {"length": 20}}, {}, "in the surface of"),
        (SLAB, {}, "0.1 m under"),
    ],
)
def test_a_radar_in_or_under_the_ground_is_warned_of(ground, radar, words):
    (warning,) = scene_warnings(scenario(ground, **radar))
    assert "'front'" in warning and "'o0'" in warning and words in warning


@pytest.mark.parametrize(
    "objects",
    [
        [GROUND | up(-0.01)],
        [GROUND | up(-1), GROUND | up(2)],
        [SLAB | up(2)],
        [SLAB | up(-1), GROUND | up(2)],
        [GROUND | {"size": [4, 4, 0], "position": [9, 0, 1]}],
        [{"asset": "plate", "rpy_deg": [0, 90, 0], **up(1)}],
    ],
)
def test_a_radar_over_a_floor_or_under_a_roof_gives_no_warning(objects):
    assert scene_warnings(scenario(*objects)) == []


def test_a_radar_that_later_sinks_into_the_ground_is_warned_of_once():
    sim = Simulator(scenario(GROUND, frame="base"))

    def simulate(z):
        poses = {"base": State(np.array([0, 0, z]))}
        sim.simulate(FrameRequest("front", 0, (poses, poses), 0), ["labels"])

    with pytest.warns(SceneWarning) as caught:
        for z in (0.5, 0.4, -0.2, -0.3):
            simulate(z)
    assert ["0.2 m under" in str(warning.message) for warning in caught] == [True]


def test_a_radar_inside_a_vehicle_that_is_not_its_parent_is_warned_of():
    (warning,) = scene_warnings(scenario({"asset": "car"}, position=[1.9, 0, 0.5]))
    assert "`parent: o0`" in warning
    assert scene_warnings(scenario({"asset": "car"}, position=[1.9, 0, 0.5], parent="o0")) == []


@pytest.mark.parametrize(
    "size", [(4500, 1800, 1500), (100, 100, 100), (2, 100, 100), (4000, 80, 310), (2e4, 9e3, 3e3)]
)
def test_a_mesh_in_millimetres_is_warned_of_and_keeps_its_size(tmp_path, size):
    mesh = box_file(tmp_path, size) | {"position": [0, 0, -1e4]}
    with pytest.warns(SceneWarning, match=r"thing\.stl.*millimetres.*scale: 0\.001"):
        (model,) = Simulator(scenario(mesh)).models
    assert np.ptp(model.bounds, axis=0) == pytest.approx(size)
    assert scene_warnings(scenario(mesh | {"scale": 0.001})) == []


@pytest.mark.parametrize(
    ("size", "keys"),
    [((1500, 1200, 99), {}), ((40, 30, 45), {}), ((40, 40, 300), {"class": "scenery"})],
)
def test_a_town_or_a_building_gives_no_size_warning(tmp_path, size, keys):
    mesh = box_file(tmp_path, size) | keys
    assert scene_warnings(scenario(mesh, **up(400))) == []


@pytest.mark.parametrize("speed", [0.3, 40])
@pytest.mark.parametrize(
    ("unit", "factor"), [("milliseconds", 1e3), ("microseconds", 1e6), ("nanoseconds", 1e9)]
)
def test_waypoint_times_in_a_smaller_unit_are_warned_of(tmp_path, speed, unit, factor):
    rows = "".join(f"{t * factor:.0f},{5 + speed * t},0\n" for t in np.arange(20) / 10)
    (tmp_path / "course.csv").write_text("time,x,y\n" + rows)
    (warning,) = scene_warnings(
        scenario({"asset": "box", "waypoints": str(tmp_path / "course.csv")})
    )
    assert "'o0'" in warning and unit in warning


@pytest.mark.parametrize(
    ("waypoints", "duration"),
    [
        ([[0, 5, 0], [600, 25, 0]], 600),
        ([[0, 5, 0], [9, 5.1, 0]], 1),
        ([[0, 5, 0], [900, 999, 0]], 1),
    ],
)
def test_a_slow_or_a_long_trajectory_gives_no_warning(waypoints, duration):
    assert (
        scene_warnings(scenario({"asset": "box", "waypoints": waypoints}, duration=duration)) == []
    )


def test_the_examples_give_no_warning():
    paths = [CONFIG / "demo.yaml", CONFIG / "gazebo.yaml", *CONFIG.glob("examples/*.yaml")]
    assert [
        warning
        for path in paths
        if "\ndataset:" not in path.read_text()
        for warning in scene_warnings(path)
    ] == []
