"""A radar's covers: their loss and phase, their own echo, and the angle error that they cause."""

import numpy as np

from validation.checks import Check, Curve, Reference
from validation.ranges import RADAR, SENSOR, WAVELENGTH, Keys, at, db, echo, simulator

FREQUENCY = RADAR.waveform.centre_frequency
PERMITTIVITIES = {"radome": 3.0 + 0.03j, "bumper": 2.6 + 0.02j, "paint": 9.0 + 0.4j}
MATERIALS = {
    name: {"permittivity": value.real, "conductivity": value.imag * FREQUENCY / 1.79751e10}
    for name, value in PERMITTIVITIES.items()
}
LAYERS = [
    {"material": "radome", "thickness": 0.0012, "distance": 0.004},
    {"material": "bumper", "thickness": 0.003, "distance": 0.02},
    {"material": "paint", "thickness": 0.0001},
]
ABSORBING_FACE = {"face_reflection_db": -200}


def oracle(names: list[str], thicknesses: list[float], kind: str, angle: float) -> Keys:
    """The `tmm` package's result. Its time convention is that of `Paths`."""
    import tmm

    indices = np.sqrt([1, *(PERMITTIVITIES.get(name, 1) for name in names), 1])
    result = tmm.coh_tmm(kind, indices, [np.inf, *thicknesses, np.inf], angle, WAVELENGTH)
    result["t"] *= np.exp(-2j * np.pi * sum(thicknesses) * np.cos(angle) / WAVELENGTH)
    return result


def target_echoes(radar: Keys, azimuths: np.ndarray, *others: Keys) -> np.ndarray:
    targets = [{"rcs_dbsm": 0, **at(20, azimuth)} for azimuth in azimuths]
    sim = simulator(*targets, *others, radar=radar, materials=MATERIALS, fov_deg=[160, 40], rays=1)
    paths = sim.paths(0)
    return np.array([echo(paths[paths.touches(n)], FREQUENCY) for n in range(len(targets))])


def transmission() -> list[Check]:
    """A radome, 14.8 mm of air, and a painted bumper, crossed both ways."""
    azimuths, losses, phases = np.arange(0.0, 76, 5), [], []
    stack = ["radome", "air", "bumper", "paint"], [0.0012, 0.0148, 0.003, 0.0001]
    for polarization, kind in (("V", "s"), ("H", "p")):
        bare = {"sensor": SENSOR | {"antennas": {"pattern": "iso", "polarization": polarization}}}
        covered = bare | ABSORBING_FACE | {"covers": LAYERS}
        ours = target_echoes(covered, azimuths) / target_echoes(bare, azimuths)
        exact = np.array([oracle(*stack, kind, a)["t"] ** 2 for a in np.radians(azimuths)])
        losses.append(Curve(polarization, azimuths, -2 * db(abs(ours)), -2 * db(abs(exact))))
        phase = np.degrees(np.unwrap(np.angle(exact)))
        phases.append(Curve(polarization, azimuths, phase + np.angle(ours / exact, True), phase))
    label = "azimuth, degrees"
    return [
        Check("Covers: loss", label, "both ways", "dB", 0.05, losses, Reference.TMM),
        Check("Covers: phase", label, "both ways", "degrees", 0.5, phases, Reference.TMM),
    ]


def angle_error() -> list[Check]:
    """Two receivers half a wavelength apart, behind a bumper that is turned by 15 degrees.

    The reference adds, at each receiver, the wave from that receiver's own image in the bumper and
    then in the radar's face.
    """
    azimuths, yaw, face, distance = np.arange(-40.0, 41, 2), np.radians(15), -0.3, 0.02
    layer = {"material": "bumper", "thickness": 0.003, "distance": distance, "yaw_deg": 15}
    receivers = WAVELENGTH * np.array([[0, -0.25, 0], [0, 0.25, 0]])
    sensor = SENSOR | {"antennas": {"pattern": "iso", "tx": [[0, 0, 0]], "rx": receivers.tolist()}}
    radar = {"sensor": sensor, "covers": [layer], "face_reflection_db": 2 * db(-face)}
    normal = np.array([np.cos(yaw), np.sin(yaw), 0])
    images = (receivers + 2 * (distance - receivers @ normal)[:, None] * normal) * [-1, 1, 1]
    targets = [{"rcs_dbsm": 0, **at(20, azimuth)} for azimuth in azimuths]
    sim = simulator(*targets, radar=radar, materials=MATERIALS)
    scene, ours, exact = sim.pose(0), [], []
    paths = sim.trace(scene)
    for number, angle in enumerate(np.radians(azimuths)):
        cube = sim.synthesise(scene, paths[paths.touches(number)])
        ours.append(cube[len(cube) // 2, 0])
        wave = 2j * np.pi / WAVELENGTH * np.array([np.cos(angle), np.sin(angle), 0])
        reflection = oracle(["bumper"], [0.003], "s", abs(angle + yaw))["r"]
        exact.append(np.exp(-receivers @ wave) + face * reflection * np.exp(-images @ wave))
    errors = [
        np.degrees(np.arcsin(np.angle(first / second) / np.pi)) - azimuths
        for first, second in (np.transpose(ours), np.transpose(exact))
    ]
    curves = [Curve("a face of -10.5 dB", azimuths, *errors)]
    return [Check("Covers: angle error", "azimuth, degrees", "error", "degrees", 0.05, curves)]
