"""xacro runs only on request, and finds packages in a checkout with no ROS sourced."""

import pytest
from scene.sdf_files import include, model, robot, urdf_joint, urdf_link, world, write
from scene.test_sdf_reading import bare_machine, places  # noqa: F401 (a fixture)

from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.importers.sdf.bodies import read_bodies


def package(folder, name, exports=""):
    folder.mkdir(parents=True, exist_ok=True)
    manifest = f"<package><name>{name}</name><export>{exports}</export></package>"
    (folder / "package.xml").write_text(manifest)
    return folder


def height(metres):
    return robot(f"<xacro:property name='z' value='{metres}'/>")


def cart(folder, parts, *more):
    sizes = f"<xacro:include filename='{parts}/sizes.xacro'/>"
    base = urdf_link("base", origin="xyz='0 0 ${z}'")
    return write(folder / "urdf/cart.urdf.xacro", robot(sizes, base, *more))


def test_macros_are_expanded(tmp_path):
    macro = urdf_link("${side}") + urdf_joint("base", "${side}", origin="xyz='0 ${y * 2} 0'")
    calls = "<xacro:wheel side='left' y='1'/><xacro:wheel side='right' y='-1'/>"
    definition = f"<xacro:macro name='wheel' params='side y'>{macro}</xacro:macro>"
    file = write(tmp_path / "it.xacro", robot(urdf_link("base", ""), definition, calls))
    (body,) = read_bodies(file).bodies
    assert places(body) == {"bot/left/visual": [0, 2, 0], "bot/right/visual": [0, -2, 0]}
    with pytest.raises(UserError, match="xacro failed: unknown macro"):
        read_bodies(write(file, robot(calls)))


@pytest.mark.parametrize("route", ["it.sdf", "it.urdf", "include", "include by xacro", "folder"])
def test_xacro_does_not_run_unless_the_scenario_names_a_xacro_file(tmp_path, route, capsys):
    content = robot("<xacro:if value='${xacro.message(\"it ran\") or 1}'/>", urdf_link("base"))
    named = write(tmp_path / "bot/it.xacro", content)
    (tmp_path / "bot/model.config").write_text("<model><sdf>it.xacro</sdf></model>")
    file = {
        "include": write(tmp_path / "a.sdf", world(include("bot/it.xacro"))),
        "include by xacro": write(tmp_path / "a.sdf.xacro", world(include("bot/it.xacro"))),
        "folder": tmp_path / "bot",
    }.get(route) or write(tmp_path / route, content)
    with pytest.raises(UserError, match=r"<xacro:if> needs xacro.*give it that ending"):
        read_bodies(file)
    assert "it ran" not in capsys.readouterr().err
    assert len(read_bodies(named).bodies) == 1
    assert "it ran" in capsys.readouterr().err


def test_a_link_with_the_ending_xacro_asks_for_xacro(tmp_path):
    file = write(tmp_path / "it.urdf", robot(urdf_link("base", origin="xyz='0 0 ${1 + 1}'")))
    (tmp_path / "it.xacro").symlink_to(file)
    assert read_bodies(tmp_path / "it.xacro").bodies[0].parts[0].pose.position[2] == 2


@pytest.mark.parametrize(
    ("own", "other"),
    [
        ("download-main", "download-main"),
        ("kit/cart", "kit/renamed"),
        ("repo/robots/cart", "repo/common/all/parts"),
        ("ws/src/repo/cart", "ws/src/vendor/parts"),
    ],
)
def test_find_gives_the_files_own_package_and_those_of_its_checkout(tmp_path, own, other):
    (tmp_path / "repo/.git").mkdir(parents=True)
    old = package(tmp_path / own / "../a_backup", "parts")
    write(old / "sizes.xacro", height(9))
    (old / "COLCON_IGNORE").touch()
    file = cart(package(tmp_path / own, "cart"), "$(find parts)")
    write(package(tmp_path / other, "parts") / "sizes.xacro", height(3))
    assert places(read_bodies(file).bodies[0]) == {"bot/base/visual": [0, 0, 3]}


def test_a_sourced_workspace_comes_first_as_it_does_in_ros(tmp_path, monkeypatch):
    write(package(tmp_path / "cart", "cart") / "sizes.xacro", height(3))
    write(tmp_path / "install/share/cart/sizes.xacro", height(4))
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "install"))
    (body,) = read_bodies(cart(tmp_path / "cart", "$(find cart)")).bodies
    assert places(body) == {"bot/base/visual": [0, 0, 4]}


def test_a_missing_package_matters_only_where_a_shape_needs_it(tmp_path):
    own = package(tmp_path / "cart", "cart")
    write(own / "sizes.xacro", height(3))
    settings = "<gazebo><parameters>$(find absent)/control.yaml</parameters></gazebo>"
    lidar = urdf_link("lidar", "<mesh filename='file://$(find absent)/lidar.stl'/>")
    file = cart(own, "$(find cart)", settings, lidar, urdf_joint("base", "lidar"))
    with pytest.raises(UserError, match=r"absent/lidar\.stl' is in no package"):
        read_bodies(file)
    assert list(places(read_bodies(file, ["lidar"]).bodies[0])) == ["bot/base/visual"]
    with pytest.raises(UserError, match="xacro failed: 'package://absent' is in no package"):
        read_bodies(cart(own, "$(find absent)"))


@pytest.mark.parametrize("uri", ["package://parts", "model://parts", "file://$(find parts)"])
def test_a_plain_urdf_finds_a_mesh_in_a_package_beside_its_own(tmp_path, uri):
    (mesh := package(tmp_path / "renamed", "parts") / "a.stl").touch()
    content = robot(urdf_link("base", f"<mesh filename='{uri}/a.stl'/>"))
    (body,) = read_bodies(write(package(tmp_path / "cart", "cart") / "a.urdf", content)).bodies
    assert body.parts[0].shape.path == mesh


def test_models_are_found_on_the_paths_that_a_package_exports(tmp_path):
    paths = "<gazebo_ros gazebo_model_path='${prefix}/models:${prefix}/downloads'/>"
    site = package(tmp_path / "site", "site", paths)
    write(site / "downloads/bed/model.sdf", model("bed"))
    file = write(site / "worlds/ward.world", world(include("model://bed")))
    assert [body.name for body in read_bodies(file).bodies] == ["bed"]
