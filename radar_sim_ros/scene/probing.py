"""A few rays through a model at rest, to tell whether a point is inside it or under it."""

import numpy as np
from scipy.linalg import null_space

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.scene.model import Model
from radar_sim_ros.scene.motion import State


def line_intersections(model: Model, origin: Floats, direction: Floats) -> tuple[Floats, Floats]:
    """Where a line in the model's frame meets its triangles, endless planes aside.

    Returns the signed distances along the line, and the signs of the triangles' normals along it.
    """
    across, near = null_space(direction[None]), [np.zeros((0, 3, 3))]
    for link, vertices in zip(model.links, model.posed(State(), 0.0), strict=True):
        if not link.endless:
            # Most triangles lie wholly to one side of the line, which is quick to tell.
            offsets = (vertices - origin) @ across
            beside = np.packbits(np.hstack([offsets > 0, offsets < 0]), axis=1)[:, 0]
            a, b, c = beside[link.triangles.T]
            near.append(vertices[link.triangles[a & b & c == 0]])
    arms = np.concatenate(near) - origin
    sides = np.cross(arms, np.roll(arms, -1, axis=1)) @ direction
    facing = sides.sum(axis=1)
    met = ((sides >= 0).all(axis=1) | (sides <= 0).all(axis=1)) & (facing != 0)
    return np.linalg.det(arms[met]) / facing[met], np.sign(facing[met])


def blocked_fraction(model: Model, origin: Floats, directions: Floats, reach: float) -> float:
    """The share of the rays from `origin` that meet a triangle within `reach` metres."""
    distances = (line_intersections(model, origin, direction)[0] for direction in directions)
    return float(np.mean([((own >= 0) & (own < reach)).any() for own in distances]))
