"""Queues requested frames while they wait for a worker or a slow subscriber."""

import threading
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Protocol

from radar_sim_ros.frame import Frame
from radar_sim_ros.ros.node.simulators import Simulators
from radar_sim_ros.scenario.request import FrameRequest
from radar_sim_ros.scenario.scenario import Scenario


@dataclass(frozen=True, eq=False)
class Job:
    request: FrameRequest
    scenario: Scenario
    """The settings at the time of the request."""
    shift: int = 0
    """Nanoseconds from its stamp to its log time in a recording; non-zero after a restart."""
    latest: bool = False
    """Whether it was requested with pacing `latest`, so that a newer frame may replace it."""


class Backlog:
    """The requests that have not started."""

    def __init__(self) -> None:
        self.jobs: deque[Job] = deque()
        self.skipped = 0
        """How many frames a later one has replaced."""

    def add(self, job: Job) -> None:
        for place in range(-1, -len(self.jobs) - 1, -1) if job.latest else ():
            if not (waiting := self.jobs[place]).latest:
                break
            if waiting.request.radar == job.request.radar:
                # Keep the place in the queue, or a fast radar would always go to the back.
                self.jobs[place] = job
                self.skipped += 1
                return
        self.jobs.append(job)


class FrameSink(Protocol):
    def wanted(self, radar: str) -> set[str]: ...

    def adopt(self, job: Job) -> None: ...

    def has_room(self, radar: str) -> bool: ...

    def send(self, job: Job, frame: Frame) -> None: ...


class FrameQueue:
    def __init__(self, simulators: Simulators, publishers: FrameSink) -> None:
        self._simulators, self._publishers = simulators, publishers
        self.backlog = Backlog()
        self._in_flight: deque[tuple[Job, Future[Frame]]] = deque()
        self._finished = threading.Event()
        self.made = self.unread = 0

    @property
    def left(self) -> int:
        """The number of frames that are requested and not yet published."""
        return len(self.backlog.jobs) + len(self._in_flight)

    @property
    def workers(self) -> int:
        return self._simulators.ready

    @property
    def oldest(self) -> FrameRequest | None:
        if self._in_flight:
            return self._in_flight[0][0].request
        return self.backlog.jobs[0].request if self.backlog.jobs else None

    def advance(self) -> None:
        """Publish the finished frames and start as many as there is room for, without blocking."""
        if not self._in_flight:
            self._simulators.check()
        while self._in_flight and self._in_flight[0][1].done():
            job, future = self._in_flight[0]
            frame = future.result()
            if not self._publishers.has_room(frame.radar):
                break
            self._in_flight.popleft()
            self._publishers.send(job, frame)
            self.made += 1
        jobs = self.backlog.jobs
        # Several in flight overlap tracing, processing and publishing, but add latency.
        while jobs and len(self._in_flight) < (1 if jobs[0].latest else self._simulators.capacity):
            job = jobs.popleft()
            if outputs := self._publishers.wanted(job.request.radar):
                future = self._simulators.submit(job.scenario, job.request, outputs)
                future.add_done_callback(lambda _: self._finished.set())
                self._in_flight.append((job, future))
            else:
                self.unread += 1
                if not self._in_flight:
                    self._publishers.adopt(job)

    def wait(self, seconds: float) -> None:
        """Sleep for `seconds`, or until a worker finishes a frame."""
        self._finished.wait(seconds)
        self._finished.clear()
