"""What is known of each object apart from its pose. It holds until objects come or go."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from radar_sim_ros.base.arrays import Bools, Ints
from radar_sim_ros.labels.boxes import Boxes
from radar_sim_ros.scene.model import CLASSES, Model


class ObjectRecord(NamedTuple):
    id: int
    name: str
    model: Model


class Roster:
    """Its tables are by the tracer's index, some of which may be unused."""

    def __init__(self, records: Mapping[int, ObjectRecord]) -> None:
        self._records = dict(records)
        self.size = max(records, default=-1) + 1

    @cached_property
    def models(self) -> dict[int, Model]:
        return {index: record.model for index, record in self._records.items()}

    @cached_property
    def class_ids(self) -> Ints:
        return self._by_index([CLASSES.index(model.category) for model in self.models.values()])

    @cached_property
    def ids(self) -> Ints:
        """Each object's id, and then -1, so that the index -1 stays as it is."""
        return np.append(self._by_index([record.id for record in self._records.values()]), -1)

    @cached_property
    def names(self) -> dict[int, str]:
        """By id."""
        return {record.id: record.name for record in self._records.values()}

    @cached_property
    def in_order(self) -> Ints:
        """The indices that are in use, in order of id."""
        used = np.array(list(self._records), int)
        return used[self.ids[used].argsort(kind="stable")]

    @cached_property
    def is_body(self) -> Bools:
        """Whether each is neither scenery nor an endless plane."""
        models = self.models.values()
        return self._by_index([m.category != "scenery" and not m.endless for m in models]) > 0

    @cached_property
    def boxes(self) -> Boxes:
        return Boxes(self.models)

    def _by_index(self, values: list[int]) -> Ints:
        table = np.zeros(self.size, int)
        table[list(self._records)] = values
        return table
