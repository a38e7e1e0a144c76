"""The shapes of a <geometry> element, and the triangles of those that are not files."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.scene.assets.solids import Solid, cuboid, joined, split_quads
from radar_sim_ros.scene.importers.sdf.heightmaps import Heightmap

MAX_SAG = 1.6e-4
"""The most that a facet may deviate from a round shape, in metres: lambda / 25 at 77 GHz."""
MIN_SIDES, MAX_SIDES = 16, 128
MAX_SUBDIVISIONS = 5

Outline = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class MeshFile:
    path: Path
    scale: tuple[float, ...] = (1.0, 1.0, 1.0)
    submesh: str = ""
    centred: bool = False
    """Whether the middle of the submesh's box is moved to the origin."""


@dataclass(frozen=True)
class Primitive:
    """A primitive shape, centred on its origin, with its axis along z."""

    kind: str
    dimensions: tuple[float, ...]
    """The arguments of its entry in `SOLIDS`."""

    def solid(self) -> Solid:
        return SOLIDS[self.kind](*self.dimensions)


@dataclass(frozen=True)
class Prism:
    """Outlines, extruded upwards from z = 0. One that lies inside another is a hole in it."""

    outlines: tuple[Outline, ...]
    height: float

    def solid(self) -> Solid:
        from matplotlib.path import Path as Polygon

        rings = [np.array(outline) for outline in self.outlines]
        inside = np.array([Polygon(a).contains_points([b[0] for b in rings]) for a in rings])
        np.fill_diagonal(inside, False)
        depth = inside.sum(axis=0)
        solids = []
        for outer in np.flatnonzero(depth % 2 == 0):
            holes = np.flatnonzero(inside[outer] & (depth == depth[outer] + 1))
            solids.append(_extruded([rings[index] for index in (outer, *holes)], self.height))
        return joined(solids)


Shape = MeshFile | Primitive | Prism | Heightmap


def _extruded(rings: list[Floats], height: float) -> Solid:
    """Extrude the first ring, with the others as holes."""
    from mapbox_earcut import triangulate_float64

    # With the solid on the left of every ring, the walls face outwards.
    rings = [r if (_area(r) > 0) == (i == 0) else r[::-1] for i, r in enumerate(rings)]
    points, ends = np.concatenate(rings, dtype=np.float64), np.cumsum([len(ring) for ring in rings])
    count = len(points)
    lid = triangulate_float64(points, ends.astype(np.uint32)).reshape(-1, 3).astype(int)
    here = np.arange(count)
    following = np.concatenate([np.roll(ring, -1) for ring in np.split(here, ends[:-1])])
    walls = split_quads(np.column_stack([here, following, following + count, here + count]))
    vertices = np.column_stack([np.tile(points, (2, 1)), np.repeat([0.0, height], count)])
    return Solid(vertices, np.concatenate([lid[:, ::-1], lid + count, walls]))


def _area(ring: Floats) -> float:
    (x, y), (next_x, next_y) = ring.T, np.roll(ring, -1, axis=0).T
    return float(x @ next_y - y @ next_x) / 2


def _sides(radius: float) -> int:
    """Return the number of sides of a circle, given that a chord of angle a sags by r a^2 / 8.

    It is a multiple of four, so that the polygon touches its bounding box on both axes.
    """
    needed = math.pi * math.sqrt(radius / (2 * MAX_SAG))
    return min(max(4 * math.ceil(needed / 4), MIN_SIDES), MAX_SIDES)


def _revolved(profile: Floats | list[tuple[float, float]], radius: float) -> Solid:
    """`profile` holds (radius, z) from the bottom of the axis to its top."""
    import trimesh

    # At unit radius, as trimesh drops triangles by their absolute area.
    mesh = trimesh.creation.revolve(np.array(profile) / radius, sections=_sides(radius))
    return Solid(np.array(mesh.vertices) * radius, np.array(mesh.faces))


def _cylinder(radius: float, length: float) -> Solid:
    top = length / 2
    return _revolved([(0, -top), (radius, -top), (radius, top), (0, top)], radius)


def _cone(radius: float, length: float) -> Solid:
    return _revolved([(0, -length / 2), (radius, -length / 2), (0, length / 2)], radius)


def _capsule(radius: float, length: float) -> Solid:
    """`length` is that of the straight part."""
    angle = np.linspace(0, np.pi / 2, _sides(radius) // 4 + 1)
    cap = np.column_stack([radius * np.cos(angle), radius * np.sin(angle) + length / 2])
    return _revolved(np.concatenate([cap[::-1] * [1, -1], cap]), radius)


def _ellipsoid(*radii: float) -> Solid:
    import trimesh

    # An icosahedron has about six sides round, and each subdivision doubles them.
    subdivisions = min(math.ceil(math.log2(_sides(max(radii)) / 5)), MAX_SUBDIVISIONS)
    ball = trimesh.creation.icosphere(subdivisions=subdivisions)
    return Solid(np.array(ball.vertices), np.array(ball.faces)).placed(radii)


def _plane(length: float, width: float, *normal: float) -> Solid:
    """Return a rectangle, rotated from +z to `normal` by the smallest angle."""
    flat = cuboid((length, width, 0))
    return Solid(
        Rotation.align_vectors([normal], [(0, 0, 1)])[0].apply(flat.vertices), flat.triangles
    )


SOLIDS: Mapping[str, Callable[..., Solid]] = {
    "box": lambda x, y, z: cuboid((x, y, z)),
    "sphere": lambda radius: _ellipsoid(radius, radius, radius),
    "ellipsoid": _ellipsoid,
    "cylinder": _cylinder,
    "cone": _cone,
    "capsule": _capsule,
    "plane": _plane,
}
