"""When each radar's next frame starts: on its grid, or at another topic's stamps."""

from collections import deque
from itertools import dropwhile

from radar_sim_ros.poses.buffer import FOREVER, Report
from radar_sim_ros.poses.teleports import RESTART, SKEW
from radar_sim_ros.scenario.scenario import Radar
from radar_sim_ros.scene.motion import nanoseconds

MAX_TRIGGERS = 100_000
"""Stamps that may wait for their poses."""


class PeriodicTiming:
    """Frame `k` starts at `time_offset + k / frame_rate`."""

    def __init__(self, radar: Radar, end: int | None) -> None:
        """Frames are expected from zero until the time `end`, or else from wherever poses start."""
        self.radar, self.index = radar, 0
        self.end = FOREVER if end is None else end

    @property
    def stamp(self) -> int | None:
        """Of the next frame, if one is known of."""
        stamp = self.radar.stamp(self.index)
        return stamp if stamp < self.end else None

    def ended(self, clock: int) -> bool:
        return self.stamp is None

    def advance(self) -> None:
        self.index += 1

    def skip_to(self, time: int) -> None:
        self.index = max(self.index, self.radar.first_frame_from(time))

    def next_need(self, clock: int) -> int:
        """The first time after `clock` at which a frame will have all its poses."""
        index = self.radar.first_frame_from(clock + 1 - self.radar.pose_times_at(0)[-1])
        return self.radar.pose_times(index)[-1]

    def restart(self, clock: int) -> None:
        self.index = 0


class TriggeredTiming:
    """Frames are numbered from the first of a run that has poses."""

    def __init__(self, radar: Radar, end: int | None, report: Report) -> None:
        assert radar.trigger
        self.radar, self.topic, self.index = radar, radar.trigger.topic, 0
        self.latest: int | None = None
        self._period: int | None = None
        """The least time that has been seen between two stamps."""
        self.end = FOREVER if end is None else end
        self._report = report
        self._stamps: deque[int] = deque(maxlen=MAX_TRIGGERS)
        self._early: deque[int] = deque(maxlen=MAX_TRIGGERS)
        """Stamps that have jumped: a new run's, if the clock follows them."""
        self._old_end: int | None = None
        """The last stamp of the old run, from the clock's jump until the stamps follow it."""

    def take(self, stamp: int, clock: int | None) -> None:
        ahead = stamp - (clock or 0)
        stamp += nanoseconds(self.radar.time_offset)
        if stamp == self.latest:
            return
        if self._old_end is not None:
            if stamp > self._old_end - RESTART and ahead > SKEW // 10:
                return
            self._old_end = None
        if clock is not None and ahead > 60 * SKEW:
            self._tell(f"it is stamped {stamp / 1e9:.3f} s, and /clock is at {clock / 1e9:.3f} s")
            self._early.append(stamp)
        elif self.latest is not None and stamp < self.latest:
            self._early.append(stamp)
        elif self.latest is not None and stamp - self.latest < self._duration:
            self._report(
                self.topic,
                f"leaving out stamps of {self.topic} that come while '{self.radar.name}' is still "
                f"sending a frame, which takes {self._duration / 1e6:.1f} ms; slow the topic down",
            )
        else:
            if self.latest is not None:
                self._period = min(stamp - self.latest, self._period or SKEW)
            self.latest = stamp
            if self._early:
                self._tell(f"{self._early[-1] / 1e9:.3f} s came after later stamps")
                self._early.clear()
            if stamp < self.end:
                self._stamps.append(stamp)

    @property
    def stamp(self) -> int | None:
        return self._stamps[0] if self._stamps else None

    def ended(self, clock: int) -> bool:
        return not self._stamps and max(self.latest or 0, clock - SKEW) >= self.end

    def advance(self) -> None:
        self._stamps.popleft()
        self.index += 1

    def skip_to(self, time: int) -> None:
        while self._stamps and self._stamps[0] < time:
            self._stamps.popleft()
            self.index += self.index > 0

    def next_need(self, clock: int) -> int:
        """As a `PeriodicTiming`'s, for the stamps that have come and those that are likely to."""
        wait, period = self.radar.pose_times_at(0)[-1], self._likely_period
        likely = clock + period - (clock - wait - (self.latest or 0)) % period
        return next((stamp + wait for stamp in self._stamps if stamp + wait > clock), likely)

    def overdue(self, clock: int) -> bool:
        """Whether the clock has passed a likely stamp that has yet to come."""
        return self.latest is None or self.latest + self._likely_period <= clock

    def restart(self, clock: int) -> None:
        early, self._early = self._early, deque(maxlen=MAX_TRIGGERS)
        self._stamps.clear()
        self.index, self._old_end, self.latest = 0, self.latest or self._old_end, None
        sent = (stamp - nanoseconds(self.radar.time_offset) for stamp in early)
        # Repeats of the old run's last stamps would shut out all of the new run's.
        for stamp in dropwhile(lambda stamp: stamp > clock + RESTART, sent):
            self.take(stamp, clock)

    @property
    def _likely_period(self) -> int:
        return self._period or nanoseconds(1 / self.radar.sensor.waveform.frame_rate)

    @property
    def _duration(self) -> int:
        return nanoseconds(self.radar.sensor.frame_duration)

    def _tell(self, cause: str) -> None:
        self._report(
            self.topic,
            f"no frame of '{self.radar.name}' is made for a message on {self.topic}: {cause}; "
            "stamp them in order, in simulation time (use_sim_time)",
        )
