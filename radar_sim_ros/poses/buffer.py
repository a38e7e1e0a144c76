"""Where things were, and how they moved, at any time that their poses have covered."""

import difflib
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import matmul
from typing import NamedTuple

from radar_sim_ros.inputs.updates import Sample
from radar_sim_ros.poses.clock_reset import ClockResetFilter, TimeJump
from radar_sim_ros.poses.corrections import Corrections, is_corrected_frame
from radar_sim_ros.poses.teleports import SKEW
from radar_sim_ros.poses.time_cache import TimeCache, resting, track_states
from radar_sim_ros.scene.motion import State

Report = Callable[[str, str], None]
"""Takes a warning's subject, by which repeats are told, and its text."""

MAX_SAMPLES = 20_000
"""Kept of each pose that frames depend upon, while they wait for another."""
SPARE_SAMPLES = 100
"""Kept of every other pose, in case a chain through it is about to be completed."""
TIDY_EVERY = 2_000
"""Samples, of all frames together, between two clear-outs; more where there are many frames."""
FOREVER = 2**63


@dataclass(frozen=True, eq=False)
class Fixed:
    """A transform that holds at all times."""

    parent: str
    state: State
    rank: int


Edge = ClockResetFilter | Fixed
Chain = tuple[list[Edge], list[Edge], bool]
"""The edges up from a name and from a base, to where they meet, and whether they do."""


class PendingTransform(NamedTuple):
    """A frame waits until `name` is known in `base` at `time`, or the clock reads `deadline`."""

    name: str
    time: int
    base: str | None = None
    deadline: int = FOREVER


class PoseBuffer:
    """A TF tree and an object list, from which the `followed` names are located in `world`.

    A name on the object list is taken from there rather than from TF, for the sake of its twist.
    A frame keeps to the source of the highest `rank` that has given it, even if that falls silent.
    Nothing here waits: what is not known yet is said to be so.
    """

    def __init__(self, world: str, followed: Collection[str], report: Report) -> None:
        self.world = world
        self.listable = frozenset(followed)
        """The names by which an object list moves what the scenario has."""
        self.followed = set(followed)
        """Those, and the frames of `keep`."""
        self.clock: int | None = None
        self.needed_from = -FOREVER
        """No state will be asked for before this time."""
        self._report = report
        self._tree: dict[str, Edge] = {}
        self._listed: dict[str, ClockResetFilter] = {}
        self._kept: set[tuple[str, str]] = set()
        self._chains: dict[tuple[str, str, bool], Chain] = {}
        self._odometry_frames: set[str] = set()
        self._until_tidy = TIDY_EVERY
        self._jump: TimeJump | None = None

    def __len__(self) -> int:
        """The samples in memory."""
        return sum(len(feed.track.samples) + len(feed.held) for feed in self._feeds())

    def keep(self, name: str, base: str) -> None:
        """Hold on to the transforms between two frames, as to those of the `followed` names."""
        self._kept.add((name, base))
        self.followed |= {name, base}

    def add_static(self, parent: str, child: str, state: State, rank: int = 0) -> None:
        if child not in self._tree or self._tree[child].rank <= rank:
            self._tree[child] = Fixed(parent, state, rank)
            self._chains.clear()

    def add_transform(self, parent: str, child: str, sample: Sample, rank: int = 0) -> None:
        edge = self._tree.get(child)
        if edge and edge.rank > rank:
            return
        if not (isinstance(edge, ClockResetFilter) and edge.parent == parent and edge.rank == rank):
            if isinstance(edge, ClockResetFilter) and edge.rank == rank and self._matters(edge):
                self._report(
                    child,
                    f"'{child}' has changed its parent from '{edge.parent}' to '{parent}'; if it "
                    "keeps doing so it has two publishers, so give the true poses a topic of "
                    "their own and list it under `inputs`",
                )
            corrected = not sample.twist and (
                child in self._odometry_frames or is_corrected_frame(child, self.followed)
            )
            edge = self._tree[child] = self._new_feed(parent, child, sample, rank, corrected)
            self._chains.clear()
        self._add(edge, sample)

    def mark_odometry_frame(self, frame: str) -> None:
        """Odometry is given in `frame`, so its own poses are corrections, whatever its name."""
        if frame in self._odometry_frames or frame in self.followed:
            return
        self._odometry_frames.add(frame)
        edge = self._tree.get(frame)
        if isinstance(edge, ClockResetFilter) and not isinstance(edge.track, Corrections):
            del self._tree[frame]
            self._chains.clear()
            for sample in (*edge.track.samples, *edge.held):
                self.add_transform(edge.parent, frame, sample, edge.rank)

    def add_object(self, parent: str, name: str, sample: Sample) -> None:
        feed = self._listed.get(name)
        if not (feed and feed.parent == parent):
            feed = self._listed[name] = self._new_feed(parent, name, sample, 0)
            self._chains.clear()
        self._add(feed, sample)

    def unlist(self, name: str) -> None:
        self._listed.pop(name, None)
        self._chains.clear()

    def knows(self, name: str) -> bool:
        """Whether any pose of `name` has come."""
        return name in self._tree or name in self._listed

    def has(self, name: str, sample: Sample) -> bool:
        """Whether this very listing of `name` is in memory."""
        return name in self._listed and self._listed[name].track.has(sample)

    def is_away(self, name: str, time: int) -> bool:
        """Whether `name` was off its list at `time`, and has come back since."""
        return name in self._listed and self._listed[name].track.is_away(time)

    def mounting(self, frame: str) -> State | None:
        """Where a frame is on the moving body that static transforms fix it to, if there is one."""
        place = State()
        for edge in self._chain(frame)[0]:
            if isinstance(edge, ClockResetFilter):
                return place
            place = edge.state @ place
        return None

    def ancestors(self, frame: str) -> tuple[list[str], list[str]]:
        """`frame` with the frames above it by static transforms alone, and then the rest."""
        edges = self._chain(frame)[0]
        names = [frame, *(edge.parent for edge in edges)]
        fixed = next(
            (n for n, edge in enumerate(edges) if isinstance(edge, ClockResetFilter)), len(edges)
        )
        return names[: fixed + 1], names[fixed + 1 :]

    def restart(self, clock: int) -> None:
        """The clock has jumped back to `clock`: all but static transforms are out of date."""
        self._jump = TimeJump(self.clock or 0, clock)
        self.clock, self.needed_from = clock, -FOREVER
        for feed in self._feeds():
            feed.restart(self._jump)

    def is_left_behind(self, time: int) -> bool:
        """Whether a stamp that comes now may be one of the last from before a restart."""
        return bool(self._jump and self._jump.left_behind(time, self.clock or 0))

    def listed_since(self, name: str) -> int | None:
        """The earliest stamp in memory of this run's listings of `name`."""
        feed = self._listed.get(name)
        return feed.track.samples[0].time if feed and feed.track.samples else None

    def span(self, name: str, base: str | None = None) -> tuple[int, int] | None:
        """The first and last times at which `name` is known in `base`, or else in the world."""
        up, down, joined = self._chain(name, base)
        if not joined:
            return None
        first, last = -FOREVER, FOREVER
        for feed in (edge for edge in (*up, *down) if isinstance(edge, ClockResetFilter)):
            feed.settle(self.clock or 0)
            if (span := feed.track.span) is None:
                return None
            first, last = max(first, span[0]), min(last, span[1])
        return (first, last) if first <= last else None

    def lags(self, lag: PendingTransform) -> bool:
        span = self.span(lag.name, lag.base)
        return (self.clock or 0) < lag.deadline and (span is None or span[1] < lag.time)

    def is_current(self, name: str, base: str | None = None) -> bool:
        """Whether the poses that place `name` all still come."""
        up, down, _ = self._chain(name, base)
        return all(
            e.is_current(self.clock or 0) for e in (*up, *down) if isinstance(e, ClockResetFilter)
        )

    def states(self, name: str, times: Sequence[int], base: str | None = None) -> list[State]:
        """The states of `name` at times within its `span`; only the world's have their `travel`."""
        return self.all_states([(name, base)], times)[0]

    def all_states(
        self, pairs: Iterable[tuple[str, str | None]], times: Sequence[int]
    ) -> list[list[State]]:
        """`states` for many names, each in its base, at little more than the cost of one."""
        chains = [(self._chain(name, base), base in (None, self.world)) for name, base in pairs]
        metered: dict[TimeCache, bool] = {}
        for (up, down, _), odometer in chains:
            for edge in (*up, *down):
                if isinstance(edge, ClockResetFilter):
                    metered[edge.track] = odometer or metered.get(edge.track, False)
        found = track_states(metered, times)

        def leg(edge: Edge) -> list[State]:
            return [edge.state] * len(times) if isinstance(edge, Fixed) else found[edge.track]

        states = []
        for (up, down, _), _ in chains:
            legs = [[state.inverse() for state in leg(edge)] for edge in down]
            legs += map(leg, reversed(up))
            along = zip(*legs or [[State()] * len(times)], strict=True)
            states.append([reduce(matmul, steps) for steps in along])
        return states

    def last_listed(self, name: str) -> State | None:
        """Where `name` was last listed, at rest; None if that was in a frame of unknown place."""
        if span := self.span(name):
            state = self.states(name, [span[1]])[0]
        elif (feed := self._listed[name]).parent == self.world:
            state = feed.track.samples[-1].state()
        else:
            return None
        return resting(state)

    def explain(self, name: str, time: int, base: str | None = None) -> str:
        """Why the state of `name` at `time` is not known, and what would mend that."""
        base = base or self.world
        up, down, joined = self._chain(name, base)
        if not up and not joined:
            listed = " or /radar/objects" * (name in self.listable)
            near = difflib.get_close_matches(name, self._tree, 1, 0.7)
            hint = f", or did you mean '{near[0]}'?" if near else ""
            return f"no pose of '{name}' has come; publish it on /tf{listed}{hint}"
        if not joined:
            other_cure = ", or change the scenario's world_frame" * (base == self.world)
            return (
                f"TF leads from '{name}' to '{up[-1].parent}' but not on to '{base}'; "
                f"publish the missing transform{other_cure}"
            )
        for feed in (edge for edge in (*up, *down) if isinstance(edge, ClockResetFilter)):
            poses, span = f"the poses of '{name}' (in '{feed.parent}')", feed.track.span
            if span and span[1] >= time:
                continue
            if feed.held:
                return f"{poses} and /clock have not jumped back together; stamp them by /clock"
            if span is None:
                return f"{poses} are too few: a velocity takes three, or a twist"
            return f"{poses} end at {span[1] / 1e9:.3f} s; keep publishing them"
        return f"the transforms from '{name}' to '{base}' have no time in common"

    def _chain(self, name: str, base: str | None = None) -> Chain:
        listed = name in self._listed
        if listed and name in self._tree:
            # TF serves the frames from before a name was first listed in this run.
            since = self.listed_since(name)
            listed = not (since is None or since > self.needed_from > -FOREVER)
        key = name, base or self.world, listed
        if key not in self._chains:
            self._chains[key] = self._follow(*key)
        return self._chains[key]

    def _follow(self, name: str, base: str, listed: bool) -> Chain:
        if listed:
            up: list[Edge] = [self._listed[name], *self._to_root(self._listed[name].parent)]
        else:
            up = self._to_root(name)
        down = self._to_root(base)
        above_base = [base, *(edge.parent for edge in down)]
        for count, frame in enumerate([name, *(edge.parent for edge in up)]):
            if frame in above_base:
                return up[:count], down[: above_base.index(frame)], True
        return up, down, False

    def _to_root(self, frame: str) -> list[Edge]:
        edges: dict[str, Edge] = {}
        while frame in self._tree and frame not in edges:  # A faulty tree can hold a loop.
            edges[frame] = self._tree[frame]
            frame = edges[frame].parent
        return list(edges.values())

    def _new_feed(
        self, parent: str, name: str, first: Sample, rank: int, corrected: bool = False
    ) -> ClockResetFilter:
        if corrected:
            feed = ClockResetFilter(
                parent, partial(Corrections, partial(self._tell_correction, name)), rank
            )
        else:
            feed = ClockResetFilter(
                parent, partial(TimeCache, partial(self._tell_break, name)), rank
            )
        if self._jump and self.is_left_behind(first.time):
            feed.restart(self._jump)
        return feed

    def _feeds(self) -> list[ClockResetFilter]:
        return [
            e
            for e in (*self._tree.values(), *self._listed.values())
            if isinstance(e, ClockResetFilter)
        ]

    def _pairs(self) -> list[tuple[str, str]]:
        return [*((name, self.world) for name in {*self.listable, *self._listed}), *self._kept]

    def _matters(self, edge: Edge) -> bool:
        chains = (self._chain(*pair) for pair in self._pairs())
        return any(edge in up or edge in down for up, down, _ in chains)

    def _tell_correction(self, name: str, first: Sample, latest: Sample) -> None:
        """Warn if a followed frame has no motion other than the corrections of `name`."""
        for frame, base in self._pairs():
            feeds = [
                edge for edge in self._chain(frame, base)[0] if isinstance(edge, ClockResetFilter)
            ]
            if frame != name and feeds[:1] == [self._tree.get(name)]:
                self._report(
                    f"correction of {name}",
                    f"'{frame}' has moved {math.dist(first.pose[:3], latest.pose[:3]):.1f} m with "
                    f"no velocity: only '{feeds[0].parent}' to '{name}' changes, which by REP 105 "
                    f"is a localiser's correction. Publish its motion in '{name}'",
                )

    def _tell_break(self, name: str, before: Sample, after: Sample) -> None:
        if name not in self._listed and not self._matters(self._tree[name]):
            return
        start, end = before.time / 1e9, after.time / 1e9
        if after.time - before.time > SKEW:
            text = (
                f"'{name}' had no poses from {start:.3f} s to {end:.3f} s, and is left at rest "
                "for that time; publish them steadily"
            )
        else:
            text = (
                f"'{name}' jumped by {math.dist(before.pose[:3], after.pose[:3]):.2f} m, or "
                f"turned at once, at {end:.3f} s; that is taken as a teleport, with no velocity. "
                "If it was none, use ground-truth poses, with twists that agree with them"
            )
        self._report(f"break in {name}", text)

    def _add(self, feed: ClockResetFilter, sample: Sample) -> None:
        feed.add(sample, self.clock)
        self._until_tidy -= 1
        if not self._until_tidy:
            self._until_tidy = TIDY_EVERY * (1 + (len(self._tree) + len(self._listed)) // 40)
            self._tidy(sample.time if self.clock is None else self.clock)

    def _tidy(self, now: int) -> None:
        used: set[ClockResetFilter] = set()
        metered: set[ClockResetFilter] = set()
        for name, base in self._pairs():
            up, down, _ = self._chain(name, base)
            feeds = [edge for edge in (*up, *down) if isinstance(edge, ClockResetFilter)]
            used.update(feeds)
            metered.update(feeds * (base == self.world))
        for feed in self._feeds():
            feed.settle(now)
            samples, limit = feed.track.samples, MAX_SAMPLES if feed in used else SPARE_SAMPLES
            oldest = samples[-limit].time if len(samples) > limit else -FOREVER
            feed.track.forget(max(oldest, self.needed_from), keep_odometer=feed in metered)
            del feed.held[:-limit]
        for child, edge in list(self._tree.items()):
            if isinstance(edge, ClockResetFilter) and edge not in used:
                latest = edge.held or edge.track.samples
                if not latest or abs(latest[-1].time - now) > 10 * SKEW:
                    del self._tree[child]
                    self._chains.clear()
