import numpy as np
import pytest
import trimesh
from matplotlib.path import Path

from radar_sim_ros.scene.assets import ASSETS
from radar_sim_ros.scene.model import Progress
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.objects import SceneObject

VEHICLES = ["car", "hatchback", "estate", "suv", "pickup", "van", "truck", "bus"]
WHEELED = [*VEHICLES, "motorcycle", "cyclist"]
PEOPLE = ["pedestrian", "standing_person", "seated_person"]
SOLID = [*WHEELED, *PEOPLE, "quadcopter", "building", "pole", "guard_rail"]
STANDING = [*SOLID, "sign", "tree", "parked_bicycle"]
CENTRED = ["box", "plate", "sphere", "cylinder"]


def traced(model):
    return [link for link in model.links if not link.scatterers]


@pytest.mark.parametrize("name", STANDING + CENTRED)
@pytest.mark.parametrize("stretch", [(1, 1, 1), (1.3, 0.9, 0.8), (0.7, 1.2, 1.1)])
def test_an_asset_fills_its_box(load, name, stretch):
    size = np.multiply(ASSETS[name].size, stretch)
    lift = np.array([0, 0, size[2] / 2 if name in STANDING else 0])
    bounds = load(asset=name, size=tuple(size)).bounds
    np.testing.assert_allclose(bounds, [lift - size / 2, lift + size / 2], atol=1e-3)


@pytest.mark.parametrize("name", [*SOLID, "box", "sphere", "cylinder"])
def test_a_solid_is_closed_and_has_no_repeated_or_collapsed_face(load, name):
    for link in traced(load(asset=name)):
        mesh = trimesh.Trimesh(link.vertices, link.triangles)
        assert all(mesh.unique_faces())
        assert mesh.is_volume
        # A pole needs narrow sides to look round at a wavelength of 4 mm.
        assert np.degrees(mesh.face_angles.min()) > (0.05 if name == "pole" else 0.5)


def test_the_top_of_the_ground_is_at_zero(load):
    plane, slab = (load(asset="ground", size=(4, 2, depth)) for depth in (0, 0.5))
    np.testing.assert_array_equal(plane.bounds, [[-2, -1, 0], [2, 1, 0]])
    np.testing.assert_array_equal(slab.bounds, [[-2, -1, -0.5], [2, 1, 0]])


def test_the_corner_reflector_has_perpendicular_edges_from_its_apex_and_opens_to_minus_x(load):
    apex, *edges = load(asset="corner_reflector", size=(0.2, 0.2, 0.2)).links[0].vertices
    np.testing.assert_array_equal(apex, 0)
    np.testing.assert_allclose(np.inner(edges, edges), 0.04 * np.eye(3), atol=1e-12)
    np.testing.assert_allclose(np.sum(edges, axis=0), [-0.2 * 3**0.5, 0, 0], atol=1e-12)


@pytest.mark.parametrize("name", WHEELED)
@pytest.mark.parametrize("scale", [1, 0.25])
def test_a_tread_moves_at_zero_to_twice_the_speed_and_agrees_with_its_twist(load, name, scale):
    model, start = load(asset=name, scale=scale), State(velocity=np.array([10.0, 0, 0]))
    body = start.advanced(0.37)
    now, before, after = (model.posed(body.advanced(dt), 0) for dt in (0, -1e-6, 1e-6))
    wheels = [(index, link) for index, link in enumerate(model.links) if link.joint]
    assert len(wheels) == (2 if name in ("motorcycle", "cyclist") else 4)
    for index, wheel in wheels:
        velocity = wheel.state(body, Progress.of(body, 0)).velocity_at(now[index])
        np.testing.assert_allclose(velocity, (after[index] - before[index]) / 2e-6, atol=1e-4)
        assert (velocity[:, 0].min(), velocity[:, 0].max()) == pytest.approx((0, 20), abs=0.2)


def hubs(model, curvature, speed=5.0):
    return [link.joint(Progress(0, 1.3, speed, curvature)) for link in model.links if link.joint]


@pytest.mark.parametrize("name", WHEELED)
@pytest.mark.parametrize(("curvature", "speed"), [(0.08, 5), (-0.05, 5), (0.08, -2)])
def test_in_a_turn_every_axle_points_at_its_centre(load, name, curvature, speed):
    wheels = hubs(load(asset=name), curvature, speed)
    rear = min(wheel.position[0] for wheel in wheels)
    for wheel in wheels:
        axle, inward = (
            wheel.rotation[:, 1],
            [rear, 1 / curvature, wheel.position[2]] - wheel.position,
        )
        np.testing.assert_allclose(np.cross(axle, inward), 0, atol=1e-9)
        np.testing.assert_allclose(wheel.angular_velocity * wheel.position[2], speed * axle)


def test_steering_stops_at_full_lock(load):
    angles = [np.arcsin(-wheel.rotation[0, 1]) for wheel in hubs(load(asset="bus"), 1.0)]
    assert 35 < np.degrees(max(angles)) < 45
    assert min(angles) == 0


def vertices_of(link, name, progress):
    names = np.repeat([s.name for s in link.surfaces], [len(s.vertices) for s in link.surfaces])
    return link.shape(progress)[names == name]


@pytest.mark.parametrize("keys", [{}, {"size": (1.3, 0.5, 1.2)}, {"scale": 1.2}])
def test_a_cyclists_feet_go_round_on_the_pedals_once_in_two_turns_of_the_wheels(load, keys):
    _, link, wheel, _ = traced(load(asset="cyclist", **keys))
    lap = 2.1 * 2 * np.pi * wheel.joint(Progress(0, 0, 0)).position[2]
    track = []
    for distance in np.linspace(0, lap, 25):
        shoes, pedals = (
            vertices_of(link, n, Progress(0, distance, 5)) for n in ("shoes", "pedals")
        )
        sole = shoes[shoes[:, 1] > 0][:8].mean(axis=0)
        pedal = pedals[pedals[:, 1] > pedals[:, 1].max() - 1e-6].mean(axis=0)
        assert np.hypot(*(sole - pedal)[[0, 2]]) < 0.07
        track.append(pedal[0] + 1j * pedal[2])
    turned = np.unwrap(np.angle(track - np.mean(track)))
    assert turned[-1] - turned[0] == pytest.approx(-2 * np.pi)


def test_a_trees_crown_stops_most_rays_but_not_all(load):
    leaves = load(asset="tree").links[0].surfaces[1]
    rays = np.array([(y, z) for y in np.linspace(-1, 1, 30) for z in np.linspace(3.4, 5.4, 30)])
    hits = sum(
        Path(corners).contains_points(rays) for corners in leaves.vertices[leaves.triangles, 1:]
    )
    assert 0.6 < np.mean(hits > 0) < 0.95


@pytest.mark.parametrize("name", STANDING)
def test_an_asset_has_at_most_5_traced_links_and_1600_triangles(load, name):
    links = traced(load(asset=name))
    assert len(links) <= 5
    assert sum(len(link.triangles) for link in links) <= 1600


def test_scattering_centres_shrink_with_the_vehicle_and_go_with_its_materials(load):
    def levels(**keys):
        links = load(asset="car", **keys).links
        return np.array([point.rcs_dbsm for link in links for point in link.scatterers])

    assert len(levels()) == 24
    np.testing.assert_allclose(levels(scale=0.1), levels() - 20, atol=1e-9)
    np.testing.assert_allclose(levels(size=(0.45, 0.18, 0.145)), levels() - 20, atol=1e-9)
    assert not len(levels(material="wood"))


def test_rotors_turn_at_the_given_mean_rate_and_agree_with_their_twist(load):
    model, body, time = load(asset="quadcopter", rotor_rpm=3000), State(), 0.37
    now, before, after = (model.posed(body, time + dt) for dt in (0, -1e-7, 1e-7))
    states = [link.state(body, Progress.of(body, time)) for link in model.links]
    for index, state in enumerate(states):
        moved = (after[index] - before[index]) / 2e-7
        np.testing.assert_allclose(state.velocity_at(now[index]), moved, atol=1e-4)
    rpm = np.array([state.angular_velocity[2] for state in states[1:]]) * 30 / np.pi
    assert (np.abs(rpm).mean(), rpm.sum()) == pytest.approx((3000, 0))


@pytest.mark.parametrize("keys", [{"breathing": {}}, {"rotor_rpm": 0}])
def test_a_key_of_another_asset_is_refused(keys):
    with pytest.raises(ValueError, match="is for the asset"):
        SceneObject(name="it", asset="pedestrian", **keys)
