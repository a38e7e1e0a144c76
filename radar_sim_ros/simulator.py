"""One frame, start to end."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from radar_sim_ros.arrays import Complexes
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

FROM_SPECTRUM = frozenset({"range_doppler", "range_azimuth", "detections", "points"})
FROM_PATHS = frozenset({"detections", "points", "labels"})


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
        radar = self.scenario.radar(request.radar)
        wanted = set(radar.outputs if outputs is None else outputs)
        self._population.update(request)
        instants = list(zip(radar.pose_times_at(request.stamp)[1:], request.poses[1:], strict=True))
        if not wanted - {"labels"}:
            paths = self.tracer.trace(radar, *instants[len(instants) // 2], request.stamp)
            return self._products(radar, request, wanted, None, paths)

        receiver, explicit = self._receivers[radar.name], radar.solver.is_explicit(radar.sensor)
        noise = receiver.draw(request.index)
        blocks: list[Complexes] = []
        for block, instant in zip(radar.blocks, instants, strict=True):
            paths = self.tracer.trace(radar, *instant, request.stamp)
            if len(blocks) == len(instants) // 2:
                middle = paths
            with resting():
                blocks.append(receiver.echoes(paths, block, explicit))
        with resting():
            echoes = blocks[0] if len(blocks) == 1 else np.concatenate(blocks, axis=1)
            adc = receiver.digitise(echoes, noise, request.stamp, self._interferers(radar, request))
            return self._products(radar, request, wanted, adc, middle)

    def _products(
        self,
        radar: Radar,
        request: FrameRequest,
        wanted: set[str],
        adc: Complexes | None,
        paths: Paths,
    ) -> Frame:
        """`paths` are those of the middle trace."""
        sensor, processor, population = radar.sensor, self._processors[radar.name], self._population
        range_doppler = range_azimuth = points = labels = None
        names: dict[int, str] = {}
        if wanted & FROM_PATHS:
            classes = population.class_ids
            causes = workers().submit(Causes.of, paths, classes)
        if adc is not None and wanted & FROM_SPECTRUM:
            spectrum = processor.spectrum(adc)
        if "range_doppler" in wanted:
            range_doppler = processor.range_doppler(spectrum)
        if "range_azimuth" in wanted:
            scan = workers().submit(processor.range_azimuth, spectrum)
        if "labels" in wanted:
            extents = self._extents[radar.name]
            echoes = workers().submit(lambda: extents(paths, causes.result(), len(classes)))
        if wanted & {"detections", "points"}:
            found = processor.detect(spectrum)
            points = population.identify(
                label_points(found, paths, causes.result(), sensor, classes)
            )
        layout = self.tracer.lay_out(radar, request.stamp, request.poses[0])
        if "labels" in wanted:
            labels, names = population.labels(layout, echoes.result(), radar.label_range)
        if "range_azimuth" in wanted:
            range_azimuth = scan.result()
        return Frame(
            radar=radar.name,
            index=request.index,
            stamp=request.stamp,
            pose=layout.radar,
            adc=adc if "adc" in wanted else None,
            range_doppler=range_doppler,
            range_azimuth=range_azimuth,
            points=points,
            labels=labels,
            names=names,
        )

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
