"""A warehouse: rows of pallet racks along x, and a loading area with dock doors at -x."""

import math
from collections.abc import Iterator
from itertools import count, takewhile
from random import Random
from typing import Annotated

from pydantic import Field, model_validator

from radar_sim_ros.base.settings import Fraction
from radar_sim_ros.scene.indoor.floor_plan import FloorPlan, Interior
from radar_sim_ros.scene.scenery.batch import Site
from radar_sim_ros.scene.scenery.pieces import Piece
from radar_sim_ros.scene.scenery.walls import Opening, pierced_wall

MAX_WAREHOUSE_VOLUME = 100_000.0
Side = Annotated[float, Field(ge=8, le=300)]
BAY, RACK_DEPTH, LEVEL = 2.8, 1.1, 1.7
"""Metres between a rack's uprights along it and across it, and between its beams."""
FLUE = 0.7
"""Metres between two racks that stand back to back. The columns stand there."""
TRUSS_DEPTH = 1.0
TRUSS_SPACING = 3 * BAY
PALLET = 0.8, 1.2, 0.144


class Warehouse(Interior):
    """The scenario keys of a warehouse."""

    size: tuple[Side, Side, Annotated[float, Field(ge=4, le=25)]] = (40.0, 22.0, 7.5)
    aisle_width: float = Field(default=3.0, ge=1, le=20)
    """Metres between the racks. One aisle runs along the x axis."""
    loading_area: float = Field(default=9.0, ge=0)
    """Metres from the dock doors to the racks."""
    occupancy: Fraction = 0.7
    """The share of the racks' places that hold a pallet."""

    @model_validator(mode="after")
    def _check_volume(self) -> "Warehouse":
        if (volume := math.prod(self.size)) > MAX_WAREHOUSE_VOLUME:
            raise ValueError(
                f"its volume is {volume:,.0f} m^3, over the limit of {MAX_WAREHOUSE_VOLUME:,.0f}"
            )
        return self

    def lay_out(self, name: str) -> tuple[Piece, dict[str, Piece]]:
        """Return the floor, and the other objects by names that start with `name`."""
        plan = FloorPlan(self, self.size, name)
        self._build(plan)
        first = self.loading_area - plan.length / 2
        bays = int((plan.length - self.loading_area - self.aisle_width) / BAY)
        for y in self._rows(plan):
            for bay in range(bays):
                site = plan.shell.site(complex(first + BAY * (bay + 0.5), y))
                if plan.claim(site.area(BAY - 0.001, RACK_DEPTH + 0.2)):
                    self._bay(site, plan)
        random, depth = plan.random, min(self.loading_area, plan.length)
        for _ in plan.count(self.density * depth * plan.width / 16):
            x, y = (
                random.uniform(0, depth) - plan.length / 2,
                random.uniform(-0.5, 0.5) * plan.width,
            )
            yaw = random.choice((0, math.pi / 2)) + random.gauss(0, 0.15)
            plan.place("pallet", _pallet, plan.shell.site().moved(x, y, yaw=yaw))
        return plan.pieces("concrete")

    def _flues(self, plan: FloorPlan) -> Iterator[float]:
        """Yield the y of each gap between two racks, or of a wall that a rack stands against."""
        pitch = self.aisle_width + 2 * RACK_DEPTH + FLUE
        for y in takewhile(lambda y: y < plan.width / 2, count(pitch / 2, pitch)):
            yield from (-y, y)

    def _rows(self, plan: FloorPlan) -> list[float]:
        return [y + side * (FLUE + RACK_DEPTH) / 2 for y in self._flues(plan) for side in (-1, 1)]

    def _build(self, plan: FloorPlan) -> None:
        """Build the walls, the dock doors, the columns and the roof with its trusses."""
        for number, (wall, span) in enumerate(plan.walls()):
            docks = int(span / 6) if number == 1 else 0
            middles = [span * (dock + 0.5) / docks for dock in range(docks)]
            doors = [Opening(x - 1.4, x + 1.4, 0, 3.2, 0.25, "rough_metal") for x in middles]
            pierced_wall(wall, "concrete", span, plan.height, doors)
            for x in (middle + side for middle in middles for side in (-1.6, 1.6)):
                if plan.claim((guard := wall.moved(x, -0.4)).area(0.2, 0.2)):
                    guard.post("rough_metal", 0.08, 1.1)
                    guard.fitting(0, -0.12, 0.9, -8)
        plan.cover("rough_metal")
        low, high = plan.height - TRUSS_DEPTH, plan.height - 0.1
        trusses, panels = max(round(plan.length / TRUSS_SPACING), 2), round(plan.width / 1.2)
        for number in range(1, trusses):
            truss = plan.shell.site(complex(plan.length * (number / trusses - 0.5)))
            for z in (low, high):
                truss.block("rough_metal", 0.12, plan.width - 0.02, z + 0.06, z - 0.06)
            for panel in range(panels):
                y = [0.99 * plan.width * ((panel + end) / panels - 0.5) for end in (0, 1)]
                z0, z1 = (low, high) if panel % 2 else (high, low)
                truss.bar("rough_metal", (0, y[0], z0), (0, y[1], z1), 0.04)
                truss.fitting(0, y[0], low - 0.09, -12)
            for y_of_flue in self._flues(plan):
                if plan.claim((column := truss.moved(0, y_of_flue)).area(0.3, 0.3)):
                    column.block("rough_metal", 0.3, 0.3, low - 0.06)

    def _bay(self, site: Site, plan: FloorPlan) -> None:
        """Build one bay of a rack, with a braced frame at each end."""
        random, half = plan.random, BAY / 2 - 0.03
        levels = max(int((plan.height - TRUSS_DEPTH - 0.3) / LEVEL), 1)
        top, faces = LEVEL * (levels - 1) + 0.6, (-RACK_DEPTH / 2, RACK_DEPTH / 2)
        for x in (-half, half):
            for y in faces:
                site.moved(x, y).block("rough_metal", 0.05, 0.07, top)
            for level in range(levels - 1) if x < 0 else ():
                y0, y1 = faces if level % 2 else faces[::-1]
                site.bar(
                    "rough_metal", (x, y0, LEVEL * level + 0.2), (x, y1, LEVEL * (level + 1)), 0.02
                )
        for level in range(levels):
            z = LEVEL * level
            for y in faces:
                if level:
                    site.moved(0, y).block("rough_metal", 2 * half - 0.06, 0.05, z, z - 0.11)
                if level < 2:
                    site.fitting(-half, 1.12 * y, max(z, 0.15), -10)
            for x in (-0.9, 0, 0.9):
                if random.random() < self.occupancy:
                    shift = random.uniform(-0.015, 0.015), random.uniform(-0.03, 0.03)
                    _pallet(
                        site.moved(x + shift[0], shift[1], z, random.uniform(-0.03, 0.03)), random
                    )


def _pallet(site: Site, random: Random) -> None:
    """Build a pallet with cartons, a crate or drums on it."""
    width, length, height = PALLET
    site.block("wood", width, length, height, height - 0.025)
    for x in (-width / 2, 0, width / 2):
        site.sheet("wood", (x, -length / 2, 0), (0, length, 0), (0, 0, height - 0.026))
    load, top = random.random(), height + random.uniform(0.5, 1.3)
    if load < 0.12:
        for y in (-0.3, 0.3):
            site.moved(0, y).post(
                random.choice(("rough_metal", "plastic")), 0.28, height + 0.88, height
            )
        return
    site.block(
        "cardboard" if load < 0.8 else "wood", width - 0.04, length - 0.05, top, height + 0.001
    )
    if load < 0.5:
        # A carton is nearly transparent, so its contents give the echo.
        contents = site.moved(yaw=random.uniform(-0.05, 0.05))
        contents.block("metal_parts", width - 0.2, length - 0.2, top - 0.1, height + 0.05)
