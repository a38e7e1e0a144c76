"""Dr.Jit's lock and thread count. Dr.Jit has one of each for the whole process."""

import ctypes
import gc
from _thread import start_new_thread
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Lock, RLock

from radar_sim_ros.base.backend import dr

WAKE_SECONDS = 0.05

_jit_lock = RLock()
_unused: deque[object] = deque()
_pool = ctypes.CDLL(str(Path(dr.__file__).with_name("libnanothread.so")))
_pool.task_submit_dep.restype = ctypes.c_void_p
_pool.task_release.argtypes = [ctypes.c_void_p]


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
            _unused.clear()
            yield
        finally:
            if collecting:
                gc.enable()


class Held:
    """Holds Dr.Jit's arrays for any thread. They are freed once `jit_lock` can be had."""

    def __del__(self) -> None:
        _unused.append(vars(self).copy())
        vars(self).clear()
        if _jit_lock.acquire(blocking=False):
            try:
                _unused.clear()
            finally:
                _jit_lock.release()


def _stop_workers() -> None:
    """Do what `dr.set_thread_count(1)` does, without its rare deadlock.

    Dr.Jit's thread pool, nanothread, can miss a worker that falls asleep just as it is told to
    stop, and then waits for it forever while holding the GIL. Here the pool is called directly,
    which releases the GIL, and a second thread wakes such a worker with an empty task.
    """
    stopped = Event()

    def wake_workers() -> None:
        while not stopped.wait(WAKE_SECONDS):
            _pool.task_release(_pool.task_submit_dep(None, None, 0, 1, None, None, 0, None, 1, 0))

    start_new_thread(wake_workers, ())  # Thread.start would wait until it runs.
    try:
        _pool.pool_set_size(None, 1, 0)
    finally:
        stopped.set()


class _JitThreads:
    """Dr.Jit's worker threads spin for 20 ms after each kernel, which slows all other work.

    They are stopped while any `pause` lacks its `resume`. Kernels then run on the calling thread.
    """

    def __init__(self) -> None:
        self._lock, self._pauses, self.count = Lock(), 0, 0

    def pause(self) -> None:
        with _jit_lock, self._lock:
            if not self._pauses:
                self.count = dr.thread_count()
                if self.count > 1:
                    _stop_workers()
            self._pauses += 1

    def resume(self) -> None:
        """Any thread may call this during a trace, since it only adds workers."""
        with self._lock:
            self._pauses -= 1
            if not self._pauses and self.count > 1:
                dr.set_thread_count(self.count)

    def resize(self, count: int) -> None:
        """Set the number of threads that run kernels."""
        self.pause()
        self.count = count
        self.resume()

    @contextmanager
    def at_most(self, count: int) -> Iterator[None]:
        before = self.count
        self.resize(min(count, before))
        try:
            yield
        finally:
            self.resize(before)


jit_threads = _JitThreads()


@contextmanager
def single_threaded() -> Iterator[None]:
    """Run kernels on the calling thread alone, and leave the other cores free."""
    jit_threads.pause()
    try:
        yield
    finally:
        jit_threads.resume()
