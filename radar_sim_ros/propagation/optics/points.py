"""The echoes of point scatterers, directly and by way of the large reflectors."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import (
    struct,
)
from radar_sim_ros.propagation.fields import spherical_axes
from radar_sim_ros.propagation.fluctuation import Fluctuation
from radar_sim_ros.propagation.geometry.device_scene import SurfacePoint
from radar_sim_ros.propagation.geometry.point_sets import PointSet
from radar_sim_ros.propagation.geometry.tables import named_table
from radar_sim_ros.propagation.geometry.world import Instant
from radar_sim_ros.propagation.legs import DIFFUSE, OPTICS, SPECULAR, Leg, SolverContext
from radar_sim_ros.propagation.optics.pieces import Spots
from radar_sim_ros.propagation.optics.routes import (
    PAIRS,
    Reflectors,
    Targets,
)
from radar_sim_ros.scene.model import AspectTable

ASPECT_STEPS = 3600
"""The steps in one turn at which a table over aspect is sampled."""
LOBE_FLOOR = 1e-3
"""A route is dropped if a scatterer's lobe leaves less than this share of its field."""


@struct
class PointRows:
    """One row for each scatterer, or for each line of its Doppler spectrum."""

    indices: mi.UInt32
    """Four per row: the slot, the face, the start in `aspects`, and the kind of interaction."""
    values: mi.Float
    """Eight per row: the lobe, a zero, the complex amplitude, an added range rate, and a zero."""
    aspects: mi.Float
    """The tables over aspect in dB, of `ASPECT_STEPS` + 1 values each."""

    def location(self, row: mi.UInt32) -> SurfacePoint:
        slot, face, _, _ = dr.gather(mi.Vector4u, self.indices, row)
        return SurfacePoint(slot, face, mi.Float(1 / 3), mi.Float(1 / 3))

    def interaction(self, row: mi.UInt32, active: mi.Bool) -> tuple[mi.UInt32, mi.Float]:
        """Return the kind of interaction, and the added range rate."""
        kind = dr.gather(mi.UInt32, self.indices, 4 * row + 3, active)
        return kind, dr.gather(mi.Float, self.values, 8 * row + 6, active)

    def lobe_gain(self, row: mi.UInt32, aspect: mi.Vector3f) -> mi.Float:
        lobe = dr.gather(mi.Vector4f, self.values, 2 * row).xyz
        return dr.exp(dr.dot(lobe, aspect) - dr.norm(lobe))

    def table_gain(self, row: mi.UInt32, aspect: mi.Vector3f) -> mi.Float:
        turns = dr.atan2(aspect.y, aspect.x) / dr.two_pi
        position = (turns - dr.floor(turns)) * ASPECT_STEPS
        step = dr.minimum(mi.UInt32(position), ASPECT_STEPS - 1)
        first = dr.gather(mi.Vector4u, self.indices, row).z + step
        before, after = (dr.gather(mi.Float, self.aspects, first + n) for n in (0, 1))
        return dr.exp(dr.lerp(before, after, position - mi.Float(step)) * float(np.log(10) / 20))


class PointTable(NamedTuple):
    rows: PointRows
    length: int


def point_table(points: PointSet, fluctuation: Fluctuation, instant: Instant) -> PointTable:
    """Upload the scatterers as they are at `instant`. There may be none."""
    steady = points.rows
    tables: dict[AspectTable, int] = {}
    starts = np.array([tables.setdefault(own, len(tables)) for own in points.aspects], int)
    lines = {
        n: fluctuation.draw(int(steady["swerling"][n]), int(steady["owner"][n]), instant)
        for n in np.flatnonzero(steady["swerling"])
    }
    counts: Ints = np.ones(len(steady), int)
    counts[list(lines)] = [len(factors) for factors, _ in lines.values()]
    rows, ends = steady.repeat(counts), np.cumsum(counts)
    values = np.zeros((len(rows), 8))
    for n, (factors, rates) in lines.items():
        own = slice(ends[n] - counts[n], ends[n])
        # The kernels' phase convention is the conjugate of that of `Paths`.
        rows["amplitude"][own] *= factors.conj()
        values[own, 6] = rates
    values[:, :3] = rows["lobe"]
    values[:, 4], values[:, 5] = rows["amplitude"].real, rows["amplitude"].imag
    kind = np.where(np.isin(rows["swerling"], (2, 4)), DIFFUSE, OPTICS)
    indices = rows["slot"], rows["face"], starts.repeat(counts) * (ASPECT_STEPS + 1), kind
    return PointTable(
        PointRows(
            named_table("point indices", mi.UInt32, np.column_stack(indices)),
            named_table("point values", mi.Float, values),
            named_table("aspects", mi.Float, *map(_sampled, tables)),
        ),
        len(rows),
    )


@lru_cache(maxsize=1024)
def _sampled(aspects: AspectTable) -> Floats:
    angles, levels = np.transpose(aspects or [(0.0, 0.0)])
    return np.interp(np.linspace(0, 360, ASPECT_STEPS + 1), angles, levels, period=360)


def co_polar(context: SolverContext, out: Leg, back: Leg) -> mi.Complex2f:
    """Return the product of the legs' fields at a point that returns the radar's polarisation."""
    axes = zip(spherical_axes(out.direction), spherical_axes(back.direction), strict=True)
    vertical, horizontal = (out.field.component(a) * back.field.component(b) for a, b in axes)
    return vertical - horizontal if context.antenna.circular else vertical + horizontal


def _aspect(
    context: SolverContext, slot: mi.UInt32, out: mi.Vector3f, back: mi.Vector3f
) -> mi.Vector3f:
    """Return the bisector of the directions to the two legs' sources, in the link's frame."""
    bisector = -dr.normalize(out + back)
    axes = (dr.gather(mi.Vector4d, context.scene.links.pose, 4 * slot + i).xyz for i in range(3))
    return mi.Vector3f(*(dr.dot(mi.Vector3f(axis), bisector) for axis in axes))


def spots(
    context: SolverContext,
    reflectors: Reflectors,
    rows: PointRows,
    number: mi.UInt32,
    pairs: mi.UInt32,
) -> tuple[Spots, Targets]:
    """Return spot `number` of each row on each route. `pairs` has a bit for each allowed route."""
    row, pair = number // len(PAIRS), number % len(PAIRS)
    route, location = reflectors.route(pair), rows.location(row)
    point = context.scene.facet(location).point
    out, back = (mi.Vector3f(point - source) for source in route.sources(context))
    aspect = _aspect(context, location.slot, dr.normalize(out), dr.normalize(back))
    wanted = ((pairs >> pair) & 1 == 1) & ((pair == 0) | (route.out.kind == SPECULAR))
    wanted &= dr.norm(out) + dr.norm(back) <= context.max_length
    wanted &= rows.lobe_gain(row, aspect) > LOBE_FLOOR
    return Spots.at(location, pair, row), Targets.of(pair, location, wanted)


def coupling(
    context: SolverContext, rows: PointRows, row: mi.UInt32, out: Leg, back: Leg
) -> mi.Complex2f:
    aspect = _aspect(context, rows.location(row).slot, out.direction, back.direction)
    real, imag, _, _ = dr.gather(mi.Vector4f, rows.values, 2 * row + 1)
    gain = rows.lobe_gain(row, aspect) * rows.table_gain(row, aspect)
    received = co_polar(context, out, back)
    return mi.Complex2f(real, imag) * received * (gain / mi.Float(out.length * back.length))
