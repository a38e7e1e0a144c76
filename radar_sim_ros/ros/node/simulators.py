"""The node's worker processes. Dr.Jit holds the GIL, and in the node would starve subscriptions."""

import time
from collections.abc import Callable, Collection
from concurrent.futures import Future

from radar_sim_ros.frame import Frame
from radar_sim_ros.scenario.request import FrameRequest
from radar_sim_ros.scenario.scenario import Scenario
from radar_sim_ros.workers.devices import cards_for_workers, choose_device
from radar_sim_ros.workers.frames import FramePool, buffer_bytes
from radar_sim_ros.workers.pool import GROUPS_IN_FLIGHT
from radar_sim_ros.workers.sizing import Workload, chosen_workers, runs_user_code, suitable_workers

REVIEW_SECONDS = 0.5


class Simulators:
    """A context manager. A lone frame gets every core, and a backlog gets more workers."""

    def __init__(self, scenario: Scenario, workers: int, warn: Callable[[str], object]) -> None:
        """With `workers` 0, their number suits the machine. `warn` is called on another thread."""
        choose_device(scenario)
        self._asked = workers or int(runs_user_code(scenario))
        self._pool = FramePool(scenario, elastic=True, warn=lambda text, _: warn(text))
        self._size, self._begun = 1, time.monotonic()
        self._reviewed_at = self._kept_up_at = self._begun
        self._start_seconds = 0.0
        self._cards: list[str] = []
        self._pool.grow(1)
        self._loaded = self._pool.submit("describe")[1]
        self.description: str | None = None
        """The simulator's `devices` and `material_report`, once `update` has found it loaded."""

    def __enter__(self) -> "Simulators":
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool.__exit__(*exception)

    @property
    def capacity(self) -> int:
        """How many frames in flight keep the workers busy."""
        return GROUPS_IN_FLIGHT * max(self._pool.ready, 1) * len(self._pool.scenario.radars)

    @property
    def ready(self) -> int:
        return self._pool.ready

    def submit(
        self, scenario: Scenario, request: FrameRequest, outputs: Collection[str]
    ) -> Future[Frame]:
        """Start a frame with the settings of `scenario`. It may fail with `UserError`."""
        self._pool.retune(scenario)
        return self._pool.frame(request, outputs)[1]

    def check(self) -> None:
        """Raise if a worker has died. Call when no frame is in flight."""
        self._pool.check()

    def update(self, backlog: int) -> None:
        """Start workers if they were asked for, or if the `backlog` of frames is worth it."""
        pool, now = self._pool, time.monotonic()
        if self.description is None and self._loaded.done():
            self.description, on_gpu = self._loaded.result()
            self._cards, self._start_seconds = cards_for_workers(on_gpu), now - self._begun
            pool.grow(chosen_workers(self._asked, self._cards), self._cards)
        stamps = backlog / len(pool.scenario.radars)
        if stamps <= GROUPS_IN_FLIGHT or (seconds := pool.call_seconds) is None:
            self._kept_up_at = now
        elif not self._asked and now > self._reviewed_at + REVIEW_SECONDS:
            self._reviewed_at = now
            if pool.ready == pool.size:
                # A backlog that a paused simulator keeps short is likely to last as long again.
                left = max(backlog * seconds / pool.size, now - self._kept_up_at)
                size = pool.peak_bytes + buffer_bytes(pool.scenario)
                work = Workload(stamps, left, self._start_seconds, size)
                if (count := suitable_workers(work, self._cards, pool.size)) > self._size:
                    self._size = count
                    pool.grow(count, self._cards, optional=True)
