"""Small things beside a road. Each is built about its site, with y pointing away from the road."""

import math
from itertools import pairwise, product
from random import Random

from radar_sim_ros.scene.scenery.batch import Site

HEADROOM = 5.0
"""Metres that are kept free over the carriageway."""
FENCES = ("mesh", "picket", "railings")


def wheelie_bin(site: Site, random: Random) -> None:
    site.block(random.choice(("plastic", "plastic", "rough_metal")), 0.55, 0.6, 1.0, 0.06)
    site.block("cardboard", 0.45, 0.5, random.uniform(0.4, 0.9), 0.1)
    site.bar("rough_metal", (-0.3, 0.32, 0.1), (0.3, 0.32, 0.1), 0.02)
    site.fitting(0, -0.34, 0.9, -12)


def bollard(site: Site, random: Random) -> None:
    lean = random.gauss(0, 0.015), random.gauss(0, 0.015), random.uniform(0.8, 1.1)
    material = random.choice(("rough_metal", "rough_metal", "concrete"))
    site.cylinder(material, (0, 0, 0), lean, random.uniform(0.04, 0.09))
    site.fitting(0, -0.14, 0.7, -12)


def cabinet(site: Site, random: Random) -> None:
    length, height = random.uniform(0.6, 1.3), random.uniform(0.9, 1.6)
    site.block("concrete", length + 0.08, 0.48, 0.12)
    site.block("rough_metal", length, 0.4, height, 0.12)
    for end in (-1, 1):
        site.fitting(end * (length / 2 + 0.03), -0.23, 0.6 * height, -4)


def container(site: Site, random: Random) -> None:
    """Build a skip or a freight container, within 6.2 by 2.6 m."""
    length, width, height = random.choice(((6.06, 2.44, 2.59), (3.6, 1.8, 1.3), (1.4, 1.1, 1.3)))
    site.block("rough_metal", length - 0.1, width - 0.14, height)
    ribs = round(length / 1.2)
    for rib in range(ribs + 1):
        for y in (0.07 - width / 2, width / 2 - 0.07):
            post = site.moved((rib / ribs - 0.5) * (length - 0.14), y, yaw=math.pi / 4)
            post.block("rough_metal", 0.1, 0.1, height - 0.02)
    for x, y in product((-1, 1), repeat=2):
        site.fitting(x * (length / 2 + 0.03), y * (width / 2 + 0.03), 0.6, -1)


def drain(site: Site) -> None:
    """Build a grating, whose bars stand a centimetre above the road."""
    for x in (-0.18, -0.06, 0.06, 0.18):
        site.moved(x).block("rough_metal", 0.05, 0.35, 0.012)


def manhole_cover(site: Site) -> None:
    site.post("rough_metal", 0.33, 0.01)


def lamp(site: Site, height: float) -> None:
    """Build the arm and the lantern on top of a pole."""
    site.bar("rough_metal", (0, 0, height), (0, -1.2, height + 0.3), 0.04)
    site.box("metal_parts", (-0.15, 0.15), (-1.8, -1.2), (height + 0.22, height + 0.36))
    site.fitting(0, -0.12, 0.9, -4)


def traffic_light(site: Site, reach: float) -> None:
    """Build a mast with a signal head, and another on an arm of `reach` metres."""
    site.post("rough_metal", 0.09, 6.3)
    site.box("metal_parts", (-0.3, 0.3), (-0.15, 0.15), (2.2, 3.2))
    site.cylinder("rough_metal", (0, 0, 6.1), (0, -reach, 6.2), 0.06)
    site.box("metal_parts", (-0.15, 0.15), (-reach - 0.2, -reach + 0.2), (HEADROOM + 0.1, 6.1))
    site.fitting(0, -0.13, 1.1, -3)
    site.fitting(0, -0.2, 2.6, 0)


def gantry(site: Site, span: float, random: Random) -> None:
    """Build two legs, `span` metres apart, and a lattice girder with signs."""
    low, high = HEADROOM + 1, HEADROOM + 2
    for y in (0, -span):
        site.moved(0, y).block("rough_metal", 0.4, 0.4, high)
        for x in (-0.24, 0.24):
            site.fitting(x, y, 0.6, 3)
    for z in (low, high):
        site.box("rough_metal", (-0.1, 0.1), (-span, 0), (z - 0.1, z + 0.1))
    bays = math.ceil(span / 1.2)
    for bay in range(bays):
        z0, z1 = (low, high) if bay % 2 else (high, low)
        ends = (0, -span * bay / bays, z0), (0, -span * (bay + 1) / bays, z1)
        site.bar("rough_metal", *ends, 0.05)
        site.fitting(0, ends[0][1], low - 0.14, -3)
    for number in range(int(span / 4)):
        if random.random() < 0.6:
            corner = random.choice((-0.25, 0.25)), -1 - 4 * number, HEADROOM + 0.3
            site.sheet("rough_metal", corner, (0, -2.8, 0), (random.gauss(0, 0.08), 0, 2.2))


def tree(site: Site, random: Random, width: float, crown_base: float) -> None:
    top = crown_base + width * random.uniform(0.9, 1.5)
    fork = random.gauss(0, 0.08), random.gauss(0, 0.08), (crown_base + top) / 2
    site.cylinder("bark", (0, 0, 0), fork, width * random.uniform(0.025, 0.045))
    site.leaves(width, width, (crown_base, top), round(12 * width))


def bush(site: Site, random: Random, width: float) -> None:
    site.leaves(width, width, (0, width * random.uniform(0.6, 1.2)), round(8 + 9 * width))


# The functions below build one panel of a boundary: `length` metres along x.


def hedge(site: Site, random: Random, length: float, height: float) -> None:
    top = height * random.uniform(0.9, 1.15)
    site.leaves(length, 0.9, (0, top), round(9 * length * height), boxy=True)


def wall(site: Site, random: Random, length: float, height: float) -> None:
    site.block("brick", length - 0.1, 0.22, height)
    site.moved(0.18 - length / 2).block("brick", 0.36, 0.36, height + random.uniform(0.1, 0.15))
    site.fitting(0.18 - length / 2, -0.22, 0.8 * height, -14)


def fence(site: Site, random: Random, length: float, height: float, style: str) -> None:
    """Build a post, two rails and upright strips.

    A strip stands for several wires or bars, and covers the same share of the panel as they do.
    Those are round, so the strips face all ways.
    """
    frame, infill, pitch, width, turn = {
        "mesh": ("rough_metal", "metal_parts", 0.3, 0.035, 1.5),
        "picket": ("wood", "wood", 0.2, 0.13, 0.05),
        "railings": ("rough_metal", "rough_metal", 0.22, 0.04, 1.5),
    }[style]
    start = -length / 2
    site.moved(start + 0.04, yaw=random.gauss(0, 0.1)).block(frame, 0.06, 0.06, height + 0.05)
    for x, z in ((start + 0.04, height - 0.1), (0, 0.4)):
        site.fitting(x, -0.14, z, -17 if style == "picket" else -10)
    for z in (0.2, height - 0.1):
        site.bar(frame, (start, 0, z), (-start, 0, z), 0.008 if style == "mesh" else 0.025)
    for strip in range(1, count := round(length / pitch)):
        yaw = random.uniform(-turn, turn)
        side = width * math.cos(yaw), width * math.sin(yaw), 0
        up = 0, random.gauss(0, 0.015), height - 0.05
        site.sheet(infill, (start + length * strip / count, 0.03, 0.05), side, up)


def guard_rail(site: Site, length: float) -> None:
    """Build a corrugated beam on posts."""
    profile = (0, 0.44), (-0.08, 0.48), (-0.08, 0.56), (0, 0.6), (-0.08, 0.65), (-0.08, 0.75)
    for (y, z), (next_y, next_z) in pairwise(profile):
        site.sheet("rough_metal", (-length / 2, y, z), (length, 0, 0), (0, next_y - y, next_z - z))
    for x in (-length / 4, length / 4):
        site.moved(x, 0.06).block("rough_metal", 0.06, 0.1, 0.7)
        site.fitting(x, -0.11, 0.6, -11)
