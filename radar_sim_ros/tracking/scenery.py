"""Whether points that agree on a velocity of the radar are scenery, or may be traffic.

Traffic that passes a radar has the same range rates as scenery that the radar passes.
"""

import numpy as np
from scipy.spatial import KDTree

from radar_sim_ros.base.arrays import Bools, Complexes
from radar_sim_ros.tracking.scan import Scan, columns, least_in_each, linked, pairs_within

WHEEL_RATE, WHEEL_REACH = 1.0, 1.5
"""A wheel's range rate is this many m/s from its vehicle's, within this many metres of its body."""
WHEELED_SHARE = 0.3
"""A thing is traffic if more than this share of it is beside wheels."""
GAP = 4.5
"""The most metres between the echoes of one vehicle."""
LARGEST = 20.0, 2.9
"""The length and width that hold the echoes of any vehicle."""
MANY = 5
"""More things than this need not be counted well."""
CELL = 0.5
DIRECTIONS = np.exp(1j * np.linspace(0, np.pi, 60, endpoint=False))


def scenery(scan: Scan, ego: complex, usable: Bools | bool = True) -> tuple[Bools, int]:
    """Return the points that are scenery if the radar has this velocity, and how many things.

    Those are its still points, but for any beside moving ones, as a body and its wheels are.
    """
    still = scan.still(ego)
    points = np.flatnonzero(still & usable)
    rounded = (np.round(scan.place[points] / CELL) * CELL).astype(complex)
    places, cell = np.unique(rounded, return_inverse=True)
    levels = scan.level[points[least_in_each(cell, -scan.level[points])]]
    rates = abs(scan.ground_rate(ego))
    movers = np.flatnonzero(~still & (rates > WHEEL_RATE))
    own, near = pairs_within(places, np.full(len(places), WHEEL_REACH), scan.place[movers])
    # Wheels and limbs move no faster than this, but a vehicle that keeps pace may have any speed.
    most = 2 * abs(ego) if abs(ego) > WHEEL_RATE / 4 else np.inf
    is_wheel = levels[own] < scan.level[movers[near]]
    wheeled = np.isin(np.arange(len(places)), own[is_wheel | (rates[movers[near]] < most)])
    groups = linked(len(places), *KDTree(columns(places)).query_pairs(GAP, output_type="ndarray").T)
    traffic = np.bincount(groups, wheeled) > WHEELED_SHARE * np.bincount(groups)
    fixed = np.zeros(len(scan), bool)
    fixed[points] = ~(wheeled | traffic[groups])[cell]
    things = np.flatnonzero(~traffic)
    if len(things) >= MANY:
        return fixed, len(things)
    return fixed, sum(_count(places[groups == group]) for group in things)


def _count(places: Complexes) -> int:
    """One if they fit on a vehicle, without the one that lies furthest out, and otherwise more."""
    if len(places) < 3:
        return 1
    along = np.sort((places[:, None] * DIRECTIONS).real, axis=0)
    spans = np.minimum(along[-1] - along[1], along[-2] - along[0])
    if spans.max() <= LARGEST[0] and spans.min() <= LARGEST[1]:
        return 1
    return max(3, len(np.unique(np.round(places / GAP))) // 2)
