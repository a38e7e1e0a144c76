"""Visibility, occlusion, boxes and counts of whole simulated frames."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from radar_sim_ros import Simulator
from radar_sim_ros.frame import Origin
from radar_sim_ros.labels.boxes import posed_bounds
from radar_sim_ros.scenario.request import scripted_request
from radar_sim_ros.scene.model import Articulated, Link, Model, Surface
from radar_sim_ros.scene.motion import State

GROUND = {"name": "road", "asset": "ground"}


def simulator(*objects, **radar):
    radar = {"name": "r", "sensor": "awr1843", "position": [0, 0, 0.5]} | radar
    radar.setdefault("outputs", ["points", "labels"])
    return Simulator({"objects": objects, "radars": [radar], "solver": {"rays": 5000}})


def by_name(frame):
    return {frame.names[label["id"]]: label for label in frame.labels}


def box(name, position, size, **keys):
    return {"name": name, "asset": "box", "position": position, "size": size, **keys}


def test_a_car_seen_only_under_another_is_visible_and_occluded_whatever_the_outputs():
    ahead = {"name": "ahead", "asset": "car", "position": [50, 0, 0], "velocity": [5, 0, 0]}
    lead = {"name": "lead", "asset": "car", "position": [25, 0, 0]}
    sim = simulator(GROUND, ahead | {"rpy_deg": [0, 0, 2]}, lead, sensor="long_range")
    frame = sim.frame(0)
    labels, points = by_name(frame), frame.points
    direct = points[(points["object_id"] == 1) & (points["origin"] == Origin.DIRECT)]
    assert labels["ahead"]["visible"]
    assert labels["ahead"]["point_count"] == len(direct) > 0
    near, far = labels["ahead"]["range_extent"]
    assert near < direct[0]["range"] < far
    assert labels["ahead"]["snr_db"] == pytest.approx(direct[0]["intensity"], abs=5)
    assert [label["occlusion_level"] for label in labels.values()] == [-1, 2, 0]

    alone = sim.simulate(scripted_request(sim.scenario, None, 0), ["labels"]).labels
    assert set(alone["point_count"]) == {-1}
    alone["point_count"] = frame.labels["point_count"]
    assert alone.tobytes() == frame.labels.tobytes()


def test_occlusion_is_the_share_of_a_plate_in_the_shadow_of_scenery_or_of_a_moving_object():
    # Each screen is half as far as its plate, and so casts a shadow twice its own size.
    objects = [
        box("clear", [20, 0, 0.5], [0.02, 2, 2]),
        box("quarter", [20, 6, 0.5], [0.02, 2, 2]),
        box("wall", [10, 3.75, 0.5], [0.02, 1, 3], **{"class": "scenery"}),
        box("most", [20, -6, 0.5], [0.02, 2, 2]),
        box("door", [10, -3.25, 0.5], [0.02, 1, 3], velocity=[0.01, 0, 0]),
        box("distant", [120, 0, 0.5], [1, 1, 1]),
    ]
    labels = by_name(simulator(*objects, outputs=["labels"]).frame(0))
    shares = [label["occlusion"] for label in labels.values()]
    assert shares == pytest.approx([0, 0.25, np.nan, 0.75, 0, np.nan], abs=0.05, nan_ok=True)
    assert [label["occlusion_level"] for label in labels.values()] == [0, 1, -1, 2, 0, -1]


def test_a_walkers_box_holds_its_limbs_through_a_stride():
    walker = {"name": "w", "asset": "pedestrian", "position": [8, 0, 0], "velocity": [1.4, 0, 0]}
    sim, lengths = simulator(walker, outputs=["labels"]), []
    for index in range(6):
        scene, (label,) = sim.pose(index), sim.frame(index).labels
        posed = np.concatenate(sim.models[0].posed(scene.layout.objects[0], scene.stamp / 1e9))
        low, high = posed.min(axis=0) - [0, 0, 0.5], posed.max(axis=0) - [0, 0, 0.5]
        assert label["size"] == pytest.approx(high - low, abs=1e-4)
        assert label["center"] == pytest.approx((low + high) / 2, abs=1e-4)
        lengths.append(label["size"][0])
    assert 0.6 < np.mean(lengths) < 0.8


def test_each_of_a_crowd_has_its_own_box_whichever_frames_came_before():
    crowd = [
        {"name": f"w{n}", "asset": "pedestrian", "position": [8, n, 0], "velocity": [0.4 * n, 0, 0]}
        for n in range(6)
    ]
    crowd[2]["vanish"] = 0.15
    sim = simulator(*crowd, outputs=["labels"])
    for index in (3, 1, 1, 3):
        scene = sim.pose(index)
        indices, time = scene.objects.labelled(scene.radar, scene.layout), scene.stamp / 1e9
        assert len(indices) == (6 if index == 1 else 5)
        posed = (sim.models[n].posed(scene.layout.objects[n], time)[0] for n in indices)
        sizes = scene.objects.boxes(indices, scene.layout, time)["size"]
        np.testing.assert_allclose(sizes, [np.ptp(own, axis=0) for own in posed], atol=1e-5)


@pytest.mark.parametrize("count", [3, 3000])
def test_a_box_follows_a_link_that_another_simulator_moves(count):
    flat = np.random.default_rng(0).uniform(0, [2, 0.2, 0], (count, 3))
    arm = Link((Surface("arm", "metal", flat, np.array([[0, 1, 2]])),), name="arm")
    raised = State(np.array([0, 0, 1.0]), Rotation.from_euler("y", -1.0).as_matrix())
    state = Articulated(np.array([5.0, 6, 7]), moves={"arm": raised})
    moved = raised.to_parent(flat)
    expected = np.array([moved.min(axis=0), moved.max(axis=0)])
    assert posed_bounds(Model((arm,)), state, 0) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("mounting", [[2.0, 0, 0.6], [2.3, 0, 0.7], [0, 0, 3.5]])
@pytest.mark.parametrize("ego", [{"asset": "car"}, {"asset": "box", "size": [4.5, 1.8, 1.4]}])
def test_a_radars_own_vehicle_has_a_label_only_on_request(ego, mounting):
    load = {"name": "load", "asset": "corner_reflector", "parent": "ego", "position": [4, 0, 1]}
    objects = {"name": "ego", "velocity": [3, 0, 0], **ego}, load
    for wanted, names in ((False, ["load"]), (True, ["ego", "load"])):
        sim = simulator(*objects, parent="ego", position=mounting, label_own_vehicle=wanted)
        scene = sim.pose(0)
        labelled = scene.objects.labelled(scene.radar, scene.layout)
        assert [sim.scenario.objects[index].name for index in labelled] == names


@pytest.mark.parametrize("unfold", [False, True])
def test_compensated_velocity_is_that_over_the_ground_from_a_radar_beyond_max_velocity(unfold):
    reflector = {"asset": "corner_reflector", "rpy_deg": [0, 0, 90]}
    objects = (
        {"name": "still", "position": [-4, 12, 0.5], **reflector},
        {"name": "leaving", "position": [0, 18, 0.5], "velocity": [0, 3, 0], **reflector},
    )
    motion = {"rpy_deg": [0, 0, 90], "velocity": [0, 13, 0]}
    sim = simulator(*objects, **motion, processing={"unfold_velocity": unfold})
    assert sim.scenario.radar().sensor.max_velocity < 10
    points = sim.frame(0).points
    rates = [points[points["object_id"] == n][0]["compensated_velocity"] for n in (0, 1)]
    assert rates == pytest.approx([0, 3], abs=0.15)
