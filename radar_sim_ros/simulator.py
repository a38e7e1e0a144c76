"""One frame, start to end."""

from collections.abc import Collection, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from radar_sim_ros.backend import ON_GPU
from radar_sim_ros.chain import FROM_ADC, Chain, Traced
from radar_sim_ros.frame import Frame
from radar_sim_ros.overlap import awaited, behind, catch_up, overlapped
from radar_sim_ros.population import Population
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.request import FrameRequest, scripted_request, scripted_requests
from radar_sim_ros.scenario import Radar, Scenario, load_scenario
from radar_sim_ros.scene.account import material_account
from radar_sim_ros.scene.loading import load_models
from radar_sim_ros.scene.model import Model
from radar_sim_ros.sensor.frontend import Interferer
from radar_sim_ros.synthesis.engine import engine_for, one_worker_less
from radar_sim_ros.synthesis.interference import heard_from
from radar_sim_ros.tracer import Tracer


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
        self._chains = {r.name: Chain(r, scenario.seed, engine) for r in scenario.radars}

    @property
    def tracer(self) -> Tracer:
        return self._population.tracer

    def account(self) -> str:
        """Which materials the parts of the scenario's files were given; empty if it has none."""
        return material_account(self.scenario.objects, self.models, self.scenario.materials)

    def frame(self, index: int, radar: str | None = None) -> Frame:
        """One frame of the named radar, or of the first, with the scenario's own motion."""
        return self.simulate(scripted_request(self.scenario, radar, index))

    def frames(self, count: int | None = None) -> Iterator[Frame]:
        """Every radar's frames in the order of their stamps: `count` each, or all of `duration`."""
        return overlapped(map(self.begin, scripted_requests(self.scenario, count)))

    def paths(self, index: int, radar: str | None = None) -> Paths:
        """The paths of the frame that `frame` would make, from its middle trace."""
        request, chosen = scripted_request(self.scenario, radar, index), self.scenario.radar(radar)
        middle = 1 + len(chosen.blocks) // 2
        return self.tracer.trace(chosen, chosen.pose_times(index)[middle], request.poses[middle])

    def simulate(self, request: FrameRequest, outputs: Collection[str] | None = None) -> Frame:
        """A frame for poses from any source. Only `outputs`, or else the radar's, are made."""
        return awaited(self.begin(request, outputs))

    def begin(self, request: FrameRequest, outputs: Collection[str] | None = None) -> Future[Frame]:
        """As `simulate`, but only the tracing is done on return."""
        radar, chain = self.scenario.radar(request.radar), self._chains[request.radar]
        wanted = set(radar.outputs if outputs is None else outputs)
        census, sample = self._population.update(request), bool(wanted & FROM_ADC)
        noise = chain.receiver.draw(request.index) if sample else None
        instants = list(zip(radar.pose_times_at(request.stamp)[1:], request.poses[1:], strict=True))
        explicit = radar.solver.is_explicit(radar.sensor)

        middle, echoes = len(radar.blocks) // 2, []
        for number in range(len(radar.blocks)) if sample else [middle]:
            with one_worker_less():
                own = self.tracer.trace(radar, *instants[number], request.stamp)
            if sample:
                catch_up()  # Or paths could pile up.
                echoes.append(behind(chain.receiver.echoes, own, radar.blocks[number], explicit))
            if number == middle:
                paths = own
        layout = self.tracer.lay_out(radar, request.stamp, request.poses[0])
        others = self._interferers(radar, request)
        traced = Traced(request, wanted, census, layout, paths, echoes, noise, others)
        return behind(chain.finish, traced)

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
