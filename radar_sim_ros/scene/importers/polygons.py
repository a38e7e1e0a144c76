"""Faces of any number of sides, as triangles."""

import numpy as np
from mapbox_earcut import triangulate_float64

from radar_sim_ros.arrays import Floats, Ints


def triangulated(vertices: Floats, corners: Ints, sides: Ints) -> Ints:
    """(triangles, 3) of faces whose `corners` lie end to end, keeping the way that each faces.

    A fan covers a face if none of its triangles is turned over. Others have their ears clipped.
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
    clipped = [_clipped(vertices, *pair) for pair in zip(rings, normals[concave], strict=True)]
    return np.concatenate([fans[~np.isin(face, concave)], *clipped])


def _clipped(vertices: Floats, ring: Ints, normal: Floats) -> Ints:
    flat = np.delete(vertices[ring], abs(normal).argmax(), axis=1).astype(np.float64, order="C")
    triangles = ring[triangulate_float64(flat, np.array([len(ring)], np.uint32)).reshape(-1, 3)]
    apex, one, other = vertices[triangles.T]
    turned = np.cross(one - apex, other - apex) @ normal < 0
    return np.where(turned[:, None], triangles[:, ::-1], triangles)
