"""An animated scene, such as a street from Blender, as what travels in it and what stays."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.scene.importers.keyframes import Track
from radar_sim_ros.scene.importers.links import Following, is_rigid, links_of
from radar_sim_ros.scene.importers.playback import Animation, Playing, Repertoire
from radar_sim_ros.scene.importers.rig import Clip, Part, Posture
from radar_sim_ros.scene.importers.skinning import Skinning
from radar_sim_ros.scene.model import Model

FAR = 1.0
"""Something travels if its middle moves this many metres, and half its own size."""
ALONG = 0.85
"""A node's own axis is its front if its cosine with the way that it travels is over this."""


@dataclass(frozen=True, eq=False)
class PartGroup:
    """A car or a walker with all that it carries, or else the rest of the scene."""

    name: str
    """The highest node above its parts that is its own; empty for the rest of the scene."""
    parts: Sequence[Part]
    playing: Playing
    frame: Following | None = None
    """A traveller's frame in the scene, with x to its front."""
    tracks: Sequence[Track] = ()
    """Those that move a traveller's parts within that frame."""

    def model(self) -> Model:
        """The geometry in `frame`."""
        playing, frame = self.playing, self.frame
        if frame is None:
            return Model(links_of(playing.clip, self.parts, playing, playing.samples))
        clip, samples = Clip(playing.clip.rig, self.tracks), [*map(frame.seen, playing.samples)]
        return Model(links_of(clip, self.parts, lambda at: frame.seen(playing(at)), samples))


def split_moving_parts(repertoire: Repertoire, animation: Animation) -> list[PartGroup]:
    """What stays, if anything does, and then each traveller. Empty if nothing travels."""
    rig, clip = repertoire.rig, repertoire.clip(animation, moved=False)
    if not clip.moves:
        return []
    playing = Playing(repertoire.survey(clip), animation, np.zeros(3), None)
    moving = [track.node for track in clip.tracks if track.channel != "weights" and track.varies]
    below = rig.nearest(moving)
    highest = {node for node in moving if below[rig.parents[node]] < 0}
    top = rig.nearest([node for node in highest if is_rigid(clip, node, playing.samples)])
    groups, inner = defaultdict(list), defaultdict(list)
    morphs = [track for track in clip.tracks if track.channel == "weights"]
    for track in clip.tracks:
        if track.node not in highest and track.channel != "weights":
            inner[int(top[track.node])].append(track)
    for part in rig.parts:
        first, *others = np.unique(top[_bearers(part)])
        groups[-1 if others else int(first)].append(part)

    frames = {node: _frame(node, parts, playing) for node, parts in groups.items() if node >= 0}
    travellers = {node: frame for node, frame in frames.items() if frame}
    if not travellers:
        return []
    staying = [part for node, parts in groups.items() if node not in travellers for part in parts]
    crowds = [staying, *(groups[node] for node in travellers)]
    users = Counter(
        path for parts in crowds for path in {p for part in parts for p in _paths(part)}
    )
    part_groups = [PartGroup("", staying, playing)] if staying else []
    for node, frame in travellers.items():
        own = [path for path in _paths(groups[node][0]) if users[path] == 1]
        name = own[0].rpartition("/")[2] if own else rig.names[node] or "node"
        part_groups.append(PartGroup(name, groups[node], playing, frame, [*inner[node], *morphs]))
    return part_groups


def _bearers(part: Part) -> Ints:
    """The nodes that have a hold on any of its vertices."""
    if not (part.skin and part.influences):
        return part.carriers
    joints, weights = part.influences
    return part.carriers[np.unique(joints[weights > 0])]


def _paths(part: Part) -> list[str]:
    return list(accumulate(part.name.split("/"), lambda above, step: f"{above}/{step}"))


def _frame(node: int, parts: Sequence[Part], playing: Playing) -> Following | None:
    """Level and facing its way where the node is fastest, or None if it does not travel."""
    samples = playing.samples
    vertices = Skinning(parts)(samples[0])
    low, high = vertices.min(axis=0), vertices.max(axis=0)
    middle = np.linalg.solve(samples[0].frames[node], [*(low + high) / 2, 1])
    course = np.array([sample.frames[node, :3] @ middle for sample in samples])
    if np.linalg.norm(np.ptp(course, axis=0)) < max(FAR, np.hypot.reduce(high - low) / 2):
        return None
    steps = np.gradient(course[:, :2], axis=0)
    fastest = np.linalg.norm(steps, axis=1).argmax()
    level = _facing(samples[fastest], node, steps[fastest])
    return Following.of(playing, node, samples[fastest], level)


def _facing(posture: Posture, node: int, step: Floats) -> Floats:
    axes = posture.frames[node, :3, :3].T
    level = axes[:, :2] / np.linalg.norm(axes, axis=1, keepdims=True)
    ways = np.concatenate([level, -level])
    nearest = ways[(ways @ step).argmax()]
    x, y = nearest if nearest @ step > ALONG * np.linalg.norm(step) else step
    return Rotation.from_euler("z", np.arctan2(y, x)).as_matrix()
