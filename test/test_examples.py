"""Each example scenario shows what its header says."""

from pathlib import Path

import numpy as np
import pytest

from radar_sim_ros import Simulator
from radar_sim_ros.frame import Origin

EXAMPLES = Path(__file__).parents[1] / "config/examples"


def points_by_object(example, index, radar=None):
    simulator = Simulator(EXAMPLES / f"{example}.yaml")
    points = simulator.frame(index, radar).points
    objects = enumerate(simulator.scenario.objects)
    return {item.name: points[points["object_id"] == number] for number, item in objects}


def test_the_highways_guard_rail_mirrors_the_lead_car():
    simulator = Simulator(EXAMPLES / "highway.yaml")
    leads = [frame.points[frame.points["object_id"] == 1] for frame in simulator.frames(6)]
    assert leads[0]["velocity"][0] == pytest.approx(3, abs=0.1)
    # The right rail is some 5 m from the lead car's side, so the image is 10 m to its right.
    ghosts = [lead[abs(lead["y"] + 10.2) < 1] for lead in leads]
    assert (np.concatenate(ghosts)["origin"] == Origin.MULTIPATH).all()
    # The ghost shares its cells with the car itself, so speckle hides it in half of the frames.
    assert np.count_nonzero([len(own) for own in ghosts]) >= 2
    paths = simulator.paths(0)
    sides = paths.range * paths.departure[:, 1], paths.range * paths.arrival[:, 1]
    mirrored = paths[paths.touches(1) & (sides[0] < -7) & (sides[1] < -7)]
    body = abs(mirrored.amplitude).argmax()
    assert mirrored.range[body] * mirrored.arrival[body, 1] == pytest.approx(-10.2, abs=0.5)
    assert mirrored.range_rate[body] == pytest.approx(2.85, abs=0.1)


def test_the_crossings_road_users_are_all_seen():
    points = points_by_object("urban_crossing", 40)
    assert all(len(points[name]) for name in ("walker", "cyclist", "bus", "turning"))


def test_a_corner_radar_sees_the_child_in_the_car_park():
    child = points_by_object("car_park", 10, "rear_left")["child"][0]
    assert child["range"] == pytest.approx(np.hypot(3.4, 3.1), abs=0.4)


def test_the_corridors_walls_mirror_the_person():
    for index in (20, 21, 22):
        person = points_by_object("indoor_robot", index)["person"]
        outside = person[abs(person["y"]) > 1.7]
        assert len(outside) and (outside["origin"] == Origin.MULTIPATH).all()


def test_the_walker_comes_towards_the_radar_with_limbs_faster_than_the_torso():
    walker = points_by_object("pedestrian", 20)["walker"]
    assert walker["velocity"][0] == pytest.approx(-1.4, abs=0.4)
    assert walker["velocity"].min() < -2.5


def test_the_calibration_range_reads_the_rcs_that_it_states():
    points = points_by_object("calibration", 0)
    stated = {"large": 14.4, "small": 2.4, "plate": 19.2, "sphere": -7.1}
    assert {name: found["rcs"].item() for name, found in points.items()} == pytest.approx(
        stated, abs=0.7
    )


@pytest.mark.parametrize(
    ("example", "mover", "fixed"), [("office", "person", "office"), ("warehouse", "worker", "hall")]
)
def test_a_person_is_seen_among_generated_furniture(example, mover, fixed):
    points = points_by_object(example, 0)
    assert len(points[mover])
    assert sum(len(found) for name, found in points.items() if name.startswith(f"{fixed}/")) > 10
