"""Build a road's objects: boxes, cylinders and outlines, alone, repeated or continuous."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from random import Random
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.settings import Vector
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.assets import ASSETS
from radar_sim_ros.scene.assets.solids import Solid, cuboid, loft, rings_about_z
from radar_sim_ros.scene.importers.opendrive.grids import needed_rows, sheet
from radar_sim_ros.scene.importers.opendrive.network import Road
from radar_sim_ros.scene.importers.opendrive.parts import MATERIALS, Parts
from radar_sim_ros.scene.importers.opendrive.records import in_road, number, word
from radar_sim_ros.scene.importers.polygons import triangulated_with_holes
from radar_sim_ros.scene.road import furniture
from radar_sim_ros.scene.road.edge import PANEL


class Kind(NamedTuple):
    part: str
    material: str
    size: Vector
    """The length, width and height of an object that states none."""


POLE = Kind("poles", "rough_metal", (0.08, 0.08, 2.5))
RAIL = Kind("barriers", "rough_metal", (2, 0.08, 0.75))
FENCE = Kind("fences", "rough_metal", (2, 0.06, 1.2))
BUSH = Kind("vegetation", "vegetation", (1, 1, 1.5))
TREE = Kind("trees", "vegetation", (4, 4, 6.5))
BUILDING = Kind("buildings", "brick", (12, 10, 9))
GANTRY = Kind("gantries", "rough_metal", (0.4, 10, 7))
OTHER = Kind("objects", "rough_metal", (0.3, 0.3, 1))
KINDS = {
    **dict.fromkeys(("pole", "streetlamp", "rail-pole"), POLE),
    **dict.fromkeys(("barrier", "soundbarrier"), Kind("barriers", "concrete", (2, 0.3, 0.9))),
    **dict.fromkeys(("car", "van", "bus"), Kind("vehicles", "car_paint", (4.5, 1.8, 1.5))),
    "guide-post": Kind("poles", "plastic", (0.1, 0.1, 1)),
    "railing": RAIL,
    "vegetation": BUSH,
    "tree": TREE,
    "building": BUILDING,
    "gantry": GANTRY,
    "trafficisland": Kind("kerbs", "concrete", (2, 1, 0.12)),
}
"""By `type`. `rail-pole` and `guide-post` are esmini's."""
BARRIERS = {"guardrail": RAIL, "fence": FENCE, "railing": FENCE, "hedge": BUSH}
"""By `subtype`."""
MARKINGS = ("crosswalk", "parkingspace", "roadmark", "patch", "roadsurface", "wind")
"""The types that are painted on the road, or are no body at all."""
MAX_OBJECT_SIZE = 2000.0
MAX_LEAVES = 150
"""Clusters in one plant."""
CYLINDER = loft(rings_about_z([(0.5, 0), (0.5, 1)], 12))
BOX = cuboid((1, 1, 1)).placed(offset=(0, 0, 0.5))


@dataclass(frozen=True)
class _Placed:
    """An object's place and size. A size of 0 is one that the map does not state."""

    s: float
    t: float
    zOffset: float
    length: float
    width: float
    height: float
    radius: float

    def size(self, kind: Kind) -> Floats:
        across = [own or 2 * self.radius for own in (self.length, self.width)]
        size = np.abs([*across, self.height])
        if size.max() > MAX_OBJECT_SIZE:
            raise UserError(
                f"an <object> is {size.max():g} m across, over the limit of {MAX_OBJECT_SIZE:g}"
            )
        return np.where(size > 0, size, kind.size)


def add_objects(parts: Parts, road: Road) -> None:
    with in_road(road.id):
        for element in road.furniture.iterfind("object"):
            if word(element, "type") not in MARKINGS:
                _Object(parts, road, element).build()


def rotation_of(element: Element, heading: float) -> Floats:
    """Return the axes of an object or a signal. Its pitch and roll are from the horizontal."""
    angles = heading, number(element, "pitch", 0), number(element, "roll", 0)
    return np.asarray(Rotation.from_euler("ZYX", angles).as_matrix())


class _Object:
    def __init__(self, parts: Parts, road: Road, element: Element) -> None:
        self._parts, self._road, self._element = parts, road, element
        self._kind = KINDS.get(word(element, "type"), OTHER)
        if word(element, "type") == "barrier":
            self._kind = BARRIERS.get(word(element, "subtype"), self._kind)
        surface = next((word(own, "surface") for own in element.iterfind("material")), "")
        self._material = MATERIALS.get(surface, self._kind.material)
        self._outlines = [*element.iterfind("outline"), *element.iterfind("outlines/outline")]
        self._own = _Placed(*(number(element, name, 0) for name in _Placed.__annotations__))

    def build(self) -> None:
        repeats = [own for own in self._element.iterfind("repeat") if number(own, "length", 0) > 0]
        if not repeats:
            self._parts.count(1)
            self._single(self._own)
        for repeat in repeats:
            start, length = number(repeat, "s", self._own.s), number(repeat, "length")
            first, last = max(start, 0), min(start + length, self._road.length)
            if first > last:
                continue
            if (distance := number(repeat, "distance", 0)) > 0:
                self._parts.count((last - first) / distance + 1)
                steps = range(math.ceil((first - start) / distance), _fits(last - start, distance))
                for step in steps:
                    self._single(self._repeated(repeat, start + step * distance))
            elif first < last:
                self._parts.count((last - first) / 10 + 1)
                self._continuous(self._repeated(repeat, first), self._repeated(repeat, last))

    def _repeated(self, repeat: Element, s: float) -> _Placed:
        share = (s - number(repeat, "s", self._own.s)) / number(repeat, "length")
        values = {}
        for name, own in list(vars(self._own).items())[1:]:
            start, end = (number(repeat, name + side, own) for side in ("Start", "End"))
            values[name] = start + share * (end - start)
        return _Placed(s, **values)

    def _add(self, solid: Solid) -> None:
        self._parts.add(self._kind.part, self._material, solid)

    def _single(self, placed: _Placed) -> None:
        kind, size = self._kind, placed.size(self._kind)
        foot, heading = self._road.place(placed.s, placed.t)
        foot[2] += placed.zOffset
        heading += number(self._element, "hdg", 0)
        axes = rotation_of(self._element, heading)
        if kind.part == POLE.part:
            self._parts.posts.append(foot)
        if self._outlines and kind != TREE:
            for outline in self._outlines:
                self._outline(outline, placed, foot, axes)
        elif kind in (TREE, BUSH, FENCE):
            self._see_through(foot, heading, size)
        elif placed.height or not (placed.length and placed.width):
            is_round = placed.radius or (kind.part == POLE.part and not placed.length)
            for material, solid in self._solids(size, bool(is_round)):
                moved = Solid(solid.vertices @ axes.T + foot, solid.triangles)
                self._parts.add(kind.part, material, moved)

    def _solids(self, size: Floats, is_round: bool) -> Iterator[tuple[str, Solid]]:
        """Yield what stands for the object's box or cylinder, in its own frame."""
        if is_round:
            yield self._material, CYLINDER.placed(size)
        elif self._kind == BUILDING:
            for own in ASSETS["building"].links(size)[0].surfaces:
                material = self._material if own.material == BUILDING.material else own.material
                yield str(material), Solid(own.vertices, own.triangles)
        elif self._kind == GANTRY:
            span, thickness = np.eye(3)[size[:2].argmax()], min(*size, 0.4)
            for end in (-0.5, 0.5):
                leg = (thickness, thickness, size[2] - thickness)
                yield self._material, BOX.placed(leg, end * span * (size - thickness))
            beam = np.where(span, size, thickness)
            yield self._material, BOX.placed(beam, (0, 0, size[2] - thickness))
        else:
            yield self._material, BOX.placed(size)

    def _see_through(self, foot: Floats, heading: float, size: Floats) -> None:
        """Build a plant or a fence, which is not solid."""
        site, (length, width, height) = self._parts.site(self._kind.part, foot, heading), size
        if self._kind == FENCE:
            self._parts.count(length / PANEL)
            furniture.fence(site, Random(f"{foot.round(2)}"), length, height, "railings")
            return
        base = 0.35 * height * (self._kind == TREE)
        if base:
            site.post("bark", 0.035 * min(length, width), 2 * base)
        count = min(round(8 + 9 * max(length, width) * min(height, 1.5)), MAX_LEAVES)
        site.leaves(length, width, (base, height), count, boxy=not base)

    def _continuous(self, first: _Placed, last: _Placed) -> None:
        """Sweep the object's width and height along the road."""
        s = self._road.stations(first.s, last.s)
        # A wall may taper to nothing.
        kind = self._kind._replace(size=(0, 0, 0))
        ends = np.array([[own.t, own.zOffset, *own.size(kind)[1:]] for own in (first, last)])
        ends[:, 2:] = np.where(ends[:, 2:].any(axis=0), ends[:, 2:], self._kind.size[1:])
        t, lift, width, height = (np.interp(s, s[[0, -1]], own)[:, None] for own in ends.T)
        if self._kind in (TREE, BUSH, FENCE):
            rows = np.hstack([self._road.along(s, t)[:, 0] + lift * (0, 0, 1), width, height])
            cuts = np.linspace(s[0], s[-1], math.ceil((s[-1] - s[0]) / PANEL) + 1)
            self._panels(np.column_stack([np.interp(cuts, s, own) for own in rows.T]))
            return
        rings = self._road.along(s, t + width * (-0.5, 0.5, 0.5, -0.5))
        rings[..., 2] += lift + height * (0, 0, 1, 1)
        rings = rings[needed_rows(rings, twist=False)]
        # `loft` tells inside from outside best near the origin.
        self._add(loft(rings - rings[0, 0]).placed(offset=rings[0, 0]))

    def _panels(self, rows: Floats) -> None:
        """Build a hedge or a fence through rows of x, y, z, width and height."""
        for one, other in pairwise(rows):
            middle, (x, y) = (one + other) / 2, (other - one)[:2]
            if (length := math.hypot(x, y)) > 0 and middle[3:].all():
                self._see_through(middle[:3], math.atan2(y, x), np.array([length, *middle[3:]]))

    def _outline(self, outline: Element, placed: _Placed, foot: Floats, axes: Floats) -> None:
        corners = [own for own in outline if own.tag in ("cornerRoad", "cornerLocal")]
        self._parts.count(len(corners) / 10)
        heights = np.array([number(own, "height", 0) for own in corners])
        if len(corners) < 2 or not heights.any():
            return
        base = np.array([self._corner(own, placed, foot, axes) for own in corners])
        top = base + np.outer(heights, (0, 0, 1))
        closed = word(outline, "closed") != "false" and len(corners) > 2
        order = [*range(len(corners)), *[0] * closed]
        if self._kind in (BUSH, FENCE):
            widths = np.full(len(base), self._kind.size[1])
            self._panels(np.column_stack([base, widths, heights])[order])
            return
        self._add(sheet(np.stack([base, top], axis=1)[order]))
        if closed:
            roof = Solid(top, triangulated_with_holes(top, [np.arange(len(top))]))
            material = MATERIALS.get(word(outline, "fillType"), self._material)
            self._parts.add(self._kind.part, material, roof)

    def _corner(self, corner: Element, placed: _Placed, foot: Floats, axes: Floats) -> Floats:
        if corner.tag == "cornerLocal":
            return np.asarray(foot + axes @ [number(corner, name, 0) for name in "uvz"])
        s = number(corner, "s") + placed.s - self._own.s
        t = number(corner, "t") + placed.t - self._own.t
        return self._road.place(s, t)[0] + (0, 0, number(corner, "dz", 0))


def _fits(length: float, distance: float) -> int:
    """Return how many objects stand on a length, counting one at each end."""
    return math.floor(length / distance + 1e-9) + 1
