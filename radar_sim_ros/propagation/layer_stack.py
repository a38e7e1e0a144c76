"""Reflection and transmission by parallel layers in air, with all the bounces between them.

Time is exp(+j w t), as in the kernels.
"""

from collections.abc import Sequence

import numpy as np

from radar_sim_ros.base.arrays import Floats

Layer = tuple[complex, float]
"""A relative permittivity, and a thickness in wavelengths of the air."""


def stack_coefficients(layers: Sequence[Layer], cosine: Floats) -> tuple[np.ndarray, np.ndarray]:
    """Return the reflection and transmission, each (2, angles) for TE and TM.

    Reflection is of the tangential electric field at the first face, so a conductor gives -1.
    Transmission is relative to the same thickness of air. This is the transfer matrix, written as a
    recursion from the last face, which stays finite for an opaque layer.
    """
    air = behind = np.array([cosine, 1 / cosine])
    reflection, transmission = np.zeros(air.shape, complex), np.ones(air.shape, complex)
    for permittivity, thickness in reversed([(1, 0.0), *layers]):
        normal_index = np.sqrt(permittivity - 1 + cosine**2 + 0j)
        admittance = np.array([normal_index, permittivity / normal_index])
        face = (admittance - behind) / (admittance + behind)
        bounces = 1 + face * reflection
        transmission *= (1 + face) / bounces
        transmission *= np.exp(-2j * np.pi * thickness * (normal_index - cosine))
        reflection = (face + reflection) / bounces * np.exp(-4j * np.pi * thickness * normal_index)
        behind = admittance
    return reflection, transmission
