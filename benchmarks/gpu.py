"""Check a GPU against the CPU, and time it against stock Sionna: python -m benchmarks.gpu"""

import argparse
import os
import sys
from dataclasses import dataclass
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from rich.console import Console
from rich.table import Table

from benchmarks.frame import IN_A_RUN, WARM_UP, WHOLE, Stopwatch, in_new_process
from benchmarks.stock import Stock, matrix_product
from benchmarks.workload import city
from radar_sim_ros.base.backend import ON_GPU
from radar_sim_ros.base.device import HOST, device_for
from radar_sim_ros.frame import Frame
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.simulator import Simulator
from radar_sim_ros.synthesis.echoes import sum_echoes

CASES = {
    "street": (city(), 15),
    "10M rays": (city(10_000_000, fov_deg=[180, 180]), 35),
    "cascade": (city(sensor="cascade"), 30),
}
"""Each scenario, and the milliseconds that its frame should take on an H100."""
STOCK, STOCK_FRAMES = "stock Sionna and a matrix product", 3
FRAME = 1
"""The frame that is compared."""


class Check(NamedTuple):
    name: str
    value: float
    most: float


@dataclass(frozen=True)
class Reference:
    """The CPU's result."""

    paths: Paths
    frame: Frame


def reference(scenario: dict[str, Any]) -> Reference:
    simulator = Simulator(scenario)
    paths = simulator.trace(scene := simulator.pose(FRAME))
    return Reference(paths, simulator.process(scene, paths, simulator.synthesise(scene, paths)))


def checks(simulator: Simulator, cpu: Reference) -> list[Check]:
    """Give each stage the CPU's input, and compare its output with the CPU's."""
    radar, device, expected = simulator.scenario.radar(), device_for(ON_GPU), cpu.frame
    own = radar.sensor, None, radar.solver.is_explicit(radar.sensor)
    paths, echoes = simulator.trace(scene := simulator.pose(FRAME)), sum_echoes(cpu.paths, *own)
    summed = device.get(sum_echoes(cpu.paths, *own, device=device))
    frame = simulator.process(scene, cpu.paths, expected.adc)
    maps = (_amplitudes(each) for each in (frame, expected))
    first = _bytes(simulator.frame(FRAME))
    again = simulator.frame(FRAME), Simulator(simulator.scenario).frame(FRAME)
    return [
        # Rays that graze an edge may hit or miss, which moves speckle.
        Check("error of tracing, dB", _error(sum_echoes(paths, *own), echoes), -20),
        Check("error of synthesis, dB", _error(summed, echoes), -60),
        Check(
            "error of the ADC, dB",
            _error(simulator.synthesise(scene, cpu.paths), expected.adc),
            -50,
        ),
        Check("error of the maps, dB", _error(*maps), -50),
        Check("points that differ, %", _unmatched(frame, expected), 3),
        Check("labels that differ, %", _mislabelled(frame, expected), 5),
        Check("repeats with other bytes", sum(_bytes(each) != first for each in again), 0),
    ]


def times(simulator: Simulator, frames: int) -> dict[str, float]:
    """Return median milliseconds. Stock Sionna makes only the cube, on the same device."""
    watch, run = Stopwatch(), simulator.frames(WARM_UP + frames + 1)
    for _ in range(WARM_UP + frames):
        watch(IN_A_RUN, next, run)
    run.close()
    for index in range(WARM_UP + frames):
        watch("scene update and paths", simulator.paths, index)
        watch(WHOLE, simulator.frame, index)
    stock, sensor = Stock(simulator), simulator.scenario.radar().sensor

    def stock_cube(index: int) -> None:
        stock.update(index)
        matrix_product(stock.trace(), sensor, device=device_for(ON_GPU))

    for index in range(WARM_UP + min(frames, STOCK_FRAMES)):
        watch(STOCK, stock_cube, index)
    return watch.result().milliseconds


def compare(name: str, scenario: dict[str, Any], goal: float, frames: int) -> bool:
    """Print a case's checks and times, and return whether it passes the checks."""
    with patch.dict(os.environ, CUDA_VISIBLE_DEVICES=""):
        cpu = in_new_process(reference, scenario)
    simulator, console = Simulator(scenario), Console()
    found, table = checks(simulator, cpu), Table(name, "found", "at most", title=simulator.devices)
    for check in found:
        table.add_row(check.name, f"{check.value:.1f}", f"{check.most:.0f}")
    console.print(table)
    taken, table = times(simulator, frames), Table(f"{name}, {len(cpu.paths)} paths", "ms")
    for stage, milliseconds in taken.items():
        table.add_row(stage, f"{milliseconds:.1f}")
    speed = f"{taken[STOCK] / taken[IN_A_RUN]:.1f} times as fast as stock Sionna"
    console.print(table, f"A run is {speed}. The goal on an H100 is {goal} ms a frame.\n")
    return all(check.value <= check.most for check in found)


def _error(found: Any, expected: Any) -> float:
    difference, size = (np.linalg.norm(a.astype(complex)) for a in (found - expected, expected))
    return float(20 * np.log10(difference / size + 1e-10))


def _amplitudes(frame: Any) -> np.ndarray:
    maps = frame.range_doppler, frame.range_azimuth
    return 10 ** (np.concatenate([own.power_db.ravel() for own in maps]) / 20)


def _unmatched(frame: Any, expected: Any) -> float:
    """The percentage of points with none of the same object within 5 cm and 5 cm/s in the other."""
    fields = "x", "y", "z", "velocity", "object_id"
    a, b = (np.column_stack([own.points[name] for name in fields]) for own in (frame, expected))
    near = np.linalg.norm(a[:, None] - b, axis=2) < 0.05
    return 100 * float(np.mean(~np.append(near.any(axis=0), near.any(axis=1))))


def _mislabelled(frame: Any, expected: Any) -> float:
    a, b = frame.labels, expected.labels
    if len(a) != len(b):
        return 100.0
    fields = "snr_db", "range_extent", "range_rate_extent", "azimuth_extent"
    same = [np.isclose(a[n], b[n], 1e-3, 1e-3, equal_nan=True).reshape(len(a), -1) for n in fields]
    return 100 * float(np.mean(~np.hstack(same).all(axis=1)))


def _bytes(frame: Any) -> list[bytes]:
    maps = frame.range_doppler.power_db, frame.range_azimuth.power_db
    return [array.tobytes() for array in (frame.adc, *maps, frame.points, frame.labels)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=19)
    parser.add_argument("--case", choices=CASES, action="append", help="by default, all")
    options = parser.parse_args()
    if not ON_GPU:
        sys.exit("Dr.Jit finds no CUDA device, so there is nothing to check.")
    if device_for(ON_GPU) is HOST:
        sys.exit("CuPy is not installed; run pip install '.[gpu]'")
    passed = [compare(name, *CASES[name], options.frames) for name in options.case or CASES]
    if not all(passed):
        sys.exit("The GPU failed a check. Set CUDA_VISIBLE_DEVICES= to do without it.")


if __name__ == "__main__":
    main()
