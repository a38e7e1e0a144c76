import errno
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import trimesh
from dataset.templates import COMMAND, GROUND, RADAR, ROOT, SENSOR, TRAFFIC, contents, write

from radar_sim_ros import Dataset, Simulator, UserError, load_scenario, npz
from radar_sim_ros.base.backend import ON_GPU
from radar_sim_ros.dataset import sampling, scene_reuse
from radar_sim_ros.dataset.folder import writing
from radar_sim_ros.dataset.manifest import read_manifest

MAKE = "dataset scene.yaml -o out"


def names_in(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def calls_to(monkeypatch, module, name):
    calls, original = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: calls.append(given) or original(*given))
    return calls


@pytest.mark.parametrize("options", ["", "--format mcap --compress"])
def test_a_sequence_is_the_same_from_a_reused_scene_and_a_new_one(
    radar_sim, tmp_path, monkeypatch, options
):
    materials = {"fur": {"scattering": {"uniform": [0.3, 0.9]}, "pattern": "directive"}}
    crate = {"name": "crate", "asset": "box", "position": [4, {"uniform": [1, 2]}, 0.5]}
    crate["material"] = {"choice": ["fur", "brick", "metal"]}
    mover = {"name": "mover", "asset": "car", "position": [20, -8, 0], "velocity": [1, 0, 0]}
    write(tmp_path, objects=[crate, GROUND, TRAFFIC, mover], materials=materials)
    worlds, loads = (
        calls_to(monkeypatch, scene_reuse, "World"),
        calls_to(monkeypatch, sampling, "_load"),
    )
    assert radar_sim(f"{MAKE} {options}").status == 0
    assert len(worlds) == 1
    assert [objects[0].name for objects, *_ in loads].count("ground") == 1
    whole = contents("out")
    for name in ("000001", "000003"):
        shutil.rmtree(f"out/sequences/{name}")
        assert "Wrote 1 sequence," in radar_sim(f"{MAKE} {options}").out
    assert contents("out") == whole


@pytest.mark.skipif(ON_GPU, reason="a GPU gets one worker")
@pytest.mark.parametrize("options", ["--frames 2", "--frames 8 --sequences 1"])
@pytest.mark.filterwarnings("always::radar_sim_ros.SceneWarning")
def test_workers_give_the_bytes_of_one_process_by_sequences_or_by_frames(
    radar_sim, tmp_path, options
):
    write(tmp_path, radars=[RADAR | {"position": [0, 0, 0]}])
    assert "on 1 worker" in radar_sim(f"{MAKE} {options}").out
    outcome = radar_sim(f"dataset scene.yaml -o shared {options} --workers 2")
    assert "on 2 workers" in outcome.out
    assert outcome.err.count("is in the surface of the ground") == 1
    assert contents("shared") == contents("out")


def test_a_scene_that_varies_is_built_anew(radar_sim, tmp_path):
    wall = {"name": "wall", "asset": "box", "size": [1, 40, 9]}
    wall["parts"] = {"?*": "brick", "*": "metal"}
    write(tmp_path, objects=[wall | {"position": [{"uniform": [5, 20]}, 0, 0]}])
    assert radar_sim(f"{MAKE} --frames 1").status == 0
    data = Dataset("out")
    for info, frame in zip(data.sequences, data, strict=True):
        scenario = load_scenario(info.folder(data.path) / "scenario.yaml")
        distance = scenario.objects[0].position[0] - 0.5
        assert frame.points[0]["range"] == pytest.approx(distance, abs=0.2)
        assert np.array_equal(frame.adc, Simulator(scenario).frame(0).adc)


def test_a_sequences_scenario_finds_files_of_the_home_folder_for_another_user(
    radar_sim, tmp_path, monkeypatch
):
    trimesh.creation.box().export(tmp_path / "crate.obj")
    write(tmp_path, objects=[{"name": "crate", "mesh": "~/crate.obj", "position": [5, 0, 0]}])
    monkeypatch.setenv("HOME", str(tmp_path))
    assert radar_sim(f"{MAKE} --frames 1 --sequences 1").status == 0
    monkeypatch.setenv("HOME", str(tmp_path / "other"))
    scenario = load_scenario("out/sequences/000000/scenario.yaml")
    assert scenario.objects[0].mesh == tmp_path / "crate.obj"


def test_no_two_sequences_share_noise(radar_sim, tmp_path):
    sensor = SENSOR | {"frontend": {"leakage": None}}
    write(tmp_path, objects=[], radars=[{"name": "front", "sensor": sensor}])
    assert radar_sim(MAKE).status == 0
    cubes = np.array([frame.adc.ravel() for frame in Dataset("out")])
    assert abs(np.corrcoef(cubes) - np.eye(8)).max() < 0.06


@pytest.mark.parametrize("adc", ["complex", "real"])
def test_every_way_of_storing_gives_the_same_frames_at_the_estimated_size(radar_sim, tmp_path, adc):
    sensor = SENSOR | {"waveform": {"chirps": 64, "adc": adc}}
    write(tmp_path, radars=[RADAR | {"sensor": sensor}], dataset={"sequences": 2})
    ways = ["", "--int16", "--int16 --compress", "--format mcap", "--format MCAP --compress"]
    sizes = []
    for number, way in enumerate(ways):
        told = radar_sim(f"dataset scene.yaml -o {number} --outputs adc,labels {way}").out
        value, unit = told.partition("about ")[2].split()[:2]
        sizes.append(sum(map(len, contents(str(number)).values())))
        assert float(value) * {"kB": 1e3, "MB": 1e6}[unit] == pytest.approx(sizes[-1], rel=0.12)
        for frame, plain in zip(Dataset(str(number)), Dataset("0"), strict=True):
            assert frame.adc.dtype == np.complex64
            assert np.array_equal(frame.adc, plain.adc)
            assert np.array_equal(frame.labels["center"], plain.labels["center"])
            assert frame.points is None
    assert sizes[2] < sizes[1] < 0.55 * sizes[0]
    assert sizes[4] < sizes[3]


def test_nothing_is_written_if_any_sequence_is_wrong_or_on_a_dry_run(radar_sim, tmp_path):
    write(tmp_path, objects=[GROUND | {"scale": {"normal": [1, 0.5]}}])
    outcome = radar_sim(f"{MAKE} --sequences 200")
    assert outcome.status == 1
    assert "objects[0]: scale: " in outcome.err
    assert "sequence 0:" not in outcome.err
    write(tmp_path, radars=[RADAR | {"sensor": SENSOR | {"frontend": "ideal"}}])
    assert "'front' has no ADC counts" in radar_sim(f"{MAKE} --int16").err
    assert "outputs[0]: " in radar_sim(f"{MAKE} --outputs cube").err
    assert "To make: 8 frames, about" in radar_sim(f"{MAKE} --dry-run").out
    assert "its disk has only" in radar_sim(f"{MAKE} --frames 1000000000").err
    assert not Path("out").exists()


def test_a_data_set_can_be_extended_but_not_with_other_settings(radar_sim, tmp_path):
    def scene(size=1.0, end=9, **keys):
        trimesh.creation.box([size] * 3).export("crate.stl")
        Path("course.csv").write_text(f"time,x,y\n0,8,0\n1,{end},0\n")
        crate = {"name": "crate", "mesh": "crate.stl", "waypoints": "course.csv"}
        write(tmp_path, objects=[crate], dataset={"sequences": 2}, **keys)

    scene()
    radar_sim(MAKE)
    before = contents("out")
    for change, options, cause in [
        ({"duration": 0.3}, "", "scenario.duration was 0.2 and is now 0.3"),
        ({"size": 2.0}, "", "a file that it names has changed"),
        ({"end": 10}, "", "a file that it names has changed"),
        ({}, "--seed 1", "seed was 0"),
        ({}, "--int16", "options.int16 was False"),
        ({}, "--test-share 0.5", "options.test_share"),
        ({}, "--sequences 1", "it has sequence 1"),
    ]:
        scene(**change)
        assert cause in radar_sim(f"{MAKE} {options}").err
    assert "Nothing is left" in radar_sim(MAKE).out
    assert contents("out") == before
    assert load_scenario("out/sequences/000001/scenario.yaml").objects[0].mesh.is_file()

    assert "Wrote 1 sequence," in radar_sim(f"{MAKE} --sequences 3").out
    del before["manifest.json"]
    assert before.items() < contents("out").items()
    Path("out/notes.txt").write_text("mine")
    assert radar_sim(f"{MAKE} --seed 1 --overwrite").status == 0
    assert names_in("out/sequences") == ["000000", "000001"]
    assert Path("out/notes.txt").exists()
    with writing(Path("out"), read_manifest(Path("out")), overwrite=False):
        assert "another run is writing" in radar_sim(f"{MAKE} --seed 1 --sequences 3").err


def test_someone_elses_folder_is_never_overwritten(radar_sim, tmp_path):
    write(tmp_path)
    Path("out/sequences/00").mkdir(parents=True)
    assert "never overwritten" in radar_sim(f"{MAKE} --overwrite").err
    Path("out/manifest.json").write_text("{}")
    assert "not a file in the format" in radar_sim(f"{MAKE} --overwrite").err
    assert Path("out/sequences/00").exists()


def test_a_full_disk_leaves_only_whole_sequences(radar_sim, tmp_path, monkeypatch):
    write(tmp_path)
    save = npz.write_arrays

    def filling(path, *given):
        if path.match("000002/front/000001.npz"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        save(path, *given)

    with monkeypatch.context() as patch:
        patch.setattr(npz, "write_arrays", filling)
        outcome = radar_sim(MAKE)
    assert outcome.status == 1
    assert "sequence 2: No space left on device\n2 of 4 sequences are in out" in outcome.err
    assert names_in("out") == ["manifest.json", "sequences"]
    with pytest.raises(UserError, match="only 2 of 4 sequences"):
        Dataset("out")
    assert len(Dataset("out", partial=True)) == 4


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_run_resumes_to_the_same_bytes(radar_sim, tmp_path, number):
    write(tmp_path, duration=0.5, dataset={"sequences": 3})
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    with subprocess.Popen([*COMMAND, "scene.yaml", "-o", "out"], env=environment) as process:
        while process.poll() is None and not list(Path("out").glob(".unf*/*/*/000001/front")):
            time.sleep(0.005)
        process.send_signal(number)
    assert process.returncode == (-9 if number == signal.SIGKILL else 143)
    assert names_in("out/sequences") == ["000000"]
    assert "Wrote 2 sequences" in radar_sim(MAKE).out
    radar_sim("dataset scene.yaml -o whole")
    assert contents("out") == contents("whole")


def test_the_reader_gives_splits_under_a_flat_index(radar_sim, tmp_path):
    rear = RADAR | {"name": "rear", "time_offset": 0.1}
    write(tmp_path, radars=[RADAR, rear], duration={"choice": [0.2, 0.4]})
    radar_sim(f"{MAKE} --test-share 0.5 --outputs range_doppler --outputs labels")
    whole, train, test = Dataset("out"), Dataset("out", "train"), Dataset("out", "test")
    assert [[s.index for s in part.sequences] for part in (train, test)] == [[1, 3], [0, 2]]
    assert len(whole) == len(train) + len(test) == len(list(Path("out").rglob("*.npz")))
    places = [(whole.locate(n)[0].index, f.radar, f.index) for n, f in enumerate(whole)]
    assert places == sorted(set(places))
    assert whole[np.int64(-1)].radar == "rear"
    with pytest.raises(IndexError):
        whole[len(whole)]

    labels = Dataset("out", radar="rear", products=["labels"])
    assert {(f.radar, f.range_doppler) for f in labels} == {("rear", None)}
    Path("data.pickle").write_bytes(pickle.dumps(Dataset("out", transform=vars)))
    script = """
import os, pickle, sys
file = open("data.pickle", "rb")
os.chdir("/")
assert pickle.load(file)[-1]["radar"] == "rear"
assert not {"sionna", "mitsuba", "drjit", "rclpy", "ray", "torch"} & set(sys.modules)
"""
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)

    for keys, message in [
        ({"split": "tset"}, "did you mean 'test'"),
        ({"radar": "left"}, "unknown radar"),
        ({"products": ["adc"]}, "has no adc"),
    ]:
        with pytest.raises(UserError, match=message):
            Dataset("out", **keys)
    Path("out/sequences/000000/front/000001.npz").unlink()
    with pytest.raises(UserError, match=r"000000: has \d frames of \d"):
        Dataset("out")
    manifest = json.loads(Path("out/manifest.json").read_text())
    Path("out/manifest.json").write_text(json.dumps(manifest | {"format_version": 2, "new": 1}))
    with pytest.raises(UserError, match="upgrade"):
        Dataset("out")


@pytest.mark.filterwarnings("always::radar_sim_ros.SceneWarning")
def test_a_warning_about_every_sequence_is_shown_once(radar_sim, tmp_path):
    radars = [RADAR | {"name": name, "position": [0, 0, 0]} for name in ("left", "right")]
    write(tmp_path, objects=[GROUND], radars=radars)
    outcome = radar_sim(f"{MAKE} --frames 1")
    assert outcome.status == 0
    for name in ("left", "right"):
        assert outcome.err.count(f"the radar '{name}' is in the surface of the ground") == 1
