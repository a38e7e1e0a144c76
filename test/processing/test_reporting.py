import numpy as np
import pytest
from processing.analytic import Target, awr1843, cube, detect, process

from radar_sim_ros.cli.process import read_processing
from radar_sim_ros.errors import UserError
from radar_sim_ros.scenario.scenario import load_scenario

FEW = [Target(5, 1, -30, rcs_dbsm=-20), Target(12, -2, 10, rcs_dbsm=20), Target(20, 3, 40)]


def ranges(**settings):
    return sorted(np.rint(detect(awr1843(), FEW, **settings)["range"]))


def test_without_peak_grouping_a_target_gives_the_hann_windows_nine_cells():
    sensor = awr1843(frontend="ideal")
    target = Target(50 * sensor.waveform.range_resolution, 0, 20)
    (peak,) = detect(sensor, [target])
    cells = detect(sensor, [target], peak_grouping=False, min_level_db=peak["intensity"] - 20)
    assert cells["intensity"] - peak["intensity"] == pytest.approx(
        [0] + [-6.02] * 4 + [-12.04] * 4, abs=0.1
    )
    assert set(np.rint(cells["range"] / sensor.waveform.range_resolution)) == {49, 50, 51}
    assert set(np.rint(cells["velocity"] / sensor.velocity_resolution)) == {-1, 0, 1}
    assert np.degrees(cells["azimuth"]) == pytest.approx(20, abs=0.3)


@pytest.mark.parametrize("method", ["os", "ca", "fixed"])
@pytest.mark.parametrize("grouping", [True, False])
def test_noise_passes_at_the_false_alarm_rate(method, grouping):
    sensor, count = awr1843(), 0
    settings = {
        "cfar": {"method": method, "false_alarm_rate": 2e-3},
        "clutter": {"max_rcs_dbsm": -200},
        "peak_grouping": grouping,
        "targets_per_cell": 1,
    }
    for seed in range(8):
        processor, spectrum = process(sensor, cube(sensor, [], seed), **settings)
        count += len(processor.detect(spectrum))
    assert count == pytest.approx(8 * 128 * 255 * 2e-3, rel=0.25)


def test_an_offset_of_forty_log_range_gives_equal_targets_equal_levels():
    table = [(r, 40 * np.log10(r)) for r in (4, 8, 24)]
    found = detect(awr1843(), [Target(4), Target(8, 1), Target(24, 2)], level_offset_db=table)
    assert len(found) == 3
    assert np.ptp(found["intensity"]) < 0.5


def test_the_threshold_applies_to_the_reported_level_at_each_range():
    assert ranges() == [5, 12, 20]
    assert ranges(min_level_db=[(6, 0), (11, 200), (13, 200), (19, 0)]) == [5, 20]
    assert ranges(min_level_db=150, level_offset_db=[(13, 0), (19, 150)]) == [20]


def test_the_field_of_view_limits_each_coordinate():
    assert ranges(field_of_view={"range": [6, 19]}) == [12]
    assert ranges(field_of_view={"azimuth_deg": [-35, 35]}) == [5, 12]
    assert ranges(field_of_view={"velocity": [0, 5]}) == [5, 20]
    assert ranges(field_of_view={"elevation_deg": [5, 10]}) == []


def test_the_cap_keeps_the_strongest_or_the_nearest_of_what_would_be_reported():
    assert ranges(max_detections=1) == [12]
    assert ranges(max_detections=1, keep="nearest") == [5]
    assert ranges(max_detections=1, field_of_view={"azimuth_deg": [30, 50]}) == [20]
    assert ranges(max_detections=1, level_offset_db=[(13, 0), (19, 100)]) == [20]


def test_values_are_rounded_to_their_steps_and_the_position_follows():
    steps = {"range": 0.25, "velocity": 0.5, "azimuth_deg": 4, "level_db": 3, "rcs_db": 5}
    target = Target(11.31, -2.63, 33.3, rcs_dbsm=6.5)
    (point,) = detect(awr1843(), [target], steps=steps)
    assert [point[key] for key in ("range", "velocity", "rcs")] == [11.25, -2.5, 5]
    assert point["intensity"] % 3 == 0
    assert point["x"] + 1j * point["y"] == pytest.approx(11.25 * np.exp(1j * np.radians(32)))
    (point,) = detect(awr1843(), [target], steps={"position": 0.5})
    assert (point["x"], point["y"]) == (9.5, 6)


@pytest.mark.parametrize("range_rate", [-15, -3, 9, 14])
def test_velocity_is_unfolded_as_far_as_the_transmitters_allow(range_rate):
    (point,) = detect(awr1843(), [Target(15, range_rate, 20)], unfold_velocity=True)
    assert point["velocity"] == pytest.approx(range_rate, abs=0.02)


def radar_with(tmp_path, block, **keys):
    (tmp_path / "s.yaml").write_text(f"preset: awr1843\nprocessing: {block}\n")
    radar = {"name": "front", "sensor": str(tmp_path / "s.yaml"), **keys}
    return load_scenario({"objects": [], "radars": [radar]}).radar()


def test_a_radar_and_a_command_override_the_processing_of_their_sensor_file(tmp_path):
    own = {"steps": {"range": 0.2}}
    settings = radar_with(tmp_path, "{steps: {range: 1, level_db: 2}}", processing=own).processing
    assert (settings.steps.range, settings.steps.level_db) == (0.2, 2)
    (tmp_path / "p.yaml").write_text(str(own))
    assert read_processing(tmp_path / "p.yaml", str(tmp_path / "s.yaml")) == settings


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ("{min_level_db: [[9, 1], [3, 2]]}", "rising ranges"),
        ("{field_of_view: {range: [9, 1]}}", "lower value first"),
        ("[peak_grouping: false]", "s.yaml: processing: should be a mapping"),
        ("{processor: {code: mine.py, name: Mine}}", "s.yaml: processing: .* no `processor`"),
        ("{steps: {rang: 1}}", "did you mean 'range'"),
    ],
)
def test_bad_reporting_settings_are_refused(tmp_path, block, message):
    with pytest.raises(UserError, match=message):
        radar_with(tmp_path, block)
