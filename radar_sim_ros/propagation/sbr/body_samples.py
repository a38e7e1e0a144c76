"""The points on bodies at which primary rays are aimed.

A body is a small object (see `ranging.BODY_SIZE`). Its rays go to points fixed on its surface, so
it is sampled as evenly at 150 m as at 5 m, and its echo does not change as it moves across the
lattice. Lattice rays that hit such a body first are dropped.
"""

import numpy as np

from radar_sim_ros.base.arrays import Ints
from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import kernel, struct
from radar_sim_ros.propagation.geometry.device_scene import BODY_CELL_ANGLE, SurfacePoint
from radar_sim_ros.propagation.geometry.ranging import AIMED_PER_CELL, MAX_AIMED_RAYS
from radar_sim_ros.propagation.geometry.tables import named_table
from radar_sim_ros.propagation.geometry.world import Snapshot
from radar_sim_ros.propagation.legs import SolverContext
from radar_sim_ros.propagation.sbr.lattice import fractional_part

ROOT_TWO = 1779033704
"""2^32 (sqrt 2 - 1), for `fractional_part`."""
DISTANT = 40.0
"""Metres. Beyond this, too few lattice rays reach a body by two reflections, so those are aimed."""
THINNING, FEWEST_SAMPLES = 8, 400
"""The few are one in so many of a body's samples, but no fewer than so many."""
BLOCK_BITS = 4
"""A link has a whole number of blocks of 2^4 lanes."""


@struct
class SamplePlan:
    """Which sample each lane takes."""

    table: mi.UInt32
    """Eight values for each link: its first face and the one after its last, its number of samples
    and how many are the few, its slot, its first lane, its number of lanes, and zero. After these,
    the index of each block's link."""
    first_block: mi.UInt32
    """The index in `table` of the first block, in every lane."""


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


def is_distant(context: SolverContext, location: SurfacePoint) -> mi.Bool:
    """Return whether the origin of the point's link is beyond `DISTANT`."""
    origin = dr.gather(mi.Vector4d, context.scene.links.pose, 4 * location.slot + 3).xyz
    return dr.squared_norm(origin) > DISTANT**2


def plan_bodies(snapshot: Snapshot, fov_deg: tuple[float, float]) -> SamplePlan | None:
    """A body that is out of view is lit only by way of reflectors, so it needs only the few."""
    slots = snapshot.aimed_rays.nonzero()[0]
    if not len(slots):
        return None
    counts, owner = snapshot.aimed_rays[slots], snapshot.owners[slots]
    share = np.maximum(FEWEST_SAMPLES / np.bincount(owner, counts)[owner], 1 / THINNING)
    few = np.ceil(counts * np.minimum(share, 1))
    taken = np.where(snapshot.boxes.may_be_in_view(owner, fov_deg), counts, few)
    return plan_links(slots, snapshot.face_spans[slots], counts, few, lanes_for(taken))


def lanes_for(counts: Ints) -> Ints:
    """Round numbers of samples up to whole blocks, and to five significant bits."""
    step = 1 << np.maximum(np.frexp(counts)[1] - 5, BLOCK_BITS)
    return np.asarray(-(-counts // step) * step, int)


def plan_links(slots: Ints, face_spans: Ints, counts: Ints, few: Ints, lanes: Ints) -> SamplePlan:
    """All arguments have a row for each link that is sampled."""
    ends, rows = lanes.cumsum(), np.zeros((len(slots), 8), np.uint32)
    rows[:, :2], rows.T[2:7] = face_spans, (counts, few, slots, ends - lanes, lanes)
    links = np.arange(len(slots), dtype=np.uint32).repeat(lanes >> BLOCK_BITS)
    table = named_table("samples", mi.UInt32, rows, links)
    return SamplePlan(table, dr.opaque(mi.UInt32, rows.size, int(ends[-1])))


def _sample_number(place: mi.UInt32, lanes: mi.UInt32) -> mi.UInt32:
    """Number a link's lanes so that up to 31 in a row, with equal low bits, are near each other."""
    low_bits = dr.maximum(32 - dr.lzcnt(lanes), 5) - 5
    in_a_row = lanes >> low_bits
    part = mi.UInt32((mi.Float(place) + 0.5) / mi.Float(in_a_row))
    return (place - part * in_a_row) << low_bits | dr.brev(part) >> 16 >> 16 - low_bits


@kernel
def body_samples(context: SolverContext, plan: SamplePlan, graded: bool) -> BodySamples:
    """Return the planned samples. A lane whose number is not below the count gets no area.

    The bit-reversed number gives the sample's position in the link's cumulative area. A sample is
    thus the same point however many are taken, and the first n samples cover the link evenly.
    The count suits the cells of the body's nearest point. If `graded`, parts that are further away
    and have larger cells use only the first so many, and the others there get no area.
    """
    faces, lane = context.scene.faces, dr.arange(mi.UInt32, len(plan.first_block))
    link = dr.gather(mi.UInt32, plan.table, plan.first_block + (lane >> BLOCK_BITS))
    first, end, count, few = dr.gather(mi.Vector4u, plan.table, 2 * link)
    slot, first_lane, lanes, _ = dr.gather(mi.Vector4u, plan.table, 2 * link + 1)
    number = _sample_number(lane - first_lane, lanes)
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
    return BodySamples(location, point, area, fractional_part(number, ROOT_TWO), thinning)


def _sobol(number: mi.UInt32) -> mi.Float:
    """Return the second coordinate of the Sobol sequence. The first is the bit-reversed number."""
    bits = dr.brev(number)
    for shift, mask in ((1, 0xAAAAAAAA), (2, 0xCCCCCCCC), (4, 0xF0F0F0F0), (8, 0xFF00FF00)):
        bits ^= bits << shift & mask
    return mi.Float(bits >> 8) * 2.0**-24 + 0.5 / MAX_AIMED_RAYS
