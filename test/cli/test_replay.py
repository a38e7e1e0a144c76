"""Radar for existing bags: real ones, CARLA's as its bridge would write them, and our own."""

import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from messages import senders as send
from messages.senders import ARRAY, CAMERA, CAR, MOVERS, ODOM, SEDAN, TOWN, WALKER, moving
from poses.motions import MS
from recording.bags import read_bag, stamp_of
from ros.installation import ISOLATED, obstacle, ros_environment
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores

from radar_sim_ros import Recording
from radar_sim_ros.scene.model import CLASSES

BAGS = Path(__file__).parents[3] / "shared" / "data" / "bags"
real_bags = pytest.mark.skipif(not BAGS.is_dir(), reason=f"{BAGS} is absent")
WALL = 1_700_000_000 * 10**9
EGO = moving([0, 0, 0], [4, 0, 0])


def radar(rate=10, **keys):
    sensor = {"preset": "awr1843", "waveform": {"chirps": 64, "frame_rate": rate}}
    return {"name": "front", "sensor": sensor, "frame": "ego", "position": [0, 0, 0.5]} | keys


def logged(bag):
    with Reader(bag) as reader:
        return [(c.topic, time, bytes(data)) for c, time, data in reader.messages()]


def drive(folder="in", end=300, clock=True, runs=1, more=lambda _: (), **options):
    """The ego on TF, at half of real time."""
    times = [*range(0, end * MS + 1, 50 * MS)] * runs
    events = [
        (WALL + number * 100 * MS, event)
        for number, t in enumerate(times)
        for event in (*[send.clock(t)] * clock, send.transforms(t, {"ego": EGO(t)}), *more(t))
    ]
    return send.write_bag(Path(folder), events, **options)


def assert_clutter_follows_the_radars_speed(frames, least_speed):
    misses, speeds = [], []
    for frame in frames:
        points = frame.points[frame.points["origin"] == 1]
        look = np.column_stack([points[axis] for axis in "xyz"]) / points["range"][:, None]
        misses += list(points["velocity"] + look @ (frame.pose.velocity @ frame.pose.rotation))
        speeds += [np.linalg.norm(frame.pose.velocity)] * len(points)
    assert np.count_nonzero(np.greater(speeds, least_speed)) > 20
    assert np.percentile(np.abs(misses), 90) < least_speed / 5


def posts(xs, ys, z=0.0):
    places = ([float(x), float(y), z] for x in xs for y in ys)
    return [{"name": f"p{n}", "asset": "pole", "position": p} for n, p in enumerate(places)]


@real_bags
def test_a_gazebo_bag_keeps_its_messages_and_gains_radar_on_its_time_line(
    radar_sim, write_scenario
):
    source, fine = BAGS / "tb3_gazebo_keyur", {"preset": "awr1843", "waveform": {"frame_rate": 2}}
    front = radar(frame="base_scan", position=[0, 0, 0], sensor=fine, outputs=["points", "labels"])
    objects, solver = posts([-5, 1, 4], [-4, 0.5, 3]), {"rays": 5000, "max_depth": 1}
    write_scenario(objects=objects, radars=[front], world_frame="odom", solver=solver)
    shutil.copytree(source, "in")
    result = radar_sim("replay in --scene scene.yaml -o out")
    assert (result.status, result.err.count("warning")) == (0, 0)
    before, after = logged(source), logged("out")
    added = set(after) - set(before)
    assert len(after) - len(added) == len(before)
    assert {topic for topic, _, _ in added if "/radar/front/" not in topic} == {"/tf_static"}
    frames, odometry = list(Recording("out")), read_bag("out", "/odom")["/odom"]
    assert [frame.index for frame in frames] == list(range(1, 17))
    stamps = [stamp_of(message) for message in odometry]
    times = {
        t: [time for topic, time, _ in after if topic == t]
        for t in ("/odom", "/radar/front/points")
    }
    beside = np.interp([frame.stamp for frame in frames], stamps, times["/odom"])
    assert np.abs(times["/radar/front/points"] - beside).max() < 20 * MS
    assert_clutter_follows_the_radars_speed(frames, 0.04)
    assert radar_sim("plot out -o plot.png").status == 0


@real_bags
def test_a_bare_file_of_odometry_on_the_wall_clock_replays(radar_sim, write_scenario):
    shutil.copy(BAGS / "autoware_ego" / "bag_ego_trajectory.db3", "in.db3")
    keys = {"radars": [radar(0.25, frame="base_link")], "solver": {"rays": 5000, "max_depth": 1}}
    keys["objects"] = posts(range(960, 1200, 8), [1029, 1043], z=100.0)
    write_scenario(**keys)
    refusal = radar_sim("replay in.db3 --scene scene.yaml -o out --format npz")
    assert "no pose of 'base_link'" in refusal.err
    assert "{topic: /localization/kinematic_state, type: nav_msgs/msg/Odometry}" in refusal.err
    assert not Path("out").exists()
    inputs = [{"topic": "/localization/kinematic_state", "type": "nav_msgs/Odometry"}]
    write_scenario(inputs=inputs, **keys)
    assert radar_sim("replay in.db3 --scene scene.yaml -o out --format npz").status == 0
    frames = list(Recording("out"))
    assert [frame.stamp // 10**9 for frame in frames] == list(range(1746721940, 1746721990, 4))
    assert_clutter_follows_the_radars_speed(frames, 1.0)


@pytest.mark.parametrize("release", [Stores.ROS2_HUMBLE, Stores.ROS2_FOXY])
def test_a_yawed_carla_car_has_the_right_range_rate_and_stands_on_the_road(
    radar_sim, write_scenario, release
):
    ego = moving([100, 50, 0], [0, 3, 0], yaw_deg=90)
    car = moving([98, 66, 0], [-4.33, 2.5, 0], yaw_deg=150)
    events = [(0, send.boxes(0, [("Roads", (99, 99, 0.1), ego(0))], release=release))]
    for t in range(0, 201 * MS, 50 * MS):
        listed = send.actors(t, {1: (CAR, SEDAN, ego(t)), 2: (CAR, SEDAN, car(t))}, release)
        events += [(t, event) for event in (send.clock(t), send.odometry(t, ego(t)), listed)]
    send.write_bag(Path("in"), events, "SQLITE3", release)
    Path("in/metadata.yaml").unlink()
    with closing(sqlite3.connect("in/in.db3")) as database, database:
        database.execute("DELETE FROM message_definitions")
    inputs, solver = send.declared(ODOM, ARRAY, TOWN), {"rays": 20000, "max_depth": 1}
    write_scenario(objects=[], radars=[radar(position=[2.4, 0, 0.5])], inputs=inputs, solver=solver)
    for output_format in ("mcap", "npz"):
        result = radar_sim(
            f"replay in --scene scene.yaml -o {output_format} --format {output_format}"
        )
        assert (result.status, result.err.count("warning")) == (0, 0)
        frame = Recording(output_format)[1]
        assert frame.names == {0: "carla/markers/static/ground", 2: "carla/objects/2"}
        label = frame.labels[1]
        assert label["center"][2] - label["size"][2] / 2 == pytest.approx(-0.5, abs=0.01)
        points = frame.points[frame.points["object_id"] == 2]
        assert {CLASSES[number] for number in points["class_id"]} == {"car"}
        body = points[np.argsort(points["intensity"])[-3:]]
        look = np.column_stack([body[axis] for axis in "xyz"]) / body["range"][:, None]
        assert body["velocity"] == pytest.approx(look @ [2.5 - 3, 4.33, 0], abs=0.15)
    assert len(read_bag("mcap")[ARRAY.name]) == 5


def assert_same_frames(first, second):
    first, second = list(Recording(first)), list(Recording(second))
    assert [(f.radar, f.index, f.stamp, f.names) for f in first] == [
        (f.radar, f.index, f.stamp, f.names) for f in second
    ]
    for one, other in zip(first, second, strict=True):
        assert np.abs(one.adc - other.adc).max() <= 1.5  # A count of the ADC, in I and in Q.
        assert len(one.points) == len(other.points)


def test_replaying_our_own_recording_reproduces_its_frames(radar_sim, write_scenario):
    route = [[0, 8, -1], [0.3, 8.2, -0.6], [0.6, 8.1, 0]]
    objects = [
        {"name": "ego", "asset": "car", "velocity": [3, 0, 0], "angular_velocity": [0, 0, 0.2]},
        {"name": "walker", "asset": "pedestrian", "waypoints": route, "appear": 0.05},
        {
            "name": "van",
            "asset": "van",
            "position": [14, 2, 0],
            "velocity": [1, 0, 0],
            "vanish": 0.2,
        },
    ]
    mast = radar(7, name="mast", frame=None, time_offset=0.03, position=[0, 3, 0.5])
    radars = [radar(frame=None, parent="ego"), mast]
    write_scenario(objects=objects, radars=radars, duration=0.4)
    assert radar_sim("run scene.yaml -o first").status == 0
    result = radar_sim("replay first --scene scene.yaml -o second")
    assert (result.status, result.err.count("warning")) == (0, 0)
    assert "/radar/front/adc" in result.out
    assert_same_frames("first", "second")


def test_triggered_frames_of_dynamic_objects_are_reproduced_from_the_replay(
    radar_sim, write_scenario
):
    walker = moving([9, 0, 0.9], [1.4, 0, 0])

    def more(time):
        yield send.actors(time, {5: (WALKER, (0.4, 0.4, 1.8), walker(time))})
        yield from [send.camera(time - 13 * MS)] * (time in (100 * MS, 250 * MS))

    drive(more=more)
    write_scenario(objects=[], radars=[radar(trigger=CAMERA.name)], inputs=send.declared(ARRAY))
    assert radar_sim("replay in --scene scene.yaml -o first").status == 0
    assert [(f.index, f.stamp) for f in Recording("first")] == [(0, 87 * MS), (1, 237 * MS)]
    assert radar_sim("replay first --scene scene.yaml -o second").status == 0
    assert_same_frames("first", "second")
    assert "no topics offline" in radar_sim("run scene.yaml -o third").err


@pytest.mark.parametrize("clock", [True, False])
@pytest.mark.parametrize("output_format", ["mcap", "npz"])
def test_both_runs_of_a_restarted_simulator_are_kept(
    radar_sim, write_scenario, clock, output_format
):
    drive(end=800, clock=clock, runs=2)
    write_scenario(radars=[radar(outputs=["labels"])])
    result = radar_sim(f"replay in --scene scene.yaml -o out --format {output_format}")
    assert "jumped back" in result.err
    frames = list(Recording("out"))
    assert [frame.stamp for frame in frames] == [*range(0, 800 * MS, 100 * MS)] * 2
    # The scenario's own car follows its script, at 2 m/s to the ego's 4.
    assert frames[-1].labels["center"][0, 0] == pytest.approx(10 - 2 * 0.7, abs=1e-3)
    if output_format == "mcap":
        times = [time - WALL for topic, time, _ in logged("out") if topic.endswith("labels")]
        assert times == [*range(0, 1600 * MS, 200 * MS), *range(1700 * MS, 3300 * MS, 200 * MS)]


def test_the_files_of_a_split_bag_are_read_in_the_order_of_their_numbers(radar_sim, write_scenario):
    Path("in").mkdir()
    for part in range(11):
        times = range(part * 100 * MS, (part + 1) * 100 * MS, 25 * MS)
        events = [(t, send.transforms(t, {"ego": EGO(t)})) for t in times]
        (send.write_bag(Path(f"b{part}"), events) / f"b{part}.mcap").rename(f"in/b_{part}.mcap")
    write_scenario(radars=[radar(outputs=["labels"])])
    assert radar_sim("replay in --scene scene.yaml -o out").status == 0
    assert [frame.index for frame in Recording("out")] == list(range(11))


def test_ros_accepts_the_result(radar_sim, write_scenario):
    if reason := obstacle():
        pytest.skip(reason)
    drive()
    write_scenario(radars=[radar(outputs=["labels"])])
    assert radar_sim("replay in --scene scene.yaml -o out").status == 0
    command = [*ISOLATED, "ros2", "bag", "info", "out"]
    info = subprocess.check_output(command, env=ros_environment(), text=True, timeout=60)
    assert "/tf | Type: tf2_msgs/msg/TFMessage | Count: 7" in info
    assert "/radar/front/labels | Type: radar_sim_ros/msg/RadarLabels | Count: 3" in info


def test_poses_that_end_early_fail_the_replay_but_lose_nothing(radar_sim, write_scenario):
    drive(end=2000, more=lambda t: [send.transforms(t, {"truck": EGO(t)})] * (t <= 250 * MS))
    write_scenario(
        car={"frame": "truck", "velocity": [0, 0, 0]}, radars=[radar(outputs=["labels"])]
    )
    result = radar_sim("replay in --scene scene.yaml -o out")
    assert result.status == 1
    assert "none from 0.300 s" in result.err
    assert "'truck' (in 'map') end at 0.250 s" in result.err
    assert len(Recording("out")) == 3
    assert set(logged("in")) < set(logged("out"))


@pytest.mark.parametrize(
    ("line", "keys", "words"),
    [
        ("nowhere -o out", {}, "nowhere: No such file"),
        ("scene.yaml -o out", {}, "is not a rosbag2"),
        ("cut.mcap -o out", {}, "cut.mcap: is cut short"),
        ("cut.db3 -o out", {}, "cut.db3: is cut short"),
        ("in -o in --overwrite", {}, "the bag that is being read"),
        ("in -o out", {"inputs": send.declared(ODOM)}, "inputs[0].topic: not in in"),
        (
            "in -o out",
            {"inputs": [{"topic": "/tf", "type": ODOM.type}]},
            "is tf2_msgs/msg/TFMessage",
        ),
        ("in -o out", {"radars": [radar(trigger="/tf")]}, "has no header"),
        ("in -o out", {"world_frame": "odom"}, "but not on to 'odom'"),
    ],
)
def test_mistakes_are_named_and_write_nothing(radar_sim, write_scenario, line, keys, words):
    whole = (drive() / "in.mcap").read_bytes()
    for name in ("cut.mcap", "cut.db3"):
        Path(name).write_bytes(whole[:-50])
    write_scenario(**{"radars": [radar()]} | keys)
    result = radar_sim(f"replay {line} --scene scene.yaml")
    assert (result.status, words in result.err) == (1, True), result.err
    assert not Path("out").exists()
    assert Path("in/in.mcap").read_bytes() == whole


def test_a_deleteall_without_a_stamp_is_no_restart(radar_sim, write_scenario):
    def cleared(time):
        topic, array = send.boxes(time, [("", SEDAN, moving([9, 0, 0.75])(time))], MOVERS)
        (wipe,) = send.boxes(0, [("", SEDAN, EGO(0))], MOVERS)[1].markers
        wipe.action = 3
        array.markers.insert(0, wipe)
        return topic, array

    send.write_bag(Path("in"), [(t, cleared(t)) for t in range(WALL, WALL + 1500 * MS, 50 * MS)])
    radars = [radar(frame=None, outputs=["labels"])]
    write_scenario(objects=[], radars=radars, inputs=send.declared(MOVERS))
    result = radar_sim("replay in --scene scene.yaml -o out --format npz")
    assert (result.status, result.err.count("warning")) == (0, 0)
    assert [len(frame.labels) for frame in Recording("out")] == [1] * 15
