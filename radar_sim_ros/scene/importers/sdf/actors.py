"""Gazebo's actors: the skin in one file, playing the clip in another."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.importers import RIGS, read_rig
from radar_sim_ros.scene.importers.checks import checked, parsing
from radar_sim_ros.scene.importers.cycle import ClipAnalysis, LoopedClip
from radar_sim_ros.scene.importers.keyframes import KeyframeTrack
from radar_sim_ros.scene.importers.playback import Animation, at_rest, gait_of, play
from radar_sim_ros.scene.importers.rig import Clip, Rig
from radar_sim_ros.scene.model import Model


def read_actor(
    skin: Path, animation: Path | None = None, by_distance: bool = False
) -> tuple[Model, Floats]:
    """Load a pedestrian: the mesh in `skin`, looping the first clip of `animation` or of `skin`.

    Both files are glTF or COLLADA, whose up axis is ignored as in Gazebo. Bones are matched by
    name. The clip's mean velocity over the ground is subtracted, so that the model stays at its
    origin for a trajectory to move. The clip sets the height: walk.dae has its soles at z = 0 and
    its hips, the root, 1 m up. With `by_distance`, which is Gazebo's `interpolate_x`, a walking
    clip follows `Progress.distance`; any other follows `Progress.time`.

    Also returns the mean position of the skeleton's root, which Gazebo puts on the trajectory.
    Errors give the cause and name `animation`; the caller names `skin`.
    """
    source = rig = _rig(skin)
    if animation and animation != skin:
        try:
            source = _rig(animation)
            if not source.clips:
                raise UserError("has no clips")
        except UserError as error:
            raise UserError(f"its animation {animation}: {error}") from None
    nodes = {name: node for node, name in enumerate(rig.names) if name}
    clips = rig.mesh_clips if source is rig else source.clips
    tracks: Sequence[KeyframeTrack] = next(filter(None, clips.values()), ())
    if source is not rig:
        named = [
            (track, source.names[track.node]) for track in tracks if track.channel != "weights"
        ]
        tracks = [replace(track, node=nodes[name]) for track, name in named if name in nodes]
        if not tracks:
            raise UserError(f"has none of the bones that {animation} moves")
    with parsing(skin):
        model, clip = checked(at_rest(rig)), Clip(rig, tracks)
        postures, gait = [clip.at(0.0)], None
        if clip.start < clip.end:
            analysis = ClipAnalysis(clip)
            gait = gait_of(analysis) if by_distance else None
            model = checked(play(analysis, Animation(), analysis.drift, gait))
            postures = list(
                map(LoopedClip(analysis, analysis.drift, loop=True).at, analysis.times[::4])
            )
    bones = {int(joint) for part in rig.parts if part.skin for joint in part.skin.joints}
    root = min(bones & {rig.parents[bone] for bone in bones}, default=0)
    hips = np.mean([posture.frames[root, :3, 3] for posture in postures], axis=0)
    turn = Rotation.from_euler("z", gait.yaw if gait else 0.0)
    return Model(model.links, "pedestrian"), turn.apply(hips)


def _rig(path: Path) -> Rig:
    if path.suffix.lower() not in RIGS:
        raise UserError(
            f"'{path.suffix}' files are not supported for actors; use {', '.join(RIGS)}"
        )
    return read_rig(path, up_axis=False)
