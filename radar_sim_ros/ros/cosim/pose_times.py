"""When the player sends a scenario's poses."""

import heapq
from collections.abc import Iterator
from itertools import count, groupby
from math import isfinite

from radar_sim_ros.scenario.scenario import Scenario
from radar_sim_ros.scene.motion import nanoseconds

STEP = 20_000_000
"""Nanoseconds of simulation time from one set of poses to the next."""
JOLT = 1_000
"""Nanoseconds to each side of a first or last waypoint, or of a coming or going, with poses too.

Motion jumps there, and a smooth curve through poses a whole step apart would swing past the point.
"""


def instants(scenario: Scenario) -> Iterator[int]:
    """The times after zero, rising and without end."""
    ends = {nanoseconds(time) for item in scenario.placements.values() for time in item.span}
    ends |= {int(time) for life in scenario.lifetimes.values() for time in life if isfinite(time)}
    jolts = sorted(time for end in ends for time in (end - JOLT, end, end + JOLT) if time > 0)
    return (time for time, _ in groupby(heapq.merge(count(STEP, STEP), jolts)))
