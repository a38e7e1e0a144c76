"""A road's `crossSectionSurface`: heights over up to two strips on each side."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.importers.opendrive.records import Cubics, number, word

TERMS = ("constant", "linear", "quadratic", "cubic")


class Strip(NamedTuple):
    width: Cubics
    terms: tuple[Cubics, ...]
    """The coefficients of a cubic across the strip, each a function of s."""
    relative: bool
    """Whether its heights count from the outer edge of the inner strip."""

    def height(self, s: Floats, across: Floats) -> Floats:
        a, b, c, d = (term(s)[:, None] for term in self.terms)
        return np.asarray(a + across * (b + across * (c + across * d)))


@dataclass(frozen=True, eq=False)
class CrossSection:
    offset: Cubics
    strips: Mapping[int, Strip]
    """By id: 1 and 2 outwards on the left, and -1 and -2 on the right."""

    @classmethod
    def of(cls, element: Element) -> "CrossSection":
        def cubics(parent: Element, tag: str) -> Cubics:
            return Cubics.of(parent.iterfind(f"{tag}/coefficients"))

        strips = {}
        for own in element.iterfind("surfaceStrips/strip"):
            terms = tuple(cubics(own, tag) for tag in TERMS)
            strip = Strip(cubics(own, "width"), terms, word(own, "mode") == "relative")
            strips[int(number(own, "id"))] = strip
        if any(abs(n) != 1 and not (abs(n) == 2 and n // 2 in strips) for n in strips):
            raise UserError("a <strip> needs the id 1 or -1, or 2 or -2 beside such a strip")
        return cls(cubics(element, "tOffset"), strips)

    @property
    def cubics(self) -> list[Cubics]:
        return [self.offset, *(n for own in self.strips.values() for n in (own.width, *own.terms))]

    def __call__(self, s: Floats, t: Floats) -> Floats:
        """Return the heights at `t` (s, n)."""
        across, h = t - self.offset(s)[:, None], np.zeros(t.shape)
        for sign in {-1, 1} & self.strips.keys():
            inner = self.strips[sign]
            side = inner.height(s, across)
            if outer := self.strips.get(2 * sign):
                edge = sign * inner.width(s)[:, None]
                beyond = outer.height(s, across - edge) + outer.relative * inner.height(s, edge)
                side = np.where(sign * (across - edge) > 0, beyond, side)
            h = np.where((across > 0) == (sign > 0), side, h)
        return h
