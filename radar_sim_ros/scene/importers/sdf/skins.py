"""An actor's skin, playing the clip of whichever trajectory its script has come to."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.importers.links import KeyedLink
from radar_sim_ros.scene.importers.sdf.actors import read_actor
from radar_sim_ros.scene.importers.sdf.script import Animation, Script
from radar_sim_ros.scene.model import Link, Progress
from radar_sim_ros.scene.motion import State


class Skins:
    """Reads each pair of a skin and an animation once."""

    def __init__(self) -> None:
        self._figure = cache(_Figure)

    def link(self, name: str, script: Script) -> Link:
        """Gazebo puts the skeleton's root on the trajectory; with none, it is above the origin."""
        assert script.skin
        scale = script.skin_scale
        clips = [trajectory.animation for trajectory in script.trajectories] or [script.animation]
        figures = {clip: self._figure(script.skin, clip) for clip in clips}

        def shape(progress: Progress) -> Floats:
            if not script.trajectories:
                unscaled = replace(progress, distance=progress.distance / scale)
                figure = figures[script.animation]
                return (figure.vertices(unscaled) - figure.hips * [1, 1, 0]) * scale
            trajectory, time, _ = script.cue(progress.time)
            figure = figures[trajectory.animation]
            played = Progress(time, trajectory.distance(time) / scale, 0.0)
            return (figure.vertices(played) - figure.hips) * scale

        surfaces = figures[clips[0]].surfaces
        ends = np.cumsum([len(surface.vertices) for surface in surfaces])
        rest = np.split(shape(Progress(0.0, 0.0, 0.0)), ends[:-1])
        named = (
            replace(surface, name=f"{name}/{surface.name}", vertices=vertices)
            for surface, vertices in zip(surfaces, rest, strict=True)
        )
        return KeyedLink(tuple(named), deformation=shape)


class _Figure:
    """A skin in one clip, with its surfaces in an order that is the same in every clip."""

    def __init__(self, skin: Path, clip: Animation | None) -> None:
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
