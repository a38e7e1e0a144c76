"""Score the twin on the frame that it was fitted to, with ablations: python -m validation.twin"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from radar_sim_ros import Paths, Processor, Simulator, load_sensor, synthesise
from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.settings import read_yaml
from radar_sim_ros.capture.reading import open_capture
from radar_sim_ros.capture.source import ReadOptions
from radar_sim_ros.plots.captures import save_comparison
from radar_sim_ros.processing.fidelity import Reference
from radar_sim_ros.processing.maps import PowerMap
from validation.checks import MissingData

ROOT = Path(__file__).parents[1]
TWIN = ROOT / "config/examples/twin.yaml"
CAPTURE = ROOT.parent / "shared/data/adc/uw_mlms001/000012.mat"
SEEDS = range(10)
TARGETS = {
    "pedestrian": ((3.4, 3.8), (0.9, 1.17)),
    "cyclist": ((3.0, 3.9), (1.22, 1.5)),
    "car": ((17.4, 19.0), (-6.6, -6.0)),
}
"""The ranges and range rates within which each one's peak is sought."""

Change = Callable[[Paths, Simulator], Paths]


@dataclass(frozen=True)
class Outcome:
    """Medians over the seeds."""

    psnr_db: float
    moving_rmse: float
    snr_db: Floats
    """Of each of `TARGETS`."""
    first: PowerMap


@cache
def measured() -> PowerMap:
    if not CAPTURE.is_file():
        raise MissingData("../shared/data/adc/uw_mlms001 is absent")
    sensor = load_sensor("awr1843")
    processor, cube = Processor(sensor), open_capture(CAPTURE, sensor, ReadOptions()).cube(0)
    return processor.range_doppler(processor.spectrum(cube))


def snr_db(power: PowerMap) -> Floats:
    """Each target's peak over the map's median."""
    peaks = []
    for (near, far), (low, high) in TARGETS.values():
        rows = (near < power.range) & (power.range < far)
        peaks.append(power.power_db[rows][:, (low < power.columns) & (power.columns < high)].max())
    return np.asarray(np.array(peaks) - np.median(power.power_db))


def simulate(seeds: Iterable[int] = SEEDS, change: Change | None = None, **solver: Any) -> Outcome:
    reference, rows, maps = Reference(measured().power_db, channels=8), [], []
    for seed in seeds:
        simulator = Simulator(read_yaml(TWIN) | {"seed": seed, "solver": solver})
        radar = simulator.scenario.radar()
        processor, explicit = Processor(radar.sensor), radar.solver.is_explicit(radar.sensor)
        paths = simulator.paths(0)
        paths = change(paths, simulator) if change else paths
        adc = synthesise(paths, radar.sensor, explicit, seed)
        maps.append(processor.range_doppler(processor.spectrum(adc)))
        score = reference.score(maps[-1].power_db)
        rows.append([score.psnr_db, score.moving_rmse, *snr_db(maps[-1])])
    medians = np.median(rows, axis=0)
    return Outcome(medians[0], medians[1], medians[2:], maps[0])


def one_velocity_an_object(paths: Paths, simulator: Simulator) -> Paths:
    """Doppler as the stock solver has it. The twin's radar is still and along the world's axes."""
    scenario = simulator.scenario
    poses = scenario.scripted_poses(scenario.radar().pose_times(0)[1])
    velocities = [scenario.locate(item.name, poses).velocity for item in scenario.objects]
    # A path's stops end in zeros, which is the radar, and in objects of -1.
    origin = np.zeros((len(paths), 1, 3))
    legs = np.diff(np.concatenate([origin, paths.points, origin], axis=1), axis=1)
    legs /= np.maximum(np.linalg.norm(legs, axis=2, keepdims=True), 1e-9)
    moving = np.array([*velocities, np.zeros(3)])[paths.objects]
    return replace(paths, range_rate=np.sum(moving * (legs[:, :-1] - legs[:, 1:]), axis=(1, 2)) / 2)


ABLATIONS: dict[str, dict[str, Any]] = {
    "the default: 100,000 rays": {},
    "1,000 rays": {"rays": 1_000},
    "10,000 rays": {"rays": 10_000},
    "1,000,000 rays": {"rays": 1_000_000},
    "no field-of-view sampling: the whole sphere, at the same density": {
        "fov_deg": [360, 180],
        "rays": 271_000,
    },
    "no path filtering by length: paths kept to 1 km": {"max_range": 1000},
    "no hit-point Doppler: one velocity an object": {"change": one_velocity_an_object},
    "explicit array": {"array": "explicit"},
}


def main() -> None:
    heading = ["setting", "PSNR, dB", "moving RMSE", *(f"{n} SNR, dB" for n in TARGETS)]
    rows = [heading, ["---"] * len(heading)]
    rows.append(["measured", "", "", *(f"{snr:.1f}" for snr in snr_db(measured()))])
    for name, settings in ABLATIONS.items():
        outcome = simulate(**settings)
        figures = f"{outcome.psnr_db:.1f}", f"{outcome.moving_rmse:.3f}"
        snrs = (f"{snr:.1f}" for snr in outcome.snr_db)
        rows.append([name, *figures, *snrs])
        if not settings:
            score = Reference(measured().power_db, channels=8).score(outcome.first.power_db)
            save_comparison(ROOT / "docs/images/twin.png", measured(), outcome.first, score)
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    page = ROOT / "docs/explanation/fidelity.md"
    page.write_text(re.sub(r"\| setting \|.*\n(\|.*\n)*", table, page.read_text(), count=1))
    print(table)


if __name__ == "__main__":
    try:
        main()
    except MissingData as error:
        raise SystemExit(str(error)) from None
