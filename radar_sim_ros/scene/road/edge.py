"""The streets that a roadside is generated for, and places beside them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from random import Random

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.settings import Vector
from radar_sim_ros.scene.assets import ASSETS
from radar_sim_ros.scene.road.kinds import Roadside
from radar_sim_ros.scene.road.line import Line
from radar_sim_ros.scene.scenery.batch import Batch, Site, Span
from radar_sim_ros.scene.scenery.footprints import Footprints, Rectangle
from radar_sim_ros.scene.scenery.pieces import Piece

PANEL = 3.0
"""Metres. What follows a bend is made of straight pieces of about this length."""
BICYCLE = "parked_bicycle"
PARKED = {"hatchback": 30, "saloon": 18, "estate": 18, "suv": 22, "van": 9, "pickup": 3}
"""How common each body shape is."""


@dataclass(frozen=True, eq=False)
class Street:
    """A paved strip. Each pair is for the left and the right, as seen from the line's start."""

    line: Line
    half_widths: tuple[float | Floats, float | Floats]
    """Metres from the line to the edge of the paving: one value, or one for each point."""
    sides: tuple[Roadside | None, Roadside | None]
    gaps: tuple[Sequence[Span], Sequence[Span]] = ((), ())
    """Intervals along the line that are kept clear. Other streets' paving is kept clear anyway."""
    signals: Sequence[tuple[float, int]] = ()
    """Traffic lights: the distance along the line, and the side, which is 0 for the left."""
    keeps_left: bool = False


@dataclass
class Land:
    """What all the sides of a set of streets share."""

    batch: Batch
    paved: Footprints = field(default_factory=Footprints)
    """The carriageways and the gaps, where nothing stands."""
    margins: Footprints = field(default_factory=Footprints)
    """Parking strips, verges and pavements."""
    pavements: Footprints = field(default_factory=Footprints)
    """The part of `margins` that is built up: kerbs, verges and pavements."""
    things: Footprints = field(default_factory=Footprints)
    pieces: dict[str, list[Piece]] = field(default_factory=dict)

    def claim(self, area: Rectangle) -> bool:
        """Take an area that may lie on a pavement."""
        return self.things.claim(area, self.paved)

    def claim_plot(self, area: Rectangle) -> bool:
        """Take an area behind the pavements."""
        return self.things.claim(area, self.margins, self.paved)

    def place(
        self, name: str, asset: str, site: Site, size: Vector | None = None, parked: bool = False
    ) -> None:
        """Add an object that has a label of its own."""
        yaw = math.atan2(site.axis.imag, site.axis.real)
        piece = Piece(asset, site.place, yaw, size, site.z, gives_way=parked)
        self.pieces.setdefault(name, []).append(piece)

    def park(self, asset: str, site: Site, on_plot: bool = False) -> None:
        area = site.area(*ASSETS[asset].size[:2]).grown(0.05)
        keep_off = [self.margins] if on_plot else [] if asset == BICYCLE else [self.pavements]
        if self.things.claim(area, self.paved, *keep_off):
            self.place("bicycle" if asset == BICYCLE else "parked", asset, site, parked=True)


class Edge:
    """One edge of a street's paving. A place is `s` metres along the line, and `out` from it."""

    def __init__(self, street: Street, side: int, batch: Batch, seed: str) -> None:
        line, self._batch, self._seed = street.line, batch, seed
        self.street, self.side, self.length = street, side, line.length
        self._gain_db = keys.fittings_db if (keys := street.sides[side]) else 0.0
        self._steps = math.ceil(line.length)
        sign = -1 if side else 1
        left, right = (np.broadcast_to(width, len(line.points)) for width in street.half_widths)
        columns = (
            line.offset(sign * (right if side else left)).points,
            sign * line.directions,
            line.heights,
            left + right,
        )
        even = np.linspace(0, line.length, self._steps + 1)
        # Python numbers are many times faster than one-element arrays.
        self._points, self._axes, self._heights, self._widths = (
            np.asarray(np.interp(even, line.metres, column)).tolist() for column in columns
        )

    def random(self, purpose: str) -> Random:
        """Return a generator for one kind of thing, which the amounts of others do not affect."""
        return Random(f"{self._seed} {self.side} {purpose}")

    def _step(self, s: float) -> tuple[int, float]:
        steps = s / self.length * self._steps
        step = min(max(int(steps), 0), self._steps - 1)
        return step, steps - step

    def site(self, s: float, out: float, z: float = 0.0) -> Site:
        """Return a site whose y points away from the street."""
        step, share = self._step(s)
        place, axis, height = (
            values[step] + share * (values[step + 1] - values[step])
            for values in (self._points, self._axes, self._heights)
        )
        axis = axis / abs(axis) if axis else 1
        return Site(self._batch, place + 1j * axis * out, axis, height + z, self._gain_db)

    def paved_width(self, s: float) -> float:
        return float(self._widths[self._step(s)[0]])

    def point(self, s: float, out: float, z: float) -> Vector:
        site = self.site(s, out, z)
        return site.place.real, site.place.imag, site.z

    def area(self, span: Span, near: float, far: float) -> Rectangle:
        """Return the rectangle along a short span, between two distances from the edge."""
        start, end = (self.site(s, (near + far) / 2).place for s in span)
        return Rectangle.between(start, end, far - near)

    def panels(self, span: Span, out: float, z: float = 0.0) -> Iterator[tuple[Site, float]]:
        """Yield the middle and the length of each straight piece of a row."""
        for ends in divided(span):
            start, end = (self.site(s, out, z) for s in (ends[::-1] if self.side else ends))
            area = Rectangle.between(start.place, end.place, 0)
            if area.length > 0.5:
                level = (start.z + end.z) / 2
                yield Site(self._batch, area.centre, area.axis, level, self._gain_db), area.length


def divided(span: Span, step: float = PANEL) -> Iterator[Span]:
    """Divide a span into equal parts of about `step`."""
    start, end = span
    count = max(round((end - start) / step), 1)
    return pairwise(start + (end - start) * n / count for n in range(count + 1))


def stretches(random: Random, span: Span, shortest: float, longest: float) -> Iterator[Span]:
    """Divide a span into parts of random lengths."""
    start, end = span
    while start < end:
        stop = start + random.uniform(shortest, longest)
        stop = end if stop > end - shortest / 2 else stop
        yield start, stop
        start = stop


def scattered(random: Random, span: Span, per_100_m: float) -> Iterator[float]:
    """Yield independent places along a span."""
    s, end = span
    while per_100_m and (s := s + 100 * random.expovariate(1) / per_100_m) < end:
        yield s


def one_of(random: Random, density: float, **shares: float) -> str | None:
    """Choose by shares, or choose none. Shares that add up to more than 1 are scaled down."""
    weights = [density * share for share in shares.values()]
    return random.choices([*shares, None], [*weights, max(1 - sum(weights), 0)])[0]


def body_shape(random: Random) -> str:
    return random.choices(list(PARKED), list(PARKED.values()))[0]
