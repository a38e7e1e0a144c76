"""An offline run: check everything, then simulate and write frame by frame."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from itertools import chain
from pathlib import Path

import typer
from rich.console import Console

from radar_sim_ros.cli.recording import Writer, record
from radar_sim_ros.cli.results import (
    BAG_PATTERNS,
    PICTURES,
    remove_results,
    replaceable_results,
)
from radar_sim_ros.errors import UserError
from radar_sim_ros.npz import FRAME_PATTERN, INFO, NpzWriter
from radar_sim_ros.request import frame_counts
from radar_sim_ros.ros.bag import BagWriter
from radar_sim_ros.scenario import Scenario, load_scenario


def run_scenario(
    path: Path,
    folder: Path,
    output_format: str,
    frames: int | None,
    overwrite: bool,
    pictures: bool = False,
) -> None:
    """Nothing on disk changes until the first frame has been simulated."""
    scenario = load_scenario(path)
    total = sum(frame_counts(scenario, frames).values())
    if not total:
        raise UserError(f"{path}: duration: ends before any radar's time_offset, so has no frames")
    patterns = [*file_patterns(output_format, scenario), *(PICTURES if pictures else ())]
    stale = replaceable_results(folder, patterns, overwrite)

    with Console(stderr=True).status("Building the scene"):
        from radar_sim_ros.simulator import Simulator

        simulator = Simulator(scenario)
        simulated = simulator.frames(frames)
        first = next(simulated)
    typer.echo(simulator.devices, err=True)
    if account := simulator.account():
        typer.echo(account)
    frame_writer = NpzWriter if output_format == "npz" else BagWriter
    writers: list[AbstractContextManager[Writer]] = [frame_writer(folder, scenario)]
    if pictures:
        from radar_sim_ros.plots.animation import Animation

        writers.append(Animation(folder, scenario, simulator.models))

    remove_results(folder, stale)
    record(chain([first], simulated), total, writers, folder, "Simulating")
    if pictures:
        typer.echo(f"Pictures: {', '.join(str(folder / name) for name in PICTURES)}")


def file_patterns(output_format: str, scenario: Scenario) -> Iterable[str]:
    if output_format == "npz":
        return [f"{r.name}/{name}" for r in scenario.radars for name in (INFO, FRAME_PATTERN)]
    return BAG_PATTERNS
