from collections import Counter

import numpy as np
import pytest
from scipy.spatial import KDTree

from radar_sim_ros.errors import UserError
from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.scene.loading import load_models
from radar_sim_ros.scene.model import CLASSES
from radar_sim_ros.simulator import Simulator

LINED = dict.fromkeys(("guard_rails", "poles", "signs", "trees", "buildings", "parked_cars"), True)
RADAR = {"name": "front", "sensor": "awr1843", "position": [0, -1.75, 0.5]}


def scenario(road, *others, **keys):
    objects = [{"name": "street", "road": road, **keys}, *others]
    return load_scenario({"objects": objects, "radars": [RADAR]})


def row(loaded, kind):
    return [item for item in loaded.objects if item.name.startswith(f"street/{kind}")]


def outlines(loaded):
    """Each object's vertices in plan, but for the ground's and the trees', which overhang."""
    models = load_models(loaded.objects, {}, "")
    return {
        item.name: np.concatenate(model.posed(item.start, 0))[:, :2]
        for item, model in zip(loaded.objects, models, strict=True)
        if item.asset not in ("ground", "tree")
    }


def test_each_thing_by_the_road_is_an_object_with_its_class_and_listed_ones_keep_their_ids():
    sim = Simulator(
        scenario(
            {"length": 90, **LINED}, {"name": "lead", "asset": "car", "position": [15, -1.75, 0]}
        )
    )
    assert [item.name for item in sim.scenario.objects[:2]] == ["street", "lead"]
    frame = sim.frame(0)
    classes = Counter(CLASSES[number] for number in frame.labels["class_id"])
    assert (classes["pole"], classes["barrier"], classes["sign"]) == (6, 2, 2)
    assert classes["vegetation"] == 12
    seen = {sim.scenario.objects[i].name.rstrip("_0123456789") for i in frame.points["object_id"]}
    assert seen >= {"lead", "street/parked_left", "street/parked_right"}


def test_the_cross_section_follows_the_keys_and_the_placement():
    road = {"length": 250, "lanes": 3, "lane_width": 4, "parked_cars": "right", "poles": "left"}
    loaded = scenario(road, position=[100, 0, 2], rpy_deg=[0, 0, 90])
    for kind, x in (("kerb_left", 93.925), ("kerb_right", 108.275), ("pole", 93.1)):
        assert [item.position[0] for item in row(loaded, kind)] == pytest.approx(
            [x] * len(row(loaded, kind))
        )
    assert sum(item.size[0] for item in row(loaded, "kerb_left")) == pytest.approx(250, abs=0.15)
    parked = row(loaded, "parked")
    assert {(round(c.position[0], 6), c.position[2], c.rpy_deg[2]) for c in parked} == {
        (107.1, 2, 90)
    }
    assert np.diff([car.position[1] for car in parked]).min() > 5.2


def test_the_seed_determines_the_layout_and_rows_are_independent():
    def cars(**keys):
        loaded = scenario({"length": 200, "parked_cars": "both", **keys})
        return [(item.asset, item.position) for item in row(loaded, "parked")]

    assert cars(seed=1) == cars(seed=1, buildings="both") != cars(seed=2)
    assert not cars(occupancy=0)


@pytest.mark.parametrize("origin", [(0, 0), (691_000, 5_334_000)])
def test_kerbs_follow_a_bend_and_nothing_stands_on_the_lanes(origin):
    def arc(points):
        angle = np.linspace(0, 3, points)
        return origin + 18 * np.column_stack([np.sin(angle), 1 - np.cos(angle)])

    found = outlines(scenario({"centre_line": arc(7).tolist(), **LINED}))
    for name, corners in found.items():
        distance = KDTree(arc(2000)).query(corners)[0]
        assert distance.min() > 3.5, name
        if "kerb" in name:
            assert distance == pytest.approx(5.775, abs=0.11)


def test_a_gap_is_left_clear():
    found = outlines(scenario({"length": 100, "gaps": [[40, 55]], **LINED}))
    assert all(xy[:, 0].max() < 40.01 or xy[:, 0].min() > 54.99 for xy in found.values())
    assert sum("kerb" in name for name in found) == 4


@pytest.mark.parametrize(
    ("road", "keys", "message"),
    [
        ({}, {}, "either a length or a centre_line"),
        ({"length": 1e5}, {}, r"road.length: .*10000"),
        ({"centre_line": [[1, 1], [1, 1]]}, {}, "centre_line is 0 m long"),
        ({"centre_line": []}, {}, "centre_line is 0 m long"),
        ({"length": 9, "curbs": "both"}, {}, "did you mean 'kerbs'"),
        ({"length": 9, "poles": "north"}, {}, "road.poles: .*'left'"),
        ({"length": 9, "gaps": [[5, 2]]}, {}, "must end after it starts"),
        ({"length": 9}, {"velocity": [1, 0, 0]}, "a road takes no velocity"),
        ({"length": 9}, {"rpy_deg": [0, 5, 0]}, "a road is level"),
        ({"length": 9}, {"asset": "car"}, "or else a road"),
    ],
)
def test_a_mistake_is_named(road, keys, message):
    with pytest.raises(UserError, match=message):
        scenario(road, **keys)


def test_a_bridge_covers_only_what_is_under_it():
    bridge = {"name": "bridge", "road": {"centre_line": [[20, -40], [40, 40]]}}
    bridge["position"] = [0, 0, 6]
    high = RADAR | {"position": [0, 0, 12], "rpy_deg": [0, 30, 0]}
    objects = [{"name": "street", "road": {"length": 60}}, bridge]
    sim = Simulator({"objects": objects, "radars": [high], "solver": {"rays": 5000}})
    street, deck = sim.scenario.objects[:2]
    assert street.size is None
    assert deck.size == pytest.approx((np.hypot(20, 80), 7.3, 0), abs=0.01)
    assert deck.position == pytest.approx((30, 0, 6))
    paths = sim.paths(0)
    assert paths.touches(0).any() and paths.touches(1).any()


@pytest.mark.parametrize(
    ("other", "keys", "endless"),
    [
        ({"asset": "ground", "material": "soil"}, {}, False),
        ({"asset": "ground"}, {}, True),
        ({"road": {"length": 9}, "material": "soil"}, {}, True),
        ({"mesh": "w.sdf"}, {}, False),
        ({"mesh": "w.sdf"}, {"position": [0, 0, 6]}, False),
    ],
)
def test_a_road_leaves_another_ground_uncovered(tmp_path, monkeypatch, other, keys, endless):
    monkeypatch.chdir(tmp_path)
    world = "<world name='w'><include><uri>model://ground_plane</uri></include></world>"
    (tmp_path / "w.sdf").write_text(f"<sdf version='1.7'>{world}</sdf>")
    street, second = scenario({"length": 60}, {"name": "other", **other}, **keys).objects[:2]
    assert (street.size is None) == endless
    assert (second.size is None) == ("road" not in other)
