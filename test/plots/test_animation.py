from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from radar_sim_ros.plots import animation
from radar_sim_ros.plots.animation import VIEW_WIDTH, DemoAnimation
from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.simulator import Simulator

SCENARIO = load_scenario(
    {
        "duration": 0.3,
        "objects": [{"name": "lead", "asset": "car", "position": [9, 0, 0], "velocity": [5, 0, 0]}],
        "radars": [{"name": "front", "sensor": "awr1843", "position": [0, 0, 0.5]}],
        "solver": {"rays": 5000},
    }
)


@pytest.fixture(scope="module")
def run():
    simulator = Simulator(SCENARIO)
    return simulator.models, list(simulator.frames())


def test_the_scene_the_map_and_the_cloud_all_follow_the_frames(run, tmp_path):
    models, frames = run
    with DemoAnimation(tmp_path, SCENARIO, models) as pictures:
        for frame in frames:
            pictures.write(frame)
    with Image.open(tmp_path / "demo.gif") as gif, Image.open(tmp_path / "demo.png") as still:
        assert (gif.n_frames, gif.size) == (3, still.size)
        first = np.array(gif.convert("RGB"))
        gif.seek(1)
        middle = np.array(gif.convert("RGB"))
        assert np.abs(np.array(still, int) - middle).mean() < 3
    changed = (first != middle).any(axis=-1)
    for panel in (
        changed[:550, :VIEW_WIDTH],
        changed[:300, VIEW_WIDTH:],
        changed[300:, VIEW_WIDTH:],
    ):
        assert panel.sum() > 50


def test_an_interrupted_or_overlong_run_leaves_a_playable_gif(run, tmp_path, monkeypatch):
    models, frames = run
    monkeypatch.setattr(animation, "MAX_FRAMES", 2)
    with pytest.raises(KeyboardInterrupt), DemoAnimation(tmp_path, SCENARIO, models) as pictures:
        pictures.write(replace(frames[0], points=None, labels=None, range_doppler=None))
        pictures.write(replace(frames[1], points=frames[1].points[:0]))
        pictures.write(frames[2])
        raise KeyboardInterrupt
    with Image.open(tmp_path / "demo.gif") as gif:
        assert gif.n_frames == 2
