"""Progress, on standard error."""

from collections.abc import Generator, Sequence
from typing import TypeVar

from rich import progress
from rich.console import Console

T = TypeVar("T")


def progress_bar(counted: bool) -> progress.Progress:
    """Return a progress bar that stays on the screen when the work is done."""
    return progress.Progress(
        "{task.description}",
        progress.BarColumn(),
        progress.MofNCompleteColumn() if counted else progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        refresh_per_second=4,
    )


def tracked(items: Sequence[T], activity: str) -> Generator[T, None, None]:
    """Yield `items`, with a temporary progress bar if standard error is a terminal."""
    console = Console(stderr=True)
    quiet = not console.is_terminal
    yield from progress.track(items, activity, console=console, transient=True, disable=quiet)
