"""The node's status on /diagnostics."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, fields

from radar_sim_ros.messages.factory import Factory, Message
from radar_sim_ros.messages.topics import DIAGNOSTICS

_OK, _WARN = b"\x00", b"\x01"
LAG_SECONDS = 1.0
"""A lag above this raises a warning."""


class RealTimeFactor:
    """Simulated seconds per second of wall time, over the last few readings."""

    def __init__(self) -> None:
        self._readings: deque[tuple[float, int]] = deque(maxlen=5)

    def update(self, wall: float, clock: int | None) -> float:
        if clock is None:
            return 0.0
        if self._readings and clock < self._readings[-1][1]:
            self._readings.clear()
        self._readings.append((wall, clock))
        then, first = self._readings[0]
        return (clock - first) / 1e9 / (wall - then) if wall > then else 0.0


class LagGrowth:
    """Detects that the lag has grown by `LAG_SECONDS` above its minimum."""

    def __init__(self) -> None:
        self._least = math.inf

    def update(self, lag: float) -> bool:
        grown = lag > self._least + LAG_SECONDS
        self._least = lag if grown else min(lag, self._least)
        return grown


@dataclass(frozen=True)
class Status:
    """Each field is a key of the message."""

    pacing: str
    lag: float
    """Seconds of simulation time from the stamp of the oldest unpublished frame to the clock."""
    real_time_factor: float
    backlog: int
    frames_made: int
    frames_skipped: int
    frames_unread: int
    workers: int
    simulator_held: bool
    missing_frames: Sequence[str]

    def message(self, make: Factory, stamp: int, name: str, problem: str | None) -> Message:
        """Make a DiagnosticArray. It warns of `problem`, or else of missing poses or a lag."""
        if not problem and self.missing_frames:
            problem = f"no poses of {_text(self.missing_frames)}"
        if not problem and self.lag > LAG_SECONDS:
            problem = f"{self.lag:.1f} s behind the clock"
        values = [
            make("diagnostic_msgs/msg/KeyValue", key=f.name, value=_text(getattr(self, f.name)))
            for f in fields(self)
        ]
        status = make(
            "diagnostic_msgs/msg/DiagnosticStatus",
            level=_WARN if problem else _OK,
            name=f"{name}: frames",
            message=problem or "keeping up",
            hardware_id="radar_sim_ros",
            values=values,
        )
        return make(DIAGNOSTICS.type, header=make.header(stamp, ""), status=[status])


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return ", ".join(value) if isinstance(value, list | tuple) else str(value)
