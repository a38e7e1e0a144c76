"""Our node on CARLA's Python client, with a stand-in for that module. No test opens its port."""

import ast
import inspect
import json
import os
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from messages.senders import straight_road
from recording.bags import read_bag, stamp_of, xyz
from ros.cosimulation import LABELS_TYPE, assert_replay_agrees, range_rate, strongest_on
from ros.fake_carla import carla
from ros.installation import ROOT
from ros.live import indices, replayed
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.settings import read_yaml
from radar_sim_ros.errors import UserError
from radar_sim_ros.ros.carla.bodies import NAMESPACES, VEHICLES, town_boxes
from radar_sim_ros.ros.carla.session import Options, Session, Tick, Town
from radar_sim_ros.ros.dds import CONFIG
from radar_sim_ros.scene.importers.opendrive import read_network, read_opendrive
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.probing import line_intersections

TOWN03 = ROOT.parent / "shared" / "data" / "roads" / "carla" / "Town03.xodr"
CAR = {"type": "vehicle.audi.tt", "box": [[0.2, 0, 0.7], [2.1, 0.9, 0.7]], "at": [15, 0, 0]}
HERO = CAR | {"attributes": {"role_name": "hero"}, "at": [40, 2, 0]}
FLIP = np.array([1, -1, 1])
UNTOUCHED = {"mode": [False, None], "traffic_waits": False}


def flat_town(folder, **keys):
    (folder / "flat.xodr").write_text(straight_road(-50, 0, 0))
    points = [[[15, 0, 0], [0, 0, 0]], [[5, 2, 0], [0, 0, 0]]]
    town = {"map": str(folder / "flat.xodr"), "time": 0.0, "spawn_points": points}
    return town | {"autopilot": [3, 0, 0], "actors": [CAR]} | keys


def server(folder):
    return json.loads((folder / "server.json").read_text())


@pytest.fixture
def session(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def start(towns, warn=pytest.fail, **options):
        towns = {name: flat_town(tmp_path, **keys) for name, keys in towns.items()}
        Path("towns.json").write_text(json.dumps(towns))
        return Session(carla, Options(**options), warn)

    return start


def test_the_stand_in_has_only_the_names_and_signatures_of_the_real_client():
    """The stubs come with the wheel from 0.9.16 on. CARLA_STUBS names an unpacked libcarla.pyi."""
    installed = find_spec("carla")
    stubs = os.environ.get("CARLA_STUBS") or (
        installed and installed.origin and Path(installed.origin).with_name("libcarla.pyi")
    )
    if not (stubs and Path(stubs).is_file()):
        pytest.skip("needs the carla package's libcarla.pyi, or its path in CARLA_STUBS")
    real, own = (
        {item.name: item for item in ast.parse(text).body if isinstance(item, ast.ClassDef)}
        for text in (Path(stubs).read_text(), inspect.getsource(carla))
    )

    def public(names):
        return [name for name in names if not name.startswith("_")]

    for name in public(own):
        nodes = list(ast.walk(real[name]))
        methods = {n.name: n for n in nodes if isinstance(n, ast.FunctionDef)}
        members = {*methods, *(n.id for n in nodes if isinstance(n, ast.Name))}
        for node in ast.walk(own[name]):
            if isinstance(node, ast.FunctionDef) and node.name != "_server":
                if ours := public(argument.arg for argument in node.args.args)[1:]:
                    theirs = [argument.arg for argument in methods[node.name].args.args][1:]
                    assert ours == theirs[: len(ours)], (name, node.name)
                    assert len(theirs) - len(methods[node.name].args.defaults) <= len(ours)
                assert node.name.startswith("__") or node.name in methods, (name, node.name)
            elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                is_own = getattr(node.value, "id", "") == "self" and public([node.attr])
                assert not is_own or node.attr in members, name
    labels = {
        item.targets[0].id: item.value.value
        for item in real["CityObjectLabel"].body
        if isinstance(item, ast.Assign)
    }
    assert {label.name: label.value for label in carla.CityObjectLabel}.items() <= labels.items()
    assert {*VEHICLES, *NAMESPACES} <= labels.keys()


def unreal_axes(pitch, yaw, roll):
    """Forward, right and up as columns: yaw turns right, pitch lifts the nose, roll dips right."""
    pitch, yaw, roll = np.radians([pitch, yaw, roll])
    forward = np.array([np.cos(yaw) * np.cos(pitch), np.sin(yaw) * np.cos(pitch), np.sin(pitch)])
    level = np.array([-np.sin(yaw), np.cos(yaw), 0])
    above = np.cross(forward, level)
    right = level * np.cos(roll) - above * np.sin(roll)
    return np.column_stack([forward, right, np.cross(forward, right)])


def test_every_point_of_a_tumbling_actor_has_the_mirrored_place_and_velocity(session):
    at, turn, velocity, spin = [3, 4, 5], [20, 50, -30], [6, -7, 1], [10, -20, 40]
    keys = {"at": at, "rotation": turn, "velocity": velocity, "spin": spin}
    with session({"A": {"actors": [HERO | keys]}}) as world:
        _, tick = world.poll(), world.poll()
    ((body, state),) = tick.actors.values()
    assert (body.asset, body.size, tick.time) == ("car", (4.2, 1.8, 1.4), 50_000_000)
    origin = np.add(at, np.multiply(velocity, 0.05))
    assert tick.ego.position == pytest.approx(FLIP * origin)
    # The box's upper front right corner.
    arm = unreal_axes(*turn) @ [0.2 + 2.1, 0.9, 1.4]
    corner = state @ State(np.array([2.1, -0.9, 1.4]))
    assert corner.position == pytest.approx(FLIP * (origin + arm))
    assert corner.velocity == pytest.approx(FLIP * (velocity + np.cross(np.radians(spin), arm)))


def test_actors_take_their_assets_and_stand_where_their_boxes_do(session):
    def actor(kind, half, z=0.0, **attributes):
        box = [[0, 0, half[2] - z], half]
        return {"type": kind, "at": [0, 0, z], "box": box, "attributes": attributes}

    actors = [
        actor("walker.pedestrian.0001", [0.19, 0.19, 0.93], z=0.93),
        actor("vehicle.mitsubishi.fusorosa", [5.1, 2, 2.1], base_type="Bus"),
        actor("vehicle.bh.crossbike", [0.75, 0.4, 0.55], base_type="bicycle"),
        actor("vehicle.mini.cooper", [1.9, 1, 0.7], base_type=""),
        actor("static.prop.barrel", [0.2, 0.2, 0.4]),
        actor("traffic.traffic_light", [1, 1, 1]),
        actor("controller.ai.walker", [0, 0, 0]),
        HERO,
    ]
    with session({"A": {"actors": actors}}) as world:
        _, tick = world.poll(), world.poll()
    assets = [body.asset for body, _ in tick.actors.values()]
    assert assets == ["pedestrian", "bus", "cyclist", "car", "box", "car"]
    heights = [state.position[2] for _, state in tick.actors.values()]
    assert heights == pytest.approx([0, 0, 0, 0, 0.4, 0])


def test_a_prop_is_turned_once_and_a_walker_turns_at_the_rate_of_its_poses(session):
    prop = {"type": "static.prop.container", "box": [[0, 0, 1], [3, 1, 1]], "rotation": [0, 30, 0]}
    walker = {"type": "walker.pedestrian.0001", "box": [[0, 0, 0], [0.19, 0.19, 0.875]]}
    walker |= {"velocity": [1, 0, 0], "steered": 300}
    with session({"A": {"actors": [CAR | prop, CAR | walker, HERO]}}) as world:
        *_, tick = world.poll(), world.poll(), world.poll()
    (_, container), (body, person), _ = tick.actors.values()
    assert container.rotation[:, 0] == pytest.approx([0.75**0.5, -0.5, 0])
    assert person.angular_velocity == pytest.approx([0, 0, -np.radians(300)])
    assert body.size[1] > 2 * body.size[0]


def test_an_ego_that_is_destroyed_is_replaced(session):
    with session({"A": {"actors": [HERO]}}) as world:
        world.poll()
        for _ in range(2):
            assert world.poll().ego
            (hero,) = world._client._server.actors.values()
            hero.destroy()
            assert world.poll().ego is None
    assert server(Path())["actors"] == []


def test_another_client_that_keeps_ticking_gets_one_warning(session):
    with session({"A": {"actors": [HERO]}}, (warned := []).append) as world:
        world.poll(), world.poll()
        for ticks, warnings in (5, 0), (50, 1), (5, 1):
            for _ in range(ticks):
                world._client._server.advance()
            assert world.poll() and len(warned) == warnings
    assert "tick:=false" in warned[0]


def test_a_follower_keeps_the_settings_and_the_usual_traffic_port_and_skips_a_repeat(
    session, monkeypatch
):
    ports, settings = [], carla.WorldSettings()
    settings.fixed_delta_seconds = 0.01
    monkeypatch.setattr(carla.Vehicle, "set_autopilot", lambda _, on, port: ports.append(port))
    first_only = partial(next, iter([settings]), carla.WorldSettings())
    monkeypatch.setattr(carla, "WorldSettings", first_only)
    with session({"A": {}, "B": {}}, town="B", tick=False) as world:
        engine, _ = world._client._server, world.poll()
        engine.advance()
        for callback in engine.callbacks.values():
            callback(engine.snapshot)
        assert (world.poll().time, world.poll()) == (10_000_000, None)
    assert ports == [8100, 8100]


def test_a_parked_car_is_one_box_along_its_length_and_the_sky_is_none():
    rows = [
        ("Parked_SM_1", "Car", [10.8, 6.3, 0.3], [0.1, 0.3, 0.3]),
        ("Parked_SM_0", "Car", [10, 5, 0.75], [0.9, -2.2, 0.75]),
        ("Row_Inst_3_0", "Car", [12.1, 5, 0.75], [0.9, 2.2, 0.75]),
        ("BP_Audi_C_7", "Car", [30, 0, 0.75], [2.2, 0.9, 0.75]),
        ("Dome_SM_0", "Sky", [0, 0, 0], [900, 900, 900]),
        ("Lamp_SM_0", "Poles", [1, 2, 3], [0.1, 0.1, 3]),
    ]
    keys = ("name", "label", "at", "extent")
    boxes = town_boxes(carla.EnvironmentObject(dict(zip(keys, row, strict=True))) for row in rows)
    assert [(box.namespace, *box.centre.position, *box.size) for box in boxes] == [
        ("Poles", 1, -2, 3, 0.2, 0.2, 6),
        ("car", 10, -5, 0.75, 4.4, 1.8, 1.5),
        ("car", 12.1, -5, 0.75, 4.4, 1.8, 1.5),
    ]
    assert abs(boxes[1].centre.rotation[:, 0]) == pytest.approx([0, 1, 0])


def test_a_new_town_is_ticked_with_a_new_ego_and_an_error_leaves_the_server_as_found(session):
    towns = {"A": {}, "B": {"then": [2, "C"], "time": 9.0}, "C": {}}
    with pytest.raises(KeyError), session(towns, town="B", step=0.02) as world:
        news = [world.poll() for _ in range(7)]
        running = server(Path())
        raise KeyError
    assert [type(item) for item in news] == [Town, Tick, Tick, type(None), Town, Tick, Tick]
    assert (news[0].name, news[2].time, news[4].name) == ("B", 9_040_000_000, "C")
    assert news[6].ego.position == pytest.approx([5.06, -2, 0])
    assert (running["mode"], running["traffic_waits"]) == ([True, 0.02], True)
    assert running["actors"] == [CAR["type"], "vehicle.lincoln.mkz_2017"]
    assert (UNTOUCHED | {"actors": [CAR["type"]]}).items() <= server(Path()).items()


def test_a_followed_world_loses_no_tick_and_our_ego_gives_way_to_the_users(session):
    with session({"A": {}}, tick=False) as world:
        assert isinstance(world.poll(), Town) and world.poll() is None
        engine = world._client._server
        for _ in range(3):
            engine.advance()
        assert [world.poll().time for _ in range(3)] == [30_000_000, 60_000_000, 90_000_000]
        engine.advance()
        assert world.poll().ego.position[1] == -2 and len(engine.actors) == 2
        carla.Actor(engine, HERO)
        engine.advance()
        tick = world.poll()
        assert (tick.ego.position[0], len(tick.actors), len(engine.actors)) == (40, 2, 2)
        assert UNTOUCHED.items() <= server(Path()).items()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"town": "Town3"}, "no 'Town3', only A"),
        ({"vehicle": "tesla"}, "no blueprint that matches 'tesla'"),
        ({"step": 0.2}, "at most 0.1 s"),
    ],
)
def test_a_wrong_option_is_named_and_changes_nothing(session, options, words):
    with pytest.raises(UserError, match=words), session({"A": {}}, **options) as world:
        world.poll(), world.poll()
    assert UNTOUCHED.items() <= server(Path()).items()


def test_a_server_that_does_not_answer_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match="CARLA at localhost:2000: time-out"):
        Session(carla, Options(), pytest.fail).__enter__()


def on_the_slope(s, speed):
    """A vehicle that goes down Town03's straight slope of 1 in 6, in CARLA's terms."""
    road = read_network(TOWN03).roads["51"]
    at, ahead = (FLIP * road.place(along, -1.75)[0] for along in (s, s + 1))
    x, y, z = forward = (ahead - at) / np.linalg.norm(ahead - at)
    turn = np.degrees([np.arcsin(z), np.arctan2(y, x), 0]).tolist()
    return {"at": at.tolist(), "rotation": turn, "velocity": (speed * forward).tolist()}


def test_one_launch_sees_town03s_slope_in_lockstep_and_then_another_town(
    ros, tmp_path, monkeypatch
):
    if not TOWN03.is_file():
        pytest.skip(f"{TOWN03} is absent")
    ego, car = on_the_slope(6, 1.0), on_the_slope(17, 4.0)
    objects = [
        {"name": "Road_SM_0", "label": "Roads", "at": [0, 0, 0], "extent": [200, 200, 0.1]},
        {"name": "Parked_SM_0", "label": "Car", "at": [82, -48, 5.6], "extent": [1, 2.2, 0.75]},
    ]
    hilly = {"map": str(TOWN03), "time": 500.0, "then": [12, "Flat"], "objects": objects}
    hilly |= {"spawn_points": [[ego["at"], ego["rotation"]]], "autopilot": ego["velocity"]}
    towns = {"Flat": flat_town(tmp_path), "Town03": hilly | {"actors": [CAR | car]}}
    towns["Flat"]["actors"] = [CAR | {"at": [16, 2, 0], "velocity": [3, 0, 0]}]
    towns["Flat"]["spawn_points"].reverse()
    (tmp_path / "towns.json").write_text(json.dumps(towns))
    monkeypatch.setenv("PYTHONPATH", str(Path(carla.__file__).parent), prepend=os.pathsep)
    scenario = read_yaml(CONFIG / "carla_client.yaml")
    scenario["radars"] = [scenario["radars"][0] | {"name": "front", "rpy_deg": [0, 0, 0]}]
    scenario["solver"]["rays"] = 20_000
    topics = ["/clock", *(entry["topic"] for entry in scenario["inputs"])]
    heard = ros.hear("/radar/front/labels", LABELS_TYPE)
    copies = {"record": "live", "record_topics": ",".join(topics[:3])}
    ros.launch(scenario, "carla_client", town="Town03", workers=2, **copies)
    ros.while_running(lambda: len(heard) >= 8)
    assert server(tmp_path)["time"] - stamp_of(heard[-1]) / 1e9 < 0.4
    ros.press_ctrl_c()
    assert ros.finish() == 0
    assert (UNTOUCHED | {"actors": [CAR["type"]]}).items() <= server(tmp_path).items()

    live, roads = read_bag(tmp_path / "live"), read_opendrive(TOWN03)
    assert indices(live["/radar/front/adc"])[:8] == [5001, 5002, 5003, 5004, 5005, 1, 2, 3]
    for labels, cloud in zip(live["/radar/front/labels"], live["/radar/front/points"], strict=True):
        named = {label.name: label for label in labels.labels}
        (lead,) = (label for name, label in named.items() if name.startswith("carla/actors/"))
        if stamp_of(labels) < 500e9:
            assert named.keys() == {"carla/map", lead.name} and named["carla/map"].size.z < 0.1
            continue
        assert named.keys() == {"carla/map", "carla/markers/static/car/0", lead.name}
        turn = labels.radar_pose.orientation
        radar = State(
            np.array(xyz(labels.radar_pose.position)),
            Rotation.from_quat([*xyz(turn), turn.w]).as_matrix(),
            np.array(xyz(labels.radar_twist.linear)),
        )
        for x, y in (1.4, 0.8), (1.4, -0.8), (-1.4, 0.8), (-1.4, -0.8):
            wheel = radar.to_parent(np.add(xyz(lead.center), [x, y, -lead.size.z / 2]))
            heights, _ = line_intersections(roads, wheel, np.array([0, 0, 1.0]))
            assert abs(heights).min() < 0.02 and wheel[2] > 4
        point, true = strongest_on(cloud, lead), State(velocity=FLIP * car["velocity"])
        assert point["velocity"] == pytest.approx(range_rate(point, radar, true), abs=0.15)
    again = replayed(tmp_path / "live", topics, tmp_path / "scene.yaml")
    for name in ("/radar/front/adc", "/radar/front/labels"):
        assert_replay_agrees(live, again, [name])
