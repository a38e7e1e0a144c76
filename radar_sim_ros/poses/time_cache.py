"""The sampled poses of one frame in its parent, within one run of the simulation."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import starmap
from operator import attrgetter, itemgetter
from struct import Struct
from typing import NamedTuple

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.inputs.tables import NO_TWIST
from radar_sim_ros.inputs.updates import Sample
from radar_sim_ros.poses.interpolation import LOOK_BACK, Windows, interpolate
from radar_sim_ros.poses.teleports import (
    MAX_SPEED,
    MeanTwist,
    contradicts_twist,
    exceeds_acceleration_limit,
    mean_twist,
    persists,
    starts_with_jump,
)
from radar_sim_ros.poses.timeouts import MAX_POSE_GAP, SECOND

PAUSE_FACTOR = 5
"""Publishing has paused if a step exceeds `MAX_POSE_GAP` and this many times the previous step."""
MIN_ABSENCE = SECOND // 2
"""Without twists, an object that returns within this time continues its segment."""
ODOMETER_BATCH = 200
"""Old samples kept for the next frame, which integrates all odometers in one batch."""

_time, _pose, _returned = itemgetter(0), itemgetter(1), attrgetter("returned")
_POSE, _TWIST = Struct("7d"), Struct("6d")


class SampleWindow(NamedTuple):
    """The samples of one continuous segment from which some states are interpolated."""

    samples: list[Sample]
    times: list[int]
    """The time of the last odometer reading, then that of each state, clamped to the samples."""
    reading: Floats
    """The odometer at the first of `times`."""
    paused: bool
    """Whether the segment ends in a pause in publishing, rather than a teleport."""


class TimeCache:
    """Samples in order of time, and an odometer that is kept when old samples are dropped.

    A teleport, a pause in publishing or an absence starts a new segment. Nothing is interpolated
    between segments, so a break causes no velocity. During a pause the frame is at rest; before any
    other break its motion is extrapolated.
    """

    def __init__(self, on_break: Callable[[Sample, Sample], None]) -> None:
        self.samples: list[Sample] = []
        self._on_break = on_break
        self._breaks: list[int] = []
        """The first stamp of each segment after the first."""
        self._last_twist: MeanTwist | None = None
        """The mean twist of the last step that was real motion."""
        self._undecided: MeanTwist | None = None
        """The mean twist of the last step, if only the next can show whether it was a teleport."""
        self._segment_length = 0
        """How many samples have been added to the last segment."""
        self._spare = 0
        """How many samples at the front are kept only for the rates of later ones."""
        self._odometer_time: int | None = None
        self._odometer: Floats = np.zeros(3)

    def add(self, sample: Sample) -> None:
        """Append a sample that is later than all others."""
        samples = self.samples
        samples.append(sample)
        self._segment_length += 1
        if len(samples) == 1:
            return
        before = samples[-2]
        step, span = mean_twist(before, sample), sample.time - before.time
        if undecided := self._undecided:
            self._undecided = None
            if self._last_twist:
                jumped = not persists(undecided, self._last_twist, step)
            else:
                jumped = starts_with_jump(undecided, step, span)
            if jumped:
                self._break(2)
            else:
                self._last_twist = undecided
        # Without twists, a segment is of no use until its third pose.
        if sample.returned and (sample.twist or span > MIN_ABSENCE):
            self._last_twist = None
            self._break(1, quietly=True)
        elif (
            span > MAX_POSE_GAP
            and len(samples) > 2
            and span > PAUSE_FACTOR * (before.time - samples[-3].time)
        ):
            self._last_twist = None
            # A frame that is published only when it moves needs no warning.
            self._break(1, quietly=before.pose == sample.pose)
        elif before.twist and sample.twist:
            if contradicts_twist(step, before.twist, sample.twist, span):
                self._break(1)
            else:
                self._last_twist = step
        elif math.hypot(*step[:3]) > MAX_SPEED:
            self._break(1)
        elif self._last_twist is None or exceeds_acceleration_limit(step, self._last_twist, span):
            self._undecided = step
        else:
            self._last_twist = step

    def remove_last(self) -> None:
        self._undecided, self._segment_length = None, self._segment_length - 1
        if self._breaks[-1:] == [self.samples.pop().time]:
            self._breaks.pop()
            start = bisect_left(self.samples, max(self._breaks, default=0), key=_time)
            self._segment_length = len(self.samples) - start

    @property
    def span(self) -> tuple[int, int] | None:
        """The first and last times at which the state is known, if it is at any."""
        samples = self.samples
        sure = len(samples) - (self._undecided is not None)
        start = len(samples) - self._segment_length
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
        """Select the samples for ascending `times`, all from the segment of the first time."""
        samples, breaks = self.samples, self._breaks
        low, high, paused = 0, len(samples) - (self._undecided is not None), False
        segment = bisect_right(breaks, times[0])
        if segment:
            low = bisect_left(samples, breaks[segment - 1], key=_time)
        if segment < len(breaks):
            high = bisect_left(samples, breaks[segment], key=_time)
            paused = (
                breaks[segment] - samples[high - 1].time > MAX_POSE_GAP
                and not samples[high].returned
            )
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
            chosen.append(_padding_sample(chosen[0]))
        return SampleWindow(chosen, within, reading, paused)

    def note_odometer(self, time: int, reading: Floats) -> None:
        self._odometer_time, self._odometer = time, reading

    @property
    def odometer(self) -> tuple[int | None, Floats]:
        """The time of the last reading, and that reading."""
        return self._odometer_time, self._odometer

    def has_odometer_at(self, time: int) -> bool:
        """Whether the odometer needs no motion from before `time`."""
        return self._odometer_time is not None and self._odometer_time >= time

    def stamps_from(self, time: int, limit: int) -> tuple[int, ...]:
        """Return the stamps that the odometer and the states from `time` on need.

        Return none if they have a break, an absence or an undecided step, or exceed `limit`.
        """
        samples = self.samples
        if self._odometer_time is not None:
            time = min(time, self._odometer_time)
        count = len(samples) - self._piece(time) + LOOK_BACK
        if count > min(len(samples), self._segment_length - 1, limit):
            return ()
        needed = samples[-count:]
        steady = not self._undecided and self._last_twist == mean_twist(*needed[-2:])
        return tuple(map(_time, needed)) if steady and not any(map(_returned, needed)) else ()

    def restore(self, samples: list[Sample]) -> None:
        """Fill an empty cache with samples of steady motion, the first `LOOK_BACK` being spare."""
        self.samples, self._segment_length, self._spare = samples, len(samples), LOOK_BACK
        self._last_twist = mean_twist(*samples[-2:])

    def forget(self, before: int, keep_odometer: bool) -> None:
        """Drop the samples that no state from `before` on depends upon."""
        span = self.span
        count = self._piece(min(before, span[1])) - LOOK_BACK if span else 0
        if keep_odometer and count < ODOMETER_BATCH:
            count = min(count, self._piece(self._odometer_time or 0) - LOOK_BACK)
        if count <= 0:
            return
        start = self.samples[count + LOOK_BACK].time
        if not self.has_odometer_at(start):
            if keep_odometer:
                interpolate_states({self: True}, [start])
            else:
                self._odometer_time = None
        del self.samples[:count]
        del self._breaks[: bisect_right(self._breaks, self.samples[0].time)]
        self._spare = LOOK_BACK

    def _break(self, back: int, quietly: bool = False) -> None:
        """Begin a segment with the sample that is `back` places from the end."""
        samples = self.samples
        before, after = samples[-back - 1], samples[-back]
        if self._segment_length == back + 1 and not before.twist:
            del samples[-back - 1]  # A lone pose has no velocity, and is probably an outlier.
            del self._breaks[-1:]
            samples[-back] = after._replace(returned=before.returned or after.returned)
        self._segment_length = back
        if len(samples) > back:
            self._breaks.append(after.time)
        if not quietly:
            self._on_break(before, after)

    def _piece(self, time: int) -> int:
        """The index of the last sample at or before `time`."""
        return bisect_right(self.samples, time, key=_time) - 1


def interpolate_states(with_odometer: dict[TimeCache, bool], times: Sequence[int]) -> Floats:
    """Return the rows (caches, times, 7, 3) at ascending `times`. A flag makes `travel` valid."""
    chosen = [cache.window(times, odometer) for cache, odometer in with_odometer.items()]
    samples = [sample for window in chosen for sample in window.samples]
    poses = np.frombuffer(b"".join(starmap(_POSE.pack, map(_pose, samples)))).reshape(-1, 7)
    twists = np.full((len(samples), 6), math.nan)
    if any(given := [sample.twist for sample in samples]):
        packed = starmap(_TWIST.pack, (twist or NO_TWIST for twist in given))
        twists = np.frombuffer(b"".join(packed)).reshape(-1, 6)
    pieces = [
        [bisect_left(w.samples, time, 1, len(w.samples) - 1, key=_time) - 1 for time in w.times]
        for w in chosen
    ]
    windows = Windows(
        np.array(list(map(_time, samples))),
        np.hstack([poses, twists]).T.copy(),
        np.array([len(window.samples) for window in chosen]),
        np.array([window.times for window in chosen]),
        np.array(pieces),
        np.array([window.reading for window in chosen]),
        np.array([window.paused for window in chosen]),
    )
    rows, readings = interpolate(windows, times)
    for (cache, odometer), window, reading in zip(
        with_odometer.items(), chosen, readings, strict=True
    ):
        if odometer:
            cache.note_odometer(window.times[-1], reading)
    return rows


def _padding_sample(sample: Sample) -> Sample:
    """Pad a segment of one sample to the two that a spline needs. Only the first is evaluated."""
    return sample._replace(time=sample.time + 1_000_000)
