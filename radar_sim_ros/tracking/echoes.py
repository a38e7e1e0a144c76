"""The points of each body, and what their places say of its box."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, ndtr

from radar_sim_ros.base.arrays import Bools, Complexes, Floats, Ints, Records
from radar_sim_ros.tracking.bodies import axes_of, variance_along
from radar_sim_ros.tracking.scan import Scan, columns, dot, least_in_each

EDGE_STD = 0.15
END_MARGIN = 2.0
"""The standard deviations by which a point is pulled in before it is taken for an end."""
GRAZING = 0.1
"""A side that is seen at less than this angle gives few points."""
WEAKER_DB = 25.0
"""A point's azimuth error grows by its usual size for each such step below a body's strongest."""
SIDE_POINTS, SIDE_STD = 10, 0.06
"""A vehicle's side is fitted to this many points, and is flat to this many metres."""
WIDEST = 2.6
CORNER = 0.35
"""A side curves away over about this many metres at each end."""
ON_SIDE, OUTSIDE = 0.5, 0.03
"""The shares of a vehicle's points that lie on its near side, and that seem to lie before it."""


def place_variance(scan: Scan, points: Ints, axes: Complexes, scale: Floats | float = 1) -> Floats:
    """(points, 2) the variance of each point's place along its two axes."""
    place = scan.place[points, None]
    across = dot(1j * place, axes) * (scan.azimuth_std[points] * scale)[:, None]
    return (dot(place / abs(place), axes) * scan.settings.range_std) ** 2 + across**2


@dataclass(frozen=True, eq=False)
class Echoes:
    """The points of some bodies. Each body has at least one."""

    scan: Scan
    points: Ints
    owners: Ints
    strongest: Floats
    """(bodies,) dB."""

    @classmethod
    def of(cls, scan: Scan, points: Ints, owners: Ints) -> "Echoes":
        levels = scan.level[points]
        return cls(scan, points, owners, levels[least_in_each(owners, -levels)])

    @property
    def weaker_db(self) -> Floats:
        return np.asarray(self.strongest[self.owners] - self.scan.level[self.points])

    @property
    def doubt(self) -> Floats:
        """(points,) how many times the error of its body's strongest point each one has."""
        return 1 + self.weaker_db / WEAKER_DB

    @property
    def nearest(self) -> Floats:
        """(bodies,) the least range."""
        ranges = abs(self.scan.place[self.points])
        return np.asarray(ranges[least_in_each(self.owners, ranges)])

    def total(self, values: Floats) -> Floats:
        sums = np.zeros((len(self.strongest), *values.shape[1:]))
        np.add.at(sums, self.owners, values)
        return sums

    def mean(self, values: Floats) -> Floats:
        weights = self.doubt**-2
        return self.total(weights * values) / self.total(weights)

    def ends(self, axes: Complexes) -> tuple[Floats, Floats]:
        """(2, bodies, 2) where the points begin and end along each axis, and the variance of it.

        An end is the point that is surest to lie far out, so that a stray weak one is not taken.
        """
        own = axes[self.owners]
        along = dot(self.scan.place[self.points, None], own)
        variance = place_variance(self.scan, self.points, own, self.doubt)
        margin = END_MARGIN * np.sqrt(variance) * self.scan.blur[self.points, None]
        chosen = np.array(
            [
                [least_in_each(self.owners, sign * along[:, k] + margin[:, k]) for k in (0, 1)]
                for sign in (1, -1)
            ]
        ).swapaxes(1, 2)
        return along[chosen, [0, 1]], variance[chosen, [0, 1]]

    def extent(self, axes: Complexes) -> Floats:
        (low, high), variance = self.ends(axes)
        return np.asarray((high - low - 0.5 * np.sqrt(variance.sum(axis=0))).clip(0))

    def centres(self, bodies: Records) -> tuple[Complexes, Floats]:
        """Return the centres that these points imply, and (bodies, 2) variances along the axes.

        A side that faces the radar is half a size from the centre. Otherwise the centre is
        somewhere about the middle of the points.
        """
        axes, half = axes_of(bodies), bodies["size"] / 2
        (low, high), variance = self.ends(axes)
        middle = (low + high) / 2
        ahead = middle > 0
        by_side = np.where(ahead, low + half, high - half)
        gap = np.where(ahead, low, -high)
        facing = (gap / np.hypot(*middle.T).clip(1e-6)[:, None] / GRAZING).clip(0, 1)
        unseen = (half - (high - low) / 2).clip(0)
        of_side = np.where(ahead, *variance) + (0.1 * unseen) ** 2
        of_middle = variance.mean(axis=0) + unseen**2 / 3
        middle[:, 1], of_middle[:, 1] = self._centre_line(bodies)
        centre = ((facing * by_side + (1 - facing) * middle) * axes).sum(axis=1)
        return centre, facing * of_side + (1 - facing) * of_middle + EDGE_STD**2

    def _centre_line(self, bodies: Records) -> tuple[Floats, Floats]:
        """Where the points lie across each body, and the variance of it.

        A rail beside a car can pull its strongest point a metre or two aside, so points outside the
        box count less, whatever their level.
        """
        across = 1j * bodies["axis"][self.owners]
        places = dot(self.scan.place[self.points], across)
        half = bodies["size"][:, 1] / 2
        variance = place_variance(self.scan, self.points, across[:, None])[:, 0]
        variance = variance + half[self.owners] ** 2 / 3
        unsure = variance_along(bodies["covariance"][:, :2, :2], 1j * bodies["axis"][:, None])[:, 0]
        offsets = places - dot(bodies["centre"][self.owners], across)
        surprise = offsets**2 / (variance + unsure[self.owners])
        weights = 1 / (variance * (1 + surprise / 2) ** 2)
        total = self.total(weights)
        return self.total(weights * places) / total, np.maximum(1 / total, half**2 / 6)

    def _spread(self, which: Ints, spacings: Floats) -> tuple[Ints, Bools]:
        """(which, SIDE_POINTS) the strongest points, one to a cell, and which are not padding."""
        own = np.isin(self.owners, which)
        points, owners = self.points[own], np.searchsorted(which, self.owners[own])
        order = np.lexsort((-self.scan.level[points], owners))
        points, owners = points[order], owners[order]
        cells = np.c_[owners, np.rint(columns(self.scan.place[points] / spacings[owners]))]
        first = np.sort(np.unique(cells, return_index=True, axis=0)[1])
        counts, ranks = np.bincount(owners[first])[:, None], np.arange(SIDE_POINTS)
        real = ranks < counts
        return points[first[counts.cumsum(axis=0) - counts + ranks * real]], real

    def side_fit(self, which: Ints, bodies: Records, normals: Complexes) -> Floats:
        """The log likelihood of each of (bodies, trials) directions across the vehicles `which`.

        The near side passes through one of the points. Each other one is on it, or within a width
        behind it.
        """
        facing = dot(normals, bodies["centre"][:, None])
        widths = np.maximum(bodies["size"], bodies["extent"].clip(max=WIDEST))[:, 1, None]
        seen = (abs(facing) - widths / 2) / abs(bodies["centre"][:, None]).clip(1e-6)
        normals, widths = normals * np.where(facing < 0, -1, 1), widths[..., None, None]
        points, real = self._spread(which, bodies["size"][:, 0] / SIDE_POINTS)
        # Arrays are (bodies, trials, the point on the side, each other point).
        flat, shape = points.ravel(), (*points.shape, normals.shape[1])
        variance = place_variance(self.scan, flat, normals.repeat(SIDE_POINTS, axis=0))
        variance = (variance * self.scan.blur[flat, None] ** 2).reshape(shape).swapaxes(1, 2)
        std = np.sqrt(variance[..., None] + variance[:, :, None] + 2 * SIDE_STD**2)
        local = (self.scan.place[points] - bodies["centre"][:, None])[:, None] / normals[..., None]
        behind = (local.real[:, :, None] - local.real[..., None]) / std
        straight = ((bodies["size"][:, :1, None] / 2 - abs(local.imag)) / CORNER - 0.5).clip(0, 1)
        on_side = ON_SIDE * (seen / (2 * GRAZING)).clip(0, 1)[..., None, None]
        on_side = on_side * straight[..., None] * straight[:, :, None]
        inside = ndtr(behind) - ndtr(behind - widths / std)
        density = on_side * np.exp(-(behind**2) / 2) / (np.sqrt(2 * np.pi) * std)
        density += ((1 - on_side) * inside + OUTSIDE) / widths
        others = (real[:, None] & ~np.eye(SIDE_POINTS, dtype=bool))[:, None]
        return np.asarray(logsumexp((np.log(density) * others).sum(axis=3), 2, real[:, None]))
