import numpy as np
import pytest

from radar_sim_ros import Simulator

ROAD = {"name": "road", "asset": "ground"}


def points(speed, *objects, sensor="awr1843", **processing):
    radar = {"name": "front", "sensor": sensor, "position": [0, 0, 0.5], "velocity": [speed, 0, 0]}
    radar |= {"outputs": ["points"], "processing": processing}
    return Simulator({"objects": [ROAD, *objects], "radars": [radar]}).frame(0).points


@pytest.mark.parametrize("speed", [0, 5, 15])
def test_an_empty_road_gives_few_detections(speed):
    assert len(points(speed)) <= 5
    assert len(points(speed, clutter={"max_rcs_dbsm": -200})) > (20 if speed else 5)


@pytest.mark.parametrize("speed", [0, 10])
def test_a_standing_pedestrian_and_a_guard_rail_survive_the_clutter_test(speed):
    walker = {"name": "walker", "asset": "pedestrian", "position": [9, -1, 0]}
    rail = {"name": "rail", "asset": "guard_rail", "position": [14, 3, 0], "size": [24, 0.2, 0.75]}
    counts = np.bincount(points(speed, walker, rail)["object_id"].clip(0), minlength=3)
    assert counts[1] >= 1
    assert counts[2] >= 5


def test_a_reflector_on_the_road_gives_one_strong_point():
    reflector = {"name": "corner", "asset": "corner_reflector", "position": [12, 0, 0.5]}
    found = points(0, reflector)
    assert np.count_nonzero(found["rcs"] > -10) == 1


def test_ddm_gives_multipath_between_guard_rails_only_speeds_that_they_have():
    rails = [
        {"name": f"{y}", "asset": "guard_rail", "position": [50, y, 0], "size": [100, 0.2, 0.75]}
        for y in (-4, 4)
    ]
    speeds = points(20, *rails, sensor="awr2944")["velocity"]
    assert len(speeds) > 50
    assert np.mean((speeds < -20.2) | (speeds > 0.2)) < 0.02
