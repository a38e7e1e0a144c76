"""The text of a profile, as commands with named arguments."""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from radar_sim_ros.errors import UserError
from radar_sim_ros.user_files import read_text

MAX_PROFILE_BYTES = 2**20

FORMS = {
    "dfeDataOutputMode": ["modeType"],
    "channelCfg": [
        "rxChannelEn txChannelEn cascading",
        "rxChannelEn txChannelEn cascading ethOscClkEn driveStrength",
    ],
    "adcCfg": ["numADCBits adcOutputFmt"],
    "adcbufCfg": [
        "adcOutputFmt sampleSwap chanInterleave chirpThreshold",
        "subFrameIdx adcOutputFmt sampleSwap chanInterleave chirpThreshold",
    ],
    "profileCfg": [
        "profileId startFreq idleTime adcStartTime rampEndTime txOutPower txPhaseShifter "
        "freqSlopeConst txStartTime numAdcSamples digOutSampleRate hpfCornerFreq1 hpfCornerFreq2 "
        "rxGain"
    ],
    "chirpCfg": [
        "startIdx endIdx profileId startFreqVar freqSlopeVar idleTimeVar adcStartTimeVar txEnable"
    ],
    "frameCfg": [
        "chirpStartIdx chirpEndIdx numLoops numFrames framePeriodicity triggerSelect "
        "frameTriggerDelay",
        "chirpStartIdx chirpEndIdx numLoops numFrames numAdcSamples framePeriodicity triggerSelect "
        "frameTriggerDelay",
    ],
    "bpmCfg": ["enabled chirp0Idx chirp1Idx", "subFrameIdx enabled chirp0Idx chirp1Idx"],
    "ddmPhaseShiftAntOrder": ["first second third fourth", "first second third"],
}
"""TI's names for each command's arguments. Their count tells the SDKs' forms apart."""

PROMPT = re.compile(r"^[\s\ufeff\u200b]*([\w:/]*>\s*)*")
COMMENT = re.compile(r"%|#|//")
PLATFORM = re.compile(r"[%#/\s]*platform\s*:\s*(\w+)", re.IGNORECASE)
COMMAND = re.compile(r"(\w+)(.*)")
NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
SPELLINGS = {name.lower(): name for name in FORMS}


@dataclass(frozen=True)
class Command:
    """One line of a profile. Its arguments are checked when one is asked for."""

    place: str
    """The file and the line, as messages start."""
    name: str
    words: tuple[str, ...]

    def says(self, text: str) -> str:
        return f"{self.place}: {self.name}: {text}"

    def error(self, text: str) -> UserError:
        return UserError(self.says(text))

    @cached_property
    def arguments(self) -> dict[str, float]:
        forms = {len(form.split()): form.split() for form in FORMS[self.name]}
        for word in self.words:
            if not NUMBER.fullmatch(word) or not math.isfinite(float(word)):
                hint = "; use spaces between numbers, and a decimal point" if "," in word else ""
                raise self.error(f"{word!r:.40} is not a decimal number{hint}")
        if len(self.words) not in forms:
            counts = " or ".join(map(str, forms))
            raise self.error(
                f"takes {counts} numbers ({FORMS[self.name][0]}), got {len(self.words)}"
            )
        return dict(zip(forms[len(self.words)], map(float, self.words), strict=True))

    def __getitem__(self, argument: str) -> float:
        return self.arguments[argument]

    def positive(self, argument: str) -> float:
        if self[argument] <= 0:
            raise self.error(f"{argument} must be above 0, got {self[argument]:g}")
        return self[argument]

    def whole(self, argument: str, least: int = 0, most: int = 2**16 - 1) -> int:
        value = self[argument]
        if not (value.is_integer() and least <= value <= most):
            raise self.error(
                f"{argument} must be a whole number from {least} to {most}, got {value:g}"
            )
        return int(value)

    def bits(self, argument: str) -> tuple[int, ...]:
        """The channels that a mask enables, counted from 0."""
        mask = self.whole(argument)
        return tuple(bit for bit in range(mask.bit_length()) if mask >> bit & 1)


@dataclass(frozen=True)
class Script:
    """The commands in force at the end of a file: those after its last `flushCfg`."""

    path: Path
    commands: tuple[Command, ...]
    platform: Command | None
    """The `% Platform:` comment that TI's Demo Visualizer writes."""

    def every(self, name: str) -> list[Command]:
        return [command for command in self.commands if command.name == name]

    def require(self, *names: str) -> None:
        if missing := [name for name in names if not self.every(name)]:
            raise UserError(
                f"{self.path}: no {' or '.join(missing)} line, which a TI mmWave profile needs "
                "after any flushCfg"
            )

    def last(self, name: str) -> Command:
        return self.every(name)[-1]


def read_script(path: Path) -> Script:
    """Read a profile, or a console's log of one, whose replies pass as unknown commands."""
    text = read_text(path, MAX_PROFILE_BYTES)
    commands: list[Command] = []
    platform = None
    for number, typed in enumerate(text.split("\n"), start=1):
        place, line = f"{path}: line {number}", PROMPT.sub("", typed)
        if match := PLATFORM.match(line):
            platform = Command(place, "Platform", (match[1],))
        elif match := COMMAND.match(COMMENT.split(line)[0]):
            name = SPELLINGS.get(match[1].lower(), match[1])
            commands.append(Command(place, name, tuple(match[2].split())))
            if name.lower() == "flushcfg":
                commands.clear()
    return Script(path, tuple(commands), platform)
