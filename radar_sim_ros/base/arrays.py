"""Array types and complex samples. A record's docstring names the axes and units of its fields."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Complexes = NDArray[np.complexfloating[Any, Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Records = NDArray[np.void]


def phasor(cycles: Floats) -> Complexes:
    """Return exp(j 2 pi cycles) in complex64. Whole cycles are removed at full precision."""
    angle = (cycles - np.rint(cycles)).astype(np.float32) * np.float32(2 * np.pi)
    result = np.empty_like(angle, np.complex64)
    result.real, result.imag = np.cos(angle), np.sin(angle)
    return result


def cross(left: Floats, right: Floats) -> Floats:
    """The cross product along the first axis. NumPy's own is slower."""
    (a, b, c), (x, y, z) = left, right
    return np.array([b * z - c * y, c * x - a * z, a * y - b * x])


def from_iq(parts: np.ndarray) -> Complexes:
    """Return complex samples from a last axis that holds I and, if present, Q.

    The result is complex64, unless the values need more precision.
    """
    samples = parts[..., 0].astype(np.result_type(parts, np.complex64), order="C")
    if parts.shape[-1] == 2:
        samples.imag = parts[..., 1]
    return samples
