"""The waves that bounce between a radar's covers and its face, and the covers' own echoes.

A bounced wave reaches the antennas from another direction if the cover is tilted, and so biases
angles. Time is exp(+j w t), as in all kernels.
"""

from dataclasses import dataclass, replace
from itertools import product

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import struct
from radar_sim_ros.propagation.device_paths import NO_OWNER, Echoes
from radar_sim_ros.propagation.fields import COVER_STEPS, ComplexPattern
from radar_sim_ros.propagation.legs import SPECULAR, PathVertex

FAINTEST_BOUNCE = 3e-3
"""A bounce with less than this share of its path's field is left out."""


@struct
class TouchingLayers:
    plane: mi.Float
    """The normal, and the distance."""
    reflection: mi.Float
    transmission: mi.Float
    """Complex TE and TM coefficients, for each of `COVER_STEPS` + 1 cosines of incidence."""


@dataclass
class _Wave:
    """One way between the antennas and the outside."""

    direction: mi.Vector3f
    """At the antennas."""
    share: mi.Complex2f
    """Its field over that of the straight wave."""
    length: mi.Float
    """Metres by which it is longer."""


@struct
class CoverWaves:
    stacks: tuple[TouchingLayers, ...]
    tilted: tuple[bool, ...]
    constants: mi.Float
    """The antennas' two complex Jones components. Then the face's reflection coefficient, the
    wavelength, and the metres by which the layers lengthen a path both ways."""

    def applied_to(self, echoes: Echoes, pattern: ComplexPattern) -> list[Echoes]:
        """Return the echoes with each pair of ways out and back. The first is the straight one."""
        ends = (self._waves(own, pattern) for own in (echoes.departure, echoes.arrival))
        parts: list[Echoes] = []
        for out, back in product(*ends):
            share = out.share * back.share
            changed = replace(
                echoes,
                amplitude=echoes.amplitude * share,
                length=echoes.length + (out.length + back.length + self._row(1).z),
                departure=out.direction,
                arrival=back.direction,
            )
            parts.append(changed.kept(dr.abs(share) > FAINTEST_BOUNCE if parts else True))
        return parts

    def _row(self, number: int) -> mi.Vector4f:
        return dr.gather(mi.Vector4f, self.constants, mi.UInt32(number))

    def _plane(self, number: int) -> tuple[mi.Vector3f, mi.Float]:
        row = dr.gather(mi.Vector4f, self.stacks[number].plane, mi.UInt32(0))
        return row.xyz, row.w

    def _waves(self, outside: mi.Vector3f, pattern: ComplexPattern) -> list[_Wave]:
        """Return the waves that go out along `outside`: the straight one, and then its bounces."""
        straight, turned = mi.Complex2f(1), []
        for number, tilted in enumerate(self.tilted):
            wave = self._bounce(number, outside, pattern)
            if tilted:
                turned.append(wave)
            else:  # It keeps its direction, so it needs no path of its own.
                phase = -dr.two_pi * wave.length / self._row(1).y
                straight += wave.share * dr.exp(mi.Complex2f(0, phase))
        return [_Wave(outside, straight, mi.Float(0)), *turned]

    def _bounce(self, number: int, outside: mi.Vector3f, pattern: ComplexPattern) -> _Wave:
        """Return the wave that goes out along `outside` after it meets a stack and the face."""
        (normal, distance), inward = self._plane(number), outside * mi.Vector3f(-1, 1, 1)
        cosine = -dr.dot(inward, normal)
        direction = inward + 2 * cosine * normal
        ratio = pattern.field_gain(direction) / dr.maximum(pattern.field_gain(outside), 1e-6)
        possible = (cosine > 0) & (direction.x > 0) & (outside.x > 0)
        share = self.reflection(number, direction) * dr.select(possible, self._row(1).x * ratio, 0)
        return _Wave(direction, share, 2 * distance * cosine)

    def reflection(self, number: int, direction: mi.Vector3f) -> mi.Complex2f:
        """Return the reflection by a stack, for waves that cross the ones before it both ways."""
        share = self._co_polar(number, self.stacks[number].reflection, direction)
        for inner in range(number):
            passed = self._co_polar(inner, self.stacks[inner].transmission, direction)
            share *= passed * passed
        return share

    def _co_polar(self, number: int, table: mi.Float, direction: mi.Vector3f) -> mi.Complex2f:
        """Return the mean of the TE and TM coefficients, weighted by the antennas' polarisation."""
        normal, jones = self._plane(number)[0], self._row(0)
        cosine = dr.dot(direction, normal)
        # The normal's parts along the vertical and horizontal polarisation vectors, times a factor.
        upward, sideways = direction.z * cosine - normal.z, dr.cross(direction, normal).z
        in_plane = dr.squared_norm(jones.xy * upward + jones.zw * sideways)
        tm_share = in_plane / (dr.square(upward) + dr.square(sideways) + 1e-12)
        step = dr.round(dr.select(cosine > 0, dr.minimum(cosine, 1), 0) * COVER_STEPS)
        row = dr.gather(mi.Vector4f, table, mi.UInt32(step))
        return mi.Complex2f(*dr.lerp(row.xy, row.zw, tm_share))

    def near_echo(self, number: int, pattern: ComplexPattern) -> Echoes:
        """Return a stack's specular echo, from the radar's image in it."""
        (normal, distance), jones = self._plane(number), self._row(0)
        friis = dr.square(pattern.field_gain(normal)) * self._row(1).y / (8 * dr.pi * distance)
        vertical, horizontal = mi.Complex2f(*jones.xy), mi.Complex2f(*jones.zw)
        # As for a Gaussian beam, the coupling tends to 1 within the antenna's near field.
        coupling = (
            dr.conj(vertical * vertical + horizontal * horizontal) * friis * dr.rsqrt(1 + friis**2)
        )
        vertex = PathVertex(mi.UInt32(SPECULAR), mi.UInt32(NO_OWNER), distance * normal)
        amplitude, length = coupling * self.reflection(number, normal), mi.Float64(2 * distance)
        return Echoes(amplitude, length, mi.Float(0), normal, normal, (vertex,), length > 0).kept()
