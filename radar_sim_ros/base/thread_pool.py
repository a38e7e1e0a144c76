"""A thread for each core, for NumPy, SciPy and compiled loops that release the GIL."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from radar_sim_ros.base.machine import usable_cores

MAX_THREADS = 16

Map = Callable[..., Iterator[Any]]
"""Called as the built-in `map` is. A thread pool's `map` is one."""


@dataclass
class _Share:
    cores: int | None = None
    """In a worker process, how many of the machine's cores are its own."""


share = _Share()


def pool_size() -> int:
    return min(share.cores or usable_cores(), len(os.sched_getaffinity(0)), MAX_THREADS)


def thread_pool() -> ThreadPoolExecutor:
    """Return a pool whose threads are pinned to separate cores.

    Unpinned, Linux tends to wake them all on one core after a busy period.
    """
    cores, count = sorted(os.sched_getaffinity(0)), pool_size()
    shares = [cores[first::count] for first in range(count)]
    return ThreadPoolExecutor(count, "radar_sim", lambda: os.sched_setaffinity(0, shares.pop()))
