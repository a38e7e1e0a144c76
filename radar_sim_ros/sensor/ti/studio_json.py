"""mmWave Studio's `.mmwave.json`, which holds the structures of TI's mmWaveLink interface."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from radar_sim_ros.base.user_files import read_text
from radar_sim_ros.errors import UserError
from radar_sim_ros.sensor.ti.cascade import merge_chips
from radar_sim_ros.sensor.ti.script import MAX_PROFILE_BYTES, Command, Script

COMMANDS = {
    "rlChanCfg_t": "channelCfg",
    "rlAdcOutCfg_t": "adcCfg",
    "rlProfileCfg_t": "profileCfg",
    "rlChirpCfg_t": "chirpCfg",
    "rlFrameCfg_t": "frameCfg",
    "rlAdvFrameCfg_t": "advFrameCfg",
    "rlSubFrameCfg_t": "subFrameCfg",
    "rlBpmChirpCfg_t": "bpmCfgAdvanced",
    "rlRfPhaseShiftCfg_t": "phaseShiftCfg",
    "rlDevDataFmtCfg_t": "adcbufCfg",
    "rlDevLaneEnable_t": "laneCfg",
}
ARGUMENTS = {
    "b2AdcBits": "numADCBits",
    "b2AdcOutFmt": "adcOutputFmt",
    "startFreqConst": "startFreq",
    "idleTimeConst": "idleTime",
    "adcStartTimeConst": "adcStartTime",
    "txOutPowerBackoffCode": "txOutPower",
    "iqSwapSel": "sampleSwap",
    "chInterleave": "chanInterleave",
}
"""The mmWaveLink names that differ from those of the `.cfg` commands."""
UNIT = re.compile(r"_(GHz|MHz|KHz|usec|msec|dB).*")
MODES = {"legacyFrameChirp": 1, "singleFrameChirp": 1, "continuousWave": 2, "advancedFrameChirp": 3}


def read_studio_json(path: Path) -> Script:
    try:
        content = json.loads(read_text(path, MAX_PROFILE_BYTES))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: not valid JSON: {error}") from None
    devices = content.get("mmWaveDevices") if isinstance(content, dict) else None
    if not (isinstance(devices, list) and all(isinstance(device, dict) for device in devices)):
        raise UserError(f"{path}: has no list of mmWaveDevices, as mmWave Studio's JSON has")
    chips = {}
    for position, device in enumerate(devices):
        place = f"{path}: device {position}" if len(devices) > 1 else str(path)
        chip = device.get("mmWaveDeviceId", position) if len(devices) > 1 else 0
        if chip not in range(4):
            raise UserError(f"{place}: mmWaveDeviceId must be 0 to 3, got {chip!r:.40}")
        chips[int(chip)] = list(_commands(device, place))
    commands, platform = merge_chips(chips)
    spellings = {name: structure for structure, name in COMMANDS.items()}
    return Script(path, tuple(commands), platform, "mmWave Studio JSON file", spellings)


def _commands(device: dict[str, Any], place: str) -> Iterator[Command]:
    subframes = 0
    for key, value in _entries(device):
        source = Command(place, key)
        if key == "waveformType":
            if str(value) not in MODES:
                raise source.error(f"{value!r:.40} is not simulated")
            yield source.translated("dfeDataOutputMode", modeType=MODES[value])
        if key not in COMMANDS:
            continue
        name, arguments = COMMANDS[key], _arguments(source, value)
        if name == "subFrameCfg":
            arguments["subFrameNum"], subframes = subframes, subframes + 1
        if name in ("chirpCfg", "bpmCfgAdvanced"):
            given = source.translated(name, **arguments)
            arguments |= {"startIdx": given["chirpStartIdx"], "endIdx": given["chirpEndIdx"]}
        shifts = [shift for field, shift in arguments.items() if field.endswith("PhaseShift")]
        if name != "phaseShiftCfg" or any(shifts):
            yield Command(place, name, given=arguments, spelling=key)


def _entries(value: Any) -> Iterator[tuple[str, Any]]:
    """Every key and its value at any depth, in the file's order."""
    pending: list[tuple[str, Any]] = [("", value)]
    while pending:
        key, value = pending.pop()
        yield key, value
        if isinstance(value, dict):
            pending += reversed(value.items())
        elif isinstance(value, list):
            pending += [("", item) for item in reversed(value)]


def _arguments(source: Command, structure: Any) -> dict[str, float]:
    """Return a structure's numbers, by their names without units. Masks are hexadecimal strings."""
    return {
        ARGUMENTS.get(name := UNIT.sub("", key), name): source.number(str(value))
        for key, value in _entries(structure)
        if key and not isinstance(value, dict | list)
    }
