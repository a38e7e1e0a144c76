"""A cache that lasts from one sequence to the next, and does not grow with their number."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")

PATIENCE = 6
"""Sequences for which something unused is kept, as a `choice` may come back to it."""


class SequenceCache:
    """Nothing is dropped within a sequence, so what shares a key there always shares a value."""

    def __init__(self) -> None:
        self._values: dict[Hashable, tuple[int, Any]] = {}
        self._turn = 0

    def get(self, key: Hashable, make: Callable[..., T], *arguments: Any) -> T:
        value: T = self._values[key][1] if key in self._values else make(*arguments)
        self._values[key] = self._turn, value
        return value

    def next_sequence(self) -> None:
        self._turn += 1
        oldest = self._turn - PATIENCE
        self._values = {key: kept for key, kept in self._values.items() if kept[0] >= oldest}
