"""Time a frame with each feature, small and large: python -m benchmarks.features"""

import argparse
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table

from benchmarks.frame import WARM_UP, WHOLE, Result, Stopwatch, in_new_process
from benchmarks.workload import city, four_radars, hall, terrain, traffic
from radar_sim_ros.scenario.request import scripted_request
from radar_sim_ros.simulator import Simulator

AT_ONCE, FIRST = "at once", "first"

CASES: dict[str, Callable[[Path], dict[str, Any]]] = {
    "the street": lambda _: city(),
    "rays: 10000": lambda _: city(10**4),
    "rays: 1000000": lambda _: city(10**6),
    "rays: 10000000": lambda _: city(10**7),
    "max_depth: 8": lambda _: city(max_depth=8),
    "diffraction: false": lambda _: city(diffraction=False),
    "array: explicit": lambda _: city(array="explicit"),
    "traces: 4": lambda _: city(traces=4),
    "traces: chirp": lambda _: city(traces="chirp"),
    "method: facets": lambda _: city(method="facets"),
    "four radars": lambda _: four_radars(),
    "20 actors": lambda _: traffic(20),
    "200 actors": lambda _: traffic(200),
    "2000 actors": lambda _: traffic(2000),
    "200,000 triangles": lambda folder: terrain(folder, 200_000),
    "2,000,000 triangles": lambda folder: terrain(folder, 2_000_000),
    "a metal hall": lambda _: hall(10**5),
    "a metal hall, rays: 10000000": lambda _: hall(10**7),
}

SLOW = (
    *("rays: 10000", "rays: 10000000", "max_depth: 8", "diffraction: false", "array: explicit"),
    *("traces: chirp", "20 actors", "2,000,000 triangles", "a metal hall, rays: 10000000"),
)
"""Left out without `--all`, as they take long or differ little from another case."""


def measure(scenario: dict[str, Any], seconds: float) -> tuple[float, Result]:
    """Seconds to the first frame; then as many frames of every radar as fit, and at least one.

    Several radars' frames are made by one call each, and then `AT_ONCE` as the node makes them.
    The street changes, so they are timed on all its frames, beside those of the `FIRST` radar.
    """
    start, simulator, watch = time.perf_counter(), Simulator(scenario), Stopwatch()
    names = [radar.name for radar in simulator.scenario.radars]

    def one_call_each(index: int) -> None:
        watch(FIRST, simulator.frame, index)
        for name in names[1:]:
            simulator.frame(index, name)

    for index in range(WARM_UP + 9):
        watch(WHOLE, one_call_each, index)
        if not index:
            first = time.perf_counter() - start
        if len(names) > 1:
            requests = [scripted_request(simulator.scenario, name, index) for name in names]
            watch(AT_ONCE, list, simulator.simulate_all(requests))
        elif index >= WARM_UP and time.perf_counter() - start > first + seconds:
            break
    return first, replace(watch.result(), paths=len(simulator.paths(WARM_UP)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1, help="to time each case for")
    parser.add_argument("--all", action="store_true", help="the slow cases too")
    parser.add_argument("cases", nargs="*")
    options = parser.parse_args()
    table = Table("case", "to the first frame", WHOLE, "paths", "peak memory")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.cases or [name for name in CASES if options.all or name not in SLOW]:
            first, result = in_new_process(measure, CASES[name](Path(folder)), options.seconds)
            frame, memory = f"{result.milliseconds[WHOLE]:.0f} ms", f"{result.megabytes:.0f} MB"
            if at_once := result.milliseconds.get(AT_ONCE):
                one, each = (result.milliseconds[stage] for stage in (FIRST, WHOLE))
                frame += f" ({each / one:.2f} times one), or {at_once:.0f} ms {AT_ONCE}"
            table.add_row(name, f"{first:.1f} s", frame, f"{result.paths:.0f}", memory)
    Console().print(table)


if __name__ == "__main__":
    main()
