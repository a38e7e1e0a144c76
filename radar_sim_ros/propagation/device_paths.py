"""Complete paths as kernels find them."""

from dataclasses import replace

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import struct
from radar_sim_ros.propagation.device.lockstep import tails_of
from radar_sim_ros.propagation.legs import NONE, Leg, PathVertex, SolverContext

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
    """Those of kind `NONE` are left out of the paths."""
    valid: mi.Bool
    passages: tuple[mi.UInt32 | None, ...] | None = None
    """The slabs on the segment to each vertex, and then on that to the radar."""
    copies: mi.UInt32 | None = None
    """The paths that each lane gives, as `kept` sets it: none, its own, or its reciprocal too."""
    tails: mi.UInt32 | None = None
    """The `tails_of` the copies, if they have been `summed`."""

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
        return echoes.delayed(context, out.delay + back.delay).off_carriers(context)

    def delayed(self, context: SolverContext, delay: mi.Float) -> "Echoes":
        """Lengthen the paths by `delay` metres, whose phase is already in the amplitude."""
        if not context.crossings:
            return self
        turns = mi.Float64(delay) / context.exact_wavelength
        phase = dr.exp(mi.Complex2f(0, dr.two_pi * mi.Float(turns - dr.round(turns))))
        return replace(self, amplitude=self.amplitude * phase, length=self.length + delay)

    def off_carriers(self, context: SolverContext) -> "Echoes":
        """Drop the paths whose first or last bounce is on an object that holds the radar."""
        valid = self.valid
        for vertices in (self.vertices, self.vertices[::-1]):
            last = mi.UInt32(NO_OWNER)
            for vertex in vertices:
                last = dr.select(vertex.kind == NONE, last, vertex.owner)
            for carrier in context.carriers:
                valid = valid & (last != carrier)
        return replace(self, valid=valid)

    def kept(self, wanted: mi.Bool = True, reciprocal: mi.Bool = False) -> "Echoes":
        """Choose the valid lanes that become paths, and those that give their reciprocal too."""
        copies = dr.select(self.valid & wanted, 1 + mi.UInt32(mi.Bool(reciprocal)), 0)
        return replace(self, copies=copies, valid=copies > 0, tails=None)

    def summed(self) -> "Echoes":
        """End a kernel with the sums that joining needs, which spares the host a call."""
        dr.eval(self)
        return replace(self, tails=tails_of(self.copies))

    def reciprocal(self) -> "Echoes":
        return replace(
            self,
            departure=self.arrival,
            arrival=self.departure,
            vertices=self.vertices[::-1],
            passages=self.passages and self.passages[::-1],
        )
