"""Build a road's objects: boxes, cylinders, outlines and skeletons, alone or repeated."""

import math
from dataclasses import dataclass
from itertools import pairwise
from random import Random
from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.assets.solids import Solid, cuboid, loft, rings_about_z, rod
from radar_sim_ros.scene.dynamic_objects import dynamic_model
from radar_sim_ros.scene.importers.opendrive.grids import needed_rows
from radar_sim_ros.scene.importers.opendrive.kinds import (
    BUSH,
    FENCE,
    GANTRY,
    MARKINGS,
    POLE,
    TREE,
    UNKNOWN,
    Kind,
    kind_of,
)
from radar_sim_ros.scene.importers.opendrive.network import Road
from radar_sim_ros.scene.importers.opendrive.outlines import Outline, add_outlines
from radar_sim_ros.scene.importers.opendrive.parts import MATERIALS, Parts
from radar_sim_ros.scene.importers.opendrive.records import in_road, is_set, number, word
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.road import furniture
from radar_sim_ros.scene.road.edge import PANEL

MAX_OBJECT_SIZE = 2000.0
MAX_LEAVES = 150
"""Clusters in one plant."""
SIDES, ROD_RADIUS = 12, 0.05
CYLINDER = loft(rings_about_z([(0.5, 0), (0.5, 1)], SIDES))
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


class _Chord:
    """Takes the place of the road for a repeat that goes straight from its start to its end."""

    def __init__(self, road: Road, first: _Placed, last: _Placed) -> None:
        self._s, self._t = (first.s, last.s), (first.t, last.t)
        self._ends = np.array([road.place(own.s, own.t)[0] for own in (first, last)])
        self._heading = math.atan2(*(self._ends[1] - self._ends[0])[1::-1])

    def along(self, s: Floats, t: Floats) -> Floats:
        line = np.column_stack([np.interp(s, self._s, own) for own in self._ends.T])
        left = np.array([-math.sin(self._heading), math.cos(self._heading), 0])
        return line[:, None] + (t - np.interp(s, self._s, self._t)[:, None])[..., None] * left

    def place(self, s: float, t: float) -> tuple[Floats, float]:
        return self.along(np.array([s]), np.array([[t]]))[0, 0], self._heading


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
        self._kind, self._is_typed = kind_of(element) or UNKNOWN, bool(kind_of(element))
        self._line: Road | _Chord = road
        surface = next((word(own, "surface") for own in element.iterfind("material")), "")
        self._material = MATERIALS.get(surface, self._kind.material)
        self._outlines = [*element.iterfind("outline"), *element.iterfind("outlines/outline")]
        self._skeleton = [
            vertices
            for line in element.iterfind("skeleton/polyline")
            if len(vertices := [own for own in line if own.tag.startswith("vertex")]) > 1
        ]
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
            self._line = self._road
            if is_set(repeat, "detachFromReferenceLine"):
                ends = (self._repeated(repeat, s) for s in (start, start + length))
                self._line = _Chord(self._road, *ends)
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
            if name not in ("t", "zOffset") and not (start or end):
                start = end = own
            values[name] = start + share * (end - start)
        return _Placed(s, **values)

    def _add(self, solid: Solid) -> None:
        self._parts.add(self._kind.part, self._material, solid)

    def _single(self, placed: _Placed) -> None:
        kind, size = self._kind, placed.size(self._kind)
        foot, heading = self._line.place(placed.s, placed.t)
        foot[2] += placed.zOffset
        heading += number(self._element, "hdg", 0)
        pose = State(foot, self._axes(placed, heading))
        if kind.part == POLE.part:
            self._parts.posts.append(foot)
        if kind != TREE and (self._outlines or self._skeleton):
            self._add_outlines(placed, pose)
            self._add_skeleton(placed, pose)
        elif kind in (TREE, BUSH, FENCE):
            self._see_through(foot, heading, size)
        elif self._is_typed or placed.height:
            self._fill(pose, size, bool(placed.radius))
        elif not (placed.length or placed.width or placed.radius):  # A flat one is paint.
            if self._road.is_carriageway(placed.s, placed.t):
                self._parts.left_out["objects of no type or size in a traffic lane"] += 1
            else:
                self._fill(pose, size, is_round=False)

    def _axes(self, placed: _Placed, heading: float) -> Floats:
        if not is_set(self._element, "perpToRoad"):
            return rotation_of(self._element, heading)
        steps = np.array([-0.05, 0.05])
        (a, b), (c, d) = self._road.along(placed.s + steps, np.tile(placed.t + steps, (2, 1)))
        up = np.cross(c - b, d - a)
        left = np.cross(up, (math.cos(heading), math.sin(heading), 0))
        axes = np.column_stack([np.cross(left, up), left, up])
        return np.asarray(axes / np.linalg.norm(axes, axis=0))

    def _fill(self, pose: State, size: Floats, is_round: bool) -> None:
        """Build what stands for the object's bounding box or cylinder."""
        kind = self._kind
        if kind.part == POLE.part:
            # The box of a lamp includes its arm.
            solids = [CYLINDER.placed((min(size[:2]), min(size[:2]), size[2]))]
        elif is_round:
            solids = [CYLINDER.placed(size)]
        elif kind.asset:
            model = dynamic_model(kind.asset, tuple(size.tolist()))
            self._parts.add_model(kind.part, model, pose, {kind.material: self._material})
            return
        elif kind == GANTRY:
            span, thickness = np.eye(3)[size[:2].argmax()], min(*size, 0.4)
            leg = (thickness, thickness, size[2] - thickness)
            solids = [BOX.placed(leg, end * span * (size - thickness)) for end in (-0.5, 0.5)]
            solids.append(BOX.placed(np.where(span, size, thickness), (0, 0, leg[2])))
        else:
            solids = [BOX.placed(size)]
        for solid in solids:
            self._add(Solid(pose.to_parent(solid.vertices), solid.triangles))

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
            rows = np.hstack([self._line.along(s, t)[:, 0] + lift * (0, 0, 1), width, height])
            cuts = np.linspace(s[0], s[-1], math.ceil((s[-1] - s[0]) / PANEL) + 1)
            self._panels(np.column_stack([np.interp(cuts, s, own) for own in rows.T]))
            return
        rings = self._line.along(s, t + width * (-0.5, 0.5, 0.5, -0.5))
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

    def _add_outlines(self, placed: _Placed, pose: State) -> None:
        outlines = []
        listed = [[own for own in n if own.tag.startswith("corner")] for n in self._outlines]
        has_heights = any(number(own, "height", 0) for corners in listed for own in corners)
        # Corners often leave the height to the object.
        usual = 0 if has_heights else placed.height or self._is_typed * self._kind.size[2]
        for element, corners in zip(self._outlines, listed, strict=True):
            self._parts.count(len(corners) / 10)
            heights = np.array([number(own, "height", 0) + usual for own in corners])
            if len(corners) > 1 and heights.any():
                base = np.array([self._corner(own, placed, pose) for own in corners])
                outlines.append(Outline.of(element, base, heights))
        if self._kind not in (BUSH, FENCE):
            add_outlines(self._parts, self._kind.part, self._material, outlines)
            return
        for own in outlines:
            widths = np.full(len(own.base), self._kind.size[1])
            self._panels(np.column_stack([own.base, widths, own.heights])[own.order])

    def _add_skeleton(self, placed: _Placed, pose: State) -> None:
        for vertices in self._skeleton:
            self._parts.count(len(vertices))
            points = [self._corner(own, placed, pose) for own in vertices]
            radii = [number(own, "radius", 0) or ROD_RADIUS for own in vertices]
            for (start, end), both in zip(pairwise(points), pairwise(radii), strict=True):
                if (end - start).any():
                    self._add(rod((0, 0, 0), end - start, sum(both) / 2, SIDES).placed(1, start))

    def _corner(self, corner: Element, placed: _Placed, pose: State) -> Floats:
        """Return a corner of an outline, or a vertex of a skeleton."""
        if corner.tag.endswith("Local"):
            return pose.to_parent(np.array([number(corner, name, 0) for name in "uvz"]))
        s = number(corner, "s") + placed.s - self._own.s
        t = number(corner, "t") + placed.t - self._own.t
        return self._road.place(s, t)[0] + (0, 0, number(corner, "dz", 0))


def _fits(length: float, distance: float) -> int:
    """Return how many objects stand on a length, counting one at each end."""
    return math.floor(length / distance + 1e-9) + 1
