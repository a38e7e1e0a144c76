"""What rooms and warehouses share: free paths, and furniture that is placed around them."""

import cmath
import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from random import Random
from typing import Annotated

from pydantic import Field

from radar_sim_ros.base.settings import Settings, Vector
from radar_sim_ros.scene.scenery.batch import Batch, Site
from radar_sim_ros.scene.scenery.footprints import Footprints, Rectangle
from radar_sim_ros.scene.scenery.pieces import Piece

MAX_PATH_POINTS = 1000
Point = tuple[Annotated[float, Field(ge=-200, le=200)], Annotated[float, Field(ge=-200, le=200)]]
Builder = Callable[[Site, Random], None]


class Interior(Settings):
    """The keys that a room and a warehouse both have."""

    density: float = Field(default=1.0, ge=0, le=3)
    """A factor on the number of things that stand on the floor."""
    path: tuple[Point, ...] | None = Field(None, max_length=MAX_PATH_POINTS)
    """The corners of a way that is kept free. By default it runs along the x axis."""
    path_width: float = Field(default=1.0, gt=0, le=20)
    seed: int = Field(default=0, ge=0)


class FloorPlan:
    def __init__(self, keys: Interior, size: Vector, name: str) -> None:
        self.length, self.width, self.height = size
        self.random, self._name = Random(f"{keys.seed} {name}"), name
        self.shell = Batch(self.random.getrandbits(32))
        """What is fixed to the building."""
        self.taken = Footprints()
        self._pieces: dict[str, list[Piece]] = {}
        ends = (-self.length / 2, 0), (self.length / 2, 0)
        corners = [complex(*point) for point in (ends if keys.path is None else keys.path)]
        for start, end in pairwise([*corners, *corners[-1:]]):
            self.taken.add(Rectangle.between(start, end, 0).grown(keys.path_width / 2))

    def walls(self) -> list[tuple[Site, float]]:
        """Return each wall's start and length, from that at -y on. Its y points outwards."""
        corners = (1, -1), (-1, -1), (-1, 1), (1, 1)
        return [
            (
                self.shell.site(complex(x * self.length, y * self.width) / 2, -((-1j) ** n)),
                (self.length, self.width)[n % 2],
            )
            for n, (x, y) in enumerate(corners)
        ]

    def cover(self, material: str) -> None:
        corner = -self.length / 2, -self.width / 2, self.height
        self.shell.site().sheet(material, corner, (0, self.width, 0), (self.length, 0, 0))

    def claim(self, area: Rectangle) -> bool:
        """Take an area, if it is free and within the walls."""
        reach = area.reach
        inside = abs(area.centre.real) + reach.real <= self.length / 2
        inside &= abs(area.centre.imag) + reach.imag <= self.width / 2
        return inside and self.taken.claim(area)

    def place(self, kind: str, build: Builder, site: Site) -> bool:
        """Stand a thing at `site` as an object of its own, if there is room for it."""
        batch = Batch(self.random.getrandbits(32))
        build(batch.site(), self.random)
        model = batch.model()
        assert model
        low, high = model.bounds.tolist()
        middle = site.moved((low[0] + high[0]) / 2, (low[1] + high[1]) / 2)
        area = middle.area(high[0] - low[0], high[1] - low[1])
        if fits := high[2] < self.height and self.claim(area):
            yaw = cmath.phase(site.axis)
            piece = Piece(model, site.place, yaw, category="unknown", gives_way=True)
            self._pieces.setdefault(kind, []).append(piece)
        return fits

    def place_first(self, kind: str, build: Builder, sites: Iterator[Site]) -> Site | None:
        return next((site for site in sites if self.place(kind, build, site)), None)

    def by_a_wall(self, attempts: int = 20) -> Iterator[Site]:
        """Yield sites whose y points at a wall just behind them."""
        walls, random = self.walls(), self.random
        for wall, span in random.choices(walls, [span for _, span in walls], k=attempts):
            yield wall.moved(
                random.uniform(0, span), -random.uniform(0.06, 0.16), 0, random.gauss(0, 0.02)
            )

    def anywhere(self, attempts: int = 8, turn: float = 0.08) -> Iterator[Site]:
        """Yield sites that are square to the walls, to within about `turn` radians."""
        random = self.random
        for _ in range(attempts):
            x, y = (random.uniform(-0.5, 0.5) * side for side in (self.length, self.width))
            yaw = random.randrange(4) * math.pi / 2 + random.gauss(0, turn)
            yield self.shell.site().moved(x, y, yaw=yaw)

    def count(self, mean: float) -> range:
        return range(int(mean * self.random.uniform(0.7, 1.3) + self.random.random()))

    def pieces(self, floor: str) -> tuple[Piece, dict[str, Piece]]:
        """Return the floor, and all else by name."""
        shell = self.shell.model()
        assert shell
        named = {f"{kind}_{n}": p for kind, row in self._pieces.items() for n, p in enumerate(row)}
        named = {"building": Piece(shell)} | named
        size = self.length + 1, self.width + 1, 0.0
        ground = Piece("ground", size=size, material=floor)
        return ground, {f"{self._name}/{name}": piece for name, piece in named.items()}
