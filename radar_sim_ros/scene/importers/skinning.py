"""Pose the vertices of parts: apply morph targets, then the node's transform or the skin."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
from scipy.sparse import csr_array, vstack

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.importers.rig import MeshPart, Posture


class Skinning:
    """Linear blend skinning, v' = sum_j w_j M_j B_j v, as one sparse product with the M_j B_j."""

    def __init__(self, parts: Sequence[MeshPart]) -> None:
        self._ends = np.cumsum([len(part.vertices) for part in parts], dtype=int)
        # Consecutive parts that share a skin and have no morph targets take a single product.
        runs = groupby(parts, lambda part: part if len(part.targets) else part.skin or part)
        self._runs = [_blends(list(run)) for _, run in runs]

    def each(self, posture: Posture) -> list[Floats]:
        """Return each part's (vertices, 3) positions in the model's frame."""
        return np.split(self(posture), self._ends)[:-1]

    def __call__(self, posture: Posture) -> Floats:
        placed = [np.zeros((0, 3))]
        for part, blends in self._runs:
            weights = posture.weights[part.node] if len(part.targets) else np.zeros(0)
            active = np.flatnonzero(weights).tolist()
            if part.skin:
                joints = posture.frames[part.skin.joints, :3] @ part.skin.inverse_bind
                columns = joints.transpose(0, 2, 1).reshape(-1, 3)
                morphs = (weights[k] * (blends[1 + k] @ columns) for k in active)
                placed.append(sum(morphs, blends[0] @ columns))
            else:
                frame = posture.frames[part.node]
                morphed = sum((weights[k] * part.targets[k] for k in active), part.vertices)
                placed.append(morphed @ frame[:3, :3].T + frame[:3, 3])
        return np.concatenate(placed)


def _blends(run: Sequence[MeshPart]) -> tuple[MeshPart, list[csr_array]]:
    """Return the first part and, if it is skinned, the `_blend` of the vertices and each target."""
    first = run[0]
    if not first.skin:
        return first, []
    vertices = vstack([_blend(part, part.vertices, 1) for part in run], format="csr")
    return first, [vertices, *(_blend(first, target, 0) for target in first.targets)]


def _blend(part: MeshPart, points: Floats, homogeneous: float) -> csr_array:
    """(vertices, 4 joints): each point times its weight, in the four columns of each joint."""
    assert part.influences
    joints, weights = part.influences
    vertex, slot = np.nonzero(weights)
    joint, total = joints[vertex, slot].astype(int), weights.sum(axis=1)
    if not (total > 0).all() or joint.max() >= len(part.carriers):
        raise UserError(f"part '{part.name}' has a vertex that is bound to no joint of its skin")
    points = np.column_stack([points, np.full(len(points), homogeneous)])
    entries = points[vertex] * (weights[vertex, slot] / total[vertex])[:, None]
    places = vertex.repeat(4), (4 * joint[:, None] + np.arange(4)).ravel()
    return csr_array((entries.ravel(), places), shape=(len(points), 4 * len(part.carriers)))


def subset(part: MeshPart, kept: Ints, triangles: Ints) -> MeshPart:
    """Return `part` with only the `kept` vertices, which `triangles` index."""
    return replace(
        part,
        vertices=part.vertices[kept],
        triangles=triangles,
        influences=part.influences and (part.influences[0][kept], part.influences[1][kept]),
        targets=[target[kept] for target in part.targets],
    )


def trimmed(part: MeshPart) -> MeshPart:
    """Remove the vertices that no triangle uses, as when materials share one vertex list."""
    if part.triangles.min() < 0 or part.triangles.max() >= len(part.vertices):
        raise UserError(f"part '{part.name}' has a face that names a missing vertex")
    if part.triangles.size < len(part.vertices):
        kept, corners = np.unique(part.triangles, return_inverse=True)
        return subset(part, kept, corners.reshape(-1, 3))
    # A mask is faster than sorting when the part uses a large share of the vertices.
    used = np.zeros(len(part.vertices), bool)
    used[part.triangles] = True
    return subset(part, np.flatnonzero(used), (np.cumsum(used) - 1)[part.triangles])
