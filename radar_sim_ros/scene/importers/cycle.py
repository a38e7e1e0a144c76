"""What a clip does as a whole: whether it walks, how fast, and how it joins up in a loop."""

from functools import cached_property

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.scene.importers.rig import Clip, Posture
from radar_sim_ros.scene.importers.skinning import Skinning, subset

PROBES = 4000
"""About this many vertices stand for the model."""
SAMPLES = 61
"""Instants at which a clip is looked at: a prime, so as not to fall in step with it."""
SOLE = 0.01
"""What is within this share of the model's height of the floor stands on it."""
LONGEST_BRIDGE = 0.1
"""A gap between a clip's ends is closed if that takes at most this share of its length."""


class Survey:
    """A clip's effect on some of the vertices."""

    def __init__(self, clip: Clip) -> None:
        self.clip, self.duration = clip, clip.end - clip.start
        parts = clip.rig.parts
        every = 1 + sum(len(part.vertices) for part in parts) // PROBES
        self._probes = Skinning(
            [subset(p, np.arange(0, len(p.vertices), every), p.triangles[:0]) for p in parts]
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
    def pace(self) -> Floats | None:
        """(3,) m/s at which the clip walks, in place or not, or None if it does not.

        It walks if whatever is on the floor keeps moving one way under the body, as soles do.
        """
        places = np.array([self._at(time) for time in self.times])
        height = np.ptp(places[0, :, 2])
        floor = np.median(places[..., 2].min(axis=1))
        soles = [
            self.drift[:2] - self._velocity(time)[down, :2]
            for time, down in zip(self.times, places[..., 2] <= floor + SOLE * height, strict=True)
            if down.any()
        ]
        # A swinging foot may brush the floor too, but for less of the time, and the other way.
        way = np.median(np.concatenate(soles), axis=0)
        pushing = [rates[rates @ way > 0] for rates in soles]
        paces = np.array([np.median(rates, axis=0) for rates in pushing if len(rates)])
        if not len(paces):
            return None
        pace = np.median(paces, axis=0)
        speed = np.linalg.norm(pace)
        steady = np.sum(np.linalg.norm(paces - pace, axis=1) < 0.7 * speed) > 0.7 * len(soles)
        if not steady or speed * self.duration < 0.2 * height:
            return None
        return self.drift if np.linalg.norm(self.drift) > speed / 2 else np.append(pace, 0.0)

    def bridge(self, drift: Floats) -> float | None:
        """Seconds from the last pose on to the first at the slower's speed, unless far apart."""
        gap = np.linalg.norm(self._last - drift * self.duration - self._first)
        if gap <= 1e-5 * np.linalg.norm(self._first - self._first.mean(axis=0)):
            return 0.0
        ends = self._velocity(self.clip.start), self._velocity(self.clip.end, -1)
        speed = min(float(np.linalg.norm(velocity - drift)) for velocity in ends)
        return float(gap / speed) if gap <= LONGEST_BRIDGE * self.duration * speed else None


class Cycle:
    """A clip at any time, less a steady `drift` in m/s.

    Ends that nearly meet are bridged, as when the last key is a frame short of the first. Any
    other clip starts again from time zero with a jump, as it does in a viewer.
    """

    def __init__(self, survey: Survey, drift: Floats, loop: bool) -> None:
        self._clip, self._drift, self._loop = survey.clip, drift, loop
        self._bridge = survey.bridge(drift) if loop else None

    def at(self, time: float) -> Posture:
        start, end = self._clip.start, self._clip.end
        if self._bridge is None:
            return self._within(time % end if self._loop and time > end > 0 else time)
        time = start + (time - start) % (end - start + self._bridge)
        if time <= end or not self._bridge:
            return self._within(time)
        return self._within(end).towards(self._within(start), (time - end) / self._bridge)

    def _within(self, time: float) -> Posture:
        played = min(max(time, self._clip.start), self._clip.end) - self._clip.start
        back = np.eye(4)
        back[:3, 3] = -self._drift * played
        return self._clip.at(time).moved(back)
