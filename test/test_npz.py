import errno
import json
from dataclasses import replace

import numpy as np
import pytest
from processing.analytic import Target, cube, process

from radar_sim_ros.frame import LABEL, POINT, Frame
from radar_sim_ros.npz import FORMAT, NpzWriter, written_files
from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.sensor import load_sensor

RADAR = {
    "name": "front",
    "sensor": {"preset": "awr1843", "waveform": {"chirps": 16}},
    "position": [1, 2, 3],
    "rpy_deg": [0, 0, 90],
    "velocity": [4, 0, 0],
}
SCENARIO = load_scenario({"objects": [{"name": "lead", "asset": "car"}], "radars": [RADAR]})


@pytest.fixture
def frame():
    sensor = SCENARIO.radar().sensor
    adc = cube(sensor, [Target(10)])
    processor, spectrum = process(sensor, adc)
    maps = processor.range_doppler(spectrum), processor.range_azimuth(spectrum)
    pose = SCENARIO.radar().start
    return Frame("front", 7, 700_000_000, pose, adc, *maps, np.ones(2, POINT), np.ones(1, LABEL))


def test_a_frame_reads_back_without_pickle(tmp_path, frame):
    with NpzWriter(tmp_path, SCENARIO) as writer:
        writer.write(frame)
    with np.load(tmp_path / "front/000007.npz", allow_pickle=False) as stored:
        assert (stored["index"], stored["stamp"], stored["stamp_ns"]) == (7, 0.7, 700_000_000)
        assert (stored["stamp"].dtype, stored["adc"].dtype) == (np.float64, np.complex64)
        assert np.array_equal(stored["adc"], frame.adc)
        assert np.array_equal(stored["range_doppler"], frame.range_doppler.power_db)
        assert np.array_equal(stored["range_azimuth"], frame.range_azimuth.power_db)
        assert np.array_equal(stored["points"], frame.points)
        assert np.array_equal(stored["labels"], frame.labels)
        assert (stored["position"].tolist(), stored["velocity"].tolist()) == ([1, 2, 3], [4, 0, 0])
        assert stored["orientation"] == pytest.approx([0, 0, 0.5**0.5, 0.5**0.5])


def test_info_holds_the_sensor_the_axes_and_the_names(tmp_path, frame):
    with NpzWriter(tmp_path, SCENARIO):
        info = json.loads((tmp_path / "front/info.json").read_text())
    assert load_sensor(info["sensor"]) == SCENARIO.radar().sensor
    assert info["axes"]["range"] == frame.range_doppler.range.tolist()
    assert info["axes"]["range_rate"] == frame.range_doppler.columns.tolist()
    assert info["axes"]["azimuth"] == frame.range_azimuth.columns.tolist()
    assert (info["format_version"], info["objects"], info["classes"][2]) == (2, ["lead"], "car")


def test_what_was_not_asked_for_is_left_out(tmp_path, frame):
    with NpzWriter(tmp_path, SCENARIO) as writer:
        writer.write(replace(frame, adc=None, range_azimuth=None))
    with np.load(tmp_path / "front/000007.npz") as stored:
        assert {"adc", "range_azimuth", "range_doppler"} & set(stored) == {"range_doppler"}


def test_a_full_disk_leaves_no_part_of_a_frame(tmp_path, frame, monkeypatch):
    def fill_up(file, *_, **__):
        file.write(b"PK")
        raise OSError(errno.ENOSPC, "No space left on device")

    with NpzWriter(tmp_path, SCENARIO) as writer:
        writer.write(frame)
        monkeypatch.setattr(np.lib.format, "write_array", fill_up)
        with pytest.raises(OSError, match="No space"):
            writer.write(replace(frame, index=8))
    left = sorted((tmp_path / "front").iterdir())
    assert [path.name for path in left] == ["000007.npz", "info.json"]
    assert written_files(tmp_path / "front", FORMAT) == left
