import numpy as np
import pytest
from tracking.made_clouds import STEP

from radar_sim_ros.clouds.cloud import from_cartesian
from radar_sim_ros.tracking.ego_motion import EgoMotion
from radar_sim_ros.tracking.obstacles import obstacles, view_rim
from radar_sim_ros.tracking.settings import ObstacleSettings, TrackerSettings
from radar_sim_ros.tracking.tracker import Tracker


def kept(*rows, still=True):
    points = from_cartesian(*np.array(rows, float).reshape(-1, 5).T)
    found = obstacles(points, np.full(len(points), still))
    assert not found["z"].any()
    return found[["x", "y"]].tolist()


def test_every_near_point_is_kept_whatever_its_height_or_level():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.uniform(-1.7, 1.7, (500, 4)), rng.uniform(0, 60, 500)])
    assert len(kept(*rows, still=False)) == 500


def test_far_points_under_the_floor_or_overhead_go_and_hide_nothing():
    assert kept((4, 0, -3, 0, 60), (4, 0, 4, 0, 60), (6, 0, 0.5, 0, 10)) == [(6, 0)]


def test_a_weak_point_beside_a_strong_one_goes_only_if_it_moves():
    rows = (4, 0, 0, 1, 40), (4, 0.5, 0, 1, 20), (4, -3, 0, 1, 20)
    assert (kept(*rows, still=False), len(kept(*rows))) == ([(4, 0), (4, -3)], 3)


def test_a_near_point_under_the_floor_is_not_remembered():
    points = from_cartesian(*np.array([(2, 0, -1, 0, 30), (2, 1, 0, 0, 30)], float).T)
    assert obstacles(points, np.ones(2, bool))["still"].tolist() == [0, 1]


def test_a_surface_hides_what_is_behind_it_for_a_while_after_its_echo_fades():
    tracker, ego, found = Tracker(), EgoMotion(0.5 + 0j), []
    for k in range(14):
        x = np.array([5, 5, 2.5]) - 0.05 * k
        y = np.array([0, 3, 0.1])
        points = from_cartesian(x, y, 0 * x, -0.5 * x / np.hypot(x, y), 0 * x)
        found.append(tracker.update(k * STEP, points[: 3 if k == 0 else 2], ego).still.tolist())
    assert found[0] == [False, False, True]  # A far point must be seen twice.
    assert (found[8], found[13]) == ([False, True], [True, True])


def test_a_walkers_foot_on_the_ground_is_not_still():
    tracker = Tracker(TrackerSettings(stationary=True))
    for k in range(6):
        x = 4 + 0.14 * k
        rows = [(x, 0, 0, 1.4, 40), (x + 0.2, 0, 0, 0, 25), (4, 3, 0, 0, 25)]
        tracks = tracker.update(k * STEP, from_cartesian(*np.array(rows).T))
    assert tracks.still.tolist() == [False, False, True]


def test_an_empty_cloud_gives_no_obstacles():
    assert kept() == []


def test_the_rays_to_the_rim_miss_no_cell():
    rim = view_rim(ObstacleSettings(view_deg=90, view_range=5))
    assert np.degrees(np.arctan2(rim["y"], rim["x"])[[0, -1]]) == pytest.approx([-45, 45])
    assert np.hypot(np.diff(rim["x"]), np.diff(rim["y"])).max() < 0.05 / np.sqrt(2)
