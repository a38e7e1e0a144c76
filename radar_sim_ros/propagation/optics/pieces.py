"""Triangular pieces of faces, and the physical-optics integral over one."""

from dataclasses import replace
from itertools import combinations_with_replacement
from math import factorial

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import (
    choose,
    struct,
)
from radar_sim_ros.propagation.fields import Field
from radar_sim_ros.propagation.geometry.device_scene import DeviceScene, Facet, SurfacePoint
from radar_sim_ros.propagation.legs import Leg, SolverContext
from radar_sim_ros.propagation.optics.repeats import nth_bit
from radar_sim_ros.propagation.optics.routes import PAIRS, PROBES_PER_PIECE

PHASE_STEP = 1e-4
"""Radians. Corner phases are kept this far apart, as the closed form divides by differences."""
BULGE_PHASE_STEP = 1e-2
"""The same for the small term that a round surface adds, which divides by their fifth power."""


@struct
class Pieces:
    """Triangles within faces of the scene, each with the route by which it is illuminated."""

    slot: mi.UInt32
    face: mi.UInt32
    pair: mi.UInt32
    """The route's index in `routes.PAIRS`."""
    corners: tuple[mi.Vector2f, ...]
    """The three corners, each as the (u, v) of a `SurfacePoint`."""

    @classmethod
    def whole(cls, slot: mi.UInt32, face: mi.UInt32, pair: mi.UInt32) -> "Pieces":
        return cls(slot, face, pair, (mi.Vector2f(0, 0), mi.Vector2f(1, 0), mi.Vector2f(0, 1)))

    @property
    def centre(self) -> SurfacePoint:
        a, b, c = self.corners
        return SurfacePoint(self.slot, self.face, *((a + b + c) / 3))

    def probe(self, lane: mi.UInt32) -> SurfacePoint:
        """Return probe points: in each four lanes, one near each corner and one near the centre.

        No point lies on a median, from which a ray would hit the crease of a corner reflector.
        """
        a, b, c = self.corners
        which = lane % PROBES_PER_PIECE
        a, b, c = choose(which == 0, (a, b, c), choose(which == 1, (b, c, a), (c, a, b)))
        uv = dr.select(which < 3, 0.72 * a + 0.19 * b + 0.09 * c, 0.42 * a + 0.33 * b + 0.25 * c)
        return SurfacePoint(self.slot, self.face, *uv)

    @property
    def corner_points(self) -> list[SurfacePoint]:
        return [SurfacePoint(self.slot, self.face, *corner) for corner in self.corners]

    def on_surface(self, scene: DeviceScene) -> list[Facet]:
        """Return the three corners and the centre, lifted onto any round surface."""
        bulge, flat = scene.bulge(self.centre), scene.facet(self.centre)
        facets = [scene.facet(location) for location in self.corner_points]
        a, b, c = points = [
            facet.point + mi.Vector3d(bulge.at(uv))
            for facet, uv in zip(facets, self.corners, strict=True)
        ]
        normal = dr.normalize(dr.cross(mi.Vector3f(b - a), mi.Vector3f(c - a)))
        normal = dr.select(bulge.exists, mi.Vector3d(normal), flat.normal)
        return [
            replace(facet, point=point, normal=normal)
            for facet, point in zip([*facets, flat], [*points, (a + b + c) / 3], strict=True)
        ]

    def edge_bulges(self, scene: DeviceScene) -> list[mi.Vector3f]:
        """Return the vector from the middle of each edge of `on_surface` to the round surface."""
        bulge, ends = scene.bulge(self.centre), (*self.corners[1:], self.corners[0])
        return [
            bulge.at((a + b) / 2) - (bulge.at(a) + bulge.at(b)) / 2
            for a, b in zip(self.corners, ends, strict=True)
        ]


@struct
class Cuts:
    """How to cut pieces: into `columns` along the first edge, and `rows` towards the apex."""

    columns: mi.UInt32
    rows: mi.UInt32

    @classmethod
    def of_face(cls, scene: DeviceScene, face: mi.UInt32, width: mi.Float) -> "Cuts":
        """Return the cuts that make the pieces of a whole face at most `width` across."""
        base, _, across = scene.outline(face)
        return cls(*mi.Vector2u(dr.ceil(mi.Vector2f(base, across) / width)))

    @classmethod
    def none(cls) -> "Cuts":
        return cls(mi.UInt32(1), mi.UInt32(1))

    @property
    def count(self) -> mi.UInt32:
        return self.columns * (2 * self.rows - 1)

    def piece(self, whole: Pieces, number: mi.UInt32) -> Pieces:
        """Return one of the `count` pieces of `whole`."""
        columns = dr.maximum(self.columns, 1)  # Dividing by 0 traps on x86-64, even in idle lanes.
        column, half_row = number % columns, number // columns
        row, upper = half_row >> 1, half_row & 1
        a, b, c = whole.corners

        def node(across: mi.UInt32, up: mi.UInt32) -> mi.Vector2f:
            base = dr.lerp(a, b, mi.Float(column + across) / mi.Float(columns))
            return dr.lerp(base, c, mi.Float(row + up) / mi.Float(self.rows))

        return replace(whole, corners=(node(0, upper), node(1, upper), node(upper, 1 - upper)))

    def of_each_route(
        self, slot: mi.UInt32, face: mi.UInt32, routes: mi.UInt32, number: mi.UInt32
    ) -> Pieces:
        """Return piece `number` of a face that is cut once for each bit in `routes`."""
        count = dr.maximum(self.count, 1)
        pair = nth_bit(routes, number // count, len(PAIRS))
        return self.piece(Pieces.whole(slot, face, pair), number % count)


@struct
class Spots:
    """Pieces that are lit or shadowed whole. That of an edge or a point scatterer has no size."""

    pieces: Pieces
    cuts: Cuts
    """Those that a glint still needs."""
    number: mi.UInt32
    """Which edge of its face, or which row of the point scatterers, it is."""

    @classmethod
    def at(cls, location: SurfacePoint, pair: mi.UInt32, number: mi.UInt32) -> "Spots":
        corners = tuple(mi.Vector2f(location.u, location.v) for _ in range(3))
        return cls(Pieces(location.slot, location.face, pair, corners), Cuts.none(), number)


@struct
class Terms:
    """Pieces that have been added to sums in a `HashTable`."""

    rows: mi.Vector3u
    """Those of a glint's three corners. A panel's is the first."""
    level: mi.Float
    """For a glint, the weight below which a corner is faint. For a panel, the piece's power."""
    nearest: mi.Vector2f
    """The (u, v) of the point of a panel's piece that is nearest on its route."""


def corner_weights(phases: list[mi.Float64]) -> list[mi.Complex2f]:
    """Return each corner's part of the mean of exp(j phase) over a triangle with linear phase.

    A corner's weight is the mean of its hat function times exp(j (phase - the corner's phase)).
    That is twice the divided difference of exp at j (0, 0, a, b), where a and b are the other
    corners' phases relative to this one. Far from a specular point, the weight is that corner's
    wave.
    """
    steps = _distinct_steps(phases, PHASE_STEP)
    gaps = [(steps[(i + 1) % 3] - steps[i]) * PHASE_STEP for i in range(3)]
    slopes = []
    for gap in gaps:
        sine, cosine = dr.sincos(gap)
        slopes.append(((1 - cosine) / dr.square(gap), (gap - sine) / dr.square(gap)))
    weights = []
    for i in range(3):
        (real, imag), (other_real, other_imag) = slopes[i], slopes[i - 1]
        scale = 2 / (gaps[i] + gaps[i - 1])
        parts = (imag + other_imag) * scale, (other_real - real) * scale
        weights.append(mi.Complex2f(*map(mi.Float, parts)))
    return weights


def bulge_weights(phases: list[mi.Float64], excess: list[mi.Float]) -> list[mi.Complex2f]:
    """Return what to add to `corner_weights` if the phase is quadratic, to first order.

    `excess` is how far the phase departs from linear in the middle of the edge that starts at each
    corner. Left out, that error repeats from piece to piece of a round body, which then echoes like
    a grating wherever the phase advances by whole turns per piece.

    The mean of exp(j phase) times a product of hat functions is a divided difference of exp, in
    which each corner appears once, and once more for each power of its hat function.
    """
    nodes = [step * BULGE_PHASE_STEP for step in _distinct_steps(phases, BULGE_PHASE_STEP)]
    waves = [mi.Vector2d(*dr.sincos(node)[::-1]) for node in nodes]

    differences: dict[tuple[int, ...], mi.Vector2d] = {}
    for order in range(6):
        for corners in combinations_with_replacement(range(3), order + 1):
            first, last = corners[0], corners[-1]
            if first == last:
                differences[corners] = waves[first] * (1 / factorial(order))
            else:
                change = differences[corners[1:]] - differences[corners[:-1]]
                scale = dr.rcp(nodes[last] - nodes[first])
                differences[corners] = mi.Vector2d(change.y, -change.x) * scale

    weights = []
    for corner, wave in enumerate(waves):
        total = mi.Vector2f(0)
        for edge, height in enumerate(excess):
            ends = edge, (edge + 1) % 3
            mean = mi.Vector2f(differences[tuple(sorted((0, 1, 2, corner, *ends)))])
            total += mean * height * (16 if corner in ends else 8)
        weights.append(mi.Complex2f(*total) * mi.Complex2f(mi.Float(wave.y), mi.Float(wave.x)))
    return weights


def _distinct_steps(phases: list[mi.Float64], step: float) -> list[mi.Float64]:
    """Return the phases from the first, as three different whole numbers of `step`."""
    return [3 * dr.round((p - phases[0]) / (3 * step)) + i for i, p in enumerate(phases)]


def radiation(context: SolverContext, facet: Facet, out: Leg, back: Leg) -> mi.Complex2f:
    """Return the coupling of two legs by one square metre of surface, without spreading or phase.

    By reciprocity it is -j / (2 wavelength) n . (Er x Hb - Eb x Hr), where r is the reflected
    field, b is the field that the receiver would radiate, and H = k x E. Its integral over an
    infinite plane equals the result of the image method.
    """
    normal = facet.facing(out.direction)
    response = context.slabs.interact(facet.material, out.field, out.direction, normal)

    def flux(electric: Field, direction: mi.Vector3f, other: Field) -> mi.Complex2f:
        along = electric.dot(other) * dr.dot(direction, normal)
        return along - electric.component(direction) * other.component(normal)

    reflected = response.specular
    total = flux(reflected, back.direction, back.field) - flux(
        back.field, response.mirrored, reflected
    )
    lit = out.valid & back.valid & (dr.dot(back.direction, normal) < 0)
    return dr.select(lit, total * mi.Complex2f(0, -0.5 / context.scene.wavelength), 0)


def area_of(points: list[mi.Vector3d]) -> mi.Float:
    a, b, c = points
    return dr.norm(dr.cross(mi.Vector3f(b - a), mi.Vector3f(c - a))) / 2
