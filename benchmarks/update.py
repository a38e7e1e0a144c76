"""Time the scene update, ours beside a stock Sionna scene's: python -m benchmarks.update

Both sides get the same triangles and the same poses, worked out beforehand. Both pose wheels and
limbs by our code, and both are timed until their ray-casting trees are ready. Only ours also gives
each vertex its velocity.
"""

import argparse
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import trimesh
from rich.console import Console
from rich.table import Table

from benchmarks.frame import WARM_UP
from benchmarks.stock import Stock
from benchmarks.workload import ORIGIN, city, crowd, with_walker
from radar_sim_ros.base.backend import dr
from radar_sim_ros.scene.assets import ASSETS
from radar_sim_ros.scene.model import Model, join_triangles
from radar_sim_ros.scene.motion import State
from radar_sim_ros.simulator import Simulator

Clock = Callable[[], float]
BLOCK = 20.0
"""Metres from one building of a made-up town to the next."""


def town(triangles: int, path: Path) -> dict[str, Any]:
    """A square of box buildings round the street: a larger town has more of them."""
    box = trimesh.creation.box((10, 10, 12))
    count = round(triangles / len(box.faces))
    side = int(np.ceil(count**0.5))
    places = BLOCK * (np.column_stack(np.divmod(np.arange(count), side)) - side // 2) + ORIGIN
    vertices = box.vertices + np.column_stack([places, np.full(count, 6)])[:, None]
    faces = box.faces + len(box.vertices) * np.arange(count)[:, None, None]
    trimesh.Trimesh(vertices.reshape(-1, 3), faces.reshape(-1, 3), process=False).export(path)
    return {"mesh": str(path), "material": "concrete"}


def rigid_car(path: Path) -> dict[str, Any]:
    """The built-in car's triangles as one piece of one material, so one object for Sionna."""
    car = ASSETS["car"].build()
    vertices = np.concatenate(car.posed(State(), 0.0))
    trimesh.Trimesh(vertices, join_triangles(car.links), process=False).export(path)
    return {"mesh": str(path), "material": "car_paint"}


def median_ms(clock: Clock, work: Callable[..., Any], calls: Iterable[tuple[Any, ...]]) -> float:
    seconds = []
    for arguments in calls:
        start = clock()
        work(*arguments)
        dr.sync_thread()
        seconds.append(clock() - start)
    return 1e3 * float(np.median(seconds[WARM_UP:]))


def measure(scenario: dict[str, Any], frames: int, clock: Clock) -> tuple[int, float, float]:
    """The static triangles, and the milliseconds of Sionna's update and of ours."""
    simulator = Simulator(scenario)
    radar = simulator.scenario.radar()
    instants = [radar.pose_times(index % 10)[1] for index in range(WARM_UP + frames)]
    calls = [(instant, simulator.scenario.scripted_poses(instant)) for instant in instants]
    stock = median_ms(clock, Stock(simulator).move, calls)
    ours = median_ms(clock, partial(simulator.tracer.snapshot, radar), calls)
    return _triangles(simulator.models[0]), stock, ours


def _triangles(model: Model) -> int:
    return sum(len(link.triangles) for link in model.links)


def walker_table(mesh: str, frames: int, clock: Clock) -> Table:
    table = Table("walker", "triangles", "whole frame", "its share")
    calls = [(index % 3,) for index in range(WARM_UP + frames)]
    alone = median_ms(clock, Simulator(city()).frame, calls)
    table.add_row("none", "", f"{alone:.0f} ms", "")
    for distance in (5, 20):
        simulator = Simulator(with_walker(mesh, distance))
        whole, count = median_ms(clock, simulator.frame, calls), _triangles(simulator.models[-1])
        table.add_row(
            f"at {distance} m", f"{count:,}", f"{whole:.0f} ms", f"{1 - alone / whole:.0%}"
        )
    return table


def update_table(frames: int, clock: Clock) -> Table:
    table = Table("10 pedestrians and", "static triangles", "stock", "ours", "times faster")
    with TemporaryDirectory() as name:
        folder = Path(name)
        sceneries = [
            town(10_000, folder / "small.ply"),
            {"mesh": "sionna:san_francisco"},
            town(2_000_000, folder / "large.ply"),
        ]
        vehicles = {
            "50 rigid bodies": rigid_car(folder / "car.ply"),
            "50 cars whose wheels turn": {"asset": "car"},
        }
        for label, vehicle in vehicles.items():
            for scenery in sceneries:
                triangles, stock, ours = measure(crowd(scenery, vehicle), frames, clock)
                times = f"{stock:.1f} ms", f"{ours:.1f} ms", f"{stock / ours:.1f}"
                table.add_row(label, f"{triangles:,}", *times)
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=15)
    parser.add_argument("--cpu", action="store_true", help="the CPU time of one Dr.Jit thread")
    parser.add_argument("--walker", metavar="MESH", help="time frames with and without this mesh")
    options = parser.parse_args()
    clock = time.perf_counter
    if options.cpu:
        # Idle workers spin, which would count as CPU time.
        dr.set_thread_count(1)
        clock = time.process_time
    table = partial(walker_table, options.walker) if options.walker else update_table
    Console().print(table(options.frames, clock))


if __name__ == "__main__":
    main()
