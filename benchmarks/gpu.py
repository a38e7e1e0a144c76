"""Check CUDA against the CPU, and time both at the paper's setting: python -m benchmarks.gpu"""

import argparse
import os
import sys
from dataclasses import dataclass

import numpy as np
from rich.console import Console
from rich.table import Table

from benchmarks.frame import WARM_UP, WHOLE, Stopwatch, in_new_process
from benchmarks.workload import city
from radar_sim_ros.base.backend import ON_GPU
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.sensor import Sensor
from radar_sim_ros.simulator import Simulator
from radar_sim_ros.synthesis.echoes import sum_echoes
from radar_sim_ros.synthesis.engine import engine_for

TARGET_MS = 40
TRACING_DB, SYNTHESIS_DB = -20.0, -60.0
"""The maximum error in a cube. Rays that graze an edge may hit or miss, which moves speckle."""


@dataclass(frozen=True)
class Run:
    devices: str
    milliseconds: dict[str, float]
    paths: Paths
    """The paths of the last frame that both devices simulate."""
    sensor: Sensor


def measure(rays: int, frames: int) -> Run:
    simulator, watch = Simulator(city(rays, fov_deg=[180, 180])), Stopwatch()
    sensor, engine = simulator.scenario.radar().sensor, engine_for(ON_GPU)
    for index in reversed(range(WARM_UP + frames)):
        paths = watch("update and paths", simulator.paths, index)
        watch("synthesis", sum_echoes, paths, sensor, None, False, None, engine)
        watch(WHOLE, simulator.frame, index)
    return Run(simulator.devices, watch.result().milliseconds, paths, sensor)


def errors(own: Run, reference: Run) -> dict[str, tuple[float, float]]:
    """Each stage's error in dB on this process's device, and the most that it may be."""
    cube = sum_echoes(reference.paths, own.sensor)
    traced = sum_echoes(own.paths, own.sensor)
    synthesised = sum_echoes(reference.paths, own.sensor, engine=engine_for(ON_GPU))

    def off(other: np.ndarray) -> float:
        return float(20 * np.log10(np.linalg.norm(other - cube) / np.linalg.norm(cube) + 1e-10))

    return {"tracing": (off(traced), TRACING_DB), "synthesis": (off(synthesised), SYNTHESIS_DB)}


def compare(rays: int, frames: int) -> bool:
    """Print the times and the errors, and say whether the devices agree."""
    own = measure(rays, frames)
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    reference, console = in_new_process(measure, rays, 1), Console()
    table = Table("stage", own.devices, reference.devices)
    for stage, milliseconds in own.milliseconds.items():
        table.add_row(stage, f"{milliseconds:.1f} ms", f"{reference.milliseconds[stage]:.0f} ms")
    table.add_row("paths found", str(len(own.paths)), str(len(reference.paths)))
    console.print(table, f"The target is {TARGET_MS} ms for a whole frame of 10 million rays.")
    found = errors(own, reference)
    for stage, (error, most) in found.items():
        console.print(f"Error of {stage}: {error:.0f} dB, where {most:.0f} is the most allowed.")
    return all(error <= most for error, most in found.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=9)
    parser.add_argument("--rays", type=int, default=10_000_000)
    options = parser.parse_args()
    if not ON_GPU:
        sys.exit("Dr.Jit finds no CUDA device, so there is nothing to check.")
    if not compare(options.rays, options.frames):
        sys.exit("The GPU does not agree with the CPU. Set CUDA_VISIBLE_DEVICES= to do without it.")


if __name__ == "__main__":
    main()
