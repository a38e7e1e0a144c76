"""An actor's skin, animated by the clip of its script's current trajectory."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.importers.links import KeyframedLink
from radar_sim_ros.scene.importers.sdf.actors import read_actor
from radar_sim_ros.scene.importers.sdf.script import ActorAnimation, ActorScript
from radar_sim_ros.scene.model import Link, Progress
from radar_sim_ros.scene.motion import State


class Skins:
    """Reads each pair of a skin and an animation once."""

    def __init__(self) -> None:
        self._animated_skin = cache(_AnimatedSkin)

    def link(self, name: str, script: ActorScript) -> Link:
        """Return an actor's link. As in Gazebo, the skeleton's root is on the trajectory, if any.

        Without a trajectory, the root is above the origin.
        """
        assert script.skin
        scale = script.skin_scale
        clips = [trajectory.animation for trajectory in script.trajectories] or [script.animation]
        skins = {clip: self._animated_skin(script.skin, clip) for clip in clips}

        def shape(progress: Progress) -> Floats:
            if not script.trajectories:
                unscaled = replace(progress, distance=progress.distance / scale)
                skin = skins[script.animation]
                return (skin.vertices(unscaled) - skin.hips * [1, 1, 0]) * scale
            trajectory, time, _ = script.trajectory_at(progress.time)
            skin = skins[trajectory.animation]
            played = Progress(time, trajectory.distance(time) / scale, 0.0)
            return (skin.vertices(played) - skin.hips) * scale

        surfaces = skins[clips[0]].surfaces
        ends = np.cumsum([len(surface.vertices) for surface in surfaces])
        rest = np.split(shape(Progress(0.0, 0.0, 0.0)), ends[:-1])
        named = (
            replace(surface, name=f"{name}/{surface.name}", vertices=vertices)
            for surface, vertices in zip(surfaces, rest, strict=True)
        )
        return KeyframedLink(tuple(named), deformation=shape)


class _AnimatedSkin:
    """A skin playing one clip. Its surfaces are sorted, so that all clips share one vertex
    order."""

    def __init__(self, skin: Path, clip: ActorAnimation | None) -> None:
        try:
            self._model, self.hips = read_actor(
                skin, clip.file if clip else None, bool(clip and clip.by_distance)
            )
        except UserError as error:
            raise UserError(f"{skin}: {error}") from None
        surfaces = [surface for link in self._model.links for surface in link.surfaces]
        order = sorted(range(len(surfaces)), key=lambda index: surfaces[index].name)
        starts = np.cumsum([0, *(len(surface.vertices) for surface in surfaces)])
        self._rows = np.concatenate([np.arange(starts[i], starts[i + 1]) for i in order])
        self.surfaces = [surfaces[index] for index in order]

    def vertices(self, progress: Progress) -> Floats:
        posed = (
            link.state(State(), progress).to_parent(link.shape(progress))
            for link in self._model.links
        )
        return np.concatenate(list(posed))[self._rows]
