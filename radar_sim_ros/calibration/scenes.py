"""The frames of a scenario or a data set's template that stand for the measured scenes."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from radar_sim_ros.base.arrays import Complexes
from radar_sim_ros.base.settings import read_yaml
from radar_sim_ros.dataset.distributions import varied
from radar_sim_ros.dataset.sampling import ScenarioSampler
from radar_sim_ros.dataset.template import load_template
from radar_sim_ros.errors import UserError
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.scenario.request import frame_counts
from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.sensor import Sensor
from radar_sim_ros.synthesis.receiver import Receiver


@dataclass(frozen=True, eq=False)
class Traced:
    """One frame's paths, which any sensor with the same antennas and band can receive."""

    paths: Paths
    explicit: bool
    reflectors: dict[int, str]
    """The names of the objects of the class `reflector` or of a stated RCS, by index."""

    def echoes(self, sensor: Sensor) -> Complexes:
        return Receiver(sensor).echoes(self.paths, None, self.explicit)


def digitised(echoes: Complexes, sensor: Sensor, index: int) -> Complexes:
    """Turn `echoes`, in place, into the cube of frame `index`."""
    receiver = Receiver(sensor)
    stamp = round(1e9 * index / sensor.waveform.frame_rate)
    return receiver.digitise(echoes, receiver.noise(index), stamp)


class Scenes:
    def __init__(self, path: Path, radar: str | None) -> None:
        values = read_yaml(path)
        is_template = "dataset" in values or any(varied(values))
        self._sampler = ScenarioSampler(load_template(path)) if is_template else None
        self._first = self._sampler.draw(0).scenario if self._sampler else load_scenario(path)
        names = [each.name for each in self._first.radars]
        if radar is None and len(names) > 1:
            raise UserError(f"{path}: has the radars {', '.join(names)}; choose one with --radar")
        self.radar = self._first.radar(radar)

    def traced(self, count: int) -> Iterator[Traced]:
        """Trace a frame of each of a template's first sequences, or frames spread over a run."""
        from radar_sim_ros.dataset.scene_reuse import SceneCache
        from radar_sim_ros.simulator import Simulator

        name, cache, simulator = self.radar.name, SceneCache(), None
        for number in range(count):
            if self._sampler:
                sampled = self._sampler.draw(number)
                simulator, frames = cache.simulator(sampled), sampled.frames[name]
            else:
                simulator = simulator or Simulator(self._first)
                frames = frame_counts(self._first, None if self._first.duration else count)[name]
            objects = zip(simulator.scenario.objects, simulator.models, strict=True)
            reflectors = {
                index: item.name
                for index, (item, model) in enumerate(objects)
                if item.rcs_dbsm is not None or (item.category or model.category) == "reflector"
            }
            explicit = self.radar.solver.is_explicit(self.radar.sensor)
            yield Traced(simulator.paths(number * frames // count, name), explicit, reflectors)
