"""What an input message says, in records that are the same for every message type."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.settings import Vector
from radar_sim_ros.scene.dynamic_objects import MAX_SIDE
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.road_map import RoadMap

FARTHEST = 1e12
UNIT_TOLERANCE = 0.1


class Sample(NamedTuple):
    """One timed pose. It holds plain numbers, because most samples are never looked at."""

    time: int
    """Nanoseconds."""
    pose: tuple[float, ...]
    """Position in metres, then the quaternion as x, y, z, w."""
    twist: tuple[float, ...] | None = None
    """m/s, then rad/s, in the parent's axes. Without it, velocity comes from the poses."""
    travel: tuple[float, ...] | None = None
    """As in a `State`."""
    returned: bool = False
    """Whether the object was absent between its previous pose and this one."""

    @property
    def fault(self) -> str | None:
        """Why this sample cannot be used, if it cannot."""
        if not math.hypot(*self.pose, *self.twist or (), *self.travel or ()) < FARTHEST:
            return "holds NaN, infinity or a number beyond 1e12"
        if abs(math.hypot(*self.pose[3:]) - 1) > UNIT_TOLERANCE:
            return "has a quaternion that is not of unit length (for no rotation, set w to 1)"
        return None

    def state(self) -> State:
        twist = np.array(self.twist or (0.0,) * 6)
        rotation = Rotation.from_quat(self.pose[3:]).as_matrix()
        return State(np.array(self.pose[:3]), rotation, twist[:3], twist[3:])


Transform = tuple[str, str, Sample]
"""The parent frame, the child frame, and the child's pose in the parent."""


class Transforms(NamedTuple):
    """The poses of TF frames. On a latched topic they are static."""

    items: Sequence[tuple[str | None, str, Sample]]
    """Each is a `Transform`. A parent of None stands for the world frame."""
    odometry: bool = False
    """Whether the parents are odometry frames, whose own poses are a localiser's corrections."""
    warning: str = ""


class ObjectUpdate(NamedTuple):
    """One entry of an object list."""

    name: str
    parent: str
    """The frame of its pose; empty for the world frame."""
    sample: Sample
    asset: str | None = None
    """The asset that represents it, if it is not an object of the scenario."""
    size: Vector = (0.0, 0.0, 0.0)
    """Metres. A side of zero takes the asset's own."""
    centred: bool | None = None
    """True if the pose is of its box's centre, False if of its base, None if the asset's origin."""

    @property
    def size_fault(self) -> str | None:
        """Why its size cannot be used, if it cannot."""
        if all(0 <= side <= MAX_SIDE for side in self.size):
            return None
        return f"has the size {list(self.size)}, and sides must be from 0 to {MAX_SIDE:g} m"


class ObjectList(NamedTuple):
    """Objects that come and go. On a latched topic they are static boxes."""

    items: Sequence[ObjectUpdate]
    stamp: int | None = None
    """The list's own stamp, if it has one."""
    complete: bool = False
    """Whether it lists every object of its topic, so that one which is left out has gone."""
    ids_optional: bool = False
    """Whether objects without a name are matched to those of the list before, by place and size."""


class ClockReading(NamedTuple):
    time: int


class TriggerStamp(NamedTuple):
    """The header stamp of a message that triggers a radar; None if it has no header."""

    time: int | None


Update = Transforms | ObjectList | RoadMap | ClockReading | TriggerStamp
