"""Cast a few rays at a model at rest, to tell whether a point is inside it or under it."""

import numpy as np
from scipy.linalg import null_space

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.scene.model import Model
from radar_sim_ros.scene.motion import State

BOX_MARGIN = 0.02
"""A point up to this many metres outside an object's bounding box counts as inside it."""


def line_intersections(model: Model, origin: Floats, direction: Floats) -> tuple[Floats, Floats]:
    """Intersect a line in the model's frame with its triangles, ignoring infinite planes.

    Returns the signed distances along the line, and the signs of the triangles' normals along it.
    """
    across, near = null_space(direction[None]), [np.zeros((0, 3, 3))]
    for link, vertices in zip(model.links, model.posed(State(), 0.0), strict=True):
        if not link.endless:
            # Quickly reject the triangles that lie wholly to one side of the line.
            offsets = (vertices - origin) @ across
            side_bits = np.packbits(np.hstack([offsets > 0, offsets < 0]), axis=1)[:, 0]
            a, b, c = side_bits[link.triangles.T]
            near.append(vertices[link.triangles[a & b & c == 0]])
    corners = np.concatenate(near) - origin
    sides = np.cross(corners, np.roll(corners, -1, axis=1)) @ direction
    facing = sides.sum(axis=1)
    hit = ((sides >= 0).all(axis=1) | (sides <= 0).all(axis=1)) & (facing != 0)
    return np.linalg.det(corners[hit]) / facing[hit], np.sign(facing[hit])


def blocked_fraction(model: Model, origin: Floats, directions: Floats, reach: float) -> float:
    """Return the fraction of the rays from `origin` that hit a triangle within `reach` metres."""
    distances = (line_intersections(model, origin, direction)[0] for direction in directions)
    return float(
        np.mean([((along_ray >= 0) & (along_ray < reach)).any() for along_ray in distances])
    )
