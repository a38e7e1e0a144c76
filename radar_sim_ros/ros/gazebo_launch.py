"""The radar node, Gazebo, and a bridge for its clock, true poses and world control."""

import shlex
from typing import Any

from launch_ros.actions import Node

from radar_sim_ros.ros.gazebo_world import world_name
from radar_sim_ros.ros.launching import CONFIG, Launch


def gazebo_arguments(scenario: str, world: str, bridge: str) -> dict[str, tuple[object, str]]:
    """Return the launch arguments, with these files of config/ as their defaults."""
    return {
        "scenario": (CONFIG / scenario, "The scenario file, which names the world as a mesh."),
        "world": (CONFIG / world, "That world, for Gazebo and the bridge."),
        "gazebo": ("true", "Start Gazebo."),
        "gui": ("true", "With its window."),
        "bridge": ("true", "Start ros_gz_bridge."),
        "bridge_config": (CONFIG / bridge, "The topics that it bridges."),
    }


def gazebo_actions(launch: Launch, **parameters: Any) -> list[Any]:
    """Return the actions for the arguments of `gazebo_arguments`."""
    # Start paused until DDS finds our bridge. A user's bridge may lack the control service.
    paused = launch.flag("gazebo") and launch.flag("bridge")
    actions = launch.radar(simulator="gazebo", starts_paused=paused, **parameters)
    if launch.flag("gazebo"):
        # ros_gz_sim hands these to a shell.
        flags = [] if paused else ["-r"]
        if not launch.flag("gui"):
            flags.append("-s")
        words = shlex.join([*flags, str(launch.file("world"))])
        file = "launch/gz_sim.launch.py"
        ends_all = str(launch.ends_all).lower()
        actions.append(
            launch.include("ros_gz_sim", file, "gazebo", gz_args=words, on_exit_shutdown=ends_all)
        )
    if launch.flag("bridge"):
        launch.share("ros_gz_bridge", "bridge")
        control = f"/world/{world_name(launch.file('world'))}/control"
        bridge = Node(
            package="ros_gz_bridge",
            executable="parameter_bridge",
            arguments=[f"{control}@ros_gz_interfaces/srv/ControlWorld"],
            parameters=[{"config_file": str(launch.file("bridge_config"))}],
            output="screen",
        )
        actions.append(bridge)
    return actions
