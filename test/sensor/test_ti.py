import re
from pathlib import Path

import numpy as np
import pytest
from sensor.profiles import (
    PROFILE,
    PROFILE_60_GHZ,
    PROFILE_BPM,
    PROFILE_DDM,
    assert_finds_a_reflector,
)

from radar_sim_ros.errors import UserError
from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.sensor import Pattern, load_sensor


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(text=PROFILE, **keys):
    Path("my.cfg").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_sensor({"profile": "my.cfg", **keys} if keys else "my.cfg")


def edited(old, new):
    assert PROFILE.count(old) == 1
    return PROFILE.replace(old, new)


def steps(positions):
    return (np.array(positions)[:, 1:] / 0.00194).round(6).tolist()


def test_the_waveform_starts_at_the_first_sample_and_is_in_si_units():
    assert load().waveform.model_dump() == {
        "start_frequency": 77.15e9,
        "slope": 25e12,
        "sample_rate": 4e6,
        "samples": 128,
        "chirps": 32,
        "chirp_interval": 60e-6,
        "frame_rate": 20,
        "mimo": "tdm",
        "ddm_bands": None,
        "adc": "complex",
    }


@pytest.mark.parametrize(
    ("chirps", "tx"),
    [("0 2", [[0, 0], [4, 0], [2, 1]]), ("1 2", [[4, 0], [2, 1]]), ("2 2", [[2, 1]])],
)
def test_transmitters_are_those_of_the_frames_chirps_in_order(chirps, tx):
    assert steps(load(edited("frameCfg 0 2", f"frameCfg {chirps}")).antennas.tx) == tx


def test_receivers_are_those_of_the_mask():
    assert steps(load(edited("channelCfg 15", "channelCfg 10")).antennas.rx) == [[1, 0], [3, 0]]


def test_a_loop_that_repeats_its_turns_counts_them_all():
    text = edited("0 0 0 2\nframeCfg 0 2", "0 0 0 1\nchirpCfg 3 3 0 0 0 0 0 4\nframeCfg 0 3")
    assert load(text).cube_shape == (128, 64, 8)
    one = edited("frameCfg 0 2", "chirpCfg 0 3 0 0 0 0 0 1\nframeCfg 0 3")
    assert load(one).cube_shape == (128, 128, 4)


def test_the_back_off_of_the_transmitters_in_use_lowers_the_power():
    text = edited("40 0 0 25", f"40 {0x060006} 0 25").replace("frameCfg 0 2", "frameCfg 0 1")
    assert load(text).tx_power_dbm == load().tx_power_dbm - 6


def test_the_front_end_takes_its_gain_corners_and_bits_from_the_profile():
    frontend = load(edited("0 0 30", "1 2 164").replace("adcCfg 2", "adcCfg 0")).frontend
    assert (frontend.gain_db, frontend.highpass, frontend.adc_bits) == (36, (235e3, 1.4e6), 12)


def test_bpm_sends_both_transmitters_in_two_code_words():
    sensor = load(PROFILE_BPM)
    assert sensor.cube_shape == (128, 32, 8)
    assert sensor.code.tolist() == [[1, 1], [1, -1]]
    assert_finds_a_reflector("my.cfg")


def test_ddm_gives_the_transmitters_their_bands_in_the_order_named():
    sensor = load(PROFILE_DDM)
    assert (sensor.cube_shape, sensor.round_length, sensor.waveform.adc) == (
        (256, 192, 4),
        6,
        "real",
    )
    assert np.array(sensor.antennas.tx)[:, 1] / 1.94e-3 == pytest.approx([0, 4, 8, 2])
    three = load(PROFILE_DDM.replace("0 0 0 15", "0 0 0 13").replace(" 0 5 ", " 0 3 "))
    assert (len(three.antennas.tx), three.round_length) == (3, 4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PROFILE_DDM.replace("0 2 3 1", "0 2 2 1"), "line 8: .*each transmitter in use once"),
        (PROFILE_DDM.replace("frameCfg 0 5", "frameCfg 0 3"), "line 7: .*loop of 6 chirps"),
        (PROFILE_BPM.replace("0 0 0 5", "0 0 0 1", 1), "line 13: .*same two transmitters"),
    ],
    ids=["order", "loop", "pair"],
)
def test_a_code_that_does_not_fit_its_chirps_is_named(text, message):
    with pytest.raises(UserError, match=message):
        load(text)


SAME = {
    "newer frameCfg": edited("32 0 50", "32 0 128 50"),
    "frameCfg with other samples": edited("32 0 50", "32 0 64 50"),
    "hardware trigger": edited("50 1 0", "50 2 0"),
    "hexadecimal masks": edited("15 7 0", "0xF 0x7 0"),
    "sub-frames that are not in use": PROFILE + "advFrameCfg 2 0 0 1 0",
    "newer channelCfg": edited("15 7 0", "15 7 0 0 0"),
    "older adcbufCfg": edited("adcbufCfg -1", "adcbufCfg"),
    "CRLF and BOM": "\ufeff" + PROFILE.replace("\n", "\r\n"),
    "CR": PROFILE.replace("\n", "\r"),
    "blank lines and tabs": PROFILE.replace("\n", " \n\n  ").replace(" ", "\t"),
    "upper case": PROFILE.upper(),
    "lower case": PROFILE.lower(),
    "comments": PROFILE.replace("\n", " % a note\n# adcCfg 2 0\n// bpmCfg -1 1 0 1\n"),
    "line disabled by another mark": PROFILE + "; adcCfg 2 0",
    "Latin-1 comment": f"% 40 µs\n{PROFILE}".encode("latin-1"),
    "console log": "".join(f"mmwDemo:/>{line}\nDone\n" for line in PROFILE.splitlines()),
    "whole numbers with decimals": edited(" 128 4000", " 128.000 4000.000"),
    "flushed commands": "adcCfg 2 0\nadvFrameCfg 1 0 0 1 0\n" + PROFILE,
    "replaced command": edited("adcCfg 2 1", "adcCfg 2 0\nadcCfg 2 1"),
    "unused profile": PROFILE + "profileCfg 1 77 7 6 40 0 0 -5 1 64 4000 0 0 30",
    "unused chirp": PROFILE + "chirpCfg 3 3 1 0 0 0 0 7",
}


@pytest.mark.parametrize("name", SAME)
def test_a_profile_reads_the_same_however_it_is_saved(name):
    assert load(SAME[name]) == load()


@pytest.mark.parametrize(
    ("old", "new", "line", "feature"),
    [
        ("Mode 1", "Mode 2", 4, "continuous-wave"),
        ("Mode 1", "Mode 5", 4, "modeType 5"),
        ("15 7 0", "15 7 1", 5, "cascade"),
        ("adcCfg 2 1", "adcCfg 2 3", 6, "pseudo-real"),
        (" 25 ", " -25 ", 8, "falling chirp"),
        ("40 0 0 25", "40 0 4 25", 8, "phase shifter"),
        ("40 0 0 25", "40 6 0 25", 8, "back-off that differs"),
        ("0 0 0 4", "0 0 0 5", 10, "beamforming"),
        ("0 0 0 4", "0 0 0 0", 10, "no transmitter"),
        ("0 0 0 4", "0 5 0 4", 10, "idleTimeVar"),
        (
            "chirpCfg 1 1 0",
            "profileCfg 1 77 20 6 40 0 0 9 1 128 4000 0 0 30\nchirpCfg 1 1 1",
            11,
            "mixes",
        ),
        ("0 0 0 0 0 2", "0 0 0 0 0 1", 12, "TX1 TX3 TX1"),
        ("bpmCfg -1 0", "bpmCfg -1 1", 13, "BPM"),
        ("sensorStart", "bpmCfgAdvanced 0 0 3", 15, "BPM"),
        ("sensorStart", "advChirpCfg 0 0", 15, "advanced chirp"),
    ],
)
def test_what_cannot_be_simulated_is_refused_by_name(old, new, line, feature):
    with pytest.raises(UserError, match=rf"^my.cfg: line {line}: .*{feature}.* is not simulated"):
        load(edited(old, new))


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("15 7 0", "0 7 0", 5, "rxChannelEn must be a whole number from 1"),
        ("15 7 0", "31 7 0", 5, "enables RX5"),
        ("xWR18xx", "xWR16xx", 5, "enables TX3, but the board awr1642boost"),
        ("adcCfg 2 1", "adcCfg 2 0", 7, "selects complex samples, and adcCfg real ones"),
        ("0 0 30", "4 0 30", 8, "hpfCornerFreq1 must be a whole number from 0 to 3"),
        ("0 0 30", "0 0", 8, "takes 14 numbers"),
        (" 25 ", " 25,5 ", 8, "'25,5' is not a decimal number"),
        (" 25 ", " nan ", 8, "'nan' is not a decimal number"),
        (" 25 ", " 1e999 ", 8, "not a decimal number"),
        (" 25 ", " 0 ", 8, "freqSlopeConst must be above 0"),
        (" 25 ", " 25e12 ", 8, "not a radar frequency"),
        (" 77 ", " 77e9 ", 8, "startFreq is in GHz"),
        (" 77 ", " 60 ", 8, "outside the 76 to 81 GHz"),
        (" 20 ", " -20 ", 8, "idleTime must not be negative"),
        (" 128 ", " 128.5 ", 8, "numAdcSamples must be a whole number"),
        (" 128 ", " 256 ", 8, "after the rampEndTime"),
        (" 4000 ", " 0 ", 8, "digOutSampleRate must be above 0"),
        ("40 0 0 25", f"40 {0xFFFFFF} 0 25", 8, "backs off by 255 dB"),
        ("profileCfg 0", "profileCfg 1", 9, "no profileCfg defines profile 0"),
        ("15 7 0", "15 5 0", 11, "TX2, which channelCfg does not enable"),
        ("frameCfg 0 2", "frameCfg 0 3", 12, "no chirpCfg defines chirp 3"),
        ("frameCfg 0 2", "frameCfg 2 0", 12, "chirpEndIdx must be"),
        ("32 0 50", "0 0 50", 12, "numLoops must be"),
        ("32 0 50", "32 0 5", 12, "more than the framePeriodicity"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(old, new, line, message):
    with pytest.raises(UserError, match=rf"^my.cfg: line {line}: .*{re.escape(message)}"):
        load(edited(old, new))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no profileCfg or chirpCfg"),
        (edited("adcCfg 2 1\n", ""), "no adcCfg line"),
        (PROFILE.encode("utf-16"), "is not UTF-8"),
    ],
    ids=["empty", "incomplete", "UTF-16"],
)
def test_a_file_that_is_no_profile_is_named(text, message):
    with pytest.raises(UserError, match=f"^my.cfg: {message}"):
        load(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (edited("% Platform:xWR18xx", ""), "no '% Platform:' line.*awr1443boost, .*iwr6843aop$"),
        (PROFILE_60_GHZ, "line 1: .*several boards.*from iwr6843isk, iwr6843isk-ods$"),
        (edited("xWR18xx", "xWR99xx"), "line 1: .*no built-in board; give `board`"),
    ],
    ids=["absent", "ambiguous", "unknown"],
)
def test_an_unsettled_board_is_asked_for_with_the_choices(text, message):
    with pytest.raises(UserError, match=f"^my.cfg: {message}"):
        load(text)


def test_a_board_goes_by_its_platform_or_either_grade_of_its_chip():
    assert load(board="IWR1843BOOST") == load()
    in_package = PROFILE_60_GHZ.replace("xWR68xx", "xWR68xx_AOP")
    assert load(in_package.replace("68xx", "64xx")) == load(in_package)
    assert load(edited("xWR18xx", "AWR2944P")) == load(board="awr2944pevm")
    assert load(in_package) == load(PROFILE_60_GHZ, board="IWR6843AOPEVM")


@pytest.mark.parametrize(
    ("platform", "tx", "rx", "lanes"),
    [
        ("xWR18xx_AOP", [[0, 0], [0, -2], [0, -1]], [[3, 0], [2, 0], [1, 0], [0, 0]], 2),
        ("xWR22xx", [[0, 0], [4, 0], [2, 1]], [[0, 0], [1, 0], [2, 0], [3, 0]], 4),
        ("AWR2X44P", [[0, 0], [4, 0], [2, 1.6]], [[0, 0], [1, 0], [2, 0], [3, 0]], 2),
    ],
)
def test_a_platform_has_the_layout_of_its_board(platform, tx, rx, lanes):
    sensor = load(edited("xWR18xx", platform))
    assert (steps(sensor.antennas.tx), steps(sensor.antennas.rx)) == (tx, rx)
    assert sensor.dca1000.lanes == lanes


@pytest.mark.parametrize(
    ("board", "pitch"),
    [("iwr6843isk", 2.5e-3), ("iwr6843isk-ods", 2.426e-3), ("iwr6843aop", 2.5e-3)],
)
@pytest.mark.parametrize("start", [" 60 ", " 63 "])
def test_a_boards_pitch_is_a_fixed_length(board, pitch, start):
    rx = load(PROFILE_60_GHZ.replace(" 60 ", start), board=board).antennas.rx
    assert np.linalg.norm(np.subtract(rx[1], rx[0])) == pytest.approx(pitch)


def test_a_geometry_line_places_the_antennas_unless_a_board_is_named():
    line = "antGeometryCfg 1 0 1 1 1 2 1 3 0 2 0 3 0 4 0 5 1 4 1 5 1 6 1 7 1 8 1 9 1 10 1 11 0.5 "
    evm = load(PROFILE_DDM).antennas
    assert np.allclose(load(PROFILE_DDM + line + "0.8").antennas.virtual, evm.virtual)
    assert steps(load(PROFILE_DDM + line + "0.5").antennas.tx)[3] == [2, 1]
    assert load(PROFILE_DDM + line + "0.5", board="awr2944evm").antennas == evm
    with pytest.raises(UserError, match="line 9: antGeometryCfg: no placement"):
        load(PROFILE_DDM + line.replace("1 11", "1 12") + "0.8")


def test_a_complex_2x_adc_reaches_half_as_far():
    once, twice = load().waveform, load(edited("adcCfg 2 1", "adcCfg 2 2")).waveform
    assert (twice.max_range, twice.range_bins, twice.real) == (once.max_range / 2, 64, False)
    assert_finds_a_reflector("my.cfg")


@pytest.mark.parametrize(("steps", "azimuth_deg"), [(0, 0), (0, 10), (16, 7), (16, -2)])
def test_two_transmitters_that_send_together_add_their_fields(steps, azimuth_deg):
    from radar_sim_ros.simulator import Simulator
    from validation.ranges import at

    def frame(senders):
        text = edited("40 0 0 25", f"40 0 {steps << 18} 25").replace("frameCfg 0 2", "frameCfg 0 0")
        sensor = load(text.replace("0 0 0 1\n", f"0 0 0 {senders}\n"), frontend="ideal")
        target = {"name": "t", "asset": "corner_reflector", **at(12, azimuth_deg, 0)}
        radar = {"name": "r", "sensor": sensor, "outputs": ["adc", "points"]}
        return Simulator({"objects": [target], "radars": [radar], "solver": {"rays": 5000}}).frame(
            0
        )

    both, first, third = frame(5), frame(1), frame(4)
    summed = first.adc + third.adc * np.exp(2j * np.pi * steps / 64)
    assert np.linalg.norm(both.adc - summed) < 0.03 * np.linalg.norm(first.adc)
    assert both.points["rcs"][0] == pytest.approx(first.points["rcs"][0], abs=0.3)


def test_a_longer_idle_time_before_each_round_is_a_pause():
    slow = "profileCfg 1 77 320 6 40 0 0 25 1 128 4000 0 0 30\nchirpCfg 0 0 1"
    sensor = load(edited("chirpCfg 0 0 0", slow))
    assert (sensor.waveform.chirp_interval, sensor.chirp_period) == pytest.approx((60e-6, 480e-6))


@pytest.mark.parametrize("board", ["iwr6843isk-ods", "iwr6843aop"])
def test_a_two_dimensional_board_finds_a_reflector(board):
    Path("my.cfg").write_text(PROFILE_60_GHZ)
    assert_finds_a_reflector({"profile": "my.cfg", "board": board}, -25, 20)


def test_other_keys_override_the_profile_and_the_board():
    sensor = load(waveform={"chirps": 8}, antennas={"pattern": {"gain_dbi": 3}}, frontend="ideal")
    assert (sensor.cube_shape, sensor.frontend) == ((128, 8, 12), None)
    assert sensor.antennas.pattern == Pattern(gain_dbi=3, beamwidth_deg=(66, 30))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"board": "awr1834"}, "unknown board 'awr1834'; choose from awr1443boost"),
        ({"preset": "awr1843"}, "not both"),
        ({"profile": None}, "should be the name of a TI .cfg file"),
        ({"profile": "absent.cfg"}, "absent.cfg: No such file"),
    ],
)
def test_a_wrong_key_beside_a_profile_is_named(keys, message):
    with pytest.raises(UserError, match=message):
        load(**keys)


def test_a_board_needs_a_profile():
    with pytest.raises(UserError, match="`board` goes with `profile`"):
        load_sensor({"preset": "awr1843", "board": "awr1843boost"})


@pytest.mark.parametrize("sensor", ["ti/MY.CFG", "{profile: ti/MY.CFG}", "ti/mine.yaml"])
def test_a_profile_is_found_relative_to_the_file_that_names_it(sensor):
    Path("job/ti").mkdir(parents=True)
    Path("job/ti/MY.CFG").write_text(PROFILE)
    Path("job/ti/mine.yaml").write_text("profile: MY.CFG")
    Path("job/scene.yaml").write_text(f"objects: []\nradars: [{{name: a, sensor: {sensor}}}]")
    assert load_scenario(Path("job/scene.yaml")).radar().sensor == load()
