"""Poses as one array: a fifth of the memory of their states, and far quicker through a pipe."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from radar_sim_ros.guests import GuestState
from radar_sim_ros.scene.motion import State


class PackedPoses(Mapping[str, State]):
    def __init__(self, poses: Mapping[str, State]) -> None:
        self._guests = {n: s.guest if isinstance(s, GuestState) else None for n, s in poses.items()}
        rows = [
            row
            for s in poses.values()
            for row in (s.position, s.velocity, s.angular_velocity, s.travel, s.rotation.ravel())
        ]
        self._numbers = np.concatenate([np.empty(0), *rows]).reshape(-1, 7, 3)

    def __getitem__(self, name: str) -> State:
        return self._states[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._guests)

    def __len__(self) -> int:
        return len(self._guests)

    @cached_property
    def _states(self) -> dict[str, State]:
        states: dict[str, State] = {}
        for (name, guest), rows in zip(self._guests.items(), self._numbers, strict=True):
            fields = rows[0], rows[4:], rows[1], rows[2], rows[3]
            states[name] = GuestState(*fields, guest=guest) if guest else State(*fields)
        return states
