"""An offline run: check everything, then simulate and write frame by frame."""

import os
from contextlib import AbstractContextManager, closing
from functools import partial
from itertools import chain
from pathlib import Path

import typer
from rich.console import Console

from radar_sim_ros import npz
from radar_sim_ros.cli.recording import Writer, record
from radar_sim_ros.cli.results import PICTURES, OutputFolder, simulation_results
from radar_sim_ros.errors import UserError
from radar_sim_ros.recording import bag_writer
from radar_sim_ros.recording.encoded import encoded
from radar_sim_ros.scenario.request import frame_counts
from radar_sim_ros.scenario.scenario import Scenario, load_scenario
from radar_sim_ros.workers.devices import choose_device


def run_scenario(
    path: Path,
    folder: Path,
    output_format: str,
    frames: int | None,
    overwrite: bool,
    workers: int | None = None,
    pictures: bool = False,
) -> None:
    """Simulate a scenario. `folder` is not changed until the first frame has been simulated."""
    scenario = load_scenario(path)
    if not any(frame_counts(scenario, frames).values()):
        raise UserError(f"{path}: duration: ends before any radar's time_offset, so has no frames")
    needed = partial(conflicting_paths, output_format, scenario, pictures=pictures)
    output = OutputFolder(folder, needed, simulation_results, overwrite, [path])
    with output.claimed():
        _simulate(scenario, output, output_format, frames, workers, pictures)


def _simulate(
    scenario: Scenario,
    output: OutputFolder,
    output_format: str,
    frames: int | None,
    workers: int | None,
    pictures: bool,
) -> None:
    folder, total = output.folder, sum(frame_counts(scenario, frames).values())
    with Console(stderr=True).status("Building the scene"):
        choose_device(scenario)
        from radar_sim_ros.simulator import Simulator

        simulator = Simulator(scenario)
        simulated = simulator.frames(
            frames, workers or "auto", None if output_format == "npz" else encoded
        )
        first = next(simulated)
    with closing(simulated):
        typer.echo(simulator.devices, err=True)
        if report := simulator.material_report():
            typer.echo(report)
        frame_writer = npz.NpzWriter if output_format == "npz" else bag_writer.BagWriter
        writers: list[AbstractContextManager[Writer]] = [frame_writer(folder, scenario)]
        if pictures:
            from radar_sim_ros.plots.animation import DemoAnimation

            writers.append(DemoAnimation(folder, scenario, simulator.models))

        output.clear_for(first)
        record(chain([first], simulated), total, writers, folder, "Simulating")
    if pictures:
        typer.echo(f"Pictures: {', '.join(str(folder / name) for name in PICTURES)}")


def conflicting_paths(
    output_format: str, scenario: Scenario, folder: Path, pictures: bool = False
) -> list[Path]:
    """Return the existing paths in `folder` that the simulation's output would collide with."""
    if output_format == "npz":
        found = [path for r in scenario.radars for path in npz.conflicting_paths(folder / r.name)]
    else:
        found = bag_writer.conflicting_paths(folder)
    return found + [folder / n for n in PICTURES if pictures and os.path.lexists(folder / n)]
