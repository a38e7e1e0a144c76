"""The numbers in a map's elements, and the piecewise cubics that most of them form."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from radar_sim_ros.base.arrays import Bools, Floats
from radar_sim_ros.errors import UserError

MAX_NUMBER = 1e30


def number(element: Element, name: str, default: float | None = None) -> float:
    """Return an attribute's value. Without a `default`, the attribute is required."""
    text = element.get(name, "").strip()
    if not text and default is not None:
        return default
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not abs(value) < MAX_NUMBER:
        raise UserError(f"<{element.tag}> needs a number in {name}, got '{text:.40}'")
    return value


def word(element: Element, name: str) -> str:
    """Return an attribute that is one of the standard's words, in lower case."""
    return element.get(name, "").strip().lower()


def is_set(element: Element, name: str) -> bool:
    return word(element, name) in ("true", "1")


@contextmanager
def in_road(road_id: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"road {road_id:.40}: {error}") from None


@dataclass(frozen=True, eq=False)
class Cubics:
    """a + b x + c x^2 + d x^3 at the distance x from the last start. Before the first it is 0."""

    starts: Floats
    coefficients: Floats
    """(4, starts)."""

    @classmethod
    def of(cls, elements: Iterable[Element], key: str = "s", origin: float = 0.0) -> "Cubics":
        rows = [
            (origin + number(own, key, 0), *(number(own, name, 0) for name in "abcd"))
            for own in elements
        ]
        table = np.array(sorted(rows, key=lambda row: row[0])).reshape(-1, 5).T
        return cls(table[0], table[1:])

    def __bool__(self) -> bool:
        return bool(self.coefficients.any())

    def __call__(self, s: Floats) -> Floats:
        if not len(self.starts):
            return np.zeros(np.shape(s))
        (a, b, c, d), along, begun = self._at(s)
        return np.asarray(begun * (a + along * (b + along * (c + along * d))))

    def slope(self, s: Floats) -> Floats:
        if not len(self.starts):
            return np.zeros(np.shape(s))
        (_, b, c, d), along, begun = self._at(s)
        return np.asarray(begun * (b + along * (2 * c + 3 * along * d)))

    def _at(self, s: Floats) -> tuple[Floats, Floats, Bools]:
        index = np.maximum(self.starts.searchsorted(s, "right") - 1, 0)
        along = s - self.starts[index]
        # Files round their starts.
        return self.coefficients[:, index], along, along > -0.01
