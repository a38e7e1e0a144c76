"""A radar's signal chain, from its echoes to a frame. It needs nothing of the ray tracer's."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from radar_sim_ros.arrays import Complexes, Records
from radar_sim_ros.frame import Frame
from radar_sim_ros.labels.causes import Causes
from radar_sim_ros.labels.extents import Extents
from radar_sim_ros.labels.points import label_points
from radar_sim_ros.population import Census
from radar_sim_ros.processing.processor import Processor
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.request import FrameRequest
from radar_sim_ros.scenario import Radar
from radar_sim_ros.sensor.frontend import Interferer
from radar_sim_ros.synthesis.engine import Engine, workers
from radar_sim_ros.synthesis.noise import Noise
from radar_sim_ros.synthesis.receiver import Receiver
from radar_sim_ros.tracer import Layout

T = TypeVar("T")

FROM_SPECTRUM = {"range_doppler", "range_azimuth", "detections", "points"}
FROM_ADC = FROM_SPECTRUM | {"adc"}
FROM_PATHS = {"detections", "points", "labels"}


@dataclass(frozen=True, eq=False)
class Traced:
    """All that is known of a frame once it is traced. The scene is free to move on."""

    request: FrameRequest
    wanted: set[str]
    census: Census
    layout: Layout
    """At the frame's stamp."""
    paths: Paths
    """Of its middle trace."""
    echoes: Sequence[Future[Complexes]]
    """Those of each block of chirps, if anything that is wanted comes from the ADC."""
    noise: Future[Noise] | None
    interferers: Sequence[Interferer]


class Chain:
    def __init__(self, radar: Radar, seed: int, engine: Engine) -> None:
        self._radar = radar
        self.receiver = Receiver(radar.sensor, seed, radar.name, engine)
        self._processor = Processor(radar.sensor, radar.processing)
        self._extents = Extents(radar.sensor, radar.processing)

    def finish(self, traced: Traced) -> Frame:
        radar, processor, request = self._radar, self._processor, traced.request
        wanted, census, paths = traced.wanted, traced.census, traced.paths
        classes = census.class_ids

        def start(products: set[str], work: Callable[[], T]) -> Callable[[], T | Any]:
            """Begin `work` on a core of its own if it is needed; the call given waits for it.

            Work is taken up in this order, so it may wait for any that was started before it.
            """
            return workers().submit(work).result if wanted & products else lambda: None

        def sample() -> Complexes:
            blocks = [block.result() for block in traced.echoes]
            echoes = blocks[0] if len(blocks) == 1 else np.concatenate(blocks, axis=1)
            return self.receiver.digitise(echoes, traced.noise, request.stamp, traced.interferers)

        def cloud() -> Records:
            found = processor.detect(spectrum())
            return census.identify(label_points(found, paths, causes(), radar.sensor, classes))

        causes = start(FROM_PATHS, lambda: Causes.of(paths, classes))
        adc = start(FROM_ADC, sample)
        extents = start({"labels"}, lambda: self._extents(paths, causes(), len(classes)))
        spectrum = start(FROM_SPECTRUM, lambda: processor.spectrum(adc()))
        points = start({"detections", "points"}, cloud)
        range_azimuth = start({"range_azimuth"}, lambda: processor.range_azimuth(spectrum()))
        range_doppler = start({"range_doppler"}, lambda: processor.range_doppler(spectrum()))

        labels, names = None, dict[int, str]()
        if "labels" in wanted:
            labels, names = census.labels(traced.layout, extents(), radar.label_range)
        return Frame(
            radar=radar.name,
            index=request.index,
            stamp=request.stamp,
            pose=deepcopy(traced.layout.radar),
            adc=adc() if "adc" in wanted else None,
            range_doppler=range_doppler(),
            range_azimuth=range_azimuth(),
            points=points(),
            labels=labels,
            names=names,
        )
