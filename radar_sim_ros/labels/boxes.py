"""The objects' bounding boxes in a radar's frame."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
from scipy.spatial import ConvexHull

from radar_sim_ros.base.arrays import Floats, Ints, Records
from radar_sim_ros.frame import LABEL, blank_records
from radar_sim_ros.scene.assets.wheels import Rolling
from radar_sim_ros.scene.model import CLASSES, Articulated, Link, Model, Progress
from radar_sim_ros.scene.motion import State

MAX_PLAIN_VERTICES = 1000
"""A rigid link with more vertices than this is bounded by its convex hull, which is found once."""
_HULLS: WeakKeyDictionary[Link, Ints] = WeakKeyDictionary()


def label_objects(
    models: Sequence[Model], states: Sequence[State], radar: State, ids: Sequence[int], time: float
) -> Records:
    """Return a `LABEL` record for each of `ids`, which index `models` and `states`.

    All states are in the world frame, at `time` in seconds.
    """
    labels = blank_records(len(ids), LABEL)
    if not len(ids):
        return labels
    low, high = np.stack([posed_bounds(models[i], states[i], time) for i in ids], axis=1)
    position, rotation, velocity, spin = (
        np.array([getattr(states[i], name) for i in ids])
        for name in ("position", "rotation", "velocity", "angular_velocity")
    )
    offset = np.einsum("nij,nj->ni", rotation, (low + high) / 2)
    for row, index in enumerate(ids):
        if models[index].endless:  # An infinite plane has no centre: put its box under the radar.
            plane_axes = (states[index] @ models[index].links[0].plane).rotation[:, :2]
            offset[row] += (
                plane_axes @ plane_axes.T @ (radar.position - position[row] - offset[row])
            )
    forward = rotation[:, :, 0] @ radar.rotation
    labels["id"] = ids
    labels["class_id"] = [CLASSES.index(models[i].category) for i in ids]
    labels["center"] = (position + offset - radar.position) @ radar.rotation
    labels["size"] = high - low
    labels["heading"] = np.arctan2(forward[:, 1], forward[:, 0])
    labels["velocity"] = (velocity + np.cross(spin, offset) - radar.velocity) @ radar.rotation
    return labels


def posed_bounds(model: Model, state: State, time: float) -> Floats:
    """Return the (2, 3) corners of a model's box in its own frame, with its limbs where they are.

    Wheels that roll and steer do not change a vehicle's box.
    """
    moves = state.moves if isinstance(state, Articulated) else {}
    if not (moves or any(map(_changes_box, model.links))):
        return model.bounds
    body, progress = Articulated(moves=moves), Progress.of(state, time)
    parts = []
    for link in model.links:
        vertices = link.shape(progress) if link.deformation else _outer_vertices(link)
        if link.joint or link.name in moves:
            vertices = link.state(body, progress).to_parent(vertices)
        parts.append(vertices.T)
    whole = np.ascontiguousarray(np.concatenate(parts, axis=1))
    return np.array([whole.min(axis=1), whole.max(axis=1)])


def _changes_box(link: Link) -> bool:
    return bool(link.deformation or (link.joint and not isinstance(link.joint, Rolling)))


def _outer_vertices(link: Link) -> Floats:
    if len(link.vertices) <= MAX_PLAIN_VERTICES:
        return link.vertices
    if link not in _HULLS:
        # With QJ, a flat link has a hull too.
        _HULLS[link] = ConvexHull(link.vertices, qhull_options="QJ").vertices
    return link.vertices.take(_HULLS[link], axis=0)
