from collections import Counter

import numpy as np
import pytest
from matplotlib.path import Path
from scipy.optimize import linprog
from scipy.spatial import KDTree

from radar_sim_ros.errors import UserError
from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.scene.loading import load_models
from radar_sim_ros.scene.model import CLASSES
from radar_sim_ros.scene.road.edge import Street
from radar_sim_ros.scene.road.kinds import BY_KIND, KINDS, Roadside
from radar_sim_ros.scene.road.line import Line
from radar_sim_ros.scene.road.roadside import lay_out_roadsides
from radar_sim_ros.scene.scenery.footprints import Rectangle
from radar_sim_ros.simulator import Simulator

RADAR = {"name": "front", "sensor": "awr1843", "position": [0, -1.75, 0.5]}


def scenario(road, *others, duration=1, **keys):
    objects = [{"name": "street", "road": road, **keys}, *others]
    return load_scenario({"duration": duration, "objects": objects, "radars": [RADAR]})


def named(loaded, kind):
    return [item for item in loaded.objects if item.name.startswith(f"street/{kind}")]


def state(item, time=0.0):
    return item.scripted_state(time) if item.scripted else item.start


def outline(item, model, time=0.0):
    (x0, y0, _), (x1, y1, _) = model.bounds
    corners = np.array([(x0, y0, 0), (x1, y0, 0), (x1, y1, 0), (x0, y1, 0), (x0, y0, 0)])
    return Path(state(item, time).to_parent(corners)[:, :2])


def overlapping(pairs, time=0.0):
    """The names of the (object, model) pairs whose boxes overlap, as matplotlib finds them."""
    paths = [outline(item, model, time) for item, model in pairs]
    near = KDTree([path.vertices[:4].mean(axis=0) for path in paths]).query_pairs(13)
    return [
        (pairs[a][0].name, pairs[b][0].name) for a, b in near if paths[a].intersects_path(paths[b])
    ]


def surface_points(model):
    """The corners, the middles of the edges and the centroid of each triangle."""
    corners = model.links[0].vertices[model.links[0].triangles]
    middles = (corners + np.roll(corners, 1, axis=1)) / 2
    return np.concatenate([corners.reshape(-1, 3), middles.reshape(-1, 3), corners.mean(axis=1)])


def test_rectangles_overlap_exactly_when_a_point_is_in_both():
    random = np.random.default_rng(0)
    for _ in range(100):
        pair = [
            Rectangle(complex(*random.uniform(-2, 2, 2)), np.exp(6j * random.random()), *size)
            for size in random.uniform(0.2, 4, (2, 2))
        ]
        sides = [
            (normal.real, normal.imag, (own.centre / normal).real + half)
            for own in pair
            for turn, half in zip(
                (1, 1j, -1, -1j), (own.length / 2, own.width / 2) * 2, strict=True
            )
            for normal in [own.axis * turn]
        ]
        sides = np.array(sides)
        shared = linprog([0, 0], sides[:, :2], sides[:, 2], bounds=(None, None))
        assert pair[0].overlaps(pair[1]) == shared.success


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(KINDS[:-1])))
def test_nothing_stands_on_a_bend_or_its_side_streets_or_in_a_parked_vehicle(seed, kind):
    curvature = 0.012 * (-1) ** seed
    road = {"length": 140, "curvature": curvature, "lanes": 4, "seed": seed}
    road["roadside"] = {"kind": kind, "density": 1.5, "gantries": 1}
    road["junctions"] = [{"s": 70, "angle_deg": 70, "traffic_lights": True}]
    loaded = scenario(road)
    pairs = list(zip(loaded.objects, load_models(loaded.objects, {}, ""), strict=True))
    (_, scenery), *things = pairs[1:]
    points = surface_points(scenery)
    low = points[(points[:, 2] > 0.02) & (points[:, 2] < 4.9), :2]
    places = np.concatenate([low, *(outline(*pair).vertices for pair in things)]) @ (1, 1j)

    centre = 1j / curvature
    along = np.angle((places - centre) / -centre) / curvature
    aside = abs(abs(places - centre) - abs(centre))
    assert aside[(along > 0) & (along < 140)].min() > 7
    crossing = centre - centre * np.exp(70j * curvature)
    arm = (places - crossing) * np.exp(-1j * (70 * curvature + np.radians(70)))
    assert abs(arm.imag)[abs(arm.real) < 57].min() > 3.5
    assert np.percentile(aside, 95) > 30

    assert not overlapping(things)
    standing = points[(points[:, 2] > 0.5) & (points[:, 2] < 1.6), :2]
    for item, model in things:
        if "parked" in item.name:
            assert not outline(item, model).contains_points(standing).any(), item.name


def test_the_kerb_of_a_bend_is_broken_only_at_a_side_street():
    road = {"length": 150, "curvature": 0.005, "roadside": {"kerb": True, "drains": 1}}
    (item,) = named(scenario(road | {"junctions": [{"s": 75, "side": "left"}]}), "roadside")
    points = surface_points(item.shape) @ (1, 1j, 0) - 200j
    along = 200 * np.angle(points * 1j)
    for radius, longest in ((203.8, (0, 2)), (196.2, (7, 14))):
        kerb = np.sort(along[abs(abs(points) - radius) < 0.02])
        assert longest[0] < np.diff([0, *kerb, 150]).max() < longest[1]


def test_the_seed_and_nothing_else_decides_the_street():
    def street(seed, scenario_seed):
        road = {"length": 80, "roadside": "urban", "traffic": {"density": 40}, "seed": seed}
        values = {"objects": [{"name": "street", "road": road}], "radars": [RADAR]}
        loaded = load_scenario(values | {"seed": scenario_seed, "duration": 1})
        shape = named(loaded, "roadside")[0].shape
        cars = [(c.asset, *state(c).position) for c in named(loaded, "parked")]
        traffic = [(c.asset, *state(c).position) for c in named(loaded, "traffic")]
        return shape.links[0].vertices.tobytes(), shape.links[1].scatterers, cars, traffic

    assert street(1, 0) == street(1, 5)
    assert all(a != b for a, b in zip(street(1, 0), street(2, 0), strict=True))


@pytest.mark.parametrize(
    "key", [key for key in BY_KIND if key not in ("setback", "storeys", "street_trees")]
)
def test_each_key_alone_puts_something_on_its_side_only(key):
    amount = 5 if max(BY_KIND[key]) > 1 else 1
    loaded = scenario({"length": 200, "kerbs": "none", "left_side": {key: amount}})
    assert len(loaded.objects) > 1
    for item in loaded.objects[1:]:
        _, y, z = (item.shape.links[0].vertices if item.shape else np.array([item.position])).T
        assert key == "gantries" or (y[z < 5] > (-0.4 if key == "drains" else 3.5)).all()


@pytest.mark.parametrize(("kind", "at_the_kerb"), [("motorway", False), ("rural", True)])
def test_only_a_motorway_has_no_tree_within_3_m_of_its_lanes(kind, at_the_kerb):
    (roadside,) = named(scenario({"length": 300, "roadside": kind}), "roadside")
    (trunks,) = (part for part in roadside.shape.links[0].surfaces if part.name == "bark")
    assert (np.abs(trunks.vertices[:, 1]).min() < 3.5 + 3) == at_the_kerb


def test_counts_are_per_100_m_and_grow_with_the_density():
    side = {"lamp_posts": 3, "signs": 4, "bicycles": 2, "density": 2, "pavement": 3}
    loaded = scenario({"length": 2000, "right_side": side})
    for kind, mean in (("pole", 120), ("sign", 160), ("bicycle", 80)):
        assert len(named(loaded, kind)) == pytest.approx(mean, rel=0.3)


def test_a_roadside_follows_the_heights_and_widths_of_any_line():
    x = np.linspace(0, 100, 101)
    keys = Roadside.model_validate({"kind": "urban", "gantries": 0, "drains": 0, "trees": 0})
    street = Street(
        Line(x + 0j, heights=0.05 * x), (3 + 0.04 * x, 2.0), (keys, None), ([(40, 60)], [])
    )
    pieces = lay_out_roadsides([street], "")
    x, y, z = surface_points(pieces.pop("roadside").asset).T
    assert (y - 0.04 * x)[z < 0.05 * x + 4].min() > 3
    assert not ((x > 40.1) & (x < 59.9)).any()
    assert pieces
    for piece in pieces.values():
        assert piece.height - 0.05 * piece.place.real == pytest.approx(0.06, abs=0.09)


def test_parked_vehicles_and_bicycles_have_labels_and_points_of_their_own():
    side = {"kind": "urban", "parked_cars": 1, "bays": 0, "bicycles": 15, "forecourts": 0}
    loaded = scenario({"length": 40, "roadside": side | {"depth": 15}})
    frame = Simulator(loaded).frame(0)
    classes = Counter()
    for label in frame.labels:
        item = loaded.objects[label["id"]]
        classes[item.name.rstrip("_0123456789"), CLASSES[label["class_id"]]] += 1
        if "parked" in item.name:
            assert label["center"][:2] == pytest.approx(
                np.add(item.position[:2], (0, 1.75)), abs=0.05
            )
    assert classes["street/parked", "car"] > 3
    assert classes["street/bicycle", "parked_bicycle"] == len(named(loaded, "bicycle")) > 0
    seen = Counter(CLASSES[number] for number in frame.points["class_id"])
    assert seen["car"] > 3 and seen["scenery"]


@pytest.mark.parametrize(
    ("lane", "drive_on", "radius", "sign"),
    [
        (-1, "right", 52.25, 1),
        (2, "right", 45.25, -1),
        (1, "left", 48.75, 1),
        (-2, "left", 55.75, -1),
    ],
)
def test_an_object_follows_its_lane_round_a_bend_at_its_speed(lane, drive_on, radius, sign):
    road = {"length": 120, "curvature": 0.02, "lanes": 4, "drive_on": drive_on}
    car = {"name": "car", "asset": "car", "speed": 8}
    car["lane"] = {"road": "street", "lane": lane, "s": 60, "offset": -0.5 * sign}
    item = scenario(road, car, position=[10, 0, 2], rpy_deg=[0, 0, 90]).objects[1]
    for time in (0, 2.3, 5):
        found, turn = item.scripted_state(time), np.exp(1j * (1.2 + sign * 8 * time / radius))
        assert found.position @ (1, 1j, 0) == pytest.approx(-40 + radius * turn, abs=0.01)
        assert found.position[2] == 2
        assert found.velocity @ (1, 1j, 0) == pytest.approx(8j * sign * turn, abs=0.01)
        assert found.rotation[:, 0] == pytest.approx(found.velocity / 8, abs=1e-3)
        assert found.angular_velocity[2] == pytest.approx(sign * 8 / radius, rel=0.02)
        assert found.travel[0] == pytest.approx(8 * time, abs=0.01)


def test_a_pose_is_an_offset_from_the_lane_and_the_lane_goes_straight_on_at_its_end():
    place = {"road": "street", "lane": 1, "s": 20}
    still = {"name": "still", "asset": "car", "lane": place, "position": [1, 0, 0.5]}
    moving = {"name": "moving", "asset": "car", "lane": place, "speed": 10, "rpy_deg": [0, 0, 90]}
    _, still, moving, *_ = scenario({"length": 50}, still, moving).objects
    assert not still.moved
    assert still.position == pytest.approx((19, 1.75, 0.5))
    assert moving.scripted_state(5).position == pytest.approx((-30, 1.75, 0))
    assert moving.scripted_state(5).rotation[:, 0] == pytest.approx((0, -1, 0))


@pytest.mark.parametrize("seed", range(3))
def test_traffic_keeps_to_its_lanes_and_never_touches_anything(seed):
    road = {"length": 120, "curvature": -0.01, "lanes": 4, "seed": seed}
    road |= {"traffic": {"density": 45, "queues": 0.3}, "roadside": {"parked_cars": 1}}
    road["junctions"] = [{"s": 80}] * (seed == 0)
    ego = {"name": "ego", "asset": "car", "lane": {"road": "street", "s": 5}, "speed": 7}
    walker = {"name": "walker", "asset": "pedestrian", "position": [40, 2, 0]}
    loaded = scenario(road, ego, walker | {"velocity": [0, -1.5, 0]}, duration=8)
    pairs = list(zip(loaded.objects, load_models(loaded.objects, {}, ""), strict=True))
    for time in np.arange(0, 8, 0.2):
        gone = loaded.absent(int(time * 1e9))
        present = [pair for n, pair in enumerate(pairs) if n and n not in gone and pair[0].asset]
        assert set(overlapping(present, time)) <= {("ego", "walker")}
        moving = [state(item, time) for item, _ in present if "traffic" in item.name]
        assert len(moving) > 5
        for own in moving if seed else ():
            radial = own.position @ (1, 1j, 0) + 100j
            assert (abs(radial) - 100) % 3.5 == pytest.approx(1.75, abs=0.5)
            heading = own.rotation[:, 0] @ (1, 1j, 0) / radial * abs(radial)
            assert heading == pytest.approx(-1j if abs(radial) < 100 else 1j, abs=0.01)


def test_queues_do_not_touch_in_a_tight_bend_or_a_wide_short_side_street():
    road = {"length": 70, "curvature": 0.08, "traffic": {"queues": 1, "heavy": 1}, "kerbs": False}
    arm = {"s": 100, "lanes": 8, "length": 10, "angle_deg": 30}
    for keys in (road, road | {"length": 200, "curvature": 0, "junctions": [arm]}):
        cars = named(scenario(keys), "traffic")
        assert not overlapping(list(zip(cars, load_models(cars, {}, ""), strict=True)))


def test_traffic_has_its_density_and_speed_and_keeps_coming():
    road = {"length": 1500, "lanes": 4, "traffic": {"density": 20, "speed": 15, "oncoming": False}}
    loaded = scenario(road, duration=100)
    for time in (0, 99):
        gone = loaded.absent(time * 10**9)
        cars = [o for n, o in enumerate(loaded.objects) if "traffic" in o.name and n not in gone]
        assert len(cars) == pytest.approx(2 * 1.5 * 20, rel=0.3)
        assert np.mean([state(c, time).velocity[0] for c in cars]) == pytest.approx(15, rel=0.2)


def test_a_queue_waits_at_a_junction_with_short_irregular_gaps():
    road = {"length": 200, "junctions": [{"s": 150}], "traffic": {"queues": 1, "heavy": 0}}
    cars = [c for c in named(scenario(road), "traffic") if -3.5 < state(c).position[1] < 0]
    assert not any(car.scripted for car in cars)
    ends = np.array(
        [
            m.bounds[:, 0] + c.position[0]
            for c, m in zip(cars, load_models(cars, {}, ""), strict=True)
        ]
    )
    gaps = ends[:-1, 0] - ends[1:, 1]
    assert 140 < ends[0, 1] < 146.5
    assert gaps.min() > 0.95 and gaps.mean() < 4 and gaps.std() > 0.2


@pytest.mark.parametrize(
    ("road", "keys", "message"),
    [
        ({"roadside": "suburb"}, {}, "did you mean 'suburban'"),
        ({"roadside": {"tree": 3}}, {}, "did you mean 'trees'"),
        ({"roadside": "urban", "poles": "left"}, {}, "poles asks for a regular row on the left"),
        ({"length": 9000, "roadside": {"density": 2}}, {}, "36,000 m of roadside"),
        ({"roadside": "urban", "occupancy": 0.2}, {}, "move it into the roadside"),
        ({"lane_width": 2, "traffic": {}}, {}, "at least 2.5 m"),
        ({"junctions": [{"s": 60}]}, {}, "past the road's end"),
        ({"length": 100, "curvature": 0.1}, {}, "more than a circle"),
        ({"length": None, "centre_line": [[0, 0], [9, 0]], "curvature": 0.01}, {}, "bend the"),
        ({"length": 9999, "lanes": 20, "traffic": {"density": 99}}, {}, "limit of 5,000 vehicles"),
        ({}, {"lane": {"road": "stret"}}, "did you mean 'street'"),
        ({"lanes": 3}, {"lane": {"road": "street", "lane": 2}}, "its lanes are -2, -1, 1"),
        ({}, {"lane": {"road": "street", "s": 51}}, "ends at 50.0 m"),
        ({}, {"lane": {"road": "street"}, "velocity": [1, 0, 0]}, "only its speed"),
        ({}, {"speed": 3}, "speed is for an object with a lane"),
    ],
)
def test_a_mistake_is_named(road, keys, message):
    with pytest.raises(UserError, match=message):
        scenario({"length": 50} | road, {"name": "car", "asset": "car"} | keys)
