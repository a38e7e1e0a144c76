"""Stores and interpolates poses, like a tf2 buffer, and explains why a pose is unavailable."""

import difflib
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.inputs import tables
from radar_sim_ros.inputs.tables import SampleTable
from radar_sim_ros.inputs.updates import Sample
from radar_sim_ros.poses.chains import Chain, Chains, Edge, StaticTransform
from radar_sim_ros.poses.clock_reset import ClockResetFilter, TimeJump, is_behind
from radar_sim_ros.poses.corrections import Corrections, is_corrected_frame
from radar_sim_ros.poses.steady_group import SteadyGroup
from radar_sim_ros.poses.time_cache import TimeCache
from radar_sim_ros.poses.timeouts import MAX_POSE_GAP, SECOND
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.states import TRAVEL, VELOCITY, rows_of, state_of

Report = Callable[[str, str], None]
"""Takes a warning's key, which identifies repeats of it, and its text."""

MAX_SAMPLES = 20_000
"""Samples kept of each transform that radar frames need, while they wait for another one."""
SPARE_SAMPLES = 100
"""Samples kept of every other transform, in case it becomes part of a needed chain."""
PRUNE_EVERY = 2_000
"""Samples added between two prunings of the buffer; more for a large tree."""
REGROUP_EVERY = SECOND // 5
"""How often the bodies of a table that are in no group may join one."""
MAX_REGROUPED = 500
"""A body that needs more samples than this stays out, as moving them would take too long."""
FOREVER = 2**63


class PendingTransform(NamedTuple):
    """A frame waits until `name` is known in `base` at `time`, or the clock reads `deadline`."""

    name: str
    time: int
    base: str | None = None
    deadline: int = FOREVER


class PoseBuffer:
    """Holds the TF tree and the listed objects, and locates the `followed` names in `world`.

    An object list takes precedence over TF, because it has twists. Each TF frame stays with its
    source of highest `priority`, even if that stops publishing. No method blocks.
    """

    def __init__(self, world: str, followed: Collection[str], report: Report) -> None:
        self.world = world
        self.listable = frozenset(followed)
        """The names of the scenario's objects and frames that an object list may move."""
        self.followed = set(followed)
        """`listable`, and the frames passed to `keep`."""
        self.clock: int | None = None
        self.needed_from = -FOREVER
        """No state will be asked for before this time."""
        self._report = report
        self._tree: dict[str, Edge] = {}
        self._listed: dict[str, ClockResetFilter] = {}
        self._kept: set[tuple[str, str]] = set()
        self._chains: dict[tuple[str, str, bool], Chain] = {}
        self._plans: list[Chains] = []
        """Those of the latest calls of `all_states`, which come again for the next frame."""
        self._odometry_frames: set[str] = set()
        self._until_prune = PRUNE_EVERY
        self._jump: TimeJump | None = None

    def __len__(self) -> int:
        """Count the samples in memory."""
        return sum(
            len(s.group.times if s.group else s.cache.samples) + len(s.held)
            for s in self._streams()
        )

    def keep(self, name: str, base: str) -> None:
        """Retain the transforms between two frames, like those of the `followed` names."""
        self._kept.add((name, base))
        self.followed |= {name, base}

    def add_static(self, parent: str, child: str, state: State, priority: int = 0) -> None:
        if child not in self._tree or self._tree[child].priority <= priority:
            self._tree[child] = StaticTransform(parent, state, priority)
            self._chains.clear()

    def add_transform(self, parent: str, child: str, sample: Sample, priority: int = 0) -> None:
        edge = self._tree.get(child)
        if edge and edge.priority > priority:
            return
        if not (
            isinstance(edge, ClockResetFilter)
            and edge.parent == parent
            and edge.priority == priority
        ):
            if (
                isinstance(edge, ClockResetFilter)
                and edge.priority == priority
                and self._is_needed(edge)
            ):
                self._report(
                    child,
                    f"'{child}' has changed its parent from '{edge.parent}' to '{parent}'; if it "
                    "keeps doing so it has two publishers, so give the true poses a topic of "
                    "their own and list it under `inputs`",
                )
            corrected = not sample.twist and (
                child in self._odometry_frames or is_corrected_frame(child, self.followed)
            )
            edge = self._tree[child] = self._new_stream(parent, child, sample, priority, corrected)
            self._chains.clear()
        self._add(edge, sample)

    def mark_odometry_frame(self, frame: str) -> None:
        """Treat the poses of `frame` as a localiser's corrections, as odometry is given in it."""
        if frame in self._odometry_frames or frame in self.followed:
            return
        self._odometry_frames.add(frame)
        edge = self._tree.get(frame)
        if isinstance(edge, ClockResetFilter) and not isinstance(edge.cache, Corrections):
            del self._tree[frame]
            self._chains.clear()
            for sample in (*edge.cache.samples, *edge.held):
                self.add_transform(edge.parent, frame, sample, edge.priority)

    def add_object(self, parent: str, name: str, sample: Sample) -> None:
        stream = self._listed.get(name)
        if not (stream and stream.parent == parent):
            stream = self._listed[name] = self._new_stream(parent, name, sample, 0)
            self._chains.clear()
        self._add(stream, sample)

    def add_transforms(self, table: SampleTable, priority: int = 0) -> None:
        """Do as `add_transform` for each."""
        self._add_table(table, self._tree, priority, partial(self.add_transform, priority=priority))

    def add_objects(self, table: SampleTable) -> None:
        """Do as `add_object` for each."""
        self._add_table(table, self._listed, 0, self.add_object)

    def unlist(self, name: str) -> None:
        self._listed.pop(name, None)
        self._chains.clear()

    def knows(self, name: str) -> bool:
        """Whether any pose of `name` has come."""
        return name in self._tree or name in self._listed

    def has(self, name: str, sample: Sample) -> bool:
        """Whether exactly this sample of the listed object `name` is stored."""
        return name in self._listed and self._listed[name].cache.has(sample)

    def is_away(self, name: str, time: int) -> bool:
        """Whether `name` was off its list at `time`, and has come back since."""
        stream = self._listed.get(name)
        return bool(stream and not stream.group and stream.cache.is_away(time))

    def mounting(self, frame: str) -> State | None:
        """Return a frame's static pose on the moving body that it is fixed to, or None."""
        place = State()
        for edge in self._chain(frame).up:
            if isinstance(edge, ClockResetFilter):
                return place
            place = edge.state @ place
        return None

    def ancestors(self, frame: str) -> tuple[list[str], list[str]]:
        """Return `frame` with its ancestors through static transforms, and its other ancestors."""
        edges = self._chain(frame).up
        names = [frame, *(edge.parent for edge in edges)]
        fixed = next(
            (n for n, edge in enumerate(edges) if isinstance(edge, ClockResetFilter)), len(edges)
        )
        return names[: fixed + 1], names[fixed + 1 :]

    def restart(self, clock: int) -> None:
        """Begin a new run after the clock jumped back to `clock`. Static transforms are kept."""
        self._jump = TimeJump(self.clock or 0, clock)
        self.clock, self.needed_from = clock, -FOREVER
        for stream in self._streams():
            stream.restart(self._jump)

    def is_from_old_run(self, time: int) -> bool:
        """Whether a stamp that arrives now probably predates the latest restart."""
        return bool(self._jump and self._jump.is_from_old_run(time, self.clock or 0))

    def listed_since(self, name: str) -> int | None:
        """Return the earliest stored stamp of the listed object `name` in this run."""
        stream = self._listed.get(name)
        return stream.first_stamp if stream else None

    def span(self, name: str, base: str | None = None) -> tuple[int, int] | None:
        """Return the first and last times at which `name` is known in `base` (default: world)."""
        chain = self._chain(name, base)
        if not chain.joined:
            return None
        first, last = -FOREVER, FOREVER
        for stream in chain.streams:
            if stream.held:
                stream.resolve_held(self.clock or 0)
            if (span := stream.span) is None:
                return None
            first = span[0] if span[0] > first else first
            last = span[1] if span[1] < last else last
        return (first, last) if first <= last else None

    def known_until(self, name: str, base: str) -> int | None:
        """Return the time that all transforms from `base` to `name` have reached.

        They may have no `span`, as one can lag behind all that is kept of another.
        """
        if span := self.span(name, base):
            return span[1]
        chain = self._chain(name, base)
        ends = [span[1] for stream in chain.streams if (span := stream.span)]
        return min(ends) if chain.joined and len(ends) == len(chain.streams) else None

    def is_pending(self, transform: PendingTransform) -> bool:
        span = self.span(transform.name, transform.base)
        return (self.clock or 0) < transform.deadline and (span is None or span[1] < transform.time)

    def is_current(self, name: str, base: str | None = None) -> bool:
        """Whether every transform from `base` to `name` is still being published."""
        return all(stream.is_current(self.clock or 0) for stream in self._chain(name, base).streams)

    def states(self, name: str, times: Sequence[int], base: str | None = None) -> list[State]:
        """Return the states of `name` within its `span`. Only world states have `travel`."""
        return list(map(state_of, self.all_states([(name, base)], times)[0]))

    def all_states(self, pairs: Iterable[tuple[str, str | None]], times: Sequence[int]) -> Floats:
        """Return `states` for many (name, base) pairs, as rows (pairs, times, 7, 3)."""
        chains = [self._chain(name, base) for name, base in pairs]
        plan = next((plan for plan in self._plans if plan.chains == chains), None)
        if plan is None:
            self._plans = [plan := Chains(chains), *self._plans[:1]]
        return plan.states(times)

    def last_listed(self, name: str) -> Floats | None:
        """Return the last listed pose of `name`, at rest, or None if its parent is not located."""
        if span := self.span(name):
            row = self.all_states([(name, None)], [span[1]])[0, 0]
        elif (stream := self._listed[name]).parent == self.world:
            row = rows_of([stream.cache.samples[-1].state()])[0]
        else:
            return None
        row[VELOCITY:TRAVEL] = 0
        return row

    def explain(self, name: str, time: int, base: str | None = None) -> str:
        """Say why the state of `name` at `time` is unknown, and how to fix that."""
        base = base or self.world
        chain = self._chain(name, base)
        up, joined = chain.up, chain.joined
        if not up and not joined:
            listed = " or /radar/objects" if name in self.listable else ""
            near = difflib.get_close_matches(name, self._tree, 1, 0.7)
            hint = f", or did you mean '{near[0]}'?" if near else ""
            return f"no pose of '{name}' has come; publish it on /tf{listed}{hint}"
        if not joined:
            other_hint = ", or change the scenario's world_frame" if base == self.world else ""
            return (
                f"TF leads from '{name}' to '{up[-1].parent}' but not on to '{base}'; "
                f"publish the missing transform{other_hint}"
            )
        for stream in chain.streams:
            poses, span = f"the poses of '{name}' (in '{stream.parent}')", stream.span
            if span and span[1] >= time:
                continue
            if stream.held:
                return f"{poses} and /clock have not jumped back together; stamp them by /clock"
            if self._jump and stream.first_stamp is None:
                return f"{poses} have not come since /clock jumped back; keep publishing them"
            if span is None:
                return f"{poses} are too few: a velocity needs three poses or a twist"
            return f"{poses} end at {span[1] / 1e9:.3f} s; keep publishing them"
        return f"the transforms from '{name}' to '{base}' have no time in common"

    def _chain(self, name: str, base: str | None = None) -> Chain:
        listed = name in self._listed
        if listed and name in self._tree:
            # TF serves the frames from before a name was first listed in this run.
            since = self.listed_since(name)
            listed = not (since is None or since > self.needed_from > -FOREVER)
        key = name, base or self.world, listed
        return self._chains.get(key) or self._chains.setdefault(key, self._follow(*key))

    def _follow(self, name: str, base: str, listed: bool) -> Chain:
        if listed:
            up: list[Edge] = [self._listed[name], *self._to_root(self._listed[name].parent)]
        else:
            up = self._to_root(name)
        down = self._to_root(base)
        above_base = [base, *(edge.parent for edge in down)]
        for count, frame in enumerate([name, *(edge.parent for edge in up)]):
            if frame in above_base:
                return Chain(up[:count], down[: above_base.index(frame)], True, base == self.world)
        return Chain(up, down, False, base == self.world)

    def _to_root(self, frame: str) -> list[Edge]:
        edges: dict[str, Edge] = {}
        while frame in self._tree and frame not in edges:  # A faulty tree can hold a loop.
            edges[frame] = self._tree[frame]
            frame = edges[frame].parent
        return list(edges.values())

    def _new_stream(
        self, parent: str, name: str, first: Sample, priority: int, corrected: bool = False
    ) -> ClockResetFilter:
        if corrected:
            new_cache: Callable[[], TimeCache] = partial(
                Corrections, partial(self._report_correction, name)
            )
        else:
            new_cache = partial(TimeCache, partial(self._report_break, name))
        stream = ClockResetFilter(parent, new_cache, priority)
        if self._jump and self.is_from_old_run(first.time):
            stream.restart(self._jump)
        return stream

    def _streams(self) -> list[ClockResetFilter]:
        return _streams_in(*self._tree.values(), *self._listed.values())

    def _pairs(self) -> list[tuple[str, str]]:
        return [*((name, self.world) for name in {*self.listable, *self._listed}), *self._kept]

    def _is_needed(self, edge: Edge) -> bool:
        chains = (self._chain(*pair) for pair in self._pairs())
        return any(edge in chain.streams for chain in chains)

    def _report_correction(self, name: str, first: Sample, latest: Sample) -> None:
        """Warn if a followed frame has no motion other than the corrections of `name`."""
        for frame, base in self._pairs():
            streams = _streams_in(*self._chain(frame, base).up)
            if frame != name and streams[:1] == [self._tree.get(name)]:
                self._report(
                    f"correction of {name}",
                    f"'{frame}' has moved {math.dist(first.pose[:3], latest.pose[:3]):.1f} m with "
                    f"no velocity: only '{streams[0].parent}' to '{name}' changes, which by REP "
                    f"105 is a localiser's correction. Publish its motion in '{name}'",
                )

    def _report_break(self, name: str, before: Sample, after: Sample) -> None:
        if name not in self._listed and not self._is_needed(self._tree[name]):
            return
        start, end = before.time / 1e9, after.time / 1e9
        if after.time - before.time > MAX_POSE_GAP:
            text = (
                f"'{name}' had no poses from {start:.3f} s to {end:.3f} s, and is left at rest "
                "for that time; publish them steadily"
            )
        else:
            text = (
                f"'{name}' jumped by {math.dist(before.pose[:3], after.pose[:3]):.2f} m, or "
                f"turned at once, at {end:.3f} s; that is taken as a teleport, with no velocity. "
                "If it was real motion, publish ground-truth poses with matching twists"
            )
        self._report(f"break in {name}", text)

    def _add(self, stream: ClockResetFilter, sample: Sample) -> None:
        stream.add(sample, self.clock)
        self._count_added(1, sample.time)

    def _add_table(
        self,
        table: SampleTable,
        edges: Mapping[str, Edge],
        priority: int,
        add_one: Callable[[str, str, Sample], None],
    ) -> None:
        """Give the samples to their bodies' group, and the rest to `add_one`."""
        streams: list[Any] = list(map(edges.get, table.names))
        group = next((s.group for s in streams if s and s.group and s.priority == priority), None)
        others: Sequence[int] = range(len(table))
        if group and not is_behind(table.time, self.clock):
            others = group.add(table, streams, self.clock or 0)
        for place in others:
            add_one(*table[place])
        alone = (edges.get(table.names[place]) for place in others)
        due = [
            s for s in _streams_in(*alone) if s.priority == priority and _may_join(s, table.time)
        ]
        if due:
            self._regroup(group, due)
        self._count_added(len(table) - len(others), table.time)

    def _regroup(self, group: SteadyGroup | None, streams: list[ClockResetFilter]) -> None:
        """Move the steady ones among these streams into `group`, or else into a new one."""
        if group:
            group.forget(self.needed_from)
        start = min(group.span[0], self.needed_from) if group else self.needed_from
        alike = defaultdict(list)
        for stream in streams:
            alike[stream.cache.stamps_from(start, MAX_REGROUPED)].append(stream)
        alike.pop((), None)
        if group is None or not group.has_members:
            stamps = max(alike, key=lambda key: len(alike[key]), default=())
            if len(alike[stamps]) < tables.MIN_BODIES / 2:
                return
            group = SteadyGroup(list(stamps), self.clock or 0)
        if joining := alike[tuple(group.times)]:
            group.admit(joining)

    def _count_added(self, count: int, time: int) -> None:
        self._until_prune -= count
        if self._until_prune <= 0:
            self._until_prune = PRUNE_EVERY * (1 + (len(self._tree) + len(self._listed)) // 40)
            self._prune(time if self.clock is None else self.clock)

    def _prune(self, now: int) -> None:
        chains = [self._chain(name, base) for name, base in self._pairs()]
        used = {stream for chain in chains for stream in chain.streams}
        with_odometer = {stream for chain in chains if chain.in_world for stream in chain.streams}
        limits: dict[SteadyGroup, int] = {}
        for stream in self._streams():
            limit = MAX_SAMPLES if stream in used else SPARE_SAMPLES
            if stream.group:
                limits[stream.group] = max(limit, limits.get(stream.group, 0))
                continue
            stream.resolve_held(now)
            samples = stream.cache.samples
            oldest = samples[-limit].time if len(samples) > limit else -FOREVER
            stream.cache.forget(
                max(oldest, self.needed_from), keep_odometer=stream in with_odometer
            )
            del stream.held[:-limit]
        for group, limit in limits.items():
            oldest = group.times[-limit] if len(group.times) > limit else -FOREVER
            group.forget(max(oldest, self.needed_from))
        for child, edge in list(self._tree.items()):
            if isinstance(edge, ClockResetFilter) and edge not in used:
                latest = [edge.held[-1].time] if edge.held else edge.last_stamps()
                if not latest or abs(latest[-1] - now) > 10 * SECOND:
                    del self._tree[child]
                    self._chains.clear()


def _may_join(stream: ClockResetFilter, time: int) -> bool:
    """Whether a stream has just stored a pose at `time`, its first in a `REGROUP_EVERY`."""
    stamps = stream.last_stamps()
    return (
        stamps[1:] == [time]
        and stamps[0] // REGROUP_EVERY != time // REGROUP_EVERY
        and stream.is_settled
        and not stream.group
    )


def _streams_in(*edges: Edge | None) -> list[ClockResetFilter]:
    """Return the edges that are not static."""
    return [edge for edge in edges if isinstance(edge, ClockResetFilter)]
