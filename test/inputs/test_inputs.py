"""Poses from each kind of topic, objects that come and go, and frames on a trigger."""

from dataclasses import replace

import numpy as np
import pytest
from messages import senders as send
from messages.senders import ARRAY, CAMERA, CAR, MOVERS, ODOM, SEDAN, TOWN, TRUTH, WALKER, moving
from poses.motions import MS, error
from scipy.spatial.transform import Rotation

from radar_sim_ros.errors import UserError
from radar_sim_ros.inputs.adapters import markers, object_array, scene_objects
from radar_sim_ros.inputs.settings import Input
from radar_sim_ros.messages.encode_scene import pose_messages
from radar_sim_ros.messages.input_topics import input_topics
from radar_sim_ros.messages.topics import OBJECTS, TF_STATIC, Topic
from radar_sim_ros.poses.scheduler import FrameScheduler
from radar_sim_ros.ros.dds import CONFIG
from radar_sim_ros.scenario.request import scripted_requests
from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.scene.dynamic_objects import DynamicObjectState
from radar_sim_ros.scene.model import CLASSES
from radar_sim_ros.scene.motion import State
from radar_sim_ros.simulator import Simulator

FRONT = {"name": "front", "sensor": {"preset": "awr1843", "waveform": {"chirps": 32}}}
SLOW = {"name": "front", "sensor": {"preset": "awr1843", "waveform": {"frame_rate": 2}}}
ON_EGO = FRONT | {"frame": "ego"}
KINEMATICS = ("position", "rotation", "velocity", "angular_velocity")


def scenario_of(*topics, radars=(FRONT,), objects=(), **keys):
    solver = {"rays": 5000, "max_depth": 1}
    values = {"objects": objects, "radars": radars, "inputs": send.declared(*topics)}
    return load_scenario(values | {"solver": solver} | keys)


class Run:
    def __init__(self, scenario):
        self.warnings, self.requests = [], []
        self.scheduler = FrameScheduler(scenario, lambda _, text: self.warnings.append(text))

    def hear(self, *events):
        for topic, message in events:
            self.requests += send.received(self.scheduler, topic, message)
        return self

    def play(self, messages, end=1000, start=0, step=50):
        """`messages` gives those of a time. As from CARLA, the clock comes first."""
        for time in range(start * MS, end * MS + 1, step * MS):
            self.hear(send.clock(time), *messages(time))
        return self

    def labels(self):
        simulator = Simulator(self.scheduler.scenario)
        return [simulator.simulate(request, ["labels"]) for request in self.requests]


def dynamic_objects_of(request):
    return {
        n: s.dynamic_object
        for n, s in request.poses[0].items()
        if isinstance(s, DynamicObjectState)
    }


def test_each_topic_is_listed_once_with_what_a_subscriber_needs():
    radars = [FRONT | {"trigger": "/camera/info"}, FRONT | {"name": "b", "trigger": "/odom"}]
    inputs = [{"topic": "/odom", "type": "nav_msgs/Odometry"}, *send.declared(TOWN, TF_STATIC)]
    topics = input_topics(scenario_of(radars=radars, inputs=inputs))
    assert topics[2:] == [TF_STATIC, OBJECTS, ODOM, TOWN, Topic("/camera/info", "")]


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ([{"topic": "/a", "type": "nav_msgs/Odom"}], r"inputs\[0\].type: .*nav_msgs/msg/Odometry"),
        ([{"topic": "a b", "type": "nav_msgs/Odometry"}], "'a b' is not a topic's name"),
        ([send.declared(ODOM)[0] | {"origin": "centre"}], "origin is not for"),
        ([send.declared(TOWN)[0] | {"assets": {"Poles": "poel"}}], "did you mean 'pole'"),
        (send.declared(ODOM, ODOM), "listed 2 times"),
    ],
)
def test_mistakes_in_inputs_are_named(inputs, words):
    with pytest.raises(UserError, match=words):
        scenario_of(inputs=inputs)


def test_odometry_gives_its_twist_in_the_bodys_axes():
    ego = moving([5e5, 5e6, 0], [3, 4, 0], yaw_deg=100, yaw_rate=0.3)
    run = Run(scenario_of(ODOM, radars=[ON_EGO])).play(lambda t: [send.odometry(t, ego(t))])
    assert len(run.requests) == 10
    assert max(error(r.poses[0]["ego"], ego(r.stamp), KINEMATICS) for r in run.requests) < 1e-6


def up_a_banked_bend(time):
    rotation = Rotation.from_euler("xyz", [5, -12, 70], degrees=True).as_matrix()
    start = State(rotation=rotation, velocity=rotation @ [15, 0, 0])
    return replace(start, angular_velocity=rotation @ [0, 0, 0.4]).advanced(time / 1e9)


def test_the_carla_example_undoes_the_bridges_twist_on_a_slope():
    odometry = load_scenario(CONFIG / "carla.yaml").inputs[0]
    topic = Topic(odometry.topic, odometry.type)
    run = Run(scenario_of(radars=[ON_EGO], inputs=[odometry.model_dump(exclude_unset=True)]))
    ego = up_a_banked_bend
    run.play(lambda t: [(topic, send.odometry(t, ego(t), own=send.carla_twist(ego(t)))[1])])
    assert len(run.requests) == 10
    assert max(error(r.poses[0]["ego"], ego(r.stamp), KINEMATICS) for r in run.requests) < 1e-6
    assert run.warnings == []


@pytest.mark.parametrize("keys", [{}, {"twist": "body"}])
def test_a_topics_name_never_changes_its_twist_but_carlas_asks_for_the_key(keys):
    topic, ego = Topic("/carla/hero/filtered", ODOM.type), up_a_banked_bend
    run = Run(scenario_of(radars=[ON_EGO], inputs=[send.declared(topic)[0] | keys]))
    run.play(lambda t: [(topic, send.odometry(t, ego(t))[1])])
    assert max(error(r.poses[0]["ego"], ego(r.stamp), KINEMATICS) for r in run.requests) < 1e-6
    assert any("twist: carla" in text for text in run.warnings) == (not keys)


def test_noise_in_stamps_does_not_reach_the_velocity_that_odometry_gives():
    ego, rng = moving([0, 0, 0], [20, 0, 0]), np.random.default_rng(0)
    run = Run(scenario_of(ODOM, radars=[ON_EGO]))
    run.play(lambda t: [send.odometry(t, ego(t + rng.integers(2 * MS)))], step=20)
    speeds = [poses["ego"].velocity[0] for request in run.requests for poses in request.poses]
    assert speeds == pytest.approx([20] * 20, abs=0.03)
    assert run.warnings == []


def test_ground_truth_wins_over_tf_even_if_it_comes_later_or_stops():
    true, drifting = moving([0, 0, 0], [2, 0, 0]), moving([0, 1, 0], [2.5, 0, 0])

    def messages(time):
        if 300 * MS <= time <= 1000 * MS:
            yield send.transforms(time, {"ego": true(time)}, topic=TRUTH)
        yield send.transforms(time, {"ego": drifting(time)})

    run = Run(scenario_of(TRUTH, radars=[ON_EGO])).play(messages, end=250)
    assert "nothing has come on /truth" in run.scheduler.blocked_reason
    run.play(messages, start=300, end=2500)
    assert [request.index for request in run.requests] == list(range(3, 10))
    assert max(error(r.poses[0]["ego"], true(r.stamp), KINEMATICS) for r in run.requests) < 1e-9
    assert run.scheduler.missing == ["ego"]
    assert "end at 1.000 s" in run.scheduler.blocked_reason


def test_carlas_actors_take_their_assets_and_stand_on_the_road():
    listed = {
        7: (CAR, SEDAN, moving([20, 3, 0], [5, 5, 0], yaw_deg=45)),
        8: (WALKER, (0.38, 0.38, 1.86), moving([9, 1, 0.93], [1.4, 0, 0])),
        9: (CAR, (1.64, 0.37, 1.1), moving([12, -3, 0], [4, 0, 0])),
        10: (CAR, (10.3, 2.9, 4.2), moving([40, 0, 0])),
        11: (0, (1, 1, 2), moving([30, 0, 0])),
    }
    run = Run(scenario_of(ARRAY)).play(
        lambda t: [send.actors(t, {n: (c, s, m(t)) for n, (c, s, m) in listed.items()})]
    )
    frame, request = run.labels()[5], run.requests[5]
    by_name = {frame.names[label["id"]]: label for label in frame.labels}
    classes = [CLASSES[by_name[f"carla/objects/{number}"]["class_id"]] for number in listed]
    assert classes == ["car", "pedestrian", "cyclist", "bus", "unknown"]
    assert frame.labels["center"][:, 2] == pytest.approx(frame.labels["size"][:, 2] / 2, abs=0.01)
    car = by_name["carla/objects/7"]
    assert car["size"] == pytest.approx(SEDAN, abs=0.01)
    assert car["velocity"] == pytest.approx([5, 5, 0])
    assert car["heading"] == pytest.approx(np.pi / 4)
    # The distance covered is what turns wheels and swings legs.
    travels = [request.poses[0][f"carla/objects/{number}"].travel[0] for number in (7, 8)]
    assert travels == pytest.approx([np.hypot(2.5, 2.5), 0.7])
    assert (len(run.requests), run.warnings) == (10, [])


@pytest.mark.parametrize("label", ["person", "Person", "pedestrian"])
def test_a_person_is_a_pedestrian_on_every_kind_of_list(label):
    entry = (label, (0.5, 0.5, 1.8), State())
    source = Input(topic="/list", type=MOVERS.type)
    listed = [
        *scene_objects(source, send.own_list(0, {"a": entry})[1]).items,
        *markers(source, send.boxes(0, [entry])[1]).items,
        *markers(source.model_copy(update={"static": True}), send.boxes(0, [entry])[1]).items,
        *object_array(source, send.actors(0, {1: (WALKER, *entry[1:])})[1]).items,
    ]
    assert [item.asset for item in listed] == ["pedestrian"] * 4


def test_moving_markers_are_centred_and_get_a_velocity_from_their_poses():
    car = moving([20, 0, 0.75], [6, 0, 0])
    run = Run(scenario_of(MOVERS)).play(lambda t: [send.boxes(t, [("", SEDAN, car(t))], MOVERS)])
    for frame in run.labels():
        (label,) = frame.labels
        assert CLASSES[label["class_id"]] == "car"
        assert label["center"] == pytest.approx(car(frame.stamp).position, abs=0.01)
        assert label["velocity"] == pytest.approx([6, 0, 0])


@pytest.mark.parametrize("own_body", [False, True])
def test_the_ego_is_neither_duplicated_nor_in_the_way_of_its_radars(own_body):
    ego, beside = moving([0, 0, 0], [8, 0, 0]), moving([0, 2.0, 0], [8, 0, 0])
    radars = [FRONT | {"frame": "bumper"}, FRONT | {"name": "mast", "position": [30, 9, 3]}]
    objects = [{"name": "body", "asset": "car", "frame": "ego"}] * own_body
    run = Run(scenario_of(ARRAY, radars=radars, objects=objects))
    run.hear(send.transforms(0, {"bumper": State(np.array([2.5, 0, 0.5]))}, "ego", TF_STATIC))
    run.play(
        lambda t: [
            send.transforms(t, {"ego": ego(t)}),
            send.actors(t, {1: (CAR, SEDAN, ego(t)), 2: (CAR, SEDAN, beside(t))}),
        ]
    )
    seen = {frame.radar: set(frame.names.values()) - {"body"} for frame in run.labels()}
    assert seen["front"] == {"carla/objects/2"}
    assert seen["mast"] == {"carla/objects/2", *["carla/objects/1"] * (not own_body)}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("sender", [send.actors, send.own_list])
def test_dynamic_objects_exist_only_while_listed_and_never_share_an_id(seed, sender):
    rng = np.random.default_rng(seed)
    starts = 50 * MS * rng.integers(0, 50, 25)
    lives = dict(enumerate(zip(starts, starts + 50 * MS * rng.integers(1, 20, 25), strict=True)))
    paths = {n: moving([10 + n, 0, 0], [1 + rng.uniform(), 0, 0]) for n in lives}
    label, key = (CAR, int) if sender == send.actors else ("car", str)

    def messages(time):
        there = (n for n, (start, end) in lives.items() if start <= time <= end)
        return [sender(time, {key(n): (label, SEDAN, paths[n](time)) for n in there})]

    run = Run(scenario_of(*[ARRAY] * (sender == send.actors))).play(messages, end=4600)
    assert [request.index for request in run.requests] == list(range(46))
    ids = set()
    for request, frame in zip(run.requests, run.labels(), strict=True):
        there = {int(name.rpartition("/")[2]): name for name in dynamic_objects_of(request)}
        assert set(there) == {n for n, (a, b) in lives.items() if a <= request.stamp <= b}
        for number, name in there.items():
            truth = paths[number](request.stamp)
            assert error(request.poses[0][name], truth, KINEMATICS) < 1e-9
        assert sorted(frame.names.values()) == sorted(there.values())
        ids |= set(frame.names.items())
    assert len(ids) == len(dict(ids)) == len({name for _, name in ids}) == 25
    assert run.warnings == []


def test_memory_is_flat_over_thousands_of_spawns_and_despawns():
    run, sizes, still = (
        Run(scenario_of(ARRAY, radars=[SLOW])),
        [],
        State(velocity=np.array([1e-3, 0, 0])),
    )
    template = send.actors(0, {n: (CAR, SEDAN, still) for n in range(6)})[1]
    for step in range(1000):
        template.header = send.ours.header(step * 200 * MS, "map")
        for number, item in enumerate(template.objects):
            item.id = 2 * step + number
        run.hear((ARRAY, template), send.clock(step * 200 * MS))
        sizes.append(len(run.scheduler.buffer))
    assert (
        max(dynamic_object.id for dynamic_object in dynamic_objects_of(run.requests[-1]).values())
        > 1980
    )
    assert max(sizes[500:]) <= max(sizes[:500]) < 400


def test_a_list_that_stops_is_reported_and_its_objects_are_not_left_frozen():
    run = Run(scenario_of(ARRAY))
    run.play(lambda t: [send.actors(t, {1: (CAR, SEDAN, moving([9, 0, 0], [5, 0, 0])(t))})], 500)
    run.play(lambda _: [], start=550, end=2000)
    assert [len(dynamic_objects_of(request)) for request in run.requests] == [1] * 6 + [0] * 14
    assert "nothing has come on /carla/objects since 0.500 s" in run.warnings[0]
    assert run.scheduler.missing == ["/carla/objects"]


@pytest.mark.parametrize(
    ("entry", "words"),
    [(("", (0, 0, 0)), "nor a size"), (("car", (4, np.nan, 1)), "sides must be")],
)
def test_an_entry_that_cannot_be_shown_is_reported(entry, words):
    run = Run(scenario_of()).play(lambda t: [send.own_list(t, {"odd": (*entry, State())})])
    assert [dynamic_objects_of(request) for request in run.requests] == [{}] * 10
    assert words in run.warnings[0]


def test_an_absent_object_is_off_the_list_and_holds_no_frame_up():
    lead = {"name": "lead", "asset": "car", "velocity": [5, 0, 0], "appear": 0.25, "vanish": 0.601}
    scenario = scenario_of(objects=[lead], duration=1.0)

    def messages(time):
        return pose_messages(send.ours, scenario, time, scenario.scripted_poses(time)).items()

    assert [len(dict(messages(t * MS))[OBJECTS].objects) for t in (0, 300, 700)] == [0, 1, 0]
    run = Run(scenario).play(messages)
    offline = list(scripted_requests(scenario))
    assert (len(run.requests), run.warnings, run.scheduler.missing) == (10, [], [])
    for live, truth in zip(run.requests[3:7], offline[3:7], strict=True):
        assert error(live.poses[1]["lead"], truth.poses[1]["lead"]) < 1e-9


def test_beside_a_simulator_a_scripted_object_follows_its_script():
    walker = {"name": "walker", "asset": "pedestrian", "velocity": [1, 0, 0]}
    run = Run(scenario_of(ARRAY, objects=[walker])).play(lambda t: [send.actors(t, {})])
    places = [request.poses[0]["walker"].position[0] for request in run.requests]
    assert places == pytest.approx(np.arange(10) / 10)


LORRY = (8.0, 2.5, 3.2)


@pytest.mark.parametrize("own_body", [False, True])
@pytest.mark.parametrize(
    ("robot", "seen_from"),
    [
        (moving([0, 0.8, 0]), 0),
        (moving([0, 0, 0], yaw_deg=90), 0),
        (moving([-4.2, 0, 0], [0.5, 0, 0]), 0),
        (moving([0, 0, 0], [0.9, 0, 0]), 9),
    ],
)
def test_a_listed_truck_over_a_robot_is_not_taken_for_the_robot(robot, seen_from, own_body):
    objects = [{"name": "body", "asset": "box", "size": [0.3, 0.3, 0.1], "frame": "ego"}] * own_body
    run = Run(scenario_of(ARRAY, radars=[ON_EGO], objects=objects))
    truck = {1: (CAR, LORRY, moving([0, 0, 0])(0))}
    run.play(lambda t: [send.transforms(t, {"ego": robot(t)}), send.actors(t, truck)], end=1200)
    assert len(run.requests) == 12
    for request in run.requests[seen_from:]:
        assert dynamic_objects_of(request)["carla/objects/1"].carries == frozenset()


@pytest.mark.parametrize(("mounted_on", "seen"), [("ego", {"other"}), ("robot", {"body", "other"})])
@pytest.mark.parametrize("speed", [0, 8])
def test_static_transforms_tell_which_vehicle_carries_a_radar(mounted_on, seen, speed):
    frames = {"body": "chassis", "other": "neighbour"}
    objects = [{"name": name, "asset": "car", "frame": f} for name, f in frames.items()]
    run = Run(scenario_of(radars=[FRONT | {"frame": "mount"}], objects=objects))
    run.hear(send.transforms(0, {"mount": State(np.array([1.9, 0, 0.5]))}, mounted_on, TF_STATIC))
    run.hear(send.transforms(0, {"chassis": State()}, "ego", TF_STATIC))
    course = moving([0, 0, 0], [speed, 0, 0])
    names = ("ego", "robot", "neighbour")
    run.play(lambda t: [send.transforms(t, dict.fromkeys(names, course(t)))], end=200)
    assert set(run.labels()[1].names.values()) == seen


def test_static_boxes_become_ground_assets_or_nothing():
    town = [
        ("Roads", (80, 8, 0.1), moving([20, 0, 0])(0)),
        ("RoadLines", (3, 0.15, 0.1), moving([8, 0, 0])(0)),
        ("Bridge", (10, 30, 8), moving([12, 0, 4])(0)),
        ("Poles", (0.2, 3, 6), moving([15, 4, 3])(0)),
        ("GuardRail", (0.2, 10, 0.8), moving([10, -5, 0.4], yaw_deg=90)(0)),
        ("Vegetation", (1, 1, 0.2), moving([6, 2, 0.1])(0)),
        ("Fences", (30, 30, 2), moving([0, 0, 1])(0)),
        ("Buildings", (9, 30, 9), moving([17, 9, 4.5])(0)),
        ("Buildings", (4, 20, 9), moving([24, 0, 4.5])(0)),
    ]
    scenario = scenario_of(TOWN, radars=[FRONT | {"position": [0, 0, 0.5]}])
    run = Run(scenario).play(lambda _: [], end=200)
    assert (run.requests, run.scheduler.missing) == ([], [TOWN.name])
    assert len(run.hear(send.boxes(0, town)).requests) == 2
    frame = Simulator(scenario).simulate(run.requests[0])
    labels = {frame.names[row["id"]].rpartition("/")[2]: row for row in frame.labels}
    assert labels.keys() == {"ground", "pole", "guard_rail", "building"}
    assert labels["ground"]["center"][2] == pytest.approx(-0.5)
    assert labels["guard_rail"]["size"] == pytest.approx([10, 0.2, 0.8], abs=1e-3)
    assert labels["pole"]["size"] == pytest.approx([0.2, 0.2, 6], abs=1e-2)
    for name, distance in [("building", 22), ("pole", np.hypot(15, 4))]:
        hits = frame.points[frame.points["object_id"] == labels[name]["id"]]
        assert hits["range"][hits["intensity"].argmax()] == pytest.approx(distance, abs=0.3)
        assert set(hits["class_id"]) == {labels[name]["class_id"]}
    plants, boxes = run.warnings
    assert "plants under 0.5 m" in plants and "2 boxes are left out" in boxes


@pytest.mark.parametrize("seed", range(3))
def test_a_triggered_radar_takes_a_late_cameras_stamps_beside_one_on_its_grid(seed):
    rng, ego = np.random.default_rng(seed), moving([0, 0, 0], [7, 1, 0], yaw_rate=0.2)
    stamps = np.cumsum(rng.integers(20 * MS, 90 * MS, 30)).tolist()
    lag = int(rng.integers(0, 900)) * MS
    radars = [ON_EGO | {"trigger": CAMERA.name, "time_offset": 0.004}, ON_EGO | {"name": "grid"}]

    def messages(time):
        yield send.transforms(time, {"ego": ego(time), **{f"x{n}": State() for n in range(5)}})
        yield from (send.camera(s) for s in stamps for _ in "12" if 0 <= time - s - lag < 10 * MS)

    run = Run(scenario_of(radars=radars)).play(messages, end=4000, step=10)
    triggered = [request for request in run.requests if request.radar == "front"]
    assert [(r.index, r.stamp - 4 * MS) for r in triggered] == list(enumerate(stamps))
    assert max(error(r.poses[0]["ego"], ego(r.stamp)) for r in run.requests) < 1e-7
    assert len(run.requests) == 30 + 40
    assert run.warnings == []
    assert "is triggered by /camera/info" in run.scheduler.blocked_reason


@pytest.mark.parametrize("camera_first", [False, True])
def test_triggers_start_again_with_the_simulator(camera_first):
    run = Run(scenario_of(radars=[FRONT | {"trigger": CAMERA.name}]))
    for time in [*range(0, 600 * MS, 100 * MS)] * 2:
        run.hear(*[send.clock(time), send.camera(time)][:: -1 if camera_first else 1])
    assert [(r.index, r.stamp) for r in run.requests] == [(n, n * 100 * MS) for n in range(5)] * 2


def test_a_trigger_on_the_wall_clock_is_reported():
    run = Run(scenario_of(radars=[FRONT | {"trigger": CAMERA.name}]))
    run.play(lambda time: [send.camera(time + 17 * 10**17)])
    assert run.requests == []
    assert "use_sim_time" in run.warnings[0]


def test_an_object_list_that_is_in_use_is_waited_for_though_the_clock_comes_first():
    run, car = Run(scenario_of()), moving([9, 0, 0], [1, 0, 0])
    run.scheduler.expect_objects()
    run.play(lambda _: [], end=300)
    run.hear(*(send.own_list(t, {"a": ("car", SEDAN, car(t))}) for t in (0, 150 * MS, 300 * MS)))
    assert [list(dynamic_objects_of(request)) for request in run.requests] == [["a"]] * 3


def test_joining_a_running_simulator_makes_no_frame_from_before_its_first_list():
    run, car = Run(scenario_of(ARRAY)), moving([9, 0, 0], [1, 0, 0])
    run.scheduler.joined_late = True
    run.play(lambda t: [send.actors(t, {1: (CAR, SEDAN, car(t))})] * (t > 5220 * MS), 5500, 5000)
    assert [(r.index, len(dynamic_objects_of(r))) for r in run.requests] == [(53, 1), (54, 1)]


@pytest.mark.parametrize(("last", "delay", "frames"), [(750, 0, 8), (750, 400, 4), (250, 0, 9)])
def test_a_run_ends_before_a_frame_that_only_its_end_has_left_without_objects(last, delay, frames):
    run, car = Run(scenario_of(ARRAY)), moving([9, 0, 0], [1, 0, 0])
    sent = range(0, last * MS + 1, 125 * MS)
    lists = {t + delay * MS: [send.actors(t, {1: (CAR, SEDAN, car(t))})] for t in sent}
    run.play(lambda time: lists.get(time, []), 850, step=25)
    assert len([*run.requests, *run.scheduler.finish()]) == frames


def test_at_the_end_a_short_frame_does_not_wait_behind_a_long_one():
    run = Run(scenario_of(radars=[FRONT, SLOW | {"name": "a_long_one"}])).play(lambda _: [], 500)
    run.hear(send.clock(510 * MS))
    assert [(r.radar, r.index) for r in run.scheduler.finish()] == [("front", 5)]


def test_static_boxes_that_are_sent_again_stay_the_same_scenery():
    town = [("Poles", (0.2, 0.2, 6), moving([15, 4, 3])(0))]
    run = Run(scenario_of(TOWN)).play(lambda time: [send.boxes(time, town)], end=300)
    assert len({request.static_boxes for request in run.requests}) == 1


def test_lockstep_steps_to_the_frames_of_a_trigger_that_is_faster_than_the_frame_rate():
    run, clock, lags = Run(scenario_of(radars=[SLOW | {"trigger": CAMERA.name}])), 0, []
    run.hear(send.clock(0), send.camera(0))
    while clock < 2000 * MS:
        before, (clock, _), made = clock, run.scheduler.next_step(), len(run.requests)
        pictures = (send.camera(t) for t in range(0, clock + 1, 70 * MS) if t > before)
        run.hear(send.clock(clock), *pictures)
        lags += [clock - request.stamp for request in run.requests[made:]]
    assert [request.stamp for request in run.requests] == list(range(0, clock, 70 * MS))
    assert set(lags[8:]) == {run.scheduler.scenario.radar().pose_times_at(0)[-1]}
