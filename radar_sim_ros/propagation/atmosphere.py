"""The loss in air, rain and fog, by Recommendations ITU-R P.676-12, P.838-3 and P.840-8."""

import numpy as np

from radar_sim_ros.propagation.absorption_lines import OXYGEN, WATER_VAPOUR
from radar_sim_ros.scene.weather import Weather

ZERO_CELSIUS = 273.15
RAIN_FITS = {
    "log_k_horizontal": (
        (-5.33980, -0.35351, -0.23789, -0.94158),
        (-0.10008, 1.26970, 0.86036, 0.64552),
        (1.13098, 0.45400, 0.15354, 0.16817),
        (-0.18961, 0.71147),
    ),
    "log_k_vertical": (
        (-3.80595, -3.44965, -0.39902, 0.50167),
        (0.56934, -0.22911, 0.73042, 1.07319),
        (0.81061, 0.51059, 0.11899, 0.27195),
        (-0.16398, 0.63297),
    ),
    "alpha_horizontal": (
        (-0.14318, 0.29591, 0.32177, -5.37610, 16.1721),
        (1.82442, 0.77564, 0.63773, -0.96230, -3.29980),
        (-0.55187, 0.19822, 0.13164, 1.47828, 3.43990),
        (0.67849, -1.95537),
    ),
    "alpha_vertical": (
        (-0.07771, 0.56727, -0.20238, -48.2991, 48.5833),
        (2.33840, 0.95545, 1.14520, 0.791669, 0.791459),
        (-0.76284, 0.54039, 0.26809, 0.116226, 0.116479),
        (-0.053739, 0.83433),
    ),
}
"""P.838's fits over log10(GHz): the heights, centres and widths of Gaussians, and then a line."""


def specific_loss(weather: Weather, frequency: float, vertical_share: float) -> float:
    """Return dB/km, one way, at `frequency` in Hz, for this share of vertically polarised power."""
    ghz = frequency / 1e9
    air = _air_loss(weather, ghz) if weather.air_loss else 0.0
    return air + _rain_loss(weather.rain_mm_h, ghz, vertical_share) + _fog_loss(weather, ghz)


def water_permittivity(ghz: float, temperature_c: float) -> complex:
    """Return P.840's double Debye model of liquid water. Its imaginary part is negative."""
    cooling = 300 / (temperature_c + ZERO_CELSIUS) - 1
    static, optical = 77.66 + 103.3 * cooling, 3.52
    between, relaxation = 0.0671 * static, 20.20 - 146 * cooling + 316 * cooling**2
    principal = (static - between) / (1 + 1j * ghz / relaxation)
    return optical + principal + (between - optical) / (1 + 1j * ghz / (39.8 * relaxation))


def _vapour_pressure(weather: Weather) -> float:
    """Return hPa, from the saturation pressure over water in ITU-R P.453."""
    t = weather.temperature_c
    enhancement = 1 + 1e-4 * (7.2 + weather.pressure_hpa * (0.0320 + 5.9e-6 * t**2))
    saturation = enhancement * 6.1121 * np.exp((18.678 - t / 234.5) * t / (t + 257.14))
    return float(saturation * weather.humidity_percent / 100)


def _air_loss(weather: Weather, ghz: float) -> float:
    """Sum the lines of oxygen and water vapour, and the continuum of dry air."""
    theta = 300 / (weather.temperature_c + ZERO_CELSIUS)
    total, vapour = weather.pressure_hpa, _vapour_pressure(weather)
    dry = max(total - vapour, 0)

    def shape(line: np.ndarray, width: np.ndarray, overlap: np.ndarray | float) -> np.ndarray:
        offsets = np.array([line - ghz, line + ghz])
        return ghz / line * np.sum((width - overlap * offsets) / (offsets**2 + width**2), axis=0)

    line, a1, a2, a3, a4, a5, a6 = np.transpose(OXYGEN)
    strength = 1e-7 * a1 * dry * theta**3 * np.exp(a2 * (1 - theta))
    width = np.hypot(1e-4 * a3 * (dry * theta ** (0.8 - a4) + 1.1 * vapour * theta), 1.5e-3)
    oxygen = strength @ shape(line, width, 1e-4 * (a5 + a6 * theta) * total * theta**0.8)

    line, b1, b2, b3, b4, b5, b6 = np.transpose(WATER_VAPOUR)
    strength = 0.1 * b1 * vapour * theta**3.5 * np.exp(b2 * (1 - theta))
    width = 1e-4 * b3 * (dry * theta**b4 + b5 * vapour * theta**b6)
    width = 0.535 * width + np.sqrt(0.217 * width**2 + 2.1316e-12 * line**2 / theta)
    water = strength @ shape(line, width, 0.0)

    debye_width = 5.6e-4 * total * theta**0.8
    debye = 6.14e-5 * debye_width / (debye_width**2 + ghz**2)
    nitrogen = 1.4e-12 * dry * theta**1.5 / (1 + 1.9e-5 * ghz**1.5)
    return float(0.1820 * ghz * (oxygen + water + ghz * dry * theta**2 * (debye + nitrogen)))


def _rain_loss(rate: float, ghz: float, vertical_share: float) -> float:
    """Return k R^alpha for a level path."""
    x = np.log10(ghz)
    values = [
        np.dot(heights, np.exp(-np.square((x - np.array(centres)) / widths))) + np.polyval(line, x)
        for heights, centres, widths, line in RAIN_FITS.values()
    ]
    k = 10 ** np.array(values[:2]) * (1 - vertical_share, vertical_share)
    return float(k.sum() * rate ** np.average(values[2:], weights=k))


def _fog_loss(weather: Weather, ghz: float) -> float:
    """Return the absorption by droplets that are much smaller than the wavelength."""
    permittivity = water_permittivity(ghz, weather.temperature_c)
    return 0.819 * ghz * (1 / (permittivity + 2)).imag * weather.fog_g_m3
