"""A bag whose radar was tuned while it was recorded."""

from pathlib import Path

import numpy as np
import pytest

from radar_sim_ros import Recording, Simulator, UserError
from radar_sim_ros.cli.export_cubes import export_recording
from radar_sim_ros.cli.plot import PlotOptions, Plotter
from radar_sim_ros.recording.bag_writer import BagWriter
from radar_sim_ros.recording.tuned import periods
from radar_sim_ros.scenario.tuning import tuned

SENSOR = {"preset": "awr1843", "waveform": {"chirps": 16}}
SCENE = {
    "objects": [{"name": "post", "asset": "corner_reflector", "position": [9, 1, 0]}],
    "radars": [{"name": "front", "sensor": SENSOR, "outputs": ["adc", "range_doppler"]}],
    "solver": {"rays": 500, "max_depth": 1},
}
RAIN = {"weather.rain_mm_h": 5}
WAVEFORM = RAIN | {"front.waveform.chirps": 32, "front.position": [1.0, 0.0, 0.0]}
STEPS = [{}, RAIN, WAVEFORM, WAVEFORM, WAVEFORM | {"front.processing.max_detections": 1}]


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    folder, simulator = tmp_path_factory.mktemp("tuned"), Simulator(SCENE)
    original = simulator.scenario
    with BagWriter(folder, original) as writer:
        for index, values in enumerate(STEPS):
            scenario = tuned(original, values)
            simulator.retune(scenario.radars, scenario.weather)
            writer.describe(scenario)
            writer.write(simulator.frame(index))
    return folder


def test_each_frame_is_read_with_the_settings_that_made_it(bag):
    recording = Recording(bag)
    radars = recording.radars
    assert list(radars) == ["front__1", "front__2", "front__3"]
    assert [radar.indices.tolist() for radar in radars.values()] == [[0, 1], [2, 3], [4]]
    assert [air["rain_mm_h"] for air in radars["front__1"].weather] == [0, 5]
    assert [radar.processing.max_detections for radar in radars.values()] == [2048, 2048, 1]
    frames = list(recording.select("front"))
    assert [frame.pose.position[0] for frame in frames] == [0, 0, 1, 1, 1]
    for frame in frames:
        assert frame.adc.shape == radars[frame.radar].sensor.cube_shape
        assert np.array_equal(frame.range_doppler.columns, radars[frame.radar].axes.range_rate)
    with pytest.raises(UserError, match="choose one of front__1 to front__3"):
        recording.radar("front")


def test_plot_and_export_use_the_settings_of_their_frames(bag, tmp_path):
    plotter = Plotter(Recording(bag), PlotOptions(frame=4))
    (point,) = plotter.frame(plotter.position, ["points"]).points
    assert point["range"] == pytest.approx(np.hypot(8, 1), abs=0.2)
    with pytest.raises(UserError, match="choose one"):
        export_recording(bag, tmp_path / "all.bin", "front", None, None, False)
    export_recording(bag, tmp_path / "a.bin", "front__2", None, None, False)
    samples = np.prod(Recording(bag).radar("front__2").sensor.cube_shape)
    assert Path(tmp_path / "a.bin").stat().st_size == 2 * 4 * samples


def test_settings_that_are_logged_late_or_after_a_restart_find_their_first_frame():
    messages = [
        (logged, {"from_stamp_ns": stamp, "weather": {}, "sensor": name})
        for logged, stamp, name in [(105, 0, "a"), (122, 20, "b"), (139, 10, "c"), (145, 15, "d")]
    ]
    found = periods(messages, np.array([0, 10, 20, 0, 10, 20]), np.arange(100, 160, 10))
    starts = [(period.settings["sensor"], period.positions.start) for period in found]
    assert starts == [("a", 0), ("b", 2), ("c", 4), ("d", 5)]
