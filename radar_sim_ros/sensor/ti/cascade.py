"""The commands of a cascade's chips, joined as those of one device with all their channels."""

from collections.abc import Mapping, Sequence

from radar_sim_ros.sensor.ti.boards import CASCADE
from radar_sim_ros.sensor.ti.frames import span
from radar_sim_ros.sensor.ti.modes import refusal
from radar_sim_ros.sensor.ti.script import Command

TX_PER_CHIP, RX_PER_CHIP = 3, 4


def merge_chips(chips: Mapping[int, Sequence[Command]]) -> tuple[list[Command], Command | None]:
    """Return one list of commands, and a platform command if it is a cascade. Chip 0 is master."""
    if chips.keys() <= {0}:
        return list(chips.get(0, ())), None
    master = chips.get(0, ())
    channels: dict[int, Command] = {}
    chirps: dict[int, dict[int, Command]] = {}
    own_profiles = _profiles(master)
    for chip, commands in chips.items():
        for command in commands:
            if command.name == "channelCfg":
                channels[chip] = command
            elif command.name == "chirpCfg":
                for index in span(command, "startIdx", "endIdx"):
                    chirps.setdefault(index, {})[chip] = command
            elif command.name == "bpmCfgAdvanced" and command["constBpmVal"]:
                raise refusal(command, "BPM on a cascade")
        for number, profile in _profiles(commands).items():
            if profile.arguments != own_profiles.get(number, profile).arguments:
                raise refusal(profile, "a cascade whose chips differ in their profiles")
    merged = [command for command in master if command.name not in ("channelCfg", "chirpCfg")]
    if not channels:
        return merged, None
    first = channels[min(channels)]
    merged.append(
        first.translated(
            "channelCfg",
            rxChannelEn=_concatenate_masks(channels, "rxChannelEn", RX_PER_CHIP),
            txChannelEn=_concatenate_masks(channels, "txChannelEn", TX_PER_CHIP),
            cascading=0,
        )
    )
    for index, parts in chirps.items():
        sending = max(parts.values(), key=lambda part: part["txEnable"])
        senders = _concatenate_masks(parts, "txEnable", TX_PER_CHIP)
        changes = {"startIdx": index, "endIdx": index, "txEnable": senders}
        merged.append(sending.translated("chirpCfg", **sending.arguments | changes))
    return merged, Command(first.place, first.spelling or first.name, (CASCADE.platform,))


def _profiles(commands: Sequence[Command]) -> dict[float, Command]:
    return {command["profileId"]: command for command in commands if command.name == "profileCfg"}


def _concatenate_masks(chips: Mapping[int, Command], argument: str, width: int) -> int:
    return sum(c.whole(argument, 0, 2**width - 1) << width * chip for chip, c in chips.items())
