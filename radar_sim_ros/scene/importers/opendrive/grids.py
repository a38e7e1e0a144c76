"""Mesh a grid of points (rows, columns, 3) with as few of its rows as keep its shape."""

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.scene.assets.solids import Solid, split_quads

SIDEWAYS, UPWARDS = 0.01, 0.002
"""Metres by which a mesh may miss the points that it leaves out. At a grazing angle of 2 degrees,
the second changes a reflected path by 0.14 mm."""
SLIVER = 1e-5
"""Metres. A triangle that is thinner than this is left out."""


def needed_rows(grid: Floats, twist: bool = True) -> Ints:
    """Return the rows to keep, by the method of Douglas and Peucker.

    With `twist`, each cell between the rows that are kept is nearly flat too.
    """
    kept, pending = [0], [(0, len(grid) - 1)]
    while pending:
        first, last = pending.pop()
        split = 0
        if last - first > 1:
            if (errors := _errors(grid[first : last + 1])).max() > 1:
                # Keeping off the ends bounds the depth of the search.
                margin = max(len(errors) // 8, 1)
                split = first + int(np.clip(errors.argmax(), margin, len(errors) - 1 - margin))
            elif twist and _warp(grid[first], grid[last]) > 2 * UPWARDS:
                split = (first + last) // 2
        if split:
            pending += [(split, last), (first, split)]
        else:
            kept.append(last)
    return np.array(kept)


def _errors(grid: Floats) -> Floats:
    """Return how far each row is from the chords between the end rows, in tolerances."""
    offsets = grid - grid[0]
    chords = offsets[-1]
    share = (offsets * chords).sum(axis=-1) / np.maximum((chords**2).sum(axis=-1), 1e-18)
    missed = (offsets - share.clip(0, 1)[..., None] * chords) / (SIDEWAYS, SIDEWAYS, UPWARDS)
    return np.asarray((missed**2).sum(axis=-1).max(axis=-1))


def _warp(one: Floats, other: Floats) -> float:
    """Return the greatest distance between the diagonals of a cell between two rows."""
    normals = np.cross(other[1:] - one[:-1], other[:-1] - one[1:])
    volumes = np.abs((normals * (one[1:] - one[:-1])).sum(axis=-1))
    return float((volumes / np.maximum(np.linalg.norm(normals, axis=-1), 1e-9)).max(initial=0))


def sheet(grid: Floats) -> Solid:
    """Return the grid's triangles. They face up if rows run forwards and columns to the left."""
    index = np.arange(grid.size // 3).reshape(grid.shape[:2])
    quads = np.stack([index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]], axis=-1)
    return Solid(grid.reshape(-1, 3), split_quads(quads))


def without_slivers(solid: Solid) -> Solid:
    a, b, c = solid.vertices[solid.triangles.T]
    longest = np.linalg.norm([b - a, c - b, a - c], axis=-1).max(axis=0)
    kept = np.linalg.norm(np.cross(b - a, c - a), axis=-1) > SLIVER * longest
    used, corners = np.unique(solid.triangles[kept].ravel(), return_inverse=True)
    return Solid(solid.vertices[used], corners.reshape(-1, 3))
