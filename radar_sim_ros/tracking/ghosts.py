"""Tracks that are a stronger and nearer track again, seen by another path."""

import numpy as np

from radar_sim_ros.base.arrays import Bools, Complexes, Floats, Records
from radar_sim_ros.tracking.scan import Scan, dot

MAX_SOURCES = 64
MIRROR_POINTS, MIRROR_WIDTH, MIRROR_REACH = 3, 0.7, 12.0
"""A mirror is this many still points, this near its plane and the place of reflection."""
SHADOW_WIDTH, SHADOW_DB = 1.0, (15.0, -10.0)
"""A point this near the line of sight is in the way, unless the body's RCS exceeds its own by this
much: for a still point, and for a moving one."""
MAX_LANDMARKS = 512


def ghosts(bodies: Records, scan: Scan, still: Bools, ego: complex) -> Bools:
    """Which moving bodies another one explains: as its mirror image, or by a second round trip."""
    moving = np.flatnonzero(bodies["moving"] & (bodies["hits"] > 1))
    sources = moving[np.argsort(-bodies["level"][moving])[:MAX_SOURCES]]
    source, image = (grid.ravel() for grid in np.meshgrid(sources, moving))
    ranges = abs(bodies["centre"]).clip(1e-6)
    behind = ranges[image] > ranges[source] - bodies["size"][source, 0] / 2
    weaker = behind & (bodies["level"][image] < bodies["level"][source])
    source, image = source[weaker], image[weaker]
    a, b = bodies["centre"][source], bodies["centre"][image]
    rates = dot(bodies["velocity"] - ego, bodies["centre"] / ranges)

    def has_rate(expected: Floats, tolerance: float) -> Bools:
        return abs(scan.folded(rates[image] - expected)) < tolerance

    # The echo returns to the object once more, from the radar's own vehicle.
    near = ranges - bodies["size"][:, 0] / 2
    repeated = abs(near[image] - 2 * near[source]) < 1 + bodies["size"][source, 0]
    repeated &= (abs(np.angle(b * a.conj())) < 0.1) & has_rate(2 * rates[source], 0.5)
    repeated &= bodies["level"][image] < bodies["level"][source] - 20

    # The mirror is halfway between the two, or else it is a wall along the object's path.
    ends = bodies["centre"] - bodies["axis"] * bodies["size"][:, 0] / 2 * np.sign(
        dot(bodies["axis"], bodies["centre"])
    )
    step, side = ends[image] - ends[source], 1j * bodies["axis"][source]
    abreast = abs(dot(step, bodies["axis"][source])) < 1 + bodies["size"][source, 0]
    velocity, found = bodies["velocity"][source], repeated
    for normal, fits in (
        (step / abs(step).clip(1e-6), True),
        (side * np.sign(dot(step, side)), abreast),
    ):
        mirrored = velocity - 2 * dot(velocity, normal) * normal
        fits = fits & has_rate(dot(mirrored - ego, b / ranges[image]), 1.0)
        fits &= abs(ends[image]) > abs(ends[source]) - 1
        fits[fits] = _has_mirror(
            ends[source][fits], ends[image][fits], normal[fits], scan.place[still]
        )
        found = found | fits
    return np.isin(np.arange(len(bodies)), image[found])


def shadowed(bodies: Records, scan: Scan, still: Bools) -> Bools:
    """Which new moving bodies lie among or behind points that could have mirrored them."""
    new = np.flatnonzero(bodies["moving"] & (bodies["evidence"] < scan.settings.confirm_frames))
    points = np.arange(0, len(scan), len(scan) // MAX_LANDMARKS + 1)
    centres = bodies["centre"][new, None]
    ranges = abs(centres).clip(1e-6)
    local = scan.place[points] * centres.conj() / ranges
    in_line = (abs(local.imag) < SHADOW_WIDTH) & (local.real > 0)
    in_line &= local.real < ranges + np.where(still[points], 1, -2 - bodies["size"][new, :1] / 2)
    # Echoes of the road just ahead are strong only because they are near.
    weaker_db = (
        bodies["level"][new, None]
        - scan.level[points]
        + 40 * np.log10(ranges / abs(scan.place[points]))
    )
    return np.isin(
        np.arange(len(bodies)),
        new[(in_line & (weaker_db < np.where(still[points], *SHADOW_DB))).any(axis=1)],
    )


def _has_mirror(a: Complexes, b: Complexes, normal: Complexes, landmarks: Complexes) -> Bools:
    """Whether still points line the plane halfway between each `a` and `b`."""
    landmarks = landmarks[:: len(landmarks) // MAX_LANDMARKS + 1]
    middle = (a + b) / 2
    reflection = b * dot(middle, normal) / dot(b, normal).clip(1e-6)
    local = (landmarks - reflection[:, None]) * normal.conj()[:, None]
    on_plane = (abs(local.real) < MIRROR_WIDTH) & (abs(local.imag) < MIRROR_REACH)
    return np.asarray(on_plane.sum(axis=1) >= MIRROR_POINTS)
