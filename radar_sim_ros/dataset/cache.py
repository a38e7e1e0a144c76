"""A cache that lasts from one sequence to the next, and does not grow with their number."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")

MAX_IDLE_SEQUENCES = 6
"""An unused entry is kept for this many sequences, as a `choice` may select it again."""


class SequenceCache:
    """Evicts only between sequences, so within one a key always gives the same object."""

    def __init__(self) -> None:
        self._values: dict[Hashable, tuple[int, Any]] = {}
        self._sequence = 0

    def get(self, key: Hashable, make: Callable[..., T], *arguments: Any) -> T:
        value: T = self._values[key][1] if key in self._values else make(*arguments)
        self._values[key] = self._sequence, value
        return value

    def next_sequence(self) -> None:
        self._sequence += 1
        oldest = self._sequence - MAX_IDLE_SEQUENCES
        self._values = {key: kept for key, kept in self._values.items() if kept[0] >= oldest}
