"""Train on simulated rooms, and score on RadarHD: python -m validation.indoor PATH_TO_RADARHD"""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import typer
import yaml

from validation.checks import MissingData
from validation.indoor.channels import channel_gains
from validation.indoor.radarhd import HELD_OUT_RUNS, TUNING_RUNS, View, measured_views
from validation.indoor.scoring import LEVEL, POSITION, draw_cells, precision, trained_score
from validation.indoor.simulated import simulated_views

TEMPLATE = Path(__file__).with_name("rooms.yaml")
SEEDS = 3
FEW, MANY, TESTED = 10, 300, 300
"""Numbers of measured frames."""
SIMULATED = 100
"""The frames that each seed draws from a data set."""


def simulate(folder: Path, furnished: bool) -> Path:
    """Make the template's data set in `folder`, or finish one that is there."""
    template, name = yaml.safe_load(TEMPLATE.read_text()), "furnished" if furnished else "empty"
    for layout in () if furnished else template["objects"][0]["choice"]:
        layout["room"]["density"] = 0
    folder.mkdir(parents=True, exist_ok=True)
    (path := folder / f"{name}.yaml").write_text(yaml.safe_dump(template))
    command = [sys.executable, "-m", "radar_sim_ros.cli", "dataset", path, "-o", folder / name]
    if status := subprocess.run(command, check=False, stdout=sys.stderr).returncode:
        raise SystemExit(status)
    return folder / name


def scores(
    tuning: Sequence[View], held_out: Sequence[View], simulated: dict[str, list[View]], seed: int
) -> Iterator[tuple[str, float]]:
    """Yield each row's name and average precision. The first of `simulated` is the main one."""
    random, test = np.random.default_rng(seed), draw_cells(held_out, seed)
    few = draw_cells([tuning[n] for n in random.permutation(len(tuning))[:FEW]], seed)
    many = draw_cells(tuning, seed)
    chosen = random.permutation(min(map(len, simulated.values())))[:SIMULATED]
    ours = {name: draw_cells([views[n] for n in chosen], seed) for name, views in simulated.items()}
    yield "nothing: chance", float(test.surface.mean())
    yield "nothing: the cell's level", precision(test, test.features[:, LEVEL])
    yield (
        f"{len(tuning)} measured frames, position alone",
        trained_score([many], test, seed, POSITION),
    )
    for name, cells in ours.items():
        yield f"{len(chosen)} simulated frames{name}", trained_score([cells], test, seed)
    yield f"{FEW} measured frames", trained_score([few], test, seed)
    yield "those and simulated", trained_score([few, next(iter(ours.values()))], test, seed)
    yield f"{len(tuning)} measured frames", trained_score([many], test, seed)


def table(seeds: Sequence[dict[str, float]]) -> str:
    lines = ["| trained on | average precision | range over the seeds |", "|---|---|---|"]
    for name in seeds[0]:
        own = [seed[name] for seed in seeds]
        lines.append(f"| {name} | {np.mean(own):.3f} | {min(own):.3f} to {max(own):.3f} |")
    return "\n".join(lines)


def ablated(furnished: Path, empty: Path) -> dict[str, list[View]]:
    errors = yaml.safe_load(TEMPLATE.read_text())["radars"][0]["sensor"]["frontend"]
    gains = channel_gains(np.array([errors["channel_gain_db"], errors["channel_phase_deg"]]))
    return {
        "": simulated_views(furnished),
        ", in empty rooms": simulated_views(empty),
        ", without the channel errors": simulated_views(furnished, correction=1 / gains),
        ", with the lidar in step": simulated_views(furnished, misalignment=0),
    }


def main(
    radarhd: Annotated[Path, typer.Argument(help="A git clone of akarsh-prabhakara/RadarHD.")],
    keep: Annotated[Path | None, typer.Option(help="A folder for the simulated data sets.")] = None,
) -> None:
    try:
        tuning = measured_views(radarhd, TUNING_RUNS, MANY)
        held_out = measured_views(radarhd, HELD_OUT_RUNS, TESTED)
    except MissingData as error:
        raise SystemExit(str(error)) from None
    with TemporaryDirectory() as temporary:
        folder = keep or Path(temporary)
        simulated = ablated(simulate(folder, furnished=True), simulate(folder, furnished=False))
    print(table([dict(scores(tuning, held_out, simulated, seed)) for seed in range(SEEDS)]))


if __name__ == "__main__":
    typer.run(main)
