"""Corner reflectors, from a few wavelengths across to the corner of a room."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from validation import references
from validation.ranges import WAVELENGTH, at, db, echo, save_mesh, simulator, to_rcs, waveform

FACING = Rotation.align_vectors([[-1, 0, 0]], [np.ones(3)])[0]


def rcs_at(distance, *objects):
    """In dBsm, of the paths at that range: a large corner's faces also echo from nearer."""
    sim = simulator(*objects, fov_deg=[180, 180])
    paths = sim.paths(0)
    paths = paths[np.abs(paths.range - distance) < 0.02]
    return db(to_rcs(sim, abs(echo(paths, waveform(sim).centre_frequency)) ** 2, distance))


def trihedral(edge):
    return {"asset": "corner_reflector", "size": [edge] * 3}


@pytest.mark.parametrize(("edge", "distance"), [(1, 3), (2, 3), (2, 8), (3, 20), (5, 3)])
def test_a_near_trihedral_is_a_mirror_at_its_apex(edge, distance):
    measured = rcs_at(distance, trihedral(edge) | at(distance, 13, 5))
    assert measured == pytest.approx(db(np.pi * distance**2), abs=1)


@pytest.mark.parametrize(("side", "distance"), [(0.5, 3), (1, 3), (1, 8), (3, 20)])
def test_a_near_dihedral_follows_the_fresnel_integral(tmp_path, side, distance):
    half = 0.5**0.5
    vertices = [(x, y, z) for x, y in ((-half, -half), (0, 0), (-half, half)) for z in (-0.5, 0.5)]
    mesh = save_mesh(tmp_path / "a.obj", vertices, [(0, 1, 2), (1, 3, 2), (2, 3, 4), (3, 5, 4)])
    target = {"mesh": mesh, "material": "metal", "scale": side, **at(distance)}
    expected = db(references.dihedral_rcs(side, distance, WAVELENGTH))
    assert rcs_at(distance, target) == pytest.approx(expected, abs=1)


@pytest.mark.parametrize("sides", [(2, 2, 4), (2, 4, 4)], ids=["one mirror", "two mirrors"])
def test_the_corner_of_a_room_counts_once_whichever_faces_are_mirrors(tmp_path, sides):
    square = np.array([(0, 0, 0), (0, 1, 0), (0, 1, 1), (0, 0, 1)])
    vertices = np.concatenate([np.roll(square, axis, 1) * side for axis, side in enumerate(sides)])
    faces = [np.add(face, first) for first in (0, 4, 8) for face in ((0, 1, 2), (0, 2, 3))]
    mesh = save_mesh(tmp_path / "a.obj", FACING.apply(vertices), faces)
    measured = rcs_at(8, {"mesh": mesh, "material": "metal", **at(8)})
    assert measured == pytest.approx(db(np.pi * 8**2), abs=1)


@pytest.mark.parametrize("wavelengths", [3, 4])
def test_a_trihedral_of_a_few_wavelengths_has_its_rcs(wavelengths):
    edge = wavelengths * WAVELENGTH
    expected = db(4 * np.pi * edge**4 / (3 * WAVELENGTH**2))
    assert rcs_at(5, trihedral(edge) | at(5)) == pytest.approx(expected, abs=1)


@pytest.mark.parametrize(("edge", "distance"), [(0.15, 15), (1.5, 5)])
def test_a_rough_trihedral_loses_only_its_diffuse_share(tmp_path, edge, distance):
    vertices = FACING.apply(np.vstack([np.zeros(3), edge * np.eye(3)]))
    mesh = save_mesh(tmp_path / "a.obj", vertices, [(0, 1, 2), (0, 2, 3), (0, 3, 1)])
    measured = rcs_at(distance, {"mesh": mesh, "material": "rough_metal", **at(distance)})
    expected = db(references.trihedral_rcs(edge, distance, WAVELENGTH) * (1 - 0.4**2) ** 3)
    assert measured == pytest.approx(expected, abs=1)


@pytest.mark.parametrize("part", ["CornerReflector", "Cube"])
def test_a_trihedral_with_no_material_is_smooth(tmp_path, part):
    vertices = FACING.apply(np.vstack([np.zeros(3), 0.15 * np.eye(3)]))
    lines = [f"o {part}", *(f"v {x} {y} {z}" for x, y, z in vertices)]
    (tmp_path / "a.obj").write_text("\n".join([*lines, "f 1 2 3", "f 1 3 4", "f 1 4 2"]))
    expected = db(references.trihedral_rcs(0.15, 15, WAVELENGTH))
    assert rcs_at(15, {"mesh": str(tmp_path / "a.obj"), **at(15)}) == pytest.approx(expected, abs=1)


@pytest.mark.parametrize(("edge", "distance"), [(0.1, 1.5), (0.3, 2), (0.3, 2.6), (0.5, 4)])
def test_the_aperture_integral_agrees_with_diffraction_by_both_mouths(edge, distance):
    by_both = references.trihedral_rcs_by_two_apertures(edge, distance, WAVELENGTH)
    expected = references.trihedral_rcs(edge, distance, WAVELENGTH)
    assert db(by_both) == pytest.approx(db(expected), abs=1)


@pytest.mark.parametrize("yaw", [0, 20])
def test_a_smooth_pane_and_a_rough_reveal_lose_only_the_diffuse_share(tmp_path, yaw):
    def face(name, side, width, material):
        ends = (0, 0), (-width * 0.5**0.5, side * width * 0.5**0.5)
        vertices = [(x, y, z) for x, y in ends for z in (-0.4, 0.4)]
        mesh = save_mesh(tmp_path / f"{name}.obj", vertices, [(0, 1, 2), (1, 3, 2)])
        return {"mesh": mesh, "material": material, "position": [25, 0, 0], "rpy_deg": [0, 0, yaw]}

    pane = face("pane", 1, 1.5, "metal")
    smooth, rough = (
        rcs_at(25, pane, face("reveal", -1, 0.15, material))
        for material in ("metal", "rough_metal")
    )
    assert smooth > 30
    assert rough == pytest.approx(smooth + db(1 - 0.4**2), abs=1)
