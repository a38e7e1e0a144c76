from pathlib import Path

import numpy as np
import pytest
import trimesh
from matplotlib.patches import Polygon

from radar_sim_ros.plots.colours import distinct_colours
from radar_sim_ros.scene.catalogue import BUILT_IN


def material_at(axes, x, y):
    """The legend's entry whose hue the view from above has there, or None over nothing."""
    image = axes.images[0]
    pixels, (left, right, bottom, top) = image.get_array(), image.get_extent()
    row, column = (y - bottom) / (top - bottom), (x - left) / (right - left)
    *colour, alpha = pixels[int(row * pixels.shape[0]), int(column * pixels.shape[1])]
    legend = axes.figure.legends[0]
    keys = zip(legend.get_texts(), legend.get_patches(), strict=False)
    hues = {text.get_text(): np.array(patch.get_facecolor()[:3]) for text, patch in keys}
    return max(hues, key=lambda n: hues[n] @ colour / np.linalg.norm(hues[n])) if alpha else None


def test_geometry_motion_and_field_of_view_are_where_the_scenario_puts_them(
    radar_sim, write_scenario, figures
):
    trimesh.creation.box((2, 4, 1)).export("crate.stl")
    crate = {"name": "$crate_{$", "mesh": "crate.stl", "material": "wood", "position": [6, 5, 0]}
    cart = crate | {"name": "cart", "material": "vegetation", "velocity": [0, -3, 0]}
    radar = {"name": "front", "sensor": "awr1843", "position": [1, 0, 0], "rpy_deg": [0, 0, 90]}
    solver = {"fov_deg": [60, 20], "max_range": 20}
    write_scenario(objects=[crate, cart], radars=[radar], solver=solver, duration=4)
    outcome = radar_sim("preview scene.yaml --time 3")
    assert " ".join(outcome.out.splitlines()[2].split()) == "cart 2 x 4 x 1 6, -4, 0 12 vegetation"

    top = figures[0]["From"]
    places = [(6.9, 6.9), (7.1, 5), (6, 0), (5.1, -5.9)]
    assert [material_at(top, *place) for place in places] == ["wood", None, None, "vegetation"]
    (track,) = (line.get_xydata() for line in top.lines if len(line.get_xdata()) > 2)
    np.testing.assert_allclose(track[[0, -1]], [(6, 5), (6, -7)])
    (fan,) = (patch.get_xy() for patch in top.patches if isinstance(patch, Polygon))
    np.testing.assert_allclose([fan.min(axis=0), fan.max(axis=0)], [(-9, 0), (11, 20)], atol=1e-9)
    assert Path("preview.png").is_file()


def test_a_room_is_cut_open_and_objects_on_tf_rest_at_their_offsets(
    radar_sim, write_scenario, figures
):
    trimesh.creation.box((10, 8, 3)).export("room.stl")
    trimesh.creation.box((1, 1, 1)).export("crate.stl")
    room = {"name": "room", "mesh": "room.stl", "material": "brick", "position": [4, 0, 1.5]}
    crate = {"name": "crate", "mesh": "crate.stl", "material": "vegetation", "frame": "fork"}
    write_scenario(objects=[room, crate | {"position": [3, 2, 0.5]}])
    out = radar_sim("preview scene.yaml").out
    assert "rest offsets" in out and "crate (fork)" in out and "ceiling, at z = 2.99 m" in out
    top = figures[0]["From"]
    assert "crate (fork)" in "".join(text.get_text() for text in top.figure.texts)
    assert [material_at(top, 3, y) for y in (2, -2)] == ["vegetation", "brick"]


def test_a_mesh_in_millimetres_fills_the_whole_scene_and_focus_finds_it(
    radar_sim, write_scenario, figures
):
    trimesh.creation.box((4500, 1800, 1400)).export("car.stl")
    write_scenario(objects=[{"name": "car", "mesh": "car.stl"}])
    assert "4500 x 1800 x 1400" in radar_sim("preview scene.yaml").out
    assert radar_sim("preview scene.yaml --focus car --view -90 0").out.endswith("preview_2.png\n")
    assert np.ptp(figures[0]["From"].get_xlim()) < 50 < 4500 < np.ptp(figures[0]["The"].get_xlim())
    assert np.ptp(figures[1]["From"].get_xlim()) > 4500


def test_the_strongest_path_runs_to_the_reflector(radar_sim, write_scenario, figures):
    reflector = {"name": "target", "asset": "corner_reflector", "position": [5, 9, 1]}
    radar = {"name": "front", "sensor": "awr1843", "position": [5, 1, 1], "rpy_deg": [0, 0, 90]}
    write_scenario(
        objects=[reflector | {"rpy_deg": [0, 0, 90]}], radars=[radar], solver={"rays": 2000}
    )
    assert radar_sim("preview scene.yaml --paths 1").status == 0
    (route,) = (line.get_xydata() for line in figures[0]["From"].lines if line.get_marker() == ".")
    np.testing.assert_allclose(route[[0, -1]], [(5, 1), (5, 1)])
    assert np.abs(route[1:-1] - (5, 9)).max() < 0.15


def test_waypoints_are_followed_and_an_object_shows_only_while_it_is_there(
    radar_sim, write_scenario, figures
):
    trimesh.creation.box((1, 1, 1)).export("crate.stl")
    Path("course.csv").write_text("t,x,y\n0,5,0\n4,5,4\n8,5,8\n")
    crate = {"name": "crate", "mesh": "crate.stl", "material": "wood", "waypoints": "course.csv"}
    write_scenario(objects=[crate | {"appear": 2}], duration=None)
    assert "Not there at this time: crate." in radar_sim("preview scene.yaml").out
    assert "not there at 0 s" in radar_sim("preview scene.yaml --focus crate").err
    radar_sim("preview scene.yaml --time 3")
    before, after = (figure["From"] for figure in figures)
    assert (material_at(after, 5, 3), np.any(before.images[0].get_array())) == ("wood", False)
    (track,) = (line.get_xydata() for line in after.lines if len(line.get_xdata()) > 2)
    np.testing.assert_allclose(track[[0, -1]], [(5, 2), (5, 8)], atol=1e-6)


def test_an_empty_scene_shows_its_radar(radar_sim, write_scenario, figures):
    write_scenario(objects=[])
    assert radar_sim("preview scene.yaml").status == 0
    assert figures[0]["From"].get_xlim()[1] > 28


def test_a_dozen_materials_have_colours_that_differ():
    colours = distinct_colours(list(BUILT_IN)[:12])
    distances = np.linalg.norm(colours[:, None] - colours, axis=-1)
    assert distances[np.triu_indices(12, 1)].min() > 0.2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--focus leed", "did you mean 'lead'"),
        ("--time -1", "--time -1"),
        ("--time nan", "--time nan"),
        ("--view 0 120", "--view"),
        ("-o scene.yaml --overwrite", "ends in one of"),
    ],
)
def test_a_mistake_is_named(radar_sim, write_scenario, options, message):
    write_scenario()
    outcome = radar_sim(f"preview scene.yaml {options}")
    assert outcome.status == 1 and message in outcome.err
    assert not list(Path().glob("*.png"))
