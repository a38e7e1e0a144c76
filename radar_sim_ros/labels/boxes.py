"""The objects' boxes in a radar's frame."""

from collections.abc import Sequence

import numpy as np

from radar_sim_ros.arrays import Records
from radar_sim_ros.frame import LABEL
from radar_sim_ros.scene.model import CLASSES, Model
from radar_sim_ros.scene.motion import State


def label_objects(
    models: Sequence[Model], states: Sequence[State], radar: State, ids: Sequence[int]
) -> Records:
    """(ids,) of `LABEL`. `ids` index `models` and `states`; all states are in the world frame."""
    labels = np.zeros(len(ids), LABEL)
    if not len(ids):
        return labels
    low, high = np.stack([models[i].bounds for i in ids], axis=1)
    position, rotation, velocity, spin = (
        np.array([getattr(states[i], name) for i in ids])
        for name in ("position", "rotation", "velocity", "angular_velocity")
    )
    arm = np.einsum("nij,nj->ni", rotation, (low + high) / 2)
    for row, index in enumerate(ids):
        if models[index].endless:  # It has no middle, so its box is put under the radar.
            along = (states[index] @ models[index].links[0].plane).rotation[:, :2]
            arm[row] += along @ along.T @ (radar.position - position[row] - arm[row])
    forward = rotation[:, :, 0] @ radar.rotation
    labels["id"] = ids
    labels["class_id"] = [CLASSES.index(models[i].category) for i in ids]
    labels["center"] = (position + arm - radar.position) @ radar.rotation
    labels["size"] = high - low
    labels["heading"] = np.arctan2(forward[:, 1], forward[:, 0])
    labels["velocity"] = (velocity + np.cross(spin, arm) - radar.velocity) @ radar.rotation
    return labels
