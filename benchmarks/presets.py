"""Time synthesis and processing for each preset: python -m benchmarks.presets"""

import argparse

from rich.console import Console
from rich.table import Table

from benchmarks.frame import WARM_UP, WHOLE, Result, Stopwatch, finish, in_a_run, in_new_process
from benchmarks.stock import matrix_product
from benchmarks.workload import city
from radar_sim_ros.processing.processor import Processor
from radar_sim_ros.propagation.device.threads import single_threaded
from radar_sim_ros.sensor.sources import PRESETS
from radar_sim_ros.simulator import Simulator
from radar_sim_ros.synthesis.receiver import Receiver

BASELINE = "NumPy product"
STAGES = ("synthesis", "front end", "maps and cloud", WHOLE)


def measure(preset: str, frames: int) -> Result:
    simulator, watch = Simulator(city(sensor=preset)), Stopwatch()
    radar = simulator.scenario.radar()
    sensor, explicit = radar.sensor, radar.solver.is_explicit(radar.sensor)
    receiver, processor = Receiver(sensor, parallel=simulator.executor.map), Processor(sensor)
    for index in range(WARM_UP + frames):
        paths = watch("paths", simulator.paths, index)
        with single_threaded():
            adc = watch("synthesis", receiver.echoes, paths, None, explicit)
            finish(watch, adc, receiver, processor, index)
        watch(WHOLE, simulator.frame, index)
    # Last, since BLAS leaves its threads spinning.
    for index in range(WARM_UP + frames if preset == "awr1843" else 0):
        watch(BASELINE, matrix_product, simulator.paths(index), sensor)
    return watch.result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=5)
    parser.add_argument("presets", nargs="*", default=sorted(PRESETS))
    options = parser.parse_args()
    table = Table("preset", "paths", BASELINE, *STAGES, "in a run", "peak memory")
    for preset in options.presets:
        result = in_new_process(measure, preset, options.frames)
        times, base = result.milliseconds, result.milliseconds.get(BASELINE)
        versus = f"{base:.0f} ms ({base / times['synthesis']:.1f}x)" if base else ""
        stages = (f"{times[stage]:.1f} ms" for stage in STAGES)
        running = in_new_process(in_a_run, city(sensor=preset), options.frames)[0]
        last = f"{running:.0f} ms", f"{result.megabytes:.0f} MB"
        table.add_row(preset, f"{result.paths:.0f}", versus, *stages, *last)
    Console().print(table)


if __name__ == "__main__":
    main()
