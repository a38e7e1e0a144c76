"""Only what carries a radar, and would blind it, is left out of its view."""

import numpy as np
import pytest
import trimesh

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


def hidden(radar, **objects):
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
    ],
)
def test_a_radar_sees_out_of_what_it_is_built_into(carrier, radar):
    assert hidden(radar, carrier=carrier) == {"carrier"}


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
    assert hidden(radar, carrier=carrier) == set()


@pytest.mark.parametrize("motion", [{}, DRIVING])
def test_a_bus_is_seen_from_between_its_mirrors(tmp_path, motion):
    body, mirrors = trimesh.creation.box([12, 2.5, 3]), trimesh.creation.box([0.1, 3.2, 0.3])
    (body + mirrors.apply_translation([5.9, 0, 0.5])).export(tmp_path / "bus.stl")
    bus = {"mesh": str(tmp_path / "bus.stl"), "class": "bus"}
    assert hidden(motion | at(-3, -1.55, 0, 90), carrier=bus | motion) == set()


@pytest.mark.parametrize("motion", [{}, DRIVING])
def test_what_shares_the_radars_parent_is_seen(motion):
    cover = {"asset": "plate", "material": "plastic", **ON_IT, **at(0.01, 0, 0.1)}
    objects = {"carrier": room(60, 20) | motion, "truck": TRUCK | ON_IT, "cover": cover}
    assert hidden(ON_IT | at(0, 0, 0.1), **objects) == set()


def test_a_body_that_is_on_the_radars_vehicle_and_encloses_the_radar_is_hidden():
    axle = {"asset": "box", "size": [0.1, 0.1, 0.1], **DRIVING}
    assert hidden(ON_IT | at(1.9, 0, 0.5), carrier=axle, body=CAR | ON_IT) == {"body"}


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
