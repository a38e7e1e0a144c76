"""Which frames the clock and the poses have made possible."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

from radar_sim_ros.inputs.updates import ClockReading, ObjectList, TriggerStamp, Update
from radar_sim_ros.poses.buffer import FOREVER, PendingTransform, Report
from radar_sim_ros.poses.frame_timing import PeriodicTiming, TriggeredTiming
from radar_sim_ros.poses.input_status import InputStatus
from radar_sim_ros.poses.resolver import PoseResolver
from radar_sim_ros.poses.teleports import SKEW
from radar_sim_ros.scenario.request import FrameRequest
from radar_sim_ros.scenario.scenario import WALL_CLOCK, Scenario
from radar_sim_ros.scene.motion import nanoseconds

LEAP = 3600 * SKEW
"""A clock that moves on by more than this in one reading has been set, and has not run."""


class FrameScheduler:
    """Turns messages into requests: each frame of a run once, and each radar's in order of stamp.

    A run starts with the first frame that every anchor has a pose for or, if nothing needs
    moving poses, with the first reading of the clock.
    """

    def __init__(
        self,
        scenario: Scenario,
        report: Report,
        bounded: bool = False,
        own_script: bool = False,
        repeats: bool = False,
    ) -> None:
        """With `bounded`, the frames expected are those from zero to the scenario's `duration`.

        With `own_script`, or with `inputs`, no player is expected to send the scripted motion.
        With `repeats`, the script starts again after each `duration`.
        """
        self.scenario = scenario
        self._cast = PoseResolver(scenario, report, own_script or bool(scenario.inputs), repeats)
        self.history = self._cast.history
        self._report, self._bounded = report, bounded
        if bounded:
            scenario.frame_count(scenario.radar())
        end = nanoseconds(scenario.duration or 0) if bounded else None
        self._triggered = [TriggeredTiming(r, end, report) for r in scenario.radars if r.trigger]
        grids = [PeriodicTiming(radar, end) for radar in scenario.radars if not radar.trigger]
        self._cadences: list[PeriodicTiming | TriggeredTiming] = [*grids, *self._triggered]
        self._sources = InputStatus(scenario, self._cast, report)
        self._clock_start, self._floor = 0, -FOREVER
        self._started = False
        self.joined_late = False
        """Whether the simulator was running before its topics were heard. What was on a list
        before its first message is then unknown, and the run starts after that."""
        self._wake = -FOREVER
        """No frame can be due before the clock reads this."""
        self._waiting: Callable[[], str] | None = None
        self._lags: list[PendingTransform] = []
        """Nor before these are over. They spare a look at every pose for every message."""

    @property
    def finished(self) -> bool:
        """Whether a bounded run has had all its frames requested."""
        return self._bounded and all(c.ended(self.history.clock or 0) for c in self._cadences)

    @property
    def next_stamp(self) -> int | None:
        """Of the first frame that has yet to be requested, if one is known of."""
        stamps = [stamp for c in self._cadences if (stamp := c.stamp) is not None]
        return min(stamps, default=None) if self._started else None

    @property
    def blocked_reason(self) -> str | None:
        """What keeps back a frame that the clock has reached."""
        if self.history.clock is None:
            return "nothing has come on /clock; publish the simulation time there"
        if self._waiting:
            return self._waiting()
        for cadence in self._idle_triggers():
            return (
                f"'{cadence.radar.name}' is triggered by {cadence.topic}, on which no stamp has "
                "come for a second or more; publish it, or take out the radar's `trigger`"
            )
        return None

    @property
    def missing(self) -> list[str]:
        """The TF frames, moving models and topics whose poses are absent or over `SKEW` behind."""
        idle = (cadence.topic for cadence in self._idle_triggers())
        return sorted({*self._cast.missing(), *self._sources.unheard, *idle})

    def next_step(self) -> tuple[int, bool]:
        """The time to step a paused simulator to, and whether messages should come before that."""
        clock = self.history.clock
        if clock is None or self._waiting:
            return (clock or 0) + 1, True
        target = min(cadence.next_need(clock) for cadence in self._cadences)
        return target, any(cadence.overdue(clock) for cadence in self._triggered)

    def expect_objects(self, expected: bool = True) -> None:
        """Say whether the first message on /radar/objects is waited for, as an input's is."""
        self._sources.objects_expected = expected

    def receive(self, topic: str, updates: Iterable[Update]) -> Iterator[FrameRequest]:
        """Take in what one message says, and give the frames that have become possible."""
        last = []
        for update in updates:
            if isinstance(update, ClockReading):
                last += self.tick(update.time)
            elif isinstance(update, TriggerStamp):
                self._trigger(topic, update.time)
            else:
                self._sources.read(topic, update)
                if isinstance(update, ObjectList):
                    self._lags = []  # A list may take over a name from TF.
        return chain(last, self.due())

    def _trigger(self, topic: str, stamp: int | None) -> None:
        if stamp is None:
            self._report(topic, f"{topic} has no header, so it cannot be a trigger")
            return
        self._lags, self._wake = [], -FOREVER  # Its frame may precede the one that is waiting.
        for cadence in self._triggered:
            if cadence.topic == topic:
                cadence.take(stamp, self.history.clock)

    def tick(self, clock: int) -> list[FrameRequest]:
        """Take a reading of the clock; if it has jumped, give the old run's last frames."""
        before, last = self.history.clock, []
        if before is not None and not before <= clock <= before + LEAP:
            last = list(self.finish())
            self._report(
                "/clock",
                f"/clock jumped {'back' if clock < before else 'on'} from {before / 1e9:.3f} s to "
                f"{clock / 1e9:.3f} s, so frames start again from there; if it keeps doing so, it "
                "has two publishers",
            )
            if clock < before:
                self._cast.restart(clock)
            self._cast.roster.await_lists(clock)
            for cadence in self._cadences:
                cadence.restart(clock)
            self._floor = clock if clock > before else -FOREVER
            before, self._started, self._wake, self._lags = None, False, -FOREVER, []
            self.joined_late = False
        if before is None:
            self._clock_start = clock
            self._cast.epoch = clock if clock > nanoseconds(WALL_CLOCK) else 0
        self.history.clock = clock
        return last

    def start_at(self, clock: int) -> None:
        """Before the first reading of a wall clock: the run and its `duration` start there."""
        self._floor = clock
        for cadence in self._cadences:
            cadence.skip_to(clock)
            if self._bounded:
                cadence.end += clock

    def finish(self) -> Iterator[FrameRequest]:
        """The last frames of a run, for which nothing more will come."""
        if (clock := self.history.clock) is not None:
            yield from self._requests(clock, ending=True)

    def due(self) -> Iterator[FrameRequest]:
        """The frames that have become possible since the last call."""
        clock, lags = self.history.clock, self._lags
        if clock is None or clock < self._wake:
            return
        while lags and not self.history.lags(lags[-1]):
            lags.pop()
        if not lags:
            yield from self._requests(clock, ending=False)

    def _requests(self, clock: int, ending: bool) -> Iterator[FrameRequest]:
        self._waiting, cadences = None, list(self._cadences)
        while self._inputs_are_heard(clock, ending) and (self._started or self._start(clock)):
            upcoming = [(s, c.radar.name, c) for c in cadences if (s := c.stamp) is not None]
            if not upcoming:
                self.history.needed_from = clock - 10 * SKEW
                return
            stamp, _, cadence = min(upcoming)
            times = cadence.radar.pose_times_at(stamp)
            # A trigger may come well after its stamp, as a camera's picture does.
            late = (max(c.latest or 0, clock - 10 * SKEW) for c in self._triggered)
            self.history.needed_from = min([stamp, *late])
            first, lags = self._cast.coverage(times) if times[-1] <= clock else (stamp, [])
            if self._must_wait(times, lags, clock, ending):
                if not ending:
                    return
                cadences.remove(cadence)  # Another radar's shorter frame may still be possible.
            elif first > stamp:
                self._lose(cadence, first)
            else:
                static_boxes = self._cast.roster.static_boxes()
                poses, index = self._cast.poses(times), cadence.index
                cadence.advance()
                name, epoch = cadence.radar.name, self._cast.epoch
                yield FrameRequest(name, index, poses, stamp, static_boxes, epoch)

    def _must_wait(
        self, times: Sequence[int], lags: list[PendingTransform], clock: int, ending: bool
    ) -> bool:
        """`lags` are the anchors'."""
        if times[-1] > clock:
            self._wake = times[-1]
            return True
        cast = self._cast
        # A bounded run's clock may stop before a model that is never sent has been given up.
        patient = not self._bounded and clock < self._clock_start + SKEW
        self._lags = lags or (
            cast.cut_off(times, clock) if ending else cast.awaited(times, clock, patient)
        )
        if self._lags:
            self._waiting = partial(self._explain, [*self._lags], times[-1])
        elif not ending and (text := cast.roster.awaited(times, clock)):
            self._waiting = partial(str, text)
        else:
            return False
        return True

    def _explain(self, lags: list[PendingTransform], time: int) -> str:
        lag = next(filter(self.history.lags, lags), lags[0])
        return self.history.explain(lag.name, time, lag.base)

    def _inputs_are_heard(self, clock: int, ending: bool) -> bool:
        if text := self._sources.awaited(patient=clock < self._clock_start + SKEW and not ending):
            self._waiting = partial(str, text)
        return not text

    def _start(self, clock: int) -> bool:
        first, self._lags = self._cast.coverage(None)
        if self._lags:
            self._waiting = partial(self._explain, [*self._lags], clock)
            return False
        if first > clock + SKEW:
            text = (
                f"poses start at {first / 1e9:.3f} s but /clock is at {clock / 1e9:.3f} s; "
                "stamp them in simulation time (use_sim_time)"
            )
            self._report("stamps", text)
            self._waiting = partial(str, text)
        if first > clock:
            return False
        first = max(self._clock_start if first == -FOREVER else first, self._floor)
        if self.joined_late:
            starts = self._sources.list_starts.values()
            first = max([first, *(start for start in starts if start < clock + SKEW)])
        for cadence in self._cadences:
            if self._bounded and isinstance(cadence, PeriodicTiming):
                self._lose(cadence, first)
            cadence.skip_to(first)
        self._started = True
        return True

    def _lose(self, cadence: PeriodicTiming | TriggeredTiming, first: int) -> None:
        index, name = cadence.index, cadence.radar.name
        cadence.skip_to(first)
        if index < cadence.index:
            self._report(
                f"frames of {name}",
                f"frames {index} to {cadence.index - 1} of '{name}' are lost: poses are only "
                f"known from {first / 1e9:.3f} s on",
            )

    def _idle_triggers(self) -> list[TriggeredTiming]:
        since = (self.history.clock or 0) - SKEW
        return [c for c in self._triggered if max(c.latest or 0, self._clock_start) < since]
