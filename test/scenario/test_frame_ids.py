"""A radar's frame_id, as the scenario gives it."""

import pytest

from radar_sim_ros.errors import UserError
from radar_sim_ros.scenario.scenario import load_scenario


def scenario(*radars):
    radars = [{"name": f"r{n}", "sensor": "awr1843"} | radar for n, radar in enumerate(radars)]
    return load_scenario({"objects": [{"name": "ego", "asset": "car"}], "radars": radars})


def test_a_frame_id_is_the_radars_name_unless_it_is_given():
    radars = scenario({}, {"frame_id": "/r1/radar_link"}).radars
    assert [radar.frame_id for radar in radars] == ["r0", "r1/radar_link"]


def test_radars_in_one_place_may_share_the_frame_that_they_follow():
    radar = {"frame": "radar_link", "frame_id": "radar_link"}
    assert {radar.frame_id for radar in scenario(radar, radar).radars} == {"radar_link"}


@pytest.mark.parametrize(
    ("radars", "cause"),
    [
        ([{"frame_id": ""}], "not the name of a TF frame"),
        ([{"frame_id": "radar link"}], "not the name of a TF frame"),
        ([{"frame_id": "ego"}], "is the name of an object"),
        ([{"frame_id": "map", "parent": "ego"}], "is the name of the world frame"),
        ([{"frame_id": "map", "velocity": [1, 0, 0]}], "is offset from 'map'"),
        ([{"frame_id": "base", "frame": "base", "position": [1, 0, 0]}], "is offset from 'base'"),
        ([{}, {"frame_id": "r0", "position": [1, 0, 0]}], "are in different places"),
    ],
)
def test_a_frame_id_that_would_misplace_the_points_is_refused(radars, cause):
    with pytest.raises(UserError, match=cause):
        scenario(*radars)
