"""The modes of a TI device that the simulator lacks."""

import re
from collections.abc import Iterator

from radar_sim_ros.errors import UserError
from radar_sim_ros.sensor.ti.script import Command, Script

BY_COMMAND = {
    "advChirp.*|LUTDataCfg": "an advanced chirp table",
    "contModeCfg": "continuous-wave mode",
    "bpm(?!Cfg$|CfgAdvanced$).*": "a BPM code of your own",
    "(?!ddmPhaseShiftAntOrder$).*phaseShift.*": "a transmit phase shifter",
}
"""Patterns of command names. The first that matches counts."""

BY_VALUE = {
    ("dfeDataOutputMode", "modeType"): ({1, 3}, {2: "continuous-wave mode"}),
    ("adcCfg", "adcOutputFmt"): ({0, 1, 2}, {3: "a pseudo-real ADC"}),
    ("channelCfg", "cascading"): ({0}, dict.fromkeys((1, 2), "one chip of a cascade on its own")),
}
"""For an argument: the values that are simulated, and what the others select."""


def refusal(command: Command, feature: str) -> UserError:
    return command.error(f"{feature} is not simulated")


def refuse_other_modes(script: Script) -> None:
    """Raise one error that lists every mode of the script that is not simulated."""
    first: dict[str, Command] = {}
    for command, feature in _other_modes(script):
        first.setdefault(feature, command)
    if first:
        raise UserError("\n".join(str(refusal(line, feature)) for feature, line in first.items()))


def _other_modes(script: Script) -> Iterator[tuple[Command, str]]:
    for command in script.commands:
        for pattern, feature in BY_COMMAND.items():
            if re.fullmatch(pattern, command.name, re.IGNORECASE):
                yield command, feature
                break
    for (name, argument), (simulated, features) in BY_VALUE.items():
        for command in script.every(name)[-1:]:
            if (value := command.whole(argument)) not in simulated:
                yield command, features.get(value, f"{argument} {value}")
