"""Decides when each frame can be requested, and says why the next one is waiting."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

from radar_sim_ros.inputs.updates import ClockReading, ObjectList, TriggerStamp, Update
from radar_sim_ros.poses.buffer import FOREVER, PendingTransform, Report
from radar_sim_ros.poses.clock_reset import has_jumped
from radar_sim_ros.poses.frame_timing import PeriodicTiming, TriggeredTiming
from radar_sim_ros.poses.input_status import InputStatus
from radar_sim_ros.poses.resolver import PoseResolver
from radar_sim_ros.poses.timeouts import (
    SECOND,
    STARTUP_TIMEOUT,
    TRANSFORM_TOLERANCE,
    TRIGGER_TIMEOUT,
)
from radar_sim_ros.scenario.request import FrameRequest
from radar_sim_ros.scenario.scenario import WALL_CLOCK, Scenario
from radar_sim_ros.scene.motion import nanoseconds


class FrameScheduler:
    """Turns updates into requests: each frame of a run once, and each radar's in order of stamp.

    A run starts with the first frame for which every required TF frame has a pose. If no poses are
    required, it starts with the first reading of the clock.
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
        self._resolver = PoseResolver(
            scenario, report, own_script or bool(scenario.inputs), repeats
        )
        self.buffer = self._resolver.buffer
        self._report, self._bounded = report, bounded
        if bounded:
            scenario.frame_count(scenario.radar())
        end = nanoseconds(scenario.duration or 0) if bounded else None
        self._triggered = [TriggeredTiming(r, end, report) for r in scenario.radars if r.trigger]
        periodic = [PeriodicTiming(radar, end) for radar in scenario.radars if not radar.trigger]
        self._timings: list[PeriodicTiming | TriggeredTiming] = [*periodic, *self._triggered]
        self._inputs = InputStatus(scenario, self._resolver, report)
        self._clock_start, self._earliest_stamp = 0, -FOREVER
        self._started = False
        self.joined_late = False
        """Whether the simulator was running before the node subscribed.

        The earlier contents of the object lists are then unknown, so the run starts after their
        first messages.
        """
        self._next_due = -FOREVER
        """No frame can be due before the clock reads this."""
        self._waiting: Callable[[], str] | None = None
        self._pending: list[PendingTransform] = []
        """The transforms that the next frame waits for. Only these are checked at each message."""

    @property
    def finished(self) -> bool:
        """Whether a bounded run has had all its frames requested."""
        return self._bounded and all(c.ended(self.buffer.clock or 0) for c in self._timings)

    @property
    def next_stamp(self) -> int | None:
        """The stamp of the next frame to be requested, if it is known."""
        stamps = [stamp for c in self._timings if (stamp := c.stamp) is not None]
        return min(stamps, default=None) if self._started else None

    @property
    def blocked_reason(self) -> str | None:
        """Why a frame that the clock has reached is still waiting, or None."""
        if self.buffer.clock is None:
            return "nothing has come on /clock; publish the simulation time there"
        if self._waiting:
            return self._waiting()
        if idle := self._idle_triggers():
            timing = idle[0]
            return (
                f"'{timing.radar.name}' is triggered by {timing.topic}, on which no stamp has "
                "come for a second or more; publish it, or take out the radar's `trigger`"
            )
        return None

    @property
    def missing(self) -> list[str]:
        """The TF frames, models and topics whose messages are absent or out of date."""
        idle = (timing.topic for timing in self._idle_triggers())
        return sorted({*self._resolver.missing(), *self._inputs.not_received, *idle})

    def next_step(self) -> tuple[int, bool]:
        """Return the time to step a paused simulator to, and whether to await messages first."""
        clock = self.buffer.clock
        if clock is None or self._waiting:
            return (clock or 0) + 1, True
        target = min(timing.next_need(clock) for timing in self._timings)
        return target, any(timing.overdue(clock) for timing in self._triggered)

    def retune(self, scenario: Scenario) -> None:
        """Time the frames that are not yet requested by this scenario's waveforms."""
        self.scenario, self._pending, self._next_due = scenario, [], -FOREVER
        for timing in self._timings:
            timing.retune(scenario.radar(timing.radar.name))

    def expect_objects(self, expected: bool = True) -> None:
        """Say whether the first message on /radar/objects is waited for, as an input's is."""
        self._inputs.objects_expected = expected

    def receive(self, topic: str, updates: Iterable[Update]) -> Iterator[FrameRequest]:
        """Process the updates of one message, and return the frames that have become possible."""
        last = []
        for update in updates:
            if isinstance(update, ClockReading):
                last += self.tick(update.time)
            elif isinstance(update, TriggerStamp):
                self._trigger(topic, update.time)
            else:
                self._inputs.read(topic, update)
                if isinstance(update, ObjectList):
                    self._pending = []  # A list may take over a name from TF.
        return chain(last, self.due())

    def _trigger(self, topic: str, stamp: int | None) -> None:
        if stamp is None:
            self._report(topic, f"{topic} has no header, so it cannot be a trigger")
            return
        # Its frame may precede the one that is waiting.
        self._pending, self._next_due = [], -FOREVER
        for timing in self._triggered:
            if timing.topic == topic:
                timing.take(stamp, self.buffer.clock)

    def tick(self, clock: int) -> list[FrameRequest]:
        """Take a reading of the clock. If it has jumped, return the old run's last frames."""
        before, last = self.buffer.clock, []
        if before is not None and has_jumped(before, clock):
            last = list(self.finish())
            self._report(
                "/clock",
                f"/clock jumped {'back' if clock < before else 'on'} from {before / 1e9:.3f} s to "
                f"{clock / 1e9:.3f} s, so frames start again from there; if it keeps doing so, it "
                "has two publishers",
            )
            if clock < before:
                self._resolver.restart(clock)
            self._resolver.object_lists.await_lists(clock)
            for timing in self._timings:
                timing.restart(clock)
            self._earliest_stamp = clock if clock > before else -FOREVER
            before, self._started, self._next_due, self._pending = None, False, -FOREVER, []
            self.joined_late = False
        if before is None:
            self._clock_start = clock
            self._resolver.epoch = clock if clock > nanoseconds(WALL_CLOCK) else 0
        self.buffer.clock = clock
        return last

    def start_at(self, clock: int) -> None:
        """Start the run and its `duration` at `clock`. Call before a wall clock's first reading."""
        self._earliest_stamp = clock
        for timing in self._timings:
            timing.skip_to(clock)
            if self._bounded:
                timing.end += clock

    def finish(self) -> Iterator[FrameRequest]:
        """Yield the last frames of a run, without waiting for further messages."""
        if (clock := self.buffer.clock) is not None:
            yield from self._requests(clock, ending=True)

    def due(self) -> Iterator[FrameRequest]:
        """Yield the frames that have become possible since the last call."""
        clock, pending = self.buffer.clock, self._pending
        if clock is None or clock < self._next_due:
            return
        while pending and not self.buffer.is_pending(pending[-1]):
            pending.pop()
        if not pending:
            yield from self._requests(clock, ending=False)

    def _requests(self, clock: int, ending: bool) -> Iterator[FrameRequest]:
        self._waiting, timings = None, list(self._timings)
        while self._inputs_have_arrived(clock, ending) and (self._started or self._start(clock)):
            upcoming = [(s, c.radar.name, c) for c in timings if (s := c.stamp) is not None]
            if not upcoming:
                self.buffer.needed_from = clock - 10 * SECOND
                return
            stamp, _, timing = min(upcoming)
            times = timing.radar.pose_times_at(stamp)
            # A trigger may come well after its stamp, as a camera's picture does.
            late = (max(c.latest or 0, clock - 10 * SECOND) for c in self._triggered)
            self.buffer.needed_from = min([stamp, *late])
            first, pending = self._resolver.coverage(times) if times[-1] <= clock else (stamp, [])
            if self._must_wait(times, pending, clock, ending):
                if not ending:
                    return
                timings.remove(timing)  # Another radar's shorter frame may still be possible.
            elif first > stamp:
                self._skip_lost_frames(timing, first)
            else:
                static_boxes = self._resolver.object_lists.static_boxes()
                poses, index = self._resolver.poses(times), timing.index
                timing.advance()
                name, epoch = timing.radar.name, self._resolver.epoch
                yield FrameRequest(name, index, poses, stamp, static_boxes, epoch)

    def _must_wait(
        self, times: Sequence[int], pending: list[PendingTransform], clock: int, ending: bool
    ) -> bool:
        """Whether a frame must wait; if so, record why. `pending` holds its required frames."""
        if times[-1] > clock:
            self._next_due = times[-1]
            return True
        resolver = self._resolver
        # A bounded run's clock may stop before the wait for an unpublished model times out.
        wait_for_first = not self._bounded and clock < self._clock_start + STARTUP_TIMEOUT
        self._pending = pending or (
            resolver.pending_at_end(times, clock)
            if ending
            else resolver.awaited(times, clock, wait_for_first)
        )
        if self._pending:
            self._waiting = partial(self._explain, [*self._pending], times[-1])
        elif not ending and (text := resolver.object_lists.awaited(times, clock)):
            self._waiting = partial(str, text)
        else:
            return False
        return True

    def _explain(self, pending: list[PendingTransform], time: int) -> str:
        transform = next(filter(self.buffer.is_pending, pending), pending[0])
        return self.buffer.explain(transform.name, time, transform.base)

    def _inputs_have_arrived(self, clock: int, ending: bool) -> bool:
        if text := self._inputs.awaited(
            wait_for_first=clock < self._clock_start + STARTUP_TIMEOUT and not ending
        ):
            self._waiting = partial(str, text)
        return not text

    def _start(self, clock: int) -> bool:
        first, self._pending = self._resolver.coverage(None)
        if self._pending:
            self._waiting = partial(self._explain, [*self._pending], clock)
            return False
        if first > clock + TRANSFORM_TOLERANCE:
            text = (
                f"poses start at {first / 1e9:.3f} s but /clock is at {clock / 1e9:.3f} s; "
                "stamp them in simulation time (use_sim_time)"
            )
            self._report("stamps", text)
            self._waiting = partial(str, text)
        if first > clock:
            return False
        first = max(self._clock_start if first == -FOREVER else first, self._earliest_stamp)
        if self.joined_late:
            starts = self._inputs.list_starts.values()
            first = max(
                [first, *(start for start in starts if start < clock + TRANSFORM_TOLERANCE)]
            )
        for timing in self._timings:
            if self._bounded and isinstance(timing, PeriodicTiming):
                self._skip_lost_frames(timing, first)
            timing.skip_to(first)
        self._started = True
        return True

    def _skip_lost_frames(self, timing: PeriodicTiming | TriggeredTiming, first: int) -> None:
        index, name = timing.index, timing.radar.name
        timing.skip_to(first)
        if index < timing.index:
            self._report(
                f"frames of {name}",
                f"frames {index} to {timing.index - 1} of '{name}' are lost: poses are only "
                f"known from {first / 1e9:.3f} s on",
            )

    def _idle_triggers(self) -> list[TriggeredTiming]:
        since = (self.buffer.clock or 0) - TRIGGER_TIMEOUT
        return [c for c in self._triggered if max(c.latest or 0, self._clock_start) < since]
