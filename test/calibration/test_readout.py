import numpy as np
import pytest

from radar_sim_ros import ProcessingSettings, load_sensor
from radar_sim_ros.calibration.fit import Fit
from radar_sim_ros.calibration.readout import read_off
from radar_sim_ros.calibration.steps import step_of
from radar_sim_ros.clouds.cloud import CloudOptions
from radar_sim_ros.clouds.reading import read_clouds
from validation import astyx


@pytest.mark.parametrize("step", [0.0437, 0.25, 1.5])
def test_a_step_is_found_under_an_offset_and_a_second_rounding(step):
    values = np.rint(np.random.default_rng(0).normal(40, 8, 3000) / step) * step + 0.013
    assert step_of(values.round(2)) == pytest.approx(step, rel=2e-4)


@pytest.mark.parametrize("seed", range(10))
def test_values_that_were_not_rounded_have_no_step(seed):
    rng = np.random.default_rng(seed)
    few_targets = rng.uniform(1, 20, 2 + seed) + rng.normal(0, 0.003, (200, 1))
    assert step_of(rng.exponential(10, 10 + seed**4)) == step_of(few_targets.ravel()) == 0


@pytest.mark.skipif(not astyx.FRAMES.is_file(), reason="../shared/data/clouds/astyx is absent")
def test_a_measured_imaging_radar_gives_its_bins_to_a_sensor_with_others(tmp_path):
    astyx.convert(tmp_path, 60, 40)
    clouds = read_clouds(tmp_path / "points.npy", CloudOptions())
    waveform = {"slope": 16e12, "sample_rate": 12e6, "samples": 768, "chirp_interval": 150e-6}
    start = Fit(load_sensor({"preset": "awr1843", "waveform": waveform}), ProcessingSettings())
    fit = read_off(clouds, start, np.array([5.0, 30, 90]))
    settings, sensor = fit.processing, fit.sensor
    assert (settings.steps.range, settings.steps.level_db) == (0.075, 0.5)
    assert (settings.peak_grouping, settings.unfold_velocity) == (False, False)
    assert settings.min_level_db == ((0, 45),)
    assert sensor.waveform.range_resolution == pytest.approx(0.075)
    assert sensor.waveform.chirps == 128
    assert sensor.velocity_resolution == pytest.approx(0.0812, rel=1e-3)
