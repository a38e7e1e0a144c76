"""Radar for OSI traces: ones of known motion, and esmini's."""

import cmath
import json
import math
from pathlib import Path

import numpy as np
import pytest
from osi_traces import ROAD, as_sensor_view, cut_in, trace, vehicle, write_mcap, write_osi
from recording.bags import xyz

from radar_sim_ros import Recording
from radar_sim_ros.cli.replay import replay_bag
from radar_sim_ros.errors import UserError
from radar_sim_ros.frame import Origin
from radar_sim_ros.messages.typestore import typestore
from radar_sim_ros.replay.osi.bag import trace_as_bag
from radar_sim_ros.replay.osi.trace import ground_truth
from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.scene.model import CLASSES

ROADS = Path(__file__).parents[3] / "shared/data/roads"


def replay(path, objects=(), topic=None, rate=10, **radar):
    sensor = {"preset": "awr2944", "waveform": {"chirps": 96, "frame_rate": rate}}
    radar = {"name": "front", "sensor": sensor, "frame": "base_link"} | radar
    radar |= {"position": [4, 0, 0.5], "outputs": ["points", "labels"]}
    scene, out = Path("scene.yaml"), Path(f"out_{path.name}")
    scene.write_text(json.dumps({"objects": objects, "radars": [radar], "solver": {"rays": 3000}}))
    replay_bag(path, scene, out, "mcap", True, 1, topic)
    return list(Recording(out))


def labels(frame):
    return {frame.names[label["id"]]: label for label in frame.labels}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_cut_in_is_seen_where_and_as_fast_as_the_trace_says():
    frames = replay(write_osi(Path("a.osi"), trace(cut_in)))
    assert [frame.stamp for frame in frames] == [0, 10**8, 2 * 10**8]
    assert frames[2].pose.position == pytest.approx([14 - 1.4 + 4, -1.75, 0.5])
    ((name, label),) = labels(frames[2]).items()
    assert (name, CLASSES[label["class_id"]]) == ("osi/objects/9", "car")
    assert label["center"] == pytest.approx([38.2 - 16.6, 3.3, 0.25], abs=0.02)
    assert label["size"] == pytest.approx([5, 2, 1.5], abs=0.05)
    point = frames[2].points[0]
    expected = -4 * math.cos(point["azimuth"]) - math.sin(point["azimuth"])
    assert point["velocity"] == pytest.approx(expected, abs=0.1)


def test_every_container_and_the_output_bag_give_the_same_labels():
    views = list(map(as_sensor_view, trace(cut_in)))
    first, *others = (
        replay(write_osi(Path("truth.osi"), trace(cut_in))),
        replay(write_osi(Path("VIEW.OSI"), views)),
        replay(write_mcap(Path("both.mcap"), view=views[:3], truth=trace(cut_in))),
        replay(write_mcap(Path("views.mcap"), a=views[:3], b=views), topic="b"),
        replay(Path("out_truth.osi")),
    )
    for other in others:
        assert [f.labels.tobytes() for f in other] == [f.labels.tobytes() for f in first]


@pytest.mark.parametrize("stated", [10, 10 - 0.7j, None], ids=["centre", "axle", "none"])
def test_a_turning_host_swings_its_radar_whichever_velocity_is_stated(stated):
    def movers(time):
        yaw = 0.5 * time
        velocity = stated and ((own := stated * cmath.rect(1, yaw)).real, own.imag)
        return [vehicle(7, 20 * math.sin(yaw), 20 - 20 * math.cos(yaw), velocity, yaw, 0.5)]

    pose = replay(write_osi(Path("a.osi"), trace(movers)))[1].pose
    assert pose.rotation.T @ pose.velocity == pytest.approx([10, 0.5 * 2.6, 0], abs=0.02)


def test_stationary_objects_stay_unless_the_map_has_them():
    def pole(y, **keys):
        size = {"length": 0.2, "width": 0.2, "height": 4}
        base = {"position": {"x": 40 + y, "y": y, "z": 2}, "dimension": size}
        return {"base": base, "classification": {"type": "TYPE_POLE"}, **keys}

    def seen(frames):
        points = frames[-1].points
        poles = points[points["class_id"] == CLASSES.index("pole")]
        return set(np.sign(poles["y"][poles["origin"] == Origin.DIRECT]))

    poles = [pole(5), pole(-7, source_reference=[{"type": "net.asam.opendrive"}])]
    messages = list(trace(lambda time: cut_in(time)[:1], stationary_object=poles))
    messages[5].traffic_light.add(base={"position": {"x": -50}})
    path = write_osi(Path("a.osi"), messages)
    assert seen(replay(path)) == seen(replay(Path("out_a.osi"))) == {-1, 1}
    Path("road.xodr").write_text(ROAD)
    assert seen(replay(path, [{"name": "road", "mesh": "road.xodr"}])) == {1}


def converted(messages, topic, header=None, **keys):
    """Return the last message that a trace gives on a topic, and the warnings."""
    Path("road.xodr").write_text(ROAD.replace('"5"/>', f'"5">{header}</header>'))
    objects = [] if header is None else [{"name": "road", "mesh": "road.xodr", **keys}]
    radar = {"name": "front", "sensor": "awr1843", "frame": "base_link"}
    scenario, warned = load_scenario({"objects": objects, "radars": [radar]}), {}
    with trace_as_bag(
        write_osi(Path("a.osi"), messages), None, scenario, warned.__setitem__
    ) as bag:
        *_, (connection, _, data) = bag.messages([topic])
    return typestore().deserialize_cdr(data, connection.msgtype), warned


OFFSET = '<offset x="1000" y="500" z="20" hdg="1.5707963267948966"/>'
ESMINI = {"proj_string": "+proj=utm +zone=32;offset x=1000 y=500 z=20 hdg=1.5707963267948966"}
PROJECTED = {"proj_frame_offset": {"position": {"x": 900, "y": 500}, "yaw": math.pi}}


@pytest.mark.parametrize(
    ("header", "stated", "place", "yaw"),
    [
        (OFFSET, {}, (10, -2, 0), 0),
        (OFFSET, ESMINI, (-498, 1010, 20), math.pi / 2),
        (OFFSET, PROJECTED, (-102, -10, 20), -math.pi / 2),
        ("<geoReference>+proj=utm</geoReference>", PROJECTED, (890, 502, 0), math.pi),
        ("", PROJECTED, (10, -2, 0), 0),
        ("<geoReference>+proj=tmerc</geoReference>", PROJECTED, (10, -2, 0), 0),
    ],
    ids=["as_is", "esmini", "both_offsets", "projected_map", "local_map", "other_projection"],
)
def test_a_trace_lines_up_with_a_map_that_has_an_offset(header, stated, place, yaw):
    host = vehicle(7, *place[:2], (20 * math.cos(yaw), 20 * math.sin(yaw)), yaw)
    host.base.position.z += place[2]
    messages = list(trace(lambda _: [host], 0, stationary_object=[{"base": {}}], **stated))
    messages[0].stationary_object[0].base.position.CopyFrom(host.base.position)
    listed, warned = converted(messages, "/radar/objects", header)
    car, (_, box) = listed.objects[0], converted(messages, "/osi/static", header)[0].markers
    assert [*xyz(car.pose.position), *xyz(car.twist.linear), *xyz(box.pose.position)] == (
        pytest.approx([10, -2, 0, 20, 0, 0, 10, -2, 0.75], abs=1e-9)
    )
    assert abs(car.pose.orientation.w) == pytest.approx(1) and not warned


def test_a_trace_that_is_not_on_the_map_gets_a_warning():
    _, warned = converted(trace(cut_in, 0), "/clock", "", position=[0, 0, 5])
    assert "nothing in a.osi is on a traffic lane of 'road'" in warned["map"]


def test_a_later_stationary_object_joins_the_others_and_a_polygon_becomes_walls():
    def thing(number, corners=(), **size):
        polygon = [{"x": x, "y": y} for x, y in corners]
        base = {"position": {"x": 10 * number}, "dimension": size, "base_polygon": polygon}
        return {"id": {"value": number}, "base": base}

    first = [thing(1, length=1, width=2, height=3), thing(2, length=5, width=3)]
    messages = list(trace(cut_in, 0.04, stationary_object=first))
    messages[1].stationary_object.add(**thing(3, [(0, 0), (4, 0), (4, 6), (4, 0)], height=2))
    _, *boxes = converted(messages, "/osi/static")[0].markers
    assert [(*xyz(box.pose.position)[:2], *xyz(box.scale)) for box in boxes] == [
        (10, 0, 1, 2, 3),
        (32, 0, 4, 0.1, 2),
        (34, 3, 6, 0.1, 2),
    ]


def test_frames_end_when_the_radars_vehicle_leaves(capsys):
    path = write_osi(Path("a.osi"), trace(lambda time: cut_in(time)[time > 0.15 :], seconds=3))
    assert len(replay(path)) == 2
    assert "frames end at 0.140 s, when 'base_link' leaves" in capsys.readouterr().err


def test_an_object_with_nan_is_left_out_with_a_warning(capsys):
    def movers(time):
        return [*cut_in(time), vehicle(3, 50, 0, (0, 0), yaw=math.nan)]

    broken = {"base": {"orientation": {"yaw": math.nan}}}
    frames = replay(write_osi(Path("a.osi"), trace(movers, 0.04, stationary_object=[broken])))
    assert list(labels(frames[0])) == ["osi/objects/9"]
    assert capsys.readouterr().err.count("holds NaN") == 2


def test_faulty_traces_are_refused_with_the_cause():
    whole = list(trace(cut_in))
    Path("cut.osi").write_bytes(write_osi(Path("cut.osi"), whole).read_bytes()[:-9])
    Path("text.osi").write_text("timestamp { seconds: 0 }")
    views = list(map(as_sensor_view, whole))
    for path, cause in {
        Path("cut.osi"): "cut short",
        Path("text.osi"): "not an OSI trace",
        write_osi(Path("empty.osi"), []): "holds no ground truth",
        write_osi(Path("back.osi"), whole * 2): "time must rise",
        write_osi(Path("hostless.osi"), trace(cut_in, host=None)): r"no host .* osi/7 \(car\)",
        write_mcap(Path("two.mcap"), a=views, b=views): "one of a, b with --topic",
    }.items():
        with pytest.raises(UserError, match=cause):
            replay(path)
        assert not Path(f"out_{path.name}").exists()


@pytest.mark.skipif(not ROADS.is_dir(), reason=f"{ROADS} is absent")
@pytest.mark.parametrize(
    ("name", "road", "other"),
    [("alks_cut-in", "straight_500m", "car"), ("pedestrian", "fabriksgatan", "pedestrian")],
)
def test_esminis_traces_give_echoes_at_the_other_road_users_distance(name, road, other):
    path, mesh = ROADS / f"osi/{name}.osi", str(ROADS / f"esmini/{road}.xodr")
    truths = list(ground_truth(path, None))
    errors = []
    for frame in replay(path, [{"name": "road", "mesh": mesh}], rate=0.5, frame="osi/0"):
        truth = min(
            truths, key=lambda t: abs(t.timestamp.seconds * 1e9 + t.timestamp.nanos - frame.stamp)
        )
        at = truth.moving_object[1].base.position
        own = frame.points[frame.points["class_id"] == CLASSES.index(other)]
        if len(own := own[own["origin"] == Origin.DIRECT]):
            distance = math.dist((at.x, at.y), frame.pose.position[:2])
            errors.append(np.median(own["range"]) - distance)
    assert len(errors) >= 2
    assert max(map(abs, errors)) < (2.8 if other == "car" else 0.6)
