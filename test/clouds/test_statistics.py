import numpy as np
import pytest
from scipy import stats

from radar_sim_ros.clouds.cloud import BOX, Cloud, Clouds, from_cartesian, from_polar
from radar_sim_ros.clouds.maps import LabelledMap, map_distributions
from radar_sim_ros.clouds.motion import aliasing_limit, ground_speeds
from radar_sim_ros.clouds.statistics import Measure, Pair, cloud_distributions
from radar_sim_ros.processing.cloud import aliased
from radar_sim_ros.processing.maps import PowerMap


def driving(rng, velocity, limit=None):
    """200 points, of which the first 40 move away at 2 m/s."""
    azimuth = rng.uniform(-1, 1, 200)
    rate = rng.normal(0, 0.03, 200) - velocity @ np.array([np.cos(azimuth), np.sin(azimuth)])
    rate[:40] += 2
    rate = aliased(rate, limit) if limit else rate
    return from_polar(rng.uniform(2, 50, 200), azimuth, 0 * rate, rate, 0 * rate)


@pytest.mark.parametrize("limit", [None, 5.2])
@pytest.mark.parametrize("velocity", [(0, 0), (3, 0), (24, 0), (10, -10)])
def test_ground_speeds_need_no_odometry_at_any_mounting(velocity, limit):
    speeds = ground_speeds(driving(np.random.default_rng(1), velocity, limit), limit)
    np.testing.assert_allclose(speeds, 2.0 * (np.arange(200) < 40), atol=0.15)


def test_aliasing_is_found_only_where_there_is_some():
    rng, speeds = np.random.default_rng(2), np.linspace(-14, 14, 10)
    assert aliasing_limit([driving(rng, (v, 0), 5.2) for v in speeds]) == pytest.approx(5.2, 0.01)
    assert aliasing_limit([driving(rng, (v, 0)) for v in speeds]) is None


def test_the_distances_are_those_of_scipy():
    rng = np.random.default_rng(3)
    one, other = rng.normal(0, 1, 300).round(2), rng.exponential(2, 70).round(1)
    expected = stats.ks_2samp(one, other).statistic, stats.wasserstein_distance(one, other)
    assert Pair(Measure("x"), one, other).distances == pytest.approx(expected)


def test_an_object_is_measured_in_its_turned_box_and_in_the_band_of_its_centre():
    x, y = np.array([[15, 15, 15.5, 18, 5], [2.3, -2, 0, 0, 0]])
    points = from_cartesian(
        x, y, 0 * x, np.array([1, 1.5, 1.2, 9, 0]), np.array([47, 52, 40, 70, 40])
    )
    boxes = np.array([("car", 15, 0, 4, 2, np.pi / 2)], BOX)
    found = cloud_distributions(Clouds([Cloud(0, points, boxes)] * 5, ""), [0, 10, 20])
    on_car = {(m.name, m.band): list(set(values)) for m, values in found.items() if m.category}
    far = 10, 20
    assert on_car == {
        ("points on an object", far): [3],
        ("peak level", far): [12],
        ("Doppler span", far): [0.5],
    }
    assert [found[Measure("points a frame", "", b)][0] for b in (None, (0, 10), far)] == [5, 1, 4]


def test_a_map_is_measured_from_its_median():
    power = np.full((20, 91), -120.0)
    power[12, 58:63] = -97, -92, -90, -91, -95
    frame = LabelledMap(PowerMap(power, np.arange(20.0), np.radians(np.arange(-90, 91, 2))))
    found = {(m.name, m.band): v for m, v in map_distributions([frame], [0, 10, 20]).items()}
    assert [found["peak level", band] for band in ((0, 10), (10, 20))] == [0, 30]
    peak = [found[f"{name} of a peak", None][0] for name in ("range", "azimuth", "width")]
    assert peak == pytest.approx([12, 30, 6])
