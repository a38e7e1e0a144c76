"""A damaged recording gives the frames that were written, or an error, and never other frames."""

import random
import shutil
import sqlite3
from contextlib import closing
from functools import partial

import pytest
from recording.made import WRITERS, frame_of, scenario_of, write
from recording.test_recording import assert_same, rewritten
from rosbags.rosbag2 import StoragePlugin, Writer

from radar_sim_ros import Recording, UserError
from radar_sim_ros.recording import mcap_writer
from radar_sim_ros.recording.bag_writer import BagWriter
from radar_sim_ros.replay.source import SourceBag, zstd

SCENARIO = scenario_of({"sensor": {"preset": "awr1843", "waveform": {"samples": 32, "chirps": 8}}})


@pytest.fixture(scope="module")
def frames():
    return [frame_of(SCENARIO, index) for index in range(3)]


def damaged(data, rng):
    """Cut, or with a bit flipped or a block zeroed. Half are near an end, where the indexes are."""
    at = rng.choice([rng.randrange(len(data))] * 2 + [rng.randrange(600), -rng.randrange(1, 3000)])
    data, at, kind = bytearray(data), at % len(data), rng.randrange(5)
    if kind == 0:
        return data[:at]
    if kind == 1:
        size = len(data[at : at + rng.choice([4, 64, 4096])])
        data[at : at + size] = bytes(size)
    else:
        data[at] ^= 1 << rng.randrange(8)
    return data


def logged(path):
    bag = SourceBag(path)
    return [(item.topic, item.msgtype, *rest) for item, *rest in bag.messages(bag.topics)]


def refusals(file, check, seeds):
    sound, refused = file.read_bytes(), 0
    for seed in range(seeds):
        file.write_bytes(damaged(sound, random.Random(seed)))
        try:
            check()
        except UserError as error:
            assert str(file.parent) in str(error), seed
            refused += 1
    return refused


def assert_holds(path, frames):
    for read, frame in zip(Recording(path), frames, strict=True):
        assert_same(read, frame)


def assert_logs(path, messages):
    assert logged(path) == messages


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("kind", WRITERS)
def test_damage_anywhere_is_an_error_or_changes_no_frame(tmp_path, frames, kind, compress):
    with WRITERS[kind](tmp_path, SCENARIO, compress=compress) as writer:
        for frame in frames:
            writer.write(frame)
    file = next(tmp_path.glob("*.mcap" if kind == "mcap" else "front/000001.npz"))
    opened = file if kind == "mcap" else tmp_path
    assert refusals(file, partial(assert_holds, opened, frames), 80) > 40


def test_damage_anywhere_is_an_error_or_changes_no_replayed_message(tmp_path, frames):
    bag = write(tmp_path / "bag", SCENARIO, frames, "mcap") / "bag.mcap"
    assert refusals(bag, partial(assert_logs, bag, logged(bag)), 80) > 40


def test_damage_to_a_bag_without_checksums_gives_no_traceback(tmp_path, frames):
    bag = rewritten(write(tmp_path / "ours", SCENARIO, frames, "mcap"), tmp_path / "bag")
    bag /= "bag.mcap"
    assert refusals(bag, lambda: (list(Recording(bag)), logged(bag)), 60) > 15


@pytest.mark.parametrize("checksums", [True, False])
def test_a_lost_sector_within_a_cube_is_found(tmp_path, frames, checksums):
    bag = write(tmp_path / "ours", SCENARIO, frames, "mcap")
    bag = bag if checksums else rewritten(bag, tmp_path / "bag")
    (file,) = bag.glob("*.mcap")
    data = bytearray(file.read_bytes())
    at = data.index(frames[1].adc.view("f4").astype("<i2").tobytes()) + 1001
    data[at : at + 512] = bytes(512)
    file.write_bytes(data)
    assert_same(Recording(bag)[2], frames[2])
    with pytest.raises(UserError, match="is damaged"):
        Recording(bag)[1]


@pytest.mark.parametrize("compress", [False, True])
def test_a_bag_that_is_killed_at_any_byte_gives_just_its_whole_frames(
    tmp_path, frames, monkeypatch, compress
):
    monkeypatch.setattr(mcap_writer, "CHUNK_BYTES", 2000)  # So that a frame takes several.
    folder, ends = tmp_path / "out", []
    with BagWriter(folder, SCENARIO, compress=compress) as writer:
        for frame in frames:
            writer.write(frame)
            data = (folder / "unfinished/out/out.mcap").read_bytes()
            ends.append(len(data))
    left = tmp_path / "renamed/unfinished/out/out.mcap"
    left.parent.mkdir(parents=True)
    # The index of a frame's last chunk is not needed to read it.
    cuts = [
        n for n in range(0, len(data), len(data) // 25) if all(not 0 < e - n < 300 for e in ends)
    ]
    for cut in (*cuts, *ends):
        left.write_bytes(data[:cut])
        whole = frames[: sum(end <= cut for end in ends)]
        try:
            assert_holds(tmp_path / "renamed", whole)
        except UserError as error:
            assert not whole and "holds no whole frame" in str(error)
    left.write_bytes(data + bytes(5000))
    assert_holds(left, frames)
    assert logged(tmp_path / "renamed") == logged(folder)


def test_a_wrong_length_in_a_killed_bag_is_not_taken_for_its_end(tmp_path, frames):
    with BagWriter(tmp_path / "out", SCENARIO) as writer:
        writer.write(frames[0])
        file = tmp_path / "out/unfinished/out/out.mcap"
        second = file.stat().st_size
        writer.write(frames[1])
        with file.open("r+b") as stream:
            stream.seek(second + 5)
            stream.write(b"\x01")
        with pytest.raises(UserError, match="is damaged"):
            Recording(tmp_path / "out")


def sqlite_bag(folder):
    with Writer(folder, version=8, storage_plugin=StoragePlugin.SQLITE3) as writer:
        kind = "std_msgs/msg/String"
        topic = writer.add_connection("/text", kind, msgdef="string data", rihs01="RIHS01_0")
        for time in range(200):
            writer.write(topic, time, b"\0\1\0\0" + bytes([time]) * 100)
    return folder / f"{folder.name}.db3"


def test_damage_to_a_sqlite_bag_gives_no_traceback(tmp_path):
    file = sqlite_bag(tmp_path / "bag")
    assert refusals(file, lambda: logged(file.parent), 80) > 15


def test_a_bag_with_a_blank_storage_identifier_is_read(tmp_path):
    file = sqlite_bag(tmp_path / "bag")
    index = file.with_name("metadata.yaml")
    index.write_text(index.read_text().replace("identifier: sqlite3", 'identifier: ""'))
    assert len(logged(file.parent)) == 200


@pytest.mark.parametrize("storage", [StoragePlugin.SQLITE3, StoragePlugin.MCAP])
def test_compressed_files_are_read_in_order_without_metadata(tmp_path, storage):
    (tmp_path / "bag").mkdir()
    for part in (2, 10):
        with Writer(tmp_path / f"run_{part}", version=8, storage_plugin=storage) as writer:
            topic = writer.add_connection("/a", "std_msgs/msg/Empty", msgdef="", rihs01="0")
            writer.write(topic, part, zstd.compress(b"\0\1\0\0\0"))
        (file,) = writer.path.glob("run_*")
        (tmp_path / f"bag/{file.name}.zstd").write_bytes(zstd.compress(file.read_bytes()))
    assert [row[2:] for row in logged(tmp_path / "bag")] == [(t, b"\0\1\0\0\0") for t in (2, 10)]
    assert len(logged(next(tmp_path.glob("bag/*.zstd")))) == 1


def test_a_killed_sqlite_bag_gives_the_messages_in_its_log(tmp_path):
    file = sqlite_bag(tmp_path / "bag")
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode=WAL")
        database.execute("INSERT INTO messages (topic_id, timestamp, data) VALUES (1, 999, x'00')")
        shutil.copytree(file.parent, tmp_path / "killed", ignore=lambda *_: ["metadata.yaml"])
    assert len(logged(tmp_path / "killed")) == 201
