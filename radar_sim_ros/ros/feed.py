"""Telling one run of the simulation from the next, in one frame's stream of poses.

Topics are not ordered among themselves, so when a simulator restarts, poses of the new run can
arrive before the clock jumps back and poses of the old run after it. Each stream is in order in
itself, though: its new run begins where its own stamps step back.
"""

from collections.abc import Callable

from radar_sim_ros.ros.sample import RESTART, SKEW, Sample
from radar_sim_ros.ros.track import Track


class Feed:
    """The poses of one frame in `parent`, as they arrive."""

    def __init__(self, parent: str, on_break: Callable[[Sample, Sample], None], rank: int) -> None:
        self.parent, self.rank, self._on_break = parent, rank, on_break
        self.track = Track(on_break)
        """The poses of the run that the clock is in."""
        self.held: list[Sample] = []
        """Poses of which it is not yet known which run they belong to."""
        self._old_end: int | None = None
        """The last stamp of the old run, from the clock's jump until these stamps follow it."""
        self._heard_at = 0
        """The clock's reading when the track last grew."""

    def add(self, sample: Sample, clock: int | None) -> None:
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

    def restart(self, clock: int) -> None:
        """The clock has jumped back to `clock`."""
        samples, held = self.track.samples, self.held
        if samples and held and (self._holds_a_run() or held[0].time < clock + RESTART):
            self._begin(held)
        else:
            old = samples or held
            self._old_end = old[-1].time if old else self._old_end
            self.track, self.held = Track(self._on_break), []

    def _holds_a_run(self) -> bool:
        """Whether the held poses stepped back further than late or repeated messages do."""
        return self.held[0].time <= self.track.samples[-1].time - RESTART

    def _strayed(self, sample: Sample, clock: int) -> bool:
        """Whether the last pose was stamped far ahead, and would shut out all that follow it."""
        samples = self.track.samples
        if self.held or len(samples) < 2:
            return False
        return samples[-2].time < sample.time and max(sample.time, clock) + SKEW < samples[-1].time

    def _begin(self, samples: list[Sample]) -> None:
        self.track, self.held, self._old_end = Track(self._on_break), [], None
        for sample in samples:
            self.track.add(sample)

    def _release(self) -> None:
        """Go on with the same run; poses that came too late for their place in it are left out."""
        end = self.track.samples[-1].time
        for sample in self.held:
            if sample.time > end:
                self.track.add(sample)
        self.held = []
