"""What glTF and COLLADA have in common: a tree of nodes, meshes bound to it, and clips."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.arrays import Bools, Floats, Ints
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.importers.keyframes import KeyframeTrack

Y_UP_TO_Z_UP = np.array([[1.0, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
"""The rotation about x from glTF's y-up axes to z-up, which undoes an export from Blender."""


@dataclass(frozen=True, eq=False)
class NodeTransforms:
    """Node transforms, decomposed for interpolation: stretch, then rotation, then translation."""

    translation: Floats
    """(n, 3) m."""
    rotation: Floats
    """(n, 4) quaternions: x, y, z, w."""
    stretch: Floats
    """(n, 9): a 3 x 3 matrix, which is diagonal unless there is shear."""

    @classmethod
    def of(cls, matrices: Floats) -> "NodeTransforms":
        """Split (n, 4, 4) matrices by polar decomposition. A reflection goes into the stretch."""
        if not np.isfinite(matrices).all():
            raise UserError("has a node whose transform is NaN or infinite")
        left, _, right = np.linalg.svd(matrices[:, :3, :3])
        rotation = left @ right
        rotation *= np.linalg.det(rotation)[:, None, None]
        stretch = rotation.transpose(0, 2, 1) @ matrices[:, :3, :3]
        return cls(
            matrices[:, :3, 3], Rotation.from_matrix(rotation).as_quat(), stretch.reshape(-1, 9)
        )

    def matrices(self) -> Floats:
        matrices = np.tile(np.eye(4), (len(self.rotation), 1, 1))
        rotation = Rotation.from_quat(self.rotation).as_matrix()
        matrices[:, :3, :3] = rotation @ self.stretch.reshape(-1, 3, 3)
        matrices[:, :3, 3] = self.translation
        return matrices


@dataclass(frozen=True, eq=False)
class Skin:
    joints: Ints
    """(joints,) nodes."""
    inverse_bind: Floats
    """(joints, 4, 4) from the mesh's frame to each joint's."""


@dataclass(frozen=True, eq=False)
class MeshPart:
    """Triangles of one material, moved by `skin` if there is one, and otherwise by `node`."""

    name: str
    node: int
    vertices: Floats
    triangles: Ints
    skin: Skin | None = None
    influences: tuple[Ints, Floats] | None = None
    """Both (vertices, influences): indices into the skin's joints, and their weights."""
    targets: Sequence[Floats] = ()
    """Each morph target's (vertices, 3) displacements."""
    submesh: str = ""
    """The name by which an SDF file's <submesh> picks it in Gazebo."""

    @property
    def carriers(self) -> Ints:
        return self.skin.joints if self.skin else np.array([self.node])


@dataclass(frozen=True, eq=False)
class Rig:
    """A node tree with its meshes and clips. Node 0 converts the axes; parents precede children."""

    names: Sequence[str]
    parents: Sequence[int]
    rest: NodeTransforms
    parts: Sequence[MeshPart]
    clips: Mapping[str, Sequence[KeyframeTrack]]
    weights: Mapping[int, Floats] = field(default_factory=dict)
    """The morph targets' weights at rest, by node."""

    @cached_property
    def depth_levels(self) -> list[tuple[Ints, Ints]]:
        """Nodes of equal depth and their parents, from the top down."""
        depth = np.zeros(len(self.parents), int)
        for node, parent in enumerate(self.parents[1:], 1):
            depth[node] = depth[parent] + 1
        levels = [np.flatnonzero(depth == level) for level in range(1, depth.max() + 1)]
        return [(nodes, np.array(self.parents)[nodes]) for nodes in levels]

    @cached_property
    def mesh_clips(self) -> dict[str, list[KeyframeTrack]]:
        """The clips without the tracks that move no mesh, such as a camera's or a light's."""
        used = np.zeros(len(self.parents), bool)
        for part in self.parts:
            used[part.carriers] = True
        for nodes, parents in reversed(self.depth_levels):
            used[parents[used[nodes]]] = True
        morphed = {part.node for part in self.parts if part.targets}
        return {
            name: [
                t for t in tracks if (t.node in morphed if t.channel == "weights" else used[t.node])
            ]
            for name, tracks in self.clips.items()
        }

    def nearest(self, marked: list[int]) -> Ints:
        """Return each node's nearest ancestor in `marked`, counting itself, or -1."""
        found = np.full(len(self.parents), -1)
        found[marked] = marked
        for nodes, parents in self.depth_levels:
            found[nodes] = np.where(found[nodes] < 0, found[parents], found[nodes])
        return found


@dataclass(frozen=True, eq=False)
class Posture:
    """A rig at one instant."""

    frames: Floats
    """(nodes, 4, 4) in the model's frame."""
    weights: Mapping[int, Floats]

    def towards(self, other: "Posture", share: float) -> "Posture":
        weights = {n: w + share * (other.weights[n] - w) for n, w in self.weights.items()}
        return Posture(self.frames + share * (other.frames - self.frames), weights)

    def moved(self, transform: Floats) -> "Posture":
        return Posture(transform @ self.frames, self.weights)


class Clip:
    """Tracks that play together on a rig."""

    def __init__(self, rig: Rig, tracks: Sequence[KeyframeTrack] = ()) -> None:
        self.rig, self.tracks = rig, tracks
        self.start = min((float(track.times[0]) for track in tracks), default=0.0)
        self.end = max((float(track.times[-1]) for track in tracks), default=0.0)
        # A skeleton's hundreds of tracks mostly share their key times, and are sampled as one.
        alike = defaultdict(list)
        for track in tracks:
            if track.channel != "weights":
                alike[track.channel, track.interpolation, track.times.tobytes()].append(track)
        self._stacks = [([t.node for t in group], _stacked(group)) for group in alike.values()]
        self._morphs = [track for track in tracks if track.channel == "weights"]

    @property
    def moves(self) -> bool:
        return bool(self.rig.parts) and self.start < self.end and any(t.varies for t in self.tracks)

    @cached_property
    def stretched(self) -> Bools:
        """(nodes,): whether a track changes its scale, or that of a node above it."""
        scaled = [
            track.node for track in self.tracks if track.channel == "stretch" and track.varies
        ]
        return self.rig.nearest(scaled) >= 0

    def at(self, time: float) -> Posture:
        fields = {channel: values.copy() for channel, values in vars(self.rig.rest).items()}
        for targets, stack in self._stacks:
            fields[stack.channel][targets] = stack.at(time)
        frames = NodeTransforms(**fields).matrices()
        for nodes, parents in self.rig.depth_levels:
            frames[nodes] = frames[parents] @ frames[nodes]
        return Posture(frames, {**self.rig.weights, **{t.node: t.at(time) for t in self._morphs}})


def _stacked(tracks: Sequence[KeyframeTrack]) -> KeyframeTrack:
    slopes = [track.tangents for track in tracks if track.tangents is not None]
    values = np.stack([track.values for track in tracks], axis=1)
    return replace(tracks[0], values=values, tangents=np.stack(slopes, axis=2) if slopes else None)


def part_name(steps: Iterable[str | None]) -> str:
    """Join the names of a part's nodes, mesh and material into a path, without repeats."""
    return "/".join(dict.fromkeys(filter(None, steps))) or "mesh"
