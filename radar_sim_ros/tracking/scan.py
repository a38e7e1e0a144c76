"""One cloud, as the tracker uses it. Places and velocities in the plane are complex: x + jy."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from radar_sim_ros.base.arrays import Bools, Complexes, Floats, Ints, Records
from radar_sim_ros.processing.cloud import aliased
from radar_sim_ros.tracking.settings import TrackerSettings

MIN_RANGE, MAX_RANGE = 0.05, 1e4
MAX_RANGE_RATE = 1e3
STILL_LINK, MOVING_LINK = 1.0, 2.0
"""Metres within which two points are of one cluster. Range rates help to part moving ones."""
RATE_LINK = 1.2
LEAST_BLUR = 0.25
CLEAR_DB = 15.0
"""A level this far above the floor is not faint."""


def dot(a: Complexes | complex, b: Complexes | complex) -> Floats:
    return np.asarray(np.real(a * np.conj(b)))


def columns(values: Complexes) -> Floats:
    """(..., 2) x and y."""
    return np.stack([values.real, values.imag], axis=-1)


def levels_of(points: Records) -> Floats:
    """A cloud's `level` or `intensity` in dB, or zero where it has none."""
    for name in ("level", "intensity"):
        if name in (points.dtype.names or ()):
            return np.nan_to_num(points[name].astype(float), posinf=0, neginf=0)
    return np.zeros(len(points))


def pairs_within(centres: Complexes, radii: Floats, places: Complexes) -> tuple[Ints, Ints]:
    """Return the indices of each centre and each place within its radius."""
    found = KDTree(columns(places)).query_ball_point(columns(centres), radii)
    counts = np.fromiter(map(len, found), int, len(found))
    return np.repeat(np.arange(len(found)), counts), np.concatenate([[], *found]).astype(int)


def least_in_each(groups: Ints, values: Floats) -> Ints:
    """Return the index of the least value in each group, in the order of the groups."""
    order = np.lexsort((values, groups))
    return order[np.diff(groups[order], prepend=-1) != 0]


@dataclass(frozen=True, eq=False)
class Scan:
    """The points of a cloud that have a place and a range rate."""

    source: Ints
    """Each one's index in the cloud."""
    place: Complexes
    height: Floats
    sight: Complexes
    """The level part of the unit vector to each point."""
    rate: Floats
    level: Floats
    """In dB over any reference; 0 if the radar gives none."""
    azimuth_std: Floats
    """Radians. A planar array's error grows as 1 / cos(azimuth)."""
    settings: TrackerSettings
    floor: float
    """The level of the weakest points that the radar reports."""

    @classmethod
    def of(cls, points: Records, settings: TrackerSettings, floor: float = np.inf) -> "Scan":
        x, y, z, rate = (points[name].astype(float) for name in ("x", "y", "z", "velocity"))
        flat = np.hypot(x, y)
        valid = (flat > MIN_RANGE) & (np.hypot(flat, z) < MAX_RANGE) & (abs(rate) < MAX_RANGE_RATE)
        place, height = x[valid] + 1j * y[valid], z[valid]
        level = levels_of(points)[valid]
        spread = np.radians(settings.azimuth_std_deg) / np.maximum(
            abs(place.real / flat[valid]), 0.4
        )
        sight = place / np.hypot(abs(place), height)
        source, floor = np.flatnonzero(valid), level.min(initial=floor)
        return cls(source, place, height, sight, rate[valid], level, spread, settings, floor)

    @cached_property
    def blur(self) -> Floats:
        """The share of the usual errors that each point has, against others on the same body.

        Noise matters less to a strong point, and neighbours share the errors of calibration.
        """
        return np.asarray((10 ** ((self.floor - self.level) / 20)).clip(LEAST_BLUR))

    def faint(self, levels: Floats) -> Floats:
        """1 at the floor, and 0 for a level that stands clear of it."""
        clear = min(CLEAR_DB, (self.level - self.floor).max(initial=0) / 3)
        return (1 - (levels - self.floor) / clear).clip(0, 1) if clear > 0 else 0 * levels

    def __len__(self) -> int:
        return len(self.place)

    def folded(self, rates: Floats) -> Floats:
        limit = self.settings.max_velocity
        return rates if limit is None else aliased(rates, limit)

    def ground_rate(self, ego: complex) -> Floats:
        """Each range rate, less that of a still point seen by a radar with the velocity `ego`."""
        return self.folded(self.rate + dot(self.sight, ego))

    def rate_variance(self, relative: Complexes | complex, which: Ints | slice) -> Floats:
        """Of the range rate that a velocity predicts: an error in azimuth changes it."""
        across = dot(1j * self.sight[which], relative)
        return self.settings.velocity_std**2 + (across * self.azimuth_std[which]) ** 2

    def still(self, ego: complex) -> Bools:
        return self.ground_rate(ego) ** 2 < 9 * self.rate_variance(ego, slice(None))


def clusters(place: Complexes, ground_rate: Floats, still: Bools) -> Ints:
    """Number the groups of points that are linked by short steps in place and in range rate."""
    link = np.where(still, STILL_LINK, MOVING_LINK)
    rates = np.where(still, 0, ground_rate / RATE_LINK)
    features = np.column_stack([columns(place / link), rates, 2.0 * still])
    # One point stands for each small cell, or a dense cloud would have too many pairs.
    _, first, cell = np.unique(np.rint(4 * features), True, True, axis=0)
    a, b = KDTree(features[first]).query_pairs(1.0, output_type="ndarray").T
    return linked(len(first), a, b)[cell.ravel()]


def linked(count: int, a: Ints, b: Ints) -> Ints:
    """Number the groups of `count` things, of which each `a` is linked to its `b`."""
    if not len(a):
        return np.arange(count)
    graph = coo_array((np.ones(len(a)), (a, b)), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1], int)
