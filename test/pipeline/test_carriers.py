"""Only what carries a radar, and would blind it, is seen out of."""

import numpy as np
import pytest
import trimesh

from radar_sim_ros import Simulator
from radar_sim_ros.frame import Origin
from radar_sim_ros.pipeline.tracer import Tracer
from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.scene.assets import ASSETS
from radar_sim_ros.scene.dynamic_objects import DynamicObject, DynamicObjectState, dynamic_model
from radar_sim_ros.scene.loading import load_models

DRIVING = {"velocity": [5, 0, 0]}
COURSE = {"waypoints": [[0, 0, 0], [2, 10, 0], [4, 15, 5]]}
CAR, TRUCK = {"asset": "car"}, {"asset": "truck"}
ON_IT = {"parent": "carrier"}


def tracer_of(objects, radar):
    scenario = load_scenario(
        {
            "objects": [{"name": name, **keys} for name, keys in objects.items()],
            "radars": [{"name": "radar", "sensor": "awr1843", **radar}],
        }
    )
    return Tracer(scenario, load_models(scenario.objects, {}, "")), scenario


def seen_out_of(radar, **objects):
    tracer, scenario = tracer_of(objects, radar)
    layout = tracer.world_states(scenario.radar(), 0, scenario.scripted_poses(0))
    return {scenario.objects[index].name for index in layout.carriers}


def at(x, y, z, yaw_deg=0):
    return {"position": [x, y, z], "rpy_deg": [0, 0, yaw_deg]}


def room(length, width):
    return {"asset": "box", "size": [length, width, 3]}


@pytest.mark.parametrize(
    ("carrier", "radar"),
    [
        (CAR, ON_IT | at(1.9, 0, 0.5)),
        (CAR | DRIVING, ON_IT | at(0, 0, 0.8)),
        (CAR | DRIVING, DRIVING | at(1.9, 0, 0.5)),
        (CAR | COURSE, COURSE | at(1.9, 0, 0.5)),
        (room(2.5, 2) | DRIVING, ON_IT),
        ({"asset": "box", "size": [0.2, 0.2, 0.2]}, ON_IT),
        (room(60, 20) | DRIVING, ON_IT | at(29.9, 0, 0)),
        ({"asset": "box", "size": [4.5, 1.8, 1.4]}, ON_IT),
        ({"asset": "box", "size": [4.5, 1.8, 1.4]}, ON_IT | at(2.25, 0, 0)),
        (CAR, ON_IT | at(1, 0, 0.6, yaw_deg=180)),
    ],
)
def test_a_radar_sees_out_of_what_it_is_built_into(carrier, radar):
    assert seen_out_of(radar, carrier=carrier) == {"carrier"}


@pytest.mark.parametrize(
    ("carrier", "radar"),
    [
        (TRUCK, at(0, 0, 0.1)),
        (TRUCK | DRIVING, DRIVING | at(0, 0, 0.1)),
        (TRUCK | DRIVING, at(0, 0, 2)),
        (room(16, 16) | {"class": "bus"}, {}),
        (room(16, 16), ON_IT),
        (room(16, 16), ON_IT | at(7.7, 0, 0)),
        (room(14, 3), ON_IT | at(-6.9, 1.4, 1.4)),
        (room(60, 20) | DRIVING, ON_IT),
        (room(16, 16) | {"class": "car"}, ON_IT),
    ],
)
def test_other_objects_stay_visible_with_the_radar_in_their_box(carrier, radar):
    assert seen_out_of(radar, carrier=carrier) == set()


@pytest.mark.parametrize("motion", [{}, DRIVING])
def test_a_bus_is_seen_from_between_its_mirrors(tmp_path, motion):
    body, mirrors = trimesh.creation.box([12, 2.5, 3]), trimesh.creation.box([0.1, 3.2, 0.3])
    (body + mirrors.apply_translation([5.9, 0, 0.5])).export(tmp_path / "bus.stl")
    bus = {"mesh": str(tmp_path / "bus.stl"), "class": "bus"}
    assert seen_out_of(motion | at(-3, -1.55, 0, 90), carrier=bus | motion) == set()


@pytest.mark.parametrize("motion", [{}, DRIVING])
def test_what_shares_the_radars_parent_is_seen(motion):
    cover = {"asset": "plate", "material": "plastic", **ON_IT, **at(0.01, 0, 0.1)}
    objects = {"carrier": room(60, 20) | motion, "truck": TRUCK | ON_IT, "cover": cover}
    assert seen_out_of(ON_IT | at(0, 0, 0.1), **objects) == set()


def test_a_body_that_is_on_the_radars_vehicle_and_encloses_the_radar_is_seen_out_of():
    axle = {"asset": "box", "size": [0.1, 0.1, 0.1], **DRIVING}
    assert seen_out_of(ON_IT | at(1.9, 0, 0.5), carrier=axle, body=CAR | ON_IT) == {"body"}


def test_a_listed_truck_is_seen_from_under_it():
    tracer, scenario = tracer_of({}, at(0, 0, 0.1))
    dynamic_object = DynamicObject(0, "truck", ASSETS["truck"].size)
    tracer.spawn("truck", dynamic_model(dynamic_object.asset, dynamic_object.size))
    paths = tracer.trace(
        scenario.radar(),
        0,
        {"truck": DynamicObjectState(np.zeros(3), dynamic_object=dynamic_object)},
    )
    assert paths.touches(0).sum() > 100


def simulator_of(objects, radar):
    return Simulator(tracer_of(objects, radar)[1])


def assert_lead_and_ghost_are_seen(paths, ego, lead, distance, gap):
    direct = paths[(paths.bounces == 1) & paths.touches(lead)]
    assert direct.range.min() == pytest.approx(distance, abs=0.1)
    on_ego = paths[paths.touches(ego)]
    assert on_ego.touches(lead).all()
    assert on_ego.range[on_ego.power.argmax()] == pytest.approx(distance + gap, abs=0.7)


@pytest.mark.parametrize(("x", "z"), [(2.2, 0.4), (0, 0.8)])
def test_the_ghost_between_two_cars_belongs_to_the_one_ahead(x, z):
    lead = CAR | {"position": [8.5, 0, 0], "velocity": [6, 0, 0]}
    sim = simulator_of({"carrier": CAR | DRIVING, "lead": lead}, ON_IT | at(x, 0, z))
    assert_lead_and_ghost_are_seen(sim.paths(0), 0, 1, distance=6.25 - x, gap=4)
    frame = sim.frame(0)
    assert list(frame.names.values()) == ["lead"]
    points = frame.points
    ghosts = points[(abs(points["range"] - 10.5 + x) < 0.5) & (abs(points["velocity"] - 2) < 0.3)]
    assert set(ghosts["object_id"]) == {1}
    assert set(ghosts["origin"]) == {Origin.MULTIPATH}


def test_a_listed_vehicle_that_carries_the_radar_reflects_but_does_not_block():
    tracer, scenario = tracer_of({"lead": CAR | at(8.5, 0, 0)}, at(1.5, 0, 0.5))
    ego = DynamicObject(1, "car", ASSETS["car"].size, carries=frozenset({"radar"}))
    index = tracer.spawn("ego", dynamic_model(ego.asset, ego.size))
    paths = tracer.trace(scenario.radar(), 0, {"ego": DynamicObjectState(dynamic_object=ego)})
    assert_lead_and_ghost_are_seen(paths, index, 0, distance=4.75, gap=4)


def test_a_cover_within_the_vehicle_does_not_show_the_vehicles_inside():
    cover = {"asset": "plate", "size": [0, 0.2, 0.2], "material": "plastic", **ON_IT}
    objects = {"carrier": CAR, "cover": cover | at(2.05, 0, 0.5)}
    paths = simulator_of(objects, ON_IT | at(2, 0, 0.5)).paths(0)
    assert paths.touches(1).any()
    assert not paths.touches(0).any()


@pytest.fixture
def hollow_car(tmp_path):
    """A car of six metal walls, each a solid, with a radiator behind its front wall."""
    size, parts = np.array([4, 1.8, 1.3]), []
    for axis in np.eye(3):
        wall = size * (1 - axis) + 0.04 * axis
        parts += [(wall, side * axis * size / 2) for side in (-1, 1)]
    parts.append(([0.05, 1, 0.6], [1.7, 0, 0]))
    boxes = [trimesh.creation.box(own).apply_translation(place) for own, place in parts]
    trimesh.util.concatenate(boxes).export(tmp_path / "car.stl")
    return {"mesh": str(tmp_path / "car.stl"), "class": "car"}


@pytest.mark.parametrize("radar", [at(1.9, 0, 0), at(1.6, 0, 0), at(-1.9, 0, 0, 180), at(0, 0, 0)])
def test_a_radar_sees_out_of_a_hollow_car_through_its_skin_or_straight_ahead(hollow_car, radar):
    assert seen_out_of(ON_IT | radar, carrier=hollow_car) == {"carrier"}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("mounting", [{}, ON_IT])
@pytest.mark.parametrize("rpy_deg", [[0, 20, 180], [0, 90, 0]])
def test_a_cabin_radar_sees_the_cabin(hollow_car, mounting, rpy_deg):
    radar = mounting | {"position": [0.5, 0, 0.55], "rpy_deg": rpy_deg, "solver": {"rays": 2000}}
    paths = simulator_of({"carrier": hollow_car}, radar).paths(0)
    assert np.count_nonzero(paths.touches(0) & (paths.bounces == 1)) > 100
