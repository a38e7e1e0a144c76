"""A pool of worker processes that each hold the same job."""

import re
import statistics
import time
import warnings
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from dataclasses import replace
from threading import RLock
from typing import Any

from typing_extensions import Self

from radar_sim_ros.base.machine import usable_cores
from radar_sim_ros.errors import UserError
from radar_sim_ros.workers.channel import packed
from radar_sim_ros.workers.devices import VISIBLE
from radar_sim_ros.workers.process import Call, Worker
from radar_sim_ros.workers.serve import Reply

GROUPS_IN_FLIGHT = 3
"""For each worker: one group that it makes, one that is next, and one that waits to be taken."""
MAX_IN_FLIGHT = 4096
MAX_HISTORY = 1000
"""After this many calls to all workers, a new worker would take too long to catch up."""
POLL_SECONDS = 0.25
MIN_TIMINGS, TIMINGS = 3, 9
"""How many of the latest calls are timed, so that one that compiled a kernel does not count."""

Submitted = tuple[Hashable, Future[Any]]
"""A call's group and its result."""


class WorkerPool:
    """A context manager that kills its workers at the end. It has none until it is told to `grow`.

    If a worker dies, its calls fail with `UserError`, as do all that have not started.
    """

    def __init__(
        self,
        job: str,
        *arguments: object,
        depth: int = 2,
        elastic: bool = False,
        warn: Callable[[str, type[Warning]], object] = warnings.warn,
    ) -> None:
        """Each worker builds the class `job`, given as `module:name`, from the `arguments`.

        A worker is given `depth` groups of calls at a time. The cores are divided among all the
        workers or, if `elastic`, among those that have work. `warn` is given each of their
        warnings once, on another thread.
        """
        self._job, self._depth, self._elastic, self._warn = (job, arguments), depth, elastic, warn
        self.quiet = False
        """Set while this process makes the same calls as the workers, and gives their warnings."""
        self._lock, self._cores = RLock(), usable_cores()
        self._workers: list[Worker] = []
        self._optional: set[Worker] = set()
        self._history: list[Call] | None = []
        self._queue: deque[Call] = deque()
        self._last: tuple[Hashable, Worker] | None = None
        self._failure: Exception | None = None
        self._warned: set[str] = set()
        self._timings: deque[float] = deque(maxlen=TIMINGS)
        self.peak_bytes = 0
        """The most memory that any worker has had."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._failure = self._failure or UserError("the workers have been stopped")
            workers = list(self._workers)
        for worker in workers:
            worker.kill()
        for worker in workers:
            worker.close()

    @property
    def size(self) -> int:
        return len(self._workers)

    @property
    def ready(self) -> int:
        """How many workers have built their job and caught up."""
        return sum(worker.ready for worker in self._workers)

    @property
    def call_seconds(self) -> float | None:
        """How long a worker now takes for a call, once that is known."""
        with self._lock:
            enough = len(self._timings) >= MIN_TIMINGS
            return statistics.median(self._timings) if enough else None

    def check(self) -> None:
        """Raise if a worker could not start, or has died."""
        if self._failure:
            raise self._failure

    def grow(self, size: int, cards: Sequence[str] | None = None, optional: bool = False) -> None:
        """Start workers until there are `size`. Nothing starts after `MAX_HISTORY` calls to all.

        Worker n sees only GPU `cards[n]`, and none if there are no `cards`. With None it sees what
        this process does. An `optional` worker that fails to start is left out.
        """
        with self._lock:
            if self._history is None or self._failure or size <= self.size:
                return
            first = Call(packed(self._job), quiet=self.quiet)
            for number in range(self.size, size):
                visible = {} if cards is None else {VISIBLE: "".join(cards[number : number + 1])}
                try:
                    worker = Worker(visible, self._take_reply, self._take_end)
                except OSError as error:
                    if optional:
                        return
                    raise UserError(
                        f"cannot start worker {number + 1}: {error.strerror}; use fewer workers"
                    ) from None
                self._workers.append(worker)
                self._optional |= {worker} if optional else set()
                for call in (first, *self._history):
                    worker.send(call, max(self._cores // size, 1))

    def submit(self, method: str, *arguments: object, group: Hashable = None) -> Submitted:
        """Have one worker call its job's method. Consecutive calls of a `group` share a worker."""
        future = Future[Any]()
        call = Call(packed((method, arguments)), future, object() if group is None else group)
        with self._lock:
            self._queue.append(call)
            self._dispatch()
        return call.group, future

    def broadcast(self, method: str, *arguments: object) -> None:
        """Have every worker, including later ones, make this call in its turn.

        Its result is dropped, and so is an error, which the calls that depend on it will repeat.
        """
        call = Call(packed((method, arguments)), quiet=self.quiet)
        with self._lock:
            self._queue.append(call)
            self._dispatch()

    def in_order(
        self, submitted: Iterable[Submitted], waiting: Callable[[], object] = int
    ) -> Iterator[Any]:
        """Yield the results in order, and take enough of `submitted` to keep the workers busy.

        If taking one raises an error, the earlier results come first. `waiting` is called often.
        """
        upcoming, window, groups = iter(submitted), deque[Submitted](), 0

        def oldest() -> Any:
            nonlocal groups
            group, future = window.popleft()
            groups -= not window or window[0][0] != group
            while not wait([future], POLL_SECONDS).done:
                waiting()
            return future.result()

        while True:
            try:
                group, future = next(upcoming)
            except StopIteration:
                break
            except Exception:
                while window:
                    yield oldest()
                raise
            groups += not window or window[-1][0] != group
            window.append((group, future))
            while groups > GROUPS_IN_FLIGHT * self.size or len(window) >= MAX_IN_FLIGHT:
                yield oldest()
        while window:
            yield oldest()

    def _dispatch(self) -> None:
        while self._queue:
            call = self._queue[0]
            if self._failure:
                if call.future:
                    call.future.set_exception(self._failure)
            elif not call.future:
                self._send_to_all(call)
            elif worker := self._worker_for(call):
                self._last = call.group, worker
                worker.send(call, self._cores_for(worker))
            else:
                return
            self._queue.popleft()

    def _send_to_all(self, call: Call) -> None:
        for worker in self._workers:
            worker.send(call, self._cores_for(worker))
        if self._history is not None and len(self._history) < MAX_HISTORY:
            self._history.append(replace(call, quiet=True))
        else:
            self._history = None

    def _worker_for(self, call: Call) -> Worker | None:
        if self._last and self._last[0] == call.group:
            return self._last[1]
        free = (w for w in self._workers if w.ready and w.groups < self._depth)
        return min(free, key=lambda worker: worker.groups, default=None)

    def _cores_for(self, worker: Worker) -> int:
        sharing = self._workers
        if self._elastic and self._queue[-1].group == self._queue[0].group:
            sharing = [w for w in sharing if w is worker or w.groups or not w.ready]
        each, spare = divmod(self._cores, len(sharing))
        return max(each + (sharing.index(worker) < spare), 1)

    def _take_reply(self, worker: Worker, reply: Reply) -> None:
        for text, category in reply.warnings:
            # Workers meet a scene's problem at different frames, and so measure it differently.
            key = re.sub(r" \d[\d.e+-]* m ", " ", text)
            with self._lock:
                new = key not in self._warned
                self._warned.add(key)
            if new:
                self._warn(text, category)
        if error := reply.error:
            if not isinstance(error, UserError):
                error.__cause__ = RuntimeError(f"in a worker process:\n{reply.traceback}")
            if not worker.ready:
                raise error
        with self._lock:
            call, now = worker.calls.popleft(), time.monotonic()
            self.peak_bytes = max(self.peak_bytes, reply.peak_bytes)
            if call.future:
                self._timings.append(now - max(call.sent_at, worker.idle_since))
            worker.idle_since = now
            worker.ready |= not worker.calls
            self._dispatch()
        if call.future and error:
            call.future.set_exception(error)
        elif call.future:
            call.future.set_result(reply.value)

    def _take_end(self, worker: Worker, error: Exception) -> None:
        with self._lock:
            if worker in self._optional and not worker.ready and not self._failure:
                self._workers.remove(worker)
                return
            self._failure = self._failure or error
            for call in worker.calls:
                if call.future:
                    call.future.set_exception(error)
            self._dispatch()
