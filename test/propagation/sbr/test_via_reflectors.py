import numpy as np
import pytest

from radar_sim_ros.propagation.sbr import body_samples
from validation.clutter import radar_over_road
from validation.fading import FREQUENCY, ROAD, body_echoes, over_asphalt
from validation.ranges import db, echo, plate

WALKER = {"asset": "pedestrian", "position": [90, 0.5, 0]}
RADAR = radar_over_road("V")


def level(paths):
    return db(abs(echo(paths, FREQUENCY)) ** 2)


def test_a_road_of_tiles_gives_the_same_echo_as_an_endless_one():
    tiles = [{**ROAD, "size": [12, 20, 0], "position": [x, 0, 0]} for x in range(0, 100, 12)]
    (whole,), (tiled,) = (body_echoes(WALKER, *road, radar=RADAR) for road in ([ROAD], tiles))
    assert level(tiled) == pytest.approx(level(whole), abs=0.1)


def test_the_four_paths_pass_a_bumper():
    bumper = plate(0.6, position=[0.05, 0, 0.5], material="plastic")
    (free,), (over_road,) = (body_echoes(WALKER, bumper, *r, radar=RADAR) for r in ([], [ROAD]))
    assert level(over_road) == pytest.approx(db(abs(over_asphalt(free, "V")) ** 2), abs=0.5)


def test_a_guard_rails_ghosts_do_not_depend_on_the_ray_count():
    rail = {"asset": "guard_rail", "size": [120, 0.2, 0.75], "position": [50, 3, 0]}
    walker, powers = WALKER | {"position": [60, 0.5, 0]}, []
    for rays in (1_000, 200_000):
        (paths,) = body_echoes(walker, rail, radar=RADAR, rays=rays)
        powers.append(np.bincount(paths.bounces, paths.power)[1:])
    assert len(powers[0]) == 3
    np.testing.assert_allclose(db(powers[0] / powers[1]), 0, atol=0.1)


def test_echoes_by_both_road_and_wall_match_those_of_many_unaimed_rays():
    wall = {**ROAD, "position": [0, 3, 0], "rpy_deg": [90, 0, 0], "material": "concrete"}
    walker, powers = WALKER | {"position": [60, 0.5, 0]}, []
    for body, rays in ((walker, 1_000), (walker | {"class": "scenery"}, 400_000)):
        (paths,) = body_echoes(body, ROAD, wall, radar=RADAR, rays=rays, fov_deg=[14, 6])
        powers.append(paths[paths.touches(1) & paths.touches(2)].power.sum())
    assert db(powers[0] / powers[1]) == pytest.approx(0, abs=0.3)


def test_a_hidden_body_echoes_via_a_mirror_as_its_image_would():
    ball = {"asset": "sphere", "size": [0.3] * 3, "material": "lambert", "position": [60, 0, 0.5]}
    screen, radar = plate(1, position=[30, 0, 0.7]), radar_over_road("H")
    (hidden,) = body_echoes(ball, screen, ROAD | {"material": "metal"}, radar=radar)
    (image,) = body_echoes(ball | {"position": [60, 0, -0.5]}, radar=radar)
    assert (hidden.bounces == 3).all()
    assert db(hidden.power.sum() / image.power.sum()) == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize("depth", [1, 2])
def test_the_routes_keep_to_the_maximum_depth(depth):
    (paths,) = body_echoes(WALKER, ROAD, radar=RADAR, max_depth=depth)
    assert paths.bounces.max() == depth


def test_a_ghost_has_the_same_power_with_fewer_samples(monkeypatch):
    wall = {**ROAD, "position": [0, 6, 0], "rpy_deg": [90, 0, 0], "material": "concrete"}
    box = {"asset": "box", "size": [3] * 3, "material": "lambert", "position": [8, 0, 2]}
    (few,) = body_echoes(box, wall, radar=RADAR)
    monkeypatch.setattr(body_samples, "THINNING", 1)
    (every,) = body_echoes(box, wall, radar=RADAR)
    few, every = (paths[paths.touches(1)] for paths in (few, every))
    assert len(few) < len(every) / 2
    assert db(few.power.sum() / every.power.sum()) == pytest.approx(0, abs=0.3)
