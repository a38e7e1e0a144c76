"""Array types, and a phasor. Each record's docstring names the axes and units of its fields."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Complexes = NDArray[np.complexfloating[Any, Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Records = NDArray[np.void]


def phasor(cycles: Floats) -> Complexes:
    """exp(j 2 pi cycles) in complex64, with whole cycles taken off first at full precision."""
    angle = (cycles - np.rint(cycles)).astype(np.float32) * np.float32(2 * np.pi)
    result = np.empty_like(angle, np.complex64)
    result.real, result.imag = np.cos(angle), np.sin(angle)
    return result
