"""Tracks and the radar's own motion, as messages."""

from uuid import UUID, uuid5

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.messages.factory import Factory, Message
from radar_sim_ros.tracking.description import TRUCK_LENGTH
from radar_sim_ros.tracking.ego_motion import EgoMotion
from radar_sim_ros.tracking.settings import TrackerSettings
from radar_sim_ros.tracking.tracker import Tracks

TRACKS = "radar_msgs/msg/RadarTracks"
TWIST = "geometry_msgs/msg/TwistWithCovarianceStamped"
STATIC, DYNAMIC = 1, 2
AUTOWARE_UNKNOWN, AUTOWARE_CAR, AUTOWARE_TRUCK = 32000, 32001, 32002
HEIGHT = 1.5
"""Of every box. It is not measured."""
UNMEASURED = 1e6
"""The variance of a part of the radar's motion that is not estimated."""


def tracks_message(
    make: Factory,
    header: Message,
    tracks: Tracks,
    settings: TrackerSettings,
    source: UUID,
    autoware_classes: bool = True,
) -> Message:
    """Velocities are relative to the radar. Each `source` gives its tracks UUIDs of their own."""
    acceleration_covariance = _upper(settings.acceleration_std**2 * np.eye(2))
    messages = []
    for track in tracks.objects:
        turning = 1j * track["turn_rate"] * complex(*track["ground_velocity"])
        swing = track["position"][1::-1] * [-1, 1]
        own = tracks.ego.known * tracks.ego.yaw_rate_variance * np.outer(swing, swing)
        name = np.frombuffer(uuid5(source, str(track["id"])).bytes, np.uint8)
        messages.append(
            make(
                "radar_msgs/msg/RadarTrack",
                uuid=make("unique_identifier_msgs/msg/UUID", uuid=name),
                position=make.point(track["position"]),
                velocity=make.vector([*track["velocity"], 0]),
                acceleration=make.vector([turning.real, turning.imag, 0]),
                size=make.vector([*track["size"], HEIGHT]),
                classification=_classification(track, autoware_classes),
                position_covariance=_upper(track["covariance"][:2, :2]),
                velocity_covariance=_upper(track["covariance"][2:, 2:] + own),
                acceleration_covariance=acceleration_covariance,
                size_covariance=_upper(np.diag((0.2 + 0.2 * track["size"]) ** 2)),
            )
        )
    return make(TRACKS, header=header, tracks=messages)


def _classification(track: np.void, autoware: bool) -> int:
    if not autoware:
        return DYNAMIC if track["moving"] else STATIC
    if not track["vehicle"]:
        return AUTOWARE_UNKNOWN
    return AUTOWARE_TRUCK if track["size"][0] > TRUCK_LENGTH else AUTOWARE_CAR


def _upper(level: Floats) -> Floats:
    """xx, xy, xz, yy, yz and zz, from the covariance in the plane and a variance of 1 in z."""
    return np.array([level[0, 0], level[0, 1], 0, level[1, 1], 0, 1], np.float32)


def twist_message(make: Factory, header: Message, ego: EgoMotion) -> Message:
    covariance = UNMEASURED * np.eye(6)
    covariance[:2, :2], covariance[5, 5] = ego.covariance, ego.yaw_rate_variance
    twist = make(
        "geometry_msgs/msg/Twist",
        linear=make.vector([ego.velocity.real, ego.velocity.imag, 0]),
        angular=make.vector([0, 0, ego.yaw_rate]),
    )
    kind = "geometry_msgs/msg/TwistWithCovariance"
    return make(TWIST, header=header, twist=make(kind, twist=twist, covariance=covariance.ravel()))
