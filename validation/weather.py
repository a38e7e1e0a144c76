"""Targets of a stated RCS, the weather's loss, and rain's clutter."""

import numpy as np

from radar_sim_ros.sensor.waveform import SPEED_OF_LIGHT
from validation import references
from validation.checks import Check, Curve, Reference
from validation.multipath import HEIGHT, HORIZONTAL
from validation.ranges import SENSOR, WAVELENGTH, Keys, at, db, rcs, simulator, waveform

VAPOUR_G_M3 = 7.5
"""The standard atmosphere's, which the default humidity stands for."""


def tuned(ghz: float, **antennas: object) -> Keys:
    sensor = SENSOR | {"waveform": {"start_frequency": ghz * 1e9}}
    return {"sensor": sensor | {"antennas": {"pattern": "isotropic", **antennas}}}


def stated_targets() -> list[Check]:
    """A 10 dBsm target that drives away over a conducting road, 2 m in each frame."""
    road = {"asset": "ground", "material": "metal"}
    target = {"rcs_dbsm": 10, "position": [40, 0, HEIGHT], "velocity": [20, 0, 0]}
    radar = {"position": [0, 0, HEIGHT], "sensor": HORIZONTAL}
    sim = simulator(target, road, radar=radar, max_range=200, rays=1000)
    times = np.array([sim.scenario.radar().pose_times(n)[1] / 1e9 for n in range(40)])
    distances = 40 + 20 * times
    field = [(rcs(sim, distance, n) / 10) ** 0.5 for n, distance in enumerate(distances)]
    expected = references.four_ray_gain(HEIGHT, distances, WAVELENGTH, 0) ** 0.5
    curves = [Curve("10 dBsm", distances, field, expected)]
    return [
        Check("A stated RCS over a road", "range, m", "field", "times free space", 0.02, curves)
    ]


def losses() -> list[Check]:
    """The echo of a target at 500 m, whose path is therefore 1 km long."""
    from itur.models import itu676, itu838, itu840

    def measured(weather: Keys, radar: Keys) -> tuple[float, float]:
        target = {"rcs_dbsm": 0, **at(500)}
        sim = simulator(target, radar=radar, weather=weather, max_range=600, rays=1)
        return -db(rcs(sim, 500)), waveform(sim).centre_frequency / 1e9

    loss, ghz = np.transpose([measured({}, tuned(f)) for f in (10, 24, 57, 60, 63, 77, 94, 122)])
    dry_hpa = 1013.25 - VAPOUR_G_M3 * 288.15 / 216.7
    expected = [itu676.gamma_exact(f, dry_hpa, VAPOUR_G_M3, 288.15).value for f in ghz]
    air = [Curve("default weather", ghz, loss, expected)]

    rain, fog, rates, densities = [], [], [1, 25, 100], np.array([0.05, 0.5, 2])
    for start, polarization, slant in ((24, "V", 90), (24, "H", 0), (77, "RHCP", 45)):
        radar, dry = tuned(start, polarization=polarization), {"air_loss": False}
        falls = [dry | {"rain_mm_h": rate, "rain_clutter": False} for rate in rates]
        loss, ghz = np.transpose([measured(weather, radar) for weather in falls])
        expected = [itu838.rain_specific_attenuation(r, ghz[0], 0, slant).value for r in rates]
        rain.append(Curve(f"{start} GHz, {polarization}", rates, loss, expected))
    for celsius in (0, 25):
        fogs = [dry | {"fog_g_m3": density, "temperature_c": celsius} for density in densities]
        loss, ghz = np.transpose([measured(weather, tuned(77)) for weather in fogs])
        expected = itu840.specific_attenuation_coefficients(ghz[0], celsius) * densities
        fog.append(Curve(f"77 GHz, {celsius} °C", densities, loss, expected))
    cases = ("air", "GHz", air), ("rain", "mm/h", rain), ("fog", "g/m³", fog)
    return [
        Check(f"Loss in {name}", x_label, "loss", "dB/km", 0.02, curves, Reference.ITUR)
        for name, x_label, curves in cases
    ]


def rain_clutter() -> list[Check]:
    """At 3 GHz, where drops are small, Marshall and Palmer's rain has a closed-form echo.

    Its reflectivity factor is 8000 x 6! / L^7, and the mean fall speed weighted by D^6 is
    9.65 - 10.3 (L / (L + 0.6))^7. The power is Probert-Jones's, for a Gaussian beam.
    """
    gain_dbi, beam_deg, rates, edges = 30, (6, 4), (1, 10), np.arange(2.0, 23, 4)
    radar = tuned(3, pattern={"gain_dbi": gain_dbi, "beamwidth_deg": beam_deg})
    radar |= {"rpy_deg": [0, -30, 0], "velocity": [3, 0, 0]}
    levels, speeds, expected_speeds = [], [], []
    for rate in rates:
        weather = {"rain_mm_h": rate, "wind": [-5, 2, 0]}
        sim = simulator(radar=radar, weather=weather, fov_deg=None)
        paths, wavelength = sim.paths(0), SPEED_OF_LIGHT / waveform(sim).centre_frequency
        slope = 4.1 * rate**-0.21
        reflectivity = np.pi**5 * 0.93 * (8000 * 720 / slope**7 * 1e-18) / wavelength**4
        beam = np.pi * np.radians(beam_deg).prod() / (8 * np.log(2))
        power = 10 ** (gain_dbi / 5) * wavelength**2 * reflectivity * beam / (4 * np.pi) ** 3
        measured = np.histogram(paths.range, edges, weights=paths.power.astype(float))[0]
        expected = -power * np.diff(1 / edges)
        levels.append(Curve(f"{rate} mm/h", edges[:-1] + 2, db(measured), db(expected)))
        fall_speed = 9.65 - 10.3 * (slope / (slope + 0.6)) ** 7
        speeds.append(np.average(paths.range_rate, weights=paths.power * paths.range**2))
        expected_speeds.append(-8 * np.cos(np.radians(30)) - fall_speed / 2)
    doppler = [Curve("30 degrees up, into the wind", rates, speeds, expected_speeds)]
    return [
        Check("Rain clutter: level", "range, m", "power in 4 m", "dB", 0.5, levels),
        Check("Rain clutter: Doppler", "mm/h", "mean range rate", "m/s", 0.1, doppler),
    ]
