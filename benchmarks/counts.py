"""Count what a frame asks of the device and of the host: python -m benchmarks.counts

These figures decide a GPU's frame time, and can be measured on any machine. Everything runs on one
core, and times are CPU times, so other work on the machine hardly changes them.
"""

import argparse
import os
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import get_ident
from typing import Any
from unittest.mock import patch

import numpy as np
import scipy.fft
from rich.console import Console
from rich.table import Table

from benchmarks.workload import city
from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.base.compiler.cpu import CpuKernel
from radar_sim_ros.base.thread_pool import share
from radar_sim_ros.pipeline.stages import Stages
from radar_sim_ros.propagation.device import kernels
from radar_sim_ros.propagation.solver import Solver
from radar_sim_ros.simulator import Simulator
from radar_sim_ros.synthesis.receiver import Receiver

COLUMNS = {
    "kernels": "Dr.Jit's compiled kernels launched",
    "built-in": "launches of Dr.Jit's own: compactions, prefix sums, fills and copies",
    "waits": "read-backs and syncs that follow a launch, and all compactions whose size is read",
    "reads": "arrays and single numbers read back",
    "uploads": "arrays sent by `upload` and `table`. Mitsuba's own copies are built-in launches",
    "singles": "uploads of a single number",
    "ours": "our own compiled kernels launched, FFTs and matrix products",
    "kernel ms": "in Dr.Jit's launches of both kinds",
    "our ms": "in our own kernels, FFTs and matrix products",
    "host ms": "in everything else, NumPy's other operations included",
}
STAGES = (
    (Solver, "snapshot", "scene update"),
    (Solver, "solve", "trace"),
    (Stages, "echoes", "synthesis"),
    (Receiver, "noise", "front end"),
    (Stages, "digitise", "front end"),
    (Stages, "process", "maps, cloud and labels"),
)
REST = "poses and the rest"
FLAT_ARRAYS = mi.Float, mi.Float64, mi.UInt32, mi.UInt64, mi.Int32, mi.Int64, mi.Bool
Place = tuple[str, str]
"""A stage, and the function within it."""


class Meter:
    """Cuts a frame at each call into Dr.Jit or a transform, and measures the pieces."""

    def __init__(self) -> None:
        self.pieces: list[tuple[Place, Counter[str]]] = []
        self._stage, self._launched, self._within = REST, False, set[int]()
        self._wall = self._cpu = 0.0
        self._finish_kernels = dr.sync_thread

    def frame(self, simulator: Simulator, index: int) -> None:
        self._wall, self._cpu = time.perf_counter(), time.process_time()
        simulator.frame(index)
        self._cut(None, Counter())

    def stage(self, owner: Any, name: str, stage: str) -> Any:
        original = getattr(owner, name)

        def measured(*arguments: Any, **keywords: Any) -> Any:
            self._cut(None, Counter())
            self._stage = stage
            value = original(*arguments, **keywords)
            self._cut(None, Counter())
            self._stage = REST
            return value

        return patch.object(owner, name, measured)

    def hook(self, owner: Any, name: str, kind: str) -> Any:
        original = getattr(owner, name)

        def measured(*arguments: Any, **keywords: Any) -> Any:
            found = _events(kind, arguments)
            if found is None or get_ident() in self._within:
                return original(*arguments, **keywords)
            self._within.add(get_ident())
            start = time.thread_time()
            try:
                return original(*arguments, **keywords)
            finally:
                if kind == "transform":
                    found.update({"ours": 1, "our ms": 1e3 * (time.thread_time() - start)})
                self._cut(arguments[0] if kind == "frozen" else None, found)
                self._within.remove(get_ident())

        return patch.object(owner, name, measured)

    def _cut(self, frozen: Any, found: Any) -> None:
        self._finish_kernels()
        wall = 1e3 * (time.perf_counter() - self._wall)
        cpu, launches = 1e3 * (time.process_time() - self._cpu), dr.kernel_history()
        for launch in launches:
            if found["reads"] and launch["type"] == dr.KernelType.Memcpy:
                continue  # It is the read itself.
            found["kernels" if launch["type"] == dr.KernelType.JIT else "built-in"] += 1
            self._launched = launch["type"] != dr.KernelType.Compress
            found["waits"] += not self._launched
        if found.pop("blocks", 0) and self._launched:
            found["waits"], self._launched = found["waits"] + 1, False
        # Dr.Jit times kernels by the wall clock. The rest is short, so it is seldom interrupted.
        own = cpu - found["our ms"]
        rest = wall - sum(launch["execution_time"] for launch in launches)
        found["host ms"] = max(min(own, rest), 0) if launches else own
        found["kernel ms"] = own  # `count` takes the least host time from it.
        self.pieces.append(((self._stage, _caller(frozen)), found))
        self._wall, self._cpu = time.perf_counter(), time.process_time()


def _events(kind: str, arguments: tuple[Any, ...]) -> Any:
    """Return what a call adds to the counts, or None if it does not concern the device."""
    if kind == "upload":
        return Counter(uploads=1, singles=int(arguments[0].size == 1))
    if kind == "read":
        on_device = dr.is_jit_v(arguments[0]) and arguments[0].state != dr.VarState.Literal
        return Counter(reads=1, blocks=1) if on_device else None
    return Counter(blocks=int(kind == "sync"), singles=int(kind == "opaque" and len(arguments) < 3))


def _caller(frozen: Any) -> str:
    """Name the frozen function, or else the nearest caller in the package outside `device/`."""
    if frozen and ".device." not in frozen.__module__:
        return f"{frozen.__module__.rpartition('.')[2]}.{frozen.__name__}"
    frame: Any = sys._getframe()
    while frame:
        path = Path(frame.f_code.co_filename)
        if "radar_sim_ros" in path.parts and path.parent.name not in ("device", "benchmarks"):
            return f"{path.stem}.{frame.f_code.co_name}"
        frame = frame.f_back
    return "other"


@contextmanager
def metered() -> Iterator[Meter]:
    meter = Meter()
    hooks: list[tuple[Any, str, str]] = [
        (kernels, "replay", "frozen"),
        (dr, "sync_thread", "sync"),
        (dr, "opaque", "opaque"),
        *((dr, name, "launch") for name in ("eval", "make_opaque", "compress", "cumsum")),
        *((dr.ArrayBase, name, "read") for name in ("numpy", "__dlpack__", "__bool__", "item")),
        *((array, "__getitem__", "read") for array in FLAT_ARRAYS),
        (kernels, "copy_to_device", "upload"),
        (CpuKernel, "__call__", "transform"),
        (np, "matmul", "transform"),
        *((scipy.fft, name, "transform") for name in scipy.fft.__all__ if "fft" in name[:5]),
    ]
    with ExitStack() as stack:
        for hook in hooks:
            stack.enter_context(meter.hook(*hook))
        for stage in STAGES:
            stack.enter_context(meter.stage(*stage))
        dr.kernel_history_clear()
        yield meter


def count(scenario: dict[str, Any], repeats: int) -> dict[Place, Counter[str]]:
    """Measure frame 3 after frame 2 `repeats` times, and keep the least time of each piece."""
    share.cores = 1
    dr.set_flag(dr.JitFlag.KernelHistory, True)
    simulator, least = Simulator(scenario), dict[tuple[Place, int], Counter[str]]()
    for index in (1, 3):
        simulator.frame(index)
    for _ in range(repeats):
        simulator.frame(2)
        with metered() as meter:
            meter.frame(simulator, 3)
        seen = Counter[Place]()
        for place, found in meter.pieces:
            seen[place] += 1
            known = least.setdefault((place, seen[place]), found)
            least[place, seen[place]] = Counter({k: min(known[k], found[k]) for k in found})
    totals: dict[Place, Counter[str]] = defaultdict(Counter)
    for (place, _), found in least.items():
        found["kernel ms"] -= found["host ms"]
        totals[place].update(found)
    return totals


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--rays", type=int, default=100_000)
    parser.add_argument("--by", choices=("stage", "module", "function"), default="stage")
    options = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    rows: dict[str, Counter[str]] = defaultdict(Counter)
    whole = Counter[str]()
    for (stage, function), found in count(city(options.rays), options.repeats).items():
        rows[stage].update(found)
        whole.update(found)
        if options.by != "stage":
            name = function if options.by == "function" else function.partition(".")[0]
            rows[f"  {stage[:5]}: {name}"].update(found)
    table = Table("", *COLUMNS, box=None)
    for name, found in (rows | {"whole frame": whole}).items():
        table.add_row(name, *(f"{found[c]:.{int('ms' in c)}f}" for c in COLUMNS))
    Console(width=140).print(table)
    print("\n".join(f"{name}: {meaning}" for name, meaning in COLUMNS.items()))


if __name__ == "__main__":
    main()
