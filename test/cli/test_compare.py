import json
import re
from pathlib import Path

import numpy as np
import pytest

from radar_sim_ros import Recording


@pytest.fixture
def simulated(radar_sim, write_scenario):
    """`out`, and its two cubes as the capture `adc.npy`."""
    write_scenario()
    assert radar_sim("run scene.yaml -o out").status == 0
    cubes = np.array([frame.adc for frame in Recording("out")])
    np.save("adc.npy", cubes)
    return cubes


def scores(outcome):
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)


def test_a_capture_is_the_same_as_itself_at_any_gain(radar_sim, simulated):
    np.save("adc.npy", 1e-3 * simulated)
    found = scores(radar_sim("compare adc.npy out --json"))
    assert found["frames"] == 2
    assert found["simulated"]["rmse"] < 1e-4
    assert Path(found["picture"]).is_file()


def test_a_car_in_another_place_scores_worse_on_the_moving_cells(
    radar_sim, simulated, write_scenario
):
    write_scenario(seed=1)
    radar_sim("run scene.yaml -o again")
    write_scenario(seed=1, car={"position": [20, 0, 0]})
    radar_sim("run scene.yaml -o moved")
    again, moved = (
        scores(radar_sim(f"compare adc.npy {name} --json")) for name in ("again", "moved")
    )
    assert again["simulated"]["moving_rmse"] < 0.5 * moved["simulated"]["moving_rmse"]
    assert again["a constant image"] == moved["a constant image"]


def test_two_captures_are_compared_as_far_as_both_go(radar_sim, simulated):
    radar_sim("export out -o adc.bin")
    np.save("one.npy", simulated[0])
    assert "give --sensor" in radar_sim("compare one.npy adc.bin --lanes 2").err
    outcome = radar_sim("compare one.npy adc.bin --lanes 2 --sensor adc.sensor.yaml")
    assert "1 of 1 measured and 2 simulated frames" in outcome.out


def test_another_waveform_is_refused(radar_sim, simulated):
    Path("other.yaml").write_text("{preset: awr1843, waveform: {chirps: 32, slope: 30e12}}")
    outcome = radar_sim("compare adc.npy out --sensor other.yaml")
    assert "simulate the waveform that was measured" in outcome.err
    assert not Path("compare.png").exists()


@pytest.mark.parametrize("command", ["compare adc.npy gappy", "export gappy -o adc.bin"])
def test_a_recording_with_a_frame_missing_is_refused(radar_sim, simulated, command):
    radar_sim("run scene.yaml -o gappy --format npz --frames 3")
    Path("gappy/front/000001.npz").unlink()
    assert "frames are missing after frame 0" in radar_sim(command).err


def test_clouds_in_a_table_equal_the_recording_that_they_came_from(radar_sim, write_scenario):
    write_scenario()
    assert radar_sim("run scene.yaml -o bag").status == 0
    rows = [
        f"{frame.index},{-p['y']},{p['x']},{p['z']},{p['velocity']},{p['intensity'] + 50}"
        for frame in Recording("bag")
        for p in frame.points
    ]
    Path("log.txt").write_text("\n".join(rows))
    columns = "frame=1,y=-2,x=3,z=4,velocity=5,level=6"
    report = json.loads(radar_sim(f"compare log.txt bag --columns {columns} --json").out)
    assert report["mean_distance"] < 0.01
    assert Path(report["picture"]).is_file()
    assert "--lanes is not for clouds" in radar_sim("compare bag bag --lanes 2").err


def test_maps_in_arrays_equal_the_recording_at_any_gain(radar_sim, write_scenario):
    write_scenario()
    assert radar_sim("run scene.yaml -o out --format npz").status == 0
    maps = [frame.range_azimuth for frame in Recording("out")]
    np.save("maps.npy", [each.power_db[:, ::-1].astype(float) + 90 for each in maps])
    report = radar_sim(f"compare maps.npy out --extent 0 {maps[0].range[-1]} 90 -90 --bands 0,8,30")
    assert re.search(r"8-30 m +(\S+) +\1 +0.00", report.out)
    assert float(re.search(r"mean distance +(\S+)", report.out)[1]) < 0.01


def test_a_capture_is_mapped_with_the_recordings_own_windows(radar_sim):
    sensor = {"preset": "awr1843", "waveform": {"chirps": 16}}
    sensor["processing"] = {"range_window": "rectangular", "azimuth_window": "rectangular"}
    scene = {
        "objects": [{"name": "post", "rcs_dbsm": 20, "position": [9, 1, 0]}],
        "radars": [{"name": "front", "sensor": sensor}],
        "solver": {"rays": 500, "max_depth": 1},
    }
    Path("scene.yaml").write_text(json.dumps(scene))
    assert radar_sim("run scene.yaml -o out --frames 2").status == 0
    np.save("adc.npy", np.array([frame.adc for frame in Recording("out")]))
    report = radar_sim("compare adc.npy out --kind maps --axes frames,samples,chirps,channels")
    assert float(re.search(r"mean distance +(\S+)", report.out)[1]) < 0.01
