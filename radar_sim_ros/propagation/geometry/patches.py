"""Find a mesh's flat patches. Vectors are (3, faces), as in `topology`."""

from dataclasses import dataclass

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints, cross
from radar_sim_ros.base.blocks import blocks
from radar_sim_ros.propagation.geometry.topology import (
    components,
    corners_by_block,
    dot,
    edge_lengths,
    norm,
)

FLAT_ANGLE = 1e-3
FLAT_DEPTH = 5e-4
"""Faces form a patch if neighbours agree to this many radians, and all to this many metres."""


@dataclass(frozen=True, eq=False)
class Patches:
    """Connected flat regions of one material."""

    centre: Floats
    """(patches, 3) m."""
    radius: Floats
    """(patches,) m, of the sphere about `centre` that holds the patch."""
    area: Floats
    """(patches,) m^2."""
    width: Floats
    """(patches,) m: 4 area / perimeter, which is a square's side."""


def find_patches(
    vertices: Floats,
    faces: Ints,
    middle: Floats,
    normal: Floats,
    area: Floats,
    surface: Ints,
    pairs: Ints,
) -> tuple[Ints, Patches]:
    """Return each face's patch, and the patches. `pairs` has the edges that may join two faces."""
    flat = np.empty(pairs.shape[1], bool)
    for own in blocks(len(flat), 6):
        first, second = pairs[:, own] // 3
        bend = norm(cross(normal.take(first, axis=1), normal.take(second, axis=1)))
        flat[own] = (bend < FLAT_ANGLE) & (surface[first] == surface[second])
    pairs = pairs[:, flat]

    def connect(pairs: Ints) -> tuple[Ints, np.ndarray, Floats]:
        patch = components(pairs // 3, len(area))
        total = np.bincount(patch, area)
        return patch, total, np.array([np.bincount(patch, area * x) / total for x in middle])

    # Small bends can add up to a curved surface. Split such a patch into its single faces.
    patch, total, centre = connect(pairs)
    joined = np.flatnonzero(np.bincount(patch)[patch] > 1)
    joined = joined[np.argsort(area[joined], kind="stable")]
    largest, curved = np.zeros(len(total), np.int32), np.zeros(len(total), bool)
    largest[patch[joined]] = joined
    for own, corners in corners_by_block(vertices, faces[joined]):
        number = patch[joined[own]]
        depth = dot((corners - centre[:, number]).swapaxes(0, 1), normal[:, largest[number]])
        curved[number[np.abs(depth).max(axis=0) > FLAT_DEPTH]] = True
    if curved.any():
        pairs = pairs[:, ~curved[patch[pairs[0] // 3]]]
        patch, total, centre = connect(pairs)

    outer, boundary = np.ones((len(faces), 3), bool), np.empty(len(faces))
    outer.ravel()[pairs] = False
    radius = np.zeros_like(total)
    for own, corners in corners_by_block(vertices, faces):
        boundary[own] = (edge_lengths(corners) * outer[own].T).sum(axis=0)
        reach = norm((corners - centre.take(patch[own], axis=1)).swapaxes(0, 1))
        np.maximum.at(radius, patch[own], reach.max(axis=0))
    perimeter = np.maximum(np.bincount(patch, boundary), 2 * np.sqrt(np.pi * total))
    centre = np.ascontiguousarray(centre.T, np.float32)
    return patch, Patches(centre, radius.astype(np.float32), total, 4 * total / perimeter)
