"""Frames of sub-frames, and the xWRL devices' frames of bursts."""

import json
from pathlib import Path

import numpy as np
import pytest
from sensor.profiles import PROFILE, assert_finds_a_reflector

from radar_sim_ros.errors import UserError
from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.sensor import load_sensor

SUBFRAMES = (
    PROFILE.replace("Mode 1", "Mode 3")
    + """\
profileCfg 1 77 10 4 40 0 0 50 1 64 4000 0 0 30
chirpCfg 3 3 1 0 0 0 0 1
advFrameCfg 2 0 0 1 0
subFrameCfg 0 0 0 3 32 10 0 1 1 20
subFrameCfg 1 0 3 1 16 30 0 1 1 30
adcbufCfg 1 0 0 1 1
"""
)
XWRL = """\
channelCfg 7 3 0
chirpComnCfg 20 0 0 128 4 32 1
chirpTimingCfg 8 24 0 35 59
frameCfg 2 0 300 16 100 0
factoryCalibCfg 1 0 36 3 0x1ff000
"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(text, **keys):
    Path("my.cfg").write_text(text)
    return load_sensor({"profile": "my.cfg", **keys})


def test_each_subframe_is_a_radar_that_starts_at_its_own_first_sample():
    Path("my.cfg").write_text(SUBFRAMES)
    entry = {"name": "front", "sensor": "my.cfg", "time_offset": 0.001, "position": [1, 0, 0]}
    first, second = load_scenario({"objects": [], "radars": [entry]}).radars
    assert (first.name, second.name, second.position) == ("front_0", "front_1", (1, 0, 0))
    assert (first.sensor.cube_shape, second.sensor.cube_shape) == ((128, 32, 12), (64, 16, 4))
    assert (first.sensor.dca1000.swap_iq, second.sensor.dca1000.swap_iq) == (True, False)
    # The second's first sample comes 10 + 4 us into its chirp, and the first's 20 + 6 us.
    assert [first.stamp(1), second.stamp(1)] == [51_000_000, 71_000_000 - 12_000]
    assert load(SUBFRAMES, subframe=1) == second.sensor


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (SUBFRAMES, {}, "has 2 sub-frames.*`subframe`"),
        (SUBFRAMES, {"subframe": 2}, "has no sub-frame 2"),
        (SUBFRAMES.replace("advFrameCfg 2", "advFrameCfg 3"), {}, "defines sub-frame 2"),
        (
            SUBFRAMES.replace("1 1 20", "1 1 2"),
            {"subframe": 0},
            "more than the subFramePeriodicity",
        ),
        (XWRL.replace("2 0 300", "4 0 300"), {}, "line 4: .*several bursts.* is not simulated"),
        (XWRL.replace("2 0 300", "2 0 70"), {}, "line 4: .*more than the burstPeriodicity"),
        (XWRL.replace("2 0 300", "3 0 300"), {}, "line 4: .*must be even"),
        (XWRL + "antGeometryCfg 0 0 1 1", {}, "line 6: .*6 virtual channels"),
    ],
    ids=range(8),
)
def test_a_frame_that_is_not_one_sensor_is_named(text, keys, message):
    with pytest.raises(UserError, match=message):
        load(text, **keys)


def test_an_xwrl_profile_gives_bursts_of_real_samples():
    sensor = load(XWRL)
    waveform, frontend = sensor.waveform, sensor.frontend
    assert (sensor.cube_shape, waveform.mimo, waveform.adc) == ((128, 16, 6), "bpm", "real")
    assert (waveform.sample_rate, waveform.start_frequency) == pytest.approx((5e6, 59.168e9))
    assert (waveform.chirp_interval, sensor.chirp_period) == pytest.approx((40e-6, 300e-6))
    assert sensor.frame_duration == pytest.approx(15 * 300e-6 + 40e-6 + 127 / 5e6)
    assert (frontend.gain_db, frontend.highpass, frontend.adc_bits) == (36, (350e3,), 12)
    stated = load(XWRL + "antGeometryCfg 0 0 1 1 0 2 0 1 1 2 0 3 2.418 2.418")
    assert np.allclose(stated.antennas.virtual, sensor.antennas.virtual)


def test_accumulated_chirps_take_longer_and_average_their_noise():
    plain, summed = load(XWRL), load(XWRL.replace("2 0 300", "2 2 300"))
    assert summed.waveform.chirp_interval == pytest.approx(80e-6)
    assert plain.noise_power / summed.noise_power == pytest.approx(2)


@pytest.mark.parametrize("pattern", [1, 4], ids=["tdm", "bpm"])
def test_bursts_give_each_chirp_the_phase_of_its_own_time(pattern):
    from radar_sim_ros.simulator import Simulator

    Path("my.cfg").write_text(XWRL.replace("128 4", f"128 {pattern}"))
    source = {"profile": "my.cfg", "waveform": {"adc": "complex"}, "frontend": "ideal"}
    source["antennas"] = {"tx": [[0, 0, 0]] * 2}
    target = {
        "name": "t",
        "asset": "corner_reflector",
        "position": [6, 0, 0],
        "velocity": [2, 0, 0],
    }
    radar = {"name": "r", "sensor": source, "outputs": ["adc"]}
    adc = Simulator({"objects": [target], "radars": [radar], "solver": {"rays": 5000}}).frame(0).adc
    per_second = 4 * np.pi * 2 / load_sensor(source).waveform.wavelength
    assert np.angle(np.vdot(adc[:, :-1, 0], adc[:, 1:, 0])) == pytest.approx(
        per_second * 300e-6, 0.01
    )
    if pattern == 1:
        assert np.angle(np.vdot(adc[..., 0], adc[..., 3])) == pytest.approx(
            per_second * 40e-6, 0.01
        )
    else:
        assert abs(adc[..., 3]).max() < 1e-3 * abs(adc[..., 0]).max()
    assert_finds_a_reflector("my.cfg", 25, 10)


def test_a_sensor_that_needs_no_newer_key_is_stored_without_it():
    stored = json.loads(load_sensor("awr1843").model_dump_json())
    assert list(stored) == ["waveform", "antennas", "tx_power_dbm", "frontend"]
    assert "burst_interval" not in stored["waveform"]
    for sensor in (load(XWRL), load(SUBFRAMES, subframe=1)):
        assert load_sensor(json.loads(sensor.model_dump_json())) == sensor
