"""Computes the states along many chains of transforms at once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.poses.clock_reset import ClockResetFilter
from radar_sim_ros.poses.steady_group import SteadyGroup
from radar_sim_ros.poses.time_cache import interpolate_states
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.states import (
    AXES,
    POSITION,
    SPIN,
    TRAVEL,
    VELOCITY,
    composed,
    cross,
    rows_of,
)


@dataclass(frozen=True, eq=False)
class StaticTransform:
    """A transform that holds at all times."""

    parent: str
    state: State
    priority: int
    group: ClassVar[None] = None

    @cached_property
    def row(self) -> Floats:
        return rows_of([self.state])


Edge = ClockResetFilter | StaticTransform
_IDENTITY = StaticTransform("", State(), 0)


class Chain:
    """The edges from a frame (`up`) and from a base (`down`) towards their common ancestor."""

    def __init__(self, up: list[Edge], down: list[Edge], joined: bool, in_world: bool) -> None:
        self.up, self.down = up, down
        self.joined = joined
        """Whether there is such an ancestor."""
        self.in_world = in_world
        """Whether the base is the world, so that the frame's states have `travel`."""
        self.streams = [edge for edge in (*up, *down) if isinstance(edge, ClockResetFilter)]


class Chains:
    """Says once in which order the edges of some chains are composed."""

    def __init__(self, chains: list[Chain]) -> None:
        self.chains = chains
        edges: dict[Edge, int] = {}
        levels: dict[int, list[tuple[int, int, bool]]] = defaultdict(list)
        for number, chain in enumerate(chains):
            for level, edge in enumerate([*chain.down, *reversed(chain.up)] or [_IDENTITY]):
                place = edges.setdefault(edge, len(edges))
                levels[level].append((number, place, level < len(chain.down)))
        self._edges = list(edges)
        self._levels = [np.array(level, int).T for level in levels.values()]
        """For each step from the bases: the chains that take it, its edges, and if backwards."""
        self._with_odometer = {s for chain in chains if chain.in_world for s in chain.streams}
        self._has_travel = np.array([edge in self._with_odometer for edge in edges], bool)

    def states(self, times: Sequence[int]) -> Floats:
        """Return the rows (chains, times, 7, 3), at ascending `times`."""
        edges = self._edge_states(times)
        rows = np.empty((len(self.chains), len(times), 7, 3))
        for level, (chains, places, backwards) in enumerate(self._levels):
            legs = edges[places].reshape(-1, 7, 3)
            if backwards.any():
                chosen = backwards.repeat(len(times)) > 0
                legs[chosen] = _inverse(legs[chosen])
            if level:
                legs = composed(rows[chains].reshape(-1, 7, 3), legs)
            rows[chains] = legs.reshape(-1, len(times), 7, 3)
        return rows

    def _edge_states(self, times: Sequence[int]) -> Floats:
        rows = np.empty((len(self._edges), len(times), 7, 3))
        alone: dict[int, ClockResetFilter] = {}
        grouped: dict[SteadyGroup, dict[int, int]] = defaultdict(dict)
        for place, edge in enumerate(self._edges):
            if isinstance(edge, StaticTransform):
                rows[place] = edge.row
            elif edge.group:
                grouped[edge.group][place] = edge.column
            else:
                alone[place] = edge
        if alone:
            caches = {stream.cache: stream in self._with_odometer for stream in alone.values()}
            rows[list(alone)] = interpolate_states(caches, times)
        for group, columns in grouped.items():
            rows[list(columns)] = group.states(np.array(list(columns.values())), times)
        rows[~self._has_travel, :, TRAVEL] = 0
        return rows


def _inverse(rows: Floats) -> Floats:
    """Return `State.inverse` of each row."""
    rotations = rows[:, AXES].swapaxes(1, 2)
    inverse = np.zeros_like(rows)
    inverse[:, AXES], inverse[:, POSITION:TRAVEL] = rotations, -rows[:, POSITION:TRAVEL]
    inverse[:, VELOCITY] += cross(rows[:, SPIN], rows[:, POSITION])
    inverse[:, POSITION:TRAVEL] = inverse[:, POSITION:TRAVEL] @ rotations
    return inverse
