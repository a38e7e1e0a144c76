"""The result of a frame's first stage: what is in the scene, and where."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from radar_sim_ros.scenario.request import FrameRequest
from radar_sim_ros.scenario.scenario import Radar

if TYPE_CHECKING:  # These load the ray tracer.
    from radar_sim_ros.pipeline.object_table import FrameObjects
    from radar_sim_ros.pipeline.tracer import WorldStates


@dataclass(frozen=True, eq=False)
class PosedScene:
    """The scene as one radar sees it in one frame. `Simulator.pose` makes it."""

    radar: Radar
    """The radar's entry in the scenario, with its `name` and `sensor`."""
    request: FrameRequest
    objects: "FrameObjects"
    """The id, name and model of each object, by its index in `Paths.objects`."""
    layout: "WorldStates"
    """The world states of the radar and of every object, at `stamp`."""

    @property
    def index(self) -> int:
        """The frame's number."""
        return self.request.index

    @property
    def stamp(self) -> int:
        """The simulation time of the frame's first sample, in nanoseconds."""
        return self.request.stamp

    @property
    def traces(self) -> int:
        """How many times the frame is traced: the solver's `traces`."""
        return len(self.radar.blocks)
