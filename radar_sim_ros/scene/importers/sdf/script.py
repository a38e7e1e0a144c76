"""An actor's script, played as Gazebo plays it."""

from bisect import bisect_right
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicHermiteSpline
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.scene.motion import State


@dataclass(frozen=True)
class ActorAnimation:
    file: Path
    by_distance: bool = False
    """`interpolate_x`: the clip advances with the distance walked, and not with time."""


@dataclass(frozen=True, eq=False)
class ActorTrajectory:
    times: Floats
    """(waypoints,) s, rising from zero."""
    poses: tuple[State, ...]
    tension: float
    animation: ActorAnimation | None

    def state(self, time: float) -> State:
        if len(self.poses) == 1:
            return self.poses[0]
        index = min(bisect_right(self.times, time), len(self.times) - 1) - 1
        seconds = self.times[index + 1] - self.times[index]
        fraction, step = (time - self.times[index]) / seconds, self._rotation_steps[index]
        return State(
            position=self._spline(index + fraction),
            rotation=Rotation.from_rotvec(step * fraction).as_matrix() @ self.poses[index].rotation,
            velocity=self._spline(index + fraction, 1) / seconds,
            angular_velocity=step / seconds,
        )

    def distance(self, time: float) -> float:
        """Return the metres travelled over the ground, along straight lines between waypoints."""
        return float(np.interp(time, self.times, self._distances))

    @cached_property
    def _points(self) -> Floats:
        return np.array([pose.position for pose in self.poses])

    @cached_property
    def _distances(self) -> Floats:
        return np.cumsum([0, *np.linalg.norm(np.diff(self._points[:, :2], axis=0), axis=1)])

    @cached_property
    def _spline(self) -> CubicHermiteSpline:
        """A cardinal spline whose parameter is the waypoint index, and not the time."""
        points = self._points
        closed = np.allclose(points[0], points[-1], rtol=0, atol=1e-3)
        padded = points[[-2 if closed else 0, *range(len(points)), 1 if closed else -1]]
        tangents = (1 - self.tension) * (padded[2:] - padded[:-2]) / 2
        return CubicHermiteSpline(np.arange(len(points)), points, tangents)

    @cached_property
    def _rotation_steps(self) -> Floats:
        rotations = Rotation.from_matrix([pose.rotation for pose in self.poses])
        return (rotations[1:] * rotations[:-1].inv()).as_rotvec()


@dataclass(frozen=True, eq=False)
class ActorScript:
    """Trajectories that follow one another, in the frame of the actor's own pose."""

    trajectories: tuple[ActorTrajectory, ...]
    loop: bool
    delay: float
    skin: Path | None
    skin_scale: float
    animation: ActorAnimation | None = None
    """What the skin plays if there is no trajectory; if None, its own clip by time."""

    def without_trajectories(self) -> "ActorScript":
        """Return the script for an actor that is moved externally: its first walk, by distance."""
        walks = [t.animation for t in self.trajectories if t.animation and t.animation.by_distance]
        own = ActorAnimation(self.skin, by_distance=True) if self.skin else None
        return replace(self, trajectories=(), animation=walks[0] if walks else own)

    def trajectory_at(self, time: float) -> tuple[ActorTrajectory, float, bool]:
        """Return the trajectory at a simulation time, the time within it, and whether it runs."""
        time, total = time - self.delay, self._starts[-1]
        running = bool(time >= 0 and total > 0 and (self.loop or time < total))
        time = time % total if running else min(max(time, 0), total)
        index = min(bisect_right(self._starts, time), len(self.trajectories)) - 1
        return self.trajectories[index], time - self._starts[index], running

    def state(self, time: float) -> State:
        trajectory, time, running = self.trajectory_at(time)
        state = trajectory.state(time)
        return state if running else State(state.position, state.rotation)

    @cached_property
    def _starts(self) -> Floats:
        return np.cumsum([0, *(trajectory.times[-1] for trajectory in self.trajectories)])
