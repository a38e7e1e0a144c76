"""Sharing a process with Dr.Jit, whose threads spin for 20 ms after each kernel."""

import gc
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from threading import RLock
from typing import Any

from radar_sim_ros.backend import dr

_lock = RLock()
_rests: list[tuple[Future[Any], int]] = []
"""The work that Dr.Jit's threads are making way for, if any, and how many they were."""


@contextmanager
def alone() -> Iterator[None]:
    """For using Dr.Jit, which hangs if another thread does too, and aborts the process if the
    garbage collector frees a Mitsuba scene while it records a kernel."""
    with _lock:
        collecting = gc.isenabled()
        try:
            gc.disable()
            yield
        finally:
            if collecting:
                gc.enable()


@contextmanager
def resting() -> Iterator[None]:
    """Kernels run on the calling thread alone."""
    threads = dr.thread_count()
    try:
        dr.set_thread_count(1)
        yield
    finally:
        dr.set_thread_count(threads)


def rest_for(work: Future[Any]) -> None:
    """As `resting`, up to the first `stir` after `work` is done."""
    with _lock:
        _rests[:] = [(work, _rests[0][1] if _rests else dr.thread_count())]
        dr.set_thread_count(1)


def stir(anyway: bool = False) -> None:
    with _lock:
        if _rests and (anyway or _rests[0][0].done()):
            dr.set_thread_count(_rests[0][1])
            _rests.clear()
