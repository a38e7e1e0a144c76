"""Answers that owe nothing to the solver: textbook formulas and brute-force integrals."""

import numpy as np
from scipy.signal import fftconvolve
from scipy.special import fresnel, j1

from radar_sim_ros.base.arrays import Complexes, Floats


def _aperture(length: float, distance: float, wavelength: float) -> float:
    """|integral of exp(j k x^2 / distance)| along a length: the length itself, in the far field."""
    sine, cosine = fresnel(length / np.sqrt(wavelength * distance))
    return float(np.sqrt(wavelength * distance) * np.hypot(sine, cosine))


def plate_rcs(side: float, distance: float, wavelength: float) -> float:
    """4 pi A^2 / wavelength^2 for a square seen face on, by the Fresnel integral."""
    return 4 * np.pi * _aperture(side, distance, wavelength) ** 4 / wavelength**2


def cylinder_rcs(radius: float, height: float, distance: float, wavelength: float) -> float:
    """2 pi r h^2 / wavelength broadside, `distance` from the nearest line of its surface."""
    length = _aperture(height, distance, wavelength)
    return 2 * np.pi * radius * length**2 / wavelength * distance / (distance + radius)


def dihedral_rcs(side: float, distance: float, wavelength: float) -> float:
    """8 pi a^4 / wavelength^2 for two squares, by the Fresnel integral.

    Across the crease the radar's image lies behind it, and along it the corner is a plain mirror.
    Either way the phase across the aperture is k x^2 / distance, as on a plate.
    """
    across, along = (_aperture(n * side, distance, wavelength) for n in (2**0.5, 1))
    return 4 * np.pi * (across * along) ** 2 / wavelength**2


def trihedral_rcs(edge: float, distance: float, wavelength: float) -> float:
    """4 pi a^4 / (3 wavelength^2) on its axis, by the aperture integral.

    The aperture is the hexagon that the mouth shares with its inverted image, at the apex's range.
    """
    apothem = edge / 6**0.5
    x, y = np.meshgrid(*[np.linspace(-1.2, 1.2, 801) * apothem] * 2)
    sides = np.array([x * np.cos(t) + y * np.sin(t) for t in np.radians([0, 120, 240])])
    length = np.sqrt(x**2 + y**2 + distance**2)[np.all(np.abs(sides) < apothem, axis=0)]
    field = np.sum(np.exp(4j * np.pi * length / wavelength) / length**2)
    return 4 * np.pi * abs(field * (x[0, 1] - x[0, 0]) ** 2 * distance**2 / wavelength) ** 2


def trihedral_rcs_by_two_apertures(edge: float, distance: float, wavelength: float) -> float:
    """The same by Kirchhoff's integral over the mouth, and again over the mouth's inverted image.

    It traces no ray, and includes the diffraction between the two.
    """
    depth, apothem = edge / 3**0.5, edge / 6**0.5
    step, wavenumber = min(wavelength / 2, edge / 150), 2 * np.pi / wavelength
    count = int(2 * apothem / step) + 1
    x, y = np.meshgrid(*[np.arange(-2 * count, 2 * count + 1) * step] * 2)
    across = np.sqrt(x**2 + y**2 + 4 * depth**2)
    wave = np.exp(1j * wavenumber * across) * 2 * depth / across**2
    x, y = x[count:-count, count:-count], y[count:-count, count:-count]
    insides = [apothem - x * np.cos(t) - y * np.sin(t) for t in np.radians([0, 120, 240])]
    length = np.sqrt(x**2 + y**2 + (distance - depth) ** 2)
    mouth = np.clip(np.array(insides) / step + 0.5, 0, 1).prod(axis=0)
    entering = mouth * np.exp(1j * wavenumber * length) / length
    leaving = (entering * (distance - depth) / length)[::-1, ::-1]
    field = np.sum(fftconvolve(entering, wave, "same") * leaving) * step**4 / wavelength**2
    return 4 * np.pi * abs(field * distance**2) ** 2


def rectangle_echo(
    centre: Floats, yaw: float, size: tuple[float, float], wavelength: float
) -> Complexes:
    """The field gain of an upright metal rectangle, summed over points 1/8 wavelength apart."""
    counts = int(size[0] / wavelength * 8), 24
    across, up = ((np.arange(n) + 0.5) / n * s - s / 2 for n, s in zip(counts, size, strict=True))
    x, y = centre[0] - across * np.sin(yaw), centre[1] + across * np.cos(yaw)
    distance = np.sqrt((x**2 + y**2)[:, None] + (centre[2] + up) ** 2)
    cosine = (centre[0] * np.cos(yaw) + centre[1] * np.sin(yaw)) / distance
    field = cosine * np.exp(4j * np.pi * distance / wavelength) / distance**2
    return field.mean() * size[0] * size[1] / (4 * np.pi)


def wedge_echo(angle: Floats, distance: float, wavelength: float, soft: bool) -> Complexes:
    """The field gain of a right-angled metal edge, seen `angle` round from one face.

    Its sign is that of a metal wall's echo, -1 times a positive gain, with either polarisation.
    """
    n, wavenumber = 1.5, 2 * np.pi / wavelength
    shadow, flash = (1 / (np.cos(np.pi / n) - np.cos(a / n)) for a in (0, 2 * angle))
    keller = np.sin(np.pi / n) / (n * np.sqrt(2 * np.pi * wavenumber)) * np.exp(1j * np.pi / 4)
    keller *= shadow - flash if soft else -shadow - flash
    return keller * wavelength / (4 * np.pi * np.sqrt(2 * distance**3))


def knife_edge(offset: Floats, distance: float, wavelength: float) -> Complexes:
    """A wall's echo over an endless one's, when it begins `offset` past the specular point."""
    sine, cosine = fresnel(2 * offset / np.sqrt(wavelength * distance))
    return 0.5 - (cosine + 1j * sine) / (1 + 1j)


def four_ray_gain(height: float, distance: Floats, wavelength: float, aperture: float) -> Floats:
    """Echo power over that in free space, for a radar and a target level above a conductor.

    A corner reflector returns a beam, as a disc of area `aperture` does, which weakens the two ways
    that meet the road just once. Polarisation is horizontal.
    """
    bounced = np.hypot(distance, 2 * height)
    lag = -distance / bounced * np.exp(2j * np.pi * (bounced - distance) / wavelength)
    off_beam = 2 * np.pi / wavelength * np.sqrt(aperture / np.pi) * 2 * height / bounced
    beam = 2 * j1(off_beam) / off_beam if aperture else 1
    return np.abs(1 + 2 * beam * lag + lag**2) ** 2
