"""Furniture. Each piece has its back at y = 0, and reaches towards -y."""

from itertools import product
from random import Random

from radar_sim_ros.scene.scenery.batch import Site


def _legs(site: Site, material: str, length: float, depth: float, top: float, side: float) -> None:
    for x, y in product((0.04 - length / 2, length / 2 - 0.04), (0.04 - depth, -0.04)):
        site.moved(x, y).block(material, side, side, top)


def _table(site: Site, legs: str, length: float, depth: float, height: float) -> None:
    site.box("chipboard", (-length / 2, length / 2), (-depth, 0), (height - 0.03, height))
    _legs(site, legs, length, depth, height - 0.02, 0.05)


def table(site: Site, random: Random) -> None:
    _table(site, random.choice(("wood", "rough_metal")), 1.5, 0.85, 0.75)


def low_table(site: Site, random: Random) -> None:
    _table(site, "wood", random.uniform(0.6, 1.1), 0.55, 0.42)


def desk(site: Site, random: Random) -> None:
    """Build a desk with a drawer unit and one or two monitors."""
    _table(site, "rough_metal", 1.5, 0.75, 0.73)
    site.moved(random.choice((-0.42, 0.42)), -0.38).block("rough_metal", 0.42, 0.55, 0.6, 0.04)
    for x in random.choice(((0,), (-0.3, 0.3))):
        _screen(site.moved(x, -0.2, 0.73, random.gauss(-x, 0.1)), 0.55)


def _screen(site: Site, width: float) -> None:
    site.block("rough_metal", width, 0.03, 0.12 + 0.58 * width, 0.12)
    site.moved(0, 0.04).block("metal_parts", 0.08, 0.04, 0.3)
    site.fitting(0, 0.08, 0.2, -18)


def television(site: Site, random: Random) -> None:
    site.box("chipboard", (-0.75, 0.75), (-0.42, 0), (0, 0.48))
    _screen(site.moved(0, -0.22, 0.48, random.gauss(0, 0.08)), random.uniform(0.9, 1.4))


def chair(site: Site, random: Random) -> None:
    frame = random.choice(("wood", "rough_metal"))
    _legs(site, frame, 0.44, 0.44, 0.44, 0.03)
    site.box("plywood", (-0.22, 0.22), (-0.44, 0), (0.43, 0.46))
    site.sheet("plywood", (-0.22, -0.04, 0.6), (0.44, 0, 0), (0, 0.04, 0.28))
    for x in (-0.2, 0.2):
        site.bar(frame, (x, -0.05, 0.45), (x, -0.02, 0.85), 0.015)


def office_chair(site: Site, random: Random) -> None:
    hub = site.moved(0, -0.3)
    hub.post("rough_metal", 0.025, 0.44, 0.08)
    for spoke in range(5):
        hub.moved(yaw=1.257 * spoke).bar("metal_parts", (0, 0, 0.1), (0.29, 0, 0.04), 0.025)
    hub.block("carpet", 0.48, 0.46, 0.51, 0.44)
    site.box("carpet", (-0.22, 0.22), (-0.08, -0.02), (0.58, random.uniform(0.95, 1.2)))
    hub.fitting(0, 0.1, 0.38, -15)


def sofa(site: Site, random: Random) -> None:
    half = random.choice((0.45, 0.8, 1.05))
    site.box("wood", (0.03 - half, half - 0.03), (-0.85, -0.03), (0.05, 0.25))
    site.box("carpet", (0.17 - half, half - 0.17), (-0.9, -0.23), (0.26, 0.45))
    site.box("carpet", (0.17 - half, half - 0.17), (-0.22, 0), (0.26, 0.85))
    for x in (0.08 - half, half - 0.08):
        site.moved(x, -0.45).block("carpet", 0.16, 0.9, 0.62, 0.26)


def shelves(site: Site, random: Random) -> None:
    """Build open shelves, partly filled with books and boxes."""
    half, boards = random.uniform(0.4, 0.6), random.randint(3, 6)
    height = 0.36 * boards - 0.2
    for x in (-half, half):
        site.sheet("chipboard", (x, 0, 0), (0, -0.32, 0), (0, 0, height))
    for board in range(boards):
        z, x = 0.08 + 0.34 * board, 0.02 - half
        site.sheet("chipboard", (-half, 0, z), (2 * half, 0, 0), (0, -0.32, 0))
        while board < boards - 1 and x + (width := random.uniform(0.1, 0.4)) < half - 0.02:
            if random.random() < 0.65:
                own = site.moved(x + width / 2, -0.15, z + 0.002, random.gauss(0, 0.06))
                material = random.choice(("wood", "wood", "cardboard"))
                own.block(
                    material, width - 0.03, random.uniform(0.14, 0.24), random.uniform(0.15, 0.3)
                )
            x += width


def cabinet(site: Site, random: Random) -> None:
    half, height = random.uniform(0.22, 0.55), random.choice((0.75, 1.3, 1.9))
    site.box(random.choice(("rough_metal", "chipboard")), (-half, half), (-0.45, 0), (0, height))
    site.fitting(0, -0.48, 0.6 * height, -15)


def plant(site: Site, random: Random) -> None:
    width = random.uniform(0.4, 0.8)
    pot = site.moved(0, -width / 2)
    pot.post("marble", 0.16, 0.32)
    pot.bar("bark", (0, 0, 0.32), (0, 0, 0.8), 0.02)
    pot.leaves(width, width, (0.4, random.uniform(0.9, 1.7)), 50)


def waste_bin(site: Site, random: Random) -> None:
    site.moved(0, -0.16).post(random.choice(("plastic", "rough_metal")), 0.15, 0.4)


def radiator(site: Site, length: float) -> None:
    site.box("rough_metal", (-length / 2, length / 2), (-0.13, -0.04), (0.15, 0.75))
    for end in (-1, 1):
        site.fitting(end * (length / 2 + 0.03), -0.1, 0.25, -13)


def door(site: Site, random: Random) -> None:
    """Build a closed door in a frame that stands out from the wall."""
    frame = random.choice(("wood", "rough_metal"))
    site.box("wood", (-0.44, 0.44), (-0.03, 0.01), (0.01, 2.02))
    for x in (-0.49, 0.49):
        site.moved(x, -0.02).block(frame, 0.08, 0.07, 2.03)
    site.box(frame, (-0.53, 0.53), (-0.05, 0.01), (2.04, 2.11))
    site.fitting(0.36, -0.08, 1.03, -17)
