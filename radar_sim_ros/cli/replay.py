"""`radar-sim replay`: add simulated radar to an existing recording."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain
from pathlib import Path

import typer
from rich.console import Console

from radar_sim_ros.base.throttle import Throttle
from radar_sim_ros.cli.offline import conflicting_paths
from radar_sim_ros.cli.recording import record
from radar_sim_ros.cli.results import OutputFolder, simulation_results
from radar_sim_ros.errors import UserError
from radar_sim_ros.frame import Frame
from radar_sim_ros.poses.buffer import FOREVER, Report
from radar_sim_ros.replay.osi.bag import trace_as_bag
from radar_sim_ros.replay.osi.trace import is_osi
from radar_sim_ros.replay.playback import Playback
from radar_sim_ros.replay.source import SourceBag
from radar_sim_ros.replay.writers import ReplayBag, ReplayFiles
from radar_sim_ros.scenario.scenario import Scenario, load_scenario
from radar_sim_ros.workers.devices import choose_device


def replay_bag(
    path: Path,
    scene: Path,
    folder: Path,
    output_format: str,
    overwrite: bool,
    workers: int | None = None,
    topic: str | None = None,
) -> None:
    """Replay a bag or OSI trace. `folder` is not changed until the first frame is simulated."""
    scenario = load_scenario(scene)
    warn = Throttle(lambda text: typer.echo(f"warning: {text}", err=True))
    with ExitStack() as stack:
        if is_trace := is_osi(path):
            source, read = stack.enter_context(trace_as_bag(path, topic, scenario, warn)), [path]
        elif topic:
            raise UserError("--topic is for an OSI trace; list a bag's topics under `inputs`")
        else:
            source = SourceBag(path)
            read = source.files
        holders = {file.resolve().parent for file in source.files}
        if output_format != "npz" and folder.resolve() in holders:
            raise UserError(
                f"{folder}: holds the bag that is being read; choose another folder with -o"
            )
        needed = partial(conflicting_paths, output_format, scenario)
        output = OutputFolder(folder, needed, simulation_results, overwrite, [scene, *read])
        with output.claimed():
            _replay(source, scenario, output, output_format, workers, warn, is_trace)


def _replay(
    source: SourceBag,
    scenario: Scenario,
    output: OutputFolder,
    output_format: str,
    workers: int | None,
    warn: Report,
    is_trace: bool,
) -> None:
    folder = output.folder
    playback = Playback(source, scenario, warn)
    requests = playback.requests()

    def left(made: int) -> float:
        return made * (1 / max(playback.progress, 1e-6) - 1)

    with Console(stderr=True).status("Building the scene"):
        request = next(requests)
        choose_device(scenario)
        from radar_sim_ros.simulator import Simulator

        simulator = Simulator(scenario)
        simulated = simulator.simulate_all(chain([request], requests), workers or "auto", left)
        first = next(simulated)
    typer.echo(simulator.devices, err=True)
    if report := simulator.material_report():
        typer.echo(report)
    bag = (
        None if output_format == "npz" else ReplayBag(folder, scenario, source, playback.log_times)
    )
    for text in bag.warnings if bag else ():
        typer.echo(f"warning: {text}", err=True)
    if bag and bag.replaced:
        typer.echo(f"The bag's own {', '.join(bag.replaced)} are replaced")

    def frames() -> Iterator[Frame]:
        yield from chain([first], simulated)
        if bag:
            bag.copy_until(FOREVER)
        if not is_trace:  # In a trace, the radar's vehicle may leave before the end.
            playback.check_end()

    with closing(simulated):
        output.clear_for(first)
        writer = bag or ReplayFiles(folder, scenario)
        record(frames(), lambda: playback.progress, [writer], folder, "Replaying")
