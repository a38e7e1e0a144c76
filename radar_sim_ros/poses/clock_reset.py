"""Decides which run a pose or trigger belongs to after the simulator has restarted.

A restart shows as a backward jump of the clock (`has_jumped`). Topics are not ordered relative to
each other, so messages of the new run can arrive before that jump, and those of the old run after
it. Each stream is ordered in itself, so its new run begins where its own stamps step back. A stream
with no recent poses shows no such step. Its poses are assigned to the run whose clock value is
closer to their stamp (`TimeJump`).

`ClockResetFilter` applies this rule to poses, and `TriggerResetFilter` to triggers. `StampClock`
finds the restarts in a bag that has no /clock.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterable
from itertools import dropwhile
from typing import NamedTuple

from radar_sim_ros.inputs.updates import Sample
from radar_sim_ros.poses.steady_group import SteadyGroup
from radar_sim_ros.poses.time_cache import TimeCache
from radar_sim_ros.poses.timeouts import SECOND, TRANSFORM_TOLERANCE

RESET_THRESHOLD = SECOND // 2
"""A stream whose stamps step back by more than this has begun a new run."""
MAX_CLOCK_STEP = 3600 * SECOND
"""A clock that advances by more than this between two readings has been set to a new time."""
MAX_BEHIND = 1000
"""How many poses stamped far behind the clock are kept, in case they begin a new run."""


def has_jumped(before: int, clock: int) -> bool:
    """Whether a new run begins between two readings of the clock."""
    return not before <= clock <= before + MAX_CLOCK_STEP


def is_late(stamp: int, latest: int) -> bool:
    """Whether `stamp` is behind its stream's `latest`, but by too little to begin a new run."""
    return latest - RESET_THRESHOLD < stamp < latest


def is_behind(stamp: int, clock: int | None) -> bool:
    """Whether `stamp` is so far behind the clock that it may be a new run's."""
    return clock is not None and stamp < clock - RESET_THRESHOLD


class TimeJump(NamedTuple):
    """The clock's last reading in one run, and its first in the next."""

    before: int
    after: int

    def is_from_old_run(self, time: int, clock: int) -> bool:
        """Whether a stamp that arrives when the new clock reads `clock` is the old run's."""
        soon = clock < min(self.after + TRANSFORM_TOLERANCE, self.before)
        return (
            soon and (clock + self.before) // 2 <= time <= self.before + TRANSFORM_TOLERANCE // 10
        )

    def is_from_new_run(self, time: int, clock: int) -> bool:
        """Whether a stamp is certainly the new run's.

        After a short run, even a stamp that is closer to the new clock may be a late old one.
        """
        late = clock <= self.after + RESET_THRESHOLD and time >= self.before - RESET_THRESHOLD
        return not (late or self.is_from_old_run(time, clock))


class ClockResetFilter:
    """Receives the poses of one frame in `parent`, and keeps those of the current run."""

    def __init__(self, parent: str, new_cache: Callable[[], TimeCache], priority: int) -> None:
        self.parent, self.priority, self._new_cache = parent, priority, new_cache
        self._cache = new_cache()
        self.group: SteadyGroup | None = None
        """If set, this holds the poses of the current run, in its `column`."""
        self.column = 0
        self.held: list[Sample] = []
        """Poses that are not yet assigned to a run."""
        self._old_end: int | None = None
        """The last stamp of the old run, from the clock's jump until these stamps follow it."""
        self._jump = TimeJump(0, 0)
        self._received_at = 0
        """The clock's reading when a pose was last added to the cache."""
        self._behind: deque[tuple[Sample, int]] = deque(maxlen=MAX_BEHIND)
        """The latest poses that were stamped far behind the clock, with its reading on arrival."""

    @property
    def cache(self) -> TimeCache:
        """The poses of the current run. To ask for them is to leave any group."""
        if self.group:
            self.group.release(self)
        return self._cache

    @property
    def span(self) -> tuple[int, int] | None:
        return (self.group or self._cache).span

    @property
    def first_stamp(self) -> int | None:
        if self.group:
            return self.group.times[0]
        return samples[0].time if (samples := self._cache.samples) else None

    def last_stamps(self) -> list[int]:
        """Return the stamps of the current run's last two poses, or of as many as it has."""
        return self.group.times[-2:] if self.group else [s.time for s in self._cache.samples[-2:]]

    @property
    def is_settled(self) -> bool:
        """Whether all of its poses are assigned to the current run."""
        return not (self.held or self._behind) and self._old_end is None

    def join(self, group: SteadyGroup, column: int) -> None:
        self.group, self.column, self._cache = group, column, self._new_cache()

    def leave(self) -> TimeCache:
        """Leave the group, and return the empty cache that it must fill."""
        assert self.group
        self._received_at, self.group = self.group.received_at, None
        return self._cache

    def add(self, sample: Sample, clock: int | None) -> None:
        if self.group:
            self.group.release(self)
        if is_behind(sample.time, clock):
            self._behind.append((sample, clock or 0))
        elif self._behind:
            self._behind.clear()
        if self._old_end is not None and self._jump.is_from_new_run(sample.time, clock or 0):
            self._begin([])
        samples, held = self._cache.samples, self.held
        last = held[-1].time if held else samples[-1].time if samples else self._old_end
        if sample.time == last:
            return
        if last is not None and sample.time < last:
            # The stored poses are an old run's if the clock has left it or was never in it.
            if self._old_end is not None or (
                clock is not None and clock + TRANSFORM_TOLERANCE < samples[0].time
            ):
                self._begin([sample])
            elif clock is not None and self._last_is_outlier(sample, clock):
                self.cache.remove_last()
                self.add(sample, clock)
            elif not (held and is_late(sample.time, last) and self._held_start_new_run()):
                self._release()
                self.held = [sample]
        elif held or self._old_end is not None:
            held.append(sample)
            overtakes = samples and sample.time > samples[-1].time
            if overtakes and (len(held) == 2 or not self._held_start_new_run()):
                self._release()  # Late messages caused the step back.
        else:
            self._cache.add(sample)
            self._received_at = clock or 0

    def is_current(self, clock: int) -> bool:
        """Whether the stream is still publishing: its next pose is not yet overdue."""
        if len(stamps := self.last_stamps()) < 2:
            return False
        before, last = stamps
        received_at = self.group.received_at if self.group else self._received_at
        return clock < min(max(last, received_at) + 2 * (last - before), last + TRANSFORM_TOLERANCE)

    def resolve_held(self, clock: int) -> None:
        """Add the held poses to the current run, once the clock is too late to jump with them."""
        if not self.held:
            return
        if self._old_end is not None:
            if clock >= self.held[0].time + TRANSFORM_TOLERANCE:
                self._begin(self.held)
        elif min(clock - TRANSFORM_TOLERANCE, self.held[-1].time) > self.cache.samples[-1].time:
            self._release()

    def restart(self, jump: TimeJump) -> None:
        samples, held = self.cache.samples, self.held
        middle = (jump.before + jump.after) // 2
        # A stream that merely lags has gone on past the middle.
        early = [sample for sample, clock in self._behind if clock > middle]
        if (
            samples
            and held
            and (self._held_start_new_run() or held[0].time < jump.after + RESET_THRESHOLD)
        ):
            self._begin(held)
        elif early and early[0].time < jump.after + TRANSFORM_TOLERANCE and early[-1].time < middle:
            self._begin(early)
        else:
            old = samples or held
            self._old_end = old[-1].time if old else self._old_end or -1
            self._cache, self.held = self._new_cache(), []
        self._jump = jump
        self._behind.clear()

    def _held_start_new_run(self) -> bool:
        """Whether the held poses stepped back further than late or repeated messages do."""
        return self.held[0].time <= self.cache.samples[-1].time - RESET_THRESHOLD

    def _last_is_outlier(self, sample: Sample, clock: int) -> bool:
        """Whether the last pose is stamped so far ahead that later ones would be dropped."""
        samples = self.cache.samples
        if self.held or len(samples) < 2:
            return False
        return (
            samples[-2].time < sample.time
            and max(sample.time, clock) + TRANSFORM_TOLERANCE < samples[-1].time
        )

    def _begin(self, samples: Iterable[Sample]) -> None:
        self._cache, self.held, self._old_end = self._new_cache(), [], None
        self._extend(samples)

    def _release(self) -> None:
        """Continue the current run with the held poses, dropping those that are out of order."""
        self._extend(self.held)
        self.held = []

    def _extend(self, samples: Iterable[Sample]) -> None:
        for sample in samples:
            if not self.cache.samples or sample.time > self.cache.samples[-1].time:
                self.cache.add(sample)


class TriggerResetFilter:
    """Assigns the stamps of one trigger topic to the old or the new run."""

    def __init__(self, capacity: int) -> None:
        self.held: deque[int] = deque(maxlen=capacity)
        """Stamps that have jumped. They belong to a new run if the clock jumps too."""
        self._old_end: int | None = None
        """The last stamp of the old run, from the clock's jump until the stamps follow it."""

    def is_from_old_run(self, stamp: int, ahead: int) -> bool:
        """Whether a stamp that is `ahead` of the clock predates the restart. Call in order."""
        if self._old_end is not None:
            if stamp > self._old_end - RESET_THRESHOLD and ahead > TRANSFORM_TOLERANCE // 10:
                return True
            self._old_end = None
        return False

    def restart(self, clock: int, latest: int | None, offset: int) -> list[int]:
        """End the old run at `latest`. Return the new run's held stamps, less their `offset`."""
        sent = [stamp - offset for stamp in self.held]
        self.held.clear()
        self._old_end = latest or self._old_end
        # Repeats of the old run's last stamps would make all of the new run's look out of order.
        return list(dropwhile(lambda stamp: stamp > clock + RESET_THRESHOLD, sent))


class StampClock:
    """Replaces a missing /clock with the latest stamp on any stream of poses or triggers."""

    def __init__(self) -> None:
        self._now = -1
        self._latest: dict[Hashable, int] = {}
        self._stale: set[Hashable] = set()
        """The streams that have yet to follow a restart."""

    def read(self, stream: Hashable, stamp: int) -> int | None:
        """Take a stamp, and return the clock's new reading if the stamp changes it."""
        before, self._latest[stream] = self._latest.get(stream, stamp), stamp
        if stream in self._stale:
            if stamp >= before and stamp > self._now + RESET_THRESHOLD:
                return None
            self._stale.remove(stream)
        elif stamp < before - RESET_THRESHOLD:
            self._stale, self._now = self._latest.keys() - {stream}, -1
        if stamp <= self._now:
            return None
        self._now = stamp
        return stamp
