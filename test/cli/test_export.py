import json
from pathlib import Path

import numpy as np
import pytest
from sensor.profiles import PROFILE, PROFILE_60_GHZ, PROFILE_BPM, PROFILE_DDM
from xwr.rsp import numpy as xwr

from radar_sim_ros import Recording
from radar_sim_ros.sensor import load_sensor
from validation.ranges import at

TDM_2944 = {"preset": "awr2944", "waveform": {"mimo": "tdm", "samples": 128, "chirps": 32}}
TDM_2944["antennas"] = {"tx": [[0, 0, 0], [0, 0.00388, 0.003104], [0, 0.00776, 0], [0, 0.01552, 0]]}


@pytest.fixture
def simulate(radar_sim, write_scenario):
    """Two frames of a reflector at 10 m and 14.5 degrees to the left, receding at 2 m/s."""

    def run(sensor, output_format="npz"):
        if isinstance(sensor, str):
            Path("my.cfg").write_text(sensor)
            sensor = "my.cfg"
        target = {"name": "t", "asset": "corner_reflector", **at(10, 14.5, 0)}
        target["velocity"] = at(2, 14.5, 0)["position"]
        write_scenario(objects=[target], radars=[{"name": "front", "sensor": sensor}])
        assert radar_sim(f"run scene.yaml -o out --frames 2 --format {output_format}").status == 0
        return Recording("out")

    return run


@pytest.mark.parametrize(
    ("sensor", "decoder", "options"),
    [
        (PROFILE, xwr.AWR1843Boost, "--no-swap-iq"),
        (PROFILE, xwr.AWR1843Boost, ""),
        ({"preset": "awr1843", "waveform": {"chirps": 32}}, xwr.AWR1642Boost, "--swap-iq"),
        (TDM_2944, xwr.AWR2944EVM, ""),
    ],
    ids=["I first", "as the profile says", "preset", "real"],
)
def test_xwr_decodes_the_export_and_finds_the_target(radar_sim, simulate, sensor, decoder, options):
    if sensor is PROFILE:
        # xwr takes the transmitters in the order of their numbers.
        sensor = (
            PROFILE.replace("0 0 0 4", "0 0 0 X")
            .replace("0 0 0 2", "0 0 0 4")
            .replace("X\n", "2\n")
        )
    radar = simulate(sensor, "mcap").radar()
    assert radar_sim(f"export out -o adc.bin {options}").status == 0
    words = np.fromfile("adc.bin", np.int16).reshape(2, 32, radar.sensor.slots, 4, -1)
    # xwr sets adcbufCfg's sampleSwap to 1, as the profile does, and then decodes with its default.
    i_first = options == "--no-swap-iq"
    power = abs(decoder(window=True, size={"azimuth": 64}, sample_swap=i_first)(words)[0])
    doppler, _, azimuth, row = np.unravel_index(power.argmax(), power.shape)
    resolution = radar.sensor.waveform.range_resolution, radar.sensor.velocity_resolution
    assert row == pytest.approx(10 / resolution[0], abs=0.6)
    assert doppler - 16 == pytest.approx(2 / resolution[1], abs=0.6)
    # Its azimuth is positive to the right, and it leaves the motion between transmitters in.
    assert -np.degrees(np.arcsin((azimuth - 32) / 32)) == pytest.approx(14.5, abs=4.5)


@pytest.mark.parametrize("profile", [PROFILE, PROFILE_BPM, PROFILE_DDM], ids=["tdm", "bpm", "ddm"])
@pytest.mark.parametrize("lanes", [2, 4])
def test_processing_an_export_gives_the_simulators_own_points(radar_sim, simulate, profile, lanes):
    simulated = simulate(profile, "mcap" if lanes == 2 else "npz")
    assert radar_sim(f"export out -o raw/adc.bin --lanes {lanes}").status == 0
    assert radar_sim("process raw/adc.bin --sensor raw/adc.sensor.yaml -o again").status == 0
    for ours, again in zip(simulated, Recording("again"), strict=True):
        for field in ("range", "velocity", "azimuth", "intensity", "rcs"):
            assert np.array_equal(again.points[field], ours.points[field])
        assert np.array_equal(again.range_doppler.power_db, ours.range_doppler.power_db)
    assert radar_sim("plot out --window 12").status == 0


def test_an_export_replaces_nothing_unasked_and_needs_counts(radar_sim, simulate):
    simulate({"preset": "awr1843", "waveform": {"chirps": 4}, "frontend": "ideal"})
    assert "no ADC counts" in radar_sim("export out -o adc.bin").err
    Path("adc.bin").write_text("mine")
    assert "--overwrite" in radar_sim("export out -o adc.bin").err
    assert Path("adc.bin").read_text() == "mine"
    Path("adc.sensor.yaml").write_text("preset: awr1843")
    assert "never overwritten" in radar_sim("export out -o adc.bin --overwrite").err


def test_a_profile_takes_its_board_from_the_command_line(radar_sim):
    Path("my.cfg").write_text(PROFILE.replace("% Platform:xWR18xx", ""))
    assert "--board NAME" in radar_sim("info my.cfg").err
    assert "virtual_channels          12" in radar_sim("info my.cfg --board awr1843boost").out
    assert "--board needs a TI profile" in radar_sim("info awr1843 --board awr1843boost").err


XWRL = """\
channelCfg 7 3 0
chirpComnCfg 20 0 0 128 {mimo} 60 0
chirpTimingCfg 40 10 0 20 59
frameCfg 2 0 200 32 100 0
"""


@pytest.mark.parametrize(
    ("board", "profile", "tx", "rx"),
    [
        ("iwr6843isk-ods", PROFILE_60_GHZ, [1, 1, 1], [1, -1, -1, 1]),
        ("iwr6843aop", PROFILE_60_GHZ, [1, 1, 1], [1, -1, 1, -1]),
        ("iwrl6432boost", XWRL.format(mimo=1), [1, -1], [1, -1, 1]),
        ("iwrl6432boost", XWRL.format(mimo=4), [1, -1], [1, -1, 1]),
    ],
    ids=["ODS", "AOP", "xWRL in TDM", "xWRL in BPM"],
)
def test_a_boards_inverted_antennas_are_undone_and_exported(radar_sim, board, profile, tx, rx):
    Path("my.cfg").write_text(profile)
    sensor = load_sensor({"profile": "my.cfg", "board": board})
    waveform = sensor.waveform
    # One moving target at the boresight, as the board's own wiring would record it.
    sample, chirp, slot = np.ogrid[: waveform.samples, : waveform.chirps, : sensor.slots]
    cycles = 0.3 * (chirp + slot * waveform.chirp_interval / sensor.chirp_period)
    tone = 500 * np.exp(2j * np.pi * (0.2 * sample + cycles))
    cube = (tone * (sensor.code @ tx))[..., None] * rx
    cube += np.random.default_rng(0).normal(0, 5, cube.shape)
    cube = np.round(cube.real if waveform.real else cube)
    np.save("real.npy", cube.reshape(sensor.cube_shape))
    options = f"--sensor my.cfg --board {board} --top 1"
    lines = radar_sim(f"process real.npy {options} --axes samples,chirps,channels").out.splitlines()
    assert "inverted" in lines[0]
    assert [float(word) for word in lines[-1].split()[2:4]] == pytest.approx([0, 0], abs=0.5)

    radar = {"name": "front", "sensor": {"profile": "my.cfg", "board": board}}
    scenario = {"objects": [{"name": "t", "rcs_dbsm": 10, **at(5, 20, 0)}], "radars": [radar]}
    Path("scene.yaml").write_text(json.dumps(scenario | {"solver": {"rays": 2000}}))
    assert radar_sim("run scene.yaml -o out --frames 1").status == 0
    assert radar_sim("export out -o adc.bin").status == 0
    last = radar_sim("process adc.bin --sensor adc.sensor.yaml --top 1").out.splitlines()[-1]
    assert [float(word) for word in last.split()[2:4]] == pytest.approx([20, 0], abs=1.5)
