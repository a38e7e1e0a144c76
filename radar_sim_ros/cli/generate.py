"""`radar-sim dataset`: check every sequence, estimate the cost, and make the missing ones."""

import math
import os
import re
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import typer
from rich.console import Console
from rich.filesize import decimal

from radar_sim_ros.base.locks import locked_folder
from radar_sim_ros.base.signals import discard_dead_outputs
from radar_sim_ros.base.text import pluralise
from radar_sim_ros.cli.interrupt import deferred_stop
from radar_sim_ros.cli.progress import progress_bar, tracked
from radar_sim_ros.cli.results import (
    CLOSING_BYTES,
    free_bytes,
    nearest_writable_folder,
    require_room_to_replace,
)
from radar_sim_ros.dataset.executors import OnRay, OnThisMachine, on_ray
from radar_sim_ros.dataset.folder import (
    SCRATCH_PATTERN,
    missing_sequences,
    replaceable_files,
    writing,
)
from radar_sim_ros.dataset.plan import Plan, checked_sequences, plan
from radar_sim_ros.dataset.sampling import ScenarioSampler
from radar_sim_ros.dataset.template import Template
from radar_sim_ros.errors import UserError


@dataclass(frozen=True)
class RunOptions:
    """The options that do not affect the data."""

    ray: str | None
    workers: int | None
    dry_run: bool
    overwrite: bool
    scenario: Path


def generate(template: Template, folder: Path, run: RunOptions) -> None:
    """Make the data set. `folder` is not changed until the checks and a trial have passed."""
    place = nearest_writable_folder(folder)
    with nullcontext() if run.dry_run else locked_folder(folder), _each_warning_once():
        _generate(template, folder, place, run)


@contextmanager
def _each_warning_once() -> Iterator[None]:
    """Show a warning only for the first sequence that causes it."""
    show, shown = warnings.showwarning, set()

    def show_if_new(message: Warning | str, *details: Any, **named: Any) -> None:
        text = re.sub(r": sequence \d+:", ":", str(message))
        if text not in shown:
            shown.add(text)
            show(message, *details, **named)

    with warnings.catch_warnings():
        warnings.showwarning = show_if_new
        yield


def _generate(template: Template, folder: Path, place: Path, run: RunOptions) -> None:
    sampler = ScenarioSampler(template)
    count = template.options.sequences
    with closing(checked_sequences(sampler, in_process=run.workers == 1)) as checked:
        steps = zip(tracked(range(count), "Checking"), checked, strict=True)
        planned = plan(template, (entry for _, entry in steps))
    missing = missing_sequences(folder, planned.manifest, run.overwrite)
    replaced = replaceable_files(folder, [run.scenario]) if run.overwrite else []
    tests = sum(info.split == "test" for info in planned.manifest.sequences)
    typer.echo(f"{pluralise(count, 'sequence')} checked: {count - tests} train, {tests} test")
    if len(missing) < count:
        typer.echo(f"Already in {folder}: {pluralise(count - len(missing), 'sequence')}")
    if not missing:
        if not run.dry_run:
            # Remove a killed run's scratch files, and update the manifest's list of sequences.
            with writing(folder, planned.manifest, overwrite=False):
                typer.echo("Nothing is left to make")
        return

    typical = sampler.draw(0).scenario  # Not the first missing one, so that resuming agrees.
    executor_context: AbstractContextManager[OnThisMachine | OnRay] = (
        nullcontext(OnThisMachine(sampler, typical, run.workers))
        if run.ray is None
        else on_ray(run.ray, template, typical, run.workers)
    )
    with executor_context as executor:
        with Console(stderr=True).status("Trying a few frames"):
            trial = executor.trial(planned.manifest.sequences[missing[0]])
        typer.echo(trial.devices, err=True)
        frames = planned.frames(missing)
        size = planned.size(missing, trial.fixed_bytes, trial.frame_bytes)
        seconds = executor.prepare(trial, len(missing), frames)
        workers = min(executor.size, len(missing)) if run.ray else executor.size
        typer.echo(
            f"To make: {pluralise(frames, 'frame')}, about {decimal(round(size))} and "
            f"{timedelta(seconds=math.ceil(seconds))} on {pluralise(workers, 'worker')}"
        )
        _require_room(folder, place, size, replaced)
        if not run.dry_run:
            if replaced:
                require_room_to_replace(folder, round(2 * trial.frame_bytes) + CLOSING_BYTES)
            _make(executor, planned, folder, run.overwrite)


def _make(executor: OnThisMachine | OnRay, planned: Plan, folder: Path, overwrite: bool) -> None:
    started, listed = time.monotonic(), planned.manifest.sequences

    def state() -> str:
        whole = sum(info.folder(folder).is_dir() for info in listed)
        return f"{whole} of {len(listed)} sequences are in {folder}; the same command resumes"

    with (
        deferred_stop() as stop,
        writing(folder, planned.manifest, overwrite) as (scratch, missing),
    ):
        try:
            with progress_bar(counted=True) as bar:
                task = bar.add_task("Simulating", total=planned.frames(missing))

                def advance(frames: int) -> None:
                    bar.advance(task, frames)
                    if stop:
                        raise KeyboardInterrupt

                executor.make([listed[index] for index in missing], folder, scratch, advance)
        except KeyboardInterrupt:
            discard_dead_outputs()
            typer.echo(f"Interrupted: {state()}{_resume_hint(overwrite)}", err=True)
            raise typer.Exit(128 + stop[0]) from None
        except UserError as error:
            raise UserError(f"{error}\n{state()}{_resume_hint(overwrite)}") from None
    size = decimal(_bytes_in([listed[index].folder(folder) for index in missing]))
    seconds = time.monotonic() - started
    typer.echo(
        f"Wrote {pluralise(len(missing), 'sequence')}, {size}, to {folder} in {seconds:.1f} s"
    )


def _require_room(folder: Path, place: Path, size: float, replaced: list[Path]) -> None:
    if size > (free := free_bytes(place)):
        free += _bytes_in(list(folder.glob(SCRATCH_PATTERN)))
        # Removing a file with another hard link frees no space.
        free += sum(file.st_size for file in map(Path.stat, replaced) if file.st_nlink == 1)
        if size > free:
            raise UserError(
                f"{folder}: its disk has only {decimal(int(free))} free; ask for fewer "
                "--sequences or --outputs, or for --int16 or --compress"
            )


def _bytes_in(folders: Sequence[Path]) -> int:
    walks = (entry for folder in folders for entry in os.walk(folder))
    return sum(Path(parent, name).lstat().st_size for parent, _, names in walks for name in names)


def _resume_hint(overwrite: bool) -> str:
    return ", without --overwrite" if overwrite else ""
