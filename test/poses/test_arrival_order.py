"""Seeded properties: however messages arrive, the frames are those of arrival in order."""

import numpy as np
import pytest
from inputs.test_inputs import FRONT, KINEMATICS, ON_EGO, Run, dynamic_objects_of, scenario_of
from messages import senders as send
from messages.senders import ARRAY, CAMERA, CAR, ODOM, SEDAN, moving
from poses.motions import MS, Circling, error, sample

from radar_sim_ros.poses import buffer, time_cache

SEEDS = range(24)
LENGTH = 1600 * MS
RADARS = [
    ON_EGO,
    {"name": "long", "sensor": {"preset": "awr1843", "waveform": {"frame_rate": 7}}},
    FRONT | {"name": "cued", "trigger": CAMERA.name},
]
SCENARIO = scenario_of(
    ARRAY, ODOM, radars=RADARS, objects=[{"name": "van", "asset": "van", "frame": "van"}]
)


@pytest.fixture(autouse=True)
def forget_often(monkeypatch):
    monkeypatch.setattr(buffer, "PRUNE_EVERY", 9)
    monkeypatch.setattr(time_cache, "ODOMETER_BATCH", 5)


def stamps(rng, start, step, lost=0.15):
    """At a rate of their own, with gaps. One at the end could not be told from a silence."""
    times = range(start, start + LENGTH, int(rng.uniform(step, 2 * step) * MS))
    return [time for time in times if time in (start, *times[-2:]) or rng.uniform() > lost]


def streams_of(rng, start):
    """Each publisher's stamps and messages in one run. No motion is one that a cubic can follow."""
    ego, van, car = (Circling(*rng.uniform([20, 3, -1], [40, 9, 2])) for _ in range(3))
    drift, jump = moving([0, 0, 9], [0.1, 0, 0]), start + rng.integers(LENGTH // 4, LENGTH)
    changes = start + np.sort(rng.integers(-LENGTH // 4, LENGTH, (3, 3)))

    def odom(time):
        return send.transforms(time, {"odom": drift(time - start + 50 * 10**9 * (time > jump))})

    def cars(time):
        there = [n for n, times in enumerate(changes) if np.searchsorted(times, time) % 2]
        return send.actors(time, {n: (CAR, SEDAN, car(time - start + n * 10**9)) for n in there})

    publishers = [
        (10, send.clock),
        (30, odom),
        (15, lambda time: send.transforms(time, {"ego": ego(time - start)}, "odom")),
        (20, lambda time: send.odometry(time, van(time - start), "van")),
        (40, cars),
        (80, send.camera),
    ]
    return [[(t, make(t)) for t in stamps(rng, start, step)] for step, make in publishers]


def in_order(streams):
    return [event for _, event in sorted((e for s in streams for e in s), key=lambda e: e[0])]


def repeated(rng, stream):
    """With some stretches of up to four messages sent again."""
    again = []
    for place, (time, event) in enumerate(stream):
        again.append((time, event))
        if place > 4 and rng.uniform() < 0.1:
            first = place - rng.integers(4)
            again += [(time, e) for _, e in stream[first : rng.integers(first, place + 1) + 1]]
    return again


def disordered(rng, streams):
    """Each stream lags by a varying time, and all but the clock repeat themselves."""
    late = []
    for stream in (streams[0], *(repeated(rng, stream) for stream in streams[1:])):
        lags = rng.uniform(0, 300 * MS) + rng.uniform(0, 200 * MS, len(stream))
        arrivals = np.maximum.accumulate([time for time, _ in stream] + lags)
        late.append(list(zip(arrivals, (event for _, event in stream), strict=True)))
    return in_order(late)


def frames_of(events):
    run = Run(SCENARIO).hear(*events)
    requests = [*run.requests, *run.scheduler.finish()]
    return {radar["name"]: [r for r in requests if r.radar == radar["name"]] for radar in RADARS}


def assert_same_poses(found, expected):
    assert (found.index, found.stamp) == (expected.index, expected.stamp)
    assert dynamic_objects_of(found).keys() == dynamic_objects_of(expected).keys()
    for poses, true in zip(found.poses, expected.poses, strict=True):
        assert max(error(poses[name], true[name], KINEMATICS) for name in true) < 1e-9


@pytest.mark.parametrize("seed", SEEDS)
def test_every_frame_comes_once_and_in_order_across_gaps_repeats_and_jumps_of_the_clock(seed):
    rng = np.random.default_rng(seed)
    starts = [(0, 0), (5 * 10**9, 0), (0, 10**13)][seed % 3]
    runs = [streams_of(rng, start) for start in starts]
    if starts[1]:  # To poses, a leap is a silence, in which frames are made.
        del runs[0][0][-20:]
    expected = frames_of(event for run in runs for event in in_order(run))
    found = frames_of(event for run in runs for event in disordered(rng, run))
    alone = [frames_of(in_order(run)) for run in runs]
    for radar in SCENARIO.radars:
        each = [frames[radar.name] for frames in alone]
        assert [r.stamp for r in expected[radar.name]] == [r.stamp for run in each for r in run]
        for start, run in zip(starts, each, strict=True):
            assert set(np.diff([request.index for request in run])) == {1}
            assert run[0].stamp < start + 300 * MS < start + LENGTH - 800 * MS < run[-1].stamp
        for pair in zip(found[radar.name], expected[radar.name], strict=True):
            assert_same_poses(*pair)


@pytest.mark.parametrize("twist", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_buffer_is_the_same_whatever_is_repeated_or_forgotten(seed, twist):
    rng, motion = np.random.default_rng(seed), Circling()
    sent = [(time, sample(motion(time), time, twist)) for time in stamps(rng, 0, 10)]
    whole, lean = (buffer.PoseBuffer("map", ["body"], print) for _ in range(2))
    for _, pose in sent:
        whole.add_transform("map", "body", pose)
    asked = iter(range(0, 2 * LENGTH, 37 * MS))
    lean.needed_from = next(asked)
    for lean.clock, pose in repeated(rng, sent):
        lean.add_transform("map", "body", pose)
        while (span := lean.span("body")) and span[1] >= (time := lean.needed_from):
            assert error(*lean.states("body", [time]), *whole.states("body", [time])) < 1e-9
            lean.needed_from = next(asked)
    assert lean.needed_from > sent[-1][0]
    assert len(lean) < len(whole) / 2
