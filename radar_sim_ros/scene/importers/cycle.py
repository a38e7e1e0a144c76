"""Analyse an animation clip: whether it is a walk, at what speed, and how to loop it."""

from functools import cached_property

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.scene.importers.rig import Clip, Posture
from radar_sim_ros.scene.importers.skinning import Skinning, subset

PROBES = 4000
"""The approximate number of vertices that are sampled."""
SAMPLES = 61
"""The number of sampled times: a prime, so that the samples do not alias with the clip."""
CONTACT_HEIGHT = 0.01
"""A vertex within this fraction of the model's height of the floor is in contact with it."""
MAX_BLEND = 0.1
"""A gap between a clip's end poses is blended if that takes at most this fraction of the clip."""


class ClipAnalysis:
    """The motion that a clip gives to a sample of the vertices."""

    def __init__(self, clip: Clip) -> None:
        self.clip, self.duration = clip, clip.end - clip.start
        parts = clip.rig.parts
        stride = 1 + sum(len(part.vertices) for part in parts) // PROBES
        self._probes = Skinning(
            [subset(p, np.arange(0, len(p.vertices), stride), p.triangles[:0]) for p in parts]
        )
        self.times = clip.start + self.duration * (np.arange(SAMPLES) + 0.5) / SAMPLES
        self._first, self._last = self._at(clip.start), self._at(clip.end)
        self.drift = (self._last - self._first).mean(axis=0) * [1, 1, 0] / self.duration
        """(3,) m/s: the mean velocity over the ground of the model as a whole."""

    def _at(self, time: float) -> Floats:
        return self._probes(self.clip.at(time))

    def _velocity(self, time: float, side: int = 1) -> Floats:
        step = side * self.duration * 1e-4
        return (self._at(time + step) - self._at(time)) / step

    @cached_property
    def walk_velocity(self) -> Floats | None:
        """The (3,) walking velocity in m/s, even for a walk on the spot. None if it is no walk.

        A clip is a walk if the vertices on the floor keep moving one way under the body, as soles
        do.
        """
        positions = np.array([self._at(time) for time in self.times])
        height = np.ptp(positions[0, :, 2])
        floor = np.median(positions[..., 2].min(axis=1))
        soles = [
            self.drift[:2] - self._velocity(time)[down, :2]
            for time, down in zip(
                self.times, positions[..., 2] <= floor + CONTACT_HEIGHT * height, strict=True
            )
            if down.any()
        ]
        # A swinging foot may brush the floor too, but for less of the time, and the other way.
        direction = np.median(np.concatenate(soles), axis=0)
        pushing = [rates[rates @ direction > 0] for rates in soles]
        velocities = np.array([np.median(rates, axis=0) for rates in pushing if len(rates)])
        if not len(velocities):
            return None
        velocity = np.median(velocities, axis=0)
        speed = np.linalg.norm(velocity)
        steady = np.sum(np.linalg.norm(velocities - velocity, axis=1) < 0.7 * speed) > 0.7 * len(
            soles
        )
        if not steady or speed * self.duration < 0.2 * height:
            return None
        return self.drift if np.linalg.norm(self.drift) > speed / 2 else np.append(velocity, 0.0)

    def blend_time(self, drift: Floats) -> float | None:
        """Return the seconds needed to blend the last pose into the first, or None if too long.

        The blend moves at the slower of the two ends' speeds.
        """
        gap = np.linalg.norm(self._last - drift * self.duration - self._first)
        if gap <= 1e-5 * np.linalg.norm(self._first - self._first.mean(axis=0)):
            return 0.0
        ends = self._velocity(self.clip.start), self._velocity(self.clip.end, -1)
        speed = min(float(np.linalg.norm(velocity - drift)) for velocity in ends)
        return float(gap / speed) if gap <= MAX_BLEND * self.duration * speed else None


class LoopedClip:
    """A clip that can be sampled at any time, with a constant `drift` in m/s subtracted.

    Ends that nearly meet are blended, as when the last key is one frame short of the first. Any
    other clip jumps back to time zero, as it does in a viewer.
    """

    def __init__(self, analysis: ClipAnalysis, drift: Floats, loop: bool) -> None:
        self._clip, self._drift, self._loop = analysis.clip, drift, loop
        self._blend_time = analysis.blend_time(drift) if loop else None

    def at(self, time: float) -> Posture:
        start, end = self._clip.start, self._clip.end
        if self._blend_time is None:
            return self._without_drift(time % end if self._loop and time > end > 0 else time)
        time = start + (time - start) % (end - start + self._blend_time)
        if time <= end or not self._blend_time:
            return self._without_drift(time)
        return self._without_drift(end).towards(
            self._without_drift(start), (time - end) / self._blend_time
        )

    def _without_drift(self, time: float) -> Posture:
        played = min(max(time, self._clip.start), self._clip.end) - self._clip.start
        back = np.eye(4)
        back[:3, 3] = -self._drift * played
        return self._clip.at(time).moved(back)
