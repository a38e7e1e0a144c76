import csv
from pathlib import Path

import numpy as np
import pytest
from rosbags.rosbag2 import Reader, Writer
from tracking.made_clouds import CAR, STEP, Mover, cloud

from radar_sim_ros import Recording
from radar_sim_ros.messages.encode_frame import cloud_fields
from radar_sim_ros.messages.typestore import BagFactory, encode, typestore

CLOUDS = [cloud(k, Mover(0, 10), [Mover(25, 14, CAR)]) for k in range(10)]


def last_moving(path="tracks.csv"):
    rows = [
        row for row in csv.DictReader(Path(path).read_text().splitlines()) if row["moving"] == "1"
    ]
    assert len({row["id"] for row in rows}) == 1
    return {key: float(value) for key, value in rows[-1].items()}


def test_a_recording_is_tracked_and_scored_and_holds_its_boxes(radar_sim, write_scenario):
    sensor = {"preset": "awr1843", "waveform": {"chirps": 32}}
    radar = {"name": "front", "sensor": sensor, "position": [0, 0, 0.5], "record_boxes": True}
    write_scenario({"velocity": [5, 0, 0]}, duration=0.6, radars=[radar])
    assert radar_sim("run scene.yaml -o bag").status == 0
    Path("fixed.yaml").write_text("stationary: true")
    outcome = radar_sim("track bag --settings fixed.yaml")
    assert outcome.out.splitlines()[1].split()[:4] == ["lead", "6", "4", "1"]
    track = last_moving()
    assert (track["x"], track["ground_vx"]) == pytest.approx((12.5, 5), abs=0.5)

    with Reader("bag") as reader:
        topic = [c for c in reader.connections if c.topic == "/radar/front/labels/boxes"]
        *_, (connection, _, data) = reader.messages(topic)
    (box,) = typestore().deserialize_cdr(data, connection.msgtype).detections
    (label,) = Recording("bag")[-1].labels
    assert (box.id, box.results[0].hypothesis.class_id) == ("lead", "car")
    assert (box.bbox.center.position.x, box.bbox.size.y) == (label["center"][0], label["size"][1])


def test_another_programs_bag_is_tracked_by_its_stamps(radar_sim):
    make, kind = BagFactory(), "sensor_msgs/msg/PointCloud2"
    with Writer("bag", version=8) as writer:
        connection = writer.add_connection("/cloud", kind, typestore=typestore())
        for k, points in enumerate(CLOUDS):
            own = np.rec.fromarrays([points["x"], points["y"], -points["velocity"]], names="x,y,s")
            message = make(kind, header=make.header(k * STEP, "r"), **cloud_fields(make, own))
            writer.write(connection, k, encode(message))
    assert "has no range rates" in radar_sim("track bag").err
    assert not Path("tracks.csv").exists()
    assert radar_sim("track bag --columns velocity=-s").status == 0
    assert last_moving()["ground_vx"] == pytest.approx(14, abs=0.2)


def test_a_table_of_clouds_needs_a_rate_and_is_never_replaced(radar_sim):
    rows = [
        (k, *p) for k, points in enumerate(CLOUDS) for p in points[["x", "y", "velocity"]].tolist()
    ]
    np.savetxt("c.csv", rows, delimiter=",", header="frame,x,y,doppler", comments="")
    assert "--rate" in radar_sim("track c.csv").err
    assert "at least 0.5 Hz" in radar_sim("track c.csv --rate 0").err
    assert "is the input" in radar_sim("track c.csv --rate 10 -o c.csv --overwrite").err
    assert radar_sim("track c.csv --rate 10").status == 0
    assert last_moving()["vx"] == pytest.approx(4, abs=0.2)
