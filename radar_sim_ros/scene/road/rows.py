"""Regular rows of assets along a road."""

import zlib
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field
from scipy.spatial import KDTree

from radar_sim_ros.base.arrays import Complexes
from radar_sim_ros.base.settings import Settings, Vector
from radar_sim_ros.scene.assets import ASSETS
from radar_sim_ros.scene.road.line import MAX_DEVIATION, Line
from radar_sim_ros.scene.scenery.pieces import Piece

MAX_GAPS = 1000
ROW_KEYS = ("kerbs", "guard_rails", "poles", "signs", "trees", "buildings", "parked_cars")
PARKING_WIDTH = 2.2
KERB = 0.15, 0.12
"""Width and height."""
BEHIND_KERB = {"guard_rail": 0.45, "pole": 0.9, "sign": 1.2, "tree": 2.0}
VAN_SHARE = 0.15
BUILDINGS = ((12, 10, 6), (15, 10, 9), (18, 12, 12), (21, 12, 9), (24, 14, 15))
"""A few sizes only, so that many buildings share each mesh."""


def _sides_from_bool(value: Any) -> Any:
    return ("both" if value else "none") if isinstance(value, bool) else value


Sides = Annotated[Literal["left", "right", "both", "none"], BeforeValidator(_sides_from_bool)]
Spacing = Annotated[float, Field(ge=2)]


class Rows(Settings):
    """The keys of a road that its rows depend on."""

    lanes: int = Field(default=2, ge=1, le=20)
    lane_width: float = Field(default=3.5, ge=1, le=10)
    kerbs: Sides = "both"
    guard_rails: Sides = "none"
    poles: Sides = "none"
    signs: Sides = "none"
    trees: Sides = "none"
    buildings: Sides = "none"
    parked_cars: Sides = "none"
    pole_spacing: Spacing = 30.0
    sign_spacing: Spacing = 100.0
    tree_spacing: Spacing = 15.0
    setback: float = Field(default=4.0, ge=0.5, le=100)
    """Metres from the kerb to the buildings."""
    occupancy: float = Field(default=0.7, ge=0, le=1)
    """The share of parking places that are taken."""
    gaps: tuple[tuple[float, float], ...] = Field(default=(), max_length=MAX_GAPS)
    """Intervals, in metres along the centre line, kept clear for junctions and driveways."""
    seed: int = Field(default=0, ge=0)


class Side:
    """Generates the rows of objects along one side of a road."""

    def __init__(self, road: Rows, centre: Line, label: str, sign: int, seed: list[int]) -> None:
        self._road, self._centre, self._label, self._sign = road, centre, label, sign
        self._seed = seed
        self._half_width = road.lanes * road.lane_width / 2
        self._kerb = self._half_width + PARKING_WIDTH * self._has(road.parked_cars)
        self._nearest = KDTree(np.column_stack([centre.points.real, centre.points.imag]))

    def rows(self) -> dict[str, list[Piece]]:
        road = self._road
        rows = {
            "kerb": (road.kerbs, self._kerbs()),
            "guard_rail": (road.guard_rails, self._rails()),
            "pole": (road.poles, self._spaced("pole", road.pole_spacing, 0.5)),
            "sign": (road.signs, self._spaced("sign", road.sign_spacing, 0.32)),
            "tree": (road.trees, self._spaced("tree", road.tree_spacing, 0.5)),
            "building": (road.buildings, self._buildings()),
            "parked": (road.parked_cars, self._parked()),
        }
        return {kind: list(row) for kind, (sides, row) in rows.items() if self._has(sides)}

    def _has(self, sides: str) -> bool:
        return sides in ("both", self._label)

    def _line(self, behind_kerb: float) -> Line:
        return self._centre.offset(self._sign * (self._kerb + behind_kerb))

    def _random(self, row: str) -> np.random.Generator:
        """Return a row's own generator, so that changing one row does not change the others."""
        return np.random.default_rng([*self._seed, zlib.crc32(f"{row} {self._label}".encode())])

    def _off_the_lanes(self, places: Complexes) -> Any:
        """Return which positions are off the lanes. A row can cross them in a bend or a loop."""
        distance, _ = self._nearest.query(np.column_stack([places.real, places.imag]))
        return distance >= self._half_width

    def _segments(self, behind_kerb: float) -> Iterator[tuple[complex, float, float]]:
        """Yield the centre, heading and length of each straight piece of a continuous row."""
        line = self._line(behind_kerb)
        free = self._off_the_lanes(line.points)
        for begin, stop in self._road.gaps:
            free &= (line.stations <= begin) | (line.stations >= stop)
        edges = np.flatnonzero(np.diff(free, prepend=False, append=False)).reshape(-1, 2)
        for first, past in edges:
            for start, end in line.chords(first, past - 1) if past - first > 1 else ():
                # Round the length down, so that pieces share their meshes.
                if length := MAX_DEVIATION * np.floor(abs(end - start) / MAX_DEVIATION):
                    yield (start + end) / 2, float(np.angle(end - start)), float(length)

    def _kerbs(self) -> Iterator[Piece]:
        for place, yaw, length in self._segments(KERB[0] / 2):
            yield Piece("box", place, yaw, (length, *KERB), KERB[1] / 2, "concrete", "scenery")

    def _rails(self) -> Iterator[Piece]:
        for place, yaw, length in self._segments(BEHIND_KERB["guard_rail"]):
            yield Piece("guard_rail", place, yaw, (length, *ASSETS["guard_rail"].size[1:]))

    def _place_asset(self, line: Line, metres: float, asset: str, size: Vector) -> Iterator[Piece]:
        """Yield the asset, facing along this side's traffic, unless a gap or a lane is there."""
        place, yaw = line.at(metres)
        start, end = np.interp(
            [metres - size[0] / 2, metres + size[0] / 2], line.metres, line.stations
        )
        if any(start < stop and end > begin for begin, stop in self._road.gaps):
            return
        corners = [complex(x * size[0], y * size[1]) / 2 for x in (-1, 0, 1) for y in (-1, 1)]
        outline = np.array(corners if asset == "building" else [0]) * np.exp(1j * yaw)
        if self._off_the_lanes(place + outline).all():
            yield Piece(asset, place, yaw + np.pi * (self._sign > 0), size)

    def _spaced(self, asset: str, spacing: float, first: float) -> Iterator[Piece]:
        line = self._line(BEHIND_KERB[asset])
        for metres in np.arange(first * min(spacing, line.length), line.length, spacing):
            yield from self._place_asset(line, float(metres), asset, ASSETS[asset].size)

    def _parked(self) -> Iterator[Piece]:
        line, random, metres = self._line(-PARKING_WIDTH / 2), self._random("parked"), 0.0
        while True:
            asset = "van" if random.random() < VAN_SHARE else "car"
            size = ASSETS[asset].size
            bay = size[0] + random.uniform(0.8, 2.0)
            if (metres := metres + bay) > line.length:
                return
            if random.random() < self._road.occupancy:
                yield from self._place_asset(line, metres - bay / 2, asset, size)

    def _buildings(self) -> Iterator[Piece]:
        random, metres = self._random("building"), 0.0
        lines = {size: self._line(self._road.setback + size[1] / 2) for size in BUILDINGS}
        front = self._line(self._road.setback)
        while True:
            size = BUILDINGS[random.integers(len(BUILDINGS))]
            plot = size[0] + random.uniform(0.5, 4.0)
            if (metres := metres + plot) > front.length:
                return
            middle = np.interp(metres - plot / 2, front.metres, lines[size].metres)
            yield from self._place_asset(lines[size], float(middle), "building", size)
