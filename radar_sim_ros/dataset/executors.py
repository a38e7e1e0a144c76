"""Executors that make a data set's sequences, in this process or on a Ray cluster."""

import logging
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

from radar_sim_ros.dataset.manifest import SequenceInfo, versions
from radar_sim_ros.dataset.sampling import ScenarioSampler
from radar_sim_ros.dataset.template import Template
from radar_sim_ros.errors import SceneWarning, UserError

if TYPE_CHECKING:
    from radar_sim_ros.dataset.worker import SequenceWorker, Trial

Advance = Callable[[int], None]
"""Called often with the number of new frames. It may raise to stop the run."""
RETRIES = 3
POLL_SECONDS = 0.25


class InProcess:
    size = 1

    def __init__(self, sampler: ScenarioSampler) -> None:
        self._worker = _worker(sampler)

    def trial(self, info: SequenceInfo) -> "Trial":
        return self._worker.trial(info)

    def make(
        self, sequences: Sequence[SequenceInfo], folder: Path, scratch: Path, advance: Advance
    ) -> None:
        for info in sequences:
            self._worker.make(info, folder, scratch, partial(advance, 1))


@dataclass(frozen=True, eq=False)
class _Job:
    name: str
    template: Template
    versions: dict[str, str]
    threads: int
    """The thread count of each worker's ray tracer, which would otherwise use every core."""


class OnRay:
    """Runs one task per sequence. Ray reuses its processes, and each keeps its scene loaded."""

    def __init__(self, ray: Any, template: Template, limit: int | None) -> None:
        self._ray, self._limit = ray, limit
        self._job = ray.put(_Job(uuid4().hex, template, versions(), self._cpus // self.size))
        self._task = ray.remote(num_cpus=1, max_retries=RETRIES)(_on_worker)

    @property
    def _cpus(self) -> int:
        """The cluster's CPU count. It is not cached, as nodes may join."""
        return max(int(self._ray.cluster_resources().get("CPU", 0)), 1)

    @property
    def size(self) -> int:
        return min(self._cpus, self._limit or self._cpus)

    def trial(self, info: SequenceInfo) -> "Trial":
        trial: Trial = self._result(self._task.remote(self._job, info), info)
        return trial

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
def on_ray(address: str, template: Template, limit: int | None) -> Iterator[OnRay]:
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
        yield OnRay(ray, template, limit)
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
        from radar_sim_ros.base.backend import dr

        dr.set_thread_count(min(job.threads, os.cpu_count() or 1))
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
