"""Recognise the shapes of calibration targets in a mesh that has no material."""

import numpy as np

from radar_sim_ros.scene.model import Model

CREASE_ANGLE = np.radians(32.0).item()
"""Faces that meet at a larger angle form an edge. At a smaller one they may stand for a curve."""
MAX_FLAT_SHARE = 0.04
"""No more of a smooth body's area faces one way."""


def is_smooth_and_closed(model: Model) -> bool:
    """Return whether a model is a closed surface with no edge and no flat side, such as a ball.

    Such a body has a specular point from every side, so it needs no roughness to be seen.
    """
    link = model.links[0]
    if len(model.links) > 1 or link.deformation or not 4 <= len(link.triangles) <= 400_000:
        return False
    grid = np.rint(link.vertices / max(1e-6 * np.ptp(link.vertices, axis=0).max(), 1e-30))
    faces = np.unique(grid + 0.0, axis=0, return_inverse=True)[1].ravel()[link.triangles]
    a, b, c = link.vertices[link.triangles].swapaxes(0, 1)
    normal = np.cross(b - a, c - a)
    area = np.linalg.norm(normal, axis=1)
    kept = (faces != np.roll(faces, 1, axis=1)).all(axis=1) & (area > 0)
    faces, normal, area = faces[kept], normal[kept] / area[kept, None], area[kept]

    start, end = faces.ravel(), np.roll(faces, -1, axis=1).ravel()
    forward, backward = start << 32 | end, end << 32 | start
    first, second = np.argsort(forward), np.argsort(backward)
    if not len(faces) or not np.array_equal(forward[first], backward[second]):
        return False
    if np.einsum("ei,ei->e", normal[first // 3], normal[second // 3]).min() < np.cos(CREASE_ANGLE):
        return False
    direction = np.unique(np.rint(100 * normal) + 0.0, axis=0, return_inverse=True)[1].ravel()
    return bool(np.bincount(direction, area).max() < MAX_FLAT_SHARE * area.sum())


def is_trihedral(model: Model, scale: float) -> bool:
    """Return whether a model lies in three perpendicular planes and is under 2 m across."""
    link = model.links[0]
    if len(model.links) > 1 or not 3 <= len(link.triangles) <= 20_000:
        return False
    corners = link.vertices[link.triangles] * scale
    size = np.ptp(corners, axis=(0, 1)).max()
    normals: list[np.ndarray] = []
    while size < 2 and len(corners) and len(normals) < 3:
        areas = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        largest = np.linalg.norm(areas, axis=1).argmax()
        normals.append(areas[largest] / max(np.linalg.norm(areas[largest]), 1e-30))
        heights = (corners - corners[largest, 0]) @ normals[-1]
        corners = corners[np.abs(heights).max(axis=1) > 1e-3 * size]
    if len(corners) or len(normals) < 3:
        return False
    return np.allclose(np.inner(normals, normals), np.eye(3), atol=0.01)
