"""Names the objects of a list that sends no ids, by matching each message to the one before."""

from itertools import count

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from radar_sim_ros.inputs.updates import ObjectList

MAX_JITTER = 1.0
"""Metres by which a box's place and size may differ from those expected, whatever the interval."""
MAX_SPEED, MAX_ACCELERATION = 80.0, 30.0
"""m/s and m/s² in the list's frame. The first limits an object's first step, the second others."""
MAX_INTERVAL = 1.0
"""Seconds. Lists that are further apart share no objects."""


class Matcher:
    """Gives an object the name of the one that was heading for its place, or else a new name."""

    def __init__(self, prefix: str) -> None:
        self._new_names = (f"{prefix}/unnamed_{number}" for number in count())
        self._names: list[str] = []
        self._boxes = np.empty((0, 6))
        """The position and size of each object in the latest list."""
        self._velocities = np.empty((0, 3))
        """NaN for an object that has been listed only once."""
        self._stamp = 0

    def named(self, update: ObjectList) -> ObjectList:
        """Return the list with a name for each object that lacks one."""
        seconds = ((update.stamp or 0) - self._stamp) / 1e9
        items = list(update.items)
        places = [
            place
            for place, item in enumerate(items)
            if not (item.name or item.sample.fault or item.size_fault)
        ]
        boxes = np.array([items[p].sample.pose[:3] + items[p].size for p in places]).reshape(-1, 6)
        earlier = self._matches(boxes, seconds)
        names, velocities = [], np.full((len(places), 3), np.nan)
        for row, place in enumerate(places):
            if (old := earlier.get(row)) is None:
                names.append(next(self._new_names))
            else:
                names.append(self._names[old])
                step = boxes[row, :3] - self._boxes[old, :3]
                velocities[row] = step / seconds if seconds else self._velocities[old]
            items[place] = items[place]._replace(name=names[-1])
        self._names, self._boxes, self._velocities = names, boxes, velocities
        self._stamp = update.stamp or 0
        # A faulty object is named too, so that the warning gives its fault.
        faulty = (item if item.name else item._replace(name="unnamed") for item in items)
        return update._replace(items=list(faulty))

    def _matches(self, boxes: np.ndarray, seconds: float) -> dict[int, int]:
        """Give the row in the latest list of each of these boxes that continues one."""
        if abs(seconds) > MAX_INTERVAL or not (len(boxes) and self._names):
            return {}
        expected = self._boxes.copy()
        expected[:, :3] += np.nan_to_num(self._velocities) * seconds
        is_new = np.isnan(self._velocities[:, 0])
        reach = np.where(is_new, MAX_SPEED * abs(seconds), MAX_ACCELERATION * seconds**2)
        distances = cdist(boxes, expected)
        near = distances <= MAX_JITTER + reach
        # With squares, a row of like objects that all move alike keeps its order.
        costs = np.where(near, distances, MAX_JITTER + reach.max()) ** 2
        rows, columns = linear_sum_assignment(costs)
        return {int(r): int(c) for r, c in zip(rows, columns, strict=True) if near[r, c]}
