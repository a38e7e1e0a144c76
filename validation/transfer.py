"""Score the imaging streets on measured clouds: python -m validation.transfer DIR [CASE ...]

Each case is a data set of 150 frames, which is made in DIR unless it is there already.
"""

import runpy
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML

from radar_sim_ros.base.settings import read_yaml
from validation.astyx import FITTED, FRAMES

TEMPLATE = Path(__file__).parents[1] / "config/examples/imaging_streets.yaml"
SCORER = FRAMES.parents[3] / "tools/transfer_score.py"
Values = dict[str, Any]


def _seed(number: int) -> Callable[[Values], None]:
    return lambda values: values.update(seed=number)


def _default_detector(values: Values) -> None:
    values["radars"][0]["sensor"]["processing"] = {}


def _no_level_offset(values: Values) -> None:
    """Keep the threshold of 30 m at every range."""
    values["radars"][0]["sensor"]["processing"]["level_offset_db"] = 32


def _straight_rows(values: Values) -> None:
    road = values["objects"][0]["road"]
    for key in ("left_side", "right_side", "junctions", "curvature"):
        del road[key]
    road.update(poles="both", signs="both", trees="both", buildings="both")
    road.update(parked_cars={"choice": ["none", "none", "right"]}, occupancy=0.3)


def _no_fittings(values: Values) -> None:
    for side in ("left_side", "right_side"):
        values["objects"][0]["road"][side]["fittings_db"] = -100


def _rough_paint(values: Values) -> None:
    lobes = {"pattern": "backscattering", "alpha_r": 20, "alpha_i": 6, "forward_share": 0}
    paint = {"conductivity": 1e7, "thickness": 0.001, "scattering": 0.3, **lobes}
    values["materials"] = {"smooth_car_paint": paint}


CASES: dict[str, Callable[[Values], None]] = {
    "seed_0": _seed(0),
    "seed_1": _seed(1),
    "seed_2": _seed(2),
    "default_detector": _default_detector,
    "no_level_offset": _no_level_offset,
    "straight_rows": _straight_rows,
    "no_fittings": _no_fittings,
    "rough_paint": _rough_paint,
}


def make(case: str, folder: Path) -> Path:
    values, path = read_yaml(TEMPLATE), folder / f"{case}.yaml"
    CASES[case](values)
    folder.mkdir(parents=True, exist_ok=True)
    YAML().dump(values, path)
    command = [sys.executable, "-m", "radar_sim_ros.cli", "dataset", path, "-o", folder / case]
    subprocess.run(list(map(str, command)), check=True, stdout=sys.stderr)
    return folder / case


def main(folder: Path, cases: list[str]) -> None:
    if not (SCORER.is_file() and FRAMES.is_file()):
        raise SystemExit("../shared/tools/transfer_score.py or the Astyx clouds are absent")
    scorer = runpy.run_path(str(SCORER))
    measured = scorer["examples"](scorer["measured"](FRAMES))
    tuned, held_out = measured[:FITTED], measured[FITTED:]
    for case in cases or CASES:
        simulated = scorer["examples"](scorer["simulated"](make(case, folder)))
        halves = [
            scorer["scores"](simulated, *fold) for fold in ((held_out, tuned), (tuned, held_out))
        ]
        print(f"\n{case:28}   tuned  held out    mean")
        for row in halves[0]:
            values = [half[row] for half in halves]
            print(f"{row:28}{values[0]:8.3f}{values[1]:10.3f}{np.mean(values):8.3f}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(CASES):
        raise SystemExit(f"{__doc__}\nThe cases are {', '.join(CASES)}.")
    main(Path(sys.argv[1]), sys.argv[2:])
