"""Bodies on the lanes of a map, and its roadside."""

import math
import pickle
import warnings

import numpy as np
import pytest
from dataset.test_sampling import sampler
from scene.map_files import banked, cubic, elevation, lane, road, save_map, section, tag
from scene.test_opendrive import heights, part
from scipy.spatial.transform import Rotation

from radar_sim_ros.errors import UserError
from radar_sim_ros.pipeline.scene_checks import SceneChecker
from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.scene.loading import load_models

RADAR = {"name": "front", "sensor": "awr1843", "parent": "car", "position": [2.4, 0, 0.5]}


def scenario_of(mesh, speed=10, town=None, **place):
    car = {"name": "car", "asset": "car", "lane": {"road": "town", **place}, "speed": speed}
    objects = [{"name": "town", "mesh": str(mesh), **(town or {})}, car]
    return load_scenario({"objects": objects, "radars": [RADAR]})


def car_on(mesh, **keys):
    return scenario_of(mesh, **keys).objects[1]


def link(**ends):
    listed = (
        tag(end, elementType=kind, elementId=other, contactPoint=contact)
        for end, (kind, other, contact) in ends.items()
    )
    return tag("link", *listed)


@pytest.fixture
def junction(tmp_path):
    """Road 1 runs east to a junction. From there 2 goes on, and 3 comes down from the north."""
    onwards, turning = section(lane(-1, to=-1)), section(lane(-1, to=1))
    bend = {"shape": tag("arc", curvature=0.1), "length": 5 * math.pi}
    ways = [
        tag(
            "connection",
            tag("laneLink", from_=-1, to=-1),
            incomingRoad=1,
            connectingRoad=n,
            contactPoint="start",
        )
        for n in (12, 13)
    ]
    inside = {"start": (100, 0, 0), "junction": 9}
    return save_map(
        tmp_path,
        road(link(successor=("junction", 9, ""))),
        road(id=2, start=(120, 0, 0)),
        road(id=3, start=(110, 110, -math.pi / 2)),
        road(link(successor=("road", 2, "start")), id=12, length=20, lanes=onwards, **inside),
        road(link(successor=("road", 3, "end")), id=13, lanes=turning, **bend, **inside),
        tag("junction", *ways, id=9),
    )


def test_a_direct_junction_is_passed_in_both_directions(tmp_path):
    lanes = (tag("laneLink", from_=n, to=n) for n in (1, -1))
    way = tag("connection", *lanes, incomingRoad=1, linkedRoad=2, contactPoint="start")
    mesh = save_map(
        tmp_path,
        road(elevation(-5, 0.05), link(successor=("junction", 9, ""))),
        road(link(predecessor=("junction", 9, "")), id=2, start=(100, 0, 0)),
        tag("junction", way, id=9, type="direct"),
    )
    onwards, back = car_on(mesh, id=1, s=90), car_on(mesh, id=2, s=10, lane=1)
    assert onwards.scripted_state(5).position == pytest.approx([140, -1.75, 0], abs=0.1)
    assert back.scripted_state(5).position == pytest.approx([60, 1.75, -2], abs=0.1)


STRAIGHT_ON, TURNED = (150, -1.75, 0), (111.75, 60 - 11.75 * math.pi / 2, 0)


@pytest.mark.parametrize(("via", "place"), [(2, STRAIGHT_ON), (3, TURNED), (13, TURNED)])
def test_via_names_the_way_through_a_junction(junction, via, place):
    car = car_on(junction, id=1, s=50, via=[via])
    assert car.scripted_state(10).position == pytest.approx(place, abs=0.02)


def test_a_seed_chooses_the_way_whatever_was_asked_before(junction):
    ends = set()
    for seed in range(8):
        first, second = (car_on(junction, id=1, s=50, seed=seed) for _ in range(2))
        second.scripted_state(3), second.scripted_state(1e5)
        second = pickle.loads(pickle.dumps(second))
        assert (first.scripted_state(10).position == second.scripted_state(10).position).all()
        ends.add(round(first.scripted_state(10).position[0]))
    assert ends == {150, 112}


def test_ahead_is_along_the_route_and_a_lane_goes_straight_on_past_its_end(junction):
    still = car_on(junction, speed=0, id=1, s=50, via=[3], ahead=100)
    assert still.position == pytest.approx(TURNED, abs=0.02)
    assert still.rpy_deg == pytest.approx((0, 0, 90), abs=1e-3)
    assert car_on(junction, id=2, s=100).scripted_state(2).position == pytest.approx(
        (240, -1.75, 0)
    )


@pytest.mark.parametrize(
    ("rule", "lane_id", "sign"), [("RHT", 1, -1), ("LHT", 1, 1), ("LHT", -1, -1)]
)
def test_traffic_keeps_to_the_side_of_the_roads_rule(tmp_path, rule, lane_id, sign):
    mesh, moved = save_map(tmp_path, road(rule=rule)), {"position": [0, 0, 5]}
    state = car_on(mesh, town=moved, lane=lane_id, s=50, offset=0.5).scripted_state(1)
    assert state.position == pytest.approx((50 + 10 * sign, 1.75 * lane_id + 0.5 * sign, 5))


def test_a_body_has_the_roads_height_grade_and_bank(tmp_path):
    mesh = save_map(tmp_path, road(elevation(3, 0.1), banked(0.2)))
    state = car_on(mesh, s=20).scripted_state(2)
    axes = Rotation.from_euler("xyz", [0.2, -math.atan(0.1), 0]).as_matrix()
    assert state.rotation == pytest.approx(axes, abs=1e-6)
    assert state.position == pytest.approx([20, 0, 5] + axes @ [20, -1.75, 0], abs=1e-6)


def test_the_twist_is_the_rate_of_the_pose(tmp_path):
    shape = tag("spiral", curvStart=0, curvEnd=0.04)
    car = car_on(save_map(tmp_path, road(elevation(0, 0, 1e-3), banked(0, -3e-3), shape=shape)))
    for time in (0.03, 3.33, 7.77):
        before, now, after = (car.scripted_state(time + step) for step in (-1e-4, 0, 1e-4))
        turn = Rotation.from_matrix(after.rotation @ before.rotation.T).as_rotvec()
        assert now.velocity == pytest.approx((after.position - before.position) / 2e-4, abs=1e-4)
        assert now.angular_velocity == pytest.approx(turn / 2e-4, abs=1e-4)
        assert np.linalg.norm(now.velocity) == pytest.approx(10, rel=2e-3)


def test_a_body_merges_smoothly_where_its_lane_ends(tmp_path):
    ending = lane(-2, cubic("width", 3.5, -0.175, sOffset=40))
    mesh = save_map(tmp_path, road(lanes=section(lane(-1), ending) + section(lane(-1), s=60)))
    states = [car_on(mesh, lane=-2).scripted_state(time) for time in np.arange(0, 9, 0.25)]
    assert [states[n].position[1] for n in (0, -1)] == pytest.approx([-5.25, -1.75])
    assert max(abs(state.velocity[1]) for state in states) < 2


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "has several roads; give the id"),
        ({"id": 7}, "unknown road id '7'"),
        ({"id": 1, "lane": -2}, "road 1 has the lanes -1, 1"),
        ({"id": 1, "s": 101}, "road 1 ends at 100.0 m"),
        ({"id": 1, "via": [1]}, "that lane leads to 2, 3"),
        ({"id": 2, "via": [3]}, "no way on from that lane to the road 3"),
        ({"id": 1, "town": {"scale": 2}}, "at rest and unscaled"),
        ({"id": 1, "town": {"seed": 2}}, "seed is for the roadside"),
    ],
)
def test_a_wrong_place_is_refused(junction, keys, message):
    with pytest.raises(UserError, match=message):
        scenario_of(junction, **keys)


def test_a_data_set_draws_places_on_a_sloping_map(tmp_path):
    town = {"name": "town", "mesh": save_map(tmp_path, road(elevation(0, 0.08), length=190))}
    cars = {"name": "car", "count": 4, "asset": "car", "speed": 5}
    cars["lane"] = {"road": "town", "seed": {"integer": [0, 9999]}}
    drawing = sampler(tmp_path, duration=1, objects=[town, cars])
    first, other, again = (drawing.draw(index) for index in (0, 1, 0))
    assert first.digest == again.digest != other.digest
    x, y, z = np.array([own.scripted_state(0).position for own in first.scenario.objects[1:]]).T
    assert len(x) == 4
    assert np.abs(y) == pytest.approx(1.75)
    assert z == pytest.approx(0.08 * x)


def test_a_radar_under_a_bridge_is_not_under_the_ground(tmp_path):
    mesh = save_map(tmp_path, road(), road(elevation(6), id=2, start=(52, -50, math.pi / 2)))
    scenario = scenario_of(mesh, id=1, s=50)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        SceneChecker(scenario, load_models(scenario.objects, {}, "scenario"))


def test_a_roadside_stands_on_land_and_off_every_carriageway(tmp_path):
    crossing = road(elevation(2.5), banked(-0.05), id=2, start=(50, -50, math.pi / 2))
    mesh = save_map(tmp_path, road(elevation(0, 0.05)), crossing)
    scenario = scenario_of(mesh, speed=0, town={"roadside": "urban"}, id=1)
    models = load_models(scenario.objects, {}, "scenario")
    names = [item.name for item in scenario.objects]
    land = models[names.index("town/land")]
    assert len(names) > 30
    for item, model in list(zip(scenario.objects, models, strict=True))[2:]:
        x, y, z = np.concatenate(model.posed(item.start, 0)).T
        on_road = (np.abs(y) < 3.4) & (abs(x - 50) < 50) | (np.abs(x - 50) < 3.4) & (abs(y) < 50)
        assert not (on_road & (z - 0.05 * x < 4.5)).any(), item.name
        if item.asset in ("pole", "sign"):
            assert heights(land, *item.position[:2]) == pytest.approx([item.position[2]], abs=0.3)
    assert not heights(part(land, "land"), 20, 1)
    other = scenario_of(mesh, town={"roadside": "urban", "seed": 1}, id=1)
    assert other.objects[-1].position != scenario.objects[-1].position


def test_a_maps_parked_cars_give_way_in_a_data_set_as_in_its_sequences_file(tmp_path):
    town = {"name": "town", "mesh": str(save_map(tmp_path, road())), "roadside": {"parked_cars": 1}}
    objects = [town, {"name": "van", "asset": "van", "position": [5, -4.8, 0]}]
    at_rest = sampler(tmp_path, duration=4, objects=objects).draw(0)
    objects[1] |= {"velocity": [20, 0, 0]}
    moving = sampler(tmp_path, duration=4, objects=objects).draw(0)
    names = {item.name for item in moving.scenario.objects}
    assert names == {item.name for item in load_scenario(moving.values).objects}
    assert len(names) < len(at_rest.scenario.objects)


def test_routes_through_a_public_town_stay_on_its_roads(data):
    scenario = scenario_of(data / "roads/carla/Town03.xodr", seed=3)
    town = load_models(scenario.objects[:1], {}, "scenario")[0]
    lanes = part(town, "lanes/asphalt")
    for time in np.arange(0, 200, 5.0):
        x, y, z = scenario.objects[1].scripted_state(time).position
        assert min(abs(own - z) for own in heights(lanes, x, y)) < 0.02
