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
