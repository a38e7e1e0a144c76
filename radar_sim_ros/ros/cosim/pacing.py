"""Pauses the simulator while the node catches up, or steps it from frame to frame."""

import math
import time
from collections.abc import Callable
from typing import Protocol

OVERRUN = 1_000
"""How many frames beyond `max_backlog` are accepted while a pause takes effect."""
REPEAT_SECONDS = 0.5
"""Wall time after which a pause or a start is sent again, if the clock has not responded."""
POSE_SECONDS = 0.25
"""Wall time allowed for a step's messages to arrive, before another step is sent."""
STEP_SECONDS = 3.0
"""Wall time for which the clock may stand still before a step or a start is taken as lost."""


class Control(Protocol):
    """Pauses, resumes and steps a simulator. Times are its clock's, in nanoseconds."""

    hint: str
    """Advice for the user if the simulator cannot be reached or does not respond."""

    @property
    def connected(self) -> bool: ...

    def pause(self, clock: int) -> None: ...

    def resume(self) -> None: ...

    def step(self, clock: int, target: int, tick: int | None) -> int:
        """Advance towards `target` and pause. Return a time that the clock will then have reached.

        `tick` is the smallest step of the clock seen so far.
        """


class Pacer:
    """Drives a `Control`: at every frame in lockstep, and otherwise when the backlog is full."""

    def __init__(
        self,
        next_step: Callable[[], tuple[int, bool]],
        control: Control,
        lockstep: bool,
        max_backlog: int,
        starts_paused: bool = False,
        wall: Callable[[], float] = time.monotonic,
    ) -> None:
        """`next_step` gives the time to step to, and whether messages should come first."""
        self._next_step, self._control, self._lockstep = next_step, control, lockstep
        self._max_backlog, self._wall = max_backlog, wall
        self.clock: int | None = None
        self.holding = False
        self._unstarted = starts_paused and not lockstep
        """Whether the simulator waits to be resumed for the first time."""
        self._tick: int | None = None
        self._awaited: int | None = None
        """The reading that ends the step under way."""
        self._moved_at = self._sent_at = -math.inf
        self._ignored, self._starts = False, 0

    def set_lockstep(self, lockstep: bool) -> None:
        """Change the mode. A step under way is no longer awaited."""
        if lockstep != self._lockstep:
            self._lockstep, self._awaited, self._ignored = lockstep, None, False

    def observe(self, clock: int) -> None:
        """Take a reading of the clock."""
        before, self.clock = self.clock, clock
        if clock == before:
            return
        self._moved_at, self._ignored = self._wall(), False
        self._unstarted &= before is None
        if before is None or clock < before:
            self._tick = self._awaited = None
        elif self._tick is None or clock - before < self._tick:
            self._tick, self._awaited = clock - before, None
        if self._awaited is not None and clock >= self._awaited:
            self._awaited = None

    def overflow(self, left: int) -> str | None:
        """Say why no frame can be added to the `left` queued ones, or return None if one can."""
        if left < self._max_backlog:
            return None
        if not self._control.connected:
            return f"the simulator cannot be held ({self._control.hint})"
        if left >= self._max_backlog + OVERRUN:
            return f"the simulator went on for {OVERRUN} frames more ({self._control.hint})"
        return None

    @property
    def blocked_reason(self) -> str | None:
        """Why the simulator cannot be started or stepped, or None."""
        hint = self._control.hint
        if self._unstarted and (self._ignored or not self._control.connected):
            return f"the simulator is paused and cannot be started; start it by hand, or {hint}"
        if self._lockstep and not self._control.connected:
            return f"pacing is lockstep, but the simulator cannot be stepped; {hint}"
        if self._ignored:
            return f"pacing is lockstep, but /clock does not move at a step; {hint}"
        return None

    def update(self, left: int, ready: bool = False) -> None:
        """Pause, resume or step, given `left` unpublished frames and whether we are `ready`."""
        if not self._control.connected:
            return
        if self._unstarted:
            if ready and self._wall() > self._sent_at + REPEAT_SECONDS:
                self._sent_at, self._starts = self._wall(), self._starts + 1
                self._ignored = self._starts * REPEAT_SECONDS > STEP_SECONDS
                self._control.resume()
        elif self._lockstep and self.holding and ready and not left:
            self._step()
        elif self._lockstep or left > self._max_backlog // 2:
            if self._lockstep or self.holding or left >= self._max_backlog:
                self._hold()
        else:
            self.release()

    def release(self) -> None:
        """Resume the simulator if this node paused it."""
        if self.holding:
            self.holding = False
            self._control.resume()

    def _hold(self) -> None:
        # A simulator that was restarted, or resumed by hand, has forgotten the first hold.
        runs = self._awaited is None and self._moved_at > self._sent_at + REPEAT_SECONDS
        if runs or not self.holding:
            self.holding, self._sent_at = True, self._wall()
            self._control.pause(self.clock or 0)

    def _step(self) -> None:
        target, expecting = self._next_step()
        clock, still = self.clock or 0, self._wall() - max(self._moved_at, self._sent_at)
        if self._awaited is not None:
            if still < STEP_SECONDS:
                return
            self._ignored = self._moved_at < self._sent_at
        elif expecting and still < POSE_SECONDS:
            return
        self._awaited, self._sent_at = self._control.step(clock, target, self._tick), self._wall()
