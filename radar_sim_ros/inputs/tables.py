"""A message's poses as one array, for the many bodies that share its stamp."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.inputs.updates import FARTHEST, UNIT_TOLERANCE, ObjectUpdate, Sample, Transform

MIN_BODIES = 12
"""With fewer, arrays take longer than a loop does."""
POSE, TWIST, TRAVEL = slice(7), slice(7, 13), slice(13, 16)
NO_TWIST, NO_TRAVEL = (math.nan,) * 6, (math.nan,) * 3


@dataclass(frozen=True, eq=False)
class SampleTable(Sequence[Transform]):
    """One sample of each of many bodies. None has a `fault`, and no name is empty or repeated."""

    parents: list[str]
    names: list[str]
    time: int
    numbers: Floats
    """(16, bodies): `POSE`, then `TWIST` and `TRAVEL`, which are NaN where not given."""

    @classmethod
    def of(cls, items: Sequence[tuple[Any, str, Sample]]) -> "SampleTable | None":
        """Tabulate parents, names and samples. Return None if they are few, or unfit for that."""
        if isinstance(items, SampleTable):
            return items
        if len(items) < MIN_BODIES:
            return None
        parents, names, samples = map(list, zip(*items, strict=True))
        time = samples[0].time
        if not are_distinct(names) or any(s.time != time or s.returned or s.fault for s in samples):
            return None
        return cls(parents, names, time, numbers_of(samples))

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: Any) -> Any:
        sample = sample_of(self.time, self.numbers[:, index])
        return self.parents[index], self.names[index], sample

    def select(self, kept: Sequence[bool]) -> "SampleTable":
        if all(kept):
            return self
        parents, names = list(compress(self.parents, kept)), list(compress(self.names, kept))
        return SampleTable(parents, names, self.time, self.numbers[:, kept])


@dataclass(frozen=True, eq=False)
class MovedObjects(Sequence[ObjectUpdate]):
    """The entries of an earlier object list, with new samples."""

    earlier: Sequence[ObjectUpdate]
    table: SampleTable

    def __len__(self) -> int:
        return len(self.earlier)

    def __getitem__(self, index: Any) -> Any:
        return self.earlier[index]._replace(sample=self.table[index][2])


def are_distinct(names: Sequence[str]) -> bool:
    return all(names) and len(set(names)) == len(names)


def are_usable(numbers: Floats) -> bool:
    """Whether no column is near a `Sample.fault`. They start with a pose, and lack nothing."""
    if not np.abs(numbers).max() < FARTHEST / 10:
        return False
    squares = np.einsum("in,in->n", numbers[3:7], numbers[3:7])
    return bool(np.abs(squares - 1).max() < UNIT_TOLERANCE)


def numbers_of(samples: Sequence[Sample]) -> Floats:
    """Return (16, samples), as in a `SampleTable`."""
    rows = [(*s.pose, *(s.twist or NO_TWIST), *(s.travel or NO_TRAVEL)) for s in samples]
    return np.array(rows, float).T.copy()


def sample_of(time: int, column: Floats) -> Sample:
    numbers = tuple(column.tolist())
    twist, travel = numbers[TWIST], numbers[TRAVEL]
    return Sample(
        time,
        numbers[POSE],
        None if math.isnan(twist[0]) else twist,
        None if math.isnan(travel[0]) else travel,
    )
