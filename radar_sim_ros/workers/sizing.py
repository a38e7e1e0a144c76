"""How many workers suit a job and the machine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from radar_sim_ros.base.machine import free_memory, usable_cores
from radar_sim_ros.products import PRODUCTS
from radar_sim_ros.scenario.scenario import Scenario

IMPORT_SECONDS = 2.0
"""What a new process takes before it loads a scene."""
MEMORY_MARGIN = 1.3
"""Later frames may need this many times the memory of the first ones."""


@dataclass(frozen=True)
class Workload:
    """What is left of a job, as measured on its start by one process with every core."""

    tasks: float
    seconds: float
    """For all the tasks."""
    start_seconds: float
    """From nothing to a process's first result."""
    worker_bytes: int
    """The memory of one more process, with its results in flight."""


def suitable_workers(work: Workload, cards: Sequence[str] = (), running: int = 0) -> int:
    """Return the fastest number of workers, counting those `running`. 1 means: stay as we are."""
    processors = len(cards) or usable_cores()
    if processors == 1:
        return 1
    # With few cores, threads use them almost as well, and loading takes them from the work.
    if work.seconds < work.start_seconds * (1 + 4 / (processors - 1)):
        return 1
    fitting = running + free_memory() / (MEMORY_MARGIN * work.worker_bytes)
    return max(math.floor(min(processors, work.tasks, fitting)), 1)


def chosen_workers(asked: int, cards: Sequence[str], tasks: float = math.inf) -> int:
    """Limit a user's number of workers to one a task, and one a card."""
    return max(int(min(asked, len(cards) or asked, tasks)), 1)


def runs_user_code(scenario: Scenario) -> bool:
    """Whether frames pass through a user's code, which may keep state from one to the next."""
    computes = (PRODUCTS[name].compute for radar in scenario.radars for name in radar.outputs)
    return any(radar.effects or radar.processing.processor for radar in scenario.radars) or any(
        not getattr(compute, "__module__", "").startswith("radar_sim_ros.") for compute in computes
    )
