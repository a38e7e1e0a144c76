"""Convert an animated rig into a model's links: fixed, rigidly jointed or deforming."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.scene.catalogue import DEFAULT_MATERIAL
from radar_sim_ros.scene.importers.rig import Clip, MeshPart, Posture
from radar_sim_ros.scene.importers.skinning import Skinning
from radar_sim_ros.scene.model import DIFFERENCE_STEP, Link, Progress, Surface
from radar_sim_ros.scene.motion import State

Player = Callable[[Progress], Posture]


def _rate(value: Callable[[Progress], Floats], progress: Progress) -> Floats:
    """Return the smaller of two successive finite differences, to skip a jump at a key or loop."""
    now, soon, later = (value(progress.advanced(k * DIFFERENCE_STEP)) for k in range(3))
    steps = soon - now, later - soon
    return min(steps, key=lambda step: np.vdot(step, step)) / DIFFERENCE_STEP


@dataclass(frozen=True, eq=False)
class KeyframedLink(Link):
    """A link whose shape may jump. A jump is not a velocity, so it makes no Doppler."""

    def shape_velocity(self, progress: Progress) -> Floats:
        return _rate(self.shape, progress)


@dataclass(frozen=True, eq=False)
class NodeFrame:
    """A frame that moves and rotates with a rigid node, but does not take its scale."""

    player: Player
    node: int
    axes: Floats
    """(4, 4) from this frame to the node's."""

    @classmethod
    def of(cls, player: Player, node: int, posture: Posture, rotation: Floats) -> "NodeFrame":
        """Return the frame whose axes, in `posture`, are the columns of `rotation`."""
        axes = np.eye(4)
        axes[:3, :3] = np.linalg.solve(posture.frames[node, :3, :3], rotation)
        return cls(player, node, axes)

    def to_local(self, posture: Posture) -> Posture:
        return posture.moved(np.linalg.inv(posture.frames[self.node] @ self.axes))

    def __call__(self, progress: Progress) -> State:
        now, rate = self._frame(progress), _rate(self._frame, progress)
        left, _, right = np.linalg.svd(now[:, :3])
        rotation = left @ right
        spin = rate[:, :3] @ rotation.T
        return State(now[:, 3], rotation, rate[:, 3], (spin - spin.T)[[2, 0, 1], [1, 2, 0]] / 2)

    def _frame(self, progress: Progress) -> Floats:
        return self.player(progress).frames[self.node, :3] @ self.axes


def surfaces_of(parts: Sequence[MeshPart], posture: Posture) -> tuple[Surface, ...]:
    return _surfaces(parts, Skinning(parts).each(posture))


def _surfaces(parts: Sequence[MeshPart], vertices: Sequence[Floats]) -> tuple[Surface, ...]:
    return tuple(
        Surface(part.name, DEFAULT_MATERIAL, own, part.triangles)
        for part, own in zip(parts, vertices, strict=True)
    )


def is_rigid(clip: Clip, node: int, samples: Sequence[Posture]) -> bool:
    """Return whether a node only rotates and translates over `samples`, which span the clip."""
    frames = np.array([sample.frames[node, :3, :3] for sample in samples])
    # A rotating node is sheared by a non-uniform scale above it, so test the composed transform.
    metric = frames.swapaxes(1, 2) @ frames
    steady = np.ptp(metric, axis=0).max() < 1e-4 * metric.max()
    return bool(steady and not clip.stretched[node] and np.linalg.matrix_rank(frames[0]) == 3)


def links_of(
    clip: Clip, parts: Sequence[MeshPart], player: Player, samples: Sequence[Posture]
) -> tuple[Link, ...]:
    rig, varying = clip.rig, [track for track in clip.tracks if track.varies]
    morphing = {track.node for track in varying if track.channel == "weights"}
    driver = rig.nearest([track.node for track in varying if track.channel != "weights"])

    rigid = cache(lambda node: is_rigid(clip, node, samples))

    fixed, jointed, deforming = [], defaultdict(list), defaultdict(list)
    for part in parts:
        node, morphs = driver[part.node], part.node in morphing and len(part.targets)
        if not morphs and (driver[part.carriers] < 0).all():
            fixed.append(part)
        elif morphs or part.skin or not rigid(node):
            deforming[part.skin or part.node].append(part)
        else:
            jointed[node].append(part)
    return (
        *([Link(surfaces_of(fixed, samples[0]))] if fixed else []),
        *(_jointed(group, node, player, samples[0]) for node, group in jointed.items()),
        *(_deforming(group, player, samples) for group in deforming.values()),
    )


def _jointed(parts: Sequence[MeshPart], node: int, player: Player, first: Posture) -> Link:
    joint = NodeFrame.of(player, node, first, np.eye(3))
    return Link(surfaces_of(parts, joint.to_local(first)), joint)


def _deforming(parts: Sequence[MeshPart], player: Player, samples: Sequence[Posture]) -> Link:
    skinning = Skinning(parts)
    # Triangles with no area at rest are dropped, so take the largest sample as the rest shape.
    rest = max(samples, key=lambda sample: abs(np.linalg.det(sample.frames[parts[0].node])))
    surfaces = _surfaces(parts, skinning.each(rest))
    return KeyframedLink(surfaces, deformation=lambda at: skinning(player(at)))
