"""New bodies, from the points that no body accounts for."""

import numpy as np

from radar_sim_ros.base.arrays import Bools, Ints, Records
from radar_sim_ros.tracking.bodies import BODY, axes_of, start_models, wander_std
from radar_sim_ros.tracking.correction import correct
from radar_sim_ros.tracking.description import (
    MAX_VEHICLE_SIZE,
    MIN_SIZE,
    MOVING_SPEED,
    VEHICLE_LENGTHS,
    describe,
)
from radar_sim_ros.tracking.echoes import Echoes
from radar_sim_ros.tracking.ego_motion import EgoMotion
from radar_sim_ros.tracking.lanes import Road
from radar_sim_ros.tracking.scan import (
    Scan,
    clusters,
    columns,
    dot,
    least_in_each,
    linked,
    pairs_within,
)

HIGHWAY_SPEED = 15.0
"""Around a radar this fast, traffic is expected to move along its path."""
HIGHWAY_STDS, VEHICLE_STDS, OTHER_STDS, STILL_STD = (20.0, 1.5), (12.0, 10.0), (7.0, 4.0), 1.5
"""Of a new body's velocity, along the radar's path and across it."""
PAIR_DB, PAIR_SPEEDS, PAIR_ANGLE = 10.0, (3.0, 30.0), 0.15
"""Two echoes of one side are this alike in level, and move along their line to this angle."""
BODY_DB = 12.0
"""Points within this much of a cluster's strongest show whether it is as long as a vehicle."""


def new_bodies(scan: Scan, still: Bools, free: Bools, ego: EgoMotion, road: Road) -> Records:
    """Start a body at each cluster of free points."""
    points, own = np.flatnonzero(free), ego.velocity
    numbers = clusters(scan.place[points], scan.ground_rate(own)[points], still[points])
    strongest = points[least_in_each(numbers, -scan.level[points])]
    numbers = _joined(scan, strongest, still, own)[numbers]
    echoes = Echoes.of(scan, points, numbers)
    strongest = points[least_in_each(numbers, -scan.level[points])]
    bodies = np.zeros(len(strongest), BODY)
    sight, moving = scan.sight[strongest], ~still[strongest]
    sight = sight / abs(sight)
    ahead = own / abs(own) if abs(own) > MOVING_SPEED else 1
    bodies["axis"], bodies["moving"], bodies["size"] = ahead, moving, MIN_SIZE
    bodies["near_range"], bodies["jitter"] = echoes.nearest, 1
    bodies["covariance"] = np.diag([1e4, 1e4, 0, 0, 0, 1e-4])
    bodies["centre"] = scan.place[strongest]
    apart = abs(scan.place[points] - scan.place[strongest][numbers]) * (echoes.weaker_db < BODY_DB)
    span = apart[least_in_each(numbers, -apart)]
    bodies["vehicle"] = moving & (span > VEHICLE_LENGTHS[0])
    # Until its heading is known, a vehicle is taken to be in the middle of its points.
    middles = echoes.mean(scan.place[points].real) + 1j * echoes.mean(scan.place[points].imag)
    centres, variance = echoes.centres(bodies)
    bodies["centre"] = np.where(bodies["vehicle"], middles, centres)
    length, width = scan.settings.vehicle_size
    widths = np.where(span > length, MAX_VEHICLE_SIZE[1], width)
    bodies["size"][bodies["vehicle"]] = np.c_[span.clip(length), widths][bodies["vehicle"]]

    # Of the velocities with this range rate, begin with the likeliest.
    rate = np.where(moving, scan.rate[strongest] + dot(sight, own), 0)
    stds = np.where(bodies["vehicle"][:, None], VEHICLE_STDS, OTHER_STDS)
    stds = np.where(moving[:, None], HIGHWAY_STDS if abs(own) > HIGHWAY_SPEED else stds, STILL_STD)
    roots = columns(axes_of(bodies) * stds)
    prior = roots.swapaxes(1, 2) @ roots
    likeliest = (prior @ columns(sight)[..., None])[..., 0] @ np.array([1, 1j], complex)
    bodies["velocity"] = likeliest * rate / dot(likeliest, sight)
    bodies["covariance"][:, 2:4, 2:4] = prior
    start_models(bodies)
    correct(bodies, echoes, (bodies["centre"].copy(), variance), ego)
    describe(bodies, echoes, still, own, road)
    bodies["centre"], variance = echoes.centres(bodies)
    # The box now has its size and heading, and its place is only as sure as they make it.
    roots = columns(axes_of(bodies) * np.sqrt(variance))
    for covariance in bodies["covariance"][:, None], bodies["covariances"]:
        covariance[..., :2, :], covariance[..., :2] = 0, 0
        covariance[..., :2, :2] = (roots.swapaxes(1, 2) @ roots)[:, None]
        covariance[..., 5, 5] = wander_std(bodies)[:, None] ** 2
    return bodies


def _joined(scan: Scan, strongest: Ints, still: Bools, ego: complex) -> Ints:
    """Number the clusters again, with those that are on the side of one vehicle as one.

    A smooth side may echo only at its wheel arches, which move along the line that joins them.
    """
    moving = np.flatnonzero(~still[strongest])
    points = strongest[moving]
    place, sight, level = scan.place[points], scan.sight[points], scan.level[points]
    a, b = pairs_within(place, np.full(len(place), scan.settings.vehicle_size[0]), place)
    alike = (a < b) & (abs(level[a] - level[b]) < PAIR_DB) & (place[a] != place[b])
    a, b = a[alike], b[alike]
    line = (place[b] - place[a]) / abs(place[b] - place[a])
    middle, change = (sight[a] + sight[b]) / 2, sight[b] - sight[a]
    rate = scan.rate[points] + dot(sight, ego)
    difference = scan.folded(rate[b] - rate[a])
    # The profile through both, times the angle between them, which may be zero.
    velocity = (rate[a] + difference / 2) * middle * abs(change) ** 2 + difference * change
    slowest, fastest = np.multiply.outer(PAIR_SPEEDS, abs(change) ** 2)
    along = abs(dot(velocity, 1j * line)) < PAIR_ANGLE * abs(velocity)
    along &= (slowest < abs(velocity)) & (abs(velocity) < fastest)
    return linked(len(strongest), moving[a[along]], moving[b[along]])
