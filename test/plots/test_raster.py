import numpy as np
import pytest

from radar_sim_ros.plots import raster
from radar_sim_ros.plots.raster import NOTHING, Projection, rasterise

BOX = np.array([[-5.0, -5, -5], [5, 5, 5]])
ABOVE = Projection(Projection.looking_from(-90, 90), BOX, 100, 100)


def drawn(view, *triangles):
    vertices = np.array(triangles, float).reshape(-1, 3)
    return rasterise(view, vertices, np.arange(len(vertices)).reshape(-1, 3))[0]


@pytest.mark.parametrize("offset", [0, 5e6], ids=["at the origin", "in UTM coordinates"])
def test_each_pixel_shows_what_a_ray_through_it_meets_first_within_the_box(offset, monkeypatch):
    monkeypatch.setattr(raster, "BATCH", 200)
    triangles = np.random.default_rng(1).uniform(-9, 9, (12, 3, 3))
    view = Projection(Projection.looking_from(200, 40), BOX, 90, 60)
    rows, columns = np.indices((60, 90)) + 0.5
    pixels = np.stack([columns, rows, 0 * rows], axis=-1) * view.pixel + view.bounds[0]
    origins, towards_eye = pixels @ view.axes.T, view.axes[:, 2]
    best, expected = np.full((60, 90), -np.inf), np.full((60, 90), NOTHING)
    for number, (a, b, c) in enumerate(triangles):
        solution = (origins - a) @ np.linalg.inv([b - a, c - a, -towards_eye])
        u, v, along = np.moveaxis(solution, -1, 0)
        inside = (np.abs(origins + along[..., None] * towards_eye) <= 5).all(axis=-1)
        hit = (u >= 0) & (v >= 0) & (u + v <= 1) & inside & (along > best)
        best[hit], expected[hit] = along[hit], number
    seen = drawn(Projection(view.axes, BOX + offset, 90, 60), *(triangles + offset))
    assert len(np.unique(expected)) > 6
    # A triangle that is seen nearly edge on is drawn by its edges.
    assert np.mean(seen != expected) < 0.01


def test_from_above_x_is_right_and_y_up_and_walls_and_specks_show():
    ground = [(-1e4, -1e4, 0), (1e4, -1e4, 0), (0, 1e4, 0)]
    wall = [(2.05, -1e6, 0), (2.05, 1e6, 3), (2.05, -1e6, 3)]
    speck = [(-3.05, 4.05, 1), (-3.049, 4.05, 1), (-3.05, 4.051, 1)]
    expected = np.zeros((100, 100), int)
    expected[:, 70], expected[90, 19] = 1, 2
    np.testing.assert_array_equal(drawn(ABOVE, ground, wall, speck), expected)
    assert (drawn(ABOVE) == NOTHING).all()
