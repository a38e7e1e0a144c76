"""The simulator. A frame is four stages: pose, trace, synthesise and process."""

import time
from collections.abc import Callable, Collection, Generator, Iterable
from concurrent.futures import Future
from functools import partial
from operator import attrgetter, length_hint
from pathlib import Path
from typing import Any, Literal

import numpy as np

from radar_sim_ros.base.arrays import Complexes
from radar_sim_ros.base.backend import ON_GPU
from radar_sim_ros.base.device import device_for
from radar_sim_ros.errors import UserError
from radar_sim_ros.frame import Frame
from radar_sim_ros.pipeline.executor import Executor
from radar_sim_ros.pipeline.object_table import ObjectTable
from radar_sim_ros.pipeline.posed_scene import PosedScene
from radar_sim_ros.pipeline.stages import Stages
from radar_sim_ros.pipeline.tracer import Tracer, WorldBuilder
from radar_sim_ros.products import products_named
from radar_sim_ros.propagation.device.threads import single_threaded
from radar_sim_ros.propagation.geometry.world import World
from radar_sim_ros.propagation.path_arrays import hand_over
from radar_sim_ros.propagation.paths import VERTEX_FIELDS, WAVE_FIELDS, Paths
from radar_sim_ros.scenario.request import (
    FrameRequest,
    frame_counts,
    scripted_request,
    scripted_requests,
)
from radar_sim_ros.scenario.scenario import Radar, Scenario, load_scenario
from radar_sim_ros.scenario.tuning import with_settings
from radar_sim_ros.scene.loading import load_models
from radar_sim_ros.scene.material_report import material_report
from radar_sim_ros.scene.model import Model
from radar_sim_ros.scene.weather import Weather
from radar_sim_ros.workers.devices import cards_for_workers
from radar_sim_ros.workers.frames import Finish, FramePool, buffer_bytes
from radar_sim_ros.workers.handover import Handover
from radar_sim_ros.workers.sizing import chosen_workers, runs_user_code

Outputs = Collection[str] | None
Workers = int | Literal["auto"]
Frames = Generator[Frame, None, None]


class Simulator:
    """Makes the frames of one scenario, in any order, and keeps its scene between them.

    `scenario` is a file, a mapping with the same keys, or a checked `Scenario`. A caller that has
    loaded the objects' `models`, or that keeps a scene between scenarios with its own
    `build_world`, may pass them.
    """

    def __init__(
        self,
        scenario: Scenario | str | Path | dict[str, Any],
        models: list[Model] | None = None,
        build_world: WorldBuilder = World,
    ) -> None:
        started = time.monotonic()
        if not isinstance(scenario, Scenario):
            scenario = load_scenario(scenario)
        self.scenario = scenario
        self.models = models or load_models(scenario.objects, scenario.materials, scenario.source)
        device = device_for(ON_GPU)
        self.devices = f"Tracing on {'CUDA' if ON_GPU else 'the CPU'}, synthesis on {device.name}"
        self.executor = Executor()
        self._objects = ObjectTable(scenario, self.models, build_world)
        self._stages = {r.name: Stages(scenario, r, device, self.executor) for r in scenario.radars}
        self._build_world = build_world
        self._load_seconds = time.monotonic() - started
        self._workers_can_load = not models and build_world is World and type(self) is Simulator

    def frame(self, index: int, radar: str | None = None) -> Frame:
        """Make frame `index` of the named radar, or of the first, with the scenario's motion."""
        return self.simulate(scripted_request(self.scenario, radar, index))

    def frames(
        self, count: int | None = None, workers: Workers = 1, finish: Finish | None = None
    ) -> Frames:
        """Make every radar's frames in the order of their stamps: `count` each, or all within
        `duration`. The other arguments are as for `simulate_all`."""
        total = sum(frame_counts(self.scenario, count).values())
        requests = scripted_requests(self.scenario, count)
        return self.simulate_all(requests, workers, lambda made: total - made, finish)

    def paths(self, index: int, radar: str | None = None) -> Paths:
        """Trace a frame at its middle. With several `traces`, give the middle one."""
        return self.trace(self.pose(index, radar))

    def pose(self, index: int, radar: str | None = None) -> PosedScene:
        """Stage 1: place the objects and the named radar, or the first, for frame `index`."""
        return self._pose(scripted_request(self.scenario, radar, index))

    def trace(self, scene: PosedScene, number: int | None = None) -> Paths:
        """Stage 2: find the paths, and apply the radar's `effects` to them.

        `number` picks one of the frame's `scene.traces`, and is by default the middle one.
        """
        number = scene.traces // 2 if number is None else number
        if not 0 <= number < scene.traces:
            raise UserError(f"there is no trace {number}; give 0 to {scene.traces - 1}")
        radar, paths = scene.radar, self._objects.trace(scene, number)
        paths = self._stages[radar.name].apply_effects(paths, scene)
        if radar.effects:
            _check_edited(paths, f"the paths from the effects of '{radar.name}'")
        return paths

    def synthesise(self, scene: PosedScene, paths: Paths | Iterable[Paths]) -> Complexes:
        """Stage 3: make the ADC's cube, with this frame's own noise and channel errors.

        `paths` may have been filtered or edited. With several traces, give one `Paths` for each.
        """
        traces = [paths] if isinstance(paths, Paths) else list(paths)
        if len(traces) != scene.traces:
            raise UserError(
                f"'{scene.radar.name}' has {scene.traces} traces a frame, and {len(traces)} came; "
                "pass [sim.trace(scene, n) for n in range(scene.traces)]"
            )
        for own in traces:
            _check_edited(own, "the paths")
        stages = self._stages[scene.radar.name]
        with single_threaded():
            echoes = [stages.echoes(own, number) for number, own in enumerate(traces)]
            cube = stages.digitise(scene, echoes, stages.receiver.noise(scene.index))
            return stages.device.get(cube)

    def process(
        self, scene: PosedScene, paths: Paths, adc: Complexes | None, outputs: Outputs = None
    ) -> Frame:
        """Stage 4: compute `outputs`, or else the radar's own. `paths` give the ground truth."""
        products = products_named(scene.radar.outputs if outputs is None else outputs)
        return self._stages[scene.radar.name].process(scene, paths, adc, products)

    def simulate(self, request: FrameRequest, outputs: Outputs = None) -> Frame:
        """Make a frame from poses that come from any source, such as TF."""
        with self.executor.cancelled_by_interrupt():
            return self.submit(request, outputs).result()

    def simulate_all(
        self,
        requests: Iterable[FrameRequest],
        workers: Workers = 1,
        left: Callable[[int], float] | None = None,
        finish: Finish | None = None,
    ) -> Frames:
        """Make a frame for each request, in order, in this process or in several `workers`.

        "auto" begins here, and starts workers if the rest is worth it. `left` estimates the frames
        that are left from the number made. `finish` is applied only to the frames of workers.
        Closing the generator ends the workers.
        """
        if workers != "auto" and not (isinstance(workers, int) and workers >= 1):
            raise UserError(f"workers: should be 'auto' or a number from 1, got {workers!r}")
        if workers == "auto" and (runs_user_code(self.scenario) or not self._workers_can_load):
            workers = 1
        if workers != 1 and not self._workers_can_load:
            raise UserError(
                "workers load the scenario anew, without your own `models`, `build_world` or "
                "subclass; leave out `workers`"
            )
        total = length_hint(requests)
        return self._simulate_all(requests, workers, left or (lambda n: abs(total - n)), finish)

    def _simulate_all(
        self,
        requests: Iterable[FrameRequest],
        workers: Workers,
        left: Callable[[int], float],
        finish: Finish | None,
    ) -> Frames:
        def here(own: Iterable[FrameRequest]) -> Iterable[Frame]:
            return self.executor.prefetch(map(self.submit, own))

        cards = [] if workers == 1 else cards_for_workers(ON_GPU)
        if (
            workers != "auto"
            and (workers := chosen_workers(workers, cards, left(0) or workers)) == 1
        ):
            yield from here(requests)
            return
        with FramePool(self.scenario) as pool:
            there = partial(pool.frame, finish=finish)
            if workers == "auto":
                yield from Handover[FrameRequest](
                    pool,
                    lambda own: iter(here(map(pool.follow, own))),
                    there,
                    left,
                    attrgetter("stamp"),
                    cards,
                    self._load_seconds,
                    buffer_bytes(self.scenario),
                ).results(requests)
            else:
                pool.quiet = True
                pool.grow(workers, cards)
                pool.quiet = False
                yield from pool.in_order(map(there, requests))

    def submit(self, request: FrameRequest, outputs: Outputs = None) -> Future[Frame]:
        """Pose and trace a frame now, and leave the other two stages to the executor."""
        self.executor.follow_share()
        executor, stages, scene = self.executor, self._stages[request.radar], self._pose(request)
        products = products_named(scene.radar.outputs if outputs is None else outputs)
        if not any(product.needs_cube for product in products):
            return executor.submit(stages.process, scene, self.trace(scene), None, products)

        # On a GPU, each thread would make its own FFT plans.
        start = executor.submit if stages.device.is_gpu else executor.start
        noise, echoes = start(stages.receiver.noise, scene.index), []
        for number in range(scene.traces):
            with executor.reserve_core():
                paths = self.trace(scene, number)
            hand_over(paths, stages.device)
            executor.drain()  # Otherwise the paths of many traces could fill the memory.
            echoes.append(executor.submit(stages.echoes, paths, number))
            if number == scene.traces // 2:
                middle = paths

        def finish() -> Frame:
            adc = stages.digitise(scene, [block.result() for block in echoes], noise.result())
            return stages.process(scene, middle, adc, products)

        return executor.submit(finish)

    def submit_and_finish(
        self, request: FrameRequest, outputs: Outputs, finish: Finish | None
    ) -> Future[Frame]:
        frame, scenario = self.submit(request, outputs), self.scenario
        if finish is None:
            return frame
        return self.executor.submit(lambda: finish(scenario, request, frame.result()))

    def follow(self, request: FrameRequest, builds: bool = True) -> None:
        """Change the scene as a frame would, without making it. `builds` is needed unless only
        dynamic objects have changed."""
        radar = self._pose(request).radar
        if builds:
            poses, middle = request.poses[1], radar.pose_times_at(request.stamp)[1]
            self.tracer.snapshot(radar, middle, poses, request.script_time, request.epoch)

    def retune(self, radars: tuple[Radar, ...], weather: Weather) -> None:
        """Change the settings of later frames. Any but `processing` builds the scene anew."""
        before, self.scenario = self.scenario, with_settings(self.scenario, radars, weather)
        device = device_for(ON_GPU)
        self._stages = {r.name: Stages(self.scenario, r, device, self.executor) for r in radars}
        if _traced_settings(self.scenario) != _traced_settings(before):
            self._objects = ObjectTable(self.scenario, self.models, self._build_world)

    @property
    def tracer(self) -> Tracer:
        return self._objects.tracer

    def material_report(self) -> str:
        """Say which material each part of the scenario's files was given."""
        return material_report(self.scenario.objects, self.models, self.scenario.materials)

    def _pose(self, request: FrameRequest) -> PosedScene:
        radar, objects = self.scenario.radar(request.radar), self._objects.update(request)
        layout = self.tracer.world_states(radar, request.script_time, request.poses[0])
        return PosedScene(radar, request, objects, layout)


class FrameJob:
    """What each worker of a `FramePool` holds."""

    def __init__(self, scenario: Scenario) -> None:
        self._simulator = Simulator(scenario)

    def describe(self) -> tuple[str, bool]:
        """Return the devices and materials in words, and whether tracing is on a GPU."""
        simulator = self._simulator
        return f"{simulator.devices}\n{simulator.material_report()}".rstrip(), ON_GPU

    def follow(self, request: FrameRequest, builds: bool) -> None:
        self._simulator.follow(request, builds)

    def retune(self, radars: tuple[Radar, ...], weather: Weather) -> None:
        self._simulator.retune(radars, weather)

    def frame(
        self, request: FrameRequest, outputs: Outputs, finish: Finish | None
    ) -> Future[Frame]:
        return self._simulator.submit_and_finish(request, outputs, finish)


def _traced_settings(scenario: Scenario) -> object:
    return scenario.weather, [(r.sensor.waveform, r.position, r.rpy_deg) for r in scenario.radars]


def _check_edited(paths: Paths, subject: str) -> None:
    """Refuse values that would spoil the whole cube."""
    for name in () if paths.unread_on_device(WAVE_FIELDS + VERTEX_FIELDS) else WAVE_FIELDS:
        values = getattr(paths, name)
        if np.shape(values)[:1] != np.shape(paths.kinds)[:1]:
            raise UserError(
                f"{subject} need one `{name}` each; to keep only some paths, use paths[mask]"
            )
        if not np.isfinite(values).all():
            raise UserError(f"{subject} have NaN or infinity in `{name}`; remove those paths")
