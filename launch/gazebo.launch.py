"""The radar node, Gazebo, and a bridge for its clock, true poses and world control."""

from typing import Any

from radar_sim_ros.ros.gazebo_launch import gazebo_actions, gazebo_arguments
from radar_sim_ros.ros.launching import describe

ARGUMENTS = gazebo_arguments("gazebo.yaml", "gazebo_world.sdf", "gazebo_bridge.yaml")


def generate_launch_description() -> Any:
    return describe(ARGUMENTS, gazebo_actions)
