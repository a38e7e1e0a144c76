import re
import shutil
import subprocess
import sys

import pytest
from docs.pages import BLOCK, MANUAL, ROOT, TUTORIALS, anchors, blocks, check_usage, follow, read
from placeholders import make_files, make_names

import radar_sim_ros
from docs._site import generate
from radar_sim_ros.processing.settings import CfarSettings, ClutterSettings, ProcessingSettings
from radar_sim_ros.propagation.settings import SolverSettings
from radar_sim_ros.sensor import Antennas, Frontend, Pattern, Sensor, Waveform
from radar_sim_ros.sensor.frontend import Interferer

PAGES = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", *MANUAL]


@pytest.fixture(scope="module")
def placeholders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("placeholders")
    make_files(folder)
    shutil.copytree(ROOT / "config", folder / "config")
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page) and page not in TUTORIALS])
def test_the_examples_run_as_typed(page, placeholders, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(placeholders, tmp_path / "work"))
    follow(page, make_names(page))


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


def test_the_index_lists_every_page():
    listed = {f"docs/{name}" for name in re.findall(r"\]\((\S+\.md)\)", read("docs/index.md"))}
    assert set(MANUAL) - listed == {"docs/index.md"}


def test_the_readme_leads_to_every_section():
    sections = anchors("docs/index.md") - {"radar_sim_ros", "project"}
    assert sections == set(re.findall(r"docs/index\.md#([\w-]+)", read("README.md")))


def test_the_gallery_shows_every_example():
    for example in ROOT.glob("config/examples/*.yaml"):
        assert f"images/gallery/{example.stem}.png" in read("docs/gallery.md")


def test_the_generated_pages_are_current():
    for path, text in generate.pages().items():
        assert path.read_text(encoding="utf-8") == text, "run scripts/docs"


@pytest.mark.parametrize(
    ("page", "models"),
    [
        ("docs/explanation/solver.md", [SolverSettings]),
        ("docs/reference/sensors.md", [Sensor, Waveform, Antennas, Pattern]),
        ("docs/reference/frontend.md", [Frontend, Interferer]),
        ("docs/reference/processing.md", [CfarSettings, ClutterSettings, ProcessingSettings]),
    ],
)
def test_every_key_is_documented(page, models):
    keys = [key for model in models for key in model.model_fields]
    assert not [
        key for key in keys if not re.search(rf"[`.]{key}`|`{key}\.|^{key}:", read(page), re.M)
    ]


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
