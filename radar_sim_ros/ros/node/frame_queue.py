"""Queues requested frames while they wait for the simulator process or a slow subscriber."""

import threading
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Protocol

from radar_sim_ros.frame import Frame
from radar_sim_ros.ros.node.simulator_process import SimulatorProcess
from radar_sim_ros.scenario.request import FrameRequest


@dataclass(frozen=True, eq=False)
class Job:
    request: FrameRequest
    shift: int = 0
    """Nanoseconds from its stamp to its log time in a recording; non-zero after a restart."""


class Backlog:
    """The requests that have not started. With `latest`, a radar's new one replaces its last."""

    def __init__(self, latest: bool) -> None:
        self._latest = latest
        self.jobs: deque[Job] = deque()
        self.skipped = 0
        """How many frames a later one has replaced."""

    def add(self, job: Job) -> None:
        radar = job.request.radar
        for place, waiting in enumerate(self.jobs if self._latest else ()):
            if waiting.request.radar == radar:
                # Keep the place in the queue, or a fast radar would always go to the back.
                self.jobs[place] = job
                self.skipped += 1
                return
        self.jobs.append(job)


class FrameSink(Protocol):
    def wanted(self, radar: str) -> set[str]: ...

    def has_room(self, radar: str) -> bool: ...

    def send(self, job: Job, frame: Frame) -> None: ...


class FrameQueue:
    def __init__(self, worker: SimulatorProcess, publishers: FrameSink, latest: bool) -> None:
        self._worker, self._publishers = worker, publishers
        self.backlog = Backlog(latest)
        # Three overlap tracing, processing and publishing, but add latency.
        self._most_in_flight = 1 if latest else 3
        self._in_flight: deque[tuple[Job, Future[Frame]]] = deque()
        self._finished = threading.Event()
        self.made = self.unread = 0

    @property
    def left(self) -> int:
        """The number of frames that are requested and not yet published."""
        return len(self.backlog.jobs) + len(self._in_flight)

    @property
    def oldest(self) -> FrameRequest | None:
        if self._in_flight:
            return self._in_flight[0][0].request
        return self.backlog.jobs[0].request if self.backlog.jobs else None

    def advance(self) -> None:
        """Publish the finished frames and start as many as there is room for, without blocking."""
        if not self._in_flight:
            self._worker.check()
        while self._in_flight and self._in_flight[0][1].done():
            job, future = self._in_flight[0]
            frame = future.result()
            if not self._publishers.has_room(frame.radar):
                break
            self._in_flight.popleft()
            self._publishers.send(job, frame)
            self.made += 1
        jobs = self.backlog.jobs
        while jobs and len(self._in_flight) < self._most_in_flight and self._worker.loaded.done():
            job = jobs.popleft()
            if outputs := self._publishers.wanted(job.request.radar):
                future = self._worker.submit(job.request, outputs)
                future.add_done_callback(lambda _: self._finished.set())
                self._in_flight.append((job, future))
            else:
                self.unread += 1

    def wait(self, seconds: float) -> None:
        """Sleep for `seconds`, or until the simulator process finishes a frame."""
        self._finished.wait(seconds)
        self._finished.clear()
