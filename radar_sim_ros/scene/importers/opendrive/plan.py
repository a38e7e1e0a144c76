"""A road's reference line, seen from above, as a table that is fine enough to interpolate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np
from numpy.polynomial.polynomial import polyder, polyval

from radar_sim_ros.base.arrays import Complexes, Floats
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.importers.opendrive.records import number, word

STEP, TURN = 0.5, 0.01
"""The most metres and radians between samples. A chord is then within 0.7 mm of its arc."""
MAX_TURN = 1000.0
"""Radians in one geometry."""
OVERRUN = 1e6
"""Metres for which the line goes straight on past each end."""
SHAPES = ("line", "arc", "spiral", "poly3", "paramPoly3")

Samples = tuple[Floats, Complexes, Floats]
"""Distances, points and headings, from the start of a geometry and in its own frame."""


@dataclass(frozen=True, eq=False)
class Plan:
    stations: Floats
    points: Complexes
    headings: Floats

    @classmethod
    def of(cls, geometries: Sequence[Element]) -> "Plan":
        pieces = []
        for geometry in sorted(geometries, key=lambda own: number(own, "s")):
            if (length := number(geometry, "length")) > 0:
                s, x, y, heading = (number(geometry, name) for name in ("s", "x", "y", "hdg"))
                along, points, turned = _samples(geometry, length)
                placed = complex(x, y) + points * np.exp(1j * heading)
                pieces.append((s + along, placed, heading + turned))
        if not pieces:
            raise UserError("has no <geometry> with a length in its <planView>")
        stations, points, headings = map(np.concatenate, zip(*pieces, strict=True))
        # Where a geometry is longer than the room that it has, the next one wins.
        stations = np.minimum.accumulate(stations[::-1])[::-1]
        before, after = points[[0, -1]] + np.exp(1j * headings[[0, -1]]) * (-OVERRUN, OVERRUN)
        return cls(
            np.hstack([stations[0] - OVERRUN, stations, stations[-1] + OVERRUN]),
            np.hstack([before, points, after]),
            np.unwrap(np.hstack([headings[0], headings, headings[-1]])),
        )

    def __call__(self, s: Floats) -> tuple[Complexes, Floats]:
        """Return the points, as x + iy, and the headings."""
        return np.interp(s, self.stations, self.points), np.interp(s, self.stations, self.headings)


def _samples(geometry: Element, length: float) -> Samples:
    shape = next((child for child in geometry if child.tag in SHAPES), None)
    if shape is None:
        raise UserError(f"a <geometry> needs one of {', '.join(SHAPES)}")
    if shape.tag == "line":
        return _clothoid(length, 0, 0)
    if shape.tag == "arc":
        return _clothoid(length, *[number(shape, "curvature")] * 2)
    if shape.tag == "spiral":
        return _clothoid(length, number(shape, "curvStart"), number(shape, "curvEnd"))
    if shape.tag == "poly3":
        cubic = np.array([complex(name == "b", number(shape, name, 0)) for name in "abcd"])
        along, points, headings = _cubic(cubic, length, length)
        kept = np.append(along[along < length], length)
        return kept, np.interp(kept, along, points), np.interp(kept, along, headings)
    cubic = np.array([complex(*(number(shape, n + axis, 0) for axis in "UV")) for n in "abcd"])
    end = length if word(shape, "pRange") == "arclength" else 1.0
    along, points, headings = _cubic(cubic, end, length)
    return along * length / max(along[-1], 1e-12), points, headings


def _steps(length: float, turn: float) -> int:
    if turn > MAX_TURN:
        raise UserError(f"a <geometry> turns through {turn:.3g} rad; check its curvature")
    # The cap keeps the count in proportion to the length, however tight the bend.
    return math.ceil(max(length / STEP, min(turn / TURN, 32 + 10 * length / STEP)))


def _clothoid(length: float, first: float, last: float) -> Samples:
    """Sample a curve whose curvature changes evenly from `first` to `last`."""
    steps, rate = _steps(length, length * max(abs(first), abs(last))), (last - first) / length
    along, step = np.linspace(0, length, steps + 1), length / steps
    headings = along * (first + rate * along / 2)
    mean = (headings[1:] + headings[:-1]) / 2 - rate * step**2 / 12
    chords = step * np.sinc(np.diff(headings) / (2 * np.pi)) * np.exp(1j * mean)
    return along, np.append(0, np.cumsum(chords)), headings


def _cubic(cubic: Complexes, end: float, length: float) -> Samples:
    """Sample a cubic u + iv up to the parameter `end`. It is about `length` metres long."""

    def headings(steps: int) -> Floats:
        # A cubic may start or end at rest, where it has no heading.
        inside = np.linspace(0, end, steps + 1).clip(1e-6 * end, (1 - 1e-6) * end)
        return np.unwrap(np.angle(polyval(inside, polyder(cubic))))

    steps = _steps(length, 32 * np.abs(np.diff(headings(32))).max())
    points = polyval(np.linspace(0, end, steps + 1), cubic)
    return np.append(0, np.cumsum(np.abs(np.diff(points)))), points, headings(steps)
