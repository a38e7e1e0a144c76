"""Standing, walking and running poses, for a body of `skeleton.HEIGHT`.

The stride rate rises linearly with speed, so the number of strides taken is `STRIDES_PER_SECOND` *
time + `STRIDES_PER_METRE` * distance, however the speed has varied. The pose therefore needs no
history and does not jump when the speed changes. The stride length is the speed divided by the
stride rate.
"""

import math
from bisect import bisect_right
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.compiler.ops import Array, Value
from radar_sim_ros.scene.assets.figure import HumanMesh, Skin
from radar_sim_ros.scene.assets.side_view import fraction, point, turn
from radar_sim_ros.scene.assets.skeleton import STANDING_HIP, STANDING_TOE, SidePose, pose_side

STRIDES_PER_SECOND, STRIDES_PER_METRE = 0.55, 0.28
"""A stride is two steps. These give 113 steps a minute at 1.4 m/s, and 167 at 3 m/s."""


class GaitShape(NamedTuple):
    """The shape of the gait at one speed, in metres and radians."""

    stance: float
    """The share of a stride for which a foot is on the ground."""
    ahead_share: float
    """The share of that time for which the foot is ahead of its standing position."""
    crouch: float
    hip_rise: float
    """How far the hip rises over the planted foot. It is negative when running."""
    hip_surge: float
    toe_lift: float
    """The greatest height of the swinging toe."""
    heel_rise: float
    stoop: float
    arm_swing: float
    elbow_bend: float


GAITS = {
    0.0: GaitShape(0.68, 0.37, 0, 0, 0, 0, 0, 0, 0, 0.1),
    0.4: GaitShape(0.66, 0.37, 0.014, 0.005, 0.006, 0.03, 0.4, 0.01, 0.09, 0.2),
    1.4: GaitShape(0.59, 0.37, 0.044, 0.022, 0.011, 0.06, 1.0, 0.03, 0.25, 0.3),
    2.0: GaitShape(0.52, 0.37, 0.058, 0.026, 0.012, 0.08, 1.1, 0.06, 0.38, 0.55),
    2.6: GaitShape(0.37, 0.3, 0.066, -0.03, 0.006, 0.22, 1.2, 0.14, 0.55, 1.45),
    4.0: GaitShape(0.31, 0.28, 0.066, -0.028, 0.006, 0.3, 1.25, 0.18, 0.7, 1.5),
    8.0: GaitShape(0.26, 0.27, 0.066, -0.022, 0.006, 0.38, 1.3, 0.24, 0.9, 1.55),
}
"""By speed in m/s. Other speeds are interpolated linearly."""
_SPEEDS = list(GAITS)


def pose(time: float, distance: float, speed: float) -> tuple[SidePose, SidePose]:
    """Return the poses of the left and right sides. A negative speed plays the gait in reverse."""
    return _pose(time, distance, speed, _gait_at(abs(speed)))


def walkers(figure: HumanMesh, time: Floats, distance: Floats, speed: Floats) -> Floats:
    """Return the (..., bodies, vertices, 3) positions in each `pose`, from a compiled kernel.

    `speed` is (bodies,), `distance` is (..., bodies), and `time` broadcasts to that.
    """
    from radar_sim_ros.base.device import HOST  # A scenario is read without the compiler.

    rows = np.empty((*distance.shape, 3 + len(GaitShape._fields)))
    rows[..., 0], rows[..., 1] = time, distance
    rows[..., 2:] = [(own, *_gait_at(abs(own))) for own in speed.tolist()]
    vertices = np.empty((distance.size, len(figure.skin.joints), 3))
    HOST.run(_walk, len(vertices), rows.reshape(len(vertices), -1), figure.skin, vertices)
    return vertices.reshape(*distance.shape, -1, 3)


def _walk(body: Value, rows: Array, skin: Skin, vertices: Array) -> None:
    time, distance, speed, *gait = rows[body].first(3 + len(GaitShape._fields))
    skin.write(*_pose(time, distance, speed, GaitShape(*gait)), vertices[body])


def _pose(time: float, distance: float, speed: float, gait: GaitShape) -> tuple[SidePose, SidePose]:
    strides = STRIDES_PER_SECOND * (1 - 2 * (speed < 0)) * time + STRIDES_PER_METRE * distance
    stride = abs(speed) / (STRIDES_PER_SECOND + STRIDES_PER_METRE * abs(speed))
    return _side(fraction(strides), stride, gait), _side(fraction(strides + 0.5), stride, gait)


@lru_cache(maxsize=256)
def _gait_at(speed: float) -> GaitShape:
    above = min(bisect_right(_SPEEDS, speed), len(_SPEEDS) - 1)
    slow, fast = _SPEEDS[above - 1 : above + 1]
    share = min((speed - slow) / (fast - slow), 1)
    return GaitShape(*[a + share * (b - a) for a, b in zip(GAITS[slow], GAITS[fast], strict=True)])


def _side(phase: float, stride: float, gait: GaitShape) -> SidePose:
    """Return one side's pose. `phase` is the share of a stride since its foot landed."""
    stance = gait.stance
    step = turn(4 * math.pi * (phase - stance / 2))
    hip = STANDING_HIP + point(-gait.hip_surge * step.imag, gait.hip_rise * step.real - gait.crouch)

    swing = (phase > stance) * (phase - stance) / (1 - stance)
    ahead = stride * (gait.ahead_share * stance + _smoothstep(swing) - phase)
    lift = turn(math.pi * swing).imag
    toe = point(STANDING_TOE + ahead, gait.toe_lift * lift * lift)
    heel_up, heel_highest = stance / 2, stance + 0.08
    heel = _smoothstep((phase - heel_up) / (heel_highest - heel_up))
    heel -= _smoothstep((phase - heel_highest) / (1 - heel_highest))

    # An arm is furthest back just before the foot on its side lands.
    arm = -gait.arm_swing * turn(2 * math.pi * (phase + 0.3 - stance / 2)).real
    return pose_side(
        hip,
        toe,
        heel_rise=gait.heel_rise * heel,
        stoop=gait.stoop,
        arm_swing=arm - 2 * gait.stoop,
        elbow_bend=gait.elbow_bend + 0.5 * arm,
    )


def _smoothstep(share: float) -> float:
    """Rise from 0 to 1 as `share` does, with zero slope at both ends."""
    share = share * ((share > 0) & (share < 1)) + (share >= 1)
    return share * share * (3 - 2 * share)
