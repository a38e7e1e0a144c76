"""What the tracker assumes of a radar and of the things that it sees."""

from typing import Annotated

from pydantic import Field, model_validator

from radar_sim_ros.base.settings import Positive, Settings


class TrackerSettings(Settings):
    max_velocity: Annotated[float, Field(ge=0.1)] | None = None
    """The range rate at which the radar aliases, in m/s, or None if it does not."""
    range_std: Positive = 0.15
    azimuth_std_deg: Annotated[float, Field(gt=0, le=20)] = 1.0
    """Of an object's strongest point, on the boresight."""
    velocity_std: Positive = 0.1
    acceleration_std: Positive = 2.0
    """Of the objects, in m/s^2."""
    confirm_frames: Annotated[int, Field(ge=1)] = 3
    """A track is reported once it has had points in this many frames."""
    max_coast: Positive = 0.6
    """Seconds for which a track without points is kept."""
    vehicle_size: tuple[Positive, Positive] = (4.5, 1.8)
    """The least length and width of a vehicle, of which a radar sees only the near sides."""
    stationary: bool = False
    """The radar never moves, so its motion is not estimated."""


class ObstacleSettings(Settings):
    near_range: Annotated[float, Field(ge=0)] = 3.0
    """Every point within this many metres is kept."""
    heights: tuple[float, float] = (-0.5, 1.8)
    """The lowest and highest obstacle, in metres above the radar."""
    elevation_error_deg: Annotated[float, Field(ge=0, lt=90)] = 2.0
    """A point is kept if this error in its elevation would bring it between those heights."""
    view_deg: Annotated[float, Field(gt=0, le=360)] = 100.0
    view_range: Annotated[float, Field(gt=0, le=200)] = 8.0
    """With `view_deg`, the sector in which a costmap may forget what the radar no longer sees."""

    @model_validator(mode="after")
    def _heights_ascend(self) -> "ObstacleSettings":
        if self.heights[0] >= self.heights[1]:
            raise ValueError("heights: give the lowest first")
        return self
