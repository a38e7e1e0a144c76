"""Frames on their way from the backlog, through the worker, to the outlet."""

import threading
from collections import deque
from concurrent.futures import Future
from typing import Protocol

from radar_sim_ros.frame import Frame
from radar_sim_ros.ros.node.backlog import Backlog, Job
from radar_sim_ros.ros.node.simulator_process import SimulatorProcess
from radar_sim_ros.scenario.request import FrameRequest


class Sink(Protocol):
    def wanted(self, radar: str) -> set[str]: ...

    def has_room(self, radar: str) -> bool: ...

    def send(self, job: Job, frame: Frame) -> None: ...


class FrameQueue:
    def __init__(self, worker: SimulatorProcess, outlet: Sink, latest: bool) -> None:
        self._worker, self._outlet = worker, outlet
        self.backlog = Backlog(latest)
        # With three, the worker traces one and finishes one while one is published; but they age.
        self._most_in_flight = 1 if latest else 3
        self._in_flight: deque[tuple[Job, Future[Frame]]] = deque()
        self._finished = threading.Event()
        self.made = self.unread = 0

    @property
    def left(self) -> int:
        """Frames asked for and not yet sent."""
        return len(self.backlog.jobs) + len(self._in_flight)

    @property
    def oldest(self) -> FrameRequest | None:
        if self._in_flight:
            return self._in_flight[0][0].request
        return self.backlog.jobs[0].request if self.backlog.jobs else None

    def advance(self) -> None:
        """Send what is finished and start what there is room for. Nothing here waits."""
        if not self._in_flight:
            self._worker.check()
        while self._in_flight and self._in_flight[0][1].done():
            job, future = self._in_flight[0]
            frame = future.result()
            if not self._outlet.has_room(frame.radar):
                break
            self._in_flight.popleft()
            self._outlet.send(job, frame)
            self.made += 1
        jobs = self.backlog.jobs
        while jobs and len(self._in_flight) < self._most_in_flight and self._worker.loaded.done():
            job = jobs.popleft()
            if outputs := self._outlet.wanted(job.request.radar):
                future = self._worker.submit(job.request, outputs)
                future.add_done_callback(lambda _: self._finished.set())
                self._in_flight.append((job, future))
            else:
                self.unread += 1

    def wait(self, seconds: float) -> None:
        """Sleep, but no longer than until the worker has finished a frame."""
        self._finished.wait(seconds)
        self._finished.clear()
