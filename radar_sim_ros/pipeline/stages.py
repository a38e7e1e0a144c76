"""One radar's stages after tracing: paths to echoes, echoes to a cube, and a cube to a frame."""

from collections.abc import Callable, Collection, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Records
from radar_sim_ros.base.blocks import keep_freed_memory
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.base.thread_pool import Map
from radar_sim_ros.errors import UserError
from radar_sim_ros.frame import Frame
from radar_sim_ros.labels.causes import Causes
from radar_sim_ros.pipeline.ground_truth import GroundTruth, Labeller, finish_labels
from radar_sim_ros.pipeline.posed_scene import PosedScene
from radar_sim_ros.processing.cloud import MEASURED_FIELDS
from radar_sim_ros.processing.maps import PowerMap
from radar_sim_ros.processing.processor import Processor, make_processor
from radar_sim_ros.processing.spectrum import Spectrum
from radar_sim_ros.products import BUILT_IN, Product
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.scenario.scenario import Radar, Scenario
from radar_sim_ros.sensor.frontend import Interferer
from radar_sim_ros.synthesis.interference import heard_from
from radar_sim_ros.synthesis.noise import Noise
from radar_sim_ros.synthesis.receiver import Receiver

if TYPE_CHECKING:  # It loads the ray tracer.
    from radar_sim_ros.pipeline.executor import Executor

Effect = Callable[[Paths, PosedScene], Paths]
"""Changes a trace's paths before they are synthesised."""


@dataclass(frozen=True, eq=False)
class FrameData:
    """What a `Product` is computed from."""

    scene: PosedScene
    paths: Paths
    """The paths of the frame's middle trace."""
    processor: Processor
    labeller: Labeller
    cube: Complexes | None
    device: Device = HOST
    """Where `cube`, `spectrum` and `causes` are. For a user's code, it is always the host."""

    @cached_property
    def adc(self) -> Complexes:
        """(samples, chirps, channels) in the ADC's units."""
        return self.device.get(self._cube)

    @property
    def _cube(self) -> Complexes:
        if self.cube is None:
            raise UserError(
                "an output needs the cube, and this frame has none; pass one to `process`, or add "
                "'adc' to the `needs` of your own Product"
            )
        return self.cube

    @cached_property
    def spectrum(self) -> Spectrum:
        """The cube's range and Doppler FFTs."""
        return self.processor.spectrum(self._cube)

    @cached_property
    def truth(self) -> GroundTruth:
        """What labels, points and masks are made from."""
        return GroundTruth(self.labeller, self.scene, self.paths)

    @property
    def causes(self) -> Causes:
        """Which object each path is an echo of."""
        return self.truth.causes

    def points(self) -> Records:
        """Detect targets, and label each with the object that caused it."""
        found = self.processor.detect(self.spectrum)
        fields = found.dtype.names if isinstance(found, np.ndarray) else None
        if not set(MEASURED_FIELDS) <= set(fields or ()):
            raise UserError(
                f"{type(self.processor).__name__}.detect must return a structured array with the "
                f"fields {', '.join(MEASURED_FIELDS)}"
            )
        return self.truth.points(found)

    def labels(self) -> Records:
        """Return the ground-truth boxes, with the extent of each object's echo."""
        return self.truth.labels()


class Stages:
    """The receiver, processor and effects of one radar, which are kept from frame to frame."""

    def __init__(
        self, scenario: Scenario, radar: Radar, device: Device, executor: "Executor"
    ) -> None:
        self._scenario, self._radar, self._executor = scenario, radar, executor
        self._effects: list[Effect] = [effect.load(positional=2) for effect in radar.effects]
        self.receiver = Receiver(radar.sensor, scenario.seed, radar.name, device, executor.map)
        self._explicit = radar.solver.is_explicit(radar.sensor)
        self.device, self._tools = device, dict[Device, tuple[Processor, Labeller]]()
        self._processes_on = HOST if radar.processing.processor else device
        self._tools_on(self._processes_on)
        keep_freed_memory()

    def apply_effects(self, paths: Paths, scene: PosedScene) -> Paths:
        for effect, entry in zip(self._effects, self._radar.effects, strict=True):
            paths = effect(paths, scene)
            if not isinstance(paths, Paths):
                raise UserError(
                    f"{entry.code}: {entry.name} returned {type(paths).__name__}; return the Paths"
                )
        return paths

    def echoes(self, paths: Paths, trace: int) -> Complexes:
        """Sum one trace's paths over the chirps that it serves."""
        return self.receiver.echoes(paths, self._radar.blocks[trace], self._explicit)

    def digitise(
        self, scene: PosedScene, echoes: Sequence[Complexes], noise: Noise | None
    ) -> Complexes:
        """Join the traces' echoes, and pass them through the front end, on the `device`."""
        whole = echoes[0] if len(echoes) == 1 else np.concatenate(echoes, axis=1)
        return self.receiver.digitise(whole, noise, scene.stamp, self._interferers(scene))

    def process(
        self, scene: PosedScene, paths: Paths, adc: Complexes | None, products: Collection[Product]
    ) -> Frame:
        """Compute the products' shared inputs, and then the products, in parallel."""
        device = self._processes_on if all(product in BUILT_IN for product in products) else HOST
        if device is HOST and adc is not None:
            adc = self.device.get(adc)
        data = FrameData(scene, paths, *self._tools_on(device), adc, device)
        # On a GPU, threads would only share the GIL, and each would make its own FFT plans.
        parallel: Map = map if device.is_gpu else self._executor.map
        # Reversed, "adc" is last, so that a GPU has work while the host waits for that download.
        shared = sorted({source for product in products for source in product.needs}, reverse=True)
        list(parallel(lambda source: getattr(data, source), shared))
        # In reverse, so that the slow labels and points start before the maps.
        fields = {product.field: product for product in reversed(list(products))}
        values = parallel(partial(_computed, data), fields.values())
        made = dict(zip(fields, values, strict=True))
        names = finish_labels(scene, made)
        pose = deepcopy(scene.layout.radar)
        return Frame.of(scene.radar.name, scene.index, scene.stamp, pose, made, names)

    def _tools_on(self, device: Device) -> tuple[Processor, Labeller]:
        if device not in self._tools:
            processor = make_processor(self._radar.sensor, self._radar.processing, device)
            self._tools[device] = processor, Labeller(self._radar, device)
        return self._tools[device]

    def _interferers(self, scene: PosedScene) -> list[Interferer]:
        """Return the scenario's other radars as interferers, if `mutual_interference` is set."""
        frontend, own = self._radar.sensor.frontend, scene.layout.radar
        if not (frontend and frontend.mutual_interference):
            return []
        scenario, poses = self._scenario, scene.request.poses[0]
        others = ((other, scenario.locate(other.name, poses)) for other in scenario.radars)
        return [
            heard_from(other.sensor, other.time_offset, pose, own)
            for other, pose in others
            if (pose.position != own.position).any()
        ]


def _computed(data: FrameData, product: Product) -> Any:
    value = product.compute(data)
    if product.layout == "map" and not isinstance(value, PowerMap):
        raise UserError(f"{type(data.processor).__name__}.{product.name} must return a PowerMap")
    if product.layout == "array":
        value = np.array(value, order="C")
        if value.dtype.kind not in "biufc" or value.ndim != len(product.axes):
            raise UserError(
                f"the output '{product.name}' is {value.dtype} of shape {value.shape}; return "
                f"numbers with an axis for each of its `axes`, {product.axes}"
            )
    return value
