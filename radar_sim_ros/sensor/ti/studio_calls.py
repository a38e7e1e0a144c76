"""The settings of mmWave Studio's panels, as commands. Its Lua calls and its XML share them."""

from collections.abc import Iterator

from radar_sim_ros.sensor.ti.script import Command, mask

LOW_BYTE = 0xFF
"""Studio packs other settings, such as the choice of oscillator, above some codes."""


def _each(panel: Command, pattern: str) -> list[float]:
    """The values for channels 0 to 3, as far as the device has them."""
    return [panel[name] for n in range(4) if (name := pattern.format(n)) in panel.arguments]


def _code(panel: Command, argument: str) -> int:
    return panel.whole(argument, 0, 2**32 - 1) & LOW_BYTE


def channels(panel: Command) -> Iterator[Command]:
    yield panel.translated(
        "channelCfg",
        rxChannelEn=mask(_each(panel, "rx{}En")),
        txChannelEn=mask(_each(panel, "tx{}En")),
        cascading=panel.arguments.get("cascadeMode", 0),
    )


def adc(panel: Command) -> Iterator[Command]:
    yield panel.translated(
        "adcCfg", numADCBits=_code(panel, "bitsVal"), adcOutputFmt=_code(panel, "formatVal")
    )
    yield panel.translated("adcbufCfg", sampleSwap=_code(panel, "IQSwap"))


def profile(panel: Command) -> Iterator[Command]:
    backoffs = _each(panel, "tx{}OutPowerBackoffCode")
    steps = [round(degrees / 360 * 64) for degrees in _each(panel, "tx{}PhaseShifter")]
    same = ("rampEndTime", "freqSlopeConst", "numAdcSamples", "digOutSampleRate", "rxGain")
    yield panel.translated(
        "profileCfg",
        profileId=panel["profileId"],
        startFreq=panel["startFreqConst"],
        idleTime=panel["idleTimeConst"],
        adcStartTime=panel["adcStartTimeConst"],
        txOutPower=sum(backoff * 256**n for n, backoff in enumerate(backoffs)),
        txPhaseShifter=sum(step % 64 << 8 * n + 2 for n, step in enumerate(steps)),
        hpfCornerFreq1=_code(panel, "hpfCornerFreq1"),
        hpfCornerFreq2=_code(panel, "hpfCornerFreq2"),
        **{name: panel[name] for name in same},
    )


def chirp(panel: Command) -> Iterator[Command]:
    yield panel.translated(
        "chirpCfg",
        startIdx=panel["chirpStartIdx"],
        endIdx=panel["chirpEndIdx"],
        profileId=panel["profileId"],
        txEnable=mask(_each(panel, "tx{}Enable")),
        **{name: value for name, value in panel.arguments.items() if name.endswith("Var")},
    )


def frame(panel: Command) -> Iterator[Command]:
    yield panel.translated("dfeDataOutputMode", modeType=1)
    yield panel.translated(
        "frameCfg",
        chirpStartIdx=panel["chirpStartIdx"],
        chirpEndIdx=panel["chirpEndIdx"],
        numLoops=panel["loopCount"],
        framePeriodicity=panel["periodicity"],
    )


def lanes(panel: Command) -> Iterator[Command]:
    yield panel.translated("laneCfg", laneEn=mask(_each(panel, "lane{}En")))
