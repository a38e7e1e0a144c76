import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from rosbags.highlevel import AnyReader

from radar_sim_ros.simulator import Simulator

FORMATS = ["mcap", "npz"]


def frames_in(folder):
    """The indices of the frames that can be read back, in either format."""
    if not (Path(folder) / "metadata.yaml").exists():
        return [int(np.load(path)["index"]) for path in sorted(Path(folder).glob("front/0*.npz"))]
    with AnyReader([Path(folder)]) as bag:
        cubes = bag.messages([c for c in bag.connections if c.topic == "/radar/front/adc"])
        stamps = [bag.deserialize(data, c.msgtype).header.stamp for c, _, data in cubes]
    return [stamp.sec * 10 + stamp.nanosec // 10**8 for stamp in stamps]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def during_frame(monkeypatch, index, event):
    """A frame is finished while the next is begun."""
    submit = Simulator.submit

    def eventful(self, request):
        if request.index == index + 1:
            event()
        return submit(self, request)

    monkeypatch.setattr(Simulator, "submit", eventful)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_run_writes_its_duration_or_the_frames_asked_for(radar_sim, write_scenario, kind):
    write_scenario()
    whole = radar_sim(f"run scene.yaml -o a/b --format {kind}")
    radar_sim(f"run scene.yaml -o c --format {kind} --frames 3")
    assert (whole.status, frames_in("a/b"), frames_in("c")) == (0, [0, 1], [0, 1, 2])
    assert "2/2" in whole.err
    assert whole.err.startswith("Tracing on ")
    assert whole.out.startswith("Wrote 2 frames to a/b")


def test_workers_write_the_bag_of_one_process(radar_sim, write_scenario):
    write_scenario()
    for workers in (1, 2):
        assert (
            radar_sim(f"run scene.yaml -o {workers}/bag --frames 5 --workers {workers}").status == 0
        )
    assert Path("1/bag/bag.mcap").read_bytes() == Path("2/bag/bag.mcap").read_bytes()


def test_the_car_is_in_the_cloud_and_a_second_run_gives_the_same_bytes(radar_sim, write_scenario):
    write_scenario()
    for folder in "ab":
        radar_sim(f"run scene.yaml -o {folder} --format npz")
    assert Path("a/front/000001.npz").read_bytes() == Path("b/front/000001.npz").read_bytes()
    frame = np.load("a/front/000001.npz")
    strongest, (box,) = frame["points"][0], frame["labels"]
    assert (strongest["object_id"], strongest["class_id"]) == (box["id"], box["class_id"])
    assert strongest["velocity"] == pytest.approx(2, abs=0.2)
    assert abs(strongest["x"] - box["center"][0]) < box["size"][0] / 2 + 0.2


@pytest.mark.parametrize("first", FORMATS)
@pytest.mark.parametrize("second", FORMATS)
def test_results_are_replaced_only_when_asked_and_other_files_never(
    radar_sim, write_scenario, first, second
):
    write_scenario()
    Path("out/front").mkdir(parents=True)
    for name in ("notes.txt", "front/calibration.npz"):
        Path("out", name).write_text("mine")
    mine = contents("out")
    radar_sim(f"run scene.yaml -o out --format {first}")
    before = contents("out")

    again = f"run scene.yaml -o out --format {second} --frames 1"
    refused = radar_sim(again)
    assert (refused.status, contents("out")) == (1, before)
    assert "out: already holds results" in refused.err

    assert radar_sim(f"{again} --overwrite").status == 0
    assert frames_in("out") == [0]
    assert contents("out").items() >= mine.items()
    assert len(contents("out")) == len(mine) + 2


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("drive.mcap", "run scene.yaml"),
        ("metadata.yaml", "run scene.yaml"),
        ("front/info.json", "run scene.yaml --format npz"),
        ("front/000000.npz", "run scene.yaml --format npz"),
        ("demo.png", "demo"),
    ],
)
def test_overwrite_spares_a_users_file_of_the_same_name(radar_sim, write_scenario, name, command):
    write_scenario()
    Path("out/front").mkdir(parents=True)
    Path("out", name).write_text("mine")
    outcome = radar_sim(f"{command} -o out --overwrite")
    assert (outcome.status, contents("out")) == (1, {Path("out", name): b"mine"})
    assert name in outcome.err


def test_a_mistake_costs_no_earlier_result_even_with_overwrite(radar_sim, write_scenario):
    write_scenario()
    radar_sim("run scene.yaml -o out")
    before = contents("out")
    write_scenario(car={"asset": "carr"})
    assert radar_sim("run scene.yaml -o out --overwrite").status == 1
    assert contents("out") == before


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize(
    ("signals", "status", "kept"),
    [([signal.SIGINT], 130, 3), ([signal.SIGTERM], 143, 3), ([signal.SIGINT] * 2, 130, 2)],
)
def test_a_stopped_run_keeps_its_frames(
    radar_sim, write_scenario, monkeypatch, kind, signals, status, kept
):
    write_scenario()
    during_frame(monkeypatch, 2, lambda: [signal.raise_signal(number) for number in signals])
    outcome = radar_sim(f"run scene.yaml -o out --frames 9 --format {kind}")
    assert (outcome.status, frames_in("out")) == (status, list(range(kept)))
    assert f"Interrupted: {kept} of 9 frames are in out" in outcome.err


def test_ctrl_c_before_the_first_frame_leaves_nothing(radar_sim, write_scenario, monkeypatch):
    def press():
        raise KeyboardInterrupt

    write_scenario()
    during_frame(monkeypatch, 0, press)
    outcome = radar_sim("run scene.yaml -o out")
    assert (outcome.status, outcome.err) == (130, "Interrupted before any frame was written\n")
    assert not Path("out").exists()


@pytest.mark.parametrize("kind", FORMATS)
def test_a_run_stops_short_of_a_full_disk_with_its_frames_readable(
    radar_sim, write_scenario, monkeypatch, kind
):
    write_scenario()
    full = shutil.disk_usage(".")._replace(free=2**20)
    during_frame(monkeypatch, 2, lambda: monkeypatch.setattr(shutil, "disk_usage", lambda _: full))
    outcome = radar_sim(f"run scene.yaml -o out --frames 9 --format {kind}")
    assert (outcome.status, frames_in("out")) == (1, [0, 1])
    assert "out: No space left on device; stopped after 2 of 9 frames" in outcome.err


def test_the_demo_takes_a_fresh_folder_and_leaves_a_bag_and_pictures(radar_sim):
    Path("radar_demo").mkdir()
    assert radar_sim("demo --frames 2").status == 0
    assert (contents("radar_demo"), frames_in("radar_demo_2")) == ({}, [0, 1])
    with Image.open("radar_demo_2/demo.gif") as gif, Image.open("radar_demo_2/demo.png") as png:
        assert (gif.n_frames, gif.size) == (2, png.size)
