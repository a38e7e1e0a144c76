"""Stores and interpolates as arrays the poses of bodies that come in one message, time after time.

A group holds only what needs no decision: rising stamps, and steps that are plainly real motion.
For anything else a body leaves, and its own `TimeCache` decides. It rejoins once its stamps are the
group's again, so a state does not depend on whether its body is in a group.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.inputs.tables import TRAVEL, SampleTable, numbers_of, sample_of
from radar_sim_ros.poses import time_cache
from radar_sim_ros.poses.interpolation import LOOK_BACK, Windows, interpolate
from radar_sim_ros.poses.teleports import are_steady, mean_twists
from radar_sim_ros.poses.time_cache import TimeCache, interpolate_states
from radar_sim_ros.poses.timeouts import MAX_POSE_GAP

if TYPE_CHECKING:
    from radar_sim_ros.poses.clock_reset import ClockResetFilter


class SteadyGroup:
    """Each member is a column. As in a `TimeCache`, the first `LOOK_BACK` samples are spare."""

    def __init__(self, times: list[int], clock: int) -> None:
        self.times = times
        self.received_at = clock
        """The clock's reading when the last sample was added."""
        self._members: list[ClockResetFilter] = []
        """By column. One that has left keeps its column until `_compact`."""
        self._samples: list[Floats] = [np.empty((16, 0))] * len(times)
        """For each of `times`, the `numbers` of a `SampleTable`."""
        self._steps: Floats = np.empty((6, 0))
        """The mean twists of the last step."""
        self._odometer_times: Ints = np.empty(0, int)
        self._odometers: Floats = np.empty((0, 3))
        self._layout: tuple[list[Any], list[str]] | None = None
        """The streams and parents of the last table, if no member has come or gone since."""
        self._places: list[int] = []
        """Where each member is in that table."""
        self._others: list[int] = []
        """Where that table has a body that is no member."""

    @property
    def span(self) -> tuple[int, int]:
        return self.times[LOOK_BACK], self.times[-1]

    @property
    def has_members(self) -> bool:
        return any(member.group is self for member in self._members)

    def add(self, table: SampleTable, streams: list[Any], clock: int) -> Sequence[int]:
        """Store the members' samples, and return the places of all others in `table`.

        `streams` holds what the buffer has under each of its names.
        """
        span = table.time - self.times[-1]
        if not 0 <= span <= MAX_POSE_GAP:
            return range(len(table))
        if self._layout != (streams, table.parents):
            self._match(streams, table.parents)
        if not span:  # A repeated stamp is ignored.
            return self._others
        before, after = self._samples[-1], table.numbers.take(self._places, axis=1)
        steps = mean_twists(before, after, span)
        doubtful = np.flatnonzero(~are_steady(steps, self._steps, before, after, span)).tolist()
        for column in doubtful:
            self.release(self._members[column])
        self.times.append(table.time)
        self._samples.append(after)
        self._steps, self.received_at = steps, clock
        return sorted([*self._others, *(self._places[column] for column in doubtful)])

    def admit(self, streams: Sequence["ClockResetFilter"]) -> None:
        """Take over streams whose latest samples are steady, and have the group's stamps."""
        self._compact()
        caches, start = [stream.cache for stream in streams], self.span[0]
        if behind := {cache: True for cache in caches if not cache.has_odometer_at(start)}:
            interpolate_states(behind, [start])
        count = len(self.times)
        numbers = numbers_of([sample for cache in caches for sample in cache.samples[-count:]])
        added = numbers.reshape(16, -1, count).transpose(2, 0, 1)
        self._samples = list(np.concatenate([self._samples, added], axis=2))
        before, after = self._samples[-2:]
        self._steps = mean_twists(before, after, self.times[-1] - self.times[-2])
        times, readings = zip(*(cache.odometer for cache in caches), strict=True)
        self._odometer_times = np.append(self._odometer_times, times)
        self._odometers = np.vstack([self._odometers, readings])
        for column, stream in enumerate(streams, len(self._members)):
            stream.join(self, column)
        self._members += streams

    def release(self, stream: "ClockResetFilter") -> None:
        """Give a member's samples back to its own cache."""
        column, self._layout = stream.column, None
        pairs = zip(self.times, self._samples, strict=True)
        cache: TimeCache = stream.leave()
        cache.restore([sample_of(time, numbers[:, column]) for time, numbers in pairs])
        cache.note_odometer(int(self._odometer_times[column]), self._odometers[column].copy())

    def states(self, columns: Ints, times: Sequence[int]) -> Floats:
        """Return the members' rows (columns, times, 7, 3), at ascending `times`."""
        latest = max(self._piece(times[0]), 0)
        travels = self._samples[latest][TRAVEL, columns].T
        given = ~np.isnan(travels[:, 0])
        within = np.empty((len(columns), 1 + len(times)), int)
        within[:, 0] = np.where(given, self.times[latest], self._odometer_times[columns])
        within[:, 1:] = times
        within = within.clip(*self.span)
        first = max(self._piece(int(within.min())) - LOOK_BACK, 0)
        chosen = slice(first, bisect_left(self.times, int(within.max())) + 1)
        stamps = np.array(self.times[chosen])
        samples = np.array([numbers[:13] for numbers in self._samples[chosen]])
        windows = Windows(
            np.tile(stamps, len(columns)),
            samples.take(columns, axis=2).transpose(1, 2, 0).reshape(13, -1),
            np.full(len(columns), len(stamps)),
            within,
            np.searchsorted(stamps, within).clip(1, len(stamps) - 1) - 1,
            np.where(given[:, None], travels, self._odometers[columns]),
            np.zeros(len(columns), bool),
        )
        rows, self._odometers[columns] = interpolate(windows, times)
        self._odometer_times[columns] = within[:, -1]
        return rows

    def forget(self, before: int) -> None:
        """Drop the samples that no state from `before` on depends upon."""
        count = self._piece(before) - LOOK_BACK
        if count < time_cache.ODOMETER_BATCH:
            count = min(
                count,
                self._piece(int(self._odometer_times.min(initial=self.times[-1]))) - LOOK_BACK,
            )
        if count > 0:
            start = self.times[count + LOOK_BACK]
            if len(behind := np.flatnonzero(self._odometer_times < start)):
                self.states(behind, [start])
            del self.times[:count], self._samples[:count]

    def _match(self, streams: list[Any], parents: list[str]) -> None:
        """Find the members in a table. Those that it lacks leave."""
        places = {s: n for n, s in enumerate(streams) if s and s.parent == parents[n]}
        for member in self._members:
            if member.group is self and member not in places:
                self.release(member)
        self._compact()
        self._layout, self._places = (streams, parents), [places[m] for m in self._members]
        self._others = sorted(set(range(len(streams))).difference(self._places))

    def _compact(self) -> None:
        self._layout = None
        kept = [m.group is self and m.column == n for n, m in enumerate(self._members)]
        if all(kept):
            return
        self._members = list(compress(self._members, kept))
        for column, member in enumerate(self._members):
            member.column = column
        self._samples = list(np.compress(kept, self._samples, axis=2))
        self._steps = self._steps[:, kept]
        self._odometer_times, self._odometers = self._odometer_times[kept], self._odometers[kept]

    def _piece(self, time: int) -> int:
        return bisect_right(self.times, time) - 1
