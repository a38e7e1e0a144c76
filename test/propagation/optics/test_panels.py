"""The bodies of vehicles, which reflect as curved panels."""

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from radar_sim_ros.propagation.geometry.bodywork import STRUCTURE_AREA
from radar_sim_ros.propagation.paths import Interaction
from validation import references
from validation.ranges import WAVELENGTH, db, plate, rcs, save_mesh, simulator, to_rcs, waveform

SIZE = 4.4, 1.8, 1.4
SPECULAR_SHARE = 1 - 0.3**2
BODY = {"asset": "box", "size": SIZE, "material": "car_paint"}


def specular(sim, frame=0):
    paths = sim.paths(frame)
    return paths[paths.kinds[:, 0] == Interaction.OPTICS]


def dbsm(*objects):
    sim = simulator(*objects, max_range=220, rays=1000)
    paths = specular(sim)
    return db(to_rcs(sim, paths.power, paths.range).sum())


def test_a_flat_tail_neither_flashes_nor_changes_with_range():
    """Its normals are spread by 10 degrees, so its RCS is its area over that angle squared."""
    expected = db(SPECULAR_SHARE * SIZE[1] * SIZE[2] / np.radians(10) ** 2)
    for distance, yaw in ((40, 0), (200, 0), (200, 0.5), (200, 2)):
        placed = BODY | {"position": [distance, 0, 0], "rpy_deg": [0, 0, yaw]}
        assert dbsm(placed) == pytest.approx(expected, abs=0.3)


@pytest.mark.parametrize("subdivisions", [3, 5])
def test_a_round_body_gives_pi_r1_r2_away_from_its_axes(tmp_path, subdivisions):
    ball, axes = trimesh.creation.icosphere(subdivisions), np.array([1.3, 1.2, 1.2])
    mesh = save_mesh(tmp_path / "a.obj", ball.vertices * axes, ball.faces)
    body = {"mesh": mesh, "material": "car_paint", "position": [100, 0, 0], "rpy_deg": [0, 0, 45]}
    curved_share = 1 - STRUCTURE_AREA / 2.4**2
    expected = np.pi * (axes.prod() / np.mean(axes[:2] ** 2)) ** 2 * curved_share * SPECULAR_SHARE
    assert dbsm(body) == pytest.approx(db(expected), abs=0.3)


def test_cars_that_are_turned_within_one_mesh_have_an_echo_each(tmp_path):
    box, turn = trimesh.creation.box(SIZE), Rotation.from_euler("z", 37, degrees=True)
    vertices = turn.apply(np.vstack([np.add(box.vertices, (0, y, 0)) for y in (-1.5, 1.5)]))
    mesh = save_mesh(tmp_path / "a.obj", vertices, np.vstack([box.faces, box.faces + 8]))
    both = {"mesh": mesh, "material": "car_paint", "position": [50, 0, 0], "rpy_deg": [0, 0, -37]}
    paths = specular(simulator(both, max_range=60, rays=1000))
    assert sorted(paths.points[:, 0, 1]) == pytest.approx([-0.6, 0.6], abs=1e-3)
    assert paths.power[0] == pytest.approx(paths.power[1], rel=0.01)


def test_a_half_hidden_tail_gives_half_the_power():
    body = BODY | {"position": [100, 0, 0]}
    screen = plate(3, 4, position=[90, 1.5 * np.cos(0.8), 0], rpy_deg=[0, 0, np.degrees(0.8)])
    screen["position"][1] += 0.01
    assert dbsm(body, screen | {"material": "lambert"}) - dbsm(body) == pytest.approx(-3, abs=0.6)


def test_the_phase_of_a_passing_body_follows_its_range_rate():
    body = BODY | {"position": [12, 2, 0], "velocity": [3, -8, 0], "rpy_deg": [0, 0, 5]}
    sim = simulator(body, radar={"sensor": {"preset": "awr1843", "waveform": {"frame_rate": 25}}})
    first, second = specular(sim, 0), specular(sim, 1)
    rate = (first.range_rate + second.range_rate) / 2
    assert second.range - first.range == pytest.approx(
        rate / waveform(sim).frame_rate, abs=WAVELENGTH / 50
    )
    assert np.angle(second.amplitude / first.amplitude) == pytest.approx([0], abs=0.02)


def test_a_painted_plate_alone_stays_a_plate():
    sim = simulator(plate(0.3, position=[40, 0, 0], material="car_paint"), max_range=50)
    expected = references.plate_rcs(0.3, 40, WAVELENGTH) * SPECULAR_SHARE
    assert db(rcs(sim, 40)) == pytest.approx(db(expected), abs=0.5)


def test_a_metal_plate_on_a_body_stays_a_plate(tmp_path):
    box = trimesh.creation.box(SIZE)
    square = [(-2.21, y, z) for y in (-0.15, 0.15) for z in (-0.15, 0.15)]
    lines = [f"v {x} {y} {z}" for x, y, z in (*box.vertices, *square)]
    lines += ["o car", *(f"f {a} {b} {c}" for a, b, c in box.faces + 1)]
    (tmp_path / "a.obj").write_text("\n".join([*lines, "o target", "f 9 10 11", "f 10 12 11"]))
    car = {"mesh": str(tmp_path / "a.obj"), "parts": {"target": "metal"}, "position": [102, 0, 0]}
    expected = references.plate_rcs(0.3, 100, WAVELENGTH)
    assert db(rcs(simulator(car, max_range=110), 100)) == pytest.approx(db(expected), abs=1.5)


def test_a_wheel_that_is_a_link_of_its_own_does_not_flash(tmp_path):
    visual = '<visual><geometry>{}</geometry><material name="{}"/></visual>'.format
    body = visual('<box size="1.8 4.4 1.4"/>', "car_paint")
    wheel = visual('<cylinder radius="0.3" length="0.2"/>', "tyre")
    (tmp_path / "a.urdf").write_text(
        f'<robot name="a"><link name="body">{body}</link><link name="wheel">{wheel}</link>'
        '<joint name="axle" type="continuous"><parent link="body"/><child link="wheel"/>'
        '<origin xyz="-1 0 0" rpy="0 1.570796 0"/></joint></robot>'
    )
    sim = simulator({"mesh": str(tmp_path / "a.urdf"), "position": [100, 0, 0]}, max_range=110)
    paths = specular(sim)
    (level,) = db(to_rcs(sim, paths.power, paths.range))[paths.range < 99]
    reflected = ((5**0.5 - 1) / (5**0.5 + 1)) ** 2 * (1 - 0.7**2)
    assert level == pytest.approx(db(reflected * np.pi * 0.3**2 / np.radians(10) ** 2), abs=0.5)
