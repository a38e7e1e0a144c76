"""Fill the land behind a pavement: boundaries, forecourts, buildings, trees and bushes."""

import math
from collections.abc import Iterator
from random import Random

from radar_sim_ros.scene.road import buildings, furniture
from radar_sim_ros.scene.road.edge import (
    Edge,
    Land,
    body_shape,
    divided,
    one_of,
    scattered,
    stretches,
)
from radar_sim_ros.scene.road.kinds import Roadside
from radar_sim_ros.scene.scenery.batch import Site, Span
from radar_sim_ros.scene.scenery.footprints import Rectangle

ATTEMPTS = 4
"""How many places a tree, a bush or a container is tried in."""
PARKING_ROWS = (4.2, 15.0, 20.6)
"""Metres from the pavement to the middle of each row of a forecourt. An aisle follows the first."""


class Plots:
    """The plots along `span` of an edge, which begin `front` metres from it."""

    def __init__(self, edge: Edge, keys: Roadside, land: Land, span: Span, front: float) -> None:
        self._edge, self._keys, self._land, self._span, self._front = edge, keys, land, span, front

    def _random(self, purpose: str) -> Random:
        return self._edge.random(f"{purpose} {self._span[0]:.2f}")

    def build(self) -> None:
        keys = self._keys
        shortest = 22 if keys.sheds > keys.buildings else 12
        plots = stretches(self._random("plots"), self._span, shortest, 2.2 * shortest)
        for number, plot in enumerate(plots):
            random = self._random(f"plot {number}")
            setback = keys.setback * random.uniform(0.5, 1.5) + buildings.OVERHANG + 0.2
            if random.random() < keys.forecourts * keys.density:
                setback = max(setback, self._forecourt(plot, self._random(f"cars {number}")))
            elif setback > 6.5 and random.random() < 4 * keys.forecourts * keys.density:
                self._drive(plot, self._random(f"cars {number}"))
            self._buildings(plot, setback, self._random(f"buildings {number}"))
            self._boundary(plot, setback, self._random(f"boundary {number}"))

    def _forecourt(self, plot: Span, random: Random) -> float:
        """Park rows of cars, and return the depth that they take."""
        rows = [
            out for out in PARKING_ROWS[: random.choice((1, 1, 2, 3))] if out < self._keys.depth
        ]
        for out in rows:
            for start, end in divided((plot[0] + 1, plot[1] - 1), 2.7):
                if random.random() < self._keys.occupancy:
                    self._park((start + end) / 2, out, random)
        return rows[-1] + 5

    def _drive(self, plot: Span, random: Random) -> None:
        if random.random() < self._keys.occupancy:
            self._park(random.choice((plot[0] + 2.5, plot[1] - 2.5)), 4.0, random)

    def _park(self, s: float, out: float, random: Random) -> None:
        site = self._edge.site(s, self._front + out + random.uniform(-0.3, 0.3))
        yaw = random.choice((-1, 1)) * math.pi / 2 + random.gauss(0, 0.04)
        self._land.park(body_shape(random), site.moved(yaw=yaw), on_plot=True)

    def _buildings(self, plot: Span, setback: float, random: Random) -> None:
        """Build on the plot's front, and less often further back."""
        keys, density = self._keys, self._keys.density
        terraced = keys.setback < 3
        while setback + 6 < keys.depth:
            kind = one_of(random, density, house=keys.buildings, shed=keys.sheds)
            room = plot[1] - plot[0]
            length = room - 0.5 if terraced else room * random.uniform(0.5, 0.8)
            depth = random.uniform(12, 24) if kind == "shed" else random.uniform(8, 13)
            s = sum(plot) / 2 + random.uniform(-0.4, 0.4) * (room - length - 0.5)
            site = self._edge.site(s, self._front + setback + depth / 2)
            site = site.moved(yaw=random.gauss(0, 0.01 if terraced else 0.08))
            # In a bend or at a corner, a shorter building may fit.
            for share in (1, 0.85, 0.6) if kind and length > 6 else ():
                own, ahead = share * length, buildings.OVERHANG
                if self._land.claim_plot(
                    site.moved(0, -ahead / 2).area(own + 0.3, depth + ahead + 0.3)
                ):
                    if kind == "shed":
                        buildings.shed(site, random, own, depth)
                    else:
                        storeys = max(keys.storeys + random.choice((-1, 0, 0, 1)), 1)
                        buildings.house(site, random, own, depth, storeys)
                    break
            setback, density = setback + depth + random.uniform(6, 16), density / 3

    def _boundary(self, plot: Span, setback: float, random: Random) -> None:
        """Build a hedge, fence or wall along the front, with a gateway, and often up one side."""
        keys = self._keys
        kind = one_of(random, keys.density, hedge=keys.hedges, fence=keys.fences, wall=keys.walls)
        if kind is None:
            return
        style = random.choice(
            furniture.FENCES if keys.buildings > keys.sheds else ("mesh", "railings")
        )
        height = random.uniform(0.6, 1.8) if kind == "wall" else random.uniform(1.0, 2.2)
        panels = list(self._edge.panels(plot, self._front + 0.6))
        if len(panels) > 2 and random.random() < keys.buildings + keys.sheds:
            del panels[random.randrange(len(panels))]
        if random.random() < 0.6:
            corner = self._edge.site(plot[0], self._front + 1.2).moved(yaw=math.pi / 2)
            reach = min(setback + random.uniform(0, 10), keys.depth)
            panels += [(corner.moved((a + b) / 2), b - a) for a, b in divided((0, reach))]
        for site, length in panels:
            area = site.area(length - 0.2, 0.9 if kind == "hedge" else 0.4)
            if not self._land.claim_plot(area):
                continue
            if kind == "hedge":
                furniture.hedge(site, random, length, height)
            elif kind == "wall":
                furniture.wall(site, random, length, height)
            else:
                furniture.fence(site, random, length, height, style)

    def plant(self, tree_share: float) -> None:
        """Scatter containers, trees and bushes over what is left."""
        keys, land = self._keys, self._land
        random = self._random("containers")
        for sites in self._candidates(random, keys.containers):
            if site := next((own for own in sites if land.claim_plot(own.area(6.2, 2.6))), None):
                furniture.container(site, random)
        random = self._random("trees")
        for sites in self._candidates(random, keys.trees * tree_share):
            width = random.uniform(3, 9)
            for site in sites:
                # Crowns may grow into each other, but not over a carriageway.
                crown: Rectangle = site.area(width, width)
                if land.paved.is_free(crown) and land.claim_plot(crown.grown(-0.3 * width)):
                    furniture.tree(site, random, width, random.uniform(1.8, 3.2))
                    break
        random = self._random("bushes")
        for sites in self._candidates(random, keys.bushes):
            width = random.uniform(0.8, 3.5)
            if site := next((s for s in sites if land.claim_plot(s.area(width, width))), None):
                furniture.bush(site, random, width)

    def _candidates(self, random: Random, count: float) -> Iterator[Iterator[Site]]:
        """For each thing, yield the sites to try. They gather in clumps, most near the front."""
        depth = self._keys.depth
        clump = random.uniform(*self._span), depth * random.random() ** 2

        def sites(s: float) -> Iterator[Site]:
            for _ in range(ATTEMPTS):
                along, out = s, depth * random.random() ** 1.7
                if random.random() < 0.4:
                    along, out = random.gauss(clump[0], 5), abs(random.gauss(clump[1], 4))
                along = min(max(along, self._span[0]), self._span[1])
                site = self._edge.site(along, self._front + 1 + min(out, depth))
                yield site.moved(yaw=random.uniform(0, math.pi))

        return map(sites, scattered(random, self._span, count * self._keys.density))
