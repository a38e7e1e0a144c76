"""Many bodies in one message are kept as arrays, and give the frames that a loop over them does."""

from dataclasses import dataclass

import numpy as np
import pytest
from inputs.test_inputs import FRONT, scenario_of
from messages import senders as send
from messages.senders import ARRAY, CAR, SEDAN
from poses.motions import MS, Circling, error, sample

from radar_sim_ros.inputs import tables
from radar_sim_ros.inputs.adapters import ADAPTERS, InputAdapter
from radar_sim_ros.inputs.tables import MovedObjects, SampleTable
from radar_sim_ros.inputs.updates import ObjectList, ObjectUpdate, Transforms
from radar_sim_ros.messages.decoder import Decoder, InputDecoder
from radar_sim_ros.messages.input_topics import MessageAdapter
from radar_sim_ros.messages.tf_decoder import TfDecoder
from radar_sim_ros.messages.topics import OBJECTS, TF
from radar_sim_ros.messages.typestore import typestore
from radar_sim_ros.poses import buffer, time_cache
from radar_sim_ros.poses.scheduler import FrameScheduler
from radar_sim_ros.poses.steady_group import SteadyGroup
from radar_sim_ros.scene.motion import State

BODIES, STEP = 8, 20 * MS
NAMES = [f"car_{number}" for number in range(BODIES)]
MOTIONS = [Circling(20 + 3 * n, 2 + n, n % 3 - 0.5, (40 * n, 0, n)) for n in range(BODIES)]


@pytest.fixture(autouse=True)
def small_groups(monkeypatch):
    monkeypatch.setattr(tables, "MIN_BODIES", 4)
    monkeypatch.setattr(buffer, "PRUNE_EVERY", 90)


def troubled(rng, listed):
    """Clock readings and updates, with teleports, absences, faults, repeats, a pause, a restart."""
    jumps, away, events = np.zeros(BODIES), np.zeros(BODIES), []
    pause, lag = rng.integers(40, 80), int(rng.choice([-8, 0, 6])) * STEP
    for count in [*range(pause), *range(pause + 70, 190), *range(45)]:
        time, items = count * STEP, []
        jumps += 3 * (rng.uniform(size=BODIES) < 0.005)
        away = np.where(rng.uniform(size=BODIES) < 0.005, rng.integers(30), away - 1)
        for n in np.flatnonzero(away <= 0).tolist():
            state = State(np.array([0, jumps[n], 0])) @ MOTIONS[n](time)
            pose = sample(state, time, twist=listed and n % 4 > 0 and (n > 1 or count % 20 > 5))
            pose = pose._replace(travel=(count * 0.1, 0, 0) if listed and n == 5 else None)
            if rng.uniform() < 0.001:
                pose = pose._replace(pose=(np.nan,) * 7)
            items.append(("car_0" if n == 3 and not listed else "map", NAMES[n], pose))
        update = Transforms(items)
        if listed:
            objects = [ObjectUpdate(n, p, pose, "car", SEDAN, True) for p, n, pose in items]
            update = ObjectList(objects, time, complete=bool(pause % 2))
        events += [(max(time + lag, 0), update)] * (1 + (rng.uniform() < 0.05))
        if rng.uniform() < 0.02:
            events.append((events[-1][0], events[max(len(events) - 3, 0)][1]))
    return events


def played(events, listed):
    objects = [{"name": name, "asset": "car"} for name in NAMES[: 2 if listed else None]]
    objects = objects if listed else [item | {"frame": item["name"]} for item in objects]
    requests, warnings = [], set()
    scheduler = FrameScheduler(
        scenario_of(objects=objects, radars=[FRONT]), lambda _, text: warnings.add(text)
    )
    for clock, update in events:
        requests += scheduler.tick(clock)
        requests += scheduler.receive((OBJECTS if listed else TF).name, [update])
    return [*requests, *scheduler.finish()], warnings


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_groups_change_no_frame_and_no_warning(seed, listed, monkeypatch):
    events, served, states = troubled(np.random.default_rng(seed), listed), [], SteadyGroup.states
    monkeypatch.setattr(SteadyGroup, "states", lambda *given: served.append(1) or states(*given))
    found, warnings = played(events, listed)
    assert served
    monkeypatch.setattr(tables, "MIN_BODIES", BODIES + 1)
    expected, expected_warnings = played(events, listed)
    assert warnings == expected_warnings
    assert [request.stamp for request in found] == [request.stamp for request in expected]
    for request, twin in zip(found, expected, strict=True):
        for poses, true in zip(request.poses, twin.poses, strict=True):
            assert (poses.names, poses.dynamic_objects) == (true.names, true.dynamic_objects)
            assert np.abs(poses.rows - true.rows).max(initial=0) < 1e-9


def test_a_body_rejoins_after_a_teleport_and_memory_stays_flat(monkeypatch):
    poses, alone, add = buffer.PoseBuffer("map", NAMES, print), [], time_cache.TimeCache.add
    monkeypatch.setattr(time_cache.TimeCache, "add", lambda c, s: alone.append(s.time) or add(c, s))
    monkeypatch.setattr(time_cache, "ODOMETER_BATCH", 20)
    for time in range(0, 3000 * MS, STEP):
        poses.clock = poses.needed_from = time
        states = [motion(time) for motion in MOTIONS]
        states[2] = State(np.array([0, 9.0 * (time > 1000 * MS), 0])) @ states[2]
        items = [("map", n, sample(s, time, True)) for n, s in zip(NAMES, states, strict=True)]
        poses.add_transforms(SampleTable.of(items))
        if time % (100 * MS) == 0:
            poses.all_states([(name, None) for name in NAMES[:-1]], [time])
    assert 1000 * MS < max(alone) < 1800 * MS
    assert len(poses) < 30 * BODIES
    for n in (1, -1):  # The last was never asked for.
        assert error(poses.states(NAMES[n], [time])[0], MOTIONS[n](time)) < 1e-6


@pytest.mark.parametrize("little_endian", [True, False])
def test_transforms_of_one_stamp_are_decoded_as_a_table_unless_one_is_faulty(little_endian):
    def decoded(states):
        message = send.transforms(7 * 10**9 + 5, dict(zip(NAMES, states, strict=True)))[1]
        data = typestore().serialize_cdr(message, TF.type, little_endian=little_endian)
        return TfDecoder(NAMES).read(bytes(data))

    states = [motion(MS) for motion in MOTIONS]
    table, listed = decoded(states), decoded([*states[:-1], State(np.full(3, np.inf))])
    assert isinstance(table, SampleTable) and isinstance(listed, list)
    assert list(table)[:-1] == listed[:-1]


@pytest.mark.parametrize("little_endian", [True, False])
@pytest.mark.parametrize("topic", [OBJECTS, ARRAY])
def test_a_list_that_only_moves_is_read_without_decoding_it_whole(topic, little_endian):
    def message(count):
        states = [State(np.ones(3)), *(motion(count * STEP) for motion in MOTIONS[1:])]
        sizes = [SEDAN] * (BODIES - 1) + [(4 + (count > 5), 2, 1.5)]
        if count == 4:
            states[1] = State(np.full(3, np.nan))
        if topic == ARRAY:
            listed = {n: (CAR, sizes[n], states[n]) for n in range(BODIES)}
            return send.actors(count * STEP, listed)[1]
        listed = {"c" * (n + 1): ("car", sizes[n], states[n]) for n in range(BODIES)}
        own = send.own_list(count * STEP, listed)[1]
        own.objects[2].travel.x = float(count % 2)
        return own

    store = typestore() if topic == OBJECTS else send.release_types(send.Stores.ROS2_HUMBLE)
    poses, adapter = buffer.PoseBuffer("map", [], print), MessageAdapter(scenario_of(ARRAY))
    decoder, quick = InputDecoder(poses, lambda _: Decoder(topic.type, [store]), print), []
    for count in range(10):
        data = store.serialize_cdr(message(count), topic.type, little_endian=little_endian)
        (found,) = adapter.updates(topic.name, decoder.read(topic, bytes(data)))
        (whole,) = adapter.updates(topic.name, store.deserialize_cdr(data, topic.type))
        assert repr(found._replace(items=list(found.items))) == repr(whole)
        quick += [count] * isinstance(found.items, MovedObjects)
    assert quick == [2, 3, 5, 8, 9]


def test_objects_that_all_miss_a_list_are_absent_from_a_frame_that_is_made_late():
    poses = buffer.PoseBuffer("map", [], print)
    for time in [*range(0, 301 * MS, STEP), *range(360 * MS, 900 * MS, STEP)]:
        poses.clock = time
        items = [("map", n, sample(m(time), time)) for n, m in zip(NAMES, MOTIONS, strict=True)]
        if time == 360 * MS:
            poses.needed_from = 330 * MS
            for parent, name, pose in items:
                poses.add_object(parent, name, pose._replace(returned=True))
        else:
            poses.add_objects(SampleTable.of(items))
    assert all(poses.is_away(name, 330 * MS) for name in NAMES)


def test_an_adapter_may_be_an_object_that_has_no_hash(monkeypatch):
    @dataclass
    class Reader:
        def __call__(self, source, message):
            return ObjectList([])

    monkeypatch.setitem(ADAPTERS, ARRAY.type, InputAdapter(Reader(), ObjectList))
    store, poses = send.release_types(send.Stores.ROS2_HUMBLE), buffer.PoseBuffer("map", [], print)
    data = bytes(store.serialize_cdr(send.actors(0, {})[1], ARRAY.type))
    decoder = InputDecoder(poses, lambda _: Decoder(ARRAY.type, [store]), print)
    assert decoder.read(ARRAY, data).objects == []
