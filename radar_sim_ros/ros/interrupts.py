"""Ctrl-C, taken at a moment of our choosing rather than as an exception anywhere."""

import math
import signal
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
ECHO_SECONDS = 1.0
"""One key press can arrive twice: from the terminal, and passed on by `ros2 launch`."""


class Interrupts:
    """From its making on, notes SIGINT and SIGTERM for a main loop to act upon."""

    def __init__(self) -> None:
        self.stop = False
        """Finish what has been started, then end."""
        self.abort = False
        """End now."""
        self._first = 0.0
        for number in STOP_SIGNALS:
            signal.signal(number, self._note)

    def _note(self, number: int, _: object) -> None:
        now = time.monotonic()
        if not self.stop:
            self.stop, self._first = True, now
        self.abort |= number == signal.SIGTERM or now - self._first > ECHO_SECONDS


@contextmanager
def noted(numbers: Iterable[int], most: float = math.inf) -> Iterator[list[int]]:
    """Yields a list that gains these signals. One beyond the `most` raises `KeyboardInterrupt`."""
    received: list[int] = []

    def note(number: int, _: object) -> None:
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
        with noted(handled) as received:
            yield
    finally:
        for number in received:
            signal.raise_signal(number)
