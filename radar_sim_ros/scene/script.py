"""The motion that a scenario's file gives its objects and radars."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.scene.placement import Placement
from radar_sim_ros.scene.states import POSITION, TRAVEL, VELOCITY, along_axes, rows_of

KEPT_INSTANTS = 4
"""Radars of one stamp need the same few instants."""


class Script:
    def __init__(self, items: Sequence[Placement]) -> None:
        """All `items` are `scripted`."""
        self.names = tuple(item.name for item in items)
        self._start = rows_of([item.start for item in items])
        self._rates = np.zeros_like(self._start)
        self._rates[:, POSITION] = self._start[:, VELOCITY]
        self._rates[:, TRAVEL] = along_axes(self._start, self._start[:, VELOCITY])
        self._others = {row: item for row, item in enumerate(items) if not _goes_straight(item)}

    def at(self, time: int) -> Floats:
        """Return the rows of the world states at `time` in nanoseconds. They are read-only."""
        return _states(self, time)


@lru_cache(KEPT_INSTANTS)
def _states(script: Script, time: int) -> Floats:
    seconds = time / 1e9
    rows = script._start + script._rates * seconds
    if others := script._others:
        rows[list(others)] = rows_of([item.scripted_state(seconds) for item in others.values()])
    rows.flags.writeable = False
    return rows


def _goes_straight(item: Placement) -> bool:
    """A subclass may take its motion from a mesh file instead."""
    plain = type(item).scripted_state is Placement.scripted_state
    return plain and item.waypoints is None and not any(item.angular_velocity)
