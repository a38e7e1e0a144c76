"""One frame, start to end."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from radar_sim_ros.arrays import Records
from radar_sim_ros.backend import ON_GPU, resting
from radar_sim_ros.frame import Frame
from radar_sim_ros.labels.causes import Causes
from radar_sim_ros.labels.extents import Extents
from radar_sim_ros.labels.points import label_points
from radar_sim_ros.population import Population
from radar_sim_ros.processing.processor import Processor
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.request import FrameRequest, scripted_request, scripted_requests
from radar_sim_ros.scenario import Radar, Scenario, load_scenario
from radar_sim_ros.scene.loading import load_models
from radar_sim_ros.scene.model import Model
from radar_sim_ros.sensor.frontend import Interferer
from radar_sim_ros.synthesis.engine import engine_for, workers
from radar_sim_ros.synthesis.interference import heard_from
from radar_sim_ros.synthesis.receiver import Receiver
from radar_sim_ros.tracer import Tracer

T = TypeVar("T")

FROM_SPECTRUM = {"range_doppler", "range_azimuth", "detections", "points"}
FROM_ADC = FROM_SPECTRUM | {"adc"}
FROM_PATHS = {"detections", "points", "labels"}


class Simulator:
    """Makes the frames of one scenario, in any order, keeping its scene between them."""

    def __init__(
        self, scenario: Scenario | str | Path | dict[str, Any], models: list[Model] | None = None
    ) -> None:
        """`models` are those of the scenario's objects, if they are loaded already."""
        if not isinstance(scenario, Scenario):
            scenario = load_scenario(scenario)
        self.scenario = scenario
        self.models = models or load_models(scenario.objects, scenario.materials, scenario.source)
        self._population = Population(scenario, self.models)
        engine = engine_for(ON_GPU)
        self.devices = f"Tracing on {'CUDA' if ON_GPU else 'the CPU'}, synthesis on {engine.name}"
        self._receivers = {
            r.name: Receiver(r.sensor, scenario.seed, r.name, engine) for r in scenario.radars
        }
        self._extents = {r.name: Extents(r.sensor, r.processing) for r in scenario.radars}
        self._processors = {r.name: Processor(r.sensor, r.processing) for r in scenario.radars}

    @property
    def tracer(self) -> Tracer:
        return self._population.tracer

    def frame(self, index: int, radar: str | None = None) -> Frame:
        """One frame of the named radar, or of the first, with the scenario's own motion."""
        return self.simulate(scripted_request(self.scenario, radar, index))

    def frames(self, count: int | None = None) -> Iterator[Frame]:
        """Every radar's frames in the order of their stamps: `count` each, or all of `duration`."""
        return map(self.simulate, scripted_requests(self.scenario, count))

    def paths(self, index: int, radar: str | None = None) -> Paths:
        """The paths of the frame that `frame` would make, from its middle trace."""
        request, chosen = scripted_request(self.scenario, radar, index), self.scenario.radar(radar)
        middle = 1 + len(chosen.blocks) // 2
        return self.tracer.trace(chosen, chosen.pose_times(index)[middle], request.poses[middle])

    def simulate(self, request: FrameRequest, outputs: Collection[str] | None = None) -> Frame:
        """A frame for poses from any source. Only `outputs`, or else the radar's, are made."""
        radar, population = self.scenario.radar(request.radar), self._population
        wanted = set(radar.outputs if outputs is None else outputs)
        receiver, processor = self._receivers[radar.name], self._processors[radar.name]
        population.update(request)
        classes, sample = population.class_ids, bool(wanted - {"labels"})

        def start(products: set[str], work: Callable[[], T]) -> Callable[[], T | Any]:
            """Begin `work` on a core of its own if it is needed; the call given waits for it.

            Work is taken up in this order, so it may wait for any that was started before it.
            """
            return workers().submit(work).result if wanted & products else lambda: None

        def cloud() -> Records:
            found = processor.detect(spectrum())
            return population.identify(label_points(found, paths, causes(), radar.sensor, classes))

        noise = receiver.draw(request.index) if sample else None
        echoes, paths = self._echoes(radar, request, sample)
        others, measure = self._interferers(radar, request), self._extents[radar.name]
        with resting():
            causes = start(FROM_PATHS, lambda: Causes.of(paths, classes))
            adc = start(FROM_ADC, lambda: receiver.digitise(echoes, noise, request.stamp, others))
            extents = start({"labels"}, lambda: measure(paths, causes(), len(classes)))
            spectrum = start(FROM_SPECTRUM, lambda: processor.spectrum(adc()))
            points = start({"detections", "points"}, cloud)
            azimuths = start({"range_azimuth"}, lambda: processor.range_azimuth(spectrum()))
            speeds = start({"range_doppler"}, lambda: processor.range_doppler(spectrum()))

            layout = self.tracer.lay_out(radar, request.stamp, request.poses[0])
            labels, names = None, dict[int, str]()
            if "labels" in wanted:
                labels, names = population.labels(layout, extents(), radar.label_range)
            return Frame(
                radar=radar.name,
                index=request.index,
                stamp=request.stamp,
                pose=layout.radar,
                adc=adc() if "adc" in wanted else None,
                range_doppler=speeds(),
                range_azimuth=azimuths(),
                points=points(),
                labels=labels,
                names=names,
            )

    def _echoes(self, radar: Radar, request: FrameRequest, sample: bool) -> tuple[Any, Paths]:
        """The echoes in the cube, if it is to `sample` them, and the paths of its middle trace."""
        instants = list(zip(radar.pose_times_at(request.stamp)[1:], request.poses[1:], strict=True))
        if not sample:
            return None, self.tracer.trace(radar, *instants[len(instants) // 2], request.stamp)
        receiver, explicit = self._receivers[radar.name], radar.solver.is_explicit(radar.sensor)
        blocks = []
        for number, (block, instant) in enumerate(zip(radar.blocks, instants, strict=True)):
            paths = self.tracer.trace(radar, *instant, request.stamp)
            with resting():
                blocks.append(receiver.echoes(paths, block, explicit))
            if number == len(radar.blocks) // 2:
                middle = paths
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks, axis=1), middle

    def _interferers(self, radar: Radar, request: FrameRequest) -> list[Interferer]:
        if not (radar.sensor.frontend and radar.sensor.frontend.mutual_interference):
            return []
        scenario, poses = self.scenario, request.poses[0]
        own = scenario.locate(radar.name, poses)
        others = ((other, scenario.locate(other.name, poses)) for other in scenario.radars)
        return [
            heard_from(other.sensor, other.time_offset, pose, own)
            for other, pose in others
            if (pose.position != own.position).any()
        ]
