"""A few rays through a model at rest, to tell whether a point is inside it or under it."""

import numpy as np

from radar_sim_ros.arrays import Floats
from radar_sim_ros.scene.model import Model
from radar_sim_ros.scene.motion import State


def corners_of(model: Model) -> Floats:
    """(triangles, 3, 3) in the model's frame, without its endless planes."""
    posed = zip(model.links, model.posed(State(), 0.0), strict=True)
    own = [vertices[link.triangles] for link, vertices in posed if not link.endless]
    return np.concatenate([np.zeros((0, 3, 3)), *own])


def crossings(corners: Floats, origin: Floats, direction: Floats) -> tuple[Floats, Floats]:
    """Where a line meets triangles: the signed distances along it, and for each the sign of the
    triangle's normal along it."""
    arms = corners - origin
    sides = np.cross(arms, np.roll(arms, -1, axis=1)) @ direction
    facing = sides.sum(axis=1)
    met = ((sides >= 0).all(axis=1) | (sides <= 0).all(axis=1)) & (facing != 0)
    return np.linalg.det(arms[met]) / facing[met], np.sign(facing[met])


def share_stopped(corners: Floats, origin: Floats, directions: Floats, reach: float) -> float:
    """The share of the rays from `origin` that meet a triangle within `reach` metres."""
    near = (corners.min(axis=1) < origin + reach) & (corners.max(axis=1) > origin - reach)
    corners = corners[near.all(axis=1)]
    distances = (crossings(corners, origin, direction)[0] for direction in directions)
    return float(np.mean([((own >= 0) & (own < reach)).any() for own in distances]))
