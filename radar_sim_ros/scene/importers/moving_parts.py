"""Split an animated scene, such as a street from Blender, into moving bodies and the rest."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.scene.importers.keyframes import KeyframeTrack
from radar_sim_ros.scene.importers.links import NodeFrame, is_rigid, links_of
from radar_sim_ros.scene.importers.playback import Animation, ClipLibrary, ClipPlayer
from radar_sim_ros.scene.importers.rig import Clip, MeshPart, Posture
from radar_sim_ros.scene.importers.skinning import Skinning
from radar_sim_ros.scene.model import Model

MIN_TRAVEL = 1.0
"""Metres. A body travels if its centre moves this far, and at least half its own size."""
MIN_ALIGNMENT = 0.85
"""A node's axis is its front if the cosine with its direction of travel exceeds this."""


@dataclass(frozen=True, eq=False)
class PartGroup:
    """The parts of one moving body, such as a car or a walker, or those of the static remainder."""

    name: str
    """The highest node above its parts that no other group shares; empty for the remainder."""
    parts: Sequence[MeshPart]
    player: ClipPlayer
    frame: NodeFrame | None = None
    """A moving body's frame in the scene, with x to its front. None for the remainder."""
    tracks: Sequence[KeyframeTrack] = ()
    """The tracks that move the body's parts within `frame`."""

    def model(self) -> Model:
        """Return the geometry in `frame`."""
        player, frame = self.player, self.frame
        if frame is None:
            return Model(links_of(player.clip, self.parts, player, player.samples))
        clip, samples = Clip(player.clip.rig, self.tracks), [*map(frame.to_local, player.samples)]
        return Model(links_of(clip, self.parts, lambda at: frame.to_local(player(at)), samples))


def split_moving_parts(library: ClipLibrary, animation: Animation) -> list[PartGroup]:
    """Return the static remainder, if any, and then each moving body. Empty if nothing travels."""
    rig, clip = library.rig, library.clip(animation, moved=False)
    if not clip.moves:
        return []
    player = ClipPlayer(library.analysis(clip), animation, np.zeros(3), None)
    moving = [track.node for track in clip.tracks if track.channel != "weights" and track.varies]
    below = rig.nearest(moving)
    highest = {node for node in moving if below[rig.parents[node]] < 0}
    top = rig.nearest([node for node in highest if is_rigid(clip, node, player.samples)])
    groups, inner = defaultdict(list), defaultdict(list)
    morphs = [track for track in clip.tracks if track.channel == "weights"]
    for track in clip.tracks:
        if track.node not in highest and track.channel != "weights":
            inner[int(top[track.node])].append(track)
    for part in rig.parts:
        first, *others = np.unique(top[_influencing_nodes(part)])
        groups[-1 if others else int(first)].append(part)

    frames = {node: _frame(node, parts, player) for node, parts in groups.items() if node >= 0}
    bodies = {node: frame for node, frame in frames.items() if frame}
    if not bodies:
        return []
    staying = [part for node, parts in groups.items() if node not in bodies for part in parts]
    part_lists = [staying, *(groups[node] for node in bodies)]
    users = Counter(
        path for parts in part_lists for path in {p for part in parts for p in _paths(part)}
    )
    part_groups = [PartGroup("", staying, player)] if staying else []
    for node, frame in bodies.items():
        own = [path for path in _paths(groups[node][0]) if users[path] == 1]
        name = own[0].rpartition("/")[2] if own else rig.names[node] or "node"
        part_groups.append(PartGroup(name, groups[node], player, frame, [*inner[node], *morphs]))
    return part_groups


def _influencing_nodes(part: MeshPart) -> Ints:
    """Return the nodes that influence any of a part's vertices."""
    if not (part.skin and part.influences):
        return part.carriers
    joints, weights = part.influences
    return part.carriers[np.unique(joints[weights > 0])]


def _paths(part: MeshPart) -> list[str]:
    return list(accumulate(part.name.split("/"), lambda above, step: f"{above}/{step}"))


def _frame(node: int, parts: Sequence[MeshPart], player: ClipPlayer) -> NodeFrame | None:
    """Return a level frame that faces forward where the node is fastest, or None if it stays."""
    samples = player.samples
    vertices = Skinning(parts)(samples[0])
    low, high = vertices.min(axis=0), vertices.max(axis=0)
    centre = np.linalg.solve(samples[0].frames[node], [*(low + high) / 2, 1])
    positions = np.array([sample.frames[node, :3] @ centre for sample in samples])
    if np.linalg.norm(np.ptp(positions, axis=0)) < max(MIN_TRAVEL, np.hypot.reduce(high - low) / 2):
        return None
    steps = np.gradient(positions[:, :2], axis=0)
    fastest = np.linalg.norm(steps, axis=1).argmax()
    level = _facing(samples[fastest], node, steps[fastest])
    return NodeFrame.of(player, node, samples[fastest], level)


def _facing(posture: Posture, node: int, step: Floats) -> Floats:
    axes = posture.frames[node, :3, :3].T
    level = axes[:, :2] / np.linalg.norm(axes, axis=1, keepdims=True)
    directions = np.concatenate([level, -level])
    nearest = directions[(directions @ step).argmax()]
    x, y = nearest if nearest @ step > MIN_ALIGNMENT * np.linalg.norm(step) else step
    return Rotation.from_euler("z", np.arctan2(y, x)).as_matrix()
