import numpy as np
import pytest

from radar_sim_ros import Interaction, Paths, UserError
from radar_sim_ros.frame import Origin
from radar_sim_ros.propagation.raindrops import sphere_rcs
from validation.ranges import SENSOR, coherence, db, plate, simulator

RAIN = {"rain_mm_h": 50}
REAL = {"sensor": "awr1843"}
TARGET = {"rcs_dbsm": 10, "position": [10, 0, 0]}


def test_a_drop_has_the_rcs_of_both_limits():
    permittivity, diameters = 8.5 - 15j, np.array([1e-5, 0.2])
    small, large = sphere_rcs(diameters, 4e-3, permittivity)
    factor = abs((permittivity - 1) / (permittivity + 2)) ** 2
    mirror = abs((permittivity**0.5 - 1) / (permittivity**0.5 + 1)) ** 2
    assert small / (np.pi**5 * factor * 1e-30 / 4e-3**4) == pytest.approx(1, rel=0.01)
    assert large == pytest.approx(mirror * np.pi * 0.1**2, rel=0.01)


def test_rain_is_on_no_object_and_is_stored(tmp_path):
    simulator(TARGET, weather=RAIN).paths(0).save(tmp_path / "paths.npz")
    paths = Paths.load(tmp_path / "paths.npz")
    rain = paths[~paths.touches(0)]
    assert len(rain) == len(paths) - 1 > 10_000
    assert (rain.objects == -1).all()
    assert rain.has(Interaction.DIFFUSE).all()


def test_rains_detections_are_clutter_and_leave_the_labels_alone():
    radar = REAL | {"processing": {"cfar": {"false_alarm_rate": 1e-2}}}
    frame = simulator(TARGET, weather=RAIN, radar=radar).frame(0)
    rain = frame.points[frame.points["origin"] == Origin.CLUTTER]
    assert len(rain)
    assert (rain["object_id"] == -1).all()
    assert frame.points["origin"][frame.points["object_id"] == 0].tolist() == [Origin.DIRECT]
    assert frame.labels["range_extent"][0] == pytest.approx([10, 10], abs=0.7)


def test_there_is_no_rain_behind_a_wall_under_a_roof_or_in_the_ground():
    roof = {"asset": "box", "size": [6, 100, 0.1], "position": [3, 0, 30]}
    ground = {"asset": "ground", "position": [0, 0, -1]}
    sim = simulator(plate(100, position=[12, 0, 0]), roof, ground, weather=RAIN, rays=100)
    paths = sim.paths(0)
    x, _, z = paths.points[(paths.objects == -1).all(axis=1), 0].T
    assert (x.min(), x.max(), z.min()) == pytest.approx((6, 12, -1), abs=0.05)


def test_rain_is_new_in_each_frame_and_continuous_within_one():
    radar = {"sensor": SENSOR, "outputs": ["adc"], "velocity": [1, 0, 0]}
    once, twice = (simulator(weather=RAIN, radar=radar, traces=n) for n in (1, 2))
    far = [
        sim.synthesise(scene, [p[p.range > 10] for p in (sim.trace(scene, n) for n in traces)])
        for sim, index, traces in ((once, 0, [0]), (twice, 0, [0, 1]), (once, 1, [0]))
        for scene in [sim.pose(index)]
    ]
    assert abs(coherence(far[0], far[1])) > 0.6
    assert abs(coherence(far[0], far[2])) < 0.05
    assert (
        once.paths(0).amplitude.tobytes()
        == simulator(weather=RAIN, radar=radar).paths(0).amplitude.tobytes()
    )


def test_rain_wets_the_road_unless_told_not_to():
    def clutter(material, **weather):
        road = {"asset": "ground", "material": material, "position": [0, 0, -1]}
        paths = simulator(road, weather=weather | {"rain_clutter": False}, rays=3000).paths(0)
        return db(paths.power.sum())

    dry, wet, drizzle = clutter("asphalt"), clutter("wet_asphalt"), {"rain_mm_h": 0.1}
    assert wet < dry - 3
    assert clutter("asphalt", **drizzle) == pytest.approx(wet, abs=0.01)
    assert clutter("asphalt", wet_roads=True) == wet
    assert clutter("asphalt", wet_roads=False, **drizzle) == pytest.approx(dry, abs=0.01)


def test_a_temperature_in_kelvin_is_refused():
    with pytest.raises(UserError, match=r"weather\.temperature_c"):
        simulator(weather={"temperature_c": 288})
