"""The timing of a frame's sub-frames. A plain frame is one sub-frame of one burst."""

from dataclasses import dataclass

from radar_sim_ros.sensor.ti.modes import refusal
from radar_sim_ros.sensor.ti.script import Command, Script

LAST_CHIRP = 511
"""The highest index in a device's chirp table."""
LONGEST_FRAME_MS = 1e6
MAX_SUBFRAMES = 4


@dataclass(frozen=True)
class SubframeConfig:
    number: int
    command: Command
    """The `frameCfg` or `subFrameCfg` that defines it."""
    indices: range
    """The indices of one loop's chirps in the chirp table."""
    loops: int
    """Loops per burst."""
    period_name: str
    bursts: int = 1
    burst_ms: float = 0.0
    forced_profile: int | None = None
    """The profile that replaces those of its chirps."""

    @property
    def period_ms(self) -> float:
        period = self.command.positive(self.period_name)
        if period > LONGEST_FRAME_MS:
            raise self.command.error(f"{self.period_name} is in ms, up to {LONGEST_FRAME_MS:g}")
        return period

    @property
    def sent(self) -> int:
        """The number of chirps in the sub-frame."""
        return len(self.indices) * self.loops * self.bursts


def span(command: Command, first: str, last: str) -> range:
    start = command.whole(first, 0, LAST_CHIRP)
    return range(start, command.whole(last, start, LAST_CHIRP) + 1)


def is_advanced(script: Script) -> bool:
    if script.every("dfeDataOutputMode"):
        return script.last("dfeDataOutputMode")["modeType"] == 3
    return bool(script.every("advFrameCfg"))


def read_subframes(script: Script) -> list[SubframeConfig]:
    """The trigger is not read: a frame is the same whether software or a pin starts it."""
    if not is_advanced(script):
        frame = script.last("frameCfg")
        indices = span(frame, "chirpStartIdx", "chirpEndIdx")
        return [SubframeConfig(0, frame, indices, frame.whole("numLoops", 1), "framePeriodicity")]
    frame = script.last("advFrameCfg")
    lines = {line.whole("subFrameNum"): line for line in script.every("subFrameCfg")}
    subframes = []
    for number in range(frame.whole("numOfSubFrames", 1, MAX_SUBFRAMES)):
        if number not in lines:
            raise frame.error(f"no subFrameCfg defines sub-frame {number}")
        subframes.append(_subframe(number, lines[number], bool(frame.whole("forceProfile", 0, 1))))
    return subframes


def _subframe(number: int, line: Command, forced: bool) -> SubframeConfig:
    bursts = line.whole("numOfBurst", 1)
    if bursts > 1 and line["chirpStartIdxOffset"]:
        raise refusal(line, "a sub-frame whose bursts differ in their chirps (chirpStartIdxOffset)")
    start = line.whole("chirpStartIdx", 0, LAST_CHIRP)
    return SubframeConfig(
        number=number,
        command=line,
        indices=range(start, start + line.whole("numOfChirps", 1, LAST_CHIRP + 1)),
        loops=line.whole("numLoops", 1),
        period_name="subFramePeriodicity",
        bursts=bursts * line.whole("numOfBurstLoops", 1),
        burst_ms=line["burstPeriodicity"],
        forced_profile=line.whole("forceProfileIdx") if forced else None,
    )
