"""Recover the round surface that a mesh's flat facets stand for, as on a ball or a pipe.

The facets of a mesh are rarely within a small part of a wavelength of that surface. Each becomes a
cubic patch, whose edges bulge so as to meet the surface's normals at its corners.
"""

from dataclasses import dataclass

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.base.blocks import blocks
from radar_sim_ros.propagation.geometry.topology import components, dot
from radar_sim_ros.scene.shapes import CREASE_ANGLE

HEIGHT_RATIO, WIDTH_RATIO = 2.5, 4.0
"""A bend is a crease too if the faces or the patches on its sides differ more than this in size, as
where a flat side meets a rounded edge."""
MAX_MEAN_NORMAL = 0.7
"""A region is round if it turns through about half a circle or more, so that the mean of its unit
normals is shorter than this. A sheet with a few shallow folds keeps its flat faces."""


@dataclass(frozen=True, eq=False)
class Bulges:
    of_face: Ints
    """(faces,) the index in `offsets`, or -1 for a flat face."""
    offsets: Floats
    """(round faces, 3, 4) for the edge that starts at each corner: the vector from its middle to
    the surface in metres, and its skew, from 1 if it bends only at its start to -1 at its end."""

    @classmethod
    def none(cls, faces: int) -> "Bulges":
        return cls(np.broadcast_to(np.int8(-1), faces), np.zeros((0, 3, 4)))


def find_bulges(
    vertices: Floats,
    faces: Ints,
    normal: Floats,
    area: Floats,
    width: Floats,
    joined: Ints,
    pairs: Ints,
) -> Bulges:
    """Return the bulges. `normal` is (3, faces), `width` is that of each face's patch, `joined` has
    the faces' welded vertices, and `pairs` the shared edges."""
    smooth = np.empty(pairs.shape[1], bool)
    for own in blocks(len(smooth), 6):
        first, second = pairs[:, own] // 3
        # Neighbours that are wound alike run along their shared edge in opposite directions.
        alike = np.not_equal(*joined.ravel()[pairs[:, own]])
        cosine = dot(normal.take(first, axis=1), normal.take(second, axis=1))
        similar = _within(area[first], area[second], HEIGHT_RATIO)
        similar &= _within(width[first], width[second], WIDTH_RATIO)
        smooth[own] = alike & (cosine > np.cos(CREASE_ANGLE)) & (similar | (cosine > 1 - 1e-9))
    pairs = pairs[:, smooth]

    region = components(pairs // 3, len(faces))
    mean = np.linalg.norm([np.bincount(region, area * axis) for axis in normal], axis=0)
    curved = (mean < MAX_MEAN_NORMAL * np.bincount(region, area))[region]
    if not curved.any():
        return Bulges.none(len(faces))
    of_face = np.where(curved, np.cumsum(curved) - 1, -1)
    pairs = pairs[:, curved[pairs[0] // 3]]
    starts = 3 * of_face[pairs // 3] + pairs % 3
    ends = starts - pairs % 3 + (pairs + 1) % 3
    corners = vertices[faces[curved]]
    edges = np.roll(corners, -1, axis=1) - corners

    # The corners about a vertex share a normal unless a crease parts them. Max's weights (1999)
    # make it exact on a sphere or a cylinder, however that is divided.
    fan = components(np.hstack([[starts[0], ends[1]], [ends[0], starts[1]]]), edges.size // 3)
    squares = _dot(edges, edges)
    weight = area[curved, None] / (squares * np.roll(squares, 1, axis=1))
    sums = [np.bincount(fan, (weight * axis[:, None]).ravel()) for axis in normal[:, curved]]
    at_start = _unit(np.stack(sums, axis=1))[fan].reshape(edges.shape)
    at_end = np.roll(at_start, -1, axis=1)
    up = _unit(at_start + at_end)
    rise, fall = -_dot(at_start, edges), _dot(at_end, edges)
    height = (rise + fall) / (8 * np.maximum(_dot(at_start, up), 0.5))
    skew = np.clip((rise - fall) / np.where(rise == -fall, 1, rise + fall), -1, 1)
    return Bulges(of_face, np.concatenate([up * height[..., None], skew[..., None]], axis=2))


def _within(first: Floats, second: Floats, ratio: float) -> np.ndarray:
    return (first < ratio * second) & (second < ratio * first)


def _dot(first: Floats, second: Floats) -> Floats:
    return np.einsum("...i,...i->...", first, second)


def _unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)
