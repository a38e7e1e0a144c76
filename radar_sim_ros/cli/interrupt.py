"""Stopping between frames, so that Ctrl-C never cuts a file short."""

import signal
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import typer

from radar_sim_ros.base.signals import collected_signals, stop_signals


@contextmanager
def reported_interrupt() -> Iterator[None]:
    """Ends a run that is still being prepared at any stop signal, so that it can tidy up."""
    received: list[int] = []
    try:
        with collected_signals(stop_signals(), most=0) as received:
            yield
    except KeyboardInterrupt:
        typer.echo("Interrupted before any frame was written", err=True)
        raise typer.Exit(128 + (received[0] if received else signal.SIGINT)) from None


def deferred_stop() -> AbstractContextManager[list[int]]:
    """Yields a list that gains each stop signal. Only the second raises `KeyboardInterrupt`."""
    return collected_signals(stop_signals(), most=1)
