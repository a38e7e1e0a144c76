"""Writing frames as they come, with progress and a clean stop."""

import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Protocol

import typer

from radar_sim_ros.base.frozen_gc import frozen_gc
from radar_sim_ros.base.signals import discard_dead_outputs
from radar_sim_ros.base.text import pluralise
from radar_sim_ros.cli.interrupt import deferred_stop
from radar_sim_ros.cli.progress import progress_bar
from radar_sim_ros.cli.results import require_room, room_for
from radar_sim_ros.errors import UserError
from radar_sim_ros.frame import Frame


class Writer(Protocol):
    def write(self, frame: Frame) -> None: ...


def record(
    frames: Iterable[Frame],
    total: int | Callable[[], float],
    writers: Iterable[AbstractContextManager[Writer]],
    folder: Path,
    activity: str,
) -> None:
    """Pass each frame to every writer. `activity` labels the progress bar.

    `total` is the number of frames or, if that is unknown, a function that returns the fraction of
    the work that is done.
    """
    written, started, finished = 0, time.monotonic(), False
    of_total = "" if callable(total) else f" of {total}"
    with deferred_stop() as stop:
        try:
            with frozen_gc(), ExitStack() as stack:
                opened = [stack.enter_context(writer) for writer in writers]
                bar = stack.enter_context(progress_bar(counted=not callable(total)))
                stack.callback(discard_dead_outputs)
                task = bar.add_task(activity, total=1 if callable(total) else total)
                for frame in frames:
                    require_room(folder, room_for(frame))
                    for writer in opened:
                        writer.write(frame)
                    written += 1
                    bar.update(task, completed=total() if callable(total) else written)
                    if stop:
                        break
                else:
                    finished = True
        except KeyboardInterrupt:  # A second stop signal, which is reported like the first.
            pass
        except OSError as error:
            cause = f"{error.filename or folder}: {error.strerror or error}"
            raise UserError(f"{cause}; stopped after {written}{of_total} frames") from None
        if not (finished or written == total) or len(stop) > 1:
            typer.echo(f"Interrupted: {written}{of_total} frames are in {folder}", err=True)
            raise typer.Exit(128 + stop[0])
    seconds = time.monotonic() - started
    typer.echo(f"Wrote {pluralise(written, 'frame')} to {folder} in {seconds:.1f} s")
