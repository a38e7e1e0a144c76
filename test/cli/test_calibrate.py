import json
from pathlib import Path

import numpy as np
import pytest

from radar_sim_ros import Simulator, load_scenario
from radar_sim_ros.processing.reporting import at_range

CAPTURE = Path(__file__).parents[3] / "shared/data/adc/uw_mlms001/000012.mat"
SENSOR = {"preset": "awr1843", "waveform": {"chirps": 64}}
SOLVER = {"rays": 1000, "max_depth": 1}


def scene(sensor, objects, seed=0, **radar):
    radars = [{"name": "front", "sensor": sensor, **radar}]
    return {"seed": seed, "duration": 0.8, "objects": objects, "radars": radars, "solver": SOLVER}


def field(seed):
    """Still points of many strengths. Each seed shifts them, and keeps their distribution."""
    counts = np.arange(300)[:, None] * [0.8191725, 0.6710436, 0.5497005]
    shares = (counts + np.random.default_rng(seed).random(3)) % 1
    return [
        {"name": f"p{n}", "rcs_dbsm": 40 * c - 45, "position": [2 + 32 * a, 36 * b - 18, 0]}
        for n, (a, b, c) in enumerate(shares.tolist())
    ]


def calibrated(radar_sim, measured, start, options=""):
    """The radar that a scenario gets by naming the fitted file, and the report."""
    Path("start.yaml").write_text(json.dumps(start))
    done = radar_sim(f"calibrate {measured} --scene start.yaml -o fit.yaml --json {options}")
    assert done.status == 0, done.err
    assert Path("fit.png").is_file()
    return load_scenario(scene("fit.yaml", [])).radar(), json.loads(done.out)


def recovered(radar_sim, truth, options="", start_with=()):
    Path("real.yaml").write_text(json.dumps(scene(truth, field(1), 1, **DRIVING)))
    assert radar_sim("run real.yaml -o real --format npz").status == 0
    start = scene(SENSOR, field(2), 2, processing=dict(start_with), **DRIVING)
    return calibrated(radar_sim, "real", start, f"--simulate 8 {options}")


DRIVING = {"velocity": [11, 0, 0], "outputs": ["points"]}


def test_a_detector_of_cells_is_recovered_from_the_clouds_of_another_scene(radar_sim):
    offset = [[5, 10], [25, 30]]
    processing = {
        "peak_grouping": False,
        "targets_per_cell": 1,
        "level_offset_db": offset,
        "min_level_db": 40,
        "steps": {"level_db": 0.5, "azimuth_deg": 2},
        "field_of_view": {"azimuth_deg": [-41, 41]},
    }
    truth = SENSOR | {"tx_power_dbm": 18, "processing": processing}
    view = {"range": [0.1, 20], "elevation_deg": [-20, 20]}
    radar, report = recovered(radar_sim, truth, start_with={"field_of_view": view})
    fitted, ranges = radar.processing, np.array([8, 15, 22])
    assert (fitted.peak_grouping, fitted.targets_per_cell) == (False, 1)
    assert (fitted.steps.level_db, fitted.steps.azimuth_deg) == (0.5, 2)
    assert (fitted.min_level_db, fitted.unfold_velocity) == (((0, 40),), False)
    assert fitted.field_of_view.azimuth_deg == pytest.approx((-40, 40), abs=0.2)
    # The scenario's limits stay, except the one that measured points exceed.
    assert fitted.field_of_view.elevation_deg == (-20, 20)
    assert fitted.field_of_view.range[0] >= 0.1 and 24 < fitted.field_of_view.range[1] < 30
    # Only the sum of the two can be known.
    total = radar.sensor.tx_power_dbm + at_range(fitted.level_offset_db, ranges)
    assert total == pytest.approx(18 + at_range(offset, ranges), abs=2)
    assert radar.sensor.waveform == load_scenario("real.yaml").radar().sensor.waveform
    distances = report["errors"]["mean distance"]
    assert distances["after"] < 0.6 * distances["before"]


def test_sensitivity_a_cap_and_unfolding_are_recovered_from_peaks_with_their_snr(radar_sim):
    processing = {
        "min_level_db": 12,
        "unfold_velocity": True,
        "steps": {"range": 0.1, "velocity": 0.25},
        "max_detections": 55,
        "keep": "nearest",
    }
    radar, _ = recovered(
        radar_sim, SENSOR | {"tx_power_dbm": 19, "processing": processing}, "--snr"
    )
    fitted = radar.processing
    assert (fitted.peak_grouping, fitted.unfold_velocity) == (True, True)
    assert (fitted.steps.range, fitted.steps.velocity, fitted.steps.level_db) == (0.1, 0.25, 0)
    assert (fitted.max_detections, fitted.keep) == (55, "nearest")
    assert at_range(fitted.min_level_db, 10) == pytest.approx(12, abs=0.5)
    assert fitted.level_offset_db == ((0, 0),)
    assert radar.sensor.tx_power_dbm == pytest.approx(19, abs=2)


FRONTEND = {
    "noise_figure_db": 19,
    "gain_db": 36,
    "highpass": [250e3, 500e3],
    "passband": 0.75,
    "late_noise_share": 0.05,
    "leakage": {"isolation_db": 25, "range": 0.1},
    "gain_error_db": 0,
    "phase_error_deg": 0,
    "channel_gain_db": [1, -1, 0.5, 0, -2, 1.5, 0, 0],
    "channel_phase_deg": [20, -20, 5, -5, 40, -40, 0, 0],
}


def reflector(distance):
    return [{"name": "corner", "rcs_dbsm": 0, "position": [0.96 * distance, 0.28 * distance, 0]}]


def capture(waveform=()):
    sensor = SENSOR | {"waveform": SENSOR["waveform"] | dict(waveform)}
    simulator = Simulator(scene(sensor | {"frontend": FRONTEND}, reflector(6), 5, outputs=["adc"]))
    np.save("real.npy", np.array([frame.adc for frame in simulator.frames(5)]))
    return sensor


@pytest.mark.parametrize(
    "waveform", [{}, {"mimo": "ddm", "chirps": 96}, {"adc": "real", "mimo": "bpm"}], ids=str
)
def test_a_front_end_is_recovered_from_cubes_with_a_reflector(radar_sim, waveform):
    start = scene(capture(waveform), reflector(6.03))
    radar, report = calibrated(
        radar_sim, "real.npy", start, "--axes frames,samples,chirps,channels"
    )
    fitted = radar.sensor.frontend
    assert (fitted.noise_figure_db, fitted.gain_db) == pytest.approx((19, 36), abs=0.4)
    assert fitted.highpass == pytest.approx(FRONTEND["highpass"], rel=0.1)
    assert (fitted.passband, fitted.late_noise_share) == pytest.approx((0.75, 0.05), abs=0.02)
    assert fitted.leakage.isolation_db == pytest.approx(25, abs=1.5)
    assert fitted.leakage.range == pytest.approx(0.1, abs=0.01)
    assert fitted.channel_gain_db == pytest.approx(FRONTEND["channel_gain_db"], abs=0.05)
    assert fitted.channel_phase_deg == pytest.approx(FRONTEND["channel_phase_deg"], abs=0.5)
    assert all(own["after"] < own["before"] / 4 for own in report["errors"].values())


def test_a_reflector_that_is_not_in_the_capture_is_refused_and_nothing_is_written(radar_sim):
    Path("start.yaml").write_text(json.dumps(scene(capture(), reflector(12))))
    done = radar_sim("calibrate real.npy --scene start.yaml -o fit.yaml")
    assert "no still echo 20 dB over the noise" in done.err
    assert sorted(path.name for path in Path().iterdir()) == ["real.npy", "start.yaml"]
    assert (
        "is the input"
        in radar_sim("calibrate real.npy --scene start.yaml -o start.yaml --overwrite").err
    )


@pytest.mark.skipif(not CAPTURE.is_file(), reason="../shared/data/adc/uw_mlms001 is absent")
def test_a_measured_frame_gives_its_noise_to_a_front_end_with_no_filters(radar_sim):
    plain = {"highpass": [], "passband": 1, "late_noise_share": 0, "gain_db": 10, "leakage": None}
    radar, report = calibrated(
        radar_sim, CAPTURE, scene({"preset": "awr1843", "frontend": plain}, [])
    )
    sensor = radar.sensor
    counts = sensor.noise_power * sensor.noise_shape / sensor.adc_scale**2
    assert np.median(counts) == pytest.approx(57, rel=0.1)
    assert max(counts[[0, -1]]) < 57 / 5
    assert report["errors"]["noise over the band, dB"]["after"] < 1
