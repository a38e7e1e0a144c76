"""Bags written without ROS hold what the frames held."""

import json
import os
import signal
from dataclasses import replace

import numpy as np
import pytest
from recording.bags import read_bag, stamp_of, xyz
from rosbags.highlevel import AnyReader
from rosbags.interfaces import QosDurability
from rosbags.rosbag2 import Writer

from radar_sim_ros.errors import UserError
from radar_sim_ros.frame import LABEL, POINT, Frame, Origin
from radar_sim_ros.processing.maps import PowerMap
from radar_sim_ros.recording.bag_writer import BagWriter
from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.scene.model import CLASSES
from radar_sim_ros.sensor import load_sensor

EGO = {"name": "ego", "asset": "car", "rpy_deg": [0, 0, 90], "velocity": [0, 4, 0]}
RACK = {"name": "rack", "asset": "car", "parent": "ego", "position": [1, 0, 1]}


def scenario_with(**radar):
    radar = {"name": "front", "sensor": "awr1843", **radar}
    return load_scenario({"objects": [EGO, RACK], "radars": [radar]})


SCENARIO = scenario_with(parent="rack", position=[1, 0, 0])


def random_frame(index, detections=5, scenario=SCENARIO):
    rng = np.random.default_rng(index)
    stamp = scenario.radar().stamp(index)
    points, labels = np.zeros(detections, POINT), np.zeros(1, LABEL)
    for name in POINT.names:
        points[name] = rng.uniform(0, 3, detections)
    labels[0] = (
        1,
        CLASSES.index("car"),
        (1, 2, 3),
        (4, 5, 6),
        0.5,
        (7, 8, 9),
        True,
        9,
        (1, 2),
        (3, 4),
        (0, 1),
        0.25,
        1,
        7,
    )
    maps = [
        PowerMap(rng.uniform(-170, -140, (4, n)).astype("f4"), np.arange(4.0), np.arange(n) - 1.0)
        for n in (3, 5)
    ]
    for power in maps:
        power.power_db[3, 2] = -60
    adc = rng.integers(-(2**15), 2**15, (4, 3, 16)).astype("f4").view("c8")
    pose = scenario.locate("front", scenario.scripted_poses(stamp))
    return Frame("front", index, stamp, pose, adc, *maps, points, labels)


def written(folder, frames, scenario=SCENARIO):
    with BagWriter(folder, scenario) as bag:
        for frame in frames:
            bag.write(frame)
    return read_bag(folder)


def test_cubes_and_maps_come_back_unchanged(tmp_path):
    frames = [random_frame(index) for index in range(3)]
    bag = written(tmp_path, frames)
    for frame, cube in zip(frames, bag["/radar/front/adc"], strict=True):
        assert (cube.frame_index, stamp_of(cube)) == (frame.index, frame.stamp)
        assert (cube.header.frame_id, cube.encoding) == ("front", cube.COMPLEX_INT16)
        adc = (
            cube.data.view("<i2")
            .astype("f4")
            .view("c8")
            .reshape(cube.samples, cube.chirps, cube.channels)
        )
        np.testing.assert_array_equal(adc, frame.adc)
    for name, axis in [("range_doppler", "RANGE_RATE"), ("range_azimuth", "AZIMUTH")]:
        message, power = bag[f"/radar/front/{name}"][2], getattr(frames[2], name)
        assert message.column_axis == getattr(message, axis)
        np.testing.assert_array_equal(message.power_db.reshape(4, -1), power.power_db)
        np.testing.assert_array_equal(message.ranges, power.range)
        np.testing.assert_array_equal(message.columns, power.columns)


@pytest.mark.parametrize("count", [0, 5])
def test_cloud_and_detections_hold_the_same_points(tmp_path, count):
    frame = random_frame(0, count)
    bag = written(tmp_path, [frame])
    (cloud,), (listed,) = bag["/radar/front/points"], bag["/radar/front/detections"]
    assert cloud.width == count
    for field, name in zip(cloud.fields, POINT.names, strict=True):
        kind = {field.FLOAT32: "f4", field.INT32: "i4", field.UINT16: "u2"}[field.datatype]
        rows = cloud.data.reshape(count, cloud.point_step)
        values = rows[:, field.offset : field.offset + int(kind[1])].copy().view(kind)[:, 0]
        assert field.name == name
        np.testing.assert_array_equal(values, frame.points[name])
    (rates,) = bag["/radar/front/detections/compensated_velocity"]
    for d, rate, point in zip(listed.detections, rates.data.view("<f4"), frame.points, strict=True):
        measured = (*xyz(d.position), d.snr_db, d.velocity, d.range, d.azimuth, d.elevation)
        assert (*measured, d.rcs_dbsm, d.object_id, d.class_id, d.origin, rate) == point.item()
        assert all(getattr(d, origin.name) == origin for origin in Origin)


def test_images_show_far_at_the_top_and_left_at_the_left(tmp_path):
    frame = random_frame(0)
    frame.range_azimuth.power_db[3, 4] = -30
    bag = written(tmp_path, [frame])
    for name, peak in [("range_doppler", (0, 2)), ("range_azimuth", (0, 0))]:
        (image,) = bag[f"/radar/front/{name}/image"]
        pixels = image.data.reshape(image.height, image.step)
        assert (pixels[peak], pixels[1:].max()) == (255, 0)


def test_labels_name_the_object_and_its_class(tmp_path):
    (message,) = written(tmp_path, [random_frame(5)])["/radar/front/labels"]
    (label,) = message.labels
    assert (label.id, label.name, label.class_name, label.heading) == (1, "rack", "car", 0.5)
    assert [*xyz(label.center), *xyz(label.size), *xyz(label.velocity)] == list(range(1, 10))
    assert xyz(message.radar_pose.position) == pytest.approx((0, 4, 1))
    assert xyz(message.radar_twist.linear) == (0, 4, 0)


def test_info_describes_the_whole_sensor(tmp_path):
    (info,) = written(tmp_path, [random_frame(0), random_frame(1)])["/radar/front/info"]
    sensor = SCENARIO.radar().sensor
    assert load_sensor(json.loads(info.sensor)) == sensor
    assert (info.samples, info.chirps, info.channels) == sensor.cube_shape
    assert tuple(map(xyz, info.rx)) == sensor.antennas.rx
    np.testing.assert_array_equal(info.code_amplitude.reshape(info.code_length, -1), np.eye(2))


def test_tf_joins_the_radar_to_the_world(tmp_path):
    bag = written(tmp_path, [random_frame(5)])
    (mounting,), (ego,) = bag["/tf_static"][0].transforms, bag["/tf"][0].transforms
    assert (mounting.header.frame_id, mounting.child_frame_id) == ("ego", "front")
    assert xyz(mounting.transform.translation) == (2, 0, 1)
    assert (ego.header.frame_id, ego.child_frame_id, stamp_of(ego)) == ("map", "ego", 500_000_000)
    assert xyz(ego.transform.translation) == (0, 2, 0)
    assert xyz(bag["/radar/objects"][0].objects[0].twist.linear) == (0, 4, 0)


@pytest.mark.parametrize("motion", [{"frame": "front"}, {"velocity": [1, 0, 0]}])
def test_a_radar_that_is_its_own_moving_frame_has_no_mounting(tmp_path, motion):
    assert "/tf_static" not in written(tmp_path, [random_frame(0)], scenario_with(**motion))


def test_only_the_radars_outputs_are_written_and_only_descriptions_are_latched(tmp_path):
    written(tmp_path, [random_frame(0)], scenario_with(outputs=["detections"]))
    with AnyReader([tmp_path]) as reader:
        latched = {
            c.topic: c.ext.offered_qos_profiles[0].durability == QosDurability.TRANSIENT_LOCAL
            for c in reader.connections
        }
    assert latched == {
        "/radar/front/info": True,
        "/radar/front/settings": True,
        "/tf_static": True,
        "/radar/front/detections": False,
        "/radar/front/detections/compensated_velocity": False,
        "/radar/objects": False,
        "/tf": False,
    }


def test_ctrl_c_in_the_middle_of_a_frame_leaves_that_frame_whole(tmp_path, monkeypatch):
    write = Writer.write

    def interrupted_write(*arguments):
        os.kill(os.getpid(), signal.SIGINT)
        write(*arguments)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), BagWriter(tmp_path, SCENARIO) as bag:
        bag.write(random_frame(0))
        monkeypatch.setattr(Writer, "write", interrupted_write)
        bag.write(random_frame(1))
    signal.signal(signal.SIGINT, previous)
    bag = read_bag(tmp_path)
    assert len(bag["/radar/front/adc"]) == len(bag["/radar/front/labels"]) == 2


def test_a_run_that_starts_again_plays_after_the_first(tmp_path):
    with BagWriter(tmp_path, SCENARIO) as bag:
        for index, shift in [(0, 0), (1, 0), (2, 0), (0, 3 * 10**8), (1, 3 * 10**8)]:
            bag.write(random_frame(index), shift=shift)
    assert [c.frame_index for c in read_bag(tmp_path)["/radar/front/adc"]] == [0, 1, 2, 0, 1]


def test_a_recording_is_never_overwritten_but_other_files_may_lie_beside_it(tmp_path):
    (tmp_path / "scene.gif").write_text("picture")
    with BagWriter(tmp_path, SCENARIO):
        pass
    written(tmp_path, [random_frame(0)])
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert set(before) == {"scene.gif", "metadata.yaml", f"{tmp_path.name}.mcap"}
    with pytest.raises(UserError, match="holds a recording already"):
        written(tmp_path, [random_frame(1)])
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_folder_that_cannot_be_made_is_reported(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="cannot write the bag"):
        written(tmp_path / "file", [])


def test_on_a_wall_clock_the_listed_objects_appear_and_vanish_from_the_runs_start(tmp_path):
    cart = {"name": "cart", "asset": "car", "velocity": [1, 0, 0], "appear": 1, "vanish": 2}
    scenario = load_scenario(
        {
            "objects": [cart, {"name": "post", "asset": "pole"}],
            "radars": [{"name": "front", "sensor": "awr1843"}],
        }
    )
    epoch, poses = 1_700_000_000 * 10**9, [scenario.scripted_poses(0)] * 2
    with BagWriter(tmp_path, scenario) as writer:
        for seconds in range(3):
            frame = replace(random_frame(0, scenario=scenario), stamp=epoch + seconds * 10**9)
            writer.add(frame, poses, 0, epoch)
    with AnyReader([tmp_path]) as reader:
        listed = [c for c in reader.connections if c.topic == "/radar/objects"]
        lists = [reader.deserialize(data, c.msgtype) for c, _, data in reader.messages(listed)]
    assert [len(message.objects) for message in lists] == [0, 0, 1, 1, 0, 0]
