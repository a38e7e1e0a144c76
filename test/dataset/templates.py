"""A small scenario with variation, and ways to look at what is made of it."""

import json
import sys
from pathlib import Path

from radar_sim_ros.dataset.sampling import ScenarioSampler
from radar_sim_ros.dataset.template import load_template

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "radar_sim_ros.cli", "dataset"]
SENSOR = {"preset": "awr1843", "waveform": {"chirps": 16, "samples": 64}}
GROUND = {"name": "ground", "asset": "ground"}
TRAFFIC = {
    "name": "traffic",
    "count": {"integer": [1, 3]},
    "asset": {"choice": ["car", "pedestrian", "motorcycle"]},
    "position": [{"uniform": [5, 25]}, {"uniform": [-5, 5]}, 0],
    "rpy_deg": [0, 0, {"uniform": [0, 360]}],
    "speed": {"uniform": [1, 4]},
}
RADAR = {"name": "front", "sensor": SENSOR, "position": [0, 0, {"uniform": [0.4, 0.7]}]}


def write(folder, name="scene.yaml", **keys):
    values = {
        "duration": 0.2,
        "dataset": {"sequences": 4},
        "objects": [GROUND, TRAFFIC],
        "radars": [RADAR],
        "solver": {"rays": 2000, "max_depth": 1, "fov_deg": [60, 20]},
    }
    (folder / name).write_text(json.dumps(values | keys))
    return folder / name


def sampler(folder, **keys):
    return ScenarioSampler(load_template(write(folder, **keys)))


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}
