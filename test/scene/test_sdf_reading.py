"""SDF and URDF files become bodies with the right shapes in the right places, or say why not."""

import numpy as np
import pytest
import trimesh
from scene.sdf_files import (
    include,
    joint,
    link,
    model,
    robot,
    urdf_joint,
    urdf_link,
    world,
    write,
)

from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.classes import guess_class
from radar_sim_ros.scene.importers.sdf import document, resources
from radar_sim_ros.scene.importers.sdf.bodies import read_bodies
from radar_sim_ros.scene.importers.sdf.geometry import BodyBuilder

YAW = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]])
"""A quarter turn to the left."""
FUEL = "https://fuel.gazebosim.org/1.0/OpenRobotics/models"


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    for name in (*resources.SEARCH_PATHS, "AMENT_PREFIX_PATH", "GZ_FUEL_CACHE_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))


@pytest.fixture
def read(tmp_path):
    def bodies(content, exclude=()):
        found = read_bodies(write(tmp_path / "worlds" / "it.sdf", content), exclude).bodies
        return {body.name: body for body in found}

    return bodies


def places(body):
    return {part.name: (body.pose @ part.pose).position.round(6).tolist() for part in body.parts}


def polyline(*points):
    corners = "".join(f"<point>{x} {y}</point>" for x, y in points)
    return f"<polyline>{corners}<height>2</height></polyline>"


ROUND = "<radius>0.5</radius><length>2</length>"
SQUARE, HOLE = [(0, 0), (0, 4), (4, 4), (4, 0), (0, 0)], [(1, 1), (1, 2), (2, 2), (2, 1)]


@pytest.mark.parametrize(
    ("shape", "high", "volume"),
    [
        ("<box><size>1 2 3</size></box>", [0.5, 1, 1.5], 6),
        ("<sphere/>", [1, 1, 1], 4 / 3 * np.pi),
        ("<ellipsoid><radii>1 2 3</radii></ellipsoid>", [1, 2, 3], 8 * np.pi),
        (f"<cylinder>{ROUND}</cylinder>", [0.5, 0.5, 1], np.pi / 2),
        (f"<cone>{ROUND}</cone>", [0.5, 0.5, 1], np.pi / 6),
        (f"<capsule>{ROUND}</capsule>", [0.5, 0.5, 1.5], np.pi / 2 + np.pi / 6),
        (polyline((0, 0), (3, 0), (3, 1), (1, 1), (1, 2), (0, 2)), [3, 2, 2], 8),
        (polyline(*HOLE) + polyline(*SQUARE), [4, 4, 2], 30),
    ],
)
def test_a_primitive_is_closed_and_has_its_size_and_volume(read, shape, high, volume):
    solid = read(model(inner=link(shape=shape)))["m"].parts[0].shape.solid()
    mesh = trimesh.Trimesh(solid.vertices, solid.triangles)
    assert mesh.is_volume
    assert mesh.bounds[1] == pytest.approx(high, rel=1e-6)
    assert mesh.volume == pytest.approx(volume, rel=2e-3)
    if "cone" in shape:
        assert mesh.center_mass[2] == pytest.approx(-0.5)


@pytest.mark.parametrize(
    ("normal", "high"), [("0 0 1", [2, 1, 0]), ("2 0 0", [0, 1, 2]), ("0 -1 0", [2, 0, 1])]
)
def test_a_plane_is_turned_to_its_normal(read, normal, high):
    shape = f"<plane><normal>{normal}</normal><size>4 2</size></plane>"
    solid = read(model(inner=link(shape=shape)))["m"].parts[0].shape.solid()
    assert solid.vertices.max(axis=0) == pytest.approx(high)


@pytest.mark.parametrize(
    "pose",
    [
        "<pose>1 2 3 0 0 1.5707963268</pose>",
        "<pose frame=''>\n1\t2 3\r\n0 -0 +1.5707963268e0 </pose>",
        "<pose degrees='True'>1 2 3 0 0 90</pose>",
        "<pose rotation_format='quat_xyzw'>1 2 3 0 0 0.7071 0.7071</pose>",
    ],
)
def test_every_way_to_write_a_pose_means_the_same(read, pose):
    body = read(model(inner=pose + link()))["m"]
    assert body.pose.position == pytest.approx([1, 2, 3])
    assert body.pose.rotation == pytest.approx(YAW, abs=1e-9)


def test_frames_default_to_what_they_are_attached_to_and_reach_into_nested_models(read):
    inner = model(
        "arm", "<pose degrees='1'>0 0 1 0 0 90</pose>" + link("hand", "<pose>2 0 0 0 0 0</pose>")
    )
    frames = "<frame name='grip' attached_to='arm::hand'><pose>1 0 0 0 0 0</pose></frame>"
    tool = link("tool", "<pose relative_to='grip'>1 0 0 0 0 0</pose>")
    lamp = link("lamp", "<pose>9 9 9 1 1 1</pose>", visual="<pose relative_to='__model__'/>")
    spot = "<frame name='spot'><pose>10 0 0 0 0 0</pose></frame>"
    body = read(
        world(model("m", "<pose relative_to='spot'/>" + tool + lamp + frames + inner), spot)
    )
    assert places(body["m"]) == {
        "m/tool/v": [10, 4, 1],
        "m/lamp/v": [10, 0, 0],
        "m/arm/hand/v": [10, 2, 1],
    }


def test_an_include_renames_places_and_merges(read, tmp_path):
    mast = link("foot") + link("top", "<pose degrees='1'>0 0 2 0 0 90</pose>")
    write(tmp_path / "models/mast/model.sdf", model("mast", "<pose>7 0 0 0 0 0</pose>" + mast))
    by_top = "<name>b</name><pose>0 0 5 0 0 0</pose><placement_frame>top</placement_frame>"
    merged = include("model://mast", "<pose>1 0 0 0 0 0</pose>", "merge='true'")
    flag = link("flag", "<pose relative_to='top'>1 0 0 0 0 0</pose>")
    bodies = read(
        world(
            include("model://mast", "<static>true</static>"),
            include("model://mast", by_top),
            model("c", merged + flag + joint("foot", "top", "fixed")),
        )
    )
    assert places(bodies["mast"]) == {"mast/foot/v": [7, 0, 0], "mast/top/v": [7, 0, 2]}
    assert places(bodies["b"]) == {"b/foot/v": [0, 0, 3], "b/top/v": [0, 0, 5]}
    assert bodies["b"].pose.rotation == pytest.approx(YAW.T)
    assert places(bodies["c"]) == {
        "c/foot/v": [1, 0, 0],
        "c/top/v": [1, 0, 2],
        "c/flag/v": [1, 1, 2],
    }
    assert [(b.static, b.moving) for b in bodies.values()] == [
        (True, []),
        (False, ["top"]),
        (False, ["flag"]),
    ]


def test_a_model_merged_into_a_world_gives_it_its_nested_models(read, tmp_path):
    write(tmp_path / "worlds/pair.sdf", model("pair", model("a") + model("b")))
    bodies = read(world(include("pair.sdf", "<pose>0 3 0 0 0 0</pose>", "merge='true'")))
    assert {name: body.pose.position[1] for name, body in bodies.items()} == {"a": 3, "b": 3}


def test_a_model_fixed_to_the_world_is_static_and_keeps_its_joints(read):
    joints = joint("world", "base", "fixed") + joint("base", "arm") + joint("arm", "tip", "fixed")
    body = read(model(inner=link("base") + link("arm") + link("tip") + joints))["m"]
    assert (body.static, body.moving, body.pieces["tip"]) == (True, ["arm"], "arm")


def test_a_saved_state_moves_scales_inserts_and_deletes(read):
    state = (
        "<state world_name='park'><model name='a'><pose degrees='1'>5 0 0 0 0 90</pose>"
        "<scale>2 1 1</scale><link name='lid'><pose>5 0 4 0 0 0</pose></link></model>"
        f"<insertions>{model('c')}</insertions><deletions><name>b</name></deletions></state>"
    )
    base = link("base", "<pose>1 0 0 0 0 0</pose>")
    bodies = read(world(model("a", base + link("lid")), model("b"), state))
    assert list(bodies) == ["a", "c"]
    assert places(bodies["a"]) == {"a/base/v": [5, 1, 0], "a/lid/v": [5, 0, 4]}
    assert bodies["a"].parts[0].stretch == (2, 1, 1)


def test_collisions_stand_in_only_for_a_model_with_no_visuals(read):
    solid = "<link name='c'><collision name='c'><geometry><sphere/></geometry></collision></link>"
    bodies = read(world(model("a", solid), model("b", solid + link())))
    assert [part.name for b in bodies.values() for part in b.parts] == ["a/c/c", "b/link/v"]


@pytest.mark.parametrize(
    ("uri", "folder", "variable"),
    [
        ("model://it", "far/it", "GZ_SIM_RESOURCE_PATH"),
        ("model://it/", "far/it", "GAZEBO_MODEL_PATH"),
        ("model://it", "models/it", None),
        ("model://it", "home/.gazebo/models/it", None),
        ("../other/it", "other/it", None),
        ("package://kit/it", "far/share/kit/it", "AMENT_PREFIX_PATH"),
        ("package://own_name/parts/it", "parts/it", None),
        (f"{FUEL}/An It", "home/.gz/fuel/fuel.gazebosim.org/openrobotics/models/an it/10", None),
        (
            f"{FUEL}/An%20It/3",
            "far/fuel.ignitionrobotics.org/openrobotics/models/an%20it/3",
            "GZ_FUEL_CACHE_PATH",
        ),
    ],
)
def test_a_uri_is_found_where_gazebo_and_ros_keep_things(
    read, tmp_path, monkeypatch, uri, folder, variable
):
    if variable:
        monkeypatch.setenv(variable, f"{tmp_path / 'none'}::{tmp_path / 'far'}")
    (tmp_path / "package.xml").write_text("<package><name>own_name</name></package>")
    write(tmp_path / folder / "new.sdf", model("found"))
    write((tmp_path / folder).with_name("9") / "model.sdf", model("another_version"))
    versions = "<sdf version='1.9'>old.sdf</sdf><sdf version='1.10'>new.sdf</sdf>"
    (tmp_path / folder / "model.config").write_text(f"<model>{versions}</model>")
    assert list(read(world(include(uri)))) == ["found"]


def test_all_that_is_missing_is_named_at_once_and_can_be_excluded(read):
    lost = link("door", shape="<mesh><uri>model://shed/door.dae</uri></mesh>")
    content = world(
        include("model://sun"),
        include(f"{FUEL}/Pine Tree", "<name>tree_1</name>"),
        include(f"{FUEL}/Pine Tree", "<name>tree_2</name>"),
        model("hill", link(shape="<heightmap><uri>hill.png</uri></heightmap>")),
        model(
            "shed", link() + lost + include("model://lock") + joint("door", "lock::pin", "fixed")
        ),
        "<population name='cans'/>",
    )
    with pytest.raises(UserError) as error:
        read(content)
    lines = str(error.value).splitlines()[1:]
    causes = [
        "Pine Tree' is not in Fuel's cache",
        "hill.png",
        "model://lock",
        "door.dae",
        "<population>",
    ]
    assert [cause in line for cause, line in zip(causes, lines, strict=False)] == [True] * 5
    assert "exclude: ['Pine Tree', 'hill', 'lock', 'shed', 'cans']" in lines[5]
    bodies = read(content, ["Pine Tree", "h*", "shed/door", "lock", "cans"])
    assert [part.name for body in bodies.values() for part in body.parts] == ["shed/link/v"]
    with pytest.raises(UserError, match=r"exclude: .* 'hil'; did you mean 'hill'"):
        read(content, ["hil"])


def test_includes_end_at_a_cycle_and_at_the_limits(read, tmp_path, monkeypatch):
    write(tmp_path / "worlds/other.sdf", model("other", include("it.sdf")))
    with pytest.raises(UserError, match=r"cycle: .*it.sdf -> .*other.sdf -> .*it.sdf"):
        read(model(inner=include("other.sdf")))
    for level in range(40):
        twice = (include(f"{level + 1}.sdf", f"<name>{name}</name>") for name in "ab")
        write(tmp_path / f"worlds/{level}.sdf", model(inner="".join(twice)))
    write(tmp_path / "worlds/40.sdf", model())
    with pytest.raises(UserError, match="deeper than the limit of 32"):
        read(world(include("0.sdf")))
    monkeypatch.setattr(document, "MAX_MODELS", 100)
    with pytest.raises(UserError, match="limit of 100 models"):
        read(world(include("15.sdf")))


def test_a_long_chain_of_relative_poses_resolves(read):
    chain = (link(f"l{n}", f"<pose relative_to='l{n + 1}'>1 0 0 0 0 0</pose>") for n in range(1500))
    assert read(model(inner="".join(chain) + link("l1500")))["m"].links["l0"].position[0] == 1500


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (model(inner="\n<pose>1,5 0 0 0 0 0</pose>"), r"it.sdf:3: <pose> needs 6 numbers.*'1,5"),
        (model(inner="<pose>nan 0 0 0 0 0</pose>"), "needs 6 numbers"),
        (model(inner="<pose rotation_format='quat_xyzw'>0 0 0 0 0 0 0</pose>"), "zeros"),
        (model(inner=link("a", "<pose relative_to='bse'/>") + link("base")), "did you mean 'base'"),
        (model(inner=link("a", "<pose relative_to='a'/>")), "depends on itself: a -> a"),
        (model(inner=link(shape="<sphere><radius>-1</radius></sphere>")), "negative size"),
        (model(inner="<static>yes</static>"), "true or false"),
        (world(model(), model()), "repeats the name 'm'"),
        (model() + model("n"), "second model"),
        ("<model name='m'>", "not valid XML.*line 2"),
        ("<scene/>", "holds no SDF"),
        (robot(urdf_link("a"), urdf_link("b")), "one root link, and has a, b"),
        (robot(urdf_link("a"), urdf_joint("a", "c")), "unknown link 'c'"),
        (robot(urdf_link("a", "<cylinder radius='1'/>")), "needs the attribute length"),
        (robot("<xacro:wheel/>"), "it.sdf:2: <xacro:wheel> needs xacro"),
        (robot(), "has no links; if it only defines macros"),
        ("<model name='m'>\n<link name='a\"></link></model>", "it.sdf:3: .*cannot read the tag"),
        ("<model name='m' name='n'/>", "same attribute twice"),
        (model(inner="<pose>1e9 0 0 0 0 0</pose>"), "over the limit"),
        (model() + include("model://ground_plane"), "second model"),
        (include("it.sdf"), "cycle"),
    ],
)
def test_a_mistake_is_named_with_its_place(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("before", "inner", "after"),
    [
        ("\ufeff<!-- a -- b -->\r\n<?xml version='1.0'?>", "<gz:x/>", ""),
        ("\n  Saved by hand <?xml version=1.0 ?>", "<!--- a ---><?xml version='1.0'?>", "end"),
        ("<?xml version='1.0'>", "<plugin a=b c = 1.5 d='e'f='g' h=/>", "</sdf>"),
        ("<!DOCTYPE sdf [<!ENTITY e 'x'>]>", "<plugin if='a<b && c'>R&D &e; \x0c</plugin>", ""),
        ("", "<plugin><![CDATA[<link name='no'>]]></plugin >< plugin/><!- x ->", "<!-- open"),
        ("<!-- <xacro:if value='1'> -->", "", "<sdf/>"),
    ],
)
def test_what_gazebos_parsers_let_pass_is_read(tmp_path, before, inner, after):
    pose = "<pose><!-- x y z -->1, 2, &#51; 0 0 0</pose>"
    content = model("R&amp;D & co", inner + pose + link()).replace("'v'", "lid")
    (tmp_path / "it.sdf").write_bytes(f"{before}<sdf version=1.6>{content}</sdf>{after}".encode())
    (body,) = read_bodies(tmp_path / "it.sdf").bodies
    assert places(body) == {"R&D & co/link/lid": [1, 2, 3]}


def test_a_file_may_hold_only_an_include(read, tmp_path):
    write(tmp_path / "models/cart/model.sdf", model("cart"))
    write(tmp_path / "worlds/red.sdf", include("model://cart", "<pose>1 2 3 0 0 0</pose>"))
    alone = read(include("model://sun") + include("red.sdf", "<name>red</name>"))
    assert places(alone["red"]) == {"red/link/v": [1, 2, 3]}
    assert places(read(world(include("red.sdf")))["cart"]) == {"cart/link/v": [1, 2, 3]}


@pytest.mark.parametrize(
    "uri",
    [
        "model://ground_plane",
        f"{FUEL}/Ground Plane",
        "https://fuel.ignitionrobotics.org/1.0/openrobotics/models/Ground%20Plane/5/",
    ],
)
def test_gazebos_ground_plane_need_not_be_installed(read, uri):
    (ground,) = read(world(include(uri, "<pose>0 0 -1 0 0 0</pose>"))).values()
    assert places(ground) == {"ground_plane/link/visual": [0, 0, -1]}
    assert ground.static
    assert BodyBuilder().build(ground).endless
    assert ground.parts[0].shape.solid().vertices.max(axis=0) == pytest.approx([50, 50, 0])


def test_only_an_upward_collision_plane_is_infinite(read):
    def slab(name, inner="<static>true</static>", visual="", solid=True):
        collision = "<collision name='c'><geometry><plane/></geometry></collision>" * solid
        return model(name, inner + link(inner=collision, shape="<plane/>", visual=visual))

    bodies = read(
        world(
            slab("floor"),
            slab("rug", solid=False),
            slab("shelf", visual="<pose>0 0 1 0 0 0</pose>"),
            slab("wall", "<static>true</static><pose>0 0 0 1.57 0 0</pose>"),
            slab("raft", ""),
        )
    )
    assert [name for name, body in bodies.items() if BodyBuilder().build(body).endless] == ["floor"]


def test_only_gazebos_own_missing_ground_plane_is_substituted(read, tmp_path):
    with pytest.raises(UserError, match="not in Fuel's cache"):
        read(world(include(f"{FUEL.replace('OpenRobotics', 'someone')}/Ground Plane")))
    write(tmp_path / "models/ground_plane/model.sdf", model("lawn"))
    assert list(read(world(include("model://ground_plane")))) == ["lawn"]


def test_a_model_that_was_saved_after_falling_out_of_the_world_does_not_matter(read):
    fallen = "<pose>9 -10 -7.57769e+08 0 0 0</pose>"
    state = f"<state><model name='b'>{fallen}</model></state>"
    nested = model("a", model("inner", fallen + link()))
    assert list(read(world(nested, model("b"), model("c"), state))) == ["c"]


def test_a_classic_world_keeps_the_first_model_of_a_name_and_says_so(tmp_path):
    twins = (model("m", f"<pose>{x} 0 0 0 0 0</pose>{link()}") for x in (1, 2))
    (tmp_path / "it.world").write_text(f"<sdf version='1.5'>{world(*twins)}</sdf>")
    with pytest.warns(UserWarning, match="repeats the name 'm'"):
        (body,) = read_bodies(tmp_path / "it.world").bodies
    assert body.pose.position[0] == 1


def test_a_faulty_collision_matters_only_where_it_is_used(read):
    bad = "<collision name='c'><geometry><box><size>1 -1</size></box></geometry></collision>"
    assert list(read(model(inner=link(inner=bad)))) == ["m"]
    assert list(read(robot(urdf_link("a").replace("<visual>", f"{bad}<visual>")))) == ["bot"]
    with pytest.raises(UserError, match="<size> needs 3 numbers"):
        read(model(inner=f"<link name='a'>{bad}</link>"))


def test_a_planes_thickness_is_ignored(read):
    plane = read(model(inner=link(shape="<plane><size>4 2 0.1</size></plane>")))["m"].parts[0]
    assert plane.shape.solid().vertices.max(axis=0) == pytest.approx([2, 1, 0])


def test_sdf_1_0_is_refused_and_not_read_as_unit_shapes(tmp_path):
    content = model(inner=link(shape="<box size='1 2 3'/>"))
    (tmp_path / "it.sdf").write_text(f"<gazebo version='1.0'>{content}</gazebo>")
    with pytest.raises(UserError, match=r"is in SDF 1\.0"):
        read_bodies(tmp_path / "it.sdf")


def test_a_file_that_a_model_lacks_is_told_from_a_missing_model(read, tmp_path):
    (tmp_path / "models/shed").mkdir(parents=True)
    with pytest.raises(UserError, match=r"models/shed has no meshes/door\.dae"):
        read(model(inner=link(shape="<mesh><uri>model://shed/meshes/door.dae</uri></mesh>")))


def test_a_urdf_stands_with_its_joints_at_zero(read):
    body = read(
        robot(
            urdf_link("tip", "<sphere radius='0.1'/>", "xyz='0 0 0.5'"),
            urdf_link("arm"),
            urdf_link("base", ""),
            urdf_joint("arm", "tip", "fixed", "xyz='2 0 0'"),
            urdf_joint("base", "arm", "revolute", f"xyz='0 0 1' rpy='0 0 {np.pi / 2}'"),
        )
    )["bot"]
    assert places(body) == {"bot/tip/visual": [0, 2, 1.5], "bot/arm/visual": [0, 0, 1]}
    assert (body.root, body.moving, body.static, body.urdf) == ("base", ["arm"], False, True)


def test_an_actor_follows_a_cardinal_spline_after_its_delay(read):
    def trajectory(*points):
        pose = "<waypoint><time>{}</time><pose degrees='1'>{} 0 0 0 0 {}</pose></waypoint>"
        return f"<trajectory>{''.join(pose.format(*point) for point in points)}</trajectory>"

    legs = trajectory((2, 2, 0), (0, 0, 0), (4, 4, 0), (6, 6, 0)) + trajectory(
        (7, 6, 170), (8, 6, -170)
    )
    actor = (
        "<actor name='a'>{}<script><loop>{}</loop><delay_start>1</delay_start>{}</script></actor>"
    )
    once, looped = (read(actor.format(link(), loop, legs))["a"].script for loop in "01")
    # The first tangent is half a chord, and the inner ones a whole: p = 2 (h01 + h10 / 2 + h11).
    expected = {0.5: (0, 0), 2: (0.875, 1.125), 4: (3, 1), 20: (6, 0)}
    for time, (x, speed) in expected.items():
        assert (once.state(time).position[0], once.state(time).velocity[0]) == pytest.approx(
            (x, speed)
        )
    assert once.state(7.5).rotation[0, 0] == pytest.approx(-1)
    assert once.state(7.5).angular_velocity[2] == pytest.approx(np.radians(20))
    assert looped.state(11).position[0] == pytest.approx(3)


@pytest.mark.parametrize(
    ("names", "category"),
    [
        (["ground_plane"], "scenery"),
        (["obstacle_3", "Jersey Barrier"], "barrier"),
        (["aws_robomaker_OakTrees01"], "vegetation"),
        (["bus_stop_sign"], "sign"),
        (["SUV_2"], "car"),
        (["car_wheel"], "unknown"),
        (["cardboard"], "unknown"),
    ],
)
def test_a_class_is_guessed_from_whole_words(names, category):
    assert guess_class(names) == category
