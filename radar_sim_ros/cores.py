"""Sharing a process with Dr.Jit, whose threads spin for 20 ms after each kernel."""

import gc
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from radar_sim_ros.backend import dr

_rests: list[tuple[Future[Any], int]] = []
"""The work that Dr.Jit's threads are making way for, if any, and how many they were."""


@contextmanager
def resting() -> Iterator[None]:
    """Kernels run on the calling thread alone."""
    threads = dr.thread_count()
    dr.set_thread_count(1)
    try:
        yield
    finally:
        dr.set_thread_count(threads)


def rest_for(work: Future[Any]) -> None:
    """As `resting`, up to the first `stir` after `work` is done."""
    _rests[:] = [(work, _rests[0][1] if _rests else dr.thread_count())]
    dr.set_thread_count(1)


def stir() -> None:
    if _rests and _rests[0][0].done():
        dr.set_thread_count(_rests.pop()[1])


@contextmanager
def uncollected() -> Iterator[None]:
    """Without Python's garbage collector, which could free a Mitsuba scene at any time and from
    any thread. Dr.Jit aborts the process if that happens while it records a kernel."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()
