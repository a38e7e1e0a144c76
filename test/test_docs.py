import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from textwrap import dedent
from xml.etree import ElementTree

import pytest
from placeholders import make_files, make_names
from ruamel.yaml import YAML
from typer.main import get_command

import radar_sim_ros
from radar_sim_ros import load_scenario, load_sensor
from radar_sim_ros.cli.main import app, main
from radar_sim_ros.dataset.distributions import varied
from radar_sim_ros.dataset.drawing import Drawer
from radar_sim_ros.dataset.template import load_template
from radar_sim_ros.processing.settings import CfarSettings, ClutterSettings
from radar_sim_ros.propagation.settings import SolverSettings
from radar_sim_ros.scene.loading import load_models
from radar_sim_ros.sensor import Antennas, Frontend, Pattern, Sensor, Waveform
from radar_sim_ros.sensor.frontend import Interferer

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
COMMANDS = get_command(app).commands
NEEDS_MORE = {"--ray"}
"""A `radar-sim` command with one of these words is checked, and not run."""
OUTSIDE = {"colcon", "pip", "ros2", "source"}
REST_OF_SCENARIO = {"duration": 1, "objects": [], "radars": [{"name": "r", "sensor": "awr1843"}]}


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page):
    found = BLOCK.findall(read(page))
    return [(language, dedent(text)) for language, text in found if language != "text"]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def commands(language, text):
    """The words of each command. In a console block, the other lines are output."""
    typed = re.findall(r"^\$ (.*)" if language == "console" else r"^(.+)", text, re.MULTILINE)
    return [words for line in typed if (words := shlex.split(line, comments=True))]


def check_usage(name, *arguments):
    options = {word for item in COMMANDS[name].params for word in item.opts + item.secondary_opts}
    assert {word for word in arguments if re.match(r"--?[a-z]", word)} <= options


def run(words):
    """Runs `radar-sim`. Of what takes minutes or needs ROS, checks that its files are there."""
    match words:
        case ["radar-sim", *arguments] if NEEDS_MORE.intersection(arguments):
            check_usage(*arguments)
        case ["radar-sim", *arguments]:
            with pytest.raises(SystemExit, match=r"^0$"):
                main(arguments)
        case ["python", "-m", module, *_]:
            assert find_spec(module), module
        case ["ros2", "launch", "radar_sim_ros", name, *_]:
            assert (ROOT / "launch" / name).is_file(), name
        case [program, *_]:
            assert program in OUTSIDE or os.access(ROOT / program, os.X_OK), program


def check_yaml(text):
    """A whole sensor, a whole scenario, or a part of one, with all the files that it names."""
    if name := re.match(r"# (\w+\.yaml)\n", text):
        Path(name[1]).write_text(text, encoding="utf-8")
    values = YAML(typ="safe", pure=True).load(text)
    if isinstance(values, list):
        values = {"objects": values}
    if "ros__parameters" in text:
        return
    if values.keys() & {"preset", "profile", "waveform"}:
        load_sensor(values)
        return
    values = REST_OF_SCENARIO | values
    if any(varied(values)):
        Path("varied.yaml").write_text(json.dumps(values))
        Drawer(load_template(Path("varied.yaml"))).draw(0)
    else:
        scenario = load_scenario(values)
        load_models(scenario.objects, scenario.materials, scenario.source)


@pytest.fixture(scope="module")
def placeholders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("placeholders")
    make_files(folder)
    shutil.copytree(ROOT / "config", folder / "config")
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)])
def test_the_examples_run_as_typed(page, placeholders, tmp_path, monkeypatch):
    """In order, in one folder. A YAML block that starts with `# name.yaml` is that file."""
    monkeypatch.chdir(shutil.copytree(placeholders, tmp_path / "work"))
    session = make_names(page)
    for language, text in blocks(page):
        if language == "yaml":
            check_yaml(text)
        elif language == "python":
            code = compile(text, page, "exec")
            if not re.search("rclpy|sensor_msgs", text):
                exec(code, session)
        elif language == "xml":
            ElementTree.fromstring(text)
        else:
            assert language in ("sh", "console")
            for words in commands(language, text):
                run(words)


@pytest.mark.parametrize("page", PAGES)
def test_commands_in_the_text_exist_with_their_options(page):
    for line in re.findall(r"`radar-sim (\w[^`]*)`", BLOCK.sub("", read(page))):
        check_usage(*re.split(r"[\s\[\]]+", line))


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_lead_to_a_file_and_its_heading(page):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", BLOCK.sub("", read(page))):
        name, _, anchor = link.partition("#")
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    assert not [page for page in PAGES[1:] if page not in read("README.md")]


@pytest.mark.parametrize(
    ("page", "models"),
    [
        ("docs/explanation/solver.md", [SolverSettings]),
        ("docs/reference/sensors.md", [Sensor, Waveform, Antennas, Pattern]),
        ("docs/reference/frontend.md", [Frontend, Interferer]),
        ("docs/reference/processing.md", [CfarSettings, ClutterSettings]),
    ],
)
def test_every_key_is_documented(page, models):
    keys = [key for model in models for key in model.model_fields]
    assert not [key for key in keys if not re.search(rf"[`.]{key}`|^{key}:", read(page), re.M)]


def test_every_public_name_exists_and_is_documented():
    for name in radar_sim_ros.__all__:
        assert getattr(radar_sim_ros, name).__name__ == name
        assert f"`{name}" in read("docs/reference/python.md")
    assert not hasattr(radar_sim_ros, "Simulater")


def test_only_the_simulator_loads_the_ray_tracer():
    script = """
import sys
import radar_sim_ros
assert "numpy" not in sys.modules
for name in set(radar_sim_ros.__all__) - {"Simulator"}:
    getattr(radar_sim_ros, name)
assert not {"sionna", "mitsuba", "drjit", "rclpy"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
