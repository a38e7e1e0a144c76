"""Scattering by a randomly rough surface of a given RMS height, such as a road.

Backscatter follows Oh, Sarabandi and Ulaby, "An empirical model and an inversion technique for
radar scattering from bare soil surfaces", IEEE Trans. Geosci. Remote Sens. 30(2), 1992. Between two
different directions it is the geometric mean of their backscatter, which is reciprocal.
"""

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats
from radar_sim_ros.base.backend import dr, mi

ANGLE_STEPS = 90
"""Steps of the table, from normal incidence to grazing."""


def backscatter_table(permittivity: Complexes, ks: Floats) -> Floats:
    """Return (sigma0 / cos^3)^(1/4) as (materials, `ANGLE_STEPS` + 1, 3), for VV, HH and HV.

    `ks` is the wavenumber times the RMS height. A smooth material's rows are zero.
    """
    rows = np.zeros((len(ks), ANGLE_STEPS + 1, 3))
    rough = (ks > 0) & (permittivity != 1)
    eps, ks = permittivity[rough, None], ks[rough, None]
    angle = np.linspace(0, np.pi / 2, ANGLE_STEPS + 1)
    cosine, root = np.cos(angle), np.sqrt(eps - np.sin(angle) ** 2)
    te, tm = (np.abs((c - root) / (c + root)) ** 2 for c in (cosine, eps * cosine))
    normal = np.abs((eps - 1) / (1 + np.sqrt(eps)) ** 2) ** 2
    # The ratio of the HH field to the VV field. Written so, it stays positive for the least `ks`.
    tilt = (2 * angle / np.pi) ** (1 / (3 * normal))
    ratio = 1 - tilt - tilt * np.expm1(-ks)
    vv = -0.7 * np.expm1(-0.65 * ks**1.8) * (te + tm) / ratio
    hv = -0.23 * np.sqrt(normal) * np.expm1(-ks) * vv
    rows[rough] = np.stack([vv, vv * ratio**2, hv], axis=-1) ** 0.25
    return rows


def leg_factors(table: mi.Float, material: mi.UInt32, cosine: mi.Float) -> mi.Vector3f:
    """Return sigma0^(1/4) for VV, HH and HV: the factor on the field for each of an echo's legs."""
    position = dr.safe_acos(cosine) * (2 * ANGLE_STEPS / dr.pi)
    step = dr.minimum(mi.UInt32(position), ANGLE_STEPS - 1)
    row = material * (ANGLE_STEPS + 1) + step
    below, above = (dr.gather(mi.Vector4f, table, row + i).xyz for i in (0, 1))
    root = dr.safe_sqrt(cosine)
    return dr.lerp(below, above, position - mi.Float(step)) * root * dr.sqrt(root)


def coherent_factor(ks: mi.Float, cosine: mi.Float) -> mi.Float:
    """Return Ament's factor on the specular field, which rises to 1 at grazing incidence."""
    return dr.exp(-2 * dr.square(ks * cosine))
