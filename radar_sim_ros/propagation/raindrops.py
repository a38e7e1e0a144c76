"""How many raindrops there are of each size, how fast they fall and how strongly they echo."""

import numpy as np
from scipy.special import spherical_jn, spherical_yn

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.propagation.atmosphere import water_permittivity
from radar_sim_ros.scene.weather import Weather
from radar_sim_ros.sensor.waveform import SPEED_OF_LIGHT

DIAMETER_STEP = 0.02
DIAMETERS = np.arange(DIAMETER_STEP / 2, 7, DIAMETER_STEP)
"""Millimetres. Larger drops break up."""
FALL_SPEEDS = np.maximum(9.65 - 10.3 * np.exp(-0.6 * DIAMETERS), 0)
"""m/s in still air at sea level (Atlas, Srivastava and Sekhon, 1973)."""


def reflectivities(weather: Weather, frequency: float) -> Floats:
    """Return the RCS per volume, in m^2/m^3, of the drops of each of `DIAMETERS`.

    Their numbers follow Marshall and Palmer (1948).
    """
    counts = 8000 * np.exp(-4.1 * weather.rain_mm_h**-0.21 * DIAMETERS) * DIAMETER_STEP
    permittivity = water_permittivity(frequency / 1e9, weather.temperature_c)
    return counts * sphere_rcs(DIAMETERS / 1000, SPEED_OF_LIGHT / frequency, permittivity)


def sphere_rcs(diameters: Floats, wavelength: float, permittivity: complex) -> Floats:
    """Return the RCS of dielectric spheres by Mie's series. Raindrops are too large for Rayleigh's
    formula above about 10 GHz."""
    size, index = np.pi * diameters / wavelength, np.conj(permittivity) ** 0.5
    orders = size + 4 * size ** (1 / 3) + 2
    total = np.zeros(len(size), complex)
    for n in range(1, int(orders.max()) + 1):
        x = size[used := orders >= n]
        inner = 1 / (index * x) + spherical_jn(n, index * x, True) / spherical_jn(n, index * x)
        regular = x * spherical_jn([[n], [n - 1]], x)
        outgoing = regular + 1j * x * spherical_yn([[n], [n - 1]], x)
        electric, magnetic = (
            (ratio * regular[0] - regular[1]) / (ratio * outgoing[0] - outgoing[1])
            for ratio in (inner / index + n / x, inner * index + n / x)
        )
        total[used] += (2 * n + 1) * (-1) ** n * (electric - magnetic)
    return np.asarray(wavelength**2 / (4 * np.pi) * abs(total) ** 2)
