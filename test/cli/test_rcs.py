import json
from pathlib import Path

import numpy as np
import pytest
import trimesh

from radar_sim_ros.pipeline.rcs import RcsRange, View
from radar_sim_ros.sensor import load_sensor


def test_a_small_plate_has_its_closed_form_rcs_at_every_far_range(radar_sim):
    line = "rcs plate --size 0 0.05 0.05 --aspect 180 --ranges 20 200 --step 90 --json"
    for sensor in ("awr1843", "iwr6843"):
        table = json.loads(radar_sim(f"{line} --sensor {sensor}").out)
        expected = 4 * np.pi * 0.05**4 / load_sensor(sensor).waveform.wavelength ** 2
        assert table["range_m"] == [20, 110, 200]
        assert table["rcs_dbsm"] == pytest.approx([10 * np.log10(expected)] * 3, abs=0.1)


def test_aspect_runs_from_x_towards_y_and_elevation_is_upward(radar_sim):
    # Turned like this, the reflector faces +y and 40 degrees up.
    line = "rcs corner_reflector --rpy 0 40 -90 --elevation 40 --step 90"
    rows = np.loadtxt(radar_sim(line).out.splitlines()[2:6])
    assert rows[:, 0].tolist() == [0, 90, 180, 270]
    assert rows[1, 1] == pytest.approx(14.5, abs=0.5)
    assert rows[[0, 2, 3], 1].max() < 5
    assert Path("rcs.png").read_bytes().startswith(b"\x89PNG")


def test_a_mesh_far_from_its_origin_is_measured_from_its_centre(radar_sim):
    trimesh.creation.box((50, 50, 50)).apply_translation((9e4, 2e4, 5e3)).export("cube.stl")
    table = json.loads(
        radar_sim("rcs cube.stl --scale 0.001 --material metal --step 90 --json").out
    )
    assert table["rcs_dbsm"] == pytest.approx([7.2] * 4, abs=0.2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("carr", "car"),
        ("missing.obj", "no file"),
        ("ground", "endless"),
        ("bus --range 3", "further away"),
        ("car --range 10 --ranges 5 20", "either"),
        ("car --ranges 20 5", "nearer one first"),
        ("car --range nan", "above 0"),
        ("car --step 0", "--step"),
        ("car --step 0.001", "--step"),
        ("car --elevation 91", "--elevation"),
        ("car --material cheese", "cheese"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_picture(radar_sim, arguments, message):
    outcome = radar_sim(f"rcs {arguments}")
    assert outcome.status == 1
    assert message in outcome.err
    assert not list(Path().iterdir())


def test_a_table_saved_as_csv_gives_a_point_target_the_same_rcs(radar_sim):
    Path("table.csv").write_text(radar_sim("rcs sign --step 120 --csv").out)
    table = np.loadtxt("table.csv", delimiter=",", skiprows=1)
    target = RcsRange({"rcs_dbsm": "table.csv"}, load_sensor("awr1843"))
    levels = target.dbsm([View(30, aspect) for aspect in table[:, 0]])
    assert list(levels) == pytest.approx(table[:, 1], abs=0.1)
