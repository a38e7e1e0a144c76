"""Which objects are in each frame, as they leave and return and the simulator restarts."""

import pytest
from inputs.test_inputs import FRONT, ON_EGO, Run, dynamic_objects_of, scenario_of
from messages import senders as send
from messages.senders import ARRAY, CAMERA, CAR, MOVERS, SEDAN, moving
from poses.motions import MS
from poses.test_arrival_order import in_order

DRIVE = moving([9, 0, 0.75], [5, 0, 0])


def shown(run, name=""):
    return "".join(
        ".#"[any(name in dynamic_object for dynamic_object in dynamic_objects_of(r))]
        for r in run.requests
    )


def marker(time, there=True, size=SEDAN):
    return send.boxes(time, [("", size, DRIVE(time))] * there, MOVERS)


def test_a_restarted_simulator_reuses_names_but_not_ids():
    run = Run(scenario_of(ARRAY))
    for size in (SEDAN, (5.2, 2.0, 2.4)):
        car = moving([9, size[2], 0], [5, 0, 0])
        run.play(lambda t, size=size, car=car: [send.actors(t, {1: (CAR, size, car(t))})], 500)
    dynamic_objects = [dynamic_objects_of(request)["carla/objects/1"] for request in run.requests]
    assert [(g.id, g.asset) for g in dynamic_objects] == [(0, "car")] * 5 + [(1, "van")] * 5


def test_a_list_that_lags_a_restart_hides_no_object_in_the_new_run():
    def listed(time):
        return [send.actors(time, {1: (CAR, SEDAN, moving([9, 0, 0], [5, 0, 0])(time))})]

    run = Run(scenario_of(ARRAY)).play(listed, 1950)
    run.hear(send.clock(0), *listed(2000 * MS)).play(listed)
    assert [len(dynamic_objects_of(request)) for request in run.requests] == [1] * 30


@pytest.mark.parametrize("lead", [-300, 0, 300])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ([], [(0, 1000)]),
        ([(0, 100)], [(0, 1000)]),
        ([(0, 100)], [(200, 1000)]),
        ([(2600, 3000)], [(0, 100), (250, 500)]),
        ([(0, 2600), (2950, 3000)], []),
    ],
)
def test_an_object_is_in_the_frames_that_it_was_listed_for_on_both_sides_of_a_restart(
    old, new, lead
):
    """`old` and `new` hold its stays, and the list is `lead` ahead of the clock, all in ms."""
    car, events, expected = moving([9, 0, 0], [5, 0, 0]), [], []
    for offset, stays in (0, old), (3050, new):
        for now in range(0, 3001, 50):
            there = any(first <= now <= last for first, last in stays)
            listed = {1: (CAR, SEDAN, car((offset + now) * MS))} if there else {}
            events.append((offset + now, send.clock(now * MS)))
            events.append((offset + now - lead, send.actors(now * MS, listed)))
            expected += [there] * (now % 100 == 0 and now < 3000)
    run = Run(scenario_of(ARRAY)).hear(*in_order([events]))
    cut_off = 2 * (lead < 0 and expected[27])  # The restart comes before these frames' poses.
    assert [bool(dynamic_objects_of(request)) for request in run.requests] == expected[
        : 30 - cut_off
    ] + expected[30:]


def test_an_objects_last_frame_does_not_depend_on_where_it_comes_back():
    stays = {True: moving([9, 0, 0], [5, 0, 0]), False: moving([30, 8, 0])}
    run = Run(scenario_of(ARRAY))
    for now in range(0, 2000 * MS, 50 * MS):
        away, car = 200 * MS < now < 1500 * MS, stays[now <= 200 * MS]
        run.hear(send.actors(now, {} if away else {1: (CAR, SEDAN, car(now))}))
    run.play(lambda _: [], 1900)
    assert [len(dynamic_objects_of(request)) for request in run.requests] == [1] * 3 + [0] * 12 + [
        1
    ] * 4
    assert run.requests[2].poses[1]["carla/objects/1"].velocity == pytest.approx([5, 0, 0])
    assert run.warnings == []


@pytest.mark.parametrize("step", [30, 50])
def test_markers_that_are_cleared_before_each_listing_stay(step):
    run = Run(scenario_of(MOVERS)).play(lambda t: [marker(t, False), marker(t)], 1050, step=step)
    assert (shown(run), run.warnings) == ("#" * 11, [])


@pytest.mark.parametrize("lag", [0, 120, 300])
def test_a_marker_leaves_by_empty_arrays_and_is_back_in_time_however_they_lag(lag):
    times = range(0, 2401, 50)
    clock = [(time, send.clock(time * MS)) for time in times]
    listed = [(time + lag, marker(time * MS, not 500 < time < 1500)) for time in times]
    run = Run(scenario_of(MOVERS)).hear(*in_order([clock, listed]))
    assert (shown(run), run.warnings) == ("#" * 6 + "." * 9 + "#" * 9, [])


def test_a_marker_that_flickers_is_shown_for_each_listing():
    pattern, post = "#####.##.#####.#.######.##.", ("post", SEDAN, moving([30, 5, 0.75])(0))

    def listed(time):
        there = pattern[time // (100 * MS)] == "#"
        return [send.boxes(time, [post] + [("car", SEDAN, DRIVE(time))] * there, MOVERS)]

    assert shown(Run(scenario_of(MOVERS)).play(listed, 2600, step=100), "/car/") == pattern[:-1]


def test_a_markers_id_that_is_used_again_much_later_is_a_new_object():
    def listed(time):
        late = time > 12_000 * MS
        return [marker(time, late or time < 500 * MS, (0.5, 0.5, 1.8) if late else SEDAN)]

    run = Run(scenario_of(MOVERS)).play(listed, 12_600, step=100)
    dynamic_objects = [
        dynamic_object
        for n in (0, -1)
        for dynamic_object in dynamic_objects_of(run.requests[n]).values()
    ]
    assert [(dynamic_object.id, dynamic_object.asset) for dynamic_object in dynamic_objects] == [
        (0, "car"),
        (1, "pedestrian"),
    ]


def test_an_absence_is_kept_if_the_first_pose_after_it_is_faulty():
    def messages(time):
        away = 500 * MS < time < 1200 * MS
        topic, listed = send.actors(time, {} if away else {1: (CAR, SEDAN, DRIVE(time))})
        if time == 1200 * MS:
            listed.objects[0].pose.orientation.w = 0.0
        yield topic, listed
        if time >= 300 * MS and time % (100 * MS) == 0:
            yield send.camera(time - 300 * MS)

    run = Run(scenario_of(ARRAY, radars=[FRONT | {"trigger": CAMERA.name}])).play(messages, 1800)
    assert shown(run) == "######.......###"


def test_a_name_that_comes_back_after_the_old_runs_end_is_shown_at_once():
    run = Run(scenario_of(ARRAY))
    for start, end in (0, 1000), (1500, 2000):
        car = {True: {1: (CAR, SEDAN, DRIVE(0))}, False: {}}
        run.play(lambda t, start=start, car=car: [send.actors(t, car[t >= start * MS])], end)
    assert shown(run) == "#" * 10 + "." * 15 + "#" * 5


@pytest.mark.parametrize("length", [3000, 12_000])
@pytest.mark.parametrize("lags", [(-60, 60), (0, 200)])
def test_two_publishers_of_one_list_are_both_in_every_frame_across_a_restart(length, lags):
    events = []
    for wall, time in enumerate([*range(0, length + 1, 50), *range(0, 1501, 50)]):
        events.append((50 * wall, send.clock(time * MS)))
        for name, lag in zip("ab", lags, strict=True):
            listed = {name: ("car", SEDAN, DRIVE(time * MS))}
            events.append((50 * wall + lag, send.own_list(time * MS, listed)))
    run = Run(scenario_of()).hear(*in_order([events]))
    assert [request.index for request in run.requests[-15:]] == list(range(15))
    assert shown(run, "a")[-25:] == shown(run, "b")[-25:] == "#" * 25


@pytest.mark.parametrize("runs", [[(0, 2000), (0, 4000)], [(0, 10_000), (8000, 12_000)]])
def test_poses_that_lag_far_are_not_taken_for_the_next_runs(runs):
    times = [
        (side, t * MS) for side, (start, end) in enumerate(runs) for t in range(start, end + 1, 50)
    ]
    clock = [(50 * wall, send.clock(time)) for wall, (_, time) in enumerate(times)]
    poses = [
        (50 * wall + 600, send.transforms(time, {"ego": moving([0, side, 0], [5, 0, 0])(time)}))
        for wall, (side, time) in enumerate(times)
    ]
    new = Run(scenario_of(radars=[ON_EGO])).hear(*in_order([clock, poses])).requests[-40:]
    assert new[0].stamp == runs[1][0] * MS
    assert [request.poses[0]["ego"].position[1] for request in new] == pytest.approx([1] * 40)


def test_a_trigger_with_an_offset_goes_on_after_a_short_rewind():
    run = Run(scenario_of(radars=[FRONT | {"trigger": CAMERA.name, "time_offset": 0.15}]))
    for start in 0, 2800:
        run.requests.clear()
        run.play(lambda t: [send.camera(t)] * (t % (200 * MS) == 0), start + 3000, start)
    assert [request.index for request in run.requests] == list(range(15))


def test_one_list_stamped_far_ahead_costs_no_object_its_id_or_a_frame():
    def listed(time):
        stamps = [time, *[17 * 10**17] * (time == 450 * MS)]
        return [send.actors(stamp, {1: (CAR, SEDAN, DRIVE(time))}) for stamp in stamps]

    run = Run(scenario_of(ARRAY)).play(listed)
    assert [dynamic_objects_of(request)["carla/objects/1"].id for request in run.requests] == [
        0
    ] * 10
