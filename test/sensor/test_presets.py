import numpy as np
import pytest
from sensor.profiles import PROFILE, PROFILE_60_GHZ, PROFILE_DDM, assert_finds_a_reflector

from radar_sim_ros.sensor import load_sensor
from radar_sim_ros.sensor.sources import PRESETS

BEARINGS = {
    "awr2944": (30, 2),
    "awr1843": (20, 0),
    "iwr6843": (-25, 10),
    "cascade": (20, -6),
    "long_range": (-6, 0),
}


@pytest.mark.parametrize("preset", sorted(PRESETS))
def test_a_preset_finds_a_reflector(preset):
    assert_finds_a_reflector(preset, *BEARINGS[preset])


def test_the_cascade_fills_86_positions_in_azimuth():
    sensor = load_sensor("cascade")
    _, left, up = (sensor.antennas.virtual / 0.0019518).round().T
    assert sensor.channels == 192
    assert set(left[up == 0]) == set(range(86))
    assert set(up) == {0, 1, 4, 6}


@pytest.mark.parametrize(
    ("preset", "board", "text"),
    [
        ("awr1843", "awr1843boost", PROFILE.replace("frameCfg 0 2", "frameCfg 0 1")),
        ("iwr6843", "iwr6843isk", PROFILE_60_GHZ),
        ("awr2944", "awr2944evm", PROFILE_DDM),
    ],
    ids=["awr1843", "iwr6843", "awr2944"],
)
def test_a_preset_and_its_board_are_the_same_hardware(tmp_path, preset, board, text):
    (tmp_path / "my.cfg").write_text(text)
    one, other = load_sensor(preset), load_sensor({"profile": "my.cfg", "board": board}, tmp_path)
    assert np.allclose(one.antennas.virtual, other.antennas.virtual)
    assert one.antennas.pattern == other.antennas.pattern
    assert (one.tx_power_dbm, one.frontend) == (other.tx_power_dbm, other.frontend)
