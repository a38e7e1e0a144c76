"""The scenario keys that place and move an object or a radar."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import ConfigDict, Field, ValidationInfo, field_validator, model_validator
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.settings import Settings, Vector, folder_of
from radar_sim_ros.base.user_files import path_in
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.motion import MAX_COORDINATE, MAX_SPEED, MAX_TIME, State
from radar_sim_ros.scene.trajectory import Trajectory
from radar_sim_ros.scene.waypoints import listed_waypoints, read_waypoints

Coordinate = Annotated[float, Field(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]
Speed = Annotated[float, Field(ge=-MAX_SPEED, le=MAX_SPEED)]
Spin = Annotated[float, Field(ge=-1e4, le=1e4)]
Seconds = Annotated[float, Field(ge=0, lt=MAX_TIME)]


class Placement(Settings):
    """A pose at time zero and a constant twist, or an offset from a frame, parent or waypoints."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    name: str = Field(min_length=1)
    position: tuple[Coordinate, Coordinate, Coordinate] = (0.0, 0.0, 0.0)
    rpy_deg: Vector = (0.0, 0.0, 0.0)
    """Fixed-axis roll, pitch and yaw, as in URDF."""
    velocity: tuple[Speed, Speed, Speed] = (0.0, 0.0, 0.0)
    """m/s in the world frame."""
    angular_velocity: tuple[Spin, Spin, Spin] = (0.0, 0.0, 0.0)
    """rad/s in the world frame."""
    frame: str | None = Field(None, min_length=1)
    """The TF frame to follow."""
    parent: str | None = None
    """The object that this one is mounted on."""
    waypoints: Trajectory | None = None
    """The trajectory to follow: a list, or a CSV file."""
    delay: float = Field(default=0.0, gt=-MAX_TIME, lt=MAX_TIME)
    """Seconds added to the waypoints' times."""

    @field_validator("waypoints", mode="before")
    @classmethod
    def _listed_or_in_a_file(cls, source: Any, info: ValidationInfo) -> Any:
        try:
            if isinstance(source, list | tuple):
                return listed_waypoints(source)
            if isinstance(source, str | Path):
                # Many actors may follow one file, each with its own delay.
                path, loaded = path_in(folder_of(info), source), info.context or {}
                return loaded.get(path) or loaded.setdefault(path, read_waypoints(path))
        except UserError as error:
            raise ValueError(str(error)) from None
        if source is not None:
            raise ValueError(f"should be a list or a CSV file's name, got {source!r:.80}")
        return None

    @field_validator("frame")
    @classmethod
    def _strip_leading_slash(cls, frame: str | None) -> str | None:
        return frame and frame.removeprefix("/")

    @model_validator(mode="after")
    def _has_one_source_of_motion(self) -> "Placement":
        given = [key for key in ("frame", "parent", "waypoints") if getattr(self, key) is not None]
        if any(self.velocity) or any(self.angular_velocity):
            given.append("velocity" if any(self.velocity) else "angular_velocity")
        if len(given) > 1:
            raise ValueError(f"'{self.name}' has both {given[0]} and {given[1]}; keep one")
        if self.delay and not self.waypoints:
            raise ValueError(f"'{self.name}' has a delay, but no waypoints; remove the delay")
        return self

    @property
    def scripted(self) -> bool:
        """Whether the scenario defines the motion, by waypoints or a twist."""
        return bool(self.waypoints) or any(self.velocity) or any(self.angular_velocity)

    @property
    def moved(self) -> bool:
        """Whether the scenario gives this any source of motion."""
        return bool(self.scripted or self.frame or self.parent)

    @property
    def span(self) -> tuple[float, ...]:
        """The times of the first and the last waypoint, if there are any."""
        return tuple(time + self.delay for time in self.waypoints.span) if self.waypoints else ()

    def scripted_state(self, time: float) -> State:
        """Return the world state at `time`, in seconds. Only for a `scripted` placement."""
        if self.waypoints is None:
            return self.start.advanced(time)
        state = self.waypoints.at(time - self.delay, self._travel_at_zero)
        return state @ self.start if any(self.position) or any(self.rpy_deg) else state

    @cached_property
    def _travel_at_zero(self) -> Floats | float:
        """The odometer at time zero. It is subtracted, to match the node's count from these
        poses."""
        return self.waypoints.at(-self.delay).travel if self.waypoints else 0.0

    @cached_property
    def start(self) -> State:
        """The state at time zero, relative to the frame, parent or waypoints if there are any."""
        return State(
            position=np.array(self.position),
            rotation=Rotation.from_euler("xyz", self.rpy_deg, degrees=True).as_matrix(),
            velocity=np.array(self.velocity),
            angular_velocity=np.array(self.angular_velocity),
        )
