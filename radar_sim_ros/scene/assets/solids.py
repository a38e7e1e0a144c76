"""Closed triangle meshes with outward normals, from which the assets are assembled."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.arrays import Bools, Floats, Ints
from radar_sim_ros.scene.model import Surface, join_triangles


@dataclass(frozen=True, eq=False)
class Solid:
    vertices: Floats
    """(vertices, 3) m."""
    triangles: Ints
    """(triangles, 3)."""

    def placed(self, scale: ArrayLike = 1.0, offset: ArrayLike = 0.0) -> "Solid":
        return Solid(self.vertices * np.asarray(scale) + np.asarray(offset), self.triangles)

    def surface(self, name: str, material: str, chosen: Bools | None = None) -> Surface:
        """Return the solid, or only its `chosen` triangles, as a named surface."""
        if chosen is None:
            return Surface(name, material, self.vertices, self.triangles)
        used, corners = np.unique(self.triangles[chosen].ravel(), return_inverse=True)
        return Surface(name, material, self.vertices[used], corners.reshape(-1, 3))


def joined(solids: Sequence[Solid]) -> Solid:
    return Solid(np.concatenate([solid.vertices for solid in solids]), join_triangles(solids))


def split_quads(quads: Ints) -> Ints:
    """Return two triangles for each of `quads` (..., 4)."""
    return quads[..., [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3)


def loft(rings: Floats, tips: ArrayLike | None = None) -> Solid:
    """Return a surface through `rings` (rings, points, 3), closed at each end by a triangle fan.

    The fans meet at `tips`, by default the centres of the end rings. The rings' vertices come
    first, then the tips. The (rings - 1, points, 2) triangles of the sides come first, then the (2,
    points) of the fans.
    """
    count, points, _ = rings.shape
    index = np.arange(count * points).reshape(count, points)
    next_index = np.roll(index, -1, axis=1)
    sides = split_quads(np.stack([index[:-1], next_index[:-1], next_index[1:], index[1:]], axis=-1))
    centre = np.full(points, index.size)
    first = np.column_stack([centre, next_index[0], index[0]])
    last = np.column_stack([centre + 1, index[-1], next_index[-1]])
    ends = rings[[0, -1]].mean(axis=1) if tips is None else np.asarray(tips)
    vertices = np.concatenate([rings.reshape(-1, 3), ends])
    triangles = np.concatenate([sides, first, last])
    inside_out = np.linalg.det(vertices[triangles]).sum() < 0
    return Solid(vertices, triangles[:, ::-1] if inside_out else triangles)


def rings_about_z(profile: ArrayLike, sides: int) -> Floats:
    """Return (rings, sides, 3) points: a circle about z for each (radius, z) of `profile`."""
    radius, z = np.asarray(profile, dtype=float).T[..., None]
    angle = np.linspace(0, 2 * np.pi, sides, endpoint=False)
    return np.stack(np.broadcast_arrays(radius * np.cos(angle), radius * np.sin(angle), z), -1)


def cuboid(size: ArrayLike) -> Solid:
    """Return a box centred on the origin, or one rectangle if `size` is zero along an axis."""
    corners = (np.array(list(np.ndindex(2, 2, 2))) - 0.5) * np.asarray(size)
    faces = np.array(
        [[4, 6, 7, 5], [2, 3, 7, 6], [1, 5, 7, 3], [0, 1, 3, 2], [0, 4, 5, 1], [0, 2, 6, 4]]
    )
    flat = np.flatnonzero(np.asarray(size) == 0)
    if len(flat):
        return Solid(corners[faces[flat[0]]], split_quads(np.arange(4)))
    return Solid(corners, split_quads(faces))


def rod(start: ArrayLike, end: ArrayLike, radius: float, sides: int = 5) -> Solid:
    ends = np.array([start, end], dtype=float)
    rotation, _ = Rotation.align_vectors([ends[1] - ends[0]], [(0, 0, 1)])
    return loft(rotation.apply(rings_about_z([(radius, 0)], sides)[0]) + ends[:, None])


def closed_loft(rings: Floats) -> Solid:
    """Return a surface through `rings` that joins the last ring to the first, like a torus."""
    count, points, _ = rings.shape
    sides = loft(np.concatenate([rings, rings[:1]])).triangles[: 2 * count * points]
    return Solid(rings.reshape(-1, 3), sides % (count * points))


def fit_to_box(vertices: Floats, size: Floats) -> Floats:
    """Scale and shift `vertices` to fill a box of `size` whose base is centred on the origin."""
    normalised = (vertices - vertices.min(axis=0)) / np.ptp(vertices, axis=0)
    return (normalised - (0.5, 0.5, 0)) * size
