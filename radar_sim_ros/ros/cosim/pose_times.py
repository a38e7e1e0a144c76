"""When the player sends a scenario's poses."""

import heapq
from collections.abc import Iterator
from itertools import count, groupby
from math import isfinite

from radar_sim_ros.scenario.scenario import Scenario
from radar_sim_ros.scene.motion import nanoseconds

STEP = 20_000_000
"""Nanoseconds of simulation time from one set of poses to the next."""
EDGE_OFFSET = 1_000
"""Poses are also sent this many nanoseconds to each side of a path's or a lifetime's ends.

The velocity jumps there, and a spline through poses a whole step apart would overshoot.
"""


def instants(scenario: Scenario) -> Iterator[int]:
    """Return the endless, ascending times after zero at which poses are sent."""
    ends = {nanoseconds(time) for item in scenario.placements.values() for time in item.span}
    ends |= {int(time) for life in scenario.lifetimes.values() for time in life if isfinite(time)}
    edges = sorted(
        time for end in ends for time in (end - EDGE_OFFSET, end, end + EDGE_OFFSET) if time > 0
    )
    return (time for time, _ in groupby(heapq.merge(count(STEP, STEP), edges)))
