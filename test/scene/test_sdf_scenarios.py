"""A scenario's `mesh` may be a Gazebo world, a model or a robot."""

import pickle

import numpy as np
import pytest
import trimesh
from scene.sdf_files import include, joint, link, model, world, write

from radar_sim_ros.errors import UserError
from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.scene.loading import load_models
from radar_sim_ros.scene.material_report import material_report
from radar_sim_ros.scene.model import CLASSES, Progress
from radar_sim_ros.simulator import Simulator

RADAR = {"name": "front", "sensor": "awr1843"}


def scenario_of(mesh, **keys):
    entry = {"name": "it", "mesh": str(mesh), **keys}
    return load_scenario({"duration": 1, "objects": [entry], "radars": [RADAR]})


def models_of(scenario):
    return load_models(scenario.objects, scenario.materials, scenario.source)


def boxes(scenario, time=0.0):
    """The low and high corners, in the world, of each object and of each visual."""
    poses, found = scenario.scripted_poses(round(time * 1e9)), {}
    for item, loaded in zip(scenario.objects, models_of(scenario), strict=True):
        posed = loaded.posed(scenario.locate(item.name, poses), time)
        found[item.name] = posed
        for piece, vertices in zip(loaded.links, posed, strict=True):
            ends = np.cumsum([len(surface.vertices) for surface in piece.surfaces])
            for surface, own in zip(piece.surfaces, np.split(vertices, ends[:-1]), strict=True):
                steps = surface.name.split("/")
                for depth in range(2, len(steps) + 1):
                    found.setdefault("/".join(steps[:depth]), []).append(own)
    points = {name: np.concatenate(arrays) for name, arrays in found.items()}
    return {name: np.array([p.min(axis=0), p.max(axis=0)]) for name, p in points.items()}


def assert_box(box, centre, size, tolerance=1e-3):
    assert box.mean(axis=0) == pytest.approx(centre, abs=tolerance)
    assert box[1] - box[0] == pytest.approx(size, abs=tolerance)


@pytest.fixture
def park(tmp_path):
    write(tmp_path / "models/hatchback/model.sdf", model("hatchback"))
    slab = link(shape="<box><size>0.2 4 2</size></box>")
    return write(
        tmp_path / "park.world",
        world(
            model("north_wall", "<static>1</static><pose>10 0 0 0 0 0</pose>" + slab),
            include("model://hatchback", "<name>parked</name><pose>5 3 0 0 0 0</pose>"),
            model("crate", "<pose>7 -3 0 0 0 0</pose>" + link()),
        ),
    )


def test_each_model_of_a_world_is_an_object_with_its_own_label_and_echo(park):
    scenario = pickle.loads(pickle.dumps(scenario_of(park, classes={"cr*": "barrier"})))
    frame = Simulator(scenario).frame(0)
    assert [item.name for item in scenario.objects] == ["north_wall", "parked", "crate"]
    assert [CLASSES[i] for i in frame.labels["class_id"]] == ["scenery", "car", "barrier"]
    assert frame.labels["center"] == pytest.approx(np.array([[10, 0, 0], [5, 3, 0], [7, -3, 0]]))
    assert set(frame.points["object_id"]) >= {0, 1, 2}


def test_a_world_is_placed_scaled_and_given_materials_as_a_whole(park):
    keys = {"position": [0, 0, 1], "rpy_deg": [0, 0, 90], "scale": 2, "parts": {"crate": "wood"}}
    scenario = scenario_of(park, **keys)
    assert_box(boxes(scenario)["north_wall"], [0, 20, 1], [8, 0.4, 4])
    models = models_of(scenario)
    assert [m.links[0].surfaces[0].material for m in models] == ["concrete", "car_paint", "wood"]
    account = material_report(scenario.objects, models, {})
    assert all(word in account for word in ("concrete", "car_paint", "parts: crate"))


def test_a_model_stands_where_its_file_says_unless_the_scenario_places_or_moves_it(tmp_path):
    inner = link("a") + link("b", "<pose>0 2 0 0 0 0</pose>") + joint("a", "b")
    write(tmp_path / "cart/model.sdf", model(inner="<pose>0 0 3 0 0 0</pose>" + inner))
    assert_box(boxes(scenario_of(tmp_path / "cart"))["it"], [0, 1, 3], [1, 3, 1])
    assert_box(
        boxes(scenario_of(tmp_path / "cart", position=[0, 0, 0]))["it"], [0, 1, 0], [1, 3, 1]
    )
    moving = scenario_of(tmp_path / "cart", velocity=[2, 0, 0])
    assert_box(boxes(moving, 0.5)["m/b"], [1, 2, 0], [1, 1, 1])


@pytest.mark.parametrize("suffix", ["stl", "obj", "dae", "glb"])
def test_a_mesh_keeps_its_files_own_axes_and_a_mirrored_one_faces_outwards(tmp_path, suffix):
    trimesh.creation.box(bounds=[[0, 0, 0], [1, 2, 3]]).export(tmp_path / f"block.{suffix}")
    shape = f"<mesh><uri>block.{suffix}</uri><scale>-2 1 1</scale></mesh>"
    (loaded,) = models_of(scenario_of(write(tmp_path / "m.sdf", model(inner=link(shape=shape)))))
    assert loaded.bounds == pytest.approx(np.array([[-2, 0, 0], [0, 2, 3]]))
    piece = loaded.links[0]
    assert trimesh.Trimesh(piece.vertices, piece.triangles).volume == pytest.approx(12)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"velocity": [1, 0, 0]}, "'it': .*park.world: is a world, which cannot move"),
        ({"exclude": ["*"]}, "holds no model"),
        ({"classes": {"crates": "car"}}, "classes: unknown model 'crates'; did you mean 'crate'"),
        ({"classes": {"crate": "cart"}}, "unknown class 'cart'"),
        ({"parts": {"lid": "wood"}}, r"objects\[0\].parts: 'lid' matches no part.* crate/link/v"),
        ({"mesh": __file__, "exclude": ["a"]}, "exclude is for SDF and URDF files"),
    ],
)
def test_a_mistake_in_the_entry_is_named(park, keys, message):
    with pytest.raises(UserError, match=message):
        models_of(scenario_of(**{"mesh": park} | keys))


@pytest.mark.parametrize(
    ("mesh", "message"),
    [
        ("<uri>a.fbx</uri>", r"objects\[0\].mesh: .*b/link/v: .*a.fbx: FBX files are not"),
        (
            "<uri>a.obj</uri><submesh><name>Lid</name></submesh>",
            "submesh 'Lid'; did you mean 'lid'",
        ),
    ],
)
def test_a_mesh_that_cannot_be_used_is_named_with_its_visual(tmp_path, mesh, message):
    for name in ("a.fbx", "a.obj"):
        (tmp_path / name).write_text("g lid\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3")
    content = world(model("a"), model("b", link(shape=f"<mesh>{mesh}</mesh>")))
    with pytest.raises(UserError, match=message):
        models_of(scenario_of(write(tmp_path / "w.sdf", content)))


def test_gazebos_actor_walks_its_script_on_the_ground_once_fuel_has_it(data, tmp_path, monkeypatch):
    monkeypatch.setenv("GZ_FUEL_CACHE_PATH", str(tmp_path))
    meshes = tmp_path / "fuel.gazebosim.org/mingfei/models/actor/1/meshes"
    meshes.mkdir(parents=True)
    (meshes / "walk.dae").symlink_to(data / "meshes/gz_common/walk.dae")
    scenario = scenario_of(data / "gazebo/gz_sim/actor.sdf", exclude=["demo_actor", "*talking"])
    item, walker = scenario.objects[-1], models_of(scenario)[-1]
    assert (item.name, walker.category) == ("actor_walking", "pedestrian")
    (skin,), feet = walker.links, []
    for time in np.arange(0.2, 1.9, 0.05):
        state = item.scripted_state(time)
        (vertices,) = walker.posed(state, time)
        assert vertices[:, 2].min() == pytest.approx(0, abs=0.08)
        assert 1.5 < vertices[:, 2].max() < 1.9
        assert vertices[:, :2].mean(axis=0) == pytest.approx(state.position[:2], abs=0.15)
        soles = skin.shape_velocity(Progress.of(state, time))[vertices[:, 2].argsort()[:50]]
        feet.append(np.median(soles[:, 0]))
    # It covers 2 m in 2 s, so the foot that is on the ground goes back at 1 m/s.
    assert np.median(feet) == pytest.approx(-1, abs=0.15)
    assert item.scripted_state(4.5 + 8.5).position == pytest.approx([5, 6, 1])
