"""The assets as a radar sees them, in simulated cubes and with their default materials."""

from functools import cache

import numpy as np
import pytest

from radar_sim_ros.pipeline.rcs import RcsRange, View
from radar_sim_ros.propagation.paths import Interaction
from validation.assets import CARS, MOVERS, outside_car
from validation.built_in import chest_motion
from validation.ranges import RADAR, db, simulator
from validation.signatures import DISTANCE, rcs_pattern, spectrogram


@cache
def pattern(asset, step_deg=10):
    return rcs_pattern({"asset": asset}, step_deg)


def specular_peaks(measured):
    """Return the RCS from the front, sides and rear, in dB above the median."""
    return measured.dbsm[measured.aspect_deg % 90 == 0] - measured.median


def test_a_walker_shows_its_torso_line_fast_feet_and_cadence():
    measured = spectrogram(**MOVERS["walking"])
    slowest, fastest = measured.span()
    assert np.median(measured.line) == pytest.approx(1.4, abs=0.1)
    assert np.mean(np.abs(measured.line - 1.4) < 0.3) > 0.8
    assert 2.5 * 1.4 < fastest.max() < 4.5 * 1.4
    assert np.median(slowest) == pytest.approx(0, abs=0.2)
    assert 60 * measured.rhythm(fastest) == pytest.approx(113, abs=3)


def test_a_runner_steps_faster():
    measured = spectrogram(**MOVERS["running"] | {"frames": 40})
    fastest = measured.span()[1]
    assert np.median(measured.line) == pytest.approx(3.5, abs=0.2)
    assert fastest.max() > 2 * 3.5
    assert 60 * measured.rhythm(fastest) == pytest.approx(184, abs=5)


def test_a_cars_wheels_span_zero_to_twice_its_speed():
    measured = spectrogram(**MOVERS["driving"])
    closing = 10 * np.cos(np.radians(25))
    np.testing.assert_allclose(measured.line, closing, rtol=0.05)
    np.testing.assert_allclose(np.median(measured.span(-45), axis=1) / closing, [0, 2], atol=0.1)


def test_a_cyclist_shows_wheels_and_pedals():
    measured = spectrogram(**MOVERS["cycling"])
    assert np.median(measured.line) == pytest.approx(5, abs=0.15)
    np.testing.assert_allclose(np.median(measured.span(-45), axis=1) / 5, [0, 2], atol=0.1)
    # Each turn of the cranks, either foot runs once at 1.2 m/s against the frame.
    feet = np.abs(np.abs(measured.speed - 5) - 1.2) < 0.2
    cranks = 5 / (2 * np.pi * 0.34 * 2.1)
    assert measured.rhythm(np.log(measured.power[:, feet].sum(axis=1))) == pytest.approx(
        2 * cranks, abs=0.1
    )


def test_a_pedestrian_is_within_minus_12_to_0_dbsm_and_has_no_specular_peaks():
    measured = pattern("pedestrian")
    assert -12 < measured.median < 0
    assert -8 < measured.mean < -3
    assert measured.dbsm.max() < 5


def test_the_car_is_within_0_to_15_dbsm_with_peaks_front_back_and_broadside():
    measured = pattern("car")
    assert 0 < measured.median < 15
    assert specular_peaks(measured).min() > 4
    assert measured.dbsm.max() < 25


@pytest.mark.parametrize("asset", ["hatchback", "van"])
def test_a_few_steady_echoes_outweigh_a_vehicles_speckle_at_nearly_every_aspect(asset):
    views = [View(20, aspect, 1) for aspect in range(3, 360, 17)]
    shares = []
    for paths in RcsRange({"asset": asset}, RADAR).paths(views):
        steady = np.sort(paths.power[~paths.has(Interaction.DIFFUSE)])
        shares.append(steady[-6:].sum() / paths.power.sum())
    assert np.mean(np.array(shares) > 0.5) > 0.9


def test_a_cyclist_is_within_4_db_of_the_published_figures():
    measured = pattern("cyclist", 5)
    sectors = measured.near(0, 180), measured.near(45, 135, 225, 315), measured.near(90, 270)
    assert sectors == pytest.approx((-11.6, -13.2, -8.1), abs=4)


def test_a_heartbeat_shows_in_the_phase_of_a_person_who_holds_their_breath():
    keys = {"depth": 0, "heart_rate_per_min": 90, "heart_depth": 0.0003}
    motion = chest_motion({"asset": "seated_person", "breathing": keys}, frames=16, rate=8)
    assert np.abs(np.fft.rfft(motion - motion.mean())).argmax() == 3
    # The still limbs in the same range bin change the size of so small a swing in phase.
    assert 0.00015 < np.ptp(motion) < 0.0006


def test_a_hovering_quadcopters_doppler_reaches_the_speed_of_its_blade_tips():
    drone = {"asset": "quadcopter", "rotor_rpm": 3000, "position": [4, 0, 0]}
    sim = simulator(drone, rays=100, max_depth=1)
    rates = np.concatenate([sim.paths(index).range_rate for index in range(8)])
    tip_speed = 3000 * np.pi / 30 * 0.12
    assert (rates.min(), rates.max()) == pytest.approx((-tip_speed, tip_speed), rel=0.15)


@pytest.mark.parametrize("name", CARS)
def test_an_outside_car_is_within_0_to_15_dbsm(data, name):
    measured = outside_car(name, 15)
    assert 0 < measured.median < 15
    assert "Gazebo" in name or specular_peaks(measured).min() > 6


def test_road_users_rank_by_size():
    names = ["quadcopter", "pedestrian", "motorcycle", "car", "truck"]
    medians = [pattern(name).median for name in names]
    assert medians == sorted(medians)
    assert medians[-1] < 25


def test_a_pole_echoes_as_a_long_cylinder_from_every_side():
    """Beyond a Fresnel zone in length, sigma = pi radius distance."""
    measured = pattern("pole", 17)
    assert measured.mean == pytest.approx(10 * np.log10(np.pi * 0.076 * DISTANCE), abs=1.5)
    assert np.ptp(measured.dbsm) < 10


def test_a_guard_rail_gives_a_car_beside_it_steady_ghosts():
    rail = {"asset": "guard_rail", "size": [60, 0.2, 0.75], "position": [20, 3, -0.55]}
    sim = simulator(rail, {"asset": "car", "position": [14, 0, -0.55], "velocity": [10, 0, 0]})
    for paths in map(sim.paths, (0, 5, 10)):
        car = paths[paths.touches(1)]
        by_rail = car.touches(0)
        assert -10 < db(car.power[by_rail].sum() / car.power[~by_rail].sum()) < 0
