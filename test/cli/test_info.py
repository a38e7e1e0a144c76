import json
from pathlib import Path

import pytest
from sensor.profiles import PROFILE

import radar_sim_ros


def test_info_gives_the_figures_of_a_preset(radar_sim):
    figures = json.loads(radar_sim("info awr1843 --json").out)
    expected = {
        "range_resolution": 0.223,
        "max_range": 28.55,
        "velocity_resolution": 0.0634,
        "max_velocity": 8.08,
        "azimuth_resolution_deg": 14.3,
        "channels": 8,
    }
    assert {name: figures[name] for name in expected} == pytest.approx(expected, rel=2e-3)
    assert figures["elevation_resolution_deg"] is None


def test_info_reads_a_sensor_file_and_prints_units(radar_sim):
    Path("mine.yaml").write_text("preset: awr1843\nwaveform: {slope: 42.0034e12}\nfrontend: ideal")
    lines = [line.split() for line in radar_sim("info mine.yaml").out.splitlines()]
    assert ["range_resolution", "0.11152", "m"] in lines
    assert ["noise_figure_db", "none"] in lines


def test_info_reads_a_ti_profile(radar_sim):
    Path("my.cfg").write_text(PROFILE)
    figures = json.loads(radar_sim("info my.cfg --json").out)
    expected = {"channels": 12, "slope": 25e12, "sample_rate": 4e6, "chirp_interval": 60e-6}
    assert {name: figures[name] for name in expected} == expected


def test_info_names_the_line_that_cannot_be_simulated(radar_sim):
    Path("my.cfg").write_text(PROFILE.replace("adcCfg 2 1", "adcCfg 2 3"))
    outcome = radar_sim("info my.cfg")
    assert (outcome.status, outcome.out) == (1, "")
    assert "my.cfg: line 6: adcCfg: a pseudo-real ADC is not simulated" in outcome.err


@pytest.mark.parametrize(
    ("sensor", "message"),
    [("awr1834", "did you mean 'awr1843'"), ("no.yaml", "no.yaml: No such file")],
)
def test_an_unknown_sensor_is_named(radar_sim, sensor, message):
    outcome = radar_sim(f"info {sensor}")
    assert (outcome.status, outcome.out) == (1, "")
    assert message in outcome.err


def test_the_version_is_the_packages(radar_sim):
    assert radar_sim("--version").out == f"radar-sim {radar_sim_ros.__version__}\n"


def test_info_gives_each_subframe_with_its_time(radar_sim):
    frame = "advFrameCfg 2 0 0 1 0\nsubFrameCfg 0 0 0 3 32 10 0 1 1 20\n"
    frame += "subFrameCfg 1 0 0 1 16 30 0 1 1 30"
    Path("my.cfg").write_text(PROFILE.replace("Mode 1", "Mode 3") + frame)
    rows = json.loads(radar_sim("info my.cfg --json").out)["subframes"]
    found = [(row["time_offset"], row["channels"], row["frame_rate"]) for row in rows]
    assert found == [(0, 12, 20), (0.02, 4, 20)]
    assert json.loads(radar_sim("info my.cfg --subframe 1 --json").out)["chirps"] == 16
