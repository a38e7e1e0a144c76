"""What `replay` adds to the TF tree of a bag."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from messages import senders as send
from poses.motions import MS
from recording.bags import read_bag, xyz

from radar_sim_ros.messages.topics import TF_STATIC

SENSOR = {"preset": "awr1843", "waveform": {"chirps": 32}}
ROBOT, LINK = send.moving([0, 0, 0], [4, 0, 0]), send.moving([2, 0, 0.5])
MAST = {"name": "base_link", "asset": "pole", "position": [0, 7, 0]}


def drawn_at(topics, frame):
    """Where TF first puts a frame in the map, if every frame has one parent. None here turns."""
    links = defaultdict(list)
    for message in topics["/tf"] + topics["/tf_static"]:
        for item in message.transforms:
            links[item.child_frame_id].append(item)
    assert all(len({item.header.frame_id for item in items}) == 1 for items in links.values())
    place = np.zeros(3)
    while frame != "map":
        place += xyz(links[frame][0].transform.translation)
        frame = links[frame][0].header.frame_id
    return place


@pytest.mark.parametrize(
    ("radar", "frame", "told"),
    [
        ({"name": "radar_link", "position": [0, 3, 1]}, "radar/radar_link", True),
        (
            {"name": "radar_link", "frame": "base_link", "position": [2, 0, 0.5]},
            "radar_link",
            False,
        ),
        ({"frame_id": "radar_link", "frame": "radar_link"}, "radar_link", False),
        ({"frame_id": "r1/drone", "velocity": [1, 0, 0], "position": [0, 0, 2]}, "r1/drone", False),
        ({"parent": "base_link", "position": [1, 0, 1]}, "front", False),
    ],
)
def test_no_frame_gets_a_second_parent_and_points_land_at_the_radar(
    radar_sim, write_scenario, radar, frame, told
):
    events = [(0, send.transforms(0, {"radar_link": LINK(0)}, "base_link", TF_STATIC))]
    events += [(t, send.transforms(t, {"base_link": ROBOT(t)})) for t in range(0, 90 * MS, 20 * MS)]
    send.write_bag(Path("in"), events)
    radar = {"name": "front", "sensor": SENSOR, "outputs": ["labels"]} | radar
    write_scenario(radars=[radar], objects=[MAST if "parent" in radar else MAST | {"name": "m"}])
    result = radar_sim("replay in --scene scene.yaml -o out")
    assert (result.status, "`frame: radar_link`" in result.err) == (0, told)
    topics = read_bag("out")
    (labels,) = topics[f"/radar/{radar['name']}/labels"]
    assert labels.header.frame_id == frame
    assert drawn_at(topics, frame) == pytest.approx(xyz(labels.radar_pose.position))
