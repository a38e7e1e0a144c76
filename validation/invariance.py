"""Changes that must change nothing."""

from pathlib import Path

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.simulator import Simulator
from radar_sim_ros.synthesis.echoes import sum_echoes
from validation.checks import Check, Curve, Reference
from validation.ranges import db, simulator

DEMO = Path(__file__).parents[1] / "config" / "demo.yaml"


def utm() -> list[Check]:
    def power_db(origin: list[float]) -> Floats:
        def placed(x: float, y: float, z: float = 0.0) -> dict[str, list[float]]:
            return {"position": list(np.add(origin, [x, y, z]))}

        sim = simulator(
            {"asset": "ground", **placed(0, 0)},
            {"asset": "building", **placed(20, 9)},
            {"asset": "corner_reflector", **placed(8, -2, 1)},
            {"asset": "car", "velocity": [3, 0, 0], **placed(14, 1)},
            radar={"velocity": [5, 0, 0], "sensor": "awr1843", **placed(0, 0, 0.6)},
        )
        return sim.frame(1).range_doppler.power_db

    near, far = power_db([0, 0, 0]), power_db([691_234.5, 5_334_567.8, 519.3])
    worst = np.arange(len(near)), np.abs(far - near).argmax(axis=1)
    curve = Curve("worst cell of the range-Doppler map", worst[0], far[worst], near[worst])
    return [
        Check("UTM against the origin", "range bin", "power", "dB", 0.5, [curve], Reference.ITSELF)
    ]


def bounce_counts() -> list[Check]:
    sim = Simulator(DEMO)
    paths, sensor = sim.paths(5), sim.scenario.radar().sensor
    parts = sum(sum_echoes(paths[paths.bounces == n], sensor) for n in np.unique(paths.bounces))
    summed, whole = (
        db(np.mean(np.abs(np.fft.fft(adc.astype(complex), axis=0)) ** 2, axis=(1, 2)))
        for adc in (parts, sum_echoes(paths, sensor))
    )
    curve = Curve("the demo street", np.arange(len(whole)), summed, whole)
    title = "Cubes by bounce count, summed"
    return [Check(title, "range bin", "power", "dB", 0.05, [curve], Reference.ITSELF)]
