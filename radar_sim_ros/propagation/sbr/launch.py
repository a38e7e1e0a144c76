"""The first rays: a Fibonacci lattice over the field of view, and rays aimed at bodies.

A body's rays go to points fixed on it, so it is lit as evenly at 150 m as at 5 m, and its echo does
not change as the lattice slides over it. Lattice rays that hit such a body first are dropped.
"""

from collections.abc import Iterator
from functools import cache, lru_cache

import numpy as np

from radar_sim_ros.arrays import Ints
from radar_sim_ros.backend import ON_GPU, dr, mi
from radar_sim_ros.propagation.device.kernels import (
    join,
    kernel,
    struct,
    table,
    take_frozen,
    upload,
    upload_indices,
    where,
)
from radar_sim_ros.propagation.geometry.caster import Hit
from radar_sim_ros.propagation.geometry.device_scene import NO_FACE, SurfacePoint
from radar_sim_ros.propagation.geometry.world import MOST_AIMED, Snapshot
from radar_sim_ros.propagation.legs import SolverContext

GOLDEN = 2654435769
"""2^32 over the golden ratio: multiples of it wrap round exactly in 32 bits."""
ROOT_TWO = 1779033704
"""2^32 (sqrt 2 - 1), whose multiples are spread evenly over those of `GOLDEN`."""
NEIGHBOUR = 233
"""A prime Fibonacci number. Lattice points this many apart are close, so they cast faster."""
BATCH = 2**22 if ON_GPU else 2**19
"""The most lattice rays that are in flight at once, which bounds the memory."""


@struct
class PrimaryRays:
    direction: mi.Vector3f
    solid_angle: mi.Float
    roulette_sample: mi.Float
    """In [0, 1): the rays below any bound are themselves spread evenly."""
    slot: mi.UInt32
    face: mi.UInt32
    """What the ray is aimed at, or `NO_FACE`."""

    def counts(self, context: SolverContext, hit: Hit) -> mi.Bool:
        """Whether each ray hit something that is its to light."""
        reserved = dr.gather(mi.Bool, context.scene.slots.aimed_at, hit.location.slot)
        arrived = (hit.location.slot == self.slot) & (hit.location.face == self.face)
        return dr.isfinite(hit.distance) & dr.select(self.face == NO_FACE, ~reserved, arrived)


class Lattice:
    """Evenly in azimuth and the sine of elevation, so that every ray has the same solid angle."""

    def __init__(self, fov_deg: tuple[float, float], rays: int) -> None:
        self._half_view, self._rays = np.radians(fov_deg) / 2, rays
        edges = np.linspace(0, rays, -(-rays // BATCH) + 1).astype(int).tolist()
        *self._early, last = map(range, edges, edges[1:])
        self.last = self._launch(last)
        """The last batch, which up to `BATCH` rays is the only one."""

    def early(self) -> Iterator[PrimaryRays]:
        """The other batches. Each is a band of elevation, so few of their rays share a cell."""
        return map(self._launch, self._early)

    def _launch(self, batch: range) -> PrimaryRays:
        azimuth, height = self._half_view[0], np.sin(self._half_view[1])
        stride = NEIGHBOUR if len(batch) % NEIGHBOUR else 1
        first, count, stride = (upload(n, mi.UInt32) for n in (batch.start, len(batch), stride))
        step = first + dr.arange(mi.UInt32, len(batch)) * stride % count
        sine, cosine = dr.sincos((2 * _turn(step, GOLDEN) - 1) * upload(azimuth, mi.Float))
        z = mi.Float(2 * mi.Int32(step) + upload(1 - self._rays, mi.Int32))
        z *= upload(height / self._rays, mi.Float)
        level = dr.safe_sqrt(1 - dr.square(z))
        direction = mi.Vector3f(level * cosine, level * sine, z)
        solid_angle = upload(4 * azimuth * height / self._rays, mi.Float)
        nothing = mi.UInt32(NO_FACE)
        launch = PrimaryRays(direction, solid_angle, _turn(step, ROOT_TWO), nothing, nothing)
        dr.eval(launch)
        return launch


def with_aimed_rays(launch: PrimaryRays, context: SolverContext, snapshot: Snapshot) -> PrimaryRays:
    slots = np.flatnonzero(snapshot.aimed_rays)
    if not len(slots):
        return launch
    counts = snapshot.aimed_rays[slots]
    numbers = np.concatenate([_along_the_mesh(count) for count in counts.tolist()])
    spans = table(np.column_stack([snapshot.face_spans, snapshot.aimed_rays]), mi.UInt32)
    aimed, wanted = _aim(
        context, upload_indices(slots.repeat(counts)), upload_indices(numbers), spans
    )
    # These go first: they are slow to cast, and at the end would keep one thread waiting.
    return join(take_frozen(aimed, lanes), launch) if len(lanes := where(wanted)) else launch


@lru_cache(maxsize=64)
def _along_the_mesh(count: int) -> Ints:
    """Sample numbers in the order of their places on a mesh, which are their bits reversed."""
    numbers = _bits_reversed(count.bit_length())
    return numbers.compress(numbers < count)


@cache
def _bits_reversed(bits: int) -> Ints:
    return np.arange(2**bits, dtype=np.uint32).reshape((2,) * bits).T.ravel()


@kernel
def _aim(
    context: SolverContext, slot: mi.UInt32, number: mi.UInt32, spans: mi.UInt32
) -> tuple[PrimaryRays, mi.Bool]:
    """Sample `number` of a link is the same point however many are taken, and any first few cover
    the link evenly: its bits reversed say how far through the link's area it lies."""
    faces = context.scene.faces
    first, end, count = dr.gather(mi.Vector3u, spans, slot)
    start, stop = (dr.gather(mi.Float64, faces.area_before, face) for face in (first, end))
    share = (mi.Float64(dr.brev(number)) + 2**31 / MOST_AIMED) * 2.0**-32
    place, mark = dr.lerp(start, stop, share), first + mi.UInt32(share * mi.Float64(end - first))
    upper = dr.select(mark + 1 < end, dr.gather(mi.UInt32, faces.guide, mark + 1) + 1, end)
    bounds = dr.gather(mi.UInt32, faces.guide, mark), upper

    def halve(low: mi.UInt32, high: mi.UInt32) -> tuple[mi.UInt32, mi.UInt32]:
        middle = (low + high) >> 1
        later = dr.gather(mi.Float64, faces.area_before, middle) <= place
        return dr.select(later, middle, low), dr.select(later, high, middle)

    face, _ = dr.while_loop(bounds, lambda low, high: high > low + 1, halve)
    before, after = (dr.gather(mi.Float64, faces.area_before, face + i) for i in (0, 1))
    depth, across = dr.sqrt(mi.Float((place - before) / (after - before))), _sobol(number)
    location = SurfacePoint(slot, face, depth * across, depth * (1 - across))
    facet = context.scene.facet(location)

    point = mi.Vector3f(facet.point)
    distance = dr.norm(point)
    direction = point / distance
    a, b, c = facet.corners
    # A deforming face may have grown since its share of the samples was settled.
    seen_share = dr.abs(dr.dot(mi.Vector3f(dr.cross(b - a, c - a)), direction)) / 2
    seen_area = seen_share * mi.Float((stop - start) / (after - before)) / mi.Float(count)
    launch = PrimaryRays(
        direction, seen_area / dr.square(distance), _turn(number, ROOT_TWO), slot, face
    )
    in_view = context.antenna.sees(direction)
    in_view &= ~context.scene.is_inner(location, mi.Vector3f(facet.normal), direction)
    return launch, in_view & (2 * distance < context.max_length) & (seen_area > 0)


def _sobol(number: mi.UInt32) -> mi.Float:
    """Sobol's second coordinate, which is spread evenly over the first, the reversed bits."""
    bits = dr.brev(number)
    for shift, mask in ((1, 0xAAAAAAAA), (2, 0xCCCCCCCC), (4, 0xF0F0F0F0), (8, 0xFF00FF00)):
        bits ^= bits << shift & mask
    return mi.Float(bits >> 8) * 2.0**-24 + 0.5 / MOST_AIMED


def _turn(step: mi.UInt32, ratio: int) -> mi.Float:
    """The fractional part of 1/2 + step * ratio / 2^32."""
    return mi.Float((step * ratio + 2**31) >> 8) * 2.0**-24
