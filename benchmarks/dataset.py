"""What writing adds to a frame, and memory against sequences: python -m benchmarks.dataset"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from rich.console import Console
from rich.table import Table

from radar_sim_ros.dataset.folder import atomic_folder
from radar_sim_ros.dataset.sampling import ScenarioSampler
from radar_sim_ros.dataset.scene_reuse import SceneCache
from radar_sim_ros.dataset.template import load_template
from radar_sim_ros.dataset.worker import SequenceWorker
from radar_sim_ros.recording.recording import Recording

EXAMPLE = Path(__file__).parents[1] / "config/examples/dataset.yaml"
EVERYTHING = ["adc", "range_doppler", "range_azimuth", "detections", "points", "labels"]
STORAGE_OPTIONS = {
    "the default": {},
    "--int16": {"int16": True},
    "--compress": {"compress": True},
    "--int16 --compress": {"int16": True, "compress": True},
    "--format mcap": {"format": "mcap"},
    "--format mcap --compress": {"format": "mcap", "compress": True},
}


def sampler(**options: object) -> ScenarioSampler:
    """The example's scenario, with the default options in place of its own."""
    return ScenarioSampler(
        load_template(EXAMPLE, **{"outputs": EVERYTHING, "int16": False, **options})
    )


def writing(folder: Path, sequences: int) -> Table:
    """The same frames written each way, up to the rename that follows their flush to the disk."""
    scenarios, scene, count = sampler(), SceneCache(), 0
    costs = {label: np.zeros(3) for label in STORAGE_OPTIONS}
    for index in range(sequences):
        sampled = scenarios.draw(index)
        frames = list(scene.simulator(sampled).frames())
        count += len(frames)
        for number, (label, options) in enumerate(STORAGE_OPTIONS.items()):
            target, worker = folder / f"{index}_{number}", SequenceWorker(sampler(**options))
            started = time.process_time()
            with (
                atomic_folder(target, folder) as partial,
                worker.writer(partial, sampled) as writer,
            ):
                for frame in frames:
                    writer.write(frame)
            written = time.process_time()
            assert sum(1 for _ in Recording(target)) == len(frames)
            read = time.process_time()
            size = sum(path.stat().st_size for path in target.rglob("*") if path.is_file())
            costs[label] += [size / 1e6, 1e3 * (written - started), 1e3 * (read - written)]
    table = Table("options", "size", "writing", "reading", title="A frame, in CPU time")
    for label, cost in costs.items():
        size, writes, reads = cost / count
        table.add_row(label, f"{size:.2f} MB", f"{writes:.1f} ms", f"{reads:.1f} ms")
    return table


def memory(folder: Path, counts: list[int]) -> Table:
    """Through the command, with one frame a sequence."""
    table = Table("sequences", "peak memory of a process", "CPU time", "wall time")
    for count in counts:
        options = [f"--sequences={count}", "--frames=1", f"--output={folder / str(count)}"]
        command = [sys.executable, "-m", "radar_sim_ros.cli", "dataset", str(EXAMPLE), *options]
        started = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        assert not status
        seconds = usage.ru_utime + usage.ru_stime
        times = (f"{value:.1f} s" for value in (seconds, time.perf_counter() - started))
        table.add_row(str(count), f"{usage.ru_maxrss / 1e3:.0f} MB", *times)
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", default=".", help="on the disk to measure")
    parser.add_argument("--sequences", type=int, default=1, help="for the time of writing")
    parser.add_argument("--counts", type=int, nargs="*", default=[15, 60], help="for memory")
    options = parser.parse_args()
    with TemporaryDirectory(dir=options.folder) as name:
        # First, since a child's peak starts from its parent's size.
        Console().print(memory(Path(name), options.counts))
        Console().print(writing(Path(name), options.sequences))


if __name__ == "__main__":
    main()
