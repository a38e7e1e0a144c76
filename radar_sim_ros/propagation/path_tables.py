"""Join the `Echoes` of a trace's stages into one set of tables on the device."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import blank, choose, kernel, struct, table, write
from radar_sim_ros.propagation.device.layouts import length_of_field
from radar_sim_ros.propagation.device.lockstep import Steps, first_place, tails_of
from radar_sim_ros.propagation.device_paths import NO_OWNER, Echoes
from radar_sim_ros.propagation.legs import NONE, PathVertex
from radar_sim_ros.sensor.waveform import SPEED_OF_LIGHT


@struct
class PathTables:
    """Every path of a trace, and its bounces. The tables are padded, and column-major."""

    shape: mi.UInt32
    """The number of paths, and the number of columns for their bounces."""
    amplitude: mi.Float
    """The real and imaginary part of each path in turn, in the convention of `Paths`."""
    delay: mi.Float64
    motion: mi.Float
    """Seven columns: the range rate, the departure and the arrival."""
    kinds: mi.UInt32
    objects: mi.UInt32
    points: mi.Float
    passages: mi.UInt32
    """The slabs on the segment to each bounce, and then on that to the radar."""

    @classmethod
    def blank(cls, count: int, depth: int) -> "PathTables":
        return cls(
            table([count, depth], mi.UInt32),
            blank(mi.Float, 2 * count),
            blank(mi.Float64, count),
            blank(mi.Float, 7 * count),
            blank(mi.UInt32, depth * count, NONE),
            blank(mi.UInt32, depth * count, NO_OWNER),
            blank(mi.Float, 3 * depth * count, 0),
            blank(mi.UInt32, (depth + 1) * count, 0),
        )

    def echoes(self, depth: int) -> Echoes:
        """Within a kernel, read all paths again. The table of delays must be `unpadded`."""
        length = self.delay * SPEED_OF_LIGHT
        row, count = (
            dr.arange(mi.UInt32, len(length)),
            dr.gather(mi.UInt32, self.shape, mi.UInt32(0)),
        )

        def column(values: Any, number: int) -> Any:
            return dr.gather(type(values), values, number * count + row)

        real, imag = dr.gather(mi.Vector2f, self.amplitude, row)
        rate, *ends = (column(self.motion, number) for number in range(7))
        vertices = tuple(
            PathVertex(
                column(self.kinds, number),
                column(self.objects, number),
                mi.Vector3f(*(column(self.points, axis * depth + number) for axis in range(3))),
            )
            for number in range(depth)
        )
        passages = tuple(column(self.passages, number) for number in range(depth + 1))
        waves = mi.Complex2f(real, -imag), length, 2 * rate
        directions = mi.Vector3f(*ends[:3]), mi.Vector3f(*ends[3:])
        return Echoes(*waves, *directions, vertices, length >= 0, passages)


def joined(parts: Sequence[Echoes], loss: mi.Float) -> Steps[tuple[PathTables, int, int]]:
    """Return the tables, and their numbers of paths and columns.

    The parts must be `kept`. `loss` is in nepers a metre.
    """
    tails = [tails_of(part.copies) if part.tails is None else part.tails for part in parts]
    yield
    found = [
        (part, own, count) for part, own in zip(parts, tails, strict=True) if (count := own[0])
    ]
    yield
    depth = max((length_of_field(part, "vertices") for part, _, _ in found), default=1)
    tables, start = PathTables.blank(sum(count for _, _, count in found), depth), 0
    for part, own, count in found:
        _append(tables, part, own, loss, blank(mi.UInt32, 1, start))
        start += count
    return tables, start, depth


@kernel
def _append(
    tables: PathTables, echoes: Echoes, tails: mi.UInt32, loss: mi.Float, start: mi.UInt32
) -> None:
    """Write the echoes' paths from row `start` on."""
    zero = mi.UInt32(0)
    first = dr.gather(mi.UInt32, start, zero) + first_place(tails)
    passages = echoes.passages or (None,) * (len(echoes.vertices) + 1)
    echoes = replace(echoes, passages=tuple(zero if own is None else own for own in passages))

    def store(copy: mi.UInt32) -> tuple[mi.UInt32]:
        _store(tables, choose(copy == 0, echoes, echoes.reciprocal()), first + copy, loss)
        return (copy + 1,)

    with dr.scoped_set_flag(dr.JitFlag.OptimizeLoops, False):
        dr.while_loop((dr.zeros(mi.UInt32, len(tails)),), lambda copy: copy < echoes.copies, store)


def _store(tables: PathTables, echoes: Echoes, row: mi.UInt32, loss: mi.Float) -> None:
    count, depth = (dr.gather(mi.UInt32, tables.shape, mi.UInt32(n)) for n in (0, 1))
    amplitude = echoes.amplitude * dr.exp(-loss * mi.Float(echoes.length))
    # `Paths` has the conjugate of Sionna's sign convention.
    write(tables.amplitude, mi.Vector2f(amplitude.real, -amplitude.imag), row)
    write(tables.delay, echoes.length / SPEED_OF_LIGHT, row)
    for number, value in enumerate((echoes.rate / 2, *echoes.departure, *echoes.arrival)):
        write(tables.motion, value, number * count + row)
    passages: Any = echoes.passages
    place = mi.UInt32(row)
    for vertex, passage in zip(echoes.vertices, passages, strict=False):
        # The two segments on either side of no vertex are one, and only one has its passage.
        write(tables.passages, passage, place, passage > 0)
        exists = vertex.kind != NONE
        write(tables.kinds, vertex.kind, place, exists)
        write(tables.objects, vertex.owner, place, exists)
        for axis, value in enumerate(vertex.point):
            write(tables.points, value, axis * depth * count + place, exists)
        place = dr.select(exists, place + count, place)
    write(tables.passages, passages[-1], place, passages[-1] > 0)
