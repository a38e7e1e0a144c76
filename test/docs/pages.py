"""Reading the manual's pages, and following their examples as a reader would."""

import json
import os
import re
import shlex
from importlib.util import find_spec
from pathlib import Path
from textwrap import dedent
from xml.etree import ElementTree

import pytest
from ruamel.yaml import YAML
from typer.main import get_command

from radar_sim_ros import load_scenario, load_sensor
from radar_sim_ros.cli.main import app, main
from radar_sim_ros.dataset.distributions import varied
from radar_sim_ros.dataset.sampling import ScenarioSampler
from radar_sim_ros.dataset.template import load_template
from radar_sim_ros.scene.loading import load_models

ROOT = Path(__file__).parents[2]
MANUAL = sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))
TUTORIALS = [page for page in MANUAL if page.startswith("docs/tutorials/")]
FILE_NAME = re.compile(r"(?:#|%|<!--) (\w+\.\w+)(?: -->)?\n")
"""A block whose first line is a comment with only a file's name is that file."""
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
COMMANDS = get_command(app).commands
NEEDS_MORE = {"--ray"}
"""A `radar-sim` command with one of these words is checked, and not run."""
OUTSIDE = {"colcon", "pip", "pre-commit", "ros2", "source"}
REST_OF_SCENARIO = {"duration": 1, "objects": [], "radars": [{"name": "r", "sensor": "awr1843"}]}


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page):
    found = [(language, dedent(text)) for language, text in BLOCK.findall(read(page))]
    return [(kind, text) for kind, text in found if kind != "text" or FILE_NAME.match(text)]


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
        case ["python3", script]:
            assert Path(script).is_file(), script
        case ["ros2", "launch", "radar_sim_ros", name, *_]:
            assert (ROOT / "launch" / name).is_file(), name
        case [program, *_]:
            assert program in OUTSIDE or os.access(ROOT / program, os.X_OK), program


def check_yaml(text):
    """A whole sensor, a whole scenario, or a part of one, with all the files that it names."""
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
        ScenarioSampler(load_template(Path("varied.yaml"))).draw(0)
    else:
        scenario = load_scenario(values)
        load_models(scenario.objects, scenario.materials, scenario.source)


def follow(page, session):
    """Do a page's steps in order, in the working directory. Its Python runs in `session`."""
    for language, text in blocks(page):
        if name := FILE_NAME.match(text):
            Path(name[1]).write_text(text, encoding="utf-8")
        if language == "yaml":
            check_yaml(text)
        elif language == "python":
            code = compile(text, page, "exec")
            if not name and not re.search("rclpy|sensor_msgs", text):
                exec(code, session)
        elif language == "xml":
            ElementTree.fromstring(text)
        elif language != "text":
            assert language in ("sh", "console")
            for words in commands(language, text):
                run(words)
    return session


def own_pictures(page):
    """The pictures that a tutorial shows, which its steps make under the same names."""
    return re.findall(r"\]\(\.\./images/tutorials/(.+?)\)", read(page))
