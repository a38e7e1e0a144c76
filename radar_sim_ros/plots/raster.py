"""Parallel projection of triangles with a depth buffer, in NumPy, so that no ray tracer loads."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.arrays import Floats, Ints

BATCH = 2**18
"""The number of triangle rows or pixels that are processed at once."""
NOTHING = -1
DEPTH_STEPS = 2**30


@dataclass(frozen=True, eq=False)
class Projection:
    """A parallel view of what lies in a box. Its coordinates are metres right, up and nearer."""

    axes: Floats
    """(3, 3) whose columns are those directions in the world."""
    box: Floats
    """(2, 3): the low and high corners, in the world."""
    width: int
    height: int

    @staticmethod
    def looking_from(azimuth_deg: float, elevation_deg: float) -> Floats:
        """The `axes` for an eye in that direction; from (-90, 90), x is right and y up."""
        angles = [90 - elevation_deg, 90 + azimuth_deg]
        return np.asarray(Rotation.from_euler("xz", angles, degrees=True).as_matrix())

    @property
    def bounds(self) -> Floats:
        """(2, 3): the box's bounds in view coordinates, widened to the picture's aspect ratio."""
        middle, half = self.box.mean(axis=0) @ self.axes, np.ptp(self.box, axis=0) / 2
        half = half @ np.abs(self.axes)
        half[:2] = max(half[:2] / (self.width, self.height)) * np.array([self.width, self.height])
        return np.array([middle - half, middle + half])

    @property
    def pixel(self) -> float:
        """The side of a pixel, in metres."""
        return float(np.ptp(self.bounds[:, 0]) / self.width)


def triangles_in_box(box: Floats, vertices: Floats, triangles: Ints) -> Ints:
    """The triangles that do not lie wholly beyond one of the box's faces."""
    beyond = np.packbits(np.hstack([vertices < box[0], vertices > box[1]]), axis=1)[:, 0]
    a, b, c = beyond[triangles.T]
    return np.flatnonzero(a & b & c == 0)


def rasterise(view: Projection, vertices: Floats, triangles: Ints) -> tuple[Ints, Floats]:
    """(height, width) from the bottom left: each pixel's triangle or `NOTHING`, and its nearness.

    Nearness is in pixels. A triangle too thin to cover a pixel's centre is drawn by its edges, so
    a wall shows from above and a small object from afar.
    """
    kept = triangles_in_box(view.box, vertices, triangles)
    origin, pixel = view.bounds[0], view.pixel
    # einsum avoids BLAS, which would start threads for a product too thin to gain from them.
    corners = (np.einsum("tcw,wv->tcv", vertices[triangles[kept]], view.axes) - origin) / pixel
    step = np.ptp(view.bounds[:, 2]) / pixel / DEPTH_STEPS
    low, high = (view.box - view.axes @ origin) / pixel

    # Nearness in the high bits and the triangle in the low, so that one maximum settles both.
    buffer = np.full(view.width * view.height, NOTHING, np.int64)
    for owner, x, y, nearness in _fragments(corners, view.width, view.height):
        inside = (x >= 0) & (x < view.width) & (y >= 0) & (y < view.height)
        for (right, up, nearer), least, most in zip(view.axes, low, high, strict=True):
            along = right * x + up * y + nearer * nearness
            inside &= (least <= along) & (along <= most)
        cells = y[inside].astype(np.intp) * view.width + x[inside].astype(np.intp)
        keys = (nearness[inside] / step).astype(np.int64) << 32 | kept[owner[inside]]
        np.maximum.at(buffer, cells, keys)
    nearest = buffer.reshape(view.height, view.width)
    return np.where(nearest < 0, NOTHING, nearest & 0xFFFFFFFF), (nearest >> 32) * step


Fragments = Iterator[tuple[Ints, Floats, Floats, Floats]]
"""Batches of points on triangles: the triangle, then x, y and nearness in pixels."""


def _fragments(corners: Floats, width: int, height: int) -> Fragments:
    sides = np.roll(corners, -1, axis=1) - corners
    normals = np.cross(sides[:, 0], sides[:, 1])
    longest = np.hypot(sides[..., 0], sides[..., 1]).max(axis=1)
    thin = np.abs(normals[:, 2]) <= longest
    solid, lines = np.flatnonzero(~thin), np.flatnonzero(thin & (longest >= 1))
    specks = np.flatnonzero(longest < 1)
    x, y, nearness = corners[specks].mean(axis=1).T
    yield specks, x, y, nearness
    for owner, x, y, nearness in _faces(corners[solid], normals[solid], width, height):
        yield solid[owner], x, y, nearness
    edges = corners[lines].reshape(-1, 3), sides[lines].reshape(-1, 3)
    for owner, x, y, nearness in _lines(*edges, width, height):
        yield lines[owner // 3], x, y, nearness


def _faces(corners: Floats, normals: Floats, width: int, height: int) -> Fragments:
    """The pixel centres in each triangle, row by row."""
    order = np.argsort(corners[..., 1], axis=1)
    (x0, x1, x2), (y0, y1, y2), (z0, _, _) = np.take_along_axis(corners, order[..., None], 1).T
    across, up = -normals[:, :2].T / normals[:, 2]
    lowest, beyond = np.ceil(np.array([y0, y2]) - 0.5).clip(0, height).astype(int)
    for face, row in _runs(beyond - lowest):
        y = lowest[face] + row + 0.5
        upper = y >= y1[face]
        xa, ya = np.where(upper, x1[face], x0[face]), np.where(upper, y1[face], y0[face])
        xb, yb = np.where(upper, x2[face], x1[face]), np.where(upper, y2[face], y1[face])
        short = xa + (xb - xa) * (y - ya) / (yb - ya)
        long = x0[face] + (x2 - x0)[face] * (y - y0[face]) / (y2 - y0)[face]
        left, right = np.ceil(np.sort([short, long], axis=0) - 0.5).clip(0, width).astype(int)
        at_zero = z0[face] + up[face] * (y - y0[face]) - across[face] * x0[face]
        for span, column in _runs(right - left):
            x, owner = left[span] + column + 0.5, face[span]
            yield owner, x, y[span], at_zero[span] + across[owner] * x


def _lines(starts: Floats, steps: Floats, width: int, height: int) -> Fragments:
    """Points at most a pixel apart, on the part of each line that is in the picture."""
    flat = np.where(steps[:, :2] == 0, 1e-12, steps[:, :2])
    crossings = np.sort([-starts[:, :2] / flat, ((width, height) - starts[:, :2]) / flat], axis=0)
    enter, leave = crossings[0].max(axis=1).clip(0, 1), crossings[1].min(axis=1).clip(0, 1)
    counts = np.ceil((leave - enter).clip(0) * np.abs(flat).max(axis=1)).astype(int)
    for line, number in _runs(counts):
        share = enter[line] + (leave - enter)[line] * (number + 0.5) / counts[line]
        x, y, nearness = (starts[line] + share[:, None] * steps[line]).T
        yield line, x, y, nearness


def _runs(counts: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Yield, in batches, each item's index repeated `count` times, and 0, 1, 2... within it."""
    starts = np.cumsum(counts) - counts
    cuts = np.searchsorted(starts, np.arange(0, counts.sum(), BATCH))
    for first, last in pairwise(np.unique([*cuts, len(counts)])):
        items = np.repeat(np.arange(first, last), counts[first:last])
        yield items, np.arange(len(items)) + starts[first] - starts[items]
