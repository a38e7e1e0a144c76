"""Targets behind bumpers, glazing, walls and solids, beside the transfer matrix of those layers."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from radar_sim_ros.base.arrays import Complexes, Floats
from radar_sim_ros.propagation.paths import Interaction, Paths
from radar_sim_ros.scene.catalogue import BUILT_IN
from radar_sim_ros.sensor.waveform import SPEED_OF_LIGHT
from validation.checks import Check, Curve
from validation.ranges import RADAR, SENSOR, WAVELENGTH, Keys, at, db, echo, plate, simulator

FREQUENCY = RADAR.waveform.centre_frequency
Layer = tuple[str | None, float]
"""A built-in material, or None for air, and its thickness in metres."""
TRIHEDRAL = {"asset": "corner_reflector", "size": [0.1] * 3, **at(15)}
BUMPER: list[Layer] = [("plastic", 0.003)]
STREET = [
    {"asset": "ground", "position": [0, 0, -0.5]},
    plate(40, 3, position=[20, 3, 1], rpy_deg=[0, 0, 90]),
    plate(8, position=[24, -2.5, 3.5]),
    {"asset": "pedestrian", "position": [9, -1, -0.5]},
    {"asset": "sphere", "size": [0.4] * 3, "position": [12, 1, 0.2]},
    TRIHEDRAL | at(15, -15, 1),
]
ROAD, FENCE, WALL, WALKER, BALL, CORNER = range(len(STREET))


def transfer_matrix(
    layers: Sequence[Layer], cosine: ArrayLike, electric: bool, wavelength: float = WAVELENGTH
) -> Complexes:
    """The field behind the layers over the field without them, by Abeles' matrices.

    The wave is transverse electric or magnetic, and the phase convention is exp(-j k r).
    """
    cosine = np.atleast_1d(cosine).astype(float)
    matrix, wavenumber = np.eye(2, dtype=complex), 2 * np.pi / wavelength
    for name, thickness in layers:
        material = BUILT_IN[name].at(FREQUENCY) if name else None
        eta = material.permittivity - 59.96j * material.conductivity * wavelength if material else 1
        normal = np.sqrt(eta - 1 + cosine**2 + 0j)
        phase, admittance = wavenumber * thickness * normal, normal if electric else normal / eta
        rows = [
            [np.cos(phase), 1j * np.sin(phase) / admittance],
            [1j * np.sin(phase) * admittance, np.cos(phase)],
        ]
        matrix = matrix @ np.moveaxis(rows, -1, 0)
    (a, b), (c, d) = np.moveaxis(matrix, 0, -1)
    air = np.exp(1j * wavenumber * cosine * sum(thickness for _, thickness in layers))
    return np.asarray(2 * cosine / (cosine * (a + b * cosine + d) + c) * air)


def boxes(
    layers: Sequence[Layer], distance: float = 0.03, width: float = 0.6, yaw_deg: float = 0.0
) -> list[Keys]:
    """The layers as boxes, the first of them `distance` from the radar along their normal."""
    found = []
    for material, thickness in layers:
        if material:
            place = at(distance + thickness / 2, yaw_deg)
            found.append(
                {"asset": "box", "size": [thickness, width, width], "material": material, **place}
            )
        distance += thickness
    return found


def trihedral_echo(*objects: Keys, polarization: str = "V") -> tuple[complex, float]:
    """The direct echo of `TRIHEDRAL` behind the objects, and its range."""
    antennas = {"pattern": "isotropic", "polarization": polarization}
    radar = {"sensor": SENSOR | {"antennas": antennas}}
    paths = simulator(TRIHEDRAL, *objects, radar=radar, rays=2000).paths(0)
    paths = paths[paths.touches(0) & ~paths.has(Interaction.SPECULAR, Interaction.DIFFUSE)]
    return echo(paths, FREQUENCY), float(paths.range[paths.power.argmax()])


def _losses(stacks: Sequence[Sequence[Layer]], **placement: float) -> tuple[Floats, Floats]:
    """The simulated and the true two-way loss of each stack at normal incidence, in dB."""
    bare = trihedral_echo()[0]
    ours = np.array([trihedral_echo(*boxes(stack, **placement))[0] / bare for stack in stacks])
    exact = np.concatenate([transfer_matrix(stack, 1, True) ** 2 for stack in stacks])
    return -db(abs(ours) ** 2), -db(abs(exact) ** 2)


def _kinds_of_path(paths: Paths) -> dict[str, Paths]:
    cover = (paths.objects >= len(STREET)) & (paths.kinds != Interaction.TRANSMISSION)
    paths = paths[~cover.any(axis=1)]
    road, fence, single = paths.touches(ROAD), paths.touches(FENCE), paths.bounces == 1
    diffuse, mirrored = paths.has(Interaction.DIFFUSE), paths.has(Interaction.SPECULAR)
    walker, corner = paths.touches(WALKER) & diffuse, paths.touches(CORNER) & ~diffuse
    masks = {
        "mirror": paths.touches(WALL) & mirrored & single,
        "edge": paths.has(Interaction.DIFFRACTION) & single,
        "clutter": road & diffuse & single & (abs(paths.departure[:, 1]) < 0.3),
        "walker": walker & single,
        "its ghost": walker & fence & ~road,
        "sphere": paths.touches(BALL) & ~diffuse & single,
        "corner": corner & ~mirrored,
        "by road": corner & road,
        "by fence": corner & fence,
    }
    return {name: paths[mask] for name, mask in masks.items()}


def _power_behind(layers: Sequence[Layer], paths: Paths) -> float:
    """The power that the paths would have behind upright layers, for vertical polarisation and
    targets that keep it."""
    ends = paths.departure.T, paths.arrival.T
    te, tm = (
        np.prod([transfer_matrix(layers, x, electric) for x, _, _ in ends], axis=0)
        for electric in (True, False)
    )
    share = np.mean([(y**2 + 1e-12) / (y**2 + (x * z) ** 2 + 1e-12) for x, y, z in ends], axis=0)
    return float(paths.power @ abs(share * te + (1 - share) * tm) ** 2)


def every_kind_of_path() -> list[Check]:
    """Each kind of path in a street, behind a bumper and behind four layers."""
    four: list[Layer] = [("plastic", 0.0012), (None, 0.01), ("clear_acrylic", 0.002), (None, 0.015)]
    four += [("plastic", 0.003), (None, 0.004), ("cardboard", 0.004)]
    bare, curves = _kinds_of_path(simulator(*STREET).paths(0)), []
    powers = np.array([own.power.sum() for own in bare.values()])
    for label, layers in {"a bumper": BUMPER, "four layers": four}.items():
        behind = _kinds_of_path(simulator(*STREET, *boxes(layers)).paths(0))
        ours = [own.power.sum() for own in behind.values()]
        exact = [_power_behind(layers, own) for own in bare.values()]
        curves.append(Curve(label, list(bare), db(powers / ours), db(powers / exact)))
    return [Check("Every kind of path behind layers", "", "two-way loss", "dB", 1, curves)]


def stacks() -> list[Check]:
    """Up to eight layers, double glazing at a slant, and a stud wall."""
    counts, gaps = [1, 2, 4, 8], np.array([80, 80.6, 81.2])
    layers = _losses([[*BUMPER, (None, 0.0125)] * count for count in counts])
    board = "plasterboard", 0.0125
    walls = _losses([[board, (None, gap / 1e3), board] for gap in gaps], distance=2, width=3)

    glazing: list[Layer] = [("glass", 0.004), (None, 0.016), ("glass", 0.006)]
    yaws, losses, phases = np.array([0, 20, 40, 60]), [], []
    for polarization in "VH":
        panes = [(), *(boxes(glazing, 0.3, 2, yaw) for yaw in yaws)]
        bare, *behind = (trihedral_echo(*own, polarization=polarization)[0] for own in panes)
        ours = np.array(behind) / bare
        exact = np.conj(
            transfer_matrix(glazing, np.cos(np.radians(yaws)), polarization == "V") ** 2
        )
        losses.append(Curve(polarization, yaws, -db(abs(ours) ** 2), -db(abs(exact) ** 2)))
        phases.append(Curve(polarization, yaws, np.angle(ours / exact, deg=True), 0 * yaws))
    loss, x = ("two-way loss", "dB", 1), "incidence, degrees"
    return [
        Check("Layers of plastic", "layers", *loss, [Curve("3 mm each", counts, *layers)]),
        Check("A stud wall", "gap, mm", *loss, [Curve("two boards", gaps, *walls)]),
        Check("Double glazing: loss", x, *loss, losses),
        Check("Double glazing: phase", x, "difference", "degrees", 3, phases),
    ]


def solids() -> list[Check]:
    """The delay's reference is the slope of the transfer matrix's phase over 4 GHz."""
    bare, distance = trihedral_echo()
    sweep, losses, delays = FREQUENCY + np.linspace(-2e9, 2e9, 101), [], []
    for material, sizes in {"plastic": [0.01, 0.1, 0.3, 0.36], "concrete": [0.005, 0.03]}.items():
        blocks = [[(material, size)] for size in sizes]
        ours, ranges = np.array([trihedral_echo(*boxes(block, 1)) for block in blocks]).T
        exact = np.array(
            [[transfer_matrix(b, 1, True, SPEED_OF_LIGHT / f)[0] for b in blocks] for f in sweep]
        )
        slope = np.polyfit(sweep, np.unwrap(np.angle(exact), axis=0), 1)[0]
        losses.append(Curve(material, sizes, -db(abs(ours / bare) ** 2), -db(abs(exact[50]) ** 4)))
        extra = -slope * SPEED_OF_LIGHT / (2 * np.pi)
        delays.append(Curve(material, sizes, 1e3 * (ranges.real - distance), 1e3 * extra))
    return [
        Check("A solid: loss", "thickness, m", "two-way loss", "dB", 1, losses),
        Check("A solid: delay", "thickness, m", "extra range", "mm", 1, delays),
    ]
