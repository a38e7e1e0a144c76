from itertools import combinations

import numpy as np
import pytest
import trimesh
from dataset.templates import GROUND, RADAR, ROOT, TRAFFIC, sampler
from scipy.optimize import linprog

from radar_sim_ros import UserError
from radar_sim_ros.dataset.sampling import ScenarioSampler
from radar_sim_ros.dataset.template import DatasetOptions, load_template
from radar_sim_ros.scenario.scenario import load_scenario


def boxes_meet(sampled, pair, time):
    """Whether some point lies in both boxes, by linear programming."""
    poses, rows, limits = sampled.scenario.scripted_poses(round(time * 1e9)), [], []
    states = [
        sampled.scenario.locate(sampled.scenario.objects[index].name, poses) for index in pair
    ]
    if np.linalg.norm(states[0].position - states[1].position) > 6:
        return False
    for index, state in zip(pair, states, strict=True):
        (low, high), axes = sampled.models[index].bounds, state.rotation.T
        rows += [axes, -axes]
        limits += [high + axes @ state.position, -low - axes @ state.position]
    return linprog([0, 0, 0], np.vstack(rows), np.hstack(limits), bounds=(None, None)).success


def test_copies_never_meet_each_other_or_a_listed_object(tmp_path):
    ego = {"name": "ego", "asset": "car", "waypoints": [[0, 5, 0], [1, 12, 2], [2, 20, -3]]}
    crowd = TRAFFIC | {"count": 7, "clearance": 0.1, "angular_velocity": [0, 0, 0.3]}
    drawing = sampler(tmp_path, duration=2, objects=[ego, crowd])
    for index in range(2):
        sampled = drawing.draw(index)
        assert [item.name for item in sampled.scenario.objects[-2:]] == ["traffic_6", "traffic_7"]
        for pair in combinations(range(8), 2):
            assert not any(boxes_meet(sampled, pair, time) for time in np.linspace(0, 2, 14))


BULLET = {"name": "b", "count": 1, "asset": "box", "size": [0.2] * 3, "position": [3, 0, 0.6]}


@pytest.mark.parametrize(
    ("other", "bullet", "fits"),
    [
        # It is 3 m short at one instant, and 7 m past at the next.
        ({"asset": "pole", "position": [6, 0, 0]}, {"speed": 100}, False),
        ({"asset": "pole", "position": [6, 0.8, 0]}, {"speed": 100}, True),
        ({"asset": "pole", "position": [6, 0.6, 0]}, {"speed": 100}, False),
        ({"asset": "pole", "position": [6, 0, 2]}, {"speed": 100}, True),
        ({"asset": "car", "position": [7, 0, 0], "speed": 30}, {"speed": 30}, True),
        ({"asset": "car", "position": [7, 0, 0], "speed": 28}, {"speed": 30}, False),
        ({"asset": "car", "position": [3, 0, 0], "vanish": 0.3}, {"appear": 0.6}, True),
        ({"asset": "car", "position": [3, 0, 0], "vanish": 0.7}, {"appear": 0.6}, False),
        ({"asset": "ground"}, {"speed": -5}, False),  # Through the radar.
        ({"mesh": "room.stl"}, {"speed": 3}, True),
        ({"mesh": "room.stl"}, {"speed": 9}, False),
    ],
)
def test_a_copy_is_placed_only_if_its_whole_trajectory_is_clear(tmp_path, other, bullet, fits):
    trimesh.creation.box(bounds=[[-10, -5, 0], [10, 5, 3]]).export(tmp_path / "room.stl")
    objects = [{"name": "other"} | other, BULLET | bullet]
    radars = [RADAR | {"position": [0, 0, 0.6]}]
    drawing = sampler(tmp_path, duration=1, objects=objects, radars=radars)
    if fits:
        assert drawing.draw(0).scenario.objects[-1].name == "b_1"
    else:
        with pytest.raises(UserError, match=r"sequence 0: objects\[1\]: found no room for 'b_1'"):
            drawing.draw(0)


def test_speed_follows_the_drawn_heading(tmp_path):
    item = sampler(tmp_path, objects=[TRAFFIC | {"speed": 3}]).draw(0).scenario.objects[0]
    yaw = np.radians(item.rpy_deg[2])
    assert item.velocity == pytest.approx([3 * np.cos(yaw), 3 * np.sin(yaw), 0])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"objects": [GROUND, TRAFFIC | {"asset": "cra"}]}, r"objects\[1\].asset: .*'car'"),
        ({"objects": [GROUND, TRAFFIC | {"count": -1}]}, r"objects\[1\]: count: "),
        ({"objects": [GROUND, TRAFFIC | {"count": 10**6}]}, r"objects\[1\]: count: .*1000"),
        ({"objects": [GROUND, TRAFFIC | {"velocity": [1, 0, 0]}]}, "both speed and velocity"),
        ({"objects": [GROUND, BULLET | {"parent": "ground"}]}, "count is for a single body"),
        ({"objects": [GROUND | {"clearance": 1}]}, "clearance: needs a count"),
        ({"objects": [{"choice": [1, 2]}]}, r"objects\[0\]: should be a mapping"),
        ({"objects": {"choice": [[], []]}}, "objects: should be a list of mappings"),
        ({"radars": [RADAR | {"time_offset": 1}]}, "duration: ends before"),
        ({"duration": None}, "duration: is missing"),
        ({"seed": {"integer": [0, 9]}}, "seed: "),
        ({"dataset": {"sequence": 3}}, "dataset: unknown key 'sequence'"),
    ],
)
def test_a_mistake_names_the_file_and_key(tmp_path, keys, message):
    with pytest.raises(UserError, match=rf"^\S*scene.yaml: .*{message}"):
        sampler(tmp_path, **keys).draw(0)


def test_the_split_has_its_share_at_every_length():
    tests = np.cumsum(
        [DatasetOptions(test_share=0.3).split(index) == "test" for index in range(200)]
    )
    assert abs(tests - 0.3 * np.arange(1, 201)).max() <= 0.5 + 1e-9


def test_data_sets_with_neighbouring_seeds_share_no_sequence():
    templates = (load_template(ROOT / "config/examples/dataset.yaml", seed) for seed in range(3))
    assert len({t.sequence_seed(index) for t in templates for index in range(100)}) == 300


def test_the_example_varies_all_but_its_street():
    drawing = ScenarioSampler(load_template(ROOT / "config/examples/dataset.yaml"))
    first, second = drawing.draw(0), drawing.draw(1)
    assert first.models[: first.shared_objects] == second.models[: second.shared_objects]
    assert first.scenario.objects[first.shared_objects].name == "ego"
    assert first.scenario.materials != second.scenario.materials
    assert first.scenario.radar().sensor != second.scenario.radar().sensor


def test_a_street_with_lanes_and_traffic_is_drawn_alike_each_time_and_as_its_file_says(tmp_path):
    road = {"length": 60, "roadside": {"parked_cars": 1}, "traffic": {"density": 60}}
    road |= {"seed": {"integer": [0, 99]}, "curvature": {"uniform": [-0.02, 0.02]}}
    ego = {"name": "ego", "asset": "car", "lane": {"road": "street", "s": 20}, "speed": 5}
    riders = {"name": "rider", "count": 2, "asset": "cyclist", "class": "motorcycle"}
    riders |= {"lane": {"road": "street", "lane": 1, "s": {"uniform": [5, 55]}}, "speed": 4}
    drawing = sampler(tmp_path, duration=2, objects=[ego, {"name": "street", "road": road}, riders])
    first, other, again = (drawing.draw(index) for index in (0, 1, 0))
    assert first.digest == again.digest != other.digest

    def places(scenario):
        poses = scenario.scripted_poses(10**9)
        return {o.name: scenario.locate(o.name, poses).position.tolist() for o in scenario.objects}

    found = places(first.scenario)
    assert found == places(load_scenario(first.values))
    assert found["ego"] != places(other.scenario)["ego"]
    assert any("traffic" in name for name in found)
    assert first.models[-1].category == "motorcycle"
