"""Frames from worker processes, with the bytes that one process gives."""

import math
from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any

from radar_sim_ros.frame import Frame
from radar_sim_ros.scenario.request import FrameRequest, Poses
from radar_sim_ros.scenario.scenario import Scenario
from radar_sim_ros.scene.dynamic_objects import DynamicObject
from radar_sim_ros.workers.pool import GROUPS_IN_FLIGHT, Submitted, WorkerPool

JOB = "radar_sim_ros.simulator:FrameJob"
BYTES_PER_SAMPLE = 24
"""A complex64 sample of a cube, and twice as much for its other products and its messages."""

Finish = Callable[[Scenario, FrameRequest, Frame], Frame]
"""A module's function that a worker applies to each frame, to spare its parent some work."""


class FramePool(WorkerPool):
    """Each worker has a `Simulator`, and the radars of one stamp go to the same worker.

    An object's speckle follows its rows in the scene's tables, and those depend on what was added
    and removed before. So every worker makes every change to the scene, in the same order.
    """

    def __init__(self, scenario: Scenario, **options: Any) -> None:
        super().__init__(JOB, scenario, **options)
        self.scenario = scenario
        self._scenery: list[bytes] = []
        self._layouts: set[Hashable] = set()
        """Each radar that has seen this scenery, with the names of what was posed then."""
        self._dynamic_objects: Mapping[str, DynamicObject] = {}

    def retune(self, scenario: Scenario) -> None:
        """Make the frames that are submitted from now on with these radars and this weather."""
        if scenario is not self.scenario:
            self.scenario, self._layouts = scenario, set()
            self.broadcast("retune", scenario.radars, scenario.weather)

    def follow(self, request: FrameRequest) -> FrameRequest:
        """Pass on any change that a request makes to the scene, wherever its frame is made."""
        poses = request.poses[0]
        dynamic_objects = Poses.of(poses).dynamic_objects
        if (scenery := [boxes.digest for boxes in request.static_boxes]) != self._scenery:
            self._scenery, self._layouts = scenery, set()
        layout = request.radar, frozenset(poses).difference(dynamic_objects)
        if (builds := layout not in self._layouts) or dynamic_objects != self._dynamic_objects:
            self.broadcast("follow", request, builds)
            self._layouts.add(layout)
            self._dynamic_objects = dynamic_objects
        return request

    def frame(
        self,
        request: FrameRequest,
        outputs: Collection[str] | None = None,
        finish: Finish | None = None,
    ) -> Submitted:
        return self.submit("frame", self.follow(request), outputs, finish, group=request.stamp)


def buffer_bytes(scenario: Scenario) -> int:
    """Estimate the size of the frames that one worker has in flight."""
    samples = sum(math.prod(radar.sensor.cube_shape) for radar in scenario.radars)
    return GROUPS_IN_FLIGHT * BYTES_PER_SAMPLE * samples
