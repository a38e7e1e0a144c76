"""Telling one run of the simulation from the next, in one frame's stream of poses.

Topics are not ordered among themselves, so when a simulator restarts, poses of the new run can
arrive before the clock jumps back and poses of the old run after it. Each stream is in order in
itself, though: its new run begins where its own stamps step back. An object that was not there at
the end of the old run has no such step, so its poses go by the reading that they are nearer to.
"""

from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

from radar_sim_ros.inputs.updates import Sample
from radar_sim_ros.poses.teleports import RESTART, SKEW
from radar_sim_ros.poses.time_cache import TimeCache

MAX_BEHIND = 1000


class TimeJump(NamedTuple):
    """The clock's last reading in one run, and its first in the next."""

    before: int
    after: int

    def left_behind(self, time: int, clock: int) -> bool:
        """Whether a stamp that comes at this reading of the new clock is likely the old run's."""
        soon = clock < min(self.after + SKEW, self.before)
        return soon and (clock + self.before) // 2 <= time <= self.before + SKEW // 10

    def surely_new(self, time: int, clock: int) -> bool:
        """After a short run, even a stamp that is nearer to the new clock may be a late one."""
        late = clock <= self.after + RESTART and time >= self.before - RESTART
        return not (late or self.left_behind(time, clock))


class ClockResetFilter:
    """The poses of one frame in `parent`, as they arrive."""

    def __init__(self, parent: str, new_track: Callable[[], TimeCache], rank: int) -> None:
        self.parent, self.rank, self._new_track = parent, rank, new_track
        self.track = new_track()
        """The poses of the run that the clock is in."""
        self.held: list[Sample] = []
        """Poses of which it is not yet known which run they belong to."""
        self._old_end: int | None = None
        """The last stamp of the old run, from the clock's jump until these stamps follow it."""
        self._jump = TimeJump(0, 0)
        self._heard_at = 0
        """The clock's reading when the track last grew."""
        self._behind: deque[tuple[Sample, int]] = deque(maxlen=MAX_BEHIND)
        """The latest poses, if they came far behind the clock, each with its reading then."""

    def add(self, sample: Sample, clock: int | None) -> None:
        if clock is not None and sample.time < clock - RESTART:
            self._behind.append((sample, clock))
        elif self._behind:
            self._behind.clear()
        if self._old_end is not None and self._jump.surely_new(sample.time, clock or 0):
            self._begin([])
        samples, held = self.track.samples, self.held
        last = held[-1].time if held else samples[-1].time if samples else self._old_end
        if sample.time == last:
            return
        if last is not None and sample.time < last:
            # What came so far is an old run's if the clock has left it, or has never been in it.
            if self._old_end is not None or (clock is not None and clock + SKEW < samples[0].time):
                self._begin([sample])
            elif clock is not None and self._strayed(sample, clock):
                self.track.retract()
                self.add(sample, clock)
            elif not (held and last - RESTART < sample.time and self._holds_a_run()):
                self._release()
                self.held = [sample]
        elif held or self._old_end is not None:
            held.append(sample)
            overtakes = samples and sample.time > samples[-1].time
            if overtakes and (len(held) == 2 or not self._holds_a_run()):
                self._release()  # The step back was that of late messages.
        else:
            self.track.add(sample)
            self._heard_at = clock or 0

    def is_current(self, clock: int) -> bool:
        """Whether poses still come: however late they run, the next is not yet overdue."""
        if len(samples := self.track.samples) < 2:
            return False
        before, last = samples[-2].time, samples[-1].time
        return clock < min(max(last, self._heard_at) + 2 * (last - before), last + SKEW)

    def settle(self, clock: int) -> None:
        """Take held poses as this run's, once a jump that they had belonged to would have shown."""
        if not self.held:
            return
        if self._old_end is not None:
            if clock >= self.held[0].time + SKEW:
                self._begin(self.held)
        elif min(clock - SKEW, self.held[-1].time) > self.track.samples[-1].time:
            self._release()

    def restart(self, jump: TimeJump) -> None:
        samples, held = self.track.samples, self.held
        middle = (jump.before + jump.after) // 2
        # A stream that merely lags has gone on past the middle.
        early = [sample for sample, clock in self._behind if clock > middle]
        if samples and held and (self._holds_a_run() or held[0].time < jump.after + RESTART):
            self._begin(held)
        elif early and early[0].time < jump.after + SKEW and early[-1].time < middle:
            self._begin(early)
        else:
            old = samples or held
            self._old_end = old[-1].time if old else self._old_end or -1
            self.track, self.held = self._new_track(), []
        self._jump = jump
        self._behind.clear()

    def _holds_a_run(self) -> bool:
        """Whether the held poses stepped back further than late or repeated messages do."""
        return self.held[0].time <= self.track.samples[-1].time - RESTART

    def _strayed(self, sample: Sample, clock: int) -> bool:
        """Whether the last pose was stamped far ahead, and would shut out all that follow it."""
        samples = self.track.samples
        if self.held or len(samples) < 2:
            return False
        return samples[-2].time < sample.time and max(sample.time, clock) + SKEW < samples[-1].time

    def _begin(self, samples: Iterable[Sample]) -> None:
        self.track, self.held, self._old_end = self._new_track(), [], None
        self._extend(samples)

    def _release(self) -> None:
        """Go on with the same run; poses that came too late for their place in it are left out."""
        self._extend(self.held)
        self.held = []

    def _extend(self, samples: Iterable[Sample]) -> None:
        for sample in samples:
            if not self.track.samples or sample.time > self.track.samples[-1].time:
                self.track.add(sample)
