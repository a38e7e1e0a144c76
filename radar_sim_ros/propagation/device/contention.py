"""Trace on fewer threads while other programs, such as Gazebo, use some of the cores.

Dr.Jit's threads spin, and each kernel waits for the last of them. So one thread too many makes a
trace slower than it is on a single core. No result depends on the number of threads.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil
from time import monotonic

from radar_sim_ros.base.machine import seconds_without_core
from radar_sim_ros.propagation.device.threads import jit_threads

MEASURED_SECONDS, LIMITED_SECONDS = 0.2, 3.0
"""All threads are tried for so much tracing. If they were too many twice in a row, fewer run for so
long. Once is not enough: a light load, such as the node's own process, sometimes reads as heavy."""


class Contention:
    def __init__(self) -> None:
        self._traced = self._waited = self._until = 0.0
        self._limit, self._last_free = 1, 0

    @contextmanager
    def on_free_cores(self) -> Iterator[None]:
        """Run a trace within this, and within `jit_lock`."""
        if (start := monotonic()) < self._until:
            with jit_threads.at_most(self._limit):
                yield
            return
        before = seconds_without_core()
        yield
        self._traced += monotonic() - start
        self._waited += seconds_without_core() - before
        if self._traced > MEASURED_SECONDS:
            # Each of the other threads has had about the same share of a core as this one.
            cores = jit_threads.count * (1 - self._waited / self._traced)
            free = max(ceil(cores - 0.6), 1)
            self._limit, self._last_free = max(free, self._last_free or jit_threads.count), free
            self._traced = self._waited = 0.0
            if self._limit < jit_threads.count:
                self._until = monotonic() + LIMITED_SECONDS


contention = Contention()
