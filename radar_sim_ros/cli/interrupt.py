"""Stopping between frames, so that Ctrl-C never cuts a file short."""

import signal
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import typer

from radar_sim_ros.ros.interrupts import STOP_SIGNALS, noted


@contextmanager
def reported_interrupt() -> Iterator[None]:
    """Gives a word to a Ctrl-C that comes while a run is still being prepared."""
    try:
        yield
    except KeyboardInterrupt:
        typer.echo("Interrupted before any frame was written", err=True)
        raise typer.Exit(128 + signal.SIGINT) from None


def deferred_stop() -> AbstractContextManager[list[int]]:
    """Yields a list that gains each stop signal. Only the second raises `KeyboardInterrupt`."""
    return noted(STOP_SIGNALS, most=1)
