"""A ground that is given no size has no edge."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from radar_sim_ros.propagation.paths import Interaction
from radar_sim_ros.simulator import Simulator
from validation.ranges import SENSOR, db, simulator

PLACES = [(0, 0, 0), (101, 0, 0), (-1e4, 30, 0), (5e5, 5e6, 0)]
GROUND = {"asset": "ground"}


def over(place, x=0.0, z=0.5):
    return {"position": list(np.add(place, (x, 0, z)))}


def clutter(paths):
    return paths[(paths.bounces == 1) & (paths.kinds[:, 0] == Interaction.DIFFUSE)]


def by_ground(paths):
    """The power in dB and the mean range of the non-diffuse paths that meet the ground."""
    own = paths[paths.touches(0) & ~(paths.kinds == Interaction.DIFFUSE).any(axis=1)]
    return db(own.power.sum()), np.average(own.range, weights=own.power)


def test_radars_far_apart_have_the_multipath_and_clutter_of_a_sized_ground_at_the_origin():
    def scene(ground, places):
        reflectors = [
            {"name": f"t{n}", "asset": "corner_reflector", **over(place, 12, 1)}
            for n, place in enumerate(places)
        ]
        radars = [{"name": f"r{n}", "sensor": SENSOR, **over(p)} for n, p in enumerate(places)]
        solver = {"rays": 20_000, "fov_deg": [120, 40]}
        objects = [{"name": "road", **ground}, *reflectors]
        return Simulator({"objects": objects, "radars": radars, "solver": solver})

    wanted = scene(GROUND | {"size": [200, 200, 0]}, PLACES[:1]).paths(0)
    sim = scene(GROUND, PLACES)
    for radar in sim.scenario.radars:
        paths = sim.paths(0, radar.name)
        assert by_ground(paths) == pytest.approx(by_ground(wanted), abs=0.02)
        for near, far in ((1, 4), (4, 28)):
            found, expected = (
                db(own.power[(near < own.range) & (own.range < far)].sum())
                for own in map(clutter, (paths, wanted))
            )
            assert found == pytest.approx(expected, abs=0.5)


def test_a_tilted_and_raised_ground_mirrors_the_radar_far_from_its_origin():
    tilt = [10, -20, 30]
    axes = Rotation.from_euler("xyz", tilt, degrees=True)
    place = axes.apply([3e5, -4e6, 2.0]) + np.array([0, 0, 519])
    facing = (axes * Rotation.from_euler("y", 90, degrees=True)).as_euler("xyz", degrees=True)
    ground = GROUND | {"position": [0, 0, 519], "rpy_deg": tilt, "material": "metal"}
    sim = simulator(ground, radar={"position": list(place), "rpy_deg": list(facing)}, rays=2000)
    paths = sim.paths(0)
    assert paths.range == pytest.approx([2.0], abs=1e-4)
    wavelength = sim.scenario.radar().sensor.waveform.wavelength
    assert db(paths.power[0]) == pytest.approx(2 * db(wavelength / (4 * np.pi * 4)), abs=0.05)


@pytest.mark.parametrize("place", [PLACES[0], PLACES[-1]])
def test_scatterers_stay_on_the_ground_as_the_radar_drives_over_it(place):
    # Between the two frames the radar goes 0.2 m, and the ground's face is moved by a step.
    radar = over(place, 3.9) | {"velocity": [2, 0, 0]}
    sim, seen = simulator(GROUND, radar=radar, rays=20_000, max_depth=1), []
    for index in (0, 1, 0):
        paths = clutter(sim.paths(index))
        assert paths.range_rate == pytest.approx(-2 * paths.departure[:, 0], abs=1e-3)
        seen.append(paths.points[:, 0] + [0.2 * index, 0, 0])
    gaps = np.linalg.norm(seen[1][:, None] - seen[0], axis=2).min(axis=1)
    assert np.mean(gaps < 1e-5) > 0.6
    assert np.array_equal(seen[0], seen[2])


def test_what_lies_on_the_ground_covers_it_and_what_is_under_it_is_not_seen():
    rug = GROUND | {"size": [4, 4, 0], "position": [5, 0, 0], "material": "carpet"}
    buried = {"asset": "box", "position": [9, 0, -0.6]}
    paths = simulator(GROUND, rug, buried, radar=over(PLACES[0]), rays=20_000).paths(0)
    own = clutter(paths)
    on_rug = np.abs(own.points[:, 0, :2] - [5, 0]).max(axis=1) < 1.5
    assert on_rug.any() and np.mean(own.objects[on_rug, 0] == 1) > 0.95
    assert not paths.touches(2).any()


def test_the_label_of_an_endless_ground_is_under_the_radar():
    (label,) = simulator(GROUND, radar=over(PLACES[-1]), rays=2000).frame(0).labels
    assert label["center"] == pytest.approx([0, 0, -0.5], abs=1e-6)


def test_a_road_has_ground_past_its_end():
    road = {"road": {"length": 20, "kerbs": "none"}}
    assert len(clutter(simulator(road, radar=over(PLACES[2]), rays=2000).paths(0))) > 50
