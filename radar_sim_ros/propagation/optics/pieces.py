"""Triangular pieces of faces, and the physical-optics integral over one."""

from radar_sim_ros.arrays import Ints
from radar_sim_ros.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import (
    choose,
    expand,
    kernel,
    struct,
    take,
    upload_indices,
)
from radar_sim_ros.propagation.fields import Field
from radar_sim_ros.propagation.geometry.device_scene import Facet, SurfacePoint
from radar_sim_ros.propagation.legs import Leg, SolverContext

PROBES = 4
PHASE_STEP = 1e-4
"""Radians. Corner phases are kept this far apart, since the closed form divides by their gaps."""


@struct
class Pieces:
    slot: mi.UInt32
    face: mi.UInt32
    pair: mi.UInt32
    """The route, as in `Route`."""
    corners: tuple[mi.Vector2f, ...]
    """Three, as the (u, v) of a `SurfacePoint`."""

    @classmethod
    def whole(cls, slot: mi.UInt32, face: mi.UInt32, pair: mi.UInt32) -> "Pieces":
        return cls(slot, face, pair, (mi.Vector2f(0, 0), mi.Vector2f(1, 0), mi.Vector2f(0, 1)))

    @property
    def centre(self) -> SurfacePoint:
        a, b, c = self.corners
        return SurfacePoint(self.slot, self.face, *((a + b + c) / 3))

    def probe(self, lane: mi.UInt32) -> SurfacePoint:
        """Over `PROBES` lanes in a row: a point near each corner, and one near the centre.

        None is on a median, from which a ray would run into the crease of a corner reflector.
        """
        a, b, c = self.corners
        which = lane % PROBES
        a, b, c = choose(which == 0, (a, b, c), choose(which == 1, (b, c, a), (c, a, b)))
        place = dr.select(which < 3, 0.72 * a + 0.19 * b + 0.09 * c, 0.42 * a + 0.33 * b + 0.25 * c)
        return SurfacePoint(self.slot, self.face, *place)

    @property
    def sites(self) -> list[SurfacePoint]:
        return [SurfacePoint(self.slot, self.face, *corner) for corner in self.corners]


def subdivide(pieces: Pieces, lanes: Ints, columns: Ints, rows: Ints) -> tuple[Pieces, Ints]:
    """Cut each of `lanes` into `columns` along its first edge and `rows` towards its apex.

    Each child comes with its parent's place in `lanes`.
    """
    parent, child = expand(columns * (2 * rows - 1))
    cuts = tuple(map(upload_indices, (lanes, columns, rows)))
    return _children(pieces, cuts, upload_indices(parent), upload_indices(child)), parent


@kernel
def _children(
    pieces: Pieces, cuts: tuple[mi.UInt32, ...], parent: mi.UInt32, child: mi.UInt32
) -> Pieces:
    lane, columns, rows = take(cuts, parent)
    columns = dr.maximum(columns, 1)  # Lanes past the end gather zero, and x86-64 would trap.
    pieces, column, half_row = take(pieces, lane), child % columns, child // columns
    row, upper = half_row >> 1, half_row & 1
    a, b, c = pieces.corners

    def node(across: mi.UInt32, up: mi.UInt32) -> mi.Vector2f:
        base = dr.lerp(a, b, mi.Float(column + across) / mi.Float(columns))
        return dr.lerp(base, c, mi.Float(row + up) / mi.Float(rows))

    pieces.corners = node(0, upper), node(1, upper), node(upper, 1 - upper)
    return pieces


def corner_weights(phases: list[mi.Float64]) -> list[mi.Complex2f]:
    """For each corner, the mean over a triangle of its hat function times exp(j (phase - its own)).

    The phase is linear. This is twice the divided difference of exp at j (0, 0, a, b), where a and
    b are the other corners' phases from this one's. Far from a flash it is that corner's wave.
    """
    first = phases[0]
    apart = [(3 * dr.round((p - first) / (3 * PHASE_STEP)) + i) for i, p in enumerate(phases)]
    gaps = [(apart[(i + 1) % 3] - apart[i]) * PHASE_STEP for i in range(3)]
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


def radiation(context: SolverContext, facet: Facet, out: Leg, back: Leg) -> mi.Complex2f:
    """The coupling of two legs by a square metre of surface, before their spreading and phase.

    By reciprocity it is -j / (2 wavelength) n . (Er x Hb - Eb x Hr), for the reflected field r and
    the field b that the receiver would radiate, with H = k x E. Over an endless plane it sums to
    the mirror image.
    """
    normal = facet.facing(out.direction)
    met = context.slabs.interact(facet.material, out.field, out.direction, normal)

    def flux(electric: Field, way: mi.Vector3f, other: Field) -> mi.Complex2f:
        along = electric.dot(other) * dr.dot(way, normal)
        return along - electric.component(way) * other.component(normal)

    reflected = met.specular
    total = flux(reflected, back.direction, back.field) - flux(back.field, met.mirrored, reflected)
    lit = out.valid & back.valid & (dr.dot(back.direction, normal) < 0)
    return dr.select(lit, total * mi.Complex2f(0, -0.5 / context.scene.wavelength), 0)


def area_of(points: list[mi.Vector3d]) -> mi.Float:
    a, b, c = points
    return dr.norm(dr.cross(mi.Vector3f(b - a), mi.Vector3f(c - a))) / 2
