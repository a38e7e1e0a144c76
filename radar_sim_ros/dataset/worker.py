"""Making whole sequences, one after another, in this process."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from ruamel.yaml import YAML

from radar_sim_ros.base.backend import ON_GPU
from radar_sim_ros.base.machine import peak_memory
from radar_sim_ros.base.user_files import path_in
from radar_sim_ros.dataset.folder import atomic_folder
from radar_sim_ros.dataset.manifest import SCENARIO, SequenceInfo
from radar_sim_ros.dataset.sampling import SampledScenario, ScenarioSampler
from radar_sim_ros.dataset.scene_reuse import SceneCache
from radar_sim_ros.dataset.template import Template
from radar_sim_ros.errors import UserError
from radar_sim_ros.frame import Frame
from radar_sim_ros.npz import NpzWriter
from radar_sim_ros.recording.bag_writer import BagWriter
from radar_sim_ros.recording.encoded import encoded
from radar_sim_ros.scenario.request import FrameRequest
from radar_sim_ros.simulator import Simulator
from radar_sim_ros.workers.frames import buffer_bytes
from radar_sim_ros.workers.sizing import IMPORT_SECONDS

FILE_KEYS = ("mesh", "waypoints", "rcs_dbsm", "sensor", "profile", "pattern", "code", "plugins")
TRIAL_FRAMES = 3


@dataclass(frozen=True)
class Trial:
    """The measured time and size of a few frames of one sequence."""

    frame_seconds: float
    fixed_bytes: float
    """The bytes per sequence that do not depend on its length."""
    frame_bytes: float
    devices: str
    on_gpu: bool
    cpu_seconds: float
    """Of all threads, for a frame."""
    start_seconds: float
    """What a new process would take to its first frame."""
    worker_bytes: int


class SequenceWorker:
    def __init__(self, sampler: ScenarioSampler | Template) -> None:
        self._sampler = ScenarioSampler(sampler) if isinstance(sampler, Template) else sampler
        self._scene = SceneCache()
        self._open: tuple[SequenceInfo, Simulator] | None = None
        self._followed: set[str] = set()

    def make(
        self,
        info: SequenceInfo,
        folder: Path,
        scratch: Path,
        after_frame: Callable[[], None] = lambda: None,
    ) -> None:
        """Add one sequence to the data set in `folder`. An exception leaves nothing of it."""
        sampled = self.checked(info)
        frames = self._simulator(sampled).frames(self._sampler.template.options.frames)
        self.write(info, sampled, frames, folder, scratch, after_frame)

    def frame(
        self, info: SequenceInfo, request: FrameRequest, earlier: Iterable[FrameRequest]
    ) -> Future[Frame]:
        """Make one frame of a sequence that workers share.

        `earlier` has the first request of each radar that has begun, which may have changed the
        scene.
        """
        if self._open is None or self._open[0] != info:
            self._open = info, self._simulator(self.checked(info))
            self._followed = set()
        for first in earlier:
            if first.radar not in self._followed:
                self._open[1].follow(first)
                self._followed.add(first.radar)
        finish = encoded if self._sampler.template.options.format == "mcap" else None
        return self._open[1].submit_and_finish(request, None, finish)

    def write(
        self,
        info: SequenceInfo,
        sampled: SampledScenario,
        frames: Iterable[Frame],
        folder: Path,
        scratch: Path,
        after_frame: Callable[[], None],
        threads: int = 1,
    ) -> None:
        """Write a sequence. Npz frames are separate files, so several `threads` can write them."""
        try:
            with atomic_folder(info.folder(folder), scratch) as partial:
                with self.writer(partial, sampled) as writer:
                    if threads > 1 and isinstance(writer, NpzWriter):
                        _write_side_by_side(writer, frames, after_frame, threads)
                    else:
                        for frame in frames:
                            writer.write(frame)
                            after_frame()
                (partial / SCENARIO).write_bytes(self._plain_scenario(sampled))
        except OSError as error:
            raise UserError(f"{folder}: sequence {info.index}: {error.strerror or error}") from None

    def trial(self, info: SequenceInfo) -> Trial:
        """Time a few frames, written to a temporary folder. This also builds the scene."""
        begun, sampled = time.perf_counter(), self.checked(info)
        simulator, radars = self._simulator(sampled), list(sampled.frames)
        load_seconds, seconds, cpu, sizes = time.perf_counter() - begun, [], [], []
        # Write one frame per radar and then several, to separate fixed from per-frame bytes.
        for rounds in (1, TRIAL_FRAMES):
            with TemporaryDirectory() as name:
                with self.writer(Path(name), sampled) as writer:
                    for number in range(rounds):
                        started, cpu_before = time.perf_counter(), time.process_time()
                        for radar in radars:
                            index = max(sampled.frames[radar], rounds) * number // rounds
                            writer.write(simulator.frame(index, radar))
                        seconds.append((time.perf_counter() - started) / len(radars))
                        cpu.append((time.process_time() - cpu_before) / len(radars))
                sizes.append(sum(p.stat().st_size for p in Path(name).rglob("*") if p.is_file()))
        each = (sizes[1] - sizes[0]) / (TRIAL_FRAMES - 1)
        fixed = sizes[0] - each + len(self._plain_scenario(sampled))
        # The median ignores a frame that waited for a kernel to compile.
        return Trial(
            frame_seconds=median(seconds[1:]),
            fixed_bytes=fixed,
            frame_bytes=each / len(radars),
            devices=simulator.devices,
            on_gpu=ON_GPU,
            cpu_seconds=median(cpu[1:]),
            start_seconds=IMPORT_SECONDS + load_seconds + seconds[0],
            worker_bytes=peak_memory() + buffer_bytes(sampled.scenario),
        )

    def writer(self, folder: Path, sampled: SampledScenario) -> NpzWriter | BagWriter:
        options = self._sampler.template.options
        if options.format == "mcap":
            return BagWriter(folder, sampled.scenario, compress=options.compress)
        return NpzWriter(folder, sampled.scenario, options.int16, options.compress)

    def _simulator(self, sampled: SampledScenario) -> Simulator:
        self._open = None
        return self._scene.simulator(sampled)

    def checked(self, info: SequenceInfo) -> SampledScenario:
        sampled = self._sampler.draw(info.index)
        if sampled.digest != info.digest:
            raise UserError(
                f"{sampled.scenario.source}: is not what was checked; a file that it names has "
                "changed, or differs on this machine"
            )
        return sampled

    def _plain_scenario(self, sampled: SampledScenario) -> bytes:
        yaml, text = YAML(typ="safe", pure=True), BytesIO()
        yaml.default_flow_style = False
        # The order of `parts` matters.
        yaml.representer.sort_base_mapping_type_on_output = False
        yaml.dump(_with_absolute_paths(sampled.values, self._sampler.template.folder), text)
        return text.getvalue()


def _write_side_by_side(
    writer: NpzWriter, frames: Iterable[Frame], after_frame: Callable[[], None], threads: int
) -> None:
    """One thread that compresses would not keep up with many workers."""
    with ThreadPoolExecutor(threads) as pool:
        unwritten = deque[Future[None]]()
        for frame in frames:
            if len(unwritten) == threads:
                unwritten.popleft().result()
            unwritten.append(pool.submit(writer.write, frame))
            after_frame()
        for write in unwritten:
            write.result()


def _with_absolute_paths(value: Any, folder: Path, key: str = "") -> Any:
    """Make file paths absolute, so that the scenario loads from the sequence's folder."""
    if isinstance(value, dict):
        return {name: _with_absolute_paths(item, folder, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_absolute_paths(item, folder, key) for item in value]
    if key in FILE_KEYS and isinstance(value, str):
        path = path_in(folder, value)
        return str(path) if path.is_file() or (key == "mesh" and path.is_dir()) else value
    return value
