"""Dr.Jit's lock and thread count. Dr.Jit has one of each for the whole process."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock, RLock

from radar_sim_ros.base.backend import dr

_jit_lock = RLock()


@contextmanager
def jit_lock() -> Iterator[None]:
    """Hold this while using Dr.Jit, which hangs if two threads use it at once.

    The garbage collector is off meanwhile: Dr.Jit aborts the process if a Mitsuba scene is freed
    while a kernel is being recorded.
    """
    with _jit_lock:
        collecting = gc.isenabled()
        try:
            gc.disable()
            yield
        finally:
            if collecting:
                gc.enable()


class _JitThreads:
    """Dr.Jit's worker threads spin for 20 ms after each kernel, which slows all other work.

    They are stopped while any `pause` lacks its `resume`. Kernels then run on the calling thread.
    """

    def __init__(self) -> None:
        self._lock, self._pauses, self._count = Lock(), 0, 0

    def pause(self) -> None:
        with _jit_lock, self._lock:
            if not self._pauses:
                self._count = dr.thread_count()
                dr.set_thread_count(1)
            self._pauses += 1

    def resume(self) -> None:
        """Any thread may call this during a trace, since it only adds workers."""
        with self._lock:
            self._pauses -= 1
            if not self._pauses:
                dr.set_thread_count(self._count)


jit_threads = _JitThreads()


@contextmanager
def single_threaded() -> Iterator[None]:
    """Run kernels on the calling thread alone, and leave the other cores free."""
    jit_threads.pause()
    try:
        yield
    finally:
        jit_threads.resume()
