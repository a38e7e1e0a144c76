import numpy as np
import pytest
from tracking.made_clouds import CAR, POSTS, STEP, LaneChanger, Mover, SuddenTurner, cloud

from radar_sim_ros.tracking.ego_motion import EgoMotion
from radar_sim_ros.tracking.scoring import gospa
from radar_sim_ros.tracking.settings import TrackerSettings
from radar_sim_ros.tracking.tracker import Tracker

NO_POSTS = POSTS[:0]


def run(radar, movers=(), frames=20, limit=None, ego=None, **keys):
    tracker = Tracker(TrackerSettings(max_velocity=limit))
    clouds = (cloud(k, radar, movers, limit=limit, **keys) for k in range(frames))
    return [tracker.update(k * STEP, points, ego) for k, points in enumerate(clouds)]


def moving(tracks):
    return tracks.objects[tracks.objects["moving"]]


def assert_followed(results, radar, mover, metres=0.5, speed=0.5):
    """One moving track, with one id, which ends at the mover's centre."""
    assert len({id for tracks in results[5:] for id in moving(tracks)["id"]}) == 1
    (track,) = moving(results[-1])
    place, velocity = mover.seen_from(radar, results[-1].stamp / 1e9)
    assert complex(*track["position"][:2]) == pytest.approx(place, abs=metres)
    assert complex(*track["ground_velocity"]) == pytest.approx(velocity, abs=speed)
    return track


@pytest.mark.parametrize(
    ("speed", "limit"), [(0, None), (12, None), (12, 8.0), (30, 8.0), (9, 2.5)]
)
def test_the_radars_velocity_is_found_however_often_it_aliases(speed, limit):
    for tracks in run(Mover(0, speed), frames=4, limit=limit):
        assert tracks.ego.velocity == pytest.approx(speed, abs=0.15)
        assert not len(moving(tracks))


@pytest.mark.parametrize("speed", [0, 16])
def test_places_tell_aliased_speeds_apart_where_range_rates_cannot(speed):
    ahead = np.array([21 + 1j, 26.5 - 2j, 33 + 2.5j, 38 - 1j, 45 + 3j, 52 - 3.5j])
    last = run(Mover(0, speed), frames=8, limit=8.0, posts=ahead)[-1]
    assert last.ego.velocity == pytest.approx(speed, abs=0.5)


def test_the_yaw_rate_is_found_and_velocities_are_rates_of_change_in_the_radars_frame():
    radar = Mover(0, 8, turn_rate=0.15)
    *_, before, last = run(radar)
    assert last.ego.yaw_rate == pytest.approx(0.15, abs=0.015)
    assert not len(moving(last))
    _, a, b = np.intersect1d(before.objects["id"], last.objects["id"], return_indices=True)
    change = (last.objects["position"][b] - before.objects["position"][a])[:, :2] / 0.1
    assert np.median(change - last.objects["velocity"][b], axis=0) == pytest.approx([0, 0], abs=0.5)


def test_a_bus_with_more_points_than_the_street_is_not_taken_for_the_ground():
    side = np.append(np.linspace(-6, 6, 100) - 1.2j, 6 + 1j * np.linspace(-1.2, 1.2, 20))
    radar, bus = Mover(0, 0), Mover(15 + 7j, -6j, side)
    results = run(radar, [bus], posts=POSTS[::6] + 20)
    assert max(abs(tracks.ego.velocity) for tracks in results) < 0.3
    assert assert_followed(results, radar, bus)["size"][0] == pytest.approx(12, abs=1)


@pytest.mark.parametrize(
    ("car", "limit"),
    [
        (Mover(25 + 1j, 14, CAR), None),
        (Mover(70 + 3j, -12, -CAR), 8.0),
        (Mover(22 - 2j, 8, CAR, turn_rate=0.3), None),
    ],
    ids=["ahead", "oncoming and aliased", "turning"],
)
def test_a_car_has_one_track_at_its_centre(car, limit):
    radar = Mover(0, 10)
    assert assert_followed(run(radar, [car], limit=limit), radar, car)["vehicle"]


def errors(results, radar, mover):
    """(frames, 2) in m and m/s, of the one moving track."""
    rows = []
    for tracks in results:
        (track,), truth = moving(tracks), mover.seen_from(radar, tracks.stamp / 1e9)
        found = complex(*track["position"][:2]), complex(*track["ground_velocity"])
        rows.append(abs(np.subtract(found, truth)))
    return np.array(rows)


def test_an_echo_that_a_rail_pulls_aside_gives_a_car_no_speed_to_the_side():
    radar, tracker, results = Mover(0, 25), Tracker(), []
    for k in range(30):
        pull = [0, 2j, 0.5j][k % 3] * (10 < k < 22)
        car = Mover(30, 26, np.array([-2.25 + pull, -1.2]))
        results.append(tracker.update(k * STEP, cloud(k, radar, [car])))
    assert (errors(results[3:], radar, car) < [1, 0.5]).all()


def test_a_car_that_changes_lane_is_not_held_in_it():
    radar, car = Mover(0, 10), LaneChanger(20 + 3.5j, 11, CAR)
    found = errors(run(radar, [car], frames=48)[20:], radar, car)
    assert found[:, 0].max() < 0.5
    assert found[-1, 1] < 0.5


def test_a_slow_car_of_which_only_the_ends_echo_has_one_track():
    radar, car = Mover(0, 3), Mover(28, 2.6, np.array([-2.25, -1.5]))
    far_end = Mover(28, 2.6, np.array([1.0, 1.6]), level=25)
    assert assert_followed(run(radar, [car, far_end]), radar, car)["vehicle"]


def test_a_pedestrian_who_crosses_without_doppler_is_moving_within_a_second():
    radar, walker = Mover(0, 5), Mover(18 - 1.4j, 1.4j)
    results = run(radar, [walker])
    assert len(moving(results[10])) == 1
    assert not assert_followed(results, radar, walker, 0.3, 0.4)["vehicle"]


def test_cars_abreast_keep_their_own_tracks_and_a_rails_mirror_image_has_none():
    radar, left, right = Mover(0, 20), Mover(30 + 5j, 22, CAR), Mover(30 + 1.5j, 22, CAR, 35)
    image = Mover(30 + 13j, 22, CAR.conj(), 30)
    found = moving(run(radar, [left, right, image])[-1])
    assert np.sort(found["position"][:, 1]) == pytest.approx([1.5, 5], abs=0.4)
    # Without the rail, nothing says that it is an image.
    assert len(moving(run(radar, [left, right, image], posts=POSTS[POSTS.imag < 0])[-1])) == 3


def test_given_odometry_needs_no_still_points():
    radar, car = Mover(0, 10), Mover(25, 14, CAR)
    assert_followed(run(radar, [car], posts=NO_POSTS, ego=EgoMotion(10 + 0j)), radar, car)
    unaided = run(radar, [car], posts=NO_POSTS)[-1]
    assert unaided.objects["velocity"] == pytest.approx(np.array([[4, 0]]), abs=0.5)


LORRY = np.append(np.linspace(-8, 8, 30) + 1.25j, 8 + 1j * np.linspace(-1.2, 1.2, 5))


@pytest.mark.parametrize(
    "mover", [Mover(20 + 8j, -4 - 4j, -CAR), Mover(6 - 4j, 5j, LORRY)], ids=["car", "lorry"]
)
def test_one_vehicle_with_no_scenery_is_not_taken_for_the_ground(mover):
    radar = Mover(0, 0)
    results = run(radar, [mover], frames=10, posts=NO_POSTS)
    assert not any(tracks.ego.velocity or tracks.ego.known for tracks in results)
    (track,) = moving(results[-1])
    assert complex(*track["ground_velocity"]) == pytest.approx(mover.velocity, abs=0.5)


def test_a_car_that_pulls_away_does_not_move_a_radar_that_stands():
    tracker, posts = Tracker(), np.array([12 + 9j])
    for k in range(14):
        speed = max(0.3 * (k - 3), 0)
        car = Mover(10 + speed**2 / 6 - speed * k / 10, speed, CAR)
        tracks = tracker.update(k * STEP, cloud(k, Mover(0, 0), [car], posts))
        assert tracks.ego.velocity == 0
    assert moving(tracks)["ground_velocity"][0] == pytest.approx([3, 0], abs=0.5)


@pytest.mark.parametrize("cue", ["wheels", "two posts"])
def test_dense_traffic_is_not_taken_for_the_ground(cue):
    tracker = Tracker()
    starts = [x + y for x in (15, 26, 37) for y in (-4j, 4j, 9j)]
    cars = [Mover(start, -6, -CAR) for start in starts]
    for k in range(9):
        if cue == "wheels":  # Their tops, at twice the speed.
            tops = [Mover(start + 0.6 * k, -12, -CAR[3:6], level=20) for start in starts]
            points = cloud(k, Mover(0, 0), cars + tops, NO_POSTS)
        else:
            points = cloud(k, Mover(0, 0), cars * (k > 0), np.array([8 - 9j, 12 + 15j]))
        assert tracker.update(k * STEP, points).ego.velocity == 0


def test_a_car_that_crosses_has_its_velocity_when_it_is_first_reported():
    """Only its wheel arches echo, which are too far apart to be one cluster."""
    radar, car = Mover(0, 0), Mover(20 - 10j, 9j, np.array([-1.4 + 0.9j, 1.4 + 0.9j]), level=45)
    found = errors(run(radar, [car], frames=8)[2:], radar, car)
    assert found[:, 0].max() < 1
    assert np.sqrt(np.mean(found[:, 1] ** 2)) < 0.5


def test_a_car_first_seen_in_a_turn_is_not_taken_to_cross_fast():
    side = np.linspace(-1.6, 1.4, 5) - 0.9j
    radar, car = Mover(0, 0), Mover(25 - 3j, -5.7 - 2j, np.append(-CAR, side), 45, -0.45)
    assert errors(run(radar, [car], frames=6)[2:], radar, car)[:, 1].max() < 1.5  # Not 11.


def test_a_sudden_turn_is_followed_from_its_first_frame():
    radar, shape = Mover(0, 0), np.append(-CAR, [0.9j, -1.3 + 0.9j])
    car = SuddenTurner(26 + 3j, -5, shape, level=45, turn_rate=-0.9)
    results = run(radar, [car], frames=18)
    assert moving(results[10])["turn_rate"] == pytest.approx(-0.9, abs=0.2)
    assert (errors(results[3:], radar, car) < [1, 0.5]).all()


def test_the_covariances_cover_the_errors():
    radar, car, squares = Mover(0, 10), Mover(25 + 2j, 13 + 0.5j, CAR), []
    for seed in range(2):
        for tracks in run(radar, [car], seed=seed)[5:]:
            (track,), (place, velocity) = moving(tracks), car.seen_from(radar, tracks.stamp / 1e9)
            error = np.hstack([track["position"][:2], track["ground_velocity"]])
            error -= [place.real, place.imag, velocity.real, velocity.imag]
            squares.append(error @ np.linalg.solve(track["covariance"], error))
    assert 0.2 < np.mean(squares) < 4


def test_a_track_coasts_through_empty_clouds_and_then_ends():
    radar, tracker, counts = Mover(0, 10), Tracker(), []
    for k in range(25):
        points = cloud(k, radar, [Mover(25, 14, CAR)])
        counts.append(len(moving(tracker.update(k * STEP, points[: None if k < 15 else 0]))))
    assert (counts[19], counts[23]) == (1, 0)


def test_a_clock_that_jumps_back_starts_new_tracks_and_bad_points_are_ignored():
    radar, tracker, ids = Mover(0, 10), Tracker(), []
    for k in [*range(5), *range(5)]:
        points = cloud(k, radar, [Mover(25, 14, CAR)])
        points["x"][0], points["velocity"][1], points["level"][2] = np.inf, np.nan, np.nan
        points["x"][3] = points["y"][3] = 0
        ids.append(moving(tracker.update(k * STEP, points))["id"].tolist())
    assert len(ids[4]) == len(ids[9]) == 1
    assert ids[5] == [] and ids[9] > ids[4]


def test_gospa_is_stone_soups():
    metrics = pytest.importorskip("stonesoup.metricgenerator.ospametric")
    from datetime import datetime

    from stonesoup.types.state import State

    rng, generator, now = np.random.default_rng(0), metrics.GOSPAMetric(c=4, p=2), datetime.min
    for sizes in rng.integers(1, 7, (20, 2)):
        truth, found = (rng.uniform(0, 12, (size, 2)) for size in sizes)
        states = ([State(row, timestamp=now) for row in rows] for rows in (found, truth))
        expected = generator.compute_gospa_metric(*states)[0].value["distance"]
        assert gospa(truth, found)[0] == pytest.approx(expected)
