"""Which of a rig's clips play, and what drives them."""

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
from radar_sim_ros.scene.importers.cycle import Cycle, Survey
from radar_sim_ros.scene.importers.links import links_of, surfaces_of
from radar_sim_ros.scene.importers.openmaterial import on_wheels
from radar_sim_ros.scene.importers.rig import Clip, Posture, Rig
from radar_sim_ros.scene.model import Link, Model, Progress

SQUARE = np.radians(10)
"""A gait this near to an axis is taken to be along it."""
RECENT = 6
"""Postures kept, as every link asks for the same few instants."""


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
    """How a clip is tied to distance."""

    speed: float
    """m/s along x at which it plays at its own rate."""
    yaw: float
    """The turn, in radians, that makes the model walk along x."""


def at_rest(rig: Rig) -> Model:
    """One rigid link, in the pose that the nodes have with no clip."""
    return Model((Link(surfaces_of(rig.parts, Clip(rig).at(0.0))),))


class Repertoire:
    """A rig's clips, each surveyed once however many objects play it."""

    def __init__(self, rig: Rig) -> None:
        self.rig, self.survey = rig, cache(Survey)
        self._clip = cache(lambda names: Clip(rig, [t for name in names for t in rig.clips[name]]))

    def clip(self, animation: Animation, moved: bool) -> Clip:
        return self._clip(tuple(_chosen(self.rig, animation, moved)))


def animate(repertoire: Repertoire, animation: Animation, moved: bool) -> Model:
    """`moved` says whether the object travels. If so, a walker's gait follows the distance."""
    rig = repertoire.rig
    unanimated = animation.clip is None and not any(rig.clips.values())
    if moved and unanimated and (vehicle := on_wheels(rig)):
        return vehicle
    clip = repertoire.clip(animation, moved)
    if not clip.moves:
        return Model((Link(surfaces_of(rig.parts, clip.at(0.0))),))
    survey, gait = repertoire.survey(clip), None
    if animation.drive == "distance" or (animation.drive == "auto" and moved):
        gait = gait_of(survey)
        if gait is None and animation.drive == "distance":
            raise UserError(
                "its clip neither walks nor rolls along x, so distance cannot drive it; "
                "use 'drive: time'"
            )
    return play(survey, animation, survey.drift if gait else np.zeros(3), gait)


def gait_of(survey: Survey) -> Gait | None:
    """A skinned walker faces the way it walks. Wheels do not tell a vehicle's front."""
    pace = survey.pace
    if pace is None:
        return None
    speed, heading = float(np.linalg.norm(pace)), float(np.arctan2(pace[1], pace[0]))
    square = round(heading / (np.pi / 2)) * np.pi / 2
    heading = square if abs(heading - square) < SQUARE else heading
    if any(part.skin for part in survey.clip.rig.parts):
        return Gait(speed, -heading)
    return Gait(speed * np.cos(heading), 0.0) if abs(np.sin(heading)) < 1e-6 else None


class Playing:
    """The clip less `drift`, driven by distance if there is a `gait`, and else by time."""

    def __init__(
        self, survey: Survey, animation: Animation, drift: Floats, gait: Gait | None
    ) -> None:
        self.clip, self._animation, self._gait = survey.clip, animation, gait
        self._cycle, self._turn = Cycle(survey, drift, animation.loop), np.eye(4)
        self._turn[:3, :3] = Rotation.from_euler("z", gait.yaw if gait else 0.0).as_matrix()
        self.samples = [self._cycle.at(time).moved(self._turn) for time in survey.times[::4]]
        self._recent: dict[float, Posture] = {}

    def __call__(self, progress: Progress) -> Posture:
        played = progress.distance / self._gait.speed if self._gait else progress.time
        time = self._animation.offset + self._animation.rate * played
        if (posture := self._recent.get(time)) is None:
            posture = self._cycle.at(time).moved(self._turn)
            self._recent = dict([*self._recent.items(), (time, posture)][-RECENT:])
        return posture


def play(survey: Survey, animation: Animation, drift: Floats, gait: Gait | None) -> Model:
    playing = Playing(survey, animation, drift, gait)
    return Model(links_of(survey.clip, survey.clip.rig.parts, playing, playing.samples))


def _chosen(rig: Rig, animation: Animation, moved: bool) -> Sequence[str]:
    """Blender writes a clip for each object, so by default all play that do not clash."""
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
        targets = {(track.node, track.channel) for track in rig.clips[name]}
        if not targets & taken:
            chosen.append(name)
            taken |= targets
    return chosen
