"""What a radar's covers do to its paths.

The kernels apply their transmission, as a part of the antenna. The rest is added to finished paths:
their delay, their own echo, and the wave that bounces between a cover and the radar's face. That
wave reaches the antennas from another direction if the cover is tilted, and so biases angles.

Coefficients are computed with time as exp(+j w t), and conjugated for `Paths`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np
from scipy.constants import epsilon_0

from radar_sim_ros.base.arrays import Complexes, Floats, phasor
from radar_sim_ros.base.backend import mi
from radar_sim_ros.propagation.device.kernels import table
from radar_sim_ros.propagation.fields import COVER_STEPS, CoverTable
from radar_sim_ros.propagation.layer_stack import Layer, stack_coefficients
from radar_sim_ros.propagation.paths import Interaction, Paths
from radar_sim_ros.scene.catalogue import resolve_material
from radar_sim_ros.scene.covers import CONTACT, Cover
from radar_sim_ros.scene.materials import Material
from radar_sim_ros.sensor import Sensor
from radar_sim_ros.sensor.pattern import angles_of
from radar_sim_ros.sensor.waveform import SPEED_OF_LIGHT

COSINES = np.linspace(0, 1, COVER_STEPS + 1).clip(1e-6)
FAINTEST_BOUNCE = 3e-3
"""A bounce with less than this share of its path's field is left out."""


@dataclass(frozen=True, eq=False)
class _Stack:
    """Parallel layers. The coefficients are (2, `COSINES`), for TE and TM."""

    normal: Floats
    distance: float
    reflection: np.ndarray
    transmission: np.ndarray
    extra_length: float
    """Metres by which the layers lengthen a path that crosses them squarely."""


@dataclass(frozen=True, eq=False)
class _Wave:
    """One way between the antennas and the outside, for each path."""

    direction: Floats
    """At the antennas."""
    share: Complexes
    """Its field over that of the straight wave."""
    length: Floats
    """Metres by which it is longer."""


class Covers:
    def __init__(
        self,
        covers: Sequence[Cover],
        face_reflection_db: float,
        sensor: Sensor,
        materials: Mapping[str, Material],
    ) -> None:
        self._antennas, self._waveform = sensor.antennas, sensor.waveform
        self._materials, self._face = materials, -(10 ** (face_reflection_db / 20))
        self._parallel = self._stacks(covers, lambda a, b: a.normal == b.normal)
        self._touching = self._stacks(
            covers, lambda a, b: a.normal == b.normal and a.gap_to(b) < CONTACT
        )
        self._near_echoes = Paths.concatenate([*map(self._near_echo, range(len(self._touching)))])

    def tables(self) -> tuple[CoverTable, ...]:
        """Return the transmission for the kernels, without the phase of `extra_length`."""
        tables = []
        for stack in self._parallel:
            advance = np.exp(2j * np.pi * stack.extra_length / self._waveform.wavelength)
            rows = np.ascontiguousarray(stack.transmission.T * advance).view(float)
            tables.append(CoverTable(table(stack.normal, mi.Float), table(rows, mi.Float)))
        return tuple(tables)

    def applied_to(self, paths: Paths) -> Paths:
        """Return the paths that the kernels found, with their bounces and the covers' echoes."""
        extra_length = 2 * sum(stack.extra_length for stack in self._parallel)
        parts: list[Paths] = []
        for out, back in product(self._waves(paths.departure), self._waves(paths.arrival)):
            share = out.share * back.share
            changed = replace(
                paths,
                amplitude=paths.amplitude * share,
                delay=paths.delay + (out.length + back.length + extra_length) / SPEED_OF_LIGHT,
                departure=out.direction,
                arrival=back.direction,
            )
            parts.append(changed[abs(share) > FAINTEST_BOUNCE] if parts else changed)
        return Paths.concatenate([*parts, self._near_echoes])

    def _waves(self, outside: Floats) -> list[_Wave]:
        """Return the waves that go out along `outside`: the straight one, and then its bounces."""
        straight, turned = np.ones(len(outside), np.complex64), []
        for number, stack in enumerate(self._touching):
            wave = self._bounce(number, outside)
            if stack.normal[0] == 1:  # It keeps its direction, so it needs no path of its own.
                straight += wave.share * phasor(wave.length / self._waveform.wavelength)
            else:
                turned.append(wave)
        return [_Wave(outside, straight, np.zeros(len(outside))), *turned]

    def _stacks(
        self, covers: Sequence[Cover], together: Callable[[Cover, Cover], bool]
    ) -> list[_Stack]:
        groups = [[covers[0]]]
        for previous, cover in pairwise(covers):
            if not together(previous, cover):
                groups.append([])
            groups[-1].append(cover)
        return [self._stack(group) for group in groups]

    def _stack(self, covers: Sequence[Cover]) -> _Stack:
        frequency, wavelength = self._waveform.centre_frequency, self._waveform.wavelength
        layers: list[Layer] = []
        extra_length = 0.0
        for cover, gap in zip(
            covers, [0, *(a.gap_to(b) for a, b in pairwise(covers))], strict=True
        ):
            material = resolve_material(cover.material, self._materials, frequency)
            loss = material.conductivity / (2 * np.pi * frequency * epsilon_0)
            layers += [(1, gap / wavelength)]
            layers += [(material.permittivity - 1j * loss, cover.thickness / wavelength)]
            extra_length += (material.permittivity**0.5 - 1) * cover.thickness
        coefficients = stack_coefficients(layers, COSINES)
        return _Stack(np.array(covers[0].normal), covers[0].near, *coefficients, extra_length)

    def _co_polar(self, coefficients: np.ndarray, normal: Floats, directions: Floats) -> Complexes:
        """Return the mean of the TE and TM coefficients, weighted by the antennas' polarisation."""
        (x, y, z), (nx, ny, nz) = directions.T, normal.tolist()
        cosine = x * nx + y * ny + z * nz
        # The normal's parts along the vertical and horizontal polarisation vectors, times a factor.
        upward, sideways = z * cosine - nz, x * ny - y * nx
        vertical, horizontal = self._antennas.jones
        in_plane = abs(vertical * upward + horizontal * sideways) ** 2
        tm_share = in_plane / (upward**2 + sideways**2 + 1e-12)
        step = np.rint(cosine.clip(0, 1) * COVER_STEPS).astype(np.intp)
        te, tm = coefficients.astype(np.complex64).take(step, axis=1)
        return np.asarray(te + tm_share * (tm - te), np.complex64)

    def _reflection(self, number: int, directions: Floats) -> Complexes:
        """Return the reflection by a stack, for waves that cross the ones before it both ways."""
        stack = self._touching[number]
        share = self._co_polar(stack.reflection, stack.normal, directions)
        for inner in self._touching[:number]:
            share *= self._co_polar(inner.transmission, inner.normal, directions) ** 2
        return share

    def _bounce(self, number: int, outside: Floats) -> _Wave:
        """Return the wave that goes out along `outside` after it meets a stack and the face."""
        stack = self._touching[number]
        normal, inward = stack.normal.astype(np.float32), outside * np.array([-1, 1, 1], np.float32)
        cosine = -np.sum(inward * normal, axis=1)
        direction = inward + 2 * cosine[:, None] * normal
        gain = self._antennas.pattern.gain
        ratio = gain(*angles_of(direction)) / gain(*angles_of(outside)).clip(1e-12)
        possible = (cosine > 0) & (direction[:, 0] > 0) & (outside[:, 0] > 0)
        share = self._reflection(number, direction).conj() * (self._face * possible * ratio**0.5)
        return _Wave(direction, share.astype(np.complex64), 2.0 * stack.distance * cosine)

    def _near_echo(self, number: int) -> Paths:
        """Return a stack's specular echo, from the radar's image in it."""
        stack, (vertical, horizontal) = self._touching[number], self._antennas.jones
        direction, length = stack.normal[None], 2 * stack.distance
        gain = self._antennas.pattern.gain(*angles_of(direction))
        friis = gain * self._waveform.wavelength / (4 * np.pi * length)
        # As for a Gaussian beam, the coupling tends to 1 within the antenna's near field.
        coupling = friis / np.hypot(1, friis) * (vertical**2 + horizontal**2)
        echo = Paths.blank(1, 1)
        echo.amplitude[:] = coupling * self._reflection(number, direction).conj()
        echo.delay[:], echo.range_rate[:] = length / SPEED_OF_LIGHT, 0
        echo.departure[:] = echo.arrival[:] = direction
        echo.kinds[:], echo.points[:] = Interaction.SPECULAR, stack.distance * direction
        return echo
