"""Shrink closed solids very slightly for ray casting, so that layers which touch can be told apart.

A cast finds only one of two coincident faces. Paths are computed from the true faces, so the inset
changes no length or thickness.
"""

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints

INSET = 3e-5
"""Metres by which a vertex moves inwards at most. In a film it is a quarter of the thickness."""
FACE_SHARE = 1e-3
"""Nor does a face move by more than this share of its width, so that rays aimed at it still hit."""


def inset_vertices(vertices: Floats, welded: Ints, faces: Ints, sign: Ints, solid: Ints) -> Floats:
    """Return the vertices, with those of closed solids moved inwards.

    `welded` numbers the distinct positions. For each face, `solid` is its connected component, and
    `sign` is 1 or -1 as its normal points out or in, or 0 to leave it in place.
    """
    if not len(closed := np.flatnonzero(sign)):
        return vertices
    faces, sign, solid = faces[closed], sign[closed], solid[closed]
    corners = vertices[faces]
    edges = np.roll(corners, -1, axis=1) - corners
    normal = np.cross(edges[:, 0], edges[:, 1]) * sign[:, None]
    twice_area = np.linalg.norm(normal, axis=1)
    moments = np.einsum("fi,fi->f", corners[:, 0] - corners[0, 0], normal)
    # A film's thickness is twice its volume over its area.
    thickness = np.bincount(solid, moments)[solid] / np.bincount(solid, twice_area)[solid] * 2 / 3
    width = twice_area / np.linalg.norm(edges, axis=2).max(axis=1)
    depth = np.clip(np.minimum(thickness / 4, FACE_SHARE * width), 0, INSET)

    # Average the normals at each vertex, weighted by the faces' angles there.
    angles = np.arctan2(twice_area[:, None], -(edges * np.roll(edges, 1, axis=1)).sum(axis=2))
    at_corner, count = welded[faces].ravel(), welded.max() + 1
    total = np.maximum(np.bincount(at_corner, angles.ravel(), count), 1e-9)
    shift = [
        np.bincount(at_corner, (angles * (axis * depth / twice_area)[:, None]).ravel(), count)
        for axis in normal.T
    ]
    return np.asarray(vertices - (shift / total).T[welded])
