import json
from unittest.mock import Mock

import numpy as np
import pytest
import trimesh
from scene.mesh_files import read_model
from scene.test_collada import channel, dae, edited
from scipy.spatial import KDTree

from radar_sim_ros.errors import UserError
from radar_sim_ros.scenario.scenario import Scenario
from radar_sim_ros.scene import importers
from radar_sim_ros.scene.catalogue import resolve_material
from radar_sim_ros.scene.importers.playback import at_rest
from radar_sim_ros.scene.importers.submeshes import chosen_surfaces, read_submeshes
from radar_sim_ros.scene.loading import load_models
from radar_sim_ros.scene.materials import Material
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.objects import SceneObject

TRIANGLE = "v 1 0 0\nv 2 0 0\nv 2 1 0\nf 1 2 3\n"
Y_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])
PLY = (
    "ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nproperty float y\n"
    "property float z\nelement face {}\nproperty list uchar int vertex_indices\nend_header\n"
    "1 0 0\n2 0 0\n2 1 0\n3 0 1 {}\n"
)


def parts(model):
    return {surface.name: surface for surface in model.links[0].surfaces}


@pytest.mark.parametrize("suffix", ["obj", "stl", "ply", "STL"])
def test_a_mesh_keeps_its_own_origin_and_is_visible_to_a_radar(load, tmp_path, suffix):
    path = tmp_path / f"box.{suffix}"
    trimesh.creation.box(bounds=[[1, 2, 3], [2, 4, 6]]).export(path)
    model = load(mesh=path, scale=0.5)
    np.testing.assert_allclose(model.bounds, [[0.5, 1, 1.5], [1, 2, 3]])
    (surface,) = model.links[0].surfaces
    assert resolve_material(surface.material, {}, 77e9).scattering > 0


def test_gltf_is_turned_to_z_up_after_its_nodes_are_placed(load, tmp_path):
    scene = trimesh.Scene()
    shift = trimesh.transformations.translation_matrix([10, 20, 30])
    scene.add_geometry(trimesh.creation.box([2, 4, 6]), node_name="crate", transform=shift)
    scene.export(tmp_path / "crate.glb")
    model = load(mesh=tmp_path / "crate.glb", parts={"crate": "wood"})
    np.testing.assert_allclose(model.bounds, [[9, -33, 18], [11, -27, 22]])
    assert model.links[0].surfaces[0].material == "wood"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_obj_reads_relative_indices_indents_comments_and_names(load, tmp_path, newline):
    text = (
        "\ufeffv 1 0 0\n  v\t2 0 0\nv 2 1 0 # corner\no Tür\nusemtl oak\nf -3 -2 -1\n"
        "o wall\nusemtl red\nv 5 0 0\nv 6 0 0\nv 6 1 0\nv 5 1 0\nvn 0 0 1\n"
        "f -4//1 -3//1 \\\n-2//1 -1//1\n"
    )
    (tmp_path / "room.obj").write_bytes(text.replace("\n", newline).encode())
    found = parts(load(mesh=tmp_path / "room.obj", parts={"oak": "wood", "wall": "brick"}))
    door, wall = found["Tür/oak"], found["wall/red"]
    assert door.vertices[door.triangles].tolist() == [[[1, 0, 0], [2, 0, 0], [2, 1, 0]]]
    assert (len(wall.triangles), wall.vertices[:, 0].min()) == (2, 5)
    assert (door.material, wall.material) == ("wood", "brick")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("empty.obj", "", "holds no triangles"),
        ("points.obj", "v 0 0 0\n", "holds no triangles"),
        ("nan.obj", TRIANGLE.replace("2 1", "nan 1"), "NaN"),
        ("zero.obj", TRIANGLE.replace("f 1", "f 0"), "missing vertex"),
        ("beyond.obj", TRIANGLE.replace("f 1", "f 9"), "missing vertex"),
        ("beyond.ply", PLY.format(1, 7), "missing vertex"),
        ("cut.ply", PLY.format(2, 2), "cut short"),
        ("long.ply", PLY.format(1, "2\n3 0 1 2"), "more numbers"),
        ("text.glb", "hello", "cannot be read as .glb"),
        ("text.dae", "hello", "cannot be read as .dae"),
        ("text.xml", "hello", "cannot be read as .xml"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(load, tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(UserError, match=rf"street.yaml: objects\[0\].mesh: .*{name}: .*{cause}"):
        load(mesh=tmp_path / name)


def test_a_binary_ply_may_have_spaces_in_names_and_padding_but_no_faces_beyond_its_count(
    load, tmp_path
):
    ball, path = trimesh.creation.icosphere(1), tmp_path / "ball.ply"
    ball.vertex_attributes["extra"] = np.zeros(len(ball.vertices), np.float32)
    data = ball.export(file_type="ply").replace(b" extra", b" scalar_Scalar field")
    path.write_bytes(data + b"\n")
    assert load(mesh=path).triangle_count == 80
    path.write_bytes(data.replace(b"face 80", b"face 20"))
    with pytest.raises(UserError, match="more numbers than its header says"):
        load(mesh=path)


SOLID = (
    "solid {}\nfacet normal nan nan nan\nouter loop\nvertex 1 0 0\nvertex 2 0 0\nvertex 2 1 0\n"
    "endloop\nendfacet\nendsolid\n"
)
FACET = np.array([0, 0, 1, 1, 0, 0, 2, 0, 0, 2, 1, 0], "<f4").tobytes() + bytes(2)


def binary_stl(count, facets):
    return "solid Tür".encode("latin-1").ljust(80) + count.to_bytes(4, "little") + facets


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.obj", f"# Größe\no Tür\n{TRIANGLE}".encode("latin-1")),
        ("a.stl", SOLID.format("Tür").encode("latin-1")),
        ("a.stl", SOLID.format("vertex solid").upper().replace("\n", "\r").encode("utf-8-sig")),
        ("a.stl", binary_stl(1, FACET)),
        ("a.stl", binary_stl(1, FACET + b"\n")),
        ("a.stl", binary_stl(0, FACET)),
    ],
    ids=["Latin-1 OBJ", "Latin-1 STL", "capitals", "binary", "last line end", "no count"],
)
def test_names_comments_and_headers_do_not_change_a_triangle(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    (link,) = read_model(tmp_path / name).links
    assert link.vertices[link.triangles].tolist() == [[[1, 0, 0], [2, 0, 0], [2, 1, 0]]]


def test_each_solid_of_an_stl_is_a_part(tmp_path):
    (tmp_path / "a.stl").write_text("".join(map(SOLID.format, ["lid", "lid", "box"])))
    assert list(parts(read_model(tmp_path / "a.stl"))) == ["lid", "lid_1", "box"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (binary_stl(2, FACET), "lacks 50 bytes"),
        (binary_stl(1, FACET * 2), "does not fit the count"),
        (binary_stl(1, b"\r" + FACET), "does not fit the count"),
        ((SOLID * 2)[:-20].encode(), "cut short"),
        (SOLID.replace("vertex 2 1 0", "").encode(), "not three vertices"),
        (SOLID.encode("utf-16"), "save it as UTF-8"),
    ],
    ids=["short", "long", "shifted", "cut text", "two corners", "UTF-16"],
)
def test_a_damaged_stl_is_not_read_in_part(tmp_path, data, cause):
    (tmp_path / "a.stl").write_bytes(data)
    with pytest.raises(UserError, match=cause):
        read_model(tmp_path / "a.stl")


@pytest.mark.parametrize("more", ["", channel("turn.ANGLE", "0 1")], ids=["still", "animated"])
def test_a_scenario_parses_a_file_once_unless_it_changes(tmp_path, monkeypatch, more):
    path, reads = dae(tmp_path / "a.dae", more=more), Mock(wraps=importers.collada_rig)
    monkeypatch.setattr(importers, "collada_rig", reads)
    entries = tuple(SceneObject(name=name, mesh=path) for name in "ab")
    load_models(Scenario.expand(entries), {}, "")
    assert reads.call_count == 1
    objects = Scenario.expand(entries)
    edited(path, ("0.01", "1"))
    assert load_models(objects, {}, "")[0].bounds.max() == pytest.approx(300)


def submesh(path, name, centred=False):
    surfaces = chosen_surfaces(read_submeshes(path), name, centred)
    return [np.array(box_of(surface.vertices)).mean(axis=0).tolist() for surface in surfaces]


def test_a_nameless_collada_node_is_part_of_the_submesh_that_it_is_written_in(tmp_path):
    def node(keys, height, inner=""):
        mesh = '<instance_geometry url="#g"/>'
        return f"<node {keys}><translate>0 0 {height}</translate>{mesh}{inner}</node>"

    inner = node('id="bolt"', 100, node("", 100)) + node('name="Wheel"', 400)
    path = dae(tmp_path / "a.dae", "Y_UP", node('name="Chassis"', 0, inner))
    assert np.array(submesh(path, "Chassis"))[:, 2] == pytest.approx([1.5, 2.5, 3.5])
    assert submesh(path, "Wheel") == [pytest.approx([1.5, 1, 5.5])]
    assert submesh(path, "Chassis", centred=True) == [pytest.approx([0, 0, 0])] * 3
    with pytest.raises(UserError, match="unknown submesh 'bolt'"):
        submesh(path, "bolt")


def test_an_obj_submesh_is_named_by_the_latest_object_or_group(tmp_path):
    heads = ["o car\ng door", "usemtl a/b", "g left seat", "o roof"]
    (tmp_path / "a.obj").write_text("".join(f"{head}\n{TRIANGLE}" for head in heads))
    names = [name for name, _ in read_submeshes(tmp_path / "a.obj")]
    assert names == ["door", "door", "left seat", "roof"]


def test_a_link_into_a_cache_is_read_by_its_own_suffix(load, tmp_path):
    (tmp_path / "3f9a1c").write_text(TRIANGLE)
    (tmp_path / "link.obj").symlink_to("3f9a1c")
    assert load(mesh=tmp_path / "link.obj").triangle_count == 1


def test_too_many_triangles_are_refused(load, tmp_path, monkeypatch):
    monkeypatch.setattr(importers.checks, "MAX_TRIANGLES", 11)
    trimesh.creation.box().export(tmp_path / "box.stl")
    with pytest.raises(UserError, match="has 12 triangles and the limit is 11"):
        load(mesh=tmp_path / "box.stl")


@pytest.mark.parametrize("name", ["simple_street_canyon_with_cars", "etoile", "floor_wall"])
def test_sionnas_scenes_load_at_77_ghz(load, name):
    used = {surface.material for surface in load(mesh=f"sionna:{name}").links[0].surfaces}
    assert len({resolve_material(material, {}, 77e9) for material in used}) == len(used) > 1


def test_an_xml_scene_keeps_its_transforms_and_its_own_materials(load, tmp_path):
    (tmp_path / "wall.obj").write_text(TRIANGLE)
    (tmp_path / "room.xml").write_text(
        """<scene version="2.1.0">
        <bsdf type="radio-material" id="foam">
          <float name="relative_permittivity" value="1.5"/><float name="conductivity" value="2"/>
          <float name="thickness" value="0.25"/><float name="scattering_coefficient" value="0.5"/>
        </bsdf>
        <shape type="obj" id="wall">
          <string name="filename" value="wall.obj"/><ref id="foam" name="bsdf"/>
          <transform name="to_world"><translate z="3"/></transform>
        </shape></scene>"""
    )
    model = load(mesh=tmp_path / "room.xml")
    np.testing.assert_allclose(model.bounds, [[1, 0, 3], [2, 1, 3]])
    assert parts(model)["wall/foam"].material == Material(
        permittivity=1.5, conductivity=2, thickness=0.25, scattering=0.5
    )


@pytest.mark.parametrize("name", ["vehicle_example", "human_example"])
def test_openmaterial_models_have_their_stated_box_and_triangles(data, name):
    path = data / "meshes/openmaterial" / name / f"{name}.gltf"
    stated = json.loads(path.with_suffix(".xoma").read_text())["metadata"]
    model = read_model(path)
    box = [stated["boundingBox"][axis] for axis in "xyz"]
    np.testing.assert_allclose(model.bounds.T, box, atol=1e-3)
    assert len(model.links[0].triangles) == stated["triangleCount"]


def test_a_millimetre_collada_drill_coincides_with_its_metre_stl_as_gazebo_reads_it(data):
    path = data / "gazebo/models/cordless_drill/meshes/cordless_drill.dae"
    (stl,) = read_model(path.with_suffix(".stl")).links
    as_in_gazebo = at_rest(importers.read_rig(path, up_axis=False))
    np.testing.assert_allclose(as_in_gazebo.bounds, box_of(stl.vertices), atol=1e-4)
    turned = box_of(stl.vertices @ Y_UP.T)
    np.testing.assert_allclose(read_model(path).bounds, turned, atol=1e-4)


def box_of(points):
    return [points.min(axis=0), points.max(axis=0)]


def test_every_outside_mesh_without_a_skin_is_where_trimesh_puts_it(data):
    skinned = ("CesiumMan", "RiggedFigure", "walk", "cylinder_animated_from_3ds_max")
    suffixes = {*importers.RIGID, *importers.RIGS} - {*importers.WITH_MATERIALS}
    paths = [path for path in data.rglob("*") if path.suffix in suffixes]
    paths = [path for path in paths if path.stem not in skinned]
    assert len(paths) > 20
    for path in paths:
        (link,) = read_model(path).links
        theirs = trimesh.load_scene(path, process=False)
        theirs = (theirs.convert_units("meters") if theirs.units else theirs).to_mesh()
        if path.suffix in (".gltf", ".glb") or b"Y_UP" in path.read_bytes():
            theirs.vertices = theirs.vertices @ Y_UP.T
        ours = trimesh.Trimesh(link.vertices, link.triangles, process=False)
        assert len(ours.faces) == len(theirs.faces), path
        for measure in ("bounds", "centroid", "area"):
            expected = pytest.approx(getattr(theirs, measure), rel=1e-5, abs=1e-5)
            assert getattr(ours, measure) == expected, path


@pytest.mark.parametrize("name", ["CesiumMan", "RiggedFigure"])
def test_a_skinned_figure_stands_upright_in_the_box_of_its_stored_vertices(data, name):
    """Both are stored with z up, in the pose that they were bound in."""
    path = data / f"meshes/gltf/{name}/glTF-Binary/{name}.glb"
    (stored,) = trimesh.load_scene(path, process=False).geometry.values()
    low, high = read_model(path).bounds
    assert sorted(high - low) == pytest.approx(sorted(stored.extents), abs=1e-4)
    assert (low[2], high[2]) == pytest.approx((0, stored.extents.max()), abs=1e-4)


def test_a_skinned_draco_figure_walks_as_its_uncompressed_twin_does(load, data):
    folder = data / "meshes/gltf/RiggedFigure"
    packed = load(mesh=folder / "glTF-Draco/RiggedFigure.gltf")
    plain = load(mesh=folder / "glTF-Binary/RiggedFigure.glb")
    assert packed.triangle_count == plain.triangle_count
    poses = [[model.posed(State(), time)[0] for model in (packed, plain)] for time in (0, 0.6)]
    assert np.abs(poses[0][1] - poses[1][1]).max() > 0.1
    for ours, theirs in poses:
        assert KDTree(theirs).query(ours)[0].max() < 1e-3
        assert KDTree(ours).query(theirs)[0].max() < 1e-3
