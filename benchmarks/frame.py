"""Time each stage and the whole frame, ours beside the baseline: python -m benchmarks.frame"""

import argparse
import math
import multiprocessing
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil
from rich.console import Console
from rich.table import Table

from benchmarks.stock import Stock, matrix_product
from benchmarks.workload import city
from radar_sim_ros.base.frozen_gc import frozen_gc
from radar_sim_ros.base.machine import peak_memory, usable_cores
from radar_sim_ros.processing.processor import Processor
from radar_sim_ros.propagation.device.threads import single_threaded
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.recording.bag_writer import BagWriter
from radar_sim_ros.recording.encoded import encoded
from radar_sim_ros.scenario.request import scripted_request
from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.simulator import Simulator
from radar_sim_ros.synthesis.receiver import Receiver
from radar_sim_ros.workers.devices import choose_device

WARM_UP = 2
"""The number of initial frames that are not timed, since kernels compile in them."""
WHOLE = "whole frame"
IN_A_RUN = "whole frame, in a run"
"""The mean over a long `radar-sim run`, with its workers and its bag. The baseline writes none."""
RUN_FRAMES_PER_CORE = 30


@dataclass(frozen=True)
class Result:
    milliseconds: dict[str, float]
    """The median of each stage."""
    paths: float
    megabytes: float
    """Peak resident memory of the process."""


class Stopwatch:
    def __init__(self) -> None:
        self._seconds: dict[str, list[float]] = defaultdict(list)
        self._paths: list[int] = []

    def __call__(self, stage: str, work: Callable[..., Any], *arguments: Any) -> Any:
        start = time.perf_counter()
        value = work(*arguments)
        self._seconds[stage].append(time.perf_counter() - start)
        if isinstance(value, Paths):
            self._paths.append(len(value))
        return value

    def result(self) -> Result:
        medians = {k: 1e3 * float(np.median(v[WARM_UP:])) for k, v in self._seconds.items()}
        peak = peak_memory() / 1e6
        return Result(medians, float(np.median(self._paths[WARM_UP:] or 0)), peak)


def in_new_process(run: Callable[..., Any], *arguments: Any) -> Any:
    """Call `run` in a new process, so that its peak memory is measured alone."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(run, *arguments).result()


def finish(
    watch: Stopwatch, adc: Any, receiver: Receiver, processor: Processor, index: int
) -> None:
    """The stages after synthesis, for which the baseline borrows our code."""
    watch("front end", lambda: receiver.digitise(adc, receiver.noise(index), 0))

    def process() -> None:
        spectrum = processor.spectrum(adc)
        processor.range_doppler(spectrum)
        processor.range_azimuth(spectrum)
        processor.detect(spectrum)

    watch("maps and cloud", process)


def ours(scenario: dict[str, Any], frames: int) -> Result:
    simulator, watch = Simulator(scenario), Stopwatch()
    radar, tracer = simulator.scenario.radar(), simulator.tracer
    receiver = Receiver(radar.sensor, parallel=simulator.executor.map)
    processor = Processor(radar.sensor, radar.processing)
    for index in range(WARM_UP + frames):
        poses = scripted_request(simulator.scenario, None, index).poses[1]
        snapshot = watch("scene update", tracer.snapshot, radar, radar.pose_times(index)[1], poses)
        paths = watch("paths", tracer.solve, radar, snapshot)
        with single_threaded():
            adc = watch("synthesis", receiver.echoes, paths)
            finish(watch, adc, receiver, processor, index)
    # Timed separately, through the call that users make. It also labels the objects and the cloud.
    for index in range(WARM_UP + frames):
        watch(WHOLE, simulator.frame, index)
    return watch.result()


def in_a_run(scenario: dict[str, Any], frames: int) -> tuple[float, float, int]:
    """Return the wall time a frame, this process's CPU time a frame, and the number of workers.

    The run repeats the frames that the baseline is timed on, as the street changes further on.
    """
    simulator, process, cores = Simulator(scenario), psutil.Process(), usable_cores()
    requests = (scripted_request(simulator.scenario, None, WARM_UP + n % frames) for n in count())
    run = simulator.simulate_all(requests, "auto", lambda _: math.inf, encoded)
    with (
        TemporaryDirectory() as name,
        BagWriter(Path(name), simulator.scenario) as bag,
        closing(run),
    ):
        written = (bag.write(frame, n // frames * frames * 10**8) for n, frame in enumerate(run))
        list(islice(written, WARM_UP + frames))
        # Go on until the workers have taken over, and the last is past its first frames.
        made_here, submit = [True], simulator.submit
        simulator.submit = lambda request: made_here.append(True) or submit(request)
        while made_here and process.children():
            made_here.clear()
            list(islice(written, 4 * cores))
        timed = math.ceil(RUN_FRAMES_PER_CORE * cores / frames) * frames
        list(islice(written, timed))
        with frozen_gc():
            wall, cpu = time.perf_counter(), time.process_time()
            list(islice(written, timed))
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        return 1e3 * wall / timed, 1e3 * cpu / timed, len(process.children())


def baseline(scenario: dict[str, Any], frames: int) -> Result:
    simulator, watch = Simulator(scenario), Stopwatch()
    radar, stock = simulator.scenario.radar(), Stock(simulator)
    receiver, processor = Receiver(radar.sensor), Processor(radar.sensor, radar.processing)

    def frame(index: int) -> None:
        watch("scene update", stock.update, index)
        adc = watch("synthesis", matrix_product, watch("paths", stock.trace), radar.sensor)
        finish(watch, adc, receiver, processor, index)

    for index in range(WARM_UP + frames):
        watch(WHOLE, frame, index)
    return watch.result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=9)
    parser.add_argument("--rays", type=int, default=100_000)
    options = parser.parse_args()
    alike, whole = city(options.rays, physical_optics=False, diffraction=False), city(options.rays)
    choose_device(load_scenario(whole))
    runs = (baseline, alike), (ours, alike), (ours, whole)
    results = [in_new_process(run, scenario, options.frames) for run, scenario in runs]
    slow, *fast = results
    for result, scenario in zip(fast, (alike, whole), strict=True):
        wall, cpu, workers = in_new_process(in_a_run, scenario, options.frames)
        result.milliseconds[IN_A_RUN] = wall
    table = Table("stage", "baseline", "ours, its mechanisms", "ours, all mechanisms")
    for stage, base in (slow.milliseconds | {IN_A_RUN: slow.milliseconds[WHOLE]}).items():
        times = (result.milliseconds[stage] for result in fast)
        cells = (f"{ms:.1f} ms ({base / ms:.1f}x)" for ms in times)
        table.add_row(stage, f"{base:.0f} ms", *cells)
    table.add_row("paths found", *(f"{result.paths:.0f}" for result in results))
    table.add_row("peak memory", *(f"{result.megabytes:.0f} MB" for result in results))
    Console().print(table)
    print(
        f"A run makes {1e3 / wall:.1f} frames a second with {workers} workers, and its own "
        f"process takes {cpu:.1f} ms of CPU time a frame."
    )


if __name__ == "__main__":
    main()
