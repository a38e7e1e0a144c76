"""Complete paths on the device, and their conversion to `Paths` on the host."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from radar_sim_ros.base.arrays import Ints
from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.crossings import Crossings
from radar_sim_ros.propagation.device.kernels import struct, take_frozen
from radar_sim_ros.propagation.legs import Leg, PathVertex, SolverContext
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.propagation.slab_vertices import SlabVertices
from radar_sim_ros.sensor.waveform import SPEED_OF_LIGHT

NO_OWNER = 2**32 - 1
"""The owner of a vertex that is on no object, such as a raindrop. `Paths` gives it as -1."""


@struct
class Echoes:
    amplitude: mi.Complex2f
    """In Sionna's sign convention, without the propagation phase."""
    length: mi.Float64
    rate: mi.Float
    departure: mi.Vector3f
    arrival: mi.Vector3f
    vertices: tuple[PathVertex, ...]
    valid: mi.Bool
    passages: tuple[mi.UInt32 | None, ...] | None = None
    """The slabs on the segment to each vertex, and then on that to the radar."""

    @classmethod
    def at(
        cls,
        context: SolverContext,
        out: Leg,
        scatterer: PathVertex,
        velocity: mi.Vector3f,
        back: Leg,
        coupling: mi.Complex2f,
    ) -> "Echoes":
        """Join two legs at `scatterer`. The amplitude is `coupling` x wavelength / (4 pi)."""
        length = out.length + back.length
        amplitude = coupling * (context.scene.wavelength / (4 * dr.pi))
        # The comparison is false for NaN, which a collapsed face of a deforming mesh can give.
        wanted = (mi.Float(length) <= context.max_length) & (dr.abs(amplitude) > 0)
        echoes = cls(
            amplitude=amplitude,
            length=length,
            rate=out.rate_to(velocity) + back.rate_to(velocity),
            departure=out.departure,
            arrival=back.departure,
            vertices=(*out.vertices, scatterer, *reversed(back.vertices)),
            valid=out.valid & back.valid & wanted,
            passages=(*out.passages, *reversed(back.passages)),
        )
        return echoes.delayed(context, out.delay + back.delay)

    def delayed(self, context: SolverContext, delay: mi.Float) -> "Echoes":
        """Lengthen the paths by `delay` metres, whose phase is already in the amplitude."""
        if not context.crossings:
            return self
        turns = mi.Float64(delay) / context.exact_wavelength
        phase = dr.exp(mi.Complex2f(0, dr.two_pi * mi.Float(turns - dr.round(turns))))
        return replace(self, amplitude=self.amplitude * phase, length=self.length + delay)

    def only(self, lanes: mi.UInt32) -> list["Echoes"]:
        """Return the selected lanes as a list of one `Echoes`, or an empty list for no lanes."""
        return [take_frozen(self, lanes)] if len(lanes) else []

    def reciprocal(self) -> "Echoes":
        return replace(
            self,
            departure=self.arrival,
            arrival=self.departure,
            vertices=self.vertices[::-1],
            passages=self.passages and self.passages[::-1],
        )


def to_paths(found: Sequence[Echoes], crossings: Crossings | None = None) -> Paths:
    """Copy every lane to the host, and conjugate the amplitudes to the convention of `Paths`."""
    ends = np.cumsum([0, *(len(echoes.length) for echoes in found)]).tolist()
    depth = max((len(echoes.vertices) for echoes in found), default=1)
    slabs = SlabVertices.of(crossings, _passages(found, ends, depth)) if crossings else None
    paths = Paths.blank(ends[-1], depth + (slabs.most if slabs else 0))
    for echoes, rows in zip(found, map(slice, ends, ends[1:]), strict=True):
        paths.amplitude.real[rows] = echoes.amplitude.real.numpy()
        paths.amplitude.imag[rows] = -echoes.amplitude.imag.numpy()
        paths.delay[rows] = echoes.length.numpy() / SPEED_OF_LIGHT
        paths.range_rate[rows] = echoes.rate.numpy() / 2
        vectors = [(paths.departure, echoes.departure), (paths.arrival, echoes.arrival)]
        for column, vertex in enumerate(echoes.vertices):
            paths.kinds[rows, column] = vertex.kind.numpy()
            paths.objects[rows, column] = vertex.owner.numpy()
            vectors.append((paths.points[:, column], vertex.point))
        for table, vector in vectors:
            for axis in range(3):
                table[rows, axis] = vector[axis].numpy()
    if slabs:
        slabs.insert(paths)
    return paths


def _passages(found: Sequence[Echoes], ends: Sequence[int], depth: int) -> Ints:
    """Return the (depth + 1, paths) passages of all segments."""
    passages = np.zeros((depth + 1, ends[-1]), np.uint32)
    for echoes, rows in zip(found, map(slice, ends, ends[1:]), strict=True):
        for segment, passage in enumerate(echoes.passages or ()):
            if passage is not None:
                passages[segment, rows] = passage.numpy()
    return passages
