"""Finishing one frame while the next is traced. Dr.Jit is used by the caller's thread alone."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from threading import get_ident
from typing import Any, TypeVar

from radar_sim_ros.cores import rest_for, stir

T = TypeVar("T")

_queue = ThreadPoolExecutor(1, "behind")
_pending: set[Future[Any]] = set()


def behind(work: Callable[..., T], *arguments: Any) -> Future[T]:
    """Do `work` in the background, after all that was put there before."""
    rest_for(future := _queue.submit(work, *arguments))
    _pending.add(future)
    future.add_done_callback(_pending.discard)
    return future


def catch_up() -> None:
    """Wait until nothing is behind, waking no thread: it could queue behind one that spins."""
    wait(tuple(_pending))


def awaited(future: Future[T]) -> T:
    wait([future])
    stir()
    return future.result()


def overlapped(begun: Iterable[Future[T]]) -> Iterator[T]:
    """Results in order, each given once the next is begun. If that fails, it is still given."""
    ahead, waiting = iter(begun), list[Future[T]]()
    caller = get_ident()
    try:
        while True:
            try:
                waiting.append(next(ahead))
            except StopIteration:
                break
            except Exception:
                yield from map(awaited, waiting)
                raise
            if len(waiting) > 1:
                yield awaited(waiting.pop(0))
        yield from map(awaited, waiting)
    finally:
        # The garbage collector may end this on any thread, even the one that is behind.
        if get_ident() == caller:
            stir(anyway=True)
