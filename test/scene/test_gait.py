import numpy as np
import pytest

from radar_sim_ros.scene.assets import gait
from radar_sim_ros.scene.assets.skeleton import LEG_BONE_LENGTH, BodyJoint
from radar_sim_ros.scene.model import Progress


def walk(link, speed, seconds=2.0, steps=500, start=0.0):
    """Return (steps, vertices, 3) positions in the body's frame, and velocities over the ground."""
    moments = [Progress(start + t, speed * t, speed) for t in np.linspace(0, seconds, steps)]
    velocities = np.array([link.shape_velocity(moment) for moment in moments])
    return np.array([link.shape(moment) for moment in moments]), np.add(velocities, [speed, 0, 0])


def part(link, name):
    names = [s.name for s in link.surfaces]
    return np.repeat(names, [len(s.vertices) for s in link.surfaces]) == name


def planted(positions, velocities):
    return ((positions[..., 2] < 1e-6) & (np.linalg.norm(velocities, axis=-1) < 1e-3)).any(axis=1)


@pytest.mark.parametrize("keys", [{}, {"size": (0.4, 0.4, 1.2)}, {"scale": 1.1}])
@pytest.mark.parametrize("speed", [0.5, 1.4, -1.4])
def test_a_walker_always_has_a_foot_planted_and_swings_the_other_at_over_twice_its_speed(
    load, keys, speed
):
    (link,) = load(asset="pedestrian", **keys).links
    positions, velocities = walk(link, speed, steps=200)
    assert planted(positions, velocities).all()
    assert positions[..., 2].min() > -1e-3
    forward = velocities[..., 0] / speed
    assert 2 < forward[:, part(link, "shoes")].max() < 5
    np.testing.assert_allclose(forward[:, part(link, "torso")], 1, atol=0.15)
    assert np.ptp(forward[:, part(link, "hands")]) > 1


@pytest.mark.parametrize("speed", [3, 5, 9])
def test_a_runner_is_airborne_between_steps_and_its_feet_do_not_slide(load, speed):
    (link,) = load(asset="pedestrian").links
    positions, velocities = walk(link, speed)
    flying = positions[..., 2].min(axis=1) > 1e-6
    assert 0.15 < flying.mean() < 0.6
    assert (flying | planted(positions, velocities)).mean() > 0.98
    assert 2 < velocities[:, part(link, "shoes"), 0].max() / speed < 3


@pytest.mark.parametrize(
    ("height", "speed", "fewest", "most"),
    [(1.75, 0.8, 80, 100), (1.75, 1.4, 105, 120), (1.75, 3, 155, 175), (1.2, 1.2, 125, 150)],
)
def test_steps_a_minute_follow_speed_and_height(load, height, speed, fewest, most):
    (link,) = load(asset="pedestrian", size=(0.26, 0.5, height)).links
    tops = [link.shape(Progress(t, speed * t, speed))[:, 2].max() for t in np.arange(0, 60, 0.1)]
    assert fewest < np.abs(np.fft.rfft(tops - np.mean(tops))).argmax() < most


@pytest.mark.parametrize("speed", [0.3, 1.4, 2.0, 2.3, 3, 6, 10])
def test_legs_keep_their_length(speed):
    sides = [gait.pose(t, speed * t, speed)[0].positions for t in np.linspace(0, 2, 400)]
    bones = np.abs(np.diff(np.array(sides)[:, [BodyJoint.HIP, BodyJoint.KNEE, BodyJoint.ANKLE]]))
    np.testing.assert_allclose(bones, LEG_BONE_LENGTH, rtol=0.03)


def test_the_velocity_has_no_jump_in_a_stride(load):
    _, velocities = walk(load(asset="pedestrian").links[0], 1.4, seconds=1.1, steps=2000)
    assert np.abs(np.diff(velocities, axis=0)).max() < 0.1


def test_the_pose_has_no_jump_from_backing_through_standing_to_running_after_an_hour(load):
    (link,) = load(asset="pedestrian").links
    step = 0.002
    times = np.arange(0, 5, step)
    moments = [Progress(3600 + t, 5000 - t + t**2 / 2, t - 1) for t in times]
    moved = np.abs(np.diff([link.shape(moment) for moment in moments], axis=0)).max(axis=(1, 2))
    assert (moved / step < 3 * np.abs(times[1:] - 1) + 1).all()


def test_the_gait_is_the_same_on_a_clock_that_counts_from_1970(load):
    (link,) = load(asset="pedestrian").links
    early, late = (walk(link, 1.4, steps=50, start=start)[1] for start in (0, 1.8e9))
    np.testing.assert_allclose(late, early, atol=0.02)


@pytest.mark.parametrize("keys", [{}, {"size": (0.4, 0.4, 1.2), "scale": 1.1}])
def test_walkers_posed_together_are_as_each_is_alone(load, keys):
    (link,) = load(asset="pedestrian", **keys).links
    speeds = np.array([-1.4, 0, 0.3, 1.4, 2.3, 3, 12])
    crowd = Progress(7.3, 1.9 * speeds + 0.4, speeds, 0 * speeds)
    shapes, velocities = link.shapes_and_velocities(crowd)
    np.testing.assert_allclose(shapes, [link.shape(own) for own in crowd.each()], atol=1e-12)
    np.testing.assert_allclose(link.shapes(crowd), shapes, atol=1e-12)
    alone = [link.shape_velocity(own) for own in crowd.each()]
    np.testing.assert_allclose(velocities, alone, atol=1e-8)


def test_a_pedestrian_who_stops_stands_still(load):
    (link,) = load(asset="pedestrian").links
    stopped = Progress(time=3.0, distance=0.4, speed=0.0)
    np.testing.assert_allclose(link.shape(stopped), link.vertices, atol=1e-12)
    assert not link.shape_velocity(stopped).any()
