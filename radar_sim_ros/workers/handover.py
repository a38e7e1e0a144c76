"""Begin a job in this process, which measures it, and pass it to workers if they will be faster."""

import statistics
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Generic, TypeVar

from radar_sim_ros.base.machine import peak_memory
from radar_sim_ros.workers.pool import MIN_TIMINGS, TIMINGS, Submitted, WorkerPool
from radar_sim_ros.workers.sizing import IMPORT_SECONDS, Workload, suitable_workers

T = TypeVar("T")


@dataclass(frozen=True)
class Handover(Generic[T]):
    pool: WorkerPool
    """It has no workers yet."""
    here: Callable[[Iterator[T]], Iterator[Any]]
    """Gives the results of some items in this process."""
    there: Callable[[T], Submitted]
    """Submits an item to the pool."""
    left: Callable[[int], float]
    """Estimates how many items are left, given how many are done."""
    group: Callable[[T], Hashable] = lambda item: item
    cards: Sequence[str] = ()
    load_seconds: float = 0.0
    """What this process has spent already that a worker must spend too."""
    buffer_bytes: int = 0
    """The results that each worker has in flight."""

    def results(self, items: Iterable[T]) -> Iterator[Any]:
        """Yield the results in order. This process goes on working while the workers load."""
        upcoming, rest = iter(items), list[T]()

        def until_workers_are_ready() -> Iterator[T]:
            last: Hashable = None
            for item in upcoming:
                if self.pool.ready and self.group(item) != last:
                    rest.append(item)
                    return
                last = self.group(item)
                yield item

        self.pool.quiet = True
        yield from self._measured(self.here(until_workers_are_ready()))
        self.pool.quiet = False
        if rest:
            yield from self.pool.in_order(map(self.there, chain(rest, upcoming)))

    def _measured(self, results: Iterator[Any]) -> Iterator[Any]:
        timings, started, deciding = deque[float](maxlen=TIMINGS), time.monotonic(), True
        for done, result in enumerate(results, 1):
            if done == 1:
                start_seconds = IMPORT_SECONDS + self.load_seconds + time.monotonic() - started
            else:
                timings.append(time.monotonic() - started)
            if deciding and len(timings) >= MIN_TIMINGS:
                left, size = self.left(done), peak_memory() + self.buffer_bytes
                work = Workload(left, left * statistics.median(timings), start_seconds, size)
                if (count := suitable_workers(work, self.cards)) > 1:
                    self.pool.grow(count, self.cards, optional=True)
                    deciding = False
            yield result
            started = time.monotonic()
