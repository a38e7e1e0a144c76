"""Packs a request's poses into one array, for a fifth of the memory and faster pickling."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial

import numpy as np

from radar_sim_ros.scenario.request import MountedState
from radar_sim_ros.scene.dynamic_objects import DynamicObjectState
from radar_sim_ros.scene.motion import State


class PackedPoses(Mapping[str, State]):
    def __init__(self, poses: Mapping[str, State]) -> None:
        self._kinds = {name: _kind(state) for name, state in poses.items()}
        rows = [
            row
            for s in poses.values()
            for row in (s.position, s.velocity, s.angular_velocity, s.travel, s.rotation.ravel())
        ]
        self._numbers = np.concatenate([np.empty(0), *rows]).reshape(-1, 7, 3)

    def __getitem__(self, name: str) -> State:
        return self._states[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._kinds)

    def __len__(self) -> int:
        return len(self._kinds)

    def __getstate__(self) -> dict[str, object]:
        return {"_kinds": self._kinds, "_numbers": self._numbers}

    @cached_property
    def _states(self) -> dict[str, State]:
        return {
            name: kind(rows[0], rows[4:], rows[1], rows[2], rows[3])
            for (name, kind), rows in zip(self._kinds.items(), self._numbers, strict=True)
        }


def _kind(state: State) -> Callable[..., State]:
    """Return a constructor that restores this state's type and extra fields from its numbers."""
    if isinstance(state, DynamicObjectState):
        return partial(DynamicObjectState, dynamic_object=state.dynamic_object)
    return partial(MountedState, mounts=state.mounts) if isinstance(state, MountedState) else State
