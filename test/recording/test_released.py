"""What releases 0.2.0 and 0.3.0 stored still reads, and their bags still play."""

import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.lib.recfunctions import repack_fields
from recording.made import frame_of, scenario_of, write

from radar_sim_ros import Recording
from radar_sim_ros.frame import LABEL, POINT, UNKNOWN
from radar_sim_ros.messages import topics
from radar_sim_ros.messages.typestore import typestore

RELEASED_HASHES = {
    "RadarArray": "215a93b83e62c2a5",
    "RadarCube": "6e21b7482596d7bc",
    "RadarDetection": "3decaa19f7f19bec",
    "RadarDetections": "bef818dc7a6e19ad",
    "RadarInfo": "b749cac86ac1908b",
    "RadarLabel": "34ebeb74a88092a9",
    "RadarLabels": "c57e268757c75b99",
    "RadarMap": "33d22354ec69ccad",
    "SceneObject": "1b52a7f05fbeabfc",
    "SceneObjects": "4c57e403ecc53bef",
}


def as_released(records):
    return repack_fields(records[[name for name in records.dtype.names if name not in UNKNOWN]])


def test_released_message_types_keep_their_hashes_so_that_ros_plays_older_bags():
    hashes = {
        name: typestore().hash_rihs01(f"radar_sim_ros/msg/{name}") for name in RELEASED_HASHES
    }
    assert {name: digest[7:23] for name, digest in hashes.items()} == RELEASED_HASHES


@pytest.mark.parametrize(
    ("kind", "cloud"), [("npz", "points"), ("mcap", "points"), ("mcap", "detections")]
)
def test_older_points_and_labels_read_whole_with_the_newer_fields_unknown(
    tmp_path, monkeypatch, kind, cloud
):
    scenario = scenario_of({"outputs": [cloud, "labels"]})
    frame = frame_of(scenario, 2)
    old = replace(frame, points=as_released(frame.points), labels=as_released(frame.labels))
    with monkeypatch.context() as patch:
        patch.setattr(topics, "SUPPLEMENTS", {})
        write(tmp_path, scenario, [old], kind)
    for info in tmp_path.glob("*/info.json"):
        info.write_text(json.dumps(json.loads(info.read_text()) | {"format_version": 1}))

    (read,) = Recording(tmp_path)
    assert (read.points.dtype, read.labels.dtype) == (POINT, LABEL)
    assert as_released(read.points).tobytes() == old.points.tobytes()
    assert as_released(read.labels).tobytes() == old.labels.tobytes()
    assert np.isnan([*read.points["compensated_velocity"], *read.labels["occlusion"]]).all()
    assert read.labels[["occlusion_level", "point_count"]].tolist() == [(-1, -1)]


def test_a_bag_of_detections_alone_keeps_the_compensated_velocity(tmp_path):
    scenario = scenario_of({"outputs": ["detections"]})
    frames = [frame_of(scenario, index) for index in range(3)]
    for read, frame in zip(
        Recording(write(tmp_path, scenario, frames, "mcap")), frames, strict=True
    ):
        assert read.points.tobytes() == frame.points.tobytes()
