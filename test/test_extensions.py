"""The four stages as plain calls, and users' code in a scenario, by the tutorial's examples."""

import json
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from docs.pages import FILE_NAME, blocks
from messages import senders as send

from radar_sim_ros import (
    Dataset,
    Product,
    Recording,
    Simulator,
    UserError,
    add_product,
    load_scenario,
)
from radar_sim_ros.base.settings import read_yaml
from radar_sim_ros.cli.main import main
from radar_sim_ros.inputs.adapters import ADAPTERS, POSE
from radar_sim_ros.messages.topics import Topic

FRONT = {"name": "front", "sensor": "awr1843", "position": [0, 0, 0.5]}
CAR = {"name": "car", "asset": "car", "position": [9, 1, 0], "velocity": [3, 0, 0]}
SCENE = {"objects": [{"name": "road", "asset": "ground"}, CAR], "solver": {"rays": 3000}}


def write_examples(folder):
    for _, text in blocks("docs/tutorials/extending.md"):
        if name := FILE_NAME.match(text):
            (folder / name[1]).write_text(text)


@pytest.fixture
def examples(tmp_path, monkeypatch):
    write_examples(tmp_path)
    monkeypatch.chdir(tmp_path)


def radar_sim(line):
    with pytest.raises(SystemExit, match=r"^0$"):
        main(line.split())


@pytest.mark.parametrize("traces", [1, 3])
def test_the_four_stages_give_the_frame_in_any_order_of_frames(traces):
    sim = Simulator(SCENE | {"radars": [FRONT | {"solver": {"traces": traces}}], "seed": 5})
    scene, _ = sim.pose(2), sim.frame(7)
    paths = [sim.trace(scene, number) for number in range(traces)]
    frame = sim.process(scene, sim.trace(scene), sim.synthesise(scene, paths))
    expected = sim.frame(2)
    assert len(frame.product_arrays) == 5 and frame.names == expected.names
    for name, array in expected.product_arrays.items():
        assert frame.product_arrays[name].tobytes() == array.tobytes()


def test_edited_paths_keep_the_frames_noise():
    sensor = {"preset": "awr1843", "frontend": {"adc_bits": None, "phase_noise": None}}
    sim = Simulator(SCENE | {"radars": [FRONT | {"sensor": sensor}]})
    scene = sim.pose(1)
    paths = sim.trace(scene)
    noise = sim.synthesise(scene, paths[:0])
    echoes = sim.frame(1).adc - noise
    doubled = sim.synthesise(scene, replace(paths, amplitude=paths.amplitude * np.float64(2)))
    assert np.linalg.norm(doubled - noise - 2 * echoes) < 1e-3 * np.linalg.norm(echoes)
    assert not sim.process(scene, paths[:0], noise).labels["visible"].any()


def test_the_stages_name_a_wrong_call():
    sim = Simulator(SCENE | {"radars": [FRONT | {"solver": {"traces": 2}}]})
    scene = sim.pose(0)
    paths = sim.trace(scene)
    with pytest.raises(UserError, match="has 2 traces a frame, and 1 came"):
        sim.synthesise(scene, paths)
    with pytest.raises(UserError, match="no trace 2"):
        sim.trace(scene, 2)
    with pytest.raises(UserError, match="unknown output 'cloud'"):
        sim.process(scene, paths, None, ["cloud"])
    with pytest.raises(UserError, match="needs the cube"):
        sim.process(scene, paths, None)


@pytest.mark.parametrize("kind", ["mcap", "npz"])
def test_a_run_stores_the_new_output_and_it_is_read_without_the_plug_in(examples, kind):
    radar_sim(f"run extended.yaml -o out --format {kind}")
    expected = Simulator("extended.yaml").frame(1)
    Path("mine.py").unlink()
    code = (
        "from radar_sim_ros import *; print(Recording('out')[1].arrays['range_profile'].tolist())"
    )
    stored = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert stored == expected.arrays["range_profile"].tolist()
    only = Recording("out").select(products=["range_profile"])[0]
    assert list(only.products) == ["range_profile"]
    assert expected.points["velocity"] == pytest.approx(2, abs=0.1)


def test_a_data_set_uses_the_code_and_its_scenarios_still_find_it(examples, monkeypatch):
    radar_sim("dataset extended.yaml -o set --sequences 1 --frames 1 --outputs range_profile")
    stored = Dataset("set")[0].arrays["range_profile"]
    monkeypatch.chdir("set")
    again = Simulator("sequences/000000/scenario.yaml").frame(0)
    assert again.arrays["range_profile"] == pytest.approx(stored, abs=0.5)


def test_process_uses_the_processor_of_its_settings(examples, capsys):
    values = read_yaml(Path("extended.yaml"))
    Path("settings.yaml").write_text(json.dumps(values["radars"][0]["processing"]))
    np.save("cube.npy", Simulator(values | {"radars": [FRONT]}).frame(0).adc)
    radar_sim("process cube.npy --sensor awr1843 -o all")
    radar_sim("process cube.npy --sensor awr1843 -o moving --processing settings.yaml")
    assert abs(Recording("all")[0].points["velocity"]).min() < 0.1
    assert Recording("moving")[0].points["velocity"] == pytest.approx(2, abs=0.1)
    assert "mine.py" not in Path("moving/capture/info.json").read_text()


def test_replay_follows_the_type_that_an_adapter_adds(examples):
    topic, cart = (
        Topic("/mocap/cart", "geometry_msgs/msg/PointStamped"),
        send.moving([8, 0, 0.5], [-1.5, 0, 0]),
    )
    times = range(0, 400_000_000, 20_000_000)
    messages = [
        send.make(
            topic.type, header=send.ours.header(t, "map"), point=send.ours.pose(cart(t)).position
        )
        for t in times
    ]
    send.write_bag(Path("bag"), [(t, (topic, m)) for t, m in zip(times, messages, strict=True)])
    radar_sim("replay bag --scene mocap.yaml -o out --format npz")
    found = [frame.points[0] for frame in Recording("out")]
    assert [p["velocity"] for p in found] == pytest.approx([-1.5] * 4, abs=0.05)


def test_a_plug_in_for_a_type_that_is_built_in_replaces_its_adapter(examples, monkeypatch):
    monkeypatch.setitem(ADAPTERS, POSE, ADAPTERS[POSE])
    for name in ("mocap.py", "mocap.yaml"):
        Path(f"old_{name}").write_text(
            Path(name)
            .read_text()
            .replace("PointStamped", "PoseStamped")
            .replace("mocap.", "old_mocap.")
        )
    assert load_scenario("old_mocap.yaml").inputs[0].type == POSE
    assert ADAPTERS[POSE].read.__name__ == "read_point"


def test_another_process_that_is_sent_a_scenario_has_its_plug_ins(examples):
    code = "import pickle, sys; pickle.load(sys.stdin.buffer); import radar_sim_ros.products as p"
    command = [sys.executable, "-c", f"{code}; assert 'range_profile' in p.PRODUCTS"]
    subprocess.run(command, input=pickle.dumps(load_scenario("extended.yaml")), check=True)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"effects": [{"code": "gone.py", "name": "f"}]}, r"effects\[0\].code: .*gone.py does not"),
        ({"effects": [{"code": "a b", "name": "f"}]}, "neither a .py file nor"),
        ({"effects": [{"code": "no_such.module", "name": "f"}]}, "cannot import 'no_such.module'"),
        ({"effects": [{"code": "mine.py", "name": "absorbe"}]}, "did you mean 'absorb'"),
        ({"effects": [{"code": "mine.py", "name": "absorb"}]}, "missing .* 'db_per_metre'"),
        ({"effects": [{"code": "operator", "name": "is_"}]}, "is_ returned bool"),
        ({"processing": {"processor": {"code": "operator", "name": "is_"}}}, "not a processor"),
        ({"outputs": ["words"]}, "the output 'words' is <U4"),
    ],
)
def test_a_mistake_in_naming_or_writing_code_is_named(examples, keys, words):
    add_product(Product("words", lambda data: "text"))
    with pytest.raises(UserError, match=words):
        Simulator(SCENE | {"radars": [FRONT | keys]}).frame(0)


@pytest.mark.parametrize("name", ["points", "info", "two words"])
def test_an_output_cannot_take_a_name_that_is_in_use_or_unfit_for_a_topic(name):
    with pytest.raises(UserError, match=f"'{name}'"):
        add_product(Product(name, len))


def test_the_tutorials_effect_takes_off_the_loss_that_it_states(examples):
    values = read_yaml(Path("extended.yaml"))
    clear = values | {"radars": [values["radars"][0] | {"effects": []}]}
    before, after = (Simulator(v).frame(0).arrays["range_profile"] for v in (clear, values))
    bins = np.rint(np.array([10.05, 20.1]) / 0.223).astype(int)
    assert (before - after)[bins] == pytest.approx([5, 10], abs=0.2)


def test_edits_that_would_spoil_the_cube_are_refused(tmp_path):
    code = tmp_path / "bad.py"
    code.write_text("def spoil(paths, scene):\n    paths.delay[0] = 'nan'\n    return paths\n")
    spoilt = FRONT | {"name": "spoilt", "effects": [{"code": str(code), "name": "spoil"}]}
    sim = Simulator(SCENE | {"radars": [FRONT, spoilt]})
    with pytest.raises(UserError, match="effects of 'spoilt' have NaN or infinity in `delay`"):
        sim.frame(0, "spoilt")
    scene = sim.pose(0)
    paths = sim.trace(scene)
    with pytest.raises(UserError, match="need one `amplitude` each"):
        sim.synthesise(scene, replace(paths, amplitude=paths.amplitude[:3]))
    assert list(sim.process(scene, paths, None, "labels").products) == ["labels"]


def test_a_module_that_a_plug_in_lacks_is_named(tmp_path):
    (tmp_path / "a.py").write_text("import my_tools")
    with pytest.raises(UserError, match=r"a\.py: No module named 'my_tools'.*PYTHONPATH"):
        load_scenario({"plugins": [str(tmp_path / "a.py")], "radars": [FRONT]})


@pytest.mark.parametrize("method", ["detect", "range_doppler"])
def test_a_processor_that_returns_the_wrong_type_is_named(tmp_path, method):
    code = tmp_path / "wrong.py"
    lines = ["from radar_sim_ros import Processor", "class Wrong(Processor):"]
    code.write_text("\n".join([*lines, f"    def {method}(self, spectrum): return [1]"]))
    processing = {"processor": {"code": str(code), "name": "Wrong"}}
    with pytest.raises(UserError, match=f"Wrong.{method} must return"):
        Simulator(SCENE | {"radars": [FRONT | {"processing": processing}]}).frame(0)
