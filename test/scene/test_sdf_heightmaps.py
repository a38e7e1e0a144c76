"""Terrain has the place, the direction and the heights that Gazebo draws it with."""

import numpy as np
import pytest
import trimesh
from PIL import Image
from scene.sdf_files import link, model, world, write
from scene.test_sdf_scenarios import models_of, scenario_of

from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.importers.sdf.bodies import read_bodies
from radar_sim_ros.scene.importers.sdf.geometry import BodyBuilder

LEVELS = np.array([[40, 40, 200], [40, 100, 40], [80, 40, 40]], np.uint8)
SIZE = "<size>20 10 5</size>"


def terrain(file, keys=SIZE, pose=""):
    shape = f"<heightmap><uri>{file.name}</uri><texture><diffuse>no.png</diffuse></texture>{keys}"
    hill = model(inner=pose + link(inner=pose, shape=f"{shape}</heightmap>", visual=pose))
    (body,) = read_bodies(write(file.with_name("it.sdf"), world(hill))).bodies
    (surface,) = BodyBuilder().build(body).links[0].surfaces
    return trimesh.Trimesh(body.pose.to_parent(surface.vertices), surface.triangles)


def heights(mesh):
    return {(round(x, 6), round(y, 6)): z for x, y, z in mesh.vertices.tolist()}


@pytest.mark.parametrize("kind", ["L", "P", "LA", "RGB", "RGBA", "16 bit"])
def test_an_images_top_is_north_and_its_brightest_pixel_has_the_full_height(tmp_path, kind):
    deep = Image.fromarray(LEVELS.astype(np.uint16) * 301)
    grey = Image.fromarray(LEVELS)
    (deep if kind == "16 bit" else grey.convert(kind)).save(tmp_path / "a.png")
    mesh = terrain(tmp_path / "a.png", SIZE + "<pos>100 200 -1</pos>")
    found = heights(mesh)
    corners = [(110, 205), (100, 200), (90, 195), (90, 205), (110, 195)]
    assert [found[corner] for corner in corners] == pytest.approx([4, 1.5, 1, 0, 0])
    assert mesh.area_faces @ mesh.face_normals[:, 2] == pytest.approx(200)


def test_terrain_is_scenery_of_soil_whatever_its_name(tmp_path):
    Image.fromarray(LEVELS).save(tmp_path / "a.png")
    content = model("car_park", link(shape=f"<heightmap><uri>a.png</uri>{SIZE}</heightmap>"))
    (found,) = models_of(scenario_of(write(tmp_path / "it.sdf", content)))
    assert (found.category, found.links[0].surfaces[0].material) == ("scenery", "soil")


def test_sixteen_bits_keep_their_finest_step(tmp_path):
    Image.fromarray(np.array([[65535, 1], [0, 0]], np.uint16)).save(tmp_path / "a.png")
    assert heights(terrain(tmp_path / "a.png"))[10, 5] == pytest.approx(5 / 65535)


def test_poses_do_not_move_terrain_and_a_black_image_is_flat(tmp_path):
    Image.new("L", (3, 3)).save(tmp_path / "a.png")
    mesh = terrain(tmp_path / "a.png", SIZE + "<pos>0 0 -7</pos>", "<pose>1 2 -7 0 0 1</pose>")
    assert mesh.bounds == pytest.approx(np.array([[-10, -5, -7], [10, 5, -7]]))


def test_a_geotiff_keeps_its_lowest_elevation_and_is_made_square(tmp_path):
    metres = np.array([[810, 800, 900], [-32768, 850, np.nan]], np.float32)
    Image.fromarray(metres).save(tmp_path / "a.tif", tiffinfo={42113: "-32768"})
    found = heights(terrain(tmp_path / "a.tif", "<size>20 20 50</size><pos>0 0 -800</pos>"))
    rows = [[found[x, y] for x in (-10, 0, 10)] for y in (10, 0, -10)]
    assert np.array(rows) == pytest.approx(np.array([[5, 0, 50], [0, 25, 0], [0, 0, 0]]))


@pytest.mark.parametrize(
    ("name", "side", "keys", "message"),
    [
        ("a.dem", 0, SIZE, "a.dem is no PNG, JPEG or GeoTIFF; convert it"),
        ("a.png", 0, SIZE, "a.png: cannot be read"),
        ("a.tif", 3, "", "a.tif needs a <size>"),
        ("a.png", 3, "<size>0 1 1</size>", "positive <size>"),
        ("a.png", 1, SIZE, "at least 2 by 2"),
        ("a.png", 4097, SIZE, "has 33,554,432 triangles and the limit"),
    ],
)
def test_terrain_that_cannot_be_read_is_refused_by_name(tmp_path, name, side, keys, message):
    (file := tmp_path / name).touch()
    if side:
        Image.new("1", (side, side)).save(file)
    with pytest.raises(UserError, match=message):
        terrain(file, keys)
