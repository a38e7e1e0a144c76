"""Which transmitter sends which chirp of a frame."""

from dataclasses import dataclass

from radar_sim_ros.sensor.mimo import Scheme, round_length
from radar_sim_ros.sensor.ti.frames import SubframeConfig, span
from radar_sim_ros.sensor.ti.modes import refusal
from radar_sim_ros.sensor.ti.script import Command, Script

VARIATIONS = ("startFreqVar", "freqSlopeVar", "idleTimeVar", "adcStartTimeVar")


@dataclass(frozen=True)
class ChirpSequence:
    """A frame whose chirps all have the same ramp."""

    mimo: Scheme
    transmitters: tuple[int, ...]
    """Counted from 0, in the order of their turns, code words or Doppler bands."""
    sent: int
    """Chirps in the frame."""
    profile: Command
    pause_us: float
    """The pause before each round of the transmitters."""
    beamformed: bool
    """Whether the transmitters all send every chirp, as one phased array."""

    @property
    def chirps(self) -> int:
        """As a `Waveform` counts them."""
        return self.sent // (1 if self.mimo == "ddm" or self.beamformed else len(self.transmitters))


def read_sequence(script: Script, subframe: SubframeConfig) -> ChirpSequence:
    frame, chirps = subframe.command, _loop(script, subframe)
    senders = [_senders(chirp, script.last("channelCfg")) for chirp in chirps]
    together = [chirp for chirp, own in zip(chirps, senders, strict=True) if len(own) > 1]
    bpm = script.of_subframe("bpmCfg", subframe.number)
    inverted = _inverted(script, subframe, senders)
    mimo: Scheme
    if bpm and bpm.whole("enabled", 0, 1):
        mimo, order = "bpm", _bpm_pair(bpm, subframe, senders)
    elif any(inverted):
        mimo, order = "bpm", _coded_pair(script.last("bpmCfgAdvanced"), inverted, senders)
    elif together and script.every("ddmPhaseShiftAntOrder"):
        mimo, order = "ddm", _ddm_order(script.last("ddmPhaseShiftAntOrder"), frame, senders)
    elif together and len(chirps) == 1:
        mimo, order = "tdm", senders[0]
    elif together:
        # Such a loop usually has a code that the firmware sets, and that the file does not show.
        raise refusal(
            together[0], "beamforming in a loop of several chirps, with neither BPM nor DDM,"
        )
    else:
        mimo, order = "tdm", _tdm_order(frame, [own for (own,) in senders])
    profiles, formed = profiles_of(script, subframe), mimo == "tdm" and bool(together)
    pause_us = profiles[0]["idleTime"] - profiles[-1]["idleTime"]
    # A longer idle time before each round's first chirp is a pause between the rounds.
    may_pause = pause_us > 0 and mimo != "ddm" and len(chirps) == len(order)
    for index, (chirp, profile) in enumerate(zip(chirps, profiles, strict=True)):
        free = {"profileId", "idleTime"} if may_pause and index == 0 else {"profileId"}
        if any(profile[name] != profiles[-1][name] for name in profile.arguments.keys() - free):
            raise refusal(chirp, "a frame that mixes profiles")
    return ChirpSequence(mimo, order, subframe.sent, profiles[-1], pause_us, formed)


def profiles_of(script: Script, subframe: SubframeConfig) -> list[Command]:
    """The `profileCfg` of each chirp in one loop."""
    profiles = {profile.whole("profileId"): profile for profile in script.every("profileCfg")}
    found, forced = [], subframe.forced_profile
    for chirp in _loop(script, subframe):
        wanted = chirp.whole("profileId") if forced is None else forced
        if wanted not in profiles:
            raise chirp.error(f"no {script.spelling_of('profileCfg')} defines profile {wanted}")
        found.append(profiles[wanted])
    return found


def _tdm_order(frame: Command, order: list[int]) -> tuple[int, ...]:
    turns = tuple(dict.fromkeys(order))
    if order != [*turns] * (len(order) // len(turns)):
        names = " ".join(f"TX{index + 1}" for index in order)
        raise refusal(frame, f"a loop whose transmitters do not take even turns ({names:.60})")
    return turns


def _bpm_pair(
    bpm: Command, subframe: SubframeConfig, senders: list[tuple[int, ...]]
) -> tuple[int, ...]:
    """TI's demos send ++ in chirp0Idx and +- in chirp1Idx."""
    if list(subframe.indices) != [bpm["chirp0Idx"], bpm["chirp1Idx"]]:
        raise refusal(bpm, "BPM in a loop that is not just chirp0Idx and then chirp1Idx")
    if senders[0] != senders[1] or len(senders[0]) != 2:
        raise bpm.error("BPM needs the same two transmitters in the txEnable of both its chirps")
    return senders[0]


def _inverted(
    script: Script, subframe: SubframeConfig, senders: list[tuple[int, ...]]
) -> list[set[int]]:
    """The transmitters whose phase each chirp of a loop shifts by 180 degrees.

    constBpmVal has two bits for each transmitter. The higher one applies while it is on.
    """
    codes = {n: line.whole("constBpmVal") for n, line in _table(script, "bpmCfgAdvanced").items()}
    return [
        {tx for tx in own if codes.get(index, 0) >> 2 * tx & 2}
        for index, own in zip(subframe.indices, senders, strict=True)
    ]


def _coded_pair(
    line: Command, inverted: list[set[int]], senders: list[tuple[int, ...]]
) -> tuple[int, ...]:
    """The two transmitters of a code that is ++ and then +-."""
    counts = [len(own) for own in inverted]
    if counts != [0, 1] or senders[0] != senders[1] or len(senders[0]) != 2:
        raise refusal(line, "a BPM code other than ++ and then +- on two transmitters")
    return tuple(sorted(senders[0], key=lambda tx: tx in inverted[1]))


def _ddm_order(ddm: Command, frame: Command, senders: list[tuple[int, ...]]) -> tuple[int, ...]:
    """TI's demos give the transmitters that are on one band after another, in this order."""
    if len(set(senders)) > 1:
        raise refusal(frame, "DDM whose chirps differ in their transmitters")
    listed = [ddm.whole(name, 0, 3) for name in ddm.arguments]
    order = tuple(index for index in listed if index in senders[0])
    if tuple(sorted(order)) != senders[0]:
        raise ddm.error("must name each transmitter in use once, counting from 0")
    bands = round_length("ddm", len(order), None)
    if len(senders) != bands:
        raise frame.error(
            f"DDM with {len(order)} transmitters needs a loop of {bands} chirps, one for each "
            f"Doppler band, and has {len(senders)}"
        )
    return order


def _table(script: Script, name: str) -> dict[int, Command]:
    """The last command of that name for each index of the chirp table."""
    return {n: line for line in script.every(name) for n in span(line, "startIdx", "endIdx")}


def _loop(script: Script, subframe: SubframeConfig) -> list[Command]:
    """The `chirpCfg` of each chirp in one loop. Chirps outside it are never sent."""
    table = _table(script, "chirpCfg")
    for index in subframe.indices:
        if index not in table:
            raise subframe.command.error(
                f"no {script.spelling_of('chirpCfg')} defines chirp {index}"
            )
    return [table[index] for index in subframe.indices]


def _senders(chirp: Command, channels: Command) -> tuple[int, ...]:
    for variation in VARIATIONS:
        if chirp.arguments.get(variation):
            raise refusal(chirp, f"a chirp that departs from its profile ({variation})")
    senders = chirp.bits("txEnable")
    if not senders:
        raise refusal(chirp, "a chirp with no transmitter (txEnable 0)")
    for sender in senders:
        if sender not in channels.bits("txChannelEn"):
            raise chirp.error(f"uses TX{sender + 1}, which channelCfg does not enable")
    return senders
