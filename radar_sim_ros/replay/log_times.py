"""Converts a bag's simulation time to its log time."""

from bisect import bisect_right
from operator import itemgetter

MAX_READINGS = 200_000


class TimeLine:
    """Interpolates log times. Gazebo's bags are stamped in simulation time, logged in wall time."""

    def __init__(self) -> None:
        self._readings: list[tuple[int, int]] = []

    def note(self, clock: int, logged: int) -> None:
        readings = self._readings
        if readings and clock < readings[-1][0]:
            readings.clear()
        readings.append((clock, logged))
        if len(readings) > 2 * MAX_READINGS:
            del readings[:MAX_READINGS]

    def logged(self, stamp: int) -> int:
        """The log time at which the clock read `stamp`."""
        readings = self._readings
        after = bisect_right(readings, stamp, key=itemgetter(0))
        if not 0 < after < len(readings):
            clock, logged = readings[min(after, len(readings) - 1)]
            return max(logged + stamp - clock, 0)
        (start, first), (end, last) = readings[after - 1 : after + 1]
        return first + (last - first) * (stamp - start) // (end - start)
