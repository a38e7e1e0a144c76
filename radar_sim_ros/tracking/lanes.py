"""The direction of the road, from the radar's own path. Most vehicles follow it, either way."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from radar_sim_ros.base.arrays import Complexes, Floats, Records
from radar_sim_ros.tracking.bodies import on_wheels, outer, shift
from radar_sim_ros.tracking.ego_motion import TRAVELLING, EgoMotion
from radar_sim_ros.tracking.scan import columns, dot

PATH_SECONDS = 2.0
"""The road bends as the radar's path did over about this time."""
YAW_RATE_STD, BEND_STD = 0.004, 0.2
"""The errors of the bend: in rad/s, and as a share of it."""
DRIFT_STD, LANE_CHANGE_STD = 0.25, 1.0
"""How fast a vehicle moves across the road, in m/s, as it keeps its lane and as it changes it."""
OTHER_HEADINGS = 0.6
"""The standard deviation, in radians, of the heading of a vehicle that does not follow the road."""
CHANGE_ODDS, OTHER_ODDS = 1.0, 0.5
"""Of a change of lane, and of any other heading, against that of keeping the lane."""
ROAD_WIDTH_STD = 8.0
"""Of the distance from the radar's path to a vehicle on the same road, in metres."""


@dataclass
class Road:
    """In the radar's axes. It is unknown until the radar has travelled."""

    course: complex = 0j
    speed: float = 0.0
    yaw_rate: float = 0.0
    seconds: float = 0.0

    def follow(self, ego: EgoMotion, seconds: float) -> None:
        if abs(ego.velocity) < TRAVELLING or not seconds:
            return
        self.seconds = min(self.seconds + seconds, PATH_SECONDS)
        rate = seconds / self.seconds
        self.course += rate * (ego.velocity / abs(ego.velocity) - self.course)
        self.speed += rate * (abs(ego.velocity) - self.speed)
        self.yaw_rate += rate * (ego.yaw_rate - self.yaw_rate)

    def at(self, places: Complexes) -> tuple[Complexes, Floats]:
        """Return the unit vector across the road at each place, and the variance of its angle."""
        course = np.exp(1j * np.angle(self.course))
        ahead = dot(places, course) / self.speed
        unsure = YAW_RATE_STD**2 * PATH_SECONDS / self.seconds + (BEND_STD * self.yaw_rate) ** 2
        return 1j * course * np.exp(1j * self.yaw_rate * ahead), unsure * ahead**2

    def aside(self, places: Complexes) -> Floats:
        """How far each place is to the left of the radar's path."""
        local = places * np.exp(-1j * np.angle(self.course))
        return np.asarray(local.imag - self.yaw_rate / self.speed * local.real**2 / 2)


def in_lanes(bodies: Records, road: Road) -> Records:
    """Return the bodies, with each vehicle turned to the road as far as it seems to follow it.

    Range rates say little of a speed across the line of sight, so the filter is unsure of it. The
    filter never takes this result back, or it would hold a turning vehicle in its lane.
    """
    bodies = bodies.copy()
    if not road.speed:
        return bodies
    across, unsure = road.at(bodies["centre"])
    speed, drift = abs(bodies["velocity"]), dot(bodies["velocity"], across)
    column = (bodies["covariance"][:, :, 2:4] @ columns(across)[..., None])[..., 0]
    own = (column[:, 2:4] * columns(across)).sum(axis=1) + unsure * speed**2
    stds = np.broadcast_arrays(DRIFT_STD, LANE_CHANGE_STD, LANE_CHANGE_STD + OTHER_HEADINGS * speed)
    variance = own + np.square(stds)
    odds = np.log([1, CHANGE_ODDS, OTHER_ODDS])[:, None].repeat(len(bodies), axis=1)
    odds[2] += (road.aside(bodies["centre"]) / ROAD_WIDTH_STD) ** 2 / 2
    shares = softmax(odds - (np.log(variance) + drift**2 / variance) / 2, axis=0)
    gains = on_wheels(bodies) / variance * [[1], [1], [0]]
    gain = (shares * gains).sum(axis=0)
    shift(bodies, -column * (gain * drift)[:, None])
    dispute = (shares * (gains - gain) ** 2).sum(axis=0) * drift**2
    bodies["covariance"] += outer(column) * (dispute - gain)[:, None, None]
    return bodies
