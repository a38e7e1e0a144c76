"""A furnished room, office or corridor."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Annotated, Literal

from pydantic import Field, model_validator

from radar_sim_ros.base.settings import Vector
from radar_sim_ros.scene.indoor import furniture
from radar_sim_ros.scene.indoor.floor_plan import Builder, FloorPlan, Interior
from radar_sim_ros.scene.scenery.batch import Site
from radar_sim_ros.scene.scenery.pieces import Piece
from radar_sim_ros.scene.scenery.walls import Opening, pierced_wall

MAX_ROOM_AREA = 1000.0
Side = Annotated[float, Field(ge=1.5, le=200)]
SIZES = {"living": (6.5, 4.8, 2.6), "office": (12.0, 7.0, 2.8), "corridor": (24.0, 2.4, 2.7)}
FLOORS = {"living": "floorboard", "office": "carpet", "corridor": "tile"}
IN_THE_OPEN: dict[str, dict[str, float]] = {
    "living": {"table": 0.3, "low_table": 0.3},
    "office": {"desk": 0.55, "table": 0.08},
    "corridor": {},
}
"""How many of each stand on 10 m^2. Desks come in pairs, and they and tables have chairs."""
BY_THE_WALLS: dict[str, dict[str, float]] = {
    "living": {"sofa": 0.8, "television": 0.45, "shelves": 0.9, "cabinet": 0.5, "plant": 0.9},
    "office": {"desk": 0.6, "shelves": 0.9, "cabinet": 1.2, "plant": 0.6, "waste_bin": 0.6},
    "corridor": {"cabinet": 0.5, "chair": 0.5, "plant": 0.4, "waste_bin": 0.4, "shelves": 0.2},
}
"""How many of each stand along 10 m of wall."""
BUILDERS: dict[str, Builder] = {
    "table": furniture.table,
    "low_table": furniture.low_table,
    "desk": furniture.desk,
    "chair": furniture.chair,
    "sofa": furniture.sofa,
    "television": furniture.television,
    "shelves": furniture.shelves,
    "cabinet": furniture.cabinet,
    "plant": furniture.plant,
    "waste_bin": furniture.waste_bin,
}


class Room(Interior):
    """The scenario keys of a room."""

    kind: Literal["living", "office", "corridor"] = "living"
    size: tuple[Side, Side, Annotated[float, Field(ge=2.2, le=10)]] | None = None
    """Inside the walls, in metres along x, y and z."""

    @property
    def _size(self) -> Vector:
        return self.size or SIZES[self.kind]

    @model_validator(mode="after")
    def _check_area(self) -> "Room":
        if (area := self._size[0] * self._size[1]) > MAX_ROOM_AREA:
            raise ValueError(
                f"its floor is {area:,.0f} m^2, over the limit of {MAX_ROOM_AREA:,.0f}"
            )
        return self

    def lay_out(self, name: str) -> tuple[Piece, dict[str, Piece]]:
        """Return the floor, and the other objects by names that start with `name`."""
        plan = FloorPlan(self, self._size, name)
        self._build(plan)
        area, walls = plan.length * plan.width, 2 * (plan.length + plan.width)
        for kind, count in IN_THE_OPEN[self.kind].items():
            for _ in plan.count(self.density * count * area / 10):
                site = _furnish(plan, kind, plan.anywhere(20))
                if site and kind == "desk":
                    _furnish(plan, kind, iter([site.moved(0, 0.04, yaw=math.pi)]))
        for kind, count in BY_THE_WALLS[self.kind].items():
            for _ in plan.count(self.density * count * walls / 10):
                _furnish(plan, kind, plan.by_a_wall())
        return plan.pieces(FLOORS[self.kind])

    def _build(self, plan: FloorPlan) -> None:
        """Build the walls and the ceiling. One wall has windows over radiators."""
        random, corridor = plan.random, self.kind == "corridor"
        walls, outer = plan.walls(), random.choice((1, 3) if corridor else range(4))
        entrance = (outer + random.randint(1, 3)) % 4
        for number, (wall, span) in enumerate(walls):
            windows = []
            if number == outer:
                bays = max(int(span / 2.6), 1)
                for x in (span * (bay + 0.5) / bays for bay in range(bays)):
                    windows.append(Opening(x - 0.6, x + 0.6, 0.9, 2.1, 0.2, "glass"))
                    furniture.radiator(wall.moved(x), 1.0)
                    plan.taken.add(wall.moved(x, -0.1).area(1.1, 0.2))
            elif corridor or number == entrance:
                doors = max(int(span / 4.5), 1) if corridor else 1
                for bay in range(doors):
                    x = span * bay / doors + random.uniform(0.6, span / doors - 0.6)
                    furniture.door(wall.moved(x), random)
                    plan.taken.add(wall.moved(x, -0.45).area(1.1, 0.9))
            material = "brick" if windows else random.choice(("plasterboard", "brick"))
            pierced_wall(wall, material, span, plan.height, windows)
        plan.cover("concrete")
        along, across = (math.ceil(side / 4) for side in (plan.length, plan.width))
        for i, j in product(range(along), range(across)):
            x, y = plan.length * ((i + 0.5) / along - 0.5), plan.width * ((j + 0.5) / across - 0.5)
            lamp = plan.shell.site(complex(x, y), z=plan.height)
            lamp.block("metal_parts", 0.6, 0.3, -0.01, -0.08)


def _furnish(plan: FloorPlan, kind: str, sites: Iterator[Site]) -> Site | None:
    """Place a piece at the first site with room for it, and then its chairs."""
    if not (site := plan.place_first(kind, BUILDERS[kind], sites)):
        return None
    random = plan.random
    if kind == "desk":
        seat = site.moved(random.uniform(-0.3, 0.3), -random.uniform(1.5, 1.7))
        plan.place("chair", furniture.office_chair, seat.moved(yaw=random.gauss(math.pi, 0.3)))
    if kind == "table":
        for x in (-0.38, 0.38):
            for y, yaw in ((0.55, 0.0), (-1.4, math.pi)):
                seat = site.moved(x, y + random.uniform(-0.03, 0.03), yaw=random.gauss(yaw, 0.12))
                plan.place("chair", furniture.chair, seat)
    return site
