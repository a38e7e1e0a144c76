"""Paths that leave in one direction and return from another."""

import itertools

import numpy as np
import pytest
from processing.analytic import Target, array, awr1843, cube, detect, plain, process

from radar_sim_ros import load_sensor

SENSORS = {
    "cascade": lambda: plain("cascade", waveform={"chirps": 16, "samples": 256}),
    "awr2944": lambda: plain("awr2944", waveform={"chirps": 96}),
    "long_range": lambda: plain("long_range", waveform={"chirps": 32}),
}


def between_mirrors(places, speed=2.0, rcs_dbsm=5):
    """Every path to and from a point that is seen at `places`, and moves along x."""
    seen = []
    for x, y, z in places:
        distance = np.linalg.norm([x, y, z])
        angles = np.degrees([np.arctan2(y, x), np.arcsin(z / distance)])
        seen.append((distance, speed * x / distance, tuple(angles)))
    return [
        Target((out[0] + back[0]) / 2, (out[1] + back[1]) / 2, *back[2], rcs_dbsm, out[2])
        for out, back in itertools.product(seen, repeat=2)
    ]


def assert_at(points, places, tolerance):
    found = np.column_stack([points[axis] for axis in "xyz"])
    assert len(found) == len(places)
    assert np.linalg.norm(found[:, None] - places, axis=2).min(axis=0).max() < tolerance


@pytest.mark.parametrize(
    ("name", "places", "speed"),
    [
        ("cascade", [(20, 0, 0), (20, 6, 0)], 2),
        ("cascade", [(5, 0.5, 0.4), (5, -2, 0.4)], -1),
        ("cascade", [(10, 0, 0), (10, 6, 0)], 13),
        ("cascade", [(25, -2, 1), (25, 8, 1)], -7),
        ("cascade", [(50, 0, 0), (50, 3, 0)], 0),
        ("awr2944", [(20, 0, 0), (20, 6, 0)], 2),
        ("awr2944", [(14, 1, 0), (14, -4, 0)], -20),
        ("long_range", [(50, 0, 0), (50, 6, 0)], 4),
    ],
)
def test_a_target_beside_a_wall_gives_itself_and_its_mirror_image(name, places, speed):
    sensor = SENSORS[name]()
    paths = between_mirrors(places, speed, rcs_dbsm=15)
    points = np.sort(detect(sensor, paths), order="range")
    assert_at(points, places, 0.01 * places[0][0])
    assert points["rcs"] == pytest.approx([15, 15], abs=1)
    limit, rates = sensor.max_velocity, np.array([paths[0].range_rate, paths[-1].range_rate])
    assert points["velocity"] == pytest.approx((rates + limit) % (2 * limit) - limit, abs=0.03)
    (alone,) = detect(sensor, paths[:1])
    assert points["intensity"][0] == pytest.approx(alone["intensity"], abs=1)


def test_a_target_between_two_walls_gives_itself_and_two_images():
    places = [(30, 0, 0), (30, 4, 0), (30, -6, 0)]
    assert_at(detect(SENSORS["cascade"](), between_mirrors(places)), places, 0.2)


def test_an_array_with_height_on_both_sides_separates_the_paths_over_a_road():
    square = [(y, z) for y in range(3) for z in range(3)]
    antennas = array(tx=[(3 * y, 3 * z) for y, z in square[:6]], rx=square)
    sensor = awr1843(antennas=antennas | {"pattern": "isotropic"}, waveform={"chirps": 16})
    places = [(6, 1, 0.3), (6, 1, -2.3)]
    assert_at(detect(sensor, between_mirrors(places, rcs_dbsm=15)), places, 0.1)


def test_the_offset_between_transmitters_and_receivers_need_not_be_known():
    described, places = SENSORS["cascade"](), [(20, 0, 0), (20, 6, 0)]
    built = described.model_dump()
    built["antennas"]["tx"] = np.add(described.antennas.tx, [0, 0.023, -0.03]).tolist()
    rng = np.random.default_rng(0)
    errors = np.outer(*(np.exp(0.05j * rng.standard_normal(count)) for count in (12, 16)))
    adc = cube(load_sensor(built), between_mirrors(places)) * errors.ravel().astype(np.complex64)
    processor, spectrum = process(described, adc)
    assert_at(processor.detect(spectrum), places, 0.2)


@pytest.mark.parametrize("name", ["cascade", "awr2944"])
def test_two_real_targets_in_one_cell_are_not_taken_for_multipath(name):
    sensor, rng = SENSORS[name](), np.random.default_rng(0)
    ranges = 12 + 4 * np.arange(5)
    pairs = [
        (r + rng.uniform(0, 0.002), side * rng.uniform(5, 9)) for r in ranges for side in (-1, 1)
    ]
    points = detect(sensor, [Target(r, 1, azimuth, rcs_dbsm=15) for r, azimuth in pairs])
    places = [(r * np.cos(np.radians(a)), r * np.sin(np.radians(a)), 0) for r, a in pairs]
    assert_at(points, places, 0.25)


def test_mixed_paths_without_their_target_are_reported_at_their_arrivals():
    mixed = between_mirrors([(20, 0, 0), (20, 6, 0)])[1:3]
    points = np.sort(detect(SENSORS["cascade"](), mixed), order="azimuth")
    assert np.degrees(points["azimuth"]) == pytest.approx([0, 16.7], abs=0.1)
    assert points["range"] == pytest.approx([mixed[0].range] * 2, abs=0.05)
    assert abs(points["z"]).max() < 0.2
