import numpy as np
import pytest
from scene.test_roadside import RADAR, outline, overlapping, surface_points

from radar_sim_ros.errors import UserError
from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.scene.loading import load_models
from radar_sim_ros.scene.probing import line_intersections

LAYOUTS = [
    ("room", {"kind": "living", "size": [7, 5, 2.5]}),
    ("room", {"kind": "office", "size": [12, 8, 2.8]}),
    ("room", {"kind": "corridor", "size": [20, 2.4, 2.7]}),
    ("warehouse", {"size": [24, 16, 6]}),
]


def loaded(kind, keys, *others, **placement):
    objects = [{"name": "inside", kind: keys, **placement}, *others]
    objects = load_scenario({"duration": 10, "objects": objects, "radars": [RADAR]}).objects
    return list(zip(objects, load_models(objects, {}, ""), strict=True))


@pytest.mark.parametrize(("kind", "keys"), LAYOUTS)
def test_things_stand_apart_within_closed_walls_and_leave_the_path_free(kind, keys):
    path = {"path": [[-3, 0], [2, 0], [2, 1]], "path_width": 0.8, "density": 2}
    _, (_, building), *things = loaded(kind, keys | path)
    assert len(things) > 5 and not overlapping(things)
    fixed = surface_points(building)
    fixed = fixed[(fixed[:, 2] > 0.01) & (fixed[:, 2] < 1.9), :2]
    points = np.concatenate([item.start.to_parent(surface_points(m)) for item, m in things])
    assert (abs(points) <= np.multiply(keys["size"], (0.5, 0.5, 1))).all()
    x, y = np.concatenate([points[:, :2], fixed]).T
    assert not ((x > -3) & (x < 2) & (abs(y) < 0.4)).any()
    assert not ((abs(x - 2) < 0.4) & (y > 0) & (y < 1)).any()
    assert not any(outline(*thing).contains_points(fixed).any() for thing in things)
    for direction in np.random.default_rng(0).normal(size=(30, 3)):
        direction[2] = abs(direction[2])
        assert line_intersections(building, np.array([0, 0, 1.0]), direction)[0].max() > 0


@pytest.mark.parametrize(("kind", "keys"), LAYOUTS)
def test_the_seed_decides_an_interior(kind, keys):
    def layout(seed):
        pairs = loaded(kind, keys | {"seed": seed})
        return [(item.name, item.position, m.links[0].vertices.tobytes()) for item, m in pairs]

    assert layout(1) == layout(1) != layout(2)


def test_furniture_gives_way_to_a_robot_however_low_but_not_to_a_rug():
    keys = {"kind": "office", "density": 2}
    before = loaded("room", keys)
    rug = {"name": "rug", "asset": "box", "size": [11, 6, 0.02], "position": [0, 0, 0.01]}
    assert len(loaded("room", keys, rug)) == len(before) + 1
    robot = {"name": "robot", "asset": "box", "size": [0.3, 0.3, 0.1]}
    robot["waypoints"] = [[0, -5, 2, 0.05], [10, 5, 2, 0.05]]
    _, robot, _, *things = loaded("room", keys, robot)
    assert 5 < len(things) < len(before) - 2
    assert not any(overlapping([robot, *things], time) for time in np.arange(0, 10, 0.25))


def test_the_material_is_the_floors_and_furniture_is_labelled_apart_from_the_building():
    (floor, own), (_, building), *things = loaded("room", {}, material="tile", position=[0, 0, 3])
    assert (own.links[0].surfaces[0].material, floor.position[2]) == ("tile", 3)
    assert building.category == "scenery"
    assert {(model.category, item.position[2]) for item, model in things} == {("unknown", 3)}


@pytest.mark.parametrize(
    ("kind", "keys", "placement", "message"),
    [
        ("room", {"size": [200, 200, 3]}, {}, "over the limit of 1,000"),
        ("warehouse", {"size": [300, 300, 20]}, {}, "over the limit of 100,000"),
        ("room", {"size": [6000, 4000, 2500]}, {}, "room.size"),
        ("room", {}, {"velocity": [1, 0, 0]}, "a room takes no velocity"),
        ("room", {}, {"warehouse": {}}, "needs either"),
    ],
)
def test_a_mistake_is_named(kind, keys, placement, message):
    with pytest.raises(UserError, match=message):
        loaded(kind, keys, **placement)
