"""Many states as one array, so that a frame has no loop over its objects.

A state's row is (7, 3): its three axes, and then the vectors in the order of `State`'s fields.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.scene.motion import State

AXES = slice(3)
POSITION, VELOCITY, SPIN, TRAVEL = range(3, 7)
_NEXT = np.array([1, 2, 0])


def rows_of(states: Sequence[State]) -> Floats:
    """Return (states, 7, 3)."""
    if isinstance(states, States):
        return states.rows
    rows = np.empty((len(states), 7, 3))
    if states:
        rows[:, AXES] = np.array([state.rotation for state in states]).swapaxes(1, 2)
        rows[:, POSITION:] = [
            (s.position, s.velocity, s.angular_velocity, s.travel) for s in states
        ]
    return rows


def state_of(row: Floats) -> State:
    return State(row[POSITION].copy(), row[AXES].T.copy(), *row[VELOCITY:].copy())


def cross(first: Floats, second: Floats) -> Floats:
    """Return `np.cross`, in a quarter of the time for a few vectors."""
    return (first * second.take(_NEXT, -1) - first.take(_NEXT, -1) * second).take(_NEXT, -1)


def composed(parents: Floats, children: Floats) -> Floats:
    """Return `parent @ child` for each pair of rows."""
    rows = children @ parents[:, AXES]
    rows[:, VELOCITY] += cross(parents[:, SPIN], rows[:, POSITION])
    rows[:, POSITION:TRAVEL] += parents[:, POSITION:TRAVEL]
    rows[:, TRAVEL] = along_axes(children, parents[:, TRAVEL]) + children[:, TRAVEL]
    return rows


def along_axes(rows: Floats, vectors: Floats) -> Floats:
    """Express each of (rows, 3) vectors in the axes of its row."""
    return (rows[:, AXES] @ vectors[:, :, None])[:, :, 0]


@dataclass(frozen=True, eq=False)
class States(Sequence[State]):
    rows: Floats
    whole: Mapping[int, State] = field(default_factory=dict)
    """By index, the states that hold more than their row, such as the `Articulated`."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self.rows))[index]
        if isinstance(chosen, range):
            return [self[number] for number in chosen]
        return self.whole.get(chosen) or state_of(self.rows[chosen])
