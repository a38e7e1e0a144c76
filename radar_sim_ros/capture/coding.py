"""Recognising samples that are not stored as signed numbers.

A radar's signal stays near zero. As offset binary its words gather in the middle of their range,
and as two's complement read without a sign they gather at both ends.
"""

from dataclasses import dataclass

import numpy as np

from radar_sim_ros.base.arrays import Complexes
from radar_sim_ros.errors import UserError
from radar_sim_ros.sensor import Sensor

WIDTHS = (12, 14, 16)
"""Bits."""
MAJORITY = 0.8
"""The fraction of words that decides. A full-scale sine has at most 2/3 in either place."""


@dataclass(frozen=True)
class Coding:
    bits: int
    offset: bool
    """Offset binary, or else two's complement without its sign."""
    real: bool

    def __str__(self) -> str:
        if self.offset:
            return f"{self.bits}-bit offset binary, centred on zero"
        return f"int{self.bits} stored unsigned, with its sign restored"

    def signed(self, cube: Complexes) -> Complexes:
        cube, half = cube.copy(), 2 ** (self.bits - 1)
        for part in (cube.real,) if self.real else (cube.real, cube.imag):
            if self.offset:
                part -= np.where(part < 0, -half, half) if self.bits == 16 else half
            else:
                part[part >= half] -= 2 * half
        return cube


def coding_of(cube: Complexes, sensor: Sensor) -> Coding | None:
    """Detect an unsigned coding. Return None for signed values and for non-integers."""
    real = sensor.waveform.real
    words = cube.real.ravel() if real else np.concatenate([cube.real, cube.imag], axis=None)
    low, high = words.min(), words.max()
    if low < -(2**15) or high >= (2**15 if low < 0 else 2**16) or (words != np.rint(words)).any():
        return None
    if low < 0:
        # Offset binary read as int16 is near both limits. A clipped signal is exactly at them.
        unclipped = abs(words[(words > -(2**15)) & (words < 2**15 - 1)])
        far = high > 0 and np.count_nonzero(unclipped > 2**14) > MAJORITY * len(unclipped)
        return Coding(16, True, real) if far else None
    bits = next(bits for bits in WIDTHS if high < 2**bits)
    half = 2 ** (bits - 1)
    central = np.mean(abs(words - half) < half / 2)
    if central > MAJORITY:
        return Coding(bits, True, real)
    if high < half or (central >= 1 - MAJORITY and bits < 16):
        return None
    if central >= 1 - MAJORITY:
        raise UserError(
            "has unsigned samples that could be offset binary or int16 stored unsigned; save them "
            "as signed numbers"
        )
    # Below 16 bits, the words near the top must be close to it to be small negative numbers.
    wrapped = bits == 16 or np.median(words[words >= half]) > 1.5 * half
    return Coding(bits, False, real) if wrapped else None
