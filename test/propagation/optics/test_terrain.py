"""A map's road reflects and scatters as one smooth surface, however it is divided."""

import math

import numpy as np
import pytest
from scene.map_files import banked, elevation, lane, road, save_map, section, tag
from scipy.optimize import minimize, minimize_scalar

from radar_sim_ros.propagation.paths import Interaction
from radar_sim_ros.sensor.waveform import SPEED_OF_LIGHT
from validation.ranges import RADAR, db, echo, simulator

HEIGHT = 0.5
SOLVER = {"rays": 20_000, "max_range": 60}
TARGETS = {
    "point": {"rcs_dbsm": 10},
    "sphere": {"asset": "sphere", "size": [0.3] * 3},
    "corner": {"asset": "corner_reflector"},
    "diffuse": {"asset": "box", "size": [0.2] * 3, "material": "lambert"},
}


def short_sections(*lanes):
    return "".join(section(*lanes, s=s) for s in np.arange(0, 100, 0.7))


def field_of(paths, index):
    """Leave out the road's own speckle, which is random."""
    speckle = ((paths.kinds == Interaction.DIFFUSE) & (paths.objects != index)).any(axis=1)
    return echo(paths[paths.touches(index) & ~speckle], RADAR.waveform.centre_frequency)


@pytest.mark.parametrize(("grade", "x", "y"), [(0, 0, 0), (0.06, 0, 0), (0.03, 6.9e5, 5.3e6)])
def test_the_bounce_off_a_straight_road_is_that_off_the_ground(tmp_path, grade, x, y):
    pitch = math.atan(grade)
    # The second road overlaps the first, as in a junction, and shares no vertex with it.
    roads = [
        road(elevation(0, grade), start=(x, y, 0), lanes=short_sections()),
        road(elevation(9.3 * grade, grade), start=(x + 9.3, y + 0.4, 0), length=13, id=2),
    ]
    ground = {"asset": "ground", "position": [x, y, 0], "rpy_deg": [0, -math.degrees(pitch), 0]}

    def above(along, left, height):
        return [x + along, y + left, along * grade + height]

    targets = [
        own | {"position": above(along, left, 0.6 + 0.1 * left)}
        for own, along, left in zip(TARGETS.values(), (41, 33, 26, 20), (0, 2, -2, 4), strict=True)
    ]
    radar = {"position": above(2, 0, HEIGHT), "rpy_deg": ground["rpy_deg"]}
    on_map, on_ground, alone = (
        simulator(*targets, *surface, radar=radar, **SOLVER).paths(0)
        for surface in ([{"mesh": save_map(tmp_path, *roads)}], [ground], [])
    )
    for index, name in enumerate(TARGETS):
        found, wanted, direct = (field_of(own, index) for own in (on_map, on_ground, alone))
        assert abs(wanted - direct) > 0.3 * abs(direct), name
        assert db(abs(found / wanted) ** 2) == pytest.approx(0, abs=0.2), name


@pytest.mark.parametrize("radius", [1500, -1500, 4000])
def test_a_crest_or_a_dip_reflects_at_its_own_specular_point(tmp_path, radius):
    def profile(x):
        return -((x - 10) ** 2) / (2 * radius)

    mesh = save_map(tmp_path, road(elevation(profile(0), 10 / radius, -1 / (2 * radius))))
    radar = np.array([10, 0, HEIGHT])
    places = [np.array([x, 0, profile(x) + 0.7]) for x in np.arange(20, 69, 2.5)]
    targets = [TARGETS["point"] | {"position": list(own)} for own in places]
    paths = simulator(*targets, {"mesh": mesh}, radar={"position": list(radar)}, **SOLVER).paths(0)
    for index, place in enumerate(places):

        def via(x, place=place):
            return sum(math.dist(end, (x, 0, profile(x))) for end in (radar, place))

        extra = minimize_scalar(via, bounds=(10, place[0])).fun - math.dist(radar, place)
        lengths = np.sort(paths.delay[paths.touches(index)]) * SPEED_OF_LIGHT
        assert (lengths[1:] - lengths[0]) / (1, 1, 2) == pytest.approx([extra] * 3, abs=3e-4)


def test_a_diffuse_body_beyond_a_crests_tangent_plane_has_a_bounce(tmp_path):
    mesh = save_map(tmp_path, road(elevation(0, 0, -1 / 3000)))
    box = TARGETS["diffuse"] | {"position": [50, 0, 0.5 - 50**2 / 3000]}
    paths = simulator(box, {"mesh": mesh}, radar={"position": [1, 0, HEIGHT]}, **SOLVER).paths(0)
    own = paths[paths.touches(0)]
    bounces = (own.kinds == Interaction.SPECULAR).sum(axis=1)
    direct, twice = (np.sum(np.abs(own.amplitude[bounces == n]) ** 2) for n in (0, 2))
    # At 0.7 degrees above asphalt, Fresnel's coefficient is 0.92.
    assert db(twice / direct) == pytest.approx(db(0.92**4), abs=1)


def test_a_banked_bend_reflects_at_its_own_specular_point(tmp_path):
    radius, bank = 300, -0.06

    def above(s, t, height=0):
        out, angle = radius - t * math.cos(bank), s / radius
        return [out * math.sin(angle), radius - out * math.cos(angle), t * math.sin(bank) + height]

    mesh = save_map(tmp_path, road(banked(bank), shape=tag("arc", curvature=1 / radius)))
    radar, places = above(2, -1, HEIGHT), [above(s, -1, 0.7) for s in range(15, 56, 5)]
    targets = [TARGETS["point"] | {"position": own} for own in places]
    paths = simulator(*targets, {"mesh": mesh}, radar={"position": radar}, **SOLVER).paths(0)
    for index, place in enumerate(places):

        def via(st, place=place):
            return sum(math.dist(end, above(*st)) for end in (radar, place))

        extra = minimize(via, (place[0] / 2, 0), tol=1e-9).fun - math.dist(radar, place)
        lengths = np.sort(paths.delay[paths.touches(index)]) * SPEED_OF_LIGHT
        assert (lengths[1:] - lengths[0]) / (1, 1, 2) == pytest.approx([extra] * 3, abs=3e-4)


WIDE = short_sections(*(lane(n, width=6) for n in range(-8, 9) if n))
BEND = tag("arc", curvature=0.01)


@pytest.mark.parametrize(
    "roads",
    [
        [road(lanes=WIDE), road(start=(20, -30, 1.2), id=2), road(shape=BEND, id=3)],
        [road(lanes=WIDE, shape=BEND)],
    ],
    ids=["overlaps", "bend"],
)
def test_a_level_road_has_the_grounds_clutter_and_no_other_echo(tmp_path, roads):
    radar, powers = {"position": [2, 0, HEIGHT]}, []
    for surface in ({"mesh": save_map(tmp_path, *roads)}, {"asset": "ground"}):
        paths = simulator(surface, radar=radar, rays=100_000, max_range=30).paths(0)
        assert (paths.kinds[:, 0] == Interaction.DIFFUSE).all()
        ranges, power = paths.delay * SPEED_OF_LIGHT / 2, np.abs(paths.amplitude) ** 2
        powers.append(db(np.histogram(ranges, [1.5, 3, 6, 12, 24], weights=power)[0]))
    assert powers[0] == pytest.approx(powers[1], abs=1)


def test_the_seams_of_a_banked_bend_over_a_crest_give_no_echo(tmp_path):
    twisted = road(elevation(0, 0.02, -4e-4), banked(0, -1e-3), shape=BEND)
    crossing = road(elevation(0.2), start=(15, -20, 1.5), length=40, id=2)
    mesh = {"mesh": save_map(tmp_path, twisted, crossing)}
    paths = simulator(mesh, radar={"position": [2, 0, 0.6]}, **SOLVER).paths(0)
    assert len(paths) > 1000
    assert (paths.kinds == Interaction.DIFFUSE).any(axis=1).all()
