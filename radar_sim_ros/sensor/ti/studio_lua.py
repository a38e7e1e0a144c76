"""The `ar1` calls of a Lua script for mmWave Studio, as commands."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from radar_sim_ros.base.user_files import read_text
from radar_sim_ros.sensor.ti import studio_calls
from radar_sim_ros.sensor.ti.cascade import merge_chips
from radar_sim_ros.sensor.ti.frames import MAX_SUBFRAMES
from radar_sim_ros.sensor.ti.lua import Call, find_calls
from radar_sim_ros.sensor.ti.lua_values import Unknown
from radar_sim_ros.sensor.ti.script import FORMS, MAX_PROFILE_BYTES, Command, Script

TICKS_PER_MS = 200_000
CHIPS = {"1443": "xWR14xx", "1843": "xWR18xx", "2243": "xWR22xx", "6843": "xWR68xx"}
"""By the number in SelectChipVersion. Studio also passes 1243 and 1642 for later chips."""
OTHER_MODES = {
    "AdvChirpConfig": "advChirpCfg",
    "ContStrConfig": "contModeCfg",
    "SetPerChirpPhaseShifterConfig": "phaseShiftCfg",
    r"(?!.*Mon)\w*(Bpm|BPM)\w*Config": "bpmCall",
}
"""Patterns of the calls that select a mode which is not simulated, and the commands that do."""


def _names(pattern: str, count: int) -> str:
    return " ".join(pattern.format(n) for n in range(count))


def _channels_and_adc(panel: Command) -> Iterator[Command]:
    yield from studio_calls.channels(panel)
    yield from studio_calls.adc(panel)


def _advanced_frame(call: Command) -> Iterator[Command]:
    """Two numbers, then nine for each of four sub-frames, with their times in steps of 5 ns."""
    names = FORMS["subFrameCfg"][0].split()[1:]
    numbers = [call.number(word) for word in call.words]
    if len(numbers) < 2 + MAX_SUBFRAMES * len(names):
        raise call.error(f"takes nine numbers for each of four sub-frames, got {len(numbers)}")
    yield call.translated("dfeDataOutputMode", modeType=3)
    yield call.translated("advFrameCfg", numOfSubFrames=numbers[0], forceProfile=numbers[1] % 2)
    for number in range(MAX_SUBFRAMES):
        arguments = dict(zip(names, numbers[2 + number * len(names) :], strict=False))
        for name in ("burstPeriodicity", "subFramePeriodicity"):
            arguments[name] /= TICKS_PER_MS
        yield call.translated("subFrameCfg", subFrameNum=number, **arguments)


_CHANNELS = "{} rx0En rx1En rx2En rx3En bitsVal formatVal IQSwap"
_PROFILE = (
    "profileId startFreqConst idleTimeConst adcStartTimeConst rampEndTime {} {} freqSlopeConst "
    "txStartTime numAdcSamples digOutSampleRate hpfCornerFreq1 hpfCornerFreq2 rxGain"
)
_PROFILE_3, _PROFILE_4 = (
    _PROFILE.format(_names("tx{}OutPowerBackoffCode", n), _names("tx{}PhaseShifter", n))
    for n in (3, 4)
)
_CHIRP = "chirpStartIdx chirpEndIdx profileId startFreqVar freqSlopeVar idleTimeVar adcStartTimeVar"
_FRAME = "chirpStartIdx chirpEndIdx frameCount loopCount periodicity triggerDelay"
CALLS: dict[str, tuple[Callable[[Command], Iterator[Command]], list[str]]] = {
    "ChanNAdcConfig": (_channels_and_adc, [_CHANNELS.format(_names("tx{}En", n)) for n in (3, 4)]),
    "ProfileConfig": (
        studio_calls.profile,
        [_PROFILE_3, _PROFILE_4, f"{_PROFILE_4} {_names('extra{}', 3)}"],
    ),
    "ChirpConfig": (studio_calls.chirp, [f"{_CHIRP} {_names('tx{}Enable', n)}" for n in (3, 4)]),
    "FrameConfig": (
        studio_calls.frame,
        [f"{_FRAME} triggerSelect", f"{_FRAME} dummyChirps triggerSelect", _FRAME],
    ),
    "AdvanceFrameConfig": (_advanced_frame, []),
    "LVDSLaneConfig": (
        studio_calls.lanes,
        [f"laneFormat {_names('lane{}En', 4)} msbFirst packetEndPulse crcEnable"],
    ),
}
"""For each call, its translation and the names of its arguments on devices of each kind."""
SPELLINGS = {
    "channelCfg": "ar1.ChanNAdcConfig",
    "adcCfg": "ar1.ChanNAdcConfig",
    "profileCfg": "ar1.ProfileConfig",
    "chirpCfg": "ar1.ChirpConfig",
    "frameCfg": "ar1.FrameConfig",
}


def read_studio_lua(path: Path, board_name: object) -> Script:
    """The configuration with which the script starts its first frame."""
    # TI's scripts read the chip's number from the device into partId, and branch on it.
    part = re.search(r"\d{4}", str(board_name))
    assumed = {"partId": float(part[0])} if part else {}
    wanted = re.compile(f"({'|'.join([*CALLS, *OTHER_MODES, 'SelectChipVersion'])})(_mult)?")
    chips: dict[int, list[Command]] = {}
    platform = None
    for call in find_calls(read_text(path, MAX_PROFILE_BYTES), path, wanted, assumed):
        source = Command(f"{path}: line {call.line}", f"ar1.{call.name}")
        if call.name == "SelectChipVersion":
            named = [chip for number, chip in CHIPS.items() if number in str(call.arguments)]
            platform = Command(source.place, source.name, (named[0],)) if named else platform
            continue
        name, words = call.name.removesuffix("_mult"), _words(source, call)
        addressed: tuple[int, ...] = (0,)
        if name != call.name:
            # A cascade's calls start with a mask of chips, and this one ends with their role.
            chip_mask = Command(source.place, source.name, words[:1]).named(["deviceMap"])
            addressed = source.translated(name, **chip_mask).bits("deviceMap")
            words = words[1 : 11 if name == "ChanNAdcConfig" else None]
        commands = list(_translated(name, Command(source.place, source.name, words)))
        for chip in addressed:
            chips.setdefault(chip, []).extend(commands)
    commands, cascade = merge_chips(chips)
    return Script(path, tuple(commands), cascade or platform, "mmWave Studio script", SPELLINGS)


def _words(source: Command, call: Call) -> tuple[str, ...]:
    for position, value in enumerate(call.arguments, start=1):
        if isinstance(value, Unknown):
            raise source.error(
                f"argument {position} depends on {value.origin}, which is known only when the "
                "script runs; write the number in its place"
            )
        if value is None:
            raise source.error(f"argument {position} is nil; check the variable's name")
    return tuple(map(str, call.arguments))


def _translated(name: str, call: Command) -> Iterator[Command]:
    if name not in CALLS:
        mode = next(mode for pattern, mode in OTHER_MODES.items() if re.fullmatch(pattern, name))
        # A code or a shift follows two chirp indices, and does nothing if it is all zeros.
        if mode not in ("phaseShiftCfg", "bpmCall") or any(map(call.number, call.words[2:])):
            yield call.translated(mode)
        return
    translate, forms = CALLS[name]
    yield from translate(call.translated(name, **call.named(forms)) if forms else call)
