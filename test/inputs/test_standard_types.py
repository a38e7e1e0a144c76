"""PoseStamped, Detection3DArray and OpenDRIVE maps as inputs."""

import json

import numpy as np
import pytest
from inputs.test_inputs import FRONT, ON_EGO, Run, dynamic_objects_of, scenario_of
from messages import senders as send
from messages.senders import DETECTED, SEDAN, TOWN, moving
from poses.motions import MS

from radar_sim_ros import Recording, UserError
from radar_sim_ros.cli.main import main
from radar_sim_ros.inputs.adapters import POSE, TEXT, WORLD_INFO
from radar_sim_ros.messages.topics import Topic
from radar_sim_ros.scene.motion import State

MOCAP, INFO = Topic("/mocap", POSE), Topic("/carla/world_info", WORLD_INFO, latched=True)
MAP = Topic("/map_text", TEXT, latched=True)


def pose(time, state):
    return MOCAP, send.make(POSE, header=send.ours.header(time, "map"), pose=send.ours.pose(state))


def test_a_pose_stamped_needs_the_name_of_its_frame():
    with pytest.raises(UserError, match="PoseStamped needs the key `frame`"):
        scenario_of(MOCAP)


def test_a_detection_goes_by_its_best_class_and_else_by_its_size():
    listed = [
        ("a", {"car": 0.2, "Bus": 0.7}, SEDAN),
        ("b", {"7": 1.0}, SEDAN),
        ("c", {"3": 1.0}, (0.5, 0.6, 1.8)),
        ("d", {}, SEDAN),
        ("e", {"0": 1.0}, SEDAN),
        ("f", {"3": 1.0}, (0, 0, 0)),
    ]
    inputs = [send.declared(DETECTED)[0] | {"assets": {7: "van", 0: "none"}}]
    rows = [(*row, State(np.array([9.0 * n, 0, row[2][2] / 2]))) for n, row in enumerate(listed)]
    run = Run(scenario_of(inputs=inputs)).play(lambda t: [send.detections(t, rows)], end=300)
    found = {name: item.asset for name, item in dynamic_objects_of(run.requests[0]).items()}
    assert found == {"boxes/a": "bus", "boxes/b": "van", "boxes/c": "pedestrian", "boxes/d": "car"}
    assert [run.requests[0].poses[0][name].position[2] for name in found] == pytest.approx([0] * 4)
    assert "'boxes/f'" in run.warnings[0]


@pytest.mark.parametrize("name", ["", "0"])
def test_detections_without_ids_of_their_own_keep_identity_and_velocity_in_any_order(name):
    cars = [moving([8 * n, 0, 0.75], [30, 0, 0]) for n in range(6)]
    cars += [moving([60 - 7 * n, 3, 0.75], [-35, 0, 0]) for n in range(6)]
    rng = np.random.default_rng(0)

    def messages(time):
        present = cars[1:] if time > 500 * MS else cars[:-1]
        rows = [(name, {"car": 1.0}, SEDAN, car(time)) for car in present]
        return [send.detections(time, [rows[n] for n in rng.permutation(len(rows))])]

    run = Run(scenario_of(DETECTED)).play(messages)
    owners = {}
    for request in run.requests:
        assert len(dynamic_objects_of(request)) == 11
        for listed, item in dynamic_objects_of(request).items():
            state, true = request.poses[0][listed], [car(request.stamp) for car in cars]
            n = np.argmin([np.linalg.norm(own.position - state.position) for own in true])
            assert owners.setdefault(item.id, n) == n
            assert state.velocity == pytest.approx(true[n].velocity, abs=1e-6)
    assert (len(owners), len(run.requests), run.warnings) == (12, 10, [])


def town(time):
    roads = ("Roads", (200, 8, 20), State(np.array([50.0, 0, 5])))
    parked = [("car", SEDAN, moving([x, 3, x / 10 + 0.75], yaw_deg=30)(0)) for x in (10, 18)]
    return send.boxes(time, [roads, *parked])


def test_frames_wait_for_a_map_which_replaces_the_plane_until_another_comes():
    def text(slope):
        return MAP, send.make(TEXT, data=send.straight_road(-50, 0, 0, -50 * slope, slope))

    run = Run(scenario_of(TOWN, MAP, radars=[FRONT | {"position": [0, 0, 1]}]))
    run.hear(town(0)).play(lambda t: [], end=1500)
    assert not run.requests and "nothing has come on /map_text" in run.scheduler.blocked_reason
    run.hear(text(0.1), text(0.1)).play(lambda t: [], start=1550, end=1650)
    run.hear(text(0.0)).play(lambda t: [], start=1700, end=1750)
    assert [request.index for request in run.requests] == list(range(18))
    del run.requests[:-2]
    for frame, rise in zip(run.labels(), (20, 0), strict=True):
        labels = {frame.names[label["id"]]: label for label in frame.labels}
        cars = [labels.pop(f"carla/markers/static/car/{n}") for n in range(2)]
        assert list(labels) == ["map_text"]
        assert labels["map_text"]["size"][2] == pytest.approx(rise, abs=0.02)
        assert [np.degrees(car["heading"]) for car in cars] == pytest.approx([30, 30])
        assert cars[1]["center"] == pytest.approx([18, 3, 1.55], abs=0.03)
    assert run.warnings == []


def test_a_map_that_cannot_be_read_is_named():
    run = Run(scenario_of(MAP)).hear((MAP, send.make(TEXT, data="Town03")))
    with pytest.raises(UserError, match="the map on /map_text: is not valid XML"):
        run.play(lambda t: [], end=100).labels()


def test_replay_reads_all_three_and_gives_the_same_with_workers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ego, car = moving([0, 0, 3], [2, 0, 0]), moving([12, 0, 3.75], [5, 0, 0])
    events = [
        (t, event)
        for t in range(0, 351 * MS, 50 * MS)
        for event in (pose(t, ego(t)), send.detections(t, [("", {"2": 1.0}, SEDAN, car(t))]))
    ]
    info = send.make(WORLD_INFO, opendrive=send.straight_road(-50, 0, 0, 3))
    send.write_bag(tmp_path / "bag", [*events[:8], (events[8][0], (INFO, info)), *events[8:]])
    inputs = [send.declared(MOCAP)[0] | {"frame": "ego"}, *send.declared(DETECTED, INFO)]
    radar = ON_EGO | {"position": [0, 0, 0.5], "outputs": ["adc", "points", "labels"]}
    scene = {"inputs": inputs, "objects": [], "radars": [radar], "solver": {"rays": 5000}}
    (tmp_path / "scene.yaml").write_text(json.dumps(scene))
    for workers in (1, 2):
        with pytest.raises(SystemExit, match=r"^0$"):
            main(f"replay bag --scene scene.yaml -o out{workers} --workers {workers}".split())
    assert len(Recording("out1")) == 4
    for alone, shared in zip(Recording("out1"), Recording("out2"), strict=True):
        assert set(alone.names.values()) == {"carla/world_info", "boxes/unnamed_0"}
        strongest = alone.points[np.argmax(alone.points["intensity"])]
        assert strongest["velocity"] == pytest.approx(3, abs=0.2)
        assert alone.adc.tobytes() == shared.adc.tobytes()
