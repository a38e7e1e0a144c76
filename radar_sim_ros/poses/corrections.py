"""Transforms that a localiser publishes, such as map to odom.

By REP 105 they change in steps whenever the estimate is corrected. They move a robot, but they are
never its motion, so they give it no velocity.
"""

import math
from collections.abc import Collection, Sequence

import numpy as np

from radar_sim_ros.inputs.updates import Sample
from radar_sim_ros.poses.time_cache import SampleWindow, TimeCache

LARGE_CORRECTION = 0.5
"""Metres of correction after which a frame that has no other motion is reported."""


def is_corrected_frame(frame: str, followed: Collection[str]) -> bool:
    """Whether `frame` is REP 105's odom or map, as in `r1/odom`, `r1_map` or `odom_combined`.

    Of the frames that the scenario follows, only those named plainly `odom` or `map` are.
    """
    words = frame.rpartition("/")[2].lower().split("_")
    if len(words) > 1 and frame in followed:
        return False
    return "odom" in words or "odometry" in words or words[-1] == "map"


class Corrections(TimeCache):
    """A localiser's transform. Each sample holds, with no velocity, until the next one."""

    _first: Sample | None = None
    _reported = False

    def add(self, sample: Sample) -> None:
        self.samples.append(sample)
        first = self._first = self._first or sample
        if not self._reported and math.dist(first.pose[:3], sample.pose[:3]) > LARGE_CORRECTION:
            self._reported = True
            self._on_break(first, sample)

    @property
    def span(self) -> tuple[int, int] | None:
        return (self.samples[0].time, self.samples[-1].time) if self.samples else None

    def window(self, times: Sequence[int], odometer: bool) -> SampleWindow:
        """Use the sample at `times[0]` throughout, so that no step falls within a radar frame."""
        held = self.samples[max(self._piece(times[0]), 0)]
        pair = [held, held._replace(time=held.time + 1)]
        return SampleWindow(pair, [held.time] * (len(times) + 1), np.zeros(3), paused=True)

    def stamps_from(self, time: int, limit: int) -> tuple[int, ...]:
        return ()

    def forget(self, before: int, keep_odometer: bool) -> None:
        del self.samples[: max(self._piece(before) - 1, 0)]
