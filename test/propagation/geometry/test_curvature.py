"""Which meshes are taken to be round, and how close they come to the true surface."""

import numpy as np
import pytest
import trimesh

from radar_sim_ros.propagation.geometry.mesh import prepare
from radar_sim_ros.scene.model import Link, Model, Surface
from radar_sim_ros.scene.shapes import is_smooth_and_closed
from validation import references
from validation.ranges import WAVELENGTH, db, rcs, save_mesh, simulator

BALL = trimesh.creation.icosphere(2)


def link(mesh, faces=slice(None)):
    """With no shared vertices, as in an STL file."""
    corners = mesh.vertices[mesh.faces[faces]].reshape(-1, 3)
    return Link((Surface("", "metal", corners, np.arange(len(corners)).reshape(-1, 3)),))


def rounded_box():
    ball = trimesh.creation.icosphere(2, 0.1).vertices
    corners = trimesh.creation.box((1, 1, 1)).vertices
    return trimesh.convex.convex_hull((ball + corners[:, None]).reshape(-1, 3))


@pytest.mark.parametrize("ball", [BALL, trimesh.creation.uv_sphere(1, [12, 12])])
def test_the_middle_of_each_edge_is_lifted_onto_the_sphere(ball):
    mesh = prepare(link(ball))
    corners = mesh.vertices[mesh.faces]
    middles = (corners + np.roll(corners, -1, axis=1)) / 2
    assert np.linalg.norm(middles, axis=2).min() < 0.99
    lifted = middles + mesh.bulges.offsets[mesh.bulges.of_face, :, :3]
    np.testing.assert_allclose(np.linalg.norm(lifted, axis=2), 1, atol=3e-4)


def test_boxes_prisms_and_shallow_folds_keep_their_flat_faces():
    roof = trimesh.convex.convex_hull(
        [(x, y, z) for x in (0, 1) for y, z in ((-1, -1), (-1, 0), (0, 0.1), (1, 0), (1, -1))]
    )
    for shape in (trimesh.creation.box(), trimesh.creation.cylinder(1, 1, sections=8), roof):
        assert not len(prepare(link(shape)).bulges.offsets)


def test_the_sides_of_a_rounded_box_stay_flat():
    mesh = prepare(link(rounded_box()))
    sides = mesh.patches.area[mesh.patch] > 0.9
    assert sides.sum() == 12
    assert (mesh.bulges.of_face[sides] < 0).all()


@pytest.mark.parametrize("yaw", [0, 6, 11.25])
def test_a_cylinder_of_16_sides_has_the_rcs_of_a_round_one(tmp_path, yaw):
    pipe = trimesh.creation.cylinder(0.3, 0.4, sections=16)
    mesh = save_mesh(tmp_path / "a.obj", pipe.vertices, pipe.faces)
    item = {"mesh": mesh, "material": "metal", "position": [15.3, 0, 0], "rpy_deg": [0, 0, yaw]}
    expected = references.cylinder_rcs(0.3, 0.4, 15, WAVELENGTH)
    assert db(rcs(simulator(item), 15)) == pytest.approx(db(expected), abs=0.5)


def test_only_a_body_with_a_specular_point_from_every_side_counts_as_smooth():
    smooth = link(BALL), link(trimesh.creation.torus(1, 0.3)), link(trimesh.creation.capsule())
    others = link(BALL, slice(1, None)), link(rounded_box()), link(trimesh.creation.cylinder(1, 1))
    assert all(is_smooth_and_closed(Model((own,), "unknown")) for own in smooth)
    assert not any(is_smooth_and_closed(Model((own,), "unknown")) for own in others)
