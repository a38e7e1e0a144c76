"""The objects' bounding boxes in a radar's frame."""

from collections.abc import Sequence

import numpy as np

from radar_sim_ros.base.arrays import Records
from radar_sim_ros.frame import LABEL
from radar_sim_ros.scene.model import CLASSES, Model
from radar_sim_ros.scene.motion import State


def label_objects(
    models: Sequence[Model], states: Sequence[State], radar: State, ids: Sequence[int]
) -> Records:
    """Return a `LABEL` record for each of `ids`, which index `models` and `states`.

    All states are in the world frame.
    """
    labels = np.zeros(len(ids), LABEL)
    if not len(ids):
        return labels
    low, high = np.stack([models[i].bounds for i in ids], axis=1)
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
