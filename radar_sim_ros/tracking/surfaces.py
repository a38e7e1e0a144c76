"""Which points are of still things in plain view, so that a map may keep them for a while."""

import numpy as np
from scipy.spatial import KDTree

from radar_sim_ros.base.arrays import Bools, Complexes, Floats, Ints, Records
from radar_sim_ros.tracking.bodies import axes_of
from radar_sim_ros.tracking.ego_motion import EgoMotion
from radar_sim_ros.tracking.scan import Scan, columns, dot, least_in_each, pairs_within

STILL_STDS = 1.1
"""The most error in a range rate. It is strict, since a walker's ghosts are nearly still."""
FOOT_REACH = 0.25
"""A foot on the ground is still. It is within this many metres of a moving track's box."""
SECONDS = 1.0
"""An echo fades, but its surface hides what is behind it for this long."""
WIDTH, WIDEST, DEPTH, HEIGHT = 0.3, np.radians(7), 1.2, 1.0
"""A point hides what is `DEPTH` behind it, if it is within `HEIGHT` of the radar's level and
within `WIDTH` and `WIDEST` of the line of sight. In metres and radians."""
AGAIN, NEARBY = 0.3, 3.0
"""Beyond `NEARBY`, a point needs an earlier one within `AGAIN` metres, since it may be speckle."""
BINS = 720
STEP = 2 * np.pi / BINS


class Surfaces:
    """The nearest still points of the last clouds, in the radar's frame."""

    def __init__(self) -> None:
        self._places: Complexes = np.empty(0, complex)
        self._ages: Floats = np.empty(0)

    def update(self, scan: Scan, ego: EgoMotion, seconds: float, movers: Records) -> Bools:
        variance = scan.rate_variance(ego.velocity, slice(None))
        still = scan.ground_rate(ego.velocity) ** 2 < STILL_STDS**2 * variance
        room = movers["size"] / 2 + FOOT_REACH
        owners, points = pairs_within(movers["centre"], np.hypot(*room.T), scan.place)
        offset = (scan.place[points] - movers["centre"][owners])[:, None]
        still[points[(abs(dot(offset, axes_of(movers)[owners])) < room[owners]).all(axis=1)]] = (
            False
        )

        new = scan.place[still & (abs(scan.height) < HEIGHT)]
        new = new[least_in_each(_bins(new), abs(new))]
        recent = self._ages + seconds < SECONDS
        earlier = ego.carried(self._places[recent], seconds)
        seen = KDTree(columns(earlier)).query(columns(scan.place), distance_upper_bound=AGAIN)[0]
        still &= np.isfinite(seen) | (abs(scan.place) < NEARBY)
        self._places = np.append(earlier, new)
        self._ages = np.append(self._ages[recent] + seconds, np.zeros(len(new)))
        return np.asarray(still & (abs(scan.place) < self._nearest()[_bins(scan.place)] + DEPTH))

    def _nearest(self) -> Floats:
        """(BINS,) the range of the first surface in each direction."""
        own = np.full(BINS, np.inf)
        np.minimum.at(own, _bins(self._places), abs(self._places))
        steps = np.arange(-round(WIDEST / STEP), round(WIDEST / STEP) + 1)[:, None]
        beside = own[(np.arange(BINS) + steps) % BINS]
        reach = WIDTH / (abs(steps) * STEP).clip(1e-9)
        return np.asarray(np.where(beside < reach, beside, np.inf).min(axis=0))


def _bins(places: Complexes) -> Ints:
    return np.rint(np.angle(places) / STEP).astype(int) % BINS
