"""Scores of the tracker, and its speed: python -m validation.tracking FOLDER

The scenes are simulated into FOLDER once.
"""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from radar_sim_ros import Recording
from radar_sim_ros.base.settings import read_yaml
from radar_sim_ros.frame import Frame
from radar_sim_ros.tracking.obstacles import obstacles
from radar_sim_ros.tracking.scoring import Score
from radar_sim_ros.tracking.settings import TrackerSettings
from radar_sim_ros.tracking.tracker import Tracker

CONFIG = Path(__file__).parents[1] / "config"
RUNS = [
    *(("examples/highway", seed) for seed in (0, 31)),
    *(("examples/urban_crossing", seed) for seed in (0, 31, 47, 59)),
    ("examples/suburb", 8),
    ("demo", 0),
    ("examples/car_park", 0),
]
LONE_CARS = {
    "slow_crossing": ("awr1843", [[0, 8, 6], [3, 13, -5]]),
    "fast_crossing": ("awr1843", [[0, 15, -14], [2.5, 22, 12]]),
    "far_crossing": ("awr2944", [[0, 62, 20], [3, 55, -21]]),
    "turning_across": ("awr1843", [[0, 25, -3], [1.5, 17, -3], [3, 12, 1], [4, 11, 6]]),
    "turning_away": ("awr1843", [[0, 9, 9], [1.5, 11, 2], [3, 17, -2], [4, 23, -3]]),
}
"""The sensor and the waypoints of a car that passes a still radar, with no scenery."""
LARGE = 5000


def recorded(values: dict[str, Any], folder: Path) -> Recording:
    """Simulate a scenario's points and labels, unless `folder` has them."""
    if not folder.exists():
        from radar_sim_ros.cli.offline import run_scenario

        values["radars"][0]["outputs"] = ["points", "labels"]
        folder.parent.mkdir(parents=True, exist_ok=True)
        (file := folder.with_suffix(".yaml")).write_text(json.dumps(values))
        run_scenario(file, folder, "npz", None, False, None)
    return Recording(folder)


def milliseconds(frames: list[Frame], settings: TrackerSettings, size: int | None) -> str:
    """CPU time a frame. A cloud of `size` points is made of scattered copies of each point."""
    rng, tracker, times = np.random.default_rng(0), Tracker(settings), []
    for frame in frames:
        points = frame.points
        assert points is not None
        if size:
            points = rng.choice(points, size)
            for name, spread in ("x", 0.3), ("y", 0.3), ("velocity", 0.05), ("intensity", 3):
                points[name] += rng.normal(0, spread, size)
        start = time.process_time()
        tracks = tracker.update(frame.stamp, points)
        middle = time.process_time()
        obstacles(points, tracks.still)
        times.append((middle - start, time.process_time() - middle))
    tracking, filtering = np.median(times, axis=0) * 1e3
    return f"{len(points)} points: {tracking:.0f} ms to track, {filtering:.0f} ms to filter"


def scenes() -> Iterator[tuple[str, dict[str, Any]]]:
    for name, seed in RUNS:
        values = read_yaml(CONFIG / f"{name}.yaml") | {"seed": seed}
        values["radars"] = values["radars"][-1:]
        if seed and "seed" in (road := values["objects"][0].get("road", {})):
            road["seed"] = seed
        yield f"{Path(name).name}_{seed}", values
    for name, (sensor, waypoints) in LONE_CARS.items():
        car = {"name": "car", "asset": "car", "waypoints": waypoints}
        radar = {"name": "front", "sensor": sensor, "position": [0, 0, 0.5]}
        objects = [car, {"name": "ground", "asset": "ground"}]
        yield name, {"duration": waypoints[-1][0], "objects": objects, "radars": [radar]}


def main(folder: Path) -> None:
    for number, (name, values) in enumerate(scenes()):
        recording = recorded(values, folder / name)
        settings = TrackerSettings(max_velocity=recording.radar().sensor.max_velocity)
        frames, tracker, score = list(recording), Tracker(settings), Score()
        for frame in frames:
            assert frame.points is not None
            score.add(frame, tracker.update(frame.stamp, frame.points))
        print(f"\n{name}\n{score}", flush=True)
        if number == 0:
            print(*(milliseconds(frames, settings, size) for size in (None, LARGE)), sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
