"""The frames that have been asked for and not yet begun."""

from collections import deque
from dataclasses import dataclass

from radar_sim_ros.scenario.request import FrameRequest


@dataclass(frozen=True, eq=False)
class Job:
    request: FrameRequest
    shift: int = 0
    """Nanoseconds from its stamp to its place in a recording, after restarts of the simulator."""


class Backlog:
    """First in, first out. With `latest`, a radar's new frame takes the place of its last."""

    def __init__(self, latest: bool) -> None:
        self._latest = latest
        self.jobs: deque[Job] = deque()
        self.skipped = 0
        """The frames that gave way to a later one."""

    def add(self, job: Job) -> None:
        radar = job.request.radar
        for place, waiting in enumerate(self.jobs if self._latest else ()):
            if waiting.request.radar == radar:
                # It keeps the turn, or a fast radar would always go to the back.
                self.jobs[place] = job
                self.skipped += 1
                return
        self.jobs.append(job)
