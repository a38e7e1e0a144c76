"""A device's configuration as commands with named arguments, and the `.cfg` files that hold them.

The readers of TI's other formats translate into these commands.
"""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from radar_sim_ros.base.user_files import read_text
from radar_sim_ros.errors import UserError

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
    "advFrameCfg": [
        "numOfSubFrames forceProfile numFrames triggerSelect frameTrigDelay",
        "numOfSubFrames forceProfile numFrames triggerSelect frameTrigDelay numOfSubFramesData",
    ],
    "subFrameCfg": [
        "subFrameNum forceProfileIdx chirpStartIdx numOfChirps numLoops burstPeriodicity "
        "chirpStartIdxOffset numOfBurst numOfBurstLoops subFramePeriodicity"
    ],
    "bpmCfgAdvanced": ["startIdx endIdx constBpmVal"],
    "chirpComnCfg": [
        "digOutputSampRate digOutputBitsSel dfeFirSel numOfAdcSamples chirpTxMimoPatSel "
        "chirpRampEndTime chirpRxHpfSel"
    ],
    "chirpTimingCfg": [
        "chirpIdleTime chirpAdcSkipSamples chirpTxStartTime chirpRfFreqSlope chirpRfFreqStart"
    ],
    "factoryCalibCfg": [
        "saveEnable restoreEnable rxGain txBackoff flashOffset",
        "saveEnable restoreEnable rxGain txBackoff flashOffset monitorsFlashOffset",
    ],
    "antGeometryCfg": [],
    "bpmCfg": ["enabled chirp0Idx chirp1Idx", "subFrameIdx enabled chirp0Idx chirp1Idx"],
    "ddmPhaseShiftAntOrder": ["first second third fourth", "first second third"],
}
"""TI's names for each command's arguments. Their count tells the SDKs' forms apart."""

PROMPT = re.compile(r"^[\s\ufeff\u200b]*([\w:/]*>\s*)*")
COMMENT = re.compile(r"%|#|//")
PLATFORM = re.compile(r"[%#/\s]*platform\s*:\s*(\w+)", re.IGNORECASE)
COMMAND = re.compile(r"(\w+)(.*)")
NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
HEXADECIMAL = re.compile(r"0x[0-9a-f]{1,16}", re.IGNORECASE)
SPELLINGS = {name.lower(): name for name in FORMS}


@dataclass(frozen=True)
class Command:
    """One line of a profile. Its arguments are checked when one is asked for."""

    place: str
    """The file and the line, as messages start."""
    name: str
    words: tuple[str, ...] = ()
    given: dict[str, float] | None = field(default=None, compare=False)
    """The arguments of a command that was translated from another format, in place of words."""
    spelling: str | None = None
    """The command's name in that format."""

    def message(self, text: str) -> str:
        return f"{self.place}: {self.spelling or self.name}: {text}"

    def translated(self, name: str, **arguments: float) -> "Command":
        """Make another command, whose errors are reported with this one's place and name."""
        return Command(self.place, name, given=arguments, spelling=self.spelling or self.name)

    def number(self, word: str) -> float:
        if HEXADECIMAL.fullmatch(word):
            return float(int(word, 16))
        if not NUMBER.fullmatch(word) or not math.isfinite(float(word)):
            hint = "; use spaces between numbers, and a decimal point" if "," in word else ""
            raise self.error(f"{word!r:.40} is not a decimal number{hint}")
        return float(word)

    def named(self, forms: list[str]) -> dict[str, float]:
        """Return the words as numbers, named by the form with that many arguments."""
        names = {len(form.split()): form.split() for form in forms}
        numbers = [self.number(word) for word in self.words]
        if len(numbers) not in names:
            counts = " or ".join(map(str, names))
            raise self.error(f"takes {counts} numbers ({forms[0]}), got {len(numbers)}")
        return dict(zip(names[len(numbers)], numbers, strict=True))

    def error(self, text: str) -> UserError:
        return UserError(self.message(text))

    @cached_property
    def arguments(self) -> dict[str, float]:
        return self.named(FORMS[self.name]) if self.given is None else self.given

    def __getitem__(self, argument: str) -> float:
        if argument not in self.arguments:
            raise self.error(f"has no {argument}")
        return float(self.arguments[argument])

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
    """What names the chip, such as the `% Platform:` comment of TI's Demo Visualizer."""
    kind: str = "TI mmWave profile"
    spellings: dict[str, str] = field(default_factory=dict, compare=False)
    """What a format other than `.cfg` calls the commands."""

    def every(self, name: str) -> list[Command]:
        return [command for command in self.commands if command.name == name]

    def spelling_of(self, name: str) -> str:
        return self.spellings.get(name, name)

    def require(self, *names: str) -> None:
        if missing := [name for name in names if not self.every(name)]:
            absent = " or ".join(dict.fromkeys(map(self.spelling_of, missing)))
            if self.spellings:
                raise UserError(f"{self.path}: this {self.kind} has no {absent}")
            raise UserError(
                f"{self.path}: no {absent} line, which a {self.kind} needs after any flushCfg"
            )

    def of_subframe(self, name: str, number: int) -> Command | None:
        """The last such command that is for this sub-frame, or with an index of -1 for all."""
        own = [c for c in self.every(name) if c.arguments.get("subFrameIdx", -1) in (-1, number)]
        return own[-1] if own else None

    def last(self, name: str) -> Command:
        return self.every(name)[-1]


def mask(enabled: Iterable[float]) -> int:
    """The bit mask of the channels that are on, the first lowest."""
    return sum(1 << bit for bit, on in enumerate(enabled) if on)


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
