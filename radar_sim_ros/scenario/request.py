"""The request for one frame, with the poses that it needs.

Scripted scenarios, bags and live topics all produce this small record, so queued frames hold no
cubes.
"""

import heapq
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import repeat

from radar_sim_ros.errors import UserError
from radar_sim_ros.scenario.scenario import Scenario
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.road_map import RoadMap
from radar_sim_ros.scene.static_boxes import StaticBoxes


@dataclass(frozen=True)
class Mounts:
    """The TF frames that a frame is mounted on."""

    fixed: frozenset[str]
    """The frame itself, and the frames joined to it by static transforms."""
    above: frozenset[str] = frozenset()
    """Its other ancestors."""


@dataclass(frozen=True, eq=False, kw_only=True)
class MountedState(State):
    """The world state of a TF frame that a radar follows, among a request's poses."""

    mounts: Mounts


@dataclass(frozen=True, eq=False)
class FrameRequest:
    radar: str
    index: int
    poses: tuple[Mapping[str, State], ...]
    """For each of `Radar.pose_times_at(stamp)`, the world states that `Scenario.locate` takes,
    and a `DynamicObjectState` for each object that only an object list knows."""
    stamp: int
    """Nanoseconds."""
    static_boxes: tuple[StaticBoxes | RoadMap, ...] = ()
    """The scenery that came on topics."""
    epoch: int = 0
    """The time from which objects' `appear` and `vanish` count. Not zero on a wall clock."""

    @property
    def script_time(self) -> int:
        """The stamp as the scenario counts time, for `appear` and `vanish`."""
        return self.stamp - self.epoch


def scripted_request(scenario: Scenario, radar: str | None, index: int) -> FrameRequest:
    """Build the request for one frame of a scenario whose motion is all scripted."""
    _check_runs_offline(scenario)
    chosen = scenario.radar(radar)
    poses = tuple(scenario.scripted_poses(time) for time in chosen.pose_times(index))
    return FrameRequest(chosen.name, index, poses, chosen.stamp(index))


def frame_counts(scenario: Scenario, frames: int | None = None) -> dict[str, int]:
    """Count each radar's frames in an offline run: `frames`, or all within `duration`."""
    _check_runs_offline(scenario)
    return {r.name: scenario.frame_count(r) if frames is None else frames for r in scenario.radars}


def scripted_requests(scenario: Scenario, frames: int | None = None) -> Iterator[FrameRequest]:
    """Return the requests of an offline run, in the order of their stamps."""
    schedules = [
        zip(map(scenario.radar(name).stamp, range(count)), repeat(name), range(count))
        for name, count in frame_counts(scenario, frames).items()
    ]
    return (scripted_request(scenario, name, index) for _, name, index in heapq.merge(*schedules))


def _check_runs_offline(scenario: Scenario) -> None:
    for radar in scenario.radars:
        if radar.trigger:
            raise UserError(
                f"{scenario.source}: '{radar.name}' is triggered by {radar.trigger.topic}, and "
                "there are no topics offline; remove its trigger, or run the node or replay a bag"
            )
    for item in scenario.placements.values():
        if item.frame not in (None, scenario.world_frame):
            raise UserError(
                f"{scenario.source}: '{item.name}' follows the TF frame '{item.frame}', and there "
                "is no TF offline; give it a velocity, waypoints or a parent, run the node "
                "or replay a bag"
            )
