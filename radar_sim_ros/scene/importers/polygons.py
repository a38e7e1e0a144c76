"""Triangulate polygonal faces."""

from collections.abc import Sequence

import numpy as np
from mapbox_earcut import triangulate_float64

from radar_sim_ros.base.arrays import Floats, Ints


def triangulated(vertices: Floats, corners: Ints, sides: Ints) -> Ints:
    """Return the (triangles, 3) of faces whose `corners` are concatenated, keeping the winding.

    A face becomes a triangle fan unless that would flip a triangle. Then ear clipping is used.
    """
    if (sides == 3).all():
        return corners.reshape(-1, 3)
    starts, face = np.cumsum(sides) - sides, np.repeat(np.arange(len(sides)), sides)
    last = np.flatnonzero(np.arange(len(corners)) - starts[face] >= 2)
    face = face[last]
    fans = corners[np.column_stack([starts[face], last - 1, last])]
    apex, one, other = vertices[fans.T]
    areas = np.cross(one - apex, other - apex)
    normals = np.column_stack([np.bincount(face, part, len(sides)) for part in areas.T])
    concave = np.unique(face[np.einsum("ti,ti->t", areas, normals[face]) < 0])
    rings = (corners[starts[number] : starts[number] + sides[number]] for number in concave)
    clipped = [
        _clipped(vertices, [ring], normal)
        for ring, normal in zip(rings, normals[concave], strict=True)
    ]
    return np.concatenate([fans[~np.isin(face, concave)], *clipped])


def triangulated_with_holes(vertices: Floats, rings: Sequence[Ints]) -> Ints:
    """Return the (triangles, 3) of one face. The first ring is its outline; the others are
    holes."""
    spokes = vertices[rings[0]] - vertices[rings[0][0]]
    return _clipped(vertices, rings, np.cross(spokes[:-1], spokes[1:]).sum(axis=0))


def _clipped(vertices: Floats, rings: Sequence[Ints], normal: Floats) -> Ints:
    corners, ends = np.concatenate(rings), np.cumsum([*map(len, rings)], dtype=np.uint32)
    flat = np.delete(vertices[corners], abs(normal).argmax(), axis=1).astype(np.float64, order="C")
    triangles = corners[triangulate_float64(flat, ends).reshape(-1, 3)]
    apex, one, other = vertices[triangles.T]
    turned = np.cross(one - apex, other - apex) @ normal < 0
    return np.where(turned[:, None], triangles[:, ::-1], triangles)
