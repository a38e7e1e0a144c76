"""A profile in any of TI's formats and a board, as the keys of a sensor."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from radar_sim_ros.base.settings import validate
from radar_sim_ros.errors import UserError
from radar_sim_ros.sensor.ti.boards import Board, choose_board
from radar_sim_ros.sensor.ti.formats import read_commands
from radar_sim_ros.sensor.ti.frames import SubframeConfig, is_advanced, read_subframes
from radar_sim_ros.sensor.ti.modes import refusal, refuse_other_modes
from radar_sim_ros.sensor.ti.script import Command
from radar_sim_ros.sensor.ti.sequence import ChirpSequence, profiles_of, read_sequence
from radar_sim_ros.sensor.waveform import Waveform

MAX_BACKOFF_DB = 30
ROUNDING_US = 0.01
"""A device counts chirp times in steps of 10 ns."""


class Profile:
    """A file that configures a TI device. Each of its sub-frames is a sensor."""

    def __init__(self, path: Path, board_name: object = None) -> None:
        self._board_name = board_name
        self._script = script = read_commands(path, board_name)
        refuse_other_modes(script)
        frame = "advFrameCfg" if is_advanced(script) else "frameCfg"
        script.require("profileCfg", "chirpCfg", frame, "channelCfg", "adcCfg")
        self._subframes = read_subframes(script)

    @property
    def time_offsets(self) -> list[float]:
        """Seconds from a frame's first sample to the first sample of each sub-frame."""
        start_us, firsts_us = 0.0, []
        for subframe in self._subframes:
            profile = profiles_of(self._script, subframe)[0]
            firsts_us.append(start_us + profile["idleTime"] + profile["adcStartTime"])
            start_us += subframe.period_ms * 1e3
        return [(first - firsts_us[0]) / 1e6 for first in firsts_us]

    def sensor(self, number: object = None) -> dict[str, Any]:
        """The sensor mapping of one sub-frame. What cannot be simulated is refused first."""
        script, subframe = self._script, self._subframe(number)
        sequence = read_sequence(script, subframe)
        buffer = script.of_subframe("adcbufCfg", subframe.number)
        adc, channels = script.last("adcCfg"), script.last("channelCfg")
        frame_ms = sum(each.period_ms for each in self._subframes)
        waveform = _waveform(sequence, subframe, frame_ms, _adc(adc, buffer))
        board = choose_board(script, self._board_name)
        _check_board(board, channels, sequence.profile)
        return {
            "waveform": waveform.model_dump(),
            "antennas": {
                **_transmitters(sequence, board),
                "rx": board.positions(board.rx, channels.bits("rxChannelEn")),
                "pattern": board.pattern.model_dump(),
            },
            "tx_power_dbm": board.tx_power_dbm - _backoff_db(sequence, board),
            "frontend": _frontend(board, sequence.profile, adc),
            "dca1000": self._raw_format(board, subframe, buffer) if board.lanes else None,
            "capture_signs": _capture_signs(sequence, board, channels.bits("rxChannelEn")),
        }

    def _subframe(self, number: object) -> SubframeConfig:
        count, path = len(self._subframes), self._script.path
        if number is None and count > 1:
            raise UserError(
                f"{path}: has {count} sub-frames, and one sensor is needed; give `subframe`, as in "
                f"{{profile: {path.name}, subframe: 0}}, or --subframe N"
            )
        for subframe in self._subframes:
            if number in (None, subframe.number):
                return subframe
        raise UserError(f"{path}: has no sub-frame {number!r:.40}; its last is {count - 1}")

    def _raw_format(
        self, board: Board, subframe: SubframeConfig, buffer: Command | None
    ) -> dict[str, Any]:
        """A sampleSwap of 1 puts Q in a word's low half, which reaches the file first."""
        script = self._script
        stated = {} if buffer is None else buffer.arguments
        swapped = buffer is not None and buffer.whole("sampleSwap", 0, 1) == 1
        lanes = [len(line.bits("laneEn")) for line in script.every("laneCfg")[-1:]]
        samples = [
            each.loops * each.bursts * sum(p["numAdcSamples"] for p in profiles_of(script, each))
            for each in self._subframes
        ]
        return {
            "lanes": lanes[0] if lanes in ([2], [4]) else board.lanes,
            "swap_iq": swapped,
            "interleaved": stated.get("chanInterleave", board.lanes != 4) == 0,
            "samples_before": sum(samples[: subframe.number]),
            "samples_after": sum(samples[subframe.number + 1 :]),
        }


def _adc(adc: Command, buffer: Command | None) -> str:
    """Return the ADC's kind. adcCfg and adcbufCfg number real and complex in opposite ways."""
    real = adc["adcOutputFmt"] == 0
    if buffer and "adcOutputFmt" in buffer.arguments and buffer.whole("adcOutputFmt", 0, 1) != real:
        kinds = ["complex", "real"]
        raise buffer.error(f"selects {kinds[not real]} samples, and adcCfg {kinds[real]} ones")
    return ("real", "complex", "complex2x")[adc.whole("adcOutputFmt")]


def _transmitters(sequence: ChirpSequence, board: Board) -> dict[str, Any]:
    """Return the tx keys. Beamforming transmitters become one phased array at their centre."""
    positions = board.positions(board.tx, sequence.transmitters)
    codes = _byte_per_transmitter(sequence, board, "txPhaseShifter")
    if not sequence.beamformed:
        if len(set(codes)) > 1:
            raise refusal(sequence.profile, "a phase shifter (txPhaseShifter) without beamforming")
        return {"tx": positions}
    centre = np.mean(positions, axis=0)
    # The upper six bits of a byte count steps of 5.625 degrees.
    phases = [(code >> 2) * 360 / 64 for code in codes]
    elements = np.column_stack([positions - centre, phases])
    return {"tx": [centre.tolist()], "tx_elements": elements.tolist()}


def _capture_signs(
    sequence: ChirpSequence, board: Board, receivers: tuple[int, ...]
) -> dict[str, list[int]] | None:
    transmitters = () if sequence.beamformed else sequence.transmitters
    signs = {
        "tx": [-1 if number in board.inverted_tx else 1 for number in transmitters],
        "rx": [-1 if number in board.inverted_rx else 1 for number in receivers],
    }
    return {kind: values for kind, values in signs.items() if -1 in values} or None


def _byte_per_transmitter(sequence: ChirpSequence, board: Board, argument: str) -> list[int]:
    """Split an argument that holds one byte for each of a chip's transmitters, TX1 lowest."""
    code, per_chip = sequence.profile.whole(argument, 0, 2**32 - 1), len(board.tx) // board.chips
    return [code >> 8 * (index % per_chip) & 0xFF for index in sequence.transmitters]


def _frontend(board: Board, profile: Command, adc: Command) -> dict[str, Any]:
    """The low six bits of rxGain are the gain in dB; the others share it between RF and IF."""
    averaging_db = 10 * math.log10(_accumulated(profile))
    return board.frontend.model_dump() | {
        "noise_figure_db": max(board.frontend.noise_figure_db - averaging_db, 0),
        "gain_db": profile.whole("rxGain") & 0x3F,
        "highpass": [
            corners[profile.whole(f"hpfCornerFreq{stage}", 0, len(corners) - 1)]
            for stage, corners in enumerate(board.highpass, start=1)
        ],
        "adc_bits": 12 + 2 * adc.whole("numADCBits", 0, 2),
    }


def _accumulated(profile: Command) -> float:
    """How many ramps in a row an xWRL device averages into one chirp's samples."""
    return profile.arguments.get("numOfChirpsAccum", 1)


def _waveform(
    sequence: ChirpSequence, subframe: SubframeConfig, frame_ms: float, adc: str
) -> Waveform:
    """TI's units are GHz, us, MHz/us and ksps, and ms for the frame."""
    profile = sequence.profile
    _check_ramp(profile)
    interval_us = (profile["idleTime"] + profile["rampEndTime"]) * _accumulated(profile)
    slope = profile["freqSlopeConst"]
    values = {
        "start_frequency": profile["startFreq"] * 1e9 + slope * profile["adcStartTime"] * 1e6,
        "slope": slope * 1e12,
        "sample_rate": profile["digOutSampleRate"] * 1e3,
        "samples": profile.whole("numAdcSamples"),
        "chirps": sequence.chirps,
        "chirp_interval": interval_us / 1e6,
        "burst_interval": _burst_interval(sequence, subframe, interval_us / 1e3),
        "frame_rate": 1e3 / frame_ms,
        "mimo": sequence.mimo,
        "adc": adc,
    }
    return validate(
        Waveform, values, f"{profile.place}: {profile.spelling or profile.name}", Path()
    )


def _burst_interval(
    sequence: ChirpSequence, subframe: SubframeConfig, chirp_ms: float
) -> float | None:
    """Check that the chirps fit their bursts and their sub-frame, and return a burst's seconds."""
    line, bursts = subframe.command, subframe.bursts
    chirping_ms = sequence.sent // bursts * chirp_ms + subframe.loops * sequence.pause_us / 1e3
    if bursts > 1 and chirping_ms > subframe.burst_ms * (1 + 1e-9):
        raise line.error(
            f"a burst's chirps take {chirping_ms:g} ms, more than the burstPeriodicity of "
            f"{subframe.burst_ms:g} ms"
        )
    if bursts > 1 and (sequence.mimo == "ddm" or sequence.chirps != bursts):
        raise refusal(line, "a frame of several bursts that each repeat a transmitter")
    chirping_ms += (bursts - 1) * subframe.burst_ms
    if chirping_ms > subframe.period_ms * (1 + 1e-9):
        raise line.error(
            f"the chirps take {chirping_ms:g} ms, more than the {subframe.period_name} of "
            f"{subframe.period_ms:g} ms"
        )
    if bursts > 1:
        return subframe.burst_ms / 1e3
    return chirping_ms / subframe.loops / 1e3 if sequence.pause_us else None


def _check_ramp(profile: Command) -> None:
    if profile["freqSlopeConst"] < 0:
        raise refusal(profile, "a falling chirp (freqSlopeConst below 0)")
    if not 1 <= profile["startFreq"] <= 1000:
        raise profile.error(f"startFreq is in GHz, got {profile['startFreq']:g}")
    profile.positive("freqSlopeConst")
    for argument in ("idleTime", "adcStartTime"):
        if profile[argument] < 0:
            raise profile.error(f"{argument} must not be negative, got {profile[argument]:g}")
    sampling_us = 1e3 * profile.whole("numAdcSamples", 2) / profile.positive("digOutSampleRate")
    end_us = profile["adcStartTime"] + sampling_us
    if end_us > profile.positive("rampEndTime") + ROUNDING_US:
        raise profile.error(
            f"sampling ends {end_us:g} us into the ramp, after the rampEndTime of "
            f"{profile['rampEndTime']:g} us"
        )


def _backoff_db(sequence: ChirpSequence, board: Board) -> int:
    """How far the transmitters are below their full power."""
    profile = sequence.profile
    backoff, *others = set(_byte_per_transmitter(sequence, board, "txOutPower"))
    if others:
        raise refusal(profile, "a power back-off that differs between transmitters (txOutPower)")
    if backoff > MAX_BACKOFF_DB:
        raise profile.error(f"txOutPower backs off by {backoff} dB, over {MAX_BACKOFF_DB} dB")
    return backoff


def _check_board(board: Board, channels: Command, profile: Command) -> None:
    low, high = board.band_ghz
    if not low <= profile["startFreq"] <= high:
        raise profile.error(
            f"a startFreq of {profile['startFreq']:g} GHz is outside the {low:g} to {high:g} GHz "
            f"of the board {board.name}"
        )
    for mask, kind, grid in (("rxChannelEn", "RX", board.rx), ("txChannelEn", "TX", board.tx)):
        highest = channels.whole(mask, 1).bit_length()
        if highest > len(grid):
            raise channels.error(
                f"{mask} enables {kind}{highest}, but the board {board.name} ends at "
                f"{kind}{len(grid)}"
            )
