import pytest
from scene.sdf_files import link, model, write

from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.scene.assets import ASSETS
from radar_sim_ros.scene.catalogue import BUILT_IN
from radar_sim_ros.scene.classes import guess_class
from radar_sim_ros.scene.dynamic_objects import named_asset
from radar_sim_ros.scene.loading import load_models
from radar_sim_ros.scene.material_guessing import BY_CLASS, VOCABULARIES, MaterialGuesser
from radar_sim_ros.scene.material_report import material_report
from radar_sim_ros.scene.objects import SceneObject

RADAR = {"name": "front", "sensor": "awr1843"}


def obj(path, *names):
    path.write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\n" + "".join(f"o {n}\nf 1 2 3\n" for n in names))
    return path


def materials(model):
    return {s.name: s.material for link in model.links for s in link.surfaces}


@pytest.mark.parametrize(
    ("part", "category", "material"),
    [
        ("Car/WindShield", "unknown", "glass"),
        ("Street/Car.001/Body/Material.003", "unknown", "car_paint"),
        ("Street/Plane", "unknown", "asphalt"),
        ("Street/Man/Head", "unknown", "skin"),
        ("robot/head_link", "unknown", "rough_metal"),
        ("TYRES_front", "unknown", "rubber"),
        ("Steering_Wheel", "car", "plastic"),
        ("road_sign", "unknown", "rough_metal"),
        ("WoodenFence", "unknown", "wood"),
        ("Wall/Paint_White", "unknown", "concrete"),
        ("Trees/leaves", "unknown", "vegetation"),
        ("Carpenter", "unknown", "rough_metal"),
        ("Cube/metal", "unknown", "rough_metal"),
        ("Cube/mat-itu_marble", "unknown", "marble"),
        ("Road/Wet_Asphalt.001", "unknown", "wet_asphalt"),
        ("Wall/plaster", "unknown", "plaster"),
        ("Floor", "car", "car_paint"),
        ("Cube", "car", "car_paint"),
        ("Cube", "pedestrian", "clothing"),
        ("Cube/Leather", "pedestrian", "clothing"),
        ("cardboard_box/l/v", "unknown", "cardboard"),
        ("wooden_pallet/l/v", "unknown", "wood"),
        ("plastic_pallet/l/v", "unknown", "plastic"),
        ("Carpet_01/l/v", "unknown", "carpet"),
        ("oak_tree/l/v", "unknown", "vegetation"),
        ("tree_house/l/v", "unknown", "concrete"),
        ("brick_wall_left", "unknown", "brick"),
        ("Cube/Wood_Walnut", "unknown", "wood"),
        ("Cube/Concrete_Bunker_Cracked", "unknown", "concrete"),
    ],
)
def test_the_most_particular_word_decides(part, category, material):
    assert MaterialGuesser.of([part], category, ["plaster"]).guess(part).material == material


@pytest.mark.parametrize("pattern", ["{}", "{}/link/visual", "site/{}"])
def test_a_word_that_only_qualifies_a_place_or_a_machine_decides_nothing(pattern):
    names = "assembly_plant power_plant glass_factory car_park bus_stop BusDepot_02 tree_nursery "
    names += "carpet_cleaner cement_mixer paint_shop pallet_jack road_roller man_hole wheel_loader"
    for name in names.split():
        part = pattern.format(name)
        category = guess_class([name])
        assert category == ("scenery" if name == "paint_shop" else "unknown"), name
        assert MaterialGuesser.of([part], "unknown", []).guess(part).reason == "default", name


@pytest.mark.parametrize("name", ["bus_depot", "assembly_plant", "car", "tree"])
def test_the_name_of_an_entry_changes_nothing(tmp_path, name):
    mesh = str(write(tmp_path / "hall.sdf", model("hall", link("l"))))
    scenario = load_scenario({"objects": [{"name": name, "mesh": mesh}], "radars": [RADAR]})
    (loaded,) = load_models(scenario.objects, {}, "")
    assert (loaded.category, set(materials(loaded).values())) == ("unknown", {"rough_metal"})


@pytest.mark.parametrize(
    ("category", "labels"),
    [
        ("pedestrian", "person,Person_sitting,human.pedestrian.adult,walker.pedestrian.0001"),
        ("pedestrian", "PEDESTRIAN,Pedestrians,TYPE_PEDESTRIAN,human.pedestrian.police_officer"),
        ("car", "Car,vehicle.car,vehicle.tesla.model3,TYPE_VEHICLE,REGULAR_VEHICLE"),
        ("cyclist", "bicycle,Cyclist,vehicle.bicycle,Rider"),
        ("motorcycle", "motorbike,MOTORCYCLE"),
        ("truck", "TRAILER,vehicle.construction,construction_vehicle,BOX_TRUCK"),
        ("bus", "vehicle.bus.rigid,Tram,buses"),
        ("van", "vehicle.emergency.ambulance"),
        ("sign", "stop sign,TrafficSigns"),
        ("barrier", "movable_object.trafficcone,traffic_cone"),
        ("unknown", "Misc,static_object.bicycle_rack"),
    ],
)
def test_the_labels_of_detectors_and_data_sets_are_understood(category, labels):
    for label in labels.split(","):
        assert SceneObject(name="it", asset="box", **{"class": label}).category == category
        assert ASSETS[named_asset(label)].category == category


@pytest.mark.parametrize("label", ["", "bus_stop", "car park", "hair drier"])
def test_a_label_that_only_holds_a_known_word_has_no_asset(label):
    assert named_asset(label) is None


def test_every_guess_is_a_built_in_material():
    tables = [BY_CLASS, *(table for tables in VOCABULARIES.values() for table in tables)]
    assert {material for table in tables for material in table.values()} <= BUILT_IN.keys()


def test_wheels_and_windows_make_a_vehicle_unless_there_is_scenery(load, tmp_path):
    parts = ("Shell", "Wheel", "Windows")
    assert materials(load(mesh=obj(tmp_path / "a.obj", *parts)))["Shell"] == "car_paint"
    assert materials(load(mesh=obj(tmp_path / "b.obj", *parts, "Road")))["Shell"] == "rough_metal"


def test_material_and_parts_win_over_guesses(load, tmp_path):
    mesh = obj(tmp_path / "a.obj", "Window", "Tyre")
    assert materials(load(mesh=mesh, parts={"Tyre": "wood"})) == {"Window": "glass", "Tyre": "wood"}
    assert set(materials(load(mesh=mesh, material="rough_metal")).values()) == {"rough_metal"}


def test_openmaterial_models_get_their_class_and_materials(load, data):
    folder = data / "meshes/openmaterial"
    car, human = (load(mesh=folder / f"{n}_example/{n}_example.gltf") for n in ("vehicle", "human"))
    assert (car.category, human.category) == ("car", "pedestrian")
    assert set(materials(human).values()) == {"skin", "clothing"}
    by_look = {name.rpartition("/")[2]: material for name, material in materials(car).items()}
    looks = ("Paint_Red", "Glass", "Rubber_Black", "Light_Head_Lens_Left", "Tissue_Sand")
    assert [by_look[look] for look in looks] == [
        "car_paint",
        "glass",
        "rubber",
        "plastic",
        "carpet",
    ]


def account(objects):
    return material_report(objects, load_models(objects, {}, "street.yaml"), {})


def test_the_report_gives_each_parts_material_and_the_reason(tmp_path):
    keys = {"mesh": obj(tmp_path / "a.obj", "Window", "Hood", "Seat"), "parts": {"S*": "wood"}}
    cars = [SceneObject(name=name, **keys, **{"class": "car"}) for name in ("lead", "next")]
    title, *rows = account([*cars, SceneObject(name="road", asset="ground")]).splitlines()
    assert title == "Materials of lead, next (a.obj):"
    assert {" ".join(row.split()) for row in rows} == {
        "glass by name Window",
        "car_paint class: car Hood",
        "wood parts: S* Seat",
    }
    assert account([SceneObject(name="road", asset="ground")]) == ""


def test_the_report_of_a_big_scene_is_short(tmp_path):
    names = [f"wall{n}" for n in range(50)]
    objects = [
        SceneObject(name=f"o{n}", mesh=obj(tmp_path / f"{n}.obj", *names)) for n in range(20)
    ]
    text = account(objects)
    assert len(text) < 700
    assert "and 47 more" in text
    assert text.endswith("14 more objects")


def test_the_report_of_a_world_names_the_model_that_got_each_material(tmp_path):
    shape = "<geometry><box><size>1 1 1</size></box></geometry>"
    link = f"<link name='link'><visual name='visual'>{shape}</visual></link>"
    models = "".join(f"<model name='{name}'>{link}</model>" for name in ("pallet", "thing"))
    (tmp_path / "w.sdf").write_text(f"<sdf version='1.7'><world name='w'>{models}</world></sdf>")
    objects = [{"name": "world", "mesh": tmp_path / "w.sdf"}]
    scenario = load_scenario({"objects": objects, "radars": [{"name": "a", "sensor": "awr1843"}]})
    assert "wood by name pallet/link/visual" in " ".join(account(scenario.objects).split())
