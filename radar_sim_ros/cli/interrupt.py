"""Stopping between frames, so that Ctrl-C never cuts a file short."""

import signal
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import typer

from radar_sim_ros.base.signals import collected_signals, stop_signals


@contextmanager
def reported_interrupt() -> Iterator[None]:
    """Exit with a message on a stop signal, while a run is still being prepared."""
    received: list[int] = []
    try:
        with collected_signals(stop_signals(), most=0) as received:
            yield
    except KeyboardInterrupt:
        typer.echo("Interrupted before any frame was written", err=True)
        raise typer.Exit(128 + (received[0] if received else signal.SIGINT)) from None


def deferred_stop() -> AbstractContextManager[list[int]]:
    """Collect stop signals in a list. Only the second raises `KeyboardInterrupt`."""
    return collected_signals(stop_signals(), most=1)
