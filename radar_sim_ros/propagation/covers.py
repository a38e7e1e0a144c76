"""A radar's covers, as tables for the kernels.

Their transmission is a part of the `Antenna`. `cover_waves` adds the rest to finished paths: their
delay, their own echo, and the wave that bounces between a cover and the radar's face.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.constants import epsilon_0

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.backend import mi
from radar_sim_ros.propagation.cover_waves import CoverWaves, TouchingLayers
from radar_sim_ros.propagation.device.kernels import table
from radar_sim_ros.propagation.fields import COVER_STEPS, CoverTable
from radar_sim_ros.propagation.layer_stack import Layer, stack_coefficients
from radar_sim_ros.scene.catalogue import resolve_material
from radar_sim_ros.scene.covers import CONTACT, Cover
from radar_sim_ros.scene.materials import Material
from radar_sim_ros.sensor import Sensor

COSINES = np.linspace(0, 1, COVER_STEPS + 1).clip(1e-6)


@dataclass(frozen=True, eq=False)
class _Stack:
    """Parallel layers. The coefficients are (2, `COSINES`), for TE and TM."""

    normal: Floats
    distance: float
    reflection: np.ndarray
    transmission: np.ndarray
    extra_length: float
    """Metres by which the layers lengthen a path that crosses them squarely."""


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

    def tables(self) -> tuple[CoverTable, ...]:
        """Return the transmission for the kernels, without the phase of `extra_length`."""
        tables = []
        for stack in self._parallel:
            advance = np.exp(2j * np.pi * stack.extra_length / self._waveform.wavelength)
            tables.append(
                CoverTable(table(stack.normal, mi.Float), _rows(stack.transmission * advance))
            )
        return tuple(tables)

    def waves(self) -> CoverWaves:
        stacks = tuple(
            TouchingLayers(
                table([*stack.normal, stack.distance], mi.Float),
                _rows(stack.reflection),
                _rows(stack.transmission),
            )
            for stack in self._touching
        )
        jones = np.array(self._antennas.jones, complex).view(float)
        extra_length = 2 * sum(stack.extra_length for stack in self._parallel)
        constants = [*jones, self._face, self._waveform.wavelength, extra_length, 0]
        tilted = tuple(bool(stack.normal[0] != 1) for stack in self._touching)
        return CoverWaves(stacks, tilted, table(constants, mi.Float))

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


def _rows(coefficients: np.ndarray) -> mi.Float:
    return table(np.ascontiguousarray(coefficients.T).view(float), mi.Float)
