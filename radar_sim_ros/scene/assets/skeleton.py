"""One side of a human skeleton. It moves in the x-z plane, whose points are written x + jz.

Lengths are in metres for a body of `HEIGHT`. Angles are in radians from standing, and a positive
one swings a hanging limb forward. The functions also take a kernel's symbols.
"""

from dataclasses import dataclass
from enum import IntEnum

from radar_sim_ros.scene.assets.side_view import root, turn

HEIGHT = 1.75
STANDING_HIP = 0.92j
STANDING_TOE = 0.13
HIP_TO_SHOULDER = 0.5j
UPPER_ARM = 0.3
LEG_BONE_LENGTH = 0.422
"""The length of the thigh, and of the shin."""
TOE_TO_ANKLE = -0.17 + 0.08j


class BodyJoint(IntEnum):
    """The joints of one side, in the order in which a `SidePose` lists them."""

    TRUNK = 0
    HIP = 1
    KNEE = 2
    ANKLE = 3
    TOE = 4
    SHOULDER = 5
    ELBOW = 6
    FOREARM = 7


@dataclass(frozen=True)
class SidePose:
    """Each joint's position, and its rotation from upright as a unit complex number."""

    positions: tuple[complex, ...]
    rotations: tuple[complex, ...]


def pose_side(
    hip: complex = STANDING_HIP,
    toe: complex = STANDING_TOE,
    *,
    heel_rise: float = 0.0,
    stoop: float = 0.0,
    arm_swing: float = 0.0,
    elbow_bend: float = 0.1,
) -> SidePose:
    """Return one side's pose. The knee is placed so that the leg reaches from `hip` to `toe`."""
    trunk, foot = turn(-stoop), turn(-heel_rise)
    ankle = toe + foot * TOE_TO_ANKLE
    knee = _knee(hip, ankle)
    thigh, shin = _rotation_to(hip - knee), _rotation_to(knee - ankle)
    arm, forearm = turn(arm_swing), turn(arm_swing + elbow_bend)
    shoulder = hip + trunk * HIP_TO_SHOULDER
    elbow = shoulder - 1j * UPPER_ARM * arm
    at_knee, at_elbow = _halfway(thigh, shin), _halfway(arm, forearm)
    return SidePose(
        positions=(hip, hip, knee, ankle, toe, shoulder, elbow, elbow),
        rotations=(trunk, thigh, at_knee, shin, foot, arm, at_elbow, forearm),
    )


def _knee(hip: complex, ankle: complex) -> complex:
    """Return the knee's position: the forward apex of the triangle of thigh and shin."""
    reach = abs(hip - ankle)
    bend_squared = LEG_BONE_LENGTH**2 - reach * reach / 4
    # A smooth max(bend_squared, 0). With a hard limit the knee would straighten at infinite speed.
    bend = root((bend_squared + root(bend_squared * bend_squared + 0.002**2)) / 2)
    knee: complex = (hip + ankle) / 2 + bend * _rotation_to(hip - ankle)
    return knee


def _rotation_to(upward: complex) -> complex:
    return -1j * upward / abs(upward)


def _halfway(first: complex, second: complex) -> complex:
    return (first + second) / abs(first + second)
