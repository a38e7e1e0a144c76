"""Time each command on a short and a longer input: python -m benchmarks.commands"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table

from benchmarks.workload import city, traffic

COMMANDS = (
    "run scene.yaml -o bag",
    "run scene.yaml -o frames --format npz",
    "replay bag --scene scene.yaml -o again",
    "dataset scene.yaml -o set --sequences 1",
    "export frames -o raw/adc.bin",
    "process raw/adc.bin --sensor raw/adc.sensor.yaml --lanes 2",
    "plot frames --kind spectrogram --window 128",
)
QUICK_COMMANDS = ("--help", "run --help", "info awr1843")
LONGER = 7
SCENES = {"the street": city(), "200 actors": traffic(200)}


def run(command: str, folder: str) -> tuple[float, float]:
    """Seconds, and peak MB."""
    start, words = time.perf_counter(), [sys.executable, "-m", "radar_sim_ros.cli"]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    with tempfile.TemporaryFile("w+") as log:
        child = subprocess.Popen(
            words + command.split(), cwd=folder, env=environment, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            log.seek(0)
            sys.exit(f"{command}: {log.read()}")
    return time.perf_counter() - start, usage.ru_maxrss / 1e3


def measure(
    scenario: dict[str, Any], frames: int, commands: Sequence[str] = COMMANDS
) -> list[tuple[float, float]]:
    with tempfile.TemporaryDirectory() as folder:
        whole = scenario | {"duration": frames / 10}
        Path(folder, "scene.yaml").write_text(json.dumps(whole), encoding="utf-8")
        return [run(command, folder) for command in commands]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=3, help="in the short input")
    parser.add_argument("--all", action="store_true", help="every scene, and not only the street")
    options = parser.parse_args()
    frames = options.frames
    for name, scenario in list(SCENES.items())[: None if options.all else 1]:
        measure(scenario, LONGER * frames, COMMANDS[:1])  # This fills the cache of kernels.
        short, long = (measure(scenario, n * frames) for n in (1, LONGER))
        sizes = (f"{n * frames} frames" for n in (1, LONGER))
        table = Table(name, *sizes, "each further frame", "peak memory")
        for command, (few, _), (many, megabytes) in zip(COMMANDS, short, long, strict=True):
            each = f"{1e3 * (many - few) / ((LONGER - 1) * frames):.0f} ms"
            table.add_row(command, f"{few:.1f} s", f"{many:.1f} s", each, f"{megabytes:.0f} MB")
        Console().print(table)
    for command in QUICK_COMMANDS:
        print(f"{command}: {min(run(command, '.')[0] for _ in range(3)):.2f} s")


if __name__ == "__main__":
    main()
