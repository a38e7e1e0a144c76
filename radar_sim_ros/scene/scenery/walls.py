"""A wall with recessed windows and doors."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from radar_sim_ros.scene.scenery.batch import Site


class Opening(NamedTuple):
    start: float
    end: float
    sill: float
    head: float
    recess: float
    """Metres along y from the wall's face to the pane or door."""
    material: str | None
    """That of the pane or door. None leaves it open."""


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
            across, up, inward = (end - start, 0, 0), (0, 0, head - sill), (0, recess, 0)
            for x in (start, end):
                site.sheet(material, (x, 0, sill), inward, up)
            for z in (sill, head) if sill else (head,):
                site.sheet(material, (start, 0, z), across, inward)
            if filling:
                site.sheet(filling, (start, recess, sill), across, up)
        face(left, right, level, height)
    face(reached, length, 0, height)


def _place(opening: Opening) -> tuple[float, float]:
    return round((opening.start + opening.end) / 2, 6), opening.sill
