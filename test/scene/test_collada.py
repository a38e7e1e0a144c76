import re

import numpy as np
import pytest
from scene.mesh_files import read_animated, read_model

from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.importers import read_rig
from radar_sim_ros.scene.importers.playback import Animation, at_rest
from radar_sim_ros.scene.importers.sdf.actors import read_actor
from radar_sim_ros.scene.model import Progress
from radar_sim_ros.scene.motion import State


def source(name, numbers, *params):
    listed = "".join(f'<param name="{param}" type="float"/>' for param in params)
    return f"""<source id="{name}"><float_array id="{name}-a">{numbers}</float_array>
      <technique_common><accessor source="#{name}-a">{listed}</accessor></technique_common>
    </source>"""


def dae(path, up="Z_UP", instance='<instance_geometry url="#g"/>', more=""):
    """A triangle, in centimetres, on a node that is 1 m along x."""
    path.write_text(f"""<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema">
    <asset><unit name="cm" meter="0.01"/><up_axis>{up}</up_axis></asset>
    <library_geometries><geometry id="g"><mesh>
      {source("p", "100 200 300 0 0 0 100 0 0", *"XYZ")}
      <vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
      <triangles material="m"><input semantic="VERTEX" source="#v" offset="0"/><p>0 1 2</p>
      </triangles></mesh></geometry></library_geometries>{more}
    <library_visual_scenes><visual_scene id="s"><node id="n">
      <translate sid="place">100 0 0</translate><rotate sid="turn">0 0 1 0</rotate>{instance}
    </node></visual_scene></library_visual_scenes>
    <scene><instance_visual_scene url="#s"/></scene></COLLADA>""")
    return path


def channel(target, values, kind="LINEAR", **handles):
    arrays = {"INPUT": "0 3", "OUTPUT": values, **handles}
    inputs = "".join(f'<input semantic="{key}" source="#{key}"/>' for key in arrays)
    return f"""<library_animations><animation id="a">
      {"".join(source(key, numbers, "X") for key, numbers in arrays.items())}
      <source id="k"><Name_array>{kind} {kind}</Name_array><technique_common><accessor>
        <param name="INTERPOLATION" type="name"/></accessor></technique_common></source>
      <sampler id="x">{inputs}<input semantic="INTERPOLATION" source="#k"/></sampler>
      <channel source="#x" target="n/{target}"/></animation></library_animations>"""


def corner(model, time):
    return model.posed(State(), time)[0][0]


@pytest.mark.parametrize(
    ("up", "expected"), [("Z_UP", [2, 2, 3]), ("Y_UP", [2, -3, 2]), ("X_UP", [-2, -3, 2])]
)
def test_the_unit_and_the_up_axis(tmp_path, up, expected):
    path = dae(tmp_path / "a.dae", up)
    assert corner(read_model(path), 0) == pytest.approx(expected)
    assert corner(at_rest(read_rig(path, up_axis=False)), 0) == pytest.approx([2, 2, 3])


def test_a_mesh_whose_material_is_missing_is_kept(tmp_path):
    instance = """<instance_geometry url="#g"><bind_material><technique_common>
      <instance_material symbol="m" target="#lost"/>
    </technique_common></bind_material></instance_geometry>"""
    (surface,) = read_model(dae(tmp_path / "a.dae", instance=instance)).links[0].surfaces
    assert surface.name == "n/m"


@pytest.mark.parametrize("url", ["#lost", "other.dae#g"])
def test_a_mesh_that_is_not_in_the_file_is_named(tmp_path, url):
    instance = f'<instance_geometry url="#g"/><instance_geometry url="{url}"/>'
    with pytest.raises(UserError, match=url):
        read_model(dae(tmp_path / "a.dae", instance=instance))


def edited(path, *changes):
    """Each change is a text and what replaces it."""
    text = path.read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    path.write_text(text)
    return path


def faces(path):
    (link,) = read_animated(path, Animation(), moved=False).links
    assert not link.joint
    return link.vertices[link.triangles]


PLACED = np.array([[[2, 2, 3], [1, 0, 0], [2, 0, 0]]])
"""The triangle of `dae`."""


@pytest.mark.parametrize("old", ["s", "g", "p", "v"])
def test_an_element_of_another_kind_may_share_a_nodes_id(tmp_path, old):
    path = dae(tmp_path / "a.dae")
    path.write_text(re.sub(f'(id="|#){old}"', r'\1n"', path.read_text()))
    assert faces(path) == pytest.approx(PLACED)


def test_a_node_that_shares_its_id_with_the_scene_keeps_its_clip_and_its_siblings(tmp_path):
    path = edited(
        dae(tmp_path / "a.dae", more=channel("place.Z", "0 400")),
        ('id="s">', 'id="n"><node><instance_geometry url="#g"/></node>'),
        ('"#s"', '"#n"'),
    )
    still, moving = read_animated(path, Animation(), moved=False).posed(State(), 0.75)
    assert (*still[0], *moving[0]) == pytest.approx([1, 2, 3, 2, 2, 4])


def library(kind, content):
    return "<library_geometries>", f"<library_{kind}>{content}</library_{kind}><library_geometries>"


UNUSED = {
    "image": library("images", '<image id="g"><init_from/></image>'),
    "image path": library("images", "<image><init_from>R&D\x01.png</init_from></image>"),
    "light": library("lights", '<light id="n"/>'),
    "camera": library("cameras", "<camera><optics/></camera>"),
    "colour": library("effects", "<effect><color>1.#QNAN red</color></effect>"),
    "geometry": ("</geometry>", '</geometry><geometry id="h"><mesh><triangles/></mesh></geometry>'),
    "controller": library("controllers", "<controller><skin source='#lost'/></controller>"),
    "empty clip": library("animation_clips", '<animation_clip id="c"/>'),
    "no keys": ("<library_geometries>", channel("place.Z", "") + "<library_geometries>"),
    "no sampler": library("animations", '<animation><channel target="n/place"/></animation>'),
    "normals": ("<p>", '<input semantic="NORMAL" source="#lost" offset="0"/><p>'),
    "uvs": ("<p>0 1 2", '<input semantic="TEXCOORD" source="#p" offset="1"/><p>0 -1 1 99 2 -1'),
    "source": ("<vertices", source("uv", "-1.#IND 0", "S", "T", "P") + "<vertices"),
    "empty faces": ("</mesh>", '<polylist count="0"><p> </p></polylist></mesh>'),
    "lines": ("</mesh>", "<linestrips><p>0 1</p></linestrips></mesh>"),
    "camera's node": (
        "</node>",
        '</node><node><matrix>nan</matrix><instance_camera url="#lost"/></node>',
    ),
    "comment": ("<COLLADA", '<!-- a -- b -->\n<?xml version="1.0"?><COLLADA'),
    "prefix": ("</mesh>", "<extra><max:bump/></extra></mesh>"),
    "version 1.5": ("2005/11", "2008/03"),
}


@pytest.mark.parametrize("name", UNUSED)
def test_what_a_radar_does_not_use_does_not_matter(tmp_path, name):
    assert faces(edited(dae(tmp_path / "a.dae"), UNUSED[name])) == pytest.approx(PLACED)


@pytest.mark.parametrize(
    ("stated", "used", "name"),
    [
        ("UTF-16", "utf-16", "Tür"),
        ("ISO-8859-1", "latin-1", "Tür"),
        ("utf-8", "latin-1", "T\ufffdr"),
    ],
)
def test_names_are_in_the_stated_encoding_and_a_wrong_one_does_no_harm(
    tmp_path, stated, used, name
):
    text = edited(dae(tmp_path / "a.dae"), ('id="n"', 'name="Tür"')).read_text()
    (tmp_path / "a.dae").write_text(f'<?xml version="1.0" encoding="{stated}"?>{text}', used)
    assert read_model(tmp_path / "a.dae").links[0].surfaces[0].name == f"{name}/m"


POSITIONS = "100 200 300 0 0 0 100 0 0"


@pytest.mark.parametrize(
    "changes",
    [
        [("0.01", "0,01"), (">100 ", ">100,0 ")],
        [(POSITIONS, "100 200 300 7 0 0 0 7 100 0 0 7"), ("<accessor", '<accessor stride="4"')],
        [(POSITIONS, f"7 7 {POSITIONS}"), ("<accessor", '<accessor offset="2"')],
        [(POSITIONS, "7 100 200 300 7 0 0 0 7 100 0 0"), ('#p-a">', '#p-a"><param/>')],
        [('source="#v"', 'source="#p"')],
        [('<translate sid="place">100 0 0</translate>', "<lookat>100 0 0 100 0 -5 0 2 1</lookat>")],
    ],
    ids=["decimal commas", "stride", "offset", "nameless param", "no vertices", "lookat"],
)
def test_other_ways_to_write_the_same_triangle(tmp_path, changes):
    assert faces(edited(dae(tmp_path / "a.dae"), *changes)) == pytest.approx(PLACED)


def test_lookat_points_a_nodes_negative_z_at_the_target(tmp_path):
    inner = '<node><lookat>0 0 0 9 0 0 0 0 1</lookat><instance_geometry url="#g"/></node>'
    assert faces(dae(tmp_path / "a.dae", instance=inner))[0, 0] == pytest.approx([-2, -1, 2])


def test_positions_at_utm_coordinates_keep_their_centimetres(tmp_path):
    path = edited(dae(tmp_path / "a.dae"), ("100 200 300", "100 540000013 300"))
    assert faces(path)[0, 0] == pytest.approx([2, 5400000.13, 3], abs=1e-3)


@pytest.mark.parametrize(
    ("kind", "lists", "area"),
    [
        ("tristrips", "<p>0 1 3 2</p><p>4 5 7</p><p>0</p>", 9.5),
        ("trifans", "<p>0 1 2 3</p>", 9),
        ("polygons", "<p>4 5 6</p><ph><p>0 1 2 3</p><h>4 5 6 7</h></ph>", 8.5),
    ],
)
def test_strips_fans_and_holes_cover_their_area_and_face_one_way(tmp_path, kind, lists, area):
    squares = "0 0 0 3 0 0 3 3 0 0 3 0 1 1 0 2 1 0 2 2 0 1 2 0"
    changes = (POSITIONS, squares), ("0.01", "1"), ("triangles", kind), ("<p>0 1 2</p>", lists)
    apex, one, other = faces(edited(dae(tmp_path / "a.dae"), *changes)).swapaxes(0, 1)
    areas = np.cross(one - apex, other - apex)[:, 2] / 2
    assert areas.min() > 0
    assert areas.sum() == pytest.approx(area)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0 1 2<", "0 1 2 0<", "do not fit"),
        ("0 1 2<", "0 1 -1<", "missing vertex"),
        ("200 300", "nan 300", "NaN"),
        ("0 0 1 0<", "0 0 1<", "<rotate> that is not 4 numbers"),
        ("Z_UP", "UP", "up axis 'UP'"),
        ("mesh>", "brep>", "export it as a mesh"),
        ("</COLLADA>", "", "is cut short"),
    ],
)
def test_a_fault_in_the_geometry_is_named(tmp_path, old, new, cause):
    with pytest.raises(UserError, match=cause):
        read_model(edited(dae(tmp_path / "a.dae"), (old, new)))


def test_an_empty_clip_does_not_hide_the_channels_outside_it(tmp_path):
    path = edited(dae(tmp_path / "a.dae", more=channel("place.Z", "0 400")), UNUSED["empty clip"])
    assert corner(read_animated(path, Animation(), moved=False), 0.75) == pytest.approx([2, 2, 4])


def test_a_damaged_clip_matters_only_if_it_is_played(tmp_path):
    path = dae(tmp_path / "a.dae", more=channel("place.Z", "0 nan"))
    assert corner(read_model(path), 0) == pytest.approx([2, 2, 3])
    with pytest.raises(UserError, match="NaN"):
        read_animated(path, Animation(), moved=False)


EASED = {"IN_TANGENT": "-1 0 2 400", "OUT_TANGENT": "1 0 4 400"}
WINDOW = """<library_animation_clips><animation_clip id="late" start="1.5" end="3">
  <instance_animation url="#a"/></animation_clip></library_animation_clips>"""


@pytest.mark.parametrize(
    ("animation", "expected"),
    [
        (channel("turn.ANGLE", "0 360"), [-1, 1, 3]),
        (channel("place", "0 0 0 400 0 800"), [2, 2, 5]),
        (channel("place.Z", "0 400", "STEP"), [2, 2, 3]),
        (channel("place.Z", "0 400", "BEZIER", **EASED), [2, 2, 3 + 4 * (3 / 16 - 2 / 64)]),
        (channel("place.Z", "0 400") + WINDOW, [2, 2, 6]),
    ],
    ids=["a whole turn", "a vector", "step", "bezier", "a clip's window"],
)
def test_channels_move_a_node(tmp_path, animation, expected):
    model = read_animated(dae(tmp_path / "a.dae", more=animation), Animation(), moved=False)
    assert model.links[0].joint
    assert corner(model, 0.75) == pytest.approx(expected)


def test_a_skinned_cylinder_in_centimetres_bends_at_its_joint(load, data):
    model = load(mesh=data / "meshes/gz_common/cylinder_animated_from_3ds_max.dae")
    straight, *later = (model.posed(State(), time)[0] for time in (0, 1, 1.5, 2))
    assert np.ptp(straight, axis=0) == pytest.approx([0.139, 2.292, 0.137], abs=1e-3)
    shift = np.linalg.norm(later - straight, axis=2).max(axis=0)
    assert shift[straight[:, 1] > -0.01].max() < 1e-3
    assert shift[straight[:, 1] < -2.2].min() > 0.3


@pytest.fixture
def walk(data):
    return data / "meshes/gz_common/walk.dae"


def test_gazebos_walker_crosses_its_stride_by_itself(load, walk):
    """The file's hips go from x = -0.012 to 1.372."""
    model = load(mesh=walk)
    first, last = (model.posed(State(), time)[0] for time in (0.042, 5.79))
    assert (last - first).mean(axis=0) == pytest.approx([1.384, 0, 0], abs=0.03)
    assert (first[:, 2].min(), first[:, 2].max()) == pytest.approx((0, 1.7), abs=0.05)


def test_an_actor_plays_another_files_clip_on_the_spot(walk, tmp_path):
    text = walk.read_text()
    start, end = text.index("<library_animations>"), text.index("<library_controllers>")
    (tmp_path / "skin.dae").write_text(text[:start] + text[end:])
    (timed,), (paced,) = (
        read_actor(tmp_path / "skin.dae", walk, x)[0].links for x in (False, True)
    )
    shapes = np.array([timed.shape(Progress(time, 0, 0)) for time in np.arange(0, 12, 0.5)])
    assert np.ptp(shapes.mean(axis=1), axis=0).max() < 0.1
    assert np.ptp(shapes[..., 0], axis=0).max() > 0.6
    half = paced.shape(Progress(77, 1.384 / 2, 1))
    np.testing.assert_allclose(half, timed.shape(Progress(5.75 / 2, 0, 0)), atol=0.02)
    with pytest.raises(UserError, match="has none of the bones"):
        read_actor(dae(tmp_path / "crate.dae"), walk)
