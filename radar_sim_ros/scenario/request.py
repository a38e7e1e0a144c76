"""The request for one frame, with the poses that it needs.

Scripted scenarios, bags and live topics all produce this small record, so queued frames hold no
cubes.
"""

import heapq
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import repeat

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.errors import UserError
from radar_sim_ros.scenario.scenario import Scenario
from radar_sim_ros.scene.dynamic_objects import DynamicObject, DynamicObjectState
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.road_map import RoadMap
from radar_sim_ros.scene.states import rows_of, state_of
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
class Poses(Mapping[str, State]):
    """World states by name, in one array. A frame reads them with no loop over its objects."""

    names: tuple[str, ...]
    rows: Floats
    """(names, 7, 3), as in `scene.states`."""
    dynamic_objects: Mapping[str, DynamicObject] = field(default_factory=dict)
    """For the names that give a `DynamicObjectState`."""
    mounts: Mapping[str, Mounts] = field(default_factory=dict)
    """For the names that give a `MountedState`."""

    @classmethod
    def of(cls, poses: Mapping[str, State]) -> "Poses":
        if isinstance(poses, Poses):
            return poses
        states = poses.items()
        return cls(
            tuple(poses),
            rows_of(list(poses.values())),
            {name: s.dynamic_object for name, s in states if isinstance(s, DynamicObjectState)},
            {name: s.mounts for name, s in states if isinstance(s, MountedState)},
        )

    @cached_property
    def places(self) -> Mapping[str, int]:
        """Each name's row."""
        return _places(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __contains__(self, name: object) -> bool:
        return name in self.places

    def __getitem__(self, name: str) -> State:
        state = state_of(self.rows[self.places[name]])
        if name in self.dynamic_objects:
            return DynamicObjectState(**vars(state), dynamic_object=self.dynamic_objects[name])
        if name in self.mounts:
            return MountedState(**vars(state), mounts=self.mounts[name])
        return state

    def __reduce__(self) -> tuple[type["Poses"], tuple[object, ...]]:
        return Poses, (self.names, self.rows, self.dynamic_objects, self.mounts)


@lru_cache(4)
def _places(names: tuple[str, ...]) -> dict[str, int]:
    return {name: row for row, name in enumerate(names)}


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
    chosen, script = scenario.radar(radar), scenario.script
    poses = tuple(Poses(script.names, script.at(time)) for time in chosen.pose_times(index))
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
    if scenario.followers:
        item = scenario.followers[0]
        raise UserError(
            f"{scenario.source}: '{item.name}' follows the TF frame '{item.frame}', and there "
            "is no TF offline; give it a velocity, waypoints or a parent, run the node "
            "or replay a bag"
        )
