"""What each body is, apart from its filter's state: whether it moves, its heading and its size."""

import numpy as np

from radar_sim_ros.base.arrays import Bools, Floats, Records
from radar_sim_ros.tracking.bodies import (
    END_ON,
    WALKING_SPEED,
    aspect,
    axes_of,
    rolling,
    variance_along,
)
from radar_sim_ros.tracking.echoes import WIDEST, Echoes
from radar_sim_ros.tracking.lanes import Road, in_lanes
from radar_sim_ros.tracking.scan import dot

MIN_SIZE, MAX_VEHICLE_SIZE, MAX_OTHER_SIZE = 0.4, (19.0, WIDEST), (6.0, 6.0)
VEHICLE_SPEED, VEHICLE_LENGTHS = 8.0, (2.2, 3.0)
"""A body that is faster or longer is a vehicle. At a walker's speed, the second length holds."""
TRUCK_LENGTH, MAX_CAR_WIDTH = 6.5, 2.1
MOVING_SPEED = 0.5
GROWTH, FAST_GROWTH = 0.4, 0.8
"""The share of a greater extent that one frame adds, and for a small fast body seen end on."""
AZIMUTH_DRIFT = 0.04
"""The rad/s at which a still object may seem to move, as its echoes mix with others."""
RATE_GAIN = 0.15
"""The m/s^2 by which a range rate cannot change for long and still seem that of a still point."""
FAINT = 0.1
"""The most `Scan.faint` of a body that is taken to move by its places alone."""
SETTLING_HITS = 4
"""Until a body has had points in this many frames, its speed may still be aliased."""


def describe(bodies: Records, echoes: Echoes, still: Bools, ego: complex, road: Road) -> None:
    """Update bodies that have just been corrected with `echoes`."""
    bodies["hits"] += 1
    bodies["unseen"], bodies["point_count"] = 0, np.bincount(echoes.owners)
    rate = np.maximum(1 / bodies["hits"], 0.25)
    for name, value in (
        ("level", echoes.strongest),
        ("height", echoes.mean(echoes.scan.height[echoes.points])),
        ("doppler_share", echoes.mean(1.0 - still[echoes.points])),
    ):
        bodies[name] += rate * (value - bodies[name])

    speed = abs(bodies["velocity"])
    course = np.where(speed > 1e-6, bodies["velocity"] / speed.clip(1e-6), 1)
    spread = np.sqrt(variance_along(bodies["covariance"][:, 2:4, 2:4], course[:, None]))[:, 0]
    bodies["moving"] = _moving(bodies, spread, ego, echoes.scan.faint(bodies["level"]) > FAINT)
    earlier = bodies["top_speed"] * (bodies["hits"] > SETTLING_HITS)
    bodies["top_speed"] = np.maximum((speed - spread) * bodies["moving"], earlier)
    heading = np.exp(1j * np.angle(in_lanes(bodies, road)["velocity"]))
    axis = np.where(bodies["moving"] & (speed > MOVING_SPEED), heading, bodies["axis"])
    swung = abs(dot(axis, bodies["axis"])) < 0.8
    bodies["axis"] = axis
    _resize(bodies, echoes, swung | (bodies["hits"] == 1))


def reconsider(bodies: Records, change: complex) -> None:
    """The radar's velocity was wrong by `change`, and so was what each body seemed to be."""
    bodies["velocity"] += change
    bodies["mean_velocity"] += change
    if abs(change) > MOVING_SPEED:
        bodies["moving"] = bodies["doppler_share"] = abs(bodies["velocity"]) > WALKING_SPEED / 2
        bodies["top_speed"], bodies["vehicle"] = 0, False


def _moving(bodies: Records, spread: Floats, ego: complex, faint: Bools) -> Bools:
    """A body moves if its range rates say so, or if it crosses the line of sight steadily."""
    speed = abs(bodies["velocity"])
    steady = np.minimum(abs(bodies["mean_velocity"]), speed)
    least = np.where(bodies["moving"], 0.7 * MOVING_SPEED, 0.8 * MOVING_SPEED + spread / 2)
    crossing = steady > np.maximum(least, AZIMUTH_DRIFT * abs(bodies["centre"]))
    crossing &= ~faint  # The azimuth of a faint echo is too rough.
    # The points of a wall wander along it, and its mirror-like echo keeps abreast of the radar.
    crossing &= bodies["extent"].max(axis=1) < VEHICLE_LENGTHS[0]
    crossing &= abs(bodies["velocity"] - ego) > 0.7 * abs(ego)
    kept = bodies["moving"] & (speed > MOVING_SPEED) & (speed > 3 * spread)
    # As the radar passes it, a body that really moved would gain a range rate.
    swings = (abs(dot(v, 1j * bodies["centre"])) for v in (ego, bodies["velocity"] - ego))
    passed = speed * np.minimum(*swings) > RATE_GAIN * abs(bodies["centre"]) ** 2
    sliding = passed & (bodies["doppler_share"] < 0.15)
    return np.asarray((bodies["doppler_share"] > 0.5) | ((crossing | kept) & ~sliding))


def growth(bodies: Records) -> Floats:
    end_on = rolling(bodies) & ~bodies["vehicle"] & (aspect(bodies) > END_ON)
    return np.where(end_on, FAST_GROWTH, GROWTH)


def _resize(bodies: Records, echoes: Echoes, afresh: Bools) -> None:
    """An extent grows quickly and shrinks slowly, since one frame shows only a part of a body."""
    change = echoes.extent(axes_of(bodies)) - bodies["extent"]
    driven = bodies["top_speed"] > WALKING_SPEED
    shrinking = np.where(bodies["vehicle"] & driven, 0.01, 0.1)[:, None]
    rate = np.where(change > 0, growth(bodies)[:, None], shrinking)
    bodies["extent"] += change * np.where(afresh[:, None], 1, rate)
    long = bodies["moving"] & (bodies["extent"].max(axis=1) > np.where(driven, *VEHICLE_LENGTHS))
    known = bodies["vehicle"] & driven & (bodies["hits"] > 2 * SETTLING_HITS)
    bodies["vehicle"] = long | known | (bodies["top_speed"] > VEHICLE_SPEED)
    least = np.where(bodies["vehicle"][:, None], echoes.scan.settings.vehicle_size, MIN_SIZE)
    most = np.where(bodies["vehicle"][:, None], MAX_VEHICLE_SIZE, MAX_OTHER_SIZE)
    most[bodies["vehicle"] & (bodies["extent"][:, 0] < TRUCK_LENGTH), 1] = MAX_CAR_WIDTH
    bodies["size"] = np.maximum(np.minimum(bodies["extent"], most), least)
