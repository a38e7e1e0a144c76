"""The threads of one `Simulator`, which finish a frame while the next one is traced."""

from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from threading import Event
from typing import Any, TypeVar

from radar_sim_ros.base.backend import dr
from radar_sim_ros.base.machine import cpu_quota
from radar_sim_ros.base.thread_pool import share, thread_pool
from radar_sim_ros.propagation.device.threads import jit_lock, jit_threads

T = TypeVar("T")


class _CallersThread(futures.Executor):
    """Runs each task at once, for a worker process that has one core."""

    def submit(self, task: Callable[..., T], /, *arguments: Any, **named: Any) -> Future[T]:
        future = Future[T]()
        try:
            future.set_result(task(*arguments, **named))
        except Exception as error:
            future.set_exception(error)
        return future

    def map(self, task: Any, *arguments: Any, **_: Any) -> Any:  # type: ignore[override]
        return map(task, *arguments)


class Executor:
    """A queue of jobs that run in order on one thread, and a thread pool for their tasks.

    The caller's thread traces, and is the only one that runs kernels. A job may wait for tasks and
    for earlier jobs. A task waits for nothing, so no order of submission can deadlock. The threads
    start on first use and end when the executor is garbage collected.
    """

    def __init__(self) -> None:
        self._open()

    def _open(self) -> None:
        self._cores = share.cores
        self._jobs: futures.Executor = _CallersThread()
        self._tasks: futures.Executor = self._jobs
        if self._cores != 1:
            self._jobs, self._tasks = ThreadPoolExecutor(1, "radar_sim_jobs"), thread_pool()
        self._last: list[Future[Any]] = []
        if self._cores or cpu_quota() < dr.thread_count():
            with jit_lock():
                jit_threads.resize(int(self._cores or cpu_quota()))

    def follow_share(self) -> None:
        """In a worker process, take up its present share of the cores."""
        if self._cores != share.cores:
            self.drain()
            self._open()

    def submit(self, job: Callable[..., T], *arguments: Any) -> Future[T]:
        """Queue a job, and limit Dr.Jit to one thread until it is done."""

        def run() -> T:
            try:
                return job(*arguments)
            finally:
                jit_threads.resume()

        jit_threads.pause()
        future = self._jobs.submit(run)
        future.add_done_callback(lambda done: jit_threads.resume() if done.cancelled() else None)
        self._last = [future]
        return future

    def drain(self) -> None:
        """Wait until every job is done."""
        wait(self._last)

    def start(self, task: Callable[..., T], *arguments: Any) -> Future[T]:
        """Start one task on the pool."""
        return self._tasks.submit(task, *arguments)

    def map(self, task: Callable[..., T], *arguments: Iterable[Any]) -> Iterator[T]:
        """Run a task for each set of arguments on the pool, and give the results in order."""
        return self._tasks.map(task, *arguments)

    @contextmanager
    def reserve_core(self) -> Iterator[None]:
        """Keep one of the pool's threads idle, so that the caller has a core to trace on.

        A task that shared the caller's core could be descheduled while it holds the GIL.
        """
        done = Event()
        try:
            if self._cores != 1:
                self._tasks.submit(done.wait)
            yield
        finally:
            done.set()

    def prefetch(self, begun: Iterable[Future[T]]) -> Iterator[T]:
        """Give each result in order, once the next future has been taken from `begun`.

        If taking one raises an error, the result before it is still given first.
        """
        upcoming, waiting = iter(begun), list[Future[T]]()
        with self.cancelled_by_interrupt():
            while True:
                try:
                    waiting.append(next(upcoming))
                except StopIteration:
                    break
                except Exception:
                    yield from (future.result() for future in waiting)
                    raise
                if len(waiting) > 1:
                    yield waiting.pop(0).result()
            yield from (future.result() for future in waiting)

    @contextmanager
    def cancelled_by_interrupt(self) -> Iterator[None]:
        """On Ctrl-C, cancel what has not started. Python would otherwise run it before exiting."""
        try:
            yield
        except KeyboardInterrupt:
            for pool in (self._jobs, self._tasks):
                pool.shutdown(wait=False, cancel_futures=True)
            self._open()
            raise
