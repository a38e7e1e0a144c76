"""Keep track of the ground that is taken, as rectangles seen from above."""

import cmath
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from math import floor
from typing import NamedTuple

CELL = 8.0
"""Metres. A rectangle is compared only with those that share a square of this size with it."""


class Rectangle(NamedTuple):
    centre: complex
    axis: complex
    """The unit vector along its length."""
    length: float
    width: float

    @classmethod
    def between(cls, start: complex, end: complex, width: float) -> "Rectangle":
        axis = cmath.rect(1, cmath.phase(end - start))
        return cls((start + end) / 2, axis, abs(end - start), width)

    def grown(self, margin: float) -> "Rectangle":
        return Rectangle(self.centre, self.axis, self.length + 2 * margin, self.width + 2 * margin)

    def overlaps(self, other: "Rectangle") -> bool:
        """Return whether no side of either separates the two."""
        turn = other.axis / self.axis
        cos, sin = abs(turn.real), abs(turn.imag)
        for one, two in ((self, other), (other, self)):
            apart = 2 * (two.centre - one.centre) / one.axis
            if (
                abs(apart.real) >= one.length + cos * two.length + sin * two.width
                or abs(apart.imag) >= one.width + sin * two.length + cos * two.width
            ):
                return False
        return True

    @property
    def reach(self) -> complex:
        """How far it extends from its centre along x and y."""
        cos, sin = abs(self.axis.real), abs(self.axis.imag)
        return (
            complex(cos * self.length + sin * self.width, sin * self.length + cos * self.width) / 2
        )

    def cells(self) -> Iterator[tuple[int, int]]:
        low, high = (self.centre - (reach := self.reach)) / CELL, (self.centre + reach) / CELL
        return product(
            range(floor(low.real), floor(high.real) + 1),
            range(floor(low.imag), floor(high.imag) + 1),
        )


class Footprints:
    def __init__(self) -> None:
        self._cells: dict[tuple[int, int], list[Rectangle]] = defaultdict(list)

    def add(self, area: Rectangle) -> None:
        for cell in area.cells():
            self._cells[cell].append(area)

    def is_free(self, area: Rectangle) -> bool:
        near = (other for cell in area.cells() for other in self._cells.get(cell, ()))
        return not any(map(area.overlaps, near))

    def claim(self, area: Rectangle, *also: "Footprints") -> bool:
        """Take `area` and return True, if it is free here and in `also`."""
        if free := all(taken.is_free(area) for taken in (*also, self)):
            self.add(area)
        return free
