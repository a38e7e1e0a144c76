"""Generate the irregular sides of a set of streets.

Each side is a run of blocks. A block has a parking strip, a verge and a pavement, any of which may
be missing, and then the plots that `plots` fills.
"""

import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from random import Random

from radar_sim_ros.scene.assets import ASSETS
from radar_sim_ros.scene.road import furniture
from radar_sim_ros.scene.road.edge import (
    BICYCLE,
    Edge,
    Land,
    Street,
    body_shape,
    divided,
    one_of,
    scattered,
    stretches,
)
from radar_sim_ros.scene.road.kinds import Roadside
from radar_sim_ros.scene.road.plots import Plots
from radar_sim_ros.scene.scenery.batch import Batch, Site, Span
from radar_sim_ros.scene.scenery.pieces import Piece

KERB_HEIGHT, KERB_WIDTH = 0.12, 0.15
VERGE_HEIGHT = 0.03
"""Where there is no kerb."""
PARKING_WIDTHS = {None: 0.0, "kerb": 2.4, "bays": 5.8}
BAY_WIDTH = 2.6
LAMP_HEIGHTS = (6.0, 8.0)


def lay_out_roadsides(streets: Sequence[Street], seed: str) -> dict[str, Piece]:
    """Return the objects beside `streets`, by name. None stands on the paving of any of them.

    Parked vehicles, bicycles, poles and signs are objects of their own. All else is `roadside`.
    """
    land, sides = Land(Batch(zlib.crc32(seed.encode()))), []
    for number, street in enumerate(streets):
        edges = [Edge(street, side, land.batch, f"{seed} {number}") for side in (0, 1)]
        for span in divided((0, street.line.length)):
            width = max(map(edges[0].paved_width, span))
            area = edges[0].area(span, -width, 0)
            # In a bend, the outer edge is longer than the middle, and bulges.
            outer = max(edge.area(span, 0, 0).length for edge in edges)
            land.paved.add(area._replace(length=outer).grown(0.1))
        for edge, keys, gaps in zip(edges, street.sides, street.gaps, strict=True):
            if keys:
                sides.append(_Side(edge, keys, land))
                for start, end in gaps:
                    inside = max(start, 0), min(end, edge.length)
                    for span in divided(inside) if inside[0] < inside[1] else ():
                        land.paved.add(edge.area(span, 0, keys.depth + 20))
    # Each step is done for all sides before the next, so that large things find room at corners.
    for step in (_Side.pave, _Side.furnish, _Side.park, _Side.build, _Side.plant):
        for side in sides:
            step(side)
    model = land.batch.model()
    named = {f"{name}_{n}": p for name, row in land.pieces.items() for n, p in enumerate(row)}
    return ({"roadside": Piece(model)} if model else {}) | named


@dataclass(frozen=True)
class _Block:
    span: Span
    parking: str | None
    kerb: float
    pavement: float
    back: float
    """Metres from the carriageway to the kerb, and to the front and the back of the pavement."""


class _Side:
    def __init__(self, edge: Edge, keys: Roadside, land: Land) -> None:
        self._edge, self._keys, self._land = edge, keys, land
        self._level = KERB_HEIGHT if keys.kerb else VERGE_HEIGHT * bool(keys.verge + keys.pavement)
        self._street_trees = keys.street_trees if keys.verge + keys.pavement >= 2 else 0.0
        self._blocks = list(self._divide())
        self._plots = [Plots(edge, keys, land, b.span, b.back) for b in self._blocks]

    def _divide(self) -> Iterator[_Block]:
        keys, random = self._keys, self._edge.random("blocks")
        for span in stretches(random, (0, self._edge.length), 25, 70):
            parking = one_of(random, keys.density, kerb=keys.parked_cars, bays=keys.bays)
            kerb = PARKING_WIDTHS[parking] + 0.3
            pavement = kerb + KERB_WIDTH * keys.kerb + keys.verge * random.uniform(0.5, 1.5)
            back = pavement + keys.pavement * random.uniform(0.8, 1.3)
            yield _Block(span, parking, kerb, pavement, back)

    def pave(self) -> None:
        """Build the kerb, the verge and the pavement, wherever no carriageway or other one is."""
        edge, land, built = self._edge, self._land, []
        grass = edge.random("grass")
        for block in self._blocks:
            spans = list(divided(block.span))
            areas = [edge.area(span, block.kerb, block.back) for span in spans]
            free = [land.paved.is_free(own) and land.pavements.is_free(own) for own in areas]
            for number, span in enumerate(spans):
                land.margins.add(edge.area(span, 0, block.back))
                if free[number] and self._level:
                    beside = ([False, *free][number], [*free, False][number + 1])
                    ends = [s for s, joined in zip(span, beside, strict=True) if not joined]
                    self._pave_span(block, span, ends, grass)
                    built.append(areas[number])
        for area in built:
            land.pavements.add(area)

    def _pave_span(self, block: _Block, span: Span, ends: Sequence[float], grass: Random) -> None:
        """Build a short piece, with an upright face across each of `ends`."""
        edge, level, (start, end) = self._edge, self._level, span
        ground, soil = self._land.batch.site(), block.kerb + KERB_WIDTH * self._keys.kerb
        for material, near, far in (
            ("concrete", block.kerb, soil),
            ("soil", soil, block.pavement),
            ("concrete", block.pavement, block.back),
        ):
            if far > near:
                corners = (start, near), (end, near), (end, far), (start, far)
                points = [edge.point(s, out, level) for s, out in corners]
                ground.quad(material, *(points[::-1] if edge.side else points))
        faces = [((start, out), (end, out)) for out in (block.kerb, block.back)]
        faces += [((s, block.kerb), (s, block.back)) for s in ends]
        for one, other in faces:
            upright = (*one, 0), (*other, 0), (*other, level), (*one, level)
            material = "concrete" if self._keys.kerb else "soil"
            ground.quad(material, *(edge.point(*corner) for corner in upright))
        if (width := block.pavement - soil) > 0.5:
            tufts = edge.site((start + end) / 2, soil + width / 2, level)
            count = round(grass.uniform(0, 6) * width * self._keys.density)
            top = grass.uniform(0.15, 0.45)
            tufts.leaves(0.9 * (end - start), width - 0.2, (0, top), count, boxy=True)

    def _spots(self, kind: str, share: float = 1.0) -> Iterator[tuple[Random, _Block, float]]:
        """Yield places along the side, as many as the key `kind` asks for."""
        random, count = self._edge.random(kind), getattr(self._keys, kind) * self._keys.density
        for block in self._blocks:
            for s in scattered(random, block.span, share * count):
                yield random, block, s

    def _at_kerb(self, block: _Block, s: float, behind: float) -> Site:
        return self._edge.site(
            s, block.kerb + behind, self._level * (block.kerb + behind < block.back)
        )

    def furnish(self) -> None:
        self._overhead()
        self._guard_rails()
        self._poles()
        self._small_things("cabinets", furniture.cabinet, (1.4, 0.5), 0.05, 1)
        self._small_things("bins", furniture.wheelie_bin, (0.65, 0.7), 0.4, 3)
        edge, land = self._edge, self._land
        for random, block, s in self._spots("bollards", 1 / 2.5):
            pitch = random.uniform(1.3, 2.5)
            for number in range(random.randint(1, 4)):
                site = self._at_kerb(block, min(s + number * pitch, block.span[1]), 0.4)
                if land.claim(site.area(0.3, 0.3)):
                    furniture.bollard(site, random)
        for random, block, s in self._spots("bicycles", 1 / 2):
            yaw = random.choice((0.9, 1.57, -1.57))
            for number in range(random.randint(1, 3)):
                behind = max(block.back - block.kerb - 1.0, 1.0)
                site = self._at_kerb(block, min(s + 1.1 * number, block.span[1]), behind)
                land.park(BICYCLE, site.moved(yaw=yaw + random.gauss(0, 0.08)))
        for random, block, s in self._spots("drains"):
            if random.random() < 0.65:
                furniture.drain(edge.site(s, block.kerb - 0.2))
            else:
                furniture.manhole_cover(
                    edge.site(s, -random.uniform(0.1, 0.5) * edge.paved_width(s))
                )
        for random, block, s in self._spots("trees", self._street_trees):
            site = self._at_kerb(block, s, random.uniform(0.9, 1.4))
            if land.claim(site.area(0.8, 0.8)):
                furniture.tree(site, random, random.uniform(3, 6), furniture.HEADROOM)

    def _overhead(self) -> None:
        edge, land = self._edge, self._land
        for s, side in edge.street.signals:
            for block in self._blocks:
                if side == edge.side and block.span[0] <= s < block.span[1]:
                    site = self._at_kerb(block, s, 0.6)
                    if land.claim(site.area(0.7, 0.4)):
                        furniture.traffic_light(site, block.kerb + 0.6 + edge.paved_width(s) / 4)
        for random, block, s in self._spots("gantries"):
            site = edge.site(s, block.kerb + 1.2)
            span = block.kerb + edge.paved_width(s) + 2.7
            far_leg = site.moved(0, -span).area(0.5, 0.5)
            if land.claim(far_leg) and land.claim(site.area(0.5, 0.5)):
                furniture.gantry(site, span, random)

    def _guard_rails(self) -> None:
        random = self._edge.random("guard_rails")
        for block in self._blocks:
            if random.random() < self._keys.guard_rails * self._keys.density:
                for site, length in self._edge.panels(block.span, block.kerb + 0.5):
                    if self._land.claim(site.area(length - 0.1, 0.25)):
                        furniture.guard_rail(site, length)

    def _poles(self) -> None:
        land, random = self._land, self._edge.random("lamp_posts")
        if count := self._keys.lamp_posts * self._keys.density:
            s, height = random.uniform(0, 100 / count), random.choice(LAMP_HEIGHTS)
            for block in self._blocks:
                while s < block.span[1]:
                    site = self._at_kerb(block, s, random.uniform(0.8, 1.1))
                    if land.claim(site.area(0.3, 0.3)):
                        land.place("pole", "pole", site, (0.18, 0.18, height))
                        furniture.lamp(site, height)
                    s += random.uniform(80, 120) / count
        for random, block, s in self._spots("signs"):
            site = self._at_kerb(block, s, random.uniform(0.9, 1.8))
            site = site.moved(yaw=self._with_traffic + random.gauss(0, 0.2))
            if land.claim(site.area(0.2, 0.7)):
                land.place("sign", "sign", site)
                site.fitting(-0.08, 0, 1.9, -3)

    def _small_things(
        self, kind: str, build: Callable[[Site, Random], None], size: Span, turn: float, most: int
    ) -> None:
        """Stand groups of up to `most` things at the back of the pavement."""
        for random, block, s in self._spots(kind, 2 / (1 + most)):
            behind = max(block.back - block.kerb - random.uniform(0.5, 0.9), 0.7)
            for number in range(random.randint(1, most)):
                site = self._at_kerb(block, min(s + 1.4 * size[0] * number, block.span[1]), behind)
                site = site.moved(yaw=random.gauss(0, turn))
                if self._land.claim(site.area(*size)):
                    build(site, random)

    @property
    def _with_traffic(self) -> float:
        """The yaw, in a site's frame, of the traffic on this side."""
        return 0.0 if self._edge.street.keeps_left else math.pi

    def park(self) -> None:
        random = self._edge.random("parked")
        for block in self._blocks:
            s, end = block.span
            angle = math.radians(random.choice((90, 90, 60, 120)))
            while block.parking:
                asset = body_shape(random)
                length, width, _ = ASSETS[asset].size
                if block.parking == "kerb":
                    pitch = length + 0.6 + random.expovariate(1 / 0.9)
                    out = block.kerb - width / 2 - random.uniform(0.12, 0.4)
                    yaw = self._with_traffic + math.pi * (random.random() < 0.08)
                else:
                    pitch = BAY_WIDTH / math.sin(angle) * random.uniform(0.95, 1.1)
                    reach = length * math.sin(angle) + width * abs(math.cos(angle))
                    out = block.kerb - reach / 2 - random.uniform(0.1, 0.6)
                    yaw = angle + math.pi * (random.random() < 0.3)
                if (s := s + pitch) > end - (block.parking == "bays"):
                    break
                site = self._edge.site(s - pitch / 2, out).moved(yaw=yaw + random.gauss(0, 0.03))
                inside = block.parking == "kerb" or s - pitch > block.span[0] + 1
                if random.random() < self._keys.occupancy and inside:
                    self._land.park(asset, site)

    def build(self) -> None:
        for plots in self._plots:
            plots.build()

    def plant(self) -> None:
        for plots in self._plots:
            plots.plant(1 - self._street_trees)
