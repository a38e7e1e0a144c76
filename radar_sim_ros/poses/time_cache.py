"""The sampled poses of one frame in its parent, within one run of the simulation."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.inputs.updates import Sample
from radar_sim_ros.poses.interpolation import LOOK_BACK, HermiteSplines
from radar_sim_ros.poses.teleports import (
    FASTEST,
    RESTART,
    SKEW,
    Pace,
    belies,
    lasts,
    opens_with_jump,
    pace,
    surprising,
)
from radar_sim_ros.scene.motion import State

NO_TWIST = (math.nan,) * 6
SILENCE = 5
"""Poses have paused if a step takes this many times the one before, and over `SKEW`."""
UNREAD = 200
"""Old samples left for the next frame to read the odometer over, with all other tracks at once."""

_time = itemgetter(0)


class SampleWindow(NamedTuple):
    """The samples of one unbroken stretch that some states are made from."""

    samples: list[Sample]
    times: list[int]
    """Within the samples: where the odometer was last read, and then each state's."""
    reading: Floats
    """The odometer at the first of `times`."""
    paused: bool
    """Whether what follows these samples is a silence, rather than a jump."""


class TimeCache:
    """Samples in rising order of time, and an odometer that outlives them.

    A teleport, a silence or an absence breaks the track into stretches. No curve crosses a break,
    so it gives no velocity: through a silence the frame rests, and otherwise its motion goes on.
    """

    def __init__(self, on_break: Callable[[Sample, Sample], None]) -> None:
        self.samples: list[Sample] = []
        self._on_break = on_break
        self._breaks: list[int] = []
        """The first stamp of each stretch but the first."""
        self._pace: Pace | None = None
        """Of the last step that was motion."""
        self._doubt: Pace | None = None
        """Of the last step, if only the next can tell whether it was motion."""
        self._stretch = 0
        """How many samples the last stretch has had."""
        self._spare = 0
        """How many samples at the front are kept only for the rates of later ones."""
        self._odometer_time: int | None = None
        self._odometer: Floats = np.zeros(3)

    def add(self, sample: Sample) -> None:
        """Take a sample that is later than all before."""
        samples = self.samples
        samples.append(sample)
        self._stretch += 1
        if len(samples) == 1:
            return
        before = samples[-2]
        step, span = pace(before, sample), sample.time - before.time
        if doubt := self._doubt:
            self._doubt = None
            if self._pace:
                jumped = not lasts(doubt, self._pace, step)
            else:
                jumped = opens_with_jump(doubt, step, span)
            if jumped:
                self._break(2)
            else:
                self._pace = doubt
        # Without twists, a stretch is of no use until its third pose.
        if sample.returned and (sample.twist or span > RESTART):
            self._pace = None
            self._break(1, quietly=True)
        elif span > SKEW and len(samples) > 2 and span > SILENCE * (before.time - samples[-3].time):
            self._pace = None
            # A frame that is sent only when it moves has lost nothing by its silence.
            self._break(1, quietly=before.pose == sample.pose)
        elif before.twist and sample.twist:
            if belies(step, before.twist, sample.twist, span):
                self._break(1)
            else:
                self._pace = step
        elif math.hypot(*step[:3]) > FASTEST:
            self._break(1)
        elif self._pace is None or surprising(step, self._pace, span):
            self._doubt = step
        else:
            self._pace = step

    def retract(self) -> None:
        """Take back the last sample."""
        self._doubt, self._stretch = None, self._stretch - 1
        if self._breaks[-1:] == [self.samples.pop().time]:
            self._breaks.pop()
            start = bisect_left(self.samples, max(self._breaks, default=0), key=_time)
            self._stretch = len(self.samples) - start

    @property
    def span(self) -> tuple[int, int] | None:
        """The first and last times at which the state is known, if it is at any."""
        samples = self.samples
        sure = len(samples) - (self._doubt is not None)
        start = len(samples) - self._stretch
        if sure - start < 3 and not all(sample.twist for sample in samples[max(start, 0) :]):
            sure = start
        if sure <= self._spare:
            return None
        return samples[self._spare].time, samples[sure - 1].time

    def has(self, sample: Sample) -> bool:
        last = self._piece(sample.time)
        return last >= 0 and self.samples[last]._replace(returned=False) == sample

    def is_away(self, time: int) -> bool:
        """Whether `time` is between an object's last pose before it left and its return."""
        last, samples = self._piece(time), self.samples
        return (
            0 <= last < len(samples) - 1
            and samples[last].time < time
            and samples[last + 1].returned
        )

    def window(self, times: Sequence[int], odometer: bool) -> SampleWindow:
        """For rising `times`. All are taken from the stretch of the first, so that they agree."""
        samples, breaks = self.samples, self._breaks
        low, high, paused = 0, len(samples) - (self._doubt is not None), False
        stretch = bisect_right(breaks, times[0])
        if stretch:
            low = bisect_left(samples, breaks[stretch - 1], key=_time)
        if stretch < len(breaks):
            high = bisect_left(samples, breaks[stretch], key=_time)
            paused = breaks[stretch] - samples[high - 1].time > SKEW and not samples[high].returned
        start, end = samples[max(low, min(self._spare, high - 1))].time, samples[high - 1].time
        origin, reading = self._odometer_time if odometer else times[0], self._odometer
        latest = samples[max(self._piece(times[0]), low)]
        if latest.travel:
            origin, reading = latest.time, np.array(latest.travel)
        within = [min(max(t, start), end) for t in (start if origin is None else origin, *times)]
        first = max(self._piece(min(within)) - LOOK_BACK, low)
        last = bisect_left(samples, max(within), key=_time)
        chosen = samples[first : min(max(last + 1, first + 3), high)]
        if len(chosen) == 1:
            chosen.append(_echo(chosen[0]))
        return SampleWindow(chosen, within, reading, paused)

    def note_odometer(self, time: int, reading: Floats) -> None:
        self._odometer_time, self._odometer = time, reading

    def forget(self, before: int, keep_odometer: bool) -> None:
        """Drop the samples that no state from `before` on depends upon."""
        span = self.span
        count = self._piece(min(before, span[1])) - LOOK_BACK if span else 0
        if keep_odometer and count < UNREAD:
            count = min(count, self._piece(self._odometer_time or 0) - LOOK_BACK)
        if count <= 0:
            return
        start = self.samples[count + LOOK_BACK].time
        if self._odometer_time is None or self._odometer_time < start:
            if keep_odometer:
                track_states({self: True}, [start])
            else:
                self._odometer_time = None
        del self.samples[:count]
        del self._breaks[: bisect_right(self._breaks, self.samples[0].time)]
        self._spare = LOOK_BACK

    def _break(self, back: int, quietly: bool = False) -> None:
        """Begin a stretch with the sample that is `back` from the end."""
        samples = self.samples
        before, after = samples[-back - 1], samples[-back]
        if self._stretch == back + 1 and not before.twist:
            del samples[-back - 1]  # A lone pose has no velocity, and is most likely a stray.
            del self._breaks[-1:]
            samples[-back] = after._replace(returned=before.returned or after.returned)
        self._stretch = back
        if len(samples) > back:
            self._breaks.append(after.time)
        if not quietly:
            self._on_break(before, after)

    def _piece(self, time: int) -> int:
        """The index of the last sample at or before `time`."""
        return bisect_right(self.samples, time, key=_time) - 1


def track_states(
    metered: dict[TimeCache, bool], times: Sequence[int]
) -> dict[TimeCache, list[State]]:
    """Each track's states at rising `times`, with their `travel` if it is `metered`."""
    if not metered:
        return {}
    windows = [track.window(times, odometer) for track, odometer in metered.items()]
    counts = np.array([len(window.samples) for window in windows])
    samples = [sample for window in windows for sample in window.samples]
    numbers = chain.from_iterable(s.pose + (s.twist or NO_TWIST) for s in samples)
    stamps = np.array([sample.time for sample in samples]) - times[0]
    curves = HermiteSplines(stamps / 1e9, np.fromiter(numbers, float).reshape(-1, 13), counts)
    pieces = np.array(
        [
            [bisect_left(w.samples, time, 1, len(w.samples) - 1, key=_time) - 1 for time in w.times]
            for w in windows
        ]
    )
    pieces += (np.cumsum(counts) - counts)[:, None]
    seconds = (np.array([window.times for window in windows]) - times[0]) / 1e9
    travels = curves.travel(pieces.ravel(), seconds.ravel()).reshape(*pieces.shape, 3)
    readings = np.array([window.reading for window in windows])[:, None]
    travels = readings + travels[:, 1:] - travels[:, :1]
    travels[~np.array(list(metered.values()))] = 0
    columns = curves.at(pieces[:, 1:].ravel(), seconds[:, 1:].ravel())
    rows = map(State, *columns, travels.reshape(-1, 3))
    states = {}
    for (track, odometer), window in zip(metered.items(), windows, strict=True):
        found = [next(rows) for _ in times]
        if odometer:
            track.note_odometer(window.times[-1], found[-1].travel)
        for number, (time, known) in enumerate(zip(times, window.times[1:], strict=True)):
            if time != known:
                state = found[number]
                found[number] = (
                    resting(state) if window.paused else state.advanced((time - known) / 1e9)
                )
        states[track] = found
    return states


def resting(state: State) -> State:
    return replace(state, velocity=np.zeros(3), angular_velocity=np.zeros(3))


def _echo(sample: Sample) -> Sample:
    """A second sample for a stretch of one, which is only ever looked at on the first."""
    return sample._replace(time=sample.time + 1_000_000)
