"""Defer Ctrl-C and other stop signals to points at which it is safe to stop."""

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
    """Return the stop signals to handle. SIGHUP is left out under `nohup`."""
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [number for number in STOP_SIGNALS if not (under_nohup and number == signal.SIGHUP)]


def discard_dead_outputs() -> None:
    """Redirect stdout and stderr to /dev/null if their terminal or pipe has closed."""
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
    """Installs handlers that record the stop signals, for a main loop to poll."""

    def __init__(self) -> None:
        self._stop = self._abort = False
        self._first = 0.0
        self._parent = os.getppid()
        for number in stop_signals():
            signal.signal(number, self._note)

    @property
    def stop(self) -> bool:
        """Whether to finish the work in progress and then exit."""
        return self._stop or self.abort

    @property
    def abort(self) -> bool:
        """Whether to exit at once."""
        if not self._abort and self._launch_has_died():
            self._note(signal.SIGHUP, None)
        return self._abort

    def _launch_has_died(self) -> bool:
        """Detect the end of `ros2 launch`, which forwards no SIGHUP, SIGTERM or SIGKILL.

        The parent process changes, and the pipe through which it read our output closes.
        """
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
    """Collect signals in the yielded list. After `most`, raise `KeyboardInterrupt`."""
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
    """Defer the stop signals until the block ends, so that no handler raises inside it."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    handled = [n for n in STOP_SIGNALS if on_main_thread and callable(signal.getsignal(n))]
    received: list[int] = []
    try:
        with collected_signals(handled) as received:
            yield
    finally:
        for number in received:
            signal.raise_signal(number)
