"""A closed loop: a car brakes for a pedestrian, from its radar's tracks alone."""

from typing import Any

from radar_sim_ros.ros.gazebo_launch import gazebo_actions, gazebo_arguments
from radar_sim_ros.ros.launching import CONFIG, Launch, describe

ARGUMENTS = gazebo_arguments("", "gazebo_braking.sdf", "gazebo_braking_bridge.yaml") | {
    "scenario": ("", "The scenario file; if empty, the example for Gazebo or for the player."),
    "gazebo": ("true", "Start Gazebo; false drives the car with the player."),
    "controller": ("true", "Start the controller, without which the car does not brake."),
}


def generate_launch_description() -> Any:
    return describe(ARGUMENTS, _actions)


def _actions(launch: Launch) -> list[Any]:
    example = "gazebo_braking.yaml" if launch.flag("gazebo") else "braking.yaml"
    scenario = {} if launch.text("scenario") else {"scenario": str(CONFIG / example)}
    tracker = {"autoware_classes": False}
    if launch.flag("gazebo"):
        actions = gazebo_actions(launch, tracker=tracker, **scenario)
    else:
        actions = launch.radar(tracker=tracker, player=True, stop_at_duration=True, **scenario)
        actions += launch.node_actions("player", drive="car", **scenario)
    if launch.flag("controller"):
        launch.share("radar_msgs", "controller")
        actions += launch.node_actions("emergency_brake")
    return actions
