"""Executors that make a data set's sequences, on this machine or on a Ray cluster."""

import logging
import math
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from radar_sim_ros.base.machine import usable_cores
from radar_sim_ros.base.thread_pool import share
from radar_sim_ros.dataset.manifest import SequenceInfo, versions
from radar_sim_ros.dataset.sampling import ScenarioSampler
from radar_sim_ros.dataset.template import Template
from radar_sim_ros.errors import SceneWarning, UserError
from radar_sim_ros.scenario.request import FrameRequest, scripted_requests
from radar_sim_ros.scenario.scenario import Scenario
from radar_sim_ros.workers.devices import (
    VISIBLE,
    cards_are_faster,
    cards_for_workers,
    choose_device,
)
from radar_sim_ros.workers.pool import Submitted, WorkerPool
from radar_sim_ros.workers.sizing import Workload, chosen_workers, runs_user_code, suitable_workers

if TYPE_CHECKING:
    from radar_sim_ros.dataset.worker import SequenceWorker, Trial

Advance = Callable[[int], None]
"""Called often with the number of new frames. It may raise to stop the run."""
RETRIES = 3
POLL_SECONDS = 0.25
JOB = "radar_sim_ros.dataset.worker:SequenceWorker"
MIN_SHARED_FRAMES = 4
"""Workers share a sequence only if each gets this many frames for setting it up."""


class OnThisMachine:
    """Makes sequences in this process, or in worker processes."""

    def __init__(self, sampler: ScenarioSampler, scenario: Scenario, workers: int | None) -> None:
        """`scenario` is that of a typical sequence."""
        choose_device(scenario)
        self._template, self._worker = sampler.template, _worker(sampler)
        self._asked = 1 if workers is None and runs_user_code(scenario) else workers
        self._cards: list[str] = []
        self._shares_sequences = False
        self.size = 1

    def trial(self, info: SequenceInfo) -> "Trial":
        return self._worker.trial(info)

    def prepare(self, trial: "Trial", sequences: int, frames: int) -> float:
        """Choose the number of workers, and return the seconds that they will take."""
        self._cards, seconds = cards_for_workers(trial.on_gpu), trial.frame_seconds * frames
        if self._asked:
            size = chosen_workers(self._asked, self._cards, frames)
        else:
            work = Workload(frames, seconds, trial.start_seconds, trial.worker_bytes)
            size = suitable_workers(work, self._cards)
        few, long = sequences < 4 * size, frames >= MIN_SHARED_FRAMES * size * sequences
        self._shares_sequences = few and long
        self.size = size if self._shares_sequences else min(size, sequences)
        if self._cards or self.size == 1:
            return seconds / self.size
        return max(trial.cpu_seconds * frames / usable_cores(), seconds / self.size)

    def make(
        self, sequences: Sequence[SequenceInfo], folder: Path, scratch: Path, advance: Advance
    ) -> None:
        if self.size == 1:
            for info in sequences:
                self._worker.make(info, folder, scratch, partial(advance, 1))
            return
        poll, count = partial(advance, 0), partial(advance, 1)
        with WorkerPool(JOB, self._template, depth=1 + self._shares_sequences) as pool:
            pool.grow(self.size, self._cards)
            if self._shares_sequences:
                for info in sequences:
                    sampled = self._worker.checked(info)
                    frames = pool.in_order(self._frames(pool, info, sampled.scenario), poll)
                    self._worker.write(info, sampled, frames, folder, scratch, count, self.size)
            else:
                submitted = (pool.submit("make", info, folder, scratch) for info in sequences)
                for info, _ in zip(sequences, pool.in_order(submitted, poll), strict=True):
                    advance(sum(info.frames.values()))

    def _frames(
        self, pool: WorkerPool, info: SequenceInfo, scenario: Scenario
    ) -> Iterator[Submitted]:
        firsts: dict[str, FrameRequest] = {}
        for request in scripted_requests(scenario, self._template.options.frames):
            firsts.setdefault(request.radar, request)
            earlier = list(firsts.values())
            yield pool.submit("frame", info, request, earlier, group=(info.index, request.stamp))


@dataclass(frozen=True, eq=False)
class _Job:
    name: str
    template: Template
    versions: dict[str, str]
    threads: int
    """The thread count of each worker's ray tracer, which would otherwise use every core."""
    on_gpu: bool


class OnRay:
    """Runs one task per sequence. Ray reuses its processes, and each keeps its scene loaded."""

    def __init__(self, ray: Any, template: Template, scenario: Scenario, limit: int | None) -> None:
        """`scenario` is that of a typical sequence."""
        self._ray, self._limit = ray, limit
        cards = int(ray.cluster_resources().get("GPU", 0))
        self._cards = cards if cards_are_faster(scenario, cards, self._cpus) else 0
        threads, on_gpu = max(self._cpus // self.size, 1), self._cards > 0
        self._job = ray.put(_Job(uuid4().hex, template, versions(), threads, on_gpu))
        # Without max_calls, Ray would end a GPU's process, and its scene, after each task.
        options = {"num_gpus": int(on_gpu), "max_calls": 0, "max_retries": RETRIES}
        self._task = ray.remote(num_cpus=1, **options)(_on_worker)

    @property
    def _cpus(self) -> int:
        """The cluster's CPU count. It is not cached, as nodes may join."""
        return max(int(self._ray.cluster_resources().get("CPU", 0)), 1)

    @property
    def size(self) -> int:
        return min(self._cards or self._cpus, self._limit or self._cpus)

    def trial(self, info: SequenceInfo) -> "Trial":
        trial: Trial = self._result(self._task.remote(self._job, info), info)
        return trial

    def prepare(self, trial: "Trial", sequences: int, frames: int) -> float:
        """Return the seconds that the sequences will take."""
        return trial.frame_seconds * frames / sequences * math.ceil(sequences / self.size)

    def make(
        self, sequences: Sequence[SequenceInfo], folder: Path, scratch: Path, advance: Advance
    ) -> None:
        waiting, running = iter(sequences), dict[Any, SequenceInfo]()
        try:
            while True:
                # Queue more tasks than there are CPUs, so that an autoscaling cluster grows.
                for info in islice(waiting, max((self._limit or 2 * self.size) - len(running), 0)):
                    running[self._task.remote(self._job, info, (folder.absolute(), scratch))] = info
                if not running:
                    return
                done, _ = self._ray.wait(list(running), timeout=POLL_SECONDS)
                advance(0)
                for task in done:
                    self._result(task, running[task])
                    advance(sum(running.pop(task).frames.values()))
        finally:
            for task in running:
                self._ray.cancel(task, force=True)

    def _result(self, task: Any, info: SequenceInfo) -> Any:
        try:
            result, warned = self._ray.get(task)
        except self._ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None)
            if isinstance(cause, UserError):
                raise UserError(str(cause)) from None
            raise UserError(f"sequence {info.index} failed on Ray: {error}") from None
        for warning in warned:
            warnings.warn(warning, stacklevel=2)
        return result


@contextmanager
def on_ray(
    address: str, template: Template, scenario: Scenario, limit: int | None
) -> Iterator[OnRay]:
    """Connect to Ray. `address` is `auto`, `local` or a head node's HOST:PORT."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise UserError(
            "--ray needs Ray; in this project's checkout, run pip install '.[ray]'"
        ) from None
    own: dict[str, Any] = {"include_dashboard": False} if address == "local" else {}
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **own)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise UserError(f"--ray {address}: cannot reach a cluster: {error}") from None
    try:
        yield OnRay(ray, template, scenario, limit)
    finally:
        ray.shutdown()


_workers: dict[str, "SequenceWorker"] = {}
"""In a Ray worker's process, the worker of the latest job."""


def _on_worker(
    job: _Job, info: SequenceInfo, folders: tuple[Path, Path] | None = None
) -> tuple[Any, list[Warning | str]]:
    """Return a task's result and its warnings, since nobody sees what a worker prints."""
    with warnings.catch_warnings(record=True) as caught:
        result = _run(job, info, folders)
    return result, [item.message for item in caught if issubclass(item.category, SceneWarning)]


def _run(job: _Job, info: SequenceInfo, folders: tuple[Path, Path] | None) -> Any:
    """Make the sequence or, with no `folders`, run its trial."""
    host = os.uname().nodename
    if job.name not in _workers:
        for name, version in versions().items():
            if version != job.versions[name]:
                raise UserError(f"{host} has {name} {version}, and needs {job.versions[name]}")
        if not job.on_gpu:
            os.environ[VISIBLE] = ""  # Ray shows every GPU to a task that asks for none.
        share.cores = min(job.threads, usable_cores())
        _workers.clear()
        _workers[job.name] = _worker(ScenarioSampler(job.template))
    if folders is None:
        return _workers[job.name].trial(info)
    if not folders[1].is_dir():
        raise UserError(f"{folders[0]}: {host} does not see it; write to a shared file system")
    return _workers[job.name].make(info, *folders)


def _worker(sampler: ScenarioSampler) -> "SequenceWorker":
    """Create a worker. The import is late, so that a cluster's driver needs no LLVM."""
    from radar_sim_ros.dataset.worker import SequenceWorker

    return SequenceWorker(sampler)
