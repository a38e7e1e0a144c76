"""Ctrl-C, taken at a moment of our choosing rather than as an exception anywhere."""

import math
import os
import select
import signal
import stat
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
DUPLICATE_SECONDS = 1.0
"""One key press can arrive twice: from the terminal, and passed on by `ros2 launch`."""
OUTPUTS = (1, 2)


def stop_signals() -> list[int]:
    """All of them, but for SIGHUP under `nohup`."""
    immune = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [number for number in STOP_SIGNALS if not (immune and number == signal.SIGHUP)]


def discard_dead_outputs() -> None:
    """Send to /dev/null what would go to a terminal or a pipe that has closed, and so fail."""
    for descriptor in _dead_outputs():
        null = os.open(os.devnull, os.O_WRONLY)
        os.dup2(null, descriptor)
        os.close(null)


def _dead_outputs() -> list[int]:
    poll = select.poll()
    for descriptor in OUTPUTS:
        poll.register(descriptor, 0)
    return [number for number, events in poll.poll(0) if events & (select.POLLHUP | select.POLLERR)]


class Interrupts:
    """From its making on, notes the stop signals for a main loop to act upon."""

    def __init__(self) -> None:
        self._stop = self._abort = False
        self._first = 0.0
        self._parent = os.getppid()
        for number in stop_signals():
            signal.signal(number, self._note)

    @property
    def stop(self) -> bool:
        """Finish what has been started, then end."""
        return self._stop or self.abort

    @property
    def abort(self) -> bool:
        """End now."""
        if not self._abort and self._launch_has_died():
            self._note(signal.SIGHUP, None)
        return self._abort

    def _launch_has_died(self) -> bool:
        """`ros2 launch` reads our output, and passes no SIGHUP, SIGTERM or SIGKILL on to us."""
        return os.getppid() != self._parent and any(
            stat.S_ISFIFO(os.fstat(descriptor).st_mode) for descriptor in _dead_outputs()
        )

    def _note(self, number: int, _: object) -> None:
        discard_dead_outputs()
        now = time.monotonic()
        if not self._stop:
            self._stop, self._first = True, now
        self._abort |= number != signal.SIGINT or now - self._first > DUPLICATE_SECONDS


@contextmanager
def collected_signals(numbers: Iterable[int], most: float = math.inf) -> Iterator[list[int]]:
    """Yields a list that gains these signals. One beyond the `most` raises `KeyboardInterrupt`."""
    received: list[int] = []

    def note(number: int, _: object) -> None:
        discard_dead_outputs()
        # A terminal that closes sends SIGHUP twice, through the shell and through the kernel.
        if number == signal.SIGHUP and received:
            return
        received.append(number)
        if len(received) > most:
            raise KeyboardInterrupt

    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off, until the block has ended, the stop signals whose handlers could raise in it."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    handled = [n for n in STOP_SIGNALS if on_main_thread and callable(signal.getsignal(n))]
    received: list[int] = []
    try:
        with collected_signals(handled) as received:
            yield
    finally:
        for number in received:
            signal.raise_signal(number)
