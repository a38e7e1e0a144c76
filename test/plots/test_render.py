import numpy as np

from radar_sim_ros.plots.render import Beam, Camera, Renderer
from radar_sim_ros.scene.loading import load_models
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.objects import SceneObject

ORIGIN = np.array([5e5, 4e6, 0.0])
CAMERA = Camera(State(ORIGIN), width=160, height=120, fov_deg=60)


def render(*boxes):
    objects = [SceneObject(name=m, asset="box", material=m, size=(s, s, s)) for m, s, _ in boxes]
    states = [State(ORIGIN + place) for _, _, place in boxes]
    renderer = Renderer(load_models(objects, {}, "view"))
    return renderer.render(CAMERA, states, 0.0, Beam(CAMERA.pose, 30, 120)).astype(int)


def test_a_body_is_drawn_where_the_camera_projects_it():
    place = np.array([20.0, 6, 3])
    rows, columns = np.nonzero((render(("brick", 1, place)) != render()).any(axis=-1))
    (expected,) = CAMERA.project(ORIGIN + place[None])
    np.testing.assert_allclose([columns.mean() + 0.5, rows.mean() + 0.5], expected, atol=0.5)
    assert (expected < [80, 60]).all()


def test_the_nearer_body_hides_the_farther_in_either_order():
    near, far = ("vegetation", 1, (10, 0, 0)), ("brick", 6, (20, 0, 0))
    picture = render(near, far)
    np.testing.assert_array_equal(picture, render(far, near))
    assert picture[60, 80, :3].argmax() == 1
    assert picture[60, 95, :3].argmax() == 0


def test_an_endless_ground_reaches_the_horizon_far_from_its_origin():
    renderer = Renderer(load_models([SceneObject(name="ground", asset="ground")], {}, "view"))
    ground = State(ORIGIN + np.array([-3000, 500, -8]))
    picture = renderer.render(CAMERA, [ground], 0.0, Beam(CAMERA.pose, 30, 120))
    is_sky = (picture == render()).all(axis=-1)
    assert is_sky[:59].all()
    assert not is_sky[60:].any()
