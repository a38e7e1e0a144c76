"""Buildings, each centred on its site, with its front towards -y."""

import math
from collections.abc import Sequence
from random import Random

from radar_sim_ros.scene.scenery.batch import Site
from radar_sim_ros.scene.scenery.walls import Opening, pierced_wall

STOREY = 3.0
OVERHANG = 1.2
"""Metres by which balconies and steps stand out from the front."""


def house(site: Site, random: Random, length: float, depth: float, storeys: int) -> None:
    """Build a house or a block, with recessed windows and doors, drainpipes and balconies."""
    height, recess = STOREY * storeys + 0.4, random.uniform(0.1, 0.25)
    material = random.choice(("brick", "brick", "marble"))
    front, *others = _faces(site, length, depth)
    bays = max(round(length / random.uniform(2.8, 4.0)), 1)
    pitch, width = length / bays, random.uniform(0.9, 1.7)
    centres = [pitch * (bay + random.uniform(0.42, 0.58)) for bay in range(bays)]
    door, shop = random.choice(centres), storeys > 2 and random.random() < 0.5
    ground = [
        Opening(x - 0.55, x + 0.55, 0.15, 2.3, random.uniform(0.25, 0.7), "wood")
        if x == door
        else Opening(x - 0.4 * pitch, x + 0.4 * pitch, 0.4, 2.6, recess, "glass")
        if shop
        else Opening(x - width / 2, x + width / 2, 0.9, 2.3, recess, "glass")
        for x in centres
    ]
    upper = _windows(centres, width, recess, range(1, storeys))
    pierced_wall(front[0], material, length, height, ground + upper)
    for face, span in others:
        own = [span * x for x in (0.25, 0.7) if face is not others[1][0] and random.random() < 0.6]
        pierced_wall(face, material, span, height, _windows(own, 1.0, recess, range(storeys)))
    _roof(site, material, length, depth, height, random.choice((0, 0.3, 0.4)) * depth)

    front[0].box("concrete", (door - 0.8, door + 0.8), (-0.5, 0), (0, 0.15))
    for x in (0.2, length - 0.2)[: random.randint(1, 2)]:
        front[0].moved(x, -0.08).post("rough_metal", 0.05, height)
        front[0].fitting(x, -0.16, 1.5, -7)
    for opening in ground + upper[:bays]:
        front[0].fitting(random.choice(opening[:2]), -0.03, opening.sill + 0.3, -9)
    for x in centres if random.random() < 0.5 else ():
        for storey in range(1, storeys) if random.random() < 0.35 else ():
            _balcony(front[0].moved(x, z=STOREY * storey), min(2.4, 0.8 * pitch))


def shed(site: Site, random: Random, length: float, depth: float) -> None:
    """Build an industrial hall, with outside columns and recessed roller doors."""
    height, material = random.uniform(5, 9), random.choice(("rough_metal", "rough_metal", "brick"))
    for face, span in _faces(site, length, depth):
        bays = max(round(span / 6), 1)
        starts = [span * (bay + 0.5) / bays - 1.7 for bay in range(bays) if random.random() < 0.3]
        doors = [Opening(x, x + 3.4, 0.05, 4.0, 0.3, "rough_metal") for x in starts]
        pierced_wall(face, material, span, height, doors)
        for bay in range(bays):
            x = span * bay / bays
            face.moved(x + 0.18, yaw=math.pi / 4).block(material, 0.18, 0.18, height)
            face.fitting(x + 0.18, -0.16, random.uniform(0.5, 3), -3)
    _roof(site, material, length, depth, height, 0.08 * depth)


def _faces(site: Site, length: float, depth: float) -> list[tuple[Site, float]]:
    """Return the start and length of each wall, from the front on. Its y points inwards."""
    corners = (-1, -1), (1, -1), (1, 1), (-1, 1)
    return [
        (site.moved(x * length / 2, y * depth / 2, yaw=n * math.pi / 2), (length, depth)[n % 2])
        for n, (x, y) in enumerate(corners)
    ]


def _windows(
    centres: Sequence[float], width: float, recess: float, storeys: range
) -> list[Opening]:
    return [
        Opening(x - width / 2, x + width / 2, STOREY * n + 0.9, STOREY * n + 2.3, recess, "glass")
        for n in storeys
        for x in centres
    ]


def _roof(
    site: Site, material: str, length: float, depth: float, eaves: float, rise: float
) -> None:
    x, y = length / 2, depth / 2
    for side in (-1, 1):
        site.sheet(material, (-x, side * y, eaves), (length, 0, 0), (0, -side * y, rise))
        if rise:
            ridge = side * x, 0, eaves + rise
            base = [(side * x, across, eaves) for across in (-y, 0, y)]
            site.quad(material, ridge, *base)


def _balcony(site: Site, width: float) -> None:
    x = width / 2
    site.box("concrete", (-x, x), (-OVERHANG, 0.02), (-0.15, 0))
    site.sheet("rough_metal", (-x, -OVERHANG, 0.1), (width, 0, 0), (0, 0, 0.9))
    for end in (-x, x):
        site.bar("rough_metal", (end, -OVERHANG + 0.03, 1), (end, 0, 1), 0.025)
