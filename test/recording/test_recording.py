"""What is written comes back as the same frames, whatever the format."""

import json
import multiprocessing
import pickle
import shutil
import subprocess
import sys
import tracemalloc
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest
from recording.made import WRITERS, frame_of, scenario_of, write
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

import radar_sim_ros
from radar_sim_ros import Recording, UserError
from radar_sim_ros.recording import mcap_reader
from radar_sim_ros.recording.bag_writer import BagWriter

both_formats = pytest.mark.parametrize("kind", WRITERS)
TWO = scenario_of(
    {"parent": "ego", "position": [2, 0, 0.5]},
    {"name": "rear", "time_offset": 0.001, "outputs": ["range_doppler", "detections"]},
)


def assert_same(read, frame):
    assert (read.radar, read.index, read.stamp) == (frame.radar, frame.index, frame.stamp)
    for ours, theirs in zip(astuple(read.pose)[:4], astuple(frame.pose), strict=False):
        np.testing.assert_allclose(ours, theirs, atol=1e-9)
    for name in ("adc", "points", "labels"):
        np.testing.assert_array_equal(getattr(read, name), getattr(frame, name), strict=True)
    for name in ("range_doppler", "range_azimuth"):
        ours, theirs = getattr(read, name), getattr(frame, name)
        np.testing.assert_equal(ours and astuple(ours), theirs and astuple(theirs))


def two_radars(folder, kind, indices=(0, 1, 5)):
    frames = [frame_of(TWO, index, name) for index in indices for name in ("front", "rear")]
    write(folder, TWO, frames, kind)
    return frames[::2] + frames[1::2]


def rewritten(source, target, change=lambda *_: None, edit=str, compress=False):
    """A copy of a bag, whose messages went through `change` and definitions through `edit`."""
    writer = Writer(target, version=9, storage_plugin=StoragePlugin.MCAP)
    if compress:
        writer.set_compression(CompressionMode.MESSAGE, CompressionFormat.ZSTD)
    with AnyReader([source]) as reader, writer:
        copies = {
            item.id: writer.add_connection(
                item.topic, item.msgtype, msgdef=edit(item.msgdef.data), rihs01=item.digest
            )
            for item in reader.connections
        }
        for number, (item, time, data) in enumerate(reader.messages()):
            message = reader.deserialize(data, item.msgtype)
            if change(item.topic, message) != "drop":
                data = reader.typestore.serialize_cdr(message, item.msgtype)
                # As a recorder logs them: by its own clock, one after another.
                writer.write(copies[item.id], 10**18 + time + number, data)
    return target


@both_formats
def test_frames_come_back_unchanged_radar_after_radar(tmp_path, kind):
    frames = two_radars(tmp_path, kind)
    recording = Recording(tmp_path)
    assert list(recording.radars) == ["front", "rear"]
    for read, frame in zip(recording, frames, strict=True):
        assert_same(read, frame)
    assert_same(recording[-1], frames[-1])
    assert_same(recording.select("rear")[np.int64(1)], frames[4])
    assert recording[0].adc.flags.writeable and recording[0].range_doppler.power_db.flags.writeable
    for position in (6, -7):
        with pytest.raises(IndexError):
            recording[position]

    rear, whole = recording.radar("rear"), frames[0]
    assert (rear.sensor, rear.products) == (TWO.radar().sensor, ("range_doppler", "points"))
    assert (rear.indices.tolist(), rear.classes[10]) == ([0, 1, 5], "pole")
    np.testing.assert_equal(
        astuple(rear.axes), (*astuple(whole.range_doppler)[1:], whole.range_azimuth.columns)
    )


@both_formats
def test_a_selection_leaves_the_other_products_out_and_names_what_is_not_there(tmp_path, kind):
    two_radars(tmp_path, kind, [1])
    recording = Recording(tmp_path)
    frame = recording.select("front", ["points"])[0]
    assert (frame.adc, frame.labels, len(frame.points)) == (None, None, 1)
    assert recording[0].adc is not None
    for choice, message in [
        (("frnt",), "did you mean 'front'"),
        ((None, ["adc"]), "'rear' has no adc; it has range_doppler, points"),
        ((None, ["cube"]), "unknown product 'cube'"),
    ]:
        with pytest.raises(UserError, match=message):
            recording.select(*choice)


def test_a_part_of_an_output_can_be_opened_alone(tmp_path):
    frames = two_radars(tmp_path / "npz", "npz")
    two_radars(tmp_path / "bag", "mcap")
    (tmp_path / "npz/front/000005.npz").rename(tmp_path / "npz/front/last.npz")
    for part, count, last in [
        ("npz/rear", 3, 5),
        ("npz/front/last.npz", 1, 2),
        ("bag/bag.mcap", 6, 5),
    ]:
        recording = Recording(tmp_path / part)
        assert len(recording) == count
        assert_same(recording[-1], frames[last])


@pytest.mark.parametrize(
    "mounting",
    [{"parent": "ego"}, {"parent": "post"}, {"velocity": [1, 2, 0]}, {}],
    ids=["on a mover", "on a fixture", "moving", "fixed"],
)
def test_a_bag_without_labels_still_gives_the_pose(tmp_path, mounting):
    radar = {"position": [1, 0, 1], "rpy_deg": [0, 5, 20], "outputs": ["points"]} | mounting
    # The second's stamps fall where the bag has no poses of their own.
    scenario = scenario_of(radar, radar | {"name": "late", "time_offset": 0.001})
    frames = [frame_of(scenario, n, name) for n in (0, 1) for name in ("front", "late")]
    recording = Recording(write(tmp_path, scenario, frames, "mcap"))
    for read, frame in zip(recording, frames[::2] + frames[1::2], strict=True):
        assert_same(read, frame)


def test_a_run_that_starts_again_keeps_both_sets_of_frames(tmp_path):
    scenario = scenario_of()
    frames = [
        frame_of(scenario, n, targets=[lambda t, r=r: r + t]) for r, n in enumerate([0, 1, 0])
    ]
    recording = Recording(write(tmp_path, scenario, frames, "mcap"))
    for read, frame in zip(recording, frames, strict=True):
        assert_same(read, frame)


def test_a_recorder_s_bag_is_matched_by_stamp_and_may_lack_messages(tmp_path):
    frames = two_radars(tmp_path / "ours", "mcap")

    def lose(topic, message):
        if not topic.startswith("/radar/") or (topic.endswith("adc") and message.frame_index == 1):
            return "drop"
        return "drop" if topic.endswith("objects") else None

    recording = Recording(rewritten(tmp_path / "ours", tmp_path / "theirs", lose))
    assert recording[1].adc is None and len(recording[1].points) == 1
    assert_same(recording[2], frames[2])
    assert np.isnan(recording[3].pose.position).all()


@pytest.mark.parametrize("encoding", [1, 2])
def test_integer_cubes_are_read_as_complex(tmp_path, encoding):
    scenario = scenario_of()
    shape = scenario.radar().sensor.cube_shape
    numbers = np.random.default_rng(0).integers(-(2**15), 2**15, (*shape, 3 - encoding), "<i2")

    def encode(topic, message):
        if topic.endswith("adc"):
            message.encoding, message.data = encoding, numbers.ravel().view("u1")

    write(tmp_path / "float", scenario, [frame_of(scenario, 0)], "mcap")
    adc = Recording(rewritten(tmp_path / "float", tmp_path / "int", encode))[0].adc
    expected = numbers @ np.array([1, 1j][: 3 - encoding])
    np.testing.assert_array_equal(adc, expected.astype("c8"), strict=True)


@both_formats
def test_workers_read_a_pickled_or_forked_recording_from_any_folder(tmp_path, kind, monkeypatch):
    frames = two_radars(tmp_path / "out", kind)
    monkeypatch.chdir(tmp_path)
    recording = Recording("out")
    recording[0]
    monkeypatch.chdir(tmp_path / "out")
    assert len(pickle.dumps(recording)) < frames[0].adc.nbytes
    with multiprocessing.get_context("fork").Pool(2) as pool:
        for read, frame in zip(pool.map(recording.__getitem__, range(6), 1), frames, strict=True):
            assert_same(read, frame)


@both_formats
def test_memory_holds_a_frame_and_not_the_recording(tmp_path, kind):
    scenario = scenario_of({"outputs": ["adc"]})
    write(tmp_path, scenario, (frame_of(scenario, n, targets=()) for n in range(60)), kind)
    Recording(tmp_path)[0]
    tracemalloc.start()
    total = sum(frame.adc.nbytes for frame in Recording(tmp_path))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < total / 4


def test_a_compressed_bag_is_unpacked_once_to_open_it_and_once_to_read_it(tmp_path, monkeypatch):
    scenario = scenario_of({"sensor": {"preset": "awr1843", "waveform": {"chirps": 128}}})
    frames = [frame_of(scenario, index) for index in range(8)]
    with BagWriter(tmp_path, scenario, compress=True) as writer:
        for frame in frames:
            writer.write(frame)
    unpacked, unpack = [], mcap_reader.decompress
    monkeypatch.setattr(
        mcap_reader, "decompress", lambda *given: unpacked.append(given) or unpack(*given)
    )
    for read, frame in zip(Recording(tmp_path), frames, strict=True):
        assert_same(read, frame)
    chunks = len(set(unpacked))
    assert chunks > 3
    # The first is also needed for the sensor and the axes.
    assert len(unpacked) <= 2 * chunks + 1


@pytest.mark.parametrize(
    ("kind", "limit", "named"),
    [
        ("npz", "base.atomic_files.MAX_ARCHIVE_BYTES", "000000.npz"),
        ("npz", "base.atomic_files.MAX_JSON_BYTES", "info.json"),
        ("mcap", "recording.mcap_reader.MAX_CHUNK_BYTES", "mcap: a chunk"),
    ],
)
def test_what_would_unpack_beyond_a_limit_is_refused(tmp_path, monkeypatch, kind, limit, named):
    with WRITERS[kind](tmp_path, TWO, compress=True) as writer:
        writer.write(frame_of(TWO, 0))
    monkeypatch.setattr(f"radar_sim_ros.{limit}", 1000)
    with pytest.raises(UserError, match=f"{named}: .* over the limit of"):
        Recording(tmp_path)


def test_newer_formats_are_refused(tmp_path):
    two_radars(tmp_path / "npz", "npz", [0])
    info = tmp_path / "npz/rear/info.json"
    info.write_text(json.dumps(json.loads(info.read_text()) | {"format_version": 99}))
    bag = tmp_path / "bag"
    two_radars(bag, "mcap", [0])
    rewritten(
        bag, tmp_path / "field", edit=lambda text: text.replace("uint8 encoding", "uint8 codec")
    )
    rewritten(bag, tmp_path / "cube", lambda t, m: t.endswith("adc") and setattr(m, "encoding", 9))
    index = bag / "metadata.yaml"
    index.write_text(index.read_text().replace("version: 8", "version: 42"))
    for name, evidence in [
        ("npz", "info.json: has format version 99"),
        ("field", "RadarCube has the unknown field 'codec'"),
        ("cube", "the encoding 9"),
        ("bag", "rosbag2 version 42"),
    ]:
        with pytest.raises(UserError, match=f"{evidence}.*upgrade"):
            Recording(tmp_path / name)[0]


def test_what_cannot_be_read_is_named(tmp_path):
    two_radars(tmp_path / "npz", "npz")
    two_radars(tmp_path / "bag", "mcap")
    rewritten(tmp_path / "bag", tmp_path / "zstd", compress=True)
    rewritten(tmp_path / "bag", tmp_path / "other", lambda t, _: t.endswith("info") and "drop")
    shutil.copy(tmp_path / "npz/front/000000.npz", tmp_path / "lone.npz")
    np.savez(tmp_path / "npz/rear/000000.npz", index=0, stamp_ns=0)
    np.savez(tmp_path / "npz/front/paths.npz", delay=[1.0])
    (tmp_path / "open/unfinished").mkdir(parents=True)
    (tmp_path / "edited").mkdir()
    (tmp_path / "edited/info.json").write_text("{\n# mine\n}")
    for file in (tmp_path / "npz/front/000001.npz", tmp_path / "bag/bag.mcap"):
        file.write_bytes(file.read_bytes()[:-99])
    for name, message in [
        ("absent", "absent: there is no such file"),
        ("open/unfinished", "is not an output of radar-sim"),
        ("open", "never closed"),
        ("edited", "info.json: line 2: not valid JSON"),
        ("lone.npz", "needs the info.json"),
        ("npz", "000001.npz: is truncated"),
        ("npz/rear", "000000.npz: orientation.* missing"),
        ("npz/front/paths.npz", "is not a frame"),
        ("bag", "bag.mcap: is cut short"),
        ("zstd", "rosbags-convert"),
        ("other", "holds no radar"),
    ]:
        with pytest.raises(UserError, match=message):
            list(Recording(tmp_path / name))


def test_reading_and_drawing_load_neither_ros_nor_the_ray_tracer(tmp_path):
    two_radars(tmp_path / "bag", "mcap", [0, 1])
    script = f"""
import sys
from radar_sim_ros.cli.main import DEMO_SCENARIO, app
app(["plot", "{tmp_path}/bag", "-o", "{tmp_path}/a.png"], standalone_mode=False)
app(["preview", str(DEMO_SCENARIO), "-o", "{tmp_path}/b.png"], standalone_mode=False)
assert not {{"sionna", "mitsuba", "drjit", "rclpy"}} & set(sys.modules)
"""
    root = Path(radar_sim_ros.__file__).parents[1]
    subprocess.run([sys.executable, "-c", script], cwd=root, check=True)
    assert len(list(tmp_path.glob("*.png"))) == 2


def test_two_robots_radars_of_one_name_are_both_read(tmp_path):
    scenario = scenario_of({"frame_id": "front_link"})
    ours = write(tmp_path / "ours", scenario, [frame_of(scenario, 0)], "mcap")
    assert Recording(ours).radar("front").frame_id == "front_link"
    both = Writer(tmp_path / "both", version=9, storage_plugin=StoragePlugin.MCAP)
    with AnyReader([ours]) as reader, both:
        for robot in ("/r1", "/r2"):
            for item, time, data in reader.messages():
                types = {"msgdef": item.msgdef.data, "rihs01": item.digest}
                if item.topic.startswith("/radar/front"):
                    copy = both.add_connection(robot + item.topic, item.msgtype, **types)
                    both.write(copy, time, data)
    assert [frame.radar for frame in Recording(both.path)] == ["r1/front", "r2/front"]
