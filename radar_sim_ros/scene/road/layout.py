"""The scenario keys of a road, and the streets, lanes and objects that they give."""

import cmath
import math
import zlib
from collections.abc import Iterable, Iterator
from functools import cached_property
from random import Random
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field, model_validator

from radar_sim_ros.base.arrays import Complexes
from radar_sim_ros.base.settings import Settings
from radar_sim_ros.scene.assets import ASSETS
from radar_sim_ros.scene.model import Model
from radar_sim_ros.scene.placement import Coordinate
from radar_sim_ros.scene.road.edge import Street
from radar_sim_ros.scene.road.kinds import Roadside
from radar_sim_ros.scene.road.line import Line
from radar_sim_ros.scene.road.roadside import lay_out_roadsides
from radar_sim_ros.scene.road.rows import ROW_KEYS, Rows, Side
from radar_sim_ros.scene.road.traffic import Traffic, Vehicle, flow, queue
from radar_sim_ros.scene.scenery.pieces import Piece
from radar_sim_ros.scene.spline import spline

MAX_ROAD_LENGTH = 10_000.0
MAX_ROADSIDE = 20_000.0
"""The limit on the metres of roadside, both sides counted, times their density."""
MAX_JUNCTIONS = 100
SAMPLE_SPACING = 0.25
"""Metres between the sample points of a curve."""
CORNER = 3.0
"""Metres from the mouth of a side street to where rows end and queues wait."""
MIN_TRAFFIC_LANE = 2.5
MIN_HEAVY_RADIUS = 30.0
"""Metres. In a tighter bend, a truck or a bus would not stay within its lane."""
SIDES = (("left", 1), ("right", -1))


class Junction(Settings):
    s: float = Field(ge=0)
    """Metres along the centre line."""
    side: Literal["left", "right", "both"] = "both"
    angle_deg: float = Field(default=90.0, ge=30, le=150)
    """From the road's direction to the left arm. The right arm is in line with that."""
    length: float = Field(default=50.0, ge=10, le=500)
    lanes: int = Field(default=2, ge=1, le=8)
    traffic_lights: bool = False


class Arm(NamedTuple):
    """A side street. Its line starts on the road's centre line."""

    junction: Junction
    side: int
    line: Line
    mouth: float
    """Metres along its line at which it is clear of the road."""
    gap: tuple[float, float]
    """The stretch of the road's edge that it takes."""


class Road(Rows):
    """The scenario keys of a road. Left and right are as seen from the road's start."""

    length: float | None = Field(None, ge=1, le=MAX_ROAD_LENGTH)
    curvature: float = Field(default=0.0, ge=-0.1, le=0.1)
    """1/m, positive to the left, of a road with a `length`."""
    centre_line: tuple[tuple[Coordinate, Coordinate], ...] | None = None
    one_way: bool = False
    drive_on: Literal["right", "left"] = "right"
    roadside: Roadside | None = None
    left_side: Roadside | None = None
    right_side: Roadside | None = None
    """These two replace `roadside` on one side."""
    junctions: tuple[Junction, ...] = Field(default=(), max_length=MAX_JUNCTIONS)
    traffic: Traffic | None = None

    @model_validator(mode="after")
    def _check_centre_line(self) -> "Road":
        if (self.length is None) == (self.centre_line is None):
            raise ValueError("needs either a length or a centre_line")
        if self.curvature and self.length is None:
            raise ValueError("curvature is for a road with a length; bend the centre_line instead")
        if abs(self.curvature) * (self.length or 0) > 2 * math.pi:
            raise ValueError("turns through more than a circle; lower its curvature or its length")
        if abs(self.curvature) * self._half_width >= 1:
            raise ValueError("bends more tightly than it is wide; lower its curvature")
        length = np.abs(np.diff(self._knots())).sum()
        if not 1 <= length <= MAX_ROAD_LENGTH:
            raise ValueError(
                f"centre_line is {length:g} m long; it may be 1 to {MAX_ROAD_LENGTH:g} m"
            )
        for start, end in self.gaps:
            if start >= end:
                raise ValueError(f"the gap [{start:g}, {end:g}] must end after it starts")
        return self

    @model_validator(mode="after")
    def _check_sides(self) -> "Road":
        for (label, _), keys in zip(SIDES, self._sides, strict=True):
            for row in ROW_KEYS if keys else ():
                if row in self.model_fields_set and getattr(self, row) in ("both", label):
                    raise ValueError(
                        f"{row} asks for a regular row on the {label}, which has a roadside; "
                        "remove it, and set the amount in the roadside"
                    )
        if all(self._sides) and (unused := self.model_fields_set & {"setback", "occupancy"}):
            raise ValueError(f"{min(unused)} is for regular rows; move it into the roadside")
        if self.traffic and self.lane_width < MIN_TRAFFIC_LANE:
            raise ValueError(f"traffic needs a lane_width of at least {MIN_TRAFFIC_LANE:g} m")
        for junction in self.junctions:
            if junction.s > self._centre.length + 1e-3:
                raise ValueError(
                    f"the junction at {junction.s:g} m is past the road's end, at "
                    f"{self._centre.length:.1f} m"
                )
        if any(self._sides):
            sides = [(s.line.length, keys) for s in self._streets() for keys in s.sides if keys]
            amount = sum(length * max(keys.density, 1) for length, keys in sides)
            if amount > MAX_ROADSIDE + 1:
                raise ValueError(
                    f"has {amount:,.0f} m of roadside, counting both sides and the density, over "
                    f"the limit of {MAX_ROADSIDE:,.0f} m"
                )
        return self

    @property
    def _half_width(self) -> float:
        return self.lanes * self.lane_width / 2

    @property
    def _sides(self) -> tuple[Roadside | None, Roadside | None]:
        return self.left_side or self.roadside, self.right_side or self.roadside

    def _knots(self) -> Complexes:
        given = [(0, 0), (self.length or 0, 0)] if self.centre_line is None else self.centre_line
        points = np.array([complex(*point) for point in given], complex)
        return points[np.abs(np.diff(points, prepend=np.inf)) > 0]

    @cached_property
    def _centre(self) -> Line:
        knots = self._knots()
        knot_distances = np.append(0, np.cumsum(np.abs(np.diff(knots))))
        spaced = np.linspace(0, knot_distances[-1], round(knot_distances[-1] / SAMPLE_SPACING) + 1)
        if self.curvature:
            half_turn = self.curvature * spaced / 2
            return Line(spaced * np.sinc(half_turn / np.pi) * np.exp(1j * half_turn))
        parameter = np.interp(spaced, knot_distances, np.arange(len(knots)))
        piece = np.minimum(parameter.astype(int), len(knots) - 2)
        pieces = spline(knots)[:, piece]
        return Line(np.polynomial.polynomial.polyval(parameter - piece, pieces, tensor=False))

    def _arms(self) -> Iterator[Arm]:
        for junction in self.junctions:
            place, heading = self._centre.at(junction.s)
            angle, half = math.radians(junction.angle_deg), junction.lanes * self.lane_width / 2
            sin, cos = math.sin(angle), math.cos(angle)
            mouth = (self._half_width + half * abs(cos)) / sin
            for side, (label, sign) in enumerate(SIDES):
                if junction.side in ("both", label):
                    metres = np.linspace(0, end := mouth + junction.length, math.ceil(end))
                    line = Line(place + sign * cmath.rect(1, heading + angle) * metres)
                    middle = junction.s + sign * self._half_width * cos / sin
                    reach = half / sin + CORNER
                    yield Arm(junction, side, line, mouth, (middle - reach, middle + reach))

    def _streets(self) -> list[Street]:
        keeps_left, arms = self.drive_on == "left", list(self._arms())
        # A light stands before the junction, on the side that traffic comes up to it on.
        forward, backward = (0, 1) if keeps_left else (1, 0)
        signals = {
            signal
            for arm in arms
            if arm.junction.traffic_lights
            for signal in ((arm.gap[0], forward), (arm.gap[1], backward))
        }
        widths, gaps = (self._half_width,) * 2, (self.gaps, self.gaps)
        streets = [Street(self._centre, widths, self._sides, gaps, sorted(signals), keeps_left)]
        for arm in arms:
            half, keys = arm.junction.lanes * self.lane_width / 2, self._sides[arm.side]
            own = [(arm.mouth + CORNER, backward)] * arm.junction.traffic_lights
            streets.append(Street(arm.line, (half, half), (keys, keys), ((), ()), own, keeps_left))
        return streets

    def lane_line(self, lane: int) -> Line:
        """Return the middle of a lane, in its direction of travel, with the road's stations."""
        lines = self._lane_lines(self._centre, self.lanes, self.one_way)
        if lane not in lines:
            raise ValueError(f"has no lane {lane}; its lanes are {', '.join(map(str, lines))}")
        return lines[lane]

    def _lane_lines(self, centre: Line, lanes: int, one_way: bool = False) -> dict[int, Line]:
        """Return the lanes by number. Of an odd count, the forward direction has one more."""
        forward = lanes if one_way else (lanes + 1) // 2
        right = forward if self.drive_on == "right" else lanes - forward
        lines = {}
        for index in range(lanes):
            number = index - right + (index >= right)
            line = centre.offset((index + 0.5 - lanes / 2) * self.lane_width)
            lines[number] = line if self._is_forward(number) else line.reversed()
        return lines

    def _is_forward(self, lane: int) -> bool:
        return (lane < 0) == (self.drive_on == "right")

    def vehicles(self, name: str, seconds: float) -> Iterator[tuple[Line, Iterable[Vehicle]]]:
        """Yield each lane with its traffic. Vehicles keep entering for `seconds`."""
        if not (keys := self.traffic):
            return
        turns = np.angle(self._centre.directions[1:] * self._centre.directions[:-1].conj())
        if (
            np.abs(turns) * (MIN_HEAVY_RADIUS + self._half_width) > np.diff(self._centre.metres)
        ).any():
            keys = keys.model_copy(update={"heavy": 0.0})
        arms, width = list(self._arms()), self.lane_width
        for number, line in self._lane_lines(self._centre, self.lanes, self.one_way).items():
            random, forward = Random(f"{self.seed} {name} lane {number}"), self._is_forward(number)
            if not (forward or keys.oncoming):
                continue
            if random.random() >= keys.queues:
                yield line, flow(keys, random, line.length, width, seconds)
                continue
            stops = [arm.gap[0] if forward else self._centre.length - arm.gap[1] for arm in arms]
            share = random.choice(stops) / self._centre.length if stops else random.uniform(0.4, 1)
            speed = 0.0 if stops else random.choice((0.0, 0.0, random.uniform(0.3, 2)))
            yield (
                line,
                queue(keys, random, share * line.length, random.uniform(25, 120), width, speed),
            )
        for index, arm in enumerate(arms):
            beyond = Line(arm.line.points[arm.line.metres > arm.mouth + CORNER])
            for number, line in self._lane_lines(beyond, arm.junction.lanes).items():
                random = Random(f"{self.seed} {name} arm {index} lane {number}")
                if self._is_forward(number):
                    yield line, flow(keys, random, line.length, width, 0)
                else:
                    reach = random.uniform(0, keys.density + 60 * keys.queues)
                    yield line, queue(keys, random, line.length, reach, width, 0)

    def lay_out(self, name: str, endless: bool = True) -> tuple[Piece, dict[str, Piece]]:
        """Return the ground, and the roadside objects by names that start with `name`."""
        named: dict[str, Piece] = {}
        for side, (label, sign) in enumerate(SIDES):
            if not self._sides[side]:
                gaps = (*self.gaps, *(arm.gap for arm in self._arms() if arm.side == side))
                seed = [self.seed, zlib.crc32(name.encode())]
                rows = Side(self.model_copy(update={"gaps": gaps}), self._centre, label, sign, seed)
                for kind, row in rows.rows().items():
                    named |= {f"{name}/{kind}_{label}_{n}": item for n, item in enumerate(row)}
        if any(self._sides):
            pieces = lay_out_roadsides(self._streets(), f"{self.seed} {name}")
            named |= {f"{name}/{own}": piece for own, piece in pieces.items()}
        if not endless:
            return self._deck(named.values()), named
        return Piece("ground", sum(_bounds(self._centre.points)) / 2), named

    def _deck(self, roadside: Iterable[Piece]) -> Piece:
        """Return a rectangle of ground, lengthwise, under the lanes and the roadside objects."""
        outline = [
            street.line.offset(sign * width).points
            for street in self._streets()
            for sign, width in zip((1, -1), street.half_widths, strict=True)
        ]
        for piece in roadside:
            if isinstance(piece.asset, Model):
                outline.append(piece.asset.links[0].vertices[:, :2] @ (1, 1j))
                continue
            length, width, _ = piece.size or ASSETS[piece.asset].size
            corners = np.array(
                [complex(x * length, y * width) / 2 for x in (-1, 1) for y in (-1, 1)]
            )
            outline.append(piece.place + corners * np.exp(1j * piece.yaw))
        yaw = float(np.angle(self._centre.points[-1] - self._centre.points[0]))
        low, high = _bounds(np.concatenate(outline) * np.exp(-1j * yaw))
        size = (high - low).real, (high - low).imag, 0.0
        return Piece("ground", complex((low + high) / 2 * np.exp(1j * yaw)), yaw, size)


def _bounds(points: Complexes) -> tuple[complex, complex]:
    """Return the lowest and the highest corner of the rectangle around the points."""
    x, y = points.real, points.imag
    return complex(x.min(), y.min()), complex(x.max(), y.max())
