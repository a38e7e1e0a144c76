"""Remake the pictures of the README, the guides, the tutorials and the gallery."""

import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from docs.pages import ROOT, TUTORIALS, follow, own_pictures, run
from PIL import Image

from radar_sim_ros import Simulator
from radar_sim_ros.plots.animation import DemoAnimation

IMAGES, EXAMPLES = ROOT / "docs/images", ROOT / "config/examples"
WIDTH = 1120
SCENES = {"highway": 25, "urban_crossing": 45, "suburb": 10, "car_park": 35, "twin": 0}
"""Examples that are drawn as the demo is, and the frame of each."""


def keep(made: str, place: Path) -> None:
    """Scaled down, and with a palette, which takes a third of the bytes."""
    picture = Image.open(made).convert("RGB")
    picture.thumbnail((WIDTH, 2 * WIDTH), Image.Resampling.LANCZOS)
    place.parent.mkdir(exist_ok=True)
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2).save(place, optimize=True)


def radar_sim(*words: object) -> None:
    run(["radar-sim", *map(str, words)])


def scene(scenario: Path, index: int, place: Path) -> None:
    simulator = Simulator(scenario)
    with DemoAnimation(Path(), simulator.scenario, simulator.models) as animation:
        animation.write(simulator.frame(index))
    keep("demo.png", place)


def plot(name: str, frames: int, *options: str) -> None:
    radar_sim("run", EXAMPLES / f"{name}.yaml", "-o", name, "--frames", frames)
    radar_sim("plot", name, "-o", f"{name}.png", *options)
    keep(f"{name}.png", IMAGES / f"gallery/{name}.png")


def guides() -> None:
    scene(ROOT / "config/demo.yaml", 25, ROOT / "docs/demo.png")
    shutil.copy(ROOT / "config/demo.yaml", ".")
    radar_sim("preview", "demo.yaml", "--time", 2, "--paths", 20, "-o", "preview.png")
    keep("preview.png", IMAGES / "preview.png")


def tutorials() -> None:
    sys.path.insert(0, "")
    for page in filter(own_pictures, TUTORIALS):
        with TemporaryDirectory() as folder:
            os.chdir(folder)
            follow(page, {})
            for name in own_pictures(page):
                keep(name, IMAGES / "tutorials" / name)


def gallery() -> None:
    for name, index in SCENES.items():
        scene(EXAMPLES / f"{name}.yaml", index, IMAGES / f"gallery/{name}.png")
    radar_sim("dataset", EXAMPLES / "dataset.yaml", "-o", "set", "--sequences", 1, "--frames", 1)
    scene(Path("set/sequences/000000/scenario.yaml"), 5, IMAGES / "gallery/dataset.png")
    options = "--sequences", 3, "--outputs", "range_doppler,points,labels"
    radar_sim("dataset", EXAMPLES / "imaging_streets.yaml", "-o", "streets", *options)
    scene(Path("streets/sequences/000002/scenario.yaml"), 0, IMAGES / "gallery/imaging_streets.png")
    for name in ("office", "warehouse"):
        shutil.copy(EXAMPLES / f"{name}.yaml", ".")
        radar_sim("preview", f"{name}.yaml", "-o", f"{name}.png")
        keep(f"{name}.png", IMAGES / f"gallery/{name}.png")
    plot("pedestrian", 60, "--kind", "spectrogram", "--range", "4", "10")
    plot("indoor_robot", 1, "--kind", "range_doppler", "--kind", "points")
    plot("calibration", 1, "--kind", "range_azimuth", "--kind", "points")


if __name__ == "__main__":
    groups = {group.__name__: group for group in (guides, tutorials, gallery)}
    for name in sys.argv[1:] or groups:
        with TemporaryDirectory() as folder:
            os.chdir(folder)
            groups[name]()
