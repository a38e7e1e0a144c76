"""The `.cfg` profiles of the low-power xWRL devices, whose frames are made of bursts."""

from dataclasses import replace

from radar_sim_ros.sensor.ti.boards import BOOST_1432, BOOST_6432
from radar_sim_ros.sensor.ti.script import Command, Script

FRAME = (
    "numOfChirpsInBurst numOfChirpsAccum burstPeriodicity numOfBurstsInFrame framePeriodicity "
    "numOfFrames"
)
ADC_CLOCK_MHZ = 100
TDM, BPM = 1, 4
"""Values of chirpTxMimoPatSel. With 0, every enabled transmitter sends every chirp."""
ASSUMED_GAIN_DB = 30


def is_xwrl(script: Script) -> bool:
    return bool(script.every("chirpComnCfg") or script.every("chirpTimingCfg"))


def translate_xwrl(script: Script) -> Script:
    """The same frame in the commands of the other devices: one sub-frame of bursts."""
    script.require("chirpComnCfg", "chirpTimingCfg", "frameCfg", "channelCfg")
    common, timing = script.last("chirpComnCfg"), script.last("chirpTimingCfg")
    channels, line = script.last("channelCfg"), script.last("frameCfg")
    frame = line.translated("frameCfg", **line.named([FRAME]))
    chirps = _loop(common, channels)
    loops, rest = divmod(frame.whole("numOfChirpsInBurst", 1), len(chirps))
    if rest:
        raise frame.error("numOfChirpsInBurst must be even, as two transmitters share the chirps")
    commands = (
        channels.translated("channelCfg", **channels.arguments | {"cascading": 0}),
        common.translated(
            "adcCfg", numADCBits=2 if common["digOutputBitsSel"] == 5 else 0, adcOutputFmt=0
        ),
        _profile(script, frame),
        *chirps,
        common.translated(
            "bpmCfg", enabled=common["chirpTxMimoPatSel"] == BPM, chirp0Idx=0, chirp1Idx=1
        ),
        frame.translated("advFrameCfg", numOfSubFrames=1, forceProfile=0),
        frame.translated(
            "subFrameCfg",
            subFrameNum=0,
            chirpStartIdx=0,
            numOfChirps=len(chirps),
            numLoops=loops,
            burstPeriodicity=frame["burstPeriodicity"] / 1e3,
            chirpStartIdxOffset=0,
            numOfBurst=frame.whole("numOfBurstsInFrame", 1),
            numOfBurstLoops=1,
            subFramePeriodicity=frame.positive("framePeriodicity"),
        ),
        *script.every("antGeometryCfg"),
    )
    # TI's demo takes the layout of its band's BOOST board unless antGeometryCfg gives another.
    board = BOOST_1432 if timing["chirpRfFreqStart"] > 70 else BOOST_6432
    platform = Command(timing.place, timing.name, (board.platform,))
    return replace(script, commands=commands, platform=platform)


def _profile(script: Script, frame: Command) -> Command:
    common, timing = script.last("chirpComnCfg"), script.last("chirpTimingCfg")
    rate_mhz = ADC_CLOCK_MHZ / common.whole("digOutputSampRate", 1)
    # The skipped samples include the delay of the decimation filter, so the last sample may be due
    # after the ramp's end although it was taken before.
    samples = common.whole("numOfAdcSamples", 2)
    spare_us = max(common.positive("chirpRampEndTime") - samples / rate_mhz, 0)
    gain_db, backoff_db = ASSUMED_GAIN_DB, 0
    for calibration in script.every("factoryCalibCfg")[-1:]:
        gain_db, backoff_db = calibration.whole("rxGain"), calibration.whole("txBackoff", 0, 255)
    return timing.translated(
        "profileCfg",
        profileId=0,
        startFreq=timing["chirpRfFreqStart"],
        idleTime=timing["chirpIdleTime"],
        adcStartTime=min(timing["chirpAdcSkipSamples"] / rate_mhz, spare_us),
        rampEndTime=common.positive("chirpRampEndTime"),
        txOutPower=backoff_db * 0x0101,
        txPhaseShifter=0,
        freqSlopeConst=timing["chirpRfFreqSlope"],
        numAdcSamples=samples,
        digOutSampleRate=rate_mhz * 1e3,
        hpfCornerFreq1=common.whole("chirpRxHpfSel", 0, 4),
        hpfCornerFreq2=0,
        rxGain=gain_db,
        numOfChirpsAccum=max(frame.whole("numOfChirpsAccum"), 1),
    )


def _loop(common: Command, channels: Command) -> list[Command]:
    enabled, pattern = channels.whole("txChannelEn", 1), common["chirpTxMimoPatSel"]
    if pattern not in (0, TDM, BPM):
        raise common.error(f"chirpTxMimoPatSel is 0, 1 for TDM or 4 for BPM, got {pattern:g}")
    if pattern == TDM:
        masks = [1 << tx for tx in channels.bits("txChannelEn")]
    else:
        masks = [enabled] * (2 if pattern == BPM else 1)
    return [
        common.translated("chirpCfg", startIdx=n, endIdx=n, profileId=0, txEnable=senders)
        for n, senders in enumerate(masks)
    ]
