import numpy as np
import pytest

from radar_sim_ros.clouds.cloud import from_cartesian
from radar_sim_ros.tracking.obstacles import obstacles, view_rim
from radar_sim_ros.tracking.settings import ObstacleSettings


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


def test_a_weak_point_behind_a_strong_one_goes_but_not_one_before_it():
    assert kept((3.5, 0, 0, 0, 10), (5, 0, 0, 0, 40), (6, 0, 0, 0, 20)) == [(3.5, 0), (5, 0)]


def test_a_weak_second_direction_goes_only_if_it_moves():
    rows = (4, 3, 0, 1, 40), (4, -3, 0, 1, 20)
    assert (kept(*rows, still=False), len(kept(*rows))) == ([(4, 3)], 2)


def test_an_empty_cloud_gives_no_obstacles():
    assert kept() == []


def test_the_rays_to_the_rim_miss_no_cell():
    rim = view_rim(ObstacleSettings(view_deg=90, view_range=5))
    assert np.degrees(np.arctan2(rim["y"], rim["x"])[[0, -1]]) == pytest.approx([-45, 45])
    assert np.hypot(np.diff(rim["x"]), np.diff(rim["y"])).max() < 0.05 / np.sqrt(2)
