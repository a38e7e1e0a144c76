"""Stand walls on an object's outlines, and close them with roofs."""

from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.scene.assets.solids import Solid
from radar_sim_ros.scene.importers.opendrive.grids import sheet
from radar_sim_ros.scene.importers.opendrive.parts import MATERIALS, Parts
from radar_sim_ros.scene.importers.opendrive.records import word
from radar_sim_ros.scene.importers.polygons import triangulated_with_holes


class Outline(NamedTuple):
    base: Floats
    heights: Floats
    closed: bool
    outer: bool
    filling: str

    @classmethod
    def of(cls, element: Element, base: Floats, heights: Floats) -> "Outline":
        closed, outer = (word(element, name) not in ("false", "0") for name in ("closed", "outer"))
        return cls(base, heights, closed and len(base) > 2, outer, word(element, "fillType"))

    @property
    def top(self) -> Floats:
        return self.base + np.outer(self.heights, (0, 0, 1))

    @property
    def order(self) -> list[int]:
        """The corners that its walls go through."""
        return [*range(len(self.base)), *[0] * self.closed]

    def surrounds(self, other: "Outline") -> bool:
        spokes = (self.base - other.base.mean(axis=0))[:, :2] @ (1, 1j)
        return bool(abs(np.angle(np.roll(spokes, 1) * spokes.conj()).sum()) > np.pi)


def add_outlines(parts: Parts, part: str, material: str, outlines: Sequence[Outline]) -> None:
    """An inner outline is a hole in the roof around it, which its own filling may close."""
    holes = [own for own in outlines if own.closed and not own.outer]
    parts.count(len(holes) * len(outlines) / 10)
    for own in outlines:
        parts.add(part, material, sheet(np.stack([own.base, own.top], axis=1)[own.order]))
        if own.closed and (own.outer or own.filling):
            tops = [own.top, *(hole.top for hole in holes if own.outer and own.surrounds(hole))]
            vertices, ends = np.concatenate(tops), np.cumsum([len(top) for top in tops])
            rings = np.split(np.arange(len(vertices)), ends[:-1])
            roof = Solid(vertices, triangulated_with_holes(vertices, rings))
            parts.add(part, MATERIALS.get(own.filling, material), roof)
