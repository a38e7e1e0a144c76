"""Choose which of a rig's clips play, and whether time or distance drives them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, model_validator
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.settings import Settings, unknown
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.importers.cycle import ClipAnalysis, LoopedClip
from radar_sim_ros.scene.importers.links import links_of, surfaces_of
from radar_sim_ros.scene.importers.openmaterial import on_wheels
from radar_sim_ros.scene.importers.rig import Clip, Posture, Rig
from radar_sim_ros.scene.model import Link, Model, Progress

SNAP_ANGLE = np.radians(10)
"""A walking direction within this angle of an axis is snapped to it."""
CACHED_POSTURES = 6
"""The number of postures cached, as every link asks for the same few times."""


class Animation(Settings):
    """How a mesh file's clips play. `off` and a clip's name are short for a mapping."""

    clip: tuple[str, ...] | None = None
    """The clips that play together: by default all that can, and if empty, none."""
    drive: Literal["auto", "time", "distance"] = "auto"
    """`auto` is `distance` for a gait on an object that is moved, and else `time`."""
    rate: Annotated[float, Field(ge=-1e3, le=1e3)] = 1.0
    offset: Annotated[float, Field(ge=-1e6, le=1e6)] = 0.0
    """Seconds into the clip at time or distance zero."""
    loop: bool = True

    @model_validator(mode="before")
    @classmethod
    def _from_short_forms(cls, values: Any) -> Any:
        if isinstance(values, bool) or values in ("on", "off"):
            return {} if values in (True, "on") else {"clip": ()}
        values = values if isinstance(values, dict) else {"clip": values}
        clip = values.get("clip")
        return {**values, "clip": [clip]} if isinstance(clip, str | int) else values


@dataclass(frozen=True)
class Gait:
    """How the distance travelled drives a clip."""

    speed: float
    """The speed along x, in m/s, at which the clip plays at its own rate."""
    yaw: float
    """The yaw, in radians, that makes the model walk along x."""


def at_rest(rig: Rig) -> Model:
    """Return the rig as one rigid link in its rest pose."""
    return Model((Link(surfaces_of(rig.parts, Clip(rig).at(0.0))),))


class ClipLibrary:
    """A rig's clips, each analysed once however many objects play it."""

    def __init__(self, rig: Rig) -> None:
        self.rig, self.analysis = rig, cache(ClipAnalysis)
        self._clip = cache(
            lambda names: Clip(rig, [t for name in names for t in rig.mesh_clips[name]])
        )

    def clip(self, animation: Animation, moved: bool) -> Clip:
        return self._clip(tuple(_chosen(self.rig, animation, moved)))


def animate(library: ClipLibrary, animation: Animation, moved: bool) -> Model:
    """Return the animated model. If the object is `moved`, distance drives a walking clip."""
    rig = library.rig
    unanimated = animation.clip is None and not any(rig.mesh_clips.values())
    if moved and unanimated and (vehicle := on_wheels(rig)):
        return vehicle
    clip = library.clip(animation, moved)
    if not clip.moves:
        return Model((Link(surfaces_of(rig.parts, clip.at(0.0))),))
    analysis, gait = library.analysis(clip), None
    if animation.drive == "distance" or (animation.drive == "auto" and moved):
        gait = gait_of(analysis)
        if gait is None and animation.drive == "distance":
            raise UserError(
                "its clip neither walks nor rolls along x, so distance cannot drive it; "
                "use 'drive: time'"
            )
    return play(analysis, animation, analysis.drift if gait else np.zeros(3), gait)


def gait_of(analysis: ClipAnalysis) -> Gait | None:
    """Return a clip's gait, or None. Only a skinned model is turned to face the way it walks.

    A vehicle is not turned, because rolling wheels do not show which end is its front.
    """
    velocity = analysis.walk_velocity
    if velocity is None:
        return None
    speed, heading = float(np.linalg.norm(velocity)), float(np.arctan2(velocity[1], velocity[0]))
    snapped = round(heading / (np.pi / 2)) * np.pi / 2
    heading = snapped if abs(heading - snapped) < SNAP_ANGLE else heading
    if any(part.skin for part in analysis.clip.rig.parts):
        return Gait(speed, -heading)
    return Gait(speed * np.cos(heading), 0.0) if abs(np.sin(heading)) < 1e-6 else None


class ClipPlayer:
    """Plays a clip with `drift` subtracted: by distance if there is a `gait`, otherwise by time."""

    def __init__(
        self, analysis: ClipAnalysis, animation: Animation, drift: Floats, gait: Gait | None
    ) -> None:
        self.clip, self._animation, self._gait = analysis.clip, animation, gait
        self._cycle, self._yaw_matrix = LoopedClip(analysis, drift, animation.loop), np.eye(4)
        self._yaw_matrix[:3, :3] = Rotation.from_euler("z", gait.yaw if gait else 0.0).as_matrix()
        self.samples = [
            self._cycle.at(time).moved(self._yaw_matrix) for time in analysis.times[::4]
        ]
        self._recent: dict[float, Posture] = {}

    def __call__(self, progress: Progress) -> Posture:
        played = progress.distance / self._gait.speed if self._gait else progress.time
        time = self._animation.offset + self._animation.rate * played
        if (posture := self._recent.get(time)) is None:
            posture = self._cycle.at(time).moved(self._yaw_matrix)
            self._recent = dict([*self._recent.items(), (time, posture)][-CACHED_POSTURES:])
        return posture


def play(analysis: ClipAnalysis, animation: Animation, drift: Floats, gait: Gait | None) -> Model:
    player = ClipPlayer(analysis, animation, drift, gait)
    return Model(links_of(analysis.clip, analysis.clip.rig.parts, player, player.samples))


def _chosen(rig: Rig, animation: Animation, moved: bool) -> Sequence[str]:
    """Return the clips to play: by default, all that move different nodes.

    Blender writes one clip for each object, and they belong together.
    """
    if animation.clip is not None:
        for name in animation.clip:
            if not rig.clips:
                raise UserError(f"has no clips, so none named '{name}'")
            if name not in rig.clips:
                raise UserError(unknown("clip", name, rig.clips))
        return animation.clip
    chosen: list[str] = []
    taken: set[tuple[int, str]] = set()
    for name in sorted(rig.clips, key=lambda name: not (moved and "walk" in name.lower())):
        targets = {(track.node, track.channel) for track in rig.mesh_clips[name]}
        if not targets & taken:
            chosen.append(name)
            taken |= targets
    return chosen
