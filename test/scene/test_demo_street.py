from itertools import combinations
from pathlib import Path

import numpy as np

from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.scene.loading import load_models

STREET = load_scenario(Path(__file__).parents[2] / "config" / "demo.yaml")
TIMES = range(0, round(STREET.duration * 1e9) + 1, 250_000_000)


def test_nothing_in_the_demo_collides():
    models = load_models(STREET.objects, STREET.materials, STREET.source)
    for time in TIMES:
        poses = STREET.scripted_poses(time)
        boxes = {
            item.name: np.sort(STREET.locate(item.name, poses).to_parent(model.bounds), axis=0)
            for item, model in zip(STREET.objects, models, strict=True)
        }
        for (a, one), (b, other) in combinations(boxes.items(), 2):
            assert (np.maximum(one[0], other[0]) >= np.minimum(one[1], other[1])).any(), (a, b)


def test_the_lead_car_and_the_walker_stay_in_view_and_no_body_aliases():
    sensor = STREET.radar().sensor
    for time in TIMES:
        poses = STREET.scripted_poses(time)
        radar = STREET.locate("front", poses)
        for name in ("lead", "walker"):
            x, y, _ = poses[name].position - radar.position
            assert np.hypot(x, y) < sensor.waveform.max_range
            assert abs(np.degrees(np.arctan2(y, x))) < 45
        for state in poses.values():
            assert np.linalg.norm(state.velocity - radar.velocity) < sensor.max_velocity
