"""When each radar's next frame starts: at a fixed rate, or at the stamps of a trigger topic."""

from collections import deque

from radar_sim_ros.poses.buffer import FOREVER, Report
from radar_sim_ros.poses.clock_reset import TriggerResetFilter
from radar_sim_ros.poses.timeouts import SECOND, TRIGGER_TIMEOUT
from radar_sim_ros.scenario.scenario import Radar
from radar_sim_ros.scene.motion import nanoseconds

MAX_TRIGGERS = 100_000
"""How many trigger stamps may wait for their poses."""


class PeriodicTiming:
    """Frame `k` starts at `time_offset + k / frame_rate`."""

    def __init__(self, radar: Radar, end: int | None) -> None:
        """Expect frames from zero until `end`. With no `end`, they start where the poses do."""
        self.radar, self.index = radar, 0
        self.end = FOREVER if end is None else end

    @property
    def stamp(self) -> int | None:
        """The stamp of the next frame, or None after the last."""
        stamp = self.radar.stamp(self.index)
        return stamp if stamp < self.end else None

    def ended(self, clock: int) -> bool:
        return self.stamp is None

    def advance(self) -> None:
        self.index += 1

    def skip_to(self, time: int) -> None:
        self.index = max(self.index, self.radar.first_frame_from(time))

    def retune(self, radar: Radar) -> None:
        """Go on with the first frame of the new rate that is no earlier than the next would be."""
        self.radar, self.index = radar, radar.first_frame_from(self.radar.stamp(self.index))

    def next_need(self, clock: int) -> int:
        """Return the first time after `clock` at which a frame can have all its poses."""
        index = self.radar.first_frame_from(clock + 1 - self.radar.pose_times_at(0)[-1])
        return self.radar.pose_times(index)[-1]

    def restart(self, clock: int) -> None:
        self.index = 0


class TriggeredTiming:
    """Each trigger stamp starts a frame. Frame 0 is the first of a run that has poses."""

    def __init__(self, radar: Radar, end: int | None, report: Report) -> None:
        assert radar.trigger
        self.radar, self.topic, self.index = radar, radar.trigger.topic, 0
        self.latest: int | None = None
        self._period: int | None = None
        """The shortest interval seen between two stamps."""
        self.end = FOREVER if end is None else end
        self._report = report
        self._stamps: deque[int] = deque(maxlen=MAX_TRIGGERS)
        self._runs = TriggerResetFilter(MAX_TRIGGERS)

    def take(self, stamp: int, clock: int | None) -> None:
        ahead = stamp - (clock or 0)
        stamp += nanoseconds(self.radar.time_offset)
        if stamp == self.latest or self._runs.is_from_old_run(stamp, ahead):
            return
        if clock is not None and ahead > 60 * SECOND:
            self._report_dropped(
                f"it is stamped {stamp / 1e9:.3f} s, and /clock is at {clock / 1e9:.3f} s"
            )
            self._runs.held.append(stamp)
        elif self.latest is not None and stamp < self.latest:
            self._runs.held.append(stamp)
        elif self.latest is not None and stamp - self.latest < self._duration:
            self._report(
                self.topic,
                f"leaving out stamps of {self.topic} that come while '{self.radar.name}' is still "
                f"sending a frame, which takes {self._duration / 1e6:.1f} ms; slow the topic down",
            )
        else:
            if self.latest is not None:
                self._period = min(stamp - self.latest, self._period or SECOND)
            self.latest = stamp
            if self._runs.held:
                self._report_dropped(f"{self._runs.held[-1] / 1e9:.3f} s came after later stamps")
                self._runs.held.clear()
            if stamp < self.end:
                self._stamps.append(stamp)

    @property
    def stamp(self) -> int | None:
        return self._stamps[0] if self._stamps else None

    def ended(self, clock: int) -> bool:
        return not self._stamps and max(self.latest or 0, clock - TRIGGER_TIMEOUT) >= self.end

    def advance(self) -> None:
        self._stamps.popleft()
        self.index += 1

    def skip_to(self, time: int) -> None:
        while self._stamps and self._stamps[0] < time:
            self._stamps.popleft()
            if self.index > 0:
                self.index += 1

    def retune(self, radar: Radar) -> None:
        self.radar = radar

    def next_need(self, clock: int) -> int:
        """Like `PeriodicTiming.next_need`, from the stamps received or else the next expected."""
        wait, period = self.radar.pose_times_at(0)[-1], self._likely_period
        likely = clock + period - (clock - wait - (self.latest or 0)) % period
        return next((stamp + wait for stamp in self._stamps if stamp + wait > clock), likely)

    def overdue(self, clock: int) -> bool:
        """Whether the clock has passed an expected stamp that has not arrived."""
        return self.latest is None or self.latest + self._likely_period <= clock

    def restart(self, clock: int) -> None:
        offset = nanoseconds(self.radar.time_offset)
        new_run = self._runs.restart(clock, self.latest, offset)
        self._stamps.clear()
        self.index, self.latest = 0, None
        for stamp in new_run:
            self.take(stamp, clock)

    @property
    def _likely_period(self) -> int:
        return self._period or nanoseconds(1 / self.radar.sensor.waveform.frame_rate)

    @property
    def _duration(self) -> int:
        return nanoseconds(self.radar.sensor.frame_duration)

    def _report_dropped(self, cause: str) -> None:
        self._report(
            self.topic,
            f"no frame of '{self.radar.name}' is made for a message on {self.topic}: {cause}; "
            "stamp them in order, in simulation time (use_sim_time)",
        )
