import pytest
from sensor.profiles import PROFILE

from radar_sim_ros import ProcessingSettings, load_scenario, load_sensor
from radar_sim_ros.calibration.fit import Fit


@pytest.mark.parametrize(
    "source", ["cascade", "my.cfg", {"preset": "awr2944", "frontend": "ideal"}]
)
def test_the_file_gives_a_scenario_the_same_sensor_and_processing(tmp_path, source):
    (tmp_path / "my.cfg").write_text(PROFILE)
    fit = Fit(load_sensor(source, tmp_path), ProcessingSettings()).noting("a name\nof: two lines")
    fit = fit.with_sensor(tx_power_dbm=3).with_processing(min_level_db=9, steps={"range": 0.1})
    (tmp_path / "fit.yaml").write_text(fit.text())
    radars = [{"name": "front", "sensor": str(tmp_path / "fit.yaml")}]
    radar = load_scenario({"objects": [], "radars": radars}).radar()
    assert (radar.sensor, radar.processing) == (fit.sensor, fit.processing)
