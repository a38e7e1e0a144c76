"""A map's roads, and the surface that they define over the road coordinates s, t and h."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.scene.importers.opendrive.cross_section import CrossSection
from radar_sim_ros.scene.importers.opendrive.plan import STEP, Plan
from radar_sim_ros.scene.importers.opendrive.records import Cubics

JUST_BEFORE = 1e-4
"""Metres before the start of a record, at which the record before it still holds."""
ROLL_STEP = 0.002
"""The most radians of superelevation between two stations."""
FOOTWAYS = ("sidewalk", "walking")
NOT_CARRIAGEWAY = (*FOOTWAYS, "curb", "median", "border", "none", "shoulder")
"""The types of lane on which things may stand."""


class Kerb(NamedTuple):
    """A road mark of the type `curb`, on the outer edge of its lane."""

    start: float
    end: float
    width: float
    height: float


@dataclass(frozen=True, eq=False)
class Lane:
    """Every distance along it is the road's s."""

    id: int
    kind: str
    """Its `type`, in lower case."""
    surfaces: tuple[tuple[float, str], ...]
    """Where each `surface` of its materials starts, and its name."""
    extent: Cubics
    """Its width, or if it `has_border` the t of its outer edge."""
    has_border: bool
    heights: Floats
    """(3, records): s, and the height at the inner and the outer edge."""
    level: bool
    """Whether it is left out of the superelevation and the shape."""
    forward: bool
    """Whether its traffic goes towards greater s."""
    links: tuple[tuple[int, ...], tuple[int, ...]]
    """The lanes before and after it."""
    kerbs: tuple[Kerb, ...]

    @property
    def use(self) -> str:
        """A word that is equal for lanes between which traffic may pass."""
        if self.kind in FOOTWAYS:
            return FOOTWAYS[0]
        return self.kind if self.kind in (*NOT_CARRIAGEWAY, "biking", "parking") else "driving"

    def surface_at(self, s: float) -> str:
        index = bisect_right(self.surfaces, s, key=lambda row: row[0])
        return self.surfaces[index - 1][1] if index else ""

    def height(self, s: Floats, share: Floats) -> Floats:
        """Return the height at a share of the way from the inner edge to the outer."""
        if not self.heights.size:
            return np.zeros(np.broadcast_shapes(s.shape, share.shape))
        inner, outer = (np.interp(s, self.heights[0], row) for row in self.heights[1:])
        return np.asarray(inner + share * (outer - inner))


@dataclass(frozen=True, eq=False)
class Section:
    start: float
    end: float
    lanes: tuple[Lane, ...]
    """From right to left, without the centre lane."""
    centre_kerbs: tuple[Kerb, ...]

    @cached_property
    def centre(self) -> int:
        """The index of the centre line among the lanes' edges."""
        return sum(lane.id < 0 for lane in self.lanes)

    @cached_property
    def built(self) -> range:
        """The places in `lanes` without the outer lanes of the type `none`, which are bare land."""
        typed = [index for index, lane in enumerate(self.lanes) if lane.kind != "none"]
        if not typed:
            return range(len(self.lanes))
        return range(min(typed[0], self.centre), max(typed[-1] + 1, self.centre))

    @cached_property
    def index(self) -> dict[int, int]:
        """The place in `lanes` of each id."""
        return {lane.id: index for index, lane in enumerate(self.lanes)}


class RoadLink(NamedTuple):
    is_junction: bool
    id: str
    at_end: bool
    """Whether it meets the other road's end, and not its start."""


@dataclass(frozen=True, eq=False)
class Road:
    id: str
    length: float
    in_junction: bool
    keeps_left: bool
    plan: Plan
    elevation: Cubics
    superelevation: Cubics
    crossfall: tuple[Cubics, Cubics]
    """Radians by which the right and the left side fall away."""
    shapes: Sequence[tuple[float, Cubics]]
    """Heights over t, each at its s."""
    cross_section: CrossSection | None
    lane_offset: Cubics
    sections: tuple[Section, ...]
    links: tuple[RoadLink | None, RoadLink | None]
    """What lies before its start and after its end."""
    furniture: Element
    """Holds its objects, signals, tunnels and bridges."""

    @property
    def is_shaped(self) -> bool:
        return bool(self.shapes or self.cross_section) or any(self.crossfall)

    def section_at(self, s: float) -> Section:
        return self.sections[max(int(self._section_starts.searchsorted(s, "right")) - 1, 0)]

    @cached_property
    def _section_starts(self) -> Floats:
        return np.array([section.start for section in self.sections])

    @cached_property
    def _stations(self) -> Floats:
        cubics = [self.elevation, self.superelevation, self.lane_offset, *self.crossfall]
        cubics += self.cross_section.cubics if self.cross_section else []
        starts = [own.starts for own in cubics] + [np.array([s for s, _ in self.shapes])]
        for lane in {lane for section in self.sections for lane in section.lanes}:
            starts += [lane.extent.starts, lane.heights[0]]
        breaks = np.concatenate([*starts, self._section_starts])
        even = np.linspace(0, self.length, math.ceil(self.length / STEP) + 1)
        rolled = np.append(0, np.cumsum(np.abs(np.diff(self.superelevation(even))).clip(0, 0.05)))
        rolling = np.interp(np.arange(ROLL_STEP, rolled[-1], ROLL_STEP), rolled, even)
        own = self.plan.stations
        # The road may be longer than its geometries.
        extra = even[(even < own[1]) | (even > own[-2])]
        found = np.sort(np.concatenate([own, extra, rolling, breaks, breaks - JUST_BEFORE]))
        return found[np.diff(found, append=np.inf) > JUST_BEFORE / 2]

    def stations(self, start: float, end: float) -> Floats:
        """Return values of s from `start` to `end`, between which the road is nearly straight."""
        margin = 2 * JUST_BEFORE
        first, last = self._stations.searchsorted([start + margin, end - margin])
        return np.hstack([start, self._stations[first:last], end])

    def edges(self, section: Section, s: Floats) -> Floats:
        """Return the t of the lanes' edges, as (s, lanes + 1) from right to left."""
        s = np.minimum(s, max(section.end - JUST_BEFORE, section.start))
        t = np.empty((len(section.lanes) + 1, len(s)))
        t[section.centre] = self.lane_offset(s)
        right = ((n, n + 1, n, -1) for n in reversed(range(section.centre)))
        left = ((n, n, n + 1, 1) for n in range(section.centre, len(section.lanes)))
        for index, inner, outer, sign in (*right, *left):
            lane = section.lanes[index]
            width = sign * (lane.extent(s) - t[inner]) if lane.has_border else lane.extent(s)
            t[outer] = t[inner] + sign * np.maximum(width, 0)
        return t.T

    def points(self, section: Section, s: Floats, t: Floats, h: Floats | float = 0.0) -> Floats:
        """Return the (s, n, 3) points at `t` (s, n) and `h`. Lane heights are not added."""
        place, heading = self.plan(s)
        s = s.clip(0, self.length)  # An object may reach past an end, where no height is defined.
        pitch, roll = np.arctan(self.elevation.slope(s)), self.superelevation(s)
        banked = self._short_of_level_lanes(section, s, t)
        above = self._shape(s, banked) + h * (banked == t)
        cos, sin = np.cos(roll)[:, None], np.sin(roll)[:, None]
        left, up = banked * cos - above * sin + t - banked, banked * sin + above * cos
        flat = (1j * left - up * np.sin(pitch)[:, None]) * np.exp(1j * heading)[:, None]
        flat += place[:, None]
        z = self.elevation(s)[:, None] + up * np.cos(pitch)[:, None] + h * (banked != t)
        return np.stack([flat.real, flat.imag, z], axis=-1)

    def surface(self, section: Section, s: Floats, t: Floats) -> Floats:
        """Return `points` on top of whichever lane is at each `t`."""
        h = np.zeros(t.shape)
        if raised := [(n, lane) for n, lane in enumerate(section.lanes) if lane.heights.size]:
            edges = self.edges(section, s)
            for index, lane in raised:
                low, high = edges[:, index, None], edges[:, index + 1, None]
                share = (t - low) / np.maximum(high - low, 1e-9)
                own = lane.height(s[:, None], share if lane.id > 0 else 1 - share)
                h = np.where((low <= t) & (t < high), own, h)
        return self.points(section, s, t, h)

    def along(self, s: Floats, t: Floats) -> Floats:
        """Return `points` at rising `s`, through any number of lane sections."""
        cuts = s.searchsorted(self._section_starts[1:])
        spans = zip(self.sections, [0, *cuts], [*cuts, len(s)], strict=True)
        return np.concatenate([self.points(own, s[a:b], t[a:b]) for own, a, b in spans if a < b])

    def place(self, s: float, t: float) -> tuple[Floats, float]:
        """Return one of `points`, and the road's heading there."""
        point = self.points(self.section_at(s), np.array([s]), np.array([[t]]))[0, 0]
        return point, float(self.plan(np.array(s))[1])

    def is_carriageway(self, s: float, t: float) -> bool:
        section = self.section_at(s)
        index = self.edges(section, np.array([s]))[0].searchsorted(t) - 1
        return 0 <= index < len(section.lanes) and section.lanes[index].kind not in NOT_CARRIAGEWAY

    def _short_of_level_lanes(self, section: Section, s: Floats, t: Floats) -> Floats:
        if not (level := [n for n, lane in enumerate(section.lanes) if lane.level]):
            return t
        edges = self.edges(section, s)
        if right := [n for n in level if n < section.centre]:
            t = np.maximum(t, edges[:, right[-1] + 1, None])
        if left := [n for n in level if n >= section.centre]:
            t = np.minimum(t, edges[:, left[0], None])
        return t

    def _shape(self, s: Floats, t: Floats) -> Floats:
        """Return the height that the lateral profile adds. Shapes blend linearly in s."""
        h = self.cross_section(s, t) if self.cross_section else np.zeros(t.shape)
        for sign, crossfall in zip((-1, 1), self.crossfall, strict=True):
            if crossfall:
                h -= np.tan(crossfall(s))[:, None] * np.maximum(sign * t, 0)
        if self.shapes:
            place = np.interp(s, [own for own, _ in self.shapes], range(len(self.shapes)))
            for index in range(int(place.min()), int(np.ceil(place.max())) + 1):
                shape, weight = self.shapes[index][1], np.maximum(1 - np.abs(place - index), 0)
                h += weight[:, None] * shape(np.maximum(t, shape.starts[0]))
        return h


class Connection(NamedTuple):
    """A way from a road into a junction."""

    road: str
    at_end: bool
    lanes: tuple[tuple[int, int], ...]
    """Pairs of a lane of the incoming road and a lane of `road`."""


class Offset(NamedTuple):
    """Relates a map's coordinates to those of its projection."""

    x: float
    y: float
    z: float
    hdg: float


@dataclass(frozen=True, eq=False)
class Network:
    roads: Mapping[str, Road]
    connections: Mapping[tuple[str, str], Sequence[Connection]]
    """By the ids of the junction and the incoming road."""
    offset: Offset | None
    has_projection: bool
    unread: Counter[str]
    """The elements that would change its surfaces and are not read, by their description."""
