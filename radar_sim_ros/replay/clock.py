"""A bag's simulation time, and how that lies on the time line of its log."""

from bisect import bisect_right
from collections.abc import Hashable
from operator import itemgetter

from radar_sim_ros.poses.teleports import RESTART

MAX_READINGS = 200_000


class StampClock:
    """Stands in for /clock: the latest stamp on any stream of poses or triggers."""

    def __init__(self) -> None:
        self._now = -1
        self._latest: dict[Hashable, int] = {}
        self._stale: set[Hashable] = set()
        """The streams that have yet to follow a restart."""

    def read(self, stream: Hashable, stamp: int) -> int | None:
        """The new reading that a stamp gives, if it gives one."""
        before, self._latest[stream] = self._latest.get(stream, stamp), stamp
        if stream in self._stale:
            if stamp >= before and stamp > self._now + RESTART:
                return None
            self._stale.remove(stream)
        elif stamp < before - RESTART:
            self._stale, self._now = self._latest.keys() - {stream}, -1
        if stamp <= self._now:
            return None
        self._now = stamp
        return stamp


class TimeLine:
    """Gazebo's bags are stamped in simulation time but logged in wall time, at any speed."""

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
