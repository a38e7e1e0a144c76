"""A command removes only its own earlier results, and only when the new ones are sure to start."""

import os
import pty
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from cli.test_run import FORMATS, contents, during_frame, frames_in
from PIL import Image
from recording.made import frame_of, scenario_of, write
from scene import sdf_files as sdf

from radar_sim_ros import Recording, UserError
from radar_sim_ros.base.atomic_files import atomic_file, load_archive, save_archive
from radar_sim_ros.base.locks import locked_folder
from radar_sim_ros.cli.targets import claimed_file
from radar_sim_ros.npz import NpzWriter
from radar_sim_ros.recording.bag_writer import BagWriter
from radar_sim_ros.sensor import load_sensor

RUN = "run scene.yaml -o out --frames 1"
DATASET = "dataset scene.yaml -o out --sequences 2 --frames 1"
PROCESS = "process adc.npy --sensor sensor.yaml -o out"
REPLAY = "replay in --scene scene.yaml -o out"


@pytest.fixture(autouse=True)
def inputs(radar_sim, write_scenario):
    write_scenario()
    Path("sensor.yaml").write_text("{preset: awr1843, waveform: {samples: 64, chirps: 32}}")
    shape = load_sensor("sensor.yaml").cube_shape
    np.save("adc.npy", np.random.default_rng(0).normal(size=(*shape, 2)) @ [1, 1j])
    earlier("mcap", "in")


def earlier(kind, folder="out"):
    scenario = scenario_of()
    write(Path(folder), scenario, [frame_of(scenario, index) for index in range(3)], kind)


def mine(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("mine")
    return {Path(name): b"mine" for name in names}


def assert_refused(radar_sim, line, words):
    before = contents(".")
    outcome = radar_sim(line)
    assert (outcome.status, words in outcome.err) == (1, True), outcome.err
    assert contents(".") == before


@pytest.mark.parametrize("kind", FORMATS)
def test_process_and_run_each_leave_the_others_results(radar_sim, kind):
    earlier(kind)
    simulated = contents("out")
    assert [radar_sim(f"{PROCESS} {more}").status for more in ("", "--overwrite")] == [0, 0]
    assert contents("out").items() > simulated.items()
    measured = contents("out/capture")
    assert radar_sim(f"{RUN} --overwrite").status == 0
    assert (contents("out/capture"), frames_in("out")) == (measured, [0])


def test_copies_links_and_pictures_among_the_results_stay(radar_sim):
    earlier("npz")
    earlier("npz", "elsewhere")
    shutil.copytree("out/front", "out/front_backup")
    Path("out/front").rename("out/rear")
    Path("out/rear/info.json").write_text(
        Path("out/rear/info.json").read_text().replace('"radar": "front"', '"radar": "rear"')
    )
    Path("out/front").symlink_to("../elsewhere/front")
    Image.new("RGB", (8, 8)).save("out/demo.png")
    np.savez("out/rear/20240101.npz", notes=[1])
    mine("out/unfinished/drive/drive.txt", "out/unfinished/notes.txt")
    ours = {Path("out/rear", name) for name in ["info.json", *(f"00000{n}.npz" for n in range(3))]}
    kept = {path: data for path, data in contents(".").items() if path not in ours}
    assert_refused(radar_sim, f"{RUN} --format npz --overwrite", "never overwritten")
    assert radar_sim(f"{RUN} --overwrite").status == 0
    assert contents(".").items() > kept.items()
    assert not ours & contents(".").keys()


def test_a_bag_from_ros2_bag_record_is_not_ours_though_it_has_our_topics(radar_sim):
    earlier("mcap")
    index = Path("out/metadata.yaml")
    index.write_text(index.read_text().replace("ros_distro: rosbags", "ros_distro: jazzy"))
    assert_refused(radar_sim, f"{RUN} --overwrite", "never overwritten")


@pytest.mark.parametrize(
    ("first", "second", "name"),
    [("mcap", "npz", "front"), ("npz", "mcap", "unfinished"), ("npz", "npz", "front/000007.npz")],
)
def test_a_conflicting_file_is_found_before_anything_is_removed(radar_sim, first, second, name):
    earlier(first)
    mine(f"out/{name}")
    assert_refused(radar_sim, f"{RUN} --format {second} --overwrite", name)


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("name", ["folder", "soft.mcap", "hard.mcap", "parts", "out/../out"])
def test_replay_never_replaces_its_input_by_any_name(radar_sim, name, kind):
    earlier("mcap")
    Path("folder").symlink_to("out")
    Path("soft.mcap").symlink_to("out/out.mcap")
    os.link("out/out.mcap", "hard.mcap")
    Path("parts").mkdir()
    Path("parts/a.mcap").symlink_to("../out/out.mcap")
    line = f"replay {name} --scene scene.yaml -o out --overwrite --format {kind}"
    assert_refused(radar_sim, line, "choose another folder")


@pytest.mark.parametrize("line", [RUN, REPLAY, PROCESS, DATASET])
def test_earlier_results_outlive_a_full_disk_and_a_second_run_is_refused(
    radar_sim, monkeypatch, line
):
    assert radar_sim(line).status == 0
    with locked_folder(Path("out")):
        assert_refused(radar_sim, f"{line} --overwrite", "another run is writing there")
    full = shutil.disk_usage(".")._replace(free=2**20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
    assert_refused(radar_sim, f"{line} --overwrite", "the earlier results are kept")


@pytest.mark.parametrize("kind", FORMATS)
def test_a_run_holds_its_folder_from_before_its_first_frame(radar_sim, monkeypatch, kind):
    def intrude():
        with pytest.raises(UserError, match="another run"), locked_folder(Path("link")):
            pass
        tried.append(True)

    tried = []
    Path("link").symlink_to("out")
    during_frame(monkeypatch, -1, intrude)
    assert (radar_sim(f"{RUN} --format {kind}").status, tried) == (0, [True])
    assert not list(Path("out").glob(".*"))


def test_a_data_set_is_replaced_around_a_users_files_or_not_at_all(radar_sim):
    assert radar_sim(DATASET).status == 0
    beside = mine("out/sequences/notes.txt", "out/sequences/000007/a", "out/.unfinished/b/c")
    assert radar_sim(f"{DATASET} --overwrite --seed 1").status == 0
    assert contents("out").items() > beside.items()
    assert_refused(radar_sim, f"{DATASET} --seed 1 --sequences 8", "holds sequences/000007,")
    own = "dataset out/sequences/000000/scenario.yaml -o out --sequences 1 --overwrite"
    assert_refused(radar_sim, own, "would remove the input")
    mine("out/sequences/000001/front/labels.txt")
    assert_refused(radar_sim, f"{DATASET} --overwrite", "000001/front/labels.txt")


def test_a_preview_does_not_replace_the_heightmap_that_it_draws(radar_sim, write_scenario):
    Image.fromarray(np.eye(3, dtype="u1") * 255).save("hill.png")
    shape = "<heightmap><uri>hill.png</uri><size>9 9 0.2</size></heightmap>"
    Path("hill.sdf").write_text(f"<sdf>{sdf.model('hill', sdf.link('a', shape=shape))}</sdf>")
    write_scenario(objects=[{"name": "hill", "mesh": "hill.sdf"}])
    assert_refused(radar_sim, "preview scene.yaml -o hill.png --overwrite", "is an input")


def test_a_write_that_fails_leaves_the_frames_before_it_readable():
    scenario, limits = scenario_of(), resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(UserError, match="File too large"), BagWriter(Path("out"), scenario) as bag:
        bag.write(frame_of(scenario, 0))
        size = Path("out/unfinished/out/out.mcap").stat().st_size
        resource.setrlimit(resource.RLIMIT_FSIZE, (size + 1000, limits[1]))
        try:
            bag.write(frame_of(scenario, 1))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [frame.index for frame in Recording("out")] == [0]


def test_one_file_has_one_writer_and_is_never_an_input():
    with atomic_file(Path("a.bin")) as file:
        file.write(b"first")
        with pytest.raises(UserError, match="another run"), atomic_file(Path("a.bin")):
            pass
    Path("b.mcap").symlink_to("a.bin")
    with pytest.raises(UserError, match="is the input"):
        claimed_file(Path("a.bin"), True, [Path("b.mcap")]).__enter__()
    assert Path("a.bin").read_bytes() == b"first"


@pytest.mark.parametrize("writer", [NpzWriter, BagWriter])
def test_a_writer_in_python_replaces_nothing(writer):
    with writer(Path("out"), scenario_of()) as first:
        first.write(frame_of(scenario_of(), 0))
    before = contents("out")
    with (
        pytest.raises(UserError, match="choose another folder"),
        writer(Path("out"), scenario_of()),
    ):
        pass
    assert contents("out") == before


def test_an_archive_replaces_only_one_of_its_own_format():
    for value in (1, 2):
        save_archive(Path("a.npz"), "paths", 1, {"value": value})
    assert load_archive(Path("a.npz"), "paths", 1)["value"] == 2
    for name in ("a.npz", "scene.yaml"):
        with pytest.raises(UserError, match="exists"):
            save_archive(Path(name), "other", 1, {})


@pytest.mark.parametrize(("handler", "status"), [(signal.SIG_DFL, 129), (signal.SIG_IGN, 0)])
def test_a_double_sighup_is_one_stop_and_nohup_is_obeyed(radar_sim, monkeypatch, handler, status):
    during_frame(monkeypatch, 2, lambda: [signal.raise_signal(signal.SIGHUP) for _ in range(2)])
    before = signal.signal(signal.SIGHUP, handler)
    outcome = radar_sim("run scene.yaml -o out --frames 5")
    signal.signal(signal.SIGHUP, before)
    assert (outcome.status, len(frames_in("out"))) == (status, 3 if status else 5)


@pytest.mark.parametrize("ending", ["closed terminal", "kill"])
def test_a_real_run_that_is_ended_keeps_its_frames_and_frees_its_folder(radar_sim, ending):
    near, far = pty.openpty()
    command = [sys.executable, "-m", "radar_sim_ros.cli", "run", "scene.yaml", "-o", "out"]
    with subprocess.Popen(
        ["env", "--default-signal=HUP", "setsid", "--ctty", *command, "--frames", "10000"],
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])},
        **dict.fromkeys(["stdin", "stdout", "stderr"], far),
    ) as process:
        file = Path("out/unfinished/out/out.mcap")
        while process.poll() is None and not (file.exists() and file.stat().st_size > 2**21):
            time.sleep(0.02)
        seen = len(Recording("out"))
        if ending == "kill":
            process.kill()
        os.close(near)
    os.close(far)
    assert process.returncode == (-9 if ending == "kill" else 129)
    assert Path("out/metadata.yaml").exists() == (ending != "kill")
    indices = [frame.index for frame in Recording("out") if frame.labels is not None]
    assert indices == list(range(len(Recording("out")))) and len(indices) >= seen > 1
    if ending == "kill":
        assert radar_sim("export out -o adc.bin").status == 0
        assert radar_sim("replay out --scene scene.yaml -o again").status == 0
        assert len(Recording("again")) >= len(indices)
        assert radar_sim(f"{RUN} --overwrite").status == 0
        assert sorted(path.name for path in Path("out").iterdir()) == ["metadata.yaml", "out.mcap"]
