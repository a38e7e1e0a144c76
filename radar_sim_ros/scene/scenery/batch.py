"""Collect many simple shapes, and mesh them all at once as one model with a part per material."""

import cmath
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.base.settings import Vector
from radar_sim_ros.scene.assets.solids import Solid, cuboid, joined, loft, rings_about_z
from radar_sim_ros.scene.model import Link, Model, PointScatterer
from radar_sim_ros.scene.point_targets import scatterer_link
from radar_sim_ros.scene.scenery.footprints import Rectangle

Span = tuple[float, float]

FITTING_SPREAD_DB = 6.0
"""The standard deviation of a fitting's level. Levels are cut off at twice this."""
CUBE = cuboid((1, 1, 1)).placed(offset=0.5)
SQUARE = Solid(
    np.array([[0.0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]), np.array([[0, 1, 2], [0, 2, 3]])
)
CYLINDER = loft(rings_about_z([(1, 0), (1, 1)], 12))
"""It has enough sides for the solver to treat it as round."""
PRISM = loft(rings_about_z([(1, 0), (1, 1)], 3))
BAR = Solid(PRISM.vertices[:6], PRISM.triangles[:6])


class Batch:
    """Each shape is a row: its site's x, y, z and yaw, and then its own numbers."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self.rows: dict[tuple[str, str], list[tuple[float, ...]]] = defaultdict(list)
        """By material and shape."""
        self.fittings: list[tuple[float, float, float, float]] = []
        """x, y, z and the median RCS in dBsm."""

    def site(self, place: complex = 0j, axis: complex = 1, z: float = 0.0) -> "Site":
        return Site(self, place, axis, z)

    def model(self) -> Model | None:
        """Return everything as one model of class scenery, or None if nothing was added."""
        meshers: dict[str, Callable[[Floats], tuple[Floats, Ints, Ints]]] = {
            "box": partial(_stretched, CUBE),
            "sheet": partial(_stretched, SQUARE),
            "quad": _quads,
            "cylinder": partial(_along_axes, CYLINDER),
            "bar": partial(_along_axes, BAR),
            "leaves": partial(_leaves, np.random.default_rng(self._seed)),
        }
        solids = defaultdict(list)
        for (material, shape), listed in self.rows.items():
            rows = np.array(listed)
            local, triangles, row = meshers[shape](rows[:, 4:])
            x, y, z, yaw = rows[row, :4].T[..., None]
            flat = (local[..., 0] + 1j * local[..., 1]) * np.exp(1j * yaw)
            vertices = np.stack([x + flat.real, y + flat.imag, z + local[..., 2]], axis=-1)
            first = local.shape[1] * np.arange(len(local))[:, None, None]
            solid = Solid(vertices.reshape(-1, 3), (triangles + first).reshape(-1, 3))
            solids[material].append(solid)
        surfaces = tuple(joined(own).surface(name, name) for name, own in solids.items())
        return Model((Link(surfaces), *self._scatterers()), "scenery") if surfaces else None

    def _scatterers(self) -> tuple[Link, ...]:
        if not self.fittings:
            return ()
        spread = np.random.default_rng([self._seed, 1]).normal(size=len(self.fittings)).clip(-2, 2)
        levels = np.array(self.fittings)[:, 3] + FITTING_SPREAD_DB * spread
        points = [PointScatterer(level) for level in levels.round(2).tolist()]
        return (scatterer_link([row[:3] for row in self.fittings], points),)


@dataclass(frozen=True)
class Site:
    """An upright frame in which shapes are added to a batch. Its x axis is the unit `axis`."""

    batch: Batch
    place: complex
    axis: complex
    z: float
    gain_db: float = 0.0
    """Added to the level of its fittings."""

    def moved(self, x: float = 0.0, y: float = 0.0, z: float = 0.0, yaw: float = 0.0) -> "Site":
        place = self.place + complex(x, y) * self.axis
        return Site(self.batch, place, self.axis * cmath.rect(1, yaw), self.z + z, self.gain_db)

    def area(self, length: float, width: float) -> Rectangle:
        """Return the rectangle that is centred on the site."""
        return Rectangle(self.place, self.axis, length, width)

    def _add(self, material: str, shape: str, *numbers: float) -> None:
        pose = self.place.real, self.place.imag, self.z, cmath.phase(self.axis)
        self.batch.rows[material, shape].append(pose + numbers)

    def box(self, material: str, x: Span, y: Span, z: Span) -> None:
        """Add a closed box. Each span rises."""
        edges = (x[1] - x[0], 0, 0, 0, y[1] - y[0], 0, 0, 0, z[1] - z[0])
        self._add(material, "box", x[0], y[0], z[0], *edges)

    def block(
        self, material: str, length: float, width: float, top: float, base: float = 0
    ) -> None:
        """Add a box that is centred on the site."""
        self.box(material, (-length / 2, length / 2), (-width / 2, width / 2), (base, top))

    def sheet(self, material: str, corner: Vector, side: Vector, other_side: Vector) -> None:
        """Add a parallelogram, which has its material's own thickness."""
        self._add(material, "sheet", *corner, *side, *other_side, 0, 0, 0)

    def quad(self, material: str, a: Vector, b: Vector, c: Vector, d: Vector) -> None:
        self._add(material, "quad", *a, *b, *c, *d)

    def cylinder(self, material: str, start: Vector, end: Vector, radius: float) -> None:
        self._add(material, "cylinder", *start, *end, radius)

    def post(self, material: str, radius: float, top: float, base: float = 0.0) -> None:
        self.cylinder(material, (0, 0, base), (0, 0, top), radius)

    def bar(self, material: str, start: Vector, end: Vector, radius: float) -> None:
        """Add a rod of three faces, for what is too thin to deserve a cylinder."""
        self._add(material, "bar", *start, *end, radius)

    def fitting(self, x: float, y: float, z: float, rcs_dbsm: float) -> None:
        """Add a scattering centre for a bracket, hinge or corner that the shapes leave out.

        It must be outside the shapes, which shadow it.
        """
        place = self.place + complex(x, y) * self.axis
        self.batch.fittings.append((place.real, place.imag, self.z + z, rcs_dbsm + self.gain_db))

    def leaves(self, length: float, width: float, z: Span, count: int, boxy: bool = False) -> None:
        """Fill an ellipsoid or a box with separate triangles, each a cluster of leaves."""
        self._add("vegetation", "leaves", length, width, *z, max(count, 1), boxy)


# Each function below takes the rows of one shape. It returns the vertices (copies, vertices, 3) in
# their sites' frames, the triangles of one copy, and the row of each copy.


def _stretched(unit: Solid, rows: Floats) -> tuple[Floats, Ints, Ints]:
    vertices = rows[:, None, :3] + unit.vertices @ rows[:, 3:].reshape(-1, 3, 3)
    return vertices, unit.triangles, np.arange(len(rows))


def _quads(rows: Floats) -> tuple[Floats, Ints, Ints]:
    return rows.reshape(-1, 4, 3), SQUARE.triangles, np.arange(len(rows))


def _along_axes(unit: Solid, rows: Floats) -> tuple[Floats, Ints, Ints]:
    start, axis, radius = rows[:, :3], rows[:, 3:6] - rows[:, :3], rows[:, 6:]
    first = _unit(np.cross(axis, np.eye(3)[np.abs(axis).argmin(axis=1)]))
    second = np.cross(_unit(axis), first)
    return _stretched(unit, np.hstack([start, radius * first, radius * second, axis]))


def _leaves(random: np.random.Generator, rows: Floats) -> tuple[Floats, Ints, Ints]:
    row = np.repeat(np.arange(len(rows)), rows[:, 4].astype(int))
    length, width, base, top, count, boxy = rows[row].T[..., None]
    half = np.hstack([length, width, top - base]) / 2
    # At this size the clusters stop about half of the rays through the middle.
    outline = (half * np.roll(half, 1, axis=1)).sum(axis=1, keepdims=True)
    radius = np.minimum(np.sqrt(outline / count), 0.8 * half.min(axis=1, keepdims=True))
    outward, first, second = _unit(random.normal(size=(3, len(row), 3)))
    second = _unit(np.cross(first, second))
    in_ball = outward * random.random((len(row), 1)) ** (1 / 3)
    centre = np.where(boxy, random.uniform(-1, 1, (len(row), 3)), in_ball) * (half - radius)
    centre[:, 2:] += (base + top) / 2
    axes = np.hstack([centre, radius * first, radius * second, 0 * first])
    vertices, triangles, _ = _stretched(Solid(PRISM.vertices[:3], np.array([[0, 1, 2]])), axes)
    return vertices, triangles, row


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))
