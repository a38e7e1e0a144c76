"""Places on a lane, and motion along it."""

from dataclasses import replace
from functools import cached_property
from typing import Annotated, Protocol

import numpy as np
from pydantic import BeforeValidator, Field

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.settings import Settings
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.road.line import Line
from radar_sim_ros.scene.trajectory import Trajectory

KNOT_SPACING = 2.0
"""Metres between the points of a lane that its path goes through."""
RoadId = Annotated[str, BeforeValidator(lambda given: str(given) if type(given) is int else given)]


class LanePlace(Settings):
    """The `lane` key of an object. Lanes are numbered as in OpenDRIVE."""

    road: str
    """The name of the road's or the map's object."""
    lane: int = -1
    """-1, -2 and so on to the right of the centre line, and 1, 2 and so on to its left."""
    s: float = Field(default=0.0, ge=0)
    """Metres along the centre line."""
    offset: float = Field(default=0.0, ge=-100, le=100)
    """Metres to the left of the lane's middle, as its traffic sees it."""
    ahead: float = Field(default=0.0, ge=0, le=1e5)
    """Metres further along the lane, and in a map along the route."""
    id: RoadId | None = None
    """In a map, the road's id. Without one, a given `seed` draws the place."""
    via: tuple[RoadId, ...] = Field(default=(), max_length=1000)
    """The ids of the roads to take at the next junctions."""
    seed: int = Field(default=0, ge=0)
    """It chooses the way at each junction that `via` does not."""


class Followed(Protocol):
    def state(self, distance: float, speed: float = 0.0) -> State: ...


class Lane:
    """The middle of a lane in the world. `line` runs in the direction of travel."""

    def __init__(self, line: Line) -> None:
        self._line, self.length = line, line.length

    def distance_at(self, s: float) -> float:
        """Return the metres from the lane's start to where it passes the road's station `s`."""
        order = np.argsort(self._line.stations)
        return float(np.interp(s, self._line.stations[order], self._line.metres[order]))

    @cached_property
    def _path(self) -> Trajectory:
        """The motion along the lane at 1 m/s."""
        line, count = self._line, max(round(self.length / KNOT_SPACING), 1) + 1
        knots = np.unique(np.linspace(0, len(line.points) - 1, count).round().astype(int))
        points = np.column_stack([line.points.real, line.points.imag, line.heights])
        return Trajectory(line.metres[knots], points[knots])

    def state(self, distance: float, speed: float = 0.0) -> State:
        """Return the state of a body at a distance. Past each end the lane goes straight on."""
        within = min(max(distance, 0), self.length)
        state, beyond = self._path.at(within), distance - within
        return replace(
            state,
            position=state.position + beyond * state.velocity,
            velocity=speed * state.velocity,
            angular_velocity=speed * (beyond == 0) * state.angular_velocity,
            travel=state.travel + np.array([beyond, 0, 0]),
        )


class LaneMotion(Trajectory):
    """A steady speed along a lane, which has no first or last time."""

    def __init__(self, lane: Followed, distance: float, speed: float) -> None:
        self._lane, self._distance = lane, distance
        self.span, self.top_speed = (), speed

    def at(self, time: float, travelled: Floats | float = 0.0) -> State:
        state = self._lane.state(self._distance + self.top_speed * time, self.top_speed)
        return replace(state, travel=state.travel - travelled)
