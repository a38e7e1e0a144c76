"""Complete paths on the device, and their conversion to `Paths` on the host."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import struct, take_frozen
from radar_sim_ros.propagation.legs import Leg, PathVertex, SolverContext
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.sensor.waveform import SPEED_OF_LIGHT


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
        return cls(
            amplitude=amplitude,
            length=length,
            rate=out.rate_to(velocity) + back.rate_to(velocity),
            departure=out.departure,
            arrival=back.departure,
            vertices=(*out.vertices, scatterer, *reversed(back.vertices)),
            valid=out.valid & back.valid & wanted,
        )

    def only(self, lanes: mi.UInt32) -> list["Echoes"]:
        """Return the selected lanes as a list of one `Echoes`, or an empty list for no lanes."""
        return [take_frozen(self, lanes)] if len(lanes) else []

    def reciprocal(self) -> "Echoes":
        return replace(
            self, departure=self.arrival, arrival=self.departure, vertices=self.vertices[::-1]
        )


def to_paths(found: Sequence[Echoes]) -> Paths:
    """Copy every lane to the host, and conjugate the amplitudes to the convention of `Paths`."""
    ends = np.cumsum([0, *(len(echoes.length) for echoes in found)]).tolist()
    paths = Paths.blank(ends[-1], max((len(echoes.vertices) for echoes in found), default=1))
    for echoes, rows in zip(found, map(slice, ends, ends[1:]), strict=True):
        paths.amplitude.real[rows] = echoes.amplitude.real.numpy()
        paths.amplitude.imag[rows] = -echoes.amplitude.imag.numpy()
        paths.delay[rows] = echoes.length.numpy() / SPEED_OF_LIGHT
        paths.range_rate[rows] = echoes.rate.numpy() / 2
        vectors = [(paths.departure, echoes.departure), (paths.arrival, echoes.arrival)]
        for depth, vertex in enumerate(echoes.vertices):
            paths.kinds[rows, depth] = vertex.kind.numpy()
            paths.objects[rows, depth] = vertex.owner.numpy()
            vectors.append((paths.points[:, depth], vertex.point))
        for table, vector in vectors:
            for axis in range(3):
                table[rows, axis] = vector[axis].numpy()
    return paths
