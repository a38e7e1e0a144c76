#!/usr/bin/env python3
"""Drives straight on, and brakes for what the radar's tracks show to be in the way.

ros2 launch radar_sim_ros braking.launch.py
"""

import math
from contextlib import suppress

import rclpy
from geometry_msgs.msg import Twist
from radar_msgs.msg import RadarTrack, RadarTracks
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node

CRUISE, BRAKING, ACCELERATION = 6.0, 4.0, 1.5
HALF_LANE, REACH, LOOK_AHEAD = 1.4, 13.0, 2.0
ROAD_ECHOES = 5.0
"""A radar without elevation takes the road for a still object, up to this many metres ahead."""
HOLD = 1.0


def in_the_way(track: RadarTrack) -> bool:
    """Whether it is in the lane ahead, or will be within LOOK_AHEAD seconds."""
    nearest = ROAD_ECHOES if track.classification == RadarTrack.STATIC else 0.0
    now = track.position.y
    later = now + track.velocity.y * LOOK_AHEAD
    in_lane = min(now, later) < HALF_LANE and max(now, later) > -HALF_LANE
    return in_lane and nearest < track.position.x < REACH and track.velocity.x < 1.0


class EmergencyBrake(Node):
    def __init__(self) -> None:
        super().__init__("emergency_brake")
        self.speed, self.time, self.last_hazard = CRUISE, math.inf, -math.inf
        self.commands = self.create_publisher(Twist, "cmd_vel", 10)
        self.create_subscription(RadarTracks, "radar/front/tracks", self.on_tracks, 100)

    def on_tracks(self, message: RadarTracks) -> None:
        now = message.header.stamp.sec + message.header.stamp.nanosec / 1e9
        step, self.time = max(now - self.time, 0.0), now
        if any(map(in_the_way, message.tracks)):
            if now > self.last_hazard + HOLD:
                self.get_logger().info(f"braking at {now:.1f} s")
            self.last_hazard = now
        change = -BRAKING if 0 <= now - self.last_hazard < HOLD else ACCELERATION
        self.speed = min(max(self.speed + change * step, 0.0), CRUISE)
        command = Twist()
        command.linear.x = self.speed
        self.commands.publish(command)


if __name__ == "__main__":
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(EmergencyBrake())
