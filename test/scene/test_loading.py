import numpy as np
import pytest
from scene import sdf_files as sdf

from radar_sim_ros.errors import UserError
from radar_sim_ros.scenario.scenario import Scenario
from radar_sim_ros.scene.loading import load_models
from radar_sim_ros.scene.materials import Material
from radar_sim_ros.scene.objects import SceneObject


def materials(model):
    return {s.name: s.material for link in model.links for s in link.surfaces}


def test_parts_win_over_material_and_a_later_pattern_over_an_earlier(load):
    model = load(asset="car", material="wood", parts={"b*": "glass", "body": "metal"})
    chosen = materials(model)
    assert (chosen["body"], chosen["bumpers"], chosen["tyres"]) == ("metal", "glass", "wood")


def test_identical_objects_share_links_and_wheels_share_surfaces():
    keys = {"asset": "car", "scale": 2, "parts": {"body": "own"}}
    objects = [
        SceneObject(name="a", **keys),
        SceneObject(name="b", position=(9, 0, 0), **keys, **{"class": "van"}),
        SceneObject(name="c", asset="car"),
    ]
    a, b, c = load_models(objects, {"own": Material()}, "street.yaml")
    assert a.links == b.links
    assert (a.category, b.category) == ("car", "van")
    assert len({id(wheel.surfaces) for wheel in a.links if wheel.joint}) == 1
    assert materials(c)["body"] == "smooth_car_paint"
    np.testing.assert_allclose(a.bounds, 2 * c.bounds)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"asset": "carr"}, "asset: unknown asset 'carr'; did you mean 'car'?"),
        ({"asset": "car", "material": "glas"}, "material: unknown material 'glas'"),
        ({"asset": "car", "parts": {"body": "tin"}}, "parts: unknown material 'tin'"),
        ({"asset": "pole", "parts": {"x*": "wood"}}, "parts: 'x*' matches no part; the parts are"),
        ({"asset": "car", "size": (4, 0, 1)}, "size: [4.0, 0.0, 1.0] is empty along y"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_value(load, keys, message):
    with pytest.raises(UserError) as caught:
        load(**keys)
    assert str(caught.value).startswith(f"street.yaml: objects[0].{message}")


def test_objects_that_name_one_gazebo_model_share_it(tmp_path):
    path = sdf.write(tmp_path / "a.sdf", sdf.model())
    objects = Scenario.expand([SceneObject(name=name, mesh=path) for name in "ab"])
    a, b = load_models(objects, {}, "street.yaml")
    assert a is b
