"""Launch the primary rays: a Fibonacci lattice over the field of view, and rays aimed at bodies.

A body is a small object (see `world.BODY_SIZE`). Its rays go to points fixed on its surface, so it
is sampled as evenly at 150 m as at 5 m, and its echo does not change as it moves across the
lattice. Lattice rays that hit such a body first are dropped.
"""

from collections.abc import Iterator
from functools import cache, lru_cache

import numpy as np

from radar_sim_ros.base.arrays import Ints
from radar_sim_ros.base.backend import ON_GPU, dr, mi
from radar_sim_ros.propagation.device.kernels import kernel, struct, table, upload, upload_indices
from radar_sim_ros.propagation.fields import Antenna
from radar_sim_ros.propagation.geometry.device_scene import BODY_CELL_ANGLE, SurfacePoint
from radar_sim_ros.propagation.geometry.world import AIMED_PER_CELL, MAX_AIMED_RAYS, Snapshot
from radar_sim_ros.propagation.legs import SolverContext

GOLDEN = 2654435769
"""2^32 divided by the golden ratio. Integer overflow gives the fractional part of its multiples."""
ROOT_TWO = 1779033704
"""2^32 (sqrt 2 - 1). Paired with those of `GOLDEN`, its multiples cover the unit square evenly."""
NEIGHBOUR_STRIDE = 233
"""A prime Fibonacci number. Lattice points this many apart are close, which makes casting faster.
"""
DISTANT = 40.0
"""Metres. Beyond this, too few lattice rays reach a body by two reflections, so those are aimed."""
THINNING, FEWEST_SAMPLES = 8, 400
"""The few are one in so many of a body's samples, but no fewer than so many."""
BATCH = 2**22 if ON_GPU else 2**19
"""The maximum number of lattice rays traced at once, which bounds the memory."""


@struct
class PrimaryRays:
    direction: mi.Vector3f
    solid_angle: mi.Float
    roulette_sample: mi.Float
    """In [0, 1), for Russian roulette. The rays below any threshold are still spread evenly."""
    importance: mi.Float
    """The antenna's gain relative to its peak, or 1."""


@struct
class BodySamples:
    """The points fixed on bodies at which rays are aimed."""

    location: SurfacePoint
    point: mi.Vector3f
    area: mi.Vector3f
    """The face's normal, times the area that the sample stands for."""
    roulette_sample: mi.Float
    thinning: mi.Float
    """How many samples this one stands for on a route that takes only a few, or zero if it is not
    among them."""


class Lattice:
    """Rays spread evenly in azimuth and sin(elevation), so that all have the same solid angle."""

    def __init__(
        self, fov_deg: tuple[float, float], rays: int, antenna: Antenna | None = None
    ) -> None:
        self._half_view, self._rays, self._antenna = np.radians(fov_deg) / 2, rays, antenna
        edges = np.linspace(0, rays, -(-rays // BATCH) + 1).astype(int).tolist()
        *self._earlier, last = map(range, edges, edges[1:])
        self.last_batch = self._launch(last)
        """The only batch, unless there are more than `BATCH` rays."""

    def earlier_batches(self) -> Iterator[PrimaryRays]:
        """Yield the other batches. Each is a band of elevation, so batches share few cells."""
        return map(self._launch, self._earlier)

    def _launch(self, batch: range) -> PrimaryRays:
        azimuth, height = self._half_view[0], np.sin(self._half_view[1])
        stride = NEIGHBOUR_STRIDE if len(batch) % NEIGHBOUR_STRIDE else 1
        first, count, stride = (upload(n, mi.UInt32) for n in (batch.start, len(batch), stride))
        step = first + dr.arange(mi.UInt32, len(batch)) * stride % count
        sine, cosine = dr.sincos(
            (2 * _fractional_part(step, GOLDEN) - 1) * upload(azimuth, mi.Float)
        )
        z = mi.Float(2 * mi.Int32(step) + upload(1 - self._rays, mi.Int32))
        z *= upload(height / self._rays, mi.Float)
        horizontal = dr.safe_sqrt(1 - dr.square(z))
        direction = mi.Vector3f(horizontal * cosine, horizontal * sine, z)
        solid_angle = upload(4 * azimuth * height / self._rays, mi.Float)
        importance = self._antenna.importance(direction) if self._antenna else mi.Float(1)
        launch = PrimaryRays(direction, solid_angle, _fractional_part(step, ROOT_TWO), importance)
        dr.eval(launch)
        return launch


def is_distant(context: SolverContext, location: SurfacePoint) -> mi.Bool:
    """Return whether the origin of the point's link is beyond `DISTANT`."""
    origin = dr.gather(mi.Vector4d, context.scene.links.pose, 4 * location.slot + 3).xyz
    return dr.squared_norm(origin) > DISTANT**2


def body_samples(context: SolverContext, snapshot: Snapshot) -> BodySamples | None:
    slots = np.flatnonzero(snapshot.aimed_rays)
    if not len(slots):
        return None
    counts, owner = snapshot.aimed_rays, snapshot.owners
    of_body = np.maximum(np.bincount(owner, counts), 1)[owner]
    few = np.ceil(counts * np.clip(FEWEST_SAMPLES / of_body, 1 / THINNING, 1))
    return link_samples(context, slots, snapshot.face_spans, counts, few)


def link_samples(
    context: SolverContext, slots: Ints, face_spans: Ints, counts: Ints, few: Ints | None = None
) -> BodySamples:
    """Sample the links at `slots`. The other arguments have a row for every slot."""
    own = counts[slots]
    numbers = np.concatenate([_samples_in_mesh_order(count) for count in own.tolist()])
    spans = table(np.column_stack([face_spans, counts, counts if few is None else few]), mi.UInt32)
    return _sample(
        context, upload_indices(slots.repeat(own)), upload_indices(numbers), spans, few is not None
    )


@lru_cache(maxsize=64)
def _samples_in_mesh_order(count: int) -> Ints:
    """Return the sample numbers in order of position on the mesh, which is bit-reversed order."""
    numbers = _bits_reversed(count.bit_length())
    return numbers.compress(numbers < count)


@cache
def _bits_reversed(bits: int) -> Ints:
    return np.arange(2**bits, dtype=np.uint32).reshape((2,) * bits).T.ravel()


@kernel
def _sample(
    context: SolverContext, slot: mi.UInt32, number: mi.UInt32, spans: mi.UInt32, graded: bool
) -> BodySamples:
    """Return sample `number` of each link.

    The bit-reversed number gives the sample's position in the link's cumulative area. A sample is
    thus the same point however many are taken, and the first n samples cover the link evenly.
    The count suits the cells of the body's nearest point. If `graded`, parts that are further away
    and have larger cells use only the first so many, and the others there get no area.
    """
    faces = context.scene.faces
    first, end, count, few = dr.gather(mi.Vector4u, spans, slot)
    start, stop = (dr.gather(mi.Float64, faces.area_before, face) for face in (first, end))
    share = (mi.Float64(dr.brev(number)) + 2**31 / MAX_AIMED_RAYS) * 2.0**-32
    target_area = dr.lerp(start, stop, share)
    row = first + mi.UInt32(share * mi.Float64(end - first))
    upper = dr.select(row + 1 < end, dr.gather(mi.UInt32, faces.guide, row + 1) + 1, end)
    bounds = dr.gather(mi.UInt32, faces.guide, row), upper

    def bisect(low: mi.UInt32, high: mi.UInt32) -> tuple[mi.UInt32, mi.UInt32]:
        middle = (low + high) >> 1
        later = dr.gather(mi.Float64, faces.area_before, middle) <= target_area
        return dr.select(later, middle, low), dr.select(later, high, middle)

    face, _ = dr.while_loop(bounds, lambda low, high: high > low + 1, bisect)
    before, after = (dr.gather(mi.Float64, faces.area_before, face + i) for i in (0, 1))
    depth, across = dr.sqrt(mi.Float((target_area - before) / (after - before))), _sobol(number)
    # The first samples would lie on an edge, where a ray can miss their face.
    across = dr.select(number < 2, dr.clip(across, 0.3, 0.7), across)
    location = SurfacePoint(slot, face, depth * across, depth * (1 - across))
    facet = context.scene.facet(location)
    a, b, c = facet.corners
    point, needed = mi.Vector3f(facet.point), mi.Float(count)
    if graded:
        limit = dr.gather(mi.Float, context.scene.links.cell, slot)
        cell = dr.minimum(BODY_CELL_ANGLE * dr.norm(point), limit)
        wanted = dr.floor(AIMED_PER_CELL * mi.Float(stop - start) / dr.square(cell)) + 2
        needed = dr.minimum(needed, wanted)
    # Use the face's present area: samples are allotted by its area at rest, but it may deform.
    face_share = mi.Float((stop - start) / (after - before)) / needed
    area = mi.Vector3f(dr.cross(b - a, c - a)) * dr.select(
        mi.Float(number) < needed, face_share / 2, 0
    )
    spared = dr.minimum(needed, dr.ceil(needed * mi.Float(few) / mi.Float(count)))
    thinning = dr.select(mi.Float(number) < spared, needed / spared, 0)
    return BodySamples(location, point, area, _fractional_part(number, ROOT_TWO), thinning)


def _sobol(number: mi.UInt32) -> mi.Float:
    """Return the second coordinate of the Sobol sequence. The first is the bit-reversed number."""
    bits = dr.brev(number)
    for shift, mask in ((1, 0xAAAAAAAA), (2, 0xCCCCCCCC), (4, 0xF0F0F0F0), (8, 0xFF00FF00)):
        bits ^= bits << shift & mask
    return mi.Float(bits >> 8) * 2.0**-24 + 0.5 / MAX_AIMED_RAYS


def _fractional_part(step: mi.UInt32, ratio: int) -> mi.Float:
    """Return the fractional part of 1/2 + step * ratio / 2^32."""
    return mi.Float((step * ratio + 2**31) >> 8) * 2.0**-24
