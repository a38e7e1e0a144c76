"""A wall with recessed windows and doors."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from radar_sim_ros.base.settings import Vector
from radar_sim_ros.scene.scenery.batch import Site

SPLAY = 0.3
"""How much a recess narrows for each metre of its depth. Right angles would make every pane a
corner reflector, which is slow to trace and far stronger than a real, inexact one."""


class Opening(NamedTuple):
    start: float
    end: float
    sill: float
    head: float
    recess: float
    """Metres along y from the wall's face to the pane or door."""
    material: str
    """That of the pane or door."""


def pierced_wall(
    site: Site, material: str, length: float, height: float, openings: Iterable[Opening]
) -> None:
    """Build a wall from the site along x. Openings are side by side, or exactly in columns."""

    def face(start: float, end: float, base: float, top: float) -> None:
        if end > start and top > base:
            site.sheet(material, (start, 0, base), (end - start, 0, 0), (0, 0, top - base))

    reached = 0.0
    for _, grouped in groupby(sorted(openings, key=_place), key=lambda own: _place(own)[0]):
        column = list(grouped)
        left, right = min(own.start for own in column), max(own.end for own in column)
        face(reached, left, 0, height)
        reached, level = right, 0.0
        for start, end, sill, head, recess, filling in column:
            face(left, right, level, sill)
            face(left, start, sill, head)
            face(end, right, sill, head)
            level = head
            inset = SPLAY * recess
            mouth = _ring(start, end, 0, sill, head)
            back = _ring(start + inset, end - inset, recess, sill and sill + inset, head - inset)
            for side in range(4) if sill else (0, 2, 3):
                site.quad(material, mouth[side - 1], mouth[side], back[side], back[side - 1])
            site.quad(filling, *back)
        face(left, right, level, height)
    face(reached, length, 0, height)


def _place(opening: Opening) -> tuple[float, float]:
    return round((opening.start + opening.end) / 2, 6), opening.sill


def _ring(start: float, end: float, y: float, sill: float, head: float) -> list[Vector]:
    return [(start, y, sill), (end, y, sill), (end, y, head), (start, y, head)]
