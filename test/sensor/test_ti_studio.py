"""mmWave Studio's files give the same sensor as the `.cfg` profile with the same settings."""

import json
from pathlib import Path

import numpy as np
import pytest
from sensor.profiles import PROFILE, PROFILE_BPM

from radar_sim_ros.errors import UserError
from radar_sim_ros.sensor import load_sensor, load_subframes

LUA = """\
ar1.SelectChipVersion("XWR1843")
ar1.ChanNAdcConfig(1, 1, 1, 1, 1, 1, 1, 2, 1, 1)
ar1.ProfileConfig(0, 77, 20, 6, 40, 0, 0, 0, 0, 0, 0, 25, 1, 128, 4000, 0, 131072, 30)
ar1.ChirpConfig(0, 0, 0, 0, 0, 0, 0, 1, 0, 0)
ar1.ChirpConfig(1, 1, 0, 0, 0, 0, 0, 0, 0, 1)
ar1.ChirpConfig(2, 2, 0, 0, 0, 0, 0, 0, 1, 0)
ar1.FrameConfig(0, 2, 8, 32, 50, 0, 0, 1)
"""
FRAME = LUA.splitlines()[-1]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(name, text, board=None):
    Path(name).write_text(text)
    return load_sensor({"profile": name, "board": board} if board else name)


def with_loops(before, loops="N", after=""):
    return before + "\n" + LUA.replace(" 32,", f" {loops},") + after


SCRIPTS = {
    "plain": LUA,
    "arithmetic": with_loops("A, B = 2, 0x3", "A ^ (B + 1) * 2 + 7 % 7 - -0"),
    "tables": with_loops("t = {a = {4, [2] = 8}}; t.b = #t.a + 2", "t.a[2] * t['b']"),
    "library": with_loops("N = math.floor(math.max(1, tonumber('32.5')))"),
    "scopes": with_loops("N = 32 do local N = 1 end for N = 1, 2 do end"),
    "loops": with_loops(
        "N = 0 for i = 7, 1, -2 do N = N + i end while N < 30 do N = N + 7 end "
        "repeat N = N + 1 until true for _, v in ipairs({1, 9}) do N = N + v break end"
    ),
    "functions": with_loops("local function f(a, ...) return a * (...) end", "f(unpack({4, 8}))"),
    "branches": with_loops("if false then N = 1 elseif not nil and 0 then N = 32 else N = 2 end"),
    "comments": "--[[\nar1.ContStrConfig(1)\n]]\n" + LUA + "-- " + FRAME.replace("32", "4"),
    "a Windows path": 'path = "C:\\ti\\mmwave_studio\\adc.bin"\n' + LUA,
    "checked calls": "".join(f"if (0 ~= {call}) then return -1 end\n" for call in LUA.splitlines()),
    "a guard": f"if not ar1.IsConnected() then return end\nif io.read() then {LUA} end",
    "a function never called": f"{LUA}function other() {FRAME.replace('32', '4')} end",
    "an endless capture": LUA + "while true do ar1.StartFrame() end",
    "a server's loop": LUA + "while true do if client:receive() then break end end",
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_lua_script_is_followed_to_its_calls(name):
    assert load("my.lua", SCRIPTS[name]) == load("my.cfg", PROFILE)


def test_a_lua_script_is_not_run():
    load("my.lua", 'os.execute("touch made") io.open("made", "w"):write("x")\n' + LUA)
    assert not Path("made").exists()


def test_a_branch_on_the_chips_number_follows_the_board():
    text = f"""_, id = ar1.ReadRegister(0xFFFFE214, 0, 31)
        if id == 1 then partId = 1642 else partId = 1843 end
        {LUA} if partId == 1642 then {FRAME.replace("32", "4")} else {FRAME} end"""
    assert load("my.lua", text, "iwr1843boost").waveform.chirps == 32
    with pytest.raises(UserError, match=r"line 10: .*depends on ar1.ReadRegister.*--board"):
        load("my.lua", text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            with_loops("N = io.read()"),
            r"line 8: ar1.FrameConfig: argument 4 depends on io.read\(\)",
        ),
        (with_loops("N = 32 if os.time() > 5 then N = 4 end"), "argument 4 depends on os.time"),
        (with_loops("dofile('settings.lua')"), "argument 4 depends on N"),
        (with_loops("n = 32"), "argument 4 is nil"),
        (with_loops("N = = 1"), "line 1: not valid Lua"),
        (with_loops("function f() return f() end f()"), "nested too deeply"),
        (with_loops("for i = 1, 1e18 do end"), "not configured within"),
        (LUA.replace(FRAME, ""), "mmWave Studio script has no ar1.FrameConfig"),
        (LUA.replace("XWR1843", "AR1642"), "mmWave Studio script does not say which antennas"),
        (LUA + "ar1.ContStrConfig(77)", "line 8: ar1.ContStrConfig: continuous-wave"),
    ],
    ids=range(10),
)
def test_what_a_script_leaves_open_is_named(text, message):
    with pytest.raises(UserError, match=f"^my.lua: .*{message}"):
        load("my.lua", text)


def test_a_scripts_advanced_frame_counts_time_in_steps_of_5_ns():
    parts = ["0, 0, 3, 32, 2000000, 0, 1, 1, 2000000", "0, 1, 1, 16, 8000000, 0, 1, 1, 8000000"] * 2
    Path("my.lua").write_text(LUA + f"ar1.AdvanceFrameConfig(2, 1536, {', '.join(parts)}, 8, 1, 0)")
    first, second = load_subframes("my.lua")
    assert first.sensor.waveform == load("my.cfg", PROFILE).waveform
    assert second.sensor.cube_shape == (128, 16, 4)
    assert second.time_offset == pytest.approx(0.01)


def test_a_cascades_script_has_the_array_of_the_preset():
    text = """ar1.ChanNAdcConfig_mult(1, 1,1,1, 1,1,1,1, 2, 1, 0, 1)
        ar1.ChanNAdcConfig_mult(14, 1,1,1, 1,1,1,1, 2, 1, 0, 2)
        ar1.ProfileConfig_mult(15, 0, 77, 5, 6, 40, 0,0,0, 0,0,0, 79, 0, 256, 8000, 0, 0, 48)
        for chirp = 0, 11 do for chip = 0, 3 do
            local on = {0, 0, 0}
            if math.floor((11 - chirp) / 3) == chip then on[(11 - chirp) % 3 + 1] = 1 end
            ar1.ChirpConfig_mult(2 ^ chip, chirp, chirp, 0, 0, 0, 0, 0, unpack(on))
        end end
        ar1.FrameConfig_mult(1, 0, 11, 10, 64, 100, 0, 1)
        ar1.FrameConfig_mult(14, 0, 11, 10, 64, 100, 0, 2)"""
    ours, preset = load("my.lua", text).antennas, load_sensor("cascade").antennas
    assert np.allclose(ours.virtual, preset.virtual, rtol=0, atol=2e-6)


def studio_json(masks, codes=()):
    profile = {"profileId": 0, "startFreqConst_GHz": 77.0, "idleTimeConst_usec": 20.0}
    profile |= {"adcStartTimeConst_usec": 6, "rampEndTime_usec": 40, "txPhaseShifter": "0x0"}
    profile |= {"txOutPowerBackoffCode": "0x0", "freqSlopeConst_MHz_usec": 25, "rxGain_dB": "0x5E"}
    profile |= {"numAdcSamples": 128, "digOutSampleRate": 4000}
    profile |= {"hpfCornerFreq1": 0, "hpfCornerFreq2": 0}
    spans = [{"chirpStartIdx": n, "chirpEndIdx": n, "profileId": 0} for n in range(len(masks))]
    frame = {"chirpStartIdx": 0, "chirpEndIdx": len(masks) - 1, "numLoops": 32}
    radio = {
        "waveformType": "legacyFrameChirp",
        "rlChanCfg_t": {"rxChannelEn": "0xF", "txChannelEn": "0x7", "cascading": 0},
        "rlAdcOutCfg_t": {"fmt": {"b2AdcBits": 2, "b2AdcOutFmt": 1}},
        "rlProfiles": [{"rlProfileCfg_t": profile}],
        "rlChirps": [
            {"rlChirpCfg_t": spans[n] | {"txEnable": hex(m)}} for n, m in enumerate(masks)
        ],
        "rlBpmChirps": [
            {"rlBpmChirpCfg_t": spans[n] | {"constBpmVal": hex(c)}} for n, c in enumerate(codes)
        ],
        "rlFrameCfg_t": frame | {"framePeriodicity_msec": 50.0, "triggerSelect": 2},
    }
    raw = {"rlDevDataFmtCfg_t": {"iqSwapSel": 1, "chInterleave": 1}}
    return json.dumps({"mmWaveDevices": [{"rfConfig": radio, "rawDataCaptureConfig": raw}]})


@pytest.mark.parametrize(
    ("text", "profile"),
    [(studio_json([1, 4, 2]), PROFILE), (studio_json([5, 5], [0, 0x30]), PROFILE_BPM)],
    ids=["tdm", "bpm"],
)
def test_studios_json_is_read(text, profile):
    assert load("my.mmwave.json", text, "awr1843boost") == load("my.cfg", profile)


def test_studios_json_of_several_chips_is_a_cascade():
    turns = [[0, 0], [0, 0], [0, 1], [4, 0]]
    devices = [json.loads(studio_json(masks))["mmWaveDevices"][0] for masks in turns]
    ours = load("my.mmwave.json", json.dumps({"mmWaveDevices": devices})).antennas
    preset = load_sensor("cascade").antennas
    assert np.allclose([*ours.tx, *ours.rx], [preset.tx[0], preset.tx[5], *preset.rx], atol=1e-6)


def test_a_json_file_of_a_sensors_own_keys_is_still_read():
    preset = load_sensor("awr1843")
    assert load("mine.json", preset.model_dump_json()) == preset


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"mmWaveDevices": [{}]}', "this mmWave Studio JSON file has no rlProfileCfg_t or"),
        ('{"mmWaveDevices": [', "not valid JSON"),
        ('{"mmWaveDevices": 3}', "has no list of mmWaveDevices"),
        (studio_json([1]).replace("numLoops", "loops"), "rlFrameCfg_t: has no numLoops"),
    ],
    ids=range(4),
)
def test_a_fault_in_studios_json_is_named(text, message):
    with pytest.raises(UserError, match=f"^my.json: {message}"):
        load("my.json", text)


def studio_xml(last_chirp):
    panels = {
        "channel": "tx0En=1 tx1En=1 tx2En=1 rx0En=1 rx1En=1 rx2En=1 rx3En=1 cascadeMode=0",
        "adc": "bitsVal=2 formatVal=1 IQSwap=1",
        "profile": "pprofileId=0 startFreqConst=77,0 idleTimeConst=20 adcStartTimeConst=6 "
        "rampEndTime=40 freqSlopeConst=25.0 numAdcSamples=128 digOutSampleRate=4000 rxGain=30 "
        "hpfCornerFreq1=0 hpfCornerFreq2=0 tx1OutPowerBackoffCode=6 tx2OutPowerBackoffCode=0",
        "chirp": "cprofileId=0 chirpStartIdx=2 chirpEndIdx=2 tx1Enable=0 tx2Enable=1 tx3Enable=0",
        "frame": f"fchirpStartIdx=2 fchirpEndIdx={last_chirp} loopCount=32 periodicity=50",
    }
    text = ""
    for name, values in panels.items():
        pairs = (pair.split("=") for pair in values.split())
        lines = "".join(f'<param name="{key}" value="{value}" />' for key, value in pairs)
        text += f"<apiname_{name}_cfg>{lines}</apiname_{name}_cfg>"
    return f'<?xml version="1.0" encoding="utf-8" ?><configuration>{text}</configuration>'


def test_studios_xml_is_read_if_its_one_chirp_makes_the_frame():
    expected = load("my.cfg", PROFILE.replace("frameCfg 0 2", "frameCfg 2 2"))
    assert load("my.xml", studio_xml(2), "awr1843boost") == expected
    with pytest.raises(UserError, match=r"sends chirp 3, .*\.mmwave\.json"):
        load("my.xml", studio_xml(3), "awr1843boost")
